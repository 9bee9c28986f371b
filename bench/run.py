#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Measure the project's speed targets on the simulator. Fails if one is missed.

Name some of MEASURES to run only those.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

import disk
import pushing
import serving
import tracing
import verdicts
import watching

BUILD = Path(os.environ.get("RMTOOL_BUILD", "build")).resolve()
RMTOOL = str(BUILD / "rmtool")
BENCH = str(BUILD / "bench/rmtool-bench")
TWELVE = (
    "power_mw,energy_counter_mj,graphics_clock_mhz,sm_clock_mhz,mem_clock_mhz,temperature_c,"
    "clocks_event_reasons,mem_used_bytes,mem_total_bytes,pcie_tx_kbps,pcie_rx_kbps,"
    "nvlink_active_links"
)
GPUS = 8
RELEASE = "3c2bedf"


@dataclass
class Figure:
    name: str
    value: float
    limit: float | None = None
    least: float | None = None


def output_of(*command: str) -> str:
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(f"{' '.join(command)} failed:\n{done.stderr}")
    return done.stdout


def simulated(*command: str, options: tuple[str, ...] = ()) -> tuple[str, dict[str, int]]:
    with tempfile.NamedTemporaryFile() as stats:
        text = output_of(RMTOOL, "sim", "run", f"--stats={stats.name}", *options, "--", *command)
        return text, json.loads(Path(stats.name).read_text())


def figures_in(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in map(str.split, text.splitlines())}


def build_released_bench(folder: Path) -> str:
    archive = subprocess.run(["git", "archive", RELEASE], stdout=subprocess.PIPE, check=True)
    subprocess.run(["tar", "-xC", folder], input=archive.stdout, check=True)
    output_of("meson", "setup", str(folder / "build"), str(folder))
    output_of("meson", "compile", "-C", str(folder / "build"), "rmtool-bench")
    return str(folder / "build/bench/rmtool-bench")


def page() -> Iterator[Figure]:
    """The same loop alternates between today's library and the released one."""
    with tempfile.TemporaryDirectory() as folder:
        programs = BENCH, build_released_bench(Path(folder))
        pairs = [[figures_in(simulated(bench, "page")[0]) for bench in programs] for _ in range(15)]
    figures = pairs[0][0]
    nanoseconds = statistics.median(ours["ns"] for ours, _ in pairs)
    ratio = statistics.median(ours["ns"] / theirs["ns"] for ours, theirs in pairs)
    yield Figure(f"page read of {figures['values']:.0f} values: ns", nanoseconds, 300)
    yield Figure(f"page read: times {RELEASE}, with {pairs[0][1]['values']:.0f} values", ratio, 1)
    yield Figure("page read: allocations", figures["allocations"], 0)
    yield Figure("page read: makes system calls", figures["makes_system_calls"], 0)


def sampling() -> Iterator[Figure]:
    """Counts the start too, spread over all ticks."""
    ticks = 100
    text, stats = simulated(
        *(RMTOOL, "sample", "all", "--interval=100ms", f"--count={ticks}", "--format=json"),
        f"--fields={TWELVE}",
    )
    rows = [json.loads(line) for line in text.splitlines()]
    times = [datetime.fromisoformat(row["time"].rstrip("Z")).timestamp() for row in rows[::GPUS]]
    lateness = max(time - times[0] - tick / 10 for tick, time in enumerate(times))
    name = "twelve fields at 10 Hz on 8 GPUs"
    yield Figure(f"{name}: ioctls per GPU and tick", stats["ioctls"] / GPUS / ticks, 4)
    yield Figure(f"{name}: NVML calls per GPU and tick", stats["nvml_calls"] / GPUS / ticks, 2)
    yield Figure(f"{name}: latest tick, ms", lateness * 1000, 20)
    yield Figure(f"{name}: gaps", sum(len(row.get("missing", ())) for row in rows), 0)


def listing() -> Iterator[Figure]:
    yield Figure("gpu list: GPUs opened", simulated(RMTOOL, "gpu", "list")[1]["gpu_opens"], 0)


def slow_starts() -> Iterator[Figure]:
    """Against a machine with one GPU, since NVML would start the other seven whatever -d says."""

    def info(machine: str) -> tuple[str, ...]:
        run = (RMTOOL, "sim", "run", f"--machine={machine}", "--fault=slow-start:ms=200")
        return (*run, "--", RMTOOL, "gpu", "info")

    figures = figures_in(
        output_of(BENCH, "runs", "15", *info("h100-x8"), ":::", *info("container"))
    )
    yield Figure("gpu info, one GPU that starts in 200 ms: ms", figures["ms_theirs"])
    yield Figure("gpu info, eight such GPUs: times that", figures["ms_ratio"], 1.5)


def health() -> Iterator[Figure]:
    runs = (BENCH, "runs", "--cold", "15", RMTOOL, "health", ":::", RMTOOL, "gpu", "info")
    for options in ("--machine=h100-x8",), ("--machine=rtx4090",), ("--driver=535.288.01",):
        figures = figures_in(simulated(*runs, options=options)[0])
        yield Figure(f"health, {options[0]}: ms", figures["ms_ours"])
        yield Figure(f"health, {options[0]}: times gpu info", figures["ms_ratio"], 1.5)


def smi_reports() -> Iterator[Figure]:
    for words, most in ((), 1.5), (("-q", "-x"), 3):
        runs = (BENCH, "runs", "--cold", "15", RMTOOL, "smi", *words, ":::", RMTOOL, "gpu", "info")
        figures = figures_in(simulated(*runs)[0])
        name = " ".join(("smi", *words))
        yield Figure(f"{name}: ms", figures["ms_ours"])
        yield Figure(f"{name}: times gpu info", figures["ms_ratio"], most)


def health_waits() -> Iterator[Figure]:
    seconds, failures = verdicts.crowd(RMTOOL, 100)
    yield Figure("100 health commands at once: seconds", seconds)
    yield Figure("100 health commands at once: not ok", failures, 0)
    status = verdicts.under_fault(RMTOOL, "driver-busy:ms=4000")[1]
    yield Figure("health behind a lock of 4 s: exit status", status, 0)
    seconds, status = verdicts.under_fault(RMTOOL, "hang:gpu=2,ticking")
    yield Figure("health beside a call that never returns: seconds", seconds, 30)
    yield Figure("health beside a call that never returns: exit status", status, least=15)


def start_up() -> Iterator[Figure]:
    empty = str(BUILD / "bench/empty")
    figures = figures_in(output_of(BENCH, "runs", "500", RMTOOL, "--version", ":::", empty))
    yield Figure("--version: times an empty program", figures["ms_ratio"], 2.5)


def one_shots() -> Iterator[Figure]:
    fields = "--fields=power_mw,temperature_c,gpu_utilization_percent"
    runs = (BENCH, "runs", "--cold", "9", RMTOOL, "gpu", "info", "-d", "0", fields, ":::", "true")
    sampler = '"$0" sample all -d 0 >/dev/null 2>&1 & sleep 1; "$@"; kill $!'
    for machine, limit in ("h100-x8", None), ("rtx4090", 2):
        alone, beside = (
            figures_in(simulated(*command, options=(f"--machine={machine}",))[0])["ms_ours"]
            for command in (runs, ("sh", "-c", sampler, RMTOOL, *runs))
        )
        yield Figure(f"one query on {machine}, beside a sampler: ms", beside)
        yield Figure(f"one query on {machine}, alone: times that", alone / beside, limit)


def submissions() -> Iterator[Figure]:
    figures = figures_in(simulated(BENCH, "submissions")[0])
    name = "a batch of 16 pushbuffers"
    yield Figure(f"{name}: ns", figures["ns_per_batch"])
    yield Figure(f"{name}: allocations", figures["allocations"], 0)
    yield Figure(f"{name}: makes system calls", figures["makes_system_calls"], 0)
    yield Figure(f"{name}: doorbells", figures["doorbells_per_batch"], 1)


def holder() -> Iterator[Figure]:
    """Each time is a ratio to --version in the same turn, which takes the host's load out."""
    script = """
        alloc="$0 mem alloc -d 0 --size=4K --type=system"
        handle=$($alloc --fields=handle --format=csv | tail -n 1)
        made=1
        for count in 100 10000; do
            while [ $((made += 1)) -le $count ]; do $alloc >/dev/null || exit; done
            "$1" runs 200 "$0" mem info -d 0 -h $handle ::: "$0" --version | sed s/^/info$count/
            "$1" runs 50 $alloc ::: "$0" --version | sed s/^/alloc$count/
        done
    """
    figures = figures_in(simulated("sh", "-c", script, RMTOOL, BENCH)[0])
    for command in "info", "alloc":
        few, many = (figures[f"{command}{count}ms_ratio"] for count in (100, 10000))
        yield Figure(f"mem {command} through a holder: times --version", few, 2)
        yield Figure(f"mem {command} among 10,000 objects: times among 100", many / few, 1.25)


def xid_log() -> Iterator[Figure]:
    """One line in 10,000 is an Xid. Both programs write to a pipe."""
    other = b"[%12.6f] IPv6: ADDRCONF(NETDEV_CHANGE): cali%011x: link becomes ready\n"
    block = b"".join(other % (line / 7, line * 7919) for line in range(9999))
    block += b"[ 1428.500000] NVRM: Xid (PCI:0000:9b:00): 31, pid=4242, name=python3, MMU Fault\n"
    with tempfile.NamedTemporaryFile() as log:
        log.writelines(block for _ in range(2**30 // len(block) + 1))
        log.flush()
        ours = ("sh", "-c", '"$0" xid list --log="$1" | cat', RMTOOL, log.name)
        theirs = ("sh", "-c", 'grep NVRM "$0" | cat', log.name)
        if output_of(*ours).count("page fault") != output_of(*theirs).count("\n"):
            sys.exit("xid list and grep disagree")
        figures = figures_in(output_of(BENCH, "runs", "5", *ours, ":::", *theirs))
    yield Figure("xid list on 1 GiB: ms", figures["ms_ours"])
    yield Figure("xid list on 1 GiB: times grep NVRM", figures["ms_ratio"], 3)


def process_lists() -> Iterator[Figure]:
    def listing_of(count: int) -> tuple[str, ...]:
        run = (RMTOOL, "sim", "run", "--machine=a100", f"--fault=processes:gpu=0,count={count}")
        return (*run, "--", RMTOOL, "process", "list")

    figures = figures_in(output_of(BENCH, "runs", "7", *listing_of(900), ":::", *listing_of(300)))
    yield Figure("process list, 300 processes: ms", figures["ms_theirs"])
    yield Figure("process list, 900 processes: times that", figures["ms_ratio"], 3.3)


def top() -> Iterator[Figure]:
    def footprint(*command: str) -> dict[str, float]:
        return figures_in(simulated(sys.executable, watching.__file__, *command)[0])

    ours = footprint(RMTOOL, "top", "--interval=1s")
    with watching.installed_nvitop() as nvitop:
        theirs = footprint(nvitop, "--monitor", "--interval=1") if nvitop else None
    for key, name in ("cpu_ms_per_second", "CPU ms a second"), ("mib", "MiB"):
        yield Figure(f"top on 8 GPUs: {name}", ours[key])
        if theirs:
            yield Figure(f"top on 8 GPUs: {name}, times nvitop's", ours[key] / theirs[key], 0.2)
    if not theirs:
        print("pip cannot install nvitop, so top is not compared with it.")


def cuda_tracing() -> Iterator[Figure]:
    """The times include the stand-in's own cost of making a callback."""
    costs = figures_in(simulated(BENCH, "tracing", "15", RMTOOL, options=("--machine=a100",))[0])
    for call in "event", "stream":
        added = costs[f"cudasw_{call}_ns_ours"] - costs[f"cudasw_{call}_ns_theirs"]
        yield Figure(f"cudasw run: ns added to creating or destroying, {call}s", added, 1000)
    yield Figure("cudasw run: a launch, over one untraced", costs["cudasw_launch_ns_ratio"], 1.03)
    short, long = (tracing.flood(RMTOOL, BENCH, seconds) for seconds in (2, 6))
    yield Figure("profile: records a second", long["launches_per_second"], least=200_000)
    yield Figure("profile: records missing from the trace", long["missing"], 0)
    for whose, name in ("rmtool", "parent_mib"), ("the program", "own_mib"):
        yield Figure(f"profile: MiB of {whose}", long[name])
        yield Figure(
            f"profile: MiB that {whose} gains from 2 s to 6 s", long[name] - short[name], 4
        )


def push_and_grpc() -> Iterator[Figure]:
    figures = figures_in(simulated(sys.executable, pushing.__file__)[0])
    for part in "otlp", "influx", "grpc":
        name = f"serve --{part}, 8 GPUs sent each second, adds"
        yield Figure(f"{name}: MiB", figures[f"{part}_mib"])
        yield Figure(f"{name}: % of a core", figures[f"{part}_percent"])


def served(name: str, *flags: str, jobs: int = 1, driver: str = "580.142") -> dict[str, float]:
    options = (f"--driver={driver}", *serving.job_faults(jobs))
    command = sys.executable, serving.__file__, name, *flags
    return figures_in(simulated(*command, options=options)[0])


def locks() -> Iterator[Figure]:
    for driver in "535.288.01", "580.142", "610.57.04":
        figures = served("locks", driver=driver)
        yield Figure(f"serve on {driver}: calls a second that lock all GPUs", figures["calls"], 2)
        yield Figure(f"serve on {driver}: most s to see a new process", figures["seconds"], 2)


def idle_server() -> Iterator[Figure]:
    for name, cost in (
        ("serve on 8 GPUs at 10 Hz", served("idle_cost")),
        ("serve on driver 535, with no page", served("idle_cost", driver="535.288.01")),
        ("serve without NVML", served("idle_cost", "--source=rm")),
        ("the same, ten times the jobs", served("idle_cost", "--source=rm", jobs=10)),
    ):
        yield Figure(f"{name}: MiB of PSS", cost["pss_mib"])
        yield Figure(f"{name}: MiB if it shares nothing", cost["mib"], 8)
        yield Figure(f"{name}: % of a core", cost["percent"], 1)


def exporter() -> Iterator[Figure]:
    for jobs in 1, 10:
        scrape = served("against_static", "--source=rm", jobs=jobs)
        name = f"scrape of {scrape['kib']:.0f} KiB, {GPUS * jobs} jobs"
        yield Figure(f"{name}: us", scrape["us"])
        yield Figure(f"{name}: times a static body", scrape["ratio"], 2)
    long_run = served("endurance", "--source=rm")
    yield Figure("100,000 scrapes while jobs change: most MiB", long_run["mib"], 8)
    yield Figure("100,000 scrapes while jobs change: MiB grown", long_run["growth_mib"], 0.25)
    yield Figure("SIGTERM beside hung GPUs: s", served("stop_beside_a_hang")["seconds"], 2)


def disk_speed() -> Iterator[Figure]:
    shares = []
    for workload, _, (share,) in disk.compare(""):
        shares.append(share)
        name = f"disk on PoCL, {workload}: share of memory"
        yield Figure(name, share, least=round(1 / workload.memory_over_peer, 3))
    yield Figure("disk on PoCL: geometric mean", statistics.geometric_mean(shares), least=0.67)


def disk_memory() -> Iterator[Figure]:
    """nbdkit keeps a buffer for each of its threads, whatever the plugin."""
    for size in 512, 5120:
        empty = disk.peak_mib(size, "null")
        yield Figure(f"nbdkit null, {size} MiB: MiB of host memory", empty)
        for backend, in_host in ("opencl", size), ("rm", 0):
            ours = disk.peak_mib(size, disk.PLUGIN, f"backend={backend}") - in_host - empty
            yield Figure(f"disk of {size} MiB on {backend}: MiB more", ours, 64 + size / 500)


MEASURES = (
    page,
    xid_log,
    sampling,
    listing,
    slow_starts,
    smi_reports,
    health,
    health_waits,
    start_up,
    one_shots,
    submissions,
    holder,
    process_lists,
    top,
    idle_server,
    locks,
    exporter,
    cuda_tracing,
    push_and_grpc,
    disk_speed,
    disk_memory,
)


def main() -> int:
    missed = 0
    print("Measured on the simulator, or where it says so on PoCL.")
    for measure in (m for m in MEASURES if len(sys.argv) == 1 or m.__name__ in sys.argv):
        for figure in measure():
            is_missed = figure.limit is not None and figure.value > figure.limit
            limit = "" if figure.limit is None else f"at most {figure.limit:g}"
            if figure.least is not None:
                is_missed, limit = figure.value < figure.least, f"at least {figure.least:g}"
            verdict = "MISSED" if is_missed else ""
            print(f"{figure.name:66}{figure.value:9.2f}  {limit:15}{verdict}".rstrip(), flush=True)
            missed += is_missed
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
