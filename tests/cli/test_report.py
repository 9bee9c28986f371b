# SPDX-License-Identifier: MIT
"""The five formats, each read back by a consumer that is not ours."""

import csv
import io
import json
import os
import pty
import random
import re
import subprocess
from dataclasses import dataclass

import pytest

from support.consumers import checked_metrics

TYPES = ["text", "unsigned", "signed", "bool", "mask", "handle", "list"]
UNITS = ["", "bytes", "mw", "mj", "mhz", "c", "percent", "kbps", "bytes_per_second", "ns", "us"]
ROLES = ["info", "key", "gauge", "counter"]
FROM_PAGE = 1
TIME = 1_700_000_000_123_456_789


@dataclass(frozen=True)
class Gap:
    reason: int


LOST = Gap(5)
FIELDS = {
    "index": ("unsigned", "", "key"),
    "name": ("text", "", "info"),
    "power_mw": ("unsigned", "mw", "gauge"),
    "energy_counter_mj": ("unsigned", "mj", "counter"),
    "mem_total_bytes": ("unsigned", "bytes", "info"),
    "temperature_c": ("signed", "c", "gauge"),
    "gpu_utilization_percent": ("unsigned", "percent", "gauge"),
    "sm_clock_mhz": ("unsigned", "mhz", "gauge"),
    "pcie_tx_kbps": ("unsigned", "kbps", "gauge"),
    "wait_ns": ("unsigned", "ns", "counter"),
    "sm_count": ("unsigned", "", "gauge"),
    "ecc": ("bool", "", "gauge"),
    "mask": ("mask", "", "gauge"),
    "reasons": ("list", "", "gauge"),
    "handle": ("handle", "", "info"),
}
HEALTHY = {
    "index": 0,
    "name": "NVIDIA H100",
    "power_mw": 71234,
    "energy_counter_mj": 2**53 + 1,
    "mem_total_bytes": 85520809984,
    "temperature_c": -5,
    "gpu_utilization_percent": 7,
    "sm_clock_mhz": 1980,
    "pcie_tx_kbps": 2048,
    "wait_ns": 1500,
    "sm_count": 132,
    "ecc": True,
    "mask": 5,
    "reasons": "gpu_idle,sw_power_cap",
    "handle": 0x1234,
}
GONE = dict.fromkeys(FIELDS, LOST) | {"index": 1}


def value_steps(name, value):
    if isinstance(value, Gap):
        return ["gap", name, value.reason]
    if isinstance(value, str | bytes):
        return ["text", name, value]
    return ["number", name, int(value), FROM_PAGE if name == "power_mw" else 0]


@pytest.fixture
def command(build):
    def spell(form, *batches, fields=FIELDS, show=None, flags=()):
        steps = ["format", form, *flags]
        for name, (kind, unit, role) in fields.items():
            steps += ["field", name, TYPES.index(kind), UNITS.index(unit), ROLES.index(role)]
        for name in show or fields:
            steps += ["show", list(fields).index(name)]
        for number, batch in enumerate(batches):
            for row in batch:
                steps += ["row", TIME + number * 10**9]
                for name, value in row.items():
                    steps += value_steps(name, value)
            steps.append("write")
        words = [step if isinstance(step, bytes) else str(step) for step in steps]
        return [build / "tests/programs/report-probe", *words]

    return spell


@pytest.fixture
def report(command):
    def run(*arguments, **options):
        environment = os.environ | {"TZ": "UTC-2"}
        return subprocess.check_output(command(*arguments, **options), env=environment).decode()

    return run


def read_csv(text):
    return list(csv.reader(io.StringIO(text, newline=""), strict=True))


def test_table_rounds_for_people(report):
    heading, healthy, gone = report("table", [HEALTHY, GONE]).splitlines()
    assert heading.split()[:5] == ["INDEX", "NAME", "POWER", "ENERGY_COUNTER", "MEM_TOTAL"]
    assert re.split(r"  +", healthy.strip()) == [
        *("0", "NVIDIA H100", "71.2 W", "9.0 TJ", "79.6 GiB", "-5 C", "7 %", "1980 MHz"),
        *("2.0 MiB/s", "1.5 us", "132", "yes", "0x5", "gpu_idle,sw_power_cap", "0x1234"),
    ]
    assert gone.split() == ["1"] + ["-"] * (len(FIELDS) - 1)


def test_table_counts_columns_not_bytes(report):
    rows = [{"index": 0, "name": "日本é"}, {"index": 1, "name": "abcdef"}]
    assert report("table", rows, show=["name", "index"]).splitlines() == [
        "NAME    INDEX",
        "日本é       0",
        "abcdef      1",
    ]


def test_vertical_table_has_a_block_for_each_row(report):
    text = report("table", [HEALTHY, GONE], show=["index", "power_mw"], flags=["vertical"])
    assert text == "index  0\npower  71.2 W\n\nindex  1\npower  -\n"


def test_table_stream_keeps_its_columns(report):
    batches = [
        [],
        [{"name": "a long name", "power_mw": 9000, "index": 0}],
        [{"name": "short", "power_mw": 700000, "index": 0}],
        [{"name": "short", "index": 0}],
    ]
    text = report("table", *batches, show=["name", "power_mw", "index"], flags=["stream"])
    assert text.splitlines() == [
        "TIME          NAME            POWER  INDEX",
        "00:13:21.123  a long name     9.0 W      0",
        "00:13:22.123  short         700.0 W      0",
        "00:13:23.123  short               -      0",
    ]


@pytest.mark.parametrize(
    ("variables", "coloured"),
    [({}, True), ({"NO_COLOR": ""}, True), ({"NO_COLOR": "1"}, False), ({"TERM": "dumb"}, False)],
)
def test_colour_on_a_terminal(command, report, variables, coloured):
    environment = os.environ | {"TERM": "xterm", "NO_COLOR": ""} | variables
    reader, terminal = pty.openpty()
    subprocess.run(command("table", [GONE]), stdout=terminal, env=environment, check=True)
    shown = ""
    while shown.count("\n") < 2:
        shown += os.read(reader, 4096).decode()
    os.close(reader)
    os.close(terminal)
    assert ("\033[" in shown) == coloured
    assert re.sub(r"\033\[\d*m|\r", "", shown) == report("table", [GONE])


def test_json_is_exact_and_explains_gaps(report):
    assert json.loads(report("json", [HEALTHY, GONE])) == {
        "schema": 1,
        "simulated": False,
        "rows": [
            HEALTHY
            | {"reasons": ["gpu_idle", "sw_power_cap"], "handle": "0x1234"}
            | {"missing": {}, "sources": {"power_mw": "page"}},
            dict.fromkeys(FIELDS)
            | {"index": 1, "missing": dict.fromkeys(list(FIELDS)[1:], "lost"), "sources": {}},
        ],
    }


def test_json_stream_has_one_row_a_line(report):
    text = report("json", [HEALTHY], [{}], show=["index"], flags=["stream", "simulated"])
    assert [json.loads(line) for line in text.splitlines()] == [
        {"time": "2023-11-14T22:13:20.123Z", "simulated": True, "index": 0, "missing": {}},
        {"time": "2023-11-14T22:13:21.123Z", "simulated": True, "index": None}
        | {"missing": {"index": "not_supported"}},
    ]


def test_no_rows(report):
    assert json.loads(report("json", [], flags=["simulated"])) == {
        "schema": 1,
        "simulated": True,
        "rows": [],
    }
    assert report("csv", [], show=["index", "name"]) == "index,name\n"
    assert report("prometheus", []) == report("influx", []) == ""


def test_csv_stream_has_one_heading_and_plain_numbers(report):
    show = ["temperature_c", "reasons", "handle", "handle"]
    assert read_csv(report("csv", [HEALTHY], [GONE], show=show, flags=["stream"])) == [
        ["time", "temperature_c", "reasons", "handle"],
        ["2023-11-14T22:13:20.123Z", "-5", "gpu_idle,sw_power_cap", "0x1234"],
        ["2023-11-14T22:13:21.123Z", "", "", ""],
    ]


def test_csv_keeps_a_row_that_is_one_gap(report):
    assert read_csv(report("csv", [GONE], show=["power_mw"])) == [["power_mw"], [""]]


def test_prometheus_uses_base_units_and_leaves_gaps_out(report):
    text = report("prometheus", [HEALTHY, GONE])
    gpu = {"gpu": "0"}
    assert checked_metrics(text) == [
        ("rmtool_gpu_info", gpu | {"name": "NVIDIA H100", "handle": "0x1234"}, 1),
        ("rmtool_gpu_info", {"gpu": "1"}, 1),
        ("rmtool_gpu_power_watts", gpu, 71.234),
        ("rmtool_gpu_energy_joules_total", gpu, 9007199254740.993),
        ("rmtool_gpu_mem_total_bytes", gpu, 85520809984),
        ("rmtool_gpu_temperature_celsius", gpu, -5),
        ("rmtool_gpu_utilization_ratio", gpu, 0.07),
        ("rmtool_gpu_sm_clock_hertz", gpu, 1.98e9),
        ("rmtool_gpu_pcie_tx_bytes_per_second", gpu, 2**21),
        ("rmtool_gpu_wait_seconds_total", gpu, 1.5e-6),
        ("rmtool_gpu_sm_count_value", gpu, 132),
        ("rmtool_gpu_ecc", gpu, 1),
        ("rmtool_gpu_mask", gpu, 5),
        ("rmtool_gpu_reasons", gpu | {"reasons": "gpu_idle"}, 1),
        ("rmtool_gpu_reasons", gpu | {"reasons": "sw_power_cap"}, 1),
    ]
    assert "# TYPE rmtool_gpu_energy_joules_total counter\n" in text


def test_prometheus_keeps_keys_and_never_repeats_a_series(report):
    rows = [{"index": 0, "power_mw": 0, "reasons": "a,a"}, {"index": 0, "power_mw": 70000}]
    text = report("prometheus", rows, show=["power_mw", "reasons", "power_mw"], flags=["simulated"])
    labels = {"gpu": "0", "simulated": "true"}
    assert checked_metrics(text) == [
        ("rmtool_gpu_power_watts", labels, 0),
        ("rmtool_gpu_power_watts", labels | {"duplicate": "1"}, 70),
        ("rmtool_gpu_reasons", labels | {"reasons": "a"}, 1),
    ]


def test_influx_stores_and_returns_the_values(report, influx):
    influx.write(report("influx", [HEALTHY, GONE], flags=["simulated"]))
    assert influx.query("SELECT * FROM rmtool_gpu") == [
        HEALTHY | {"time": TIME, "index": "0", "handle": "0x1234", "simulated": "true"}
    ]


def test_influx_keeps_rows_that_have_only_keys(report, influx):
    influx.write(report("influx", [HEALTHY, HEALTHY], show=["index"]))
    points = influx.query("SELECT * FROM rmtool_gpu")
    assert [(point["index"], point["info"]) for point in points] == [("0", 1), ("0", 1)]


def test_influx_leaves_out_what_would_turn_negative(report, influx):
    influx.write(report("influx", [{"index": 0, "wait_ns": 2**63, "sm_count": 2**63 - 1}]))
    assert influx.query("SELECT * FROM rmtool_gpu") == [
        {"time": TIME, "index": "0", "sm_count": 2**63 - 1}
    ]


ODD_FIELDS = {
    "index": ("unsigned", "", "key"),
    "label": ("text", "", "key"),
    "name": ("text", "", "info"),
    "after": ("unsigned", "", "gauge"),
}
ODD_PIECES = [
    *(bytes([byte]) for byte in b"\"',;=+-@ \\\n\r\t\033\x7f#{}nx%a"),
    *(b"\xff", b"\xc3", b"\x80", b"\xed\xa0\x80", b"\xc0\xaf", b"\033[2J", b"\\n", b'\\"'),
    *(text.encode() for text in ("é", "日", "🙂", "\x9b", "\u2028", "\u202e")),
]
CONTROLS = "[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]"


@pytest.fixture(params=range(2))
def odd_rows(request):
    dice = random.Random(request.param)
    texts = [b"", *ODD_PIECES]
    texts += [b"".join(dice.choices(ODD_PIECES, k=dice.randint(2, 9))) for _ in range(400)]
    texts.append(b"".join(dice.choices(ODD_PIECES, k=2000)))
    return [{"index": i, "label": text, "name": text, "after": 1} for i, text in enumerate(texts)]


def spelled(raw, kept=""):
    """Invalid UTF-8, and control characters that the format cannot hold, read as \\xNN."""

    def spell(match):
        return match[0] if match[0] in kept else "".join(f"\\x{b:02x}" for b in match[0].encode())

    return re.sub(CONTROLS, spell, raw.decode(errors="backslashreplace"))


def test_odd_text_in_a_table(report, odd_rows):
    text = report("table", odd_rows, fields=ODD_FIELDS, show=["after", "name"])
    names = [line[len("AFTER  ") :].rstrip(" ") for line in text.splitlines()[1:]]
    assert names == [spelled(row["name"]).rstrip(" ") for row in odd_rows]


def test_odd_text_in_json(report, odd_rows):
    text = report("json", odd_rows, fields=ODD_FIELDS, flags=["stream"])
    assert set(re.findall(CONTROLS, text)) == {"\n"}
    names = [json.loads(line)["name"] for line in text.splitlines()]
    assert names == [row["name"].decode(errors="backslashreplace") for row in odd_rows]


def test_odd_text_in_csv(report, odd_rows):
    records = read_csv(report("csv", odd_rows, fields=ODD_FIELDS))[1:]
    for row, record in zip(odd_rows, records, strict=True):
        text = spelled(row["name"], kept="\n\r\t")
        text = "'" + text if text.startswith(tuple("=+-@\t\r")) else text
        assert record == [str(row["index"]), text, text, "1"]


def test_odd_text_in_prometheus(report, odd_rows):
    series = checked_metrics(report("prometheus", odd_rows, fields=ODD_FIELDS))
    described = [labels for name, labels, _ in series if name == "rmtool_gpu_info"]
    for row, labels in zip(odd_rows, described, strict=True):
        assert labels.get("name", "") == labels.get("label", "") == spelled(row["name"], "\n")


def test_odd_text_in_influx(report, odd_rows, influx):
    text = report("influx", odd_rows, fields=ODD_FIELDS)
    assert len(text.splitlines()) == len(odd_rows)
    influx.write(text)
    points = sorted(influx.query("SELECT * FROM rmtool_gpu"), key=lambda point: int(point["index"]))
    for row, point in zip(odd_rows, points, strict=True):
        assert (point["name"], point["after"]) == (spelled(row["name"]), 1)
        assert (point["label"] or "") == spelled(row["label"].replace(b"\\", b"\\x5c"))


def test_keys_that_are_spelled_alike_stay_apart(report):
    rows = [{"label": b"\xff", "after": 1}, {"label": b"\\xff", "after": 2}]
    series = checked_metrics(report("prometheus", rows, fields=ODD_FIELDS, show=["after"]))
    assert [value for _, _, value in series] == [1, 2]
