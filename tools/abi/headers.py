# SPDX-License-Identifier: MIT
"""The driver's public headers, parsed by libclang. No code is generated or run."""

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

import c_text
from clang import cindex
from source_tree import RM, SDK, UNIX, SourceError, SourceTree

INCLUDE_FOLDERS = (SDK, "src/common/inc", f"{UNIX}/include", f"{RM}/generated")
# Layouts are the same on aarch64. Nothing of this machine's C library is included.
OPTIONS = (
    *("-xc", "-std=gnu11", "--target=x86_64-linux-gnu", "-nostdinc", "-w", "-ferror-limit=0"),
    *("-fno-spell-checking", "-DNV_LINUX", "-DSDK_ALL_CLASSES_INCLUDE_FULL_HEADER"),
)
IN_MEMORY = "/in-memory"
MAIN = f"{IN_MEMORY}/main.c"
STDINT = "".join(
    f"typedef __{sign.upper()}INT{bits}_TYPE__ {sign}int{bits}_t;\n"
    for sign in ("", "u")
    for bits in (8, 16, 32, 64)
)
STDDEF = "typedef __SIZE_TYPE__ size_t;\n"


def errors_of(unit: Any) -> list[Any]:
    return [note for note in unit.diagnostics if note.severity >= cindex.Diagnostic.Error]


def enumerators_of(enum: Any) -> dict[str, int]:
    return {
        child.spelling: child.enum_value
        for child in enum.get_children()
        if child.kind == cindex.CursorKind.ENUM_CONSTANT_DECL
    }


class Headers:
    def __init__(self, tree: SourceTree, names: list[str]) -> None:
        self.tree = tree
        self.includes = "".join(f'#include "{tree.root / name}"\n' for name in names)
        self.unit = self.parse("")
        for error in errors_of(self.unit):
            place = f"{self.name_of(error.location)}:{error.location.line}"
            raise SourceError(f"{place} does not parse: {error.spelling}")
        self.declarations = list(self.unit.cursor.get_children())
        self.typedefs: dict[str, Any] = {}
        for cursor in self.declarations:
            if cursor.kind == cindex.CursorKind.TYPEDEF_DECL:
                self.typedefs.setdefault(cursor.spelling, cursor)
        self.macros = {name: list(c_text.macros(tree.read(name))) for name in names}
        # A renamed type may keep its old name as a macro.
        for macro in chain.from_iterable(self.macros.values()):
            if macro.body in self.typedefs:
                self.typedefs.setdefault(macro.name, self.typedefs[macro.body])

    def parse(self, code: str) -> Any:
        folders = [IN_MEMORY, *(self.tree.root / name for name in INCLUDE_FOLDERS)]
        files = {MAIN: self.includes + code}
        files |= {f"{IN_MEMORY}/stdint.h": STDINT, f"{IN_MEMORY}/stddef.h": STDDEF}
        try:
            return cindex.Index.create().parse(
                MAIN,
                [*OPTIONS, *(f"-I{folder}" for folder in folders)],
                list(files.items()),
                cindex.TranslationUnit.PARSE_SKIP_FUNCTION_BODIES,
            )
        except (cindex.LibclangError, cindex.TranslationUnitLoadError) as error:
            raise SourceError(f"libclang failed: {error}") from error

    def name_of(self, location: Any) -> str:
        return os.path.relpath(location.file.name, self.tree.root) if location.file else "the tree"

    def enumerators(self) -> dict[str, int]:
        """Those that are declared outside structs."""
        found: dict[str, int] = {}
        for cursor in self.declarations:
            if cursor.kind == cindex.CursorKind.ENUM_DECL:
                found |= enumerators_of(cursor)
        return found

    def evaluate(self, expressions: Iterable[str]) -> dict[str, int]:
        """The values of those expressions that are integer constants."""
        asked = list(dict.fromkeys(expressions))
        # Each gets a line of its own, so that an error's line tells which one failed.
        unit = self.parse(
            "".join(
                f"enum : unsigned long long {{ value_{i} = ({text}), sign_{i} = ({text}) < 0 }};\n"
                for i, text in enumerate(asked)
            )
        )
        first_line = self.includes.count("\n") + 1
        failed = {error.location.line - first_line for error in errors_of(unit)}
        values = {}
        for cursor in list(unit.cursor.get_children())[len(self.declarations) :]:
            index = cursor.location.line - first_line
            if index not in failed:
                value, is_negative = (child.enum_value for child in cursor.get_children())
                values[asked[index]] = value - (is_negative << 64)
        return values

    def require(self, expressions: Iterable[str]) -> dict[str, int]:
        asked = list(expressions)
        values = self.evaluate(asked)
        for text in asked:
            if text not in values:
                raise SourceError(f"the headers give no value for {text}")
        return values
