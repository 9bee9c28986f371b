# SPDX-License-Identifier: MIT
"""One simulated machine that stays while a test sends it many commands: the fixture `live`.

run = live(machine="t4")
handle = run.row("mem alloc -d 0 --size=4K")["handle"]
run.refused("mem free -d 0 -h 1", 6, "no memory")
"""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
from pathlib import Path

from support.running import PATIENCE, Lines, Result, wait_until, words

SERVER = Path(__file__).with_name("live_server.py")
MARK = '{"schema"'
HELD = ("objects_left", "cpu_mappings", "gpu_mappings", "video_bytes", "system_bytes")
PLAIN_COPY = "DATA_TRANSFER_TYPE=NON_PIPELINED|SRC_MEMORY_LAYOUT=PITCH|DST_MEMORY_LAYOUT=PITCH"


def copy_text(to, source, size):
    return (
        f"copy.OFFSET_IN_UPPER hi({source}) lo({source}) hi({to}) lo({to})\n"
        f"copy.LINE_LENGTH_IN {size}\ncopy.LAUNCH_DMA {PLAIN_COPY}|FLUSH_ENABLE=TRUE\n"
    )


def is_running(pid):
    with contextlib.suppress(OSError):
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    return False


class LiveRun:
    """Commands run in `folder`. A line is what follows `rmtool`."""

    def __init__(self, rmtool, folder, **machine):
        self.rmtool, self.folder = rmtool, folder
        self.logs = {}
        self.serials = itertools.count()
        self.process = subprocess.Popen(
            [*rmtool.sim_run(**machine), "--", sys.executable, "-S", SERVER],
            env=rmtool.environment,
            cwd=folder,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
        )
        self.replies = Lines(self.process.stdout.fileno())

    def close(self):
        self.process.terminate()
        self.process.communicate(timeout=PATIENCE)

    def _ask(self, **request):
        self.process.stdin.write(json.dumps(request).encode() + b"\n")
        return int(self.replies.next())

    def start_program(self, command):
        log = f"{self.folder}/.log-{self.process.pid}-{next(self.serials)}-"
        pid = self._ask(start=list(map(str, command)), log=log)
        self.logs[pid] = log
        return pid

    def start(self, line):
        return self.start_program([self.rmtool.path, *words(line)])

    def finish(self, pid):
        status, log = self._ask(finish=pid), self.logs.pop(pid)
        out, err = (Path(f"{log}{n}").read_text() for n in (1, 2))
        return Result(status, out, err, 0, {})

    def attempt(self, line):
        return self.finish(self.start(line))

    def __call__(self, line, status=0):
        result = self.attempt(line)
        assert result.status == status, f"{line}: {result.err}"
        return result

    def shell(self, script):
        return self.finish(self.start_program(["bash", "-ec", script]))

    def rows(self, line, status=0):
        return self([*words(line), "--format=json"], status).rows

    def row(self, line, status=0):
        (row,) = self.rows(line, status)
        return row

    def ours(self, line):
        return [row for row in self.rows(line) if row["ours"]]

    def refused(self, line, status, *phrases):
        """It prints nothing but one line, which has these phrases."""
        result = self(line, status)
        (message,) = result.messages
        assert [phrase for phrase in phrases if phrase not in message] == [], message
        assert result.out == ""
        return message

    def stats(self):
        return json.loads(self.finish(self.start_program(["rmtool-sim", "stats"])).out)

    def fault(self, fault):
        assert self.finish(self.start_program(["rmtool-sim", "fault", fault])).status == 0

    def held(self):
        """What the simulated driver has on its books."""
        stats = self.stats()
        return {name: stats[name] for name in HELD}

    def state_folder(self, user=None):
        run = Path(self.shell("cat /proc/rmtool-sim").out.strip())
        return run / f"{run.name}-state-{os.geteuid() if user is None else user}"

    def date_from_another_boot(self, path):
        boot = self.shell("cat /proc/sys/kernel/random/boot_id").out.strip().encode()
        assert boot in path.read_bytes()
        path.write_bytes(path.read_bytes().replace(boot, boot[::-1]))

    def start_holder_of_another_build(self, rmtool, gpu):
        # A holder's greeting is its version, a NUL, and "r" with the revision of its operations.
        end = rmtool.on_host("--version").out.split()[1][-1].encode()
        older = self.folder / "older"
        older.write_bytes(Path(rmtool.path).read_bytes().replace(end + b"\0r", end + b"\0x"))
        older.chmod(0o755)
        assert self.shell(f"./older mem alloc -d {gpu} --size=4K").status == 0

    def holders(self):
        """The processes, found without asking rmtool."""
        found, parents = [], [self.process.pid]
        while parents:
            for children in Path(f"/proc/{parents.pop()}/task").glob("*/children"):
                with contextlib.suppress(OSError):
                    for pid in map(int, children.read_text().split()):
                        parents.append(pid)
                        if Path(f"/proc/{pid}/cmdline").read_bytes() == b"rmtool\0holder\0":
                            found.append(pid)
        return found

    def await_nothing_left(self):
        wait_until(lambda: not any(self.held().values()) and not self.holders())

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return name

    def script(self, lines, status=0):
        return self(f"script {self.write('steps.txt', chr(10).join(lines))}", status)

    def start_trying(self, lines):
        text = "".join(f"try {line} --format=json\n" for line in lines)
        return self.start(f"script {self.write('steps.txt', text)}")

    def outcomes(self, lines):
        """Runs them in one script. Gives each line's rows, or its message if it fails."""
        return self.outcomes_of(self.start_trying(lines), lines)

    def outcomes_of(self, script, lines):
        result = self.finish(script)
        assert result.status == 0, result.err
        found = (re.match(r"rmtool: steps.txt:(\d+): (.*)", line) for line in result.messages)
        failures = {int(match[1]): match[2] for match in found if match}
        documents = (json.loads(MARK + text)["rows"] for text in result.out.split(MARK)[1:])
        outcomes = [failures.get(n + 1) or next(documents) for n in range(len(lines))]
        assert next(documents, None) is None
        return outcomes

    def assemble(self, text, name="work.bin"):
        self(f"pushbuf asm {self.write('work.txt', text)} -o {name}")
        return name

    def alloc(self, size="4K", type="system", at=None, content=None):
        handle = self.row(f"mem alloc -d 0 --size={size} --type={type}")["handle"]
        if at:
            self(f"mem map -d 0 -h {handle} --gpu-va={at}")
        if content:
            self(f"mem write -d 0 -h {handle} --file={self.write('in.bin', content)}")
        return handle

    def read(self, handle, options=""):
        self(f"mem read -d 0 -h {handle} --file=out.bin {options}")
        return (self.folder / "out.bin").read_bytes()

    def channel(self, engine="ce"):
        return self.row(f"channel create -d 0 -e {engine}")["channel"]

    def status_of(self, channel):
        return self.row(f"channel status -d 0 -c {channel}")
