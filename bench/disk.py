#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""fio's twelve workloads on the disk, in turns with nbdkit's memory plugin.

Each argument is one more set of the plugin's parameters to compare, such as "queues=1 serial=1".
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

BUILD = Path(os.environ.get("RMTOOL_BUILD", "build")).resolve()
PLUGIN = str(BUILD / "lib/nbdkit/plugins/nbdkit-rmvram-plugin.so")
ROUNDS = int(os.environ.get("ROUNDS", "5"))
SIZE = "512M"


@dataclass(frozen=True)
class Workload:
    pattern: str
    block: str
    depth: int
    connections: int
    memory_over_peer: float  # as measured beside nbdkit's vram plugin on PoCL

    def __str__(self) -> str:
        return f"{self.block} {self.pattern}, QD{self.depth} x {self.connections}"


WORKLOADS = (
    Workload("randread", "4K", 1, 1, 1.8),
    Workload("randread", "4K", 32, 1, 3.2),
    Workload("randread", "4K", 1, 4, 3.1),
    Workload("randread", "4K", 32, 4, 5.2),
    Workload("randwrite", "4K", 1, 1, 2.8),
    Workload("randwrite", "4K", 32, 1, 6.7),
    Workload("randwrite", "4K", 1, 4, 4.7),
    Workload("randwrite", "4K", 32, 4, 9.3),
    Workload("read", "1M", 4, 1, 1.5),
    Workload("read", "1M", 4, 4, 1.4),
    Workload("write", "1M", 4, 1, 1.7),
    Workload("write", "1M", 4, 4, 1.8),
)


@dataclass
class Server:
    uri: str
    pid: int


def fio(server: Server, *options: str) -> float:
    """Requests a second."""
    command = ["fio", "--name=bench", "--ioengine=nbd", f"--uri={server.uri}", "--thread"]
    text = subprocess.check_output(
        [*command, "--group_reporting", "--output-format=json", *options], text=True
    )
    job = json.loads(text[text.index("{") :])["jobs"][0]
    return float(job["read"]["iops"] + job["write"]["iops"])


@contextlib.contextmanager
def serving(plugin: str, *parameters: str) -> Iterator[Server]:
    with tempfile.TemporaryDirectory() as folder:
        command = ["nbdkit", "-f", "--exit-with-parent", "-U", f"{folder}/s", "-P", f"{folder}/p"]
        with subprocess.Popen(
            [*command, plugin, *parameters], stderr=subprocess.DEVNULL
        ) as process:
            try:
                while not Path(folder, "p").exists():
                    if process.poll() is not None:
                        sys.exit(f"nbdkit {plugin} {' '.join(parameters)} did not start")
                    time.sleep(0.01)
                yield Server(f"nbd+unix:///?socket={folder}/s", process.pid)
            finally:
                process.terminate()


def fill(server: Server) -> None:
    fio(server, "--rw=write", "--bs=1M", "--refill_buffers")


def speed(server: Server, workload: Workload) -> float:
    return fio(
        server,
        *(f"--rw={workload.pattern}", f"--bs={workload.block}", f"--iodepth={workload.depth}"),
        *(f"--numjobs={workload.connections}", "--time_based", "--runtime=700ms"),
        *("--norandommap", "--randrepeat=0"),
    )


def compare(*variants: str) -> Iterator[tuple[Workload, float, list[float]]]:
    """For each workload: the speed of `memory`, and each variant's share of it."""
    with contextlib.ExitStack() as stack:
        servers = [stack.enter_context(serving("memory", SIZE))]
        servers += [stack.enter_context(serving(PLUGIN, SIZE, *one.split())) for one in variants]
        for server in servers:
            fill(server)
        for workload in WORKLOADS:
            rounds = [[speed(server, workload) for server in servers] for _ in range(ROUNDS)]
            memory, *ours = (statistics.median(speeds) for speeds in zip(*rounds, strict=True))
            yield workload, memory, [one / memory for one in ours]


def peak_mib(size_mib: int, plugin: str, *parameters: str) -> float:
    """Of a full disk under the largest requests, without the libraries' files."""
    script = f"""
        seq -f 'write -z %gM 512M' 0 512 {size_mib - 1} | qemu-io -f raw "$uri" >/dev/null &&
        fio --name=load --ioengine=nbd --uri="$uri" --rw=write --bs=1M --size=64M \\
            --iodepth=4 --numjobs=4 >/dev/null &&
        grep -E 'VmHWM|RssFile' /proc/$(cat "$0")/status
    """
    simulator = [str(BUILD / "rmtool"), "sim", "run", "--machine=a100", "--"]
    with tempfile.NamedTemporaryFile() as pid:
        command = ["nbdkit", "-U", "-", "-P", pid.name, plugin, f"{size_mib}M", *parameters]
        words = subprocess.check_output(
            [*simulator, *command, "--run", script.replace("$0", pid.name)],
            stderr=subprocess.DEVNULL,
            text=True,
        ).split()
    return (int(words[1]) - int(words[4])) / 1024


def explore(variants: list[str]) -> None:
    table = []
    print(f"{'share of memory, and times the peer':36}{'memory':>9}  {' | '.join(variants)}")
    for workload, memory, shares in compare(*variants):
        cells = (f"{share:.2f} {share * workload.memory_over_peer:4.1f}" for share in shares)
        print(f"{workload!s:36}{memory:9.0f}  {' | '.join(cells)}", flush=True)
        table.append(shares)
    means = (f"{statistics.geometric_mean(column):<9.2f}" for column in zip(*table, strict=True))
    print(f"{'geometric mean':47}{' | '.join(means)}")


if __name__ == "__main__":
    explore(sys.argv[1:] or [""])
