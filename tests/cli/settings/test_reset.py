# SPDX-License-Identifier: MIT
"""`gpu reset` and `smi -r`: what a reset does, what refuses it, and how each step can fail."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import pytest

from cli.diagnose.test_health import troubles
from support.live_run import is_running
from support.running import Result, wait_until

ADDRESS = "0000:01:00.0"
DEVICE = f"/sys/bus/pci/devices/{ADDRESS}"
BIND = f"echo {ADDRESS} > /sys/bus/pci/drivers/nvidia/bind"
FAULT = "xid:gpu=0,code=119"
PERSIST = "NV0080_CTRL_CMD_GPU_MODIFY_SW_STATE_PERSISTENCE"
DAEMON = "persistenced"
DRAIN = "NV0000_CTRL_CMD_GPU_MODIFY_DRAIN_STATE"


def changes(run, line="gpu reset", status=0):
    rows = run.rows(line, status)
    return {row["setting"]: (row["old"], row["new"], row["result"]) for row in rows}


def is_bound(run):
    return run.shell(f"test -e {DEVICE}/driver").status == 0


def verdict(run):
    return run.attempt("health -d 0 --format=json").rows[0]["verdict"]


def opens(run):
    return run.shell("exec 3<>/dev/nvidia0").status == 0


def persistence(run, gpu=0):
    """Which of the two keeps the GPU running."""
    if run.shell("ls -l /proc/4194300/fd | grep -q nvidia0").status == 0:
        return "daemon"
    mode = run(f"smi -i {gpu} --query-gpu=persistence_mode --format=csv,noheader").out
    return mode == "Enabled\n" and "legacy"


def delay(step, ms=600_000):
    """Given again with a short time, it lets the step go on. `clear` would also bind the GPU."""
    return f"slow-call:call={step},ms={ms}"


def hold_node(run):
    pid = run.start_program(["bash", "-c", "exec sleep 600 3<>/dev/nvidia0"])
    wait_until(lambda: Path(f"/proc/{pid}/comm").read_text() == "sleep\n")
    return pid


def test_a_reset_completes_a_repair_and_clears_the_verdict(idle):
    run = idle("xid:gpu=0,code=95", "remap-pending:gpu=0")
    (sick,) = troubles(run.rows("health", 1))
    assert {sick["command"]} == {row["command"] for row in run.rows("xid list")}
    result = changes(run, sick["command"].removeprefix("rmtool "))
    assert result["reset"] == ("needs a reset", "ok", "changed")
    assert result["row_remapping"] == ("pending", "none", "changed")
    assert troubles(run.rows("health")) == []
    run.fault(FAULT)
    assert verdict(run) == "fail"


def test_smi_resets_every_gpu_or_those_named(idle):
    run = idle(machine="h100-x8")
    line = "GPU 00000000:3B:00.0 was successfully reset.\n"
    assert run("smi --gpu-reset -i 1").out == f"{line}All done.\n"
    assert run("smi -r --dry-run").out.count("would be reset.\n") == 8


def test_a_dry_run_shows_the_steps_and_changes_nothing(idle):
    run = idle(FAULT, "fail-call:n=1,call=changes", f"rm-error:call={DRAIN}")
    result = run("gpu reset --dry-run --format=json")
    assert {row["result"] for row in result.rows} == {"planned"}
    assert re.search(f"unbind.*{DEVICE}/reset.*{BIND}.*lose its power limit", result.err, re.S)
    assert run.stats()["fail_call_fired"] == 0
    assert verdict(run) == "fail"


def test_a_dry_run_wakes_no_gpu(rmtool):
    result = rmtool.json("gpu reset --dry-run", machine="laptop", admin=True)
    assert (result.rows[0]["old"], result.stats["wakeups"]) == ("asleep", 0)


def test_it_needs_root_and_a_choice(idle):
    run = idle(machine="h100-x8", admin=False)
    run.refused("gpu reset", 4, "needs root")
    run.refused("smi -r", 4, "needs root")
    assert "needs root" in run("gpu reset -d 0 --dry-run").err
    idle(machine="h100-x8").refused("gpu reset", 2, "choose with -d")


def test_pending_modes_take_effect_and_settings_are_lost(idle):
    run = idle()
    run("gpu set --ecc=off --compute-mode=prohibited")
    planned = {row["setting"]: row for row in run.rows("gpu reset --dry-run")}
    assert (planned["ecc"]["old"], planned["ecc"]["pending"]) == ("on", "off")
    result = changes(run)
    assert result["ecc"] == ("on", "off", "changed")
    assert result["compute_mode"] == ("prohibited", "default", "changed")


def daemon(name):
    return f"process:gpu=0,pid=4242,mib=0,util=0,name={name}"


@pytest.mark.parametrize(
    ("faults", "phrase"),
    [
        ([daemon("train\x1b[2J")], r"in use by train\x1b[2J (pid 4242)"),
        ([DAEMON, "no-nvml"], "systemctl stop nvidia-persistenced"),
        ([daemon("nv-fabricmanager")], "systemctl stop nvidia-fabricmanager"),
        (["display:gpu=0"], "it drives a display"),
        (["kernel-holder:gpu=0", "slow-start:ms=1"], "no process in sight has its node open"),
        ([daemon("hidden"), "hidden-pids"], "cannot be seen from this PID namespace"),
        (["driver-override:gpu=0"], "driver_override"),
        (["no-reset:gpu=0"], "no way to reset it"),
        (["vgpu-guest"], "only its host can reset"),
        (["lost:gpu=0"], "fallen off the bus"),
    ],
)
def test_an_obstacle_is_named_and_nothing_is_touched(idle, faults, phrase):
    run = idle(*faults, "fail-call:n=1,call=unbind")
    for option in ("--dry-run", ""):
        result = run.attempt(f"gpu reset {option} --deadline=500ms")
        assert result.status and phrase in result.err and not result.out, result.err
    assert run.stats()["fail_call_fired"] == 0
    assert "lost" in faults[0] or opens(run)


@pytest.mark.parametrize(
    ("faults", "kind"), [([], "legacy"), ([DAEMON], "daemon"), (["slow-start:ms=1"], False)]
)
def test_persistence_is_afterwards_as_it_was(idle, faults, kind):
    run = idle(FAULT, *faults)
    planned = run("gpu reset --dry-run --format=json")
    assert ("persistence mode off, and on again" in planned.err) == bool(kind)
    assert ("persistence" in [row["setting"] for row in planned.rows]) == bool(kind)
    assert changes(run).get("persistence", False) == (kind and ("on", "on", "unchanged"))
    assert (persistence(run), verdict(run)) == (kind, "ok")


def test_beside_a_hung_gpu_only_the_daemons_persistence_refuses(idle):
    run = idle("hang:gpu=5", f"{DAEMON}:gpu=4", machine="h100-x8")
    assert changes(run, "gpu reset -d 3 --deadline=500ms")["persistence"][1] == "on"
    assert "systemctl stop" in run("gpu reset -d 4 --deadline=500ms", 1).err
    run.fault("clear")
    assert persistence(run, 3) == "legacy"


@pytest.mark.parametrize(
    ("faults", "phrase", "keeps_limit"),
    [
        ([f"rm-error:call={PERSIST}"], "cannot be turned off", True),
        ([f"rm-error:call={DRAIN}"], "nothing was changed", True),
        ([DAEMON, "fail-call:n=2,call=changes,no-effect"], "systemctl stop", True),
        ([DAEMON, "kernel-holder:gpu=0"], "nothing was changed", True),
        ([DAEMON, f"rm-error:call={DRAIN}"], "power limit, clocks and accounting are at", False),
    ],
)
def test_persistence_returns_after_a_refusal(idle, faults, phrase, keeps_limit):
    run = idle(*faults)
    run("gpu set --power-limit=200W")
    result = run.attempt("gpu reset --deadline=500ms")
    assert result.status and phrase in result.err and "not on again" not in result.err
    assert persistence(run) == ("daemon" if DAEMON in faults else "legacy")
    assert ("200.00 W" in run("smi --query-gpu=power.limit --format=csv").out) == keeps_limit


def test_persistence_that_stays_off_is_a_failure_with_its_command(idle):
    run = idle(FAULT, DAEMON, "fail-call:n=2,call=nvmlDeviceSetPersistenceMode")
    result = run.attempt("gpu reset --format=json")
    results = {row["setting"]: row["result"] for row in result.rows}
    assert result.status and (results["reset"], results["persistence"]) == ("changed", "failed")
    run(result.messages[0].rpartition(": rmtool ")[2])
    assert (persistence(run), verdict(run)) == ("daemon", "ok")


@pytest.mark.parametrize("fault", ["console", "drm-holder"])
def test_the_console_and_an_idle_nvidia_drm_refuse(idle, fault):
    phrase = {"console": "(the console)", "drm-holder": "modprobe -r nvidia_drm"}[fault]
    assert phrase in idle(f"{fault}:gpu=0", machine="rtx5090")("gpu reset", 1).err


def test_vgpus_refuse(rmtool):
    for gpu in (0, 1):
        result = rmtool(f"gpu reset -d {gpu}", machine="vgpu-host", admin=True)
        assert result.status == 1 and "it has vGPUs" in result.err


def test_a_process_that_only_has_the_node_open_refuses(idle):
    run = idle()
    pid = hold_node(run)
    assert f"in use by sleep (pid {pid})" in run("gpu reset", 1).err


def test_a_bus_is_reset_only_if_the_gpu_is_alone_on_it(idle):
    run = idle()
    assert run.shell(f"echo bus > {DEVICE}/reset_method").status == 0
    run("gpu reset")
    run.fault("second-function:gpu=0")
    assert "would also hit 0000:01:00.1" in run("gpu reset", 3).err


def test_the_bus_is_reset_where_the_driver_asks_for_that(idle):
    need = "recovery:gpu=0,action=bus-reset"
    run = idle(need, driver="610.57.04")
    assert changes(run)["reset"] == ("needs a reset", "ok", "changed")
    assert run.shell(f"cat {DEVICE}/reset_method").out == "flr bus\n"
    run.fault(need)
    run.shell(f"echo flr > {DEVICE}/reset_method")
    assert "which Linux does not offer" in run("gpu reset", 3).err


def test_no_gpu_is_reset_if_one_refuses(idle):
    run = idle(FAULT, "process:gpu=1,pid=4242,mib=1,util=1", machine="h100-x8")
    result = run("gpu reset -d 0,1", 1)
    assert (result.out, result.messages[-1]) == ("", "rmtool: no GPU was reset")
    assert verdict(run) == "fail"


@pytest.mark.parametrize(
    ("faults", "state"),
    [
        (["hang:gpu=0"], "hung"),
        (["recovery:gpu=0,action=drain-and-reset"], "needs a reset"),
        (["rm-error:call=NV20_SUBDEVICE_0,code=NV_ERR_TIMEOUT"], "hung"),
    ],
)
def test_a_sick_gpu_is_reset_and_keeps_its_persistence(rmtool, faults, state):
    # A process of the real host that hides its files would rightly refuse this reset.
    alone = ["unshare", "--map-root-user", "--pid", "--fork", "--mount-proc"]
    if subprocess.run([*alone, "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs a PID namespace")
    machine = rmtool.sim_run("a100", faults=["no-nvml", *faults], admin=True)
    line = [rmtool.path, "gpu", "reset", "--deadline=500ms", "--format=json"]
    done = subprocess.run([*alone, *machine, "--", *line], capture_output=True, text=True)
    result = Result(done.returncode, done.stdout, done.stderr, 0, {})
    assert result.rows[0]["old"] == state
    if faults[0].startswith("rm-error"):
        assert "it was reset and is bound, but that did not cure it" in result.err
    else:
        assert (result.status, result.rows[0]["new"]) == (0, "ok"), result.err
        assert (result.rows[1]["setting"], result.rows[1]["new"]) == ("persistence", "on")


@pytest.mark.parametrize(
    ("fault", "phrase"),
    [
        (f"rm-error:call={DRAIN}", "nothing was changed"),
        ("fail-call:n=1,call=unbind", "was not reset, but its power limit"),
        ("fail-call:n=1,call=unbind,no-effect", "it still had a driver after the unbind"),
        ("fail-call:n=1,call=unbind,late", "bound again, but was not reset"),
        ("fail-call:n=1,call=reset,code=ENOTTY", "none of Linux's methods worked"),
        ("fail-call:n=1,call=bind", f"bind it with: {BIND}"),
        ("fail-call:n=1,call=reset,no-effect", "did not cure it (needs a reset)"),
        ("init-failed:gpu=0,late", "did not cure it"),
    ],
)
def test_a_failed_step_leaves_the_gpu_bound_and_its_verdict(idle, fault, phrase):
    needs_reset = ["recovery:gpu=0,action=reset,no-log"] * ("no-effect" in fault)
    run = idle(FAULT, *needs_reset, fault)
    result = run.attempt("gpu reset")
    assert result.status and phrase in result.messages[0]
    if BIND in phrase:
        assert BIND in [row["command"] for row in run.attempt("health --format=json").rows]
        assert run.shell(BIND).status == 0
    assert is_bound(run) and verdict(run) == "fail"
    if BIND in phrase or "init-failed" in fault:
        assert "--persistence=on" in result.messages[1]
    else:
        assert persistence(run) == "legacy"
    assert "init-failed" in fault or opens(run)


@pytest.mark.parametrize("step", ["unbind", "reset", "bind"])
def test_a_late_step_is_finished_in_the_background(idle, step):
    run = idle(delay(step))
    message, _ = run.attempt("gpu reset --deadline=500ms").messages
    assert "did not end within" in message and message.endswith(BIND)
    pid = int(re.search(r"process (\d+)", message)[1])
    run.fault(delay(step, 1))
    wait_until(lambda: not is_running(pid))
    assert is_bound(run) and persistence(run) == "legacy"


def test_a_late_drain_is_undone(idle):
    run = idle(f"slow-call:call={DRAIN},ms=1000")
    message, _ = run.attempt("gpu reset --deadline=500ms").messages
    run.fault(delay(DRAIN, 1))
    assert "is bound and was not reset" in message
    wait_until(lambda: not is_running(int(re.search(r"process (\d+)", message)[1])))
    assert opens(run)


def processes_of_the_steps(front):
    children = Path(f"/proc/{front}/task/{front}/children").read_text().split()
    with contextlib.suppress(ProcessLookupError):
        return [pid for pid in map(int, children) if os.getsid(pid) == pid]
    return []


@pytest.mark.parametrize("victim", ["interrupt", "command", "steps"])
def test_a_signal_in_the_middle_leaves_the_gpu_bound(idle, victim):
    run = idle(delay("reset"))
    front = run.start("gpu reset")
    wait_until(lambda: not is_bound(run))
    (steps,) = wait_until(lambda: processes_of_the_steps(front))
    if victim == "interrupt":
        for number in (signal.SIGINT, signal.SIGHUP, signal.SIGINT):
            os.kill(front, number)
    else:
        os.kill(front if victim == "command" else steps, signal.SIGKILL)
    if victim != "steps":
        run.fault(delay("reset", 1))
    result = run.finish(front)
    wait_until(lambda: not is_running(steps))
    assert is_bound(run) and persistence(run) == "legacy"
    said = {"interrupt": "it was reset and is bound", "command": "", "steps": "is bound again"}
    assert said[victim] in result.err


def test_an_interrupt_before_the_unbind_changes_nothing(idle):
    run = idle(delay(DRAIN, 1000))
    front = run.start("gpu reset")
    wait_until(lambda: processes_of_the_steps(front))
    os.kill(front, signal.SIGTERM)
    run.fault(delay(DRAIN, 1))
    assert "interrupted; nothing was changed" in run.finish(front).err
    assert opens(run)


def test_a_gpu_that_clear_binds_is_not_left_drained(idle):
    run = idle(delay("reset"))
    front = run.start("gpu reset")
    wait_until(lambda: not is_bound(run))
    run.fault("clear")
    run.finish(front)
    assert opens(run)


@pytest.mark.parametrize("version", ["NVRM: loading NVIDIA", f"{ADDRESS}: [10de: class 0x03"])
def test_the_version_that_a_client_claims_clears_no_fault(rmtool, version):
    line = f"NVRM: API mismatch: the client 'a' (pid 5)\nNVRM: has the version {version}"
    faults = [f"{FAULT},age=5", f"kmsg:text={line}"]
    assert rmtool("health", machine="a100", faults=faults).status == 1


def test_nobody_opens_the_gpu_between_the_check_and_the_unbind(idle):
    run = idle(delay("unbind"))
    front = run.start("gpu reset")
    wait_until(lambda: not opens(run) or not is_running(front))
    assert is_bound(run)
    assert "another rmtool command is changing it" in run("gpu reset", 1).err
    run.fault(delay("unbind", 1))
    assert run.finish(front).status == 0
