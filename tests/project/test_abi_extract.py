# SPDX-License-Identifier: MIT
"""tools/abi/extract.py, on a made-up driver."""

import json
import random
import re
import subprocess
import sys

import c_text
import pytest
import table_files
from cut import cut
from source_tree import SourceError, SourceTree

from support import toy_driver as toy
from support.paths import ROOT

pytest.importorskip("clang")
import classes
import controls
import escapes
import extraction


@pytest.fixture(scope="module")
def full(tmp_path_factory):
    return extraction.extract(SourceTree(toy.write(tmp_path_factory.mktemp("driver"))))


@pytest.fixture
def into(tmp_path):
    (tmp_path / "abi").mkdir()
    return tmp_path / "abi"


def run(*arguments):
    command = [sys.executable, ROOT / "tools/abi/extract.py", *arguments]
    return subprocess.run(command, capture_output=True, text=True)


def add(into, version, *options, edits=()):
    tree = toy.write(into.parent / version, [("version.mk", "700.10.02", version), *edits])
    return run(tree, "--into", into, *options)


def stored(into, version):
    return json.loads((into / f"{version}.json").read_text())


def test_members_have_the_places_that_the_c_abi_gives_them(full):
    assert full["structs"]["READ_PARAMS"] == {
        "size": 48,
        "align": 16,
        "fields": [
            ["on", 0, 1, "bool8"],
            ["far", 16, 4, "u32"],
            ["grid", 20, 12, "u16", [2, 3]],
            ["mode", 32, 4, "u32"],
            ["named", 36, 8, "READ_PARAMS.named"],
            ["_anon5", 44, 4, "READ_PARAMS._anon5"],
        ],
    }
    assert full["structs"]["READ_PARAMS.named"] == {
        "size": 8,
        "align": 4,
        "union": True,
        "fields": [["name", 0, 5, "char", 5], ["level", 0, 4, "f32"]],
    }
    assert full["structs"]["LONG_CALL"]["fields"][1] == ["buffer", 8, 8, "p64"]


def test_the_page_is_laid_out_though_no_call_takes_it(full):
    assert full["structs"]["NV00DE_SHARED_DATA"]["fields"][1] == [
        *("sections", 8, 32, "RUSD_SECTION", 2)
    ]
    assert full["structs"]["RUSD_SECTION"]["fields"][1] == ["heat", 8, 4, "temp24_8"]


def test_second_names_of_types_are_aliases(full):
    assert full["aliases"] == {
        "NvHandle": "handle",
        "NvU32": "u32",
        "OLD_LAMP_PARAMS": "LAMP_PARAMS",
        "OTHER_NAME": "READ_PARAMS",
    }


def test_macros_are_sorted_into_numbers_bit_fields_and_capabilities(full):
    assert full["constants"] == {
        "PLAIN": 7,
        "DERIVED": 42,
        "BELOW_ZERO": -3,
        "ALL_ONES": 2**64 - 1,
        "LETTER": 65,
        "RUSD_FIRST": 0,
        "RUSD_SECOND": 1,
        "DIM": 0,
        "BRIGHT": 5,
    }
    assert full["bitfields"] == {"FIELD": [11, 4], "SAME_FIELD": [11, 4]}
    assert full["caps"] == {"CAPABILITY": [2, 16]}
    assert full["status"] == {"NV_OK": 0, "NV_ERR_DARK": 42}


def test_escapes_are_read_from_their_handlers(full):
    def handled(number, params, node, size, **more):
        return {"nr": number, "handled": True, "params": params, "fd": node, "size": size} | more

    assert full["escapes"] == {
        "NV_ESC_LIST": handled(201, "NvU32", "gpu", 4, array=True),
        "NV_ESC_EARLY": handled(202, "SHORT_CALL", "any", 4),
        "NV_ESC_EVENT": handled(40, "SHORT_CALL", "any", 4),
        "NV_ESC_RM_CONTROL": handled(42, "LONG_CALL", "ctl", 16, alt_params="SHORT_CALL"),
        "NV_ESC_NEVER": {"nr": 43, "handled": False},
    }


def test_classes_are_read_from_the_resource_list(full):
    assert full["classes"]["LAMP"] == {
        "id": 0x2080,
        "impl": "Lamp",
        "multi": True,
        "parents": ["Client", "Probe"],
        "params": "OLD_LAMP_PARAMS",
        "params_required": True,
        "size": 2,
        "priv": "user",
        "gsp": True,
        "alloc_locks": "all",
        "free_locks": "device",
    }
    assert full["classes"]["PROBE"] == {
        "id": 0x50,
        "impl": "Probe",
        "multi": False,
        "parents": "any",
        "params": None,
        "priv": "admin",
        "gsp": False,
        "rights": ["RS_ACCESS_NICE"],
        "debug_build_only": True,
        "alloc_locks": "none",
        "free_locks": "none",
    }
    client = full["classes"]["CLIENT"]
    assert [client[key] for key in ("priv", "alloc_locks", "free_locks")] == [
        *("unflagged", "all", "all")
    ]
    assert full["other_class_names"] == {"OLD_LAMP": 0x2080}


def test_controls_join_their_names_with_their_exported_methods(full):
    found = full["controls"]
    assert found["NV2080_SWITCH"] == {
        "id": 0x20800103,
        "params": None,
        "size": 0,
        "exported": True,
        "flags": 0x302,
        "priv": "admin",
        "gsp": False,
        "on": ["Lamp"],
        "rights": 2,
        "admin_if_no_rights": True,
        "test_only": True,
    }
    assert found["NV2080_READ"] == {
        "id": 0x20800101,
        "params": "SHORT_CALL",
        "size": 4,
        "shim": True,
        "exported": False,
    }
    assert found["NV2080_READ_SYNONYM"] == found["NV2080_READ_V2"]
    assert found["NV2080_HANDED_ON"]["passthrough"] == "admin"
    assert found["unnamed_20800109"]["priv"] == "kernel"
    assert found["NV2080_HIDDEN"]["size"] == 4
    assert "HIDDEN_PARAMS" not in full["structs"]


def test_a_table_keeps_the_reachable_controls_and_tells_their_locks(full):
    kept = cut(full)["controls"]
    assert {name: (each["gpu_locks"], each["api_lock"]) for name, each in kept.items()} == {
        "NV2080_READ": ("device", "read"),
        "NV2080_READ_V2": ("device", "read"),
        "NV2080_READ_SYNONYM": ("device", "read"),
        "NV2080_SWITCH": ("all", "write"),
        "NV2080_FIRMWARE": ("device", "read"),
        "NV2080_FREE_OF_LOCKS": ("none", "none"),
        "NV2080_INHERITED": ("all", "write"),
        "NV2080_HANDED_ON": ("device", "read"),
        "unnamed_20800109": ("all", "write"),
    }


def test_the_first_table_is_whole_and_builds(into, full):
    assert add(into, "700.10.02").returncode == 0
    assert stored(into, "700.10.02") == cut(full)
    source = into.parent / "tables.c"
    generator = [sys.executable, ROOT / "tools/abi/tables.py", "--abi", into, "--symbol", "made"]
    subprocess.run([*generator, "--output", source], check=True)
    subprocess.run(["cc", "-fsyntax-only", "-Werror", "-I", ROOT / "src", source], check=True)


def test_the_full_extraction_can_be_kept(into, full):
    assert add(into, "700.10.02", "--full").returncode == 0
    assert stored(into, "700.10.02") == full


def test_a_later_table_holds_only_what_differs(into):
    add(into, "700.10.02")
    edits = [(toy.CONSTANTS, "PLAIN 7U", "PLAIN 8U"), (toy.CONSTANTS, "#define LETTER 'A'", "")]
    result = add(into, "700.30", "--from=700.20", edits=edits)
    assert "covers 700.20 to the end of its branch, as its differences from 700.10" in result.stdout
    expected = {
        "schema": 1,
        "tag": "700.30",
        "from": "700.20",
        "base": "700.10.02",
        "constants": {"PLAIN": 8, "DERIVED": 48, "LETTER": None},
    }
    assert stored(into, "700.30") == expected
    add(into, "700.30", edits=edits)
    assert stored(into, "700.30") == expected
    assert [facts["from"] for facts in table_files.load(into)] == ["700", "700.20"]


def test_replacing_a_base_leaves_the_other_tables_as_they_were(into):
    add(into, "700.10")
    add(into, "700.30")
    result = add(into, "700.10", edits=[(toy.CONSTANTS, "PLAIN 7U", "PLAIN 8U")])
    assert result.stdout.endswith("covers 700 to before 700.30\n")
    assert [facts["constants"]["PLAIN"] for facts in table_files.load(into)] == [8, 7]


def test_the_base_is_of_the_same_branch_if_it_can_be(into):
    for version in ("700.10", "710.50", "710.20"):
        add(into, version)
    assert stored(into, "710.50")["base"] == "700.10"
    assert stored(into, "710.20")["base"] == "710.50"


def test_an_assembled_table_is_replaced_and_never_a_base(into):
    add(into, "700.10")
    guess = {"tag": "710.1", "base": "700.10", "partial": True, "basis": {}, "constants": {"X": 1}}
    (into / "710.1.json").write_text(json.dumps(guess))
    add(into, "720.1")
    add(into, "710.1")
    assert stored(into, "720.1")["base"] == "700.10"
    assert stored(into, "710.1") == {"schema": 1, "tag": "710.1", "base": "700.10"}


def assert_refused(result, words):
    assert (result.returncode, result.stdout) == (1, "")
    assert result.stderr.count("\n") == 1
    assert words in result.stderr


BAD_TREES = {
    "is not a driver source tree": ("version.mk", None, None),
    "gives no NVIDIA_VERSION": ("version.mk", "700.10.02", "../../elsewhere"),
    "nvos.h:21 does not parse": (toy.CONSTANTS, "NvP64 buffer", "Unknown buffer"),
    "'absent.h' file not found": (toy.TYPES, "<stdint.h>", '"absent.h"'),
    "do not define the type NV00DE_SHARED_DATA": (toy.PAGE, None, None),
    "LAMP_PARAMS.watts is a C bit-field": (toy.CONSTANTS, "watts", "watts : 3"),
    f"cannot read {toy.RESOURCES}": (toy.RESOURCES, None, None),
    "cannot read the entry of LAMP": (toy.RESOURCES, "NV_TRUE, ", ""),
    "lists no class": (toy.RESOURCES, "RS_ENTRY", "RS_ROW"),
    "no value for RS_FLAGS_ODD": (toy.RESOURCES, "RS_FLAGS_USUAL", "RS_FLAGS_ODD"),
    "g_lamp_nvoc.c: an exported method has a new form": (toy.METHODS, "accessRight", "right"),
    "exports a control": (toy.METHODS, None, None),
    "no bit for RMCTRL_FLAGS_INTERNAL": (toy.FLAGS, "INTERNAL", "INNER"),
    "cannot tell the parameters of NV_ESC_RM_CONTROL": (toy.ESCAPES, "_CALL *", "_CALL "),
    "which has no second version": (toy.SHIMS, "NV2080_READ", "NV2080_GONE"),
}


@pytest.mark.parametrize("words", BAD_TREES)
def test_a_bad_tree_gets_one_line_and_no_table(into, words):
    tree = toy.write(into.parent / "driver", [BAD_TREES[words]])
    assert_refused(run(tree, "--into", into), words)
    assert not list(into.iterdir())


def test_missing_folders_are_named(into):
    assert_refused(run(into / "absent", "--into", into), "absent is not a folder")
    assert_refused(add(into / "absent", "700.1"), "absent is not a folder")


@pytest.mark.parametrize("first", ["700.10", "700.31", "690"])
def test_a_range_may_not_take_in_another_table(into, first):
    add(into, "700.10")
    assert_refused(add(into, "700.30", f"--from={first}"), "700.30 cannot start at")
    assert [path.name for path in into.iterdir()] == ["700.10.json"]


def test_a_full_extraction_never_lands_in_abi(into):
    result = run(toy.write(into), "--full")
    assert result.returncode == 2
    assert "--full needs --into" in result.stderr


def test_a_broken_table_in_the_folder_is_named(into):
    (into / "1.json").write_text("[]")
    assert_refused(add(into, "700.10"), "1.json")


def read_escapes(text):
    return [(name, escapes.parameter_types(block)) for name, block in escapes.handlers(text)]


TEXT_PARSERS = {
    toy.RESOURCES: classes.parse_resources,
    toy.METHODS: controls.parse_methods,
    toy.FLAGS: controls.parse_flag_bits,
    toy.SHIMS: controls.parse_shims,
    toy.CONTROLS: lambda text: controls.control_names(c_text.macros(text)),
    toy.ESCAPES: read_escapes,
}
PIECES = [*"(){}[],;\"'\\\n#*0xu", "/*", "*/", "//", "#if 0\n", "#endif\n", "RS_ENTRY(", "\0", "é"]


@pytest.mark.parametrize("file", TEXT_PARSERS)
def test_damaged_text_is_read_or_refused(file):
    chance, outcomes = random.Random(file), set()
    for _ in range(400):
        text = toy.FILES[file]
        for _ in range(chance.randint(1, 4)):
            at = chance.randrange(len(text) + 1)
            text = text[:at] + chance.choice(PIECES) + text[at + chance.choice((0, 1, 20)) :]
        assert list(map(len, c_text.code_of(text).split("\n"))) == list(map(len, text.split("\n")))
        try:
            outcomes.add(repr(TEXT_PARSERS[file](text)))
        except SourceError as error:
            assert "\n" not in str(error)
            outcomes.add("refused")
    assert len(outcomes) > 1


@pytest.mark.parametrize("file", [toy.RESOURCES, toy.SHIMS, toy.ESCAPES])
def test_comments_change_nothing(file):
    chance, parse, text = random.Random(file), TEXT_PARSERS[file], c_text.code_of(toy.FILES[file])

    def comment(found):
        inside = "".join(chance.choices([piece for piece in PIECES if "/" not in piece], k=6))
        return f"{found[0]}/* {inside} */" if chance.random() < 0.5 else found[0]

    assert parse(text)
    for _ in range(100):
        assert parse(re.sub("[,;{]", comment, text)) == parse(text)
