# SPDX-License-Identifier: MIT
"""With any step of `gpu set` made to fail, each GPU ends as it began or the message says how."""

import collections
import os
import re
import signal
from pathlib import Path

import pytest

from support.running import wait_until

FIELDS = (
    "power.limit,compute_mode,persistence_mode,ecc.mode.pending,accounting.mode,"
    "clocks.applications.graphics,mig.mode.current,mig.mode.pending"
)
QUERY = f"smi --query-gpu={FIELDS} --format=csv,noheader --source=nvml"
# Each setter, with an option that calls it on an H100.
SETTERS = {
    "nvmlDeviceSetMigMode": "--mig=on",
    "nvmlDeviceSetPersistenceMode": "--persistence=off",
    "nvmlDeviceSetComputeMode": "--compute-mode=prohibited",
    "nvmlDeviceSetPowerManagementLimit": "--power-limit=300",
    "nvmlDeviceSetApplicationsClocks": "--application-clocks=2619,1410",
    "nvmlDeviceSetEccMode": "--ecc=off",
    "nvmlDeviceSetAccountingMode": "--accounting=on",
}
LIMIT = "nvmlDeviceSetPowerManagementLimit"
CLOCKS = "nvmlDeviceSetApplicationsClocks"


@pytest.mark.parametrize("manner", ["", ",late", ",no-effect"])
def test_a_setter_that_fails_on_the_second_gpu_is_undone_on_both(live, manner):
    run = live("h100-x8", admin=True, faults=["no-processes"])
    before = run(QUERY).out
    for setter, option in SETTERS.items():
        run.fault(f"fail-call:call={setter},gpu=1,n=1{manner}")
        result = run(f"gpu set -d 0,1,2 {option} --format=json", 1)
        assert [row["result"] for row in result.rows] == ["undone", "failed", "not_tried"]
        assert [row["new"] for row in result.rows] == [row["old"] for row in result.rows]
        assert "GPU 1" in result.messages[0]
        assert ("but reports" in result.messages[0]) == (manner == ",no-effect")
        (last,) = result.messages[1:]
        assert last.startswith("rmtool: every setting is as it was")
        assert ("unless" in last) == (option == "--mig=on")
        assert run(QUERY).out == before, setter


def test_undoing_mig_restores_what_its_reset_dropped(live):
    run = live("a100", admin=True, faults=["fail-call:call=nvmlDeviceSetEccMode,n=1"])
    run("gpu set --power-limit=200 --application-clocks=1215,900")
    before = run(QUERY).out
    rows = run.rows("gpu set --mig=on --ecc=off", 1)
    assert [(row["setting"], row["result"]) for row in rows] == [
        ("mig", "undone"),
        ("ecc", "failed"),
    ]
    assert run(QUERY).out == before


def test_undoing_mig_does_not_bring_a_pending_ecc_mode_into_force(live):
    run = live(
        "a100", admin=True, faults=["fail-call:call=nvmlDeviceSetGpuLockedClocks,n=1,code=2"]
    )
    result = run("gpu set --mig=on --ecc=off --clocks=900 --format=json", 2)
    assert [row["result"] for row in result.rows] == ["undone", "undone", "failed"]
    assert "every setting is as it was" in result.err
    modes = run("smi --query-gpu=ecc.mode.current,ecc.mode.pending --format=csv,noheader").out
    assert modes == "Enabled, Enabled\n"


@pytest.mark.parametrize("machine", ["a100", "b200"])
def test_undoing_mig_restores_the_modes_that_it_took_over(live, machine):
    faults = ["no-processes", "fail-call:call=nvmlDeviceSetEccMode,n=1"]
    run = live(machine, admin=True, faults=faults)
    run("gpu set --accounting=on --compute-mode=3")
    before = run(QUERY).out
    run.refused("gpu set --mig=on --accounting=on --dry-run", 3, "while MIG is on")
    assert [row["result"] for row in run.rows("gpu set --mig=on --ecc=off", 1)] == [
        "undone",
        "failed",
    ]
    assert run(QUERY).out == before
    assert run.row("gpu set --mig=on")["result"] == "changed"
    before = run(QUERY).out
    run.fault("fail-call:call=nvmlDeviceSetEccMode,n=1")
    run("gpu set --mig=off --compute-mode=2 --ecc=off", 1)
    assert run(QUERY).out == before


def test_a_hang_after_a_new_mig_mode_names_what_its_reset_may_have_dropped(live):
    run = live("a100", admin=True)
    run("gpu set --application-clocks=1215,900")
    before = run(QUERY).out
    run.fault("hang:gpu=0,call=nvmlDeviceGetPersistenceMode,n=4")
    result = run("gpu set --mig=on --deadline=1s --format=json", 15)
    rows = {row["setting"]: (row["new"], row["result"]) for row in result.rows}
    assert (rows["mig"], rows["application_clocks"]) == (("on", "changed"), (None, "unknown"))
    run.fault("clear")
    for way_back in re.findall(r"to go back: rmtool (.*)", result.err):
        run(way_back)
    assert run(QUERY).out == before


def test_a_lock_cannot_be_undone_and_the_message_gives_the_way_back(live):
    run = live("a100", admin=True, faults=["fail-call:call=nvmlDeviceSetGpuLockedClocks,n=1"])
    result = run("gpu set --power-limit=200 --memory-clocks=1215 --clocks=900 --format=json", 1)
    assert [row["result"] for row in result.rows] == ["undone", "accepted", "failed"]
    assert "stays at 1215 MHz" in result.err and "every other setting is as it was" in result.err
    assert "graphics clock may be 900 MHz, or still as it was" in result.err
    run(re.search(r"to end it: rmtool (.*)", result.err)[1])


def test_an_undo_that_fails_gives_the_command_that_restores(live):
    faults = ["fail-call:call=nvmlDeviceSetEccMode,n=1", f"fail-call:call={CLOCKS},n=2"]
    run = live("a100", admin=True, faults=faults)
    before = run(QUERY).out
    result = run(
        "gpu set --application-clocks=1215,900 --compute-mode=2 --ecc=off --format=json", 1
    )
    assert [row["result"] for row in result.rows] == ["undone", "changed", "failed"]
    assert re.search(r"clocks stays at 1215,900 MHz, and was 1215,\d{3,4} MHz", result.err)
    assert re.search(", Default, .*, 900 MHz", run(QUERY).out)
    run(re.search(r"to go back: rmtool (.*)", result.err)[1])
    assert run(QUERY).out == before


@pytest.mark.slow
@pytest.mark.parametrize(
    "options",
    [
        "--compute-mode=2 --ecc=off --accounting=on --memory-clocks=default "
        "--application-clocks=1215,900 --clocks=default",
        "--mig=on --persistence=off --power-limit=default --ecc=default "
        "--application-clocks=default",
    ],
)
def test_every_call_of_a_change_can_fail(rmtool, options):
    change = f"rmtool gpu set {options} --format=json"
    trace = rmtool.shell(f"{change} --trace", machine="a100", admin=True)
    assert trace.status == 0, trace.err
    calls = re.findall(r"NVML: (nvmlDevice(?:Get|Set|Reset)\w+)", trace.err)
    calls = [call for call in calls if not re.search("Handle|PciInfo|UUID|Count", call)]
    assert len(calls) > 15
    query = f"rmtool {QUERY} >&2"
    before = rmtool.shell(query, machine="a100").err
    after = rmtool.shell(f"{change} 2>/dev/null; {query}", machine="a100", admin=True).err
    seen = collections.Counter()
    for call in calls:
        seen[call] += 1
        fault = f"fail-call:call={call},n={seen[call]}"
        script = f"{change}; status=$?; {query}; exit $status"
        result = rmtool.shell(script, machine="a100", admin=True, faults=[fault])
        assert result.stats["fail_call_fired"] == 1, fault
        # A read that only spares a write, or only leads to advice, may fail unnoticed.
        assert result.err.endswith(before if result.status else after), (fault, result.err)
        assert not result.status or "NVML_ERROR_UNKNOWN" in result.err, (fault, result.err)


@pytest.mark.parametrize(("getter", "n"), [("", 1), ("Constraints", 1), ("", 3)])
def test_a_power_limit_that_cannot_be_checked_or_read_back_is_not_set(live, getter, n):
    run = live(
        "a100", admin=True, faults=[f"fail-call:call={LIMIT.replace('Set', 'Get')}{getter},n={n}"]
    )
    assert "cannot read" in run("gpu set --power-limit=200", 1).err
    assert run(QUERY).out.startswith("250.00 W")


def test_a_call_that_hangs_leaves_a_true_account(live):
    run = live("h100-x8", admin=True, faults=[f"hang:gpu=1,call={LIMIT}"])
    result = run("gpu set -d 0,1,2 --power-limit=300 --deadline=1s --format=json", 15)
    assert [row["result"] for row in result.rows] == ["changed", "unknown", "not_tried"]
    assert [row["new"] for row in result.rows] == ["300 W", None, "700 W"]
    hang, changed, unknown, rest = result.messages
    assert "GPU 1" in hang and LIMIT in hang
    assert "stays at 300 W" in changed and "gpu set -d 0 --power-limit=700W" in changed
    assert "may be 300 W, or still 700 W" in unknown
    assert "every other setting is as it was" in rest


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupt_undoes_the_change_however_often_it_comes(live, stop):
    run = live("h100-x8", admin=True, faults=[f"hang:gpu=1,call={LIMIT}"])
    before = run(QUERY).out
    pid = run.start("gpu set -d 0,1,2 --power-limit=300 --trace --format=json")
    log = Path(f"{run.logs[pid]}2")
    # The sixth read is the last before the write that hangs.
    wait_until(lambda: log.exists() and log.read_text().count("GetPowerManagementLimit =") == 6)
    for _ in range(2):
        os.killpg(pid, stop)
        wait_until(lambda: "ShdPnd:\t0000000000000000" in Path(f"/proc/{pid}/status").read_text())
    run.fault("clear")
    result = run.finish(pid)
    assert (result.status, "rmtool: interrupted" in result.err) == (1, True), result.err
    assert [row["result"] for row in result.rows] == ["undone", "undone", "not_tried"]
    assert run(QUERY).out == before
