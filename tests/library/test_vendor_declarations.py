# SPDX-License-Identifier: MIT
"""Holds our declarations of CUDA and NVENC against cuda.h and nvEncodeAPI.h."""

import re
import subprocess
import sysconfig
from pathlib import Path

import pytest

from support.consumers import program
from support.paths import ROOT

CUDA_H = Path(sysconfig.get_path("purelib"), "nvidia/cu13/include/cuda.h")
NVENC_H = Path("/usr/include/ffnvcodec/nvEncodeAPI.h")
# Our struct: theirs, and our members with theirs.
CUDA_STRUCTS = {
    "cuda_uuid": ("CUuuid", "bytes"),
    "cuda_pair": ("CUcheckpointGpuPair", "from=oldUuid to=newUuid"),
    "cuda_lock_args": ("CUcheckpointLockArgs", "timeout_ms=timeoutMs"),
    "cuda_restore_args": ("CUcheckpointRestoreArgs", "pairs=gpuPairs pair_count=gpuPairsCount"),
    "cuda_no_args": ("CUcheckpointUnlockArgs", "reserved"),
}
NVENC_STRUCTS = {
    "nvenc_guid": ("GUID", "first=Data1 second=Data2 third=Data3 rest=Data4"),
    "nvenc_session": (
        "NV_ENC_OPEN_ENCODE_SESSION_EX_PARAMS",
        "version device_type=deviceType device api_version=apiVersion",
    ),
    "nvenc_config": (
        "NV_ENC_CONFIG",
        "version rate_mode=rcParams.rateControlMode average_rate=rcParams.averageBitRate "
        "most_rate=rcParams.maxBitRate",
    ),
    "nvenc_preset": ("NV_ENC_PRESET_CONFIG", "version config=presetCfg"),
    "nvenc_setup": (
        "NV_ENC_INITIALIZE_PARAMS",
        "version codec=encodeGUID preset=presetGUID width=encodeWidth height=encodeHeight "
        "frames=frameRateNum seconds=frameRateDen decides_picture_types=enablePTD "
        "is_asynchronous=enableEncodeAsync config=encodeConfig tuning=tuningInfo",
    ),
    "nvenc_functions": (
        "NV_ENCODE_API_FUNCTION_LIST",
        "version list_codecs=nvEncGetEncodeGUIDs initialize=nvEncInitializeEncoder "
        "destroy=nvEncDestroyEncoder open=nvEncOpenEncodeSessionEx "
        "last_error=nvEncGetLastErrorString get_preset=nvEncGetEncodePresetConfigEx",
    ),
}
# Their parameter types in our words. Enumerations and handles are plain in ours.
CUDA_TYPES = {ours[0]: f"struct {name}" for name, ours in CUDA_STRUCTS.items()} | {
    "CUcheckpointCheckpointArgs": "struct cuda_no_args",
    **dict.fromkeys(["CUcontext", "CUevent", "CUfunction", "CUmodule", "CUstream"], "void *"),
    "CUdevice": "int",
    "CUdeviceptr": "unsigned long long",
    "CUprocessState": "int",
    "CUresult": "int",
}


def ours(name):
    return (ROOT / "src/lib/vendor" / name).read_text().replace("\\\n", "")


def layout_claims(structs):
    for name, (theirs, members) in structs.items():
        yield f"sizeof(struct {name}) == sizeof({theirs})"
        yield f"_Alignof(struct {name}) == _Alignof({theirs})"
        for member in members.split():
            our, their = member.split("=")[0], member.split("=")[-1]
            yield f"offsetof(struct {name}, {our}) == offsetof({theirs}, {their})"
            yield f"sizeof(((struct {name} *)0)->{our}) == sizeof((({theirs} *)0)->{their})"


def constant_claims(text):
    pairs = re.findall(r"\bX\(((?:CUDA|NVENC)_\w+),\s*(\w+),", text)
    assert len(pairs) >= 10
    return [f"{our} == {their}" for our, their in pairs]


def false_claims(tmp_path, header, theirs, claims, more=""):
    if not theirs.exists():
        pytest.skip(f"needs {theirs.name}")
    source = f'#include "lib/vendor/{header}"\n#include "{theirs}"\n{more}\n'
    source += "#include <stdio.h>\n#include <string.h>\nint main(void) {\n"
    source += "".join(f'if (!({claim})) puts("{claim}");\n' for claim in [*claims, "1 == 2"]) + "}"
    options = ["-w", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include", "-o", tmp_path / "a"]
    subprocess.run([program("cc"), *options, "-xc", "-"], input=source, text=True, check=True)
    *found, control = subprocess.check_output([tmp_path / "a"], text=True).splitlines()
    assert control == "1 == 2"
    return found


def test_cuda(tmp_path):
    claims = [*constant_claims(ours("cuda.h")), *layout_claims(CUDA_STRUCTS)]
    claims.append("sizeof(struct cuda_no_args) == sizeof(CUcheckpointCheckpointArgs)")
    names = re.findall(r"\bX\((cu\w+),", ours("cuda.h"))
    assert len(names) > 15
    header = CUDA_H.read_text() if CUDA_H.exists() else ""
    for name in names if header else []:
        # cuda.h declares a versioned function under its plain name, and renames it with a macro.
        plain = name.removesuffix("_v2")
        assert name == plain or re.search(rf"#define {plain}\s.*\b{name}\b", header)
        parameters = re.search(rf"CUDAAPI {plain}\((.*?)\)", header, re.S)[1]
        parameters = " ".join(parameters.split())
        parameters = re.sub(r"\bCU\w+", lambda found: CUDA_TYPES[found[0]], parameters)
        our_type = f"__typeof__(((struct cuda *)0)->{name})"
        claims.append(f"__builtin_types_compatible_p({our_type}, int (*)({parameters}))")
    assert false_claims(tmp_path, "cuda.h", CUDA_H, claims) == []


def test_nvenc(tmp_path):
    claims = [*constant_claims(ours("nvenc.h")), *layout_claims(NVENC_STRUCTS)]
    claims.append("NVENC_API == NVENCAPI_VERSION")
    guids = {"nvenc_codecs[0]": "CODEC_H264", "nvenc_codecs[1]": "CODEC_HEVC"}
    guids |= {f"nvenc_presets[{i}]": f"PRESET_P{i + 1}" for i in range(7)}
    claims += [f"!memcmp(&{our}, &NV_ENC_{their}_GUID, 16)" for our, their in guids.items()]
    tables = re.findall(r"^const struct nvenc_guid .*?^};", ours("nvenc.c"), re.S | re.M)
    if NVENC_H.exists() and "NVENCAPI_MAJOR_VERSION 11" not in NVENC_H.read_text():
        pytest.skip("needs the header of interface 11")
    assert false_claims(tmp_path, "nvenc.h", NVENC_H, claims, "\n".join(tables)) == []
