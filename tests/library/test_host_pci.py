# SPDX-License-Identifier: MIT
"""PCI identity, routes and NICs, read from sysfs trees that the tests lay out."""

import errno
import json
import subprocess
from xml.etree import ElementTree

import pytest

# The kernel answers these from memory; others, such as config, resume a suspended device.
CACHED_ATTRIBUTES = {
    "vendor": "0x10de",
    "device": "0x2330",
    "subsystem_vendor": "0x10de",
    "subsystem_device": "0x16c1",
    "class": "0x030200",
    "numa_node": "0",
    "local_cpulist": "0-31",
}


class Sysfs:
    def __init__(self, root, probe):
        self.root, self.probe = root, probe

    def link(self, path, target):
        (self.root / path).parent.mkdir(parents=True, exist_ok=True)
        (self.root / path).symlink_to(target)

    def add(self, route, **attributes):
        folder = self.root / "sys/devices" / route
        folder.mkdir(parents=True)
        for name, value in (CACHED_ATTRIBUTES | attributes).items():
            if value is not None:
                (folder / name).write_text(f"{value}\n")
        self.link(f"sys/bus/pci/devices/{folder.name}", folder)
        return folder

    def add_interface(self, kind, name, device):
        device.mkdir(parents=True, exist_ok=True)
        self.link(f"sys/class/{kind}/{name}/device", device)

    def read(self, kind, *addresses, capacity=32):
        output = subprocess.check_output([self.probe, self.root, str(capacity), *addresses])
        return [line for line in map(json.loads, output.splitlines()) if kind in line]


@pytest.fixture
def sysfs(build, tmp_path):
    return Sysfs(tmp_path, build / "tests/programs/pci-probe")


def test_a_function_is_described_without_waking_it(sysfs):
    cpus = ",".join(map(str, range(1, 384, 2)))
    folder = sysfs.add("pci0000:15/0000:15:01.0/0000:19:00.0", numa_node=1, local_cpulist=cpus)
    (sysfs.root / "sys/bus/pci/drivers/nvidia").mkdir(parents=True)
    sysfs.link(folder / "driver", sysfs.root / "sys/bus/pci/drivers/nvidia")
    assert sysfs.read("function", "19:00.0") == [
        {"function": "0000:19:00.0", "result": 0, "ids": "10de:2330 10de:16c1", "class": 0x30200}
        | {"numa": 1, "cpus": cpus, "driver": "nvidia", "root": "pci0000:15"}
        | {"bridges": ["0000:15:01.0"], "relations": ["PIX"]}
    ]
    read = {line["read"].rsplit("/")[-1] for line in sysfs.read("read", "19:00.0")}
    assert read == set(CACHED_ATTRIBUTES)


def test_absent_facts_are_not_invented(sysfs):
    sysfs.add("pci0000:00/0000:00:04.0", numa_node=-1, local_cpulist="0," * 2000)
    sysfs.add("pci0000:00/0000:00:05.0", numa_node=None, local_cpulist=None)
    *present, absent = sysfs.read("function", "00:04.0", "00:05.0", "00:06.0")
    for function in present:
        assert [function[key] for key in ("result", "numa", "cpus", "driver")] == [0, -1, "", ""]
    assert absent["result"] == -errno.ENOENT


@pytest.mark.parametrize("above", ["platform/14100000.pcie", "LNXSYSTM:00/ACPI0004:00/VMBUS:00"])
def test_a_root_may_lie_below_other_buses(sysfs, above):
    sysfs.add(f"{above}/pci000f:00/000f:00:00.0/000f:01:00.0")
    (function,) = sysfs.read("function", "f:01:00.0")
    assert (function["root"], function["bridges"]) == ("pci000f:00", ["000f:00:00.0"])


def test_nics_are_physical_functions_in_pci_order(sysfs):
    rdma = sysfs.add("pci0000:80/0000:80:01.0/0000:81:00.0")
    virtual = sysfs.add("pci0000:80/0000:80:01.0/0000:81:00.2")
    sysfs.link(virtual / "physfn", rdma)
    sysfs.add_interface("infiniband", "mlx5_0", rdma)
    sysfs.add_interface("infiniband", "mlx5_1", virtual)
    sysfs.add_interface("net", "ib0", rdma)
    sysfs.add_interface("net", "eno1", sysfs.add("pci0000:00/0000:00:1f.6"))
    sysfs.add_interface("net", "eth0", sysfs.add("pci0000:00/0000:00:03.0") / "virtio0")
    sysfs.add_interface("net", "usb0", sysfs.add("pci0000:00/0000:00:14.0") / "usb1/1-1/1-1:1.0")
    (sysfs.root / "sys/class/net/lo").mkdir()
    expected = ["eth0", "eno1", "mlx5_0"]
    for capacity in range(5):
        assert [line["nic"] for line in sysfs.read("nic", capacity=capacity)] == expected[:capacity]


def hwloc_gpus(node, route=(), numa=None):
    """Yield the sysfs route and NUMA node of each GPU in an hwloc tree."""
    if node.get("type") == "Package":
        numa = int(node.get("os_index"))
    if node.get("bridge_type") == "0-1":
        domain, bus = node.get("bridge_pci").replace("[", "").split("-")[0].split(":")
        route = (f"pci{domain}:{bus}",)
    elif node.get("pci_busid"):
        route = (*route, node.get("pci_busid"))
    if node.get("pci_type", "").startswith("0302"):
        yield route, numa
    for child in node.findall("object"):
        yield from hwloc_gpus(child, route, numa)


def test_relations_of_a_dgx_2(sysfs, shared):
    """Each pair of its GPUs has a switch, two pairs have another, and eight have a socket."""
    tree = ElementTree.parse(shared / "captures/topology/dgx2-v100-x16.hwloc.xml")
    gpus = sorted(hwloc_gpus(tree.getroot()))
    assert len(gpus) == 16
    for route, numa in gpus:
        sysfs.add("/".join(route), numa_node=numa)
    functions = sysfs.read("function", *(route[-1] for route, _ in gpus))
    by_distance = ["PIX", "PIX", "PXB", "NODE", "SYS"]
    for i, function in enumerate(functions):
        assert function["relations"] == [by_distance[(i ^ j).bit_length()] for j in range(16)]


def test_relations_as_nvidia_smi_printed_them_for_a_gb300(sysfs, shared):
    """The capture has no addresses: each card gets a PCI domain, and the last has two ports."""
    lines = (shared / "captures/topology/gb300-x4-ib.topo-m.txt").read_text().splitlines()
    printed = [line.split("\t")[1:11] for line in lines[1:11]]
    nodes = [0, 0, 1, 1, 0, 0, 1, 1, 1, 1]
    addresses = [f"{min(i, 8):04x}:01:00.{int(i == 9)}" for i in range(10)]
    for address, node in zip(addresses, nodes, strict=True):
        sysfs.add(f"pci{address[:4]}:00/{address[:4]}:00:00.0/{address}", numa_node=node)
    for cells, function in zip(printed, sysfs.read("function", *addresses), strict=True):
        for cell, relation in zip(cells, function["relations"], strict=True):
            assert cell in (relation, " X ", "NV18")
