#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Turn the driver facts in abi/ into the C tables that src/lib/base/abi.c searches.

A fact that is the same in consecutive drivers is stored once, with the first and last of them.
Tables hold indices and no pointers, so loading them costs no relocation.
"""

import argparse
import re
import sys
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import table_files
from table_files import CONSTANT_SECTIONS, FACT_SECTIONS, Facts, TableError, branch_of

Row = tuple[int | str, ...]

NO_STRUCT = -1
SCALAR_KINDS = {
    **dict.fromkeys(("u8", "u16", "u32", "u64"), "ABI_UNSIGNED"),
    **dict.fromkeys(("i8", "i16", "i32", "i64", "temp24_8"), "ABI_SIGNED"),
    **dict.fromkeys(("f32", "f64"), "ABI_FLOAT"),
    **dict.fromkeys(("p64", "ptr"), "ABI_POINTER"),
    "char": "ABI_CHAR",
    "bool8": "ABI_BOOL",
    "handle": "ABI_HANDLE",
}
# A quoted name of this shape must exist in some driver, so a typo stops the build.
DRIVER_NAME = re.compile(r"(NV[0-9A-F]{2,4}|NVOS\d\d|NV_ESC|NV_ERR|RUSD)_\w+\*?")


def names_in(folders: Iterable[Path], drivers: list[Facts]) -> Callable[[str], bool]:
    """Select the facts that C files quote, by name or as "PREFIX*"."""
    known = {name for facts in drivers for section in FACT_SECTIONS for name in facts[section]}
    # A GPU lists its classes by number, so any of them may need a name.
    quoted = {name for facts in drivers for name in facts["classes"]}
    places = {
        name: path
        for folder in folders
        for path in folder.rglob("*.[ch]")
        for name in re.findall(r'"([\w.]+\*?)"', path.read_text())
    }
    for name, path in places.items():
        if name.endswith("*"):
            found = {fact for fact in known if fact.startswith(name[:-1])}
        else:
            found = {name} & known
        if not found and DRIVER_NAME.fullmatch(name):
            sys.exit(f"{path}: no driver in abi/ knows {name}")
        quoted |= found
    return quoted.__contains__


class Tables:
    def __init__(self, wanted: Callable[[str], bool]) -> None:
        self.wanted = wanted
        self.text = bytearray(b"\0")
        self.text_offsets = {"": 0}
        self.members: list[Row] = []
        self.structs: list[Row] = []
        self.struct_indices: dict[tuple[str, int, tuple[Row, ...], bool], int] = {}
        self.structs_of_driver: dict[str, int] = {}
        # Each row has the spans of drivers that it holds for, as [first, last].
        self.named: dict[str, dict[tuple[str, Row], list[list[int]]]] = {
            table: {}
            for table in ("constants", "bitfields", "types", "escapes", "classes", "controls")
        }

    def intern(self, text: str) -> int:
        if text not in self.text_offsets:
            self.text_offsets[text] = len(self.text)
            self.text += text.encode() + b"\0"
        return self.text_offsets[text]

    def member(self, facts: Facts, field: list[Any]) -> Row:
        name, offset, size, element, *shape = field
        lengths = shape[0] if shape and isinstance(shape[0], list) else shape
        count = 1
        for length in lengths:
            count *= length
        nested = NO_STRUCT if element in SCALAR_KINDS else self.struct(facts, element)
        return (
            *(self.intern(name), offset, size // max(count, 1), count),
            *(lengths[-1] if lengths else 0, nested, SCALAR_KINDS.get(element, "ABI_STRUCT")),
        )

    def struct(self, facts: Facts, name: str | None) -> int:
        name = facts["aliases"].get(name, name)
        layout = facts["structs"].get(name)
        if name is None or layout is None:
            return NO_STRUCT
        if name not in self.structs_of_driver:
            self.structs_of_driver[name] = self.lay_out(facts, name, layout)
        return self.structs_of_driver[name]

    def lay_out(self, facts: Facts, name: str, layout: Facts) -> int:
        members = tuple(self.member(facts, field) for field in layout["fields"])
        is_inferred = facts.get("basis", {}).get(name, ["header"])[0] != "header"
        key = (name, layout["size"], members, is_inferred)
        if key not in self.struct_indices:
            self.struct_indices[key] = len(self.structs)
            row = (self.intern(name), layout["size"], len(self.members), len(members))
            self.structs.append((*row, int(layout.get("union", False)), int(is_inferred)))
            self.members += members
        return self.struct_indices[key]

    def control(self, facts: Facts, control: Facts) -> Row:
        flags = ("gsp", "shim", "rights", "admin_if_no_rights", "test_only")
        privilege = control.get("priv") or control.get("passthrough") or "user"
        return (
            *(control["id"], control.get("size", 0), self.struct(facts, control["params"])),
            self.intern(" ".join(control.get("on", []))),
            f"ABI_PRIV_{privilege.upper()}",
            f"ABI_GPU_LOCKS_{control['gpu_locks'].upper()}",
            f"ABI_API_LOCK_{control['api_lock'].upper()}",
            *(int(bool(control.get(flag))) for flag in flags),
        )

    def class_row(self, facts: Facts, name: str, entry: Facts) -> Row:
        privilege = "user" if entry["priv"] == "unflagged" else entry["priv"]
        params = self.struct(facts, entry["params"]) if self.wanted(name) else NO_STRUCT
        parents = [entry["parents"]] if isinstance(entry["parents"], str) else entry["parents"]
        return (
            *(entry["id"], entry.get("size", 0), params),
            *(self.intern(entry["impl"]), self.intern(" ".join(parents))),
            f"ABI_PRIV_{privilege.upper()}",
            *(f"ABI_GPU_LOCKS_{entry[step].upper()}" for step in ("alloc_locks", "free_locks")),
            *(int(bool(entry.get(flag))) for flag in ("multi", "params_required", "gsp")),
        )

    def escape(self, facts: Facts, escape: Facts) -> Row:
        return (
            *(escape["nr"], escape["size"], self.struct(facts, escape["params"])),
            self.struct(facts, escape.get("alt_params")),
            *(f"ABI_NODE_{escape.get('fd', 'any').upper()}", int(escape.get("array", False))),
        )

    def add_driver(self, facts: Facts, index: int) -> None:
        self.structs_of_driver = {}

        def add(table: str, name: str, row: Row) -> None:
            spans = self.named[table].setdefault((name, row), [])
            if spans and spans[-1][1] >= index - 1:
                spans[-1][1] = index
            else:
                spans.append([index, index])

        def chosen(section: str) -> list[tuple[str, Any]]:
            return [(name, fact) for name, fact in facts[section].items() if self.wanted(name)]

        for section in CONSTANT_SECTIONS:
            for name, value in chosen(section):
                add("constants", name, (f"{value % 2**64}U",))
        for name, (high, low) in chosen("bitfields"):
            add("bitfields", name, (high, low))
        for name, (byte, mask) in chosen("caps"):
            low = (mask & -mask).bit_length() - 1
            add("bitfields", name, (8 * byte + mask.bit_length() - 1, 8 * byte + low))
        for name, _ in chosen("structs") + chosen("aliases"):
            add("types", name, (self.struct(facts, name),))
        for name, escape in chosen("escapes"):
            add("escapes", name, self.escape(facts, escape))
        for name, control in chosen("controls"):
            add("controls", name, self.control(facts, control))
        # Every class keeps its name, since a GPU may list any of them.
        for name, entry in facts["classes"].items():
            add("classes", name, self.class_row(facts, name, entry))


def c_array(c_type: str, name: str, rows: Iterable[Row]) -> str:
    body = "".join("{" + ",".join(map(str, row)) + "},\n" for row in rows)
    return f"static const struct {c_type} {name}[] = {{\n{body}}};\n"


def render(symbol: str, drivers: list[Facts], tables: Tables) -> str:
    c_types = {
        "constants": "abi_constant",
        "bitfields": "abi_bitfield",
        "types": "abi_type_name",
        "escapes": "abi_escape",
        "classes": "abi_class",
        "controls": "abi_control",
    }
    out = ['/* Generated by tools/abi/tables.py. */\n#include "lib/base/abi.h"\n']
    lists = ""
    for table, c_type in c_types.items():
        entries = sorted(tables.named[table].items(), key=lambda entry: entry[0][0])
        rows = [
            (f"{{{tables.intern(name)},{first},{last}}}", *row)
            for (name, row), spans in entries
            for first, last in spans
        ]
        lists += f".{table} = {{{table},{len(rows)},sizeof({table}[0])}},\n"
        out.append(c_array(c_type, table, rows))
    out.append(c_array("abi_struct", "structs", tables.structs))
    out.append(c_array("abi_member", "members", tables.members))
    strings = "".join(f'"{text}\\0"\n' for text in tables.text_offsets)
    out.append(f"static const char text[] =\n{strings};\n")
    out.append(f"extern const struct abi_tables {symbol};\n")
    versions = [
        (
            *(f"&{symbol}", f'"{facts["tag"]}"', f'"{facts["from"]}"', branch_of(facts)),
            *(index, int(facts.get("partial", False))),
        )
        for index, facts in enumerate(drivers)
    ]
    out.append(c_array("abi", "drivers", versions))
    out.append(
        f"const struct abi_tables {symbol} = {{\n{lists}.structs = structs, .members = members,\n"
        f".text = text, .drivers = drivers, .driver_count = {len(drivers)},\n}};\n"
    )
    return "".join(out)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--abi", type=Path, required=True, help="the abi/ folder")
    parser.add_argument("--also", type=Path, action="append", default=[], help="one more driver")
    parser.add_argument("--used-by", type=Path, action="append", help="keep what this code names")
    parser.add_argument("--symbol", required=True)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--depfile", type=Path, help="list the inputs here, for Ninja")
    args = parser.parse_args()

    try:
        drivers = table_files.add_extras(table_files.load(args.abi, args.also), args.abi)
    except TableError as error:
        sys.exit(f"tables.py: {error}")
    tables = Tables(names_in(args.used_by, drivers) if args.used_by else lambda _: True)
    for index, facts in enumerate(drivers):
        tables.add_driver(facts, index)
    source = render(args.symbol, drivers, tables)
    # An untouched file spares the compiler when nothing changed.
    if not args.output.exists() or args.output.read_text() != source:
        args.output.write_text(source)
    if args.depfile:
        table_files.write_depfile(args.depfile, args.output, args.abi)


if __name__ == "__main__":
    main()
