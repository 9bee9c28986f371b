# SPDX-License-Identifier: MIT
"""Video and system memory, and their CPU mappings."""

import struct
from pathlib import Path

import pytest

from .driving import GIB, KIB, MIB, READ_WRITE, SYSTEM, VIDEO
from .remote import every_driver
from .test_page import map_page

CONTROL_NODE = "/dev/nvidiactl"
PHYSICAL = "NV0041_CTRL_CMD_GET_SURFACE_PHYS_ATTR"
both_kinds = pytest.mark.parametrize("kind", [VIDEO, SYSTEM])


@every_driver
def test_bytes_outlive_their_mapping_and_use_is_counted(drive, driver):
    gpu = drive(driver=driver)
    page_fd = map_page(gpu)[1]

    def free_bytes():
        page = gpu.page(page_fd)
        on_page = page.get("pmaMemoryInfo", page).get("freePmaMemory")
        (kib,) = gpu.info("FB", "HEAP_FREE")[1]
        assert on_page in (None, kib * KIB)
        return kib * KIB

    before, books = free_bytes(), gpu.books()
    for kind in (VIDEO, SYSTEM):
        memory = gpu.memory(kind, 4 * MIB)
        assert before - free_bytes() == (4 * MIB if kind == VIDEO else 0)
        fd, cookie = gpu.cpu_map(kind, memory, MIB, offset=2 * MIB)
        gpu.poke(fd, 8192, b"kept here")
        gpu.munmap(fd)
        gpu.close(fd)
        assert gpu.cpu_unmap(memory, cookie) == "OK"
        fd, _ = gpu.cpu_map(kind, memory, 4096, offset=2 * MIB + 8192)
        assert gpu.peek(fd, 0, 10) == b"kept here\0"
        assert gpu.free(memory) == "OK"
    assert (free_bytes(), gpu.books()) == (before, books)


@both_kinds
def test_parameter_refusals(gpu, kind):
    def verdict(size=4096, attr=None, **values):
        return gpu.try_memory(kind, size, attr, **values)[0]

    assert verdict(owner=0) == verdict(owner=2**32 - 1) == "INVALID_OWNER"
    assert verdict(owner=0xDEAF0001) == "INVALID_OWNER"
    wrong_place = {"LOCATION": "PCI" if kind == VIDEO else "VIDMEM"}
    refused = [verdict(0), verdict(attr=wrong_place), verdict(rangeHi=1), verdict(type=99)]
    refused += [verdict(internalflags=1), verdict(flags=gpu.flags("VIRTUAL"))]
    refused += [verdict(flags=gpu.flags("ALIGNMENT_FORCE"), alignment=3000)]
    assert set(refused) == {"INVALID_ARGUMENT"}
    assert verdict(2**64 - 1) == verdict(2**50) == "NO_MEMORY"
    assert gpu.books()["objects_left"] == 3


@pytest.mark.parametrize(
    ("kind", "size", "page", "expected"),
    [
        (VIDEO, 1, "DEFAULT", (64 * KIB, 64 * KIB)),
        (VIDEO, 1, "4KB", (4096, 4096)),
        (VIDEO, 3 * MIB, "DEFAULT", (4 * MIB, 2 * MIB)),
        (SYSTEM, 5000, "DEFAULT", (8192, 4096)),
    ],
)
def test_size_is_rounded_to_the_page_size(gpu, kind, size, page, expected):
    _, handle, reply = gpu.try_memory(kind, size, {"PAGE_SIZE": page})
    page_size = gpu.ask("NV0041_CTRL_CMD_GET_MEM_PAGE_SIZE", {}, handle)["pageSize"]
    assert (reply["size"], page_size) == expected
    names = ("PHYS_SIZE", "ADDR_SPACE_TYPE")
    indices = [gpu.facts.const("NV0041_CTRL_SURFACE_INFO_INDEX_" + name) for name in names]
    entries = gpu.buffer(struct.pack("4I", indices[0], 0, indices[1], 0))
    request = {"surfaceInfoListSize": 2, "surfaceInfoList": entries}
    gpu.ask("NV0041_CTRL_CMD_GET_SURFACE_INFO", request, handle)
    place = 2 if kind == VIDEO else 1
    assert struct.unpack("4I", gpu.contents(entries))[1::2] == (expected[0] // 4096, place)


def test_system_memory_may_name_only_the_gpus_node(drive):
    gpu = drive(machine="h100-x8")
    fixed = gpu.facts.field("NVOS32_ATTR2_FIXED_NUMA_NODE_ID", "YES")
    verdicts = [gpu.try_memory(SYSTEM, 4096, attr2=fixed, numaNode=node)[0] for node in (0, 1)]
    assert verdicts == ["OK", "INVALID_ARGUMENT"]


def test_whole_card_costs_nothing_and_is_then_exhausted(gpu):
    size = gpu.info("FB", "HEAP_FREE")[1][0] * KIB
    memory = gpu.memory(VIDEO, size, {"PHYSICALITY": "ALLOW_NONCONTIGUOUS"})
    fd, cookie = gpu.cpu_map(VIDEO, memory, 32 * GIB)
    gpu.poke(fd, 31 * GIB, b"far")
    assert gpu.cpu_unmap(memory, cookie) == "OK"
    assert gpu.peek(gpu.cpu_map(VIDEO, memory, 4096, 31 * GIB)[0], 0, 3) == b"far"
    assert gpu.try_memory(VIDEO, 4096)[0] == "NO_MEMORY"
    files = Path(f"/proc/{gpu.process.pid}/fd").iterdir()
    assert sum(file.stat().st_blocks for file in files if "memfd" in str(file.readlink())) < 4096


def test_only_scattered_memory_fits_between_others(gpu):
    pieces = [gpu.memory(VIDEO, 9 * GIB) for _ in range(4)]
    assert gpu.free(pieces[0]) == gpu.free(pieces[2]) == "OK"
    assert gpu.try_memory(VIDEO, 16 * GIB, {"PHYSICALITY": "CONTIGUOUS"})[0] == "NO_MEMORY"
    verdict, _, reply = gpu.try_memory(VIDEO, 16 * GIB, {"PHYSICALITY": "ALLOW_NONCONTIGUOUS"})
    assert (verdict, gpu.facts.bits("NVOS32_ATTR_PHYSICALITY", reply["attr"])) == ("OK", 1)


@both_kinds
def test_new_memory_never_shows_old_bytes(gpu, kind):
    for _ in range(2):
        memory = gpu.memory(kind, 64 * KIB)
        fd, cookie = gpu.cpu_map(kind, memory, 64 * KIB)
        assert not any(gpu.peek(fd, 0, 64 * KIB))
        gpu.poke(fd, 0, b"\xee" * 64 * KIB)
        assert gpu.cpu_unmap(memory, cookie) == gpu.free(memory) == "OK"


def test_each_kind_maps_through_its_own_node_once(drive):
    gpu = drive(machine="h100-x8")
    video, system = gpu.memory(VIDEO, 8192), gpu.memory(SYSTEM, 8192)
    for memory, node in [(video, CONTROL_NODE), (video, "/dev/nvidia7"), (system, gpu.node)]:
        assert gpu.try_cpu_map(memory, 8192, node)[0] == "INVALID_ARGUMENT"
    _, fd, cookie = gpu.try_cpu_map(video, 8192, gpu.node)
    assert gpu.mmap(fd, 4096) == gpu.mmap(fd, 12288) == "ENXIO"
    assert gpu.cpu_unmap(video, cookie) == "OK"
    assert gpu.map_memory(gpu.device, video, 8192, fd)[0] == "STATE_IN_USE"


def test_bar1_runs_out_and_only_an_unmap_returns_it(drive):
    gpu = drive(machine="t4")
    memory = gpu.memory(VIDEO, GIB)
    assert gpu.try_cpu_map(memory, 256 * MIB, gpu.node)[0] == "NO_MEMORY"
    _, fd, cookie = gpu.try_cpu_map(memory, 200 * MIB, gpu.node)
    gpu.close(fd)
    assert gpu.info("FB", "BAR1_AVAIL_SIZE")[1] == [54 * KIB]
    assert gpu.try_cpu_map(memory, 100 * MIB, gpu.node)[0] == "NO_MEMORY"
    assert gpu.cpu_unmap(memory, cookie) == gpu.try_cpu_map(memory, 100 * MIB, gpu.node)[0] == "OK"


@both_kinds
def test_overlapping_mappings_agree_after_a_driver_call(gpu, kind):
    memory = gpu.memory(kind, 64 * KIB)
    whole = gpu.cpu_map(kind, memory, 64 * KIB)[0]
    gpu.poke(whole, 4096, b"first")
    part = gpu.cpu_map(kind, memory, 4096, offset=4096)[0]
    gpu.poke(part, 8, b"second")
    gpu.poke(whole, 4096 + 16, b"third")
    gpu.ask("GPU_GET_ID")
    assert gpu.peek(whole, 4096, 21) == gpu.peek(part, 0, 21) == b"first\0\0\0second\0\0third"


def test_read_only_memory(gpu):
    protection = gpu.facts.field("NVOS32_ATTR2_PROTECTION_USER", "READ_ONLY")
    memory = gpu.memory(SYSTEM, 4096, attr2=protection)
    verdict, fd, _ = gpu.try_cpu_map(memory, 4096, CONTROL_NODE)
    assert verdict == "INVALID_ARGUMENT"
    assert gpu.map_memory(gpu.device, memory, 4096, fd)[0] == "OK"
    assert gpu.mmap(fd, 4096, READ_WRITE) == "EPERM"


@pytest.mark.parametrize(
    ("driver", "options", "verdict"),
    [
        ("575.64.05", ["--admin"], "INSUFFICIENT_PERMISSIONS"),
        ("580.142", [], "INSUFFICIENT_PERMISSIONS"),
        ("580.142", ["--admin"], "OK"),
    ],
)
def test_physical_address_needs_an_administrator_from_580(drive, driver, options, verdict):
    gpu = drive(*options, driver=driver)
    _, memory, made = gpu.try_memory(VIDEO, MIB)
    found, reply = gpu.control(memory, PHYSICAL, {"memOffset": 16})
    assert (found, reply["memOffset"]) == (verdict, 16 + made["offset"] * (verdict == "OK"))


def test_own_pages(gpu):
    address = gpu.own_pages(8192)
    for flags in ({"MAPPING": 0}, {"PHYSICALITY": 0}, {"COHERENCY": 2}, {"LOCATION": "VIDMEM"}):
        assert gpu.try_own_pages(address, 8192, **flags)[0] == "INVALID_FLAGS"
    assert gpu.try_own_pages(address + 8, 4096)[0] == "NOT_SUPPORTED"
    assert gpu.try_own_pages(4096, 4096)[0] == "INVALID_ADDRESS"
    assert gpu.try_own_pages(address, 8192, gpu.gpu_fd)[0] == "INVALID_CLIENT"
    assert gpu.try_own_pages(address, 8192, gpu.fd)[0] == "EINVAL"
    verdict, memory = gpu.try_own_pages(address, 8192)
    assert (verdict, gpu.books()["system_bytes"]) == ("OK", 8192)
    assert gpu.try_cpu_map(memory, 8192, CONTROL_NODE)[0] == "NOT_SUPPORTED"


@pytest.mark.parametrize(
    ("machine", "verdict"), [("a100-mig", "INVALID_STATE"), ("gb10", "NO_MEMORY")]
)
def test_machines_that_give_only_system_memory(drive, machine, verdict):
    gpu = drive(machine=machine)
    assert [gpu.try_memory(kind, 4096)[0] for kind in (VIDEO, SYSTEM)] == [verdict, "OK"]


def test_confidential_computing_hides_video_memory_from_the_cpu(gpu):
    def feature():
        return gpu.ask("NV_CONF_COMPUTE_CTRL_CMD_SYSTEM_GET_CAPABILITIES", {}, api)["ccFeature"]

    api = gpu.make(gpu.client, "NV_CONFIDENTIAL_COMPUTE", {})
    assert feature() == 0
    gpu.fault("confidential")
    assert feature() == 2
    assert gpu.try_cpu_map(gpu.memory(VIDEO, 4096), 4096, gpu.node)[0] == "NOT_SUPPORTED"
    unprotected = gpu.facts.field("NVOS32_ATTR2_MEMORY_PROTECTION", "UNPROTECTED")
    assert gpu.try_memory(VIDEO, 4096, attr2=unprotected)[0] == "INVALID_ARGUMENT"


def test_closing_the_clients_file_frees_everything(gpu):
    gpu.shared(kind=VIDEO)
    kept = gpu.shared()
    gpu.poke(kept.fd, 0, b"still mapped")
    gpu.close(gpu.fd)
    assert not any(gpu.books().values())
    assert gpu.peek(kept.fd, 0, 12) == b"still mapped"
