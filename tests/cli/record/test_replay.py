# SPDX-License-Identifier: MIT
"""How `rmtool sim run --replay` answers requests, also ones that differ from those recorded."""

import errno
import os
import re
import sys
import time

import pytest

from sim.remote import wait_for
from support.paths import ROOT
from support.recording_files import PINNED, Recording, Replay, decode, encode
from support.recording_runs import comparable, record

UNRECORDED = "rmtool: not in the recording: "


@pytest.fixture(scope="module")
def h100(rmtool, tmp_path_factory):
    path = tmp_path_factory.mktemp("h100") / "h100.rmrec"
    script = "rmtool engine list; rmtool gpu info --source=rm"
    result = rmtool(["record", "-o", str(path), "--", "sh", "-c", script], faults=["steady"])
    assert result.status == 0
    return path


def memory_info(rm, *names):
    """FB_GET_INFO, whose list is a nested buffer."""
    pair = "NV2080_CTRL_FB_INFO"
    indices = [rm.facts.const(f"{pair}_INDEX_{name}") for name in names]
    address = rm.buffer(b"".join(rm.facts.pack(pair, {"index": index}) for index in indices))
    request = {"fbInfoListSize": len(names), "fbInfoList": address}
    verdict, reply = rm.control(rm.subdevice, "FB_GET_INFO", request)
    assert reply == request
    data, size = rm.contents(address), rm.facts.size(pair)
    return verdict, [rm.facts.unpack(pair, data, i * size) for i in range(len(names))]


def test_other_orders_handles_and_groups_of_indices_are_served(raw, h100):
    def ask(rm):
        answers = []
        for position, card in reversed(list(enumerate(rm.cards(12)[1]))):
            rm.open(f"/dev/nvidia{card['minor_number']}")
            ids = {"gpuId": card["gpu_id"]}
            info = rm.ask("NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2", ids, rm.client)
            device, rm.subdevice = 0x100 + position, 0x200 + position
            values = {"deviceId": info["deviceInstance"]}
            assert rm.alloc(rm.client, "NV01_DEVICE_0", values, hObjectNew=device)[0] == "OK"
            assert rm.alloc(device, "NV20_SUBDEVICE_0", hObjectNew=rm.subdevice)[0] == "OK"
            answers += [
                memory_info(rm, "BAR1_SIZE", "HEAP_FREE", "TOTAL_RAM_SIZE"),
                memory_info(rm, "HEAP_SIZE"),
                rm.info("BUS", "PCIE_GEN_INFO", "PCIE_GPU_LINK_CAPS"),
            ]
            count = rm.ask("GPU_GET_ENGINES")["engineCount"]
            address = rm.buffer(bytes(4 * count))
            rm.ask("GPU_GET_ENGINES", {"engineCount": count, "engineList": address})
            answers.append(("OK", rm.contents(address)))
        return answers

    rm = raw([f"--replay={h100}"])
    answers = ask(rm)
    assert answers == ask(raw(["--fault=steady"]))
    assert {verdict for verdict, _ in answers} == {"OK"}
    assert len({str(answer) for answer in answers[::4]}) == 8
    assert rm.stats()["unrecorded"] == 0


def test_freed_and_foreign_handles_are_refused(raw, h100):
    rm = raw([f"--replay={h100}"]).use()
    assert rm.verdict("TIMER_GET_TIME", hClient=rm.client + 99) == "INVALID_CLIENT"
    assert rm.alloc(rm.device, "NV20_SUBDEVICE_0", hObjectNew=rm.subdevice)[0] != "OK"
    assert rm.free(rm.device) == "OK"
    assert rm.verdict("TIMER_GET_TIME") == "OBJECT_NOT_FOUND"
    assert rm.stats()["objects_left"] == 1
    rm.close(rm.fd)
    assert rm.stats()["objects_left"] == 0


def test_a_request_that_was_never_recorded_fails_and_is_named_once(raw, h100, capfd):
    rm = raw([f"--replay={h100}"]).use(1)
    # The model answers all of these.
    assert rm.verdict("GPU_GET_SHORT_NAME_STRING") == "ENODATA"
    assert rm.verdict("GPU_GET_SHORT_NAME_STRING") == "ENODATA"
    assert memory_info(rm, "HEAP_SIZE", "BUS_WIDTH")[0] == "ENODATA"
    assert rm.alloc(rm.client, "NV01_DEVICE_0", {"deviceId": 5})[0] == "ENODATA"
    assert rm.open("/proc/driver/nvidia/params", os.O_RDONLY) == "ENODATA"
    assert rm.stats()["unrecorded"] == 5
    gpu = "{domain:04x}:{bus:02x}:{slot:02x}.0".format(**rm.card["pci_info"])
    assert capfd.readouterr().err.splitlines() == [
        f"{UNRECORDED}NV2080_CTRL_CMD_GPU_GET_SHORT_NAME_STRING on GPU {gpu}",
        f"{UNRECORDED}NV2080_CTRL_CMD_FB_GET_INFO on GPU {gpu} with these inputs",
        f"{UNRECORDED}allocating NV01_DEVICE_0 with deviceId 5",
        f"{UNRECORDED}opening /proc/driver/nvidia/params",
    ]


def test_a_command_that_asks_for_less_is_served(build, h100):
    result = Replay(build, h100).json("sample thermal -n 1 -d 6 --source=rm")
    assert (result.rows[0]["sources"]["temperature_c"], result.stats["unrecorded"]) == ("page", 0)


def test_only_written_sections_get_new_stamps(raw, h100):
    rm = raw([f"--replay={h100}"]).use()
    power = rm.facts.const("NV00DE_RUSD_POLL_POWER")
    page = rm.make(rm.subdevice, "RM_USER_SHARED_DATA", {"polledDataMask": power})
    poll = "NV00DE_CTRL_CMD_REQUEST_DATA_POLL"
    assert rm.ask(poll, {"polledDataMask": power}, page) == {"polledDataMask": power}
    assert rm.verdict(poll, {"polledDataMask": 1 << 40 | power}, page) == "ENODATA"
    fd = rm.open("/dev/nvidiactl")
    assert rm.map_memory(rm.subdevice, page, rm.facts.size("NV00DE_SHARED_DATA"), fd)[0] == "OK"
    assert rm.mmap(fd) == "OK"
    first = rm.page(fd)
    later = wait_for(
        lambda: (now := rm.page(fd))["avgPowerUsage"] != first["avgPowerUsage"] and now
    )
    assert later["avgPowerUsage"]["info"] == first["avgPowerUsage"]["info"]
    assert first["pmaMemoryInfo"]["totalPmaMemory"] > 0
    for section in "pmaMemoryInfo", "fanCoolerStatus":
        assert later[section] == first[section]


def test_host_files_are_there_for_other_programs(build):
    script = """
        ls /proc/driver/nvidia/gpus; ls /dev | grep nvidia
        cd / && cat sys/bus/pci/devices/0000:01:00.0/vendor
        readlink -f /sys/bus/pci/devices/0000:01:00.0/driver
        test -c /dev/nvidia0 && test ! -e /proc/driver/nvidia/gpus/0000:02:00.0 && echo fine
        rmtool sim fault lost:gpu=0
    """
    result = Replay(build, PINNED).shell(script)
    assert result.out.split() == [
        *("0000:01:00.0", "nvidia0", "nvidiactl", "0x10de", "/sys/bus/pci/drivers/nvidia", "fine")
    ]
    assert (
        result.messages[-1] == "rmtool: a replay takes no faults; it plays only what was recorded"
    )


def test_nvidia_ml_py_reads_the_recorded_answers(build):
    script = """if True:
        from pynvml import *
        nvmlInit()
        gpu = nvmlDeviceGetHandleByIndex(0)
        print(nvmlDeviceGetTotalEnergyConsumption(gpu))
        try:
            nvmlDeviceGetMinorNumber(gpu)
        except NVMLError as error:
            print(error.value)
    """
    pinned = Replay(build, PINNED)
    result = pinned.program([sys.executable, "-c", script])
    assert result.out.split() == [str(pinned.json("gpu info").rows[0]["energy_counter_mj"]), "999"]
    assert result.messages == [f"{UNRECORDED}nvmlDeviceGetMinorNumber"]


def test_the_replay_knows_every_nvml_function_that_rmtool_calls():
    header = (ROOT / "src/lib/vendor/nvml.h").read_text()
    recorded = header.split("#define NVML_FUNCTIONS")[1].split("\n\n")[0]
    called = set(re.findall(r"X\((nvml[A-Z]\w*),", recorded))
    sources = "".join(path.read_text() for path in (ROOT / "src").rglob("*.c"))
    called |= set(re.findall(r"(?:nvml_call|nvml_call_filling|ASK)\([^,]*,\s*(nvml\w+)", sources))
    known = set(re.findall(r'"(nvml\w*)"', (ROOT / "sim/replay/nvml_shapes.c").read_text()))
    assert len(called) > 40
    assert called - known == set()


@pytest.mark.parametrize(
    ("machine", "line"),
    [
        ("b200", "gpu info --source=nvml --format=json"),
        ("t4", "smi --query-supported-clocks=mem,gr --format=csv"),
        ("t4", "smi --query-retired-pages=retired_pages.address --format=csv --source=nvml"),
    ],
)
def test_details_and_lists_from_nvml_replay(rmtool, replay, machine, line):
    faults = ["steady", *(["retired:gpu=0,count=2"] if "retired" in line else [])]
    recorded = record(rmtool, replay.file, line, "--keep-names", machine=machine, faults=faults)
    replayed = replay(line)
    assert (recorded.status, replayed.status, replayed.stats["unrecorded"]) == (0, 0, 0)
    assert comparable(replayed.out) == comparable(recorded.out)
    assert len(replayed.out.splitlines()) > 2


# Moments


def add_moment(recording, after_ms=1500):
    moments = recording.head["moments_ms"]
    moments.append(moments[-1] + after_ms)
    return moments[-1]


def test_a_stream_moves_through_the_moments_and_stays_at_the_last(replay, pinned):
    def energy(ms, millijoules):
        out = [{"size": 8, "bytes": encode(millijoules.to_bytes(8, "little"))}]
        return {"result": 0, "out": out, "ms": ms}

    first, second = pinned.head["moments_ms"][0], add_moment(pinned)
    answers = [energy(first - 2, 1), energy(first - 1, 2), energy(first + 9, 3)]
    answers += [energy(second - 1, 4), energy(second + 1, 5)]
    pinned.first(name="nvmlDeviceGetTotalEnergyConsumption")["answers"] = answers
    pinned.write(replay.file)
    with replay.stream("sample power -i 50ms") as stream:
        ticks = stream.until(lambda tick: tick[0]["energy_counter_mj"] == 4)
        ticks += [stream.tick() for _ in range(20)]
    values = [tick[0]["energy_counter_mj"] for tick in ticks]
    assert values == sorted(values)
    assert set(values) == {2, 4}


def test_a_gpu_that_was_lost_during_a_stream_is_lost_again(rmtool, replay):
    line = "sample clocks -d 0 -i 100ms"
    command = f"record -o {replay.file} -- rmtool {line}"
    with rmtool.stream(command) as stream:
        for _ in range(8):
            stream.tick()
        stream.inside("rmtool sim fault lost:gpu=0")
        stream.until(lambda tick: tick[0]["state"] == "lost")
        stream.finish()
    with replay.stream(line) as stream:
        ticks = stream.until(lambda tick: tick[0]["state"] == "lost")
    assert ticks[0][0]["sm_clock_mhz"] > 0


def test_a_recorded_error_or_hang_of_a_file_comes_again(replay, pinned):
    folder = "/sys/bus/pci/devices/0000:01:00.0"
    pinned.first(path=f"{folder}/vendor")["answers"] = [{"errno": errno.EIO, "ms": 1}]
    pinned.first(path=f"{folder}/device")["answers"] = [{"hung": True, "ms": 1}]
    pinned.write(replay.file)
    result = replay.shell(f"cat {folder}/vendor; timeout -s KILL 0.3 cat {folder}/device; echo $?")
    assert "Input/output error" in result.err
    assert result.out == "137\n"


def test_pcie_counters_run_at_the_recorded_rate(raw, h100, file):
    name, kilobytes_a_ms = "NV2080_CTRL_CMD_BUS_GET_PEX_UTIL_COUNTERS", 100
    recording = Recording.read(h100)
    entry = recording.first(name=name)
    answer, start = entry["answers"][0], recording.head["moments_ms"][0] - 20
    entry["answers"] = []
    for ms in 0, 5, 10:
        counters = (ms * kilobytes_a_ms * 1000).to_bytes(4, "little") * 7
        out = encode(decode(entry["in"], entry["size"])[:4] + counters)
        entry["answers"].append(answer | {"ms": start + ms, "took_us": 0, "out": out})
    rm = raw([f"--replay={recording.write(file)}"]).use()
    mask = {"pexCounterMask": int.from_bytes(decode(entry["in"], entry["size"])[:4], "little")}

    def read():
        before = time.monotonic()
        return before, rm.ask(name, mask)["pexCounters"][0], time.monotonic()

    first = read()
    time.sleep(0.2)
    second = read()
    passed_ms = (second[1] - first[1]) / 1000 / kilobytes_a_ms
    assert (second[0] - first[2]) * 1000 <= passed_ms <= (second[2] - first[0]) * 1000
