# SPDX-License-Identifier: MIT
"""Programs from PyPI that parse nvidia-smi run unmodified, and find what `gpu info` says."""

import importlib.metadata
import json
import re
import shlex
import sys
from pathlib import Path

import pytest

from support.consumers import program
from support.linked_smi import MIB, LinkedSmi
from support.smi_bundles import sections


@pytest.fixture(scope="module")
def node(rmtool, tmp_path_factory):
    """Eight busy H100s, of which GPU 2 is then freed."""
    with LinkedSmi(rmtool, tmp_path_factory.mktemp("node"), faults=["no-processes:gpu=2"]) as node:
        yield node


def require(package):
    try:
        importlib.metadata.version(package)
    except importlib.metadata.PackageNotFoundError:
        pytest.skip(f"needs {package}")


def evaluate(node, package, module, expression):
    require(package)
    code = f"import json, {module}; print(json.dumps({expression}, default=vars))"
    return json.loads(node(shlex.join([sys.executable, "-c", code])))


def script(package, name):
    require(package)
    return shlex.join([sys.executable, str(Path(sys.executable).with_name(name))])


def mebibytes(node, field):
    return pytest.approx(node.column(field, MIB), abs=1)


def test_gputil(node):
    gpus, available = evaluate(
        node, "GPUtil", "GPUtil", "[GPUtil.getGPUs(), GPUtil.getAvailable(limit=8, maxLoad=1)]"
    )
    for theirs, ours in {
        "id": node.column("index"),
        "uuid": node.column("uuid"),
        "name": node.column("name"),
        "serial": node.column("serial"),
        "driver": node.column("driver_version"),
        "load": node.column("gpu_utilization_percent", 100),
        "temperature": node.column("temperature_c"),
        "memoryUsed": mebibytes(node, "mem_used_bytes"),
        "memoryTotal": mebibytes(node, "mem_total_bytes"),
        "memoryFree": mebibytes(node, "mem_free_bytes"),
    }.items():
        assert [gpu[theirs] for gpu in gpus] == ours, theirs
    assert available == [2]


def test_nvsmi(node):
    gpus, processes = evaluate(
        node, "nvsmi", "nvsmi", "[list(nvsmi.get_gpus()), nvsmi.get_gpu_processes()]"
    )
    assert [gpu["uuid"] for gpu in gpus] == node.column("uuid")
    assert [gpu["gpu_util"] for gpu in gpus] == node.column("gpu_utilization_percent")
    assert [gpu["mem_used"] for gpu in gpus] == mebibytes(node, "mem_used_bytes")
    assert [
        (each["pid"], int(each["gpu_id"]), each["process_name"], each["used_memory"])
        for each in processes
    ] == [
        (each["pid"], each["index"], each["command"], each["mem_used_bytes"] // MIB)
        for each in node.processes
    ]
    assert len(node(f"{script('nvsmi', 'nvsmi')} ls").splitlines()) == 8


def test_nvgpu(node):
    gpus, available = evaluate(node, "nvgpu", "nvgpu", "[nvgpu.gpu_info(), nvgpu.available_gpus()]")
    assert [(gpu["type"], gpu["uuid"]) for gpu in gpus] == [
        (gpu["name"], gpu["uuid"]) for gpu in node.gpus
    ]
    assert [gpu["mem_used"] for gpu in gpus] == mebibytes(node, "mem_used_bytes")
    assert [gpu["mem_total"] for gpu in gpus] == mebibytes(node, "mem_total_bytes")
    assert available == ["2"]


def test_gpuinfo(node):
    (percent, memory), empty = evaluate(
        node,
        "gpuinfo",
        "gpuinfo.GPUInfo",
        "[gpuinfo.GPUInfo.gpu_usage(), gpuinfo.GPUInfo.check_empty()]",
    )
    assert percent == node.column("gpu_utilization_percent")
    assert memory == mebibytes(node, "mem_used_bytes")
    assert empty == [2]


@pytest.mark.parametrize("name", ["l40s-595", "rtx2080super-610"])
def test_gpuinfo_finds_what_it_finds_in_the_real_table(rmtool, shared, tmp_path, name):
    """It predates the columns of MIG, and takes the first of them for the pid."""
    real = sections(shared / "captures" / "smi-bundle" / f"{name}.txt")
    (tmp_path / "table").write_text(real["load :: nvidia-smi"][1])
    (tmp_path / "machine").write_text(real["load :: query"][1])
    ask = ("gpuinfo", "gpuinfo.GPUInfo", "gpuinfo.GPUInfo.get_info()")
    with LinkedSmi(rmtool, tmp_path, machine=tmp_path / "machine") as node:
        ours = evaluate(node, *ask)
        link = tmp_path / "nvidia-smi"
        link.unlink()
        link.write_text("#!/bin/sh\ncat table\n")
        link.chmod(0o755)
        assert evaluate(node, *ask) == ours
    assert set(ours[0]) == {"N/A"}


@pytest.mark.parametrize(
    "line", ["{htop}", "nvidia-smi >table; {htop} --meter <table", "{htop} -i 0,1"]
)
def test_nvidia_htop(node, line):
    program("ps")
    out = node(line.format(htop=script("nvidia-htop", "nvidia-htop.py")))
    listed = re.findall(r"^\| +(\d) +(\d+) +\S* +(\d+)MiB ", out, re.M)
    assert [tuple(map(int, row)) for row in listed] == [
        (each["index"], each["pid"], each["mem_used_bytes"] // MIB)
        for each in node.processes
        if "-i" not in line or each["index"] < 2
    ]
    assert len(re.findall(r"\[\|* *\]", out)) == (16 if "--meter" in line else 0)


def test_gpurun_numa(node):
    gpurun = script("gpurun-numa", "gpurun")
    program("taskset")
    rows = [line.split() for line in node(f"{gpurun} --show-topology").splitlines()]
    for gpu in node.gpus:
        (row,) = (
            row for row in rows if row and row[0] in (f"{gpu['index']}", f"GPU{gpu['index']}")
        )
        assert {gpu["cpu_affinity"], str(gpu["numa_node"])} <= set(row[1:])
    launch = node(f"{gpurun} --gpus 5 --mode taskset --dry-run true")
    assert "CUDA_VISIBLE_DEVICES=5" in launch
    assert f"taskset -c {node.gpus[5]['cpu_affinity']} true" in launch
