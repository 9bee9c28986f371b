# SPDX-License-Identifier: MIT
"""A made-up driver, as small as the extractor allows, in the folders of NVIDIA's."""

SDK = "src/common/sdk/nvidia/inc"
RMAPI = "src/nvidia/src/kernel/rmapi"
UNIX = "src/nvidia/arch/nvalloc/unix"

TYPES = f"{SDK}/nvtypes.h"
CONSTANTS = f"{SDK}/nvos.h"
PAGE = f"{SDK}/class/cl00de.h"
CONTROLS = f"{SDK}/ctrl/ctrl2080/ctrl2080gpu.h"
RESOURCES = f"{RMAPI}/resource_list.h"
METHODS = "src/nvidia/generated/g_lamp_nvoc.c"
FLAGS = "src/nvidia/inc/kernel/rmapi/control.h"
ESCAPES = f"{UNIX}/src/escape.c"
SHIMS = "src/nvidia/interface/deprecated/rmapi_deprecated_control.c"

FLAG_BITS = {
    "NO_GPUS_LOCK": 0x1,
    "PRIVILEGED": 0x2,
    "NON_PRIVILEGED": 0x4,
    "INTERNAL": 0x8,
    "ROUTE_TO_PHYSICAL": 0x10,
    "GPU_LOCK_DEVICE_ONLY": 0x20,
    "API_LOCK_READONLY": 0x40,
    "NO_API_LOCK": 0x80,
    "RM_TEST_ONLY_CODE": 0x100,
    "PRIVILEGED_IF_RS_ACCESS_DISABLED": 0x200,
}


def method(number, flags, params=None, rights=0, owner="Lamp"):
    bits = sum(FLAG_BITS[flag] for flag in flags.split())
    size = f"sizeof({params})" if params else "0 /* nothing */"
    return (
        f"{{ /*flags=*/ {bits:#x}u, /*accessRight=*/{rights:#x}u, /*methodId=*/ {number:#x}u,\n"
        f'  /*paramSize=*/ {size}, &__nvoc_class_def_{owner}.info, "handle{number:x}" }},\n'
    )


def control(name, number, params=None):
    low = f"{params}_MESSAGE_ID" if params else hex(number & 0xFF)
    return f"#define {name} ({number:#x}U) /* (FINN_LAMP_INTERFACE_ID << 8) | {low} */\n"


FILES = {
    "version.mk": "NVIDIA_VERSION = 700.10.02\n",
    TYPES: """
        #pragma once
        #include <stdint.h>
        typedef uint8_t NvU8, NvBool;
        typedef uint32_t NvU32;
        typedef NvU32 NvHandle;
        typedef int32_t NvTemp;
        typedef void *NvP64;
    """,
    f"{SDK}/nvstatus.h": """
        #define NV_STATUS_CODE(name, number, words) name = number,
        enum {
        #include "nvstatuscodes.h"
        };
    """,
    f"{SDK}/nvstatuscodes.h": """
        NV_STATUS_CODE(NV_OK, 0, "fine, (really")
        NV_STATUS_CODE(NV_ERR_DARK, 0x2a, "dark")
    """,
    CONSTANTS: """
        #pragma once
        #define PLAIN 7U
        #define DERIVED (PLAIN * \\
            6) // 42
        #define BELOW_ZERO (-3)
        #define ALL_ONES (~0ULL)
        #define LETTER 'A'
        #define FIELD 11:4
        #define SAME_FIELD FIELD
        #define ADDRESSES 0x81ffff:0x810000
        #define CAPABILITY 2:0x10
        #define WORDS "no number"
        #define TWICE(x) (2 * (x))
        #if 0
        #define SWITCHED_OFF 1
        #endif
        /*
        #define COMMENTED_OUT 1
        */
        typedef struct { NvHandle client; NvP64 buffer; } LONG_CALL;
        typedef struct { NvHandle client; } SHORT_CALL;
        typedef struct lamp_tag { int16_t watts; } LAMP_PARAMS;
        #define OLD_LAMP_PARAMS LAMP_PARAMS
    """,
    PAGE: """
        enum { RUSD_FIRST, RUSD_SECOND, NOT_OF_INTEREST };
        typedef struct { volatile uint64_t stamp; NvTemp heat; } RUSD_SECTION;
        typedef struct NV00DE_SHARED_DATA {
            NvU8 mark;
            RUSD_SECTION sections[2];
        } NV00DE_SHARED_DATA;
    """,
    CONTROLS: """
        typedef enum { DIM, BRIGHT = 5 } MODE;
        typedef struct {
            NvBool on;
            NvU32 far __attribute__((aligned(16)));
            uint16_t grid[2][3];
            MODE mode;
            union { char name[5]; float level; } named;
            union { NvHandle owner; };
        } READ_PARAMS;
        typedef READ_PARAMS OTHER_NAME;
        typedef struct { NvU32 secret; } HIDDEN_PARAMS;
        #define NV2080_READ_SYNONYM NV2080_READ_V2
    """
    + control("NV2080_READ", 0x20800101, "SHORT_CALL")
    + control("NV2080_READ_V2", 0x20800102, "READ_PARAMS")
    + control("NV2080_SWITCH", 0x20800103)
    + control("NV2080_FIRMWARE", 0x20800104, "OTHER_NAME")
    + control("NV2080_HIDDEN", 0x20800105, "HIDDEN_PARAMS")
    + control("NV2080_GONE", 0x20800106)
    + control("NV2080_FREE_OF_LOCKS", 0x20800107)
    + control("NV2080_INHERITED", 0x20800108)
    + control("NV2080_HANDED_ON", 0x2080C101),
    METHODS: method(
        0x20800102, "NON_PRIVILEGED GPU_LOCK_DEVICE_ONLY API_LOCK_READONLY", "READ_PARAMS"
    )
    + method(0x20800103, "PRIVILEGED RM_TEST_ONLY_CODE PRIVILEGED_IF_RS_ACCESS_DISABLED", rights=2)
    + method(0x20800104, "NON_PRIVILEGED ROUTE_TO_PHYSICAL NO_GPUS_LOCK", "OTHER_NAME")
    + method(0x20800105, "INTERNAL", "HIDDEN_PARAMS")
    + method(0x20800107, "NON_PRIVILEGED NO_GPUS_LOCK NO_API_LOCK")
    + method(0x20800108, "NON_PRIVILEGED API_LOCK_READONLY", owner="LampBase")
    + method(0x20800109, ""),
    FLAGS: "".join(f"#define RMCTRL_FLAGS_{name} {bit:#x}\n" for name, bit in FLAG_BITS.items()),
    SHIMS: "table[] = { { NV2080_READ, V2_CONVERTER(convert) }, { 0 } };\n",
    "src/nvidia/generated/g_allclasses.h": """
        #define CLIENT 0x0
        #define LAMP (0x2080)
        #define OLD_LAMP (0x2080) // alias
        #define PROBE 0x50
    """,
    f"{RMAPI}/resource_desc_flags.h": """
        #define RS_FLAGS_ACQUIRE_GPUS_LOCK_ON_ALLOC (1 << 0)
        #define RS_FLAGS_ACQUIRE_GPUS_LOCK_ON_FREE (1 << 1)
        #define RS_FLAGS_ALLOC_RPC_TO_PHYS_RM (1 << 2)
        #define RS_FLAGS_ALLOC_NON_PRIVILEGED (1 << 3)
        #define RS_FLAGS_ALLOC_PRIVILEGED (1 << 4)
        #define RS_FLAGS_USUAL (RS_FLAGS_ALLOC_NON_PRIVILEGED | RS_FLAGS_ALLOC_RPC_TO_PHYS_RM)
    """,
    RESOURCES: """
        // RS_ENTRY(in a comment
        RS_ENTRY(CLIENT, Client, NV_FALSE, RS_ROOT_OBJECT, RS_OPTIONAL(NvHandle), 0,
            0, RS_ACCESS_NONE)
        #if defined(DEBUG)
        RS_ENTRY(PROBE, Probe, NV_FALSE, RS_ANY_PARENT, RS_NONE, 0,
            RS_FLAGS_ALLOC_PRIVILEGED, RS_ACCESS_LIST(RS_ACCESS_NICE))
        #endif
        RS_ENTRY(/* name, first */ LAMP, Lamp, NV_TRUE, RS_LIST(classId(Client), classId(Probe)),
            RS_REQUIRED(OLD_LAMP_PARAMS), 0,
            RS_FLAGS_USUAL | RS_FLAGS_ACQUIRE_GPUS_LOCK_ON_ALLOC, RS_ACCESS_NONE)
    """,
    f"{UNIX}/include/nv_escape.h": """
        #define BASE 200
        #define NV_ESC_LIST (BASE + 1)
        #define NV_ESC_EARLY (BASE + 2)
        #define NV_ESC_EVENT 40
        #define NV_ESC_RM_CONTROL 42
        #define NV_ESC_NEVER 43
    """,
    "kernel-open/nvidia/nv.c": """
        if (arg_cmd == NV_ESC_EARLY) { SHORT_CALL *call = arg_copy; }
        case NV_ESC_LIST: { count = arg_size / sizeof(NvU32); NV_ACTUAL_DEVICE_ONLY(nv); }
        case NV_ESC_NOT_OURS: break;
    """,
    f"{UNIX}/src/osapi.c": """
        case NV_ESC_EVENT: { if (dataSize != sizeof(SHORT_CALL)) { say("}"); } }
    """,
    ESCAPES: """
        case NV_ESC_RM_CONTROL:
        {
            SHORT_CALL *brief = data;
            LONG_CALL *whole;
            if (dataSize != sizeof(*brief) && dataSize != sizeof(*whole))
                return;
            NV_CTL_DEVICE_ONLY(nv);
        }
    """,
}


def write(root, edits=()):
    """Each edit is a file, a text in it and its replacement. A text of None removes the file."""
    files = dict(FILES)
    for name, old, new in edits:
        if old is None:
            del files[name]
        else:
            assert old in files[name], old
            files[name] = files[name].replace(old, new)
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)
    return root
