# SPDX-License-Identifier: MIT
"""What single controls answer, and what they refuse."""

import os
import struct
import uuid
from xml.etree import ElementTree

import pytest

from .remote import every_driver, text, wait_for

CLASS_LIST = "NV0080_CTRL_CMD_GPU_GET_CLASSLIST"
P2P_MATRIX = "NV0000_CTRL_CMD_SYSTEM_GET_P2P_CAPS_MATRIX"
SAMPLES = "PERF_GET_GPUMON_PERFMON_UTIL_SAMPLES_V2"
REG_OP = "NV2080_CTRL_GPU_REG_OP"
DENIED = "INSUFFICIENT_PERMISSIONS"


def engine(rm, name):
    return rm.facts.const("NV2080_ENGINE_TYPE_" + name)


def words(rm, address):
    data = rm.contents(address)
    return list(struct.unpack(f"{len(data) // 4}I", data))


def open_session(rm, kind, number):
    fd = rm.open(f"/dev/nvidia-caps/nvidia-cap{number}", os.O_RDONLY)
    return rm.alloc(rm.client, f"AMPERE_SMC_{kind}_SESSION", {"capDescriptor": fd})[0]


@every_driver
def test_controls_give_the_values_of_a_machine_file(start, shared, driver):
    path = shared / "captures/smi-xml/h100-x8-580.xml"
    gpu = ElementTree.parse(path).findall("gpu")[2]
    rm = start(f"--machine={path}", driver=driver).use(2)

    def number(element):
        return int(gpu.find(element).text.split()[0].rstrip("x"))

    assert rm.card["minor_number"] == number("minor_number")
    name = rm.ask("GPU_GET_NAME_STRING")["gpuNameString"]["ascii"]
    assert text(name) == gpu.find("product_name").text
    assert text(rm.ask("GPU_GET_GID_INFO")["data"]) == gpu.find("uuid").text
    binary = rm.ask("GPU_GET_GID_INFO", {"flags": 2})["data"][:16]
    assert f"GPU-{uuid.UUID(bytes=binary)}" == gpu.find("uuid").text
    assert rm.ask("BUS_GET_PCI_INFO")["pciDeviceId"] == int(gpu.find(".//pci_device_id").text, 16)
    revision, oem = rm.info("BIOS", "REVISION", "OEM_REVISION")[1]
    assert f"{revision:08X}{oem:02X}" == gpu.find("vbios_version").text.replace(".", "")

    total, heap, free = rm.info("FB", "TOTAL_RAM_SIZE", "HEAP_SIZE", "HEAP_FREE")[1]
    expected = [1024 * number("fb_memory_usage/" + part) for part in ("total", "used", "free")]
    # The report rounds each part up to MiB.
    assert [total, heap - free, -(-free // 1024) * 1024] == expected
    [link] = rm.info("BUS", "PCIE_GPU_LINK_CTRL_STATUS")[1]
    bits = "NV2080_CTRL_BUS_INFO_PCIE_LINK_CTRL_STATUS_LINK_"
    assert rm.facts.bits(bits + "SPEED", link) == number(".//current_link_gen")
    assert rm.facts.bits(bits + "WIDTH", link) == number(".//current_link_width")

    size = rm.facts.const("NV2080_CTRL_PERF_GPUMON_PERFMON_UTIL_BUFFER_SIZE")
    ring = rm.ask(SAMPLES, {"type": 2, "bufSize": size})
    ordered = ring["samples"][ring["tracker"] :] + ring["samples"][: ring["tracker"]]
    times = [sample["base"]["timeStamp"] for sample in ordered]
    assert times == sorted(set(times))
    assert ordered[-1]["gr"]["util"] == 100 * number("utilization/gpu_util")
    assert rm.ask("FB_GET_ROW_REMAPPER_HISTOGRAM")["histogram"][0] == number(
        ".//row_remapper_histogram_max"
    )


def test_sample_ring_needs_its_type_and_size(rm):
    size = rm.facts.const("NV2080_CTRL_PERF_GPUMON_PERFMON_UTIL_BUFFER_SIZE")
    assert rm.verdict(SAMPLES, {"type": 2, "bufSize": size - 1}) == "INVALID_ARGUMENT"
    assert rm.verdict(SAMPLES, {"type": 1, "bufSize": size}) == "INVALID_ARGUMENT"
    assert rm.verdict("PERF_GET_VID_ENG_PERFMON_SAMPLE", {"engineType": 5}) == "INVALID_ARGUMENT"


@pytest.mark.parametrize("family", ["FB", "BUS", "GPU", "GR", "BIOS"])
def test_index_list_limits(rm, family):
    name, member = family + "_GET_INFO_V2", family.lower() + "InfoList"
    for request in ({}, {member + "Size": 999}, {member + "Size": 1, member: [{"index": 999}]}):
        assert rm.verdict(name, request) == "INVALID_ARGUMENT"


def test_one_refused_index_fails_the_list(rm):
    assert rm.info("FB", "HEAP_SIZE", "RAM_CFG") == ("NOT_SUPPORTED", [0, 0])


@every_driver
def test_pointer_form_agrees_with_the_array_form(start, driver):
    rm = start(driver=driver).use()
    index = rm.facts.const("NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE")
    address = rm.buffer(struct.pack("II", index, 0))
    rm.ask("FB_GET_INFO", {"fbInfoListSize": 1, "fbInfoList": address})
    assert words(rm, address) == [index, *rm.info("FB", "HEAP_FREE")[1]]
    assert rm.verdict("FB_GET_INFO", {"fbInfoListSize": 1}) == "INVALID_ARGUMENT"
    assert rm.verdict("FB_GET_INFO", {"fbInfoListSize": 1, "fbInfoList": 8}) == "INVALID_POINTER"

    count = rm.ask("GPU_GET_ENGINES")["engineCount"]
    request = {"engineCount": count, "engineList": rm.buffer(bytes(4 * count))}
    assert rm.verdict("GPU_GET_ENGINES", request | {"engineCount": 1}) == "BUFFER_TOO_SMALL"
    rm.ask("GPU_GET_ENGINES", request)
    assert words(rm, request["engineList"]) == rm.ask("GPU_GET_ENGINES_V2")["engineList"][:count]


def test_class_lists(rm):
    compute = rm.facts.data["classes"]["HOPPER_COMPUTE_A"]["id"]
    request = {"numClasses": 1, "classList": rm.buffer(bytes(1024))}
    assert rm.verdict(CLASS_LIST, request, rm.device) == "INVALID_PARAM_STRUCT"
    request |= {"numClasses": 256, "engineType": engine(rm, "GR0")}
    count = rm.ask("GPU_GET_ENGINE_CLASSLIST", request)["numClasses"]
    assert compute in words(rm, request["classList"])[:count]
    assert count < rm.ask(CLASS_LIST, None, rm.device)["numClasses"]
    absent = {"engineType": engine(rm, "NVENC0")}
    assert rm.verdict("GPU_GET_ENGINE_CLASSLIST", absent) == "INVALID_ARGUMENT"


def test_units_of_an_h100(rm):
    gpcs = rm.ask("GR_GET_GPC_MASK")["gpcMask"].bit_length()
    tpcs = sum(rm.ask("GR_GET_TPC_MASK", {"gpcId": i})["tpcMask"].bit_count() for i in range(gpcs))
    version, sms_per_tpc = rm.info("GR", "SM_VERSION", "LITTER_NUM_SM_PER_TPC")[1]
    assert (version, tpcs * sms_per_tpc) == (0x900, 132)
    assert rm.ask("CE_GET_CAPS_V2", {"ceEngineType": engine(rm, "COPY0")})["capsTbl"][0] & 1
    assert rm.verdict("CE_GET_CAPS_V2", {"ceEngineType": engine(rm, "GR0")}) == "NOT_SUPPORTED"


@pytest.mark.parametrize(
    ("admin", "unlisted"), [(False, "INVALID_OFFSET"), (True, "UNSUPPORTED_OP")]
)
def test_register_reads(start, admin, unlisted):
    rm = start(*["--admin"] * admin).use()

    def read(offset, **options):
        address = rm.buffer(rm.facts.pack(REG_OP, {"regOffset": offset}))
        verdict = rm.verdict("GPU_EXEC_REG_OPS", {"regOpCount": 1, "regOps": address} | options)
        operation = rm.facts.unpack(REG_OP, rm.contents(address))
        return verdict, operation["regStatus"], operation["regValueLo"]

    def status(name):
        return rm.facts.const(f"{REG_OP}_STATUS_{name}")

    assert read(0) == ("OK", 0, 0x180000A1)
    assert read(0x100) == ("INVALID_ARGUMENT", status(unlisted), 0)
    assert read(1 << 30, bNonTransactional=1) == ("OK", status("INVALID_OFFSET"), 0)
    for wrong in ({"regOpCount": 0}, {"regOps": 0}, {"hClientTarget": rm.client}):
        assert read(0, **wrong)[0] == "INVALID_PARAM_STRUCT"
    assert read(0, regOpCount=2**32 - 1)[0] == "INVALID_ARGUMENT"


@every_driver
def test_links_and_peers(start, driver):
    rm = start(driver=driver).use(1).use(0)
    status = rm.ask("NVLINK_GET_NVLINK_STATUS")
    assert status["enabledLinkMask"] == 2**18 - 1
    links = status["linkInfo"][:18]
    assert {(link["linkState"], link["remoteDeviceInfo"]["deviceType"]) for link in links} == {
        (3, 3)
    }
    ids = [card["gpu_id"] for card in rm.cards()[1][:2]]
    caps = rm.ask(P2P_MATRIX, {"grpACount": 2, "gpuIdGrpA": ids}, rm.client)["p2pCaps"]
    bit = "NV0000_CTRL_SYSTEM_GET_P2P_CAPS_NVLINK_SUPPORTED"
    assert [rm.facts.bits(bit, caps[i]) for i in (0, 1, 8, 9)] == [0, 1, 1, 0]
    for wrong in ({}, {"grpACount": 9, "gpuIdGrpA": ids}, {"grpACount": 3, "gpuIdGrpA": ids}):
        assert rm.verdict(P2P_MATRIX, wrong, rm.client) == "INVALID_ARGUMENT"


def test_gpu_without_links_or_mig(start):
    rm = start("--machine=rtx4090").use()
    assert rm.ask("NVLINK_GET_NVLINK_STATUS")["enabledLinkMask"] == 0
    assert rm.info("GPU", "GPU_SMC_MODE") == ("OK", [0])
    assert rm.verdict("GPU_GET_PARTITIONS") == "NOT_SUPPORTED"
    assert rm.verdict("GPU_GET_ACTIVE_PARTITION_IDS") == "NOT_SUPPORTED"
    assert rm.alloc(rm.subdevice, "AMPERE_SMC_PARTITION_REF", {})[0] == "NOT_SUPPORTED"


def test_pcie_counters_count_only_what_is_asked_for(rm):
    def read(mask):
        return rm.ask("BUS_GET_PEX_UTIL_COUNTERS", {"pexCounterMask": mask})["pexCounters"][:2]

    first = read(1)
    assert first[1] == 0
    wait_for(lambda: read(1) != first)
    assert read(2)[0] == 0


def test_thermal_instructions(rm):
    def run(sensor, **overrides):
        opcode = rm.facts.const("NV2080_CTRL_THERMAL_SYSTEM_GET_STATUS_SENSOR_READING_OPCODE")
        operands = {"getStatusSensorReading": {"sensorIndex": sensor}}
        request = {
            "clientAPIVersion": 1,
            "clientInstructionSizeOf": rm.facts.size("NV2080_CTRL_THERMAL_SYSTEM_INSTRUCTION"),
            "instructionListSize": 1,
            "instructionList": [{"opcode": opcode, "operands": operands}],
        }
        verdict, reply = rm.control(rm.subdevice, "THERMAL_SYSTEM_EXECUTE_V2", request | overrides)
        return verdict, reply["instructionList"][0]["operands"]["getStatusSensorReading"]["value"]

    assert 20 < run(0)[1] < 100
    assert run(2)[0] == run(0, instructionListSize=33)[0] == "INVALID_ARGUMENT"
    assert run(2, executeFlags=1) == ("OK", 0)
    assert run(0, clientAPIVersion=2)[0] == "NOT_SUPPORTED"


def test_processes(rm):
    def pids(class_name):
        reply = rm.ask("GPU_GET_PIDS", {"id": rm.facts.data["classes"][class_name]["id"]})
        return reply["pidTbl"][: reply["pidTblCount"]]

    [worker] = pids("HOPPER_COMPUTE_A")
    assert pids("NV20_SUBDEVICE_0") == [worker, rm.pid()]
    entries = [{"pid": worker}, {"pid": 1}, {"pid": worker, "index": 1}]
    reply = rm.ask("GPU_GET_PID_INFO", {"pidInfoListCount": 3, "pidInfoList": entries})
    assert [
        (info["result"] == 0, info["data"]["vidMemUsage"]["memPrivate"] > 0)
        for info in reply["pidInfoList"][:3]
    ] == [(True, True), (True, False), (False, False)]
    assert rm.verdict("GPU_GET_PIDS", {"idType": 2}) == "INVALID_ARGUMENT"
    for count in (0, 201):
        assert rm.verdict("GPU_GET_PID_INFO", {"pidInfoListCount": count}) == "INVALID_ARGUMENT"


def test_channels(start):
    rm = start("--admin").use()
    groups = rm.ask("FIFO_GET_INFO", {"fifoInfoTblSize": 1, "fifoInfoTbl": [{"index": 6}]})
    channels = rm.ask("FIFO_GET_ALLOCATED_CHANNELS")["bitMask"]
    assert sum(word.bit_count() for word in channels) == groups["fifoInfoTbl"][0]["data"] == 1
    assert rm.verdict("FIFO_GET_ALLOCATED_CHANNELS", {"runlistId": 99}) == "OUT_OF_RANGE"


def test_mig_hides_memory_and_processes_from_all_but_a_monitor(start):
    rm = start("--machine=a100-mig").use()

    def verdicts():
        pid_info = rm.verdict("GPU_GET_PID_INFO", {"pidInfoListCount": 1})
        return {rm.info("FB", "HEAP_FREE")[0], rm.verdict("GPU_GET_PIDS"), pid_info}

    assert rm.info("FB", "TOTAL_RAM_SIZE") == ("OK", [81920 * 1024])
    assert verdicts() == {DENIED}
    assert rm.alloc(rm.client, "AMPERE_SMC_MONITOR_SESSION", {"capDescriptor": rm.fd})[0] == DENIED
    assert open_session(rm, "CONFIG", 2) == DENIED
    assert open_session(rm, "MONITOR", 2) == "OK"
    assert open_session(rm, "MONITOR", 2) == "STATE_IN_USE"
    assert verdicts() == {"OK"}
    assert rm.verdict(SAMPLES) == "NOT_SUPPORTED"


@pytest.mark.parametrize("admin", [False, True])
def test_mig_instances_and_engines_need_privilege(start, admin):
    rm = start("--machine=a100-mig", *["--admin"] * admin).use()

    def subscribe(subdevice, instance):
        return rm.alloc(subdevice, "AMPERE_SMC_PARTITION_REF", {"swizzId": instance})[0]

    active = rm.ask("GPU_GET_ACTIVE_PARTITION_IDS")
    whole_gpu, *instances = active["swizzId"][: active["partitionCount"]]
    assert rm.ask("GPU_GET_PARTITIONS")["validPartitionCount"] == 0
    verdict, reply = rm.control(rm.subdevice, "GPU_GET_PARTITIONS", {"bGetAllPartitionInfo": 1})
    listed = [info["swizzId"] for info in reply["queryPartitionInfo"] if info["bValid"]]
    assert (verdict, listed) == (("OK", instances) if admin else (DENIED, []))

    for name in ("GPU_GET_ENGINES_V2", "GPU_GET_ENGINE_CLASSLIST", "GR_GET_GPC_MASK"):
        assert rm.verdict(name) == "OBJECT_NOT_FOUND"
    assert subscribe(rm.subdevice, instances[0]) == DENIED
    assert subscribe(rm.subdevice, 63) == "INVALID_ARGUMENT"
    assert subscribe(rm.subdevice, whole_gpu) == ("OK" if admin else DENIED)
    assert rm.verdict("GPU_GET_ENGINES_V2") == ("OK" if admin else "OBJECT_NOT_FOUND")
    classes = rm.verdict("GPU_GET_ENGINE_CLASSLIST", {"engineType": 1})
    assert (classes, rm.verdict("GPU_GET_PIDS")) == (
        "INVALID_STATE" if admin else "OBJECT_NOT_FOUND",
        DENIED,
    )
    assert subscribe(rm.use().subdevice, whole_gpu) == ("INVALID_STATE" if admin else DENIED)


@pytest.mark.parametrize(("machine", "cores"), [("h100-x8", [528, 0]), ("rtx4090", [512, 128])])
def test_tensor_and_rt_cores(start, machine, cores):
    rm = start(f"--machine={machine}").use()
    assert rm.info("GR", "TENSOR_CORE_COUNT", "RT_CORE_COUNT") == ("OK", cores)


def test_nvlink_counters(start, rm):
    def first_form():
        mask = sum(rm.facts.const(prefix + name) for name in ("TL_TX0", "DL_RX_ERR_CRC_FLIT"))
        return rm.ask("NVLINK_GET_COUNTERS", {"counterMask": mask, "linkMask": 2})["counters"]

    prefix = "NV2080_CTRL_NVLINK_COUNTER_"
    before, after = first_form(), first_form()
    assert 0 < before[1]["value"][0] < after[1]["value"][0]
    assert not any(after[0]["value"] + after[1]["value"][1:])
    sent = 1 << rm.facts.const(prefix + "TP_TX_DATA") - 64
    request = {"links": {"lenMasks": 1, "masks": [1]}, "counterMask": [16, sent]}
    errors, traffic = rm.ask("NVLINK_GET_COUNTERS_V2", request)["counter"][:2]
    assert errors["value"] == 0
    assert traffic["value"] > after[1]["value"][0]
    assert rm.verdict("NVLINK_GET_COUNTERS", {"linkMask": 1 << 18}) == "INVALID_ARGUMENT"
    assert start("--machine=rtx4090").use().verdict("NVLINK_GET_COUNTERS") == "NOT_SUPPORTED"


def test_gb202_reports_sm_version_10_4(start):
    assert start("--machine=rtx5090").use().info("GR", "SM_VERSION") == ("OK", [0xA04])
