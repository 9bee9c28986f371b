# SPDX-License-Identifier: MIT
"""Controls: their names from the headers, and their rules from the tables of exported methods."""

import re
from collections.abc import Iterable
from itertools import chain
from typing import NamedTuple

import c_text
from headers import Headers
from layouts import Layouts
from source_tree import RM, SDK, SourceError, SourceTree
from table_files import Facts

CONTROL_HEADERS = f"{SDK}/ctrl/**/*.h"
FLAGS_HEADER = f"{RM}/inc/kernel/rmapi/control.h"
METHOD_TABLES = f"{RM}/generated/g_*_nvoc.c"
SHIMS = f"{RM}/interface/deprecated/rmapi_deprecated_control.c"

# NVIDIA's generator notes how it computed a control's number, and that names the parameters.
NUMBER_NOTE = re.compile(r"FINN_\w+_INTERFACE_ID << 8\)?(?: \| (\w+)_MESSAGE_ID)?")
NULL_CONTROL = re.compile(r"NV([0-9A-F]{4}|_\w+)_CTRL_CMD_NULL")
METHOD = re.compile(
    r"/\*flags=\*/\s*(0x[0-9a-f]+)u,\s*/\*accessRight=\*/\s*(0x[0-9a-f]+)u,"
    r"\s*/\*methodId=\*/\s*(0x[0-9a-f]+)u,\s*/\*paramSize=\*/\s*(?:sizeof\((\w+)\)|0\b)"
    r'[^"{}]*?__nvoc_class_def_(\w+)[^"{}]*"(\w+)"'
)
# RM hands a control with the first bit straight to the firmware. With both it needs an admin.
PASSTHROUGH, PRIVILEGED_PASSTHROUGH = 0x8000, 0xC000
# The first flag that a control has gives its privilege.
PRIVILEGES = {"INTERNAL": "internal", "PRIVILEGED": "admin", "NON_PRIVILEGED": "user"}
MARKS = {
    "PRIVILEGED_IF_RS_ACCESS_DISABLED": "admin_if_no_rights",
    "RM_TEST_ONLY_CODE": "test_only",
}
# The classes whose controls get a layout. The others get only a size.
LAID_OUT = {
    *(0x0000, 0x003E, 0x0041, 0x0080, 0x00DE, 0x2080, 0x9067, 0x906F, 0x90CD, 0x90E6, 0x90E7),
    *(0x90F1, 0xA06C, 0xA06F, 0xB06F, 0xC36F, 0xC56F, 0xC637, 0xC638, 0xCB33),
}
LAID_OUT_FOR_USERS = {0x208F}


class Method(NamedTuple):
    id: int
    flags: int
    rights: int
    params: str | None
    owner: str
    handler: str


def parse_methods(text: str) -> list[Method]:
    methods = [
        Method(int(number, 16), int(flags, 16), int(rights, 16), params or None, owner, handler)
        for flags, rights, number, params, owner, handler in METHOD.findall(text)
    ]
    if len(methods) != text.count("/*methodId="):
        raise SourceError("an exported method has a new form")
    return methods


def parse_flag_bits(text: str) -> dict[str, int]:
    bits = {
        macro.name.removeprefix("RMCTRL_FLAGS_"): int(macro.body, 16)
        for macro in c_text.macros(text)
        if macro.name.startswith("RMCTRL_FLAGS_") and re.fullmatch("0x[0-9A-Fa-f]+", macro.body)
    }
    for flag in (*PRIVILEGES, "ROUTE_TO_PHYSICAL", "NO_GPUS_LOCK"):
        if not bits.get(flag):
            raise SourceError(f"{FLAGS_HEADER} gives no bit for RMCTRL_FLAGS_{flag}")
    return {flag: bit for flag, bit in bits.items() if bit}


def control_names(macros: Iterable[c_text.Macro]) -> dict[str, str | None]:
    """The macros that are controls, each with the type that the note on its number names."""
    names: dict[str, str | None] = {}
    synonyms = {}
    for macro in macros:
        if note := NUMBER_NOTE.search(macro.line):
            names[macro.name] = note[1]
        elif NULL_CONTROL.fullmatch(macro.name):
            names[macro.name] = None
        elif macro.name.partition("_")[0] == macro.body.partition("_")[0]:
            synonyms[macro.name] = macro.body
    return names | {name: names[other] for name, other in synonyms.items() if other in names}


def parse_shims(text: str) -> set[str]:
    return set(re.findall(r"\{\s*(\w+)\s*,\s*V2_CONVERTER\b", c_text.code_of(text)))


def methods_by_id(tree: SourceTree) -> dict[int, list[Method]]:
    methods: dict[int, list[Method]] = {}
    for file in tree.find(METHOD_TABLES):
        try:
            for method in parse_methods(tree.read(file)):
                methods.setdefault(method.id, []).append(method)
        except SourceError as error:
            raise SourceError(f"{file}: {error}") from error
    if not methods:
        raise SourceError(f"no file {METHOD_TABLES} exports a control")
    return methods


def describe_export(methods: list[Method], flag_bits: dict[str, int]) -> Facts:
    method = methods[0]
    flags = {flag for flag, bit in flag_bits.items() if method.flags & bit}
    control = {
        "flags": method.flags,
        "priv": next((priv for flag, priv in PRIVILEGES.items() if flag in flags), "kernel"),
        "gsp": "ROUTE_TO_PHYSICAL" in flags,
        "on": sorted({each.owner for each in methods}),
    }
    if method.rights:
        control["rights"] = method.rights
    control |= {mark: True for flag, mark in MARKS.items() if flag in flags}
    if any(each.flags != method.flags for each in methods):
        control["flags_by_owner"] = {each.owner: each.flags for each in methods}
    return control


def is_laid_out(control: Facts) -> bool:
    class_id, privilege = control["id"] >> 16, control.get("priv")
    if class_id in LAID_OUT_FOR_USERS:
        return bool(privilege == "user")
    if privilege not in ("user", "admin") and "_INTERNAL_" in control["params"]:
        return False
    return class_id in LAID_OUT and privilege != "internal"


def named_controls(headers: Headers) -> Facts:
    in_headers = (macros for file, macros in headers.macros.items() if f"{SDK}/ctrl/" in file)
    noted = {
        name: params if params in headers.typedefs else None
        for name, params in control_names(chain.from_iterable(in_headers)).items()
    }
    return {
        name: {"id": number, "params": noted[name]}
        for name, number in headers.evaluate(noted).items()
    }


def extract(tree: SourceTree, headers: Headers, layouts: Layouts) -> tuple[Facts, Facts]:
    """The sections `controls` and `control_flag_bits`."""
    flag_bits = parse_flag_bits(tree.read(FLAGS_HEADER))
    shims = parse_shims(tree.read(SHIMS))
    exported = methods_by_id(tree)
    controls = named_controls(headers)
    for number in exported.keys() - {control["id"] for control in controls.values()}:
        handler = exported[number][0].handler
        controls[f"unnamed_{number:08x}"] = {"id": number, "params": None, "handler": handler}

    for name, control in controls.items():
        number = control["id"]
        if name in shims:
            if f"{name}_V2" not in controls:
                raise SourceError(f"{SHIMS} converts {name}, which has no second version")
            control["shim"] = True
        if number & PASSTHROUGH:
            is_privileged = number & PRIVILEGED_PASSTHROUGH == PRIVILEGED_PASSTHROUGH
            control["passthrough"] = "admin" if is_privileged else "user"
        control["exported"] = number in exported
        if number in exported:
            control.update(describe_export(exported[number], flag_bits))
            control.update(params=exported[number][0].params, size=0)
        if control["params"]:
            control["size"] = layouts.size_of(control["params"])
            if is_laid_out(control):
                layouts.add(control["params"])
    return dict(sorted(controls.items(), key=lambda item: (item[1]["id"], item[0]))), flag_bits
