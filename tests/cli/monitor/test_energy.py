# SPDX-License-Identifier: MIT
"""`rmtool energy` measures around a command, and stays out of its way."""

import json
import os
import pty
import signal
import subprocess

import pytest

from support.running import PATIENCE
from support.smi_bundles import H100, process, with_nvml, write_machine

WATTS = 300


@pytest.fixture
def machine(tmp_path):
    """Scenario 9: three jobs share a GPU."""
    jobs = [process(pid, "python", "1000 MiB") for pid in (101, 102, 103)]
    return write_machine(tmp_path / "smi.xml", H100, jobs)


def measure(rmtool, script, *options, status=0, **machine):
    result = rmtool(["energy", "--format=json", *options, "--", "sh", "-c", script], **machine)
    assert result.status == status, result.err
    return result


def test_the_counter_covers_the_command_and_a_shared_gpu_appears_once(rmtool, machine):
    (row,) = measure(rmtool, "sleep 0.5", machine=machine).rows
    assert row["measured_ns"] == row["duration_ns"] >= 0.5e9
    assert row["energy_mj"] == pytest.approx(WATTS * row["duration_ns"] / 1e6, rel=0.25)
    assert row["mean_power_mw"] == pytest.approx(row["energy_mj"] * 1e9 / row["duration_ns"], abs=2)
    assert (row["peak_power_mw"], row["throttled_ns"]) == (WATTS * 1000, 0)
    assert row["sources"]["energy_mj"] == "nvml"
    assert "estimated_energy_mj" not in row


def test_it_lies_between_readings_of_the_counter_from_inside_and_outside(rmtool, tmp_path):
    read = "rmtool gpu info -d 3 --fields=energy_counter_mj --format=csv | tail -n 1"
    energy = f"rmtool energy -d 3 --fields=energy_mj --format=csv -o {tmp_path}/out"
    result = rmtool.shell(f"{read}; {energy} sh -c '{read}; sleep 0.6; {read}'; {read}")
    before, first, last, after = map(int, result.out.split())
    energy = int((tmp_path / "out").read_text().split()[1])
    assert 0 < 0.8 * (last - first) <= energy <= after - before


def test_without_the_counter_there_is_only_an_estimate(rmtool, machine):
    (row,) = measure(rmtool, "sleep 0.2", machine=machine, faults=["no-nvml"]).rows
    assert row["missing"] == {"energy_mj": "no_source", "mean_power_mw": "no_source"}
    assert row["estimated_energy_mj"] == pytest.approx(WATTS * row["measured_ns"] / 1e6, abs=1)
    assert row["estimated_mean_power_mw"] == WATTS * 1000
    assert "ESTIMATED" in rmtool("energy true", machine=machine, faults=["no-nvml"]).out


@pytest.mark.parametrize(
    ("reason", "share"), [("sw_thermal_slowdown", 1), ("gpu_idle", 0), ("sw_power_cap", 0)]
)
def test_heat_is_throttling_and_idleness_or_a_power_cap_is_not(rmtool, tmp_path, reason, share):
    machine = write_machine(
        tmp_path / "smi.xml", H100 | {f"clocks_event_reasons.{reason}": "Active"}
    )
    result = measure(rmtool, "sleep 0.2", "--fields=throttled_ns,measured_ns", machine=machine)
    (row,) = result.rows
    assert row["throttled_ns"] == share * row["measured_ns"]


# 300 W, told in steps as a real GPU does. A file in the folder resets the counter, or stops it.
COUNTER = """
#include <time.h>
int nvmlDeviceGetTotalEnergyConsumption(void *device, unsigned long long *count)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	*count = (now.tv_sec * 10 + now.tv_nsec / 100000000) * 30000;
	if (!access(FOLDER "/reset", F_OK) || !access(FOLDER "/stuck", F_OK))
		*count = 5;
	return 0;
}
"""


@pytest.fixture
def stepped(rmtool, machine, tmp_path):
    energy = f"cd {tmp_path}; {with_nvml(tmp_path, COUNTER)} rmtool energy --format=json"
    return lambda rest: rmtool.shell(f"{energy} {rest}", machine=machine)


@pytest.mark.parametrize("rest", ["sleep 0.55", "-i 10s sleep 0.64"])
def test_a_counter_that_moves_in_steps_is_right_for_the_commands_time(stepped, rest):
    (row,) = stepped(rest).rows
    assert row["energy_mj"] == pytest.approx(WATTS * row["duration_ns"] / 1e6, rel=0.15)


def test_a_command_that_is_too_brief_for_the_counter_gets_a_gap_and_an_estimate(stepped):
    result = stepped("sleep 0.01")
    (row,) = result.rows
    assert row["missing"] == {"energy_mj": "stale", "mean_power_mw": "stale"}
    assert row["estimated_energy_mj"] == pytest.approx(WATTS * row["duration_ns"] / 1e6, abs=1)
    assert "too soon" in result.err


@pytest.mark.parametrize("faults", [[], ["no-nvml"]])
def test_no_figure_covers_more_than_a_brief_command(rmtool, machine, faults):
    fields = "--fields=duration_ns,energy_mj,estimated_energy_mj"
    (row,) = measure(rmtool, "sleep 0.01", fields, machine=machine, faults=faults).rows
    right = WATTS * row["duration_ns"] / 1e6
    assert row["energy_mj"] in (None, pytest.approx(right, rel=0.25))
    assert row["estimated_energy_mj"] == pytest.approx(right, abs=1)


def test_a_counter_that_stands_still_is_a_gap_and_not_zero(stepped, tmp_path):
    (tmp_path / "stuck").touch()
    assert stepped("sleep 0.1").rows[0]["missing"]["energy_mj"] == "stale"


def test_a_counter_that_was_reset_is_a_gap_even_after_it_has_caught_up(stepped):
    result = stepped("sh -c 'touch reset; sleep 0.8; rm reset'")
    (row,) = result.rows
    assert (row["energy_mj"], "was reset" in result.err) == (None, True)
    assert row["estimated_energy_mj"] > 0


@pytest.mark.parametrize(("fault", "state"), [("lost", "lost"), ("hang", "hung")])
def test_a_gpu_that_falls_sick_costs_only_its_own_row(rmtool, fault, state):
    """Scenarios 1, 2 and 13."""
    script = f"rmtool sim fault {fault}:gpu=2; sleep {2.3 if fault == 'hang' else 0.7}"
    rows = measure(rmtool, script, "--deadline=1s", status=15).rows
    assert [row["index"] for row in rows] == list(range(8)) != [row["minor"] for row in rows]
    assert all(row["uuid"] and row["pci_address"] for row in rows)
    sick = rows.pop(2)
    assert (sick["state"], sick["energy_mj"], sick["peak_power_mw"]) == (state, None, None)
    assert all(row["energy_mj"] > 0 for row in rows)


def test_beside_a_hung_gpu_the_command_runs_and_its_failure_comes_first(rmtool):
    result = measure(rmtool, "exit 7", "--deadline=500ms", status=7, faults=["hang:gpu=2"])
    assert [row["index"] for row in result.rows if not row["estimated_energy_mj"]] == [2]


@pytest.mark.parametrize("name", ["gb10", "a100-mig"])
def test_a_gpu_without_memory_or_utilisation_is_still_measured(rmtool, name):
    """Scenarios 8 and 12."""
    (row,) = measure(rmtool, "sleep 0.6", machine=name).rows
    assert (row["energy_mj"] > 0, row["peak_power_mw"] > 0) == (True, True)


def test_a_sleeping_gpu_is_left_asleep(rmtool):
    """Scenario 10."""
    result = measure(rmtool, "true", machine="laptop")
    assert (result.rows[0]["missing"]["energy_mj"], result.stats["gpu_opens"]) == ("asleep", 0)
    assert measure(rmtool, "sleep 0.5", "--wake", machine="laptop").rows[0]["energy_mj"] is not None


def test_the_command_keeps_its_streams_and_options(rmtool, tmp_path):
    energy = "rmtool energy -d 0 --fields=index --format=csv"
    result = rmtool.shell(
        f"echo in | {energy} cat -n; {energy} -o {tmp_path}/out ls /proc/self/fd/ | wc -l;"
        f"ls /proc/self/fd/ | wc -l; {energy} -o /dev/stderr true"
    )
    *first, ours, plain = result.out.split()
    assert (first, ours) == (["1", "in", "index", "0"], plain)
    assert (tmp_path / "out").read_text().split() == result.err.split()[-2:] == ["index", "0"]


@pytest.mark.parametrize(
    ("line", "status", "faults"),
    [
        ("no-such-program", 127, []),
        ("/dev/null", 126, []),
        ("", 2, []),
        ("-i 1ms echo ran", 2, []),
        ("-d 9 echo ran", 6, []),
        ("-o /no/folder/out echo ran", 6, []),
        ("echo ran", 9, ["no-driver"]),
        ("echo ran", 4, ["eperm"]),
    ],
)
def test_what_cannot_be_measured_is_not_run(rmtool, line, status, faults):
    result = rmtool(f"energy {line}", faults=faults)
    assert (result.status, result.out, bool(result.messages)) == (status, "", True)


def test_a_signal_reaches_the_command_and_the_rows_still_come(rmtool):
    script = "trap 'exit 9' TERM; echo '[]'; while sleep 0.05; do :; done"
    command = [rmtool.path, "energy", "-d0", "--format=json", "sh", "-c", script]
    command = [*rmtool.sim_run(), "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *command]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=rmtool.environment) as run:
        pid, _ = run.stdout.readline(), run.stdout.readline()
        os.kill(int(pid), signal.SIGTERM)
        assert json.loads(run.stdout.read())["rows"][0]["peak_power_mw"] > 0
        assert run.wait(PATIENCE) == 9


def test_a_death_by_signal_is_passed_on_and_an_ignored_signal_stays_so(rmtool):
    result = rmtool.shell("rmtool energy -d 0 sh -c 'kill -USR1 $$'; echo $?")
    assert ("ENERGY" in result.out, result.out.split()[-1]) == (True, str(128 + signal.SIGUSR1))
    assert "User defined signal 1" in result.err
    show = "grep -E 'Sig(Ign|Blk)' /proc/self/status"
    lines = rmtool.shell(f"trap '' INT; {show}; rmtool energy -d 0 {show}").out.splitlines()
    assert lines[:2] == lines[2:4]


def test_ctrl_c_at_a_terminal_arrives_once(rmtool):
    script = "n=0; trap 'n=$((n + 1))' INT; echo ready; while [ $n = 0 ]; do sleep 0.05; done"
    script += "; sleep 0.3; exit $((40 + n))"
    outer, inner = pty.openpty()
    energy = [rmtool.path, "energy", "-d0", "sh", "-c", script]
    command = [*rmtool.sim_run(), "--", "setsid", "--ctty", "--wait", *energy]
    with subprocess.Popen(command, stdin=inner, stdout=subprocess.PIPE) as run:
        assert run.stdout.readline() == b"ready\n"
        os.write(outer, b"\x03")
        assert (b"ENERGY" in run.stdout.read(), run.wait(PATIENCE)) == (True, 41)
    os.close(outer)
    os.close(inner)
