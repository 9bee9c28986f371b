# SPDX-License-Identifier: MIT
"""The Drive commands from end to end, as the specification and the manual give them."""

import csv
import io
import random
import re
import time
from pathlib import Path

import pytest
import table_files

from support.consumers import checked_metrics
from support.live_run import copy_text
from support.running import wait_until

CAP_SYS_ADMIN = 21
DRIVERS = [facts["tag"] for facts in table_files.load() if not facts.get("partial")]
# The copy and compute classes that each must end up with.
CLASS_SETS = {
    ("t4", "535.288.01"): ("TURING_DMA_COPY_A", "TURING_COMPUTE_A"),
    ("a100", "550.163.01"): ("AMPERE_DMA_COPY_A", "AMPERE_COMPUTE_A"),
    ("rtx4090", "565.77"): ("AMPERE_DMA_COPY_B", "ADA_COMPUTE_A"),
    ("b200", "570.211.01"): ("BLACKWELL_DMA_COPY_A", "BLACKWELL_COMPUTE_A"),
    ("rtx5090", "595.45.04"): ("BLACKWELL_DMA_COPY_B", "BLACKWELL_COMPUTE_B"),
} | {("h100-x8", driver): ("HOPPER_DMA_COPY_A", "HOPPER_COMPUTE_A") for driver in DRIVERS}
READS = (
    "mem list -d 0",
    "channel list -d 0",
    "context list -d 0",
    "nv2080 class list -d 0",
    "nv2080 method list -d 0 -c 0x2080",
    "resman heap info -d 0",
    "resman client list",
)


@pytest.mark.parametrize(("machine", "driver"), CLASS_SETS)
def test_copies_run_wait_and_fault(live, machine, driver):
    run = live(machine, driver=driver)
    data = random.Random(1).randbytes(70_000)
    source = run.alloc(len(data), at=0x100000, content=data)
    run.alloc("2M", "video", at=0x200000)
    target = run.alloc(len(data), at=0x7F_0000_1000)
    work = run.assemble(
        copy_text(0x200000, 0x100000, len(data)) + copy_text(0x7F_0000_1000, 0x200000, len(data))
    )
    copier, victim, computer = run.channel(), run.channel(), run.channel("gr")
    classes = [run.status_of(channel)["classes"] for channel in (copier, computer)]
    assert classes == [[name] for name in CLASS_SETS[machine, driver]]
    assert run.row(f"channel submit -d 0 -c {copier} --pushbuf={work}")["state"] == "idle"
    assert run.read(target) == data

    run(f"mem write -d 0 -h {source} --file={run.write('in.bin', data[::-1])}")
    run(f"engine stop -d 0 -e ce -c {copier}")
    run(f"channel submit -d 0 -c {copier} --pushbuf={work} --no-wait")

    run("nv2080 event subscribe -d 0 -e RC_ERROR")
    bad = run.assemble(copy_text(0x900000, 0x100000, 4), "bad.bin")
    failed = run(f"channel submit -d 0 -c {victim} --pushbuf={bad} --format=json", 1)
    assert [(row["state"], row["xid"]) for row in failed.rows] == [("error", 31)]
    assert "not mapped" in failed.err
    assert run.row("nv2080 event wait -d 0 -e 37")["xid"] == 31
    run.refused(f"channel submit -d 0 -c {victim} --pushbuf={work}", 1, "Xid 31", "destroy")

    assert (run.status_of(copier)["state"], run.read(target)) == ("pending", data)
    run(f"engine start -d 0 -e ce -c {copier}")
    wait_until(lambda: run.status_of(copier)["state"] == "idle")
    assert run.read(target) == data[::-1]

    inline = "compute.LINE_LENGTH_IN 4 1 0 0x100000\ncompute.LAUNCH_DMA DST_MEMORY_LAYOUT=PITCH\n"
    run.assemble(inline + "same compute.LOAD_INLINE_DATA 0x64636261")
    run(f"channel submit -d 0 -c {computer} --pushbuf={work}")
    assert run.read(source, "--size=4") == b"abcd"
    assert run.stats()["unordered_doorbells"] == 0
    run("resserve stop")
    run.await_nothing_left()


@pytest.mark.parametrize(("machine", "rings_again"), [("a100", True), ("b200", False)])
def test_before_hopper_a_wait_rings_again_for_unfinished_work(live, machine, rings_again):
    run = live(machine)
    flag = run.alloc(at=0x100000)
    acquire = "host.SEM_ADDR_LO 0x100000 0 1 0 OPERATION=ACQUIRE"
    submit = f"channel submit -d 0 -c {run.channel()} --pushbuf={run.assemble(acquire)}"
    waiter = run.start(submit)
    wait_until(lambda: run.stats()["doorbells"] > (2 if rings_again else 0))
    time.sleep(0.5)
    # The pauses grow, so there are few.
    assert run.stats()["doorbells"] <= (20 if rings_again else 1)
    run(f"mem write -d 0 -h {flag} --file={run.write('one.bin', bytes([1, 0, 0, 0]))}")
    assert run.finish(waiter).status == 0


def test_turings_doorbell_serves_where_amperes_is_refused(live):
    run = live(faults=["rm-error:call=AMPERE_USERMODE_A,code=NV_ERR_INVALID_CLASS"])
    assert all(row["verified"] for row in run.rows("mem bandwidth -d 0 --size=1M"))


def test_under_gvisor_memory_works_and_the_rest_names_the_missing_capability(live):
    run = live("gvisor")
    handle = run.alloc(type="video", content="kept")
    assert run.read(handle, "--size=4") == b"kept"
    for line in f"mem map -d 0 -h {handle}", "channel create -d 0 -e ce", "mem bandwidth -d 0":
        assert "graphics driver capability" in run(line, 4).messages[-1]
    run("resserve stop")
    run.await_nothing_left()


def test_page_entries_are_a_gap_where_only_the_drivers_tests_may_ask(live):
    run = live(driver="610.57.04")
    run.alloc(at=0x100000)
    row = run.row("context info -d 0")
    assert (row["gpu_va"], row["missing"]["pte_valid"]) == ("0x100000", "not_supported")


def test_every_format_holds_the_rows(live, influx):
    run = live("h100-x8")
    handle = run.alloc(at=0x100000)
    run.alloc(type="video")
    run("resserve reservation create --gpu=0 --size=2 --memory=1M --ttl=1000s --owner='a \"b\", c'")
    run("nv2080 event subscribe -d 0 -e SW")
    lines = (
        *READS,
        f"mem info -d 0 -h {handle}",
        f"mem pin -d 0 -h {handle}",
        f"mem read -d 0 -h {handle} --file=out.bin",
        "mem bandwidth -d 0 --size=4K --count=1",
        "engine config -d 0 -c 0",
        f"channel submit -d 0 -c 0 --pushbuf={run.assemble('host.NOP 0')}",
        "context info -d 0",
        "nv2080 method call -d 0 -m GPU_GET_NAME_STRING",
        "nv2080 event list -d 0",
        "resserve status",
        "resserve reservation list",
        "resman resource list -c 0",
    )
    metrics = {}
    for line in lines:
        rows = run.rows(line)
        table = list(csv.DictReader(io.StringIO(run(f"{line} --format=csv").out)))
        assert len(table) == len(rows) > 0, line
        assert list(table[0]) == [name for name in rows[0] if name not in ("missing", "sources")]
        assert run(line).out.count("\n") > len(rows)
        points = run(f"{line} --format=influx").out
        subject = re.match(r"\w+", points)[0]
        if subject in metrics:
            influx.query(f"DROP MEASUREMENT {subject}")
        influx.write(points)
        assert len(influx.query(f"SELECT * FROM {subject}")) == len(rows), line
        metrics[subject] = checked_metrics(run(f"{line} --format=prometheus").out)
        assert metrics[subject], line
    sizes = [value for name, _, value in metrics["rmtool_reservation"] if "memory_bytes" in name]
    assert sizes == [1 << 20]


@pytest.mark.parametrize("line", READS)
def test_a_read_is_recorded_and_replayed(rmtool, tmp_path, line):
    line, file = f"{line} --format=csv", tmp_path / "read.rmrec"
    recorded = rmtool(f"record -o {file} -- rmtool {line}")
    assert (recorded.status, recorded.messages) == (0, [])
    assert recorded.out.count("\n") > 1
    replayed = rmtool.on_host(f"sim run --replay={file} -- rmtool {line}")
    assert (replayed.status, replayed.out, replayed.messages) == (0, recorded.out, [])


def test_other_processes_are_listed_as_such(live):
    run = live("h100-x8")
    handle = run.alloc("1M", "video")
    run.channel()
    for noun in "mem", "channel", "context", "resman client":
        ours, *others = run.rows(f"{noun} list -d 0")
        assert (ours["ours"], ours["pid"]) == (True, *run.holders())
        assert others
        assert all(not row["ours"] and row["pid"] != ours["pid"] for row in others)
    ours, other = run.rows("mem list -d 0")[:2]
    assert (ours["handle"], other["handle"]) == (handle, None)
    assert other["size_bytes"] > 1 << 30


def test_the_tree_of_handles_is_all_that_the_driver_has(live):
    run = live()
    run.alloc(at=0x100000)
    run.alloc(type="video")
    run.channel()
    run.channel("gr")
    run("nv2080 event subscribe -d 0 -e SW")
    (client,) = run.ours("resman client list")
    root, *rest = rows = run.rows(f"resman resource list -c {client['client']}")
    depths = {row["handle"]: row["depth"] for row in rows}
    assert root["handle"] == client["handle"]
    assert all(depths[row["parent"]] == row["depth"] - 1 for row in rest)
    assert len(depths) == len(rows) == run.held()["objects_left"]
    run.refused("resman resource list -c 7", 6, "no client 7")


def test_an_administrator_gets_no_privileged_channel(live):
    capabilities = re.search(r"CapEff:\s*(\w+)", Path("/proc/self/status").read_text())[1]
    if not int(capabilities, 16) >> CAP_SYS_ADMIN & 1:
        pytest.skip("needs CAP_SYS_ADMIN, to see it set aside")
    run = live(admin=True)
    run("engine allocate -d 0 -e gr -c 2")
    run("resserve reservation create --gpu=0 --engine=ce")
    assert (len(run.ours("channel list -d 0")), run.stats()["privileged_channels"]) == (3, 0)
    # The privilege itself is kept.
    handle = run.alloc(type="video")
    trace = run.attempt(f"nv2080 method call -d 0 -m GET_SURFACE_PHYS_ATTR --handle={handle}").err
    assert "INSUFFICIENT_PERMISSIONS" not in trace


@pytest.mark.parametrize(
    ("machine", "phrase"),
    [
        ({"machine": "a100-mig"}, "MIG is on"),
        ({"faults": ["confidential"]}, "confidential computing is on"),
        ({"faults": ["confidential:protected-pcie"]}, "confidential computing is on (protected"),
        ({"driver": "999.10"}, "--untested-driver"),
        ({"driver": "615.71.09"}, "--untested-driver"),
        ({"driver": "525.60.13"}, "needs driver 535"),
    ],
)
def test_what_cannot_be_driven_is_explained(live, machine, phrase):
    run = live(**machine)
    for line in (
        "mem alloc -d 0 --size=1M",
        "mem alloc -d 0 --size=1M --type=system",
        "mem bandwidth -d 0",
        "channel create -d 0 -e ce",
        "engine allocate -d 0 -e gr -c 2",
        "resserve reservation create --gpu=0 --size=1",
    ):
        result = run(line, 3)
        assert phrase in result.messages[-1]
    if "MIG" in phrase or "confidential" in phrase:
        for line in READS:
            run(line)
    run.await_nothing_left()


def test_an_untested_driver_is_driven_only_by_commands_that_say_so(live):
    run = live(driver="615.71.09")
    assert run.rows("mem bandwidth -d 0 --size=1M --untested-driver")[0]["verified"]
    run("mem alloc -d 0 --size=4K --untested-driver")
    run.refused("mem alloc -d 0 --size=4K", 3, "--untested-driver")


def test_a_gpu_without_video_memory_copies_in_system_memory(live):
    run = live("gb10")
    run.refused("mem alloc -d 0 --size=1M", 3, "no video memory")
    run.alloc(at=0x100000, content=b"shared")
    target = run.alloc(at=0x200000)
    work = run.assemble(copy_text(0x200000, 0x100000, 6))
    run(f"channel submit -d 0 -c {run.channel()} --pushbuf={work}")
    assert run.read(target, "--size=6") == b"shared"
    assert run.row("resman heap info -d 0")["total_bytes"] is None


def test_a_read_leaves_a_gpu_asleep_and_a_change_wakes_it(live):
    run = live("laptop")
    assert "--wake" in run("mem list").err
    assert run.stats()["gpu_opens"] == 0
    handle = run.alloc()
    assert [row["handle"] for row in run.ours("mem list")] == [handle]


def test_a_change_never_guesses_among_gpus(live):
    run = live("h100-x8")
    for line in "mem alloc --size=4K", "channel create -e ce", "mem alloc -d 0,1 --size=4K":
        run.refused(line, 2, "--device")
    run.refused("resserve reservation create --size=1", 2, "--gpu")
    assert run.stats()["gpu_opens"] == 0


def test_a_lost_gpu_is_reported_and_its_objects_can_be_freed(live):
    run = live()
    handle, channel = run.alloc(at=0x100000), run.channel()
    run.fault("lost:gpu=0")
    run("mem alloc -d 0 --size=4K", 15)
    work = run.assemble("host.NOP 0")
    run(f"channel submit -d 0 -c {channel} --pushbuf={work} --timeout=20ms", 15)
    run(f"channel destroy -d 0 -c {channel}")
    run(f"mem free -d 0 -h {handle}")
    run.await_nothing_left()


@pytest.mark.parametrize(
    "part",
    [
        "copies",
        "copy_bounds",
        "long_copy",
        "batches",
        "physical_copies",
        "reservations",
        "controls",
        "events",
    ],
)
def test_the_library_keeps_its_promises(rmtool, build, part):
    result = rmtool.program([build / "tests/programs/drive-probe", part], machine="a100")
    assert (result.status, result.err) == (0, "")
    assert ("gpuNameString.ascii=NVIDIA A100" in result.out) == (part == "controls")
