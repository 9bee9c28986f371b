# SPDX-License-Identifier: MIT
"""The stand-ins for libcuda, CUPTI and NVENC, and their declarations against the real headers."""

import ctypes
import importlib.metadata
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from support.consumers import program

from .cuda_rules import RULES

HERE = Path(__file__).resolve().parent
ROOT = HERE.parent.parent
OURS = ROOT / "sim/vendor/cuda"
NVENC_HEADER = Path("/usr/include/ffnvcodec/nvEncodeAPI.h")
INCLUDES = f'#include <stdio.h>\n#include <cupti.h>\n#include "{NVENC_HEADER}"\n'
# The vendor's name for each type of ours that layouts.h does not name.
TYPES = {
    "struct cu_context *": "CUcontext",
    "struct cu_stream *": "CUstream",
    "struct cu_event *": "CUevent",
    "struct cu_module *": "CUmodule",
    "struct cu_function *": "CUfunction",
    "struct subscriber *": "CUpti_SubscriberHandle",
    "struct record": "CUpti_Activity",
    "callback_function": "CUpti_CallbackFunc",
    "request_function": "CUpti_BuffersCallbackRequestFunc",
    "complete_function": "CUpti_BuffersCallbackCompleteFunc",
    "clock_function": "CUpti_TimestampCallbackFunc",
}
LAYOUTS = re.findall(r"/\* (\w+) \*/\n(struct \w+) {(.*?)}", (OURS / "layouts.h").read_text(), re.S)


def members_of(body):
    names = re.findall(r"(\w+)(?:\[\d+\])?[,;]", re.sub(r"/\*.*?\*/", "", body))
    return [name for name in names if not name.startswith("unused")]


@pytest.fixture(scope="module")
def cc():
    """Compiles after the vendor's headers, and gives the errors."""
    try:
        files = importlib.metadata.files("nvidia-cuda-cupti")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-cuda-cupti")
    if not NVENC_HEADER.exists():
        pytest.skip("needs libffmpeg-nvenc-dev")
    folder = next(Path(file.locate()).parent for file in files if file.name == "cupti.h")

    def cc(source, *options, includes=INCLUDES):
        command = [program("cc"), "-w", f"-I{folder}", f"-I{OURS}", *options, "-xc", "-"]
        result = subprocess.run(command, input=includes + source, text=True, capture_output=True)
        return [line for line in result.stderr.splitlines() if "error" in line]

    return cc


def false_claims(cc, claims, **options):
    """One claim that must fail shows that the compiler judged them."""
    lines = (f'_Static_assert({claim}, "{claim}");\n' for claim in [*claims, "1 == 2"])
    *errors, planted = cc('#include "layouts.h"\n' + "".join(lines), "-fsyntax-only", **options)
    assert "1 == 2" in planted
    return errors


def test_constants(cc):
    pattern = r"\b((?:CU|NV)\w*_\w+)(?:, | = | )(\d\w*)"
    pairs = re.findall(pattern, (OURS / "constants.h").read_text())
    calls = re.findall(r"X\((cu\w+), (\d+)\)", (ROOT / "sim/machine/cuda_calls.h").read_text())
    pairs += [(f"CUPTI_DRIVER_TRACE_CBID_{name}", id) for name, id in calls]
    assert len(pairs) > 180
    assert false_claims(cc, [f"{name} == {value}" for name, value in pairs]) == []


def test_structs(cc):
    assert len(LAYOUTS) == (OURS / "layouts.h").read_text().count("};")
    claims = [
        "sizeof(CUpti_ActivityKernel9) == offsetof(struct kernel_record, isDeviceLaunched)",
        "sizeof(CUpti_ActivityMemcpy5) == offsetof(struct copy_record, copyCount)",
        "sizeof(CUpti_ActivityMemset4) == offsetof(struct set_record, sourceGraphId)",
    ]
    for theirs, ours, body in LAYOUTS:
        claims.append(f"sizeof({ours}) == sizeof({theirs})")
        for member in members_of(body):
            claims.append(f"offsetof({ours}, {member}) == offsetof({theirs}, {member})")
            claims.append(f"sizeof(({ours}){{}}.{member}) == sizeof(({theirs}){{}}.{member})")
    assert false_claims(cc, claims) == []


def test_functions(cc):
    source = "".join(path.read_text() for path in sorted(OURS.glob("*.c")))
    functions = re.findall(r"^(?:CUDA\(\w+,|CUPTI\(|NVENC\()\s*(\w+),(.*?)\n{", source, re.S | re.M)
    listed = re.findall(r"X\((\w+)", (ROOT / "sim/machine/cuda_calls.h").read_text())
    assert {name for name, _ in functions} | {"cuCtxSynchronize", "cuptiFinalize"} == set(listed)
    claims = []
    for name, pairs in functions:
        spelled = " ".join(",".join(re.findall(r"\(([^,()]+),", pairs)).split())
        for ours, theirs in [*TYPES.items(), *((ours, theirs) for theirs, ours, _ in LAYOUTS)]:
            spelled = spelled.replace(ours, theirs)
        result = {"cup": "CUptiResult", "nvE": "NVENCSTATUS", "NvE": "NVENCSTATUS"}.get(name[:3])
        declared, ours = name.replace("nvEnc", "NvEnc"), f"{result or 'CUresult'}({spelled})"
        claims.append(f"__builtin_types_compatible_p(__typeof__({declared}), {ours})")
    # With this, cuda.h also declares the older versions of its functions.
    includes = "#define __CUDA_API_VERSION_INTERNAL\n#include <cuda.h>\n"
    includes += (
        f'#include <cupti_activity.h>\n#include <cupti_version.h>\n#include "{NVENC_HEADER}"\n'
    )
    assert false_claims(cc, claims, includes=includes) == []


@pytest.fixture(scope="module")
def facts(cc, tmp_path_factory):
    """A file with what the rules take from the vendor's headers."""
    text = (HERE / "cuda_rules.py").read_text() + (HERE / "cuda_caller.py").read_text()
    structs = {theirs: members_of(body) for theirs, _, body in LAYOUTS}
    structs |= {"CUpti_Activity": ["kind"], "cuEventCreate_params": ["phEvent"]}
    structs |= {"CUpti_ActivityKernel9": [], "CUpti_ActivityMemcpy5": []}
    guids = ["CODEC_H264", "CODEC_HEVC", *(f"PRESET_P{n + 1}" for n in range(7))]
    wanted = {
        "constants": {name: f"@{name}@" for name in re.findall(r"\bC\.((?:CU|NV)\w+)", text)},
        "guids": {
            f"NV_ENC_{name}_GUID": [f"@((uint64_t *)&NV_ENC_{name}_GUID)[{n}]@" for n in (0, 1)]
            for name in guids
        },
        "structs": {
            type: {"": [0, f"@sizeof({type})@"]}
            | {m: [f"@offsetof({type}, {m})@", f"@sizeof(({type}){{}}.{m})@"] for m in members}
            for type, members in structs.items()
        },
    }
    pieces, folder = re.split(r'"@|@"', json.dumps(wanted)), tmp_path_factory.mktemp("cuda")
    prints = "".join(f'printf("%llu ", (unsigned long long)({ask}));' for ask in pieces[1::2])
    assert cc(f"int main(void) {{ {prints} }}", "-o", folder / "ask") == []
    pieces[1::2] = subprocess.check_output(folder / "ask", text=True).split()
    (folder / "facts.json").write_text("".join(pieces))
    return folder / "facts.json"


@pytest.mark.parametrize("name", RULES)
def test_rule(rmtool, facts, name):
    _, misuses, machine = RULES[name]
    command = ["env", f"FACTS={facts}", sys.executable, "-S", HERE / "cuda_rules.py", name]
    result = rmtool.program(command, **machine)
    assert (result.status, result.stats["cuda_misuses"]) == (0, misuses), result.err
    assert "Traceback" not in result.err


def test_the_injected_library_starts_once_and_a_missing_one_is_passed_over(rmtool, cc, tmp_path):
    source = 'int InitializeInjection(void) { return puts("injected") >= 0; }'
    assert cc(source, "-shared", "-fPIC", "-o", tmp_path / "tool.so", includes="") == []
    script = f"for name in tool.so absent.so; do CUDA_INJECTION64_PATH={tmp_path}/$name "
    result = rmtool.shell(script + "example-cuda-work --primary --time-creates=5; done")
    said = re.findall(r"^[a-z]+", result.out, re.M)
    assert said == ["injected", *["ready", "ns", "done"] * 2]
    assert [result.stats[f"cuda_{name}"] for name in ("launches", "copies", "contexts")] == [
        22,
        4,
        0,
    ]


def test_rm_lists_a_cuda_process_with_its_real_name(rmtool):
    script = "coproc example-cuda-work --loop --mib=72; read -r _ pid <&$COPROC; "
    result = rmtool.shell(
        script + "rmtool process list --source=rm --format=json; true", machine="t4"
    )
    (row,) = result.rows
    assert (row["mem_used_bytes"], row["command"]) == (
        200 << 20,
        "example-cuda-work --loop --mib=72",
    )


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("cuda-error:call=cuMemAloc_v2,code=2", "did you mean 'cuMemAlloc_v2'"),
        ("cuda-error:call=cuInit,code=0", "from 1 to 999"),
        ("cuda-error:call=cuInit,code=2,gpu=0", "only cuCheckpointProcessRestore"),
        ("checkpoint-ruin:call=cuInit", "only a step"),
    ],
)
def test_a_wrong_fault_gets_one_line(rmtool, fault, words):
    result = rmtool.program(["true"], machine="t4", faults=[fault])
    assert (result.status, result.err.count("\n"), words in result.err) == (2, 1, True)


def test_outside_a_run_they_have_other_names_and_do_not_work(build):
    folder = build / "sim/vendor/cuda"
    assert not list(folder.glob("libcu*.so*")) + list(folder.glob("libnv*"))
    script = "import ctypes, sys; sys.exit(ctypes.CDLL(sys.argv[1]).cuInit(0))"
    stub_library = 34
    done = subprocess.run([sys.executable, "-S", "-c", script, folder / "cuda.so"])
    assert done.returncode == stub_library


def test_the_hosts_own_libraries_are_hidden_inside_a_run(rmtool, cc, tmp_path):
    theirs = tmp_path / "libcupti.so.12"
    assert cc("int from_the_host;", "-shared", "-fPIC", "-o", theirs, includes="") == []
    assert hasattr(ctypes.CDLL(theirs), "from_the_host")
    load = [sys.executable, "-S", "-c", "import ctypes; ctypes.CDLL('libcupti.so.12')"]
    environment = rmtool.environment | {"LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run(
        [*rmtool.sim_run("t4"), "--", *load], env=environment, capture_output=True
    )
    assert b"libcupti.so.12: file too short" in done.stderr
