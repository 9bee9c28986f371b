# SPDX-License-Identifier: MIT
"""Methods on real bytes, and the faults that they can cause."""

import random
import struct

import pytest

from .channels import (
    A_WHILE,
    COMPUTE,
    COPY,
    GR,
    HOST,
    Channel,
    copy,
    high_low,
    host_semaphore,
    method,
    newest_class,
    words,
)
from .driving import GIB, MIB, SYSTEM, VIDEO
from .remote import DEFAULT, DRIVERS

NOWHERE = 0x77_0000_0000
PHYSICAL_SOURCE = 0x1182
CE2_ERROR = 41
MACHINES = ["t4", "a100", "rtx4090", "b200", "rtx5090"]


@pytest.fixture
def channel(gpu):
    return Channel(gpu).open()


def inline_copy(address, data):
    padded = data + bytes(-len(data) % 4)
    setup = method(COMPUTE, 0x180, len(data), 1, *high_low(address)) + method(COMPUTE, 0x1B0, 0x41)
    return setup + method(COMPUTE, 0x1B4, *struct.unpack(f"{len(padded) // 4}I", padded), kind=3)


@pytest.mark.parametrize(
    ("machine", "driver"),
    [("h100-x8", driver) for driver in DRIVERS] + [(machine, DEFAULT) for machine in MACHINES],
)
def test_copy_and_compute_channels_move_bytes(drive, machine, driver):
    gpu = drive(machine=machine, driver=driver)
    size, data = 3 * MIB + 5, random.Random(1).randbytes(3 * MIB + 5)
    source, back, marks = gpu.shared(4 * MIB), gpu.shared(4 * MIB), gpu.shared()
    video = gpu.gpu_map(gpu.memory(VIDEO, 4 * MIB), 4 * MIB, MIB)[1]
    gpu.poke(source.fd, 0, data)
    channel = Channel(gpu).open()
    stream = method(COPY, 0, channel.engine_class)
    stream += copy(source.address, video, size) + copy(video, back.address, size)
    stream += method(COPY, 0x240, *high_low(marks.address), 7) + method(COPY, 0x300, 0x14)
    assert channel.run(stream) == "done"
    assert gpu.peek(back.fd, 0, size + 1) == data + b"\0"
    value, time_ns = struct.unpack("QQ", gpu.peek(marks.fd, 0, 16))
    assert value == 7
    assert 0 < gpu.ask("TIMER_GET_TIME")["time_nsec"] - time_ns < 60e9

    compute = Channel(gpu, GR).open(channel.bell)
    stream = method(COMPUTE, 0, compute.engine_class) + inline_copy(marks.address + 32, b"inline")
    stream += method(COMPUTE, 0x1B00, *high_low(marks.address + 40), 9, 1 << 28)
    assert compute.run(stream) == "done"
    assert gpu.peek(marks.fd, 32, 12) == b"inline\0\0" + words(9)


def test_copies_count_as_pcie_traffic(drive):
    def counters():
        return gpu.ask("BUS_GET_PEX_UTIL_COUNTERS", {"pexCounterMask": 3})["pexCounters"][:2]

    gpu = drive("--fault=steady")
    channel = Channel(gpu).open()
    system, video = (gpu.gpu_map(gpu.memory(kind, GIB), GIB)[1] for kind in (SYSTEM, VIDEO))
    gpu.ask("BUS_CLEAR_PEX_UTIL_COUNTERS", {"pexCounterMask": 3})
    assert channel.run(copy(video, system, GIB)) == "done"
    # The machine's own load receives three times what it sends.
    sent, received = counters()
    assert sent - received / 3 == pytest.approx(GIB, rel=0.02)


def test_own_pages_are_copied_in_place(gpu, channel):
    address = gpu.own_pages(8192)
    mapped = gpu.gpu_map(gpu.try_own_pages(address, 8192)[1], 8192)[1]
    gpu.poke(address, 0, b"pinned")
    assert channel.run(copy(mapped, mapped + 4093, 6)) == "done"
    assert gpu.peek(address, 4093, 6) == b"pinned"


def test_lines_and_fills(gpu, channel):
    area = gpu.shared()
    gpu.poke(area.fd, 0, b"ab..cd..ef..")
    stream = method(COPY, 0x410, 4, 3) + method(COPY, 0x41C, 3)
    stream += copy(area.address, area.address + 16, 2, 0x382)
    stream += method(COPY, 0x700, 0x64636261, 0, 0x30004) + copy(0, area.address + 32, 3, 0x582)
    assert channel.run(stream) == "done"
    assert gpu.peek(area.fd, 16, 30) == b"ab\0cd\0ef" + bytes(8) + b"abcd" * 3 + bytes(2)


def test_header_kinds_and_a_method_that_spans_two_entries(gpu, channel):
    area = gpu.shared()
    stream = [0, *method(HOST, 0x5C, *high_low(area.address)[::-1], kind=5)]
    stream += [4 << 29 | 1234 << 16 | 0x64 // 4, *method(HOST, 0x6C, 1)]
    channel.add(stream[:-1])
    channel.add([stream[-1], 7 << 29, 0xDEADBEEF])
    channel.add_entry(0)
    assert channel.run() == "done"
    assert gpu.peek(area.fd, 0, 8) == words(1234, 0)


@pytest.mark.parametrize(
    ("reduction", "signed", "expected"),
    [(0, True, 2**32 - 2), (0, False, 5), (2, False, 2**32 - 5), (5, False, 3), (6, False, 0)],
)
def test_reductions(gpu, channel, reduction, signed, expected):
    area = gpu.shared()
    gpu.poke(area.fd, 0, words(2**32 - 2))
    execute = 6 | reduction << 27 | (not signed) << 31
    assert channel.run(host_semaphore(area.address, 5, execute)) == "done"
    assert gpu.peek(area.fd, 0, 8) == words(expected, 0)


def test_acquire_waits_for_another_channel(gpu, channel):
    gate, other = gpu.shared(), Channel(gpu).open(channel.bell)
    assert channel.run(host_semaphore(gate.address, 2, 0x01000003), A_WHILE) == "pending"
    assert other.run(host_semaphore(gate.address, 1)) == "done"
    assert channel.outcome(A_WHILE) == "pending"
    assert other.run(host_semaphore(gate.address, 3)) == channel.outcome() == "done"


def test_unmapped_address_kills_only_its_own_channel(gpu, channel):
    other = Channel(gpu).open(channel.bell)
    assert channel.run(copy(NOWHERE + 8, channel.buffer.address + 4200, 4)) == 31
    _, line = gpu.kernel_log()
    assert line.startswith(f"NVRM: Xid (PCI:0000:01:00): 31, pid={gpu.pid()}, name=python")
    assert line.endswith("@ 0x77_00000000. Fault is of type FAULT_PDE ACCESS_TYPE_VIRT_READ")
    fault = gpu.ask("NV906F_CTRL_CMD_GET_MMU_FAULT_INFO", {}, channel.handle)
    assert (fault["addrHi"], fault["addrLo"]) == high_low(NOWHERE)
    assert (channel.run(), other.run()) == (31, "done")


def test_write_to_a_read_only_or_unmapped_page(gpu, channel):
    area = gpu.shared(flags={"ACCESS": "READ_ONLY"})
    assert channel.run(copy(area.address, area.address + 8, 4)) == 31
    assert Channel(gpu).open().run(copy(area.address, area.address + 4096, 4)) == 31
    kinds = [line.split()[-2] for line in gpu.kernel_log()[1:]]
    assert kinds == ["FAULT_RO_VIOLATION", "FAULT_PTE"]


def test_bad_streams(gpu):
    area, bell = gpu.shared(), Channel(gpu).open().bell
    engine_semaphore = method(COPY, 0x240, *high_low(area.address + 8), 1)
    for stream, xid in [
        ([6 << 29], 32),
        (method(HOST, 0x04, 0), 32),
        (method(6, 0x300, 0), 32),
        (host_semaphore(area.address + 8, 1), 32),
        (host_semaphore(area.address, 1, 7), 32),
        (method(COPY, 0, 0xC5B5), CE2_ERROR),
        (method(COPY, 0x104, 0), CE2_ERROR),
        (copy(area.address, area.address, 4, 0x2), CE2_ERROR),
        *(
            (copy(area.address, area.address, 4, 0x182 | bits), CE2_ERROR)
            for bits in (3, 3 << 3, 3 << 5, 1 << 22, 1 << 23)
        ),
        (engine_semaphore + method(COPY, 0x300, 0x14), CE2_ERROR),
    ]:
        assert Channel(gpu).open(bell).run(stream) == xid, stream
    for stream, xid in [
        (method(COMPUTE, 0, 0xC5C0), 69),
        (method(COMPUTE, 0x1B4, 0), 13),
        (method(COMPUTE, 0x2C0, 9), 13),
        (method(COMPUTE, 0x1B0, 1 | 3 << 4), 13),
        (method(COMPUTE, 0x1B0, 1 | 2 << 8), 13),
        (method(COMPUTE, 0x1B00, *high_low(area.address), 1, 1 << 3 | 2 << 17), 13),
        (copy(area.address, area.address, 4), 32),
    ]:
        assert Channel(gpu, GR).open(bell).run(stream) == xid, stream


@pytest.mark.parametrize(("machine", "added"), [("t4", []), ("h100-x8", [11]), ("b200", [11, 17])])
def test_memory_operations_are_those_of_the_chips_class(drive, machine, added):
    gpu = drive(machine=machine)
    channel = Channel(gpu).open()
    for code in [5, 13, 14, 15, 16, 21, *added]:
        assert channel.run(method(HOST, 0x34, code << 27)) == "done", code
    for code in {0, 11, 17, 31}.difference(added):
        assert Channel(gpu).open(channel.bell).run(method(HOST, 0x34, code << 27)) == 32, code


@pytest.mark.parametrize(("machine", "outcome"), [("a100", "done"), ("h100-x8", 31)])
def test_compute_semaphores_have_more_than_40_address_bits_from_hopper(drive, machine, outcome):
    gpu = drive(machine=machine)
    unmapped_twin = gpu.shared().address + (1 << 40)
    stream = method(COMPUTE, 0x1B00, *high_low(unmapped_twin), 1, 0)
    assert Channel(gpu, GR).open().run(stream) == outcome


@pytest.mark.parametrize(
    ("machine", "outcome"), [("t4", CE2_ERROR), ("a100", CE2_ERROR), ("rtx4090", "done")]
)
def test_copy_engines_have_64_bit_semaphores_from_ga102(drive, machine, outcome):
    gpu = drive(machine=machine)
    place = method(COPY, 0x240, *high_low(gpu.shared().address), 1)
    for stream in (method(COPY, 0x24C, 1), place + method(COPY, 0x300, 1 << 27 | 0xC)):
        assert Channel(gpu).open().run(stream) == outcome


def test_encrypted_and_peer_copies_do_not_pass_for_plain_ones(drive):
    gpu = drive("--admin", machine="h100-x8")
    area, own = gpu.shared().address, gpu.try_memory(SYSTEM, 4096)[2]["offset"]
    from_peer = method(COPY, 0x260, 3) + copy(own, area, 4, PHYSICAL_SOURCE)
    for stream in (copy(area, area, 4, 0x182 | 1 << 20), from_peer):
        assert Channel(gpu).open().run(stream) == CE2_ERROR


def test_empty_pushbuffer_is_a_control_entry(channel):
    channel.add([])
    assert channel.run() == 32


def test_graphics_channel_copies_on_subchannel_4(gpu):
    channel, area = Channel(gpu, GR).open(), gpu.shared()
    gpu.make(channel.handle, newest_class(gpu, "DMA_COPY"))
    gpu.poke(area.fd, 0, b"grce")
    assert channel.run(copy(area.address, area.address + 4, 4)) == "done"
    assert gpu.peek(area.fd, 0, 8) == b"grcegrce"


@pytest.mark.parametrize(("machine", "outcome"), [("a100", 31), ("h100-x8", "done")])
def test_semaphore_above_40_bits_needs_hopper(drive, machine, outcome):
    gpu = drive(machine=machine)
    assert Channel(gpu).open().run(host_semaphore(gpu.shared(address=2**41).address, 1)) == outcome


@pytest.mark.parametrize(("machine", "outcome"), [("a100", 32), ("h100-x8", "done")])
def test_pushbuffer_above_40_bits_needs_hoppers_control_entry(drive, machine, outcome):
    gpu = drive(machine=machine)
    channel, high = Channel(gpu).open(), gpu.shared(address=2**41)
    gpu.poke(high.fd, 0, words(*host_semaphore(high.address + 64, 5)))
    for entry in (4 << 32 | 2 << 8, 6 << 42, 4 << 32):
        channel.add_entry(entry)
    assert channel.run() == outcome
    assert gpu.peek(high.fd, 64, 4) == words(5 if outcome == "done" else 0)


@pytest.mark.parametrize(
    ("options", "denied", "outcomes"),
    [
        ([], False, [CE2_ERROR, 32]),
        (["--admin"], True, [CE2_ERROR, 32]),
        (["--admin"], False, ["done"] * 2),
    ],
)
def test_only_an_administrator_without_deny_flags_is_unconfined(drive, options, denied, outcomes):
    gpu = drive(*options)
    _, secret, made = gpu.try_memory(VIDEO, 4096)
    gpu.poke(gpu.cpu_map(VIDEO, secret, 4096)[0], 0, b"secret")
    area, flags = gpu.shared(), denied * (1 << 7 | 1 << 22)
    streams = [copy(made["offset"], area.address, 6, PHYSICAL_SOURCE)]
    streams.append(method(HOST, 0x28, 0, 0, 0, 9 << 27))
    assert [Channel(gpu).open(flags=flags).run(stream) for stream in streams] == outcomes
    assert (gpu.peek(area.fd, 0, 6) == b"secret") == (outcomes[0] == "done")
    assert gpu.stats()["privileged_channels"] == 2 * len(options)


def test_administrator_who_sets_the_capability_aside_gets_a_plain_channel(drive):
    gpu = drive("--admin")
    if not gpu.set_admin_aside():
        pytest.skip("needs CAP_SYS_ADMIN")
    assert Channel(gpu).open().run(copy(0, 0, 4, PHYSICAL_SOURCE)) == CE2_ERROR
    assert gpu.stats()["privileged_channels"] == 0


def test_random_words_never_harm_the_simulator(gpu):
    chance, area, bell = random.Random(2), gpu.shared(), Channel(gpu).open().bell
    offsets = [0x10, 0x5C, 0x6C, 0x180, 0x1B0, 0x240, 0x300, 0x400, 0x410, 0x700, 0x1B00]
    values = [0, 1, 4, 0x41, 0x182, 0x782, 0xFFFFFFFF, *high_low(area.address)]
    for _ in range(25):
        channel, stream = Channel(gpu, chance.choice([GR, 11])).open(bell), []
        for _ in range(12):
            data = [
                chance.choice([*values, chance.getrandbits(32)])
                for _ in range(chance.randint(1, 4))
            ]
            stream += method(COMPUTE, chance.choice(offsets), *data)
        assert channel.run(stream, A_WHILE) in ("done", "pending", 13, 31, 32, CE2_ERROR)
        assert gpu.free(channel.group) == "OK"
    assert Channel(gpu).open(bell).run() == "done"
