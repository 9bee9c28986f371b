# SPDX-License-Identifier: MIT
"""Bare `rmtool smi`, `-q` and `-q -x` print what nvidia-smi prints."""

import os
import re
import signal
import subprocess
from collections import Counter
from xml.etree import ElementTree

import pytest

from support.running import NOTICE, PATIENCE
from support.smi_bundles import H100, add_list, process, put, sections, write_machine

BUNDLES = ["h100-590", "h100-mig-590", "l40s-595", "rtx2080super-610"]
TIME = r"\w{3} \w{3} [ \d]\d \d\d:\d\d:\d\d \d{4}"


def leaves(element, place=""):
    """Each element without children, by its path, which numbers those of the same name."""
    seen = Counter()
    for child in element:
        path = f"{place}/{child.tag}" + (f"[{seen[child.tag]}]" if seen[child.tag] else "")
        seen[child.tag] += 1
        yield from leaves(child, path) if len(child) else [(path, (child.text or "").strip())]


def headings(text):
    """The labels at the top of the first GPU's report."""
    gpu = text.split("\nGPU 0")[1]
    return [label.strip() for label in re.findall(r"^    (\w[^:\n]*)", gpu, re.MULTILINE)]


def timeless(text):
    return re.sub(TIME, "TIME", text).split("\n")


def without_sparse_mode(lines):
    """Neither RM nor NVML has a public call for it."""
    return [re.sub(r"(?i)(sparse.operation.mode\W+)Disabled", r"\1N/A", line) for line in lines]


@pytest.fixture
def captured(shared):
    """Gives the table and the -q of a bundle."""

    def captured(name, state):
        real = sections(shared / "captures" / "smi-bundle" / f"{name}.txt")
        return real[f"{state} :: nvidia-smi"][1], real[f"{state} :: query"][1]

    return captured


@pytest.fixture
def replay(rmtool, tmp_path):
    """Runs a line on the machine of a -q."""

    def replay(line, report):
        machine = tmp_path / "query.txt"
        machine.write_text(report)
        result = rmtool(line, machine=machine)
        assert (result.status, result.err) == (0, NOTICE + "\n")
        return result.out

    return replay


@pytest.mark.parametrize("name", ["h100-x8-580", "b200-x8-580", "gb200-x4-580", "rtx3080-595"])
def test_a_saved_machine_comes_back_as_the_same_xml(rmtool, shared, name):
    path = shared / "captures" / "smi-xml" / f"{name}.xml"
    result = rmtool("smi -q -x", machine=path)
    assert (result.status, result.err) == (0, NOTICE + "\n")
    assert timeless(result.out) == without_sparse_mode(timeless(path.read_text()))


@pytest.mark.parametrize("state", ["idle", "load"])
@pytest.mark.parametrize("name", BUNDLES)
def test_the_report_equals_the_real_one(captured, replay, name, state):
    _, report = captured(name, state)
    assert timeless(replay("smi -q", report)) == without_sparse_mode(timeless(report + "\n"))


@pytest.mark.parametrize("state", ["idle", "load"])
@pytest.mark.parametrize("name", BUNDLES)
def test_the_table_equals_the_real_one(captured, replay, name, state):
    """It was taken a moment before the -q, so the machine gets its temperature and power."""
    table, report = captured(name, state)
    celsius, watts = re.search(r"(\d+)C +P\d+ +(\d+)W", table).groups()
    report = re.sub(r"(GPU Current Temp +: )\d+", rf"\g<1>{celsius}", report)
    report = re.sub(r"(Power Draw +: )\d+", rf"\g<1>{watts}", report)
    assert timeless(replay("smi", report)) == timeless(table)


@pytest.mark.parametrize("name", ["a100-mig-535", "t4-515"])
def test_an_older_driver_has_its_own_elements(rmtool, shared, name):
    """These files were indented anew, so only the elements are compared."""
    path = shared / "captures" / "smi-xml" / f"{name}.xml"
    out = rmtool("smi --xml-format --query", machine=path).out
    ours, theirs = (dict(leaves(ElementTree.fromstring(text))) for text in (out, path.read_text()))
    assert out.splitlines()[1] in path.read_text()
    assert list(ours) == list(theirs)
    assert sum(ours[path] == theirs[path] for path in theirs) >= 0.95 * len(theirs)


def test_an_older_driver_has_its_own_labels(rmtool, shared):
    """This one ran under Windows, whose driver tells no PCI class."""
    path = shared / "captures" / "smi-q" / "rtx4070-laptop-566.txt"
    out = rmtool("smi -q --wake", machine=path).out
    ours, theirs = (
        [line.split(":")[0].rstrip() + ":" * (line.find(":") == 42) for line in text.splitlines()]
        for text in (out.rstrip(), path.read_text().rstrip())
    )
    assert [label for label in ours if "Classcode" not in label] == theirs


def test_the_table_shows_the_values_that_a_query_gives(rmtool, tmp_path):
    values = H100 | {
        "name": "NVIDIA RTX 6000 Ada Generation",
        "temperature.gpu": "61",
        "fan.speed": "100 %",
        "pstate": "P12",
        "utilization.gpu": "7 %",
        "compute_mode": "Exclusive_Process",
        "enforced.power.limit": "700.00 W",
        "power.draw.average": "99.99 W",
    }
    name = "/opt/" + "ü" * 40 + "/python"
    processes = [process(4194303, name, "2048 MiB"), process(72, "Xorg", "9 MiB", "G")]
    lines = rmtool("smi", machine=write_machine(tmp_path / "smi.xml", values, processes)).out
    lines = lines.splitlines()
    assert lines[8].startswith("|   0  NVIDIA RTX 6000 Ada Gene...    ")
    assert lines[9] == (
        "|100%   61C   P12             99W /  700W |"
        "    3000MiB /  81559MiB |      7%   E. Process |"
    )
    assert lines[-3:-1] == [
        f"|    0   N/A  N/A              72      G   {'Xorg':32}          9MiB |",
        f"|    0   N/A  N/A         4194303      C   ...{name[-29:]}       2048MiB |",
    ]


@pytest.mark.parametrize(("driver", "width"), [("535.288.01", 89), ("550.163.01", 91)])
def test_an_older_table_keeps_its_columns(rmtool, driver, width):
    lines = rmtool("smi", machine="a100-mig", driver=driver).out.splitlines()
    assert {len(line) for line in lines[1:] if line} == {width}
    assert lines[3].startswith("|---")
    assert sum("MiB |" in line and " C " in line for line in lines) > 0


def test_a_pending_mode_has_a_star(rmtool, shared, tmp_path):
    text = (shared / "captures" / "smi-xml" / "h100-x8-580.xml").read_text()
    text = text.replace("<pending_ecc>Enabled", "<pending_ecc>Disabled")
    machine = tmp_path / "smi.xml"
    machine.write_text(text.replace("<pending_mig>Disabled", "<pending_mig>Enabled"))
    lines = rmtool("smi -i 0", machine=machine).out.splitlines()
    assert (lines[8][-6:], lines[10][-11:]) == ("  0* |", " Enabled* |")


SAMPLES = [f"{kind} Utilization Samples" for kind in ("GPU", "Memory", "ENC", "DEC")]
SECTIONS = {
    "memory": ["FB Memory Usage", "BAR1 Memory Usage", "Conf Compute Protected Memory Usage"],
    "Utilization": ["Utilization", *SAMPLES],
    "PIDS, ecc,compute": ["Compute Mode", "ECC Mode", "ECC Errors", "Processes"],
    "POWER": [
        "GPU Power Readings",
        "Power Samples",
        "GPU Memory Power Readings",
        "Module Power Readings",
    ],
    "CLOCK": [
        *(f"{kind}Clocks" for kind in ("", "Applications ", "Default Applications ", "Deferred ")),
        *("Max Clocks", "Max Customer Boost Clocks", "SM Clock Samples", "Memory Clock Samples"),
        "Clock Policy",
    ],
    "PERFORMANCE": [
        "Performance State",
        "Clocks Event Reasons",
        "Clocks Event Reasons Counters",
        "Sparse Operation Mode",
    ],
    "ACCOUNTING": ["Accounting Mode", "Accounting Mode Buffer Size", "Accounted Processes"],
    "TEMPERATURE,SUPPORTED_GPU_TARGET_TEMP,VOLTAGE,SUPPORTED_CLOCKS": [
        "Temperature",
        "Supported GPU Target Temp",
        "Voltage",
        "Supported Clocks",
    ],
    "ENCODER_STATS,FBC_STATS,PAGE_RETIREMENT,ROW_REMAPPER": [
        "Encoder Stats",
        "FBC Stats",
        "Retired Pages",
        "Remapped Rows",
    ],
    "RESET_STATUS,GSP_FIRMWARE_VERSION,POWER_SMOOTHING,POWER_PROFILES": [
        "GPU Recovery Action",
        "GSP Firmware Version",
        "Power Smoothing",
        "Workload Power Profiles",
    ],
}


@pytest.mark.parametrize("names", SECTIONS)
def test_a_section_has_only_its_own_parts(rmtool, names):
    result = rmtool(["smi", "-q", "-i", "2", "-d", names])
    assert (result.status, result.messages, headings(result.out)) == (0, [], SECTIONS[names])
    assert re.search(r"\nAttached GPUs +: 8\nGPU \S+\n", result.out)


def test_sections_show_samples_and_lists(rmtool):
    out = rmtool("smi -q -d POWER,CLOCK,SUPPORTED_CLOCKS", machine="t4").out
    out = re.sub(" +:", ":", out)
    power = re.search(
        r"    Power Samples\n        Duration: \d+\.\d\d sec\n        Number of Samples: \d+\n"
        r"        Max: (\S+) W\n        Min: (\S+) W\n        Avg: (\S+) W\n",
        out,
    )
    most, least, mean = map(float, power.groups())
    assert 10 < least <= mean <= most < 100
    assert "    SM Clock Samples\n        Duration: Not Found\n" in out
    assert re.search(r"Supported Clocks\n {8}Memory: \d+ MHz\n( {12}Graphics: \d+ MHz\n){9}", out)


def test_retired_pages_are_counted_and_listed(rmtool):
    faults = ["retired:gpu=0,count=2,pending"]
    pages = ElementTree.fromstring(rmtool("smi -q -x", machine="t4", faults=faults).out)
    pages = pages.find("gpu/retired_pages")
    assert pages.findtext("double_bit_retirement/retired_count") == "2"
    assert len(pages.find("double_bit_retirement/retired_pagelist")) == 2
    assert len(pages.find("multiple_single_bit_retirement/retired_pagelist")) == 0
    assert pages.findtext("pending_blacklist") == "Yes"


def test_accounted_processes_come_back(rmtool, tmp_path):
    account = {"pid": "54796", "gpu_util": "12 %", "memory_util": "3 %"}
    account |= {"max_memory_usage": "843 MiB", "time": "18228 ms", "is_running": "0"}
    machine = ElementTree.parse(write_machine(tmp_path / "smi.xml", H100))
    put(machine.find("gpu"), "accounting_mode", "Enabled")
    add_list(machine.find("gpu"), "accounted_processes", "accounted_process_info", [account])
    machine.write(tmp_path / "smi.xml")
    out = rmtool("smi -q -x", machine=tmp_path / "smi.xml").out
    (found,) = ElementTree.fromstring(out).iter("accounted_process_info")
    assert [(each.tag, each.text) for each in found] == list(account.items())
    out = rmtool("smi -q -d ACCOUNTING", machine=tmp_path / "smi.xml").out
    assert re.search(r"\n {8}Process ID +: 54796\n {12}GPU Utilization +: 12 %\n", out)


def test_only_what_a_section_shows_is_read(rmtool):
    result = rmtool("smi -q -d TEMPERATURE -i 3 --trace")
    assert "Temperature" in result.err
    assert not re.search("ECC|Ecc|GET_PIDS|FB_GET_INFO|Supported|Samples", result.err)
    assert result.err.count("nvmlInit") == rmtool("smi --trace").err.count("nvmlInit") == 1


def test_a_name_stays_text(rmtool):
    name = "<a&b>]]>\x1b[2J\uffff\n"
    faults = [f"process:gpu=0,pid=77,mib=5,util=0,name={name}"]
    out = rmtool("smi -q -x", machine="t4", faults=faults).out
    names = [each.text for each in ElementTree.fromstring(out).iter("process_name")]
    assert r"<a&b>]]>\x1b[2J\xef\xbf\xbf\x0a" in names
    for line in ("smi", "smi -q -d PIDS"):
        assert r"\x1b[2J" in rmtool(line, machine="t4", faults=faults).out


@pytest.mark.parametrize(("fault", "words"), [("lost", "GPU is lost"), ("hang", "Unknown Error")])
def test_a_sick_gpu_costs_only_its_own_part(rmtool, fault, words):
    faults = [f"{fault}:gpu=2"]
    result = rmtool("smi -q -x --deadline=700ms", faults=faults)
    gpus = ElementTree.fromstring(result.out).findall("gpu")
    sick = gpus.pop(2)
    assert (result.status, len(gpus)) == (15, 7)
    assert sick.findtext("fb_memory_usage/used") == sick.findtext("processes") == words
    assert all(gpu.findtext("temperature/gpu_temp").endswith(" C") for gpu in gpus)
    assert all(gpu.findtext("processes/process_info/pid") for gpu in gpus)
    assert sum(line.startswith("rmtool: GPU 2 (") for line in result.messages) == 1

    result = rmtool("smi --deadline=700ms", faults=faults)
    lines = result.out.splitlines()
    assert (result.status, {len(line) for line in lines[1:] if line}) == (15, {91})
    assert [i for i, line in enumerate(lines) if "ERR!" in line] == [16, 17, 18]
    assert lines[16].endswith(".0 N/A |                 ERR! |")
    assert lines[17].startswith("|ERR!  ERR! ERR!  ")
    assert f"|  GPU 2: {words} " in result.out


@pytest.mark.parametrize(
    ("error", "status"), [("insufficient-power", 8), ("irq-issue", 10), ("corrupted-inforom", 14)]
)
def test_the_table_exits_as_nvidia_smi_does_for_a_fault_that_nvml_names(rmtool, error, status):
    result = rmtool("smi", machine="t4", faults=[f"nvml-device:gpu=0,error={error}"])
    warning = r"-\+\nWARNING: infoROM is corrupted at gpu 0000:[0-9A-F]{2}:[0-9A-F]{2}\.0\n$"
    assert (result.status, bool(re.search(warning, result.out))) == (status, status == 14)
    assert bool(result.messages) == (status != 14)


def test_a_list_that_hangs_costs_only_the_lists(rmtool):
    faults = ["slow-call:call=nvmlDeviceGetSupportedMemoryClocks,ms=60000"]
    result = rmtool("smi -q -x --deadline=700ms", machine="t4", faults=faults)
    gpu = ElementTree.fromstring(result.out).find("gpu")
    assert (result.status, gpu.findtext("supported_clocks")) == (0, "Unknown Error")
    assert "nvmlDeviceGetSupportedMemoryClocks" in result.messages[0]
    assert gpu.findtext("fb_memory_usage/total") == "15360 MiB"


@pytest.mark.parametrize("line", ["", "-q -x"])
def test_a_sleeping_gpu_is_left_asleep(rmtool, line):
    result = rmtool(f"smi {line}", machine="laptop")
    assert (result.status, result.stats["gpu_opens"], "asleep" in result.err) == (0, 0, True)
    assert "MiB" not in result.out
    assert "No running processes" not in result.out
    assert "MiB" in rmtool(f"smi {line} --wake", machine="laptop").out


def test_without_nvml_the_reports_have_what_rm_gives(rmtool):
    result = rmtool("smi -q -x", machine="t4", faults=["no-nvml"])
    gpu = ElementTree.fromstring(result.out).find("gpu")
    assert (result.status, len(result.messages)) == (0, 1)
    assert gpu.findtext("supported_clocks") == gpu.findtext("product_brand") == "N/A"
    assert gpu.findtext("fb_memory_usage/total") == "15360 MiB"


def test_a_driver_without_a_page_needs_no_remark(rmtool):
    assert rmtool("smi -q -x", machine="t4", driver="535.288.01").messages == []


def test_a_gpu_without_memory_of_its_own_says_so(rmtool):
    assert "| Not Supported          |" in rmtool("smi", machine="gb10").out


@pytest.mark.parametrize("stop", ["pipe", "interrupt"])
@pytest.mark.parametrize(
    ("line", "mark"), [("", b"NVIDIA-SMI"), ("-q -x", b"<supported_clocks>\n")]
)
def test_a_loop_repeats_the_whole_report_and_ends_cleanly(rmtool, line, mark, stop):
    script = f"echo $$; exec rmtool smi {line} -lms 20"
    command = [*rmtool.sim_run("t4"), "--", "sh", "-c", script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=rmtool.environment) as run:
        pid = int(run.stdout.readline())
        marks = (each for each in run.stdout if mark in each)
        assert all(next(marks) for _ in range(3))
        if stop == "pipe":
            run.stdout.close()
        else:
            os.kill(pid, signal.SIGINT)
            assert run.stdout.read().endswith((b"-+\n", b"</nvidia_smi_log>\n"))
        assert run.wait(PATIENCE) == 0


WRONG = {
    "-q -d MEMRY": "'MEMRY' is none of MEMORY, UTILIZATION",
    "-q -d ALL": "POWER_PROFILES",
    "-q -d POWER,": "'' is none of",
    "-q -x -d POWER": "-d does not go with -x",
    "-q -x --dtd": "cannot embed",
    "-q -u": "S-class",
    "-x": "such as -q",
    "-d POWER": "such as -q",
}


@pytest.mark.parametrize(("line", "words"), WRONG.items())
def test_other_lines_are_refused(rmtool, line, words):
    result = rmtool(f"smi {line}")
    assert (result.status, result.out, result.stats["ioctls"]) == (2, "", 0)
    assert words in result.err
