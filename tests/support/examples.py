# SPDX-License-Identifier: MIT
"""Types example lines into a simulated machine, with real ids and addresses in place of theirs."""

import contextlib
import os
import pty
import re
import select
import shlex
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.disks import PLUGIN, disk_environment
from support.live_run import LiveRun, is_running
from support.receiver import Receiver
from support.running import PATIENCE, Result, wait_until
from support.served import CLEAN_ENV

# Nothing else is started, so a new example cannot change this machine by accident.
PROGRAMS = {"rmtool", "nbdkit", "curl", "cmp", "head", "openssl", "mkdir", "~/bin/nvidia-smi"}
FILES = {
    "in.bin": "typed",
    "work.txt": "host.NOP 0\n",
    "steps.txt": "made = mem alloc -d 0 --size=4K\nmem info -d 0 -h $made\n",
    "dmesg.txt": "[ 14.5] NVRM: Xid (PCI:0000:9b:00): 31, pid=42, name=python3, MMU Fault\n",
    "policy.ini": "[policy]\nversion = 1\n[rule standby]\naction = reserve\nmemory = 1M\n",
    "influx.token": "a-token-for-this-test\n",
    "smi.xml": "<nvidia_smi_log><driver_version>570.211.01</driver_version>"
    + "".join(f'<gpu id="0:{n}:0.0"><product_name>Tesla T4</product_name></gpu>' for n in "123")
    + "</nvidia_smi_log>",
    # The energy counter cannot measure a command that ends at once.
    "train": '#!/bin/sh\nsleep 0.6\nexec example-cuda-work --hold <>"${ROUNDS:-/dev/null}"\n',
}


@dataclass
class Outcome:
    """What the lines that match `line` need, and must do. `before` and `after` are shell."""

    line: str
    shows: str = r"\S"
    before: str = ""
    after: str = ""
    says: str = ""  # on stderr, where anything else fails the test
    machine: str = "h100-x8"
    admin: bool = False
    lasts: str = ""  # "stream" gets Ctrl-C once it shows; "server" stays until the next one


class Stage:
    def __init__(self, rmtool, build, folder, prometheus):
        self.rmtool, self.build, self.folder, self.prometheus = rmtool, build, folder, prometheus
        self.cleanup = contextlib.ExitStack()
        self.runs, self.variables, self.real = {}, {"HOME": str(folder)}, {}
        self.server = self.receiver = None
        for name, text in FILES.items():
            (folder / name).write_text(text)
        (folder / "train").chmod(0o755)
        (folder / "build").symlink_to(build)
        os.mkfifo(folder / "rounds")

    def close(self):
        with self.cleanup:
            self.stop_server()

    def run_for(self, outcome):
        key = outcome.machine, outcome.admin
        if key not in self.runs:
            run = LiveRun(self.rmtool, self.folder, machine=outcome.machine, admin=outcome.admin)
            self.runs[key] = self.cleanup.enter_context(contextlib.closing(run))
        return self.runs[key]

    def command(self, line):
        settings = [f"{name}={value}" for name, value in self.variables.items()]
        # Without a .curlrc, a proxy or a developer's own profiles.
        shell = ["bash", "-o", "pipefail", "-c", line]
        return [*CLEAN_ENV, "--unset=XDG_CONFIG_HOME", "TERM=xterm", *settings, *shell]

    def await_output(self, run, pid, pattern, stream=1):
        log = Path(f"{run.logs[pid]}{stream}")

        def look():
            has_ended = not is_running(pid)
            return re.search(pattern, log.read_text(), re.M | re.S) or has_ended

        found = wait_until(look)
        assert found is not True, run.finish(pid)
        return found

    def cuda_process(self, run):
        pid = run.start_program(self.command("ROUNDS=rounds ./train"))
        return self.await_output(run, pid, r"ready (\d+)\n")[1]

    def receiver_url(self):
        self.receiver = self.receiver or self.cleanup.enter_context(Receiver())
        return self.receiver.url

    def made_real(self, run, line):
        makers = {
            "0000:65:00.0": lambda: "0000:3b:00.0",
            "--params=...": lambda: "--params=gpuNameStringFlags=0",
            "0x1234": lambda: run.alloc("2M", "video"),
            "4242": lambda: self.cuda_process(run),
            "--id=123": lambda: f"--id={run.rows('resserve reservation list')[-1]['id']}",
            "resource list -c 0": lambda: (
                f"resource list -c {run.ours('resman client list')[0]['client']}"
            ),
            " rmvram ": lambda: f" {self.build / PLUGIN} ",
            "http://127.0.0.1:9090": self.prometheus,
            "http://collector:4318": self.receiver_url,
            "http://db:8086": self.receiver_url,
            "https://db:8086": self.receiver_url,
            "https://db:8181": self.receiver_url,
        }
        line = re.sub(r"=127\.0\.0\.1:940[01]\b", "=127.0.0.1:0", line)
        if line.startswith("rmtool serve") and "--listen" not in line:
            line += " --listen=127.0.0.1:0"
        for example in (*makers, "localhost:9400"):
            if example in line:
                if example not in self.real:
                    self.real[example] = makers[example]()
                line = line.replace(example, self.real[example])
        ours = {"127.0.0.1:0", *(value.removeprefix("http://") for value in self.real.values())}
        places = re.findall(r"(?:://|--listen[= ]|--grpc[= ]|^curl -\w+ '?)([^/ ']+)", line)
        assert set(places) <= ours, f"this test has no server in place of those in: {line}"
        return line

    def type(self, typed, outcome):
        # `&` is for the reader, who has only one shell.
        line = typed.removesuffix("&").strip()
        variable, line = re.fullmatch(r"(?:(\w+)=\$\()?(.*?)(?(1)\))", line, re.S).groups()
        program = line.removeprefix("(umask 077; ").split()[0]
        assert program in PROGRAMS and "sudo" not in line, "mark it as not run"
        if line.startswith("rmtool sim run"):
            result = self.start_a_run(line)
        else:
            result = self.inside(self.run_for(outcome), line, outcome)
        unexpected = [
            text for text in result.messages if not (outcome.says and re.search(outcome.says, text))
        ]
        assert (result.status, unexpected) == (0, []), result
        assert re.search(outcome.shows, result.out, re.M | re.S), result
        if variable:
            self.variables[variable] = result.out.strip()
        self.must(outcome, outcome.after)

    def must(self, outcome, script):
        if script:
            run = self.run_for(outcome)
            result = run.finish(run.start_program(self.command(self.made_real(run, script))))
            assert result.status == 0, (script, result)

    def start_a_run(self, line):
        """Runs do not nest. One that is a shell is given a command."""
        done = subprocess.run(
            self.command(line),
            input="rmtool gpu list || [ $? = 15 ]",
            env=self.rmtool.environment,
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
        )
        return Result(done.returncode, done.stdout, done.stderr, 0, {})

    def inside(self, run, line, outcome):
        self.must(outcome, outcome.before)
        line = self.made_real(run, line)
        if line.startswith("rmtool top"):
            return self.on_a_terminal(run, line, outcome)
        if outcome.lasts == "server":
            return self.start_server(run, line, outcome)
        pid = run.start_program(self.command(line))
        if outcome.lasts == "stream":
            self.await_output(run, pid, outcome.shows)
            os.killpg(pid, signal.SIGINT)
        result = run.finish(pid)
        # curl is in the terminal's group too, and has no other way to end.
        if outcome.lasts and line.startswith("curl") and result.status == -signal.SIGINT:
            result.status = 0
        return result

    def on_a_terminal(self, run, line, outcome):
        ours, theirs = pty.openpty()
        self.cleanup.callback(os.close, ours)
        self.cleanup.callback(os.close, theirs)
        pid = run.start_program(self.command(f"{line} <>{os.ttyname(theirs)} >&0"))
        screen = ""
        while is_running(pid):
            if select.select([ours], [], [], 0.05)[0]:
                screen += os.read(ours, 1 << 16).decode(errors="replace")
            if re.search(outcome.shows, screen):
                os.write(ours, b"q")
        result = run.finish(pid)
        result.out = screen
        return result

    def start_server(self, run, line, outcome):
        self.stop_server()
        if line.startswith("rmtool cudasw"):
            line = f"ROUNDS=rounds {line}"
        elif "vram" in line:
            (self.folder / "disk.sock").unlink(missing_ok=True)
            settings = map("=".join, disk_environment(self.build).items())
            line = f"env {shlex.join(settings)} {line}"
        if "nbdkit" in line:
            # It leaves for the background once it serves, and ends with the run.
            return run.finish(run.start_program(self.command(line)))
        pid = run.start_program(self.command(line))
        self.server = run, pid
        if line.startswith("rmtool serve"):
            self.real["localhost:9400"] = self.await_output(run, pid, r"on http://(\S+)\n", 2)[1]
        else:
            self.await_output(run, pid, outcome.shows)
        if self.receiver and self.receiver.url in line:
            count = len(self.receiver.posts)
            wait_until(lambda: len(self.receiver.posts) > count)
            assert re.search(b"hw.power|power_mw", self.receiver.posts[-1].body)
        return Result(0, *(Path(f"{run.logs[pid]}{n}").read_text() for n in (1, 2)), 0, {})

    def stop_server(self):
        if self.server:
            (run, pid), self.server = self.server, None
            os.kill(pid, signal.SIGTERM)
            result = run.finish(pid)
            # A traced program dies of the signal, and rmtool after it.
            assert result.status == 0 or "ready" in result.out, result
