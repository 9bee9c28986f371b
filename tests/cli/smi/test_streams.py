# SPDX-License-Identifier: MIT
"""`smi dmon` and `smi pmon` print what nvidia-smi prints."""

import os
import re
import signal
import subprocess

import pytest

from support.running import PATIENCE
from support.smi_bundles import BUNDLES, H100, process, sections, table, with_nvml, write_machine

# The field of --query-gpu that each column of dmon shows, and its unit there.
SHOWN = {
    "pwr": "power.draw.average W",
    "gtemp": "temperature.gpu",
    "mtemp": "temperature.memory",
    "sm": "utilization.gpu %",
    "mem": "utilization.memory %",
    "enc": "utilization.encoder %",
    "dec": "utilization.decoder %",
    "jpg": "utilization.jpeg %",
    "ofa": "utilization.ofa %",
    "mclk": "clocks.current.memory MHz",
    "pclk": "clocks.current.sm MHz",
}


def rows_of(text):
    header, _, *lines = text.splitlines()
    return [dict(zip(header[1:].split(), line.split(), strict=True)) for line in lines]


@pytest.fixture
def real(shared):
    return lambda bundle: sections(shared / "captures" / "smi-bundle" / f"{bundle}.txt")


@pytest.mark.parametrize("state", ["idle", "load"])
@pytest.mark.parametrize("bundle", BUNDLES)
def test_dmon_equals_the_real_one(rmtool, real, tmp_path, bundle, state):
    (values,) = table(real(bundle)[f"{state} :: query-gpu"][1])
    text = real(bundle)[f"{state} :: dmon"][1]
    header, lines = text.splitlines(True)[:2], text.splitlines(True)[2:]
    for line, row in {lines[i]: rows_of(text)[i] for i in (0, -1)}.items():
        for heading, place in SHOWN.items():
            name, _, unit = place.partition(" ")
            values[name] = "N/A" if row[heading] == "-" else f"{row[heading]} {unit}".strip()
        values["power.draw.instant"] = values["power.draw.average"]
        values["clocks.current.graphics"] = values["clocks.current.sm"]
        machine = write_machine(tmp_path / "smi.xml", values)
        result = rmtool("smi dmon -c 1", machine=machine)
        assert (result.status, result.out) == (0, "".join([*header, line]))


# A saved machine has no figures for each process, so this NVML gives them.
BUSY = """
struct process { unsigned pid; unsigned long long memory; unsigned instances[2]; };
struct sample { unsigned pid; unsigned long long time; unsigned use[4]; };
#define GIVE(type, ...) { type all[] = { __VA_ARGS__ }; memcpy(out, all, sizeof(all)); \\
	*count = sizeof(all) / sizeof(type); return 0; }
int nvmlDeviceGetComputeRunningProcesses_v3(void *gpu, unsigned *count, void *out)
GIVE(struct process, %(C)s)
int nvmlDeviceGetGraphicsRunningProcesses_v3(void *gpu, unsigned *count, void *out)
GIVE(struct process, %(G)s)
int nvmlDeviceGetProcessUtilization(void *gpu, void *out, unsigned *count, long long since)
GIVE(struct sample, %(samples)s)
"""


@pytest.mark.parametrize("state", ["idle", "load"])
@pytest.mark.parametrize("bundle", BUNDLES)
def test_pmon_equals_the_real_one(rmtool, real, tmp_path, bundle, state):
    text = real(bundle)[f"{state} :: pmon"][1]
    first = rows_of(text)[: len(rows_of(text)) // 5]
    rows = [row for row in first if row["pid"] != "-"]
    parts = {kind: ",".join(f"{{{r['pid']}}}" for r in rows if r["type"] == kind) for kind in "CG"}
    parts["samples"] = ",".join(
        "{{{pid}, 1, {{{sm}, {mem}, {enc}, {dec}}}}}".format(**row).replace("-", "0")
        for row in rows
    )
    processes = [process(r["pid"], f"/usr/bin/{r['command']}", "9 MiB", r["type"]) for r in rows]
    machine = write_machine(tmp_path / "smi.xml", H100, processes)
    line = with_nvml(tmp_path, BUSY % parts) + " rmtool smi pmon -c 1 --source=nvml"
    result = rmtool.shell(line, machine=machine)
    assert (result.status, result.out) == (0, "".join(text.splitlines(True)[: 2 + len(first)]))


def test_pmon_shares_out_the_firmwares_samples_without_nvml(rmtool):
    result = rmtool("smi pmon -c 1 -s um", faults=["load:percent=60"])
    listed = {str(row["pid"]): row for row in rmtool.json("process list").rows}
    rows = [row for row in rows_of(result.out) if row["pid"] != "-"]
    assert ({row["pid"] for row in rows}, result.stats["nvml_calls"]) == (set(listed), 0)
    for row in rows:
        assert int(row["fb"]) == listed[row["pid"]]["mem_used_bytes"] >> 20
        assert (row["enc"], row["type"]) == ("-", "C")
    assert sum(int(row["sm"]) for row in rows if row["gpu"] == "0") == pytest.approx(60, abs=8)


def test_pmon_goes_on_listing_processes_whose_use_is_denied(rmtool):
    control = "NV2080_CTRL_CMD_PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2"
    fault = f"rm-error:call={control},code=0x1b"  # insufficient permissions
    result = rmtool("smi pmon -c 2 -i 0", faults=[fault])
    rows = [(row["command"], row["sm"]) for row in rows_of(result.out)]
    assert (result.status, rows, len(result.messages)) == (4, [("python3", "-")] * 2, 1)


def test_groups_come_in_the_order_of_their_letters_after_date_and_time(rmtool):
    """As in published logs of drivers 570 and 580."""
    out = rmtool("smi dmon -i 1 -c 1 -s vmtev -o DT").out
    assert out.splitlines()[:2] == [
        "#Date        Time         gpu  pviol  tviol     fb   bar1   ccpm  rxpci  txpci  sbecc"
        "  dbecc    pci ",
        "#YYYYMMDD    HH:MM:SS     Idx      %   bool     MB     MB     MB   MB/s   MB/s   errs"
        "   errs   errs ",
    ]
    assert re.fullmatch(r" \d{8}    \d\d:\d\d:\d\d       1 ([ \d-]{6} ){10}", out.splitlines()[2])
    assert rmtool("smi pmon -c 1 -s m --options=T").out.startswith(
        "#Time         gpu         pid   type     fb   ccpm    command \n"
    )


def test_dmon_gives_its_figures_in_its_own_units(rmtool, tmp_path):
    machine = write_machine(tmp_path / "smi.xml", H100)
    result = rmtool("smi dmon -c 1 -s pm --format csv,noheader,nounit", machine=machine)
    cells = result.out.split(", ")
    assert (len(cells), cells[:2], cells[4]) == (7, ["0", "300"], "3000")


def test_dmon_shows_violations_and_reads_only_its_groups(rmtool):
    faults = ["thermal:gpu=1", "power-cap:gpu=2"]
    result = rmtool("smi dmon -c 3 -s v -i 0,1,2 --trace", faults=faults)
    rows = rows_of(result.out)
    assert [row["tviol"] for row in rows] == list("010" * 3)
    # A share of time takes two readings of the counter.
    assert [row["pviol"] for row in rows[:3]] == list("---")
    assert [int(row["pviol"]) > 50 for row in rows[6:]] == [False, False, True]
    assert "ECC" not in result.err


@pytest.mark.parametrize("fault", ["lost", "hang"])
@pytest.mark.parametrize(("command", "column"), [("dmon", "pwr"), ("pmon", "pid")])
def test_a_sick_gpu_has_a_line_of_dashes(rmtool, command, column, fault):
    result = rmtool(f"smi {command} -c 1 -i 1,2,3 --deadline=500ms", faults=[f"{fault}:gpu=2"])
    known = {row["gpu"]: row[column].isdigit() for row in rows_of(result.out)}
    assert (result.status, known) == (15, {"1": True, "2": False, "3": True})


def test_pmon_tells_an_unknown_list_from_an_empty_one(rmtool):
    result = rmtool("smi pmon -c 1 -i 1,2", faults=["no-processes", "lost:gpu=2"])
    assert [row["command"] for row in rows_of(result.out)] == ["-", "[lost]"]


@pytest.mark.parametrize("command", ["dmon", "pmon"])
def test_a_sleeping_gpu_is_left_asleep(rmtool, command):
    result = rmtool(f"smi {command} -c 1", machine="laptop")
    assert (result.status, result.stats["gpu_opens"], "asleep" in result.err) == (0, 0, True)


def test_pmon_keeps_an_odd_name_in_its_cell(rmtool, tmp_path):
    machine = write_machine(tmp_path / "smi.xml", H100, [process(71, "/x/a,b\x9b", "5 MiB")])
    result = rmtool("smi pmon -c 1 -s m --format=csv,noheader,nounit", machine=machine)
    assert result.out == "0, 71, C, 5, -, a\\x2cb\\xc2\\x9b\n"


@pytest.mark.parametrize("command", ["dmon", "pmon"])
@pytest.mark.parametrize("stop", ["pipe", "interrupt"])
def test_a_stream_ends_quietly(rmtool, command, stop):
    words = [rmtool.path, "smi", command, "-i", "0", "-d", "3600"]
    line = [*rmtool.sim_run(), "--", "sh", "-c", 'echo $$; exec "$@"', "sh", *words]
    with subprocess.Popen(line, stdout=subprocess.PIPE, env=rmtool.environment) as run:
        pid, *lines = (run.stdout.readline() for _ in range(4))
        if stop == "pipe":
            run.stdout.close()
        else:
            os.kill(int(pid), signal.SIGINT)
        assert (run.wait(PATIENCE), lines[2][:6]) == (0, b"    0 ")


def test_the_file_of_a_stream_grows_and_outlasts_a_kill(rmtool, tmp_path):
    log = tmp_path / "log"
    log.write_text("old\n")
    script = f"""
        rmtool smi --query-gpu=index -i 0 -lms 20 -f {log} &
        until [ "$(wc -l <{log})" -gt 3 ]; do sleep 0.05; done
        kill -9 $!
    """
    assert rmtool.shell(script).out == ""
    assert log.read_text().startswith("index\n0\n0\n0\n")
