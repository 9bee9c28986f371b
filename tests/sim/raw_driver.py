# SPDX-License-Identifier: MIT
"""Raw system calls on /dev/nvidia*, built from one file of driver facts and nothing else.

As a program, this runs inside a simulation and carries out the pickled calls on its stdin.
"""

import ctypes
import errno
import json
import math
import mmap
import os
import pickle
import select
import struct
import subprocess
import sys
import threading
import time
from pathlib import Path

FORMATS = {"u8": "B", "u16": "H", "u32": "I", "u64": "Q", "i8": "b", "i16": "h", "i32": "i"}
FORMATS |= {"i64": "q", "char": "B", "bool8": "B", "handle": "I", "p64": "Q", "temp24_8": "i"}
libc = ctypes.CDLL(None, use_errno=True)


class Facts:
    """Structs as dicts, arrays as lists, and arrays of single bytes as bytes."""

    def __init__(self, path):
        self.data = json.loads(Path(path).read_text())
        self.branch = int(self.data["tag"].split(".")[0])
        self.status_names = {code: name for name, code in self.data["status"].items()}

    def const(self, name):
        return self.data["constants"][name]

    def bits(self, name, word):
        high, low = self.data["bitfields"][name]
        return word >> low & (1 << high - low + 1) - 1

    def field(self, name, value):
        """A value, or one that is named after the bit field, in its place."""
        if isinstance(value, str):
            value = self.const(f"{name}_{value}")
        return value << self.data["bitfields"][name][1]

    def fields(self, prefix, **values):
        return sum(self.field(f"{prefix}_{name}", value) for name, value in values.items())

    def layout(self, name):
        return self.data["structs"][self.data["aliases"].get(name, name)]

    def size(self, name):
        return struct.calcsize(FORMATS[name]) if name in FORMATS else self.layout(name)["size"]

    def control(self, name):
        controls = self.data["controls"]
        return controls.get(name) or controls["NV2080_CTRL_CMD_" + name]

    def pack(self, name, value):
        if name in FORMATS:
            return struct.pack(FORMATS[name], value)
        fields = {field[0]: field for field in self.layout(name)["fields"]}
        out = bytearray(self.size(name))
        for key, item in value.items():
            _, offset, _, kind, *shape = fields[key]
            data = b"".join(self.pack(kind, element) for element in (item if shape else [item]))
            out[offset : offset + len(data)] = data
        return bytes(out)

    def unpack(self, name, data, start=0):
        if name in FORMATS:
            return struct.unpack_from(FORMATS[name], data, start)[0]
        out = {}
        for key, offset, size, kind, *shape in self.layout(name)["fields"]:
            at = start + offset
            if not shape:
                out[key] = self.unpack(kind, data, at)
            elif kind in ("u8", "char"):
                out[key] = bytes(data[at : at + size])
            else:
                count = math.prod(shape[0]) if isinstance(shape[0], list) else shape[0]
                out[key] = [self.unpack(kind, data, at + i * size // count) for i in range(count)]
        return out


class RawDriver:
    """Verdicts are names: "OK", an errno such as "EINVAL", or a status such as "INVALID_CLIENT"."""

    def __init__(self, facts_path):
        self.facts = Facts(facts_path)
        self.buffers, self.maps, self.threads = {}, {}, []
        self.fd = self.client = None

    def open(self, path, flags=os.O_RDWR):
        try:
            return os.open(path, flags)
        except OSError as error:
            return errno.errorcode[error.errno]

    def access(self, path, mode):
        failed = libc.access(path.encode(), mode)
        return errno.errorcode[ctypes.get_errno()] if failed else "OK"

    def exists(self, path):
        return Path(path).exists()

    def close(self, fd):
        os.close(fd)

    def dup(self, fd):
        return os.dup(fd)

    def read_file(self, path):
        return Path(path).read_text()

    def read_bytes(self, path):
        return Path(path).read_bytes()

    def read_link(self, path):
        return str(Path(path).readlink()) if Path(path).is_symlink() else None

    def names(self, path):
        return sorted(entry.name for entry in Path(path).iterdir())

    def output(self, *command):
        return subprocess.check_output(command, text=True)

    def stats(self):
        return json.loads(self.read_file("/proc/rmtool-sim-stats"))

    def pid(self):
        return os.getpid()

    def system(self, *command):
        return os.spawnv(os.P_WAIT, command[0], command)

    def buffer(self, data):
        """The address of new memory that holds `data`."""
        memory = ctypes.create_string_buffer(data, len(data))
        self.buffers[ctypes.addressof(memory)] = memory
        return ctypes.addressof(memory)

    def contents(self, address):
        return self.buffers[address].raw

    def ioctl(self, fd, number, size, address):
        return self.bare_ioctl(fd, 3 << 30 | size << 16 | ord("F") << 8 | number, address)

    def bare_ioctl(self, fd, request, address):
        failed = libc.ioctl(fd, ctypes.c_ulong(request), ctypes.c_void_p(address))
        return errno.errorcode[ctypes.get_errno()] if failed else "OK"

    def escape(self, name, values, fd=None, layout=None):
        entry = self.facts.data["escapes"]["NV_ESC_" + name]
        layout = layout or entry["params"]
        address = self.buffer(self.facts.pack(layout, values))
        fd = self.fd if fd is None else fd
        verdict = self.ioctl(fd, entry["nr"], self.facts.size(layout), address)
        reply = self.facts.unpack(layout, self.contents(address))
        inner = reply["params"] if isinstance(reply.get("params"), dict) else reply
        if verdict == "OK" and "status" in inner:
            verdict = self.facts.status_names[inner["status"]]
        return verdict.removeprefix("NV_").removeprefix("ERR_"), inner

    def cards(self, count=32):
        entry = self.facts.data["escapes"]["NV_ESC_CARD_INFO"]
        size = entry["size"]
        address = self.buffer(b"\xff" * size * count)
        verdict = self.ioctl(self.fd, entry["nr"], size * count, address)
        data = self.contents(address)
        cards = [self.facts.unpack(entry["params"], data, i * size) for i in range(count)]
        return verdict, [card for card in cards if card["valid"]]

    def alloc(self, parent, name, values=None, fd=None, **overrides):
        return self.alloc_with_reply(parent, name, values, fd, **overrides)[:2]

    def alloc_with_reply(self, parent, name, values=None, fd=None, **overrides):
        entry = self.facts.data["classes"][name]
        request = {"hRoot": self.client or 0, "hObjectParent": parent, "hClass": entry["id"]}
        if values is not None:
            data = self.facts.pack(entry["params"], values) if values else bytes(entry["size"])
            request["pAllocParms"] = self.buffer(data)
        verdict, reply = self.escape("RM_ALLOC", request | overrides, fd)
        params = values and self.facts.unpack(
            entry["params"], self.contents(request["pAllocParms"])
        )
        return verdict, reply["hObjectNew"], params

    def free(self, handle, fd=None):
        return self.escape("RM_FREE", {"hRoot": self.client, "hObjectOld": handle}, fd)[0]

    def control(self, handle, name, values=None, fd=None, **overrides):
        entry = self.facts.control(name)
        if not entry["size"]:
            request = {"hClient": self.client, "hObject": handle, "cmd": entry["id"]}
            return self.escape("RM_CONTROL", request | overrides, fd)[0], {}
        address = self.buffer(self.facts.pack(entry["params"], values or {}))
        request = {"hClient": self.client, "hObject": handle, "cmd": entry["id"]}
        request |= {"params": address, "paramsSize": entry["size"]}
        verdict, _ = self.escape("RM_CONTROL", request | overrides, fd)
        return verdict, self.facts.unpack(entry["params"], self.contents(address))

    def connect(self):
        self.fd = self.open("/dev/nvidiactl")
        verdict, self.client = self.alloc(0, "NV01_ROOT_CLIENT")
        return verdict, self.fd, self.client

    def attach(self, index):
        """Opens a GPU. Returns its card, descriptor, device and subdevice."""
        card = self.cards()[1][index]
        fd = self.open(f"/dev/nvidia{card['minor_number']}")
        ids = {"gpuId": card["gpu_id"]}
        _, info = self.control(self.client, "NV0000_CTRL_CMD_GPU_GET_ID_INFO_V2", ids)
        _, device = self.alloc(self.client, "NV01_DEVICE_0", {"deviceId": info["deviceInstance"]})
        verdict, subdevice = self.alloc(device, "NV20_SUBDEVICE_0", {})
        assert verdict == "OK", verdict
        return card, fd, device, subdevice

    def map_memory(self, device, memory, length, fd, **overrides):
        request = {"hClient": self.client, "hDevice": device, "hMemory": memory, "length": length}
        request["flags"] = self.facts.const("NVOS33_FLAGS_ACCESS_READ_ONLY")
        return self.escape("RM_MAP_MEMORY", {"params": request | overrides, "fd": fd})

    def mmap(self, fd, length=mmap.PAGESIZE, protection=mmap.PROT_READ, offset=0):
        try:
            self.maps[fd] = mmap.mmap(fd, length, mmap.MAP_SHARED, protection, offset=offset)
        except OSError as error:
            return errno.errorcode[error.errno]
        return "OK"

    def munmap(self, fd):
        self.maps.pop(fd).close()

    def peek(self, fd, offset, size):
        return self.maps[fd][offset : offset + size]

    def poke(self, fd, offset, data):
        if len(data) == 4 and offset % 4 == 0:
            memoryview(self.maps[fd]).cast("I")[offset // 4] = int.from_bytes(data, "little")
        else:
            self.maps[fd][offset : offset + len(data)] = data

    def own_pages(self, size):
        """Anonymous memory. Its address also names it for `peek` and `poke`."""
        pages = mmap.mmap(-1, size)
        address = ctypes.addressof(ctypes.c_char.from_buffer(pages))
        self.maps[address] = pages
        return address

    def await_bytes(self, places, patience):
        """Waits until one of some (file, offset, bytes) is there. Returns which, or None."""
        deadline = time.monotonic() + patience
        while time.monotonic() < deadline:
            for index, (fd, offset, data) in enumerate(places):
                if self.peek(fd, offset, len(data)) == data:
                    return index
            time.sleep(0.0005)
        return None

    def poll(self, fd, patience):
        poller = select.poll()
        poller.register(fd, select.POLLIN | select.POLLPRI)
        return sum(events for _, events in poller.poll(patience * 1000))

    def kernel_log(self):
        fd, lines = self.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK), []
        while self.poll(fd, 0):
            lines.append(os.read(fd, 8192).decode().partition(";")[2].strip())
        os.close(fd)
        return lines

    def read_until_dry(self, fd):
        """What each read gives, text or an errno, up to the first EAGAIN."""
        results = []
        while results[-1:] != ["EAGAIN"]:
            try:
                results.append(os.read(fd, 8192).decode())
            except OSError as error:
                results.append(errno.errorcode[error.errno])
        return results

    def set_admin_aside(self):
        """Takes CAP_SYS_ADMIN out of the effective set. Returns whether it was there."""
        header, sets = (ctypes.c_uint32 * 2)(0x20080522, 0), (ctypes.c_uint32 * 6)()
        libc.capget(header, sets)
        held = sets[0] & 1 << 21
        sets[0] -= held
        return bool(held) and not libc.capset(header, sets)

    def each(self, method, calls):
        return [getattr(self, method)(*args) for args in calls]

    def page(self, fd):
        """Two equal copies, some time apart, were not taken during a write."""
        while True:
            data = self.maps[fd][:]
            time.sleep(0.002)
            if data == self.maps[fd][:] and b"\x5a" * 4 not in data and b"\xff" * 8 not in data:
                return self.facts.unpack("NV00DE_SHARED_DATA", data)

    def in_child(self, method, *args):
        reader, writer = os.pipe()
        if not (child := os.fork()):
            os.write(writer, pickle.dumps(getattr(self, method)(*args)))
            os._exit(0)
        os.close(writer)
        with open(reader, "rb") as results:
            result = pickle.load(results)
        os.waitpid(child, 0)
        return result

    def begin(self, method, *args):
        """Makes a call in a thread of its own, for `result`."""
        results = []
        thread = threading.Thread(
            target=lambda: results.append(getattr(self, method)(*args)), daemon=True
        )
        thread.start()
        self.threads.append((thread, results))
        return len(self.threads) - 1

    def result(self, ticket, patience):
        thread, results = self.threads[ticket]
        thread.join(patience)
        return results[0] if results else "BLOCKED"


def serve(facts_path):
    driver = RawDriver(facts_path)
    while sys.stdin.buffer.peek():
        method, args, options = pickle.load(sys.stdin.buffer)
        pickle.dump(getattr(driver, method)(*args, **options), sys.stdout.buffer)
        sys.stdout.flush()


if __name__ == "__main__":
    serve(sys.argv[1])
