#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""The exporter's cost. Run inside a simulated machine with a name in RUNS; prints its figures."""

import array
import contextlib
import json
import os
import re
import socket
import statistics
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

from watching import family, footprint

BUILD = Path(os.environ.get("RMTOOL_BUILD", "build")).resolve()
RMTOOL = str(BUILD / "rmtool")
SERVE = (RMTOOL, "serve")
STATIC = (str(BUILD / "bench/rmtool-serve-static"), RMTOOL, "serve")
GPUS, WARM_UP, WINDOW, SCRAPES = 8, 3, 20, 100_000
GENERATIONS = 25  # of jobs; the server looks for new ones once a second
PAGE = os.sysconf("SC_PAGE_SIZE")
PRESENT_AND_OF_A_FILE = 1 << 63 | 1 << 61  # in /proc/PID/pagemap; shared memory is a file too


def file_pages(process: Path) -> Iterator[tuple[str, str, int]]:
    with (process / "pagemap").open("rb", buffering=0) as entries:
        for line in (process / "maps").read_text().splitlines():
            span, _, offset, device, inode = line.split()[:5]
            start, end = (int(address, 16) // PAGE for address in span.split("-"))
            size = 8 * (end - start) if inode != "0" else 0
            for n, entry in enumerate(
                array.array("Q", os.pread(entries.fileno(), size, 8 * start))
            ):
                if entry & PRESENT_AND_OF_A_FILE == PRESENT_AND_OF_A_FILE:
                    yield device, inode, int(offset, 16) // PAGE + n


def rollup_mib(pid: int, *names: str) -> float:
    kibibytes = 0
    for process in family(pid):
        with contextlib.suppress(OSError):
            sizes = dict(re.findall(r"(\w+): +(\d+) kB", (process / "smaps_rollup").read_text()))
            kibibytes += sum(int(sizes.get(name, 0)) for name in names)
    return kibibytes / 1024


def unshared_mib(pid: int) -> float:
    """The family's PSS if no other process mapped its libraries, as in a container.

    Plain PSS falls with each stranger that does, such as this script and the simulator.
    """
    pages: set[tuple[str, str, int]] = set()
    for process in family(pid):
        with contextlib.suppress(OSError):
            pages.update(file_pages(process))
    return rollup_mib(pid, "Pss_Anon") + len(pages) * PAGE / 2**20


class Server:
    """It is scraped over one connection, as Prometheus does, by as plain a client as can be."""

    def __init__(self, pid: int, log: str) -> None:
        self.pid, self.log = pid, log
        self.port = int(log.rpartition(":")[2])
        self.socket = socket.create_connection(("127.0.0.1", self.port))
        self.room = bytearray(1 << 22)

    def reconnect(self) -> None:
        self.socket.close()
        self.socket = socket.create_connection(("127.0.0.1", self.port))

    def scrape(self) -> memoryview:
        view = memoryview(self.room)
        self.socket.sendall(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\n\r\n")
        size = self.socket.recv_into(view)
        head = re.match(rb"HTTP/1.1 200 .*?Content-Length: (\d+).*?\r\n\r\n", view[:size], re.S)
        if not head:
            sys.exit(f"the scrape failed: {bytes(view[:200])!r}")
        whole = head.end() + int(head[1])
        while size < whole:
            size += self.socket.recv_into(view[size:]) or sys.exit("the scrape was cut short")
        return view[head.end() : size]


@contextlib.contextmanager
def serving(*command: str) -> Iterator[Server]:
    words = [*command, "--listen=127.0.0.1:0"]
    with subprocess.Popen(words, stderr=subprocess.PIPE, text=True) as process:
        try:
            log = ""
            while "listening on" not in log:
                log += (process.stderr and process.stderr.readline()) or sys.exit(log)
            yield Server(process.pid, log)
        finally:
            process.terminate()


def fault(text: str) -> None:
    subprocess.run([RMTOOL, "sim", "fault", text], check=True)


def job_fault(job: int) -> str:
    process = f"gpu={job % GPUS},pid={4_100_000 + job},mib=100,util=9"
    return f"process:{process},cgroup=/slurm/uid_1000/job_{7000 + job}/step_0"


def job_faults(count: int) -> Iterator[str]:
    """Options of `sim run` for that many Slurm jobs on each GPU."""
    yield "--fault=no-processes"
    yield from (f"--fault={job_fault(job)}" for job in range(GPUS * count))


def idle_cost(*options: str) -> None:
    """With a scrape a second, which is fifteen times the usual rate."""
    with serving(*SERVE, *options) as server:
        time.sleep(WARM_UP)
        body = bytes(server.scrape())
        if body.count(b"\nrmtool_gpu_power_watts{") != GPUS or b"rmtool_job_" not in body:
            sys.exit("the server lacks readings or jobs")
        before, start = footprint(server.pid)[0], time.monotonic()
        for _ in range(WINDOW):
            time.sleep(1)
            server.scrape()
        after, mebibytes = footprint(server.pid)
        print("percent", 100 * (after - before) / (time.monotonic() - start))
        print("pss_mib", mebibytes)
        print("mib", unshared_mib(server.pid))


def all_gpu_lock_calls() -> int:
    return int(
        json.loads(subprocess.check_output([BUILD / "sim/rmtool-sim", "stats"]))[
            "all_gpu_lock_calls"
        ]
    )


def locks(*options: str) -> None:
    """Counts while nothing changes, and then starts one process on each GPU in turn."""
    fault("steady")
    with serving(*SERVE, *options) as server:
        time.sleep(WARM_UP)
        before, start = all_gpu_lock_calls(), time.monotonic()
        for _ in range(2 * WINDOW):
            time.sleep(1)
            server.scrape()
        print("calls", (all_gpu_lock_calls() - before) / (time.monotonic() - start))
        waits = []
        for job in range(GPUS, 2 * GPUS):
            time.sleep(0.37)
            fault(job_fault(job))
            start = time.monotonic()
            while b'slurm_job="%d"' % (7000 + job) not in bytes(server.scrape()):
                time.sleep(0.02)
            waits.append(time.monotonic() - start)
        print("seconds", max(waits))


def against_static(*options: str) -> None:
    """All on one core, since waking another takes longer than a scrape and hides the difference."""
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    with serving(*SERVE, *options) as live, serving(*STATIC, *options) as static:
        time.sleep(WARM_UP)
        times: dict[Server, list[float]] = {live: [], static: []}
        for _ in range(2000):
            for server, taken in times.items():
                start = time.perf_counter()
                server.scrape()
                taken.append(time.perf_counter() - start)
        if abs(len(live.scrape()) / len(static.scrape()) - 1) > 0.02:
            sys.exit("the two bodies differ in size")
        print("us", 1e6 * statistics.median(times[live]))
        print("ratio", statistics.median(times[live]) / statistics.median(times[static]))
        print("kib", len(live.scrape()) / 1024)


def endurance(*options: str) -> None:
    """Each generation of jobs must replace the last in the metrics, and then has its scrapes."""
    sizes, data = [], []
    with serving(*SERVE, *options) as server:
        for generation in range(1, GENERATIONS + 1):
            jobs = range(GPUS * generation, GPUS * (generation + 1))
            for job in jobs:
                fault(f"exit:pid={4_100_000 + job - GPUS}")
                fault(job_fault(job))
            wanted, patience = {b"%d" % (7000 + job) for job in jobs}, time.monotonic() + 30
            while set(re.findall(rb'slurm_job="(\d+)"', server.scrape())) != wanted:
                if time.monotonic() > patience:
                    sys.exit("the series do not follow the jobs")
                time.sleep(0.05)
            for scrape in range(SCRAPES // GENERATIONS):
                if scrape % 10 == 0:
                    server.reconnect()
                server.scrape()
            sizes.append(unshared_mib(server.pid))
            # The kernel may take libraries' pages back, which would hide a leak.
            data.append(rollup_mib(server.pid, "Pss_Anon", "Pss_Shmem"))
    print("growth_mib", statistics.median(data[-5:]) - statistics.median(data[:5]))
    print("mib", max(sizes))


def stop_beside_a_hang(*options: str) -> None:
    with serving(*SERVE, *options) as server:
        fault("hang:gpu=all")
        while bytes(server.scrape()).count(b'state="hung"') < GPUS:
            time.sleep(0.1)
        start = time.monotonic()
    print("seconds", time.monotonic() - start)


RUNS = {
    run.__name__: run for run in (idle_cost, locks, against_static, endurance, stop_beside_a_hang)
}

if __name__ == "__main__":
    RUNS[sys.argv[1]](*sys.argv[2:])
