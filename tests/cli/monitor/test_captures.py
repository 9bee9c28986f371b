# SPDX-License-Identifier: MIT
"""What nvidia-smi saved on real machines comes back through `gpu info`."""

import re
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from support.paths import ROOT

MIB = 1 << 20
CAPTURES = sorted((ROOT.parent / "shared/captures/smi-xml").glob("*.xml"))
SCALES = {"W": 1000, "MiB": MIB}
SWITCHES = {"Disabled": False, "Enabled": True, "No": False, "Yes": True}
# nvidia-smi's name and ours, from bit 0 of NVML's mask.
REASONS = {
    "gpu_idle": "gpu_idle",
    "applications_clocks_setting": "applications_clocks_setting",
    "sw_power_cap": "sw_power_cap",
    "hw_slowdown": "hw_slowdown",
    "sync_boost": "sync_boost",
    "sw_thermal_slowdown": "sw_thermal_slowdown",
    "hw_thermal_slowdown": "hw_thermal_slowdown",
    "hw_power_brake_slowdown": "hw_power_brake_slowdown",
    "display_clocks_setting": "display_clock_setting",
    "board_limit": "board_limit",
    "reliability": "reliability",
}
TEXTS = {"name": "product_name", "uuid": "uuid", "vbios_version": "vbios_version"}
# The first element with a value counts.
NUMBERS = {
    "minor": ["minor_number"],
    "mem_total_bytes": ["fb_memory_usage/total"],
    "mem_reserved_bytes": ["fb_memory_usage/reserved"],
    "mem_used_bytes": ["fb_memory_usage/used"],
    "mem_free_bytes": ["fb_memory_usage/free"],
    **{f"bar1_{name}_bytes": [f"bar1_memory_usage/{name}"] for name in ("total", "used", "free")},
    **{
        f"{name}_clock_mhz": [f"clocks/{name}_clock"] for name in ("graphics", "sm", "mem", "video")
    },
    "temperature_c": ["temperature/gpu_temp"],
    "mem_temperature_c": ["temperature/memory_temp"],
    "power_mw": [
        "gpu_power_readings/average_power_draw",
        "gpu_power_readings/power_draw",
        "gpu_power_readings/instant_power_draw",
        "power_readings/power_draw",
    ],
    "power_limit_mw": [
        "gpu_power_readings/current_power_limit",
        "power_readings/enforced_power_limit",
    ],
    "gpu_utilization_percent": ["utilization/gpu_util"],
    "mem_utilization_percent": ["utilization/memory_util"],
    "nvenc_utilization_percent": ["utilization/encoder_util"],
    "nvdec_utilization_percent": ["utilization/decoder_util"],
    "nvjpg_utilization_percent": ["utilization/jpeg_util"],
    "ofa_utilization_percent": ["utilization/ofa_util"],
    "pstate": ["performance_state"],
    "pcie_generation": [".//current_link_gen"],
    "pcie_generation_max": [".//max_link_gen"],
    "pcie_width": [".//current_link_width"],
    "pcie_width_max": [".//max_link_width"],
    "pcie_replays": ["pci/replay_counter"],
    "ecc_enabled": ["ecc_mode/current_ecc"],
    "mig_enabled": ["mig_mode/current_mig"],
    "remapped_rows_corrected": [".//remapped_row_corr"],
    "remapped_rows_uncorrected": [".//remapped_row_unc"],
    "remap_pending": [".//remapped_row_pending"],
    "remap_failed": [".//remapped_row_failure"],
}
SPLIT_POWER = {
    f"power_{kind}_mw": f"gpu_power_readings/{kind}_power_draw" for kind in ("average", "instant")
}
ONLY_FROM_NVML = {
    "fan_speed_percent": ["fan_speed"],
    "pcie_tx_kbps": ["pci/tx_util"],
    "pcie_rx_kbps": ["pci/rx_util"],
    "slowdown_temperature_c": ["temperature/gpu_temp_slow_threshold"],
    "shutdown_temperature_c": ["temperature/gpu_temp_max_threshold"],
    **{f"{name}_clock_max_mhz": [f"max_clocks/{name}_clock"] for name in ("graphics", "sm", "mem")},
    **{
        f"power_limit_{name}_mw": [
            f"{gpu}power_readings/{name}_power_limit" for gpu in ("gpu_", "")
        ]
        for name in ("default", "min", "max")
    },
}


def number(element, *paths):
    for path in paths:
        text = element.findtext(path, "").strip()
        if text in SWITCHES:
            return SWITCHES[text]
        if match := re.fullmatch(r"P?(-?[\d.]+) ?(\S*)", text):
            return int(Decimal(match[1]) * SCALES.get(match[2], 1))
    return None


def ecc_counts(gpu):
    counts = {}
    for period in ("volatile", "aggregate"):
        elements = gpu.findall(f"ecc_errors/{period}/*")
        for place in ("", "dram_", "sram_"):
            for kind in ("correct", "uncorrect"):
                pattern = re.compile(f"{place or '[ds]ram_'}{kind}able")
                found = [number(e, ".") for e in elements if pattern.match(e.tag)]
                known = [count for count in found if count is not None]
                counts[f"ecc_{place}{kind}ed_{period}"] = sum(known) if known else None
    return counts


def reasons(gpu):
    states = {e.tag.partition("_reason_")[2]: e.text for e in gpu.iter() if "_reason_" in e.tag}
    active = [name for name in REASONS if states.get(name) == "Active"]
    known = active or "Not Active" in states.values()
    mask = sum(1 << list(REASONS).index(name) for name in active)
    return {
        "clocks_event_reasons": mask if known else None,
        "clocks_event_reason_names": [REASONS[name] for name in active] if known else None,
    }


def thresholds_by_margin(gpu):
    """From Ada on, a file has only margins to T.Limit, which may be those of hotter memory."""
    temperature, margin, memory = (
        number(gpu, f"temperature/{name}")
        for name in ("gpu_temp", "gpu_temp_tlimit", "memory_temp")
    )
    if margin is None or memory > temperature + 15:
        return {}
    limit = temperature + margin
    return {
        f"{ours}_temperature_c": limit - number(gpu, f".//gpu_temp_{theirs}_tlimit_threshold")
        for ours, theirs in (("slowdown", "slow"), ("shutdown", "max"))
    }


def expected_of(gpu, with_nvml):
    numbers = NUMBERS | (ONLY_FROM_NVML if with_nvml else {})
    numbers |= {name: [path] for name, path in SPLIT_POWER.items() if gpu.find(path) is not None}
    return {
        "pci_address": gpu.get("id").lower().removeprefix("0000"),
        **{name: gpu.findtext(path) for name, path in TEXTS.items()},
        **{name: number(gpu, *paths) for name, paths in numbers.items()},
        **(thresholds_by_margin(gpu) if with_nvml else {}),
        **ecc_counts(gpu),
        **reasons(gpu),
    }


def check(rmtool, path, source):
    log = ElementTree.parse(path).getroot()
    version = log.findtext("driver_version")
    faults = ["no-nvml"] if source == "rm" and int(version.split(".")[0]) >= 550 else []
    options = "--source=nvml" if source == "nvml" else ""
    rows = rmtool.json(f"gpu info {options}", machine=path, faults=faults).rows
    gpus = sorted(log.findall("gpu"), key=lambda gpu: gpu.get("id").lower())
    for index, (gpu, row) in enumerate(zip(gpus, rows, strict=True)):
        expected = expected_of(gpu, with_nvml=not faults)
        if row["sources"].get("sm_clock_mhz") == "page":  # It has 0 there.
            expected["sm_clock_mhz"] = expected["graphics_clock_mhz"]
        expected |= {"index": index, "state": "ok", "driver_version": version, "read_errors": 0}
        # nvidia-smi rounds each size to MiB, so its parts need not add up, but the driver's do.
        # Where they miss by 2 MiB, no part was whole.
        parts = [expected[f"mem_{name}_bytes"] or 0 for name in ("reserved", "used", "free")]
        if abs(sum(parts) - expected["mem_total_bytes"]) == 2 * MIB:
            expected["mem_used_bytes"] = pytest.approx(expected["mem_used_bytes"], abs=MIB - 1)
        for name in ("mem_free_bytes", "mem_reserved_bytes", "bar1_free_bytes"):
            if expected[name] is not None:
                expected[name] = pytest.approx(expected[name], abs=2 * MIB)
        assert {name: row[name] for name in expected} == expected
        # NVML keeps the SRAM's details for root. The other two gaps are the file's own.
        allowed = {
            "no_permission": r"sram_threshold_exceeded|ecc_sram_\w+|power_smoothing_enabled",
            "deprecated": r"applications_\w+|power_management_enabled",
        }
        for name, gap in list(row["missing"].items()):
            if gap in allowed and re.fullmatch(allowed[gap], name):
                del row["missing"][name]
        # On a busy machine, no two looks at the PCIe counters may come close enough together.
        gaps = {gap for name, gap in row["missing"].items() if not name.endswith("_kbps")}
        assert gaps <= {"not_supported", "no_source"}


@pytest.mark.parametrize("source", ["rm", "nvml"])
@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_a_real_file_comes_back(rmtool, path, source):
    check(rmtool, path, source)


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_selftest_passes_on_a_real_file(rmtool, path):
    rows = rmtool.json("selftest", machine=path).rows
    assert {row["result"] for row in rows} == {"pass", "skip"}
    has_table = int(ElementTree.parse(path).findtext("driver_version").split(".")[0]) >= 535
    compared = {row["result"] for row in rows if row["check"] == "nvml_agrees"}
    assert compared == {"pass" if has_table else "skip"}


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_a_troubled_gpu_comes_back(rmtool, shared, tmp_path, source):
    """The real files are of idle, healthy GPUs, whose zeros would hide a mix-up."""
    tree = ElementTree.parse(shared / "captures/smi-xml/h100-x8-580.xml")
    gpu, *others = tree.findall("gpu")
    for other in others:
        tree.getroot().remove(other)
    counted = [e for e in gpu.findall("ecc_errors/*/*") if "correctable" in e.tag]
    counted += [gpu.find(f".//remapped_row_{kind}") for kind in ("corr", "unc")]
    for count, element in enumerate(counted, 3):
        element.text = str(count)
    for count, element in enumerate(gpu.find("utilization"), 1):
        element.text = f"{11 * count} %"
    # This driver's page has no bits for these two.
    for name in ("board_limit", "reliability") if source == "nvml" else ():
        ElementTree.SubElement(gpu.find("clocks_event_reasons"), f"clocks_event_reason_{name}")
    for element in gpu.find("clocks_event_reasons")[1:]:
        element.text = "Active"
    changes = {
        ".//remapped_row_pending": "Yes",
        ".//current_link_gen": "3",
        ".//current_link_width": "4x",
        "performance_state": "P12",
        "clocks/sm_clock": "360 MHz",
        "temperature/gpu_temp": "-5 C",
        "gpu_power_readings/current_power_limit": "512.25 W",
    }
    for path, text in changes.items():
        gpu.find(path).text = text
    tree.write(tmp_path / "smi.xml")
    check(rmtool, tmp_path / "smi.xml", source)
