# SPDX-License-Identifier: MIT
"""Runtime power management: when a GPU suspends, and what wakes it."""

import time

from .channels import Channel
from .remote import wait_for
from .test_page import next_write, stands_still
from .test_page_contents import polling


def status(rm, card):
    address = "{domain:04x}:{bus:02x}:{slot:02x}.0".format(**card["pci_info"])
    return rm.read_file(f"/sys/bus/pci/devices/{address}/power/runtime_status").strip()


def test_an_open_gpu_suspends_and_its_page_stands_still(rm):
    fd = polling(rm, "CLOCK")
    rm.fault("asleep:gpu=0")
    assert status(rm, rm.card) == "suspended"
    assert stands_still(rm, fd)
    assert rm.verdict("GPU_GET_ID") == "OK"
    assert (status(rm, rm.card), rm.stats()["wakeups"]) == ("active", 1)
    next_write(rm, fd, "clkPublicDomainInfos")
    wait_for(lambda: status(rm, rm.card) == "suspended")


def test_a_call_about_one_gpu_wakes_every_running_gpu(rm):
    _, running, stopped, *_ = rm.cards()[1]
    rm.fault("slow-start:ms=1,gpu=2")
    for wake in (lambda: rm.verdict("GPU_GET_ID"), lambda: rm.alloc(0, "NV01_ROOT_CLIENT")):
        rm.fault("asleep:gpu=1")
        rm.fault("asleep:gpu=2")
        assert rm.cards()[0] == "OK"  # The module answers this without RM.
        assert status(rm, running) == "suspended"
        wake()
        assert (status(rm, running), status(rm, stopped)) == ("active", "suspended")
    assert rm.stats()["wakeups"] == 2


def test_nvml_wakes_too(start):
    rm = start()
    rm.fault("asleep:gpu=all")
    rm.nvml("0")
    assert rm.stats()["wakeups"] >= 8


def test_a_channel_keeps_its_gpu_awake(gpu):
    channel = Channel(gpu).open()
    gpu.fault("asleep:gpu=0")
    time.sleep(0.7)
    assert (status(gpu, gpu.card), gpu.stats()["wakeups"]) == ("active", 0)
    gpu.free(channel.group)
    wait_for(lambda: status(gpu, gpu.card) == "suspended")
