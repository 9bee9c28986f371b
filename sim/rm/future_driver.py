#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Invent the facts of driver 999.10, which no client knows.

It changes what real drivers have changed: each control whose size differs between the known
drivers gets a new size and new offsets, and the sections of the telemetry page change places.
"""

import argparse
import copy
import json
from pathlib import Path
from typing import Any

import table_files
from table_files import PAGE, Facts

TAG = "999.10"
WORD = 8


def lay_out_anew(layout: Facts, fields: list[list[Any]], taken_sizes: set[int]) -> None:
    """Put `fields` behind a new first member, which grows until the size is a new one."""
    padding = WORD
    while True:
        placed = [["addedLater", 0, padding, "u8", padding]]
        end = padding
        for name, _, size, *kind in fields:
            placed.append([name, end, size, *kind])
            end += -(-size // WORD) * WORD
        if end not in taken_sizes:
            layout.update(size=end, fields=placed)
            return
        padding += WORD


def sizes_by_control(drivers: list[Facts]) -> dict[str, set[int]]:
    sizes: dict[str, set[int]] = {}
    for facts in drivers:
        for name, control in facts["controls"].items():
            if "size" in control:
                sizes.setdefault(name, set()).add(control["size"])
    return sizes


def invent(drivers: list[Facts]) -> Facts:
    facts = copy.deepcopy(drivers[-1])
    structs = facts["structs"]
    sizes = sizes_by_control(drivers)
    # A struct inside another would move its neighbours too.
    settled = {field[3] for layout in structs.values() for field in layout["fields"]}
    params = {
        name: facts["aliases"].get(control["params"], control["params"])
        for name, control in facts["controls"].items()
    }
    for name, struct in params.items():
        if struct in structs and struct not in settled and len(sizes.get(name, ())) > 1:
            lay_out_anew(structs[struct], structs[struct]["fields"], sizes[name])
            settled.add(struct)
    for name, struct in params.items():
        if struct in structs:
            facts["controls"][name]["size"] = structs[struct]["size"]

    page_sizes = {known["structs"][PAGE]["size"] for known in drivers}
    lay_out_anew(structs[PAGE], structs[PAGE]["fields"][::-1], page_sizes)
    return facts | {"tag": TAG, "partial": False, "basis": {}}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, required=True)
    parser.add_argument("--depfile", type=Path, required=True)
    args = parser.parse_args()
    args.output.write_text(json.dumps(invent(table_files.load())))
    table_files.write_depfile(args.depfile, args.output, table_files.ABI)


if __name__ == "__main__":
    main()
