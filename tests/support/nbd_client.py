# SPDX-License-Identifier: MIT
"""libnbd's blocking calls. A refused request raises OSError with the server's errno."""

import ctypes
from ctypes import c_char_p, c_int, c_int64, c_size_t, c_uint32, c_uint64, c_void_p

NO_HOLE, FAST_ZERO = 2, 16
DATA, RESERVED, HOLE = 0, 2, 3
EXTENT_CALLBACK = ctypes.CFUNCTYPE(
    c_int, c_void_p, c_char_p, c_uint64, ctypes.POINTER(c_uint32), c_size_t, c_void_p
)


class ExtentClosure(ctypes.Structure):
    _fields_ = (("callback", EXTENT_CALLBACK), ("data", c_void_p), ("free", c_void_p))


class Client:
    def __init__(self, socket):
        self.library = ctypes.CDLL("libnbd.so.0")
        self.library.nbd_create.restype = c_void_p
        self.library.nbd_get_size.restype = c_int64
        self.handle = c_void_p(self.library.nbd_create())
        self._call("add_meta_context", b"base:allocation")
        try:
            self._call("connect_unix", bytes(socket))
        except OSError:
            self.close()
            raise
        self.size = self._call("get_size")

    def _call(self, name, *arguments):
        result = getattr(self.library, f"nbd_{name}")(self.handle, *arguments)
        if result < 0:
            raise OSError(self.library.nbd_get_errno(), name)
        return result

    def close(self):
        self.library.nbd_close(self.handle)
        self.handle = None

    def read(self, offset, size):
        buffer = ctypes.create_string_buffer(size)
        self._call("pread", buffer, c_size_t(size), c_uint64(offset), 0)
        return buffer.raw

    def write(self, offset, data):
        self._call("pwrite", data, c_size_t(len(data)), c_uint64(offset), 0)

    def zero(self, offset, size, flags=0):
        self._call("zero", c_uint64(size), c_uint64(offset), flags)

    def trim(self, offset, size):
        self._call("trim", c_uint64(size), c_uint64(offset), 0)

    def extents(self):
        """(length, kind) for the whole disk."""
        found = []

        def take(_data, _context, _offset, entries, count, _error):
            found.extend((entries[i], entries[i + 1]) for i in range(0, count, 2))
            return 0

        closure = ExtentClosure(EXTENT_CALLBACK(take))
        self._call("block_status", c_uint64(self.size), c_uint64(0), closure, 0)
        return found
