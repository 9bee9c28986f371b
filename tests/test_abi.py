# SPDX-License-Identifier: MIT
"""abi/ against the full extraction, and the script that turns it into C."""

import json
import subprocess
import sys

import pytest
import table_files
import tables
from conftest import ROOT

DRIVERS = {facts["tag"]: facts for facts in table_files.load()}
TOY = ROOT / "tests/unit/toy_abi"


def test_facts_are_those_of_an_independent_extraction(shared):
    """That extraction compiled the headers. It lacks the locks."""
    paths = list((shared / "rm-abi").glob("*.json"))
    assert len(paths) == 9
    for path in paths:
        ours, full = DRIVERS[path.stem], json.loads(path.read_text())
        for section in table_files.FACT_SECTIONS:
            assert ours[section], section
            for name, fact in ours[section].items():
                if name == "NV2080_CTRL_LINKS_PER_MASK_INDEX":
                    continue  # That extraction leaves it out.
                original = full[section][name]
                if isinstance(fact, dict):
                    original = {key: (fact if "_lock" in key else original)[key] for key in fact}
                assert fact == original, (path.stem, name)


@pytest.mark.parametrize("tag", DRIVERS)
def test_members_fit_their_structs_and_controls(tag):
    (facts,) = table_files.add_extras([DRIVERS[tag]])
    for name, layout in facts["structs"].items():
        for member, offset, size, element, *_ in layout["fields"]:
            assert offset + size <= layout["size"], (name, member)
            nested = facts["aliases"].get(element, element)
            assert element in tables.SCALAR_KINDS or nested in facts["structs"], (name, member)
    for name, control in facts["controls"].items():
        layout = facts["structs"].get(facts["aliases"].get(control["params"], control["params"]))
        if layout and "size" in control:
            assert control["size"] == layout["size"], name


def test_extra_facts_name_their_header_and_contradict_nothing():
    for path in (ROOT / "abi/extra").glob("*.json"):
        for group in json.loads(path.read_text()):
            assert group["header"], path
            for facts in DRIVERS.values():
                if table_files.group_holds_for(group, facts):
                    for name, value in group.get("constants", {}).items():
                        assert facts["constants"].get(name, value) == value, (path, name)


def test_extra_facts_hold_for_their_branches_and_never_overrule(tmp_path):
    extra = tmp_path / "extra/more.json"
    extra.parent.mkdir()
    groups = [
        {"from": 200, "constants": {"LATE": 1, "COLOUR": 0}},
        {"to": 100, "constants": {"EARLY": 2}},
    ]
    extra.write_text(json.dumps(groups))
    drivers = table_files.add_extras(table_files.load(TOY), tmp_path)
    old, new, _ = (facts["constants"] for facts in drivers)
    assert (old.get("EARLY"), old.get("LATE")) == (2, None)
    assert (new.get("EARLY"), new.get("LATE"), new["COLOUR"]) == (None, 1, 9)


def generate(folder, code):
    (folder / "user.c").write_text(code)
    output = folder / "tables.out"
    arguments = ["--abi", TOY, "--used-by", folder, "--symbol", "tables", "--output", output]
    command = [sys.executable, ROOT / "tools/abi/tables.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True), output


def test_only_the_facts_that_code_names_are_kept(tmp_path):
    result, output = generate(tmp_path, 'f("COLOUR_*", "CONTROL");')
    assert result.returncode == 0
    source = output.read_text()
    for kept in ("COLOUR_RED", "COLOUR_GREEN", "CONTROL", "PARAMS", "PAIR", "CLASS"):
        assert f'"{kept}\\0"' in source
    for dropped in ("COLOUR", "MINUS_ONE", "MIDDLE", "ESCAPE"):
        assert f'"{dropped}\\0"' not in source


def test_a_misspelt_driver_name_stops_the_build(tmp_path):
    result, output = generate(tmp_path, 'f("NV2080_CTRL_CMD_TYPO");')
    assert result.returncode == 1
    assert "no driver in abi/ knows NV2080_CTRL_CMD_TYPO" in result.stderr
    assert not output.exists()


def test_unchanged_tables_are_not_rewritten(tmp_path):
    _, output = generate(tmp_path, 'f("CONTROL");')
    written = output.stat().st_mtime_ns
    generate(tmp_path, 'g("CONTROL");')
    assert output.stat().st_mtime_ns == written
