# SPDX-License-Identifier: MIT
"""The batch jobs and containers of each manager, in `process list` and in the exporter."""

import json
import os
import re
import subprocess
import time
from pathlib import Path

import pytest

from support.consumers import checked_metrics
from support.served import Served

FIRST_PID = 4180000
ID = "2fa3e04b" * 8
ALLOCATION = "5b3f7c1e-92ad-40c6-8e11-6d0a4f2b9c77"
SLUID, OTHER_SLUID = "s7B2MQ4XC9T100", "s7B2MQ4XC9T200"
SCOPE = "/system.slice/slurmstepd.scope"
ROOTLESS = "/user.slice/user-1000.slice/user@1000.service"
TASK = f"{SCOPE}/{SLUID}/step_0/user/task_0"
DAEMON = f"{SCOPE}/{SLUID}/step_0/slurm"

# Each cgroup with its job, scheduler, job_id and job_step.
JOBS = {
    TASK: (f"slurm:{SLUID}", "slurm", SLUID, "0"),
    f"/hpc.slice/n1_slurmstepd.scope/{SLUID}/step_extern/user/task_special": (
        f"slurm:{SLUID}",
        "slurm",
        SLUID,
        "extern",
    ),
    "4:devices:/slurm/uid_7/job_9/step_2+1\n3:cpuset:/slurm/uid_7/job_9\n0::/": (
        "slurm:9",
        "slurm",
        "9",
        "2+1",
    ),
    "/pbs_jobs.service/jobid/4021.head.example.org": ("pbs:4021", "pbs", "4021", None),
    "5:devices:/site.service/jobid/4021[17].head": ("pbs:4021[17]", "pbs", "4021[17]", None),
    "/pbs_jobs.service/jobs/4022.1/1": ("pbs:4022", "pbs", "4022", None),
    "5:cpuset:/pbspro/4023.head": ("pbs:4023", "pbs", "4023", None),
    r"5:cpuset:/pbspro.slice/pbspro-4024\x5b3\x5d.head\x2d1.slice": (
        "pbs:4024[3]",
        "pbs",
        "4024[3]",
        None,
    ),
    "5:memory:/torque/356[2].head/R0.t1": ("pbs:356[2]", "pbs", "356[2]", None),
    "5:memory:/torque/357": ("pbs:357", "pbs", "357", None),
    "7:memory:/lsf/lab/job.881.4410.1700000000": ("lsf:881", "lsf", "881", None),
    "/lsf/lab/job.881[12].4410.1700000000/tsk.881.4411": ("lsf:881[12]", "lsf", "881[12]", None),
    f"/nomad.slice/share.slice/{ALLOCATION}.train.v2.scope": (
        "nomad:5b3f7c1e",
        "nomad",
        ALLOCATION,
        "train.v2",
    ),
    f"6:freezer:/nomad/{ALLOCATION}.a:b\n3:cpuset:/nomad/share": (
        "nomad:5b3f7c1e",
        "nomad",
        ALLOCATION,
        "a:b",
    ),
}
# Each cgroup with its job, container_runtime and container_id.
CONTAINERS = {
    f"/system.slice/model.service/libpod-payload-{ID}": (f"podman:{ID[:12]}", "podman", ID),
    f"{ROOTLESS}/user.slice/libpod-{ID}.scope/container": (f"podman:{ID[:12]}", "podman", ID),
    "/system.slice/apptainer-5120.scope": ("apptainer:5120", "apptainer", "5120"),
    f"{ROOTLESS}/user.slice/apptainer-5121.scope": ("apptainer:5121", "apptainer", "5121"),
    "4:memory:/apptainer/5122": ("apptainer:5122", "apptainer", "5122"),
    "4:memory:/singularity/5123": ("singularity:5123", "singularity", "5123"),
    "/lxc.payload.lab_trainer-node-01": ("lxc:lab_trainer-node-01", "lxc", "lab_trainer-node-01"),
    f"{ROOTLESS}/app.slice/lxc-box-0.scope/lxc.payload.box": ("lxc:box", "lxc", "box"),
    "4:memory:/lxc.payload/box/init.scope": ("lxc:box", "lxc", "box"),
    "/lxc/lxc.payload.box": ("lxc:box", "lxc", "box"),
    "/lxc/101/ns/system.slice": ("lxc:101", "lxc", "101"),
    f"/lxc.payload.box/system.slice/docker-{ID}.scope": (f"docker:{ID[:12]}", "docker", ID),
    f"{TASK}/libpod-payload-{ID}": (f"slurm:{SLUID}", "podman", ID),
    f"4:memory:/lsf/lab/job.881.4410.1700000000/{ID}": ("lsf:881", None, ID),
    "5:devices:/torque/357.head\n4:memory:/apptainer/5122": ("pbs:357", "apptainer", "5122"),
}
NEITHER = (
    f"/user.slice/{SLUID}/step_0",
    f"{SCOPE}/{SLUID[:-1]}/step_0",
    f"{SCOPE}/{SLUID[:-1]}U/step_0",
    "/system.slice/pbs.service",
    "/pbs_jobs.service/jobid",
    "/pbs_jobs.service/jobid/12[3.head",
    f"/pbs_jobs.service/jobid/{'1' * 60}.head",
    "/pbspro.slice/other-12.head.slice",
    "/build.service/jobs/12",
    "/system.slice/lsfd.service",
    "/batch/lab/job.881.4410.1700000000",
    "/system.slice/nomad.service",
    f"6:freezer:/nomad/{ALLOCATION}",
    f"/app.slice/{ALLOCATION}.train.scope",
    "/system.slice/model.service/runtime",
    "/system.slice/apptainer-cache.scope",
    "/lxc.monitor.box",
    "/lxc/lxc.monitor.box",
)


def process(number, cgroup, gpu=0, more=""):
    return f"process:gpu={gpu},pid={FIRST_PID + number},mib=9,util=9,cgroup={cgroup}{more}"


def processes(cgroups):
    return [process(number, cgroup) for number, cgroup in enumerate(cgroups)]


def listed(rmtool, cgroups, *fields):
    rows = rmtool.json("process list", machine="a100", faults=processes(cgroups)).rows
    found = (tuple(row[name] for name in fields) for row in rows)
    return dict(zip(cgroups, found, strict=True))


def test_each_schedulers_jobs(rmtool):
    assert listed(rmtool, JOBS, "job", "scheduler", "job_id", "job_step") == JOBS


def test_slurms_own_fields_are_set_only_under_slurm(rmtool):
    found = list(listed(rmtool, JOBS, "slurm_job", "slurm_step", "slurm_sluid").values())
    assert found[:3] == [(SLUID, "0", SLUID), (SLUID, "extern", SLUID), ("9", "2+1", None)]
    assert set(found[3:]) == {(None, None, None)}


def test_each_runtimes_containers(rmtool):
    assert listed(rmtool, CONTAINERS, "job", "container_runtime", "container_id") == CONTAINERS


def test_groups_that_only_look_like_jobs(rmtool):
    assert listed(rmtool, NEITHER, "job") == dict.fromkeys(NEITHER, (None,))


def test_the_exporter_labels_each_schedulers_jobs(live):
    run = live("a100", faults=["no-processes", *processes(JOBS)])
    expected = {job[:3] for job in JOBS.values()}
    metrics = Served(run).until(
        lambda seen: len(seen.find("rmtool_job_processes")) >= len(expected)
    )
    checked_metrics(metrics.text)
    jobs = [labels for labels, _ in metrics.find("rmtool_job_processes")]
    assert sorted((job["workload"], job["scheduler"], job["job_id"]) for job in jobs) == sorted(
        expected
    )
    assert {job["slurm_job"] for job in jobs if "slurm_job" in job} == {SLUID, "9"}


def test_dcgms_job_label_is_any_schedulers_while_one_job_has_the_gpu(live):
    run = live("a100", faults=["no-processes", process(0, "/torque/7.head")])
    server = Served(run, "--dcgm-names")
    server.until(lambda metrics: metrics.find("DCGM_FI_DEV_GPU_TEMP", hpc_job=7))
    run.fault(process(1, "/lsf/lab/job.7.1.1"))
    metrics = server.until(lambda metrics: len(metrics.find("rmtool_job_processes", job_id=7)) == 2)
    assert "hpc_job" not in metrics.text


def test_names_from_cgroups_stay_text(live):
    names = '=a%2C"\x1b[2J', "%FF", r"\xff", "77"
    cgroups = [*(f"/lxc.payload.{name}" for name in names), "/apptainer/77"]
    cgroups.append(f"/nomad/{ALLOCATION}.\x1b[2J")
    run = live("a100", faults=["no-processes", *processes(cgroups)])
    rows = run.rows("process list")
    assert (rows[0]["container_id"], rows[0]["job"]) == ('=a,"\x1b[2J', 'lxc:=a_"\x1b[2J')
    assert rows[-1]["job_step"] == "\x1b[2J"
    for format in "table", "csv", "prometheus", "influx":
        fields = "index,pid,mem_used_bytes,job,job_step,container_id"
        assert "\x1b" not in run(f"process list --fields={fields} --format={format}").out
    metrics = Served(run).until(
        lambda metrics: metrics.find("rmtool_job_processes", job_id=ALLOCATION)
    )
    checked_metrics(metrics.text)
    assert len(metrics.find("rmtool_job_processes")) == 5
    assert metrics.value("rmtool_job_processes", container_id=r"\\xff") == 2
    assert metrics.by("workload", "rmtool_job_processes", container_id=77) == {
        "lxc:77": 1,
        "apptainer:77": 1,
    }


def step_daemon(number, cgroup=DAEMON, uid=0, title="slurmstepd: [4711.0]"):
    """The simulator has only processes that use a GPU, so it gets one that no test looks at."""
    return process(number, cgroup, gpu=7, more=f",uid={uid},name={title}")


def proc_folder(run, number):
    """Where the simulator keeps /proc/PID of one of its processes."""
    folder = run.shell("cat /proc/rmtool-sim").out.strip()
    return Path(folder, "root/proc", str(FIRST_PID + number))


def set_parent(run, child, parent):
    stat = proc_folder(run, child) / "stat"
    stat.write_text(re.sub(r"\) S \d+", f") S {FIRST_PID + parent}", stat.read_text()))


def slurm_jobs(run, options=""):
    return [row["slurm_job"] for row in run.rows(f"process list -d 0 {options}")]


def test_a_sluids_number_comes_from_an_ancestors_title(live):
    other = TASK.replace(SLUID, OTHER_SLUID)
    faults = [*processes([TASK, TASK, other]), process(3, TASK, gpu=7), step_daemon(4)]
    run = live("h100-x8", faults=["no-processes", *faults])
    for child, parent in (1, 3), (2, 3), (3, 4):
        set_parent(run, child, parent)
    # The first has lost its parent, and the third belongs to another job.
    assert slurm_jobs(run) == ["4711", "4711", OTHER_SLUID]
    row = run.rows("process list -d 0")[0]
    assert (row["job"], row["job_id"], row["slurm_sluid"]) == ("slurm:4711", "4711", SLUID)


@pytest.mark.parametrize(
    "daemon",
    [
        {"uid": 1000},
        {"cgroup": TASK},
        {"title": f"slurmstepd: [{SLUID}.0]"},
        {"title": "slurmstepd: [4711:namespace]"},
        {"title": "slurmstepd: [47110000000.0]"},
    ],
)
def test_only_the_step_daemons_own_title_gives_the_number(live, daemon):
    run = live("h100-x8", faults=["no-processes", process(0, TASK), step_daemon(1, **daemon)])
    set_parent(run, 0, 1)
    assert slurm_jobs(run) == [SLUID]


def test_a_sluids_number_comes_from_the_steps_cgroup_which_no_recording_keeps(rmtool, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    script = f"""
        mount -t tmpfs none /sys/fs/cgroup
        mkdir -p /sys/fs/cgroup{DAEMON}
        printf '%s\\n' {FIRST_PID + 2} {FIRST_PID + 1} >/sys/fs/cgroup{DAEMON}/cgroup.procs
        exec "$@"
    """
    recording = tmp_path / "job.rmrec"
    daemon = step_daemon(1, title="slurmstepd: [4711.0 stepmgr]")
    command = [
        *(*unshare, "sh", "-ec", script, "sh"),
        *rmtool.sim_run(faults=["no-processes", process(0, TASK), daemon]),
        *f"-- rmtool record -o {recording} -- rmtool process list -d 0 --format=json".split(),
    ]
    (row,) = json.loads(subprocess.check_output(command, env=rmtool.environment))["rows"]
    assert (row["slurm_job"], row["slurm_step"]) == ("4711", "0")
    assert SLUID.encode() not in recording.read_bytes()


def test_a_title_that_hangs_costs_only_the_number(live):
    run = live("h100-x8", faults=["no-processes", process(0, TASK), step_daemon(1)])
    set_parent(run, 0, 1)
    title = proc_folder(run, 1) / "cmdline"
    title.unlink()
    os.mkfifo(title)
    # While a writer has the pipe open, a reader waits.
    with open(title, "r+b", buffering=0):
        assert slurm_jobs(run, "--deadline=2s") == [SLUID]
        server = Served(run, "-d 0 --deadline=2s")
        server.until(lambda metrics: metrics.value("rmtool_job_processes", slurm_job=SLUID) == 1)


def test_an_xids_job_is_found_without_the_arguments_of_its_process(live):
    """Those lie in the memory of a process that may well be stuck in the driver."""
    run = live("h100-x8", faults=[process(0, f"{SCOPE}/job_77/step_0")])
    run.fault(f"xid:gpu=0,code=13,pid={FIRST_PID}")
    arguments = proc_folder(run, 0) / "cmdline"
    arguments.unlink()
    os.mkfifo(arguments)
    with open(arguments, "r+b", buffering=0) as pipe:
        pipe.write(b"unread")
        assert [row["job"] for row in run.rows("xid list")] == ["slurm:77"]
        os.set_blocking(pipe.fileno(), False)
        assert pipe.read() == b"unread"


@pytest.mark.parametrize("is_found_at_first", [True, False])
def test_the_exporter_keeps_the_name_that_it_first_gave_a_job(live, is_found_at_first):
    run = live("h100-x8", faults=["no-processes", process(0, TASK), step_daemon(2)])
    name = "4711" if is_found_at_first else SLUID
    set_parent(run, 0, 2 if is_found_at_first else 0)
    server = Served(run, "-d 0,1")

    def jobs():
        return [
            (job["gpu"], job["slurm_job"])
            for job, _ in server.metrics().find("rmtool_job_processes")
        ]

    server.until(lambda _: jobs() == [("0", name)])
    set_parent(run, 0, 0 if is_found_at_first else 2)
    run.fault(process(1, TASK, gpu=1))
    server.until(lambda _: len(jobs()) == 2)
    # All names are looked up again every 10 s.
    end = time.monotonic() + 11
    while time.monotonic() < end:
        assert jobs() == [("0", name), ("1", name)]
        time.sleep(0.2)
    assert slurm_jobs(run) == [SLUID if is_found_at_first else "4711"]
