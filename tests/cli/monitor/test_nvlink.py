# SPDX-License-Identifier: MIT
"""`rmtool nvlink list`."""

import pytest

from support.served import Served

FAULTS = ["nvlink-down:gpu=1,count=2", "nvlink-errors:gpu=1,link=3,count=7"]


def test_each_link_has_its_state_speed_peer_and_errors(rmtool):
    result = rmtool.json("nvlink list -d 1", faults=FAULTS)
    rows = result.rows
    assert [row["link"] for row in rows] == list(range(18))
    assert [row["link_state"] == "active" for row in rows] == [True] * 16 + [False] * 2
    assert [row["speed_bytes_per_second"] for row in rows] == [26_562_000_000] * 16 + [None] * 2
    assert {row["peer"] for row in rows[:16]} == {"switch"}
    assert len({row["peer_pci_address"] for row in rows[:16]}) == 4
    assert {row["link"]: row["errors"] for row in rows if row["errors"]} == {3: 7}
    assert result.stats["nvml_calls"] == 0


@pytest.mark.parametrize("machine", ["h100-x8", "b200"])
def test_both_sources_agree_and_add_up_to_the_gpus_errors(live, machine):
    run = live(machine=machine)
    run.fault("nvlink-errors:gpu=0,link=3,count=7,kind=recovery")
    line = "nvlink list -d 0 --format=csv --source="
    assert run(line + "rm").out == run(line + "nvml").out
    assert run(line + "rm --fields=errors").out.split()[1:] == list("000700000000000000")
    assert run.row("gpu info -d 0 --fields=nvlink_errors")["nvlink_errors"] == 7


def test_counters_are_read_only_if_they_are_shown(rmtool):
    result = rmtool("nvlink list -d 0 --fields=link,link_state --trace", faults=["nvlink-asleep"])
    assert (result.out.count("sleeping"), "COUNTERS" in result.err) == (18, False)


def test_a_link_that_the_board_leaves_out_is_unused(rmtool):
    rows = rmtool.json("nvlink list -d 0", faults=["nvlink-unused:gpu=0,count=6"]).rows
    unused = {row["link"]: row["errors"] for row in rows if row["link_state"] == "unused"}
    assert unused == dict.fromkeys([4, 5, 10, 11, 16, 17])


@pytest.mark.parametrize("fault", ["lost", "hang"])
def test_a_sick_gpu_costs_only_its_own_rows(rmtool, fault):
    result = rmtool.json("nvlink list --deadline=500ms", status=15, faults=[f"{fault}:gpu=2"])
    assert {row["index"] for row in result.rows} == set(range(8)) - {2}


@pytest.mark.parametrize(
    ("machine", "words"), [("t4", "none of these"), ("a100-mig", "MIG"), ("laptop", "asleep")]
)
def test_an_empty_list_says_why(rmtool, machine, words):
    result = rmtool.json("nvlink list", machine=machine)
    assert (result.status, result.rows, words in result.err) == (0, [], True)


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_a_gpu_at_the_far_end_is_named_by_its_index(live, source):
    run = live("h100-x8", faults=["nvlink-bridges"])
    rows = run.rows(f"nvlink list -d 2 --source={source}")
    peer = "gpu3", run.row("gpu list -d 3")["pci_address"]
    assert [(row["peer"], row["peer_pci_address"]) for row in rows] == [peer] * 18


def test_a_gpu_outside_the_container_has_no_index(rmtool):
    rows = rmtool.json("nvlink list", machine="container", faults=["nvlink-bridges"]).rows
    assert {row["peer"] for row in rows} == {"gpu"}


def test_a_server_gives_the_same_rows(live):
    run = live("h100-x8", faults=FAULTS)
    rows = Served(run).request("/v1/nvlink/list?device=1").json["rows"]
    assert (len(rows), rows) == (18, run.rows("nvlink list -d 1"))
