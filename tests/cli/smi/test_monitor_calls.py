# SPDX-License-Identifier: MIT
"""The calls that Telegraf, nvidia_gpu_exporter, Ray and PyTorch make, parsed as each parses them.

They were read in Telegraf b272631, nvidia_gpu_exporter e656cd8, Ray 2.61 and torch's collect_env.
"""

import re
import time
from xml.etree import ElementTree

import pytest

from support.linked_smi import MIB, LinkedSmi

# Where Telegraf finds a number, and the field and unit that hold the same.
TELEGRAF_NUMBERS = {
    "fb_memory_usage/total": ("mem_total_bytes", MIB),
    "fb_memory_usage/used": ("mem_used_bytes", MIB),
    "fb_memory_usage/free": ("mem_free_bytes", MIB),
    "temperature/gpu_temp": ("temperature_c", 1),
    "utilization/gpu_util": ("gpu_utilization_percent", 1),
    "pci/pci_gpu_link_info/link_widths/current_link_width": ("pcie_width", 1),
    "clocks/graphics_clock": ("graphics_clock_mhz", 1),
    "clocks/mem_clock": ("mem_clock_mhz", 1),
    "gpu_power_readings/current_power_limit": ("power_limit_mw", 1000),
    "gpu_power_readings/instant_power_draw": ("power_instant_mw", 1000),
}
TELEGRAF_TAGS = [
    "product_name",
    "product_architecture",
    "uuid",
    "compute_mode",
    "performance_state",
]


@pytest.fixture(scope="module")
def node(rmtool, tmp_path_factory):
    with LinkedSmi(rmtool, tmp_path_factory.mktemp("node")) as node:
        yield node


def as_telegraf_reads(text):
    """Gives the schema that the DOCTYPE names, and the root. Go's parser skips text around it."""
    schema = re.search(r'<!DOCTYPE .* "nvsmi_device_(v\d+)\.dtd">', text)[1]
    return schema, ElementTree.fromstring(re.search("<nvidia_smi_log>.*_log>", text, re.S)[0])


def number(element, path):
    """The first word, less the x of a width. Anything else is left out."""
    word = element.findtext(path, "none").split()[0].removesuffix("x")
    return float(word) if re.fullmatch(r"[\d.]+", word) else None


def test_telegraf(node):
    # It takes stdout and stderr together.
    schema, root = as_telegraf_reads(node("nvidia-smi -q -x 2>&1"))
    assert schema == "v13"
    assert abs(time.mktime(time.strptime(root.findtext("timestamp"))) - time.time()) < 600
    assert (root.findtext("driver_version"), root.findtext("cuda_version")) == ("580.142", "13.0")
    gpus = root.findall("gpu")
    for path, (field, unit) in TELEGRAF_NUMBERS.items():
        assert [number(gpu, path) for gpu in gpus] == pytest.approx(node.column(field, unit), abs=1)
    assert [[gpu.findtext(tag) for tag in TELEGRAF_TAGS] for gpu in gpus] == [
        [gpu["name"], "Hopper", gpu["uuid"], "Default", "P0"] for gpu in node.gpus
    ]
    assert [
        (number(each, "pid"), each.findtext("type"), number(each, "used_memory"))
        for each in root.iterfind("gpu/processes/process_info")
    ] == [(each["pid"], "C", each["mem_used_bytes"] // MIB) for each in node.processes]


@pytest.mark.parametrize("name", ["a100-mig-535", "rtx3080-595"])
def test_telegraf_reads_its_own_test_files_back(rmtool, shared, tmp_path, name):
    def metrics(text):
        schema, root = as_telegraf_reads(text)
        (gpu,) = root.findall("gpu")
        paths = ["index", "gpu_instance_id", "fb_memory_usage/total", "bar1_memory_usage/total"]
        return (
            schema,
            [gpu.findtext(tag) for tag in TELEGRAF_TAGS],
            pytest.approx([number(gpu, path) for path in TELEGRAF_NUMBERS], abs=2),
            [[number(each, path) for path in paths] for each in gpu.iter("mig_device")],
        )

    saved = shared / f"captures/smi-xml/{name}.xml"
    with LinkedSmi(rmtool, tmp_path, saved) as node:
        schema, tags, numbers, devices = metrics(node("nvidia-smi -q -x 2>&1"))
    assert (schema, tags, numbers.expected, devices) == metrics(saved.read_text())


def exported(cell):
    """What the exporter makes of a cell: a word that it knows, or the only number in it."""
    words = {"enabled": 1, "active": 1, "yes": 1, "disabled": 0, "not active": 0, "no": 0}
    numbers = re.findall(r"[+-]?(?:\d*\.)?\d+", cell)
    if cell.startswith("0x"):
        return int(cell, 16)
    return words.get(cell.lower(), float(numbers[0]) if len(numbers) == 1 else None)


@pytest.mark.parametrize("machine", ["h100-x8", "a100-mig", "rtx4090"])
def test_the_exporter_asks_for_every_field_that_the_help_names(rmtool, tmp_path, machine):
    with LinkedSmi(rmtool, tmp_path, machine) as node:
        fields = re.findall(r'\n\s*\n"([^"]+)"', node("nvidia-smi --help-query-gpu"))
        assert len(fields) == len(set(fields)) > 130
        header, *rows = node.table(f"nvidia-smi --query-gpu={','.join(fields)} --format=csv")
        assert len(set(header)) == len(fields)
        for row, gpu in zip(rows, node.gpus, strict=True):
            cells = dict(zip(fields, row, strict=True))
            assert (cells["uuid"], cells["name"]) == (gpu["uuid"], gpu["name"])
            assert header[fields.index("memory.total")] == "memory.total [MiB]"
            assert exported(cells["memory.total"]) == gpu["mem_total_bytes"] // MIB
            assert exported(cells["power.limit"]) == gpu["power_limit_mw"] / 1000
            assert exported(cells["persistence_mode"]) == gpu["persistence_enabled"]
            assert exported(cells["clocks_event_reasons.active"]) == gpu["clocks_event_reasons"]
            assert cells["gpu_recovery_action"] == "None"
            assert cells["fabric.state"] == ("Completed" if machine == "h100-x8" else "N/A")


def test_the_exporter_lists_processes(node):
    header, *rows = node.table(
        "nvidia-smi --query-compute-apps=gpu_uuid,pid,process_name,used_gpu_memory --format=csv"
    )
    assert len(header) == 4
    assert [(uuid, int(pid), name, exported(memory)) for uuid, pid, name, memory in rows] == [
        (each["uuid"], each["pid"], each["command"], each["mem_used_bytes"] // MIB)
        for each in node.processes
    ]


@pytest.mark.parametrize(
    ("driver", "label"), [("580.142", "cuda version"), ("610.57.04", "cuda umd version")]
)
def test_the_exporter_finds_the_cuda_version(rmtool, tmp_path, driver, label):
    with LinkedSmi(rmtool, tmp_path, "t4", driver=driver) as node:
        found = dict(
            re.findall(r"^(.*?) *: *(\d+\.\d+)$", node("nvidia-smi --version").lower(), re.M)
        )
    assert found[label].startswith("13.")


def test_ray_counts_gpus_and_takes_a_snapshot(node):
    assert node("nvidia-smi --query-gpu=name --format=csv,noheader").strip().split("\n") == (
        node.column("name")
    )
    assert node.attempt("nvidia-smi").status == 0
    assert re.findall(r"GPU UUID +: (\S+)", node("nvidia-smi -q")) == node.column("uuid")


def test_ray_takes_a_failure_for_a_node_without_gpus(rmtool, tmp_path):
    with LinkedSmi(rmtool, tmp_path, faults=["no-driver"]) as node:
        for words in "", "-q", "--query-gpu=name --format=csv,noheader":
            assert node.attempt(f"nvidia-smi {words}").status == 9


def test_torchs_collect_env(node):
    assert re.search("Driver Version: (.*?) ", node("nvidia-smi"))[1] == "580.142"
    assert re.sub(r" \(UUID: .+?\)", "", node("nvidia-smi -L")).splitlines() == [
        f"GPU {gpu['index']}: {gpu['name']}" for gpu in node.gpus
    ]
