# SPDX-License-Identifier: MIT
"""What `rmtool sim run --replay` does with a damaged or malformed recording."""

import copy
import os
import random

import pytest

from support.recording_files import PINNED, encode, line_of, sealed


def check_refused(replay, line, words_of_it):
    result = replay.program(["echo", "ran"])
    assert (result.status, result.out) == (2, "")
    (message,) = result.messages
    assert message.startswith(f"rmtool: {replay.file}:{line}: ")
    assert words_of_it in message


@pytest.mark.parametrize(
    ("change", "line", "words_of_it"),
    [
        (lambda lines: [], 1, "no recording"),
        (lambda lines: ["\x7fELF"], 1, "no recording"),
        (lambda lines: lines[:9], 9, "cut off"),
        (lambda lines: [*lines[:9], lines[9][:40]], 10, "cut short"),
        (lambda lines: [lines[0], lines[1].replace("0", "1"), *lines[2:]], 2, "checksum differs"),
        (lambda lines: [*lines[:3], lines[-1]], 4, "lines were removed"),
        (lambda lines: [lines[0], line_of({"end": 0}), lines[1]], 3, "after the recording's end"),
        (lambda lines: [lines[0].replace('"version":1', '"version":2')], 1, "a newer rmtool"),
        (lambda lines: [lines[0], sealed('{"kind":"open"} {"a":1')], 2, "no JSON object"),
        (lambda lines: [lines[0], sealed('{"a":' + "[" * 9999)], 2, "no JSON object"),
    ],
)
def test_a_damaged_file_is_refused_by_line(replay, change, line, words_of_it):
    replay.file.write_text("".join(change(PINNED.read_text().splitlines(keepends=True))))
    check_refused(replay, line, words_of_it)


@pytest.mark.parametrize(
    ("where", "member", "value"),
    [
        ({"kind": "alloc"}, "kind", "poke"),
        ({"kind": "alloc"}, "answers", []),
        ({"kind": "control"}, "size", 1 << 40),
        ({"kind": "control"}, "in", "999999:01"),
        ({"kind": "control"}, "in", "0:1"),
        ({"kind": "control"}, "buffers", [{"offset": 0, "size": 8, "in": ""}]),
        ({"kind": "escape"}, "nr", -1),
        ({"kind": "file"}, "op", "write"),
        ({"kind": "file"}, "path", "/etc/ld.so.preload"),
        ({"kind": "file"}, "path", "/sys/../etc/passwd"),
        ({"kind": "file"}, "path", "/proc/self/exe"),
        ({"kind": "map"}, "gpu", 7),
        ({"kind": "nvml"}, "in", ["one"]),
    ],
)
def test_a_malformed_entry_with_a_good_sum_is_refused(replay, pinned, where, member, value):
    entry = pinned.first(**where)
    entry[member] = value
    pinned.write(replay.file)
    check_refused(replay, pinned.entries.index(entry) + 2, f'"{member}" should be')


def places_in(value):
    keys = (
        value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    )
    for key in keys:
        yield value, key
        yield from places_in(value[key])


def test_no_odd_value_breaks_the_simulator(replay, pinned):
    chance = random.Random(3)
    odd = [None, True, -1, 0, 1, 2**31, 2**64, 1e300, "", "0:ff", "/sys/a", "\u20ac", [], [[]], {}]
    refused = 0
    for _ in range(30):
        recording = copy.deepcopy(pinned)
        kind = chance.choice(sorted({entry["kind"] for entry in recording.entries}))
        holder, key = chance.choice(list(places_in(chance.choice(recording.all(kind=kind)))))
        holder[key] = chance.choice(odd)
        recording.write(replay.file)
        result = replay.shell("rmtool gpu info --deadline=300ms --start-deadline=300ms; exit 77")
        assert (result.status, len(result.messages)) == (2, 1) or result.status == 77, holder
        refused += result.status == 2
    assert 0 < refused < 30


def test_a_recorded_size_never_reaches_past_the_callers_memory(replay, pinned):
    answer = pinned.first(name="nvmlDeviceGetTotalEnergyConsumption")["answers"][0]
    answer["out"] = [{"size": 9000, "bytes": encode(b"\xee" * 9000)}]
    pinned.first(name="nvmlDeviceGetTotalEnergyConsumption")["answers"] = [answer]
    pinned.write(replay.file)
    row = replay.json("gpu info").rows[0]
    assert row["missing"]["energy_counter_mj"] == "read_error"
    assert row["sources"]["power_limit_default_mw"] == "nvml"


def test_an_oversized_file_is_refused(replay):
    replay.file.write_bytes(PINNED.read_bytes())
    os.truncate(replay.file, (64 << 20) + 1)
    result = replay.program(["echo", "ran"])
    assert (result.status, result.out) == (2, "")
    [message] = result.messages
    assert message.startswith(f"rmtool: {replay.file}: ")
    assert message.endswith("past the limit of 64.0 MiB")


@pytest.mark.parametrize("end", [b" \r\n\r\n", b"\r"])
def test_what_mail_and_editors_do_to_a_file_is_harmless(replay, end):
    replay.file.write_bytes(b"\xef\xbb\xbf" + PINNED.read_bytes().replace(b"\n", end))
    assert replay.json("gpu info").rows[0]["name"] == "NVIDIA GeForce RTX 4090"


@pytest.mark.parametrize("option", ["--machine=laptop", "--driver=580.142", "--fault=eperm"])
def test_a_replay_takes_no_machine_driver_or_fault(rmtool, option):
    result = rmtool.on_host(["sim", "run", option, f"--replay={PINNED}", "--", "echo", "ran"])
    assert (result.status, result.out) == (2, "")
    assert f"--replay cannot go with {option.split('=')[0]}" in result.messages[0]
