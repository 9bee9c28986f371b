# SPDX-License-Identifier: MIT
"""NVML opens every GPU, so no front end starts it beside one that must be left alone."""

import json

import pytest

from cli.monitor.test_top import start  # noqa: F401
from support.running import wait_until
from support.served import Served

# Each of these needs NVML for GPU 0, and identifies GPU 1 or opens it.
LINES = [
    "gpu info --fields=energy_counter_mj",
    "sample power -n 2 -i 20ms",
    "health",
    "energy -- true",
    "profile --source=nvml -o /dev/null -- true",
    "policy run energy.ini --dry-run --count=2",
    "process list --source=nvml --fields=uuid,pid",
    "process list --source=nvml --fields=pid",
    "smi --query-gpu=power.draw --source=nvml",
    "smi --query-compute-apps=gpu_uuid,pid --source=nvml",
    "smi --query-compute-apps=pid --source=nvml",
    "selftest -d 0 --check=nvml_agrees",
]
POLICY = """[policy]
version = 1
interval = 100ms
[rule spent]
action = stop
when = energy_counter_mj > 0
"""
# The driver of 570 would let a GPU be opened again while its unbind waits for this user.
HOLD_AND_UNBIND = "exec 3</dev/nvidia{minor}; rmtool sim fault unbind:gpu=1; exec sleep 600"
# Any call into the driver wakes a GPU that runs, so this one is stopped too.
ASLEEP = ["slow-start:ms=1,gpu=1", "asleep:gpu=1"]
MACHINE = {"machine": "h100-x8", "driver": "570.211.01"}


def obstruct(run, obstacle):
    if obstacle == "unbind":
        minor = run.row("gpu list -d 1")["minor"]
        run.start_program(["bash", "-c", HOLD_AND_UNBIND.format(minor=minor)])
        wait_until(lambda: run.stats()["unbinds_waiting"] == 1)
    else:
        for fault in ASLEEP:
            run.fault(fault)


def with_deadline(line, deadline):
    words = line.split()
    words.insert(words.index("--") if "--" in words else len(words), f"--deadline={deadline}")
    return words


@pytest.mark.parametrize("obstacle", ["asleep", "unbind"])
@pytest.mark.parametrize("line", LINES)
def test_a_command_starts_nvml_only_once_no_gpu_is_in_its_way(live, line, obstacle):
    run = live(**MACHINE)
    run.write("energy.ini", POLICY)
    obstruct(run, obstacle)
    run.attempt(with_deadline(line, "30s"))
    assert run.stats()["nvml_inits"] == 0
    run.fault("clear")
    run.attempt(with_deadline(line, "30s"))
    assert run.stats()["nvml_inits"] > 0


# The selftest of one GPU does not learn that another hangs.
@pytest.mark.parametrize("line", LINES[:-1])
def test_no_command_starts_nvml_beside_a_hung_gpu(live, line):
    run = live(**MACHINE, faults=["hang:gpu=1"])
    run.write("energy.ini", POLICY)
    run.attempt(with_deadline(line, "500ms"))
    stats = run.stats()
    assert (stats["nvml_inits"], stats["nvml_calls"]) == (0, 0)


def test_a_listing_through_nvml_blames_the_hung_gpu(rmtool):
    line = "process list --source=nvml --fields=index,state,pid --deadline=500ms"
    result = rmtool.json(line, status=15, faults=["hang:gpu=1"], **MACHINE)
    assert [row["index"] for row in result.rows if row["state"] == "hung"] == [1]
    assert "NVML was not started, since GPU 1" in result.err


@pytest.mark.parametrize("obstacle", ["asleep", "unbind"])
def test_the_server_lists_no_processes_through_nvml_beside_such_a_gpu(live, obstacle):
    run = live(**MACHINE)
    obstruct(run, obstacle)
    server = Served(run, "-d 0 --source=nvml")
    server.await_log("NVML (was not started|is stopped)")
    assert server.metrics().value("rmtool_gpu_processes", gpu=0) is None
    assert run.stats()["nvml_inits"] == 0
    run.fault("clear")
    server.until(lambda metrics: metrics.value("rmtool_gpu_processes", gpu=0) == 1)


def test_nor_does_top(start):  # noqa: F811
    top = start("-d", "0", "--source=nvml", size=(160, 24), faults=ASLEEP)
    top.until(r"^> 0 .*H100.* unknown$")
    top.until("0 processes, unknown on 1 GPU")
    assert json.loads(top.inside("rmtool-sim", "stats"))["nvml_inits"] == 0
    top.inside("rmtool", "sim", "fault", "clear")
    top.until(" 1 process$")
