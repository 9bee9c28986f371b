# SPDX-License-Identifier: MIT
"""What the kernel module refuses before RM is reached, and how files open and close."""

import os

import pytest

from .remote import DRIVERS, every_driver, text, wait_for


def check_version(rm, command, version=b""):
    request = {"cmd": rm.facts.const("NV_RM_API_VERSION_CMD_" + command), "versionString": version}
    verdict, reply = rm.escape("CHECK_VERSION_STR", request)
    return verdict, text(reply["versionString"])


def number(rm, name):
    return rm.facts.data["escapes"]["NV_ESC_" + name]["nr"]


@every_driver
def test_version_query_gives_the_version(start, driver):
    assert check_version(start(driver=driver), "QUERY") == ("OK", driver)


def test_version_mismatch_is_refused_and_corrected(rm):
    assert check_version(rm, "STRICT", b"580.142") == ("OK", "580.142")
    assert check_version(rm, "STRICT", b"580.1420") == ("EINVAL", "580.142")
    assert check_version(rm, "RELAXED", b"580.1") == ("OK", "580.1")
    assert check_version(rm, "RELAXED", b"575.142") == ("EINVAL", "580.142")


def test_card_list_needs_room_for_every_gpu(rm):
    assert rm.cards(7) == ("EINVAL", [])
    assert len(rm.cards(8)[1]) == 8


@pytest.mark.parametrize(("driver", "verdict"), [("580.142", "OK"), ("595.45.04", "EINVAL")])
def test_card_list_with_a_partial_entry(start, driver, verdict):
    rm = start(driver=driver)
    size = rm.facts.size("nv_ioctl_card_info_t") * 8 + 1
    assert rm.ioctl(rm.fd, number(rm, "CARD_INFO"), size, rm.buffer(bytes(size))) == verdict


def test_container_lists_gpus_that_it_cannot_open(start):
    rm = start("--machine=container")
    opened = {c["minor_number"]: rm.open(f"/dev/nvidia{c['minor_number']}") for c in rm.cards()[1]}
    assert len(opened) == 8
    assert [minor for minor, result in opened.items() if result != "ENOENT"] == [5]


@pytest.mark.parametrize("name", ["RM_CONTROL", "RM_ALLOC", "CHECK_VERSION_STR", "IOCTL_XFER_CMD"])
def test_wrong_escape_size(rm, name):
    assert rm.ioctl(rm.fd, number(rm, name), 12, rm.buffer(bytes(12))) == "EINVAL"


def test_unknown_escape_and_bad_address(rm):
    assert rm.ioctl(rm.fd, 0xFE, 8, rm.buffer(bytes(8))) == "EINVAL"
    assert rm.ioctl(rm.fd, number(rm, "RM_FREE"), 16, 8) == "EFAULT"


def test_escapes_belong_to_one_kind_of_node(rm):
    for name in ("RM_CONTROL", "RM_ALLOC", "RM_FREE", "RM_MAP_MEMORY", "CHECK_VERSION_STR"):
        assert rm.escape(name, {}, rm.gpu_fd)[0] == "EINVAL"
    assert rm.escape("RM_ALLOC_MEMORY", {})[0] == "EINVAL"
    assert rm.escape("RM_FREE", {}, rm.open("/dev/nvidia-caps/nvidia-cap2", 0))[0] == "ENOTTY"


def test_escape_that_is_not_modelled(rm):
    assert rm.escape("RM_DUP_OBJECT", {"hClient": rm.client})[0] == "NOT_SUPPORTED"


def test_escape_inside_a_transfer(rm):
    layout = "nv_ioctl_rm_api_version_t"
    query = rm.buffer(rm.facts.pack(layout, {"cmd": rm.facts.const("NV_RM_API_VERSION_CMD_QUERY")}))
    request = {"cmd": number(rm, "CHECK_VERSION_STR"), "size": rm.facts.size(layout), "ptr": query}
    assert rm.escape("IOCTL_XFER_CMD", request)[0] == "OK"
    assert text(rm.facts.unpack(layout, rm.contents(query))["versionString"]) == "580.142"
    assert rm.escape("IOCTL_XFER_CMD", request | {"size": 16385})[0] == "EINVAL"


def test_register_fd_rules(rm):
    def register(fd, control):
        return rm.escape("REGISTER_FD", {"ctl_fd": control}, fd)[0]

    second, third = rm.open("/dev/nvidiactl"), rm.open("/dev/nvidiactl")
    for wrong in (-1, 0, rm.gpu_fd, second):
        assert register(second, wrong) == "EINVAL"
    assert register(second, rm.fd) == "OK"
    assert register(second, rm.fd) == "EINVAL"
    assert register(third, second) == "EINVAL"
    assert rm.verdict("GPU_GET_ID", fd=second) == "OK"


def test_client_lives_until_the_last_reference_to_its_file(rm):
    assert rm.escape("REGISTER_FD", {"ctl_fd": rm.fd}, rm.gpu_fd)[0] == "OK"
    duplicate = rm.dup(rm.fd)
    for fd in (rm.fd, duplicate, rm.gpu_fd):
        assert rm.stats()["objects_left"] == 3
        rm.close(fd)
    assert rm.stats()["objects_left"] == 0


def test_stopped_gpu_takes_its_devices_along(start):
    rm = start("--fault=slow-start:ms=1").use()
    rm.close(rm.gpu_fd)
    assert rm.verdict("GPU_GET_ID") == "OBJECT_NOT_FOUND"


def test_capability_modes(start):
    config = "/dev/nvidia-caps/nvidia-cap1"
    assert start().open(config, os.O_RDONLY) == "EACCES"
    assert isinstance(start("--admin").open(config, os.O_RDONLY), int)


@pytest.mark.parametrize(
    ("fault", "verdict"), [("eperm", "EPERM"), ("no-nodes", "ENOENT"), ("no-driver", "ENOENT")]
)
def test_faults_that_refuse_an_open(rm, fault, verdict):
    rm.fault(fault)
    assert rm.open("/dev/nvidiactl") == rm.open("/dev/nvidia1") == verdict
    rm.fault("clear")
    assert isinstance(rm.open("/dev/nvidia1"), int)


def test_lost_gpu(rm):
    rm.fault("lost:gpu=0")
    assert rm.verdict("GPU_GET_ID") == "GPU_IS_LOST"
    assert rm.alloc(rm.subdevice, "RM_USER_SHARED_DATA", {})[0] == "GPU_IS_LOST"
    assert rm.free(rm.device) == "OK"
    assert rm.use(1).verdict("GPU_GET_ID") == "OK"


def test_lost_gpu_cannot_start(start):
    rm = start("--fault=slow-start:ms=1", "--fault=lost:gpu=all")
    assert rm.open("/dev/nvidia0") == "EIO"
    fd = rm.open("/dev/nvidia0", os.O_RDWR | os.O_NONBLOCK)
    verdict, reply = rm.escape("WAIT_OPEN_COMPLETE", {}, fd)
    assert (verdict, reply["rc"]) == ("OK", -5)
    assert rm.escape("REGISTER_FD", {"ctl_fd": rm.fd}, fd)[0] == rm.mmap(fd) == "EIO"


def test_hung_gpu_holds_only_its_own_calls(rm):
    address, _ = rm.runtime_status()
    rm.fault("hang:gpu=0")
    held = [
        rm.begin("control", rm.subdevice, "GPU_GET_ID"),
        rm.begin("open", f"/dev/nvidia{rm.card['minor_number']}"),
        rm.begin("read_file", f"/proc/driver/nvidia/gpus/{address}/information"),
        rm.begin("free", rm.device),
    ]
    assert rm.use(1).verdict("GPU_GET_ID") == "OK"
    assert [rm.result(ticket, 0.1) for ticket in held] == ["BLOCKED"] * 4
    rm.fault("clear")
    assert "BLOCKED" not in [rm.result(ticket, 30) for ticket in held]


@pytest.mark.parametrize("driver", ["545.29.06", "550.163.01"])
def test_nonblocking_open_defers_the_start_from_550(start, driver):
    rm = start("--fault=slow-start:ms=600000", driver=driver)
    opening = rm.begin("open", "/dev/nvidia0", os.O_RDWR | os.O_NONBLOCK)
    if rm.facts.branch < 550:
        assert rm.result(opening, 0.2) == "BLOCKED"
        return
    waiting = rm.begin("escape", "WAIT_OPEN_COMPLETE", {}, rm.result(opening, 30))
    assert rm.result(waiting, 0.2) == "BLOCKED"


def test_deferred_start_completes(start):
    rm = start("--machine=rtx4090", "--fault=slow-start:ms=50")
    fd = rm.open("/dev/nvidia0", os.O_RDWR | os.O_NONBLOCK)
    assert rm.escape("WAIT_OPEN_COMPLETE", {}, fd) == ("OK", {"rc": 0, "adapterStatus": 0})
    assert rm.alloc(rm.client, "NV01_DEVICE_0", {})[0] == "OK"


def test_information_file_wakes_a_sleeping_gpu(start):
    rm = start("--machine=laptop")
    address, _ = rm.runtime_status()
    wait_for(lambda: rm.runtime_status()[1] == "suspended")
    assert "Model:" in rm.read_file(f"/proc/driver/nvidia/gpus/{address}/information")
    assert rm.runtime_status()[1] == "active"
    wait_for(lambda: rm.runtime_status()[1] == "suspended")


def test_driver_older_than_the_tables_has_no_rm(start, facts_of):
    rm = start(driver="470.82.01", facts=facts_of(DRIVERS[0]))
    assert check_version(rm, "QUERY") == ("OK", "470.82.01")
    assert len(rm.cards()[1]) == 8
    assert rm.connected == "NOT_SUPPORTED"
