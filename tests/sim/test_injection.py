# SPDX-License-Identifier: MIT
"""The faults that make a driver call or a copy fail, or spoil new memory."""

import pytest

from .channels import Channel, copy
from .driving import MIB, SYSTEM, VIDEO
from .remote import every_driver

PAGE = "RM_USER_SHARED_DATA"


def test_control_fails_until_cleared(rm):
    rm.fault("rm-error:call=NV2080_CTRL_CMD_GPU_GET_ID")
    assert rm.verdict("GPU_GET_ID") == "GENERIC"
    assert rm.verdict("TIMER_GET_TIME") == "OK"
    rm.fault("rm-error:call=NV2080_CTRL_CMD_GPU_GET_ID,code=NV_ERR_TIMEOUT")
    assert rm.verdict("GPU_GET_ID") == "TIMEOUT"
    rm.fault("clear")
    assert rm.verdict("GPU_GET_ID") == "OK"


def test_class_fails_on_one_gpu(rm):
    rm.fault(f"rm-error:call={PAGE},code=0x51,gpu=1")
    assert rm.alloc(rm.subdevice, PAGE, {})[0] == "OK"
    assert rm.alloc(rm.attach(1)[3], PAGE, {})[0] == "NO_MEMORY"


def test_escapes_fail(rm):
    page, fd = rm.make(rm.subdevice, PAGE, {}), rm.open("/dev/nvidiactl")
    rm.fault("rm-error:call=NV_ESC_RM_MAP_MEMORY,gpu=0")
    rm.fault("rm-error:call=NV_ESC_CARD_INFO")
    assert rm.map_memory(rm.subdevice, page, 8, fd)[0] == "GENERIC"
    assert rm.cards()[0] == "EINVAL"


def test_name_from_a_later_driver_has_no_effect(start):
    rm = start("--fault=rm-error:call=NV00DE_CTRL_CMD_REQUEST_DATA_POLL", driver="535.288.01")
    assert rm.use().verdict("GPU_GET_ID") == "OK"


def test_nth_call_fails_once_and_releases_do_not_count(rm):
    fd = rm.open("/dev/nvidiactl")
    rm.fault("fail-call:n=4")
    page = rm.make(rm.subdevice, PAGE, {})
    assert rm.map_memory(rm.subdevice, page, 8, fd)[0] == "OK"
    assert rm.stats()["cpu_mappings"] == 1
    assert rm.free(page) == rm.verdict("GPU_GET_ID") == "OK"
    assert rm.stats().items() >= {"cpu_mappings": 0, "fail_call_fired": 0}.items()
    assert rm.alloc(rm.subdevice, PAGE, {})[0] == "INSUFFICIENT_RESOURCES"
    assert rm.stats().items() >= {"objects_left": 3, "fail_call_fired": 1}.items()
    assert rm.verdict("GPU_GET_ID") == "OK"


def test_nth_copy_faults_once(gpu):
    buffer, first, second = gpu.shared(), Channel(gpu).open(), Channel(gpu).open()
    work = copy(buffer.address, buffer.address + 8, 8)
    gpu.fault("fail-copy:n=2")
    assert [first.run(work), first.run(work), second.run(work)] == ["done", 31, "done"]
    assert "MMU Fault" in gpu.kernel_log()[-1]
    totals = {"doorbells": 3, "copy_launches": 3, "copied_bytes": 16, "fail_copy_fired": 1}
    assert gpu.stats().items() >= totals.items()


def test_limited_heap(gpu):
    gpu.fault("vram-limit:mib=6")
    assert gpu.info("FB", "HEAP_FREE") == ("OK", [6 * 1024])
    assert gpu.nvml("nvmlDeviceGetMemoryInfo(gpu(0)).free") == 6 * MIB
    assert [gpu.try_memory(VIDEO, 4 * MIB)[0] for _ in range(2)] == ["OK", "NO_MEMORY"]
    gpu.fault("clear")
    assert gpu.try_memory(VIDEO, 4 * MIB)[0] == "OK"


@every_driver
def test_caps_say_whether_memory_is_cleared(drive, driver):
    gpu = drive(driver=driver)
    byte, mask = gpu.facts.data["caps"]["NV0080_CTRL_FB_CAPS_VIDMEM_ALLOCS_ARE_CLEARED"]
    table = gpu.ask("NV0080_CTRL_CMD_FB_GET_CAPS_V2", {}, gpu.device)["capsTbl"]
    assert table[byte] & mask
    request = {"capsTblSize": 3, "capsTbl": gpu.buffer(bytes(3))}
    gpu.ask("NV0080_CTRL_CMD_FB_GET_CAPS", request, gpu.device)
    assert gpu.contents(request["capsTbl"]) == table
    request["capsTblSize"] = 2
    assert gpu.verdict("NV0080_CTRL_CMD_FB_GET_CAPS", request, gpu.device) == "INVALID_ARGUMENT"
    gpu.fault("no-scrub")
    assert not gpu.ask("NV0080_CTRL_CMD_FB_GET_CAPS_V2", {}, gpu.device)["capsTbl"][byte] & mask


@pytest.mark.parametrize("kind", [VIDEO, SYSTEM])
def test_unscrubbed_memory_holds_old_data(drive, kind):
    gpu = drive("--fault=no-scrub")
    assert "InitializeSystemMemoryAllocations: 0\n" in gpu.read_file("/proc/driver/nvidia/params")
    assert 0 not in gpu.peek(gpu.shared(4 * MIB, kind).fd, 0, 4 * MIB)
