# SPDX-License-Identifier: MIT
"""`cudasw`: what a traced program makes is listed, and the program never notices."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.live_run import is_running
from support.running import wait_until

LISTS = "context", "module", "stream", "event"
# It takes a name, and makes a context through a copy of libcuda that has another. It also maps
# the remaining files, as a loader would.
LOOK_ALIKE = """
import ctypes, mmap, os, shutil, signal, sys
name, driver, *files = sys.argv[1:]
folders = os.environ["LD_LIBRARY_PATH"].split(":")
shutil.copy(next(filter(os.path.exists, (f"{f}/libcuda.so.1" for f in folders))), driver)
library = ctypes.CDLL(f"./{driver}")
library.cuInit(0)
library.cuDevicePrimaryCtxRetain(ctypes.pointer(ctypes.c_void_p()), 0)
maps = [mmap.mmap(os.open(file, os.O_RDWR), 0) for file in files]
print(name, end="", file=open("/proc/self/comm", "w"), flush=True)
print(os.getpid(), file=open("ready", "w"), flush=True)
signal.pause()
"""


@pytest.fixture(scope="module")
def probe(build):
    return build / "tests/programs/cuda-probe"


def holder_of(path):
    """The pid that a program writes there when it begins to wait."""
    return int(wait_until(lambda: path.exists() and path.read_text()).split()[-1])


def contexts(run, options=""):
    """Of traced processes, once their GPUs are named."""
    rows = []

    def are_named():
        rows[:] = [row for row in run.rows(f"cudasw context list {options}") if row["traced"]]
        return all(row["pci_address"] for row in rows)

    wait_until(are_named)
    return rows


def counts(row):
    return row["modules"], row["streams"], row["events"]


def test_the_example_is_listed_on_its_gpu_beside_untraced_processes(live, build, tmp_path):
    run = live(machine="h100-x8")
    os.mkfifo(tmp_path / "in")
    work = f"{build}/example-cuda-work --streams=3 --events=4 --hold <in"
    script = f"CUDA_VISIBLE_DEVICES=5,2 rmtool cudasw run -- {work} --device=1 >a & {work} >b"
    shell = run.start_program(["bash", "-c", f"{script} && wait $!"])
    with open(tmp_path / "in", "w"):
        traced, plain = holder_of(tmp_path / "a"), holder_of(tmp_path / "b")
        (context,) = contexts(run)
        assert (context["pid"], context["process"]) == (traced, "example-cuda-work")
        assert (context["context"], context["index"], context["cuda_device"]) == (0, 2, 1)
        assert counts(context) == (1, 3, 4)
        rows = run.rows("cudasw context list")
        assert [row["pid"] for row in rows].count(traced) == 1
        (other,) = (row for row in rows if row["pid"] == plain)
        assert (other["traced"], other["index"], other["missing"]["events"]) == (
            False,
            0,
            "no_source",
        )
        (module,) = run.rows("cudasw module list")
        assert module["size_bytes"] > 0
        assert len({row["stream"] for row in run.rows("cudasw stream list -c 0")}) == 3
        assert len({row["handle"] for row in run.rows("cudasw event list -c 0 -d 2")}) == 4
        assert run.rows("cudasw event list -d 0") == []
        run.refused("cudasw stream list -c 1", 6, "context 1", "context list")
        run.refused(f"cudasw stream list --pid={plain}", 6, "cudasw run")
        assert live().rows("cudasw module list") == []
    result = run.finish(shell)
    assert (result.status, result.err) == (0, "")
    stats = run.stats()
    assert (stats["cuda_misuses"], stats["cupti_records"]) == (0, 0)


def test_objects_come_and_go_through_threads_fork_exec_and_kill(live, probe, tmp_path):
    run = live()
    steps = "open events=4 hold=made churn=500 fork=child unload=module hold=unloaded "
    steps += "unload=context hold=released open hold=again exec hold=bare open hold=last"
    rmtool = run.start(f"cudasw run -- {probe} {steps}")

    def after(stage, then):
        (tmp_path / stage).unlink()
        return holder_of(tmp_path / then)

    pid = holder_of(tmp_path / "made")
    (context,), stream = contexts(run), run.row("cudasw stream list")
    events = run.rows("cudasw event list")
    assert (stream["priority"], stream["non_blocking"]) == (-1, True)
    flags = [(row["blocking_sync"], row["timing"]) for row in events]
    assert flags == [(False, True), (True, True), (False, False), (True, False)]
    (table,) = (fd for fd in Path(f"/proc/{pid}/fd").iterdir() if "rmtool-cuda " in os.readlink(fd))
    assert table.stat().st_mode & 0o777 == 0o600
    mark = f"{table.stat().st_ino} "

    child = after("made", "child")
    assert [(row["pid"], counts(row)) for row in contexts(run)] == [(pid, (1, 1, 8))]
    assert mark in Path(f"/proc/{pid}/maps").read_text()
    assert mark not in Path(f"/proc/{child}/maps").read_text()
    after("child", "unloaded")
    assert [counts(row) for row in contexts(run)] == [(0, 1, 8)]
    after("unloaded", "released")
    assert contexts(run) == run.rows("cudasw event list") == []
    after("released", "again")
    assert [(row["context"], counts(row)) for row in contexts(run)] == [(1, (1, 1, 0))]
    after("again", "bare")
    assert contexts(run) == []
    after("bare", "last")
    assert [row["context"] for row in contexts(run)] == [0]

    os.kill(pid, signal.SIGKILL)
    result = run.finish(rmtool)
    assert result.status in (-signal.SIGKILL, 128 + signal.SIGKILL)
    assert result.out.startswith(
        f"context {context['handle']} stream {stream['handle']}\nevent {events[-1]['handle']}\n"
    )
    assert contexts(run) == run.rows("cudasw stream list") == []
    assert run.stats()["cuda_misuses"] == 0


def test_a_leak_of_events_is_bounded_and_said(live, probe, tmp_path):
    run = live()
    run.start(f"cudasw run -- {probe} open events=70000 open hold=full")
    holder_of(tmp_path / "full")
    result = run("cudasw context list --format=json")
    (row,) = result.rows
    assert (row["modules"], row["streams"]) == (2, 2)
    assert f"up to {70000 - row['events']} of its objects" in result.err


def test_the_program_outlives_rmtool_and_the_loss_of_its_descriptor(live, probe, tmp_path):
    run = live()
    steps = "hold=early open launch=10 hold=traced replace=own.txt churn=50 launch=10 hold=end"
    rmtool = run.start(f"profile -o trace.json -- {probe} {steps}")
    pid = holder_of(tmp_path / "early")
    os.kill(rmtool, signal.SIGKILL)
    run.finish(rmtool)
    (tmp_path / "early").unlink()
    holder_of(tmp_path / "traced")
    assert [row["pid"] for row in contexts(run)] == [pid]
    (tmp_path / "traced").unlink()
    holder_of(tmp_path / "end")
    assert (tmp_path / "own.txt").read_text() == "mine"
    assert [row["traced"] for row in run.rows("cudasw context list")] == [False]
    (tmp_path / "end").unlink()
    wait_until(lambda: not is_running(pid))
    assert not list(tmp_path.glob("trace.json*"))
    assert run.stats()["cupti_records"] == 0


def test_a_compute_channel_makes_no_cuda_process(live, probe, tmp_path):
    run = live()
    run.channel("gr")
    pid = run.start_program([probe, "open", "hold=open"])
    holder_of(tmp_path / "open")
    (holder,) = run.holders()
    assert {row["pid"] for row in run.rows("process list")} == {holder, pid}
    for options in "", "--fields=pid":
        assert [row["pid"] for row in run.rows(f"cudasw context list {options}")] == [pid]
    run.refused(f"cudasw context list --pid={holder}", 6, "not a traced CUDA process")


@pytest.mark.parametrize(
    ("look", "is_listed"),
    [
        ("clpeak libnvidia-opencl.so.1", False),
        ("blender libnvidia-opencl.so.1 libcuda.so.1", True),
        ("nbdkit libcuda.so.1 nbdkit-rmvram-plugin.so", False),
        ("nbdkit libcuda.so.1 nbdkit-other-plugin.so", True),
        ("train librenamed.so", True),
    ],
)
def test_opencl_programs_and_the_disk_are_no_cuda_processes(live, tmp_path, look, is_listed):
    run = live()
    name, driver, *files = look.split()
    for file in files:
        run.write(file, "x")
    script = run.write("look.py", LOOK_ALIKE)
    pid = run.start_program([sys.executable, "-S", script, name, driver, *files])
    holder_of(tmp_path / "ready")
    assert pid in [row["pid"] for row in run.rows("process list")]
    assert [row["pid"] for row in run.rows("cudasw context list")] == [pid] * is_listed


def test_a_program_that_cannot_be_traced_runs_with_one_notice(live, probe, build):
    run = live()
    line = f"rmtool cudasw run -- {probe} open events=1 launch=1"
    for fault, before, notice in [
        ("cupti-taken", "", "another profiler"),
        ("cuda-error:call=cuptiEnableCallback,code=999", "", "error 999"),
        ("clear", "CUDA_INJECTION64_PATH=/opt/other.so", "another profiler, /opt/other.so"),
        ("clear", f"RMTOOL_CUPTI={build}/src/lib/api/librmtool.so", "not that of CUDA 11 to 13"),
        ("clear", "RMTOOL_CUPTI=/dev/null", "no CUPTI"),
        ("clear", "ulimit -f 1000;", "file size"),
    ]:
        run.fault("clear")
        run.fault(fault)
        result = run.shell(f"{before} {line}")
        assert (result.status, result.out.count("\n")) == (0, 2), result.err
        (message,) = (line for line in result.messages if line.startswith("rmtool: "))
        assert "runs untraced" in message
        assert notice in message


def test_statuses_and_bad_input(rmtool):
    for line, status, phrase in [
        ("-- sh -c 'exit 7'", 7, "never started CUDA"),
        ("-- ./absent", 127, "cannot run ./absent"),
        ("--cupti=/absent -- true", 6, "/absent"),
        ("--cupti=/tmp -- true", 2, "own file"),
    ]:
        result = rmtool.on_host(f"cudasw run {line}")
        (message,) = result.messages
        assert (result.status, result.out, phrase in message) == (status, "", True), message


def test_a_table_of_noise_is_read_safely(live, probe, tmp_path):
    run = live()
    run.start_program([probe, "noise=1", "hold=noisy"])
    pid = holder_of(tmp_path / "noisy")
    for noun in LISTS:
        assert {row["pid"] for row in run.rows(f"cudasw {noun} list")} == {pid}
    assert "\x1b" not in run("cudasw event list").out
    crowded = run.start_program([probe, "contexts=65536", "hold=crowded"])
    holder_of(tmp_path / "crowded")
    result = run(f"cudasw context list --pid={crowded} --format=json --fields=events")
    assert (len(result.rows), f"up to {65536 - 1024} of" in result.err) == (1024, True)


def test_where_cupti_is_looked_for(probe, build, tmp_path):
    """Nothing is loaded but our own library, under the names of others."""
    places = [
        "app/lib/python3.9/site-packages/torch/lib/libcupti-0a1b.so.12",
        "app/lib/python3.9/site-packages/nvidia/cuda_cupti/lib/libcupti.so.11.8",
        "v[1]/lib/python3.12/site-packages/nvidia/cu13/lib/libcupti.so.13",
        "conda/lib/libcupti.so.12",
        "path/libcupti.so.12",
        "toolkit/extras/CUPTI/lib64/libcupti.so.12",
        "home/.local/lib/python3.11/site-packages/nvidia/cuda_cupti/lib/libcupti.so.12",
    ]
    torch, own = "app/lib/python3.9/site-packages/torch/libtorch.so", "own/libcupti-0a1b.so.12"
    for place in *places, torch, own:
        (tmp_path / place).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / place).symlink_to(build / "src/lib/api/librmtool.so")
    folders = {"LD_LIBRARY_PATH": "path", "VIRTUAL_ENV": "v[1]", "CONDA_PREFIX": "conda"}
    folders |= {"CUDA_HOME": "toolkit", "HOME": "home"}
    environment = {name: str(tmp_path / folder) for name, folder in folders.items()}

    def offered(loaded):
        output = subprocess.check_output([probe, f"search={tmp_path / loaded}"], env=environment)
        return [line.removeprefix(f"{tmp_path}/") for line in output.decode().splitlines()]

    found = offered(torch)
    assert [place for place in found if place in places] == places
    assert "libcupti.so.12" in found
    assert offered(own) == [own]


def test_python_is_offered_the_cupti_of_its_own_wheels_before_it_imports_them(build, tmp_path):
    """PyTorch binds to whichever libcupti.so.12 is loaded, and fails on an older one."""
    wheel = "site-packages/nvidia/cuda_cupti/lib/libcupti.so.12"
    places = [
        f"extra/{wheel}",
        f"venv/lib/python3.12/{wheel}",
        f"home/.local/lib/python3.12/{wheel}",
        "path/libcupti.so.12",
    ]
    for place in *places, f"home/.local/lib/python3.9/{wheel}":
        (tmp_path / place).parent.mkdir(parents=True)
        (tmp_path / place).touch()
    python = tmp_path / "venv/bin/python"
    python.parent.mkdir()
    python.symlink_to(build / "tests/programs/cuda-probe")
    source = 'const char *Py_GetVersion(void) { return "3.12.4 (main)"; }'
    library = tmp_path / "libpython.so"
    subprocess.run(["cc", "-shared", "-xc", "-", "-o", library], input=source.encode(), check=True)
    folders = {"LD_LIBRARY_PATH": "path", "HOME": "home", "PYTHONPATH": "extra/site-packages"}
    environment = {name: str(tmp_path / folder) for name, folder in folders.items()}

    def offered():
        output = subprocess.check_output([python, f"search={library}"], env=environment, text=True)
        found = [os.path.relpath(line, tmp_path) for line in output.splitlines()]
        found = found[: found.index(places[-1])]
        return [place for place in found if not place.startswith("..")]

    assert offered() == [places[0], places[2], places[1]]
    (tmp_path / "venv/pyvenv.cfg").touch()
    assert offered() == places[:2]
