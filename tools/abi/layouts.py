# SPDX-License-Identifier: MIT
"""Sizes and member offsets of the structs that the headers declare."""

from typing import Any

from clang.cindex import CursorKind, TypeKind
from headers import Headers, enumerators_of
from source_tree import SourceError
from table_files import Facts

# These are integers in C, but mean more than that.
NAMED_SCALARS = {"NvBool": "bool8", "NvHandle": "handle", "NvP64": "p64", "NvTemp": "temp24_8"}
SCALARS = {TypeKind.CHAR_S: "char", TypeKind.POINTER: "ptr", TypeKind.BOOL: "bool8"}
NUMBERS = {
    "u": (TypeKind.UCHAR, TypeKind.USHORT, TypeKind.UINT, TypeKind.ULONG, TypeKind.ULONGLONG),
    "i": (TypeKind.SCHAR, TypeKind.SHORT, TypeKind.INT, TypeKind.LONG, TypeKind.LONGLONG),
    "f": (TypeKind.FLOAT, TypeKind.DOUBLE),
}


class Layouts:
    """Gathers the sections `structs` and `aliases`, for the types that are added."""

    def __init__(self, headers: Headers) -> None:
        self.typedefs = headers.typedefs
        self.structs: Facts = {}
        self.aliases: dict[str, str] = {}
        self.enumerators: dict[str, int] = {}  # of the members that are enums
        # A struct goes by the first typedef that names it.
        self.names: dict[int, str] = {}
        for name, cursor in self.typedefs.items():
            canonical = cursor.type.get_canonical()
            if canonical.kind == TypeKind.RECORD:
                self.names.setdefault(canonical.get_declaration().canonical.hash, name)

    def size_of(self, name: str) -> int:
        size = int(self.typedefs[name].type.get_size()) if name in self.typedefs else -1
        if size < 0:
            raise SourceError(f"the headers do not define the type {name}")
        return size

    def add(self, name: str) -> None:
        self.size_of(name)
        element, lengths = self.element(self.typedefs[name].type, name)
        if element != name and not lengths:
            self.aliases[name] = element

    def element(self, c_type: Any, place: str) -> tuple[str, list[int]]:
        """The name of a type's elements, and its lengths if it is an array."""
        kind = c_type.kind
        if kind == TypeKind.ELABORATED:
            return self.element(c_type.get_named_type(), place)
        if kind == TypeKind.TYPEDEF:
            typedef = c_type.get_declaration()
            if typedef.spelling in NAMED_SCALARS:
                return NAMED_SCALARS[typedef.spelling], []
            return self.element(typedef.underlying_typedef_type, place)
        if kind in (TypeKind.CONSTANTARRAY, TypeKind.INCOMPLETEARRAY):
            element, lengths = self.element(c_type.get_array_element_type(), place)
            return element, [max(c_type.get_array_size(), 0), *lengths]
        if kind == TypeKind.ENUM:
            self.enumerators |= enumerators_of(c_type.get_declaration())
            return self.element(c_type.get_declaration().enum_type, place)
        if kind == TypeKind.RECORD:
            return self.record(c_type, place), []
        if kind in SCALARS:
            return SCALARS[kind], []
        for letter, kinds in NUMBERS.items():
            if kind in kinds:
                return f"{letter}{8 * c_type.get_size()}", []
        raise SourceError(f"{place} has the type {c_type.spelling}, which tables cannot hold")

    def record(self, c_type: Any, place: str) -> str:
        declaration = c_type.get_declaration()
        tag = declaration.spelling if declaration.spelling.isidentifier() else place
        name = self.names.get(declaration.canonical.hash, tag)
        if name not in self.structs:
            layout = {"size": c_type.get_size(), "align": c_type.get_align()}
            if declaration.kind == CursorKind.UNION_DECL:
                layout["union"] = True
            fields = [self.field(name, *numbered) for numbered in enumerate(c_type.get_fields())]
            self.structs[name] = layout | {"fields": fields}
        return name

    def field(self, struct: str, index: int, cursor: Any) -> list[Any]:
        name = cursor.spelling if cursor.spelling.isidentifier() else f"_anon{index}"
        if cursor.is_bitfield():
            raise SourceError(f"{struct}.{name} is a C bit-field, which tables cannot hold")
        element, lengths = self.element(cursor.type, f"{struct}.{name}")
        shape = [lengths] if len(lengths) > 1 else lengths
        size = max(cursor.type.get_size(), 0)
        return [name, cursor.get_field_offsetof() // 8, size, element, *shape]
