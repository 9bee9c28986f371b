# SPDX-License-Identifier: MIT
"""The checks of a GPU's readings: sick is never ok, and sound is never sick."""

import re

import pytest

from support.paths import ROOT
from support.served import Served

CASES = ROOT / "tests/samples"
DRIVERS = sorted(path.stem for path in (ROOT / "abi").glob("*.json"))
NEWEST_OF_BRANCH = list(
    {
        driver[:3]: driver
        for driver in sorted(DRIVERS, key=lambda name: [int(part) for part in name.split(".")])
    }.values()
)


def checks(rmtool, *faults, gpu=None, machine="h100-x8", **setting):
    """The rows of single checks that are not ok, by GPU and check."""
    line = "health --checks --format=json" + ("" if gpu is None else f" -d {gpu}")
    rows = rmtool(line, machine=machine, faults=faults, **setting).rows
    assert len(rows) > 10
    return {
        (row["index"], row["check"]): row
        for row in rows
        if row["verdict"] != "ok" and row["scope"] == "gpu"
    }


def verdicts(*arguments, **setting):
    return {key: row["verdict"] for key, row in checks(*arguments, **setting).items()}


def edited(path, folder, *changes):
    """A saved machine in which each (element, text) is changed where it occurs last."""
    text = path.read_text()
    for element, value in changes:
        last = list(re.finditer(f"<{element}>(.*?)</{element}>", text))[-1]
        text = text[: last.start(1)] + value + text[last.end(1) :]
    (folder / path.name).write_text(text)
    return folder / path.name


def assert_sound(rmtool, **setting):
    rows = rmtool.json("health --wake", **setting).rows
    assert len(rows) > 1
    assert [row for row in rows if row["verdict"] != "ok"] == [], setting


# Sound machines


@pytest.mark.parametrize("admin", [False, True])
def test_every_capture_is_ok(rmtool, shared, admin):
    captures = sorted((shared / "captures/smi-xml").glob("*.xml"))
    assert len(captures) >= 7
    for capture in captures:
        assert_sound(rmtool, machine=capture, admin=admin)


@pytest.mark.parametrize("driver", NEWEST_OF_BRANCH)
def test_every_built_in_machine_is_ok(rmtool, driver):
    machines = ["slurm-job", "a100-mig", "a100", "t4", "passthrough", "vgpu-host"]
    machines += ["b200"] if driver >= "560" else []
    # Their pages are slow, so they take turns.
    desktops = ["rtx4090", "laptop", *(["rtx5090", "gb10"] if driver >= "570" else [])]
    machines.append(desktops[NEWEST_OF_BRANCH.index(driver) % len(desktops)])
    for position, machine in enumerate(machines):
        admin = (position + NEWEST_OF_BRANCH.index(driver)) % 2
        assert_sound(rmtool, machine=machine, driver=driver, admin=admin)


@pytest.mark.parametrize(
    "setting",
    [
        {"machine": "slurm"},
        {"machine": "b200", "faults": ["no-nvml"]},
        {"machine": "t4", "faults": ["vgpu-guest"]},
        {"machine": "a100", "driver": "999.10"},
        {"machine": "container", "driver": "525.60.13"},
    ],
)
def test_a_sound_machine_with_fewer_sources_is_ok(rmtool, setting):
    assert_sound(rmtool, **setting)


@pytest.mark.parametrize(
    "fault",
    [
        "power-cap:gpu=2",
        "narrow-slot:gpu=2",
        "narrow-slot:gpu=2,gen=3,width=8",
        "narrow-slot:gpu=all,gen=4,width=16",
        "nvlink-unused:gpu=all,count=6",
        "nvlink-asleep:gpu=2",
        "remapped:gpu=2,count=7",
        "ecc:gpu=2,count=100000,corrected",
        "pcie-errors:gpu=2,count=50000,replays",
        "nvlink-errors:gpu=2,count=50000,kind=recovery",
        "differs:gpu=all,power-limit=400",
    ],
)
def test_what_is_by_design_or_long_past_is_ok(rmtool, fault):
    assert checks(rmtool, fault) == {}


def test_c2c_makes_a_narrow_link_harmless(rmtool, tmp_path):
    case = CASES / "pcie-narrow-by-design.xml"
    assert checks(rmtool, machine=case) == {}
    assert checks(rmtool, "pcie-degraded:gpu=0,width=1", machine=case) == {}
    without = edited(case, tmp_path, ("c2c_mode", "Disabled"))
    assert verdicts(rmtool, machine=without) == {(0, "pcie"): "warn"}


def test_a_link_below_its_narrow_slot_is_degraded(rmtool):
    faults = ["narrow-slot:gpu=0,width=8", "pcie-degraded:gpu=0,gen=4,width=4"]
    assert verdicts(rmtool, *faults, machine="a100") == {(0, "pcie"): "warn"}


def test_nvml_alone_knows_a_narrow_slot_too(rmtool):
    assert checks(rmtool, "narrow-slot:gpu=0", machine="t4", driver="525.60.13") == {}


def test_a_dead_link_shows_beside_unused_ones(rmtool):
    faults = ["nvlink-unused:gpu=all,count=6", "nvlink-down:gpu=2,count=1"]
    row = checks(rmtool, *faults, gpu=2)[2, "nvlink"]
    assert (row["verdict"], "11 of 12" in row["evidence"]) == ("fail", True)


def test_a_lone_gpu_fails_if_its_links_had_a_far_end(rmtool):
    assert verdicts(rmtool, "nvlink-down:gpu=0,count=18", machine="b200") == {(0, "nvlink"): "fail"}


# Sick machines


@pytest.mark.parametrize(
    ("fault", "check", "verdict", "words"),
    [
        ("fabric:state=not-started", "fabric", "fail", "fabric manager"),
        ("fabric:state=completed,status=NV_ERR_TIMEOUT", "fabric", "fail", "fabric manager"),
        ("fabric:state=completed,status=NV_ERR_NOT_SUPPORTED", "fabric", "fail", "fabric manager"),
        ("fabric:state=completed,degraded", "fabric", "warn", "degraded bandwidth"),
        ("sram-threshold:", "wear", "fail", "SRAM"),
        ("ecc:count=20000001,corrected", "wear", "warn", "flood"),
        ("ecc:count=10001,corrected,sram", "wear", "warn", "in SRAM"),
        ("remapped:count=8", "wear", "warn", "remapped rows: 8"),
        ("remapped:count=512", "wear", "fail", "replaced"),
        ("memory-hot:", "mem_temperature", "warn", "97 C of 95 C"),
        ("pcie-errors:count=1,rate=20,nonfatal", "pcie", "warn", "uncorrected errors"),
        ("pcie-errors:count=255,nonfatal", "pcie", "warn", "uncorrected errors"),
        ("pcie-errors:rate=1000", "pcie", "warn", "pcie_corrected_errors rose"),
        ("pcie-errors:rate=1000,replays", "pcie", "warn", "pcie_replays rose"),
        ("nvlink-errors:count=1,rate=10,kind=replay", "nvlink", "warn", "rising"),
        ("nvlink-errors:rate=1000,link=17", "nvlink", "fail", "rising"),
        ("nvml-device:error=insufficient-power", "nvml", "fail", "power cable"),
        ("nvml-device:error=irq-issue", "nvml", "fail", "interrupts"),
        ("nvml-device:error=reset-required", "nvml", "fail", "reset the GPU"),
        ("nvml-device:error=corrupted-inforom", "nvml", "warn", "infoROM"),
        ("nvml-device:error=no-permission", "nvml", "unknown", "denies"),
        ("differs:ecc=off", "peers", "warn", "ECC mode: off here, on on 7 of 8"),
        ("differs:power-limit=500", "peers", "warn", "500 W here, 700 W on 7 of 8"),
        ("differs:vbios=96.00.11.00.01", "peers", "warn", "VBIOS: 96.00.11.00.01 here"),
        ("nvlink-disabled:", "peers", "warn", "17 here, 18 on 7 of 8"),
    ],
)
def test_a_fault_is_found_by_its_check_on_its_gpu_alone(rmtool, fault, check, verdict, words):
    found = checks(rmtool, fault.replace(":", ":gpu=2,", 1).rstrip(","))
    assert {key: row["verdict"] for key, row in found.items()} == {(2, check): verdict}
    assert words in " ".join(found[2, check][name] for name in ("cause", "action", "evidence"))


@pytest.mark.parametrize("driver", [*DRIVERS, "999.10"])
def test_every_driver_tells_of_its_faults_with_no_log(rmtool, driver):
    faults = ["recovery:gpu=0,action=reset,no-log", "recovery:gpu=1,action=drain-and-reset,no-log"]
    faults += ["fabric:gpu=2,state=in-progress", "sram-threshold:gpu=3"]
    found = checks(rmtool, *faults, gpu="0,1,2,3", driver=driver)
    right = {(0, "recovery"), (1, "recovery"), (2, "fabric"), (3, "wear")}
    failed = {key for key, row in found.items() if row["verdict"] == "fail"}
    # Early 535 and 545 have no threshold.
    if re.match("535.(43|54)|545", driver):
        failed.add((3, "wear"))
    assert failed == right
    assert found[0, "recovery"]["action"] == "reset the GPU"
    # The recovery action of 565 does not know of draining.
    assert ("let its work end" in found[1, "recovery"]["action"]) == (driver != "565.77")


def test_any_uncorrected_sram_error_warns_where_the_driver_has_no_threshold(rmtool):
    fault = "ecc:gpu=0,count=1,sram"
    assert (0, "wear") in checks(rmtool, fault, machine="a100", driver="545.29.06")
    assert (0, "wear") not in checks(rmtool, fault, machine="a100")


def test_a_reset_ends_the_call_for_one(rmtool):
    script = "rmtool health >&2; echo $?; rmtool sim fault reset:gpu=0; rmtool health >&2; echo $?"
    setting = {"driver": "535.288.01", "faults": ["recovery:gpu=0,action=reset,no-log"]}
    assert rmtool.shell(script, machine="a100", **setting).out.split() == ["1", "0"]


def test_a_pending_remapping_warns(rmtool):
    assert verdicts(rmtool, "remap-pending:gpu=0", machine="a100")[0, "remap"] == "warn"


@pytest.mark.parametrize("driver", ["580.142", "525.60.13"])
@pytest.mark.parametrize(
    ("option", "right"),
    [
        ("count=1,pending", {(0, "remap"): "warn"}),
        ("count=15", {}),
        ("count=16", {(0, "wear"): "warn"}),
        ("count=63,corrected", {(0, "wear"): "fail"}),
    ],
)
def test_an_older_gpu_retires_pages(rmtool, option, right, driver):
    assert verdicts(rmtool, f"retired:gpu=0,{option}", machine="t4", driver=driver) == right


@pytest.mark.parametrize("kind", ["crc", "recovery"])
def test_nvlink_5_has_other_counters(rmtool, kind):
    fault = f"nvlink-errors:gpu=0,rate=1000,kind={kind}"
    assert verdicts(rmtool, fault, machine="b200") == {(0, "nvlink"): "fail"}


def test_both_gpus_fail_while_the_fabric_is_not_ready(rmtool):
    *gpus, _ = rmtool.json("health", 1, machine=CASES / "fabric-not-ready.xml").rows
    assert [(row["verdict"], "fabric manager" in row["cause"]) for row in gpus] == [
        ("fail", True)
    ] * 2


def test_billions_of_corrected_errors_are_wear(rmtool, tmp_path):
    case = CASES / "memory-wear.xml"
    sound, worn, _ = rmtool.json("health", machine=case).rows
    assert (sound["verdict"], worn["verdict"], "flood" in worn["cause"]) == ("ok", "warn", True)
    after_a_reload = tmp_path / "reloaded.xml"
    after_a_reload.write_text(case.read_text().replace("8123456789", "0").replace(">8<", ">0<"))
    assert verdicts(rmtool, machine=after_a_reload) == {(1, "wear"): "warn"}


@pytest.mark.parametrize(
    ("element", "value", "check", "verdict"),
    [
        ("status", "Insufficient Resources", "fabric", "fail"),
        ("route_unhealthy", "True", "fabric", "fail"),
        ("access_timeout_recovery", "True", "fabric", "fail"),
        ("incorrect_configuration", "No Partition", "fabric", "fail"),
        ("route_recovery_in_progress", "True", "fabric", "warn"),
        ("summary", "Unhealthy", "fabric", "fail"),
        ("summary", "Limited Capacity", "fabric", "warn"),
        ("sram_threshold_exceeded", "Yes", "wear", "fail"),
        ("memory_temp", "101 C", "mem_temperature", "warn"),
        ("current_link_width", "8x", "peers", "warn"),
        ("current_link_gen", "4", "peers", "warn"),
    ],
)
def test_one_changed_line_of_a_capture(rmtool, shared, tmp_path, element, value, check, verdict):
    machine = edited(shared / "captures/smi-xml/b200-x8-580.xml", tmp_path, (element, value))
    found = verdicts(rmtool, machine=machine)
    assert [(name, found) for (_, name), found in found.items()] == [(check, verdict)]


def test_each_gpu_gets_its_own_diagnosis_from_nvml(rmtool):
    faults = ["nvml-device:gpu=1,error=irq-issue", "nvml-device:gpu=6,error=insufficient-power"]
    found = checks(rmtool, *faults)
    assert {key: row["evidence"].split()[-1] for key, row in found.items()} == {
        (1, "nvml"): "NVML_ERROR_IRQ_ISSUE",
        (6, "nvml"): "NVML_ERROR_INSUFFICIENT_POWER",
    }


def test_a_refused_gpu_is_no_fault_of_the_library(rmtool):
    faults = ["nvml-device:gpu=0,error=insufficient-power"]
    rows = rmtool.json("health", 1, machine="a100", faults=faults).rows
    assert [row["verdict"] for row in rows] == ["fail", "ok"]


@pytest.mark.parametrize("call", ["nvmlInit", "nvmlDeviceGetHandleByIndex"])
def test_a_loose_cable_is_named_by_whichever_call_meets_it(rmtool, call):
    found = checks(rmtool, f"nvml-error:call={call},code=8", machine="a100")
    assert "power cable" in found[0, "nvml"]["cause"]


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_the_server_sees_errors_begin_to_rise(live, source):
    run = live(faults=["pcie-errors:gpu=0,count=5000,replays"])
    server = Served(run, f"--source={source}")
    server.until(lambda metrics: metrics.value("rmtool_gpu_health", gpu=0) == 0)
    run.fault("pcie-errors:gpu=0,rate=100,replays")
    server.until(lambda metrics: metrics.value("rmtool_gpu_health", gpu=0) == 2)


# What could not be asked


def test_remapping_is_unknown_under_mig(rmtool):
    assert verdicts(rmtool, machine="a100-mig") == {(0, "remap"): "unknown"}


def test_that_makes_the_gpu_unknown_once_it_has_had_an_uncorrected_error(rmtool, shared, tmp_path):
    capture = shared / "captures/smi-xml/a100-mig-535.xml"
    machine = edited(capture, tmp_path, ("dram_uncorrectable", "2"))
    gpu, _ = rmtool.json("health", machine=machine).rows
    assert (gpu["verdict"], gpu["check"]) == ("unknown", "remap")


def test_what_a_sandbox_refuses_is_unknown(rmtool):
    assert verdicts(rmtool, "no-nvml", machine="gvisor")[0, "recovery"] == "unknown"


@pytest.mark.parametrize(
    ("control", "check"),
    [
        ("GET_GPU_FABRIC_PROBE_INFO", "fabric"),
        ("NVLINK_GET_COUNTERS", "nvlink"),
        ("BUS_GET_PEX_COUNTERS", "pcie"),
    ],
)
def test_a_control_that_fails_is_unknown_unless_nvml_answers(rmtool, control, check):
    fault = f"rm-error:call=NV2080_CTRL_CMD_{control}"
    assert verdicts(rmtool, fault, "no-nvml", gpu=0) == {(0, check): "unknown"}
    assert checks(rmtool, fault, gpu=0) == {}


# The readings behind the checks


def test_the_thresholds_outlast_the_call_that_nvml_withdraws(rmtool):
    line = "gpu info -d 0 --fields=slowdown_temperature_c,shutdown_temperature_c"
    before, after = (
        rmtool.json(line, faults=["steady", *more]).rows
        for more in ([], ["no-temperature-threshold"])
    )
    assert after == before
    assert 80 < after[0]["slowdown_temperature_c"] < after[0]["shutdown_temperature_c"]


@pytest.mark.parametrize("machine", ["h100-x8", "b200"])
def test_both_sources_count_the_same_errors_and_clear_none(rmtool, machine):
    faults = ["nvlink-errors:gpu=0,count=7,link=3,kind=recovery", "pcie-errors:gpu=0,count=9"]
    line = "rmtool gpu info -d 0 --fields=nvlink_errors,pcie_corrected_errors --format=csv"
    script = f"rmtool health >&2; {line} --source=rm; {line} --source=nvml"
    out = rmtool.shell(script, machine=machine, faults=faults).out
    assert out.split()[1::2] == ["7,9", "7,9"]


def test_a_vgpu_guest_is_not_asked_what_the_driver_would_log(rmtool):
    script = "rmtool health >/dev/null && timeout 0.2 cat /dev/kmsg"
    assert rmtool.shell(script, machine="a100", faults=["vgpu-guest"]).out == ""


@pytest.mark.parametrize("driver", ["535.288.01", "570.211.01"])
def test_nvmls_new_calls_replay(rmtool, tmp_path, driver):
    path = tmp_path / "info.rmrec"
    fields = "fabric_state,sram_threshold_exceeded,c2c_enabled,inforom_corrupted"
    line = (
        f"rmtool gpu info -d 0 --source=nvml --format=csv --fields={fields},slowdown_temperature_c"
    )
    faults = ["steady", "sram-threshold:gpu=0", "no-temperature-threshold"]
    recorded = rmtool(f"record -o {path} -- {line}", driver=driver, faults=faults, admin=True)
    replayed = rmtool.on_host(f"sim run --replay={path} -- {line}")
    assert recorded.out.split()[1].startswith("3,")
    assert (replayed.out, replayed.messages) == (recorded.out, [])


def test_a_recording_of_an_earlier_health_keeps_its_readings(rmtool):
    path = ROOT / "tests/recordings/older-tables/simulated-a100-health.rmrec"
    line = "rmtool health --checks --format=json"
    rows = {row["check"]: row for row in rmtool.on_host(f"sim run --replay={path} -- {line}").rows}
    assert (rows["ecc"]["verdict"], rows["ecc"]["evidence"][-3:]) == ("fail", ": 3")
    assert rows["slowdown"]["cause"] == "thermal slowdown"
    assert rows["remap"]["evidence"].startswith("remapped rows: 0")
    assert (rows["remap"]["verdict"], rows["fabric"]["verdict"]) == ("unknown", "unknown")
