# SPDX-License-Identifier: MIT
"""The simulator's built-in machines, as nvidia-ml-py sees them."""

import time

import pytest

from support.sim_session import NOT_FOUND, NOT_SUPPORTED, Session

nvml = pytest.importorskip("pynvml")

MIB = 1 << 20

BUILT_IN = {
    "h100-x8": (8, "NVIDIA H100 80GB HBM3", [9, 0]),
    "a100-mig": (1, "NVIDIA A100-SXM4-80GB", [8, 0]),
    "rtx4090": (1, "NVIDIA GeForce RTX 4090", [8, 9]),
    "laptop": (1, "NVIDIA GeForce RTX 4070 Laptop GPU", [8, 9]),
    "gb10": (1, "NVIDIA GB10", [12, 1]),
    "t4": (1, "Tesla T4", [7, 5]),
    "a100": (1, "NVIDIA A100-PCIE-40GB", [8, 0]),
    "b200": (1, "NVIDIA B200", [10, 0]),
    "rtx5090": (1, "NVIDIA GeForce RTX 5090", [12, 0]),
    "container": (1, "NVIDIA H100 80GB HBM3", [9, 0]),
}


def assert_plausible(session, index):
    limit = session.get("EnforcedPowerLimit", index)
    assert 1000 < session.get("PowerUsage", index) <= (140000 if limit == NOT_SUPPORTED else limit)
    assert 25 < session.get("Temperature", index, 0) < 85
    clock = nvml.NVML_CLOCK_SM
    assert 100 < session.get("ClockInfo", index, clock) <= session.get("MaxClockInfo", index, clock)
    use = session.get("UtilizationRates", index)
    assert use == NOT_SUPPORTED or (use["gpu"] <= 100 and use["memory"] <= 100)
    memory = session.get("MemoryInfo", index, "nvmlMemory_v2")
    if memory != NOT_SUPPORTED:
        assert memory["total"] == memory["reserved"] + memory["used"] + memory["free"]
        processes = session.get("ComputeRunningProcesses", index)
        assert sum(process["usedGpuMemory"] for process in processes) <= memory["used"]


@pytest.mark.parametrize("machine", BUILT_IN)
def test_a_built_in_machine_is_lively_and_plausible(build, machine):
    count, name, capability = BUILT_IN[machine]
    with Session(build, machine) as session:
        assert session("nvmlDeviceGetCount()") == count
        assert (session.get("Name"), session.get("CudaComputeCapability")) == (name, capability)
        powers, energies = set(), []
        for _ in range(200):
            for index in range(count):
                assert_plausible(session, index)
            powers.add(session.get("PowerUsage"))
            energies.append(session.get("TotalEnergyConsumption"))
            if len(powers) == 3:
                break
            time.sleep(0.05)
    assert len(powers) == 3
    assert energies == sorted(set(energies))


def test_steady_readings_are_the_same_in_every_run(build):
    def powers():
        with Session(build, faults=["steady"]) as session:
            return [session.get("PowerUsage", index) for index in range(8)]

    first = powers()
    assert powers() == first
    assert len(set(first)) == 8


def test_energy_grows_at_the_rate_of_the_power(build):
    stamped = "[time.monotonic(), nvmlDeviceGetTotalEnergyConsumption(gpu(0)), time.monotonic()]"
    with Session(build, faults=["steady"]) as session:
        power = session.get("PowerUsage")
        first_from, first, first_to = session(stamped)
        time.sleep(0.1)
        last_from, last, last_to = session(stamped)
    assert power * (last_from - first_to) - 2 < last - first < power * (last_to - first_from) + 2


def test_the_default_machine_numbers_its_gpus_in_three_orders(build):
    with Session(build) as session:
        buses = [session.get("PciInfo", index)["bus"] for index in range(8)]
        minors = [session.get("MinorNumber", index) for index in range(8)]
        assert len({session.get("UUID", index) for index in range(8)}) == 8
    assert buses != sorted(buses)
    assert minors != sorted(minors) == list(range(8))
    assert [minor for _, minor in sorted(zip(buses, minors, strict=True))] != list(range(8))


def test_every_nvlink_of_the_server_leads_to_a_switch_on_the_bus(build):
    with Session(build, "h100-x8") as session:
        assert [session.get("NvLinkState", 0, link) for link in range(18)] == [1] * 18
        peers = {session.get("NvLinkRemotePciInfo", 0, link)["bus"] for link in range(18)}
        classes = [session.read(f"/sys/bus/pci/devices/0000:{bus:02x}:00.0/class") for bus in peers]
    assert classes == [b"0x068000\n"] * 4


def test_mig_instances_have_their_own_memory_and_processes(build):
    with Session(build, "a100-mig") as session:
        assert session.get("MigMode") == [1, 1]
        assert session.get("UtilizationRates") == NOT_SUPPORTED
        assert session.get("MigDeviceHandleByIndex", 0, 4) == NOT_FOUND
        each = "for d in [nvmlDeviceGetMigDeviceHandleByIndex(gpu(0), i) for i in range(4)]"
        profiles = session(f"[nvmlDeviceGetName(d).split()[-1] {each}]")
        assert profiles == ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
        assert session(f"[len(nvmlDeviceGetComputeRunningProcesses(d)) {each}]") == [1, 1, 0, 0]
        assert session(f"len({{nvmlDeviceGetUUID(d) {each}}})") == 4
        assert session(f"[nvmlDeviceGetComputeMode(d) {each}]") == [0] * 4
        assert session.get("NumGpuCores") == NOT_SUPPORTED
        used = session(f"sum(nvmlDeviceGetMemoryInfo(d).used {each})")
        assert used == session.get("MemoryInfo", 0, "nvmlMemory_v2")["used"]


def test_the_gb10_has_no_memory_of_its_own(build):
    with Session(build, "gb10") as session:
        assert session.get("MemoryInfo") == NOT_SUPPORTED
        assert session.get("ClockInfo", 0, nvml.NVML_CLOCK_MEM) == NOT_SUPPORTED
        assert session.get("ComputeRunningProcesses")[0]["usedGpuMemory"] > 0


def test_the_container_has_one_node_but_sees_eight_gpus_in_proc(build):
    with Session(build, "container") as session:
        assert session.get("MinorNumber") == 5
        assert session("[n for n in range(8) if os.path.exists(f'/dev/nvidia{n}')]") == [5]
        assert session("len(os.listdir('/proc/driver/nvidia/gpus'))") == 8
