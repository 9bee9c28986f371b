# SPDX-License-Identifier: MIT
"""Raw controls and events."""

import re
import struct

import pytest

from support.running import wait_until

CALL = "nv2080 method call -d 0"
TRIGGER = f"{CALL} -m NV2080_CTRL_CMD_EVENT_SET_TRIGGER --force"
# Those with no published layout whose parameters hold a pointer, by the headers of 535 to 595.
HIDDEN_POINTERS = """
    NV0073_CTRL_CMD_SYSTEM_EXECUTE_ACPI_METHOD NV00FD_CTRL_CMD_REGISTER_EVENT
    NV00FE_CTRL_CMD_SUBMIT_PAGING_OPERATIONS NV402C_CTRL_CMD_I2C_INDEXED
    NV402C_CTRL_CMD_I2C_TRANSACTION NV5080_CTRL_CMD_DEFERRED_API NV5080_CTRL_CMD_DEFERRED_API_V2
    NV83DE_CTRL_CMD_DEBUG_READ_BATCH_MEMORY NV83DE_CTRL_CMD_DEBUG_READ_MEMORY
    NV83DE_CTRL_CMD_DEBUG_WRITE_BATCH_MEMORY NV83DE_CTRL_CMD_DEBUG_WRITE_MEMORY
    NV83DE_CTRL_CMD_READ_SURFACE NV83DE_CTRL_CMD_WRITE_SURFACE NVA080_CTRL_CMD_VGPU_GET_CONFIG
    NVA083_CTRL_CMD_VIRTUAL_DISPLAY_GET_DEFAULT_EDID NVA0BC_CTRL_CMD_NVENC_SW_SESSION_UPDATE_INFO
    NVB069_CTRL_CMD_FAULTBUFFER_GET_REGISTER_MAPPINGS
"""
REFUSALS = "only the kernel|has pointers|which this GPU lacks|NV_ERR_"


def reply(run, line):
    return {row["field"]: row["value"] for row in run.rows(f"{CALL} {line}")}


@pytest.mark.parametrize("driver", ["535.288.01", "595.45.04"])
def test_every_listed_control_is_sent_or_refused_with_a_reason(live, driver):
    run = live(driver=driver, admin=True)
    methods = run.rows("nv2080 method list -d 0")
    run.await_nothing_left()
    on = "--handle=0x1000 --channel=0"
    lines = [f"{CALL} -m {method['name']} {on} --force" for method in methods]
    tree = "resman resource list -c 0"
    _, _, before, *outcomes, after = run.outcomes(
        ["mem alloc -d 0 --size=4K", "channel create -d 0 -e gr", tree, *lines, tree]
    )
    assert before == after
    assert sum(isinstance(outcome, list) for outcome in outcomes) > 40
    for method, outcome in zip(methods, outcomes, strict=True):
        if method["privilege"] == "kernel":
            assert re.search("only the kernel|has pointers", outcome), outcome
        elif method["name"] in HIDDEN_POINTERS.split():
            assert "has pointers" in outcome
        elif isinstance(outcome, str):
            assert re.search(REFUSALS, outcome), outcome
            # A wrong size, object or pointer. An empty list of registers gets the first, too.
            wrong = re.search("INVALID_(PARAM_STRUCT|OBJECT_HANDLE|ADDRESS|POINTER)", outcome)
            assert not wrong or "EXEC_REG_OPS" in outcome, outcome


def test_without_force_only_reads_reach_the_driver(live):
    run = live(driver="595.45.04")
    methods = [row for row in run.rows("nv2080 method list -d 0") if row["privilege"] != "kernel"]
    changes = [method["name"] for method in methods if not method["reads_only"]]
    acting = "_SET_|_UPDATE_GET_PUT|_EXEC_|_CLEAR_[CE]|GET_MMU_FAULT_INFO|_NVPCF_GET|_JOURNAL"
    names = [method["name"] for method in methods if re.search(acting, method["name"])]
    assert [name for name in names if name not in changes and "PARTITIONS_GET" not in name] == []
    before = run.stats()["ioctls"]
    for outcome in run.outcomes([f"{CALL} -m {name}" for name in changes]):
        assert re.search("--force|has pointers", outcome), outcome
    assert run.stats()["ioctls"] - before < 50 < len(changes)
    coverage = "-m NV208F_CTRL_CMD_UCODE_INSTRUMENTATION_GET_STATE --params=bClear=true"
    run.refused(f"{CALL} {coverage}", 2, "--force")


def test_a_control_is_found_by_number_or_name(live):
    run = live()
    name = run.row("gpu info")["name"]
    for way in (
        "-c 0x2080 -m 0x110",
        "-m 0x20800110",
        "-m gpu_get_name_string",
        "-m NV2080_CTRL_CMD_GPU_GET_NAME_STRING",
    ):
        assert reply(run, way)["gpuNameString.ascii"] == name
    assert int(reply(run, "-c 0 -m 0x201")["gpuIds"].split(",")[0]) > 0
    run.refused(f"{CALL} -c 0x906D -m 0x100", 3, "0x906f")
    run.refused(f"{CALL} -c 0x2080 -m 0xffff", 3, "nearest")
    run.refused(f"{CALL} -m GPU_GET_NAME_STRNG", 3, "GPU_GET_NAME_STRING")
    run.refused(f"{CALL} -m GR_GET_INFO", 2, "whole name")
    run.refused("nv2080 method list -d 0 -c 0x906D", 3, "0x906f")
    run.refused(f"{CALL} -m NVA06C_CTRL_CMD_GET_TIMESLICE", 2, "--channel")
    run.refused(f"{CALL} -m GET_MEM_PAGE_SIZE", 2, "--handle")
    run(f"engine config -d 0 -c {run.channel()} --timeslice=3ms")
    assert reply(run, "-m NVA06C_CTRL_CMD_GET_TIMESLICE --channel=0") == {"timesliceUs": "3000"}


def test_parameters_come_by_name_as_hex_or_from_a_file(live):
    run = live()
    on = f"--channel={run.channel()} -m NVA06C_CTRL_CMD_SET_TIMESLICE --force --params"
    for value, params in enumerate(
        (
            "timesliceUs=2048",
            "' timesliceUs = 0x801 ,'",
            "'02 08 00:00'",
            "0x0308",
            "@" + run.write("named", "\ufefftimesliceUs=2052\r\n"),
            "@" + run.write("hex", "05080000\n00000000\n"),
            "@" + run.write("raw", struct.pack("<Q", 2054)),
            "@" + run.write("powershell", "timesliceUs=2055\r\n".encode("utf-16")),
        ),
        2048,
    ):
        run(f"{CALL} {on}={params}")
        assert run.row("engine config -d 0 -c 0")["timeslice_us"] == value
    for params, phrase in {
        "timeslice=1": "nearest is timesliceUs",
        "timesliceUs=soon": "no number",
        "timesliceUs=-1": "no number",
        "timesliceUs=1,000": "no =VALUE",
        "timesliceUs[1]=1": "index from 0 to 0",
        "timesliceUs.low=1": "no field",
        "=1": "no field",
        "123": "pairs of hex",
        "00" * 9: "have 8 bytes",
        "@" + run.write("wide", "00".encode("utf-16-le")): "raw bytes",
        "@" + run.write("cut", bytes(7)): "raw bytes",
        "@" + run.write("empty", ""): "empty",
        "@/dev/zero": "limit",
    }.items():
        run.refused(f"{CALL} {on}={params}", 2, phrase)
    run.refused(f"{CALL} -m 0x110 --params=gpuNameStringFlags=0x100000000", 2, "does not fit")
    run.refused(f"{CALL} -m NV9074_CTRL_CMD_GET_TIME --params=a=1", 2, "as hex")
    assert run.row("engine config -d 0 -c 0")["timeslice_us"] == 2055
    run(f"{CALL} {on}=@{run.write('like-a-mark', struct.pack('<Q', 0xFEFF))}")
    assert run.row("engine config -d 0 -c 0")["timeslice_us"] == 0xFEFF


def test_a_list_behind_a_pointer_is_marshalled(live):
    run = live()
    heap = run.row("resman heap info -d 0")
    asked = "fbInfoList[0].index=NV2080_CTRL_FB_INFO_INDEX_HEAP_FREE,"
    asked += "fbInfoList[1].index=NV2080_CTRL_FB_INFO_INDEX_BAR1_SIZE"
    fields = reply(run, f"-m FB_GET_INFO --params={asked}")
    kib = [int(fields[f"fbInfoList[{i}].data"]) for i in (0, 1)]
    assert kib == [heap["free_bytes"] >> 10, heap["bar1_total_bytes"] >> 10]

    classes = [str(int(row["class"], 16)) for row in run.rows("nv2080 class list -d 0")]
    # The pointer that these bytes hold must never reach the driver.
    for count in 0, len(classes):
        raw = struct.pack("<I4xQ", count, 0xDEAD0000).hex()
        fields = reply(run, f"-m NV0080_CTRL_CMD_GPU_GET_CLASSLIST --params={raw}")
        assert fields["classList"].split(",") == classes
    run.refused(f"{CALL} -m FB_GET_INFO --params=fbInfoListSize=1025", 2, "at most 1024")
    run.refused(f"{CALL} -m FB_GET_INFO --params=fbInfoList=0x1000", 2, "name a field")
    run.refused(f"{CALL} -m SYSTEM_GET_BUILD_VERSION --force", 3, "pointers", "_V2")


def test_the_ring_keeps_the_newest_events_and_counts_the_rest(live):
    run = live()
    wait = "nv2080 event wait -d 0 -e SW --timeout=0"
    outcomes = run.outcomes(
        ["nv2080 event subscribe -d 0 -e 0", *[TRIGGER] * 1030, wait, "nv2080 event list -d 0"]
    )
    (taken,), listed = outcomes[-2:]
    assert (taken["name"], taken["queued"], taken["dropped"]) == ("SW", 1023, 6)
    assert [row["event"] for row in listed if row["subscribed"]] == [0]


def test_events_come_in_order_and_only_from_their_gpu(live):
    run = live("h100-x8")
    run("nv2080 event subscribe -d 0 -c 0x2080 -e NV2080_NOTIFIERS_RC_ERROR")
    for gpu, code in (0, 13), (1, 43), (0, 48):
        run.fault(f"xid:gpu={gpu},code={code}")
    assert [run.row("nv2080 event wait -d 0 -e rc_error")["xid"] for _ in range(2)] == [13, 48]
    run.refused("nv2080 event wait -d 0 -e 37 --timeout=10", 1, "in time")
    run("nv2080 event unsubscribe -d 0 -e 37")
    run.await_nothing_left()


def test_a_wait_subscribes_for_as_long_as_it_lasts(live):
    run = live()
    run.alloc()
    before = run.held()
    waiter = run.start("nv2080 event wait -d 0 -e SW --timeout=60s")
    wait_until(lambda: run.row("resserve status")["subscriptions"])
    run.refused("nv2080 event wait -d 0 -e SW --timeout=0", 1, "in time")
    run(TRIGGER)
    assert (run.finish(waiter).status, run.held()) == (0, before)

    waiter = run.start("nv2080 event wait -d 0 -e SW --timeout=60s")
    wait_until(lambda: run.row("resserve status")["subscriptions"])
    run("nv2080 event unsubscribe -d 0 -e SW")
    assert (run.finish(waiter).status, run.held()) == (6, before)


def test_an_engines_interrupt_is_an_event(live):
    run = live()
    row = run.row("channel create -d 0 -e ce")
    for event, text in {
        "FIFO_EVENT_MTHD": "host.NON_STALL_INTERRUPT 0",
        f"CE{row['instance']}": "copy.LAUNCH_DMA INTERRUPT_TYPE=NON_BLOCKING",
    }.items():
        run(f"nv2080 event subscribe -d 0 -e {event}")
        run(f"channel submit -d 0 -c 0 --pushbuf={run.assemble(text)}")
        assert run.row(f"nv2080 event wait -d 0 -e {event}")["name"] == event


def test_an_event_that_the_driver_lacks_gets_the_nearest(live):
    run = live()
    subscribe = "nv2080 event subscribe -d 0"
    run.refused(f"{subscribe} -c 0x2080 -e 0x100", 3, "nearest are 197")
    run.refused(f"{subscribe} -e 0x100000025", 3, "nearest")
    run.refused(f"{subscribe} -e RC_EROR", 3, "RC_ERROR")
    run.refused(f"{subscribe} -e TIMER", 3, "TIMER")
    run.refused(f"{subscribe} -c 0x906D -e 1", 3, "0x2080")
    run.await_nothing_left()


def test_a_lost_gpu_ends_a_wait(live):
    run = live()
    waiter = run.start("nv2080 event wait -d 0 -e SW --timeout=60s")
    wait_until(lambda: run.rows("resserve status"))
    run.fault("lost:gpu=0")
    assert run.finish(waiter).status == 15


def test_events_reach_an_ordinary_user_under_mig(live):
    run = live("a100-mig")
    # The holder may have become a MIG monitor before, which it can do only once.
    for event in "SW", "RC_ERROR":
        run(f"nv2080 event subscribe -d 0 -e {event}")
    run.fault("xid:gpu=0,code=43")
    assert run.row("nv2080 event wait -d 0 -e RC_ERROR")["xid"] == 43
    assert "AMPERE_SMC_MONITOR_SESSION" in run("nv2080 event subscribe -d 0 -e 1 --trace").err
    run.refused("nv2080 event subscribe -d 0 -e CE2", 3, "MIG is on", "instances")


def test_events_that_cannot_arrive_under_mig_are_refused(live):
    run = live("a100-mig", faults=["no-mig-monitor"])
    for verb in "subscribe", "wait":
        run.refused(f"nv2080 event {verb} -d 0 -e RC_ERROR", 4, "MIG is on", "MIG monitor node")
    run.await_nothing_left()


def test_controls_that_a_user_cannot_call_are_not_listed_as_a_users(live):
    run = live(driver="610.57.04")
    privileges = {row["name"]: row["privilege"] for row in run.rows("nv2080 method list -d 0")}
    assert {name for name in privileges if privileges[name] == "access_right"} == {
        "NV2080_CTRL_CMD_FIFO_RUNLIST_SET_SCHED_POLICY",
        "NVA06C_CTRL_CMD_MAKE_REALTIME",
        "NVA06C_CTRL_CMD_SET_INTERLEAVE_LEVEL",
        "NVA06F_CTRL_CMD_RESTART_RUNLIST",
        "NVA06F_CTRL_CMD_SET_INTERLEAVE_LEVEL",
    }
    assert privileges["NV0080_CTRL_CMD_DMA_GET_PTE_INFO"] == "test_only"
    assert privileges["NV2080_CTRL_CMD_GPU_GET_NAME_STRING"] == "user"


def test_gvisor_refuses_a_subscription_at_once(live):
    run = live("gvisor")
    run.refused("nv2080 event subscribe -d 0 -e RC_ERROR", 4, "sandbox", "on the host")
    run.await_nothing_left()
