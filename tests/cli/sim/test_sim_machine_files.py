# SPDX-License-Identifier: MIT
"""Machines that the simulator loads from saved files, as nvidia-ml-py sees them."""

import random
import re
import subprocess
from decimal import Decimal
from xml.etree import ElementTree

import pytest

from support.paths import ROOT
from support.sim_session import DEPRECATED, NO_PERMISSION, NOT_SUPPORTED, Session, sim_command

nvml = pytest.importorskip("pynvml")

MIB = 1 << 20
CAPTURES = sorted((ROOT.parent / "shared/captures/smi-xml").glob("*.xml"))

# What a file should give, worked out without the simulator's parser

SCALES = {"W": 1000, "MiB": MIB}
SWITCHES = {"Disabled": 0, "Enabled": 1, "No": 0, "Yes": 1}
LINK = "pci/pci_gpu_link_info/"
REASONS = {
    "gpu_idle": nvml.nvmlClocksEventReasonGpuIdle,
    "applications_clocks_setting": nvml.nvmlClocksEventReasonApplicationsClocksSetting,
    "sw_power_cap": nvml.nvmlClocksEventReasonSwPowerCap,
    "hw_slowdown": nvml.nvmlClocksEventReasonHwSlowdown,
    "sync_boost": nvml.nvmlClocksEventReasonSyncBoost,
    "sw_thermal_slowdown": nvml.nvmlClocksEventReasonSwThermalSlowdown,
    "hw_thermal_slowdown": nvml.nvmlClocksEventReasonHwThermalSlowdown,
    "hw_power_brake_slowdown": nvml.nvmlClocksEventReasonHwPowerBrakeSlowdown,
    "display_clocks_setting": nvml.nvmlClocksEventReasonDisplayClockSetting,
    "board_limit": nvml.nvmlClocksThrottleReasonBoardLimit,
    "reliability": nvml.nvmlClocksThrottleReasonReliability,
}
TEXTS = {
    "Name": "product_name",
    "UUID": "uuid",
    "Serial": "serial",
    "VbiosVersion": "vbios_version",
}
# A call on the device `d`, and the elements that may hold its answer: the first with a value does.
NUMBERS = {
    "nvmlDeviceGetPersistenceMode(d)": ["persistence_mode"],
    "nvmlDeviceGetMigMode(d)[0]": ["mig_mode/current_mig"],
    "nvmlDeviceGetEccMode(d)[0]": ["ecc_mode/current_ecc"],
    "nvmlDeviceGetEccMode(d)[1]": ["ecc_mode/pending_ecc"],
    "nvmlDeviceGetPerformanceState(d)": ["performance_state"],
    "nvmlDeviceGetFanSpeed(d)": ["fan_speed"],
    "nvmlDeviceGetCurrPcieLinkGeneration(d)": [LINK + "pcie_gen/current_link_gen"],
    "nvmlDeviceGetMaxPcieLinkGeneration(d)": [LINK + "pcie_gen/max_link_gen"],
    "nvmlDeviceGetCurrPcieLinkWidth(d)": [LINK + "link_widths/current_link_width"],
    "nvmlDeviceGetMaxPcieLinkWidth(d)": [LINK + "link_widths/max_link_width"],
    "nvmlDeviceGetPcieReplayCounter(d)": ["pci/replay_counter"],
    "nvmlDeviceGetPcieThroughput(d, NVML_PCIE_UTIL_TX_BYTES)": ["pci/tx_util"],
    "nvmlDeviceGetPcieThroughput(d, NVML_PCIE_UTIL_RX_BYTES)": ["pci/rx_util"],
    "nvmlDeviceGetMemoryInfo(d).total": ["fb_memory_usage/total"],
    "nvmlDeviceGetMemoryInfo(d).free": ["fb_memory_usage/free"],
    "nvmlDeviceGetUtilizationRates(d).gpu": ["utilization/gpu_util"],
    "nvmlDeviceGetUtilizationRates(d).memory": ["utilization/memory_util"],
    "nvmlDeviceGetEncoderUtilization(d)[0]": ["utilization/encoder_util"],
    "nvmlDeviceGetDecoderUtilization(d)[0]": ["utilization/decoder_util"],
    "nvmlDeviceGetTemperature(d, NVML_TEMPERATURE_GPU)": ["temperature/gpu_temp"],
    "field(d, NVML_FI_DEV_MEMORY_TEMP)": ["temperature/memory_temp"],
    "nvmlDeviceGetPowerUsage(d)": [
        "gpu_power_readings/average_power_draw",
        "gpu_power_readings/instant_power_draw",
        "gpu_power_readings/power_draw",
        "power_readings/power_draw",
    ],
    "nvmlDeviceGetEnforcedPowerLimit(d)": [
        "gpu_power_readings//current_power_limit",
        "power_readings/enforced_power_limit",
    ],
    "nvmlDeviceGetPowerManagementLimit(d)": [
        "gpu_power_readings//requested_power_limit",
        "power_readings/power_limit",
    ],
    "nvmlDeviceGetRowRemapperHistogram(d).max": [".//row_remapper_histogram_max"],
}
for call, name in [("DefaultLimit(d)", "default"), ("LimitConstraints(d)[0]", "min")]:
    NUMBERS[f"nvmlDeviceGetPowerManagement{call}"] = [
        f"{parent}power_readings//{name}_power_limit" for parent in ("gpu_", "")
    ]
for name in ("total", "used", "free"):
    NUMBERS[f"nvmlDeviceGetBAR1MemoryInfo(d).bar1{name.title()}"] = [f"bar1_memory_usage/{name}"]
for name in ("graphics", "sm", "mem", "video"):
    NUMBERS[f"nvmlDeviceGetClockInfo(d, NVML_CLOCK_{name.upper()})"] = [f"clocks/{name}_clock"]
    NUMBERS[f"nvmlDeviceGetMaxClockInfo(d, NVML_CLOCK_{name.upper()})"] = [
        f"max_clocks/{name}_clock"
    ]
for kind, name in {"SHUTDOWN": "max", "SLOWDOWN": "slow", "GPU_MAX": "max_gpu"}.items():
    NUMBERS[f"nvmlDeviceGetTemperatureThreshold(d, NVML_TEMPERATURE_THRESHOLD_{kind})"] = [
        f"temperature/gpu_temp_{name}_threshold"
    ]
for position, name in enumerate(("corr", "unc", "pending", "failure")):
    NUMBERS[f"nvmlDeviceGetRemappedRows(d)[{position}]"] = [f"remapped_rows/remapped_row_{name}"]
# Older drivers' files lack these elements, and their libraries the calls.
NEWER_NUMBERS = {
    "nvmlDeviceGetMemoryInfo(d, nvmlMemory_v2).reserved": "fb_memory_usage/reserved",
    "nvmlDeviceGetJpgUtilization(d)[0]": "utilization/jpeg_util",
    "nvmlDeviceGetOfaUtilization(d)[0]": "utilization/ofa_util",
    "nvmlDeviceGetGpuMaxPcieLinkGeneration(d)": LINK + "pcie_gen/max_device_link_gen",
    "field(d, NVML_FI_DEV_POWER_AVERAGE)": "gpu_power_readings/average_power_draw",
    "field(d, NVML_FI_DEV_POWER_INSTANT)": "gpu_power_readings/instant_power_draw",
    "field(d, NVML_FI_DEV_POWER_AVERAGE, NVML_POWER_SCOPE_MODULE)": (
        "module_power_readings/average_power_draw"
    ),
    "field(d, NVML_FI_DEV_POWER_AVERAGE, NVML_POWER_SCOPE_MEMORY)": (
        "gpu_memory_power_readings/average_power_draw"
    ),
}


def number(element, *paths):
    for path in paths:
        text = element.findtext(path, "").strip()
        if text in SWITCHES:
            return SWITCHES[text]
        if match := re.fullmatch(r"P?([\d.]+) ?(\S*)", text):
            return int(Decimal(match[1]) * SCALES.get(match[2], 1))
    return NOT_SUPPORTED


def total(values):
    known = [value for value in values if value != NOT_SUPPORTED]
    return sum(known) if known else NOT_SUPPORTED


def ecc_total(gpu, period, word, old_word):
    if gpu.find(f"ecc_errors/{period}/{old_word}") is not None:
        return number(gpu, f"ecc_errors/{period}/{old_word}/total")
    return total(number(e, ".") for e in gpu.findall(f"ecc_errors/{period}/*") if word in e.tag)


def reasons(gpu):
    states = {
        bit: gpu.findtext(f".//clocks_{kind}_reason_{name}")
        for name, bit in REASONS.items()
        for kind in ("event", "throttle")
        if gpu.findtext(f".//clocks_{kind}_reason_{name}") in ("Active", "Not Active")
    }
    return total(bit if state == "Active" else 0 for bit, state in states.items())


def expected_of(gpu):
    expected = {call: number(gpu, *paths) for call, paths in NUMBERS.items()}
    for call, path in NEWER_NUMBERS.items():
        if gpu.find(path) is not None:
            expected[call] = number(gpu, path)
    for name, path in TEXTS.items():
        text = gpu.findtext(path, "N/A")
        expected[f"nvmlDeviceGet{name}(d)"] = NOT_SUPPORTED if text == "N/A" else text
    if number(gpu, "minor_number") != NOT_SUPPORTED:
        expected["nvmlDeviceGetMinorNumber(d)"] = number(gpu, "minor_number")
    for period in ("volatile", "aggregate"):
        for kind, words in [(0, ("_correct", "single_bit")), (1, ("_uncorrect", "double_bit"))]:
            call = f"nvmlDeviceGetTotalEccErrors(d, {kind}, NVML_{period.upper()}_ECC)"
            expected[call] = ecc_total(gpu, period, *words)
    for kind in ("Compute", "Graphics"):
        listed = f"nvmlDeviceGet{kind}RunningProcesses_v2(d)"
        expected[
            f"[[p.pid, p.usedGpuMemory, nvmlSystemGetProcessName(p.pid)] for p in {listed}]"
        ] = [
            [number(p, "pid"), memory_of(p), p.findtext("process_name")[:255]]
            for p in gpu.findall("processes/process_info")
            if kind[0] in p.findtext("type")
        ]
    return expected | {
        "nvmlDeviceGetPciInfo(d).busId": gpu.get("id").upper(),
        "nvmlDeviceGetPciInfo(d).pciDeviceId": int(gpu.findtext("pci/pci_device_id"), 16),
        "nvmlDeviceGetPciInfo(d).pciSubSystemId": int(gpu.findtext("pci/pci_sub_system_id"), 16),
        "nvmlDeviceGetCurrentClocksThrottleReasons(d)": reasons(gpu),
        "nvmlDeviceGetMemoryInfo(d).used": total(
            number(gpu, f"fb_memory_usage/{name}") for name in ("reserved", "used")
        ),
    }


def memory_of(process):
    memory = number(process, "used_memory")
    return None if memory == NOT_SUPPORTED else memory


def with_rounding(expected):
    """nvidia-smi's sizes need not add up, so the machine moves one part by a few MiB."""
    moved = re.compile(r"\.(reserved|free)$|MemoryInfo\(d\)\.(used|free|bar1Free)$")
    return {
        call: pytest.approx(value, abs=3 * MIB)
        if moved.search(call) and type(value) is int
        else value
        for call, value in expected.items()
    }


def expected_of_instance(instance):
    return {
        "nvmlDeviceGetGpuInstanceId(d)": number(instance, "gpu_instance_id"),
        "nvmlDeviceGetComputeInstanceId(d)": number(instance, "compute_instance_id"),
        "nvmlDeviceGetAttributes(d).multiprocessorCount": number(
            instance, ".//multiprocessor_count"
        ),
        "nvmlDeviceGetAttributes(d).sharedDecoderCount": number(instance, ".//decoder_count"),
        "nvmlDeviceGetMemoryInfo(d).total": number(instance, "fb_memory_usage/total"),
        "nvmlDeviceGetMemoryInfo(d).free": number(instance, "fb_memory_usage/free"),
    }


def answers(session, device, calls):
    return {call: session(f"(lambda d: {call})({device})") for call in calls}


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_a_real_file_comes_back_unchanged(build, path):
    log = ElementTree.parse(path).getroot()
    with Session(build, path) as session:
        assert session("nvmlSystemGetDriverVersion()") == log.findtext("driver_version")
        major, minor = map(int, log.findtext("cuda_version").split("."))
        assert session("nvmlSystemGetCudaDriverVersion()") == 1000 * major + 10 * minor
        assert session("nvmlDeviceGetCount()") == len(log.findall("gpu"))
        for index, gpu in enumerate(log.findall("gpu")):
            expected = with_rounding(expected_of(gpu))
            assert answers(session, f"gpu({index})", expected) == expected
            for slot, instance in enumerate(gpu.findall("mig_devices/mig_device")):
                expected = with_rounding(expected_of_instance(instance))
                device = f"nvmlDeviceGetMigDeviceHandleByIndex(gpu({index}), {slot})"
                assert answers(session, device, expected) == expected


# Small files of our own


def gpu_xml(body="", address="00000000:01:00.0"):
    return f'<gpu id="{address}">\n{body}\n</gpu>\n'


def log_xml(*gpus, head="<driver_version>570.86.10</driver_version>"):
    return f'<?xml version="1.0" ?>\n<nvidia_smi_log>\n{head}\n{"".join(gpus)}</nvidia_smi_log>\n'


def nest(path, text):
    for name in reversed(path.split("/")):
        text = f"<{name}>{text}</{name}>"
    return text


@pytest.fixture
def save(tmp_path):
    def save(content):
        path = tmp_path / "smi.xml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save


ECC = "nvmlDeviceGetTotalEccErrors(d, NVML_MEMORY_ERROR_TYPE_UNCORRECTED, NVML_VOLATILE_ECC)"
SPELLINGS = {
    "megabytes before driver 331": (
        {"memory_usage": "<total>511 Mb</total><used>3 MB</used><free>508 MB</free>"},
        {"nvmlDeviceGetMemoryInfo(d).total": 511 * MIB},
    ),
    "error counts by bits": (
        {"ecc_errors/volatile/double_bit": nest("l2_cache", 2) + nest("device_memory", 5)},
        {ECC: 7, "field(d, NVML_FI_DEV_ECC_DBE_VOL_DEV)": 5},
    ),
    "error counts by kind of SRAM": (
        {
            "ecc_errors/volatile": nest("sram_uncorrectable_parity", 1)
            + nest("sram_uncorrectable_secded", 2)
            + nest("dram_uncorrectable", 4)
        },
        {ECC: 7},
    ),
    "limits below a ceiling from driver 610": (
        {
            "gpu_power_readings/gpu_ceiling_power_limit": nest("current_power_limit", "250.50 W")
            + nest("requested_power_limit", "260.00 W")
            + nest("default_power_limit", "270.00 W"),
            "module_power_readings/current_power_limit": "2700.00 W",
        },
        {
            "nvmlDeviceGetEnforcedPowerLimit(d)": 250500,
            "nvmlDeviceGetPowerManagementLimit(d)": 260000,
            "nvmlDeviceGetPowerManagementDefaultLimit(d)": 270000,
        },
    ),
    "an average from a chip that usually has none": (
        {
            "pci/pci_device_id": "20B210DE",
            "gpu_power_readings": nest("average_power_draw", "226.54 W")
            + nest("instant_power_draw", "259.17 W"),
        },
        {"nvmlDeviceGetPowerUsage(d)": 226540, "field(d, NVML_FI_DEV_POWER_INSTANT)": 259170},
    ),
    "errors in place of values": (
        {
            "fan_speed": "Unknown Error",
            "temperature/gpu_temp": "GPU is lost",
            "performance_state": "[GPU requires reset]",
            "fb_memory_usage/total": "Insufficient Permissions",
            "clocks/sm_clock": "Requested functionality has been deprecated",
        },
        {
            "nvmlDeviceGetFanSpeed(d)": NOT_SUPPORTED,
            "nvmlDeviceGetTemperature(d, 0)": NOT_SUPPORTED,
            "nvmlDeviceGetPerformanceState(d)": NOT_SUPPORTED,
            "nvmlDeviceGetMemoryInfo(d)": NO_PERMISSION,
            "nvmlDeviceGetClockInfo(d, NVML_CLOCK_SM)": DEPRECATED,
        },
    ),
}


@pytest.mark.parametrize(("elements", "expected"), SPELLINGS.values(), ids=SPELLINGS)
def test_other_drivers_spellings(build, save, elements, expected):
    body = "".join(nest(path, text) for path, text in elements.items())
    with Session(build, save(log_xml(gpu_xml(body)))) as session:
        assert answers(session, "gpu(0)", expected) == expected


@pytest.mark.parametrize("kind", ["throttle", "event"])
def test_each_clock_reason_has_nvmls_bit(build, save, kind):
    gpus = [
        gpu_xml(nest(f"clocks_{kind}_reasons/clocks_{kind}_reason_{name}", "Active"), f"0:{i:x}:0")
        for i, name in enumerate(REASONS)
    ]
    with Session(build, save(log_xml(*gpus))) as session:
        masks = [session.get("CurrentClocksEventReasons", i) for i in range(len(REASONS))]
    assert masks == list(REASONS.values())


def test_the_version_elements_of_driver_610(build, save):
    head = nest("driver_version", 'Deprecated, see "KMD version" instead')
    head += nest("kmd_version", "610.57.04") + nest("cuda_umd_version", "13.4")
    with Session(build, save(log_xml(gpu_xml(), head=head))) as session:
        assert session("nvmlSystemGetDriverVersion()") == "610.57.04"
        assert session("nvmlSystemGetCudaDriverVersion()") == 13040


def test_the_driver_option_overrules_the_file(build, save):
    with Session(build, save(log_xml(gpu_xml())), driver="550.163.01") as session:
        assert session("nvmlSystemGetDriverVersion()") == "550.163.01"
        assert b"550.163.01" in session.read("/proc/driver/nvidia/version")


def test_missing_minors_and_blanked_uuids_are_made_distinct(build, save):
    gpus = [
        gpu_xml(nest("uuid", "GPU-xxxxxxxx") + nest("minor_number", minor), f"0000:{bus}:00.0")
        for bus, minor in [("81", "N/A"), ("02", "N/A"), ("41", 0)]
    ]
    with Session(build, save(log_xml(*gpus))) as session:
        assert [session.get("PciInfo", i)["bus"] for i in range(3)] == [0x81, 0x02, 0x41]
        assert [session.get("MinorNumber", i) for i in range(3)] == [2, 1, 0]
        uuids = {session.get("UUID", i) for i in range(3)}
    assert len(uuids) == 3
    assert all(re.fullmatch(r"GPU-[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", u) for u in uuids)


NAME = "Gerät 图 🚀"
SAVED_FORMS = {
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "one line": lambda text: text.replace("\n", "").encode(),
    "byte order mark": lambda text: text.encode("utf-8-sig"),
    "powershell": lambda text: text.encode("utf-16"),
    "utf-16 big-endian": lambda text: f"\ufeff{text}".encode("utf-16-be"),
    "utf-32": lambda text: text.encode("utf-32"),
    "copied from a terminal": lambda text: f"$ nvidia-smi -q -x\n{text}$ \n".encode(),
}


@pytest.mark.parametrize("form", SAVED_FORMS.values(), ids=SAVED_FORMS)
def test_the_way_a_file_was_saved_does_not_matter(build, save, form):
    with Session(build, save(form(log_xml(gpu_xml(nest("product_name", NAME)))))) as session:
        assert session.get("Name") == NAME


def test_a_process_name_keeps_bytes_that_xml_forbids(build, save):
    name = b'sh -c "a && b <in >out" \x1b[31m \xff\xef\x9c\x80'
    process = nest("processes/process_info", nest("pid", 4190001) + nest("process_name", "NAME"))
    with Session(build, save(log_xml(gpu_xml(process)).encode().replace(b"NAME", name))) as session:
        assert session.read("/proc/4190001/cmdline") == name + b"\0"


def start(build, machine, driver=None, faults=()):
    command = [*sim_command(build, machine, driver, faults), "--", "echo", "ran"]
    return subprocess.run(command, capture_output=True, timeout=60)


def refusal(result):
    assert (result.returncode, result.stdout) == (2, b"")
    (line,) = result.stderr.decode().splitlines()
    assert line.isprintable()
    return line


def with_value(path, text):
    return log_xml(gpu_xml(nest(path, text)))


BAD_FILES = {
    "empty": ("", "expected the XML that `nvidia-smi -q -x` writes"),
    "text report": ("====NVSMI LOG====\nDriver Version : 570.86\n", ":2: the report has no line"),
    "binary": (b"\x1f\x8b\x08\x00\x00\x00\x00", "is not text"),
    "utf-16 with no mark": (log_xml(gpu_xml()).encode("utf-16-be"), "is not text"),
    "other xml": ("<html></html>", ":1: expected <nvidia_smi_log>"),
    "cut short": (log_xml(gpu_xml())[:-20], "the file ends before </nvidia_smi_log>"),
    "crossed tags": (log_xml(gpu_xml("<a></b>")), ":5: bad XML: mismatched tag"),
    "two logs": (log_xml(gpu_xml()) * 2, "more than one <nvidia_smi_log>"),
    "own entities": ('<!DOCTYPE x [<!ENTITY a "b">]><nvidia_smi_log/>', "DOCTYPE has declarations"),
    "no gpu": (log_xml(), "the file has no <gpu>"),
    "no address": (log_xml(gpu_xml(address="")), "no PCI address"),
    "same address": (log_xml(gpu_xml(), gpu_xml()), "two GPUs have the address 0000:01:00.0"),
    "same minor": (
        log_xml(*(gpu_xml(nest("minor_number", 3), f"0:{bus}:0") for bus in (1, 2))),
        "two GPUs have the minor number 3",
    ),
    "33 gpus": (log_xml(*(gpu_xml(address=f"0:{bus}:0") for bus in range(33))), "at most 32 GPUs"),
    "control minor": (with_value("minor_number", 255), "minor number above 253"),
    "word": (with_value("temperature/gpu_temp", "hot"), ":5: <gpu_temp> holds 'hot'; expected"),
    "wrong unit": (with_value("temperature/gpu_temp", "104 F"), "such as '40 C'"),
    "decimal comma": (with_value("power_readings/power_draw", "68,5 W"), "holds '68,5 W'"),
    "negative": (with_value("fb_memory_usage/used", "-1 MiB"), "holds '-1 MiB'"),
    "huge": (with_value("fb_memory_usage/total", "9" * 30 + " MiB"), "<total> holds"),
    "escape": (with_value("fan_speed", "\x1b[2J\n5"), "<fan_speed> holds"),
    "long name": (with_value("product_name", "x" * 200), "longer than 127 bytes"),
    "deep": (with_value("/".join("a" * 20), ""), "nested more than 16 deep"),
    "bad driver": (log_xml(gpu_xml(), head=nest("driver_version", "new")), "holds 'new'"),
}


@pytest.mark.parametrize(("content", "message"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_gets_one_line(build, save, content, message):
    line = refusal(start(build, save(content)))
    assert "smi.xml" in line
    assert message in line


@pytest.mark.parametrize(
    ("machine", "driver", "message"),
    [
        ("h100-x9", None, "did you mean 'h100-x8'?"),
        ("mainframe", None, "see `rmtool sim list`"),
        ("/", None, "Is a directory"),
        ("/dev/zero", None, "past the limit of 16.0 MiB"),
        ("gb10", "latest", "'latest' is not a driver version"),
    ],
)
def test_a_bad_choice_gets_one_line(build, machine, driver, message):
    assert message in refusal(start(build, machine, driver))


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("lots:gpu=0", "did you mean 'lost'?"),
        ("earthquake", "see `rmtool sim faults`"),
        ("lost", "lacks 'gpu'"),
        ("lost:gpu=8", "from 0 to 7, not '8'"),
        ("lost:gpu=0,gpu=1", "'gpu' needs one value"),
        ("eperm:gpu=0", "unknown fault setting 'gpu'; write eperm"),
        ("rm-error:call=NV01_DEVICE0", "did you mean 'NV01_DEVICE_0'?"),
        ("rm-error:call=NV01_DEVICE_0,code=0", "other than 0, not '0'"),
        ("rm-error:call=NV01_DEVICE_0,code=NV_ERR_NOPE", "not 'NV_ERR_NOPE'"),
        ("fail-call:n=0", "from 1 to"),
        ("nvml-error:call=nvmlInt,code=3", "did you mean 'nvmlInit'?"),
    ],
)
def test_a_bad_fault_gets_one_line(build, fault, message):
    assert message in refusal(start(build, "h100-x8", faults=[fault]))


def test_a_damaged_file_loads_or_gets_one_line(build, save, shared):
    lines = (shared / "captures/smi-xml/a100-mig-535.xml").read_bytes().splitlines()
    chance = random.Random(1)
    statuses = set()
    for _ in range(30):
        damaged = list(lines)
        for at in chance.sample(range(len(lines)), 3):
            number = str(chance.choice([0, 255, 2**31 - 1, 2**32, 2**63])).encode()
            edits = [b"", chance.choice(lines), re.sub(rb"(?<=>)\d+", number, lines[at])]
            damaged[at] = chance.choices(edits, [1, 1, 4])[0]
        result = start(build, save(b"\n".join(damaged)))
        assert result.stdout == b"ran\n" or "smi.xml:" in refusal(result)
        statuses.add(result.returncode)
    assert statuses == {0, 2}
