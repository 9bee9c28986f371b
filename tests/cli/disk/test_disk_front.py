# SPDX-License-Identifier: MIT
"""Starting and stopping a disk: the plugin's parameters, `rmtool vram`, and the swap units."""

import contextlib
import errno
import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest

from support.consumers import checked_metrics, program
from support.disks import MIB, PLUGIN, disk_environment
from support.live_run import is_running
from support.nbd_client import Client
from support.paths import ROOT
from support.running import PATIENCE, Lines, wait_until

SWAP = ROOT / "deploy/swap"


@pytest.fixture
def folder():
    with tempfile.TemporaryDirectory() as name:
        yield Path(name)


@pytest.fixture
def rmtool(rmtool, build, folder, monkeypatch):
    settings = disk_environment(build) | dict.fromkeys(
        ("XDG_RUNTIME_DIR", "RMTOOL_STATE_DIR"), str(folder)
    )
    monkeypatch.setattr(rmtool, "environment", rmtool.environment | settings)
    monkeypatch.chdir(folder)
    return rmtool


@pytest.fixture
def nbdkit(rmtool, build):
    def run(*parameters, options=("-U", "disk.sock"), prefix=(), **settings):
        return subprocess.run(
            [*prefix, "nbdkit", *options, build / PLUGIN, *parameters],
            env=rmtool.environment | settings,
            capture_output=True,
            text=True,
            timeout=PATIENCE,
            check=False,
        )

    return run


def running(command):
    return "-U", "-", "--run", f"LD_PRELOAD= {command}"


@contextlib.contextmanager
def serving(rmtool, *options, **settings):
    """Gives the process and the three lines that it prints."""
    with subprocess.Popen(
        [rmtool.path, "vram", "serve", *options],
        env=rmtool.environment | settings,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        bufsize=0,
    ) as process:
        try:
            lines = Lines(process.stdout.fileno())
            yield process, [lines.next() for _ in range(3)]
        finally:
            process.terminate()


def children_of(pid):
    return [int(word) for word in Path(f"/proc/{pid}/task/{pid}/children").read_text().split()]


def child_of(process):
    (child,) = children_of(process.pid)
    return child


@pytest.mark.parametrize(
    ("parameters", "size"),
    [(["1"], 65536), (["size=1G", "size=0"], 0), (["1G", "129s"], 131072), (["size=3m"], 3 * MIB)],
)
def test_sizes_mean_what_they_mean_to_the_vram_plugin(nbdkit, parameters, size):
    result = nbdkit(*parameters, options=running("nbdinfo --size $uri"))
    assert int(result.stdout) == size
    assert "shares system RAM" in result.stderr


def test_both_devices_of_a_platform_work_by_number_and_name(nbdkit, folder):
    two = {"POCL_DEVICES": "basic pthread", "POCL_MEMORY_LIMIT": "1"}
    pairs = re.findall(r"(?m)^vram_(\w+)=(.*)$", nbdkit(options=["--dump-plugin"], **two).stdout)
    keys = "index name vendor available mem_size max_memory_allocation"
    keys += " queue_on_device_max_size queue_on_device_preferred_size"
    assert [key for key, _ in pairs] == ["num_devices", *(f"device_{k}" for k in keys.split() * 2)]
    names = [value for key, value in pairs if key == "device_name"]
    (folder / "in").write_bytes(data := os.urandom(MIB))
    # The "basic" device of PoCL 3.1 can deadlock when two threads use it at once.
    serial = "nbdcopy --synchronous"
    copy = f'sh -c "{serial} in $uri && {serial} $uri out && nbdinfo --json --no-content $uri"'
    for device, name in ("0", names[0]), ("1", names[1]), (names[1], names[1]):
        result = nbdkit("1M", f"device={device}", options=running(copy), **two)
        assert json.loads(result.stdout)["exports"][0]["description"].endswith(f"device={name}")
        assert (folder / "out").read_bytes() == data
    memory = int(dict(pairs)["device_mem_size"])
    for headroom in 0, 100 * MIB:
        size = nbdkit(f"headroom={headroom}", options=running("nbdinfo --size $uri"), **two)
        assert int(size.stdout) == memory - headroom


@pytest.mark.parametrize(
    ("parameter", "phrase"),
    [
        ("sise=1G", "did you mean size"),
        ("size=-1", "size: "),
        ("size=big", "size: "),
        ("size=3T", "more than the device's"),
        ("headroom=3T", "leaves nothing"),
        ("device=", "name or number"),
        ("device=9", "--dump-plugin"),
        ("device=\x1b[2J\n", "--dump-plugin"),
        ("backend=cuda", "neither opencl nor rm"),
        ("swap=maybe", "neither true nor false"),
        ("swap=true", "give a size"),
        ("queues=0", "from 1 to 8"),
    ],
)
def test_a_bad_parameter_gets_one_line_without_f(nbdkit, folder, parameter, phrase):
    result = nbdkit(parameter)
    (line,) = result.stderr.splitlines()
    assert (result.returncode, phrase in line, "\x1b" in line) == (1, True, False), line
    assert not (folder / "disk.sock").exists()


@pytest.mark.parametrize(
    ("parameters", "fault", "phrase"),
    [
        ([], "steady", "clinfo"),
        (["backend=rm"], "no-driver", "no NVIDIA driver"),
        (["backend=rm"], "lost:gpu=0", "GPU"),
        (["backend=rm"], "confidential", "onfidential"),
        (["backend=rm", "swap=1", "64M"], "vram-limit:mib=32", "choose a smaller size"),
    ],
)
def test_a_missing_device_gets_one_line_without_f(nbdkit, rmtool, parameters, fault, phrase):
    prefix = [*rmtool.sim_run(machine="a100", faults=[fault]), "--"]
    result = nbdkit(*parameters, prefix=prefix, OCL_ICD_VENDORS="/nonexistent")
    (line,) = result.stderr.splitlines()
    assert (result.returncode, phrase in line) == (1, True), line


def test_a_trial_that_hangs_does_not_hold_the_listener(rmtool, build, folder):
    # The OpenCL loader blocks as it opens this.
    os.mkfifo(folder / "stuck.icd")
    environment = rmtool.environment | {"OCL_ICD_VENDORS": str(folder / "stuck.icd")}
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("disk.sock")
        listener.listen()
        command = ["nbdkit", "-f", "-U", "other.sock", build / PLUGIN, "1M"]
        process = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()])

    def is_refused():
        with socket.socket(socket.AF_UNIX, socket.SOCK_STREAM | socket.SOCK_NONBLOCK) as client:
            return client.connect_ex("disk.sock") == errno.ECONNREFUSED

    def holds_a_socket(pid):
        with contextlib.suppress(FileNotFoundError):
            return any("socket:" in str(fd.readlink()) for fd in Path(f"/proc/{pid}/fd").iterdir())
        return True

    with process:
        try:
            wait_until(Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text)
            trial = child_of(process)
            # One that sleeps in a driver would outlive any signal.
            wait_until(lambda: not holds_a_socket(trial))
            assert is_running(trial) and holds_a_socket(process.pid)
        finally:
            process.kill()
    wait_until(is_refused)
    wait_until(lambda: not is_running(trial))


def test_it_works_as_a_daemon(nbdkit, folder):
    assert nbdkit("1M", options=("-U", "disk.sock", "-P", "pid")).returncode == 0
    with contextlib.closing(Client(folder / "disk.sock")) as client:
        pid = int((folder / "pid").read_text())
        try:
            client.write(5, b"hello")
            assert client.read(4, 7) == b"\0hello\0"
        finally:
            os.kill(pid, signal.SIGKILL)


def test_headroom_holds_against_what_others_take(nbdkit, rmtool, folder):
    (folder / "in").write_bytes(os.urandom(32 * MIB))
    prefix = [*rmtool.sim_run(machine="a100", faults=["vram-limit:mib=64"]), "--"]
    copy = running("nbdcopy in $uri")
    assert nbdkit("backend=rm", "headroom=16M", options=copy, prefix=prefix).returncode == 0
    assert "No space" in nbdkit("backend=rm", "headroom=48M", options=copy, prefix=prefix).stderr


def test_the_short_name_works_once_the_plugin_is_installed(rmtool, build, folder):
    unshare = ["unshare", "--map-root-user", "--mount"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    make = ["make", "-C", ROOT, "-o", "all", f"BUILD={build}", f"DESTDIR={folder}/root"]
    subprocess.run([*make, "install-plugin"], check=True)
    (plugin,) = (folder / "root").rglob("*.so")
    script = f"""
        mount --bind {plugin.parent} /{plugin.parent.relative_to(folder / "root")}
        nbdkit -U disk.sock rmvram device=0 1G --run 'nbdinfo --size $uri'
    """
    size = subprocess.check_output([*unshare, "sh", "-ec", script], env=rmtool.environment)
    assert int(size) == 1024 * MIB


def test_devices_lists_both_back_ends_and_leaves_a_gpu_asleep(rmtool):
    rows = rmtool.json("vram devices", machine="t4").rows
    kinds = [(row["backend"], row["device"], row["shares_system_memory"]) for row in rows]
    assert kinds == [("opencl", 0, True), ("rm", 0, False)]
    assert 14 << 30 < rows[1]["memory_bytes"] <= 16 << 30
    result = rmtool.json("vram devices --backend=rm", machine="laptop")
    assert result.rows[0]["missing"]["memory_bytes"] == "asleep"
    assert result.stats["gpu_opens"] == 0
    rmtool.environment["OCL_ICD_VENDORS"] = "/nonexistent"
    assert rmtool("vram devices", faults=["no-driver"]).status == 9


def test_serve_is_private_counts_and_cleans_up(rmtool, folder):
    assert rmtool.on_host("vram stats").status == 6
    path = folder / "rmtool/vram.sock"
    with serving(rmtool, "--size=1G") as (process, lines):
        assert "1.0 GiB" in lines[0]
        assert f"nbd-client -unix '{path}' /dev/nbd0" in lines[1]
        assert stat.S_IMODE(path.stat().st_mode) == 0o600
        assert "in use" in rmtool.on_host("vram serve --size=1M").err
        with contextlib.closing(Client(path)) as client:
            client.write(0, b"x" * 8192)
            client.read(0, 100)
            client.trim(0, 4096)
            (row,) = rmtool.on_host("vram stats --format=json").rows
            expected = {"size_bytes": 1 << 30, "held_bytes": 2 * MIB, "used_bytes": 4096}
            expected |= {"reads": 1, "writes": 1, "trims": 1, "read_bytes": 100, "errors": 0}
            assert {name: row[name] for name in expected} == expected
            assert checked_metrics(rmtool.on_host("vram stats --format=prometheus").out)
            os.kill(server := child_of(process), signal.SIGSTOP)
            assert "did not answer" in rmtool.on_host("vram stats --deadline=50ms").err
            os.kill(server, signal.SIGCONT)
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0
    assert list(folder.rglob("vram.sock")) == []
    assert not is_running(server)


def test_the_default_socket_outlives_the_login_and_cannot_be_blocked(rmtool, folder):
    taken = folder / f"rmtool-state-{os.geteuid()}"
    taken.symlink_to("elsewhere")
    with serving(rmtool, "--size=1M"):
        (folder / "rmtool/vram.sock").unlink()
        (row,) = rmtool.on_host("vram stats --format=json").rows
        assert (row["socket"], row["size_bytes"]) == (f"{taken}.1/vram.sock", MIB)


@pytest.mark.parametrize("place", ["--socket=it's a & b%.sock", "--listen=127.0.0.1:0"])
def test_the_printed_address_works_in_a_shell(rmtool, place):
    with serving(rmtool, "--size=1M", place) as (_, lines):
        uri = lines[2].split("vram/disk ")[1]
        assert int(subprocess.check_output(["sh", "-c", f"nbdinfo --size {uri}"])) == MIB


def test_a_killed_server_leaves_nothing_in_the_way(rmtool, folder):
    with serving(rmtool, "--size=1M", "--socket=disk.sock") as (process, _):
        server = child_of(process)
        process.kill()
    wait_until(lambda: not is_running(server))
    assert rmtool.on_host("vram stats --socket=disk.sock").status == 6
    with serving(rmtool, "--size=1M", "--socket=disk.sock") as (process, _):
        os.kill(child_of(process), signal.SIGKILL)
        assert process.wait(PATIENCE) == 1
        assert b"nbdkit died" in process.stderr.read()
    assert not (folder / "disk.sock").exists()


@pytest.mark.parametrize(
    ("options", "status", "phrase"),
    [
        ("--size=3T", 2, "more than the device's"),
        ("--device=9", 6, "rmtool vram devices"),
        ("--swap", 2, "give a size"),
        ("--listen=10809", 2, "127.0.0.1:10809"),
        ("--listen=127.0.0.1:0 --socket=a", 2, "not both"),
        (f"--socket={'x' * 200}", 2, "107 bytes"),
        ("--socket=notes.txt", 1, "in use"),
        ("--socket=no/such/folder", 6, "cannot listen"),
    ],
)
def test_serve_refuses_in_one_line(rmtool, folder, options, status, phrase):
    (folder / "notes.txt").write_text("mine")
    result = rmtool.on_host(f"vram serve {options}")
    (line,) = result.messages
    assert (result.status, phrase in line) == (status, True), line
    assert (folder / "notes.txt").read_text() == "mine"


def test_a_failure_that_only_nbdkit_finds_is_said_once(rmtool):
    line = "vram serve --backend=rm --swap --size=64M --socket=disk.sock"
    result = rmtool(line, machine="a100", faults=["vram-limit:mib=32"])
    (message,) = result.messages
    assert (result.status, "choose a smaller size" in message) == (1, True)


@pytest.mark.parametrize("options", [[], ["--swap"]])
def test_ctrl_c_ends_a_start_that_hangs(rmtool, folder, options):
    # Only nbdkit's trial of the device gets the file on which the OpenCL loader blocks.
    os.mkfifo(folder / "stuck.icd")
    wrapper = f'#!/bin/sh\nOCL_ICD_VENDORS={folder}/stuck.icd exec {program("nbdkit")} "$@"\n'
    (folder / "nbdkit").write_text(wrapper)
    (folder / "nbdkit").chmod(0o755)
    command = [rmtool.path, "vram", "serve", "--size=8M", "--socket=disk.sock", *options]
    environment = rmtool.environment | {"PATH": str(folder)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        try:
            wait_until((folder / "disk.sock").exists)
            (server,) = wait_until(lambda: children_of(process.pid))
            (trial,) = wait_until(lambda: children_of(server))
            process.send_signal(signal.SIGINT)
            assert (process.wait(PATIENCE), process.stdout.read()) == (0, b"")
        finally:
            process.kill()
    assert not (folder / "disk.sock").exists()
    wait_until(lambda: not is_running(server) and not is_running(trial))


def test_stats_knows_a_stranger(rmtool):
    stats = f"{rmtool.path} vram stats --socket=$unixsocket"
    command = ["nbdkit", "-U", "-", "memory", "1M", "--run", stats]
    assert subprocess.run(command, check=False).returncode == 3


def test_swap_is_guarded_or_says_why_not_and_stays_while_attached(rmtool, folder):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind(str(folder / "notify"))
        options = "--swap", "--size=8M", "--socket=disk.sock"
        with serving(rmtool, *options, NOTIFY_SOCKET=str(folder / "notify")) as (process, _):
            assert manager.recv(64, socket.MSG_DONTWAIT) == b"READY=1"
            server = Path(f"/proc/{child_of(process)}")
            errors, said = Lines(process.stderr.fileno()), ""
            with contextlib.closing(Client(folder / "disk.sock")) as client:
                process.terminate()
                while "not stopping" not in said:
                    said += errors.next() or pytest.fail(said)
                client.write(0, b"still here")
            is_exempt = (server / "oom_score_adj").read_text() == "-1000\n"
            assert is_exempt != ("OOM killer" in said)
            locked = int(re.search(r"VmLck:\s*(\d+)", (server / "status").read_text())[1])
            # Sanitizers make locking do nothing.
            if not rmtool.environment["LD_PRELOAD"]:
                assert bool(locked) != ("cannot lock" in said)
            wait_until(lambda: process.terminate() or process.poll() is not None)
            assert process.returncode == 0


def test_swap_outlives_a_killed_rmtool(rmtool, folder):
    with serving(rmtool, "--swap", "--size=8M", "--socket=disk.sock") as (process, _):
        server = child_of(process)
        try:
            with contextlib.closing(Client(folder / "disk.sock")) as client:
                client.write(0, b"only copy")
                process.kill()
                process.wait(PATIENCE)
                assert rmtool.on_host("vram stats --socket=disk.sock").status == 0
                assert client.read(0, 9) == b"only copy"
        finally:
            os.kill(server, signal.SIGKILL)


def swap_step(folder, step, failing="", swapping=True):
    """Runs it among stand-ins that only note their calls. Gives its status and those calls."""
    for name in "modprobe", "nbd-client", "mkswap", "swapon", "swapoff", "systemctl":
        script = f'#!/bin/sh\necho {name} "$1" >>{folder}/calls\n[ {name} != "{failing}" ]\n'
        (folder / name).write_text(script)
        (folder / name).chmod(0o755)
    (folder / "calls").write_text("")
    (folder / "swaps").write_text("/dev/nbd01 x\n" + "/dev/nbd0 partition\n" * swapping)
    settings = {"PATH": f"{folder}:/usr/bin:/bin", "RUNTIME_DIRECTORY": folder}
    settings["SWAPS_FILE"] = folder / "swaps"
    status = subprocess.run([SWAP / "rmtool-swap", step], env=settings, check=False).returncode
    return status, (folder / "calls").read_text().splitlines()


def test_swap_is_turned_off_before_the_disk_goes_or_the_disk_stays(folder):
    off, detach, ask = "swapoff /dev/nbd0", "nbd-client -d", "systemctl is-active"
    attach = ["modprobe nbd", "nbd-client -unix", "mkswap /dev/nbd0", "swapon --priority"]
    assert swap_step(folder, "attach") == (0, attach)
    assert swap_step(folder, "attach", "nbd-client") == (1, attach[:2])
    assert swap_step(folder, "attach", "swapon") == (1, [*attach, detach])
    assert swap_step(folder, "detach") == (0, [off, detach])
    assert swap_step(folder, "detach", swapping=False) == (0, [detach])
    assert swap_step(folder, "detach", "swapoff") == (1, [off])
    assert swap_step(folder, "sleep", "swapoff") == (1, [ask, off])
    assert swap_step(folder, "wake") == (0, [])
    assert swap_step(folder, "sleep") == (0, [ask, off, "systemctl stop"])
    assert swap_step(folder, "wake") == (0, ["systemctl start"])


def test_systemd_accepts_the_units(folder):
    units = [Path(shutil.copy(unit, folder)) for unit in SWAP.glob("*.service")]
    for unit in units:
        unit.write_text(re.sub(r"(?m)^(Exec\w+)=rmtool\S*", r"\1=true", unit.read_text()))
    command = [program("systemd-analyze"), "verify", *units]
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, "rmtool" in result.stderr) == (0, False), result.stderr
