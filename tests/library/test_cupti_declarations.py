# SPDX-License-Identifier: MIT
"""Holds our declarations of CUPTI against NVIDIA's headers, with the compiler as the judge."""

import importlib.metadata
import re
import subprocess
from pathlib import Path

import pytest

from support.consumers import program
from support.paths import ROOT

OURS = (ROOT / "src/lib/vendor/cupti.h").read_text().replace("\\\n", "")
WORK = "kind start end device=deviceId context=contextId stream=streamId"
KERNEL = f"{WORK} name " + " ".join(
    f"{shape}[{i}]={shape}{axis}" for shape in ("grid", "block") for i, axis in enumerate("XYZ")
)
COPY = f"{WORK} bytes direction=copyKind"
# Our members in every release of a record from that of CUDA 11.0, and then from that of 11.6.
RECORDS = [
    ("cupti_kernel", "Kernel", 4, KERNEL, 7, "channel=channelID"),
    ("cupti_transfer", "Memcpy", 3, COPY, 5, "channel=channelID"),
    ("cupti_transfer", "MemcpyPtoP", 2, COPY, 4, "peer_channel=channelID"),
    ("cupti_transfer", "Memset", 2, f"{WORK} bytes", 4, "channel=channelID"),
]
STRUCTS = [
    (
        "cupti_call",
        "CUpti_CallbackData",
        "site=callbackSite function=functionName parameters=functionParams context "
        "result=functionReturnValue symbol=symbolName context_id=contextUid memo=correlationData",
    ),
    (
        "cupti_resource",
        "CUpti_ResourceData",
        "context stream=resourceHandle.stream description=resourceDescriptor",
    ),
    ("cupti_module", "CUpti_ModuleResourceData", "id=moduleId size=cubinSize"),
    ("cupti_creation", "cuEventCreate_params", "handle=phEvent flags=Flags"),
    ("cupti_creation", "cuIpcOpenEventHandle_params", "handle=phEvent"),
    ("cupti_creation", "cuStreamCreate_params", "handle=phStream flags=Flags"),
    ("cupti_creation", "cuStreamCreateWithPriority_params", "handle=phStream flags priority"),
    ("cupti_destruction", "cuEventDestroy_params", "handle=hEvent"),
    ("cupti_destruction", "cuEventDestroy_v2_params", "handle=hEvent"),
]
# We hold these as plain pointers and numbers.
HANDLES = r"CU(context|stream)|CUpti_SubscriberHandle"
OUR_TYPES = {
    "CUpti_CallbackFunc": "cupti_callback *",
    "CUpti_BuffersCallbackRequestFunc": "cupti_buffer_request *",
    "CUpti_BuffersCallbackCompleteFunc": "cupti_buffer_return *",
    "CUpti_Activity": "void",
}


@pytest.fixture(scope="module")
def theirs():
    try:
        files = importlib.metadata.files("nvidia-cuda-cupti")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-cuda-cupti")
    return next(Path(file.locate()) for file in files if file.name == "cupti.h").parent


def compile_with(theirs, stage, text):
    source = "".join(f'#include "{name}"\n' for name in ("lib/vendor/cupti.h", "cupti.h")) + text
    folders = [f"-I{folder}" for folder in (theirs, ROOT / "src", ROOT / "include")]
    command = [program("cc"), stage, "-w", "-D_GNU_SOURCE", *folders, "-xc", "-"]
    return subprocess.run(command, input=source, text=True, capture_output=True)


@pytest.fixture(scope="module")
def declarations(theirs):
    return compile_with(theirs, "-E", "").stdout


def failed(theirs, claims):
    """Those that are false. One more is added, to show that the compiler got to the end."""
    claims = [*claims, "CUPTI_TAKEN == CUPTI_SUCCESS"]
    text = "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
    output = compile_with(theirs, "-fsyntax-only", text).stderr
    *errors, last = (line for line in output.splitlines() if "error" in line)
    assert claims[-1] in last
    return errors


def same_places(ours, their_type, members):
    for member in members.split():
        mine, other = member.split("=")[0], member.split("=")[-1]
        yield f"offsetof(struct {ours}, {mine}) == offsetof({their_type}, {other})"
        yield f"sizeof((struct {ours}){{}}.{mine}) == sizeof(({their_type}){{}}.{other})"


def test_constants(theirs):
    pairs = re.findall(r"X\(([A-Z]\w+),\s*(CU\w+),", OURS)
    assert len(pairs) > 30
    claims = [f"{ours} == {name}" for ours, name in pairs]
    assert failed(theirs, [*claims, "CUPTI_API_VERSION < CUPTI_TOO_NEW"]) == []


def test_versions(theirs):
    history = (theirs / "cupti_version.h").read_text()
    for name, release in ("CUPTI_OLDEST", "11.0"), ("CUPTI_WITH_CHANNELS", "11.6"):
        number = re.search(rf"{name} = (\d+)", OURS)[1]
        assert re.search(rf"\bv{number} *: CUDA Toolkit {release}\b", history)


def test_every_release_of_each_record(theirs, declarations):
    claims = []
    for ours, record, oldest, members, with_channel, channel in RECORDS:
        releases = set(map(int, re.findall(rf"}} CUpti_Activity{record}(\d+);", declarations)))
        assert {oldest, with_channel} <= releases
        for release in (number for number in releases if number >= oldest):
            wanted = f"{members} {channel if release >= with_channel else ''}"
            claims += same_places(ours, f"CUpti_Activity{record}{release}", wanted)
    assert failed(theirs, claims) == []


def test_callback_data(theirs):
    assert failed(theirs, [claim for each in STRUCTS for claim in same_places(*each)]) == []


def test_functions(theirs, declarations):
    def parameters_of(pattern):
        declared = re.search(rf"{pattern}\s*\(([^()]*)\)\s*;", declarations)[1]
        declared = re.sub(rf"\b({HANDLES})\b", "void *", declared)
        return re.sub(r"\w+", lambda word: OUR_TYPES.get(word[0], word[0]), declared)

    functions = re.findall(r"X\((cu\w+),\s*\((.*?)\)\)", OURS)
    assert len(functions) > 15
    pairs = [
        (f"unsigned({ours})", "CUresult(" + parameters_of(rf"CU\w*[rR]esult +{name}") + ")")
        for name, ours in functions
    ]
    pairs += [
        (ours, "void(*)(" + parameters_of(rf"\*\s*{name}\)") + ")")
        for name, ours in OUR_TYPES.items()
        if name.endswith("Func")
    ]
    claims = [f"__builtin_types_compatible_p({a}, {' '.join(b.split())})" for a, b in pairs]
    assert failed(theirs, [*claims, "sizeof(CUptiResult) == sizeof(unsigned)"]) == []
