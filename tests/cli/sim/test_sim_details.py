# SPDX-License-Identifier: MIT
"""What a machine reports beyond its readings, from XML or text, as nvidia-ml-py sees it."""

import re
from datetime import datetime
from xml.etree import ElementTree

import pytest

from support.paths import ROOT
from support.sim_session import (
    DEPRECATED,
    INVALID_ARGUMENT,
    NO_PERMISSION,
    NOT_FOUND,
    NOT_SUPPORTED,
    Session,
)
from support.smi_bundles import sections, table

from .test_sim_machine_files import (
    CAPTURES,
    MIB,
    answers,
    gpu_xml,
    log_xml,
    nest,
    number,
    refusal,
    start,
)

nvml = pytest.importorskip("pynvml")

BUNDLES = sorted((ROOT.parent / "shared/captures/smi-bundle").glob("*-[0-9][0-9][0-9].txt"))
BUNDLES = [path for path in BUNDLES if "aliases" not in path.name]
MODULE = "NVML_POWER_SCOPE_MODULE"
NUMBERS = {
    "nvmlDeviceGetDisplayMode(d)": "display_attached",
    "nvmlDeviceGetAccountingMode(d)": "accounting_mode",
    "nvmlDeviceGetAccountingBufferSize(d)": "accounting_mode_buffer_size",
    "nvmlDeviceGetMultiGpuBoard(d)": "multigpu_board",
    "nvmlDeviceGetModuleId(d)": "platformInfo/module_id",
    "nvmlDeviceGetLastBBXFlushTime(d)[1]": "inforom_bbx_flush/latest_duration",
    "field(d, NVML_FI_DEV_PCIE_REPLAY_ROLLOVER_COUNTER)": "pci/replay_rollover_counter",
    "nvmlDeviceGetEncoderStats(d)[0]": "encoder_stats/session_count",
    "nvmlDeviceGetFBCStats(d).averageFPS": "fbc_stats/average_fps",
    "nvmlDeviceGetConfComputeProtectedMemoryUsage(d).total": "cc_protected_memory_usage/total",
    "nvmlDeviceGetRepairStatus(d)[1]": "ecc_errors/tpc_repair_pending",
    "nvmlDeviceGetUnrepairableMemoryFlag_v1(d)": "ecc_errors/unrepairable_memory",
    "field(d, NVML_FI_DEV_REMAPPED_ROWS_UNC_INACTIVE)": "remapped_rows/remapped_row_unc_inactive",
    "nvmlDeviceGetTemperatureThreshold(d, 5)": "temperature/gpu_target_temperature",
    "nvmlDeviceGetTemperatureThreshold(d, 4)": "supported_gpu_target_temp/gpu_target_temp_min",
    "nvmlDeviceGetTemperatureThreshold(d, 6)": "supported_gpu_target_temp/gpu_target_temp_max",
    f"field(d, NVML_FI_DEV_POWER_MIN_LIMIT, {MODULE})": "module_power_readings/min_power_limit",
    f"field(d, NVML_FI_DEV_POWER_MAX_LIMIT, {MODULE})": "module_power_readings/max_power_limit",
    "nvmlDeviceGetPowerState(d)": "gpu_power_readings/power_state",
    "nvmlDeviceGetApplicationsClock(d, NVML_CLOCK_GRAPHICS)": "applications_clocks/graphics_clock",
    "nvmlDeviceGetDefaultApplicationsClock(d, 2)": "default_applications_clocks/mem_clock",
    "nvmlDeviceGetMaxCustomerBoostClock(d, 0)": "max_customer_boost_clocks/graphics_clock",
    "nvmlDeviceGetAutoBoostedClocksEnabled(d)[0]": "clock_policy/auto_boost",
}
TEXTS = {
    "nvmlDeviceGetInforomImageVersion(d)": "inforom_version/img_version",
    "nvmlDeviceGetInforomVersion(d, NVML_INFOROM_OEM)": "inforom_version/oem_object",
    "nvmlDeviceGetInforomVersion(d, NVML_INFOROM_ECC)": "inforom_version/ecc_object",
    "nvmlDeviceGetInforomVersion(d, NVML_INFOROM_POWER)": "inforom_version/pwr_object",
    "nvmlDeviceGetGspFirmwareVersion(d).decode()": "gsp_firmware_version",
    "hex(nvmlDeviceGetBoardId(d))": "board_id",
    "'0x%016x' % nvmlDeviceGetPdi(d)": "pdi",
    "['None', 'HMM', 'ATS'][nvmlDeviceGetAddressingMode(d)]": "addressing_mode",
    "{NVML_BRAND_NVIDIA: 'NVIDIA', NVML_BRAND_GEFORCE: 'GeForce'}[nvmlDeviceGetBrand(d)]": (
        "product_brand"
    ),
}
GAPS = {
    "N/A": NOT_SUPPORTED,
    "Insufficient Permissions": NO_PERMISSION,
    "Requested functionality has been deprecated": DEPRECATED,
}
ALL_CLOCKS = (
    "[[m, nvmlDeviceGetSupportedGraphicsClocks(d, m)]"
    " for m in nvmlDeviceGetSupportedMemoryClocks(d)]"
)


def supported_clocks(gpu):
    lists = [[number(e, ".") for e in memory] for memory in gpu.iter("supported_mem_clock")]
    return [[first, rest] for first, *rest in lists] or NOT_SUPPORTED


def details_of(gpu):
    expected = {ALL_CLOCKS: supported_clocks(gpu)}
    for call, path in (NUMBERS | TEXTS).items():
        if (text := gpu.findtext(path)) is not None:
            expected[call] = GAPS.get(text, text if call in TEXTS else number(gpu, path))
    if (text := gpu.findtext("inforom_bbx_flush/latest_timestamp", "N/A")) != "N/A":
        seconds = datetime.strptime(text, "%Y/%m/%d %H:%M:%S.%f").timestamp()
        expected["nvmlDeviceGetLastBBXFlushTime(d)[0]"] = round(seconds * 1e6)
    return expected


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_the_details_of_a_real_file_come_back(build, path):
    gpus = ElementTree.parse(path).findall("gpu")
    expected = details_of(gpus[-1])
    with Session(build, path) as session:
        got = answers(session, f"gpu({len(gpus) - 1})", expected)
        # nvidia-smi had these two from a private interface before NVML had functions for them.
        if int(session("nvmlSystemGetDriverVersion()")[:3]) < 580:
            expected = {call: value for call, value in expected.items() if got[call] != "error 13"}
    assert {call: got[call] for call in expected} == expected
    assert len(expected) >= 15


@pytest.mark.parametrize("path", CAPTURES, ids=lambda path: path.stem)
def test_each_part_of_the_memory_rounds_to_what_the_file_shows(build, path):
    gpu = ElementTree.parse(path).find("gpu")
    parts = ["used", "free"] + ["reserved"] * (gpu.find("fb_memory_usage/reserved") is not None)
    with Session(build, path) as session:
        memory = session.get("MemoryInfo", 0, *["nvmlMemory_v2"] * (len(parts) - 2))
    assert sum(memory[part] for part in parts) == memory["total"]
    assert all(abs(memory[part] - number(gpu, f"fb_memory_usage/{part}")) < MIB for part in parts)


def test_a_gb200_knows_its_place_in_the_rack(build, shared):
    with Session(build, shared / "captures/smi-xml/gb200-x4-580.xml") as session:
        session("(info := c_nvmlPlatformInfo_v2_t()).version")
        session("nvmlDeviceGetPlatformInfo(gpu(0), ctypes.byref(info))")
        place = "[info.slotNumber, info.trayIndex, info.hostId, info.peerType, info.moduleId]"
        assert list(map(ord, session(place))) == [14, 4, 1, 1, 2]
        assert session("field(gpu(0), NVML_FI_DEV_PCIE_INBOUND_ATOMICS_MASK)") == 0x3F
        assert session("field(gpu(0), NVML_FI_PWR_SMOOTHING_ENABLED)") == NO_PERMISSION
        session("setattr(info, 'version', 1)")
        assert session("nvmlDeviceGetPlatformInfo(gpu(0), ctypes.byref(info))") == "error 25"


def elements(**texts):
    return "".join(nest(name, text) for name, text in texts.items())


def machine(tmp_path, body, driver="595.71.05"):
    path = tmp_path / "smi.xml"
    path.write_text(log_xml(gpu_xml(body), head=nest("driver_version", driver)))
    return path


@pytest.mark.parametrize(("driver", "first"), [("575.64.05", 256), ("580.142", 251)])
def test_power_smoothing_has_the_field_ids_of_the_driver(build, tmp_path, driver, first):
    body = elements(
        power_smoothing_enabled="Yes",
        power_smoothing_curr_tmp_floor="655.00 W",
        power_smoothing_current_profile=elements(
            power_smoothing_curr_profile_percent_tmp_floor="65.50%",
            power_smoothing_curr_profile_ramp_up_rate="30.00 W/s",
        ),
        power_smoothing_admin_overrides=nest(
            "power_smoothing_admin_override_ramp_up_rate", "Not Set"
        ),
    )
    with Session(build, machine(tmp_path, nest("power_smoothing", body), driver)) as session:
        got = [session(f"field(gpu(0), {first + step})") for step in (0, 4, 9, 10, 15)]
    assert got == [1, 655, 65.5, 30000, nvml.NVML_POWER_SMOOTHING_ADMIN_OVERRIDE_NOT_SET]


def test_accounted_processes_and_retired_pages_are_the_files(build, tmp_path):
    process = elements(
        pid=77, gpu_util="71 %", max_memory_usage="843 MiB", time="5270 ms", is_running=0
    )
    page = elements(retired_page_address="0x00000000000c8f21", retired_page_timestamp=1600000000)
    body = elements(
        accounting_mode="Enabled",
        accounting_mode_buffer_size=4000,
        accounted_processes=nest("accounted_process_info", process),
        retired_pages=elements(
            multiple_single_bit_retirement=nest("retired_count", 0),
            double_bit_retirement=elements(retired_count=1, retired_pagelist=nest("page", page)),
        ),
    )
    with Session(build, machine(tmp_path, body)) as session:
        assert session.get("AccountingPids") == [77]
        stats = session.get("AccountingStats", 0, 77)
        assert session.get("AccountingStats", 0, 78) == NOT_FOUND
        pages = session("nvmlDeviceGetRetiredPages_v2(gpu(0), 1).__repr__()")
    wanted = {"gpuUtilization": 71, "maxMemoryUsage": 843 * MIB, "time": 5270, "isRunning": 0}
    assert {name: stats[name] for name in wanted} == wanted
    assert pages == repr([{"address": 0xC8F21, "timestamp": 1600000000}])


def test_errors_before_turing_are_counted_by_place(build, tmp_path):
    body = nest("ecc_errors/aggregate/double_bit", elements(l2_cache=2, cbu=5, l1_cache="N/A"))
    with Session(build, machine(tmp_path, body)) as session:
        counts = [session.get("MemoryErrorCounter", 0, 1, 1, place) for place in (0, 1, 6)]
    assert counts == [NOT_SUPPORTED, 2, 5]


@pytest.mark.parametrize(
    ("name", "capture"), [("t4", "t4-515"), ("b200", "b200-x8-580"), ("h100-x8", "h100-x8-580")]
)
def test_a_built_in_machine_agrees_with_a_real_board(build, shared, name, capture):
    real = details_of(ElementTree.parse(shared / f"captures/smi-xml/{capture}.xml").find("gpu"))
    calls = [call for call in real if re.search("Clock|Inforom|Brand|Accounting", call)]
    with Session(build, name) as session:
        assert answers(session, "gpu(0)", calls) == {call: real[call] for call in calls}


def test_lists_and_samples_follow_nvml_h(build):
    with Session(build, faults=["steady"]) as session:
        assert session.get("SupportedGraphicsClocks", 0, 1000) == NOT_FOUND
        assert session.get("AccountingPids") == []
        assert session.get("AccountingStats", 0, 1) == NOT_SUPPORTED
        samples = (
            "[[s.timeStamp, s.sampleValue.uiVal] for s in nvmlDeviceGetSamples(gpu(0), %s)[1]]"
        )
        times, values = zip(*session(samples % "NVML_GPU_UTILIZATION_SAMPLES, 0"), strict=True)
        assert set(values) == {session.get("UtilizationRates")["gpu"]}
        assert list(times) == sorted(set(times))
        later = session(samples % f"NVML_GPU_UTILIZATION_SAMPLES, {times[-2]}")
        assert later[0][0] == times[-1]
        assert session(samples % "NVML_PROCESSOR_CLK_SAMPLES, 0") == NOT_FOUND
        assert session(samples % "NVML_SAMPLINGTYPE_COUNT, 0") == INVALID_ARGUMENT
        capped = session.get("ViolationStatus", 0, "NVML_PERF_POLICY_POWER")["violationTime"]
        assert capped == session("field(gpu(0), NVML_FI_DEV_PERF_POLICY_POWER)") > 0
        (use,) = session("list(nvmlDeviceGetProcessesUtilizationInfo(gpu(0), 0))")
        assert use["jpgUtil"] == session.get("JpgUtilization")[0] > 0


def test_peers_lose_atomics_with_their_links(build):
    statuses = "[nvmlDeviceGetP2PStatus(gpu(4), gpu(5), kind) for kind in range(5)]"
    refused = nvml.NVML_P2P_STATUS_NOT_SUPPORTED
    with Session(build) as session:
        assert session(statuses) == [0, 0, 0, 0, 0]
        session.fault("nvlink-down:gpu=0,count=18")
        assert session(statuses) == [0, 0, refused, refused, 0]


# The text of `nvidia-smi -q`

# Fields of --query-gpu, which the bundles have too, that do not change from second to second.
STEADY_FIELDS = {
    "name": "nvmlDeviceGetName(d)",
    "pci.bus_id": "nvmlDeviceGetPciInfo(d).busId",
    "pci.sub_device_id": "'0x%08X' % nvmlDeviceGetPciInfo(d).pciSubSystemId",
    "pcie.link.gen.gpumax": "nvmlDeviceGetGpuMaxPcieLinkGeneration(d)",
    "pcie.link.width.max": "nvmlDeviceGetMaxPcieLinkWidth(d)",
    "inforom.img": "nvmlDeviceGetInforomImageVersion(d)",
    "memory.total": "'%d MiB' % (nvmlDeviceGetMemoryInfo(d).total >> 20)",
    "power.default_limit": "'%.2f W' % (nvmlDeviceGetPowerManagementDefaultLimit(d) / 1000)",
    "clocks.max.memory": "'%d MHz' % nvmlDeviceGetMaxClockInfo(d, NVML_CLOCK_MEM)",
    "clocks.applications.memory": "nvmlDeviceGetApplicationsClock(d, NVML_CLOCK_MEM)",
    "edpp_multiplier": "'%.2f %%' % field(d, NVML_FI_DEV_EDPP_MULTIPLIER)",
    "platform.module_id": "nvmlDeviceGetModuleId(d)",
}


@pytest.mark.parametrize("bundle", BUNDLES, ids=lambda path: path.stem)
def test_a_real_text_report_agrees_with_the_same_machines_csv(build, tmp_path, bundle):
    real = sections(bundle)
    (row,) = table(real["load :: query-gpu"][1])
    path = tmp_path / "smi.txt"
    path.write_text(real["load :: query"][1])
    with Session(build, path) as session:
        assert session("nvmlSystemGetDriverVersion()") == row["driver_version"].split()[0]
        for name, call in STEADY_FIELDS.items():
            got = str(session(f"(lambda d: {call})(gpu(0))"))
            assert got == GAPS.get(row[name].strip("[]"), row[name]), name
        processes = session.get("ComputeRunningProcesses")
    apps = table(real["load :: query-compute-apps"][1])
    assert {str(process["pid"]) for process in processes} == {app["pid"] for app in apps}


REPORT = """
==============NVSMI LOG==============

Driver Version                 : 570.86.10
Attached GPUs                  : 2
GPU 00000000:3B:00.0
    Product Name               : Gerät: A
    Clocks Event Reasons
        HW Slowdown            : Active
            HW Thermal Slowdown : Active
        Sync Boost             : Active
    Clocks
        Memory                 : 405 MHz
    Supported Clocks
        Memory                 : 5001 MHz
            Graphics           : 1590 MHz
            Graphics           : 1575 MHz
        Memory                 : 405 MHz
            Graphics           : 645 MHz
    Processes
        Process ID             : 4190001
            Type               : C+G
            Name               : C:\\a b
        Process ID             : 4190002
            Type               : M+C

GPU 00000000:01:00.0
    Product Name               : B
    Max Clocks
        Memory                 : 5001 MHz
"""
PASTED_FORMS = {
    "as printed": lambda text: text.encode(),
    "from powershell": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "from a terminal": lambda text: f"me@host:~$ nvidia-smi -q\n{text}me@host:~$ ".encode(),
    "in a code block": lambda text: re.sub("(?m)^", "    ", text).encode(),
    "in a mail": lambda text: re.sub("(?m)^", "> ", text).encode(),
    "from a web page": lambda text: text.replace("  ", "\u00a0 ").encode(),
    "with tabs": lambda text: text.replace("    ", "\t").encode(),
    "without the banner": lambda text: text.split("LOG" + "=" * 14)[1].strip().encode(),
}


@pytest.mark.parametrize("form", PASTED_FORMS.values(), ids=PASTED_FORMS)
def test_the_way_a_text_report_was_pasted_does_not_matter(build, tmp_path, form):
    path = tmp_path / "smi.txt"
    path.write_bytes(form(REPORT))
    with Session(build, path) as session:
        assert session("nvmlSystemGetDriverVersion()") == "570.86.10"
        assert [session.get("Name", index) for index in (0, 1)] == ["Gerät: A", "B"]
        assert session.get("CurrentClocksEventReasons") == 0x8 | 0x40 | 0x10
        assert session.get("ClockInfo", 0, 2) == 405
        assert session.get("MaxClockInfo", 1, 2) == 5001
        clocks = session(f"(lambda d: {ALL_CLOCKS})(gpu(0))")
        assert clocks == [[5001, [1590, 1575]], [405, [645]]]
        lists = [f"{kind}RunningProcesses" for kind in ("Compute", "Graphics", "MPSCompute")]
        pids = [[process["pid"] - 4190000 for process in session.get(name)] for name in lists]
        assert pids == [[1, 2], [1], [2]]
        assert session.read("/proc/4190001/cmdline") == b"C:\\a b\0"


BAD_REPORTS = {
    "two reports": (REPORT * 2, ":32: the file holds more than one report"),
    "word": (REPORT.replace("405 MHz", "slow"), ":13: 'Memory' holds 'slow'; expected"),
    "cut in a number": (REPORT[:-7], ":30: 'Memory' holds '50'"),
    "no indentation": (re.sub("(?m)^ +", "", REPORT), ":7: the lines have lost their indentation"),
    "same address": (REPORT.replace(":01:", ":3B:"), "two GPUs have the address"),
    "deep": (REPORT + "".join(" " * n + "A\n" for n in range(4, 30)), "nested more than 16 deep"),
}


@pytest.mark.parametrize(("content", "message"), BAD_REPORTS.values(), ids=BAD_REPORTS)
def test_a_bad_text_report_gets_one_line(build, tmp_path, content, message):
    path = tmp_path / "smi.txt"
    path.write_text(content)
    assert message in refusal(start(build, path))
