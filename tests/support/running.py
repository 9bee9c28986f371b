# SPDX-License-Identifier: MIT
"""Runs rmtool on a simulated machine. Tests get a `Rmtool` as the fixture `rmtool`.

rmtool("gpu list", machine="laptop", faults=["no-nvml"]).out
rmtool.json("gpu info -d 0").rows[0]["power_mw"]
with rmtool.stream("sample power --interval=50ms") as stream:
    stream.inside("rmtool sim fault lost:gpu=0")
    stream.until(lambda tick: tick[0]["state"] == "lost")
"""

import contextlib
import json
import os
import pty
import select
import shlex
import signal
import subprocess
import tempfile
import termios
import time
from dataclasses import dataclass
from pathlib import Path

# Only a failing test waits this long.
PATIENCE = 60
NOTICE = "rmtool: these values are simulated"
NO_FACTS = "rmtool: the simulator has no facts"
TWELVE = (
    "power_mw",
    "energy_counter_mj",
    "graphics_clock_mhz",
    "sm_clock_mhz",
    "mem_clock_mhz",
    "temperature_c",
    "clocks_event_reasons",
    "mem_used_bytes",
    "mem_total_bytes",
    "pcie_tx_kbps",
    "pcie_rx_kbps",
    "nvlink_active_links",
)


def words(line):
    return shlex.split(line) if isinstance(line, str) else list(line)


def wait_until(condition, patience=PATIENCE):
    deadline = time.monotonic() + patience
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


@dataclass
class Result:
    status: int
    out: str
    err: str
    seconds: float
    stats: dict

    @property
    def rows(self):
        """Of a JSON document, or of a stream of JSON lines."""
        if self.out.startswith('{"schema"'):
            return json.loads(self.out)["rows"]
        return [json.loads(line) for line in self.out.split("\n") if line]

    @property
    def messages(self):
        return [
            line
            for line in self.err.split("\n")
            if line and not line.startswith((NOTICE, NO_FACTS))
        ]


class Rmtool:
    """The keywords `machine`, `driver`, `faults` and `admin` are those of `sim run`."""

    def __init__(self, build):
        self.path = str(build / "rmtool")
        self.environment = os.environ | {
            "PATH": f"{build}:{build}/sim:{os.environ['PATH']}",
            "LC_ALL": "C.UTF-8",
        }

    def sim_run(self, machine=None, driver=None, faults=(), admin=False):
        options = [f"--fault={fault}" for fault in faults]
        options += [f"--machine={machine}"] if machine else []
        options += [f"--driver={driver}"] if driver else []
        options += ["--admin"] if admin else []
        return [self.path, "sim", "run", *options]

    def _run(self, command):
        start = time.monotonic()
        done = subprocess.run(
            command,
            env=self.environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=PATIENCE,
        )
        # Decoding is strict, since all that rmtool prints must be UTF-8.
        out, err = done.stdout.decode(), done.stderr.decode()
        return Result(done.returncode, out, err, time.monotonic() - start, {})

    def on_host(self, line):
        """Without the simulator."""
        return self._run([self.path, *words(line)])

    def program(self, command, **machine):
        """Any program inside a run. It finds rmtool on its PATH."""
        with tempfile.NamedTemporaryFile() as stats:
            result = self._run([*self.sim_run(**machine), f"--stats={stats.name}", "--", *command])
            result.stats = json.loads(stats.read() or "{}")
        return result

    def shell(self, script, **machine):
        return self.program(["bash", "-c", script], **machine)

    def __call__(self, line, **machine):
        return self.program([self.path, *words(line)], **machine)

    def on_terminal(self, line, width, **machine):
        """Returns the lines that the command's stdout shows on a terminal of that width."""
        reader, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, width))
        command = [*self.sim_run(**machine), "--", self.path, *words(line)]
        environment = self.environment | {"NO_COLOR": "1"}
        shown = b""
        with subprocess.Popen(command, stdout=terminal, env=environment), open(reader, "rb") as end:
            os.close(terminal)
            # Reading fails once the command has closed the terminal.
            with contextlib.suppress(OSError):
                while part := end.read1():
                    shown += part
        return [line.rstrip() for line in shown.decode().splitlines()]

    def json(self, line, status=0, **machine):
        """Adds --format=json, and checks the exit status."""
        result = self([*words(line), "--format=json"], **machine)
        assert result.status == status, result.err
        return result

    @contextlib.contextmanager
    def stream(self, line, gpus=1, format="json", **machine):
        """A command that goes on while the test watches it. It prints `gpus` rows a tick."""
        command = [self.path, *words(line), f"--format={format}"]
        stream = Stream(self.sim_run(**machine), command, gpus, self.environment)
        try:
            yield stream
        finally:
            stream.close()


class Lines:
    def __init__(self, descriptor):
        self.descriptor = descriptor
        self.buffer = b""

    def next(self):
        """Empty at the end."""
        while b"\n" not in self.buffer:
            assert select.select([self.descriptor], [], [], PATIENCE)[0], "no output in time"
            if not (more := os.read(self.descriptor, 1 << 16)):
                break
            self.buffer += more
        line, end, self.buffer = self.buffer.partition(b"\n")
        return (line + end).decode()


class Stream:
    # A shell that is no child of the command stays beside it, to act inside the run.
    SCRIPT = """
        echo $$ >&{replies}
        ( (while read -r line; do echo "$(eval "$line") $?"; done) <&{requests} >&{replies} & )
        exec "$@" {requests}<&- {replies}>&-
    """

    def __init__(self, sim_run, command, gpus, environment):
        requests, self.requests = os.pipe()
        replies_out, replies = os.pipe()
        self.replies = Lines(replies_out)
        self.gpus = gpus
        self.folder = tempfile.TemporaryDirectory()
        self.log = Path(self.folder.name) / "stderr"
        script = self.SCRIPT.format(requests=requests, replies=replies)
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [*sim_run, "--", "bash", "-c", script, "bash", *command],
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=log,
                pass_fds=(requests, replies),
                start_new_session=True,
            )
        os.close(requests)
        os.close(replies)
        self.lines = Lines(self.process.stdout.fileno())
        self.pid = int(self.replies.next())

    @property
    def messages(self):
        return Result(0, "", self.log.read_text(), 0, {}).messages

    def inside(self, script):
        """Runs one line of shell in the same run, and returns its output as one line."""
        os.write(self.requests, f"{{ {script}; }} | tr -d '\\n'; exit $PIPESTATUS\n".encode())
        output, _, status = self.replies.next().rpartition(" ")
        assert status == "0\n", self.messages
        return output

    def stats(self):
        return json.loads(self.inside("rmtool-sim stats"))

    def tick(self):
        lines = [self.lines.next() for _ in range(self.gpus)]
        assert all(lines), self.messages
        return [json.loads(line) for line in lines]

    def until(self, condition):
        """The ticks up to and including the first that meets the condition."""
        deadline = time.monotonic() + PATIENCE
        ticks = [self.tick()]
        while not condition(ticks[-1]):
            assert time.monotonic() < deadline, (ticks[-1], self.messages)
            ticks.append(self.tick())
        return ticks

    def workers(self):
        """The command's children, oldest first."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children")
        return [int(pid) for pid in children.read_text().split()]

    def finish(self, stop=signal.SIGINT):
        """Sends the signal, if any, and returns the remaining lines and the exit status."""
        if stop:
            os.kill(self.pid, stop)
        rest = list(iter(self.lines.next, ""))
        return rest, self.process.wait(PATIENCE)

    def close(self):
        if self.process.poll() is None:
            self.process.terminate()
        os.close(self.requests)
        os.close(self.replies.descriptor)
        self.process.stdout.close()
        self.process.wait(PATIENCE)
        self.folder.cleanup()
