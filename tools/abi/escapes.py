# SPDX-License-Identifier: MIT
"""The ioctls that the driver handles, from the blocks of code that handle them."""

import re
from collections.abc import Iterator

import c_text
from headers import Headers
from layouts import Layouts
from source_tree import NUMA_HEADER, UNIX, SourceError, SourceTree
from table_files import Facts

NUMBER_HEADERS = (f"{UNIX}/include/nv-ioctl*.h", f"{UNIX}/include/nv_escape.h", NUMA_HEADER)
HANDLERS = ("kernel-open/nvidia/nv.c", f"{UNIX}/src/osapi.c", f"{UNIX}/src/escape.c")
HANDLER = re.compile(r"(?:\bcase\s+|\barg_cmd\s*==\s*)(NV_ESC_\w+)\s*[:)]\s*\{")
SIZE_CHECK = re.compile(r"\b(?:arg_size|dataSize)\s*([!=]=|[</])\s*sizeof\s*\(\s*(\*?)\s*(\w+)")
BUFFER_CAST = re.compile(r"(\w+)\s*\*\s*\w+\s*=\s*(?:\([\w\s*]+\)\s*)?(?:arg_copy|pData|data)\s*;")
# It wraps another escape, and needs the node that the other needs.
WRAPPER = "NV_ESC_IOCTL_XFER_CMD"
# In some drivers, the handlers of these two name no type.
KNOWN_PARAMS = {"NV_ESC_CHECK_VERSION_STR": "nv_ioctl_rm_api_version_t", WRAPPER: "nv_ioctl_xfer_t"}


def handlers(text: str) -> Iterator[tuple[str, str]]:
    code = c_text.code_of(text)
    for found in HANDLER.finditer(code):
        yield found[1], c_text.group_at(code, found.end() - 1)


def parameter_types(block: str) -> set[str]:
    """The types that a handler compares the caller's size with, or else casts its buffer to."""
    types = set()
    for _, star, name in SIZE_CHECK.findall(block):
        types.update(re.findall(rf"(\w+)[ \t]*\*\s*{name}\s*[=;]", block)[:1] if star else [name])
    return types or set(BUFFER_CAST.findall(block))


def node_of(block: str) -> str:
    if "NV_ACTUAL_DEVICE_ONLY" in block:
        return "gpu"
    return "ctl" if "NV_CTL_DEVICE_ONLY" in block else "any"


def describe(name: str, block: str, layouts: Layouts) -> Facts:
    types = {KNOWN_PARAMS[name]} if name in KNOWN_PARAMS else parameter_types(block)
    if not 1 <= len(types) <= 2:
        raise SourceError(f"cannot tell the parameters of {name} from its handler")
    params, *smaller = sorted(sorted(types), key=layouts.size_of, reverse=True)
    escape: Facts = {"params": params}
    if smaller:
        escape["alt_params"] = smaller[0]
    if any(operator == "/" for operator, _, _ in SIZE_CHECK.findall(block)):
        escape["array"] = True
    if name != WRAPPER:
        escape["fd"] = node_of(block)
    for each in types:
        layouts.add(each)
    return escape | {"size": layouts.size_of(params)}


def extract(tree: SourceTree, headers: Headers, layouts: Layouts) -> Facts:
    blocks: dict[str, str] = {}
    for file in HANDLERS:
        for name, block in handlers(tree.read(file)):
            blocks[name] = blocks.get(name, "") + block
    if "NV_ESC_RM_CONTROL" not in blocks:
        raise SourceError(f"{HANDLERS[-1]} has no handler for NV_ESC_RM_CONTROL")
    names = [
        macro.name
        for file in tree.find(*NUMBER_HEADERS)
        for macro in headers.macros[file]
        if macro.name.startswith("NV_ESC_")
    ]
    return {
        name: {"nr": number, "handled": name in blocks}
        | (describe(name, blocks[name], layouts) if name in blocks else {})
        for name, number in headers.require([*names, *blocks]).items()
    }
