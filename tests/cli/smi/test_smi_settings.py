# SPDX-License-Identifier: MIT
"""The flags of `smi` that change settings. The lines are those in published logs of nvidia-smi."""

import pytest

BUS = "00000000:3B:00.0"
DONE = "All done.\n"
SKIPPED = f"Treating as warning and moving on.\n{DONE}"
ENDED = "Terminating early due to previous errors.\n"


def value(run, field, gpu="1"):
    return run(f"smi -i {gpu} --query-gpu={field} --format=csv,noheader,nounits").out.strip()


@pytest.mark.parametrize("is_long", [False, True])
def test_each_flag_prints_its_line_and_has_its_effect(live, is_long):
    run = live("h100-x8", admin=True, faults=["no-processes", "load:percent=100", "steady"])
    unlocked = value(run, "clocks.gr")
    assert unlocked != "1410"
    for flag, name, typed, line, field, effect in [
        ("lgc", "lock-gpu-clocks", "1410,1410",
         f'GPU clocks set to "(gpuClkMin 1410, gpuClkMax 1410)" for GPU {BUS}',
         "clocks.gr", "1410"),
        ("rgc", "reset-gpu-clocks", "", "", "clocks.gr", unlocked),
        ("ac", "applications-clocks", "2619,1410",
         f'Applications clocks set to "(MEM 2619, SM 1410)" for GPU {BUS}',
         "clocks.applications.gr", "1410"),
        ("rac", "reset-applications-clocks", "", "", "clocks.applications.gr", "1980"),
        ("pl", "power-limit", "500",
         f"Power limit for GPU {BUS} was set to 500.00 W from 700.00 W.",
         "power.limit", "500.00"),
        ("c", "compute-mode", "3", f"Set compute mode to EXCLUSIVE_PROCESS for GPU {BUS}.",
         "compute_mode", "Exclusive_Process"),
        ("c", "compute-mode", "EXCLUSIVE_PROCESS",
         f"Compute mode is already set to EXCLUSIVE_PROCESS for GPU {BUS}.", "compute_mode",
         "Exclusive_Process"),
        ("am", "accounting-mode", "1", f"Enabled Accounting Mode for GPU {BUS}.", "accounting.mode",
         "Enabled"),
        ("mig", "multi-instance-gpu", "1", f"Enabled MIG Mode for GPU {BUS}", "mig.mode.current",
         "Enabled"),
        ("mig", "multi-instance-gpu", "0", f"Disabled MIG Mode for GPU {BUS}", "mig.mode.current",
         "Disabled"),
        ("pm", "persistence-mode", "ENABLED", f"Persistence mode is already Enabled for GPU {BUS}.",
         "persistence_mode", "Enabled"),
        ("pm", "persistence-mode", "0", f"Disabled persistence mode for GPU {BUS}.",
         "persistence_mode", "Disabled"),
    ]:  # fmt: skip
        words = f"--id=1 --{name}{'=' * bool(typed)}{typed}" if is_long else f"-i 1 -{flag} {typed}"
        result = run(f"smi {words}")
        assert (result.out, result.messages) == (f"{line}\n{DONE}".lstrip(), [])
        # The firmware's page takes a round to show a new clock.
        assert value(run, f"{field} --source=nvml") == effect, words
    assert run(f"smi -i 1 {'--ecc-config=0' if is_long else '-e 0'}").out == (
        f"Disabled ECC support for GPU {BUS}.\n{DONE}Reboot required.\n"
    )
    assert value(run, "ecc.mode.current,ecc.mode.pending") == "Enabled, Disabled"


def test_without_an_id_it_is_for_every_gpu_and_a_dry_run_for_none(live):
    run = live("h100-x8", admin=True)
    everyone = "0,1,2,3,4,5,6,7"
    plan = run("smi -pl 500 --dry-run").out.splitlines()
    assert plan[1] == f"Would set power management limit for GPU {BUS} to 500 W from 700 W."
    assert plan[8:] == ["Dry run: nothing was changed."]
    assert value(run, "power.limit", everyone).split() == ["700.00"] * 8
    assert run("smi -pl 500").out.count("was set to 500.00 W") == 8
    assert value(run, "power.limit", everyone).split() == ["500.00"] * 8


@pytest.mark.parametrize(
    ("words", "machine", "status", "out"),
    [
        ("-i 1 -pl 10", {}, 2, "Provided power limit 10.00 W is not a valid power limit which "
         f"should be between 200.00 W and 700.00 W for GPU {BUS}\n{ENDED}"),
        # Scripts set the present limit, to learn whether they may set one.
        ("-i 1 -pl 700", {}, 4,
         f"Failed to set power management limit for GPU {BUS}: Insufficient Permissions\n{ENDED}"),
        ("-i 1 -lgc 1500", {}, 4,
         f"The current user does not have permission to change clocks for GPU {BUS}.\n{ENDED}"),
        ("-i 1 -pm 0", {}, 4,
         f"Unable to set persistence mode for GPU {BUS}: Insufficient Permissions\n{ENDED}"),
        ("-i 1 -pm 1", {}, 0, f"Persistence mode is already Enabled for GPU {BUS}.\n{DONE}"),
        ("-i 1 -mig 1", {}, 4,
         f"Unable to enable MIG Mode for GPU {BUS}: Insufficient Permissions\n{ENDED}"),
        ("-mig 1", {"machine": "rtx4090", "admin": True}, 0,
         f"Unable to enable MIG Mode for GPU 00000000:01:00.0: Not Supported\n{SKIPPED}"),
        ("-pl 30", {"machine": "laptop", "admin": True}, 0,
         f"Changing power management limit is not supported for GPU: 00000000:01:00.0.\n{SKIPPED}"),
        ("-i 1 -ac 2619,1980", {"driver": "590.48.01", "admin": True}, 0,
         f"Setting applications clocks is not supported for GPU {BUS}.\n{SKIPPED}"),
        ("-i 1 -lmc 2619", {"admin": True}, 0,
         f"Setting locked Memory clocks is not supported for GPU {BUS}.\n{SKIPPED}"),
        ("-mig 0", {"machine": "a100-mig", "admin": True}, 19,
         f"Unable to disable MIG Mode for GPU 00000000:07:00.0: In use by another client\n{ENDED}"),
        ("-lgc 1500 -rgc", {}, 2, ""),
        ("-pm 1 -L", {}, 2, ""),
        ("-i 1 -pl 500", {"faults": ["lost:gpu=1"], "admin": True}, 15, ""),
    ],
)  # fmt: skip
def test_refusals_have_the_words_and_status_that_scripts_know(rmtool, words, machine, status, out):
    result = rmtool(f"smi {words}", **machine)
    assert (result.status, result.out, len(result.messages)) == (status, out, bool(status))


@pytest.mark.parametrize(
    ("lock", "unlock"),
    [("-lmc 5001", "-rmc"), ("--lock-memory-clocks=5001,5001", "--reset-memory-clocks")],
)
def test_the_memory_clock_is_locked_where_the_gpu_can(live, lock, unlock):
    run = live("rtx4090", admin=True, faults=["load:percent=100"])
    line = 'Memory clocks set to "(memClkMin 5001, memClkMax 5001)" for GPU 00000000:01:00.0\n'
    assert run(f"smi {lock}").out.startswith(line)
    assert value(run, "clocks.mem --source=nvml", 0) == "5001"
    assert run(f"smi {unlock}").out == DONE
    assert int(value(run, "clocks.mem --source=nvml", 0)) > 5001


def test_a_lock_beyond_the_gpus_clocks_means_its_highest(live):
    run = live("h100-x8", admin=True)
    result = run("smi -i 1 -lgc 2619")
    assert (
        result.out == f'GPU clocks set to "(gpuClkMin 2619, gpuClkMax 2619)" for GPU {BUS}\n{DONE}'
    )
    assert "means 1980 MHz" in result.err
    assert value(run, "clocks.gr") == "1980"
    assert run("smi -i 1 -lgc 0,1500").messages == []


def test_warnings_of_persistence_and_of_a_pending_mig_mode(live):
    run = live("passthrough", admin=True)
    for words in "-pl 700", "-lgc 1200", "-mig 1":
        _, empty, warning, last = run(f"smi {words}").out.splitlines(keepends=True)
        assert warning.startswith(
            "Warning: persistence mode is disabled on device 00000000:00:05.0."
        )
        assert (empty, last) == ("\n", DONE)
    assert run("smi -rgc").out == DONE
    run = live("a100", admin=True, faults=["process:gpu=0,pid=4242,mib=100,util=5"])
    first, _, last = run("smi -mig 1").out.splitlines(keepends=True)
    assert (first, last) == (
        "Warning: MIG mode is in pending enable state for GPU 00000000:01:00.0:In use by another "
        "client\n",
        DONE,
    )
    assert value(run, "mig.mode.current,mig.mode.pending", 0) == "Disabled, Enabled"


def test_a_failure_on_one_gpu_prints_no_success_for_those_that_were_undone(live):
    fault = "fail-call:call=nvmlDeviceSetPowerManagementLimit,gpu=1,n=1"
    run = live("h100-x8", admin=True, faults=[fault])
    result = run("smi -pl 500", 1)
    assert (
        result.out == f"Failed to set power management limit for GPU {BUS}: Unknown Error\n{ENDED}"
    )
    assert value(run, "power.limit", 0) == "700.00"
