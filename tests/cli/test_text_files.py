# SPDX-License-Identifier: MIT
"""Every kind of file that users write or save is decoded alike, and refused alike."""

import bz2
import gzip
import lzma

import pytest

from support.paths import ROOT
from support.recording_files import PINNED
from support.xid_logs import FAULT

KINDS = {
    "log": ("xid list --log={} --format=csv", f"{FAULT} é图🚀\n"),
    "policy": ("policy check {}", (ROOT / "tests/policies/sample.ini").read_text()),
    "script": ("script {}", "gpu list --fields=name\n"),
    "pushbuffer": ("pushbuf asm {} -o -", "words 0x6f746d72 0x0a216c6f # é\n"),
    "recording": ("sim run --replay={} -- ls /dev/nvidiactl", PINNED.read_text()),
    "machine": (
        "sim run --machine={} -- cat /proc/driver/nvidia/version",
        (ROOT / "tests/samples/process-memory-unknown.xml").read_text(),
    ),
}


@pytest.fixture(params=KINDS)
def read(request, rmtool, tmp_path):
    command, text = KINDS[request.param]

    def run(save):
        path = tmp_path / "saved"
        path.write_bytes(save(text))
        line = command.format(path)
        return rmtool(line) if request.param == "script" else rmtool.on_host(line)

    return run


def test_a_byte_order_mark_names_the_encoding(read):
    plain = read(str.encode)
    assert (plain.status, bool(plain.out)) == (0, True)
    for name in "utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be":
        result = read(lambda text, name=name: f"\ufeff{text}".encode(name))
        assert (result.status, result.out) == (0, plain.out), name


@pytest.mark.parametrize(
    "save",
    [
        lambda text: gzip.compress(text.encode(), mtime=0),
        lambda text: bz2.compress(text.encode()),
        lambda text: lzma.compress(text.encode()),
        lambda text: text.encode("utf-16-le"),
        lambda text: f"\ufeff{text}\ud800x".encode("utf-16-le", "surrogatepass"),
        lambda text: b"\x7fELF\0\1",
    ],
    ids=["gzip", "bzip2", "xz", "no mark", "half a character", "program"],
)
def test_what_is_not_text_gets_one_refusal(read, save):
    result = read(save)
    (message,) = result.messages
    assert (result.status, result.out) == (2, "")
    assert "/saved is not text: " in message
