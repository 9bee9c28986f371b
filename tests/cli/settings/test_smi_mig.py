# SPDX-License-Identifier: MIT
"""smi mig. The expected lines are as nvidia-smi printed them on real GPUs."""

import pytest

from cli.settings.test_mig import in_mig_mode, instances

MADE_GPU = "Successfully created GPU instance ID {:2} on GPU  0 using profile MIG {} (ID {:2})"
MADE_COMPUTE = (
    "Successfully created compute instance ID {:2} on GPU  0 GPU instance ID {:2} using profile "
    "MIG {} (ID {:2})"
)


def lines(run, words, status=0):
    return run(f"smi mig {words}", status).out.splitlines()


@pytest.fixture
def run(live):
    return in_mig_mode(live)


def test_the_steps_of_nvidias_guide(run):
    assert lines(run, "-cgi 9,3g.20gb -C") == [
        MADE_GPU.format(2, "3g.20gb", 9),
        MADE_COMPUTE.format(0, 2, "3g.20gb", 2),
        MADE_GPU.format(1, "3g.20gb", 9),
        MADE_COMPUTE.format(0, 1, "3g.20gb", 2),
    ]
    assert lines(run, "-dci -ci 0 -gi 1") == [
        "Successfully destroyed compute instance ID  0 from GPU  0 GPU instance ID  1"
    ]
    assert lines(run, "-cci 0,0,0 -gi 1") == [
        MADE_COMPUTE.format(n, 1, "1c.3g.20gb", 0) for n in range(3)
    ]
    assert len(lines(run, "-dci")) == 4
    assert lines(run, "-i 0 -dgi") == [
        f"Successfully destroyed GPU instance ID  {n} from GPU  0" for n in (1, 2)
    ]
    assert lines(run, "-lgi", 6) == lines(run, "-dgi", 6) == ["No GPU instances found: Not Found"]
    assert (
        lines(run, "-lci", 6) == lines(run, "-dci", 6) == ["No compute instances found: Not Found"]
    )


def test_the_listings_of_an_h100(live):
    run = in_mig_mode(live, "passthrough")
    profiles = lines(run, "-lgip")
    assert profiles[:8] + profiles[-3:] == [
        "+-------------------------------------------------------------------------------+",
        "| GPU instance profiles:                                                        |",
        "| GPU   Name               ID    Instances   Memory     P2P    SM    DEC   ENC  |",
        "|                                Free/Total   GiB              CE    JPEG  OFA  |",
        "|===============================================================================|",
        "|   0  MIG 1g.10gb         19     7/7        9.75       No     16     1     0   |",
        "|                                                               1     1     0   |",
        "+-------------------------------------------------------------------------------+",
        "|   0  MIG 7g.80gb          0     1/1        79.25      No     132    7     0   |",
        "|                                                               8     7     1   |",
        "+-------------------------------------------------------------------------------+",
    ]
    assert lines(run, "-lgipp")[3:6] == [
        "GPU  0 Profile ID 14 Placements: {0,2,4}:2",
        "GPU  0 Profile ID  9 Placements: {0,4}:4",
        "GPU  0 Profile ID  5 Placement : {0}:4",
    ]
    run("smi mig -i 0 -cgi 9,14")
    assert lines(run, "-gi 3 -cci") == [MADE_COMPUTE.format(0, 3, "2g.20gb", 1)]
    assert lines(run, "--list-gpu-instances") == [
        "+---------------------------------------------------------+",
        "| GPU instances:                                          |",
        "| GPU   Name               Profile  Instance   Placement  |",
        "|                            ID       ID       Start:Size |",
        "|=========================================================|",
        "|   0  MIG 2g.20gb           14        3          0:2     |",
        "+---------------------------------------------------------+",
        "|   0  MIG 3g.40gb            9        2          4:4     |",
        "+---------------------------------------------------------+",
    ]
    assert lines(run, "-lci") == [
        "+--------------------------------------------------------------------+",
        "| Compute instances:                                                 |",
        "| GPU     GPU       Name             Profile   Instance   Placement  |",
        "|       Instance                       ID        ID       Start:Size |",
        "|         ID                                                         |",
        "|====================================================================|",
        "|   0      3       MIG 2g.20gb          1         0          0:2     |",
        "+--------------------------------------------------------------------+",
    ]


def test_the_listings_of_an_a100_on_an_older_driver(live):
    run = in_mig_mode(live, driver="535.288.01")
    run("smi mig -cgi 5")
    assert lines(run, "-lgi")[2:6] == [
        "| GPU   Name             Profile  Instance   Placement  |",
        "|                          ID       ID       Start:Size |",
        "|=======================================================|",
        "|   0  MIG 4g.20gb          5        1          0:4     |",
    ]
    assert (
        "|   0  MIG 4g.20gb        5     0/1        19.50      No     56     2     0   |"
        in lines(run, "-lgip")
    )
    profiles = lines(run, "-gi 1 -lcip")
    assert profiles[1:8] + profiles[-3:-2] == [
        "| Compute instance profiles:                                                           |",
        "| GPU     GPU       Name             Profile  Instances   Exclusive       Shared       |",
        "|       Instance                       ID     Free/Total     SM       DEC   ENC   OFA  |",
        "|         ID                                                          CE    JPEG       |",
        "|======================================================================================|",
        "|   0      1       MIG 1c.4g.20gb       0      4/4           14        2     0     0   |",
        "|                                                                      4     0         |",
        "|   0      1       MIG 4g.20gb          3*     1/1           56        2     0     0   |",
    ]


def test_a_failure_stops_the_list_and_keeps_what_was_made(run):
    assert lines(run, "-cgi 19,19,14,9", 23) == [
        MADE_GPU.format(13, "1g.5gb", 19),
        MADE_GPU.format(11, "1g.5gb", 19),
        MADE_GPU.format(3, "2g.10gb", 14),
        "Unable to create a GPU instance on GPU  0 using profile 9: Insufficient Resources",
        "Failed to create GPU instances: Insufficient Resources",
    ]
    assert lines(run, "-cgi 19,7g.80gb", 2) == [
        "Unable to create a GPU instance on GPU  0 using profile 7g.80gb: Invalid Argument",
        "Failed to create GPU instances: Invalid Argument",
    ]
    assert len(instances(run)) == 3


def test_what_is_in_use_stays(run):
    run("smi mig -cgi 'MIG 3g.20gb:0' -C")
    assert lines(run, "-dgi", 19) == [
        "Unable to destroy GPU instance ID  1 from GPU  0: In use by another client",
        "Failed to destroy GPU instances: In use by another client",
    ]
    run.fault("process:gpu=0,pid=4180001,mib=9,util=5,name=train")
    result = run("smi mig -dci", 19)
    assert result.out.splitlines() == [
        "Unable to destroy compute instance ID  0 from GPU  0 GPU instance ID  1: In use by "
        "another client",
        "Failed to destroy compute instances: In use by another client",
    ]
    assert "pid 4180001 (train)" in result.err


def test_a_gpu_instance_that_cannot_be_filled_is_destroyed(run):
    run.fault("fail-call:n=2,call=changes")
    assert "Successfully destroyed GPU instance ID  2 from GPU  0" in lines(run, "-cgi 9 -C", 1)
    assert instances(run) == []


def test_a_dry_run_changes_nothing(run):
    assert lines(run, "-cgi 9,9,19 -C --dry-run", 23)[1:3] == [
        "Would create GPU instance on GPU  0 using profile MIG 3g.20gb (ID  9)",
        "Unable to create a GPU instance on GPU  0 using profile 19: Insufficient Resources",
    ]
    run("smi mig -cgi 9 -C")
    before = instances(run)
    assert lines(run, "-dci --dry-run")[0].startswith("Would destroy compute instance ID  0")
    run("smi mig -cci --dry-run", 23)
    assert instances(run) == before and len(before) == 1


@pytest.mark.parametrize(
    "machine, words, status, expected",
    [
        ("t4", "-lgip", 6, "No MIG-supported devices found."),
        ("a100", "-lgi", 6, "No MIG-enabled devices found."),
        ("a100-mig", "-lci", 4, "Failed to display compute instances: Insufficient Permissions"),
        ("a100-mig", "-cgi 19", 4, "Failed to create GPU instances: Insufficient Permissions"),
    ],
)
def test_what_scripts_see_without_mig_or_privilege(rmtool, machine, words, status, expected):
    result = rmtool(f"smi mig {words}", machine=machine)
    assert (result.status, result.out) == (status, f"{expected}\n")


def test_a_denied_listing_keeps_the_older_file(rmtool, tmp_path):
    (tmp_path / "instances").write_text("older")
    result = rmtool(f"smi mig -lgi -f {tmp_path}/instances", machine="a100-mig")
    assert (result.status, (tmp_path / "instances").read_text()) == (4, "older")
    assert "needs root" in result.err
