# SPDX-License-Identifier: MIT
"""Wrong command lines and machine files, and odd bytes in what the driver reports."""

import csv
import io
import re
import sys

import pytest

from support.consumers import checked_metrics

# A command line, and what its one line of error must hold.
WRONG = {
    "gpus list": "gpu",
    "gpu": "list",
    "gpu lsit": "gpu list",
    "smi --query-gpu=name --format=csv,": "--format",
    "gpu list extra": "extra",
    "--format=json gpu list": "--format",
    "gpu list --fromat=json": "--format",
    "gpu list -format=json": "--format",
    "gpu list -x": "-x",
    "gpu list --format": "needs a value",
    "gpu list --format --all": "needs a value",
    "gpu list --format=jsno": "json",
    "gpu list --format=json --format=csv": "twice",
    "gpu list --all=yes": "no value",
    "gpu list --fields=": "--fields",
    "gpu list --fields=name,,uuid": "empty",
    "gpu list --fields=power_mw": "power_mw",
    "gpu info --fields=power_w": "power_mw",
    "gpu info --source=nvlm": "nvml",
    "gpu info --interval=1s": "--interval",
    **{
        f"gpu info --device={text}": "--device"
        for text in ("", "-1", "0,", ",", "0,,1", "gpu", "GPU-", "1.5", "65:00.8", "0:100:0.0")
    },
    "gpu info -d " + "a" * 500: "--device",
    "gpu info -d " + "0," * 40 + "0": "32",
    **{
        f"sample all --interval={text}": "--interval"
        for text in ("", "0", "0s", "-1s", "fast", "1x", "1us", "1e3", "nan", "1s1", "9" * 30)
    },
    **{
        f"sample all --count={text}": "--count"
        for text in ("", "0", "-1", "1.5", "ten", "0x", "18446744073709551616")
    },
    "gpu info --deadline=0": "--deadline",
    "gpu info --start-deadline=soon": "--start-deadline",
    "engine info -e grr": "gr",
    "engine info -e ce-1": "--engine",
    "engine info --register=2": "multiple of 4",
    "engine info --register=0x100000000": "--register",
    "gpu info -d 'a\nb\033[2J'": "--device",
    "gpu info '--a\nb\033[2J'": "--",
    "gpu 'a\nb\udcff'": "unknown command",
}


def assert_refused(result, words, status=2):
    assert (result.status, result.out) == (status, "")
    assert re.fullmatch("rmtool: [^\0-\x1f]{1,300}\n", result.err)
    assert words in result.err


@pytest.mark.parametrize(("line", "words"), WRONG.items(), ids=[ascii(k[:40]) for k in WRONG])
def test_a_wrong_line_is_refused_before_anything_is_touched(rmtool, line, words):
    result = rmtool(line)
    assert_refused(result, words)
    assert (result.stats["ioctls"], result.stats["nvml_calls"]) == (0, 0)


def test_an_ambiguous_uuid_is_not_guessed(rmtool):
    result = rmtool("gpu info -d GPU-f")
    assert_refused(result, "2 GPUs")
    assert result.stats["gpu_opens"] == 0


@pytest.mark.parametrize("interval", ["20", "20ms", "0.02s", "0x14"])
def test_ways_to_write_a_time(rmtool, interval):
    result = rmtool(f"gpu list -d 0 --deadline {interval}", faults=["hang:gpu=0"])
    assert (result.status, "within 20 ms" in result.err) == (15, True)


@pytest.mark.parametrize(
    "content",
    [b"", b"\0\xff" * 99, b"GPU 0: NVIDIA H100", b"<nvidia_smi_log><gpu id='0:1:0.0'>", b"<html/>"],
    ids=["empty", "binary", "text", "cut", "other"],
)
def test_a_wrong_machine_file_runs_nothing(rmtool, tmp_path, content):
    (tmp_path / "smi.xml").write_bytes(content)
    assert_refused(rmtool.shell("echo ran", machine=tmp_path / "smi.xml"), "smi.xml")


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ({"machine": "h100x8"}, "h100-x8"),
        ({"driver": "new"}, "new"),
        ({"faults": ["lsot:gpu=1"]}, "lost"),
    ],
)
def test_a_wrong_run_runs_nothing(rmtool, setting, words):
    assert_refused(rmtool.shell("echo ran", **setting), words)


# Odd bytes in a GPU's name

NAMES = [
    'a "b", c',
    "=SUM(A1)",
    "x y=1,z\\",
    "a\\nb}{",
    "two\nlines\tand\rmore",
    "é日\x9b2J\u202ex",
    "@",
]
PLACEHOLDER = "the name to replace"
# XML cannot hold these, so they are written into the running machine.
RAW_NAME = b"\033[2J\xff\xc3 \x7f end".ljust(len(PLACEHOLDER), b".")
UNSAFE = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202e]")


def spelled(name, kept=""):
    """Control characters read as \\xNN."""
    return re.sub(
        "[\0-\x1f\x7f-\x9f\u202e]",
        lambda m: m[0] if m[0] in kept else "".join(f"\\x{b:02x}" for b in m[0].encode()),
        name,
    )


@pytest.fixture(scope="module")
def odd_machine(tmp_path_factory):
    gpus = "".join(
        f'<gpu id="0:{bus}:0.0"><product_name>{"".join(f"&#{ord(c)};" for c in name)}'
        "</product_name><temperature><gpu_temp>40 C</gpu_temp></temperature></gpu>"
        for bus, name in enumerate([*NAMES, PLACEHOLDER], 1)
    )
    path = tmp_path_factory.mktemp("odd") / "smi.xml"
    path.write_text(
        f"<nvidia_smi_log><driver_version>580.142</driver_version>{gpus}</nvidia_smi_log>"
    )
    return path


RENAME = f"""
import os, pathlib, sys
for path in pathlib.Path(os.environ["XDG_RUNTIME_DIR"]).parent.rglob("*"):
    if path.name in ("machine", "information"):
        path.chmod(0o644)
        with path.open("r+b") as file:
            if (place := file.read().find({PLACEHOLDER.encode()!r})) >= 0:
                file.seek(place)
                file.write({RAW_NAME!r})
os.execvp("rmtool", ["rmtool", *sys.argv[1:]])
"""


@pytest.mark.parametrize("command", ["gpu info", "gpu info --source=nvml", "gpu list"])
@pytest.mark.parametrize("form", ["json", "csv", "table", "prometheus", "influx"])
def test_odd_names_stay_plain_text(rmtool, odd_machine, request, command, form):
    line = f"{command} --fields=index,name,state --format={form}"
    result = rmtool.program(
        [sys.executable, "-I", "-c", RENAME, *line.split()], machine=odd_machine
    )
    assert (result.status, result.messages) == (0, [])
    assert not UNSAFE.search(result.out.replace("\r", "") if form == "csv" else result.out)

    names = [*NAMES, RAW_NAME.decode(errors="backslashreplace")]
    # procfs has one line for the name.
    if command == "gpu list":
        names = [name.partition("\n")[0] for name in names]
    if form == "json":
        assert [row["name"] for row in result.rows] == names
    elif form == "csv":
        cells = [row["name"] for row in csv.DictReader(io.StringIO(result.out, newline=""))]
        assert cells == ["'" * (name[0] in "=@") + spelled(name, "\n\r\t") for name in names]
    elif form == "table":
        lines = [text for text in result.out.split("\n") if command == "gpu list" or "name" in text]
        for name, text in zip(names, lines[command == "gpu list" :], strict=False):
            assert spelled(name) in text
        assert len(lines) >= len(names)
    elif form == "prometheus":
        shown = [labels["name"] for _, labels, _ in checked_metrics(result.out) if "name" in labels]
        assert shown == [spelled(name, "\n") for name in names]
    else:
        influx = request.getfixturevalue("influx")
        influx.write(result.out)
        points = sorted(influx.query("SELECT * FROM rmtool_gpu"), key=lambda point: point["index"])
        assert [point["name"] for point in points] == list(map(spelled, names))


def test_a_killed_command_leaves_no_half_written_file(rmtool, tmp_path):
    (tmp_path / "old.rmrec").write_text("kept")
    rmtool.on_host(["record", "-o", f"{tmp_path}/old.rmrec", "--", "sh", "-c", "kill -9 $PPID"])
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"old.rmrec": "kept"}
