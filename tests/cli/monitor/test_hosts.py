# SPDX-License-Identifier: MIT
"""The hosts that people have: a Slurm job, a gVisor sandbox, and a GPU that is passed through."""

import pytest

from support.served import Served

HOSTS = ("slurm-job", "gvisor", "passthrough")
READS = """
    gpu list; gpu list --all; gpu info; gpu info --all; gpu info --source=rm; gpu topology
    engine list; engine info; mem stats; mem list; channel list; context list; process list
    sample all -n 2 -i 10ms; sample engine -n 1; sample pcie -n 1; energy -- true
    health; health --checks; xid list; xid list --summary; gsp firmware; vgpu list; vgpu info
    nv2080 class list; nv2080 method list; nv2080 event list; resman heap info; resman client list
    resserve status; cudasw context list; smi -L; smi topo -m; selftest
    smi --query-gpu=index,name,uuid,power.draw --format=csv
    smi --query-compute-apps=pid,used_memory --format=csv
"""


@pytest.mark.every_case
@pytest.mark.parametrize("machine", HOSTS)
def test_every_read_command_succeeds(live, machine):
    run = live(machine)
    lines = [line for text in READS.splitlines() for line in text.split(";") if line.strip()]
    results = {line: run.attempt(line) for line in lines}
    assert {line: result.err for line, result in results.items() if result.status} == {}


@pytest.mark.parametrize("machine", HOSTS)
def test_the_one_gpu_is_index_0_and_its_readings_come_from_the_page(rmtool, machine):
    ours, theirs = (
        rmtool.json(f"gpu info --source={source}", machine=machine, faults=["steady"])
        for source in ("rm", "nvml")
    )
    (row,), (reference,) = ours.rows, theirs.rows
    assert (row["index"], row["state"], row["uuid"]) == (0, "ok", reference["uuid"])
    for name in "power_mw", "temperature_c", "sm_clock_mhz", "mem_used_bytes":
        assert (row[name], row["sources"][name]) == (reference[name], "page")


@pytest.mark.parametrize("machine", HOSTS)
def test_the_server_exports_the_one_gpu(live, machine):
    server = Served(live(machine))
    metrics = server.until(lambda metrics: metrics.find("rmtool_gpu_power_watts"))
    assert metrics.by("gpu", "rmtool_gpu_up") == {"0": 1}


def test_a_job_sees_other_jobs_gpus_only_with_all_and_starts_none(rmtool):
    listed = rmtool.json("gpu list", machine="slurm-job")
    assert [(row["index"], row["pci_address"]) for row in listed.rows] == [(0, "0000:bb:00.0")]
    assert (listed.messages, listed.stats["gpu_opens"]) == ([], 0)
    everything = rmtool.json("gpu list --all", machine="slurm-job")
    assert [row["index"] for row in everything.rows] == [*[None] * 5, 0, None, None]
    assert everything.messages == []
    assert rmtool("gpu info -d 1", machine="slurm-job").status == 6
    refused = rmtool("gpu info -d 19:00.0", machine="slurm-job")
    assert (refused.status, "ask for it in this job" in refused.err) == (6, True)


def test_a_container_that_lost_its_access_is_still_diagnosed(rmtool):
    result = rmtool.json("health", status=4, machine="container", faults=["eperm"])
    assert "systemd reload" in result.rows[-1]["action"]


def test_a_sandbox_names_its_gpu_and_takes_refusals_for_unknown(rmtool):
    (listed,) = rmtool.json("gpu list", machine="gvisor").rows
    assert (listed["name"], listed["pci_vendor_id"]) == ("NVIDIA H100 80GB HBM3", "0x10de")
    (row,) = rmtool.json(f"gpu info --source=rm -d {listed['uuid']}", machine="gvisor").rows
    for name in "recovery_action", "vbios_version", "pcie_tx_kbps":
        assert row["missing"][name] == "no_permission"
    # The driver itself says that this GPU has no instances.
    assert row["missing"]["mig_instances"] == "not_supported"
    assert row["mem_total_bytes"] > 79 << 30
    engines = rmtool.json("engine list", machine="gvisor").rows
    assert "gr" in {engine["engine"] for engine in engines}


def test_a_sandbox_blames_none_of_its_own_processes_for_the_drivers_pid(rmtool):
    (row,) = rmtool.json("process list", machine="gvisor").rows
    assert (row["pid_namespace"], row["user"], row["command"]) == ("other", None, None)
    assert row["mem_used_bytes"] > 0


def test_a_sandbox_without_a_log_never_reports_no_xids(rmtool):
    result = rmtool.json("xid list", machine="gvisor")
    assert [set(row["missing"].values()) for row in result.rows] == [{"no_source"}]
    assert "Xids are unknown" in result.err


def test_a_lone_gpu_with_no_link_up_is_healthy_but_one_of_eight_is_not(rmtool):
    alone = rmtool.json("health --checks", machine="passthrough").rows
    assert {row["verdict"] for row in alone} == {"ok"}
    faults = ["nvlink-down:gpu=5,count=18"]
    in_a_job = rmtool.json("health", status=1, machine="slurm-job", faults=faults).rows
    assert in_a_job[0]["cause"] == "NVLinks are down"


@pytest.mark.parametrize("options", ["", "--active", "--check=memory,engines,page_size"])
def test_the_self_test_starts_a_gpu_once(rmtool, options):
    result = rmtool(f"selftest {options}", machine="passthrough")
    assert (result.status, result.stats["cold_starts"]) == (0, 1)


def test_the_profiler_runs_beside_other_gpus_only_by_name(rmtool):
    line = "selftest --active -d 0"
    rows = rmtool.json(line, machine="slurm-job").rows
    (row,) = (row for row in rows if row["check"] == "rpc_profiler")
    assert (row["result"], "several GPUs" in row["why"]) == ("skip", True)
    (row,) = rmtool.json(f"{line} --check=rpc_profiler", machine="slurm-job").rows
    assert row["result"] == "pass"
