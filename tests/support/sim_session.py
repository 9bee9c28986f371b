# SPDX-License-Identifier: MIT
"""A Python process inside a simulated machine, in which a test calls unmodified nvidia-ml-py.

Run as a program, this file is that process: it evaluates each line of its input as an expression.
"""

import ast
import ctypes
import json
import os
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

INVALID_ARGUMENT = "error 2"
NOT_SUPPORTED = "error 3"
NO_PERMISSION = "error 4"
NOT_FOUND = "error 6"
LOST = "error 15"
DEPRECATED = "error 26"


def sim_command(build, machine=None, driver=None, faults=()):
    options = [f"--fault={fault}" for fault in faults]
    options += [f"--machine={machine}"] if machine else []
    options += [f"--driver={driver}"] if driver else []
    return [str(build / "sim/rmtool-sim"), "run", *options]


class Session:
    """`session("nvmlDeviceGetName(gpu(0))")` gives the value, or "error N" for NVML's code N."""

    def __init__(self, build, machine=None, driver=None, faults=(), init=True, admin=False):
        self.simulator = str(build / "sim/rmtool-sim")
        self.command = sim_command(build, machine, driver, faults) + ["--admin"] * admin
        self.init = init
        self.stats = None

    def __enter__(self):
        self.folder = tempfile.TemporaryDirectory()
        self.stats_file = Path(self.folder.name) / "stats.json"
        self.process = subprocess.Popen(
            [*self.command, f"--stats={self.stats_file}", "--", sys.executable, __file__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
        )
        if self.init:
            assert self("nvmlInit()") is None
        return self

    def __exit__(self, failure, *_):
        with self.folder, self.process:
            self.process.communicate(timeout=60)
            if not failure:
                assert self.process.returncode == 0
                self.stats = json.loads(self.stats_file.read_text())

    def __call__(self, expression):
        print(expression, file=self.process.stdin, flush=True)
        reply = self.process.stdout.readline()
        assert reply, f"the run ended at {expression}"
        return ast.literal_eval(reply)

    def get(self, name, index=0, *arguments):
        """nvmlDeviceGet`name`() of the GPU with this NVML index."""
        return self(f"nvmlDeviceGet{name}(gpu({index}), {', '.join(map(str, arguments))})")

    def fault(self, spec):
        assert self(f"subprocess.call({[self.simulator, 'fault', spec]})") == 0

    def read(self, path):
        return self(f"Path({path!r}).read_bytes()")


def plain(value):
    if isinstance(value, ctypes.Structure):
        return {name: plain(getattr(value, name)) for name, *_ in value._fields_}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if value is None or isinstance(value, int | float | str | bytes):
        return value
    return {name: plain(item) for name, item in getattr(value, "__dict__", {}).items()}


def serve():
    import pynvml

    def field(device, number, scope=0):
        (reply,) = pynvml.nvmlDeviceGetFieldValues(device, [(number, scope)])
        if reply.nvmlReturn:
            raise pynvml.NVMLError(reply.nvmlReturn)
        members = {
            pynvml.NVML_VALUE_TYPE_DOUBLE: "dVal",
            pynvml.NVML_VALUE_TYPE_UNSIGNED_INT: "uiVal",
            pynvml.NVML_VALUE_TYPE_UNSIGNED_LONG_LONG: "ullVal",
        }
        return getattr(reply.value, members[reply.valueType])

    names = vars(pynvml) | {
        "gpu": pynvml.nvmlDeviceGetHandleByIndex,
        "field": field,
        "Path": Path,
        **{module.__name__: module for module in (ctypes, os, subprocess, threading, time)},
    }
    for line in sys.stdin:
        try:
            reply = plain(eval(line, names))
        except pynvml.NVMLError as error:
            reply = f"error {error.value}"
        print(ascii(reply), flush=True)
    # A failed test may have left a thread in a hung GPU.
    os._exit(0)


if __name__ == "__main__":
    serve()
