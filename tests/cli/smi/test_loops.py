# SPDX-License-Identifier: MIT
"""What a loop does about a call that hangs."""

from pathlib import Path

import pytest

from support.running import wait_until


def start(run, line):
    """Returns functions that give its output and its messages so far."""
    log = run.logs[run.start(line)]
    paths = Path(f"{log}1"), Path(f"{log}2")
    wait_until(lambda: all(path.exists() for path in paths))
    return (path.read_text for path in paths)


@pytest.mark.parametrize("line", ["", "--query-compute-apps=pid"])
def test_processes_come_back_after_a_hang(live, line):
    run = live("t4", faults=["process:gpu=0,pid=4180001,mib=5,util=5"])
    out, err = start(run, f"smi {line} -lms 50 --deadline=200ms")
    wait_until(lambda: "4180001" in out())
    run.fault("hang:gpu=0")
    wait_until(lambda: "did not answer" in err())
    run.fault("clear")
    run.fault("process:gpu=0,pid=4180002,mib=5,util=5")
    wait_until(lambda: "4180002" in out())


def test_a_late_nvml_gets_no_new_worker_in_each_round(live):
    run = live("t4", faults=["slow-call:call=nvmlDeviceGetSupportedMemoryClocks,ms=60000"])
    out, err = start(run, "smi --query-supported-clocks=mem -lms 10 --deadline=500ms --trace")
    wait_until(lambda: out().count("[Unknown Error]") >= 4)
    assert err().count("nvmlInit") < 3
