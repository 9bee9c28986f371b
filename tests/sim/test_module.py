# SPDX-License-Identifier: MIT
"""Loading and unloading the module, unbinding a GPU, and starts that lack firmware."""

import os
import time

import pytest

from .remote import wait_for

ADDRESS, NODE = "0000:3b:00.0", "/dev/nvidia3"
SIGNS = ["/sys/module/nvidia/initstate", "/proc/driver/nvidia", "/sys/bus/pci/drivers/nvidia"]
LINKS = [f"/sys/bus/pci/devices/{ADDRESS}/driver", f"/sys/bus/pci/drivers/nvidia/{ADDRESS}"]
PROC = f"/proc/driver/nvidia/gpus/{ADDRESS}"


def is_loaded(rm):
    signs = {rm.exists(path) for path in SIGNS + LINKS}
    signs |= {"nvidia" in rm.read_file(path) for path in ("/proc/devices", "/proc/modules")}
    (loaded,) = signs
    return loaded


@pytest.fixture
def unloaded(start):
    rm = start()
    assert rm.fault_is_refused("module-unloaded")
    rm.close(rm.fd)
    rm.fault("module-unloaded")
    return rm


@pytest.mark.parametrize("node", ["/dev/nvidiactl", NODE])
def test_opening_a_node_loads_the_module(unloaded, node):
    rm = unloaded
    assert rm.access(node, os.R_OK | os.W_OK) == "OK"
    assert rm.open("/dev/nvidia-uvm") == "ENXIO"
    assert (is_loaded(rm), rm.stats()["module_loads"]) == (False, 0)
    assert isinstance(rm.open(node), int)
    assert rm.connect()[0] == "OK"
    assert (is_loaded(rm), rm.stats()["module_loads"]) == (True, 1)
    assert rm.kernel_log()[-1].startswith("NVRM: loading NVIDIA UNIX Open Kernel Module")


def test_nvml_loads_the_module_which_then_has_no_users(unloaded):
    assert unloaded.nvml("nvmlDeviceGetComputeRunningProcesses(gpu(0))") == []
    assert (is_loaded(unloaded), unloaded.stats()["module_loads"]) == (True, 1)


def test_each_open_tries_a_failing_probe_again(start):
    rm = start("--machine=t4")
    rm.close(rm.fd)
    rm.fault("probe-failed")
    assert rm.open("/dev/nvidiactl") == rm.open("/dev/nvidia0") == "ENXIO"
    assert sum("probe of" in line for line in rm.kernel_log()) == 3
    assert not rm.exists(SIGNS[0])
    rm.fault("clear")
    assert (rm.read_file(SIGNS[0]), rm.stats()["module_loads"]) == ("live\n", 2)


@pytest.mark.parametrize(
    ("driver", "opens", "cards"),
    [("570.211.01", True, 8), ("575.64.05", False, 8), ("595.45.04", False, 7)],
)
def test_unbind_waits_for_the_last_close(start, driver, opens, cards):
    rm = start(driver=driver).use(1)
    rm.fault("unbind:gpu=1")
    assert [rm.exists(path) for path in (*LINKS, PROC)] == [False, False, True]
    assert (len(rm.cards()[1]), rm.verdict("GPU_GET_ID")) == (cards, "OK")
    second = rm.open(NODE)
    if opens:
        rm.close(second)
        time.sleep(0.7)
    else:
        assert second == "ENODEV"
    assert rm.stats()["unbinds_waiting"] == 1

    rm.close(rm.gpu_fd)
    wait_for(lambda: not rm.stats()["unbinds_waiting"])
    assert rm.kernel_log()[1:] == [f"NVRM: Continuing with GPU removal for device {ADDRESS}"]
    assert (rm.exists(PROC), len(rm.cards()[1]), rm.open(NODE)) == (False, 7, "ENODEV")
    assert rm.verdict("GPU_GET_ID") == "OBJECT_NOT_FOUND"
    rm.fault("clear")
    assert is_loaded(rm)
    assert rm.use(1).verdict("GPU_GET_ID") == "OK"


def test_unbind_of_an_unused_gpu_is_over_at_once(start):
    rm = start("--fault=unbind:gpu=1")
    assert (rm.stats()["unbinds_waiting"], rm.kernel_log(), rm.open(NODE)) == (0, [], "ENODEV")
    assert rm.fault_is_refused("unbind:gpu=1")


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ("missing", "Direct firmware load for nvidia/580.142/gsp_tu10x.bin failed"),
        ("stale", "got version 1.0, expected version 580.142"),
        ("corrupt", "Cannot initialize GSP firmware RM"),
    ],
)
def test_only_a_start_needs_the_firmware_file(start, state, words):
    rm = start("--machine=t4", f"--fault=firmware:file={state}").use()
    rm.close(rm.gpu_fd)
    rm.fault("slow-start:ms=1")
    assert rm.open("/dev/nvidia0") == "EIO"
    assert any(words in line for line in rm.kernel_log())
    assert rm.nvml("nvmlDeviceGetCount()") == 0
