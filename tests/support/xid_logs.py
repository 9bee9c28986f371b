# SPDX-License-Identifier: MIT
"""What the tests of rmtool xid share: sample lines, and the fixture `listing`."""

import pytest

FAULT = "NVRM: Xid (PCI:0000:3b:00): 31, pid=77, name=python3, Ch 00000008, MMU Fault"

LOSS = (
    "NVRM: The NVIDIA GPU 0000:18:00.0",
    "NVRM: (PCI ID: 10de:2901) installed in this system has",
    "NVRM: fallen off the bus and is not responding to commands.",
)


def pick(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def xid(code, text="x", second=1, bus="3b"):
    return f"[{second:5}.000000] NVRM: Xid (PCI:0000:{bus}:00): {code}, {text}\n"


@pytest.fixture
def listing(rmtool, tmp_path):
    def run(log, *options):
        path = tmp_path / "log"
        path.write_bytes(log if isinstance(log, bytes) else log.encode())
        return rmtool.on_host(["xid", "list", f"--log={path}", *(options or ["--format=json"])])

    return run


NONE, APPLICATION = "none", "restart the application"

RESET, MACHINE = "reset the GPU", "restart the machine"

LOST = "NVRM: Xid (PCI:0000:19:00): 79, GPU has fallen off the bus."
