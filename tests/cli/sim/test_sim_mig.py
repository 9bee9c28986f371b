# SPDX-License-Identifier: MIT
"""MIG instances in the stand-in NVML, as nvidia-ml-py sees them."""

import pytest

from support.sim_session import INVALID_ARGUMENT, NOT_FOUND, NOT_SUPPORTED, Session

nvml = pytest.importorskip("pynvml")

NO_PERMISSION = f"error {nvml.NVML_ERROR_NO_PERMISSION}"
IN_USE = f"error {nvml.NVML_ERROR_IN_USE}"
NO_ROOM = f"error {nvml.NVML_ERROR_INSUFFICIENT_RESOURCES}"
INSTANCE = "nvmlDeviceGetGpuInstanceById(gpu(0), {})".format
DEVICE = "nvmlDeviceGetMigDeviceHandleByIndex(gpu(0), {})".format


def turn_on(session):
    assert session("nvmlDeviceSetMigMode(gpu(0), 1)") == nvml.NVML_SUCCESS


def create(session, profile):
    return session(f"nvmlGpuInstanceGetInfo(nvmlDeviceCreateGpuInstance(gpu(0), {profile})).id")


def divide(session, instance, profile):
    made = f"nvmlGpuInstanceCreateComputeInstance({INSTANCE(instance)}, {profile})"
    return session(f"nvmlComputeInstanceGetInfo({made}).id")


def destroy_device(session, instance, number):
    found = f"nvmlGpuInstanceGetComputeInstanceById({INSTANCE(instance)}, {number})"
    return session(f"nvmlComputeInstanceDestroy({found})")


def names(session):
    found = [session(f"nvmlDeviceGetName({DEVICE(slot)})") for slot in range(7)]
    return [name.partition(" MIG ")[2] for name in found if name != NOT_FOUND]


def profiles(session):
    found = [session.get("GpuInstanceProfileInfo", 0, index) for index in range(10)]
    return {info["name"]: info for info in found if info != NOT_SUPPORTED}


def test_two_halves_of_an_a100_become_devices_and_go_again(build):
    with Session(build, "a100", admin=True) as session:
        assert create(session, 9) == NOT_SUPPORTED
        turn_on(session)
        half = profiles(session)["MIG 3g.20gb"]
        assert (half["id"], half["instanceCount"], half["multiprocessorCount"]) == (9, 2, 42)
        assert [create(session, 9) for _ in range(3)] == [2, 1, NO_ROOM]
        assert names(session) == []
        assert [divide(session, 2, 2), divide(session, 2, 0)] == [0, NO_ROOM]
        assert [divide(session, 1, 0), divide(session, 1, 0)] == [0, 1]
        assert names(session) == ["1c.3g.20gb", "1c.3g.20gb", "3g.20gb"]
        assert len({session(f"nvmlDeviceGetUUID({DEVICE(slot)})") for slot in range(3)}) == 3
        assert session(f"nvmlDeviceGetMemoryInfo({DEVICE(2)}).total") == half["memorySizeMB"] << 20
        assert session(f"nvmlGpuInstanceDestroy({INSTANCE(2)})") == IN_USE
        assert session("nvmlDeviceSetMigMode(gpu(0), 0)") == IN_USE
        assert destroy_device(session, 2, 0) == nvml.NVML_SUCCESS
        assert session(f"nvmlGpuInstanceDestroy({INSTANCE(2)})") == nvml.NVML_SUCCESS
        assert session.get("GpuInstanceRemainingCapacity", 0, 19) == 3
        session("nvmlShutdown()")
        session.fault("reset:gpu=0")
        session("nvmlInit()")
        assert (session.get("MigMode"), names(session)) == ([1, 1], [])


# The first four are from NVIDIA's MIG guide, and the fifth is the H100 of the captures.
@pytest.mark.parametrize(
    ("asked", "ids"),
    [
        ([19, 14, 5], [13, 5, 1]),
        ([9, 19, 14, 19], [2, 7, 4, 8]),
        ([14, 19, 19, 19, 19, 19], [5, 13, 7, 8, 9, 10]),
        ([0, 19], [0, NO_ROOM]),
        ([9, 14, 19, 19], [2, 3, 9, 10]),
        ([20, 20, 2], [13, NO_ROOM, INVALID_ARGUMENT]),
    ],
)
def test_instances_get_the_ids_that_real_ones_get(build, asked, ids):
    with Session(build, "passthrough", admin=True) as session:
        turn_on(session)
        assert [create(session, profile) for profile in asked] == ids


def test_a_placement_must_be_listed_and_free(build):
    with Session(build, "b200", admin=True) as session:
        turn_on(session)
        place = "nvmlDeviceCreateGpuInstanceWithPlacement(gpu(0), 14, ctypes.byref({}))"
        place = f"nvmlGpuInstanceGetInfo({place}).id".format("c_nvmlGpuInstancePlacement_t({}, 2)")
        results = [session(place.format(start)) for start in (2, 2, 1, 6)]
        assert results == [4, NO_ROOM, INVALID_ARGUMENT, INVALID_ARGUMENT]
        free = {name: info["id"] for name, info in profiles(session).items()}
        free = {name: session.get("GpuInstanceRemainingCapacity", 0, n) for name, n in free.items()}
        assert [free[f"MIG {name}"] for name in ("1g.23gb", "3g.90gb", "4g.90gb")] == [5, 1, 0]


def test_a_handle_keeps_its_device_until_that_is_gone_and_is_then_reused(build):
    with Session(build, "a100-mig", admin=True) as session:
        session(f"globals().update(third={DEVICE(2)}, fourth={DEVICE(3)})")
        assert destroy_device(session, 2, 0) == IN_USE
        assert destroy_device(session, 9, 0) == nvml.NVML_SUCCESS
        assert session("nvmlDeviceGetGpuInstanceId(third)") == INVALID_ARGUMENT
        assert session("nvmlDeviceGetGpuInstanceId(fourth)") == 10
        session(DEVICE(0))
        assert session("nvmlDeviceGetGpuInstanceId(third)") == 2


@pytest.mark.parametrize("faults", [[], ["mig-config"]])
def test_a_user_needs_the_capability_for_instances(build, faults):
    with Session(build, "a100-mig", faults=faults) as session:
        assert len(profiles(session)) == 7
        assert destroy_device(session, 9, 0) == (nvml.NVML_SUCCESS if faults else NO_PERMISSION)
        assert session("os.access('/dev/nvidia-caps/nvidia-cap1', os.R_OK)") == bool(faults)


def test_a_saved_machine_has_profiles_and_placements(build, shared):
    with Session(build, shared / "captures/smi-xml/a100-mig-535.xml", admin=True) as session:
        assert names(session) == ["1g.20gb"] * 4
        info = session(f"nvmlGpuInstanceGetInfo({INSTANCE(6)})")
        assert (info["profileId"], info["placement"]) == (15, {"start": 6, "size": 2})
        assert session(f"nvmlDeviceGetBAR1MemoryInfo({DEVICE(0)}).bar1Total") == 32767 << 20
        session.fault("ecc:gpu=0,count=2,sram,instance=4")
        count = "nvmlDeviceGetMemoryErrorCounter({}, 1, 0, NVML_MEMORY_LOCATION_SRAM)".format
        assert [session(count(DEVICE(slot))) for slot in (0, 1)] == [0, 2]


@pytest.mark.parametrize(
    ("device_id", "mib", "smallest", "largest"),
    [
        ("20B7", 24576, ("MIG 1g.6gb", 14), "MIG 4g.24gb"),
        ("2335", 143771, ("MIG 1g.18gb", 19), "MIG 7g.141gb"),
    ],
)
def test_products_are_told_by_chip_and_memory(build, tmp_path, device_id, mib, smallest, largest):
    path = tmp_path / "smi.xml"
    path.write_text(
        f'<nvidia_smi_log><gpu id="00000000:01:00.0"><pci><pci_device_id>{device_id}10DE'
        f"</pci_device_id></pci><fb_memory_usage><total>{mib} MiB</total></fb_memory_usage>"
        "<mig_mode><current_mig>Enabled</current_mig></mig_mode></gpu></nvidia_smi_log>"
    )
    with Session(build, path) as session:
        found = {name: info["id"] for name, info in profiles(session).items()}
    assert (next(iter(found.items())), found[largest]) == (smallest, 0)
