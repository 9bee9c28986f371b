# SPDX-License-Identifier: MIT
"""A driver that talks nonsense gets an error or a gap, and never a crash.

RMTOOL_GARBLE_SEEDS=N tries the first N seeds instead of one.
"""

import json
import os
import re
import select
from xml.etree import ElementTree

import pytest

from support.live_run import copy_text
from support.running import wait_until
from support.served import Served

SEEDS = range(int(os.environ.get("RMTOOL_GARBLE_SEEDS", "1")))
# Each seed takes the next machine, driver and share. Their counts have no common factor.
MACHINES = ["a100", "a100-mig", "vgpu-host", "rtx4090", "b200", "gb10", "t4", "h100-x8"]
DRIVERS = ["580.142", "535.288.01", "595.45.04", "550.163.01", "570.211.01", "610.10", "470.10"]
PERCENTS = [10, 30, 3]
EXIT_STATUSES = {0, 1, 2, 3, 4, 6, 9, 15}
CRASH = re.compile(r"died|ended early|Sanitizer|runtime error|Assertion|\(null\)")

READS = [
    *(f"{line} --fields=all --format=json" for line in ("gpu list", "gpu info", "process list")),
    "gpu info --source=nvml",
    "gpu info --source=rm --format=prometheus",
    "gpu topology",
    "nvlink list",
    "mig list",
    "smi mig -lgip -lgipp -lgi -lcip -lci",
    "smi",
    "smi -q",
    "smi -q -x",
    "smi -q -d POWER,CLOCK,UTILIZATION,ACCOUNTING",
    "smi --version",
    "smi dmon -s pucvmet -c 1",
    "smi pmon -c 1",
    "smi nvlink -s",
    "smi nvlink -e",
    "smi topo -p2p r",
    "smi --query-supported-clocks=mem,gr",
    "smi --query-remapped-rows=remapped_rows.pending,remapped_rows.histogram.max",
    "smi --query-retired-pages=retired_pages.address",
    "smi --query-accounted-apps=pid,time",
    "sample all --count=2 --interval=50ms --format=influx",
    "sample engine --count=1 --format=csv",
    "engine list",
    "engine info -d 0 -e gr --format=json",
    "engine info -d 0 -e ce",
    "mem stats",
    "health --format=json",
    "process list --source=nvml",
    "smi -L",
    "smi --query-gpu=name,uuid,pstate,compute_mode,memory.used,power.draw --format=csv",
    "smi --query-compute-apps=pid,used_memory --format=csv",
    "smi topo -m",
    "gsp firmware",
    "gsp wpr",
    "gsp rpc-stats --format=json",
    "gsp rpc-stats --profiler --interval=50ms --count=1",
    "vgpu list --fields=all --format=json",
    "vgpu info",
    "energy -- true",
]
# Each runs after a sound set-up, which gives them memory `$a` and a channel `$c`.
DRIVES = [
    "mem alloc -d 0 --size=1M",
    "mem alloc -d 0 --size=8K --type=system",
    "mem map -d 0 -h $a",
    "mem pin -d 0 -h $a",
    "mem info -d 0 -h $a",
    "mem write -d 0 -h $a --file=work.bin",
    "mem read -d 0 -h $a --file=out.bin",
    "mem list -d 0",
    "channel create -d 0 -e ce",
    "channel create -d 0 -e gr -t compute",
    "channel submit -d 0 -c $c --pushbuf=work.bin --no-wait",
    "channel status -d 0 -c $c",
    "channel list -d 0",
    "engine config -d 0 -e ce -c $c --timeslice=2ms",
    "engine stop -d 0 -e ce -c $c",
    "context list -d 0",
    "context info -d 0 -c 0",
    "nv2080 class list -d 0",
    "nv2080 method call -d 0 -m NV2080_CTRL_CMD_GPU_GET_ENGINES",
    "nv2080 method call -d 0 -m NV2080_CTRL_CMD_GPU_GET_NAME_STRING",
    "nv2080 event subscribe -d 0 -c 0x2080 -e 37",
    "resserve reservation create --gpu=0 --engine=ce --size=2 --memory=2M",
    "resman client list",
    "resman heap info -d 0",
    "channel destroy -d 0 -c $c",
    "mem free -d 0 -h $a",
    "resserve stop",
]

pytestmark = [pytest.mark.every_case, pytest.mark.parametrize("seed", SEEDS)]


def machine_of(seed, drivers=DRIVERS):
    machine, driver = MACHINES[seed % len(MACHINES)], drivers[seed % len(drivers)]
    return {"machine": machine, "driver": driver, "admin": seed % 5 != 4}


def garbling(seed, step=0):
    return f"garble:percent={PERCENTS[(seed + step) % len(PERCENTS)]},seed={100 * seed + step}"


def check_command(run, line):
    result = run.attempt(line)
    assert result.status in EXIT_STATUSES and not CRASH.search(result.err), (line, result.err)
    assert result.status == 0 or result.messages or result.out, line
    if result.out.startswith('{"schema"'):
        json.loads(result.out)
    if result.out.startswith("<?xml"):
        ElementTree.fromstring(result.out)


def await_more_calls(run, count, meanwhile):
    def calls():
        meanwhile()
        stats = run.stats()
        return stats["ioctls"] + stats["nvml_calls"]

    start = calls()
    wait_until(lambda: calls() > start + count)


def test_the_fault_changes_what_each_source_tells(rmtool, seed):
    for source in ("rm", "nvml"):
        line = f"gpu info --source={source} --fields=mem_total_bytes,temperature_c,serial"
        sound = rmtool(line, machine="a100", faults=["steady"])
        garbled = rmtool(line, machine="a100", faults=["steady", f"garble:percent=60,seed={seed}"])
        assert sound.status == 0
        assert sound.out != garbled.out


def test_reads(live, seed):
    run = live(**machine_of(seed))
    for step, line in enumerate(READS):
        run.fault(garbling(seed, step))
        check_command(run, line)


def test_driving(live, seed):
    run = live(**machine_of(seed, DRIVERS[:5]))
    run.assemble(copy_text(0x100000, 0x101000, 4096))
    memory = run.attempt("mem alloc -d 0 --size=8K --fields=handle --format=json")
    handle = memory.rows[0]["handle"] if memory.status == 0 else "1"
    run.attempt("channel create -d 0 -e ce")
    for step, line in enumerate(DRIVES):
        run.fault(garbling(seed, step))
        check_command(run, line.replace("$a", handle).replace("$c", "0"))


def test_the_server(live, seed):
    run = live(**machine_of(seed))
    server = Served(run, "--interval=50ms --dcgm-names")
    run.fault(garbling(seed, 1))
    await_more_calls(run, 20, server.metrics)
    for path in ("gpu/info", "health", "process/list"):
        assert not CRASH.search(json.dumps(server.request(f"/v1/{path}").json))
    assert server.stop().status == 0
    assert not CRASH.search(server.log), server.log


def test_top(live, seed):
    run = live(**machine_of(seed))
    keyboard, terminal = os.openpty()
    screen = bytearray()

    def watch():
        while select.select([keyboard], [], [], 0)[0]:
            screen.extend(os.read(keyboard, 1 << 16))
        return b"quit" in screen

    settings = "TERM=xterm LINES=40 COLUMNS=120"
    command = f"{settings} exec rmtool top --interval=100ms <>{os.ttyname(terminal)} >&0"
    top = run.start_program(["bash", "-c", command])
    wait_until(watch)
    run.fault(garbling(seed, 1))
    await_more_calls(run, 20, watch)
    os.write(keyboard, b"q")
    result = run.finish(top)
    os.close(keyboard)
    os.close(terminal)
    assert result.status in EXIT_STATUSES
    assert not CRASH.search(result.err + screen.decode(errors="replace"))
