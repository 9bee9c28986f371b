# SPDX-License-Identifier: MIT
"""Reads and writes recordings from their description in docs/diagnose/recordings.md alone."""

import json
import re
import zlib
from dataclasses import dataclass

from support.paths import ROOT
from support.running import Rmtool

PINNED = ROOT / "tests/recordings/simulated-rtx4090.rmrec"


def decode(runs, size):
    data = bytearray(size)
    for run in runs.split():
        offset, digits = run.split(":")
        data[int(offset) : int(offset) + len(digits) // 2] = bytes.fromhex(digits)
    assert len(data) == size
    return data


def encode(data):
    return f"0:{data.hex()}" if data else ""


def sealed(text):
    """A line, from all that comes before its checksum."""
    return f'{text},"sum":"{zlib.crc32(text.encode()):08x}"}}\n'


def line_of(value):
    return sealed(json.dumps(value, separators=(",", ":"))[:-1])


@dataclass
class Recording:
    head: dict
    entries: list

    @classmethod
    def read(cls, path):
        lines = path.read_text().splitlines(keepends=True)
        assert all(line == sealed(line.rpartition(',"sum"')[0]) for line in lines)
        head, *entries, end = (json.loads(line) for line in lines)
        assert end["end"] == len(entries)
        for value in head, *entries:
            del value["sum"]
        return cls(head, entries)

    def write(self, path):
        values = [self.head, *self.entries, {"end": len(self.entries)}]
        path.write_text("".join(map(line_of, values)))
        return path

    def all(self, **members):
        return [entry for entry in self.entries if members.items() <= entry.items()]

    def first(self, **members):
        return self.all(**members)[0]

    def everything(self):
        """The text, and then the bytes of every run."""
        text = json.dumps([self.head, self.entries])
        runs = re.findall(r'[" ]\d+:((?:[0-9a-f]{2})+)(?=[" ])', text)
        return b"\0".join([text.encode(), *map(bytes.fromhex, runs)])


class Replay(Rmtool):
    """Runs commands in a replay of `path`."""

    def __init__(self, build, path):
        super().__init__(build)
        self.file = path

    def sim_run(self):
        return [self.path, "sim", "run", f"--replay={self.file}"]
