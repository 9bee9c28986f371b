# SPDX-License-Identifier: MIT
"""The commands that see GPUs, and the conventions that they share."""

import csv
import io
import json
import re
import time
from pathlib import Path

import pytest

from support.consumers import checked_metrics
from support.running import NOTICE, TWELVE

MIB = 1 << 20
GPU_FIELDS = ("index", "uuid", "name", "pci_address", "minor", "driver_version", "state")
# The machine h100-x8, in PCI order.
BUSES = ("19", "3b", "4c", "5d", "9b", "bb", "cb", "db")
ADDRESSES = [f"0000:{bus}:00.0" for bus in BUSES]
MINORS = [2, 3, 0, 1, 6, 7, 4, 5]
USED_MIB = [70212 + 384 * index for index in range(8)]
GAPS = {
    "not_supported",
    "no_permission",
    "no_source",
    "asleep",
    "lost",
    "timeout",
    "stale",
    "read_error",
}
COMMANDS = [
    "gpu list",
    "gpu topology",
    "nvlink list",
    "gpu info",
    "engine list",
    "engine info -e gr",
    "mem stats",
    *(
        f"sample {verb} --count=1"
        for verb in ("engine", "clocks", "power", "thermal", "pcie", "all")
    ),
]


def read_csv(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))


def column(rows, name):
    return [row[name] for row in rows]


def as_csv_cell(value):
    if isinstance(value, list):
        return ",".join(value)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value)


@pytest.mark.parametrize("command", COMMANDS)
def test_the_five_formats_agree(rmtool, influx, command):
    formats = ("json", "csv", "table", "prometheus", "influx")
    script = "".join(f"rmtool {command} -d 0,3 --format={name} && echo @ && " for name in formats)
    result = rmtool.shell(script + "true", faults=["steady"])
    assert (result.status, result.messages) == (0, [])
    text = dict(zip(formats, result.out.split("@\n"), strict=False))

    if command.startswith("sample"):
        rows = [json.loads(line) for line in text["json"].splitlines()]
        assert all(row.pop("simulated") is True and row["time"] for row in rows)
    else:
        document = json.loads(text["json"])
        rows = document.pop("rows")
        assert document == {"schema": 1, "simulated": True}
    gpus = [row for row in rows if row["index"] is not None]
    assert {(row["index"], row["pci_address"]) for row in gpus} == {
        (i, ADDRESSES[i]) for i in (0, 3)
    }

    moving = {"time", "energy_counter_mj", "pcie_tx_kbps", "pcie_rx_kbps"}
    for row, record in zip(rows, read_csv(text["csv"]), strict=True):
        missing, sources = row.pop("missing"), row.pop("sources")
        assert set(missing) == {name for name, value in row.items() if value is None}
        assert set(missing.values()) <= GAPS
        assert set(sources.values()) <= {"page", "control", "nvml", "host"}
        assert not set(sources) & set(missing)
        assert all(re.fullmatch("[a-z][a-z0-9_]*", name) for name in row)
        assert list(record) == list(row)
        for name in set(row) - moving:
            cell = record[name]
            assert cell == as_csv_cell(row[name]) or int(cell, 16) == row[name], name

    assert len(text["table"].splitlines()) > len(rows)
    assert "\033" not in text["table"]
    series = checked_metrics(text["prometheus"])
    assert {labels["simulated"] for _, labels, _ in series} == {"true"}
    assert {labels["uuid"] for _, labels, _ in series if "gpu" in labels} == set(
        column(gpus, "uuid")
    )

    influx.write(text["influx"])
    points = influx.query("SELECT * FROM /rmtool_.*/")
    assert len(points) == len(rows)
    for row in rows:
        stored = {
            name: as_csv_cell(value)
            for name, value in row.items()
            if name not in moving and value not in (None, [])
        }
        assert any(
            all(as_csv_cell(point.get(name)) == value for name, value in stored.items())
            for point in points
        ), row
    assert abs(points[0]["time"] / 1e9 - time.time()) < 600


def test_gpu_list_names_each_gpu_and_opens_none(rmtool):
    result = rmtool.json("gpu list")
    assert column(result.rows, "index") == list(range(8))
    assert column(result.rows, "pci_address") == ADDRESSES
    assert column(result.rows, "minor") == MINORS
    assert len(set(column(result.rows, "uuid"))) == 8
    for row in result.rows:
        assert (row["name"], row["state"]) == ("NVIDIA H100 80GB HBM3", "ok")
        assert (row["driver_version"], row["pci_device_id"]) == ("580.142", "0x2330")
    assert (result.stats["gpu_opens"], result.stats["nvml_calls"]) == (0, 0)


def test_gpu_info_gives_each_gpu_its_own_values(rmtool):
    result = rmtool.json("gpu info")
    assert column(result.rows, "mem_used_bytes") == [used * MIB for used in USED_MIB]
    assert column(result.rows, "ecc_corrected_aggregate") == [0, 0, 0, 15, 0, 0, 0, 0]
    assert column(result.rows, "remapped_rows_corrected") == [0, 0, 0, 1, 0, 0, 0, 0]
    for row in result.rows:
        assert None not in [row[name] for name in GPU_FIELDS + TWELVE]
        assert set(row["sources"]) >= set(TWELVE)
        assert row["power_mw"] == row["power_average_mw"]
        assert (row["nvlink_active_links"], row["read_errors"]) == (18, 0)
        assert (row["sources"]["power_mw"], row["sources"]["energy_counter_mj"]) == ("page", "nvml")
    assert result.messages == []
    assert (result.stats["nvml_inits"], result.stats["nvml_shutdowns"]) == (1, 1)


def test_power_is_the_instant_value_where_there_is_no_average(rmtool):
    (row,) = rmtool.json("sample power --count=1", machine="a100-mig").rows
    assert row["missing"] == {"power_average_mw": "not_supported"}
    assert row["power_mw"] == row["power_instant_mw"] > 0


@pytest.mark.parametrize(
    ("machine", "total", "reserved", "used"),
    [
        ("h100-x8", 81559, 480, 70212),
        ("a100-mig", 81920, 869, 43032),
        ("rtx4090", 24564, 455, 9630),
    ],
)
def test_memory_adds_up(rmtool, machine, total, reserved, used):
    (row,) = rmtool.json("mem stats -d 0 --source=rm", machine=machine).rows
    sizes = [row[f"mem_{name}_bytes"] / MIB for name in ("total", "reserved", "used", "free")]
    assert sizes == [total, reserved, used, total - reserved - used]
    assert row["mem_shared_with_system"] is False


def test_metrics_are_in_base_units(rmtool):
    result = rmtool("gpu info -d 0 --format=prometheus")
    values = {name: value for name, _, value in checked_metrics(result.out)}
    assert values["rmtool_gpu_power_limit_watts"] == 700
    assert values["rmtool_gpu_mem_total_bytes"] == 81559 * MIB
    assert values["rmtool_gpu_mem_clock_hertz"] == 2619e6
    assert not [name for name in values if "fan" in name]


def test_a_table_is_for_people(rmtool):
    result = rmtool("gpu info -d 0 --fields=mem_total_bytes,fan_speed_percent")
    assert [line.split(None, 1)[1] for line in result.out.splitlines()] == ["79.6 GiB", "-"]
    assert result.err == NOTICE + "\n"


def test_topology(rmtool):
    rows = {row["device"]: row for row in rmtool.json("gpu topology").rows}
    assert list(rows) == [f"{kind}{i}" for kind in ("gpu", "nic") for i in range(8)]
    for i in range(8):
        gpu = rows[f"gpu{i}"]
        assert gpu["numa_node"] == i // 4
        assert gpu["cpu_affinity"] == ("0-55,112-167", "56-111,168-223")[i // 4]
        assert (gpu["pci_address"], len(gpu["pci_path"])) == (ADDRESSES[i], 4)
        for j in range(8):
            assert gpu[f"gpu{j}"] == ("X" if i == j else "NV18")
            path = "PIX" if i == j else "NODE" if i // 4 == j // 4 else "SYS"
            assert gpu[f"nic{j}"] == rows[f"nic{j}"][f"gpu{i}"] == path


@pytest.mark.parametrize("driver", ["470.82.01", "999.10"])
def test_topology_says_why_it_cannot_see_nvlinks(rmtool, driver):
    result = rmtool.json("gpu topology -d 0,1", driver=driver)
    assert (result.rows[0]["missing"]["gpu1"], result.rows[0]["nic0"]) == ("no_source", "PIX")
    (message,) = result.messages
    assert driver in message


@pytest.mark.parametrize(("driver", "has_line"), [("580.142", True), ("595.45.04", False)])
def test_a_card_that_never_started_has_no_uuid(rmtool, driver, has_line):
    machine = {"machine": "rtx4090", "driver": driver, "faults": ["slow-start:ms=1"]}
    information = rmtool.shell("cat /proc/driver/nvidia/gpus/*/information", **machine).out
    assert ("GPU UUID:" in information) == has_line
    (row,) = rmtool.json("gpu list", **machine).rows
    assert (row["name"], row["uuid"], row["state"]) == ("NVIDIA GeForce RTX 4090", None, "ok")


def test_engine_list(rmtool):
    rows = rmtool.json("engine list -d 0").rows
    counts = {"gr": 1, "ce": 10, "nvdec": 7, "nvjpg": 7, "ofa": 1}
    expected = [(kind, i) for kind, count in counts.items() for i in range(count)]
    assert [(row["engine"], row["instance"]) for row in rows] == expected
    assert "HOPPER_COMPUTE_A" in rows[0]["classes"]
    assert rows[1]["classes"] == ["HOPPER_DMA_COPY_A"]


def test_a_copy_engine_that_decompresses_is_listed_with_the_others(rmtool):
    rows = rmtool.json("engine info -d 0 -e ce", machine="b200").rows
    assert column(rows, "instance") == [*range(10)]
    assert [row["instance"] for row in rows if "decomp_supported" in row["capabilities"]] == [5]


def test_links_that_sleep_are_up(rmtool):
    line = "gpu info -d 0 --source=rm --fields=nvlink_active_links"
    assert rmtool.json(line, faults=["nvlink-asleep"]).rows[0]["nvlink_active_links"] == 18


def test_a_confidential_machine_is_read_without_the_page(rmtool):
    line = "gpu info -d 0 --fields=power_mw,mem_used_bytes"
    (row,) = rmtool.json(line, faults=["confidential"]).rows
    assert row["power_mw"] > 0 < row["mem_used_bytes"]


@pytest.mark.parametrize(
    ("machine", "sms", "cores", "version"),
    [("h100-x8", 132, 16896, "9.0"), ("rtx4090", 128, 16384, "8.9")],
)
def test_engine_info_keeps_the_counts_that_the_driver_gives(rmtool, machine, sms, cores, version):
    (row,) = rmtool.json("engine info -d 0 -e gr", machine=machine).rows
    assert (row["sms"], row["tpcs"], row["cores"]) == (sms, sms // 2, cores)
    assert row["sm_version"] == version
    assert row["registers"][0].startswith("NV_PMC_BOOT_0=0x")


def test_engine_info_names_a_copy_engines_capabilities(rmtool):
    (row,) = rmtool.json("engine info -d 0 -e ce9").rows
    assert (row["engine"], row["instance"]) == ("ce", 9)
    assert {"sysmem", "p2p", "nvlink_p2p"} <= set(row["capabilities"])


def test_under_mig_engines_are_for_administrators(rmtool):
    result = rmtool.json("engine list", status=4, machine="a100-mig")
    assert [row["missing"]["engine"] for row in result.rows] == ["no_permission"]
    assert result.rows[0]["state"] == "ok"
    (message,) = result.messages
    assert "MIG" in message
    rows = rmtool.json("engine list", machine="a100-mig", admin=True).rows
    assert {"gr", "ce", "nvdec"} <= set(column(rows, "engine"))


@pytest.mark.parametrize("admin", [False, True])
def test_under_mig_nothing_is_asked_that_the_driver_would_log(rmtool, admin):
    line = "engine info -e ce --fields=engine,classes,capabilities --trace"
    result = rmtool.json(line, status=0 if admin else 4, machine="a100-mig", admin=admin)
    assert "GPU_GET_ACTIVE_PARTITION_IDS" in result.err
    assert not re.search("NV_ERR_(OBJECT_NOT_FOUND|INVALID_STATE)", result.err)
    gap = "not_supported" if admin else "no_permission"
    assert {row["missing"]["classes"] for row in result.rows} == {gap}


def test_under_mig_utilization_is_missing(rmtool):
    (row,) = rmtool.json("gpu info", machine="a100-mig").rows
    assert (row["mig_enabled"], row["mig_instances"]) == (True, 4)
    assert row["missing"]["gpu_utilization_percent"] == "not_supported"


def calls_of(result):
    pattern = r"rmtool: trace: +[\d.]+ ms  .*?: (.+) = (\S.*) in \d+ us"
    return [re.fullmatch(pattern, line).groups() for line in result.messages]


def test_trace_names_every_call(rmtool):
    result = rmtool.json("gpu info -d 0 --source=rm --fields=name,power_mw --trace")
    calls = calls_of(result)
    assert sum(call.startswith("NV_ESC_") for call, _ in calls) == result.stats["ioctls"]
    assert ("NV_ESC_RM_CONTROL NV2080_CTRL_CMD_GPU_GET_NAME_STRING", "NV_OK") in calls
    assert ("NV_ESC_RM_MAP_MEMORY", "NV_ERR_INVALID_LIMIT") in calls
    assert result.rows[0]["power_mw"] > 0


@pytest.mark.parametrize(
    ("fields", "asked"),
    [
        ("power_mw,temperature_c", set()),
        ("nvlink_active_links", {"NV2080_CTRL_CMD_NVLINK_GET_NVLINK_STATUS"}),
        (
            "pcie_width,serial",
            {"NV2080_CTRL_CMD_BUS_GET_INFO_V2", "NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO"},
        ),
        ("energy_counter_mj", {"nvmlDeviceGetTotalEnergyConsumption"}),
    ],
)
def test_only_the_fields_asked_for_are_read(rmtool, fields, asked):
    result = rmtool.json(f"gpu info -d 0 --fields={fields} --trace")
    assert list(result.rows[0]) == [*fields.split(","), "missing", "sources"]
    assert result.rows[0]["missing"] == {}
    names = {call.split()[-1] for call, _ in calls_of(result)}
    overhead = re.compile("TIMER_GET_TIME|Count|HandleByIndex|PciInfo|UUID")
    queries = {name for name in names if name.startswith(("NV2080", "nvmlDevice"))}
    assert {name for name in queries if not overhead.search(name)} == asked
    assert (result.stats["nvml_calls"] > 0) == ("energy" in fields)


def test_only_the_gpus_asked_for_are_opened(rmtool):
    assert rmtool.json("gpu info -d 1,6 --source=rm").stats["gpu_opens"] == 2


@pytest.fixture(scope="module")
def uuids(rmtool):
    return column(rmtool.json("gpu list").rows, "uuid")


@pytest.mark.parametrize("command", ["gpu list", "mem stats", "engine list -e gr"])
def test_ways_to_name_a_gpu(rmtool, uuids, command):
    forms = {
        "-d 1": [1],
        "-d1": [1],
        "--device=1": [1],
        "--device 0x1": [1],
        "-d 0000:3b:00.0": [1],
        "-d 00000000:3B:00.0": [1],
        "-d 3B:00.0": [1],
        "-d 0000:3b:00": [1],
        f"-d {uuids[1]}": [1],
        f"-d {uuids[1].upper()}": [1],
        f"-d {uuids[1][:9]}": [1],
        f"-d {uuids[1][4:12]}": [1],
        f"-d 7,{uuids[2]},19:00.0": [0, 2, 7],
        "-d 1,1,3b:00.0": [1],
    }
    script = "".join(f"rmtool {command} {form} --fields=index --format=csv; " for form in forms)
    result = rmtool.shell(script)
    chosen = [list(map(int, part.split())) for part in result.out.split("index")[1:]]
    assert (dict(zip(forms, chosen, strict=True)), result.messages) == (forms, [])


def test_a_container_sees_its_own_gpu(rmtool):
    (row,) = rmtool.json("gpu info", machine="container").rows
    assert (row["index"], row["minor"], row["pci_address"]) == (0, 5, ADDRESSES[7])
    assert row["mem_used_bytes"] == USED_MIB[7] * MIB
    assert None not in [row[name] for name in TWELVE]


@pytest.mark.parametrize("command", ["gpu list", "gpu info", "engine list -e gr", "gpu topology"])
@pytest.mark.parametrize("faults", [[], ["lost:gpu=1"]], ids=["healthy", "lost"])
def test_the_hosts_other_gpus_show_only_with_all(rmtool, command, faults):
    def gpus(options):
        rows = rmtool.json(f"{command} {options}", machine="container", faults=faults).rows
        return [(row["index"], row["pci_address"]) for row in rows if row["minor"] is not None]

    assert gpus("") == [(0, ADDRESSES[7])]
    assert gpus("--all") == list(zip([None] * 7 + [0], ADDRESSES, strict=True))


@pytest.mark.parametrize(
    ("line", "setting", "status", "words"),
    [
        ("gpu info -d 8", {}, 6, "no GPU '8'"),
        ("gpu info -d 65:00.0", {}, 6, "65:00.0"),
        ("gpu info -d GPU-ffffffff", {}, 6, "GPU-ffffffff"),
        ("gpu info -d 19:00.0", {"machine": "container"}, 6, "no device node"),
        ("sample engine -e ce", {}, 3, "copy engines"),
        ("engine list", {"driver": "470.82.01"}, 3, "535"),
        ("gpu info --source=rm", {"driver": "470.82.01"}, 3, "NVML"),
        ("gpu list", {"faults": ["no-nodes"]}, 9, "nvidia-modprobe"),
        *((line, {"faults": ["no-driver"]}, 9, "lsmod") for line in COMMANDS[:7]),
    ],
)
def test_a_failure_gets_one_line_and_its_status(rmtool, line, setting, status, words):
    result = rmtool(line, **setting)
    (message,) = result.messages
    assert (result.status, result.out) == (status, "")
    assert words in message


def test_an_engine_that_the_gpu_lacks_is_not_found(rmtool):
    result = rmtool.json("engine info -d 0 -e nvenc", status=6)
    assert (result.rows, len(result.messages)) == ([], 1)


@pytest.mark.parametrize("command", ["gpu list", "gpu info", "engine list", "sample all"])
def test_a_node_that_refuses_to_open_is_denied(rmtool, command):
    result = rmtool.json(command, status=4, faults=["eperm"])
    assert column(result.rows, "state") == ["denied"] * 8
    assert column(result.rows, "pci_address") == ADDRESSES
    (message,) = result.messages
    assert "EPERM" in message


@pytest.mark.parametrize("command", ["gpu list", "gpu info"])
@pytest.mark.parametrize(
    ("driver", "fault", "status"),
    [("580.142", "eperm", 4), ("470.82.01", "hang:gpu=1", 0), ("470.82.01", "asleep:gpu=1", 0)],
)
def test_a_container_keeps_its_numbering_when_the_driver_tells_less(
    rmtool, uuids, command, driver, fault, status
):
    line = f"{command} --fields=index,minor,uuid --deadline=1s"
    (row,) = rmtool.json(line, status, machine="container", driver=driver, faults=[fault]).rows
    assert (row["index"], row["minor"], row["uuid"]) == (0, 5, uuids[7])


def test_a_hung_gpu_of_the_host_costs_a_container_nothing(rmtool):
    line = "sample power -n 1 --all --deadline=1s"
    rows = rmtool.json(line, machine="container", faults=["hang:gpu=1"]).rows
    assert (rows[1]["state"], rows[7]["missing"]) == ("hung", {})


def test_there_is_no_falling_back_to_the_simulator(rmtool):
    if Path("/proc/driver/nvidia").exists() or Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has a driver")
    result = rmtool.on_host("gpu info")
    assert (result.status, result.out, len(result.messages)) == (9, "", 1)
