# SPDX-License-Identifier: MIT
"""`gpu set`: what it changes, refuses and tells. nvidia-ml-py checks the effect."""

import collections
import itertools
import json
import os
import signal
import sys
from pathlib import Path

import pytest

from support.running import wait_until
from support.served import Served
from support.smi_bundles import H100, with_nvml, write_machine

EVERYTHING = (
    "--power-limit=500W --clocks=1200-1410 --application-clocks=2619,1410 --ecc=off "
    "--compute-mode=exclusive_process --accounting=on"
)
DEFAULTS = " ".join(f"{option.partition('=')[0]}=default" for option in EVERYTHING.split())
ASK_NVML = """
import json, sys
from pynvml import *
nvmlInit()
gpus = [nvmlDeviceGetHandleByPciBusId(address) for address in sys.argv[1:]]
print(json.dumps([[
    nvmlDeviceGetPowerManagementLimit(gpu), nvmlDeviceGetClockInfo(gpu, NVML_CLOCK_GRAPHICS),
    nvmlDeviceGetApplicationsClock(gpu, NVML_CLOCK_GRAPHICS), nvmlDeviceGetEccMode(gpu),
    nvmlDeviceGetComputeMode(gpu), nvmlDeviceGetAccountingMode(gpu),
] for gpu in gpus]))
"""


def as_nvml_sees(run):
    """GPUs 0 and 1 of h100-x8."""
    pytest.importorskip("pynvml")
    command = [sys.executable, "-c", ASK_NVML, "00000000:19:00.0", "00000000:3B:00.0"]
    return json.loads(run.finish(run.start_program(command)).out)


def summary(rows):
    return {row["setting"]: (row["old"], row["new"], row["pending"], row["result"]) for row in rows}


def value(run, field, gpu=0):
    return run(f"smi -i {gpu} --query-gpu={field} --format=csv,noheader,nounits").out.strip()


def test_settings_reach_the_chosen_gpu_and_default_takes_them_back(live):
    run = live("h100-x8", admin=True, faults=["load:percent=0", "steady"])
    before = as_nvml_sees(run)
    result = run(f"gpu set -d 1 {EVERYTHING} --format=json")
    assert summary(result.rows) == {
        "compute_mode": ("default", "exclusive_process", None, "changed"),
        "power_limit": ("700 W", "500 W", None, "changed"),
        "application_clocks": ("2619,1980 MHz", "2619,1410 MHz", None, "changed"),
        "ecc": ("on", "on", "off", "pending"),
        "accounting": ("off", "on", None, "changed"),
        "clocks": (None, "1200-1410 MHz", None, "accepted"),
    }
    assert "rmtool gpu reset -d 1" in result.err
    assert "was not read back" in result.err
    other, (limit, clock, *modes) = as_nvml_sees(run)
    assert (other, limit, modes) == (before[0], 500_000, [1410, [1, 0], 3, 1])
    assert 1200 <= clock <= 1410 and not 1200 <= before[1][1] <= 1410

    assert summary(run.rows(f"gpu set -d 1 {DEFAULTS}"))["ecc"] == (
        "on (off pending)",
        "on",
        None,
        "changed",
    )
    assert as_nvml_sees(run) == before


def test_each_way_to_name_gpus_changes_those_and_no_other(live):
    """On this machine, PCI order, minors and NVML's indexes all differ."""
    run = live("h100-x8", admin=True)
    gpus = run.rows("gpu info --fields=uuid,serial,pci_address")

    def changed():
        rows = run.rows("gpu info --fields=index,compute_mode --source=rm")
        run("gpu set -d ' ALL ' --compute-mode=default")
        return [row["index"] for row in rows if row["compute_mode"]]

    for line, chosen in {
        "gpu set --compute-mode=2 -d '6, 2,6'": [2, 6],
        f"gpu set --compute-mode=2 -d {gpus[3]['uuid']},3": [3],
        f"gpu set --compute-mode=2 -d {gpus[7]['pci_address']}": [7],
        f"smi -c 2 -i {gpus[5]['serial']},0": [0, 5],
    }.items():
        run(line)
        assert changed() == chosen, line
    # These are what an unset shell variable leaves.
    for rest in "-d ''", "-d ' '", "--device=", "-d", "-d 0,", "-d --ecc=off":
        run.refused(f"gpu set --compute-mode=2 {rest}", 2)
    for rest in "-i ''", "-i ' '", "--id=", "-i", "-i ,", "-i -e 0":
        run.refused(f"smi -c 2 {rest}", 2)
    assert changed() == []


@pytest.mark.parametrize("machine", ["container", "slurm-job"])
def test_all_means_only_the_gpus_that_were_given(live, machine):
    run = live(machine, admin=True)
    listed = run.rows("gpu list --all")
    (own,) = (gpu["pci_address"] for gpu in listed if gpu["index"] == 0)
    other = next(gpu["pci_address"] for gpu in listed if gpu["index"] is None)
    run.refused(f"gpu set -d {other} --compute-mode=2", 6, "no device node here")
    run.refused("smi -i 5 -c 2", 6, "no GPU '5'")
    assert run.row("gpu set -d all --compute-mode=2")["pci_address"] == own
    assert run("smi -c 3").out.count("Set compute mode") == 1


def test_another_gpu_with_the_same_uuid_is_not_taken_for_the_chosen_one(rmtool, tmp_path):
    elsewhere = """
        int nvmlDeviceGetPciInfo_v3(void *device, char *pci)
        { strcpy(pci + 36, "00000000:5D:00.0"); return 0; }
        static unsigned mode;
        int nvmlDeviceGetComputeMode(void *device, unsigned *out) { *out = mode; return 0; }
        int nvmlDeviceSetComputeMode(void *device, unsigned to) { mode = to; return 0; }
    """
    line = f"{with_nvml(tmp_path, elsewhere)} rmtool gpu set -d {H100['uuid']} --compute-mode=2"
    result = rmtool.shell(line, machine=write_machine(tmp_path / "h100.xml", H100), admin=True)
    assert (result.status, result.out, "NVML has no such device" in result.err) == (6, "", True)


def test_a_dry_run_by_root_leaves_our_server_and_the_gpu_alone(live):
    run = live("a100", admin=True, faults=["fail-call:call=changes,n=1"])
    server = Served(run, "--interval=50ms")
    server.until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)
    stamps = "stat -c %y /sys/bus/pci/devices/0000:01:00.0{,/*}"
    before = run.shell(stamps).out
    rows = run.rows("gpu set --mig=on --ecc=off --power-limit=200 --clocks=900 --dry-run")
    assert [row["result"] for row in rows] == ["planned"] * 4
    assert "Would set" in run("smi -mig 1 --dry-run").out
    assert (run.stats()["fail_call_fired"], run.shell(stamps).out) == (0, before)


def test_a_dry_run_needs_no_root_and_only_reads(rmtool):
    result = rmtool.json(f"gpu set -d all {EVERYTHING} --persistence=on --dry-run --trace")
    assert len(result.rows) == 8 * 7
    rows = summary(result.rows)
    assert rows["power_limit"] == ("700 W", "500 W", None, "planned")
    assert rows["ecc"] == ("on", "on", "off", "planned")
    assert rows["persistence"] == ("on", "on", None, "unchanged")
    assert "without --dry-run, changing a setting needs root" in result.err
    assert "nvmlDeviceGetEccMode" in result.err
    assert "nvmlDeviceSet" not in result.err and "nvmlDeviceReset" not in result.err


def test_nothing_changes_unless_every_check_passes(live):
    run = live("h100-x8", admin=True, faults=["lost:gpu=7"])
    change = "gpu set --compute-mode=prohibited"
    run.refused(change, 2, "8 GPUs", "-d all")
    run.refused(f"{change} -d 9", 6)
    run.refused(f"{change} -d all", 15, "GPU 7", "off the bus")
    run.refused(f"{change} -d 0 --power-limit=701", 2, "701 W", "from 200 W to 700 W")
    run.refused(f"{change} -d 0 --power-limit=500000", 2, "500000 W is out of range")
    run.refused(f"{change} -d 0 --power-limit=0", 2, "0 W is out of range")
    run.refused(f"{change} -d 0 --power-limit=199.999 --dry-run", 2, "out of range")
    run.refused(f"{change} -d 0 --clocks=1200-2619", 2, "to 1980 MHz")
    run.refused(f"{change} -d 0 --memory-clocks=100", 2, "out of range")
    run.refused(f"{change} -d 0 --application-clocks=2619,1411", 2, "1411", "supported-clocks")
    run.refused(f"{change} -d 0 --mig=on", 3, "compute mode", "while MIG is on")
    run.refused("gpu set -d 0", 2, "needs a setting")
    assert value(run, "compute_mode") == "Default"
    assert run.row(f"{change} -d 0")["result"] == "changed"


@pytest.mark.parametrize(
    ("machine", "option", "status", "phrase"),
    [
        ("a100", "--power-limit=200", 4, "needs root"),
        ("rtx4090", "--ecc=on", 3, "does not support"),
        ("rtx4090", "--mig=on --dry-run", 3, "does not support"),
        ("t4", "--memory-clocks=405 --dry-run", 3, "needs Ampere"),
        ("laptop", "--clocks=default --dry-run", 1, "--wake"),
        ("a100-mig", "--mig=off", 1, "rmtool mig destroy"),
    ],
)
def test_what_a_user_or_a_gpu_cannot_do_is_refused(rmtool, machine, option, status, phrase):
    result = rmtool(f"gpu set {option}", machine=machine)
    (message,) = result.messages
    assert (result.status, result.out, phrase in message) == (status, "", True), message


def test_values_are_taken_as_people_type_them(live):
    spellings = {
        ("power-limit", "500 W"): [
            "500",
            "500W",
            "500w",
            "0.5kW",
            "'500.00 W'",
            "' 500 '",
            "500000mW",
        ],
        ("power-limit", "250.5 W"): ["250.5"],
        ("power-limit", "700 W"): ["DEFAULT"],
        ("clocks", "1200-1980 MHz"): [
            *["1200,1980", "'1200, 1980'", "1200-1980MHz", "1200MHz-1980MHz", "1.2-1.98GHz"],
            "'1200 - 1980 mhz'",
        ],
        ("clocks", "1410 MHz"): ["1410", "1410,1410"],
        ("clocks", "unlimited-tdp"): ["unlimited,TDP"],
        ("compute-mode", "exclusive_process"): [
            *["3", "EXCLUSIVE_PROCESS", "Exclusive_Process", "exclusive-process"]
        ],
        ("accounting", "on"): ["on", "1", "Enabled", "ENABLED", "true"],
        ("persistence", "off"): ["off", "0", "Disabled", "default"],
    }
    cases = collections.defaultdict(list)
    for (option, clean), forms in spellings.items():
        cases[option] += [(option, typed, clean) for typed in forms]
    run = live("h100-x8", admin=True)
    # One command takes a spelling of each option.
    for batch in itertools.zip_longest(*cases.values()):
        given = [case for case in batch if case]
        line = " ".join(f"--{option}={typed}" for option, typed, _ in given)
        rows = run.rows(f"gpu set -d 0 --dry-run {line}")
        assert {row["setting"].replace("_", "-"): row["new"] for row in rows} == {
            option: clean for option, _, clean in given
        }, line


def test_a_bad_value_is_named_before_any_gpu_is_asked(rmtool):
    for option, phrase in {
        "--power-limit=500MHz": "is not a power",
        "--power-limit=-5": "is not a power",
        "--power-limit=1e3": "is not a power",
        "--power-limit=250,5": "is not a power",
        "--power-limit=4294967.596": "too large",
        "--power-limit=": "is empty",
        "--power-limit=80%": "is not a power",
        "--power-limit=99999999kW": "too large",
        "--clocks=1980,1200": "lowest clock first",
        "--clocks=1200,": "at most two clocks",
        "--clocks=1,2,3": "at most two clocks",
        "--clocks=1200,tdp": "do not mix",
        "--clocks=1200.5": "whole number of MHz",
        "--clocks=0": "'default' ends the lock",
        "--memory-clocks=tdp": "is not a clock",
        "--application-clocks=1410": "as in 2619,1980",
        "--compute-mode=1": "use exclusive_process",
        "--compute-mode=shared": "none of default",
        "--ecc=2": "none of on",
    }.items():
        result = rmtool.on_host(["gpu", "set", "--dry-run", option])
        assert (result.status, result.err.count("\n")) == (2, 1), result.err
        assert option.partition("=")[0] in result.err and phrase in result.err, result.err


def test_a_setting_that_would_end_with_the_command_is_refused(live):
    run = live("passthrough", admin=True)
    for option in (
        *("--power-limit=300", "--power-limit=300 --dry-run", "--clocks=1200", "--accounting=on"),
        *("--memory-clocks=2619", "--application-clocks=2619,1410"),
    ):
        run.refused(f"gpu set --compute-mode=2 {option}", 2, "be lost", "add --persistence=on")
    assert value(run, "compute_mode") == "Default"
    # A GPU starts with these.
    lasting = "--power-limit=700 --clocks=unlimited --accounting=off --application-clocks=default"
    assert "persistence" not in run(f"gpu set {lasting} --compute-mode=2 --mig=off").err
    assert value(run, "compute_mode") == "Prohibited"

    assert run("gpu set --accounting=on --persistence=on").messages == []
    assert value(run, "accounting.mode") == "Enabled"
    run.fault("process:gpu=0,pid=4242,mib=0,util=0,name=nvidia-persistenced")
    run.refused("gpu set --accounting=on --persistence=off", 2, "be lost", "use --persistence=on")
    run.fault("clear")
    assert "loses its power limit" in run("gpu set --persistence=off").err
    assert value(run, "accounting.mode") == "Disabled"


@pytest.mark.parametrize(
    ("machine", "fault", "options"),
    [
        ("passthrough", "process:gpu=0,pid=4242,mib=100,util=5", ""),
        ("passthrough", "display:gpu=0", ""),
        ("a100", "process:gpu=0,pid=4242,mib=100,util=5", "--persistence=off"),
    ],
)
def test_a_setting_lasts_while_something_else_keeps_the_gpu_running(live, machine, fault, options):
    run = live(machine, admin=True, faults=[fault])
    assert "add --persistence=on for GPU 0" in run(f"gpu set --accounting=on {options}").err
    assert value(run, "accounting.mode,persistence_mode") == "Enabled, Disabled"


def test_a_setting_fails_if_the_program_that_kept_the_gpu_running_ends_meanwhile(live):
    hang = "hang:gpu=0,call=nvmlDeviceSetAccountingMode"
    run = live("passthrough", admin=True, faults=[hang])
    keeper = run.start_program(["sh", "-c", "exec 3</dev/nvidia0 && : >open && exec sleep 60"])
    wait_until((run.folder / "open").exists)
    change = run.start("gpu set --accounting=on --trace --format=json --deadline=60s")
    log = Path(f"{run.logs[change]}2")
    wait_until(lambda: log.exists() and "GetAccountingMode =" in log.read_text())
    os.kill(keeper, signal.SIGKILL)
    run.finish(keeper)
    run.fault("clear")
    result = run.finish(change)
    assert summary(result.rows) == {"accounting": ("off", None, None, "failed")}
    assert (result.status, "the accounting mode is lost" in result.err) == (1, True)


def test_our_server_does_not_keep_a_setting_over_a_new_mig_mode(live):
    run = live("passthrough", admin=True)
    Served(run, "--interval=50ms").until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)
    assert "add --persistence=on" in run("gpu set --clocks=1200").err
    run.refused("gpu set --clocks=1200 --mig=on", 2, "a new MIG mode", "add --persistence=on")
    assert "loses its power limit" in run("gpu set --mig=on").err
    assert value(run, "mig.mode.current") == "Enabled"


def test_a_dry_run_works_in_a_sandbox(rmtool):
    result = rmtool.json("gpu set --power-limit=500 --dry-run", machine="gvisor")
    assert (result.rows[0]["result"], "needs root" in result.err) == ("planned", True)


def test_a_change_wakes_its_gpu(rmtool):
    result = rmtool.json("gpu set --compute-mode=2", machine="laptop", admin=True)
    assert summary(result.rows) == {"compute_mode": ("default", "prohibited", None, "changed")}


def test_our_server_steps_aside_for_mig_and_other_settings_survive_its_reset(live):
    run = live("a100", admin=True)
    run("gpu set --application-clocks=1215,900")
    server = Served(run, "--interval=50ms")
    server.until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)
    result = run("gpu set --mig=on --trace --format=json")
    assert summary(result.rows) == {"mig": ("off", "on", None, "changed")}
    assert "nvmlDeviceSetApplicationsClocks" in result.err
    assert value(run, "mig.mode.current,clocks.applications.gr") == "Enabled, 900"
    server.until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)
    assert run.row("gpu set --mig=default")["new"] == "off"


@pytest.mark.parametrize("machine", ["a100", "passthrough"])
def test_mig_on_a_busy_gpu_names_its_user_and_leaves_nothing_pending(live, machine):
    run = live(machine, admin=True, faults=["process:gpu=0,pid=4242,mib=100,util=5,name=train"])
    assert "train (pid 4242)" in run("gpu set --mig=on --dry-run").err
    result = run("gpu set --mig=on --format=json", 1)
    assert summary(result.rows) == {"mig": ("off", "off", None, "failed")}
    assert "in use" in result.err and "first stop train (pid 4242)" in result.err
    assert value(run, "mig.mode.current,mig.mode.pending") == "Disabled, Disabled"
