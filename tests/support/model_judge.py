# SPDX-License-Identifier: MIT
"""Sends a recording's allocations, controls and mappings to the simulator's model."""

import os

from support.recording_files import decode

CLIENT = "NV01_ROOT_CLIENT"
MONITOR_NODE = "/dev/nvidia-caps/nvidia-cap2"


class Judge:
    """`rm` is a sim.remote.Remote. Each recorded GPU is played by the model's first."""

    def __init__(self, rm, recording):
        self.rm, self.facts, self.recording = rm.use(), rm.facts, recording
        self.handles = {CLIENT: rm.client, "NV01_DEVICE_0": rm.device}
        self.handles["NV20_SUBDEVICE_0"] = rm.subdevice
        self.agreed, self.differences, self.unmodelled = [], [], []
        # An allocation comes as early as its parent allows, since it may grant a privilege.
        waiting = recording.all(kind="alloc")
        while ready := [e for e in waiting if e["parent"] in (None, *self.handles)]:
            waiting = [entry for entry in waiting if entry not in ready]
            for entry in ready:
                self.allocate(entry)
        for entry in recording.all(kind="control"):
            self.control(entry)
        for entry in recording.all(kind="map"):
            self.map(entry)
        for entry in recording.all(kind="page"):
            self.compare("the page's size", {entry["size"]}, self.facts.size("NV00DE_SHARED_DATA"))

    def compare(self, name, recorded, modelled):
        if modelled in recorded:
            self.agreed.append(name)
        elif modelled == "NOT_SUPPORTED":
            self.unmodelled.append(name)
        else:
            self.differences.append(f"{name}: recorded {sorted(recorded)}, modelled {modelled}")

    def compare_status(self, name, entry, verdict):
        answers = [answer for answer in entry["answers"] if answer.get("errno") == 0]
        names = (self.facts.status_names[answer["status"]] for answer in answers)
        recorded = {name.removeprefix("NV_").removeprefix("ERR_") for name in names}
        if recorded - {"GPU_IS_LOST"}:
            self.compare(name, recorded, verdict)

    def inputs(self, entry, layout, **own):
        """The recorded bytes, with the members that differ from machine to machine set anew."""
        data = decode(entry["in"], entry["size"])
        structs = self.facts.data["structs"]
        known = structs.get(self.facts.data["aliases"].get(layout, layout), {"fields": []})
        for name, offset, size, *_ in known["fields"]:
            if name in own:
                data[offset : offset + size] = own[name].to_bytes(size, "little")
        return data

    def allocate(self, entry):
        name = entry["class"]
        facts = self.facts.data["classes"][name]
        if entry["size"]:
            self.compare(f"the size of {name}", {entry["size"]}, facts["size"])
        if name in self.handles:
            self.compare_status(name, entry, "OK")
            return
        monitor = self.rm.open(MONITOR_NODE, os.O_RDONLY)
        data = self.inputs(entry, facts["params"], capDescriptor=monitor)
        params = self.rm.buffer(bytes(data)) if data else 0
        verdict, handle = self.rm.alloc(self.handles[entry["parent"]], name, pAllocParms=params)
        self.compare_status(name, entry, verdict)
        if verdict == "OK":
            self.handles[name] = handle

    def control(self, entry):
        name = entry["name"] or hex(entry["id"])
        if entry["object"] not in self.handles:
            self.unmodelled.append(name)
            return
        facts = self.facts.data["controls"].get(name, {"params": None})
        data = self.inputs(entry, facts["params"], gpuId=self.rm.card["gpu_id"])
        for buffer in entry["buffers"]:
            address = self.rm.buffer(bytes(decode(buffer["in"], buffer["size"])))
            data[buffer["offset"] : buffer["offset"] + 8] = address.to_bytes(8, "little")
        request = {"hClient": self.rm.client, "hObject": self.handles[entry["object"]]}
        request |= {"cmd": entry["id"], "paramsSize": len(data)}
        request["params"] = self.rm.buffer(bytes(data)) if data else 0
        self.compare_status(name, entry, self.rm.escape("RM_CONTROL", request)[0])

    def map(self, entry):
        name = f"mapping {entry['length']} bytes of {entry['object']}"
        if entry["object"] not in self.handles:
            self.unmodelled.append(name)
            return
        verdict, _ = self.rm.map_memory(
            self.rm.subdevice,
            self.handles[entry["object"]],
            entry["length"],
            self.rm.open("/dev/nvidiactl"),
            offset=entry["offset"],
            flags=entry["flags"],
        )
        self.compare_status(name, entry, verdict)
