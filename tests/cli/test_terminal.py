# SPDX-License-Identifier: MIT
"""What a person at a terminal gets: tables that fit, help by task, and help with typos."""

import re

import pytest

SICK = ["lost:gpu=2", "xid:gpu=3,code=119"]


def words_in(lines):
    """Leaves out times, which differ between two runs."""
    return set(re.findall(r"[^\s,]+", re.sub(r"\d+-\d+-\d+T[\d:]+Z", "", "\n".join(lines))))


@pytest.mark.parametrize("width", [80, 60, 132])
@pytest.mark.parametrize("line", ["gpu topology", "gpu list", "process list", "health --checks"])
def test_a_table_fits_and_loses_nothing(rmtool, line, width):
    machine = {"faults": ["steady", "lost:gpu=2"]}
    shown = rmtool.on_terminal(line, width, **machine)
    assert max(map(len, shown)) <= width
    assert words_in(shown) == words_in(rmtool(line, **machine).out.splitlines())


def test_a_pipe_gets_each_row_on_one_line(rmtool):
    rmtool.environment["COLUMNS"] = "40"
    assert len(rmtool("gpu topology").out.splitlines()) == 1 + 8 + 8


def test_a_further_table_repeats_the_keys_and_skips_empty_rows(rmtool):
    shown = rmtool.on_terminal("health", 80, faults=SICK)
    further = "\n".join(shown[shown.index("") + 1 :])
    assert re.match(r"SCOPE +GPU +PCI_ADDRESS .*EVIDENCE", further)
    assert re.search(r"^gpu +3 +0000:5d:00.0 .*Xid 119", further, re.M)
    assert "fallen off the bus" in " ".join(further.split())


def test_a_stream_keeps_one_line_a_sample_unless_its_columns_were_chosen(rmtool):
    note, heading, *rows = rmtool.on_terminal("sample all -d0 -n2 --interval=10ms", 80)
    assert re.match(r"Columns left out: \d+\.", note)
    assert (len(rows), len(heading) <= 80) == (2, True)
    assert {"GPU-UTIL", "POWER", "TEMP", "MEM-USED"} <= set(heading.split())
    chosen = rmtool.on_terminal("sample all -d0 -n1 --fields=index,uuid,name,power_mw", 80)
    assert {"UUID", "NAME", "POWER"} <= words_in(chosen)


def test_a_block_wraps_long_text(rmtool):
    shown = rmtool.on_terminal("xid explain 79", 50)
    assert max(map(len, shown)) <= 50
    assert " ".join(shown).split() == rmtool("xid explain 79").out.split()


@pytest.mark.parametrize("width", [1, 13])
def test_a_tiny_terminal_still_gets_every_value(rmtool, width):
    shown = rmtool.on_terminal("gpu list -d0", width)
    assert words_in(shown) == words_in(rmtool("gpu list -d0").out.splitlines())


@pytest.mark.parametrize("line", ["gpu info -d0", "health"])
def test_no_line_of_a_table_ends_in_a_space(rmtool, line):
    assert re.findall(r".* $", rmtool(line).out, re.M) == []


@pytest.mark.parametrize("line", ["--help", "gpu --help", "gpu info --help"])
def test_help_fits_the_terminal(rmtool, line):
    shown = rmtool.on_terminal(line, 80)
    assert max(map(len, shown)) <= 80
    assert words_in(shown) == words_in(rmtool.on_host(line).out.splitlines())


def test_help_has_each_command_under_one_task_and_everyday_ones_first(rmtool):
    text = rmtool.on_host("--help").out
    tasks = re.findall(r"^(\w.*):\n((?:  .*\n)*)", text, re.M)
    listed = [re.findall(r"^  (\S+(?: \S+)*)  ", lines, re.M) for _, lines in tasks]
    assert {"top", "health", "gpu info", "smi"} <= set(listed[0])
    assert all(listed)
    names = [name for task in listed for name in task]
    assert len(names) == len(set(names))


@pytest.mark.parametrize(
    ("line", "suggestion"),
    [
        ("helth", "health"),
        ("gpu lsit", "gpu list"),
        ("gpu info --devcie=0", "--device"),
        ("gpu info --fields=temperatur_c", "temperature_c"),
        ("gpu list --format=jsno", "json"),
        ("smi --query-gpu=memory.usd", "memory.used"),
        ("smi -pll 300", "-pl"),
        ("smi -query", "--query"),
        ("frobnicate", None),
        ("ls", None),
        ("gpu explode", None),
        ("gpu info --colour", None),
        ("gpu info --fields=banana", None),
        ("gpu list --format=yaml", None),
        ("smi --query-gpu=banana", None),
        ("selftest --check=banana", None),
    ],
)
def test_a_name_is_suggested_only_if_it_is_near(rmtool, line, suggestion):
    result = rmtool.on_host(line)
    found = re.search(r"did you mean (.*)\?", result.err)
    assert (result.status, found and found[1]) == (2, suggestion)
    assert "(null)" not in result.err
