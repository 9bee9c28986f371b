# SPDX-License-Identifier: MIT
"""What a gate needs of health: faults last, slow is not hung, and the advice is the cure."""

from pathlib import Path

import pytest

from cli.diagnose.test_health import SXID, logged, told, troubles
from support.paths import ROOT
from support.running import wait_until

SAMPLES = ROOT / "tests/samples"
TWO_DAYS = 2 * 24 * 3600
FLOOD = "xid:gpu=0,code=31,count=1100,kmsg-only"
NOISE = "kmsg-noise:count=1100"
NVLINK_LINE = "NVRM: knvlinkDiscoverPostRxDetLinks_GH100: Getting peer3's postRxDetLinkMask failed!"
NEVER = "ms=600000"


def verdicts(rows):
    return [row["verdict"] for row in rows]


def replayed_log(name, address="0000:01:00.0"):
    """The real module's lines, with the address of a simulated GPU."""
    text = (SAMPLES / name).read_text().replace("0000:01:00.0", address)
    records = text.replace("\n               NVRM", "\nNVRM").split("\n[")
    return [f"kmsg:text={record.partition('] ')[2].strip()}" for record in records]


@pytest.mark.parametrize(
    ("fault", "expected"),
    [
        (f"xid:gpu=0,code=119,age={TWO_DAYS}", ["fail", "ok"]),
        (f"xid:gpu=0,code=999,age={TWO_DAYS}", ["ok", "ok"]),
        (f"kmsg:age={TWO_DAYS},text={SXID}", ["ok", "fail"]),
        (f"kmsg:age={TWO_DAYS},text={NVLINK_LINE}", ["ok", "fail"]),
    ],
)
def test_only_a_lesser_fault_expires(rmtool, fault, expected):
    machine = {"machine": "a100", "faults": [fault]}
    assert verdicts(rmtool.json("health", int("fail" in expected), **machine).rows) == expected
    assert troubles(rmtool.json("health --since=60m", **machine).rows) == []


@pytest.mark.parametrize("flood", [FLOOD, NOISE])
@pytest.mark.parametrize("fault", ["xid:gpu=0,code=119", f"kmsg:text={NVLINK_LINE}"])
def test_a_fault_outlasts_the_log_until_the_driver_is_reloaded(live, fault, flood):
    run = live(faults=[fault])
    (before,) = troubles(run.rows("health", 1))
    run.fault(flood)
    (after,) = (row for row in run.rows("health", 1) if row["verdict"] == "fail")
    assert (after["cause"], after["action"]) == (before["cause"], before["action"])
    run.fault("reload")
    assert troubles(run.rows("health")) == []


@pytest.mark.parametrize("flood", [FLOOD, NOISE])
def test_lines_that_nobody_read_stay_in_doubt_until_they_are_acknowledged(live, flood):
    run = live(admin=True, faults=["xid:gpu=0,code=62,age=7200", f"{flood},age=7000"])
    assert verdicts(run.rows("health")) == ["unknown", "unknown"]
    run("health --acknowledge")
    assert troubles(run.rows("health")) == []


def test_a_log_that_wraps_between_checks_but_was_read_is_whole(live):
    run = live()
    for _ in range(3):
        run.fault("kmsg-noise:count=600")
        assert troubles(run.rows("health")) == []


@pytest.mark.parametrize("driver", ["535.288.01", "580.142"])
def test_a_reset_cures_when_the_driver_stops_asking_for_it(live, driver):
    faults = ["xid:gpu=0,code=119", "recovery:gpu=0,action=reset,no-log"]
    run = live(driver=driver, faults=faults)
    run("health", 1)
    run.fault("xid:gpu=0,code=45,text=Ch 00000008 caused by previous Xid 119")
    run.fault("reset:gpu=0")
    assert troubles(run.rows("health")) == []
    run.fault("xid:gpu=0,code=119")
    run("health", 1)


def test_a_gpu_that_the_kernel_found_anew_is_cured(rmtool):
    faults = [
        logged("119, Timeout"),
        "kmsg:text=pci 0000:4c:00.0: [10de:2330] type 00 class 0x030200",
    ]
    assert troubles(rmtool.json("health", faults=faults).rows) == []


def test_the_end_of_a_peers_recovery_cures_no_other_fault(rmtool):
    faults = [logged("119, Timeout"), logged("154, changed from 0x3 (Drain P2P) to 0x0 (None)")]
    assert rmtool.json("health -d 2", 1, faults=faults).rows[0]["verdict"] == "fail"


def test_nor_does_the_drivers_own_end_of_it(live):
    run = live(faults=["xid:gpu=0,code=119", "recovery:gpu=0,action=drain-p2p"])
    run("health", 1)
    run.fault("recovery:gpu=0,action=none")
    assert run.rows("health", 1)[0]["check"] == "xid"


def test_an_administrator_acknowledges_one_gpu_or_all(live):
    faults = ["xid:gpu=1,code=119", "xid:gpu=2,code=119", f"kmsg:text={SXID}"]
    run = live(machine="h100-x8", admin=True, faults=faults)
    run("health --acknowledge -d 1", 1)
    assert [row["index"] for row in troubles(run.rows("health", 1))] == [2, None]
    assert troubles(run.rows("health --acknowledge")) == []
    run.fault("xid:gpu=1,code=119")
    assert [row["index"] for row in troubles(run.rows("health", 1))] == [1]


def test_an_acknowledgement_does_not_hide_what_the_gpu_itself_says(rmtool):
    machine = {"machine": "a100", "admin": True, "faults": ["recovery:gpu=0,action=reset"]}
    assert rmtool.json("health --acknowledge", 1, **machine).rows[0]["check"] == "recovery"


def test_nobody_else_acknowledges(live):
    run = live(faults=["xid:gpu=0,code=119"])
    run.refused("health --acknowledge", 4, "only root")
    line = "rmtool: an administrator has acknowledged the faults of this host"
    run.fault(f"kmsg:user,text={line}[77]: as journald forwards any user's line")
    run.fault(f"kmsg:text={line}")
    run("health", 1)


@pytest.mark.parametrize("driver", ["535.288.01", "580.142"])
def test_a_wait_for_the_lock_ends_in_ok(rmtool, driver):
    rows = rmtool.json("health", driver=driver, faults=["driver-busy:ms=2500"]).rows
    assert troubles(rows) == []


def test_many_checks_at_once_all_pass(live):
    run = live(machine="h100-x8", faults=["slow-call:call=NV01_ROOT_CLIENT,ms=15"])
    checks = [run.start("health --fail-on=unknown") for _ in range(20)]
    assert [run.finish(pid).status for pid in checks] == [0] * len(checks)


@pytest.mark.parametrize(
    "fault",
    [
        "hang:gpu=0",
        "hang:gpu=0,ticking",
        f"slow-call:call=NV2080_CTRL_CMD_BUS_GET_INFO_V2,{NEVER}",
        f"slow-call:call=nvmlDeviceGetTotalEnergyConsumption,{NEVER}",
    ],
)
def test_a_call_that_never_returns_fails_its_gpu(rmtool, fault):
    line = "health --deadline=1500ms"
    gpu, _ = rmtool.json(line, 15, machine="a100", faults=[fault]).rows
    assert (gpu["verdict"], gpu["state"], gpu["check"]) == ("fail", "hung", "response")


def test_a_library_that_hangs_on_another_gpu_fails_the_host(rmtool):
    gpu, host = rmtool.json("health -d 0 --deadline=1500ms", 15, faults=["hang:gpu=2"]).rows
    assert gpu["verdict"] != "fail"
    assert (host["verdict"], host["check"]) == ("fail", "library")


@pytest.mark.parametrize(
    ("fault", "statuses"),
    [("ecc:gpu=0,count=1", [1, 1, 1]), ("thermal:gpu=0", [0, 1, 1]), ("kmsg-denied", [0, 0, 1])],
)
def test_a_site_chooses_what_fails(live, fault, statuses):
    run = live(faults=[fault])
    levels = ("fail", "warn", "unknown")
    assert [run.attempt(f"health --fail-on={level}").status for level in levels] == statuses


@pytest.mark.parametrize("fault", ["unbound:gpu=2", "lost:gpu=2"])
def test_a_missing_gpu_is_counted(live, fault):
    run = live(machine="h100-x8", faults=[fault])
    status = 15 if "lost" in fault else 1
    assert "7 of 8" in run.rows("health", status)[-1]["evidence"]
    host = run.rows("health --expect=8", status)[-1]
    assert (host["verdict"], host["cause"]) == ("fail", "7 of 8 GPUs")
    assert run.rows("health --expect=7", status)[-1]["verdict"] == "ok"


def test_a_gpu_that_was_never_there_fails_only_a_site_that_expects_it(rmtool):
    assert troubles(rmtool.json("health --expect=8").rows) == []
    (host,) = troubles(rmtool.json("health --expect=9", 1).rows)
    assert host["cause"] == "8 of 9 GPUs"


def test_missing_firmware_is_named_by_the_first_check(rmtool):
    faults = ["slow-start:ms=1", "firmware:file=missing"]
    gpu, _ = rmtool.json("health", 15, machine="t4", faults=faults).rows
    assert "gsp_tu10x.bin" in gpu["evidence"]
    assert "install the firmware" in gpu["action"]


def test_the_real_modules_lines_explain_a_failed_start(rmtool):
    faults = ["init-failed:gpu=2", *replayed_log("stub-no-firmware.log", "0000:4c:00.0")]
    (gpu,) = troubles(rmtool.json("health", 15, faults=faults).rows)
    assert all(word in told(gpu) for word in ("nvidia/580.142/gsp_ga10x.bin", "install")), gpu


def test_another_failed_start_does_not_blame_the_firmwares_files(rmtool):
    (gpu,) = troubles(rmtool.json("health", 15, faults=["init-failed:gpu=2"]).rows)
    assert (gpu["cause"], "reset" in gpu["action"]) == ("it cannot start", True)


def test_a_recording_without_the_log_does_not_ask_for_a_restart(rmtool):
    recording = SAMPLES / "stub-no-firmware-health.rmrec"
    result = rmtool.on_host(f"sim run --replay={recording} -- rmtool health --format=json")
    assert result.status == 15
    assert "firmware" in result.rows[0]["action"]


@pytest.mark.parametrize(
    "faults",
    [["probe-failed"], ["unbound:gpu=2", *replayed_log("stub-probe-failed.log", "0000:4c:00.0")]],
)
def test_a_failed_probe_points_to_the_boards_settings(live, faults):
    result = live(machine="h100-x8", faults=faults).attempt("health --format=json")
    assert result.status
    assert {row["cause"] for row in troubles(result.rows) if row["verdict"] == "fail"} == {
        "the probe failed: a BAR was not assigned"
    }
    assert "firmware settings" in troubles(result.rows)[0]["action"]


@pytest.mark.parametrize("driver", ["535.288.01", "580.142", "610.57.04"])
def test_a_waiting_unbind_names_who_holds_the_gpu(live, driver):
    run = live(driver=driver)
    holder = run.start_program(["bash", "-c", "exec 3</dev/nvidia0; echo; exec sleep 600"])
    wait_until(lambda: Path(f"/proc/{holder}/comm").read_text() == "sleep\n")
    run.fault("unbind:gpu=0")
    gpu = run.rows("health", 15)[0]
    assert f"sleep (pid {holder})" in gpu["evidence"]
    assert "restart" not in told(gpu)


@pytest.mark.parametrize(
    ("line", "scope", "verdict"),
    [
        (NVLINK_LINE, "host", "fail"),
        ("NVRM: f: NV_PGSP_FALCON_IRQSTAT_FATAL_ERROR PENDING error_code 0x1", "host", "fail"),
        ("NVRM: GPU0 f: NV_PGSP_FALCON_IRQSTAT_FATAL_ERROR unknown error pending", "host", "fail"),
        (
            "NVRM: GPU0 knvlinkUpdatePostRxDetectLinkMask_IMPL: "
            "Failed to update Rx Detect Link mask!",
            "host",
            "fail",
        ),
        ("nvidia-uvm: uvm_global.c:429 Encountered a global fatal error: Generic", "host", "fail"),
        (
            "NVRM: GPU 0000:01:00.0: GPU does not have the necessary power cables connected.",
            "gpu",
            "fail",
        ),
        ("NVRM: GPU 0000:01:00.0: RmInitAdapter failed! (0x62:0x40:2015)", "gpu", "warn"),
        ("NVRM: krcWatchdog_IMPL: RC watchdog: GPU is probably locked!", "host", "warn"),
    ],
)
def test_a_failure_line_without_an_xid_counts(rmtool, line, scope, verdict):
    machine = {"machine": "a100", "faults": [f"kmsg:text={line}"]}
    (row,) = troubles(rmtool.json("health", int(verdict == "fail"), **machine).rows)
    assert (row["scope"], row["verdict"], row["check"]) == (scope, verdict, "log")


@pytest.mark.parametrize(
    "fault",
    [
        f"kmsg:user,text=systemd[1]: Started grep {NVLINK_LINE}",
        "kmsg:user,text=audit: grep NVRM: Xid (PCI:0000:01:00): 79, GPU has fallen off the bus.",
        "kmsg:text=nvidia 0000:01:00.0: Direct firmware load for "
        "nvidia/580.142/gsp_log_ga10x.bin failed",
    ],
)
def test_a_line_that_only_looks_like_a_failure_is_none(rmtool, fault):
    assert troubles(rmtool.json("health", machine="a100", faults=[fault]).rows) == []


@pytest.mark.parametrize("command", ["health", "gpu info"])
def test_a_recording_of_any_command_holds_the_drivers_lines(rmtool, tmp_path, command):
    path = tmp_path / "bug.rmrec"
    faults = [
        "slow-start:ms=1",
        "firmware:file=missing",
        "kmsg:text=NVRM: GPU Board Serial Number: 1654",
    ]
    rmtool(f"record -o {path} -- rmtool {command}", machine="t4", faults=faults)
    text = path.read_text()
    assert ("gsp_tu10x.bin failed" in text, "Serial Number" in text) == (True, False)
    if command == "health":
        assert "gsp_tu10x.bin" in rmtool.on_host(f"sim run --replay={path} -- rmtool health").out


def test_the_list_shows_a_gpu_that_the_real_module_could_not_start(rmtool):
    recording = SAMPLES / "stub-no-firmware-gpu-list-with-log.rmrec"
    result = rmtool.on_host(f"sim run --replay={recording} -- rmtool gpu list --format=json")
    assert (result.status, {row["state"] for row in result.rows}) == (15, {"lost"})
    assert result.err.count("gsp_ga10x.bin") == 2
