# SPDX-License-Identifier: MIT
"""What keeps the others on a GPU safe from us, and their data from our user."""

import struct

import pytest

from support.recording_files import Recording, decode

MIB = 1 << 20


@pytest.mark.parametrize("type", ["video", "system"])
def test_memory_is_blank_even_if_the_driver_does_not_clear_it(live, type):
    run = live(faults=["no-scrub"])
    size = 4 * MIB + 4096
    assert run.read(run.alloc(size, type)) == bytes(size)
    # A channel would take old bytes in its own buffers for progress, or for an error.
    assert run.row("channel create -d 0 -e ce")["state"] == "idle"
    assert run.row(f"channel submit -d 0 -c 0 -p {run.assemble('host.NOP 0')}")["completed"] == 1


def test_memory_that_cannot_be_cleared_is_not_handed_out(live):
    run = live(faults=["no-scrub"])
    run.alloc()
    before = run.held()
    run.fault("rm-error:call=NV_ESC_RM_MAP_MEMORY")
    run.refused("mem alloc -d 0 --size=4K", 1, "NV_ESC_RM_MAP_MEMORY")
    assert run.held() == before


def test_memory_larger_than_bar1_is_reached_and_keeps_none_of_it(live):
    run = live("t4")
    handle, before = run.alloc("1G", "video"), run.row("resman heap info -d 0")
    assert before["bar1_total_bytes"] == 256 * MIB
    offset = f"--offset={768 * MIB - 2}"
    run(f"mem write -d 0 -h {handle} --file={run.write('in.bin', 'beyond')} {offset}")
    assert run.read(handle, f"{offset} --size=6") == b"beyond"
    assert run.row("resman heap info -d 0")["bar1_free_bytes"] == before["bar1_free_bytes"]


@pytest.mark.parametrize("driver", ["535.288.01", "595.45.04"])
def test_a_channel_asks_for_both_deny_flags(live, rmtool, driver):
    """The offset and the bits are those of alloc_channel.h."""
    run = live(driver=driver, admin=True)
    run(f"record -o made.rmrec -- {rmtool.path} channel create -d 0 -e ce")
    entry = Recording.read(run.folder / "made.rmrec").first(**{"class": "AMPERE_CHANNEL_GPFIFO_A"})
    assert struct.unpack_from("<I", decode(entry["in"], entry["size"]), 20) == (1 << 7 | 1 << 22,)


@pytest.mark.parametrize("name", ["GR_GET_CTXSW_STATS", "FB_GET_CALIBRATION_LOCK_FAILED"])
def test_a_read_whose_flags_reset_its_counters_needs_force(live, name):
    run = live()
    for options, is_sent in (
        ("", True),
        ("--params=flags=1", False),
        ("--params=0100000001000000", False),
        ("--params=flags=1 --force", True),
    ):
        err = run.attempt(f"nv2080 method call -d 0 -m {name} --trace {options}").err
        assert ("--force sends it" not in err) == is_sent
        assert (
            any("NV_ESC_RM_CONTROL" in line and name in line for line in err.split("\n")) == is_sent
        )


@pytest.mark.parametrize("driver", ["535.288.01", "580.142", "610.57.04"])
@pytest.mark.parametrize("name", ["BUS_GET_INFO", "BUS_GET_INFO_V2"])
def test_a_bus_index_that_clears_errors_needs_force(live, driver, name):
    run = live(driver=driver)
    call = f"nv2080 method call -d 0 -m NV2080_CTRL_CMD_{name}"
    indices = [*range(0x33), 0x99]
    lines = [f"{call} --params=busInfoListSize=2,busInfoList[1].index={index}" for index in indices]
    outcomes = zip(indices, run.outcomes(lines), strict=True)
    refused = [index for index, outcome in outcomes if "--force sends it" in outcome]
    assert refused == [0x11, 0x12, 0x15, *range(0x20, 0x24), *range(0x28, 0x2C), 0x99]
    assert name in run.attempt(f"{lines[0x11]} --force --trace").err
    if name.endswith("V2"):
        run.refused(f"{call} --params=0100000015000000", 2, "--force")


def test_a_read_that_always_clears_needs_force(live):
    """ctrl5070rg.h says that this one clears the underflow that it reports."""
    call = "nv2080 method call -d 0 -m NV5070_CTRL_CMD_GET_RG_UNDERFLOW_PROP"
    live().refused(call, 2, "--force sends it")
