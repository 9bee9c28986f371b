# SPDX-License-Identifier: MIT
"""Status codes, constants, bit fields and capability bits of the headers that clients use."""

import re
from collections.abc import Collection, Iterator

import c_text
from headers import Headers
from source_tree import NUMA_HEADER, SDK, UNIX, SourceError, SourceTree
from table_files import Facts

STATUS_HEADER = f"{SDK}/nvstatuscodes.h"
MAX_BITS = 1024


def below(folder: str, names: str) -> list[str]:
    return [f"{folder}{name}.h" for name in names.split()]


# A driver need not have all of them.
HEADERS = (
    *below(f"{SDK}/", "nvlimits alloc/alloc_channel nvos nverror"),
    *below(f"{UNIX}/include/", "nv-ioctl-numbers nv-ioctl"),
    NUMA_HEADER,
    *below(f"{SDK}/class/cl", "0000 0000_notification 0005 0080 00de 2080 2080_notification"),
    *below(f"{SDK}/class/cl", "90cd 90cdfecs 90cdtypes a06fsubch b0b5sw c361 c637"),
    *below(f"{SDK}/class/cl", "c36f c46f c56f c86f c96f ca6f c5b5 c7b5 c8b5 cab5 c6c0"),
    *below(f"{SDK}/ctrl/ctrl", "xxxx 0041 00de 906f 90cd a06c b06f c36f c637 c638"),
    *below(f"{SDK}/ctrl/ctrl0000/ctrl0000", "client diag event gpu gpuacct system unix"),
    *below(f"{SDK}/ctrl/ctrl0080/ctrl0080", "bsp dma fb fifo gpu gr host msenc nvjpg"),
    *below(f"{SDK}/ctrl/ctrl2080/ctrl2080", "bios bus ce ecc event fb fifo gpu gpumon gr gsp mc"),
    *below(f"{SDK}/ctrl/ctrl2080/ctrl2080", "nvd nvlink nvlink_common perf rc thermal tmr"),
)
# Of these large headers, only the macros that match are taken.
ONLY = {
    "clc6c0.h": "C0_(SET_OBJECT|NO_OPERATION|WAIT_FOR_IDLE|LINE_|OFFSET_OUT|PITCH_OUT|LAUNCH_DMA"
    "|LOAD_INLINE_DATA|SET_REPORT_SEMAPHORE)",
    "ctrl0000diag.h": "RPC",
    "ctrl0000system.h": "GET_FEATURES|P2P|GET_PRIVILEGED|GET_BUILD",
    "ctrl2080nvlink.h": "CAPS|DEVICE_INFO|_STATUS_|MAX_|COUNTER|_SL[01]_|BLACKWELL",
}
# Other enumerators are taken only where a struct has a member of their type.
ENUMERATORS = ("RUSD_", "NVDUMP_COMPONENT_", "NV_VGPU_MSG_")
UNWANTED = re.compile("_MESSAGE_ID$|_MEM_OP_")
# Anything else is no number, and might upset the parser for the lines after it.
EXPRESSION = re.compile(r"[\w\s()+\-*/%<>|&^~!?:=,']+")
# A capability is written "byte:mask" with the mask in hexadecimal, and a bit field "high:low".
CAPABILITY = re.compile(r"(\d+) *: *(0x[0-9A-Fa-f]+)")


def wanted_macros(file: str, macros: list[c_text.Macro]) -> Iterator[c_text.Macro]:
    only = re.compile(ONLY.get(file.rpartition("/")[2], ""))
    for macro in macros:
        is_balanced = macro.body.count("(") == macro.body.count(")")
        if only.search(macro.name) and is_balanced and EXPRESSION.fullmatch(macro.body):
            yield macro


def is_bit_field(high: int, low: int) -> bool:
    """Ranges of addresses are written in the same way."""
    return 0 <= low <= high < MAX_BITS


def extract(tree: SourceTree, headers: Headers, taken: Collection[str]) -> Facts:
    """The sections `status`, `constants`, `bitfields` and `caps`, without the names in `taken`."""
    bodies = {
        macro.name: macro.body
        for file in tree.find(*HEADERS)
        for macro in wanted_macros(file, headers.macros[file])
        if macro.name not in taken and not UNWANTED.search(macro.name)
    }
    constants = headers.evaluate(bodies)
    others = [name for name in bodies if name not in constants]
    # A macro "a:b" completes a conditional expression, which can pick either half.
    halves = headers.evaluate(f"{pick} ? {name}" for name in others for pick in (1, 0))
    pairs = {
        name: [halves[f"1 ? {name}"], halves[f"0 ? {name}"]]
        for name in others
        if f"1 ? {name}" in halves and f"0 ? {name}" in halves
    }
    caps = {name: pair for name, pair in pairs.items() if CAPABILITY.fullmatch(bodies[name])}

    for name, value in headers.enumerators().items():
        if name.startswith(ENUMERATORS):
            constants[name] = value
    codes = c_text.calls(c_text.code_of(tree.read(STATUS_HEADER)), "NV_STATUS_CODE")
    status = headers.require(columns[0] for _, columns in codes)
    if "NV_OK" not in status:
        raise SourceError(f"{STATUS_HEADER} does not define NV_OK")
    return {
        "status": status,
        "constants": constants,
        "bitfields": {
            name: pair for name, pair in pairs.items() if name not in caps and is_bit_field(*pair)
        },
        "caps": caps,
    }
