# SPDX-License-Identifier: MIT
"""Holds our declarations of NVML against NVIDIA's nvml.h, with the compiler as the judge."""

import importlib.metadata
import re
import subprocess
from pathlib import Path

import pytest

from support.consumers import program
from support.paths import ROOT

HEADERS = sorted((ROOT / "src/lib/vendor").glob("nvml*.h"))
OURS = "".join(path.read_text() for path in HEADERS).replace("\\\n", "")
# Our struct, theirs, and our members with theirs.
ENGINES = (
    "engines.multiprocessors=multiprocessorCount engines.copy_engines=copyEngineCount "
    "engines.decoders=decoderCount engines.encoders=encoderCount engines.jpeg_decoders=jpegCount "
    "engines.ofa_engines=ofaCount"
)
SHARED_ENGINES = re.sub(r"=(?!multi)(\w)", lambda match: f"=shared{match[1].upper()}", ENGINES)
STRUCTS = [
    ("nvml_mig_attributes", "nvmlDeviceAttributes_t", f"{SHARED_ENGINES} memory_mib=memorySizeMB"),
    (
        "nvml_gpu_profile",
        "nvmlGpuInstanceProfileInfo_v2_t",
        "version id has_p2p=isP2pSupported slices=sliceCount instance_count=instanceCount "
        f"{ENGINES} memory_mib=memorySizeMB name",
    ),
    (
        "nvml_compute_profile",
        "nvmlComputeInstanceProfileInfo_v2_t",
        f"version id slices=sliceCount instance_count=instanceCount {SHARED_ENGINES} name",
    ),
    ("nvml_placement", "nvmlGpuInstancePlacement_t", "start size"),
    ("nvml_placement", "nvmlComputeInstancePlacement_t", "start size"),
    ("nvml_gpu_instance_info", "nvmlGpuInstanceInfo_t", "id profile_id=profileId placement"),
    (
        "nvml_compute_instance_info",
        "nvmlComputeInstanceInfo_t",
        "id profile_id=profileId placement",
    ),
    (
        "nvml_pci",
        "nvmlPciInfo_t",
        "short_bus_id=busIdLegacy domain bus device device_id=pciDeviceId "
        "subsystem_id=pciSubSystemId bus_id=busId",
    ),
    ("nvml_memory", "nvmlMemory_t", "total free used"),
    ("nvml_memory", "nvmlBAR1Memory_t", "total=bar1Total free=bar1Free used=bar1Used"),
    ("nvml_memory_v2", "nvmlMemory_v2_t", "version total reserved free used"),
    (
        "nvml_process",
        "nvmlProcessInfo_v2_t",
        "pid memory=usedGpuMemory gpu_instance=gpuInstanceId compute_instance=computeInstanceId",
    ),
    ("nvml_sample", "nvmlSample_t", "time=timeStamp value=sampleValue"),
    (
        "nvml_vgpu_sample",
        "nvmlVgpuInstanceUtilizationSample_t",
        "instance=vgpuInstance time=timeStamp gpu=smUtil memory=memUtil encoder=encUtil "
        "decoder=decUtil gpu.as_unsigned=smUtil.uiVal",
    ),
    (
        "nvml_accounting",
        "nvmlAccountingStats_t",
        "gpu_percent=gpuUtilization memory_percent=memoryUtilization most_bytes=maxMemoryUsage "
        "milliseconds=time is_running=isRunning",
    ),
    (
        "nvml_process_sample",
        "nvmlProcessUtilizationSample_t",
        "pid time=timeStamp sm=smUtil memory=memUtil encoder=encUtil decoder=decUtil",
    ),
    ("nvml_temperature", "nvmlTemperature_t", "version sensor=sensorType celsius=temperature"),
    ("nvml_margin", "nvmlMarginTemperature_t", "version celsius=marginTemperature"),
    ("nvml_fabric_v1", "nvmlGpuFabricInfo_t", "cluster=clusterUuid status state"),
    (
        "nvml_fabric",
        "nvmlGpuFabricInfoV_t",
        "version cluster=clusterUuid status clique=cliqueId state health_mask=healthMask "
        "health_summary=healthSummary",
    ),
    (
        "nvml_sram_errors",
        "nvmlEccSramErrorStatus_t",
        "version parity=aggregateUncParity secded=aggregateUncSecDed "
        "volatile_parity=volatileUncParity "
        "volatile_secded=volatileUncSecDed in_l2=aggregateUncBucketL2 in_sm=aggregateUncBucketSm "
        "in_pcie=aggregateUncBucketPcie in_mcu=aggregateUncBucketMcu "
        "elsewhere=aggregateUncBucketOther exceed_threshold=bThresholdExceeded",
    ),
    ("nvml_versioned", "nvmlDeviceAddressingMode_t", "version value"),
    ("nvml_versioned", "nvmlVgpuHeterogeneousMode_t", "version value=mode"),
    ("nvml_versioned", "nvmlDeviceCapabilities_t", "version value=capMask"),
    ("nvml_versioned", "nvmlDramEncryptionInfo_t", "version value=encryptionState"),
    ("nvml_pdi", "nvmlPdi_t", "version value"),
    (
        "nvml_platform",
        "nvmlPlatformInfo_t",
        "version guid=ibGuid chassis_serial=chassisSerialNumber slot=slotNumber tray=trayIndex "
        "host=hostId peer_type=peerType module=moduleId",
    ),
    ("nvml_platform", "nvmlPlatformInfo_v1_t", "chassis_serial=rackGuid module=moduleId"),
    ("nvml_hostname", "nvmlHostname_v1_t", "text=value"),
    (
        "nvml_capture_stats",
        "nvmlFBCStats_t",
        "sessions=sessionsCount fps=averageFPS latency=averageLatency",
    ),
    (
        "nvml_repairs",
        "nvmlRepairStatus_t",
        "version awaits_channel=bChannelRepairPending awaits_tpc=bTpcRepairPending",
    ),
    ("nvml_unrepairable", "nvmlUnrepairableMemoryStatus_v1_t", "is_set=bUnrepairableMemory"),
    (
        "nvml_remapped_rows",
        "nvmlRemappedRowsInfo_v2_t",
        "corrected_inactive=corrInactiveRemaps uncorrected_inactive=uncInactiveRemaps",
    ),
    ("nvml_spare_rows", "nvmlRowRemapperHistogramValues_t", "max high partial low none"),
    (
        "nvml_power_profiles",
        "nvmlWorkloadPowerProfileCurrentProfiles_t",
        "version requested=requestedProfilesMask enforced=enforcedProfilesMask",
    ),
    ("nvml_c2c_mode", "nvmlC2cModeInfo_v1_t", "is_enabled=isC2cEnabled"),
    ("nvml_utilization", "nvmlUtilization_t", "gpu memory"),
    (
        "nvml_field_value",
        "nvmlFieldValue_t",
        "id=fieldId scope=scopeId time=timestamp latency=latencyUsec type=valueType "
        "result=nvmlReturn value.as_double=value.dVal value.as_unsigned=value.uiVal "
        "value.as_signed=value.siVal value.as_short=value.usVal value.as_long=value.sllVal",
    ),
]


@pytest.fixture(scope="module")
def theirs():
    try:
        files = importlib.metadata.files("nvidia-nvml-dev")
    except importlib.metadata.PackageNotFoundError:
        pytest.skip("needs nvidia-nvml-dev")
    return next(Path(file.locate()) for file in files if file.name == "nvml.h")


@pytest.fixture(scope="module")
def complaints(theirs):
    def complaints(claims):
        source = f'#include "lib/vendor/nvml.h"\n#include "{theirs}"\n'
        source += "".join(f'_Static_assert({claim}, "{claim}");\n' for claim in claims)
        options = ["-fsyntax-only", "-w", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include"]
        result = subprocess.run(
            [program("cc"), *options, "-xc", "-"], input=source, text=True, capture_output=True
        )
        return [line for line in result.stderr.splitlines() if "error" in line]

    assert complaints(["NVML_LOST == NVML_ERROR_NOT_SUPPORTED"])
    return complaints


def test_constants(complaints):
    pairs = re.findall(r"X\((NVML_\w+),\s*(\w+),", OURS)
    assert len(pairs) > 40
    assert complaints(f"{ours} == {name}" for ours, name in pairs) == []


def test_the_ids_in_the_field_table(complaints):
    table = "".join(path.read_text() for path in (ROOT / "src/lib/telemetry").rglob("*_table.h"))
    pairs = re.findall(r"FROM_NVML_ID\((NVML_\w+),\s*(\d+)\)", table)
    assert len(pairs) >= 10
    assert complaints(f"{name} == {number}" for name, number in pairs) == []


def test_structs(complaints):
    claims = []
    for ours, their_type, members in STRUCTS:
        claims.append(f"sizeof(struct {ours}) == sizeof({their_type})")
        for member in members.split():
            mine, other = member.split("=")[0], member.split("=")[-1]
            claims += [
                f"offsetof(struct {ours}, {mine}) == offsetof({their_type}, {other})",
                f"sizeof((struct {ours}){{}}.{mine}) == sizeof(({their_type}){{}}.{other})",
            ]
    assert complaints(claims) == []


def test_functions(theirs, complaints):
    header = re.sub(r"/\*.*?\*/|//[^\n]*", "", theirs.read_text(), flags=re.S)
    functions = re.findall(r"X\((nvml\w+),\s*\((.*?)\)\)", OURS)
    assert len(functions) > 40
    # An enumeration without negative members is compatible with unsigned, in a prototype too.
    claims = []
    for name, parameters in functions:
        declared = re.search(rf"\b{name}\s*\((.*?)\)\s*;", header, re.S)[1]
        spelled = parameters.replace("nvml_device", "nvmlDevice_t")
        spelled = re.sub(r"nvml_gpu_instance\b", "nvmlGpuInstance_t", spelled)
        spelled = re.sub(r"nvml_compute_instance\b", "nvmlComputeInstance_t", spelled)
        for ours, their_type, _ in STRUCTS:
            if their_type in declared:
                spelled = re.sub(rf"struct {ours}\b", their_type, spelled)
        claims.append(f"__builtin_types_compatible_p(__typeof__({name}), nvmlReturn_t({spelled}))")
    assert complaints([*claims, "sizeof(nvmlReturn_t) == sizeof(int)"]) == []


def test_the_names_of_the_clock_reasons(theirs):
    pattern = r"#define nvmlClocks(?:Event|Throttle)Reason(\w+) +0x0*([1248]0*)LL"
    bits = {int(mask, 16): name.lower() for name, mask in re.findall(pattern, theirs.read_text())}
    source = ROOT / "src/lib/telemetry/clock_reasons.c"
    shifts = dict(re.findall(r"(REASON_\w+) = 1 << (\d+)", source.with_suffix(".h").read_text()))
    names = re.findall(r'{ (REASON_\w+), "(\w+)"', source.read_text())
    assert {1 << int(shifts[reason]): name.replace("_", "") for reason, name in names} == bits


def test_every_gpu_architecture_has_a_name(theirs):
    found = set(re.findall(r"#define NVML_DEVICE_ARCH_(\w+) ", theirs.read_text()))
    source = (ROOT / "src/lib/telemetry/details/nvml_labels.c").read_text()
    named = set(re.findall(r'\[NVML_(\w+)\] = "', source))
    assert found - named == {"DLA", "DLA2", "NPU3", "UNKNOWN"}


def test_every_recovery_action_has_words(theirs):
    values = re.findall(r"NVML_GPU_RECOVERY_ACTION_\w+ = (\d+)", theirs.read_text())

    def table(path):
        return re.search(r"action(?:s|_names)\[\] = {(.*?)}", (ROOT / path).read_text(), re.S)[1]

    assert re.findall(r"\[(\d+)\]", table("src/lib/health/gpu_checks.c")) == values[1:]
    assert len(re.findall(r'".*?"', table("src/command/value_names.c"))) == len(values)


def test_the_brands_are_in_the_order_of_their_enumeration(theirs):
    numbers = dict(re.findall(r"NVML_BRAND_(\w+) += (\d+)", theirs.read_text()))
    source = (ROOT / "src/lib/telemetry/details/nvml_labels.c").read_text()
    brands = re.findall(r'"(.*?)"', re.search(r"brands\[\] = {(.*?)}", source, re.S)[1])
    places = {brand.upper().replace(" ", "_"): str(i) for i, brand in enumerate(brands)}
    same = places.keys() & numbers.keys()
    assert len(same) >= 13
    assert {name: places[name] for name in same} == {name: numbers[name] for name in same}
