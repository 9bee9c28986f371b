# SPDX-License-Identifier: MIT
"""`rmtool smi` prints what nvidia-smi prints."""

import os
import re
import signal
import subprocess

import pytest

from support.running import NOTICE, PATIENCE
from support.smi_bundles import (
    BUNDLES,
    H100,
    PLACES,
    process,
    sections,
    table,
    with_nvml,
    write_machine,
)

MOST_USED = (
    "index,uuid,name,serial,pci.bus_id,driver_version,compute_cap,pstate,temperature.gpu,"
    "temperature.memory,fan.speed,utilization.gpu,utilization.memory,memory.total,memory.reserved,"
    "memory.used,memory.free,power.draw,power.limit,clocks.current.sm,clocks.current.memory,"
    "pcie.link.gen.current,pcie.link.width.current,clocks_event_reasons.active,"
    "ecc.errors.uncorrected.volatile.total,remapped_rows.pending,mig.mode.current,"
    "gpu_recovery_action"
)
TIME = r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}"
BARE = "--format=csv,noheader,nounits"


@pytest.fixture
def replay(rmtool, shared, tmp_path):
    """Runs a bundle's command on a machine with its values. Gives our output and the real one."""

    def replay(bundle, section):
        path = shared / "captures" / "smi-bundle" / f"{bundle}.txt"
        real = sections(path)
        state = "load" if section.startswith("load") else "idle"
        machine = tmp_path / "smi.txt"
        machine.write_text(real[f"{state} :: query"][1])
        # The readings moved between the bundle's -q and its query of them.
        if section.endswith("query-gpu"):
            machine = write_machine(tmp_path / "smi.xml", *table(real[section][1]))
        result = rmtool(["smi", *real[section][0]], machine=machine)
        assert (result.status, result.err) == (0, NOTICE + "\n")
        return result.out, real[section][1]

    return replay


def cells(result):
    return [line.split(", ") for line in result.out.splitlines()]


@pytest.mark.parametrize("state", ["idle", "load"])
@pytest.mark.parametrize("bundle", BUNDLES)
def test_a_query_of_every_field_equals_the_real_one(replay, bundle, state):
    out, real = replay(bundle, f"{state} :: query-gpu")
    assert out.splitlines()[0] == real.splitlines()[0]
    (ours,), (theirs,) = table(out), table(real)
    assert re.fullmatch(TIME, ours.pop("timestamp"))
    # This machine has none of these of its own. test_fields.py compares them on one that has.
    for name in list(ours):
        if re.match(r"pci\.subClass|fabric\.|accounting\.mode|pcie.link.gen.hostmax", name):
            del ours[name]
    needed = {*MOST_USED.split(","), *PLACES}
    shown = {name: cell for name, cell in ours.items() if cell != "[N/A]" or name in needed}
    assert shown == {name: theirs[name] for name in shown}


@pytest.mark.parametrize(
    ("bundle", "state"), [(BUNDLES[0], "idle"), *((b, "load") for b in BUNDLES)]
)
def test_the_processes_equal_the_real_ones(replay, bundle, state):
    ours, theirs = (
        re.sub(TIME, "TIME", text).splitlines()
        for text in replay(bundle, f"{state} :: query-compute-apps")
    )
    assert (ours[0], ours[1:]) == (theirs[0], sorted(theirs[1:]))


@pytest.mark.parametrize("bundle", BUNDLES)
def test_the_list_equals_the_real_one(replay, bundle):
    # The XML has no UUIDs of MIG devices, so the simulator makes them up.
    ours, theirs = (
        re.sub(r"MIG-[0-9a-f-]{36}", "MIG-", text)
        for text in replay(bundle, "capabilities :: list")
    )
    assert ours == theirs


def test_every_name_is_accepted_and_an_alias_prints_as_its_field(rmtool, shared):
    path = shared / "captures" / "smi-bundle" / "query-gpu-field-aliases-590.txt"
    lines = [line.split() for line in path.read_text().splitlines()]
    result = rmtool(["smi", "-i", "0", "--query-gpu", ",".join(n for line in lines for n in line)])
    headings = [heading.split(" [")[0] for heading in cells(result)[0]]
    assert (result.status, headings) == (0, [line[0] for line in lines for _ in line])


def test_the_matrix_of_one_gpu_equals_the_real_one(replay):
    ours, theirs = (
        re.sub(r"\t[\d,-]+\t(0|N/A)\t", "\tCPUS\tNODE\t", text)
        for text in replay("l40s-595", "capabilities :: topo")
    )
    assert ours == theirs


def test_a_matrix_with_nics_has_the_real_layout_and_the_paths_of_gpu_topology(rmtool, shared):
    def shape(text):
        text = re.sub(r"\t( X |NV\d+|PIX|PXB|PHB|NODE|SYS)(?=\t)", "", text)
        text = re.sub(r"(GPU|NIC)\d\t(?=GPU\d|NIC\d|CPU)", "", text)
        return list(dict.fromkeys(re.sub(r"\d[\d,-]*", "0", text).split("\n")))

    real = (shared / "captures" / "topology" / "gb300-x4-ib.topo-m.txt").read_text()
    out = rmtool("smi topo -m").out
    assert (shape(out), out.count("\n\n")) == (shape(real), real.count("\n\n"))
    nics = dict(re.findall(r"  (NIC\d): (\S+)", out))
    assert list(nics.values()) == [f"mlx5_{i}" for i in range(8)]
    rows = rmtool.json("gpu topology").rows
    order = rows[:8] + sorted(rows[8:], key=lambda row: row["name"])
    for row, line in zip(order, out.splitlines()[1:17], strict=True):
        paths = [cell.strip() for cell in line.split("\t")[1:17]]
        assert paths == [row[other["device"]] for other in order]
    assert f"\t{rows[7]['cpu_affinity']}\t1\t\tN/A\nNIC0\t" in out


def test_a_link_named_nvidia_smi_answers_and_selftest_sees_through_it(rmtool, tmp_path):
    link, script = tmp_path / "nvidia-smi", tmp_path / "wrapper"
    link.symlink_to(rmtool.path)
    script.write_text('#!/bin/sh\nexec rmtool smi "$@"\n')
    script.chmod(0o755)
    assert rmtool.program([link, "--query-gpu=count", "-i0", BARE]).out == "8\n"
    for smi in (link, script):
        (row,) = rmtool.json(f"selftest -d 0 --check=smi_agrees --smi={smi}").rows
        assert (row["result"], "rmtool itself" in str(row)) == ("skip", True)


def test_only_what_is_asked_for_is_read(rmtool):
    result = rmtool(f"smi --query-gpu=index,memory.used,temperature.gpu -i 3 {BARE} --trace")
    assert re.fullmatch(r"3, \d+, \d+\n", result.out)
    assert (result.stats["gpu_opens"], result.stats["nvml_calls"]) == (1, 0)
    assert "FB_GET_INFO" in result.err
    assert "ECC" not in result.err


def test_a_gpu_is_the_same_by_index_uuid_address_and_serial(rmtool):
    """Scenario 13: the index follows PCI order, whatever the minor is."""
    rows = rmtool.json("gpu info --fields=index,minor,uuid,pci_address,serial").rows
    (row,) = (row for row in rows if row["minor"] == 0)
    assert row["index"] != 0
    names = [row["index"], row["uuid"], "0000" + row["pci_address"].upper(), row["serial"]]
    for name in names:
        result = rmtool(f"smi --query-gpu=index,uuid,pci.bus_id,serial --id={name} {BARE}")
        assert cells(result) == [[str(name) for name in names]]
    pids = {str(p["pid"]) for p in rmtool.json(f"process list -d {row['index']}").rows}
    apps = cells(rmtool(f"smi --query-compute-apps=gpu_uuid,pid {BARE}"))
    assert {pid for uuid, pid in apps if uuid == row["uuid"]} == pids != set()
    assert [rmtool(f"smi -L -i {name}").status for name in ("8", "1" * 13)] == [6, 6]


@pytest.mark.parametrize(
    ("fault", "words"), [("lost", "[GPU is lost]"), ("hang", "[Unknown Error]")]
)
def test_a_sick_gpu_costs_only_its_own_row(rmtool, fault, words):
    """Scenarios 1 and 2."""
    faults = [f"{fault}:gpu=2"]
    fields = "index,pci.bus_id,memory.used,temperature.memory"
    result = rmtool(f"smi --query-gpu={fields} {BARE} --deadline=700ms", faults=faults)
    rows = cells(result)
    assert (result.status, [row[0] for row in rows]) == (15, list("01234567"))
    assert rows.pop(2)[2:] == [words, words]
    assert all(row[2].isdigit() and row[3].isdigit() for row in rows)
    assert any("GPU 2 (" in line for line in result.messages)
    for line, count in (("-L", 8), ("topo -m", 8), (f"--query-compute-apps=gpu_uuid {BARE}", 7)):
        result = rmtool(f"smi {line} --deadline=400ms", faults=faults)
        gpus = set(re.findall(r"^GPU[ -]?\w+", result.out, re.MULTILINE))
        assert (result.status, len(gpus)) == (15, count)


def test_a_denied_gpu_and_a_missing_driver_have_their_own_statuses(rmtool):
    result = rmtool(f"smi --query-gpu=index,power.draw {BARE}", machine="t4", faults=["eperm"])
    assert (result.status, result.out) == (4, "0, [Insufficient Permissions]\n")
    result = rmtool("smi -L", faults=["no-driver"])
    assert (result.status, result.out) == (9, "")


def test_what_a_gpu_lacks_is_never_zero(rmtool):
    """Scenarios 8 and 12."""
    result = rmtool("smi --query-gpu=memory.total,memory.used,fan.speed", machine="gb10")
    assert (result.status, cells(result)[1]) == (0, ["[N/A]"] * 3)
    apps = rmtool("smi --query-compute-apps=used_memory,name", machine="gb10").out
    assert re.fullmatch(r"used_gpu_memory \[MiB], process_name\n([1-9]\d* MiB, \S+\n)+", apps)
    result = rmtool(f"smi --query-gpu=utilization.gpu,mig.mode.current {BARE}", machine="a100-mig")
    assert result.out == "[N/A], Enabled\n"


@pytest.mark.parametrize("line", ["-L", "--query-gpu=power.draw", "--query-compute-apps=pid"])
def test_a_sleeping_gpu_is_left_asleep(rmtool, line):
    """Scenario 10."""
    result = rmtool(f"smi {line}", machine="laptop")
    assert (result.status, result.stats["gpu_opens"]) == (0, 0)
    assert "asleep" in result.err
    assert ("[N/A]" in result.out) == ("apps" not in line)
    assert "[N/A]" not in rmtool(f"smi {line} --wake", machine="laptop").out


@pytest.mark.parametrize("setting", [{"driver": "470.256.02"}, {"faults": ["no-nvml"]}])
def test_either_source_serves_alone(rmtool, setting):
    line = f"smi --query-gpu=name,compute_cap,memory.total,compute_mode {BARE}"
    assert rmtool(line, machine="t4", **setting).out == "Tesla T4, 7.5, 15360, Default\n"


FRACTION = """
int nvmlDeviceGetMemoryInfo_v2(void *device, unsigned long long *sizes)
{
	sizes[2] = (479 << 20) + 4096;
	return 0;
}
"""


def test_sizes_round_as_that_drivers_nvidia_smi_does(rmtool, tmp_path):
    machine = write_machine(tmp_path / "smi.xml", H100)
    line = with_nvml(tmp_path, FRACTION)
    line += f" rmtool smi --query-gpu=memory.reserved --source=nvml {BARE}"
    sizes = [rmtool.shell(line, machine=machine, driver=d).out for d in ("535.288.01", "580.142")]
    assert sizes == ["479\n", "480\n"]


@pytest.mark.parametrize("source", ["rm", "nvml"])
def test_a_recovery_action_has_its_name(rmtool, source):
    line = f"smi --query-gpu=gpu_recovery_action -i 0,1 --source={source} {BARE}"
    result = rmtool(line, faults=["recovery:gpu=1,action=drain-and-reset"])
    assert result.out == "None\nDrain and Reset\n"


def test_odd_names_stay_in_their_cell_and_graphics_is_no_compute(rmtool, tmp_path):
    processes = [process(71, "=a, b\nc\x9b", "5 MiB"), process(72, "Xorg", "9 MiB", "G")]
    machine = write_machine(tmp_path / "smi.xml", H100, processes)
    result = rmtool(f"smi --query-compute-apps=pid,name,used_memory {BARE}", machine=machine)
    ((pid, name, memory),) = cells(result)
    assert (pid, name[:9], memory, name.isprintable()) == ("71", r"\x3da\x2c", "5", True)


@pytest.mark.parametrize("query", ["--query-gpu=index,pstate", "--query-compute-apps=pid"])
@pytest.mark.parametrize("stop", ["pipe", "interrupt"])
def test_a_loop_has_one_header_and_ends_cleanly(rmtool, query, stop):
    words = ["smi", query, "-i", "0", "-lms", "20"]
    command = [*rmtool.sim_run(), "--", "sh", "-c", 'echo $$; exec "$@"', "sh", rmtool.path, *words]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=rmtool.environment) as run:
        pid, header, *rows = (run.stdout.readline() for _ in range(6))
        if stop == "pipe":
            run.stdout.close()
        else:
            os.kill(int(pid), signal.SIGINT)
        assert run.wait(PATIENCE) == 0
    assert header not in rows
    assert all(row[:1].isdigit() for row in rows)


def test_a_failed_write_fails(rmtool):
    result = rmtool.shell("rmtool smi -L >/dev/full")
    assert (result.status, "cannot write" in result.err) == (1, True)


WRONG = {
    "dmon -s px": "names no group",
    "dmon -o X": "none of D, T and DT",
    "dmon -c 0": "--count",
    "pmon -s p": "see rmtool smi pmon --help",
    "dmon --gpm-metrics 2": "GPM",
    "nvlink": "needs -s or -e",
    "nvlink -s -e": "only one of -s and -e",
    "nvlink -re": "never clears",
    "topo -p2p x": "none of r, w, n, a, p",
    "stats": "rmtool sample",
    "vgpu -q": "rmtool vgpu",
    "topo": "smi topo needs -m",
    "topo -L": "see rmtool smi topo --help",
    "-L topo": "must come first",
    "tpo -m": "did you mean topo?",
    "--frobnicate": "rmtool smi --help",
    "--query-gpus=name": "--query-gpu?",
    "--query-gpu": "needs a value",
    "--query-gpu=": "empty",
    "--query-gpu=name,": "empty",
    "--query-gpu=memory.usd": "memory.used",
    "--query-gpu=" + "name," * 600 + "name": "at most",
    "--query-compute-apps=power.draw": "unknown field",
    "--query-gpu=name --format=json": "nounits",
    "--query-gpu=name -l 0": "--loop",
    "--query-gpu=name -lms soon": "--loop-ms",
    "--query-gpu=name -l -lms 5": "only one",
    "--query-gpu=name -L": "only one",
    "-L -l 1": "-l does not go with -L",
    "-L=1": "no value",
    "-L -i 0,": "--id",
    "'-\033[2J\n'": "does not have",
}


@pytest.mark.parametrize(("line", "words"), WRONG.items(), ids=[ascii(k[:30]) for k in WRONG])
def test_other_lines_are_refused_with_what_to_use(rmtool, line, words):
    result = rmtool(f"smi {line}")
    assert (result.status, result.out, result.stats["ioctls"]) == (2, "", 0)
    assert re.fullmatch("rmtool: [^\0-\x1f]+\n", result.err)
    assert words in result.err
