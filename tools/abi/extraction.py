# SPDX-License-Identifier: MIT
"""All the facts of one driver source tree."""

import re

import classes
import constants
import controls
import escapes
from headers import Headers
from layouts import Layouts
from source_tree import RM, SDK, UNIX, SourceTree
from table_files import PAGE, Facts

HEADERS = (
    *constants.below(f"{SDK}/", "nvtypes nvmisc nvstatus nvgputypes nvos nvdump alloc/*"),
    classes.ALL_CLASSES,
    classes.FLAGS_HEADER,
    controls.CONTROL_HEADERS,
    f"{UNIX}/include/nv-unix-nvos-params-wrappers.h",
    *constants.HEADERS,
    f"{RM}/*/*/vgpu/rpc_global_enums.h",
    *escapes.NUMBER_HEADERS,
)
# No call has these as its parameters. They are in mapped memory, or behind a pointer.
OTHER_TYPES = re.compile(
    r"NvNotification|NvUnixEvent|NVOS32_HEAP_DUMP_BLOCK|Nvc[4-9a-f]6fControl"
    r"|NV_EVENT_BUFFER_(HEADER|RECORD|FECS_RECORD_V[1-9])"
    r"|NV2080_CTRL_(GPU|GR|FB)_INFO|NV0041_CTRL_SURFACE_INFO"
)


def extract(tree: SourceTree) -> Facts:
    headers = Headers(tree, tree.find(*HEADERS))
    layouts = Layouts(headers)
    escape_facts = escapes.extract(tree, headers, layouts)
    class_facts, other_class_names = classes.extract(tree, headers, layouts)
    control_facts, flag_bits = controls.extract(tree, headers, layouts)
    for name in (PAGE, *filter(OTHER_TYPES.fullmatch, headers.typedefs)):
        layouts.add(name)
    taken = {*escape_facts, *class_facts, *control_facts}
    numbers = constants.extract(tree, headers, taken)
    numbers["constants"] |= layouts.enumerators
    return {
        "schema": 1,
        "tag": tree.version,
        "arch": "x86_64",
        "escapes": escape_facts,
        "status": numbers["status"],
        "control_flag_bits": flag_bits,
        "classes": class_facts,
        "other_class_names": other_class_names,
        "controls": control_facts,
        "aliases": layouts.aliases,
        "structs": dict(sorted(layouts.structs.items())),
    } | numbers
