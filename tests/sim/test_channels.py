# SPDX-License-Identifier: MIT
"""What it takes to make a channel, and to make it run."""

import struct

import pytest

from .channels import (
    A_WHILE,
    CE2,
    GP_GET,
    GP_PUT,
    GR,
    GROUP,
    SCHEDULE,
    SHARE,
    TOKEN,
    Channel,
    newest_class,
    words,
)
from .driving import BOOKS, KIB, SPACE, VIDEO

TIMESLICE = "NVA06C_CTRL_CMD_{}_TIMESLICE"
HW_STATE = "NVB06F_CTRL_CMD_GET_CHANNEL_HW_STATE"


def test_channel_refusals(gpu):
    channel, other = Channel(gpu), Channel(gpu, GR)
    alloc = channel.try_alloc
    assert alloc(hVASpace=gpu.space) == alloc(engineType=GR) == "INVALID_ARGUMENT"
    assert alloc(gpFifoEntries=12) == alloc(userdOffset=[4096]) == "INVALID_ARGUMENT"
    assert alloc("HOPPER_CHANNEL_GPFIFO_A") == "INVALID_CLASS"
    assert alloc(parent=gpu.subdevice) == "INVALID_OBJECT_PARENT"
    assert alloc(hContextShare=other.share) == "INVALID_OBJECT_PARENT"
    assert alloc(hUserdMemory=[1]) == "OBJECT_NOT_FOUND"
    assert alloc(hUserdMemory=[gpu.memory(VIDEO, 4096, alignment=256)]) == "INVALID_ADDRESS"
    assert alloc(hObjectError=1) == other.try_alloc(hContextShare=0) == "INVALID_STATE"
    assert alloc(hObjectEccError=1) == "INVALID_STATE"
    assert alloc(gpFifoOffset=2**40 - 8) == "INVALID_ARGUMENT"
    assert alloc() == other.try_alloc() == "OK"
    assert other.try_alloc(hContextShare=0) == "INVALID_ARGUMENT"


@pytest.mark.parametrize(
    ("machine", "engine", "verdict"),
    [
        ("t4", 0, "OK"),
        ("a100", 0, "INVALID_ARGUMENT"),
        ("a100", 2, "INVALID_ARGUMENT"),
        ("a100-mig", GR, "OBJECT_NOT_FOUND"),
    ],
)
def test_group_needs_an_engine_from_ampere_and_an_instance_under_mig(
    drive, machine, engine, verdict
):
    gpu = drive(machine=machine)
    assert gpu.alloc(gpu.device, GROUP, {"engineType": engine})[0] == verdict


def test_userd_in_system_memory_is_cleared(gpu):
    userd = gpu.shared()
    gpu.poke(userd.fd, GP_PUT, words(3))
    assert Channel(gpu).try_alloc(hUserdMemory=[userd.handle]) == "OK"
    assert gpu.peek(userd.fd, GP_PUT, 4) == words(0)


def test_confidential_computing_refuses_channels(gpu):
    channel = Channel(gpu)
    gpu.fault("confidential")
    secure = gpu.facts.field("NVOS04_FLAGS_CC_SECURE", "TRUE")
    assert [channel.try_alloc(flags=flags) for flags in (0, secure)] == [
        "NOT_SUPPORTED",
        "NOT_READY",
    ]


def test_externally_owned_space_takes_no_channel_without_uvm(gpu):
    flags = gpu.facts.const("NV_VASPACE_ALLOCATION_FLAGS_IS_EXTERNALLY_OWNED")
    space = gpu.make(gpu.device, SPACE, {"flags": flags})
    group = gpu.make(gpu.device, GROUP, {"engineType": GR, "hVASpace": space})
    assert gpu.alloc(group, SHARE, {"hVASpace": space, "flags": 1})[0] == "INVALID_STATE"


def test_channel_under_the_device_has_a_group_of_its_own(gpu):
    channel = Channel(gpu).open(parent=gpu.device, hVASpace=gpu.space)
    assert gpu.free(channel.group) == "OK"
    assert channel.run() == "done"


def test_engine_object_must_suit_the_channel(gpu):
    channel, name = Channel(gpu), newest_class(gpu, "DMA_COPY")
    assert channel.try_alloc() == "OK"

    def verdict(class_name, values=None):
        return gpu.alloc(channel.handle, class_name, values)[0]

    assert verdict(name, {"version": 0, "engineType": CE2}) == "INVALID_CLASS"
    assert verdict("TURING_DMA_COPY_A") == "INVALID_CLASS"
    assert verdict(name) == verdict("AMPERE_COMPUTE_A") == "INVALID_STATE"
    assert verdict(name, {"version": 0, "engineType": 2}) == "OK"


@pytest.mark.parametrize(("machine", "early"), [("a100", "INVALID_STATE"), ("b200", "OK")])
def test_token_needs_a_runlist(drive, machine, early):
    channel = Channel(drive(machine=machine))
    assert channel.try_alloc() == "OK"
    assert channel.gpu.verdict(TOKEN, {}, channel.handle) == early


def test_token_is_also_written_to_the_second_notifier_entry(gpu):
    channel = Channel(gpu).open()
    entries = gpu.peek(channel.notifier_fd, 0, 32)
    assert not any(entries[:16])
    assert struct.unpack("8xIHH", entries[16:]) == (channel.token, 0, 0xFFFF)


def test_usermode_page(drive):
    gpu = drive(machine="h100-x8")
    assert gpu.alloc(gpu.device, "HOPPER_USERMODE_A")[0] == "INVALID_OBJECT_PARENT"
    assert gpu.alloc(gpu.subdevice, "BLACKWELL_USERMODE_A")[0] == "INVALID_CLASS"
    privileged = {"bBar1Mapping": 1, "bPriv": 1}
    assert (
        gpu.alloc(gpu.subdevice, "HOPPER_USERMODE_A", privileged)[0] == "INSUFFICIENT_PERMISSIONS"
    )
    page = gpu.make(gpu.subdevice, "HOPPER_USERMODE_A")
    assert gpu.try_cpu_map(page, 64 * KIB, "/dev/nvidiactl")[0] == "INVALID_ARGUMENT"
    (time_ns,) = struct.unpack("Q", gpu.peek(gpu.cpu_map(VIDEO, page, 64 * KIB)[0], 0x80, 8))
    assert abs(gpu.ask("TIMER_GET_TIME")["time_nsec"] - time_ns) < 60e9


@pytest.mark.parametrize(("in_bar1", "unordered"), [(False, 1), (True, 0)])
def test_hoppers_doorbell_keeps_behind_its_put_only_in_bar1(drive, in_bar1, unordered):
    gpu = drive(machine="h100-x8")
    page = gpu.make(gpu.subdevice, "HOPPER_USERMODE_A", {"bBar1Mapping": in_bar1})
    assert Channel(gpu).open(gpu.cpu_map(VIDEO, page, 64 * KIB)[0]).run() == "done"
    assert gpu.stats()["unordered_doorbells"] == unordered


def test_nothing_runs_without_the_right_token(gpu):
    channel = Channel(gpu).open()
    channel.queue()
    channel.ring(channel.token & 0xFFF)
    assert channel.outcome(A_WHILE) == "pending"
    channel.ring()
    assert channel.outcome() == "done"


def test_overwritten_ring_is_not_lost(gpu):
    first = Channel(gpu).open()
    second = Channel(gpu).open(first.bell)
    first.queue()
    second.queue()
    gpu.each("poke", [(first.bell, 0x90, words(channel.token)) for channel in (first, second)])
    assert first.outcome() == second.outcome() == "done"


@pytest.mark.parametrize("driver", ["580.142", "610.57.04"])
def test_stopped_channel_stays_pending_until_started_and_rung(drive, driver):
    gpu = drive(driver=driver)
    channel = Channel(gpu).open()
    gpu.ask("NVA06C_CTRL_CMD_GPFIFO_SCHEDULE", {"bEnable": 0}, channel.group)
    assert channel.run(patience=A_WHILE) == "pending"
    state = gpu.ask(HW_STATE, {}, channel.handle)["state"]
    assert gpu.facts.bits("NVB06F_CTRL_CMD_CHANNEL_HW_STATE_PENDING", state)
    diagnostics = gpu.make(gpu.subdevice, "NV20_SUBDEVICE_DIAG")
    request = {"hClient": gpu.client, "hChannel": channel.handle}
    assert not gpu.ask("NV208F_CTRL_CMD_FIFO_GET_CHANNEL_STATE", request, diagnostics)["bEnabled"]
    channel.enable(True)
    assert channel.outcome(A_WHILE) == "pending"
    channel.ring()
    assert channel.outcome() == "done"


def test_stop_control_reports_the_channel_as_failed(gpu):
    channel = Channel(gpu).open()
    gpu.ask("NVA06F_CTRL_CMD_STOP_CHANNEL", {}, channel.handle)
    assert channel.run() == 45


def test_hung_gpu_runs_nothing(gpu):
    channel = Channel(gpu).open()
    gpu.fault("hang:gpu=0")
    assert channel.run(patience=A_WHILE) == "pending"
    gpu.fault("clear")
    assert channel.outcome() == "done"


@pytest.mark.parametrize(("machine", "get"), [("a100", 3), ("b200", 0), ("rtx5090", 0)])
def test_ring_wraps_and_blackwell_has_no_gpget(drive, machine, get):
    channel = Channel(drive(machine=machine), entries=4).open()
    assert {channel.run() for _ in range(11)} == {"done"}
    assert channel.gpu.peek(channel.userd_fd, GP_GET, 4) == words(get)


def test_put_outside_the_ring(gpu):
    channel = Channel(gpu).open()
    channel.fence = 1
    gpu.poke(channel.userd_fd, GP_PUT, words(channel.entries))
    channel.ring()
    assert channel.outcome() == 32


def test_timeslice_and_interleave(gpu):
    group = Channel(gpu).group
    assert gpu.ask(TIMESLICE.format("GET"), {}, group)["timesliceUs"] == 1024
    gpu.ask(TIMESLICE.format("SET"), {"timesliceUs": 2000}, group)
    assert gpu.ask(TIMESLICE.format("GET"), {}, group)["timesliceUs"] == 2000
    level = {"tsgInterleaveLevel": 2}
    verdict = gpu.verdict("NVA06C_CTRL_CMD_SET_INTERLEAVE_LEVEL", level, group)
    assert verdict == "INSUFFICIENT_PERMISSIONS"


def test_listings_show_the_runs_own_channels(drive):
    gpu = drive("--admin")
    channel = Channel(gpu).open()
    number, runlist = channel.token & 0xFFF, channel.token >> 16
    handles, numbers = gpu.buffer(words(channel.handle, 1)), gpu.buffer(bytes(8))
    request = {"numChannels": 2, "pChannelHandleList": handles, "pChannelList": numbers}
    gpu.ask("NV0080_CTRL_CMD_FIFO_GET_CHANNELLIST", request, gpu.device)
    assert gpu.contents(numbers) == words(number, 0xFFFFFFFF)
    assert (
        gpu.ask("FIFO_GET_ALLOCATED_CHANNELS", {"runlistId": runlist})["bitMask"][0] == 1 << number
    )
    in_use = {"index": gpu.facts.const("NV2080_CTRL_FIFO_INFO_INDEX_CHANNEL_GROUPS_IN_USE")}
    reply = gpu.ask("FIFO_GET_INFO", {"fifoInfoTblSize": 1, "fifoInfoTbl": [in_use]})
    assert reply["fifoInfoTbl"][0]["data"] == 1
    assert gpu.ask("GPU_GET_PIDS", {"id": channel.engine_class})["pidTbl"][:2] == [gpu.pid(), 0]
    request = {"pidInfoListCount": 1, "pidInfoList": [{"pid": gpu.pid()}]}
    usage = gpu.ask("GPU_GET_PID_INFO", request)["pidInfoList"][0]["data"]["vidMemUsage"]
    assert usage["memPrivate"] == 4096


def test_channel_numbers_run_out(gpu):
    channel = Channel(gpu)
    values = {"gpFifoEntries": 8, "hUserdMemory": [channel.userd]}
    made = gpu.each("alloc", [(channel.group, "AMPERE_CHANNEL_GPFIFO_A", values)] * 4089)
    assert [verdict for verdict, _ in made[-2:]] == ["OK", "NO_MEMORY"]


def test_channel_goes_with_its_space_and_keeps_its_userd(gpu):
    channel = Channel(gpu, GR).open()
    assert gpu.free(channel.userd) == "OK"
    assert gpu.books()["video_bytes"] == 64 * KIB
    assert gpu.free(gpu.space) == "OK"
    assert gpu.verdict(SCHEDULE, {}, channel.handle) == "OBJECT_NOT_FOUND"
    assert gpu.books()["video_bytes"] == 0


def test_each_failed_call_leaves_the_books_right(gpu):
    for nth in range(1, 100):
        gpu.fault(f"fail-call:n={nth}")
        try:
            Channel(gpu, GR).open()
        except (AssertionError, ValueError):
            assert gpu.stats()["fail_call_fired"]
        else:
            break
        gpu.free(gpu.device)
        assert gpu.books() == dict.fromkeys(BOOKS, 0) | {"objects_left": 1}
        gpu.device, gpu.made_space = gpu.rm.use().device, None
    assert 15 < nth < 99
