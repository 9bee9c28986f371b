# SPDX-License-Identifier: MIT
"""A stream's schedule, and how it ends."""

import os
import signal
import statistics
import time
from datetime import datetime
from itertools import pairwise

import pytest

from support.running import PATIENCE

STREAMING = ["table", "json", "csv", "influx"]
HOURLY = "sample power -d 0 --interval=60m"


def seconds(row):
    return datetime.strptime(row["time"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp()


def lateness(times, interval):
    """How long after a point of the best-fitting grid the typical sample was taken."""
    return min(statistics.median((t - start) % interval for t in times) for start in times)


def test_samples_keep_to_an_absolute_schedule(rmtool):
    rows = rmtool.json("sample power -d 0 --interval=10ms --count=200").rows
    times = [seconds(row) for row in rows]
    assert (len(times), times) == (200, sorted(times))
    assert times[-1] - times[0] > 1.9
    # Drift would spread the samples evenly over the interval, which gives 5 ms.
    assert lateness(times, 0.010) < 0.0035


def test_a_stall_moves_no_later_sample_and_causes_no_burst(rmtool):
    with rmtool.stream("sample power -d 0 --interval=200ms") as stream:
        times = [seconds(stream.tick()[0]) for _ in range(4)]
        os.kill(stream.pid, signal.SIGSTOP)
        time.sleep(0.9)
        os.kill(stream.pid, signal.SIGCONT)
        times += [seconds(stream.tick()[0]) for _ in range(7)]
    assert max(b - a for a, b in pairwise(times)) > 0.8
    assert all(b - a > 0.19 for a, b in zip(times, times[2:], strict=False))
    early = min(times[:4], key=lambda t: (t - times[0] + 0.1) % 0.2)
    assert min(abs((t - early + 0.1) % 0.2 - 0.1) for t in times[-4:]) < 0.04


def test_ctrl_z_leaves_no_gap(rmtool):
    with rmtool.stream("sample all -d 0 --interval=300ms --source=nvml --deadline=1s") as stream:
        stream.tick()
        for stop, pause in [(signal.SIGSTOP, 2), (signal.SIGCONT, 0)]:
            for pid in [stream.pid, *stream.workers()]:
                os.kill(pid, stop)
            time.sleep(pause)
        assert [stream.tick()[0]["missing"] for _ in range(2)] == [{}, {}]
        assert stream.finish()[1] == 0


def test_readings_move_and_energy_only_grows(rmtool):
    rows = rmtool.json("sample all -d 0 --interval=100ms --count=12").rows
    energy = [row["energy_counter_mj"] for row in rows if row["energy_counter_mj"]]
    assert energy == sorted(energy)
    assert energy[0] < energy[-1]
    assert len({row["power_mw"] for row in rows}) > 2


def test_a_long_interval_still_gives_whole_rows(rmtool):
    rows = rmtool.json("sample all -d 0 --interval=2200ms --count=2").rows
    assert [row["missing"] for row in rows] == [{}, {}]
    assert rows[1]["energy_counter_mj"] > rows[0]["energy_counter_mj"]


@pytest.mark.parametrize(
    ("name", "headings"), [("table", 1), ("json", 0), ("csv", 1), ("influx", 0)]
)
def test_count_counts_ticks_under_one_heading(rmtool, name, headings):
    result = rmtool(f"sample thermal -d 0,1 --interval=10 --count=3 --format={name}")
    assert (result.status, len(result.out.splitlines())) == (0, headings + 6)


def test_prometheus_prints_once(rmtool):
    result = rmtool("sample engine -d 0 -e gr --format=prometheus")
    assert (result.status, result.out.count("\nrmtool_engine_utilization_ratio{")) == (0, 1)


@pytest.mark.parametrize("name", STREAMING)
def test_a_row_is_flushed_at_once(rmtool, name):
    with rmtool.stream(HOURLY, format=name) as stream:
        lines = [stream.lines.next() for _ in range(2 if name in ("table", "csv") else 1)]
        assert "ok" in lines[-1]
        assert stream.process.poll() is None


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM], ids=["INT", "TERM"])
@pytest.mark.parametrize("line", [HOURLY, "sample all -d 0 --interval=1ms"])
def test_ctrl_c_stops_cleanly(rmtool, line, stop):
    with rmtool.stream(line) as stream:
        stream.tick()
        # A terminal signals the workers too.
        for worker in stream.workers():
            os.kill(worker, stop)
        rest, status = stream.finish(stop)
        assert all(row.endswith("}\n") for row in rest)
        assert (status, stream.messages) == (0, [])


def test_ctrl_c_does_not_wait_for_a_hung_gpu(rmtool):
    with rmtool.stream("sample all -d 0 --deadline=60m", faults=["hang:gpu=0"]) as stream:
        stream.inside("until [[ $(rmtool-sim stats) =~ ioctls...[4-9] ]]; do sleep 0.05; done")
        assert stream.finish() == ([], 0)


@pytest.mark.parametrize("name", STREAMING)
def test_a_closed_pipe_ends_the_stream_quietly(rmtool, name):
    with rmtool.stream("sample all --interval=20ms", format=name) as stream:
        assert stream.lines.next()
        stream.process.stdout.close()
        assert (stream.process.wait(PATIENCE), stream.messages) == (0, [])


@pytest.mark.parametrize("target", [">/dev/full", ">&-"])
@pytest.mark.parametrize(
    "line",
    [
        "--version",
        "gpu info --help",
        "sim list",
        "engine list -d 0",
        "gpu topology",
        *(f"gpu list --format={name}" for name in [*STREAMING, "prometheus"]),
        *(f"sample thermal -d 0 --format={name}" for name in STREAMING),
    ],
)
def test_a_failed_write_fails_the_command(rmtool, line, target):
    result = rmtool.shell(f"rmtool {line} {target}")
    (message,) = result.messages
    assert (result.status, "cannot write" in message) == (1, True)


def test_a_file_that_fills_up_fails_the_stream(rmtool, tmp_path):
    result = rmtool.shell(
        f"ulimit -f 4096; rmtool sample all -i 1ms --format=json >{tmp_path}/rows"
    )
    (message,) = result.messages
    assert (result.status, "cannot write" in message) == (1, True)
