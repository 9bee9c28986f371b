# SPDX-License-Identifier: MIT
"""Records a command, and compares its replay with it."""

import re

from support.running import NO_FACTS, words

UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"


def record(rmtool, path, line, *options, **machine):
    return rmtool(["record", *options, "-o", str(path), "--", "rmtool", *words(line)], **machine)


def comparable(text):
    """Times go, and names are numbered in the order of their first appearance."""
    text = re.sub(r'"time": "[^"]*"|\bpid \d+', "TIME", text)
    text = re.sub(f"{NO_FACTS}.*\n", "", text)
    # This remark comes at the same deadline as the rows do, and so is sometimes too late.
    text = re.sub(r"rmtool: NVML was not started, since .* is hung\n", "", text)
    # These two are read again all the time, so a row can be printed between two readings.
    text = re.sub(r'("energy_counter_mj"|"pcie_[tr]x_kbps"): \d+', r"\1: N", text)
    # A recording zeroes what tells one chip from another.
    text = re.sub(r'("pdi"|"fabric_guid"): "0x\w+"', r"\1: ID", text)
    names = list(dict.fromkeys(re.findall(rf'{UUID}|"serial": "\w+"', text)))
    for number, name in enumerate(names):
        text = text.replace(name, f"NAME{number}")
    return text


def check_round_trip(rmtool, replay, line, faults=(), **machine):
    line += " --format=json"
    recorded = record(rmtool, replay.file, line, faults=["steady", *faults], **machine)
    replayed = replay(line)
    assert comparable(replayed.err) == comparable(recorded.err)
    assert comparable(replayed.out) == comparable(recorded.out)
    assert (replayed.status, replayed.stats["unrecorded"]) == (recorded.status, 0)
    return replayed
