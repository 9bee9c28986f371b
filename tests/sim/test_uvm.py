# SPDX-License-Identifier: MIT
"""The part of UVM that owns an address space."""

import pytest

from .channels import GR, GROUP, SCHEDULE, SHARE
from .driving import MIB, SPACE, VIDEO


class Uvm:
    def __init__(self, gpu):
        self.gpu, self.fd = gpu, gpu.open("/dev/nvidia-uvm")
        self.facts = gpu.facts

    def __call__(self, name, **values):
        layout = f"UVM_{name}_PARAMS"
        address = self.gpu.buffer(self.facts.pack(layout, values))
        assert self.gpu.bare_ioctl(self.fd, self.facts.const("UVM_" + name), address) == "OK"
        status = self.facts.unpack(layout, self.gpu.contents(address))["rmStatus"]
        return self.facts.status_names[status].removeprefix("NV_").removeprefix("ERR_")


@pytest.fixture
def uvm(gpu):
    return Uvm(gpu)


def give_space(gpu, uvm):
    uuid = gpu.ask("GPU_GET_GID_INFO", {"flags": 2})["data"][:16]
    flags = gpu.facts.const("NV_VASPACE_ALLOCATION_FLAGS_IS_EXTERNALLY_OWNED")
    space, owner = gpu.make(gpu.device, SPACE, {"flags": flags}), {"rmCtrlFd": gpu.fd}
    owner["hClient"] = gpu.client
    assert uvm("INITIALIZE") == "OK"
    assert uvm("REGISTER_GPU_VASPACE", gpuUuid=uuid, hVaSpace=space, **owner) == "INVALID_DEVICE"
    assert uvm("REGISTER_GPU", gpu_uuid=uuid) == "OK"
    request = owner | {"gpuUuid": uuid}
    assert uvm("REGISTER_GPU_VASPACE", hVaSpace=gpu.device, **request) == "INVALID_OBJECT"
    assert uvm("REGISTER_GPU_VASPACE", hVaSpace=space, **request) == "OK"
    return uuid, space, owner


def test_refusals(gpu, uvm):
    assert uvm("CREATE_EXTERNAL_RANGE", base=MIB, length=4096) == "ILLEGAL_ACTION"
    assert gpu.bare_ioctl(uvm.fd, 200, 0) == "EINVAL"
    assert uvm("INITIALIZE", flags=4) == "INVALID_ARGUMENT"
    assert uvm("INITIALIZE") == uvm("CREATE_EXTERNAL_RANGE", base=MIB, length=8192) == "OK"
    assert uvm("INITIALIZE", flags=1) == "INVALID_ARGUMENT"
    assert uvm("CREATE_EXTERNAL_RANGE", base=0, length=4096) == "INVALID_ADDRESS"
    assert uvm("REGISTER_GPU") == "GPU_UUID_NOT_FOUND"
    assert uvm("CREATE_EXTERNAL_RANGE", base=MIB + 4096, length=4096) == "UVM_ADDRESS_IN_USE"
    assert uvm("CREATE_EXTERNAL_RANGE", base=8, length=4096) == "INVALID_ADDRESS"
    assert uvm("FREE", base=MIB, length=4096) == "INVALID_ADDRESS"


def test_mapping_keeps_freed_memory(gpu, uvm):
    uuid, _, owner = give_space(gpu, uvm)
    memory, place = gpu.memory(VIDEO, MIB), {"base": MIB, "length": MIB}
    request = owner | place | {"hMemory": memory, "gpuAttributesCount": 1}
    request["perGpuAttributes"] = [{"gpuUuid": uuid}]
    assert uvm("MAP_EXTERNAL_ALLOCATION", **request) == "INVALID_ADDRESS"
    assert (
        uvm("CREATE_EXTERNAL_RANGE", **place) == uvm("MAP_EXTERNAL_ALLOCATION", **request) == "OK"
    )
    assert (gpu.free(memory), gpu.books()["video_bytes"]) == ("OK", MIB)
    assert (uvm("FREE", **place), gpu.books()["video_bytes"]) == ("OK", 0)


def test_mapping_refusals(gpu, uvm):
    def verdict(base=MIB, offset=0, **attributes):
        request = {"base": base, "length": 4096, "offset": offset, "gpuAttributesCount": 1}
        request |= {"hMemory": memory, "perGpuAttributes": [{"gpuUuid": uuid} | attributes]}
        return uvm("MAP_EXTERNAL_ALLOCATION", **owner, **request)

    uuid, _, owner = give_space(gpu, uvm)
    memory = gpu.memory(VIDEO, MIB)
    for base in (MIB, 2**49):
        assert uvm("CREATE_EXTERNAL_RANGE", base=base, length=4096) == "OK"
    assert verdict(gpuMappingType=4) == verdict(gpuCachingType=3) == "INVALID_ARGUMENT"
    assert (verdict(offset=8), verdict(offset=MIB)) == ("INVALID_ADDRESS", "INVALID_OFFSET")
    assert (verdict(base=2**49), verdict()) == ("OUT_OF_RANGE", "OK")


def test_graphics_channel_is_not_scheduled_before_uvm_knows_it(gpu, uvm):
    uuid, space, owner = give_space(gpu, uvm)
    group = gpu.make(gpu.device, GROUP, {"engineType": GR})
    request = {"hContextShare": gpu.make(group, SHARE, {"hVASpace": space, "flags": 1})}
    request |= {"gpFifoEntries": 8, "hUserdMemory": [gpu.memory(VIDEO, 4096)]}
    channel = gpu.make(group, "AMPERE_CHANNEL_GPFIFO_A", request)
    assert gpu.verdict(SCHEDULE, {"bEnable": 1}, channel) == "INVALID_STATE"
    gpu.make(channel, "AMPERE_COMPUTE_A")
    request = owner | {"gpuUuid": uuid, "hChannel": channel, "length": 64 * MIB}
    verdicts = [uvm("REGISTER_CHANNEL", base=base, **request) for base in (0, 2**40, 2**36, 2**36)]
    assert verdicts == ["INVALID_ADDRESS", "OUT_OF_RANGE", "OK", "INVALID_CHANNEL"]
    assert gpu.verdict(SCHEDULE, {"bEnable": 1}, channel) == "OK"
