# SPDX-License-Identifier: MIT
"""rmtool process list."""

import csv
import io
import json
import re

import pytest

from support.consumers import checked_metrics

MIB = 1 << 20
ID = "2fa3e04b" * 8
INNER_ID = "35b97177" * 8
POD = "f6adb0af-0855-4bab-b25b-c853f18d0ce2"
SLICE = f"kubepods-burstable-pod{POD.replace('-', '_')}.slice"
WORKLOAD = "container_runtime", "container_id", "pod_uid", "slurm_job", "slurm_step"
FIRST_PID = 4180000


def process(number=0, gpu=0, mib=100, util=0, **more):
    settings = {"gpu": gpu, "pid": FIRST_PID + number, "mib": mib, "util": util} | more
    return "process:" + ",".join(f"{key}={value}" for key, value in settings.items())


def workloads(rmtool, cgroups):
    faults = [process(number, cgroup=cgroup) for number, cgroup in enumerate(cgroups)]
    rows = rmtool.json("process list", machine="a100", faults=faults).rows
    return [tuple(row[name] for name in WORKLOAD) for row in rows]


def test_the_captured_container_cgroups(rmtool, shared):
    lines = (shared / "captures/cgroup/containers.txt").read_text().splitlines()
    runtimes = "cri-o", "cri-o", "docker", None, None, None, "cri-o", "cri-o", "podman", "podman"
    expected = []
    for line, runtime in zip(lines, runtimes, strict=True):
        pod = re.search(r"pod([-_0-9a-f]{36})\b", line)
        uid = pod and pod[1].replace("_", "-")
        expected.append((runtime, re.search("[0-9a-f]{64}", line)[0], uid, None, None))
    assert sum(bool(row[2]) for row in expected) == 7
    assert workloads(rmtool, lines) == expected


def test_the_captured_slurm_cgroups(rmtool, shared):
    names = "slurm.txt", "slurm-not-a-job.txt"
    lines = "".join((shared / "captures/cgroup" / name).read_text() for name in names).split()
    assert workloads(rmtool, lines) == [
        (None, None, None, "1392969", "0"),
        (None, None, None, "280678", "interactive"),
        (None,) * 5,
    ]


def test_other_layouts_of_cgroups(rmtool):
    nothing = (None,) * 5
    cases = {
        f"4:memory:/docker/{ID}\n1:cpu:/\n0::/": ("docker", ID, None, None, None),
        f"/docker/{ID}/docker/{INNER_ID}": ("docker", INNER_ID, None, None, None),
        f"/../../docker-{ID}.scope": ("docker", ID, None, None, None),
        f"/libpod_parent/libpod-{ID}": ("podman", ID, None, None, None),
        f"/kubepods.slice/{SLICE}/cri-containerd-{ID}.scope": ("containerd", ID, POD, None, None),
        f"/system.slice/{SLICE}:cri-containerd:{ID}": ("containerd", ID, POD, None, None),
        f"/kubepods/pod{ID[:32]}/{ID}": (None, ID, ID[:32], None, None),
        f"/../../pod{POD}/{ID}": (None, ID, POD, None, None),
        "/lxc.payload.trainer/init.scope": ("lxc", "trainer", None, None, None),
        "/slurm_node7/uid_5/job_12/step_batch": (None, None, None, "12", "batch"),
        f"/slurm/uid_5/job_12/step_3/libpod-{ID}": ("podman", ID, None, "12", "3"),
        f"/machine.slice/libpod-conmon-{ID}.scope": nothing,
        f"/docker-{ID[:-1]}.scope": nothing,
        "/system.slice/docker.service": nothing,
        "/user.slice/job_12/step_0": nothing,
        "/slurm/job_/step_0": nothing,
        "/": nothing,
    }
    assert dict(zip(cases, workloads(rmtool, cases), strict=True)) == cases


def test_host_pids_get_no_name(rmtool):
    faults = [process(0, mib=100), process(1, mib=200), "host-pids"]
    result = rmtool.json("process list", machine="a100", faults=faults)
    assert [row["mem_used_bytes"] for row in result.rows] == [100 * MIB, 200 * MIB]
    for row in result.rows:
        assert (row["pid_namespace"], row["command"], row["user"]) == ("other", None, None)
    assert "nginx" not in result.out
    assert "another PID namespace" in result.err
    table = rmtool("process list", machine="a100", faults=faults).out
    assert table.count(" other ") == 2
    assert "nginx" not in table


@pytest.mark.parametrize("driver", ["550.163.01", "580.142"])
def test_a_namespace_that_hides_processes_is_mentioned(rmtool, driver):
    faults = [process(0, util=60), "hidden-pids", process(1, util=10)]
    result = rmtool.json("process list", machine="a100", driver=driver, faults=faults)
    (row,) = result.rows
    assert (row["pid"], row["pid_namespace"]) == (FIRST_PID + 1, "own")
    # The older driver's samples hold the host's pids.
    share = None if driver < "570" else pytest.approx(10, abs=2)
    assert row["gpu_utilization_percent"] == share
    assert "hides the processes" in result.err


def test_a_process_with_several_clients_is_listed_once_in_a_container(rmtool):
    faults = ["hidden-pids", process(clients=3)]
    (row,) = rmtool.json("process list", machine="a100", faults=faults).rows
    assert (row["pid"], row["mem_used_bytes"]) == (FIRST_PID, 100 * MIB)
    (row,) = rmtool.json("resman client list", machine="a100", faults=faults).rows
    assert row["pid"] == FIRST_PID


def test_the_longer_entries_of_early_535_libraries_are_avoided(rmtool):
    faults = ["no-processes", process(0, mib=100), process(1, mib=200)]
    rows = rmtool.json(
        "process list --source=nvml", machine="a100", driver="535.54.03", faults=faults
    ).rows
    listed = [(row["pid"], row["mem_used_bytes"] // MIB) for row in rows]
    assert listed == [(FIRST_PID, 100), (FIRST_PID + 1, 200)]


@pytest.mark.parametrize("driver", ["470.256.02", "535.54.03", "580.142"])
def test_each_client_of_mps_is_listed_once(rmtool, driver):
    faults = [process(0, mib=30), f"{process(1)},mps-only", f"{process(2, mib=200)},mps"]
    rows = rmtool.json(
        "process list --source=nvml", machine="a100", driver=driver, faults=faults
    ).rows
    listed = [(row["pid"] - FIRST_PID, row["type"], row["mem_used_bytes"] // MIB) for row in rows]
    assert listed == [(0, "compute", 30), (1, "compute", 100), (2, "compute", 200)]


def test_the_others_are_listed_if_the_clients_of_mps_are_refused(rmtool):
    refusal = "nvml-error:call=nvmlDeviceGetMPSComputeRunningProcesses,code=3"
    faults = [process(0), f"{process(1)},mps-only", refusal]
    result = rmtool.json("process list --source=nvml", machine="a100", faults=faults)
    assert [row["pid"] for row in result.rows] == [FIRST_PID]


def test_pods_that_share_a_gpu_get_their_own_figures(rmtool):
    shares = 60, 10, 0
    pods = [f"{number}{POD[1:]}" for number in range(3)]
    faults = [
        process(n, mib=1000 + n, util=shares[n], uid=70000 + n, cgroup=f"/kubepods/pod{pod}/{ID}")
        for n, pod in enumerate(pods)
    ]
    result = rmtool.json("process list", machine="a100", faults=faults)
    assert [row["pod_uid"] for row in result.rows] == pods
    assert [row["user"] for row in result.rows] == ["70000", "70001", "70002"]
    assert [row["mem_used_bytes"] // MIB for row in result.rows] == [1000, 1001, 1002]
    assert [row["gpu_utilization_percent"] for row in result.rows] == pytest.approx(shares, abs=2)
    assert (result.messages, result.stats["nvml_inits"]) == ([], 0)


def test_processes_on_one_gpu_are_separate_series(rmtool):
    faults = [process(number) for number in range(3)]
    metrics = rmtool("process list --format=prometheus", machine="a100", faults=faults).out
    assert checked_metrics(metrics)
    assert metrics.count("\nrmtool_process_mem_used_bytes{") == 3


def test_each_mig_instance_shows(rmtool):
    rows = rmtool.json("process list --idle", machine="a100-mig").rows
    assert [row["mig_profile"] for row in rows] == ["3g.40gb", "2g.20gb", "1g.10gb", "1g.10gb"]
    assert len({row["mig_uuid"] for row in rows if row["mig_uuid"].startswith("MIG-")}) == 4
    assert [row["pid"] is None for row in rows] == [False, False, True, True]
    for row in rows:
        assert (row["mem_used_bytes"] or 0) <= row["mig_mem_used_bytes"]
        assert row["mig_mem_used_bytes"] < row["mig_mem_total_bytes"]
        assert row["missing"]["gpu_utilization_percent"] == "not_supported"


def test_mig_without_nvml_still_places_each_process(rmtool):
    result = rmtool.json("process list", machine="a100-mig", faults=["no-nvml"])
    assert [row["gpu_instance"] for row in result.rows] == [2, 3]
    assert {row["missing"]["mig_uuid"] for row in result.rows} == {"no_source"}
    assert "cannot describe the MIG instances" in result.err


def test_without_the_monitor_capability_each_instance_is_asked(rmtool):
    def listed(*faults, status=0):
        faults = [f"{process(instance=9)},mps-only", *faults]
        rows = rmtool.json("process list", status, machine="a100-mig", faults=faults).rows
        names = "gpu_instance", "pid", "mig_profile", "mem_used_bytes"
        return [[row[name] for name in names] for row in rows]

    rows = listed("no-mig-monitor")
    assert {row[0] for row in rows} == {2, 3, 9}
    assert rows == listed()
    listed("no-mig-monitor", "nvml-error:call=nvmlDeviceGetMigDeviceHandleByIndex,code=4", status=4)


def test_an_unreadable_mig_mode_is_not_taken_for_off(rmtool):
    run = {"machine": "a100-mig", "faults": ["nvml-error:call=nvmlDeviceGetMigMode,code=999"]}
    result = rmtool.json("process list", **run)
    assert {row["missing"]["mig_uuid"] for row in result.rows} == {"read_error"}
    assert "NVML_ERROR_UNKNOWN" in result.err
    assert len(rmtool.json("process list --source=nvml", **run).rows) == 2


def test_a_job_is_charged_to_the_card_whatever_its_minor(rmtool):
    job = process(gpu=2, cgroup="/slurm/uid_1000/job_77/step_0")
    (row,) = rmtool.json("process list", faults=["no-processes", job]).rows
    gpu = rmtool.json("gpu list -d 2").rows[0]
    assert (row["index"], row["minor"], row["job"]) == (2, 0, "slurm:77")
    assert (row["uuid"], row["pci_address"]) == (gpu["uuid"], gpu["pci_address"])


def test_every_driver_and_source_lists_the_same(rmtool):
    line = "process list --fields=pid,type,mem_used_bytes,command --format=csv"
    expected = rmtool(f"{line} --source=rm", machine="rtx4090").out
    assert [row["type"] for row in csv.DictReader(io.StringIO(expected))] == ["graphics", "compute"]
    assert rmtool(f"{line} --source=nvml", machine="rtx4090").out == expected
    for driver in "470.256.02", "535.288.01", "595.45.04", "999.10":
        result = rmtool(line, machine="rtx4090", driver=driver)
        assert (result.status, result.out) == (0, expected), result.err


def test_a_failed_listing_is_not_an_empty_one(rmtool):
    faults = ["rm-error:call=NV2080_CTRL_CMD_GPU_GET_PIDS", "no-nvml"]
    result = rmtool.json("process list", status=1, machine="gb10", faults=faults)
    assert [row["missing"]["pid"] for row in result.rows] == ["read_error"]


def test_sick_gpus_keep_a_row(rmtool):
    faults = ["lost:gpu=1", "hang:gpu=2"]
    rows = rmtool.json("process list --deadline=1s", status=15, faults=faults).rows
    gaps = [row["missing"].get("pid") for row in rows]
    assert gaps == [None, "lost", "timeout", *[None] * 5]
    assert [row["state"] for row in rows[:4]] == ["ok", "lost", "hung", "ok"]


def test_a_sleeping_gpu_is_left_asleep(rmtool):
    result = rmtool.json("process list", machine="laptop")
    assert [row["missing"]["pid"] for row in result.rows] == ["asleep"]
    assert result.stats["gpu_opens"] == 0


def test_monitors_are_left_out_and_a_holder_is_listed(rmtool):
    script = """
        exec 3< <(rmtool sample all --format=json)
        read -r <&3
        rmtool process list --format=json | tr -d '\n'; echo
        rmtool mem alloc --size=64M --type=video >/dev/null
        rmtool process list --format=json | tr -d '\n'
    """
    lines = rmtool.shell(script, machine="a100").out.splitlines()
    before, after = (json.loads(line)["rows"] for line in lines)
    assert before == []
    assert [(row["process"][:6], row["mem_used_bytes"]) for row in after] == [("rmtool", 64 * MIB)]


def test_900_processes(rmtool):
    rows = rmtool.json("process list", machine="a100", faults=["processes:gpu=0,count=900"]).rows
    assert len({row["pid"] for row in rows if row["command"] and row["mem_used_bytes"]}) == 900
    assert {row["job"].split(":")[0] for row in rows if row["job"]} == {"slurm", "pod", "docker"}


def test_a_hostile_name_stays_text(rmtool):
    name = '=1,"\x1b[2J\nUid:\t0'
    machine = {"machine": "a100", "faults": [process(uid=70000, name=name)]}
    (row,) = rmtool.json("process list", **machine).rows
    assert (row["command"], row["uid"]) == (name, 70000)
    table = rmtool("process list", **machine).out
    assert "\x1b" not in table
    assert table.count("\n") == 2


def test_a_replay_has_the_pids_and_memory(rmtool, tmp_path):
    recording = tmp_path / "mig.rmrec"
    line = "rmtool process list --format=json"
    live = rmtool(f"record -o {recording} -- {line}", machine="a100-mig").rows
    replayed = rmtool.on_host(f"sim run --replay={recording} -- {line}")
    assert (replayed.status, len(live)) == (0, 2), replayed.err
    for row, original in zip(replayed.rows, live, strict=True):
        assert all(
            row[name] == original[name] for name in ("pid", "mem_used_bytes", "gpu_instance")
        )
        assert (row["command"], row["mig_uuid"]) == (None, None)
