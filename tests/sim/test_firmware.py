# SPDX-License-Identifier: MIT
"""The GSP firmware's controls, history, profiler and files."""

import itertools
import struct

import pytest

from .remote import text

CONTROL, DUMP, ALLOC, INIT_DONE, ERROR_LOG = 76, 78, 103, 4097, 4102
FILE = "/lib/firmware/nvidia/580.142/gsp_ga10x.bin"


def fields(data):
    """The (number, value) pairs of a protobuf message."""
    stream = iter(data)

    def varint(byte):
        return byte if byte < 0x80 else byte & 0x7F | varint(next(stream)) << 7

    for byte in stream:
        key, value = varint(byte), varint(next(stream))
        yield key >> 3, bytes(next(stream) for _ in range(value)) if key & 7 == 2 else value


def dump(rm, size=1 << 15):
    """The verdict, the calls and the events."""
    address = rm.buffer(bytes(size))
    request = {"pBuffer": address, "component": 30, "size": size}
    verdict, reply = rm.control(rm.subdevice, "NVD_GET_DUMP", request)
    if verdict != "OK":
        return verdict, None, None
    history = list(fields(dict(fields(dict(fields(rm.contents(address)[: reply["size"]]))[3]))[24]))
    return verdict, *([dict(fields(e)) for n, e in history if n == kind] for kind in (1, 2))


def read_registers(rm, *offsets):
    operations = [rm.facts.pack("NV2080_CTRL_GPU_REG_OP", {"regOffset": at}) for at in offsets]
    address = rm.buffer(b"".join(operations))
    if rm.verdict("GPU_EXEC_REG_OPS", {"regOpCount": len(offsets), "regOps": address}) != "OK":
        return None
    return [
        rm.facts.unpack("NV2080_CTRL_GPU_REG_OP", rm.contents(address), i * len(operations[0]))[
            "regValueLo"
        ]
        for i in range(len(offsets))
    ]


def test_the_history_follows_the_run_and_wraps(start):
    rm = start("--admin", "--machine=t4").use()
    assert text(rm.ask("GSP_GET_FEATURES")["firmwareVersion"]) == "580.142"
    rm.fault("xid:gpu=0,code=13")
    _, calls, events = dump(rm)
    assert [(call[1], call[4]) for call in calls[:4]] == [
        (DUMP, 0),
        (CONTROL, 0x20803601),
        (ALLOC, 0x2080),
        (ALLOC, 0x80),
    ]
    assert [event[1] for event in events] == [ERROR_LOG, INIT_DONE]

    rm.fault("rpc-burst:count=300")
    _, later, _ = dump(rm)
    assert [call[6] - calls[0][6] for call in later] == list(range(301, 173, -1))
    assert all(old[2] < old[3] <= new[2] for new, old in itertools.pairwise(later))
    rm.fault("dump-busy:count=1")
    assert [dump(rm)[0], dump(rm, 64)[0]] == ["STATE_IN_USE", "BUFFER_TOO_SMALL"]

    wpr = rm.ask("FB_GET_WPR_REGION_INFO")
    low, high = (word >> 4 << 12 for word in read_registers(rm, 0x1FA824, 0x1FA828))
    assert 0 < low == wpr["wpr2Start"] < high == wpr["wpr2End"]
    heap = rm.ask("GSP_GET_RM_HEAP_STATS")
    assert 0 < heap["current"]["allocatedSize"] < heap["managedSize"]

    rm.fault("no-gsp")
    assert not rm.ask("GSP_GET_FEATURES")["bValid"]
    assert (dump(rm)[0], read_registers(rm, 0x1FA828)) == ("MISSING_TABLE_ENTRY", [0])


def test_a_user_has_the_profiler_and_the_files_only(rm):
    def switch(command):
        rm.ask("NV0000_CTRL_CMD_DIAG_PROFILE_RPC", {"rpcProfileCmd": command}, rm.client)

    def page(first):
        return rm.control(rm.client, "NV0000_CTRL_CMD_DIAG_DUMP_RPC", {"firstEntryOffset": first})

    assert dump(rm)[0] == rm.verdict("FB_GET_WPR_REGION_INFO") == "INSUFFICIENT_PERMISSIONS"
    assert read_registers(rm, 0x1FA824) is None
    switch(1)
    rm.fault("rpc-burst:count=250,gpu=3")
    assert (page(0)[0], rm.stats()["rpc_profiler_on"]) == ("INVALID_STATE", 1)
    switch(0)
    pages = [page(first)[1] for first in (0, 100, 200)]
    counts = [(reply["outputEntryCount"], reply["remainingEntryCount"]) for reply in pages]
    assert counts == [(100, 150), (100, 50), (50, 0)]
    assert pages[2]["rpcProfilerBuffer"][49]["rpcDataTag"] == CONTROL
    switch(2)
    assert (rm.stats()["rpc_profiler_on"], rm.stats()["rpc_profiler_entries"]) == (0, 0)

    assert "580.142" in rm.output("readelf", "-p", ".fwversion", FILE)
    rm.fault("firmware:file=stale")
    assert "  1.0\n" in rm.output("readelf", "-p", ".fwversion", "/usr" + FILE)
    rm.fault("firmware:file=corrupt")
    assert struct.unpack_from("<Q", data := rm.read_bytes(FILE), 40)[0] + 256 > len(data)
    rm.fault("firmware:file=missing")
    assert rm.open(FILE, 0) == "ENOENT"


@pytest.mark.parametrize(
    ("driver", "facts", "answers", "history"),
    [
        ("550.163.01", "550.163.01", {}, "INVALID_ARGUMENT"),
        ("580.95.05", "580.142", {}, "OK"),
        ("595.45.04", "595.45.04", {0x20801362: "INVALID_ARGUMENT", 0x20801364: "OK"}, "OK"),
    ],
)
def test_each_version_has_its_own_numbers(start, facts_of, driver, facts, answers, history):
    rm = start("--admin", "--machine=b200", driver=driver, facts=facts_of(facts)).use()
    for number in (0x20801362, 0x20801364):
        request = {"hClient": rm.client, "hObject": rm.subdevice, "cmd": number, "paramsSize": 40}
        verdict, _ = rm.escape("RM_CONTROL", request | {"params": rm.buffer(bytes(40))})
        assert verdict == answers.get(number, "NOT_SUPPORTED")
    assert rm.stats()["wpr_number_misused"] == bool(answers)
    assert dump(rm)[0] == history
    assert bool(read_registers(rm, 0x88A824, 0x88A828)) == bool(answers)


@pytest.mark.parametrize(("machine", "races"), [("h100-x8", 2), ("rtx4090", 0)])
def test_the_profiler_races_whenever_two_gpus_run(start, machine, races):
    rm = start(f"--machine={machine}").use()
    for command in ("ENABLE", "ENABLE", "DISABLE", "ENABLE"):
        request = {"rpcProfileCmd": rm.facts.const(f"NV0000_CTRL_PROFILE_RPC_CMD_{command}")}
        rm.ask("NV0000_CTRL_CMD_DIAG_PROFILE_RPC", request, rm.client)
    assert rm.stats()["rpc_profiler_races"] == races


def test_a_second_gpu_that_starts_later_races_too(start):
    rm = start("--fault=slow-start:ms=1").use()
    request = {"rpcProfileCmd": rm.facts.const("NV0000_CTRL_PROFILE_RPC_CMD_ENABLE")}
    rm.ask("NV0000_CTRL_CMD_DIAG_PROFILE_RPC", request, rm.client)
    assert rm.stats()["rpc_profiler_races"] == 0
    rm.attach(1)
    assert rm.stats()["rpc_profiler_races"] == 1
