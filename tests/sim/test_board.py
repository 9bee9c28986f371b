# SPDX-License-Identifier: MIT
"""RM's controls about the board, against what nvidia-smi printed for real ones."""

from xml.etree import ElementTree

import pytest

from .remote import text

ATOMICS = ["FETCHADD_32", "FETCHADD_64", "SWAP_32", "SWAP_64", "CAS_32", "CAS_64", "CAS_128"]


@pytest.mark.parametrize("capture", ["gb200-x4-580", "rtx3080-595"])
def test_board_controls_give_the_values_of_a_file(start, shared, capture):
    path = shared / f"captures/smi-xml/{capture}.xml"
    gpu = min(ElementTree.parse(path).findall("gpu"), key=lambda gpu: gpu.get("id"))
    rm = start(f"--machine={path}").use()

    chip = rm.ask("GPU_GET_CHIP_DETAILS")
    parts = chip["pciDevId"], text(chip["chipSku"]), chip["chipMajor"], chip["chipMinor"]
    assert "{:04X}-{}-{:X}{:X}".format(*parts) == gpu.findtext("gpu_part_number")
    image = rm.ask("GPU_GET_INFOROM_IMAGE_VERSION")["version"]
    assert text(image) == gpu.findtext("inforom_version/img_version")
    oem = rm.ask("GPU_GET_INFOROM_OBJECT_VERSION", {"objectType": b"OEM"})
    assert f"{oem['version']}.{oem['subversion']}" == gpu.findtext("inforom_version/oem_object")
    absent = "NV2080_CTRL_CMD_GPU_GET_INFOROM_OBJECT_VERSION"
    assert rm.control(rm.subdevice, absent, {"objectType": b"PWR"})[0] == "NOT_SUPPORTED"

    caps = rm.ask("BUS_GET_PCIE_CPL_ATOMICS_CAPS")["atomicsCaps"]
    prefix = "NV2080_CTRL_CMD_BUS_GET_PCIE_CPL_ATOMICS_CAPS_"
    names = [name for name in ATOMICS if rm.facts.bits(prefix + name, caps)]
    assert (names or ["N/A"]) == gpu.findtext("pci/atomic_caps_inbound").split()
    (root,) = rm.info("BUS", "PCIE_ROOT_LINK_CAPS")[1]
    generation = rm.facts.bits("NV2080_CTRL_BUS_INFO_PCIE_LINK_CAP_MAX_SPEED", root)
    assert str(generation or "N/A") == gpu.findtext(".//max_host_link_gen")


def test_dram_encryption_has_a_pending_mode(start, tmp_path):
    path = tmp_path / "smi.txt"
    path.write_text(
        "GPU 0000:01:00.0\n DRAM Encryption Mode\n  Current : Disabled\n  Pending : Enabled\n"
    )
    rm = start(f"--machine={path}").use()
    replies = [
        rm.ask(f"FB_QUERY_DRAM_ENCRYPTION_{name}")
        for name in ("INFOROM_SUPPORT", "STATUS", "PENDING_CONFIGURATION")
    ]
    assert replies == [{"isSupported": 1}, {"currentStatus": 0}, {"currentConfiguration": 1}]


def test_mig_hides_the_remapped_rows_but_not_their_histogram(start):
    rm = start("--machine=a100-mig").use()
    assert rm.control(rm.subdevice, "NV2080_CTRL_CMD_FB_GET_REMAPPED_ROWS")[0] == "NOT_SUPPORTED"
    assert sum(rm.ask("FB_GET_ROW_REMAPPER_HISTOGRAM")["histogram"]) == 640


def test_accounting_lists_a_files_processes(start, tmp_path):
    path = tmp_path / "smi.txt"
    path.write_text(
        "GPU 0000:01:00.0\n Accounting Mode : Enabled\n Accounted Processes\n"
        "  Process ID : 77\n   GPU Utilization : 71 %\n   Time : 5270 ms\n   Is Running : 0\n"
        "  Process ID : 78\n   Max memory usage : 3 MiB\n   Is Running : 1\n"
    )
    rm = start(f"--machine={path}").use()

    def ask(name, **values):
        values["gpuId"] = rm.card["gpu_id"]
        return rm.control(rm.client, f"NV0000_CTRL_CMD_GPUACCT_GET_{name}", values)

    listed = ask("ACCOUNTING_PIDS")[1]
    assert listed["pidTbl"][: listed["pidCount"]] == [77, 78]
    ended, running = (ask("PROC_ACCOUNTING_INFO", pid=pid)[1] for pid in (77, 78))
    assert (ended["gpuUtil"], ended["endTime"] - ended["startTime"]) == (71, 5270000)
    assert (running["maxFbUsage"], running["endTime"]) == (3 << 20, 0)
    assert ask("PROC_ACCOUNTING_INFO", pid=79)[0] == "OBJECT_NOT_FOUND"
