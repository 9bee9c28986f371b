# SPDX-License-Identifier: MIT
"""The recordings in tests/recordings give their values, and the simulator agrees with them."""

import json
import warnings

import pytest

from support.model_judge import Judge
from support.paths import ROOT
from support.recording_files import PINNED, Recording, Replay

KEPT = sorted((ROOT / "tests/recordings").glob("*.rmrec"))


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_a_kept_recording_gives_its_values(build, path):
    notes = json.loads(path.with_suffix(".json").read_text())
    result = Replay(build, path).program(Recording.read(path).head["command"])
    assert result.status == notes["status"]
    assert len(result.rows) == len(notes["rows"])
    for row, expected in zip(result.rows, notes["rows"], strict=True):
        assert {name: row.get(name) for name in expected} == expected


def test_a_recording_made_before_its_driver_had_a_table_gives_its_values(build):
    path = ROOT / "tests/recordings/older-tables/simulated-t4-610.rmrec"
    (row,) = Replay(build, path).program(Recording.read(path).head["command"]).rows
    recorded = {
        "driver_version": "610.57.04",
        "power_mw": 29060,
        "sm_clock_mhz": 1560,
        "gpu_utilization_percent": 34,
        "mem_free_bytes": 15640559616,
        "virtualization": "none",
    }
    assert {name: row[name] for name in recorded} == recorded


def judge(raw, path, recording):
    notes = json.loads(path.with_suffix(".json").read_text())
    options = [*notes["model"], f"--driver={recording.head['driver']}"]
    return Judge(raw(options, recording.head["layouts"]), recording)


@pytest.mark.parametrize("path", KEPT, ids=lambda path: path.stem)
def test_the_model_gives_a_kept_recordings_statuses_and_sizes(raw, path):
    verdict = judge(raw, path, Recording.read(path))
    assert verdict.differences == []
    assert verdict.agreed
    if verdict.unmodelled:
        warnings.warn(f"not modelled: {sorted(set(verdict.unmodelled))}", stacklevel=1)


def test_the_model_is_found_out_where_a_recording_differs(raw, pinned):
    pinned.first(name="NV2080_CTRL_CMD_TIMER_GET_TIME")["size"] += 8
    pinned.first(kind="page")["size"] += 8
    for answer in pinned.first(name="NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO")["answers"]:
        answer["status"] = 0
    verdict = judge(raw, PINNED, pinned)
    assert [difference.split(":")[0] for difference in verdict.differences] == [
        "NV2080_CTRL_CMD_TIMER_GET_TIME",
        "the page's size",
    ]
    assert verdict.unmodelled == ["NV2080_CTRL_CMD_GPU_GET_OEM_BOARD_INFO"]
