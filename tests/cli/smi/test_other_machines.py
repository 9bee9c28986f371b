# SPDX-License-Identifier: MIT
"""Reports of GPUs and drivers that have no capture here, made by editing those that have one."""

import re
from xml.etree import ElementTree

import pytest

from support.smi_bundles import H100, put, write_machine

PLACES = ["register_file", "l1_cache", "l2_cache", "texture_memory", "texture_shm", "cbu"]


@pytest.fixture
def saved(tmp_path):
    """Gives the file of an H100 that also has these elements."""

    def saved(driver, elements):
        path = write_machine(tmp_path / "smi.xml", H100 | {"driver_version": driver})
        tree = ElementTree.parse(path)
        for place, text in elements.items():
            found = tree.find(f"gpu/{place}")
            if found is None:
                put(tree.find("gpu"), place, text)
            else:
                found.text = text
        tree.write(path)
        return path

    return saved


def come_back(rmtool, machine, elements):
    gpu = ElementTree.fromstring(rmtool("smi -q -x", machine=machine).out).find("gpu")
    return {place: gpu.findtext(place) for place in elements}


def test_before_turing_errors_are_counted_for_each_place(rmtool, saved):
    paths = [
        f"ecc_errors/{span}/{bits}_bit/{place}"
        for span in ("volatile", "aggregate")
        for bits in ("single", "double")
        for place in PLACES
    ]
    counts = {path: "N/A" if "l1" in path else str(n) for n, path in enumerate(paths)}
    pascal = {"pci/pci_device_id": "15F810DE", "ecc_mode/current_ecc": "Enabled"}
    machine = saved("580.173.02", pascal | counts)
    assert come_back(rmtool, machine, counts) == counts
    out = rmtool("smi -q -d ECC", machine=machine).out
    assert re.findall(r"\n {16}L2 Cache +: (.*)", out) == ["2", "8", "14", "20"]


def test_later_gpus_are_not_asked_for_each_place(rmtool):
    assert rmtool("smi -q -d ECC --trace", machine="t4").err.count("nvmlInit") <= 1


def test_a_gpu_with_only_one_margin_has_the_layout_of_margins(rmtool, saved):
    """A GB10 is such a one."""
    elements = {
        "pci/pci_device_id": "2E1210DE",
        "temperature/gpu_temp": "46 C",
        "temperature/gpu_temp_tlimit": "50 C",
        "temperature/gpu_temp_max_tlimit_threshold": "N/A",
        "temperature/gpu_temp_slow_tlimit_threshold": "N/A",
        "temperature/gpu_temp_max_gpu_tlimit_threshold": "0 C",
        "temperature/gpu_temp_max_mem_tlimit_threshold": "N/A",
    }
    assert come_back(rmtool, saved("595.91.07", elements), elements) == elements


def test_driver_615_has_the_power_limit_in_both_places(rmtool, saved):
    elements = {
        "gpu_power_readings/gpu_ceiling_power_limit/current_power_limit": "2300.00 W",
        "gpu_power_readings/current_power_limit": "2300.00 W",
        "gpu_power_readings/gpu_base_power/adaptive_tgp_adjusted_base_power": "N/A",
        "remapped_banks": "N/A",
        "pci/pci_device_id": "304110DE",
    }
    machine = saved("615.71.09", elements | {"product_architecture": "Rubin"})
    assert come_back(rmtool, machine, elements) == elements
    assert rmtool("smi -q -d POWER", machine=machine).out.count(": 2300.00 W") == 1


def test_a_clique_is_read_beside_its_note(rmtool, saved):
    fabric = {"fabric/state": "Completed", "fabric/status": "Success"}
    machine = saved("610.57.04", fabric | {"fabric/cliqueId": "7 [Deprecated; see field Cliques]"})
    assert come_back(rmtool, machine, ["fabric/cliqueId"]) == {"fabric/cliqueId": "7"}


def test_a_process_outside_the_container_has_an_empty_name(rmtool):
    report = ElementTree.fromstring(rmtool("smi -q -x -i 0", faults=["host-pids"]).out)
    assert report.findtext("gpu/processes/process_info/process_name") == ""
    assert "[Not Found]" in rmtool("smi --query-compute-apps=name -i 0", faults=["host-pids"]).out


def test_without_ecc_only_the_report_has_a_mig_devices_errors(rmtool, shared, tmp_path):
    text = (shared / "captures" / "smi-xml" / "a100-mig-535.xml").read_text()
    machine = tmp_path / "smi.xml"
    machine.write_text(text.replace("_ecc>Enabled", "_ecc>Disabled"))
    count = "mig_devices/mig_device/ecc_error_count/volatile_count/sram_uncorrectable"
    assert come_back(rmtool, machine, [count]) == {count: "0"}
    assert rmtool("smi", machine=machine).out.count("| 14    N/A |") == 4
