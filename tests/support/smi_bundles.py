# SPDX-License-Identifier: MIT
"""Reads the captures of nvidia-smi, and writes machines that have the same values."""

import re
import subprocess
from xml.etree import ElementTree

BUNDLES = ["h100-590", "h100-mig-590", "l40s-595", "rtx2080super-610"]
REASONS = "clocks_event_reasons"
COUNTERS = f"{REASONS}_counters"
# Where `nvidia-smi -q -x` has each field of --query-gpu, and the unit that only it adds.
PLACES = {
    "name": "product_name",
    "serial": "serial",
    "uuid": "uuid",
    "vbios_version": "vbios_version",
    "persistence_mode": "persistence_mode",
    "accounting.mode": "accounting_mode",
    "compute_mode": "compute_mode",
    "gpu_recovery_action": "gpu_recovery_action",
    "mig.mode.current": "mig_mode/current_mig",
    "pci.bus_id": "pci/pci_bus_id",
    "pci.device_id": "pci/pci_device_id",
    "pci.sub_device_id": "pci/pci_sub_system_id",
    "pcie.link.gen.max": "pci/pci_gpu_link_info/pcie_gen/max_link_gen",
    "pcie.link.gen.hostmax": "pci/pci_gpu_link_info/pcie_gen/max_host_link_gen",
    "pcie.link.gen.current": "pci/pci_gpu_link_info/pcie_gen/current_link_gen",
    "pcie.link.width.max": "pci/pci_gpu_link_info/link_widths/max_link_width x",
    "pcie.link.width.current": "pci/pci_gpu_link_info/link_widths/current_link_width x",
    **{
        f"fabric.{name}": f"fabric/{name}"
        for name in ("state", "status", "cliqueId", "clusterUuid")
    },
    "fan.speed": "fan_speed",
    "pstate": "performance_state",
    **{
        f"{REASONS}.{name}": f"{REASONS}/clocks_event_reason_{name}"
        for name in (
            "gpu_idle",
            "applications_clocks_setting",
            "sw_power_cap",
            "hw_slowdown",
            "hw_thermal_slowdown",
            "hw_power_brake_slowdown",
            "sw_thermal_slowdown",
            "sync_boost",
        )
    },
    **{
        f"{COUNTERS}.{name}": f"{COUNTERS}/{COUNTERS}_{element}"
        for name, element in {
            "sw_power_cap": "sw_power_cap",
            "sync_boost": "sync_boost",
            "sw_thermal_slowdown": "sw_therm_slowdown",
            "hw_thermal_slowdown": "hw_therm_slowdown",
            "hw_power_brake_slowdown": "hw_power_brake",
        }.items()
    },
    **{
        f"memory.{part}": f"fb_memory_usage/{part}"
        for part in ("total", "reserved", "used", "free")
    },
    **{
        f"utilization.{unit}": f"utilization/{unit}_util"
        for unit in ("gpu", "memory", "encoder", "decoder", "jpeg", "ofa")
    },
    "ecc.mode.current": "ecc_mode/current_ecc",
    **{
        f"ecc.errors.{kind}ed.{age}.{place}": f"ecc_errors/{age}/{place}_{kind}able"
        for kind in ("correct", "uncorrect")
        for age in ("volatile", "aggregate")
        for place in ("sram", "dram")
    },
    "remapped_rows.correctable": "remapped_rows/remapped_row_corr",
    "remapped_rows.uncorrectable": "remapped_rows/remapped_row_unc",
    "remapped_rows.pending": "remapped_rows/remapped_row_pending",
    "remapped_rows.failure": "remapped_rows/remapped_row_failure",
    "temperature.gpu": "temperature/gpu_temp C",
    "temperature.memory": "temperature/memory_temp C",
    "power.draw.average": "gpu_power_readings/average_power_draw",
    "power.draw.instant": "gpu_power_readings/instant_power_draw",
    "enforced.power.limit": "gpu_power_readings/current_power_limit",
    "power.limit": "gpu_power_readings/requested_power_limit",
    **{
        f"power.{kind}_limit": f"gpu_power_readings/{kind}_power_limit"
        for kind in ("default", "min", "max")
    },
    "clocks.current.video": "clocks/video_clock",
    **{
        f"clocks.{kind}.{clock}": f"{element}/{clock.removesuffix('ory')}_clock"
        for kind, element in (("current", "clocks"), ("max", "max_clocks"))
        for clock in ("graphics", "sm", "memory")
    },
}


def sections(path):
    """From "idle :: query-gpu" and the like to the command's arguments and its output."""
    pattern = r"^# (\w+ :: [\w-]+).*\n# \$ nvidia-smi (.*)\n#+\n((?s:.*?))\n*^#{20}"
    found = re.findall(pattern, path.read_text() + "\n" + "#" * 20, re.MULTILINE)
    return {name: (line.split(), output + "\n") for name, line, output in found}


def table(text):
    """The rows of nvidia-smi's CSV, by the names of their fields."""
    header, *lines = (line.split(", ") for line in text.splitlines())
    names = [heading.split(" [")[0] for heading in header]
    return [dict(zip(names, line, strict=True)) for line in lines]


def put(element, path, text):
    for name in path.split("/"):
        child = element.find(name)
        element = ElementTree.SubElement(element, name) if child is None else child
    element.text = text


def add_list(gpu, name, item_name, items):
    parent = ElementTree.SubElement(gpu, name)
    for item in items:
        element = ElementTree.SubElement(parent, item_name)
        for path, text in item.items():
            put(element, path, str(text))


def write_machine(path, values, processes=()):
    """One GPU. `processes` map the paths of their elements to text."""
    root = ElementTree.Element("nvidia_smi_log")
    put(root, "driver_version", values["driver_version"])
    gpu = ElementTree.SubElement(root, "gpu", id=values["pci.bus_id"])
    for name in PLACES.keys() & values.keys():
        place, _, unit = PLACES[name].partition(" ")
        text = values[name].strip("[]").removeprefix("0x")
        put(gpu, place, text if text == "N/A" else text + {"C": " C"}.get(unit, unit))
    add_list(gpu, "processes", "process_info", processes)
    ElementTree.ElementTree(root).write(path, encoding="UTF-8")
    return path


H100 = {
    "driver_version": "580.142",
    "name": "NVIDIA H100 80GB HBM3",
    "uuid": "GPU-11111111-2222-3333-4444-555555555555",
    "pci.bus_id": "00000000:3B:00.0",
    "pci.device_id": "0x233010DE",
    "memory.total": "81559 MiB",
    "memory.reserved": "479 MiB",
    "memory.used": "3000 MiB",
    "memory.free": "78080 MiB",
    "power.draw.average": "300.00 W",
    "power.draw.instant": "300.00 W",
    f"{REASONS}.sw_power_cap": "Not Active",
}


def process(pid, name, memory, kind="C"):
    return {"pid": pid, "type": kind, "process_name": name, "used_memory": memory}


NVML = """
#include <string.h>
#include <unistd.h>
int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }
static char *uuids[] = { UUIDS };
enum { COUNT = sizeof(uuids) / sizeof(*uuids) };
int nvmlDeviceGetCount_v2(unsigned *count) { *count = COUNT; return 0; }
int nvmlDeviceGetHandleByIndex_v2(unsigned i, void **device)
{ *device = uuids[i % COUNT]; return i < COUNT ? 0 : 2; }
int nvmlDeviceGetUUID(void *device, char *out, unsigned size) { strcpy(out, device); return 0; }
"""


def with_nvml(folder, functions, uuids=(H100["uuid"],)):
    """An NVML for the H100 above, for what the simulator's cannot do. Gives a command's prefix."""
    listed = ",".join(f'"{uuid}"' for uuid in uuids)
    compiler = ["cc", "-shared", "-fPIC", f"-DUUIDS={listed}", f'-DFOLDER="{folder}"']
    command = [*compiler, "-xc", "-", "-o", folder / "libnvidia-ml.so.1"]
    subprocess.run(command, input=(NVML + functions).encode(), check=True)
    return f"LD_LIBRARY_PATH={folder}"
