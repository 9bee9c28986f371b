# SPDX-License-Identifier: MIT
"""The classes of object that RM can allocate, from its list of resources."""

import re
from collections.abc import Collection
from typing import NamedTuple

import c_text
from headers import Headers
from layouts import Layouts
from locks import class_locks
from source_tree import RM, SourceError, SourceTree
from table_files import Facts

RESOURCE_LIST = f"{RM}/src/kernel/rmapi/resource_list.h"
FLAGS_HEADER = f"{RM}/src/kernel/rmapi/resource_desc_flags.h"
ALL_CLASSES = f"{RM}/generated/g_allclasses.h"
# The first flag that a class has gives its privilege.
PRIVILEGES = {
    "INTERNAL_ONLY": "internal",
    "ALLOC_KERNEL_PRIVILEGED": "kernel",
    "ALLOC_PRIVILEGED": "admin",
    "ALLOC_NON_PRIVILEGED": "user",
}


class Resource(NamedTuple):
    name: str
    impl: str
    multi: bool
    parents: str | list[str]
    params: str | None
    params_required: bool
    flags: str
    rights: list[str]
    debug_build_only: bool


def parse_parents(text: str) -> str | list[str]:
    parents = re.findall(r"classId\s*\(\s*(\w+)\s*\)", text)
    return parents or {"RS_ROOT_OBJECT": "root", "RS_ANY_PARENT": "any"}.get(text, "")


def parse_resource(columns: list[str], conditions: list[str]) -> Resource:
    problem = SourceError(f"{RESOURCE_LIST}: cannot read the entry of {columns[0][:60]}")
    if len(columns) != 8:
        raise problem
    name, impl, multi, parent_list, param_info, _, flags, rights = columns
    parents = parse_parents(parent_list)
    params = re.fullmatch(r"RS_NONE|RS_(REQUIRED|OPTIONAL) ?\( ?(\w+) ?\)", param_info)
    are_names = name.isidentifier() and impl.isidentifier()
    if not (are_names and parents and params and multi in ("NV_TRUE", "NV_FALSE")):
        raise problem
    return Resource(
        *(name, impl, multi == "NV_TRUE", parents, params[2], params[1] == "REQUIRED", flags),
        rights=re.findall(r"RS_ACCESS_(?!NONE|LIST)\w+", rights),
        debug_build_only=any("defined(DEBUG)" in condition for condition in conditions),
    )


def parse_resources(text: str) -> list[Resource]:
    code = c_text.code_of(text)
    return [
        parse_resource(columns, c_text.conditions_at(code, position))
        for position, columns in c_text.calls(code, "RS_ENTRY")
    ]


def describe(resource: Resource, flags: Collection[str], layouts: Layouts) -> Facts:
    entry: Facts = {key: getattr(resource, key) for key in ("impl", "multi", "parents", "params")}
    if resource.params:
        entry["params_required"] = resource.params_required
    entry["priv"] = next((priv for flag, priv in PRIVILEGES.items() if flag in flags), "unflagged")
    entry["gsp"] = "ALLOC_RPC_TO_PHYS_RM" in flags
    for key in ("rights", "debug_build_only"):
        if getattr(resource, key):
            entry[key] = getattr(resource, key)
    if resource.params:
        layouts.add(resource.params)
        entry["size"] = layouts.size_of(resource.params)
    return entry | class_locks(flags, is_client=resource.parents == "root")


def extract(tree: SourceTree, headers: Headers, layouts: Layouts) -> tuple[Facts, Facts]:
    """The sections `classes` and `other_class_names`."""
    resources = parse_resources(tree.read(RESOURCE_LIST))
    if not resources:
        raise SourceError(f"{RESOURCE_LIST} lists no class")
    flag_names = [macro.name for macro in c_text.macros(tree.read(FLAGS_HEADER))]
    numbers = {macro.name: macro.body for macro in c_text.macros(tree.read(ALL_CLASSES))}
    expressions = [text for resource in resources for text in (resource.name, resource.flags)]
    values = headers.require([*flag_names, *numbers.values(), *expressions])
    classes = {}
    for resource in resources:
        flags = {
            name.removeprefix("RS_FLAGS_")
            for name in flag_names
            if name.startswith("RS_FLAGS_") and values[resource.flags] & values[name]
        }
        classes[resource.name] = {"id": values[resource.name]} | describe(resource, flags, layouts)
    return classes, {name: values[body] for name, body in numbers.items() if name not in classes}
