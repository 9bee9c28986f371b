# SPDX-License-Identifier: MIT
"""librmtool inside a program of its own, on the simulated driver."""

import re

import pytest

from support.paths import ROOT
from support.running import TWELVE

MIB = 1 << 20
HEADER = (ROOT / "include/rmtool.h").read_text()
STATUSES = re.findall(
    r"RMT_(?:ERR_)?(\w+),", re.search(r"enum rmt_status {(.*?)}", HEADER, re.S)[1]
)


@pytest.fixture(scope="module")
def probe(rmtool, build):
    def probe(line, status="OK", **machine):
        result = rmtool.program([build / "tests/programs/library-probe", *line.split()], **machine)
        assert STATUSES[result.status] == status, result.err
        return result

    return probe


@pytest.mark.parametrize(
    "machine",
    [{}, {"machine": "container"}, {"machine": "container", "driver": "470.82.01"}],
    ids=["host", "container", "older driver"],
)
def test_the_list_is_the_commands(rmtool, probe, machine):
    result = probe("list", **machine)
    rows = rmtool.json("gpu list", **machine).rows
    assert result.rows == [{name: row[name] for name in result.rows[0]} for row in rows]
    assert result.stats["gpu_opens"] == 0


def test_one_gpu_is_read_from_the_page_and_controls(probe):
    result = probe("gpu 5d:00.0", faults=["steady", "stale-page"])
    whole, page = result.rows
    (from_nvml,) = probe("nvml 5d:00.0", faults=["steady"]).rows
    assert whole["mem_used_bytes"][0] == (70212 + 3 * 384) * MIB
    assert whole["nvlink_active_links"] == [18, "control"]
    assert whole["power_mw"] == page["power_mw"] == [from_nvml["power_mw"][0], "page"]
    assert page["nvlink_active_links"] == whole["energy_counter_mj"] == [None, "no_source"]
    assert (result.stats["gpu_opens"], result.stats["nvml_calls"]) == (1, 0)


def test_the_sampler_gives_twelve_fields_and_leaves_nothing_open(probe):
    result = probe("sample")
    assert [row["mem_used_bytes"][0] // MIB for row in result.rows] == list(
        range(70212, 73000, 384)
    )
    assert all(row[name][0] is not None for row in result.rows for name in TWELVE)
    assert (result.stats["nvml_inits"], result.stats["nvml_shutdowns"], result.err) == (1, 1, "")


def test_an_own_source_is_merged_by_uuid(probe):
    rows = probe(f"sample {probe('list').rows[6]['uuid']}").rows
    assert [row["power_mw"][1] for row in rows] == ["page"] * 6 + ["caller", "page"]
    assert (rows[6]["power_mw"][0], rows[6]["temperature_c"][1]) == (12345, "page")


@pytest.mark.parametrize(
    ("fault", "state", "status"),
    [("lost", "lost", "OK"), ("hang", "hung", "TIMEOUT"), ("asleep", "asleep", "NVML_INIT")],
)
def test_the_sampler_serves_the_other_gpus(probe, fault, state, status):
    stopped = ["slow-start:ms=1,gpu=2"] if fault == "asleep" else []
    rows = probe("sample", status, faults=[*stopped, f"{fault}:gpu=2"]).rows
    assert [row["state"] for row in rows] == ["ok"] * 2 + [state] + ["ok"] * 5
    assert [bool(row["power_mw"][0]) for row in rows] == [True] * 2 + [False] + [True] * 5


@pytest.mark.parametrize(
    ("line", "fault", "status", "code"),
    [
        ("nvml 0", "no-nvml", "NVML_ABSENT", 0),
        ("nvml 0", "nvml-mismatch", "NVML_INIT", 18),
        ("nvml 65:00.0", "steady", "NOT_FOUND", 0),
        ("sample", "no-nvml", "NVML_ABSENT", 0),
        ("sample", "nvml-mismatch", "NVML_INIT", 18),
        ("sample", "no-driver", "NO_DRIVER", 0),
        ("sample", "eperm", "NO_PERMISSION", 0),
        ("list", "no-driver", "NO_DRIVER", 0),
        ("gpu 8", "steady", "NOT_FOUND", 0),
        ("gpu 0,1", "steady", "ARGUMENT", 0),
        ("gpu", "steady", "ARGUMENT", 0),
        ("gpu 2", "lost:gpu=2", "GPU_LOST", 0),
    ],
)
def test_failures_are_told_apart(probe, line, fault, status, code):
    result = probe(line, status, faults=[fault])
    (message,) = result.messages
    assert re.fullmatch(rf"{code} \S.+", message)
    assert result.stats["nvml_inits"] == result.stats["nvml_shutdowns"]


def test_nvml_is_also_found_without_its_version(rmtool, build, tmp_path):
    (tmp_path / "libnvidia-ml.so").symlink_to(build / "sim/vendor/libnvidia-ml.so.1")
    script = (
        f"LD_LIBRARY_PATH=$LD_LIBRARY_PATH:{tmp_path} rmtool sample power -d 0 -n 1 --format=json"
    )
    result = rmtool.shell(script, faults=["no-nvml"])
    assert result.rows[0]["sources"]["energy_counter_mj"] == "nvml"
