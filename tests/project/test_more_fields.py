# SPDX-License-Identifier: MIT
"""A copy of the project with 200 more fields, made by editing only the enum and the field table."""

import re
import shutil
import subprocess
from contextlib import closing

import pytest

from support.consumers import program
from support.live_run import LiveRun
from support.paths import ROOT
from support.receiver import Receiver
from support.running import Rmtool, wait_until
from support.served import Served

pytestmark = [pytest.mark.slow, pytest.mark.as_shipped]

NAMES = [f"added_{n}_mhz" for n in range(200)]
LAST = NAMES[-1]
SERVER = "src/programs/serve/rmtool-serve", "src/programs/serve/push/rmtool-push.so"
LEFT_OUT = "top", "fleet", "disk", "simulator", "manuals"


def next_position(table, attribute, others=""):
    return 1 + max(map(int, re.findall(rf"(?:{attribute}\(|\t\[)(\d+)", table + others)))


def add_fields(folder):
    """Each reads the memory clock. The last also has all the names that a field can have."""
    header, table = folder / "include/rmtool.h", folder / "src/lib/telemetry/field_table.h"
    end = "\tRMT_FIELD_COUNT "
    enumerators = "".join(f"\tRMT_{name.upper()},\n" for name in NAMES)
    header.write_text(header.read_text().replace(end, enumerators + end))

    text, otlp = table.read_text(), (folder / "src/programs/serve/push/otlp.c").read_text()
    outside_names = (
        f'SMI("clocks.added", "MHz", NUMBER) '
        f'DCGM({next_position(text, "DCGM")}, "ADDED", GAUGE, "A") '
        f'OTLP({next_position(text, "OTLP", otlp)}, "hw.added", "A", "MHz", GAUGE, 0)'
    )
    entries = "".join(
        f'READING({name.upper()}, "{name}", TICK, UNSIGNED, MEGAHERTZ, GAUGE, CLOCKS, NULL, "A", '
        f"FROM_NVML(read_clock, NVML_MEMORY_CLOCK) {outside_names if name == LAST else ''})\n"
        for name in NAMES
    )
    end = "/* clang-format on */"
    table.write_text(text.replace(end, entries + end))


@pytest.fixture(scope="module")
def folder(build, tmp_path_factory):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("the plain run covers it")
    folder = tmp_path_factory.mktemp("more-fields")
    for name in "abi", "bench", "deploy", "examples", "include", "sim", "src", "tests", "tools":
        shutil.copytree(ROOT / name, folder / name)
    for path in ROOT.glob("meson*"):
        shutil.copy(path, folder)
    add_fields(folder)
    options = ["-Dwerror=true", "-Dbuildtype=plain", *(f"-D{name}=disabled" for name in LEFT_OUT)]
    subprocess.run([program("meson"), "setup", *options, folder / "build", folder], check=True)
    targets = ["rmtool", "example-watch", *(path for path in SERVER if (build / path).exists())]
    subprocess.run([program("ninja"), "-C", folder / "build", *targets], check=True)
    return folder


@pytest.fixture(scope="module")
def grown(rmtool, folder):
    """It runs on the simulator of the usual build."""
    grown = Rmtool(folder / "build")
    grown.sim_run = rmtool.sim_run
    return grown


@pytest.mark.parametrize("line", ["gpu info", "sample all --count=1 --fields=all"])
def test_a_row_has_them_all(grown, line):
    (row,) = grown.json(f"{line} -d 0").rows
    assert {row[name] for name in NAMES} == {row["mem_clock_mhz"]} != {None}


def test_smi_knows_the_new_name(grown):
    result = grown("smi -i 0 --query-gpu=clocks.added,clocks.mem --format=csv,noheader")
    assert re.fullmatch(r"(\d+ MHz), \1\n", result.out)


def test_a_client_of_todays_header_works_with_the_larger_library(rmtool, folder):
    library = next(folder.glob("build/src/**/librmtool.so.1"))
    client = folder / "client"
    source = ROOT / "tests/compatibility/client.c"
    command = [program("cc"), f"-I{ROOT}/include", source, "-o", client, library]
    subprocess.run([*command, f"-Wl,-rpath,{library.parent}"], check=True)
    summary, *readings = rmtool.program([client]).rows
    assert len(readings) == 4
    for reading in readings:
        assert (reading["overwritten"], len(reading["fields"])) == (0, summary["names"])
        assert reading["fields"][0][0] > 0


def test_the_server_offers_them_everywhere(grown, folder):
    if not all((folder / "build" / path).exists() for path in SERVER):
        pytest.skip("built without the server's pushing")
    with Receiver() as otlp, Receiver() as influx, closing(LiveRun(grown, folder)) as run:
        pushes = f"--otlp={otlp.url} --influx={influx.url}/write?db=a --push-interval=100ms"
        server = Served(run, f"-d 0 --dcgm-names {pushes}")
        server.until(lambda metrics: metrics.find("rmtool_gpu_added_199_hertz"))
        assert server.metrics().value("DCGM_FI_ADDED") > 0
        (row,) = server.request("/v1/gpu/info?device=0").json["rows"]
        assert {row[name] for name in NAMES} == {row["mem_clock_mhz"]} != {None}
        wait_until(lambda: otlp.posts and b"hw.added" in otlp.posts[-1].body)
        wait_until(lambda: influx.posts and f"{LAST}=".encode() in influx.posts[-1].body)
