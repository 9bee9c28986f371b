# SPDX-License-Identifier: MIT
"""rmtool top, driven in a private tmux."""

import json
import os
import re
import shlex
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from cli.diagnose.test_health import SXID
from cli.diagnose.test_overview import CONTAINER, POD
from support.consumers import program
from support.paths import ROOT
from support.running import PATIENCE, wait_until

GPU_LINE = re.compile(r"^[> ] ?\d+ \S.* (?:ok|warn|fail|unknown)$", re.M)
PROCESS_LINE = re.compile(r"^ +\d+(?::\d+)? +(\d{7}) ", re.M)
# It obeys lines from a pipe inside the run, and reports on the terminal after top has gone.
SCRIPT = """
    (while read -r line; do eval "$line"; done <>requests &) >/dev/null 2>&1
    trap : INT
    echo before; settings=$(stty -g)
    bash -c 'echo $$ >pid; exec env "$@"' - "$@"
    status=$?
    [ "$settings" = "$(stty -g)" ] && echo "restored $status" || echo "spoilt $status"
    read -r
"""


class Top:
    def __init__(self, rmtool, folder, options, environment, size, machine):
        self.folder = folder
        self.environment = rmtool.environment
        os.mkfifo(folder / "requests")
        command = [*rmtool.sim_run(**machine), "--", "bash", "-c", SCRIPT, "-", *environment]
        command += ["rmtool", "top", "--interval=100ms", *options]
        width, height = map(str, size)
        self.tmux("new-session", "-d", "-c", folder, "-x", width, "-y", height, *command)

    def tmux(self, *words):
        private = [program("tmux"), "-u", "-f", "/dev/null", "-S", self.folder / "socket"]
        return subprocess.check_output([*private, *words], env=self.environment, text=True)

    def screen(self, *options):
        return self.tmux("capture-pane", "-p", *options)

    def until(self, condition):
        """Takes a pattern or a function, and returns the first screen that meets it.

        That screen may be half drawn, so all that it must show belongs in the condition.
        """
        deadline = time.monotonic() + PATIENCE
        test = condition if callable(condition) else re.compile(condition, re.M).search
        while not test(screen := self.screen()):
            assert time.monotonic() < deadline, screen
            time.sleep(0.03)
        return screen

    def until_pids(self, pids):
        self.until(lambda screen: [int(pid) for pid in PROCESS_LINE.findall(screen)] == pids)

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def inside(self, *command):
        output = self.folder / "output"
        (self.folder / "requests").write_text(f"{shlex.join(command)} >part; mv part output\n")
        wait_until(output.exists)
        text = output.read_text()
        output.unlink()
        return text

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    def workers(self):
        return set(Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split())


@pytest.fixture
def start(rmtool, build, tmp_path_factory):
    if not (build / "libexec/rmtool/rmtool-top").exists():
        pytest.skip("built without ncursesw")
    started = []

    def start(*options, environment=(), size=(80, 24), **machine):
        folder = tmp_path_factory.mktemp("top")
        started.append(Top(rmtool, folder, options, environment, size, machine))
        return started[-1]

    yield start
    for top in started:
        top.tmux("kill-server")


def test_a_process_whose_memory_is_unknown_shows_none(start):
    top = start(machine=ROOT / "tests/samples/process-memory-unknown.xml")
    top.until(r"^ +0 +7001 \S+ +- .*python3")


def test_nvml_is_let_go_but_its_diagnosis_and_the_hosts_fault_stay(start):
    faults = ["nvml-device:gpu=0,error=corrupted-inforom", f"kmsg:text={SXID}"]
    top = start(size=(160, 24), faults=faults)
    both = re.compile("(?s)host fail: SXid.*infoROM is corrupted")
    top.until(both.search)
    wait_until(lambda: len(top.workers()) == 8)
    time.sleep(0.3)
    assert both.search(top.screen())


def test_eight_gpus_fit_and_follow_resizes(start):
    top = start(environment=["COLUMNS=80", "LINES=24"])
    whole = re.compile(r"H100 80GB HBM3 █.* \d+% █.* \d\d\.\dG +\d+W +\d+C +[▁-█]+ .*ok$", re.M)
    top.until(lambda s: s.count("python3") == 8 == len(whole.findall(s)) and "(simulated)" in s)
    top.press("Left")
    top.until(r"^GPU 7 \(")
    top.tmux("resize-window", "-x", "60", "-y", "12")
    last_four = ["  4", "  5", "  6", "> 7"]
    top.until(lambda s: [line[:3] for line in GPU_LINE.findall(s)] == last_four and "q quit" in s)
    top.tmux("resize-window", "-x", "3", "-y", "2")
    top.until("^rmt$")
    top.tmux("resize-window", "-x", "160", "-y", "50")
    top.until(lambda s: [len(line) > 150 for line in GPU_LINE.findall(s)] == [True] * 8)
    top.until(lambda s: s.splitlines()[49].startswith("q quit"))


def test_each_schedulers_job_is_shown_whole(start):
    jobs = {
        "slurm:s7B2MQ4XC9T100": "/system.slice/slurmstepd.scope/s7B2MQ4XC9T100/step_0/user/task_0",
        "pbs:1234567[890]": "/pbs_jobs.service/jobid/1234567[890].head",
    }
    faults = [
        f"process:gpu=0,pid={4180001 + n},mib=9,util=5,cgroup={cgroup},name=a"
        for n, cgroup in enumerate(jobs.values())
    ]
    top = start(machine="a100", faults=faults)
    for title in jobs:
        top.until(f"% {re.escape(title)} +a$")


def test_processes_sort_and_scroll(start):
    faults = [
        "process:gpu=0,pid=4180001,mib=200,util=5,cgroup=/slurm/uid_1/job_10,name=b",
        "process:gpu=0,pid=4180002,mib=300,util=20,cgroup=/slurm/uid_1/job_11,name=a",
        "process:gpu=0,pid=4180003,mib=100,util=60,cgroup=/slurm/uid_1/job_9,name=c",
    ]
    top = start(machine="a100", faults=faults)
    top.until(r"4180003 .* 100M +(59|60|61)% slurm:9 +c$")
    for key, order in ("m", "213"), ("r", "312"), ("t", "321"), ("c", "213"), ("j", "312"):
        top.press(key)
        top.until_pids([4180000 + int(digit) for digit in order])
    top.inside("rmtool", "sim", "fault", "processes:gpu=0,count=40")
    top.press("p")
    top.until(r"(?s)40 processes.*PID\^.*docker:")
    listed = json.loads(top.inside("rmtool", "process", "list", "--format=json"))
    pids, lines = sorted(row["pid"] for row in listed["rows"]), 13
    top.until_pids(pids[:lines])
    top.press("End")
    top.until_pids(pids[-lines:])
    top.press("Home", "Down")
    top.until_pids(pids[1 : 1 + lines])


def test_without_unicode_or_colour_and_with_a_hostile_name(start):
    fault = "process:gpu=0,pid=4180001,mib=1,util=50,name=\x1b[2J\x1b]2;owned\x07\u009b\u202eé漢"
    machine = {"machine": "a100", "faults": [fault], "size": (140, 24)}
    plain = start(environment=["LC_ALL=C", "NO_COLOR=1"], **machine)
    rich = start(**machine)
    for top, ending in (plain, r"\?\?"), (rich, "é漢"):
        screen = top.until(rf"(?s)\d%.*\\x1b\[2J\\x1b\]2;owned\\x07.*{ending}$")
        assert "rmtool top" in screen
        assert not {"\u009b", "\u202e"} & set(screen)
        assert "owned" not in top.tmux("display-message", "-p", "#{pane_title}")
    assert plain.until(r"\|+\.+ +50%").isascii()
    colour = re.compile(r"\x1b\[3[1-6]m")
    assert colour.search(rich.screen("-e"))
    assert not colour.search(plain.screen("-e"))


def test_it_answers_beside_a_hung_gpu_and_starts_no_second_worker(start):
    top = start("--deadline=1s", "-d", "0,1,2")
    top.until(lambda s: s.count("python3") == 3 == len(re.findall(r"\dW .* ok$", s, re.M)))
    workers = top.workers()
    top.inside("rmtool", "sim", "fault", "hang:gpu=1")
    top.until(r"(?s)2 processes, unknown on 1 GPU.*^  1 [^\n]* hung [^\n]*fail$")
    top.press("Right")
    top.until(lambda s: "\nGPU 1 (" in s and len(re.findall(r"\d+W +\d+C", s)) == 2)
    # NVML has one too, and a short-lived one reads /proc.
    wait_until(lambda: len(top.workers()) <= 4, 10)
    assert len(top.workers() & workers) >= 3
    top.press("q")
    assert "GPU 1" in top.until("^restored 15")


def test_troubles_show(start):
    faults = ["thermal:gpu=0", "lost:gpu=1", "power-brake:gpu=2", "xid:gpu=3,code=119"]
    top = start(faults=faults)
    for line in (
        r"> 0 .* thermal +(warn|fail)",
        r"  1 .* lost .* fail",
        r"  2 .* brake +(warn|fail)",
    ):
        top.until(f"^{line}$")
    top.press("Right", "Right", "Right")
    top.until(r"^GPU 3 \(.*Xid 119")


def test_gaps_are_not_zeros(start):
    mig, foreign = start(machine="a100-mig"), start("-d", "0,1", faults=["host-pids"])
    old = start(machine="rtx4090", driver="470.256.02")
    mig.until(r"(?s)A100\S* +MIG +- .*^  0:0 [^\n]* 30\.0G +- ")
    assert "nginx" not in foreign.until(lambda s: s.count("(another PID") == 2)
    old.until(r"9\.0G +- .*blender$")


def test_mig_devices_are_numbered_as_smi_lists_them(start):
    top = start(machine="a100-mig")
    listed = re.findall(r"MIG (\S+) +Device +(\d+)", top.inside("rmtool", "smi", "-L"))
    assert len(listed) > 1
    row = re.compile(r"^    MIG (\d+) (\S+) .* of [\d.]+G$", re.M)
    top.until(lambda screen: row.findall(screen) == [(n, name) for name, n in listed])


def test_mig_rows_follow_devices_that_take_the_ids_of_others(start):
    top = start(machine="a100-mig", admin=True, faults=["no-processes"])
    row = re.compile(r"^    MIG (\d+) (\S+) ", re.M)
    top.until(lambda screen: len(row.findall(screen)) == 4)
    top.inside("rmtool", "mig", "destroy", "--all")
    top.inside("rmtool", "mig", "create", "--profile=2g.20gb:0")
    top.until(lambda screen: row.findall(screen) == [("0", "2g.20gb")])


def test_a_pod_is_shown_by_its_name(start, tmp_path):
    (tmp_path / f"vllm-0_team-a_main-{CONTAINER}.log").touch()
    fault = f"process:gpu=0,pid=4180001,mib=9,util=5,cgroup=/kubepods/pod{POD}/{CONTAINER},name=a"
    top = start(f"--container-logs={tmp_path}", machine="a100", faults=[fault])
    top.until(r"% team-a/vllm-0 +a$")


def test_help_fits_and_any_key_leaves_it(start):
    top = start(machine="a100")
    top.until("h help")
    top.press("h")
    top.until(r"(?s)signal a process, after asking.*Press any key")
    top.press("q")
    top.until("h help")


# A real process with 64 MiB of the host's memory and some of the GPU's, which keeps a CPU busy.
SPINNER = """
import ctypes, os, sys
library, context = ctypes.CDLL(sys.argv[1]), ctypes.c_void_p()
assert library.rmt_context_open(b"0", 0, ctypes.byref(context), None) == 0
size, memory = ctypes.c_uint64(1 << 20), ctypes.c_void_p()
assert library.rmt_memory_alloc(context, 0, size, ctypes.byref(memory), None) == 0
resident = b"x" * (64 << 20)
print(os.getpid(), flush=True)
while True:
    pass
"""


def test_a_real_process_shows_its_usage_and_gets_a_signal_only_after_yes(start, build):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("Python cannot load a library that needs ASan")
    top = start(machine="a100", faults=["process:gpu=0,pid=4180001,mib=9,util=5,name=a"])
    top.until(r"4180001 .* a$")
    spinner = [sys.executable, "-c", SPINNER, str(build / "src/lib/api/librmtool.so")]
    (top.folder / "spin").write_text(f"{shlex.join(spinner)} >spinning; echo $? >ended")
    top.inside("bash", "-c", "(bash spin &) >/dev/null")
    usage = re.compile(r"^ +0 +(\d+) \S+ +[1-9]\d*% +(\d+)M +\d+s +1M ", re.M)
    pid, mebibytes = usage.search(top.until(usage.search)).groups()
    status = Path(f"/proc/{pid}/status").read_text()
    assert abs(int(mebibytes) - int(re.search(r"VmRSS:\s+(\d+)", status)[1]) / 1024) < 3
    top.press("m", "r", "k")
    top.until(rf"^Send SIGTERM to {pid} ")
    top.press("Enter")
    top.until("h help")
    # The simulator's own process is no real one, whichever has that pid on this host.
    top.press("k")
    top.until("^Send SIGTERM")
    # A y that comes before the question about the next process is shown does not answer it.
    top.press("Down", "y")
    top.until("^Send SIGTERM to 4180001")
    top.press("y")
    top.until("^Cannot send SIGTERM to 4180001")
    assert not (top.folder / "ended").exists()
    top.press("k")
    top.until("^Send SIGTERM")
    top.press("Tab")
    top.until("^Send SIGKILL")
    top.press("y")
    top.until(f"^Sent SIGKILL to {pid}")
    wait_until(lambda: (top.folder / "ended").exists() and (top.folder / "ended").read_text())
    assert int((top.folder / "ended").read_text()) == 128 + signal.SIGKILL


def test_a_laptop_gpu_is_left_asleep(start):
    top = start(machine="laptop")
    top.until(r"^> 0 .* asleep")
    top.press("m")
    top.until("MEMORYv")
    assert re.search(r'"gpu_opens": *0\b', top.inside("rmtool-sim", "stats"))


@pytest.mark.parametrize("ending", ["q", "C-c", signal.SIGTERM])
def test_the_terminal_is_restored(start, ending):
    top = start(machine="a100")
    top.until("q quit")
    if isinstance(ending, str):
        top.press(ending)
    else:
        os.kill(top.pid, ending)
    assert top.until("^(restored|spoilt)").split() == ["before", "restored", "0"]
    assert top.tmux("display-message", "-p", "#{alternate_on} #{cursor_flag}") == "0 1\n"


def test_refusals(start, rmtool):
    result = rmtool("top")
    assert (result.status, result.out, len(result.messages)) == (2, "", 1)
    assert "needs a terminal" in result.err
    for terminal in "dumb", "no-such-terminal":
        # ncurses leaks its own state when it cannot start.
        top = start(machine="a100", environment=[f"TERM={terminal}", "LSAN_OPTIONS=detect_leaks=0"])
        assert "set TERM" in top.until("^restored 3")
    start("-d", "9").until("^restored 6")
    start(faults=["no-driver"]).until("^restored 9")
