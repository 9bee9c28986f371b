# SPDX-License-Identifier: MIT
"""Runs a command beside a folder in which looking for NVML hangs as a call into a sick GPU does.

Usage, in a private mount namespace: fuse_trap.py FOLDER COMMAND...
A process whose request this server has read, but not answered, cannot be killed. The end of the
standard input lets it go.
"""

import ctypes
import errno
import os
import select
import struct
import subprocess
import sys

CANNOT_MOUNT = 77
LOOKUP, FORGET, GETATTR, INIT, INTERRUPT, BATCH_FORGET = 1, 2, 3, 26, 36, 42
REQUEST = struct.Struct("=IIQ24x")
REPLY = struct.Struct("=IiQ")
# Protocol 7.31. Without parallel lookups, the one that hangs would hold up all the others.
PARALLEL_DIROPS = 1 << 18
GREETING = struct.pack("=IIIIHHI40x", 7, 31, 0, PARALLEL_DIROPS, 0, 0, 4096)
# The loader passes over a folder whose attributes it cannot get.
FOLDER = struct.pack("=16xQ52xII20x", 1, 0o40755, 2)
ANSWERS = {INIT: GREETING, GETATTR: FOLDER}


def mount(folder):
    device = os.open("/dev/fuse", os.O_RDWR)
    options = f"fd={device},rootmode=40000,user_id={os.getuid()},group_id={os.getgid()}"
    libc = ctypes.CDLL(None, use_errno=True)
    if libc.mount(b"trap", folder.encode(), b"fuse", ctypes.c_ulong(0), options.encode()):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return device


def answer(device):
    request = os.read(device, 1 << 17)
    _, operation, number = REQUEST.unpack_from(request)
    is_trapped = operation == LOOKUP and request[REQUEST.size :].startswith(b"libnvidia-ml")
    if body := ANSWERS.get(operation):
        os.write(device, REPLY.pack(REPLY.size + len(body), 0, number) + body)
    elif not is_trapped and operation not in (FORGET, BATCH_FORGET, INTERRUPT):
        os.write(device, REPLY.pack(REPLY.size, -errno.ENOENT, number))


def main(folder, *command):
    try:
        device = mount(folder)
    except OSError as error:
        print(error.strerror, file=sys.stderr)
        return CANNOT_MOUNT
    with subprocess.Popen(command) as process:
        try:
            while sys.stdin not in select.select([device, sys.stdin], [], [])[0]:
                answer(device)
        finally:
            os.close(device)
    return process.returncode


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
