# SPDX-License-Identifier: MIT
"""The telemetry page: mapping it, and what is written to it when."""

import mmap
import subprocess
import time
from xml.etree import ElementTree

import pytest

from .remote import DRIVERS, every_driver, wait_for

PAGE = "RM_USER_SHARED_DATA"
LAYOUT = "NV00DE_SHARED_DATA"
POLL = "NV00DE_CTRL_CMD_REQUEST_DATA_POLL"
STAMP = "lastModifiedTimestamp"


def prepare(rm):
    return rm.make(rm.subdevice, PAGE, {}), rm.facts.size(LAYOUT), rm.open("/dev/nvidiactl")


def map_page(rm):
    page, size, fd = prepare(rm)
    assert rm.map_memory(rm.subdevice, page, size, fd)[0] == rm.mmap(fd) == "OK"
    return page, fd


def poll(rm, page, *groups):
    mask = sum(rm.facts.const("NV00DE_RUSD_POLL_" + group) for group in groups)
    rm.ask(POLL, {"polledDataMask": mask}, page)


def next_write(rm, fd, section):
    before = rm.page(fd)[section][STAMP]
    return wait_for(lambda: (page := rm.page(fd))[section][STAMP] != before and page)


def stands_still(rm, fd):
    before = rm.page(fd)
    time.sleep(0.25)
    return rm.page(fd) == before


@every_driver
def test_only_the_page_size_maps_and_a_refusal_leaves_the_file_usable(start, driver):
    rm = start(driver=driver).use()
    page, size, fd = prepare(rm)
    for length in (size + 1, 4096, 0, 2**64 - 1):
        assert rm.map_memory(rm.subdevice, page, length, fd)[0] == "INVALID_LIMIT"
    assert rm.map_memory(rm.device, page, size, fd)[0] == "OK"
    assert rm.map_memory(rm.device, page, size, fd)[0] == "STATE_IN_USE"


def test_map_refusals(rm):
    page, size, fd = prepare(rm)

    def verdict(device=rm.subdevice, memory=page, target=fd, **overrides):
        return rm.map_memory(device, memory, size, target, **overrides)[0]

    assert verdict(device=rm.client) == verdict(device=page) == "INVALID_OBJECT_PARENT"
    assert verdict(device=1) == verdict(memory=1) == "OBJECT_NOT_FOUND"
    assert verdict(memory=rm.subdevice) == "NOT_SUPPORTED"
    assert verdict(offset=size) == "INVALID_BASE"
    assert verdict(offset=1) == "INVALID_LIMIT"
    assert verdict(flags=3) == verdict(flags=1 << 4) == "INVALID_FLAGS"
    assert verdict(flags=1 << 14) == verdict(flags=1 << 22) == "INVALID_FLAGS"
    assert verdict(flags=1 << 8) == "INSUFFICIENT_PERMISSIONS"
    assert verdict(target=rm.gpu_fd) == verdict(target=-1) == "INVALID_ARGUMENT"
    assert rm.in_child("map_memory", rm.subdevice, page, size, fd)[0] == "INVALID_CLIENT"
    assert verdict() == "OK"


def test_mmap_refusals(rm):
    page, size, fd = prepare(rm)
    assert rm.mmap(fd) == rm.mmap(rm.gpu_fd) == "EINVAL"
    assert rm.mmap(rm.open("/dev/nvidia-caps/nvidia-cap2", 0)) == "ENODEV"
    rm.map_memory(rm.subdevice, page, size, fd)
    assert rm.mmap(fd, offset=mmap.PAGESIZE) == "EINVAL"
    assert rm.mmap(fd, 2 * mmap.PAGESIZE) == "ERANGE"
    assert rm.mmap(fd, protection=mmap.PROT_WRITE) == "EPERM"


def test_unmap_needs_the_address_that_map_gave(rm):
    page, size, fd = prepare(rm)
    address = rm.map_memory(rm.subdevice, page, size, fd)[1]["pLinearAddress"]
    request = {"hClient": rm.client, "hDevice": rm.subdevice, "hMemory": page}
    verdicts = [
        rm.escape("RM_UNMAP_MEMORY", request | {"pLinearAddress": given})[0]
        for given in (address + 1, address, address)
    ]
    assert verdicts == ["OBJECT_NOT_FOUND", "OK", "OBJECT_NOT_FOUND"]


def test_mapping_keeps_a_registered_client_alive(rm):
    _, fd = map_page(rm)
    rm.escape("REGISTER_FD", {"ctl_fd": rm.fd}, fd)
    rm.close(fd)
    rm.close(rm.fd)
    assert rm.stats()["objects_left"] == 4
    rm.munmap(fd)
    assert rm.stats()["objects_left"] == 0


@every_driver
def test_kernel_sections_are_valid_at_once(start, driver):
    rm = start(driver=driver).use()
    page = rm.page(map_page(rm)[1])
    bar1 = page.get("bar1MemoryInfo", page)
    assert [bar1["bar1Size"], bar1["bar1AvailSize"]] == rm.info(
        "FB", "BAR1_SIZE", "BAR1_AVAIL_SIZE"
    )[1]
    if rm.facts.branch < 550:
        assert page["seq"] % 2 == 0
    elif rm.facts.branch < 560:
        assert page["seq"] % (2**20 - 1) == -page["seq"] % 2**20
    else:
        assert bar1[STAMP] > rm.facts.const("RUSD_SEQ_START")
        assert bar1[STAMP] % 2 == 0


@pytest.mark.parametrize("driver", [*DRIVERS[1:], "999.10"])
def test_page_gives_the_values_of_a_machine_file(start, shared, build, driver):
    path = shared / "captures/smi-xml/rtx3080-595.xml"
    gpu = ElementTree.parse(path).find("gpu")
    facts = build / "sim/rm/future_driver.json" if driver == "999.10" else None
    rm = start(f"--machine={path}", driver=driver, facts=facts).use()
    handle, fd = map_page(rm)
    poll(rm, handle, "CLOCK", "PERF", "POWER", "THERMAL")
    page = wait_for(lambda: (page := rm.page(fd))["instPowerUsage"][STAMP] and page)

    def number(element):
        return float(gpu.find(element).text.split()[0].removeprefix("P"))

    thermal = page["temperatures"][0] if "temperatures" in page else page["temperature"]["info"]
    assert thermal.get("temperature", thermal.get("gpuTemperature")) == 256 * number(".//gpu_temp")
    assert page["clkPublicDomainInfos"]["info"][1]["targetClkMHz"] == number("clocks/mem_clock")
    assert page["perfCurrentPstate"]["currentPstate"] == 2 ** number("performance_state")
    assert page["perfDevUtil"]["info"]["memoryPercentBusy"] == number("utilization/memory_util")
    power = page["instPowerUsage"]["info"]["instGpuPower"]
    assert power == round(1000 * number("gpu_power_readings/instant_power_draw"))


def test_only_the_union_of_masks_is_polled(rm):
    first, fd = map_page(rm)
    assert stands_still(rm, fd)
    assert rm.page(fd)["clkPublicDomainInfos"][STAMP] == 0
    second = rm.make(rm.subdevice, PAGE, {})
    poll(rm, first, "CLOCK")
    poll(rm, second, "POWER")
    page = next_write(rm, fd, "avgPowerUsage")
    assert page["clkPublicDomainInfos"][STAMP] > 0
    assert page["perfDevUtil"][STAMP] == 0
    assert page["avgPowerUsage"][STAMP] < rm.ask("TIMER_GET_TIME")["time_nsec"]
    rm.free(second)
    power = rm.page(fd)["avgPowerUsage"]
    assert next_write(rm, fd, "clkPublicDomainInfos")["avgPowerUsage"] == power
    poll(rm, first)
    assert stands_still(rm, fd)


def test_page_outlives_its_clients_and_is_shared(rm):
    handle, fd = map_page(rm)
    poll(rm, handle, "CLOCK")
    next_write(rm, fd, "clkPublicDomainInfos")
    rm.free(handle)
    assert rm.page(map_page(rm)[1]) == rm.page(fd)


def test_on_545_the_page_goes_with_its_last_object(start):
    rm = start(driver="545.29.06").use()
    handle, fd = map_page(rm)
    poll(rm, handle, "CLOCK")
    next_write(rm, fd, "clkPublicDomainInfos")
    rm.free(handle)
    assert rm.page(map_page(rm)[1])["clkPublicDomainInfos"][STAMP] == 0
    assert rm.page(fd)["clkPublicDomainInfos"][STAMP] > 0


def test_stale_page_is_replaced_by_the_first_poll(start):
    rm = start("--fault=stale-page").use()
    handle, fd = map_page(rm)
    stale = rm.page(fd)["avgPowerUsage"]
    assert 0 < stale[STAMP] < rm.ask("TIMER_GET_TIME")["time_nsec"] - 60e9
    poll(rm, handle, "POWER")
    assert next_write(rm, fd, "avgPowerUsage")["avgPowerUsage"]["info"] != stale["info"]


def test_stale_page_may_be_older_than_the_hosts_boot(start):
    just_booted = ["unshare", "--map-root-user", "--time", f"--monotonic=-{int(time.monotonic())}"]
    if subprocess.run([*just_booted, "true"], check=False).returncode:
        pytest.skip("needs a time namespace")
    rm = start("--fault=stale-page", prefix=just_booted).use()
    violations = rm.page(map_page(rm)[1])["clkThrottleInfo"]["violation"]
    assert 0 < max(max(entry["timeNs"]) for entry in violations) <= 3600e9


@pytest.mark.parametrize("fault", ["hang:gpu=0", "lost:gpu=0"])
def test_page_of_a_sick_gpu_stands_still(rm, fault):
    handle, fd = map_page(rm)
    poll(rm, handle, "CLOCK")
    rm.fault(fault)
    assert stands_still(rm, fd)
    rm.fault("clear")
    assert next_write(rm, fd, "clkPublicDomainInfos")["clkPublicDomainInfos"]["info"][0]


def test_interval_needs_an_administrator_and_has_a_floor(start):
    def verdict(rm, interval):
        name = "NV00DE_CTRL_CMD_REQUEST_POLL_INTERVAL"
        return rm.verdict(name, {"pollingIntervalMs": interval}, prepare(rm)[0])

    assert verdict(start(driver="590.48.01").use(), 100) == "INSUFFICIENT_PERMISSIONS"
    admin = start("--admin", driver="590.48.01").use()
    assert [verdict(admin, ms) for ms in (99, 100, 0)] == ["INVALID_ARGUMENT", "OK", "OK"]


def test_vgpu_guest_has_no_page(start, tmp_path):
    (tmp_path / "guest.xml").write_text(
        "<nvidia_smi_log><gpu id='00000000:01:00.0'><product_name>GRID T4-8Q</product_name>"
        "<gpu_virtualization_mode><virtualization_mode>VGPU</virtualization_mode>"
        "</gpu_virtualization_mode></gpu></nvidia_smi_log>"
    )
    rm = start(f"--machine={tmp_path}/guest.xml").use()
    assert rm.alloc(rm.subdevice, PAGE, {})[0] == "NOT_SUPPORTED"
    assert rm.ask("RUSD_GET_SUPPORTED_FEATURES") == {"supportedFeatures": 0}


def test_confidential_machine_has_no_page(start):
    rm = start("--fault=confidential").use()
    assert rm.alloc(rm.subdevice, PAGE, {})[0] == "NOT_SUPPORTED"


def test_unknown_driver_refuses_the_newest_known_layouts(start, facts_of):
    rm = start(driver="999.10", facts=facts_of(DRIVERS[-1])).use()
    page, size, fd = prepare(rm)
    assert rm.map_memory(rm.subdevice, page, size + 1, fd)[0] == "OK"
    assert rm.verdict("NVLINK_GET_NVLINK_STATUS") == "INVALID_ARGUMENT"
    assert rm.verdict("GPU_GET_GID_INFO") == "OK"


def test_frozen_page_stands_still_while_calls_answer(rm):
    page, fd = map_page(rm)
    poll(rm, page, "CLOCK")
    next_write(rm, fd, "clkPublicDomainInfos")
    rm.fault("frozen-page:gpu=1")
    next_write(rm, fd, "clkPublicDomainInfos")
    rm.fault("frozen-page")
    assert rm.verdict("GPU_GET_ID") == "OK"
    assert stands_still(rm, fd)
    rm.fault("clear")
    next_write(rm, fd, "clkPublicDomainInfos")


def test_foreign_stamps_advance_on_another_clock(start):
    rm = start("--fault=foreign-stamps").use()
    page, fd = map_page(rm)
    poll(rm, page, "CLOCK")
    section = "clkPublicDomainInfos"
    first, second = (next_write(rm, fd, section)[section][STAMP] for _ in range(2))
    assert 0 < first < second < rm.ask("TIMER_GET_TIME")["time_nsec"] // 2
