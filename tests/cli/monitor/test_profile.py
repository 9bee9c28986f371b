# SPDX-License-Identifier: MIT
"""`profile`: the trace against the times that the stand-in gave, and the summary against both."""

import itertools
import json
import os
import signal
from collections import Counter
from decimal import Decimal

import pytest

from support.running import wait_until

WORK = "kernel", "copy", "memset"
# That of reading two clocks one after the other, on a busy machine.
CLOCK_TOLERANCE_NS = 20_000


@pytest.fixture(scope="module")
def probe(build):
    return build / "tests/programs/cuda-probe"


class Profile:
    def __init__(self, result, path):
        self.result = result
        self.rows = json.loads(result.out[result.out.index('{"schema"') :])["rows"]
        trace = json.loads(path.read_bytes().decode(), parse_float=Decimal)
        self.events, self.about = trace["traceEvents"], trace["otherData"]
        self.work = [event for event in self.events if event.get("cat") in WORK]
        self.titles = {
            (event["pid"], event["tid"]): event["args"]["name"]
            for event in self.events
            if event["ph"] == "M"
        }
        assert self.about["dropped_records"] == self.row("dropped")["count"]
        assert all({"ph", "pid", "name"} <= set(event) for event in self.events)

    def kind(self, kind):
        return [row for row in self.rows if row["kind"] == kind]

    def row(self, kind):
        (row,) = self.kind(kind)
        return row

    def span(self, event):
        start = int(self.about["origin_monotonic_ns"]) + int(event["ts"] * 1000)
        return start, start + int(event["dur"] * 1000)

    def track(self, event):
        return self.titles[event["pid"], event["tid"]]


def profile(run, *command, options="", status=0):
    line = ["profile", "-o", "trace.json", "--format=json", *options.split(), "--", *command]
    return Profile(run(list(map(str, line)), status), run.folder / "trace.json")


def test_work_sits_where_the_stand_in_put_it(live, build, tmp_path):
    run = live(machine="h100-x8")
    work = f"{build}/example-cuda-work --launches=20 --sleep-us=300"
    script = f"export RMTOOL_SIM_CUDA_LOG=log; {work} --device=3; sleep 0.1; {work} --device=3"
    got = profile(run, "sh", "-ec", script, options="--interval=20ms --top=1")
    assert got.result.messages == []
    assert got.about["simulated"]
    assert run.stats()["cuda_misuses"] == got.row("dropped")["count"] == 0

    log = [line.split() for line in (tmp_path / "log").read_text().splitlines()]
    truth = sorted((int(pid), int(on), int(t0), int(t1), kind, name, gpu, channel)
                   for pid, kind, name, _, gpu, on, channel, t0, t1 in log)  # fmt: skip
    events = sorted(got.work, key=lambda e: (e["pid"], e["args"]["stream"], e["ts"]))
    assert len(events) > 40
    for event, (pid, stream, t0, t1, kind, name, gpu, channel) in zip(events, truth, strict=True):
        start, end = got.span(event)
        assert abs(start - t0) < CLOCK_TOLERANCE_NS
        assert (event["pid"], end - start) == (pid, t1 - t0)
        assert event["cat"] == kind.replace("set", "memset")
        assert kind != "kernel" or event["name"] == name
        assert got.track(event) == f"GPU {gpu} stream {stream} channel {channel}"
        assert got.titles[pid, 0] == "example-cuda-work"

    steps = [t1 - t0 for _, _, t0, t1, _, name, *_ in truth if name == "step"]
    top = got.row("kernel")
    assert (top["index"], top["name"], top["count"]) == (3, "step", len(steps))
    assert (top["duration_ns"], top["longest_ns"]) == (sum(steps), max(steps))
    assert got.row("other_kernels")["count"] == 2
    copied = sum(event["args"]["bytes"] for event in events if event["cat"] == "copy")
    assert sum(row["size_bytes"] for row in got.kind("copy")) == copied > 0
    spans = sorted(map(got.span, events))
    ends = list(itertools.accumulate((end for _, end in spans), max))
    gaps = [
        (max(start - end, 0), end) for (start, _), end in zip(spans[1:], ends[:-1], strict=True)
    ]
    idle = got.row("idle")
    assert (idle["duration_ns"], idle["start_ns"] + int(got.about["origin_monotonic_ns"])) == max(
        gaps
    )
    assert got.row("busy")["duration_ns"] == ends[-1] - spans[0][0] - sum(gap for gap, _ in gaps)

    (gpu,) = (pid for (pid, _), title in got.titles.items() if title.startswith("GPU 3 ("))
    readings = [event for event in got.events if event["ph"] == "C" and event["pid"] == gpu]
    names = Counter(event["name"] for event in readings)
    assert {"gpu_utilization_percent", "sm_clock_mhz", "mem_clock_mhz", "power_mw"} <= set(names)
    power = [event["args"]["value"] for event in readings if event["name"].startswith("power")]
    whole = got.row("run")
    assert (
        min(power) - 9
        <= whole["estimated_energy_mj"] * 1e9 / whole["duration_ns"]
        <= max(power) + 9
    )


def test_a_device_that_leaves_out_all_work_gets_a_notice(live, build):
    run, work = live(machine="h100-x8"), build / "example-cuda-work"
    got = profile(run, "env", "CUDA_VISIBLE_DEVICES=5", work, options="-d 0")
    (message,) = got.result.messages
    assert (got.work, "GPU 5" in message, "--device" in message) == ([], True, True)
    got = profile(run, "sh", "-ec", f"{work}; {work} --device=5", options="-d 0")
    assert (got.row("busy")["index"], got.result.messages) == (0, [])


def test_every_record_is_in_the_trace_or_counted(live, probe):
    run = live()
    run.fault("cupti-drop:count=7")
    run.fault("cupti-untimed:count=5")
    got = profile(run, probe, "open=_Z3addIfEvPT_", "launch=20000", "fork")
    assert (len(got.work), got.row("dropped")["count"]) == (20000 - 12, 12)
    assert got.row("kernel")["name"] == got.work[0]["name"] == "void add<float>(float*)"
    assert (got.work[0]["args"]["grid"], got.work[0]["args"]["block"]) == ([3, 1, 1], [32, 1, 1])
    (message,) = got.result.messages
    assert "12 records were dropped" in message


def test_what_the_programs_own_profiler_takes_is_counted_and_said(live, probe):
    steps = "open launch=1000 cupti=flush cupti=start launch=1000 cupti=stop launch=1000"
    got = profile(live(), probe, *steps.split(), status=1)
    assert (len(got.work), got.row("dropped")["count"]) == (1000, 2000)
    assert "own records 1000" in got.result.out
    assert any("2000 launches" in line and "torch.profiler" in line for line in got.result.messages)


@pytest.mark.parametrize("rest", ["cupti=stop", "cupti=ends", "raise=9"])
def test_a_profiler_that_inherits_our_buffer_is_not_harmed(live, probe, rest):
    run = live()
    steps = f"open launch=5 cupti=start launch=5 {rest}"
    script = f"{probe} {steps}; echo ended $?"
    result = run.attempt(["profile", "-o", "trace.json", "--format=json", "sh", "-c", script])
    got = Profile(result, run.folder / "trace.json")
    assert f"ended {137 if rest == 'raise=9' else 0}" in result.out
    assert len(got.work) + got.row("dropped")["count"] == 10


@pytest.mark.parametrize("faults", [[], ["cupti-always-flushes"]])
def test_only_a_profiler_that_came_first_keeps_cupti(live, probe, faults):
    run = live(faults=faults)
    got = profile(run, probe, "cupti=start", "open", "launch=7", "cupti=stop", status=1)
    assert (got.work, "own records 7" in got.result.out) == ([], True)
    assert "another profiler" in got.result.err
    # PyTorch loads CUPTI whether or not it profiles.
    for first in [], ["cupti=load"]:
        got = profile(run, probe, *first, "open", "launch=7")
        assert (len(got.work), got.result.messages) == (7, [])


def test_the_buffer_of_another_client_is_never_freed(live, probe):
    script = f"{probe} open launch=1 cupti=static launch=1; echo ended $?"
    assert "ended 0" in live().attempt(["profile", "-o", "trace.json", "sh", "-c", script]).out


def test_an_older_trace_is_kept_if_the_new_one_lacks_the_program(live, probe, tmp_path):
    run = live()
    profile(run, probe, "open", "launch=2")
    profile(run, probe, "open", "launch=3", "unload=device", "raise=9", status=-9)
    good = (tmp_path / "trace.json").read_text()
    assert "trace.json.~1~" in profile(run, "env", "absent", status=127).result.err
    run.fault("no-cupti")
    assert (
        "older trace will be kept" in profile(run, probe, "open", "launch=3", status=3).result.err
    )
    profile(run, "true")
    assert len(list(tmp_path.glob("trace.json*"))) == 3
    assert (tmp_path / "trace.json.~1~").read_text() == good


def test_after_cupti_was_detached_the_loss_is_unknown_and_not_zero(live, probe):
    steps = "open launch=3 cupti=flush cupti=finalize launch=3"
    got = profile(live(), probe, *steps.split(), status=1)
    assert (len(got.work), got.row("dropped")["count"]) == (3, None)
    assert "detached" in got.result.err


def test_an_old_cupti_is_never_refused_a_buffer(live, probe):
    run = live(driver="550.163.01")
    # Without flushes, each thread's buffer stays lent.
    run.fault("cuda-error:call=cuptiActivityFlushAll,code=999")
    got = profile(run, probe, "open", "cupti=per-thread", "threads=200")
    assert (got.row("dropped")["count"], run.stats()["cuda_misuses"]) == (200, 0)


def test_a_stopped_rmtool_costs_records_and_never_holds_the_program(live, probe, tmp_path):
    run = live()
    steps = "open hold=ready launch=260000 hold=done"
    rmtool = run.start(f"profile -o /dev/null --format=json -- {probe} {steps}")
    wait_until((tmp_path / "ready").exists)
    os.kill(rmtool, signal.SIGSTOP)
    (tmp_path / "ready").unlink()
    wait_until((tmp_path / "done").exists)
    wait_until(lambda: run.stats()["cupti_records"] + run.stats()["cupti_dropped"] >= 260000)
    os.kill(rmtool, signal.SIGCONT)
    (tmp_path / "done").unlink()
    rows = json.loads(run.finish(rmtool).out.split("\n", 1)[1])["rows"]
    counts = {row["kind"]: row["count"] for row in rows}
    assert counts["kernel"] + counts["dropped"] == 260000
    assert counts["dropped"] > 0


def test_names_stay_text_and_overlaps_get_a_lane(live, probe):
    run = live()
    name = 'a"},\\\n\x1b[2J<é>'
    got = profile(run, "bash", "-c", f"exec {probe} name=\"$0\"$'\\xff'", name)
    assert [event["name"] for event in got.work] == [name + "\\xff"] * 2
    assert got.row("kernel")["name"] == name + "\\xff"
    assert [got.track(event).endswith("lane 1") for event in got.work] == [False, True]
    assert got.row("busy")["duration_ns"] == 3000
    table = run(["profile", "-o", "/dev/null", "--", str(probe), f"name={name}"]).out
    assert "\x1b" not in table
    assert "[2J<é>" in table
    noise = profile(run, probe, "noise=2")
    assert noise.row("dropped")["count"] > 0


def test_kernels_beyond_every_table_are_named_in_the_trace_and_summed(live, probe):
    got = profile(live(), probe, "open", "kernels=5000")
    assert [event["name"] for event in got.work] == [f"k{i}" for i in range(5000)]
    assert (len(got.kind("kernel")), got.row("other_kernels")["count"]) == (5, 4995)


def test_a_failed_program_or_gpu_still_leaves_a_trace(live, probe):
    run = live()
    # The program dies before the library's thread has done anything.
    run.fault("cuda-hang:call=cuDeviceGetCount")
    got = profile(run, "sh", "-c", f"{probe} open launch=3 raise=9; exit 5", status=5)
    assert any("did not flush" in line for line in got.result.messages)
    assert (
        len(profile(run, probe, "open", "launch=3", "unload=device", "raise=9", status=-9).work)
        == 3
    )
    run.fault("cupti-taken")
    got = profile(run, probe, "open", "launch=3", status=1)
    assert (got.work, len(got.result.messages)) == ([], 1)
    assert got.row("run")["estimated_energy_mj"] > 0
    script = "rmtool sim fault lost:gpu=0; until grep -q GPU /proc/$PPID/fd/2; do sleep 0.02; done"
    got = profile(run, "sh", "-c", script, options="--interval=20ms", status=15)
    assert "no reading: lost" in [e["name"] for e in got.events if e.get("cat") == "slowdown"]
    assert got.row("run")["missing"]["estimated_energy_mj"] == "lost"


def test_a_flush_that_hangs_does_not_keep_the_program_from_ending(live, probe):
    run = live()
    run.fault("cuda-hang:call=cuptiActivityGetNumDroppedRecords")
    (message,) = profile(run, probe, "open").result.messages
    assert "did not flush" in message


def test_bad_input_runs_nothing_and_keeps_the_old_trace(live, tmp_path):
    run = live()
    (tmp_path / "old.json").write_text("old")
    run.refused("profile -- touch ran", 2, "--output")
    run.refused("profile -o - -- touch ran", 2, "stdout")
    run.refused("profile -o absent/trace.json -- touch ran", 6, "absent/trace.json")
    run.refused("profile -o old.json -d 9 -- touch ran", 6, "9")
    run.refused("profile -o old.json -- ./absent", 127, "./absent")
    assert not (tmp_path / "ran").exists()
    assert (tmp_path / "old.json").read_text() == "old"
    result = run("profile -o /dev/full -- true", 1)
    assert "No space left" in result.err
    assert "dropped" in result.out


def test_a_traced_process_can_be_suspended_and_moved(live, build, tmp_path):
    run = live(machine="h100-x8")
    os.mkfifo(tmp_path / "in")
    work = f"exec {build}/example-cuda-work --hold <in >out"
    rmtool = run.start(["profile", "-o", "trace.json", "--format=json", "--", "sh", "-c", work])
    with open(tmp_path / "in", "w") as rounds:
        out = tmp_path / "out"
        pid = wait_until(lambda: out.exists() and out.read_text()).split()[1]
        for verb in "suspend", "migrate --to=7":
            run.refused(f"resserve {verb} --pid={pid}", 1, "is traced", "--force")
        run(f"resserve suspend --pid={pid} --force")
        assert len(run.rows(f"cudasw stream list --pid={pid}")) == 2
        run(f"resserve resume --pid={pid}")
        run(f"resserve migrate --pid={pid} --to=7 --force")
        rounds.write("\n")
    got = Profile(run.finish(rmtool), tmp_path / "trace.json")
    assert (got.result.status, got.result.messages) == (0, [])
    assert [event["name"] for event in got.work].count("step") == 20
