# SPDX-License-Identifier: MIT
"""Sound machines that look sick at first sight, and faults that must end with their cure."""

import pytest

from cli.diagnose.test_checks import checks, edited
from cli.diagnose.test_health import logged, troubles
from cli.diagnose.test_verdicts import NVLINK_LINE
from support.served import Served

ASKS_FOR_RESET = "154, GPU recovery action changed from 0x0 (None) to 0x1 (GPU Reset Required)"
GSP_FATAL = "NVRM: kgspServiceFatalHwError_GB100: NV_PGSP_FALCON_IRQSTAT_FATAL_ERROR PENDING"
HEARTBEAT = "NVRM: GPU0 _kgspIsHeartbeatTimedOut: Heartbeat timed out, currentTimeMs 9000 heartbeat"
UNSENT = "NVRM: _issueRpcAndWait: rpcSendMessage failed with status"
BUS_ERROR = "nvidia 0000:01:00.0: PCIe Bus Error: severity="


@pytest.mark.parametrize("action", ["reset", "drain-and-reset"])
def test_a_reset_cures_though_no_check_saw_the_driver_ask_for_it(live, action):
    asked = [f"kmsg:text={GSP_FATAL}", "xid:gpu=0,code=95", f"recovery:gpu=0,action={action}"]
    run = live(faults=[*asked, "reset:gpu=0"])
    assert troubles(run.rows("health")) == []
    run.fault("xid:gpu=0,code=95")
    run("health", 1)


def test_a_reset_does_not_cure_a_line_that_asks_for_a_restart(rmtool):
    faults = [f"kmsg:text={NVLINK_LINE}", "recovery:gpu=0,action=reset", "reset:gpu=0"]
    (host,) = troubles(rmtool.json("health", 1, machine="a100", faults=faults).rows)
    assert host["check"] == "log"


@pytest.mark.parametrize("author", ["kmsg:", "kmsg:user,"])
def test_a_request_for_a_reset_is_no_cure(rmtool, author):
    faults = [
        logged("119, Timeout"),
        logged(ASKS_FOR_RESET).replace("kmsg:", author),
        "kmsg:text=NVRM: later",
    ]
    gpu, _ = rmtool.json("health -d 2", 1, faults=faults).rows
    assert (gpu["verdict"], gpu["check"]) == ("fail", "xid")


def test_a_server_keeps_what_a_check_has_learnt_meanwhile(live):
    run = live("h100-x8", faults=["xid:gpu=1,code=119"])
    server = Served(run, "-d 0 --source=rm")
    server.until(lambda metrics: metrics.value("rmtool_gpu_health") == 0)
    run.fault("recovery:gpu=1,action=reset,no-log")
    run("health -d 1", 1)
    run.fault("xid:gpu=0,code=119")
    server.until(lambda metrics: metrics.value("rmtool_gpu_health") == 3)
    run.fault("reset:gpu=1")
    assert troubles(run.rows("health -d 1")) == []


@pytest.mark.parametrize(
    ("line", "verdicts"),
    [
        (NVLINK_LINE.replace("NVRM:", "NVRM"), ["ok", "fail"]),
        (f"NVRM a[77]: segfault in {NVLINK_LINE}", ["ok", "ok"]),
        (
            "NVRM: knvlinkSetDegradedMode_IMPL: GPU0 marked Degraded. Error on linkId 3!",
            ["ok", "warn"],
        ),
        (f"{BUS_ERROR}Uncorrected (Fatal), type=Transaction Layer", ["fail", "ok"]),
        (f"{BUS_ERROR}Uncorrectable (Fatal), type=Inaccessible", ["fail", "ok"]),
        (f"{BUS_ERROR}Corrected, type=Physical Layer, (Receiver ID)", ["ok", "ok"]),
        (f"{HEARTBEAT} 1200 heartbeatWithOffsetMs 1200 diff 7800", ["ok", "warn"]),
        (f"{HEARTBEAT} 0 heartbeatWithOffsetMs 0 diff 9000", ["ok", "ok"]),
        ("NVRM: GPU0 _kgspRpcRecvPoll: GSP RM heartbeat timed out", ["ok", "ok"]),
        (f"{UNSENT} 0x00000065 for fn 76!", ["ok", "warn"]),
        (f"{UNSENT} 0x00000011 for fn 76!", ["ok", "ok"]),
    ],
)
def test_a_line_counts_unless_sound_hosts_log_it_too(rmtool, line, verdicts):
    machine = {"machine": "a100", "faults": [f"kmsg:text={line}"]}
    rows = rmtool.json("health", int("fail" in verdicts), **machine).rows
    assert [row["verdict"] for row in rows] == verdicts


def test_a_fatal_pcie_error_fails_its_gpu(rmtool):
    (gpu,) = troubles(rmtool.json("health", 1, faults=["pcie-errors:gpu=2,count=1,fatal"]).rows)
    assert (gpu["index"], gpu["cause"]) == (2, "its PCIe link has had a fatal error")


COLD_AND_UNREGISTERED = ["slow-start:ms=1", "fabric:gpu=0,state=in-progress"]


def test_a_gpu_that_the_check_started_gets_time_to_register(live):
    run = live("b200", faults=COLD_AND_UNREGISTERED)
    check = run.start("health --fail-on=unknown")
    server = Served(run, "--source=rm")
    server.until(lambda metrics: metrics.find("rmtool_gpu_fabric_state"))
    run.fault("fabric:gpu=0,state=completed")
    assert run.finish(check).status == 0


def test_but_not_for_ever(rmtool):
    line = "health --deadline=1s --start-deadline=1s"
    gpu, _ = rmtool.json(line, 1, machine="b200", faults=COLD_AND_UNREGISTERED).rows
    assert (gpu["verdict"], gpu["check"]) == ("fail", "fabric")


@pytest.mark.parametrize("driver", ["580.142", "999.10"])
@pytest.mark.parametrize(("mode", "count"), [("Host VGPU", 0), ("None", 1)])
def test_a_vgpu_host_does_not_register_its_gpus(rmtool, shared, tmp_path, driver, mode, count):
    changes = ("status", "Not Supported"), ("virtualization_mode", mode)
    machine = edited(shared / "captures/smi-xml/h100-x8-580.xml", tmp_path, *changes)
    assert len(checks(rmtool, machine=machine, driver=driver)) == count


@pytest.mark.parametrize(("width", "verdict"), [("8x", "unknown"), ("4x", "warn")])
def test_eight_lanes_below_a_hidden_port_prove_nothing(rmtool, shared, tmp_path, width, verdict):
    changes = ("gpu_util", "99 %"), ("current_link_width", width)
    machine = edited(shared / "captures/smi-xml/t4-515.xml", tmp_path, *changes)
    assert checks(rmtool, machine=machine, driver="580.142")[0, "pcie"]["verdict"] == verdict


@pytest.mark.parametrize(
    ("element", "verdict"),
    [
        ("channel_repair_pending", "warn"),
        ("tpc_repair_pending", "warn"),
        ("unrepairable_memory", "fail"),
    ],
)
def test_a_repair_that_waits_or_cannot_be_done(rmtool, shared, tmp_path, element, verdict):
    machine = edited(shared / "captures/smi-xml/rtx3080-595.xml", tmp_path, (element, "Yes"))
    assert checks(rmtool, machine=machine)[0, "remap"]["verdict"] == verdict
