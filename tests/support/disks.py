# SPDX-License-Identifier: MIT
"""A served disk on either back end, and the device's own view of it: the fixture `serve`.

OpenCL is PoCL behind opencl_trap.c, and `rm` is the simulator. Both hand out dirty memory.
"""

import ctypes
import mmap
import os
import re
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.consumers import program
from support.live_run import LiveRun, is_running
from support.nbd_client import Client
from support.running import PATIENCE, wait_until

KIB, MIB = 1 << 10, 1 << 20
PAGE, SLAB = 4 * KIB, 2 * MIB
PLUGIN = "lib/nbdkit/plugins/nbdkit-rmvram-plugin.so"


class Trap(ctypes.Structure):
    _fields_ = tuple(
        (name, ctypes.c_int64)
        for name in (
            *("held_bytes", "limit_bytes", "moved_bytes", "buffers_made", "maps", "waits"),
            "queue_changes",
            *("setups_to_failure", "transfers_to_failure", "outcomes_to_failure"),
        )
    )


def disk_environment(build):
    """nbdkit is not sanitized, so a plugin that is needs the runtime preloaded."""
    if not (build / PLUGIN).exists():
        pytest.skip("this build has no disk")
    program("nbdkit")
    if not Path("/etc/OpenCL/vendors/pocl.icd").exists():
        pytest.skip("needs PoCL")
    settings = {"OCL_ICD_VENDORS": "pocl.icd", "LD_PRELOAD": ""}
    libraries = subprocess.check_output(["ldd", build / PLUGIN], text=True)
    if runtime := re.search(r"/\S*libasan\S+", libraries):
        options = os.environ.get("ASAN_OPTIONS", "")
        preload = f"{runtime[0]} {build}/tests/programs/libasan-first.so"
        settings |= {"LD_PRELOAD": preload, "ASAN_OPTIONS": f"{options}:detect_leaks=0"}
    return settings


class Disk:
    def __init__(self, rmtool, build, size, parameters):
        self.rmtool, self.clients = rmtool, []
        # A socket's path must be short.
        self.scratch = tempfile.TemporaryDirectory()
        self.folder = Path(self.scratch.name)
        self.socket = self.folder / "disk.sock"
        self.uri = f"nbd+unix:///?socket={self.socket}"
        nbdkit = ["nbdkit", "-f", "-U", self.socket, "-P", self.folder / "pid", build / PLUGIN]
        self.pid = self.start(build, disk_environment(build), [*nbdkit, size, *parameters])
        wait_until(lambda: (self.folder / "pid").exists() or not is_running(self.pid))
        self.client = self.connect()

    def connect(self):
        self.clients.append(Client(self.socket))
        return self.clients[-1]

    def stats(self):
        (row,) = self.rmtool.on_host(f"vram stats --socket={self.socket} --format=json").rows
        return row

    def close(self):
        for client in self.clients:
            client.close()
        self.stop()
        self.scratch.cleanup()


class OpenClDisk(Disk):
    failures = ("setups_to_failure", "transfers_to_failure", "outcomes_to_failure")

    def start(self, build, settings, command):
        with (self.folder / "trap").open("w+b") as file:
            file.truncate(mmap.PAGESIZE)
            self.trap = Trap.from_buffer(mmap.mmap(file.fileno(), mmap.PAGESIZE))
        settings["LD_PRELOAD"] += f" {build}/tests/programs/opencl-trap.so"
        environment = os.environ | settings | {"OPENCL_TRAP": str(self.folder / "trap")}
        self.process = subprocess.Popen(command, env=environment)
        return self.process.pid

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == 0
        assert self.trap.held_bytes == 0
        assert self.trap.queue_changes == 0, "OpenCL leaves two queues in one buffer undefined"

    def device(self):
        trap = self.trap
        return {
            "held": trap.held_bytes,
            "moved": trap.moved_bytes,
            "waits": trap.waits - trap.buffers_made,
            "setups": trap.buffers_made + trap.maps,
        }

    def leave_free(self, size):
        self.trap.limit_bytes = self.trap.held_bytes + size

    def arm(self, failure, nth):
        setattr(self.trap, failure, nth)

    def disarm(self, failure):
        """Returns whether it struck."""
        struck = getattr(self.trap, failure) <= 0
        self.arm(failure, 0)
        return struck


class RmDisk(Disk):
    failures = ("fail-call", "fail-copy")

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.overhead = self.run.stats()["video_bytes"] - self.stats()["held_bytes"]

    def start(self, _build, settings, command):
        self.run = LiveRun(self.rmtool, self.folder, machine="a100", faults=["no-scrub"])
        # It must need no OpenCL.
        settings["OCL_ICD_VENDORS"] = "/nonexistent"
        assignments = [f"{name}={value}" for name, value in settings.items()]
        return self.run.start_program(["env", *assignments, *command, "backend=rm"])

    def stop(self):
        os.kill(self.pid, 15)
        result = self.run.finish(self.pid)
        held = self.run.held()
        self.run.close()
        assert result.status == 0, result.err
        assert not any(held.values())

    def device(self):
        stats = self.run.stats()
        return {
            "held": stats["video_bytes"] - self.overhead,
            "moved": stats["copied_bytes"],
            "waits": stats["doorbells"],
            "setups": stats["ioctls"],
        }

    def leave_free(self, size):
        self.run.fault(f"vram-limit:mib={size // MIB}")

    def arm(self, failure, nth):
        self.run.fault(f"{failure}:n={nth}")

    def disarm(self, failure):
        struck = self.run.stats()[f"{failure}_fired".replace("-", "_")]
        self.arm(failure, 1 << 30)
        return struck


@pytest.fixture(params=["opencl", "rm"])
def serve(request, rmtool, build):
    def start(size, *parameters):
        kind = OpenClDisk if request.param == "opencl" else RmDisk
        disk = kind(rmtool, build, size, parameters)
        request.addfinalizer(disk.close)
        return disk

    start.backend = request.param
    return start
