# SPDX-License-Identifier: MIT
"""Programs that were written or built for another release of rmtool.h, with today's library."""

import re
import subprocess

import pytest

from support.consumers import program
from support.paths import ROOT

RELEASE = "3c2bedf"
HEADER = (ROOT / "include/rmtool.h").read_text()
FIELDS = re.findall(r"(RMT_\w+),", re.search(r"enum rmt_field {(.*?)}", HEADER, re.S)[1])
CLIENT = ROOT / "tests/compatibility/client.c"
STRICT = ["-Wall", "-Wextra", "-Wconversion", "-pedantic", "-Werror"]


def released(path):
    command = [program("git"), "-C", ROOT, "show", f"{RELEASE}:{path}"]
    result = subprocess.run(command, text=True, capture_output=True)
    if result.returncode:
        pytest.skip("needs the repository's history")
    return result.stdout


@pytest.fixture(scope="module")
def run(rmtool, build, tmp_path_factory):
    """Builds a program with this text as its rmtool.h, and runs it with today's library."""
    library = build / "src/lib/api/librmtool.so"
    flags = [library, f"-Wl,-rpath,{library.parent}"]
    if b"libasan" in library.read_bytes():
        flags.append("-fsanitize=address,undefined")

    def run(source, header=HEADER):
        folder = tmp_path_factory.mktemp("client")
        (folder / "rmtool.h").write_text(header)
        command = [program("cc"), *STRICT, f"-I{folder}", source, "-o", folder / "client", *flags]
        subprocess.run(command, check=True)
        result = rmtool.program([folder / "client"], faults=["steady"])
        assert result.status == 0, result.err
        return result

    return run


@pytest.mark.parametrize(
    ("name", "says"), [("watch", "GPU 7 ok power_mw="), ("copy", "copied by the GPU")]
)
def test_the_released_examples_compile_without_a_warning_and_run(run, tmp_path, name, says):
    source = tmp_path / f"{name}.c"
    source.write_text(released(f"examples/{name}.c"))
    assert says in run(source).out


@pytest.mark.parametrize("language", ["-xc -std=c99", "-xc -std=c17", "-xc++ -std=c++11"])
@pytest.mark.parametrize("is_released", [True, False])
def test_the_client_suits_the_released_header_and_todays(tmp_path, language, is_released):
    (tmp_path / "rmtool.h").write_text(released("include/rmtool.h") if is_released else HEADER)
    compiler = program("c++" if "++" in language else "cc")
    command = [compiler, *STRICT, *language.split(), f"-I{tmp_path}", "-fsyntax-only", CLIENT]
    subprocess.run(command, check=True)


def older_header(count):
    """It has only the first fields, and room for two GPUs."""
    text = re.sub(rf"\t{FIELDS[count]},.*?(?=\tRMT_FIELD_COUNT)", "", HEADER, flags=re.S)
    return text.replace("RMT_MAX_GPUS 32", "RMT_MAX_GPUS 2")


def later_header(count):
    more = "".join(f"\tRMT_LATER_{n},\n" for n in range(len(FIELDS), count))
    return HEADER.replace("\tRMT_FIELD_COUNT ", f"{more}\tRMT_FIELD_COUNT ")


def comparable(reading):
    """Counters and traffic move on between two runs."""
    moving = re.compile("ENERGY|KBPS|TIME_US")
    return [
        value[1:] if moving.search(name) and isinstance(value, list) else value
        for name, value in zip(FIELDS, reading["fields"], strict=False)
    ]


@pytest.mark.parametrize("count", [20, len(FIELDS) + 200])
def test_a_program_built_with_fewer_or_more_fields_gets_those_that_both_sides_know(run, count):
    is_older = count < len(FIELDS)
    common = min(count, len(FIELDS))
    _, *expected, _ = run(CLIENT).rows
    summary, *readings, own = run(CLIENT, (older_header if is_older else later_header)(count)).rows

    assert summary == {"gpus": 2 if is_older else 8, "names": common}
    for reading, todays in zip(readings, expected, strict=True):
        assert reading["fields"][FIELDS.index("RMT_TEMPERATURE_C")][0] > 0
        assert comparable(reading) == comparable(todays)[:common]
    for reading in *readings, own:
        assert reading["overwritten"] == 0
        assert reading["fields"][common:] == ["no_source"] * (count - common)
    assert own["fields"][FIELDS.index("RMT_POWER_MW")] == [222, "caller", 1]
    assert own["fields"][FIELDS.index("RMT_TEMPERATURE_C")] == [-5, "caller", 1]
    assert own["fields"][-1] == ([1, "caller", 1] if is_older else "no_source")


def test_a_program_with_a_larger_struct_for_its_sources_keeps_them_apart(run, tmp_path):
    end = "struct rmt_reading *reading);\n\tvoid *context;\n"
    assert HEADER.count(end) == 1
    source = tmp_path / "client.c"
    source.write_text(re.sub(r"(&powers\[\d\])", r"\1, 0", CLIENT.read_text()))
    own = run(source, HEADER.replace(end, f"{end}\tint later;\n")).rows[-1]
    assert own["fields"][FIELDS.index("RMT_POWER_MW")] == [222, "caller", 1]
