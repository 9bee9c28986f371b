# SPDX-License-Identifier: MIT
"""OS events, event objects, and polling for them."""

import os
from select import POLLHUP, POLLIN

import pytest

from .channels import A_WHILE, HOST, PATIENCE, Channel, method
from .remote import DRIVERS, every_driver
from .test_controls import open_session

EVENT = "NV01_EVENT_OS_EVENT"
SOFTWARE, TIMER, HOST_INTERRUPT, CHANNEL_ERROR = 0, 11, 35, 37
DISABLE, SINGLE, REPEAT = range(3)


def open_events(gpu, node=None, flags=os.O_RDWR):
    fd = gpu.open(node or gpu.node, flags)
    assert gpu.escape("ALLOC_OS_EVENT", {"hClient": gpu.client, "fd": fd}, fd)[1]["Status"] == 0
    return fd


def try_event(gpu, number, index, name=EVENT, fd=None, **values):
    request = {"hParentClient": gpu.client, "hSrcResource": gpu.subdevice, "hClass": 0x79}
    request |= {"notifyIndex": index, "data": number}
    return gpu.alloc(gpu.subdevice, name, request | values, fd)


def arm(gpu, index, action=REPEAT):
    return gpu.verdict("EVENT_SET_NOTIFICATION", {"event": index, "action": action})


def listen(gpu, index, action=REPEAT, **options):
    fd = open_events(gpu, **options)
    verdict, handle = try_event(gpu, fd, index)
    assert verdict == arm(gpu, index, action) == "OK"
    return fd, handle


def drain(gpu, fd):
    place, events, more = gpu.buffer(bytes(16)), [], True
    while more:
        verdict, reply = gpu.escape("RM_GET_EVENT_DATA", {"pEvent": place}, fd)
        if verdict == "OPERATING_SYSTEM":
            break
        event = gpu.facts.unpack("NvUnixEvent", gpu.contents(place))
        events.append((event["hObject"], event["NotifyIndex"], event["info32"]))
        more = reply["MoreEvents"]
    return events


@every_driver
def test_software_event_wakes_a_poll_until_it_is_fetched(drive, driver):
    gpu = drive(driver=driver)
    fd, handle = listen(gpu, SOFTWARE)
    assert (gpu.poll(fd, 0), drain(gpu, fd)) == (0, [])
    waiter = gpu.begin("poll", fd, PATIENCE)
    gpu.ask("EVENT_SET_TRIGGER")
    gpu.ask("EVENT_SET_TRIGGER")
    assert gpu.result(waiter, PATIENCE) == gpu.poll(fd, 0) == POLLIN
    assert drain(gpu, fd) == [(handle, SOFTWARE, 0)] * 2
    assert gpu.poll(fd, 0) == 0


def test_file_that_does_not_block_is_never_woken(gpu):
    fd, _ = listen(gpu, SOFTWARE, flags=os.O_RDWR | os.O_NONBLOCK)
    gpu.ask("EVENT_SET_TRIGGER")
    assert (gpu.poll(fd, A_WHILE), len(drain(gpu, fd))) == (0, 1)


@pytest.mark.parametrize(("driver", "limit"), [(DRIVERS[0], 181), ("580.142", 198)])
def test_arming_rules(drive, driver, limit):
    gpu = drive(driver=driver)
    assert arm(gpu, SOFTWARE) == "INVALID_STATE"
    listen(gpu, SOFTWARE)
    assert arm(gpu, SOFTWARE) == "INVALID_STATE"
    assert arm(gpu, limit) == arm(gpu, TIMER) == arm(gpu, 1, 3) == "INVALID_ARGUMENT"
    assert arm(gpu, limit - 1) == arm(gpu, SOFTWARE, DISABLE) == arm(gpu, SOFTWARE) == "OK"


def test_single_action_fires_once(gpu):
    fd, _ = listen(gpu, SOFTWARE, SINGLE, node="/dev/nvidiactl")
    gpu.ask("EVENT_SET_TRIGGER")
    gpu.ask("EVENT_SET_TRIGGER")
    assert len(drain(gpu, fd)) == 1


def test_event_object_refusals(gpu):
    fd = open_events(gpu)
    request = {"hClient": gpu.client, "fd": fd}
    status = gpu.facts.status_names[gpu.escape("ALLOC_OS_EVENT", request, fd)[1]["Status"]]
    assert status == "NV_ERR_INSUFFICIENT_RESOURCES"
    assert try_event(gpu, fd + 1, SOFTWARE)[0] == "OBJECT_NOT_FOUND"
    assert try_event(gpu, fd, SOFTWARE, hSrcResource=gpu.device)[0] == "INVALID_OBJECT"
    assert try_event(gpu, fd, SOFTWARE, "NV01_EVENT_KERNEL_CALLBACK")[0] == "ILLEGAL_ACTION"
    assert try_event(gpu, fd, SOFTWARE, fd=fd)[0] == "INVALID_CLIENT"
    gpu.escape("REGISTER_FD", {"ctl_fd": gpu.fd}, fd)
    assert try_event(gpu, fd, SOFTWARE, "NV01_EVENT", fd)[0] == "OK"
    assert gpu.escape("FREE_OS_EVENT", request, fd)[1]["Status"] == 0
    assert try_event(gpu, fd, SOFTWARE)[0] == "OBJECT_NOT_FOUND"


def test_closing_the_file_ends_its_os_event(gpu):
    fd, _ = listen(gpu, SOFTWARE)
    gpu.ask("EVENT_SET_TRIGGER")
    gpu.close(fd)
    gpu.ask("EVENT_SET_TRIGGER")
    assert try_event(gpu, fd, SOFTWARE)[0] == "OBJECT_NOT_FOUND"


def test_channel_errors_carry_their_xid(gpu):
    fd, handle = listen(gpu, CHANNEL_ERROR)
    assert Channel(gpu).open().run([6 << 29]) == 32
    assert gpu.poll(fd, 0) == POLLIN
    gpu.fault("xid:gpu=0,code=48")
    assert drain(gpu, fd) == [(handle, CHANNEL_ERROR, 32), (handle, CHANNEL_ERROR, 48)]


def test_non_stall_interrupt_needs_no_arming(gpu):
    fd = open_events(gpu)
    _, handle = try_event(gpu, fd, HOST_INTERRUPT | gpu.facts.const("NV01_EVENT_NONSTALL_INTR"))
    assert Channel(gpu).open().run(method(HOST, 0x20, 0)) == "done"
    assert drain(gpu, fd) == [(handle, HOST_INTERRUPT, 0)]


def test_lost_gpu_hangs_up(gpu):
    fd, _ = listen(gpu, SOFTWARE)
    gpu.fault("lost:gpu=0")
    assert gpu.poll(fd, PATIENCE) == POLLHUP
    gpu.fault("clear")
    gpu.ask("EVENT_SET_TRIGGER")
    assert gpu.poll(fd, 0) == POLLIN


@pytest.mark.parametrize("privilege", [None, "monitor", "admin"])
def test_under_mig_only_privileged_clients_hear(start, privilege):
    rm = start("--machine=a100-mig", *["--admin"] * (privilege == "admin")).use()
    fd, handle = listen(rm, CHANNEL_ERROR, SINGLE, node="/dev/nvidia0")
    if privilege == "monitor":
        assert open_session(rm, "MONITOR", 2) == "OK"
    rm.fault("xid:gpu=0,code=48")
    assert drain(rm, fd) == [(handle, CHANNEL_ERROR, 48)] * bool(privilege)
    # An event that was withheld leaves its index armed.
    assert arm(rm, CHANNEL_ERROR) == ("OK" if privilege else "INVALID_STATE")
