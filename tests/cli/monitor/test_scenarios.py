# SPDX-License-Identifier: MIT
"""What has gone wrong for operators of other tools: lost, hung, sleeping and unusual GPUs."""

import contextlib
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support import fuse_trap
from support.consumers import checked_metrics, program
from support.running import PATIENCE, TWELVE, Lines

COMMANDS = [
    "gpu list",
    "gpu info",
    "gpu topology",
    "engine list -e gr",
    "mem stats",
    "sample all -n 1",
]
# Long enough for a healthy GPU on a busy machine.
DEADLINE = "--deadline=1500ms"
LAPTOP_STATUS = "/sys/bus/pci/devices/0000:01:00.0/power/runtime_status"
WATCH = "sample all -d 0,1 --interval=100ms"


def gpus(result):
    return [row for row in result.rows if row["index"] is not None]


def states(rows):
    return [row["state"] for row in rows]


def is_whole(row):
    return row["state"] == "ok" and not set(row["missing"]) & set(TWELVE)


def gaps(row):
    return {row["missing"].get(name) for name in TWELVE}


def all_whole(tick):
    return all(map(is_whole, tick))


# One GPU is lost


@pytest.mark.parametrize("command", [*COMMANDS, "gpu info --source=nvml", "gpu info --source=rm"])
def test_a_lost_gpu_keeps_its_row_and_the_others_theirs(rmtool, shared, command):
    machine = shared / "captures/smi-xml/gb200-x4-580.xml"
    healthy = gpus(rmtool.json(command, machine=machine))
    result = rmtool.json(command, status=15, machine=machine, faults=["lost:gpu=2"])
    rows = gpus(result)
    assert states(rows) == ["ok", "ok", "lost", "ok"]
    for before, row in zip(healthy, rows, strict=True):
        assert (row["index"], row["pci_address"]) == (before["index"], before["pci_address"])
        if row["state"] == "ok":
            assert row["uuid"] == before["uuid"]
            # The path to the lost GPU, over NVLink, is rightly unknown.
            excused = {"pcie_tx_kbps", "pcie_rx_kbps", "gpu2"}
            assert set(row["missing"]) - excused <= set(before["missing"])
    assert {rows[2]["missing"][name] for name in TWELVE if name in rows[2]} <= {"lost"}
    (message,) = result.messages
    assert rows[2]["pci_address"] in message
    assert "fallen off the bus" in message


def test_metrics_show_a_lost_gpu_as_down(rmtool):
    result = rmtool("sample power --format=prometheus", faults=["lost:gpu=2"])
    series = [(name, labels) for name, labels, _ in checked_metrics(result.out)]
    of_lost = {name: labels for name, labels in series if labels["gpu"] == "2"}
    assert set(of_lost) == {"rmtool_gpu_info", "rmtool_gpu_state"}
    assert (result.status, of_lost["rmtool_gpu_state"]["state"]) == (15, "lost")
    assert sum(name == "rmtool_gpu_power_watts" for name, _ in series) == 7


def test_a_lost_gpu_that_was_not_asked_about_fails_nothing(rmtool):
    result = rmtool.json("gpu info -d 0", faults=["lost:gpu=2"])
    assert (is_whole(result.rows[0]), result.messages) == (True, [])


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_a_gpu_is_lost_and_found_in_mid_stream(rmtool, source):
    with rmtool.stream(f"{WATCH} --source={source} --deadline=30s", gpus=2) as stream:
        stream.until(all_whole)
        stream.inside("rmtool sim fault lost:gpu=1")
        stream.until(lambda tick: tick[1]["state"] == "lost")
        for healthy, lost in (stream.tick() for _ in range(15)):
            assert (healthy["state"], lost["state"], gaps(lost)) == ("ok", "lost", {"lost"})
            assert healthy["power_mw"]
            assert lost["uuid"]
        stream.inside("rmtool sim fault clear")
        stream.until(all_whole)
        assert stream.finish()[1] == 15
        assert ["GPU 1 (0000:3b:00.0)" in text for text in stream.messages] == [True], (
            stream.messages
        )


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_a_gpu_that_was_lost_at_the_start_comes_back(rmtool, source):
    with rmtool.stream(f"{WATCH} --source={source}", gpus=2, faults=["lost:gpu=1"]) as stream:
        assert states(stream.tick()) == ["ok", "lost"]
        stream.inside("rmtool sim fault clear")
        assert stream.until(all_whole)[-1][1]["mem_used_bytes"] == 70596 << 20


# Calls never return


@pytest.mark.parametrize("command", COMMANDS)
def test_a_hung_gpu_is_named_and_the_others_print(rmtool, command):
    result = rmtool.json(f"{command} -d 0,1,2 {DEADLINE}", status=15, faults=["hang:gpu=1"])
    rows = gpus(result)
    assert states(rows) == ["ok", "hung", "ok"]
    assert {rows[1]["missing"][name] for name in TWELVE if name in rows[1]} <= {"timeout"}
    assert all(row.get("power_mw", True) and row["uuid"] for row in rows[::2])
    assert "GPU 1 (0000:3b:00.0): it did not answer within 1500 ms" in result.err
    assert result.stats["nvml_inits"] == 0


@pytest.mark.parametrize("line", ["gpu info", "gpu topology", "gpu info --source=nvml"])
def test_hung_gpus_share_one_deadline(rmtool, line):
    result = rmtool.json(line, status=15, faults=["hang:gpu=all"])
    assert states(gpus(result)) == ["hung"] * 8
    assert len(result.messages) == 8
    # A deadline for each in turn would take 16 s.
    assert 2 <= result.seconds < 10


def test_a_hung_gpu_that_is_named_by_uuid_does_not_pass_for_absent(rmtool):
    (row,) = rmtool.json("gpu list -d 1").rows
    result = rmtool(f"gpu info -d {row['uuid']} {DEADLINE}", faults=["hang:gpu=1"])
    (message,) = result.messages
    assert (result.status, "GPU 1 (0000:3b:00.0), which is hung" in message) == (15, True)


def test_a_gpu_that_hangs_nvml_costs_only_nvmls_fields(rmtool):
    result = rmtool.json(f"sample power -n 1 -d 0 {DEADLINE}", faults=["hang:gpu=1"])
    assert result.rows[0]["missing"] == {"energy_counter_mj": "timeout"}
    (message,) = result.messages
    assert "NVML did not answer" in message


def test_a_gpu_hangs_and_recovers_in_mid_stream(rmtool):
    with rmtool.stream(f"sample all -d 0,1 -i 2ms {DEADLINE}", gpus=2) as stream:
        stream.until(all_whole)
        workers = stream.workers()
        stream.inside("rmtool sim fault hang:gpu=1")
        stream.until(lambda tick: tick[1]["state"] == "hung")
        opens = stream.stats()["gpu_opens"]
        ticks = [stream.tick() for _ in range(1000)]
        assert {(a["state"], b["state"], *gaps(b)) for a, b in ticks} == {("ok", "hung", "timeout")}
        assert len({healthy["power_mw"] for healthy, _ in ticks}) > 1
        assert (stream.workers(), stream.stats()["gpu_opens"]) == (workers, opens)
        stream.inside("rmtool sim fault clear")
        stream.until(all_whole)
        assert stream.finish()[1] == 15


@pytest.mark.parametrize("options", ["--fields=state,power_mw", "--source=nvml"])
def test_old_values_do_not_pass_as_fresh_when_all_gpus_hang(rmtool, options):
    with rmtool.stream(f"{WATCH} {options} {DEADLINE}", gpus=2) as stream:
        stream.until(lambda tick: all(row["power_mw"] for row in tick))
        stream.inside("rmtool sim fault hang:gpu=all")
        ticks = stream.until(lambda tick: states(tick) == ["hung", "hung"])
        assert [row["missing"]["power_mw"] for row in ticks[-1]] == ["timeout"] * 2
        assert stream.finish()[1] == 15
        for index in "01":
            assert any(re.search(f"GPU {index} .*longer deadline", m) for m in stream.messages)


def test_a_gpu_that_hung_at_the_start_comes_back(rmtool):
    with rmtool.stream(f"{WATCH} {DEADLINE}", gpus=2, faults=["hang:gpu=1"]) as stream:
        assert states(stream.tick()) == ["ok", "hung"]
        stream.inside("rmtool sim fault clear")
        assert stream.until(all_whole)[-1][1]["uuid"]


def test_an_unkillable_worker_holds_no_pipe_open(rmtool, tmp_path):
    if os.geteuid() or not os.path.exists("/dev/fuse"):
        pytest.skip("needs root and /dev/fuse")
    private = [program("unshare"), "--mount"]
    if subprocess.run([*private, "true"], capture_output=True).returncode:
        pytest.skip("needs a private mount namespace")
    script = f"""
        set -o pipefail
        LD_LIBRARY_PATH={tmp_path} rmtool sample power -d 0 -n 1 {DEADLINE} --format=json 2>&1 | cat
        echo "status $?"
        read -r || true
    """
    command = [*private, sys.executable, fuse_trap.__file__, tmp_path]
    with subprocess.Popen(
        [*command, *rmtool.sim_run(), "--", "bash", "-c", script],
        env=rmtool.environment,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        start_new_session=True,
    ) as trap:
        try:
            lines = Lines(trap.stdout.fileno())
            message, row, status = lines.next(), lines.next(), lines.next()
            stuck = unkillable_processes(session=trap.pid)
        finally:
            trap.stdin.close()
        if trap.wait(PATIENCE) == fuse_trap.CANNOT_MOUNT:
            pytest.skip("needs to mount a FUSE file system")
    assert "NVML did not answer" in message
    assert json.loads(row)["missing"] == {"energy_counter_mj": "timeout"}
    assert (status, stuck) == ("status 0\n", ["rmtool"])


def unkillable_processes(session):
    """The names of those that are still there although they were killed."""
    names = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            status = dict(re.findall(r"(\w+):\t(.*)", path.read_text(errors="replace")))
            killed = int(status["ShdPnd"], 16) >> (signal.SIGKILL - 1) & 1
            if killed and status["State"][0] != "Z" and os.getsid(int(status["Pid"])) == session:
                names.append(status["Name"])
    return names


# A worker dies


@pytest.mark.parametrize(("position", "field"), [(0, "power_mw"), (2, "energy_counter_mj")])
def test_a_killed_worker_is_reported_and_replaced(rmtool, position, field):
    source = "auto" if "energy" in field else "rm"
    with rmtool.stream(f"sample power -d 0,1 -i 50ms --source={source}", gpus=2) as stream:
        stream.until(lambda tick: tick[0][field])
        workers = stream.workers()
        os.kill(workers[position], signal.SIGKILL)
        dead, other = stream.until(lambda tick: not tick[0][field])[-1]
        assert dead["missing"][field] == "read_error"
        assert other["power_mw"]
        stream.until(lambda tick: tick[0][field])
        assert len(stream.workers()) == len(workers)
        (message,) = stream.messages
        assert "worker process died" in message


def test_no_worker_outlives_a_killed_command(rmtool):
    script = """
        exec {rows}< <(exec rmtool sample all --format=json); front=$!
        read -r <&$rows
        rmtool-sim stats; kill -KILL $front
        until rmtool-sim stats | grep -q '"objects_left": 0'; do sleep 0.05; done
    """
    result = rmtool.shell(script)
    assert (result.status, json.loads(result.out)["objects_left"] > 0) == (0, True)


# A GPU has to start first


@pytest.mark.parametrize("command", ["gpu info", "gpu info --source=nvml", "engine list -e gr"])
def test_a_slow_start_is_no_hang(rmtool, command):
    result = rmtool.json(f"{command} -d 0,1 --deadline=1s", faults=["slow-start:ms=1300,gpu=1"])
    assert (states(result.rows), result.messages) == (["ok", "ok"], [])
    assert all(is_whole(row) for row in result.rows if "power_mw" in row)


@pytest.mark.parametrize("command", ["gpu info", "engine list -e gr"])
def test_a_start_has_its_own_deadline(rmtool, command):
    line = f"{command} -d 0,1 --start-deadline=300ms"
    result = rmtool.json(line, status=15, faults=["slow-start:ms=600000,gpu=1"])
    assert states(result.rows) == ["ok", "hung"]
    assert "GPU 1 (0000:3b:00.0): it did not start within 300 ms" in result.err


def test_gpu_list_waits_for_no_start(rmtool):
    result = rmtool.json("gpu list", faults=["slow-start:ms=600000"])
    assert (states(result.rows), result.stats["gpu_opens"]) == (["ok"] * 8, 0)


# NVML is newer than the module


@pytest.mark.parametrize(("source", "status"), [("auto", 0), ("nvml", 1)])
def test_a_mismatched_library_is_explained(rmtool, source, status):
    result = rmtool.json(f"gpu info --source={source}", status=status, faults=["nvml-mismatch"])
    (message,) = result.messages
    library, module = re.findall(r"\d{3}\.[\d.]*\d", message)
    assert module == "580.142" != library
    assert "nvidia_uvm" in message.partition("held by")[2]
    for row in result.rows:
        assert row["missing"]["energy_counter_mj"] == "no_source"
        assert bool(row["power_mw"] and row["mem_used_bytes"]) == (source == "auto")


def test_a_mismatch_is_no_hang_on_a_host_with_many_open_files(rmtool):
    script = f"""
        for _ in {{1..1000}}; do exec {{file}}<&0; done
        for _ in {{1..200}}; do {{ kill -STOP $BASHPID; }} & done
        rmtool sample power -d 0 -n 1 --source=nvml {DEADLINE}
    """
    result = rmtool.shell(script, faults=["nvml-mismatch"])
    (message,) = result.messages
    assert (result.status, "does not match" in message) == (1, True)


@pytest.mark.parametrize("command", ["gpu list", "gpu topology", "engine list", "mem stats"])
def test_what_needs_no_library_ignores_the_mismatch(rmtool, command):
    result = rmtool.json(command, faults=["nvml-mismatch"])
    assert (set(states(gpus(result))), result.messages) == ({"ok"}, [])


# The GPU shares the system's memory


def test_shared_memory_is_labelled_and_nothing_becomes_zero(rmtool):
    result = rmtool.json("gpu info", machine="gb10")
    (row,) = result.rows
    assert (row["mem_shared_with_system"], row["pci_address"]) == (True, "000f:01:00.0")
    for name in ("mem_total_bytes", "mem_used_bytes", "fan_speed_percent", "fan_speed_rpm"):
        assert (row[name], row["missing"][name]) == (None, "not_supported")
    assert (row["pcie_generation"], row["pcie_width"], row["read_errors"]) == (1, 1, 0)
    assert result.messages == []
    heading, values = (
        re.split("  +", line.strip())
        for line in rmtool("mem stats", machine="gb10").out.splitlines()
    )
    assert dict(zip(heading, values, strict=True)).items() >= {
        ("SHARED", "yes"),
        ("MEM-TOTAL", "-"),
    }


# The GPU sleeps


@pytest.mark.parametrize("driver", ["580.142", "470.82.01"])
def test_a_sleeping_gpu_is_left_asleep(rmtool, driver):
    commands = [c for c in COMMANDS if "engine" not in c or driver == "580.142"]
    commands += ["gpu info --source=nvml"]
    step = f"--format=csv --fields=uuid,state | tail -n 1; cat {LAPTOP_STATUS}"
    script = "".join(f"rmtool {command} {step}; " for command in commands)
    result = rmtool.shell(script, machine="laptop", driver=driver)
    assert re.findall("asleep|suspended", result.out) == ["asleep", "suspended"] * len(commands)
    assert (result.stats["gpu_opens"], result.stats["nvml_calls"]) == (0, 0)


def test_a_denied_gpu_is_left_asleep_too(rmtool):
    result = rmtool.shell(
        f"rmtool gpu list; cat {LAPTOP_STATUS}", machine="laptop", faults=["eperm"]
    )
    assert re.findall("denied|suspended", result.out) == ["denied", "suspended"]


def test_a_sleeping_gpus_values_are_gaps(rmtool):
    result = rmtool.json("gpu info", machine="laptop")
    assert gaps(result.rows[0]) == {"asleep"}
    (message,) = result.messages
    assert "--wake" in message
    series = checked_metrics(rmtool("sample all --format=prometheus", machine="laptop").out)
    assert [labels["state"] for _, labels, _ in series if "state" in labels] == ["asleep"]


@pytest.mark.parametrize("command", [*COMMANDS, "gpu info --source=nvml"])
def test_waking_takes_a_flag(rmtool, command):
    (row,) = rmtool.json(f"{command} --wake", machine="laptop").rows
    assert (row["state"], row["name"]) == ("ok", "NVIDIA GeForce RTX 4070 Laptop GPU")
    assert row.get("power_mw", True)


def test_nvml_does_not_wake_a_gpu_for_anothers_sake(rmtool):
    # The driver itself wakes a sleeping GPU that runs, at any call. This one is stopped.
    result = rmtool.json("sample power -n 1 -d 0", faults=["slow-start:ms=1,gpu=5", "asleep:gpu=5"])
    assert result.rows[0]["missing"] == {"energy_counter_mj": "no_source"}
    assert (result.stats["gpu_opens"], result.stats["nvml_calls"]) == (1, 0)


@pytest.mark.parametrize("source", ["auto", "nvml"])
def test_polling_lets_an_idle_gpu_fall_asleep_again(rmtool, shared, tmp_path, source):
    text = (shared / "captures/smi-xml/rtx3080-595.xml").read_text()
    machine = tmp_path / "idle.xml"
    machine.write_text(re.sub(r"<gpu_util>\d+", "<gpu_util>0", text))
    line = f"sample power -i 100ms --source={source}"
    with rmtool.stream(line, machine=machine, faults=["asleep:gpu=0"]) as stream:
        assert states(stream.tick()) == ["asleep"]
        user = stream.inside("sleep 600 </dev/nvidia0 >/dev/null & echo $!")
        stream.until(lambda tick: tick[0]["power_mw"] and tick[0]["energy_counter_mj"])
        stream.inside(f"kill {user}")
        stream.until(lambda tick: states(tick) == ["asleep"])
        opens = stream.stats()["gpu_opens"]
        assert {stream.tick()[0]["state"] for _ in range(8)} == {"asleep"}
        assert stream.stats()["gpu_opens"] == opens
        assert stream.finish()[1] == 0
