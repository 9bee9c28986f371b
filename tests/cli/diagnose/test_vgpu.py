# SPDX-License-Identifier: MIT
"""The vgpu commands, on the machine that docs/simulator/machines.md describes as `vgpu-host`."""

import json
import subprocess

import pytest

HOST = {"machine": "vgpu-host"}
GIB = 1 << 30


def pick(rows, *fields):
    return [tuple(row[field] for field in fields) for row in rows]


def of_kind(rows, kind):
    return sorted((row for row in rows if row["kind"] == kind), key=lambda row: row["vm"] or "~")


def test_each_device_has_its_machine_and_guest(rmtool):
    rows = rmtool.json("vgpu list", **HOST, admin=True).rows
    fields = ("type", "pid", "vm", "guest_driver_version", "mem_total_bytes")
    assert pick(of_kind(rows, "function"), "device", *fields) == [
        ("0000:01:00.4", "NVIDIA L40S-12Q", 4191001, "render1", "580.95.05", 12 * GIB),
        ("0000:01:00.5", "NVIDIA L40S-12Q", 4191002, "render2", "581.42", 12 * GIB),
        ("0000:01:00.6", "NVIDIA L40S-12Q", None, None, None, None),
        ("0000:01:00.7", "none", None, None, None, None),
    ]
    assert pick(of_kind(rows, "mdev"), "index", *fields) == [
        (1, "GRID T4-4Q", 4191003, "desk1", "570.172.08", 4 * GIB),
        (1, "GRID T4-4Q", 4191004, "desk2", None, 4 * GIB),
        (1, "GRID T4-4Q", None, None, None, None),
    ]
    assert len(rows) == 7
    assert pick(rows[:1], "in_use", "mem_used_bytes", "gpu_utilization_percent") == [
        (True, 9 * GIB, 42)
    ]
    assert pick(rows[3:4], "in_use", "available_types") == [(False, ["NVIDIA L40S-12Q"])]


def test_without_privilege_nothing_is_guessed(rmtool):
    result = rmtool.json("vgpu list", **HOST)
    functions = of_kind(result.rows, "function")[:3]
    assert {row["missing"]["pid"] for row in functions} == {"no_permission"}
    assert set(pick(functions, "in_use", "guest_driver_version")) == {(None, None)}
    assert pick(of_kind(result.rows, "guest"), "guest_driver_version") == [
        ("580.95.05",),
        ("581.42",),
    ]
    assert pick(of_kind(result.rows, "mdev")[:1], "vm", "guest_driver_version") == [
        ("desk1", "570.172.08")
    ]
    assert ["root sees them" in line for line in result.messages] == [True]


def test_info(rmtool):
    rows = rmtool.json("vgpu info", **HOST, admin=True).rows
    counts = ("mode", "total_functions", "enabled_functions", "mediated_devices", "vgpus")
    assert pick(rows, *counts, "running_vgpus", "available_types") == [
        ("sriov", 32, 4, 0, 3, 2, ["NVIDIA L40S-12Q"]),
        ("mdev", None, None, 3, 3, 2, ["GRID T4-4Q"]),
    ]
    assert [sorted(row["vms"]) for row in rows] == [["render1", "render2"], ["desk1", "desk2"]]


def test_sysfs_alone_serves_without_nvml(rmtool):
    result = rmtool.json("vgpu list -d 0", **HOST, admin=True, faults=["no-nvml"])
    assert pick(result.rows[:1], "type", "vm") == [("NVIDIA L40S-12Q", "render1")]
    assert result.rows[0]["missing"]["mem_used_bytes"] == "no_source"
    assert [line for line in result.messages if "NVML" in line]


def test_only_what_is_asked_for_is_read(rmtool):
    result = rmtool.json("vgpu list --fields=device,type_id", **HOST)
    assert (len(result.rows), result.stats["nvml_calls"], result.stats["gpu_opens"]) == (7, 0, 0)


def test_a_machine_without_vgpus(live):
    run = live(machine="t4")
    result = run("vgpu list --format=json")
    assert (result.rows, "there is no SR-IOV function" in result.err) == ([], True)
    assert pick([run.row("vgpu info -d 0")], "mode", "vgpus", "vms") == [("none", 0, [])]
    run.refused("vgpu info -d 3", 6)
    assert (run.stats()["nvml_calls"], run.stats()["gpu_opens"]) == (0, 0)


def test_a_recording_keeps_the_devices_and_not_the_machines(rmtool, tmp_path):
    path = tmp_path / "vgpu.rmrec"
    command = f"{rmtool.path} vgpu list --format=json"
    recorded = rmtool(f"record -o {path} -- {command}", **HOST, admin=True).rows
    replayed = rmtool.on_host(f"sim run --replay={path} -- {command}").rows
    fields = ("kind", "function", "type", "available_types", "iommu_group")
    assert sorted(map(str, pick(replayed, *fields))) == sorted(map(str, pick(recorded, *fields)))
    names = {row[field] for row in recorded for field in ("vm", "vm_uuid", "vgpu_uuid")} - {None}
    assert len(names) == 12
    assert [name for name in names if name in path.read_text()] == []


def test_the_self_test_compares_sysfs_with_nvml(rmtool):
    rows = rmtool.json("selftest --check=vgpu", **HOST).rows
    assert [(row["result"], "2 vGPUs" in row["why"]) for row in rows] == [("pass", True)] * 2


def test_a_gpu_that_is_passed_through_needs_no_driver(rmtool, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    (tmp_path / "drivers/vfio-pci").mkdir(parents=True)
    # A GPU, its sound function, and another maker's GPU.
    for address, vendor, kind in [
        ("0000:41:00.0", "0x10de", "0x030200"),
        ("0000:41:00.1", "0x10de", "0x040300"),
        ("0000:42:00.0", "0x1002", "0x030000"),
    ]:
        folder = tmp_path / "devices" / address
        folder.mkdir(parents=True)
        (folder / "vendor").write_text(f"{vendor}\n")
        (folder / "class").write_text(f"{kind}\n")
        (folder / "driver").symlink_to("../../drivers/vfio-pci")
        (folder / "iommu_group").symlink_to("../../kernel/iommu_groups/17")
    # The shell stands in for QEMU.
    script = """mount -t tmpfs none /sys/bus && mkdir /sys/bus/pci && mount --bind . /sys/bus/pci
        mount -t tmpfs none /dev && mkdir /dev/vfio && : >/dev/null && exec 7>/dev/vfio/17
        rmtool vgpu list --format=json 7>&-; echo @; rmtool vgpu info -d 41:00.0 --format=json 7>&-
        true"""
    command = [*unshare, "sh", "-c", script, "-name", "guest=big,debug-threads=on"]
    output = subprocess.check_output(command, cwd=tmp_path, env=rmtool.environment, text=True)
    listed, info = (json.loads(part)["rows"] for part in output.split("@"))
    assert pick(listed, "index", "kind", "device", "iommu_group", "process", "vm") == [
        (None, "pass_through", "0000:41:00.0", "17", "sh", "big")
    ]
    assert pick(info, "mode", "vms") == [("pass_through", ["big"])]
