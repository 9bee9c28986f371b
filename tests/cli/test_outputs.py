# SPDX-License-Identifier: MIT
"""No output replaces a file that is still needed, and no reader of a pipe can hold rmtool."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from support.paths import ROOT
from support.running import PATIENCE, wait_until

SOURCE = "copy.LINE_LENGTH_IN 4096\n"
RECORDING = ROOT / "tests/recordings/simulated-rtx4090.rmrec"


def assert_refused(result):
    assert (result.status, "will not write" in result.err) == (2, True), result.err


def test_an_input_is_not_replaced_under_any_name(live, tmp_path):
    run = live()
    run.write("f", SOURCE)
    run.shell("ln f hard; ln -s f soft; mkdir d; rmtool pushbuf asm f -o words; chmod +x f")
    words = (tmp_path / "words").read_bytes()
    for line in [
        *(f"pushbuf asm f -o {name}" for name in ("f", "hard", "soft", "d/../f", "$PWD/f")),
        "pushbuf asm soft -o f",
        "pushbuf asm - -o f <f",
        "pushbuf asm /dev/stdin -o hard <f",
        "pushbuf asm f -o - 1<>f",
        "pushbuf asm f -o /dev/fd/3 3>>f",
        "pushbuf disasm words -o words",
        "pushbuf disasm words >>words",
        "profile --cupti=f -o f -- true",
        "mem read -d 0 -h 1 --file=f <f",
    ]:
        assert_refused(run.shell(f"rmtool {line}"))
    script = run.write("steps", "pushbuf asm f -o steps\n")
    assert_refused(run.attempt(f"script {script}"))
    assert (tmp_path / "steps").read_text() == "pushbuf asm f -o steps\n"
    assert ((tmp_path / "f").read_text(), (tmp_path / "words").read_bytes()) == (SOURCE, words)
    run.script(["pushbuf asm f -o words", "pushbuf disasm words -o f", "pushbuf asm f -o words"])


@pytest.mark.parametrize("writer", ["energy -o", "profile -o", "record -o", "sim run --stats"])
def test_a_program_and_its_files_are_not_replaced(rmtool, tmp_path, writer):
    job = tmp_path / "job"
    text = "#!/bin/sh\ntouch ran\n"
    job.write_text(text)
    job.chmod(0o755)
    rests = ["./job", "job", "sh job", "nice job", "true --data=job", "sh -c 'cd .; sh ./job;'"]
    rests += ["sh <job", "true >>job"]
    script = f"cd {tmp_path}; PATH=$PWD:$PATH; "
    script += "".join(f"rmtool {writer} $PWD/job -- {rest}; echo $?; " for rest in rests)
    result = rmtool._run(["bash", "-c", script])
    assert result.out.split() == ["2"] * len(rests)
    assert result.err.count("will not write") == len(rests)
    assert (job.read_text(), (tmp_path / "ran").exists()) == (text, False)


def test_a_failed_program_costs_no_older_result(live, tmp_path):
    run = live()
    run.write("out", "a day's work")
    assert "out.~1~" in run("energy -o out -- false", 1).err
    assert "DURATION" in (tmp_path / "out").read_text()
    run("energy -o out -- true")
    run("energy -o new -- false", 1)
    assert [path.read_text() for path in tmp_path.glob("*~")] == ["a day's work"]


def test_a_run_keeps_its_recording_machine_and_totals(rmtool, tmp_path):
    played, saved, totals = (tmp_path / name for name in ("played", "saved.xml", "totals"))
    shutil.copy(RECORDING, played)
    shutil.copy(ROOT / "tests/samples/process-memory-unknown.xml", saved)
    machine = saved.read_text()
    record = "rmtool record -o {} -- rmtool gpu list"
    for line in [
        f"--replay={played} -- {record.format(played)}",
        f"--replay={played} --stats={played} -- true",
        f"--machine={saved} -- {record.format(saved)}",
        f"--machine={saved} --stats={saved} -- true",
        f"--stats={totals} -- {record.format(totals)}",
        f"-- rmtool energy -o {tmp_path}/new -- {record.format(tmp_path / 'new')}",
    ]:
        assert_refused(rmtool.on_host(f"sim run {line}"))
    assert (played.read_bytes(), saved.read_text()) == (RECORDING.read_bytes(), machine)
    totals.write_text("older" * 1000)
    assert rmtool.on_host(f"sim run --stats={totals} -- ./absent").status == 127
    assert totals.read_text() == "older" * 1000
    assert rmtool.on_host(f"sim run --stats={totals} -- true").status == 0
    assert totals.read_text().rstrip().endswith("}")


def test_what_the_program_wrote_to_the_same_name_stays(live, tmp_path):
    run = live()
    result = run.shell("rmtool energy --format=csv --fields=index -o out -- sh -c 'echo its >out'")
    (ours,) = tmp_path.glob("out.*")
    assert (result.status, ours.name in result.err) == (1, True)
    assert ((tmp_path / "out").read_text(), ours.read_text().split()) == ("its\n", ["index", "0"])


def test_a_failure_keeps_the_older_file_and_a_descriptor_is_added_to(live, tmp_path):
    run = live()
    run.write("old", "old\n")
    run.write("bad", "nonsense\n")
    for line in [
        "pushbuf asm bad -o old",
        "pushbuf disasm bad -o old",
        "mem read -d 0 -h 1 --file=old",
        "energy -o old -- ./absent",
        "record -o old -- true",
    ]:
        assert run.attempt(line).status != 0
    for name in "/dev/stderr 2>>old", "/dev/fd/3 3>>old":
        run.shell(f"rmtool energy --format=csv --fields=index -o {name} -- true")
    lines = (tmp_path / "old").read_text().splitlines()
    assert [line for line in lines if "simulated" not in line] == ["old", *["index", "0"] * 2]


# Its stdout is a pipe whose only reader has ended before the command starts.
UNREAD = "exec 9> >(:); wait $! || true; rmtool {} >&9"
PRINTING = [
    *(f"gpu info --format={name}" for name in ("table", "json", "csv", "prometheus", "influx")),
    "--help",
    "--version",
    "sample all",
    "process list",
    "sim list",
    "sim stats",
    "smi -L",
    "smi topo -m",
    "smi dmon",
    "smi pmon",
    "smi --version",
    "smi --help-query-gpu",
    "smi --query-gpu=name",
    "smi --query-compute-apps=pid -l",
    "pushbuf disasm words",
    "script steps",
    "energy --fields=index true",
    "energy --fields=index -o - true",
    "record -o - -- sh -c 'rmtool gpu list >/dev/null 2>&1'",
]


def test_a_closed_pipe_is_quiet_and_a_full_disk_is_not(live):
    run = live()
    run.write("f", SOURCE)
    run.write("steps", "gpu list\ngpu list\n")
    run("pushbuf asm f -o words")
    handle = run.row("mem alloc -d 0 --size=1M")["handle"]
    for line in *PRINTING, f"mem read -d 0 -h {handle} --file=-":
        result = run.shell(UNREAD.format(line))
        assert (result.status, result.messages) == (0, []), line
        result = run.shell(f"rmtool {line} >/dev/full")
        assert (result.status, "No space" in result.err) == (1, True), line


def test_a_closed_pipe_keeps_the_verdict(live):
    run = live()
    run.fault("lost:gpu=0")
    for line in "health", "gpu info", "smi --query-gpu=name", "selftest":
        status = run.attempt(line).status
        assert run.shell(UNREAD.format(line)).status == status != 0, line


def test_a_slow_stream_ends_when_its_reader_does(rmtool):
    script = "set -o pipefail; rmtool sample power --interval=1h | head -n 1"
    assert rmtool.shell(script, machine="t4").status == 0


@pytest.mark.parametrize(
    ("line", "status"),
    [
        ("sample all --interval=10ms", 0),
        ("smi --query-gpu=name -lms 10", 0),
        ("smi --query-compute-apps=pid -lms 10", 0),
        ("gpu info", 130),
        ("xid list --follow --format=json", 0),
        ("vram serve --backend=rm --size=1M --socket=ready", 0),
        (
            "profile -i 10ms -o /dev/fd/3 -- sh -c 'touch ready; exec sleep 600' 3>&1 >/dev/null",
            130,
        ),
        ("record -o - -- bash -c 'rmtool gpu list &>/dev/null; touch ready; exec sleep 600'", 130),
        ("energy -- sh -c 'touch ready; exec sleep 600'", 130),
    ],
)
def test_one_interrupt_ends_a_command_whose_pipe_is_full(rmtool, build, tmp_path, line, status):
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_SETPIPE_SZ, 1)))
    script = f"echo $$ >pid; exec rmtool {line}"
    if "ready" not in line:
        script += " 2>/dev/null"
    if line.startswith("vram") and not (
        shutil.which("nbdkit") and (build / "lib/nbdkit/plugins").exists()
    ):
        pytest.skip("needs nbdkit")
    command = [
        *rmtool.sim_run(machine="a100", faults=["xid:gpu=0,code=13"], admin=True),
        "--",
        "bash",
        "-c",
        script,
    ]
    how = {"env": rmtool.environment, "cwd": tmp_path, "stdout": writer, "stderr": writer}
    with subprocess.Popen(command, **how) as run:
        try:
            path = tmp_path / "pid"
            pid = int(wait_until(lambda: path.exists() and path.read_text()))
            if "ready" in line:
                wait_until((tmp_path / "ready").exists)
            else:
                wait_until(lambda: "pipe_write" in Path(f"/proc/{pid}/wchan").read_text())
            os.kill(pid, signal.SIGINT)
            assert run.wait(PATIENCE) == status
        finally:
            run.terminate()
            os.close(reader)
            os.close(writer)
