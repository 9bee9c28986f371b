# SPDX-License-Identifier: MIT
"""RM's controls that change settings, and the writes to sysfs that unbind, reset and bind a GPU."""

import os
import sys
from pathlib import Path

import pytest

from .remote import wait_for
from .test_page import next_write
from .test_page_contents import polling

DRIVER = "/sys/bus/pci/drivers/nvidia"
ADDRESS = "0000:01:00.0"
DEVICE = f"/sys/bus/pci/devices/{ADDRESS}"
NO_PERMISSION = "INSUFFICIENT_PERMISSIONS"


def write(rm, path, text):
    """Writes as a shell does. Returns the words for the error, or "" if there is none."""
    said = rm.output("bash", "-c", f"{{ echo '{text}' > {path}; }} 2>&1; true")
    return said.rpartition(": ")[2].strip()


def rebind(rm, reset):
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == ""
    assert not rm.exists(f"{DEVICE}/driver")
    assert not reset or write(rm, f"{DEVICE}/reset", 1) == ""
    assert write(rm, f"{DRIVER}/bind", ADDRESS) == ""
    assert rm.exists(f"{DEVICE}/driver")


def test_only_a_reset_cures_what_needs_one(start):
    faults = ["remap-pending:gpu=0", "remap-failed:gpu=0", "ecc:gpu=0,count=3"]
    rm = start("--admin", "--machine=a100", *[f"--fault={fault}" for fault in faults])
    rm.nvml("[nvmlDeviceSetEccMode(gpu(0), 0), nvmlDeviceSetComputeMode(gpu(0), 3)]")
    ask = ", ".join(
        f"nvmlDeviceGet{name}(gpu(0))"
        for name in ("RemappedRows", "EccMode", "ComputeMode", "PersistenceMode")
    )
    rebind(rm, reset=False)
    assert rm.nvml(f"({ask})") == ((0, 1, 1, 1), [1, 0], 0, 0)
    assert rm.nvml("[nvmlDeviceGetTotalEccErrors(gpu(0), 1, life) for life in (0, 1)]") == [0, 3]
    rebind(rm, reset=True)
    assert rm.nvml(f"({ask})") == ((0, 1, 0, 1), [0, 0], 0, 0)


@pytest.mark.parametrize("options", [["--machine=a100"], ["--admin", "--machine=container"]])
def test_a_user_and_a_container_cannot_write(start, options):
    rm = start(*options)
    refusal = "Read-only file system" if "--admin" in options else "Permission denied"
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == refusal
    assert rm.access(f"{DRIVER}/bind", os.W_OK) in ("EACCES", "EROFS")
    assert rm.output("stat", "-c", "%a %U", f"{DRIVER}/bind") == "200 root\n"


def test_wrong_writes_get_the_kernels_errors(start):
    rm = start("--admin", "--machine=a100")
    assert rm.open(f"{DEVICE}/reset", os.O_RDONLY) == "EACCES"
    assert write(rm, f"{DRIVER}/bind", ADDRESS) == "Device or resource busy"
    assert write(rm, f"{DRIVER}/unbind", "01:00.0") == "No such device"
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == ""
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == "No such device"
    assert write(rm, f"{DEVICE}/reset", 0) == "Invalid argument"
    assert write(rm, f"{DEVICE}/vendor", 1) == "Permission denied"
    assert write(rm, f"{DEVICE}/reset_method", "pm") == "Invalid argument"
    for text, shown in [("bus flr", "bus flr\n"), ("default", "flr bus\n"), ("", "")]:
        assert write(rm, f"{DEVICE}/reset_method", text) == ""
        assert rm.read_file(f"{DEVICE}/reset_method") == shown
    assert write(rm, f"{DEVICE}/reset", 1) == "Inappropriate ioctl for device"


def test_an_unbind_returns_only_once_nobody_uses_the_gpu(start):
    rm = start("--admin", "--machine=a100", "--fault=process:gpu=0,pid=4000000,mib=1,util=1")
    fd = rm.open("/dev/nvidia0")
    ticket = rm.begin("output", "sh", "-c", f"echo {ADDRESS} > {DRIVER}/unbind")
    wait_for(lambda: rm.stats()["unbinds_waiting"])
    rm.close(fd)
    assert rm.result(ticket, 0.6) == "BLOCKED"
    rm.fault("exit:pid=4000000")
    assert rm.result(ticket, 30) == ""
    assert rm.open("/dev/nvidia0") == "ENODEV"
    # The real module logged this line.
    logged = (Path(__file__).parent / "real_module/stub-unbind-waits.log").read_text()
    assert rm.kernel_log()[0].partition(ADDRESS)[2] in logged


def test_a_lost_gpu_can_be_unbound_but_not_reset_or_bound(start):
    rm = start("--admin", "--machine=a100", "--fault=lost:gpu=0")
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == ""
    assert write(rm, f"{DEVICE}/reset", 1) == "Inappropriate ioctl for device"
    assert write(rm, f"{DRIVER}/bind", ADDRESS) == "Operation not permitted"
    assert not rm.exists(f"{DEVICE}/driver")


def test_a_reset_beneath_the_driver_breaks_a_running_gpu(start):
    rm = start("--admin", "--machine=a100").use()
    assert write(rm, f"{DEVICE}/reset", 1) == ""
    assert rm.ask("GPU_GET_RESET_STATUS")["bResetRequired"]


def test_a_bind_takes_the_lowest_free_minor(start):
    rm = start("--admin", "--fault=no-processes")
    for name in ("unbind", "bind"):
        for address in ("0000:3b:00.0", "0000:19:00.0"):
            assert write(rm, f"{DRIVER}/{name}", address) == ""
    assert [card["minor_number"] for card in rm.cards()[1][:2]] == [3, 2]


def test_each_write_can_fail_or_do_nothing(start):
    faults = ["call=unbind,code=EBUSY", "call=reset,no-effect", "call=bind,late"]
    faults = [f"--fault=fail-call:n=1,{fault}" for fault in faults]
    rm = start("--admin", "--machine=a100", "--fault=recovery:gpu=0,action=reset", *faults)
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == "Device or resource busy"
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == ""
    assert write(rm, f"{DEVICE}/reset", 1) == ""
    assert write(rm, f"{DRIVER}/bind", ADDRESS) == "Input/output error"
    assert rm.use().ask("GPU_GET_RESET_STATUS")["bResetRequired"]
    for wrong in ["call=bnid", "call=nvmlInit,no-effect", "late", "call=bind,code=EWHAT"]:
        assert rm.fault_is_refused(f"fail-call:n=1,{wrong}")


@pytest.mark.parametrize("admin", [False, True])
def test_rm_changes_modes_for_an_administrator(start, admin):
    rm = start("--machine=a100", *["--admin"] * admin).use()
    off = rm.facts.const("NV0080_CTRL_GPU_SW_STATE_PERSISTENCE_DISABLED")
    rules = rm.facts.const("NV2080_CTRL_GPU_COMPUTE_MODE_RULES_COMPUTE_PROHIBITED")
    verdicts = {
        rm.verdict("NV0080_CTRL_CMD_GPU_MODIFY_SW_STATE_PERSISTENCE", {"newState": off}, rm.device),
        rm.verdict("GPU_SET_COMPUTE_MODE_RULES", {"rules": rules}),
        rm.verdict("GPU_SET_ECC_CONFIGURATION", {"newConfiguration": 0}),
        rm.verdict("GPU_SET_PARTITIONING_MODE", {"partitioningMode": 1}),
    }
    assert verdicts == {"OK" if admin else NO_PERMISSION}
    reply = rm.ask("NV0000_CTRL_CMD_SYSTEM_GET_PRIVILEGED_STATUS", handle=rm.client)
    assert bool(reply["privStatusFlags"]) == admin
    names = ("PersistenceMode", "ComputeMode", "EccMode", "MigMode")
    modes = rm.nvml("[" + ", ".join(f"nvmlDeviceGet{name}(gpu(0))" for name in names) + "]")
    assert modes == ([0, 2, [1, 0], [0, 1]] if admin else [1, 0, [1, 1], [0, 0]])


def test_a_gpu_that_drains_takes_no_new_open(start):
    rm = start("--admin", "--machine=a100").use()

    def drain(state):
        request = {"gpuId": rm.card["gpu_id"], "newState": state}
        return rm.verdict("NV0000_CTRL_CMD_GPU_MODIFY_DRAIN_STATE", request, rm.client)

    assert [drain(1), drain(1), drain(2)] == ["OK", "IN_USE", "INVALID_ARGUMENT"]
    assert rm.open("/dev/nvidia0") == "EBUSY"
    rm.close(rm.gpu_fd)
    assert rm.open("/dev/nvidia0") == "EIO"
    assert drain(0) == "OK"
    assert isinstance(rm.open("/dev/nvidia0"), int)


def test_rm_lists_the_instances_that_nvml_makes(start):
    rm = start("--admin", "--machine=a100")
    made = "nvmlGpuInstanceGetInfo(nvmlDeviceCreateGpuInstance(gpu(0), 9)).id"
    assert rm.nvml(f"[nvmlDeviceSetMigMode(gpu(0), 1), {made}]") == [0, 2]
    reply = rm.use().ask("GPU_GET_PARTITIONS", {"bGetAllPartitionInfo": 1})
    first = reply["queryPartitionInfo"][0]
    assert (reply["validPartitionCount"], first["swizzId"]) == (1, 2)
    assert first["span"] == {"lo": 4, "hi": 7}


def test_what_stands_in_the_way_of_a_reset(start):
    rm = start("--admin", "--machine=a100", "--fault=second-function:gpu=0")
    assert rm.read_file("/sys/bus/pci/devices/0000:01:00.1/class") == "0x040300\n"
    assert write(rm, f"{DEVICE}/reset_method", "bus") == ""
    assert write(rm, f"{DEVICE}/reset", 1) == "Inappropriate ioctl for device"
    rm.fault("no-reset:gpu=0")
    assert not rm.exists(f"{DEVICE}/reset")
    rm.fault("clear")
    rm.fault("init-failed:gpu=0,late")
    assert rm.nvml("nvmlDeviceGetCount()") == 1
    rebind(rm, reset=True)
    assert rm.open("/dev/nvidia0") == "EIO"
    rm.fault("driver-override:gpu=0")
    assert rm.read_file(f"{DEVICE}/driver_override") == "vfio-pci\n"
    assert write(rm, f"{DRIVER}/unbind", ADDRESS) == ""
    assert write(rm, f"{DRIVER}/bind", ADDRESS) == "No such device"


@pytest.mark.parametrize("fault", ["display", "kernel-holder"])
def test_a_module_that_holds_the_gpu_delays_an_unbind(start, fault):
    rm = start("--admin", "--machine=rtx5090", f"--fault={fault}:gpu=0")
    assert rm.exists(f"{DEVICE}/drm/card0/card0-DP-1/enabled") == (fault == "display")
    rm.begin("output", "sh", "-c", f"echo {ADDRESS} > {DRIVER}/unbind")
    wait_for(lambda: rm.stats()["unbinds_waiting"])


@pytest.mark.parametrize("admin", [False, True])
def test_only_an_administrator_sets_the_time_of_a_file(start, admin):
    rm = start("--machine=a100", *["--admin"] * admin)
    script = f"import os; os.utime(os.open('{DEVICE}/vendor', os.O_RDONLY), (5, 5))"
    assert rm.system(sys.executable, "-S", "-c", script) == (0 if admin else 1)
    assert (rm.output("stat", "-c", "%Y", f"{DEVICE}/vendor") == "5\n") == admin


def test_the_page_shows_a_power_limit_and_a_locked_clock(start):
    rm = start("--admin", "--machine=a100", "--fault=load:percent=100").use()
    rm.nvml("nvmlDeviceSetPowerManagementLimit(gpu(0), 150_000)")
    rm.nvml("nvmlDeviceSetGpuLockedClocks(gpu(0), 300, 600)")
    page = next_write(rm, polling(rm, "CLOCK", "POWER"), "powerLimitGpu")
    assert page["powerLimitGpu"]["info"] == {"requestedmW": 150_000, "enforcedmW": 150_000}
    assert page["clkPublicDomainInfos"]["info"][0]["targetClkMHz"] <= 600


def test_the_rest_of_sysfs_is_closed_to_writes(start):
    rm = start("--admin")
    assert rm.open("/sys/class/no-such-class/reset", os.O_WRONLY) == "EACCES"
