# SPDX-License-Identifier: MIT
"""The assembler and disassembler, and the files that a submission refuses."""

import random
import struct

import pytest

from support.live_run import PLAIN_COPY

# The words are worked out from NVIDIA's class headers, not by the assembler.
KNOWN = {
    "copy.SET_OBJECT HOPPER_DMA_COPY_A": [0x20018000, 0xC8B5],
    "copy.OFFSET_IN_UPPER hi(0x1200003000) lo(0x1200003000) 0 16": [0x20048100, 18, 0x3000, 0, 16],
    "copy.LINE_LENGTH_IN 4096": [0x20018106, 4096],
    f"copy.LAUNCH_DMA {PLAIN_COPY}": [0x200180C0, 0x182],
    "copy.SET_SEMAPHORE_A 1 2 3": [0x20038090, 1, 2, 3],
    "copy.launch_dma flush_enable=true|semaphore_type=2": [0x200180C0, 0x14],
    "host.SEM_ADDR_LO 1 2 3 4 OPERATION=RELEASE|RELEASE_WFI=EN|PAYLOAD_SIZE=64BIT|"
    "RELEASE_TIMESTAMP=EN": [0x20050017, 1, 2, 3, 4, 0x03100001],
    "host.NON_STALL_INTERRUPT 0": [0x20010008, 0],
    "compute.LINE_LENGTH_IN 4 1": [0x20022060, 4, 1],
    "compute.LAUNCH_DMA DST_MEMORY_LAYOUT=PITCH|SYSMEMBAR_DISABLE=TRUE": [0x2001206C, 0x41],
    "same compute.LOAD_INLINE_DATA 5 6": [0x6002206D, 5, 6],
    "once compute.0x1b0 0x41 7": [0xA002206C, 0x41, 7],
    "immediate copy.LAUNCH_DMA 0x182": [0x818280C0],
    "words 0 010 0xFFFFFFFF": [0, 10, 0xFFFFFFFF],
}


def pack(words):
    return struct.pack(f"<{len(words)}I", *words)


@pytest.fixture
def tool(rmtool, tmp_path):
    def run(line, content):
        (tmp_path / "in").write_bytes(content.encode() if isinstance(content, str) else content)
        return rmtool.on_host(line.format(source=tmp_path / "in", target=tmp_path / "out"))

    return run


@pytest.fixture
def assemble(tool, tmp_path):
    def run(text):
        result = tool("pushbuf asm {source} -o {target}", text)
        assert result.status == 0, result.err
        return (tmp_path / "out").read_bytes()

    return run


@pytest.mark.parametrize("end", ["\n", "  # why\r\n", " #\r"])
def test_names_give_the_published_words(assemble, end):
    expected = [word for words in KNOWN.values() for word in words]
    assert assemble("\ufeff" + end.join(KNOWN)) == pack(expected)


def test_letter_case_and_tabs_make_no_difference(assemble):
    text = "\n".join([*KNOWN, "copy.SET_OBJECT AMPERE_DMA_COPY_B"])
    assert assemble(text.swapcase().replace(" ", "\t")) == assemble(text)


def test_text_pasted_from_a_web_page_gives_the_same_words(assemble):
    assert assemble("\n".join(KNOWN).replace(" ", "\xa0")) == assemble("\n".join(KNOWN))


@pytest.mark.parametrize(
    ("content", "is_text"),
    [("host.NOP 0\n", True), ("host.NOP 0 # é\n", True), (pack([0x20048100]), False), (b"", False)],
)
def test_text_in_place_of_words_is_sent_to_the_assembler(tool, content, is_text):
    result = tool("pushbuf disasm {source}", content)
    assert (result.status, "offset" in result.err) == (2, True)
    assert ("pushbuf asm" in result.err) == is_text


def test_the_disassembly_has_names(tool):
    text = tool("pushbuf disasm {source}", pack([0x20018000, 0xC8B5, 0x200180C0, 0x182, 0])).out
    assert text.split("\n") == [
        "copy.SET_OBJECT HOPPER_DMA_COPY_A  # offset 0",
        "copy.LAUNCH_DMA DATA_TRANSFER_TYPE=NON_PIPELINED|DST_MEMORY_LAYOUT=PITCH|"
        "SRC_MEMORY_LAYOUT=PITCH  # offset 8",
        "words 0x00000000  # offset 16",
        "",
    ]


def random_method(rng):
    kind, subchannel = rng.choice([1, 1, 3, 4, 5]), rng.choice([0, 1, 4, rng.randrange(8)])
    named = rng.choice([*range(32), *range(0x60, 0x6E), 0x90, 0xC0, 0xC0, 0x100, 0x1C2, 0x6C3])
    address = named if rng.random() < 0.7 else rng.choice([rng.randrange(0x200), 0xFFF])
    count = rng.randrange(6)
    if rng.random() < 0.1:
        # The old form of header, bits that are reserved, and words that are no header.
        return rng.choice([[1 << 18 | 0x300, 1], [0x20011000, 1], [0x10FF0], [7 << 29], [6 << 29]])
    if kind == 4:
        return [4 << 29 | rng.getrandbits(13) << 16 | subchannel << 13 | address]
    values = [rng.getrandbits(32) & rng.choice([0xF, 0x3FF, 0xFFFF, ~0]) for _ in range(count)]
    return [kind << 29 | count << 16 | subchannel << 13 | address, *values]


@pytest.mark.parametrize("seed", range(3))
def test_any_words_survive_the_round_trip(tool, assemble, seed):
    rng = random.Random(seed)
    words = pack([word for _ in range(2000) for word in random_method(rng)])
    text = tool("pushbuf disasm {source}", words).out
    assert text.count("=") > 50
    assert assemble(text) == words


def test_the_longest_pushbuffer_survives_it_too(tool, assemble):
    words = pack([0x7FFF206D, *range(0x1FFF)] * 32)
    assert len(words) == 1 << 20
    assert assemble(tool("pushbuf disasm {source}", words).out) == words


@pytest.mark.parametrize(
    ("text", "phrase"),
    [
        ("copy.LAUNCH_DAM 1", "did you mean LAUNCH_DMA?"),
        ("copy.LAUNCH_DMA FLUSH_ENABEL=TRUE", "did you mean FLUSH_ENABLE"),
        ("copy.LAUNCH_DMA FLUSH_ENABLE=MAYBE", "'MAYBE'"),
        ("copy.LAUNCH_DMA FLUSH_ENABLE=2", "too large"),
        ("copy.LAUNCH_DMA FLUSH_ENABLE=1|", "no field"),
        ("copy.LAUNCH_DMA DATA_TRANSFER_TYPE=1|DATA_TRANSFER_TYPE=2", "contradicts"),
        ("copy.LINE_LENGTH_IN 4,096", "'4,096'"),
        ("copy.LINE_LENGTH_IN -1", "no value"),
        ("copy.OFFSET_IN_UPPER 0x100000000", "hi() and lo()"),
        ("copy.LINE_LENGTH_IN", "from 1 to"),
        ("copy.0x302 1", "multiple of 4"),
        ("copy.0x4000 1", "too large"),
        ("LAUNCH_DMA 1", "starts no method"),
        ("same", "starts no method"),
        ("immediate host.NOP 0x2000", "up to 0x1fff"),
        ("immediate host.NOP 1 2", "one value"),
        ("words A=1", "no named fields"),
        pytest.param("same host.NOP" + " 0" * 8192, "from 1 to 8191", id="long method"),
        pytest.param("words" + " 0" * 262_143, "at most 1 MiB", id="long pushbuffer"),
    ],
)
def test_bad_text_is_refused_by_line(tool, tmp_path, text, phrase):
    result = tool("pushbuf asm {source} -o {target}", f"host.NOP 0\r\n{text}\r\n")
    (message,) = result.messages
    assert (result.status, "line 2: " in message, phrase in message) == (2, True, True), message
    assert [path.name for path in tmp_path.iterdir()] == ["in"]


@pytest.mark.parametrize("content", [b"", b"# nothing\n", pack([0x20010008, 0])])
def test_a_file_with_no_text_of_methods_is_refused(tool, content):
    result = tool("pushbuf asm {source} -o {target}", content)
    assert (result.status, len(result.messages)) == (2, 1)


def test_a_broken_pushbuffer_is_refused_with_its_offset(live):
    run = live()
    for content, offset, phrase in (
        (b"", 0, "empty"),
        (bytes(10), 8, "inside a 4-byte word"),
        (pack([0, 0x20048100, 1, 2, 3]), 4, "cut off"),
        (pack([0, 0, 2 << 18, 1]), 8, "cut off"),
        (bytes((1 << 20) + 4), 1 << 20, "limit of 1"),
    ):
        for line in "pushbuf disasm", "channel submit -d 0 -c 0 --pushbuf":
            run.refused(f"{line} {run.write('bad.bin', content)}", 2, f"offset {offset}:", phrase)
    run.refused("channel submit -d 0 -c 0 --pushbuf=/dev/zero", 2, "limit")
    assert run.stats()["ioctls"] == 0


@pytest.mark.parametrize("launch", [0x1182, 0x2182])
def test_a_physical_copy_is_refused_in_every_disguise(live, launch):
    run = live(admin=True)
    disguises = [
        [0x200180C0, launch],
        [0x200100C0, launch],
        [0x200380BE, 0, 0, launch],
        [0x600280C0, 0, launch],
        [0xA00380BF, 0, 0, launch],
        [0x00048300, launch],
        [0x40088300, 0, launch],
        [0x200190C0, launch],
        [0x20C28FFF, *[0] * 0xC1, launch],
    ]
    if launch < 0x2000:
        disguises.append([0x800080C0 | launch << 16])
    for words in disguises:
        line = f"channel submit -d 0 -c 0 --pushbuf={run.write('bad.bin', pack([0, *words]))}"
        run.refused(line, 2, f"offset {4 * len(words)}:", "physical")
    # As mere data, the same words are harmless.
    run.write("good.bin", pack([0x60020002, 0x200180C0, launch]))
    run(f"channel submit -d 0 -c {run.channel()} --pushbuf=good.bin")
