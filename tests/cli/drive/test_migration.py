# SPDX-License-Identifier: MIT
"""`resserve migrate`, `suspend` and `resume`, on a program that checks its own results."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.live_run import is_running
from support.running import wait_until

MOVE = ["reserve", "lock", "checkpoint", "release", "restore", "unlock"]
CALL = "call=cuCheckpointProcess"
T4, A100 = "1EB810DE", "20B010DE"
ON_TWO_GPUS = """
import ctypes, signal
cuda, device, context = ctypes.CDLL("libcuda.so.1"), ctypes.c_int(), ctypes.c_void_p()
cuda.cuInit(0)
for address in (b"0000:19:00.0", b"0000:3b:00.0"):
    cuda.cuDeviceGetByPCIBusId(ctypes.byref(device), address)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
print("ready", flush=True)
signal.pause()
"""


def workers_of(run, command):
    children = Path(f"/proc/{command}/task/{command}/children").read_text().split()
    return set(map(int, children)) - set(run.holders())


def start_until_ready(run, *python):
    pid = run.start_program([sys.executable, "-S", "-c", *python])
    output = Path(run.logs[pid] + "1")
    wait_until(lambda: output.exists() and output.read_text())
    return pid


def write_machine(folder, *kinds):
    """Each GPU is a PCI id and a compute mode."""
    memory = "<total>16000 MiB</total><used>0 MiB</used><free>16000 MiB</free>"
    gpus = "".join(
        f'<gpu id="0:{bus}:0.0"><compute_mode>{mode}</compute_mode>'
        f"<pci><pci_device_id>{device}</pci_device_id></pci>"
        f"<fb_memory_usage>{memory}</fb_memory_usage></gpu>"
        for bus, (device, mode) in enumerate(kinds, 1)
    )
    machine = folder / "smi.xml"
    machine.write_text(
        f"<nvidia_smi_log><driver_version>580.142</driver_version>{gpus}</nvidia_smi_log>"
    )
    return machine


class Subject:
    """The example program. It does a round of work for each line that it is sent."""

    def __init__(self, run, build, before=()):
        self.run = run
        fifo = run.folder / "rounds"
        os.mkfifo(fifo)
        self.input = os.open(fifo, os.O_RDWR)
        script = 'exec "$0" --hold --mib=4 < rounds'
        self.pid = run.start_program([*before, "bash", "-c", script, build / "example-cuda-work"])
        self.output = Path(run.logs[self.pid] + "1")
        wait_until(lambda: self.output.exists() and "ready" in self.output.read_text())
        (self.home,) = self.gpus()
        self.away = (self.home + 1) % 8

    def gpus(self):
        rows = self.run.rows("process list --fields=index,pid")
        return [row["index"] for row in rows if row["pid"] == self.pid]

    def journals(self):
        return list(self.run.state_folder().glob("*.journal"))

    def line(self, verb, options=""):
        return f"resserve {verb} --pid={self.pid} {options}"

    def move(self, options=""):
        return self.line("migrate", f"--to={self.away} {options}")

    def assert_works_on(self, gpu):
        rounds = self.output.read_text().count("ok")
        os.write(self.input, b"\n")
        wait_until(lambda: self.output.read_text().count("ok") > rounds)
        assert self.gpus() == [gpu]
        assert self.run.rows("resserve reservation list") == []
        assert self.journals() == []
        if gpu == self.away:
            self.home, self.away = self.away, self.home

    def start_until_held(self, fault):
        self.run.fault(fault)
        held = self.run.stats()["cuda_held"]
        command = self.run.start(self.move())
        wait_until(lambda: self.run.stats()["cuda_held"] > held)
        return command


@pytest.fixture
def subject(live, build):
    subject = Subject(live(machine="h100-x8"), build)
    yield subject
    os.close(subject.input)
    assert subject.run.stats()["cuda_misuses"] == 0


def test_a_process_moves_and_is_suspended(subject):
    run, home, away = subject.run, subject.home, subject.away
    plan = run.row(subject.move("--dry-run"))
    assert (plan["steps"], plan["from"], plan["to"]) == (MOVE, [str(home)], [str(away)])
    subject.assert_works_on(home)
    done = run.row(subject.move())
    assert (done["steps"], done["state"], done["to"]) == (MOVE, "running", [str(away)])
    assert done["paused_ns"] > 0
    assert done["memory_bytes"] == plan["memory_bytes"] >= 4 << 20
    assert run.row(subject.move())["steps"] == []
    subject.assert_works_on(away)

    assert run.row(subject.line("suspend"))["state"] == "suspended"
    assert (subject.gpus(), run.row(subject.line("suspend"))["steps"]) == ([], [])
    assert run.row(subject.line("resume", "--dry-run"))["state"] == "suspended"
    run.fault(f"vram-limit:gpu={away},mib=1")
    run.refused(subject.line("resume"), 1, "stays suspended")
    run.fault("clear")
    assert run.row(subject.line("resume"))["steps"] == ["restore", "unlock"]
    subject.assert_works_on(away)

    run(subject.line("suspend"))
    assert run.row(subject.move())["steps"] == ["restore", "unlock"]
    subject.assert_works_on(home)


def fill(run, gpu):
    """Returns the command that makes room again."""
    most = run.row(f"gpu info -d {gpu} --fields=mem_free_bytes")["mem_free_bytes"]
    made = run.row(f"resserve reservation create --gpu={gpu} --memory={most - (64 << 20)}")
    return f"resserve reservation release --id={made['id']}"


def test_the_journal_outlives_the_login(subject):
    run = subject.run
    run(subject.line("suspend"))
    run.shell('rm -r "$XDG_RUNTIME_DIR"')
    make_room = fill(run, subject.home)
    for options in "", "--force":
        run.refused(subject.line("resume", options), 1, "free, and process", "stays suspended")
    run(make_room)
    resume = f"env -u XDG_RUNTIME_DIR HOME=/nowhere rmtool {subject.line('resume')}"
    assert run.shell(resume).status == 0
    subject.assert_works_on(subject.home)


def test_without_a_journal_a_resume_needs_unused_gpus(live, build):
    subject = Subject(live(machine="t4"), build)
    run, resume = subject.run, subject.line("resume")
    run(subject.line("suspend"))
    subject.journals()[0].unlink()
    run.refused(subject.line("migrate", "--to=0"), 1, "another tool")
    make_room = fill(run, 0)
    for options in "", "--dry-run":
        run.refused(f"{resume} {options}", 1, "no journal", "--force", "stays suspended")
    run(make_room)
    run.fault("vram-limit:mib=1")
    run.refused(resume, 1, "no journal")
    run.fault("clear")
    run(resume)
    subject.assert_works_on(0)
    os.close(subject.input)


def test_a_journal_is_void_after_a_reboot_and_goes_with_its_process(subject):
    run = subject.run
    run(subject.line("suspend"))
    (journal,) = subject.journals()
    run.date_from_another_boot(journal)
    run.refused(subject.line("resume"), 1, "no journal")
    run(subject.line("resume", "--force"))
    subject.assert_works_on(subject.home)
    run(subject.line("suspend"))
    os.kill(subject.pid, signal.SIGKILL)
    run.finish(subject.pid)
    run.refused("resserve resume --pid=2147483647", 6, "no process")
    assert subject.journals() == []


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root")
def test_root_keeps_the_journal_where_the_processs_user_looks(live, build):
    run = live(machine="h100-x8")
    start = "import os, sys; os.setresuid(65534, 0, 0); exec(sys.argv[1])"
    pid = start_until_ready(run, start, ON_TWO_GPUS)
    run(f"resserve suspend --pid={pid}")
    (journal,) = run.state_folder(65534).iterdir()
    assert (journal.stat().st_uid, journal.parent.stat().st_uid) == (65534, 65534)
    assert run.row(f"resserve resume --pid={pid}")["from"] == ["0", "1"]


def test_a_resume_waits_for_a_gpu_that_does_not_answer(subject):
    run = subject.run
    run(subject.line("suspend"))
    run.fault(f"lost:gpu={subject.home}")
    run.refused(subject.line("resume"), 1, "does not answer", "stays suspended")


def test_a_process_stays_within_its_visible_devices(live, build):
    run = live(machine="h100-x8")
    uuid = run.row("gpu list -d 6")["uuid"]
    subject = Subject(run, build, ["env", f"CUDA_VISIBLE_DEVICES=3,{uuid[:12]},-1,4"])
    assert subject.home == 3
    for options in "--to=0", "--to=4 --dry-run":
        run.refused(subject.line("migrate", options), 1, "outside its CUDA_VISIBLE_DEVICES='3,")
    run(subject.line("suspend"))
    run.refused(subject.line("migrate", "--to=4"), 1, "CUDA_VISIBLE_DEVICES", "it is suspended")
    for gpu in 6, 3:
        run(subject.line("migrate", f"--to={gpu}"))
        subject.assert_works_on(gpu)
    os.close(subject.input)


def test_a_process_stays_on_the_gpus_that_its_cuda_has_opened(live):
    """Its environment in /proc tells nothing, as under a device cgroup."""
    run = live(machine="h100-x8")
    start = "import os, sys; os.environ['CUDA_VISIBLE_DEVICES'] = '0,1,5'; exec(sys.argv[1])"
    pid = start_until_ready(run, start, ON_TWO_GPUS)
    move = f"resserve migrate --pid={pid} --from=0"
    run.refused(f"{move} --to=4", 1, "has not opened", "device cgroup")
    run(f"resserve suspend --pid={pid}")
    run.refused(f"{move} --to=4", 1, "has not opened")
    assert run.row(f"{move} --to=5")["to"] == ["1", "5"]


def test_a_process_whose_environment_cannot_be_read_is_not_moved(live):
    run = live(machine="h100-x8")
    hides = ON_TWO_GPUS.replace("print(", "ctypes.CDLL(None).prctl(4, 0, 0, 0, 0); print(")
    pid = start_until_ready(run, hides)  # 4 is PR_SET_DUMPABLE
    plain = "" if os.geteuid() else "setpriv --bounding-set=-all --inh-caps=-all"
    result = run.shell(f"{plain} rmtool resserve migrate --pid={pid} --from=0 --to=4")
    assert (result.status, "CUDA_VISIBLE_DEVICES cannot be read" in result.err) == (4, True)


@pytest.mark.parametrize(("order", "listed"), [("FASTEST_FIRST", "1,2"), ("PCI_BUS_ID", "0,1")])
def test_visible_devices_count_in_cudas_order(live, build, tmp_path, order, listed):
    machine = write_machine(tmp_path, *[(T4, "Default")] * 3, (A100, "Default"))
    # It opens every GPU, as a program that also uses NVML does.
    opens = 'exec 20<>/dev/nvidia0 21<>/dev/nvidia1 22<>/dev/nvidia2 23<>/dev/nvidia3; exec "$@"'
    settings = [f"CUDA_DEVICE_ORDER={order}", f"CUDA_VISIBLE_DEVICES={listed}"]
    subject = Subject(live(machine=machine), build, ["env", *settings, "bash", "-c", opens, "-"])
    assert subject.home == 0
    subject.run.refused(subject.line("migrate", "--to=2"), 1, "CUDA_VISIBLE_DEVICES")
    subject.run(subject.line("migrate", "--to=1"))
    subject.assert_works_on(1)
    os.close(subject.input)


def test_a_failure_at_each_step_leaves_it_running(subject):
    run, home, away = subject.run, subject.home, subject.away
    stayed = f"it is running on GPU {home}"
    run.fault("cuda-error:call=cuInit,code=999")
    run.refused(subject.line("suspend"), 1, "cannot prepare the restore")
    run.fault("clear")
    for fault, status, *phrases in [
        (f"vram-limit:gpu={away},mib=1", 1, "free, and process"),
        (f"cuda-error:{CALL}GetState,code=801", 3, "CUDA_ERROR_NOT_SUPPORTED"),
        (f"rm-error:call=NV01_MEMORY_LOCAL_USER,gpu={away}", 1, "cannot reserve", stayed),
        (f"cuda-error:{CALL}Lock,code=600", 1, "--timeout", stayed),
        (f"cuda-error:{CALL}Checkpoint,code=2", 1, "cannot checkpoint", stayed),
        (f"cuda-error:{CALL}Restore,code=1,gpu={away}", 1, "cannot restore", stayed),
    ]:
        run.fault(fault)
        message = run(subject.move(), status).messages[-1]
        assert all(phrase in message for phrase in phrases), message
        run.fault("clear")
        subject.assert_works_on(home)
    run.fault(f"cuda-error:{CALL}Unlock,code=999,count=1")
    assert run.row(subject.move())["state"] == "running"
    subject.assert_works_on(away)


def test_it_names_the_state_that_it_cannot_mend(subject):
    run = subject.run
    advice = f"rmtool {subject.line('resume').strip()}"
    for step, state, gpu in [
        ("Restore", "suspended", subject.home),
        ("Unlock", "locked", subject.away),
    ]:
        run.fault(f"cuda-error:{CALL}{step},code=999")
        message = run(subject.move(), 1).messages[-1]
        assert f"it is {state}" in message
        assert message.endswith(advice)
        if state == "locked":
            run.fault("cuda-error:call=cuInit,code=999")
            run.refused(subject.line("suspend"), 1, "it is locked", advice)
        run.fault("clear")
        run(subject.line("resume"))
        subject.assert_works_on(gpu)
    run.fault(f"cuda-hang:{CALL}Checkpoint,late")
    run.refused(subject.move("--start-deadline=1500ms"), 15, "); it is suspended", advice)
    run.fault("clear")
    run(subject.line("resume"))
    run.fault(f"checkpoint-ruin:{CALL}Checkpoint")
    run.refused(subject.move(), 1, "lost its GPU state")
    run.refused(subject.line("resume"), 1, "restart it")


def test_a_holder_of_another_build_refuses_a_move_but_can_be_stopped(subject, rmtool):
    run = subject.run
    run.start_holder_of_another_build(rmtool, subject.away)
    run.refused(subject.move(), 1, "another build", "rmtool resserve stop", "it is running")
    assert [row["index"] for row in run.rows("resserve stop")] == [subject.away]
    wait_until(lambda: not run.holders())
    run(subject.move())
    subject.assert_works_on(subject.away)


def test_a_second_run_finishes_or_undoes_an_interrupted_move(subject):
    run = subject.run
    for step, again, moves in [
        ("Lock,late", "migrate", True),
        ("Checkpoint", "resume", False),
        ("Checkpoint,late", "migrate", True),
        ("Restore", "resume", False),
        ("Restore,late", "migrate", True),
    ]:
        command = subject.start_until_held(f"cuda-hang:{CALL}{step}")
        run.refused(subject.line("resume"), 1, "another rmtool")
        workers = workers_of(run, command)
        os.kill(command, signal.SIGKILL)
        run.finish(command)
        wait_until(lambda workers=workers: not any(map(is_running, workers)))
        run.fault("clear")
        run(subject.move() if again == "migrate" else subject.line(again))
        subject.assert_works_on(subject.away if moves else subject.home)

    command = subject.start_until_held(f"cuda-hang:{CALL}Checkpoint")
    for number in signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT, signal.SIGTSTP:
        for pid in command, *workers_of(run, command):
            os.kill(pid, number)
    run.fault("clear")
    assert "interrupted; it is running" in run.finish(command).err
    subject.assert_works_on(subject.home)


def test_cuda_starts_once_and_before_the_process_stands_still(subject):
    run = subject.run
    command = subject.start_until_held(f"cuda-hang:{CALL}Lock")
    (worker,) = filter(is_running, workers_of(run, command))
    assert len(os.listdir(f"/proc/{worker}/task")) > 1, "CUDA has a thread once it has started"
    os.kill(worker, signal.SIGSTOP)
    run.fault("clear")
    run.fault(f"cuda-hang:{CALL}Unlock")
    os.kill(worker, signal.SIGCONT)
    wait_until(lambda: subject.gpus() == [subject.away] and run.stats()["cuda_held"])
    assert list(filter(is_running, workers_of(run, command))) == [worker]
    os.kill(worker, signal.SIGKILL)
    wait_until(lambda: not is_running(worker))
    run.fault("clear")
    result = run.finish(command)
    assert (result.status, "worker process died" in result.err) == (0, True)
    subject.assert_works_on(subject.away)


def test_no_restore_is_tried_where_the_room_has_gone(subject):
    """One that runs out of memory would be the process's last."""
    run, home, away = subject.run, subject.home, subject.away
    for filled, outcome in ([away], f"running on GPU {home}"), ([away, home], "it is suspended"):
        command = subject.start_until_held(f"cuda-hang:{CALL}Checkpoint,late")
        run(f"resserve reservation release --id={run.row('resserve reservation list')['id']}")
        releases = [fill(run, gpu) for gpu in filled]
        run.fault("clear")
        message = run.finish(command).messages[-1]
        assert all(words in message for words in ("free, and process", outcome)), message
        for release in releases:
            run(release)
        run(subject.line("resume"))
        subject.assert_works_on(home)


def test_a_stopped_or_dead_process_is_left_alone(subject):
    run, stat = subject.run, Path(f"/proc/{subject.pid}/stat")
    os.kill(subject.pid, signal.SIGSTOP)
    wait_until(lambda: ") T " in stat.read_text())
    run.refused(subject.move(), 1, f"kill -CONT {subject.pid}")
    os.kill(subject.pid, signal.SIGCONT)
    command = subject.start_until_held(f"cuda-hang:{CALL}Checkpoint")
    os.kill(subject.pid, signal.SIGKILL)
    wait_until(lambda: not is_running(subject.pid) and len(os.listdir(stat.parent / "task")) == 1)
    run.fault("clear")
    assert run.finish(command).messages[-1].endswith("it has ended")
    assert run.rows("resserve reservation list") == []


def test_a_container_without_the_target_is_refused(live, build):
    if subprocess.run(["unshare", "-Urm", "true"], capture_output=True, check=False).returncode:
        pytest.skip("needs user namespaces")
    # The simulator's files may be in /dev/shm, so that comes along.
    script = """mkdir dev && mount -t tmpfs none dev && mkdir dev/shm &&
        mount --rbind /dev/shm dev/shm && mount --rbind dev /dev && exec "$@"
    """
    own_dev = ["unshare", "-Urm", "sh", "-c", script, "sh"]
    subject = Subject(live(machine="h100-x8"), build, own_dev)
    minors = [row["minor"] for row in subject.run.rows("gpu list --fields=minor")]
    Path(f"/proc/{subject.pid}/root/dev/nvidia{minors[subject.home]}").touch()
    subject.run.refused(subject.move("--dry-run"), 1, f"no /dev/nvidia{minors[subject.away]}")
    Path(f"/proc/{subject.pid}/root/dev/nvidia{minors[subject.away]}").touch()
    subject.run(subject.move("--dry-run"))
    os.close(subject.input)


def test_a_process_on_two_gpus_leaves_one(live):
    run = live(machine="h100-x8")
    pid = start_until_ready(run, ON_TWO_GPUS)
    move = f"resserve migrate --pid={pid}"
    run.refused(f"{move} --to=4", 2, "GPUs 0,1", "--from")
    run.refused(f"{move} --from=0 --to=1", 2, "cannot become one")
    assert run.row(f"{move} --from=0 --to=4")["to"] == ["1", "4"]
    assert run.row(f"{move} --from=0 --to=4")["steps"] == []
    run.fault("lost:gpu=6")
    run.refused(f"{move} --from=1 --to=6", 15, "GPU 6")


def test_refusals(live, build):
    subject = Subject(live(machine="vgpu-host"), build)
    run = subject.run
    run.refused(subject.move("--dry-run"), 3, "same kind")
    run.refused(subject.line("migrate", "--to=9"), 6, "9")
    run.refused(subject.line("migrate", "--to=0,1"), 2, "one GPU")
    run.refused("resserve suspend --pid=2147483647", 6, "no process")
    run.refused(f"resserve suspend --pid={run.start_program(['sleep', '600'])}", 6, "not use CUDA")
    os.close(subject.input)
    old = live(machine="t4", driver="570.211.01")
    pid = old.start_program(["sleep", "600"])
    old.refused(f"resserve migrate --pid={pid} --to=0", 3, "driver 580")


def test_a_dry_run_meets_the_refusals_of_the_reservation(live, build):
    subject = Subject(live(machine="h100-x8", driver="615.71.09"), build)
    run = subject.run
    run.refused(subject.move("--dry-run"), 3, "cannot reserve", "--untested-driver")
    assert run.row(subject.move("--dry-run --untested-driver"))["steps"] == MOVE
    run.fault("confidential")
    run.refused(subject.move("--dry-run --untested-driver"), 3, "confidential computing")
    os.close(subject.input)


def test_the_targets_compute_mode_must_admit_the_process(live, build, tmp_path):
    modes = "Default", "Exclusive_Process", "Prohibited"
    machine = write_machine(tmp_path, *[(T4, mode) for mode in modes])
    subject = Subject(live(machine=machine), build)
    run, rival = subject.run, "process:gpu=1,pid=4191100,mib=10,util=0"
    run.refused(subject.line("migrate", "--to=2 --dry-run"), 1, "Prohibited")
    run.fault(rival)
    run.refused(subject.move("--dry-run"), 1, "exclusive")
    run.fault("clear")
    run.fault(f"{rival},graphics")
    run(subject.move())
    subject.assert_works_on(1)

    run(subject.line("suspend"))
    run.fault(rival)
    run.refused(subject.line("resume"), 1, "DEVICE_UNAVAILABLE", "it is suspended")
    run.fault("clear")
    run(subject.line("resume"))
    subject.assert_works_on(1)
    os.close(subject.input)


def test_a_gpu_without_memory_of_its_own_takes_its_process_back(live, build):
    subject = Subject(live(machine="gb10"), build)
    subject.run(subject.line("suspend"))
    subject.run(subject.line("resume"))
    subject.assert_works_on(0)
    os.close(subject.input)


def test_a_process_is_found_on_a_gpu_that_slept_while_it_was_away(live, build):
    subject = Subject(live(machine="laptop"), build)
    run = subject.run
    run(subject.line("suspend"))
    power = "cat /sys/bus/pci/devices/0000:01:00.0/power/runtime_status"
    wait_until(lambda: "suspended" in run.shell(power).out)
    assert run.row(subject.line("resume"))["to"] == ["0"]
    os.close(subject.input)


def test_a_suspension_under_mig_gets_a_warning(live, build):
    subject = Subject(live(machine="a100-mig", admin=True), build)
    assert "has MIG" in subject.run(subject.line("suspend", "--dry-run")).err
    os.close(subject.input)


def test_a_resume_under_mig_needs_the_room_that_its_instance_had(live, build):
    subject = Subject(live(machine="a100-mig", admin=True), build)
    run = subject.run
    run(subject.line("suspend"))
    run.fault(f"process:gpu={subject.home},pid=4191100,mib=10,util=0")
    run.refused(subject.line("resume"), 1, "MIG instance", "--force")
    run.fault("clear")
    run(subject.line("resume"))
    subject.assert_works_on(subject.home)
    os.close(subject.input)


def test_the_selftest_moves_only_its_own_child(rmtool):
    rows = rmtool.json("selftest -d 2,5 --active --check=suspension,migration,encoder").rows
    assert [(row["check"], row["result"]) for row in rows if row["index"] == 2] == [
        ("encoder", "skip"),
        ("suspension", "pass"),
        ("migration", "pass"),
    ]
    assert "GPU 2" in rows[-1]["why"]
    (row,) = rmtool.json("selftest --active --check=encoder", machine="rtx4090").rows
    assert row["result"] == "pass"
