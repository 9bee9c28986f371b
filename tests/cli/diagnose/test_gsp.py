# SPDX-License-Identifier: MIT
"""The gsp commands, against the simulator's firmware."""

import json
import os
import signal
from pathlib import Path

import pytest

from support.running import wait_until

PSTATE = "NV2080_CTRL_CMD_PERF_GET_CURRENT_PSTATE"
COUNTERS = "NV2080_CTRL_CMD_BUS_GET_PEX_COUNTERS"
COMMANDS = ["rpc-stats", "doorbell -i 10ms -n 1", "firmware", "wpr"]


def printed(run, pid):
    """The rows that a running stream has finished so far."""
    lines = Path(f"{run.logs[pid]}1").read_text().split("\n")[:-1]
    return [json.loads(line) for line in lines]


def watching(run, line, action, condition):
    """The rows of a stream during which `action` ran, up to when they meet `condition`."""
    pid = run.start(f"{line} --interval=50ms --poll=10ms --format=json")
    wait_until(lambda: Path(f"{run.logs[pid]}1").exists() and printed(run, pid))
    action()
    wait_until(lambda: condition(printed(run, pid)))
    os.kill(pid, signal.SIGINT)
    return run.finish(pid)


def total(rows, field, **key):
    return sum(row[field] or 0 for row in rows if key.items() <= row.items())


def test_a_stream_counts_each_call_once_by_name(live):
    run = live(admin=True)
    result = watching(
        run,
        "gsp rpc-stats",
        lambda: [run.fault("rpc-burst:count=40"), run.fault("dump-busy:count=3")],
        lambda rows: total(rows, "calls", kind="total") >= 40 and rows[-1]["calls"] == 0,
    )
    assert (result.status, result.messages) == (0, [])
    assert total(result.rows, "calls", kind="total") == 40
    assert total(result.rows, "calls", function="GSP_RM_CONTROL", detail=PSTATE) == 30
    assert total(result.rows, "calls", detail=COUNTERS) == 10
    for row in result.rows:
        assert not row["wrapped"]
        assert row["calls_per_second"] == pytest.approx(
            row["calls"] * 1e6 / row["window_us"], abs=0.51
        )
        if row["calls"]:
            assert 0 < row["p50_us"] <= row["p90_us"] <= row["p99_us"] <= row["max_us"] <= 320
        else:
            assert row["missing"]["p50_us"] == "no_source"


def test_a_history_that_wrapped_is_flagged(live):
    run = live(admin=True)
    result = watching(
        run,
        "gsp rpc-stats --by=function",
        lambda: run.fault("rpc-burst:count=500"),
        lambda rows: any(row["wrapped"] for row in rows) and not rows[-1]["wrapped"],
    )
    assert total(result.rows, "calls", function="GSP_RM_CONTROL", wrapped=True) == 127
    assert total(result.rows, "missed_calls") == 500 - 127
    assert {row["detail"] for row in result.rows} == {None}
    assert ["wrapped between two polls" in line for line in result.messages] == [True]


def test_a_driver_that_numbers_no_calls_cannot_tell_how_many_were_missed(live):
    run = live(driver="565.77", admin=True)
    rows = watching(
        run,
        "gsp doorbell",
        lambda: run.fault("rpc-burst:count=500"),
        lambda rows: any(row["wrapped"] for row in rows),
    ).rows
    assert {(row["wrapped"], row["missed_calls"]) for row in rows} == {(False, 0), (True, None)}


@pytest.mark.parametrize(
    ("options", "dumps", "window_s"),
    [
        ("-d 0 --interval=1s", 1 + 2 * 2, 1),
        ("-d 0,1,2 --interval=50ms", 3 + 2 * 3, 1.5),
        ("-d 0,1 --interval=1s --poll=50ms", 2 + 2 * 20, 1),
    ],
)
def test_a_stream_takes_two_dumps_a_second_in_all_unless_asked(rmtool, options, dumps, window_s):
    result = rmtool(f"gsp rpc-stats {options} --count=2 --trace --format=csv", admin=True)
    assert result.status == 0
    assert dumps * 0.7 <= result.err.count("NV2080_CTRL_CMD_NVD_GET_DUMP") <= dumps
    assert result.seconds >= 2 * window_s
    assert ("each window lasts 1500 ms" in result.err) == (window_s == 1.5)


@pytest.mark.parametrize("machine", ["h100-x8", "container", "slurm-job"])
def test_nothing_recommends_the_profiler_beside_other_gpus_even_hidden_ones(rmtool, machine):
    for line in "rpc-stats -d 0", "doorbell -d 0 -i 10ms -n 1":
        result = rmtool(f"gsp {line}", machine=machine)
        assert (result.status, "profiler" in result.err) == (4, False)
    line = "gsp rpc-stats --profiler -i 10ms -n 1"
    result = rmtool(f"{line} --trace", machine=machine)
    assert (result.status, "can crash" in result.err, "PROFILE" in result.err) == (3, True, False)
    assert "can crash" not in rmtool(line, machine="t4").err


def test_once_it_shows_the_history_as_it_stands(rmtool):
    result = rmtool.json("gsp rpc-stats", machine="t4", admin=True)
    first, *rest = result.rows
    seen = {(row["kind"], row["function"], row["detail"]) for row in rest}
    assert ("call", "GSP_RM_ALLOC", "NV20_SUBDEVICE_0") in seen
    assert ("call", "GSP_RM_CONTROL", "NV2080_CTRL_CMD_GSP_GET_FEATURES") in seen
    assert ("event", "GSP_INIT_DONE", None) in seen
    assert not [name for _, name, _ in seen if "DUMP" in name]
    assert (first["kind"], first["calls"]) == ("total", total(rest, "calls", kind="call"))


def test_doorbells_of_the_firmware_and_of_our_channels(live):
    # Before Hopper, work that is slow on a busy machine would be rung for again.
    run = live("h100-x8", admin=True)
    channel = run.channel()
    work = run.assemble("host.NOP 0\n")

    def ring():
        for _ in range(3):
            run(f"channel submit -d 0 -c {channel} --pushbuf={work}")
        run.fault("rpc-burst:count=25")

    rows = watching(
        run,
        "gsp doorbell -d 0",
        ring,
        lambda rows: total(rows, "gsp_rings") >= 25 and rows[-1]["gsp_rings"] == 0,
    ).rows
    assert (total(rows, "gsp_rings"), total(rows, "channel_rings")) == (25, 3)


@pytest.mark.parametrize(("fault", "state"), [("hang", "hung"), ("lost", "lost")])
def test_a_stream_outlasts_a_sick_gpu(live, fault, state):
    run = live(machine="h100-x8", admin=True)
    result = watching(
        run,
        "gsp doorbell -d 0,1 --deadline=1s",
        lambda: run.fault(f"{fault}:gpu=1"),
        lambda rows: [row["state"] for row in rows].count(state) > 1,
    )
    assert (result.status, len(result.messages)) == (15, 1)
    assert [(row["state"], row["gsp_rings"]) for row in result.rows[-2:]] == [
        ("ok", 0),
        (state, None),
    ]


def test_no_gsp_no_privilege_and_sleep_are_told_plainly(live):
    run = live(machine="t4")
    for command in ["rpc-stats", "doorbell -i 10ms -n 1", "wpr"]:
        result = run(f"gsp {command} --format=json", 4)
        (message,), (row,) = result.messages, result.rows
        assert "CAP_SYS_ADMIN" in message
        assert ("--profiler" in message) == (command != "wpr")
        assert row["state"] == "ok"
        assert "no_permission" in row["missing"].values()
    run.fault("no-gsp")
    for command in COMMANDS:
        (message,) = run(f"gsp {command}", 3).messages
        assert "no GSP firmware runs" in message
    run.fault("asleep:gpu=0")
    opens = run.stats()["gpu_opens"]
    for command in COMMANDS:
        assert run.row(f"gsp {command}")["state"] == "asleep"
    assert run.stats()["gpu_opens"] == opens


@pytest.mark.parametrize(
    ("driver", "line", "phrase"),
    [
        ("550.163.01", "rpc-stats", "needs driver 555.58 or newer, not 550.163.01; --profiler"),
        ("535.288.01", "rpc-stats --profiler", "needs driver 550"),
        ("470.256.02", "firmware", "needs driver 535"),
    ],
)
def test_older_drivers(rmtool, driver, line, phrase):
    result = rmtool(f"gsp {line}", machine="t4", driver=driver, admin=True)
    (message,) = result.messages
    assert (result.status, phrase in message) == (3, True)


def profiler(run):
    stats = run.stats()
    return stats["rpc_profiler_on"], stats["rpc_profiler_entries"]


def test_the_profiler_counts_all_gpus_without_privilege(live):
    run = live(machine="h100-x8", driver="550.163.01")
    pid = run.start("gsp rpc-stats --profiler --force -i 1500ms -n 1 --format=json")
    wait_until(lambda: profiler(run)[0])
    run.fault("rpc-burst:count=40")
    assert "another rmtool" in run("gsp doorbell --profiler --force", 1).messages[-1]
    rows = run.finish(pid).rows
    assert [(row["index"], row["function"], row["calls"]) for row in rows] == [
        (None, "all", 320),
        (None, "GSP_RM_CONTROL", 320),
    ]
    assert profiler(run) == (0, 0)
    assert run.stats()["gpu_opens"] == 0
    run.refused("gsp rpc-stats --profiler -d 0", 2, "cannot tell GPUs apart")
    run.refused("gsp doorbell --profiler --interval=6s", 2, "at most 5 s")


def family(pid):
    children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    return [pid, *(member for child in children for member in family(int(child)))]


@pytest.mark.parametrize("victims", [["front"], ["worker"], ["front", "worker"]])
def test_the_profiler_is_turned_off_after_sigkill(live, victims):
    run = live(faults=["rpc-load:rate=1000"])
    pid = run.start("gsp rpc-stats --profiler --interval=5s")
    wait_until(lambda: profiler(run)[1])
    members = dict(zip(["front", "worker", "guard"], family(pid), strict=True))
    assert os.getsid(members["guard"]) != os.getsid(pid)
    for victim in reversed(victims):
        os.kill(members[victim], signal.SIGKILL)
    wait_until(lambda: profiler(run) == (0, 0))
    assert run.finish(pid).status != 0


def test_the_profiler_is_turned_off_while_rmtool_is_stopped(live):
    run = live(faults=["rpc-load:rate=1000"])
    pid = run.start("gsp rpc-stats --profiler --deadline=1m")
    wait_until(lambda: profiler(run)[0])
    worker = family(pid)[1]
    os.kill(worker, signal.SIGSTOP)
    wait_until(lambda: not profiler(run)[0])
    os.kill(worker, signal.SIGCONT)
    result = run.finish(pid)
    assert (result.status, result.out, "held up" in result.err) == (1, "", True)
    assert profiler(run) == (0, 0)


def test_nothing_else_touches_the_profiler(rmtool):
    script = "".join(f"rmtool gsp {command} --trace; " for command in COMMANDS)
    result = rmtool.shell(script + "rmtool selftest --check=rpc_profiler --trace", machine="t4")
    assert "NV2080_CTRL_CMD_NVD_GET_DUMP" in result.err
    assert "DIAG_PROFILE_RPC" not in result.err


@pytest.mark.parametrize(
    ("machine", "driver", "file"),
    [
        ("t4", "535.288.01", "gsp_tu10x.bin"),
        ("a100", "565.77", "gsp_tu10x.bin"),
        ("rtx4090", "595.45.04", "gsp_ga10x.bin"),
    ],
)
def test_firmware(rmtool, machine, driver, file):
    result = rmtool.json("gsp firmware -d 0", machine=machine, driver=driver)
    (row,) = result.rows
    assert (row["firmware_version"], row["file_version"]) == (driver, driver)
    assert (row["file"], row["file_matches"]) == (f"/lib/firmware/nvidia/{driver}/{file}", True)
    assert "uvm_enabled" in row["features"]
    assert 0 < row["heap_used_bytes"] <= row["heap_peak_bytes"] < row["heap_total_bytes"]
    assert (row["heap_largest_free_bytes"] is None) == (driver < "570")
    assert result.messages == []


def test_a_file_that_is_not_what_runs(live):
    run = live(machine="h100-x8")
    for state, version, matches, phrase in [
        ("stale", "1.0", False, "is version 1.0, but 580.142 runs"),
        ("missing", None, None, "there is no /lib/firmware/nvidia/580.142/gsp_ga10x.bin"),
        ("corrupt", None, None, "is damaged: it is cut short"),
    ]:
        run.fault(f"firmware:file={state}")
        result = run("gsp firmware -d 0,1 --format=json")
        (message,) = result.messages
        assert phrase in message
        for row in result.rows:
            assert (row["file_version"], row["file_matches"]) == (version, matches)
            assert row["firmware_version"] == "580.142"


def test_wpr_is_asked_for_only_by_a_number_that_is_known(rmtool):
    regions = set()
    for driver, way in [
        ("535.288.01", "registers"),
        ("580.95.05", "registers"),
        ("580.142", "control"),
        ("585.10", "registers"),
        ("590.48.01", "registers"),
        ("595.45.04", "control"),
        ("620.10", "registers"),
    ]:
        result = rmtool.json("gsp wpr --trace", machine="t4", driver=driver, admin=True)
        (row,) = result.rows
        assert row["read_from"] == way, driver
        assert ("GET_WPR_REGION_INFO" in result.err) == (way == "control")
        assert (row["wpr1_bytes"] is None) == (way == "registers")
        assert row["wpr2_bytes"] == int(row["wpr2_end"], 0) - int(row["wpr2_start"], 0) > 0
        # The registers hold whole pages.
        regions.add((row["wpr2_start"], int(row["wpr2_end"], 0) >> 12))
    assert len(regions) == 1


@pytest.mark.parametrize("line", ["firmware", "wpr", "rpc-stats"])
def test_recordings_replay(rmtool, tmp_path, line):
    path = tmp_path / "gsp.rmrec"
    command = f"{rmtool.path} gsp {line} --format=json"
    machine = {"machine": "t4", "admin": True, "faults": ["firmware:file=stale"]}
    recorded = rmtool(f"record --keep-names -o {path} -- {command}", **machine)
    replayed = rmtool.on_host(f"sim run --replay={path} -- {command}")
    assert (replayed.status, replayed.messages) == (0, recorded.messages)
    assert replayed.rows == recorded.rows
