# SPDX-License-Identifier: MIT
"""Memory, mappings and channels: their rules, and what is refused."""

import os
import random
import signal
import struct

import pytest

from support.live_run import copy_text
from support.running import wait_until

MIB = 1 << 20


@pytest.mark.parametrize("type", ["video", "system"])
def test_bytes_come_back_from_any_offset_and_new_memory_is_blank(live, type):
    run = live("t4")
    size, data = 9 * MIB + 3, random.Random(2).randbytes(5 * MIB + 1)
    keeper = run.alloc()
    for _ in range(2):
        handle = run.alloc(size, type)
        assert run.read(handle) == bytes(size)
        run(f"mem write -d 0 -h {handle} --file={run.write('in.bin', data)} --offset=4194299")
        assert run.read(handle) == (bytes(4194299) + data).ljust(size, b"\0")
        assert run.read(handle, "--offset=4194301 --size=7") == data[2:9]
        run(f"mem free -d 0 -h {handle}")
    piped = f"printf pipe | rmtool mem write -d 0 -h {keeper} -f - >/dev/null\n"
    assert run.shell(piped + f"rmtool mem read -d 0 -h {keeper} -s 4 -f -").out == "pipe"
    assert run.held()["cpu_mappings"] == 0


def test_a_transfer_that_does_not_fit_touches_nothing(live):
    run = live()
    handle = run.alloc(8, content=b"original")
    on = f"-d 0 -h {handle}"
    run.refused(f"mem write {on} --file={run.write('long', b'123456789')}", 2, "do not fit")
    run.refused(f"mem write {on} --file={run.write('short', b'12')} --offset=7", 2, "do not fit")
    run.refused(f"mem write {on} --file={run.write('empty', b'')}", 2, "empty")
    run.refused(f"mem write {on} --file=absent", 6, "absent")
    run.refused(f"mem write {on} --file=.", 2, "directory")
    for range_ in "--size=9", "--offset=9", "--offset=0xffffffffffffffff --size=2":
        run(f"mem read {on} --file=long {range_}", 2)
    run.refused(f"mem read {on} --file=/dev/full", 1, "No space")
    assert run.read(handle) == b"original"
    assert [path.read_bytes() for path in run.folder.glob("long*")] == [b"123456789"]


def test_memory_maps_at_any_page_and_the_tables_agree(live):
    run = live()
    places = {
        run.alloc("4K", at=0x101000): ("0x101000", 4096, "system"),
        run.alloc("5K", "video", at=0x102000): ("0x102000", 4096, "video"),
        run.alloc("4M", "video", at=0x400000): ("0x400000", 2 * MIB, "video"),
        run.alloc("4M", "video", at=0x801000): ("0x801000", 4096, "video"),
        run.alloc("3M", "video", at=0x1000000): ("0x1000000", 4096, "video"),
    }
    rows = run.rows("context info -d 0 -c 0")
    assert all(row["pte_valid"] for row in rows)
    fields = "gpu_va", "pte_page_size_bytes", "pte_aperture"
    assert {row["handle"]: tuple(map(row.get, fields)) for row in rows} == places
    assert int(run.row(f"mem map -d 0 -h {run.alloc()}")["gpu_va"], 16) >= 4608 * MIB


def test_a_bad_address_is_explained(live):
    run = live()
    first, second = run.alloc("8K", at=0x200000), run.alloc("8K")
    before = run.held()
    for address, status, phrase in (
        (0x100800, 2, "multiple of 4 KiB"),
        (0xFF000, 2, "leave the address space"),
        ((1 << 49) - 4096, 2, "leave the address space"),
        ((1 << 64) - 4096, 2, "leave the address space"),
        ((1 << 32) - 4096, 2, "firmware"),
        (0x1FF000, 1, f"overlap memory {first}"),
        (0x201000, 1, f"overlap memory {first}"),
        (0, 2, "--gpu-va"),
    ):
        run.refused(f"mem map -d 0 -h {second} --gpu-va={address}", status, phrase)
    run.refused(f"mem map -d 0 -h {first}", 1, "already mapped")
    run.refused(f"mem unmap -d 0 -h {second}", 1, "not mapped")
    assert run.held() == before
    run(f"mem unmap -d 0 -h {first}")
    run(f"mem map -d 0 -h {second} --gpu-va=0x201000")


def test_a_size_that_is_not_there_is_refused(live):
    run = live("t4")
    run.refused("mem alloc -d 0 --size=96G", 1, "96", "video memory is free", "NV_ERR_NO_MEMORY")
    run.refused("mem alloc -d 0 --size=200T --type=system", 1, "system memory is free")
    run.await_nothing_left()


@pytest.mark.parametrize("driver", ["535.288.01", "580.142"])
def test_system_memory_is_asked_for_on_the_gpus_node_and_then_on_any(live, driver):
    run = live("h100-x8", driver=driver)
    assert run.row("mem alloc -d 0 --size=4K --type=system")["numa_node"] == 0
    run.fault("rm-error:call=NV01_MEMORY_SYSTEM,code=NV_ERR_NO_MEMORY")
    trace = run("mem alloc -d 0 --size=4K --type=system --trace", 1).err
    assert trace.count("NV_ESC_RM_ALLOC NV01_MEMORY_SYSTEM") == 2


def test_the_heap_and_the_totals_follow_our_memory(live):
    run = live()
    before = run.row("resman heap info -d 0")
    run.alloc("64M", "video")
    run.alloc("8K")
    after, stats = run.row("resman heap info -d 0"), run.row("mem stats -d 0")
    assert before["free_bytes"] - after["free_bytes"] == after["held_bytes"] == 64 * MIB
    assert (stats["held_video_bytes"], stats["held_system_bytes"]) == (64 * MIB, 8192)


def test_what_is_pinned_or_under_work_is_not_freed(live):
    run = live()
    pinned, mapped, loose = run.alloc(), run.alloc(at=0x100000), run.alloc()
    assert run.row(f"mem pin -d 0 -h {pinned}")["resident"] is True
    run.refused(f"mem free -d 0 -h {pinned}", 1, "pinned")
    run(f"mem unpin -d 0 -h {pinned}")
    run(f"mem free -d 0 -h {pinned}")
    run.refused(f"mem free -d 0 -h {pinned}", 6, "no memory")

    channel = run.channel()
    work = run.assemble("host.SEM_ADDR_LO 0x100000 0 7 0 OPERATION=ACQUIRE")
    assert run.row(f"channel submit -d 0 -c {channel} -p {work} --no-wait")["state"] == "busy"
    for verb in "free", "unmap":
        run.refused(f"mem {verb} -d 0 -h {mapped}", 1, f"channel {channel} has work")
    run(f"mem free -d 0 -h {loose}")
    run(f"mem write -d 0 -h {mapped} --file={run.write('seven', struct.pack('<I', 7))}")
    wait_until(lambda: run.status_of(channel)["state"] == "idle")
    run(f"mem free -d 0 -h {mapped}")


def test_bandwidth_is_verified_and_shows_progress(live):
    run = live()
    result = run("mem bandwidth -d 0 --size=1000001 --count=4 --format=json")
    assert [row["direction"] for row in result.rows] == ["to_gpu", "within_gpu", "from_gpu"]
    assert all(row["verified"] and row["size_bytes"] == 1000001 for row in result.rows)
    assert all(row["best_bytes_per_second"] >= row["mean_bytes_per_second"] for row in result.rows)
    assert "within_gpu" in result.err
    assert "100 %" in result.err
    run.await_nothing_left()


def test_bandwidth_notices_one_changed_byte(rmtool, build):
    result = rmtool.program([build / "tests/programs/bandwidth-probe"], machine="a100")
    assert result.out == "the copied data came back changed, first at byte 4096\n"


def test_bandwidth_shares_the_holder_and_cleans_up_after_ctrl_c(live):
    run = live()
    run.channel()
    before = run.held()
    endless = run.start("mem bandwidth -d 0 --size=64K --count=1000000")
    wait_until(lambda: any(row["type"] == "video" for row in run.rows("context info -d 0")))
    os.kill(endless, signal.SIGINT)
    assert run.finish(endless).status == -signal.SIGINT
    wait_until(lambda: run.held() == before)


def test_channels_are_numbered_and_configured(live):
    run = live("h100-x8")
    assert [row["channel"] for row in run.rows("engine allocate -d 0 -e gr -c 3")] == [0, 1, 2]
    run("channel destroy -d 0 -c 2")
    assert run.row("channel create -d 0 -e ce3")["instance"] == 3
    assert run.row("channel create -d 0 -t copy")["channel"] == 4
    assert run.row("channel create -d 1 -t compute")["channel"] == 0
    run("engine config -d 0 -e gr -c 1 --timeslice=5ms")
    assert run.row("engine config -d 0 -c 1")["timeslice_us"] == 5000
    assert run.row("engine config -d 0 -c 0")["timeslice_us"] != 5000
    run("engine stop -d 0 -e gr -c 1")
    assert [row["started"] for row in run.ours("channel list -d 0")] == [True, False, True, True]
    run.refused("channel status -d 0 -c 2", 6, "no channel 2")
    run.refused("engine stop -d 0 -e ce -c 0", 2, "is on gr0")
    run.refused("channel create -d 0 -e gr -t copy", 2, "compute")
    run.refused("channel create -d 0 -e ce19", 6, "no engine ce19")
    run.refused("channel create -d 0 -e nvdec", 3, "gr and ce")
    run.refused("context info -d 0 -c 1", 6, "no context 1")


def test_a_bad_header_ends_only_its_channel(live):
    run = live()
    victim, other = run.channel(), run.channel()
    bad, good = run.assemble("words 0xc0000000", "bad.bin"), run.assemble("host.NOP 0")
    assert run.row(f"channel submit -d 0 -c {victim} -p {bad}", 1)["xid"] == 32
    assert run.row(f"channel submit -d 0 -c {other} -p {good}")["completed"] == 1


def test_work_cannot_rewrite_the_checked_pushbuffers(live):
    run = live()
    run.alloc(at=0x100000)
    channel = run.channel()
    (commands,) = [row for row in run.rows("context info -d 0") if row["pte_read_only"]]
    work = run.assemble(copy_text(commands["gpu_va"], 0x100000, 4))
    assert run.row(f"channel submit -d 0 -c {channel} -p {work}", 1)["xid"] == 31


def test_the_ring_and_the_pushbuffers_wrap(live):
    """Each submission adds one to a counter, so none may be lost or run twice."""
    run = live("b200")
    add = "host.SEM_ADDR_LO 0x100000 0 1 0 OPERATION=REDUCTION|REDUCTION=IADD\n"
    run.assemble(add, "small.bin")
    padding = {"third.bin": 90_000, "whole.bin": 262_144 - 6}
    for name, count in padding.items():
        run.write(name, bytes(4 * count) + (run.folder / "small.bin").read_bytes())
    files = ["small.bin"] * 600 + ["third.bin"] * 4 + ["whole.bin"] * 2
    random.Random(3).shuffle(files)
    run.script(
        [
            "counter = mem alloc -d 0 --size=4 --type=system",
            "mem map -d 0 -h $counter --gpu-va=0x100000",
            "channel create -d 0 -e ce",
            *(f"channel submit -d 0 -c 0 -p {name} --no-wait --timeout=60s" for name in files),
            "channel submit -d 0 -c 0 -p small.bin --timeout=60s",
            "mem read -d 0 -h $counter --file=out.bin",
        ]
    )
    assert struct.unpack("<I", (run.folder / "out.bin").read_bytes()) == (len(files) + 1,)


def test_a_full_ring_refuses_more_until_it_runs(live):
    run = live()
    channel, work = run.channel(), run.write("big.bin", bytes(400_000))
    submit = f"channel submit -d 0 -c {channel} -p {work}"
    run(f"engine stop -d 0 -c {channel}")
    run(f"{submit} --no-wait")
    late = run(f"{submit} --timeout=10ms --format=json", 1)
    assert (late.rows[0]["state"], "stopped" in late.err) == ("pending", True)
    run.refused(f"{submit} --no-wait", 1, "full", "stopped")
    waiting = run.start(f"{submit} --timeout=60s")
    run(f"engine start -d 0 -c {channel}")
    assert run.finish(waiting).status == 0
    assert run.status_of(channel)["completed"] == 3


@pytest.mark.parametrize(
    "line",
    [
        "mem alloc -d 0",
        "mem alloc -d 0 --size=0",
        "mem alloc -d 0 --size=-1",
        "mem alloc -d 0 --size=1X",
        "mem alloc -d 0 --size=257T",
        "mem alloc -d 0 --size=1M --type=vidoe",
        "mem free -d 0 -h",
        "mem free -d 0 -h 0x100000000",
        "mem map -d 0 -h 1 --gpu-va=high",
        "mem bandwidth -d 0 --count=0",
        "engine allocate -d 0 -e gr -c 0",
        "engine allocate -d 0 -e gr -c 1025",
        "engine allocate -d 0 -c 2",
        "engine config -d 0 -c 0 --timeslice=0",
        "channel create -d 0 -e cee",
        "channel status -d 0 -c -1",
        "nv2080 method call -d 0 -c 0x80 -m 0x20800110",
        "nv2080 method call -d 0 -c 0x10000 -m 1",
        "nv2080 event wait -d 0 -e 37 --timeout=soon",
        "resserve reservation create --gpu=0",
        "resserve reservation create --gpu=0 -d 1 --size=1",
        "resserve reservation create --gpu=0 --size=1 --ttl=9000000000s",
        f"resserve reservation create --gpu=0 --size=1 --owner={'x' * 64}",
        "resserve reservation release",
        "holder",
    ],
)
def test_a_bad_option_gets_one_line_before_anything_is_touched(rmtool, line):
    result = rmtool(line, machine="a100")
    assert (result.status, result.out, len(result.messages)) == (2, "", 1), result.err
    assert result.stats["ioctls"] == 0
