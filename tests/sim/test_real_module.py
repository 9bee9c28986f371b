# SPDX-License-Identifier: MIT
"""The model agrees with what NVIDIA's real module logged and answered: see real_module/."""

import json
import re
from pathlib import Path

import pytest

from support.recording_files import decode

from .remote import text
from .test_events import drain, listen

FOLDER = Path(__file__).parent / "real_module"
GPUS = {
    "01": ("NVIDIA L4", "27B8", "GPU-01112131-4151-6171-8191-a1b1c1d1e1f1"),
    "02": ("Tesla T4", "1EB8", "GPU-02122232-4252-6272-8292-a2b2c2d2e2f2"),
}


def real_lines(name):
    """As /dev/kmsg has them: without stamps, and with a line's end inside a record escaped."""
    records = re.split(r"^\[[ .\d]+\] ", (FOLDER / f"stub-{name}.log").read_text(), flags=re.M)
    return [re.sub(r"\n +", r"\\x0a", record.strip()) for record in records[1:]]


@pytest.fixture
def stubs(start, tmp_path):
    """Starts a machine with the two devices that the real module had."""
    gpus = "".join(
        f"<gpu id='00000000:{bus}:00.0'><product_name>{name}</product_name><uuid>{uuid}</uuid>"
        f"<pci><pci_device_id>{device}10DE</pci_device_id></pci></gpu>"
        for bus, (name, device, uuid) in GPUS.items()
    )
    path = tmp_path / "stubs.xml"
    path.write_text(f"<nvidia_smi_log>{gpus}</nvidia_smi_log>")
    return lambda *faults: start(f"--machine={path}", *(f"--fault={fault}" for fault in faults))


def test_start_without_firmware(stubs):
    rm = stubs("firmware:file=missing")
    assert rm.open("/dev/nvidia0") == "EIO"
    assert rm.kernel_log() == real_lines("no-firmware")


def test_failed_probe(stubs):
    rm = stubs()
    rm.close(rm.fd)
    rm.fault("probe-failed")
    real = real_lines("probe-failed")
    assert rm.kernel_log()[: len(real)] == real


def test_waiting_unbind(stubs):
    rm = stubs().use(0)
    rm.fault("unbind:gpu=0")
    assert rm.kernel_log() == real_lines("unbind-waits")


def test_lost_gpu_names_whoever_called_last(stubs):
    rm = stubs().use(1)
    unavailable = rm.facts.const("NV2080_NOTIFIERS_GPU_UNAVAILABLE")
    fd, handle = listen(rm, unavailable, node="/dev/nvidiactl")
    rm.fault("lost:gpu=1")
    caller = f"pid={rm.pid()}, name={rm.read_file(f'/proc/{rm.pid()}/comm').strip()}"
    real = [line.replace("pid=5174, name=rmtool-serve", caller) for line in real_lines("lost")]
    assert rm.kernel_log() == real
    assert drain(rm, fd) == [(handle, unavailable, 79)]


def check_file(rm, entry, answer):
    path = entry["path"]
    if entry["op"] == "may_open":
        assert (rm.access(path, 6) == "OK") == (answer["errno"] == 0)
    elif entry["op"] == "list":
        assert rm.names(path) == answer["names"]
    else:
        ours, real = (
            [line for line in whole.strip().splitlines() if not line.startswith("IRQ")]
            for whole in (rm.read_file(path), answer["text"])
        )
        assert ours == real


def check_escape(rm, entry, answer):
    layout = rm.facts.data["escapes"][entry["name"]]["params"]
    address = rm.buffer(bytes(decode(entry["in"], entry["size"])))
    assert (rm.ioctl(rm.fd, entry["nr"], entry["size"], address), answer["errno"]) == ("OK", 0)
    for start in range(0, entry["size"], rm.facts.size(layout)):
        ours, real = (
            rm.facts.unpack(layout, data, start)
            for data in (rm.contents(address), decode(answer["out"], entry["size"]))
        )
        # The host chooses the interrupt and the addresses.
        for key in ours.keys() & {"valid", "pci_info", "gpu_id", "minor_number", "reply"}:
            assert ours[key] == real[key]
        assert text(ours.get("versionString", b"")) == text(real.get("versionString", b""))


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.rmrec")), ids=lambda path: path.stem)
def test_recorded_calls_get_the_same_answers(stubs, path):
    rm = stubs("firmware:file=missing", "slow-start:ms=1")
    checked = set()
    for entry in map(json.loads, path.read_text().splitlines()[1:-1]):
        kind, answer = entry["kind"], entry["answers"][0]
        if kind == "open":
            assert (rm.open(entry["path"]) == "EIO") == (answer["errno"] == 5)
        elif kind == "escape":
            check_escape(rm, entry, answer)
        elif kind == "control":
            request = {"hClient": rm.client, "hObject": rm.client, "cmd": entry["id"]}
            request["params"] = rm.buffer(bytes(decode(entry["in"], entry["size"])))
            reply = rm.escape("RM_CONTROL", request | {"paramsSize": entry["size"]})[1]
            assert reply["status"] == answer["status"]
        elif kind == "file" and re.match(r"/dev/nvidia|/proc/driver/|.*/power/", entry["path"]):
            check_file(rm, entry, answer)
        else:
            continue
        checked.add(kind)
    assert checked >= {"open", "escape", "file"}


def test_statuses_that_the_real_module_gave(rm):
    verdict = rm.verdict("NV0000_CTRL_CMD_GPU_GET_PCI_INFO", {"gpuId": 1}, rm.client)
    assert verdict == "OBJECT_NOT_FOUND"
    assert rm.verdict("FIFO_RUNLIST_SET_SCHED_POLICY") == "INSUFFICIENT_PERMISSIONS"
