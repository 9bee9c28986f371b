# SPDX-License-Identifier: MIT
"""What RM refuses of any allocation, free or control."""

import json

import pytest

from .remote import DRIVERS

ID_INFO = "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2"
HANDLE_INFO = "NV0000_CTRL_CMD_CLIENT_GET_HANDLE_INFO"
DATABASE_INFO = "NV0000_CTRL_CMD_SYSTEM_GET_CLIENT_DATABASE_INFO"
PAGE = "RM_USER_SHARED_DATA"
UNUSED = 0x1234


def test_client_belongs_to_its_file(rm):
    other = rm.open("/dev/nvidiactl")
    assert rm.verdict("GPU_GET_ID", fd=other) == "INVALID_CLIENT"
    assert rm.alloc(rm.subdevice, PAGE, {}, other)[0] == "INVALID_CLIENT"
    assert rm.free(rm.device, other) == "INVALID_CLIENT"
    assert rm.verdict("GPU_GET_ID", fd=rm.dup(rm.fd)) == "OK"


def test_unknown_handles(rm):
    assert rm.verdict("GPU_GET_ID", hClient=UNUSED) == "INVALID_CLIENT"
    assert rm.verdict("GPU_GET_ID", handle=UNUSED) == "OBJECT_NOT_FOUND"
    assert rm.alloc(rm.subdevice, PAGE, {}, hRoot=UNUSED)[0] == "INVALID_OBJECT_HANDLE"
    assert rm.alloc(UNUSED, PAGE, {})[0] == "OBJECT_NOT_FOUND"
    assert rm.free(UNUSED) == "OK"


def test_chosen_handles(rm):
    def alloc(handle):
        return rm.alloc(rm.subdevice, PAGE, {}, hObjectNew=handle)

    assert alloc(UNUSED) == ("OK", UNUSED)
    assert alloc(UNUSED)[0] == "INSERT_DUPLICATE_NAME"
    assert alloc(rm.client)[0] == "INVALID_OBJECT_HANDLE"
    assert alloc(0xC9F00001)[0] == "INVALID_OBJECT_HANDLE"
    assert rm.alloc(0, "NV01_ROOT", hObjectNew=rm.client)[0] == "INSERT_DUPLICATE_NAME"


def test_short_form_of_alloc(rm):
    request = {"hClass": rm.facts.data["classes"]["NV01_ROOT"]["id"]}
    verdict, reply = rm.escape("RM_ALLOC", request, layout="NVOS21_PARAMETERS")
    assert verdict == "OK"
    assert reply["hObjectNew"] not in (0, rm.client)


def test_class_rules(rm):
    assert rm.alloc(rm.subdevice, PAGE, {}, hClass=0xFFFF)[0] == "INVALID_CLASS"
    assert rm.alloc(rm.device, PAGE, {})[0] == "INVALID_OBJECT_PARENT"
    assert rm.alloc(rm.subdevice, PAGE)[0] == "INVALID_ARGUMENT"
    assert rm.alloc(rm.subdevice, PAGE, pAllocParms=8)[0] == "INVALID_POINTER"
    assert rm.alloc(rm.subdevice, PAGE, {}, paramsSize=999)[0] == "OK"
    assert rm.alloc(rm.subdevice, "NV2081_BINAPI", {})[0] == "NOT_SUPPORTED"


@pytest.mark.parametrize("admin", [False, True])
def test_class_privileges(start, admin):
    rm = start(*["--admin"] * admin).use()
    privileged = rm.alloc(rm.subdevice, "NV2082_BINAPI_PRIVILEGED", {})[0]
    assert privileged == ("NOT_SUPPORTED" if admin else "INSUFFICIENT_PERMISSIONS")
    assert rm.alloc(rm.device, "UVM_CHANNEL_RETAINER", {})[0] == "INSUFFICIENT_PERMISSIONS"


def test_device_needs_its_node_open(start):
    rm = start()
    assert rm.alloc(rm.client, "NV01_DEVICE_0", {})[0] == "INSUFFICIENT_PERMISSIONS"


@pytest.mark.parametrize(
    ("driver", "stopped", "out_of_range"),
    [
        (DRIVERS[0], "INVALID_ARGUMENT", "INVALID_CLASS"),
        ("580.142", "INVALID_STATE", "INVALID_ARGUMENT"),
    ],
)
def test_gpu_that_has_not_started(start, driver, stopped, out_of_range):
    rm = start("--fault=slow-start:ms=1", driver=driver)
    gpu_id = rm.cards()[1][0]["gpu_id"]
    attach = "NV0000_CTRL_CMD_GPU_ATTACH_IDS"
    assert rm.verdict(attach, {"gpuIds": [gpu_id, 2**32 - 1]}, rm.client) == "OK"
    assert rm.verdict(attach, {"gpuIds": [gpu_id + 1]}, rm.client) == "INVALID_ARGUMENT"
    assert rm.verdict(ID_INFO, {"gpuId": gpu_id}, rm.client) == "INVALID_ARGUMENT"
    assert rm.alloc(rm.client, "NV01_DEVICE_0", {})[0] == stopped
    assert rm.alloc(rm.client, "NV01_DEVICE_0", {"deviceId": 32})[0] == out_of_range
    assert rm.alloc(rm.client, "NV01_DEVICE_0")[0] == "INVALID_ARGUMENT"


def test_device_has_one_subdevice(rm):
    assert rm.alloc(rm.device, "NV20_SUBDEVICE_0", {})[0] == "INSUFFICIENT_RESOURCES"
    assert rm.alloc(rm.device, "NV20_SUBDEVICE_0", {"subDeviceId": 1})[0] == "INVALID_CLASS"


def test_free_takes_the_children_along(rm):
    rm.make(rm.subdevice, PAGE, {})
    assert rm.stats()["objects_left"] == 4
    assert rm.free(rm.device) == "OK"
    assert rm.stats()["objects_left"] == 1
    assert rm.free(rm.client) == "OK"
    assert rm.verdict("GPU_GET_ID") == "INVALID_CLIENT"


def test_handle_info(rm):
    request = {"hObject": rm.subdevice, "index": 1}
    assert rm.ask(HANDLE_INFO, request, rm.client)["data"]["hResult"] == rm.device
    assert rm.ask(HANDLE_INFO, request | {"index": 2}, rm.client)["data"]["iResult"] == 0x2080
    assert rm.verdict(HANDLE_INFO, request | {"index": 3}, rm.client) == "INVALID_ARGUMENT"
    assert rm.verdict(HANDLE_INFO, {"hObject": UNUSED}, rm.client) == "OBJECT_NOT_FOUND"


def test_control_size_and_pointer(rm):
    for wrong in ({"paramsSize": 3}, {"paramsSize": 5}, {"paramsSize": 0}, {"params": 0}):
        assert rm.verdict("GPU_GET_ID", **wrong) == "INVALID_ARGUMENT"
    assert rm.verdict("GPU_GET_ID", params=8) == "INVALID_POINTER"


def test_controls_that_are_unknown_misplaced_or_null(rm):
    assert rm.verdict("GPU_GET_ID", cmd=0x20807FFF) == "NOT_SUPPORTED"
    assert rm.verdict("GPU_GET_ID", handle=rm.device) == "NOT_SUPPORTED"
    assert rm.verdict("FB_GET_INFO", handle=rm.device) == "NOT_SUPPORTED"
    assert rm.verdict("GPU_GET_ID", cmd=0x20800000, hClient=UNUSED) == "OK"


def test_firmware_controls_have_no_size_check(rm):
    assert rm.verdict("GPU_GET_ID", cmd=0x2080A0FF) == "NOT_SUPPORTED"
    assert rm.verdict("GPU_GET_ID", cmd=0x2080E0FF) == "INSUFFICIENT_PERMISSIONS"


@pytest.mark.parametrize("admin", [False, True])
def test_control_privileges(start, admin):
    rm = start(*["--admin"] * admin).use()
    verdict, reply = rm.control(rm.client, DATABASE_INFO)
    expected = ("OK", 3) if admin else ("INSUFFICIENT_PERMISSIONS", 0)
    assert (verdict, reply["resourceCount"]) == expected
    assert rm.verdict("GR_GET_CTX_BUFFER_INFO") == "INSUFFICIENT_PERMISSIONS"


def check_privileges(rm, controls):
    zeros = rm.buffer(bytes(1 << 20))
    for name, control in controls.items():
        if control.get("on") != ["Subdevice"] or "passthrough" in control:
            continue
        if not control["id"] & 0x3FFF or not 0 < control["size"] <= 1 << 20:
            continue
        request = {"hClient": rm.client, "hObject": rm.subdevice, "cmd": control["id"]}
        request |= {"params": zeros, "paramsSize": control["size"]}
        verdict = rm.escape("RM_CONTROL", request)[0]
        if control["priv"] == "internal":
            assert verdict == "NOT_SUPPORTED", name
        else:
            guarded = control["priv"] != "user" or "rights" in control
            assert (verdict == "INSUFFICIENT_PERMISSIONS") == guarded, name
        if verdict == "OK":
            zeros = rm.buffer(bytes(1 << 20))


@pytest.mark.parametrize("driver", [*DRIVERS, "999.10"])
@pytest.mark.parametrize("machine", ["h100-x8", "gb10"])
def test_every_subdevice_control_answers_by_its_privilege(start, build, driver, machine):
    facts = build / "sim/rm/future_driver.json" if driver == "999.10" else None
    rm = start(f"--machine={machine}", driver=driver, facts=facts).use()
    check_privileges(rm, rm.facts.data["controls"])


@pytest.mark.parametrize("machine", ["h100-x8", "gb10"])
def test_controls_that_only_the_full_extraction_has_answer_by_their_privilege(
    start, shared, machine
):
    paths = sorted((shared / "rm-abi").glob("*.json"))
    assert paths
    for path in paths:
        rm = start(f"--machine={machine}", driver=path.stem).use()
        full = json.loads(path.read_text())["controls"]
        left_out = full.keys() - rm.facts.data["controls"].keys()
        assert left_out
        check_privileges(rm, {name: full[name] for name in left_out})
