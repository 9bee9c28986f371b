# SPDX-License-Identifier: MIT
"""Bare rmtool: the GPUs, their health and their jobs."""

import re

POD, CONTAINER = "51b64565-0a2c-4c53-9e3e-2f7d1c9b8a10", "2fa3e04b676d" * 5 + "abcd"


def test_each_gpu_and_its_jobs_take_one_line_so_that_sixteen_fit_a_screen(rmtool, capfd):
    _heading, *lines = rmtool.on_terminal([], 80, faults=["load:percent=100"])
    assert (len(lines), max(map(len, lines)) <= 80) == (8, True)
    assert all(re.match(r" +\d +ok +\d+ % .* GiB .* W +\d+ C +\S+ \(", line) for line in lines)
    assert "slurm:190101 (" in lines[0]
    assert "8 x NVIDIA H100 80GB HBM3, 79.6 GiB" in capfd.readouterr().err


def test_mixed_gpus_and_pipes_keep_the_name_on_each_line(rmtool):
    _heading, first, second = rmtool.on_terminal([], 80, machine="vgpu-host")
    assert ("L40S" in first, "T4" in second) == (True, True)
    assert rmtool([]).out.count("H100 80GB HBM3") == 8


def test_its_verdicts_are_those_of_health(rmtool):
    faults = ["lost:gpu=2", "xid:gpu=3,code=119", "thermal:gpu=5"]
    rows = rmtool.json("overview", status=15, faults=faults).rows
    *judged, _host = rmtool.json("health", status=15, faults=faults).rows
    assert [row["verdict"] for row in rows] == [row["verdict"] for row in judged]
    assert rows[3]["trouble"] == f"{judged[3]['cause']}; {judged[3]['action']}"
    assert (rows[2]["jobs"], rows[2]["missing"]["jobs"]) == (None, "lost")


def test_jobs_are_named_once_and_many_are_counted(rmtool, tmp_path):
    (tmp_path / f"vllm-0_team-a_main-{CONTAINER}.log").touch()
    cgroups = ["/slurm/uid_1/job_7"] * 2 + [f"/kubepods/pod{POD}/{CONTAINER}", "/a", "/b"]
    faults = [
        f"process:gpu=0,pid={4180001 + n},mib=9,util=5,cgroup={cgroup},name=a"
        for n, cgroup in enumerate(cgroups)
    ]
    (row,) = rmtool.json(
        f"overview --container-logs={tmp_path}", machine="a100", faults=faults
    ).rows
    assert re.sub(r" \(\S+\)", "", row["jobs"]) == "slurm:7, team-a/vllm-0 and 2 more processes"


def test_a_hung_gpu_costs_only_its_own_row(rmtool):
    rows = rmtool.json("overview --deadline=1s -d 0,1", status=15, faults=["hang:gpu=1"]).rows
    assert [(bool(row["jobs"]), bool(row["power_mw"])) for row in rows] == [(1, 1), (0, 0)]


def test_a_sleeping_gpu_is_left_asleep(rmtool):
    result = rmtool([], machine="laptop")
    assert (result.status, result.stats["wakeups"]) == (0, 0)
    assert "asleep" in result.err


def test_without_a_driver_it_points_to_the_help_and_the_simulator(rmtool):
    result = rmtool([], faults=["no-driver"])
    assert (result.status, result.out) == (9, "")
    assert "rmtool --help" in result.err
    assert "rmtool sim run" in result.err
