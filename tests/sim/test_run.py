# SPDX-License-Identifier: MIT
"""The simulator's command line, what a run shows its command, and what it leaves behind."""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

NOBODY = 65534


@pytest.fixture
def scratch():
    """A short path, which a run accepts as TMPDIR."""
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        yield Path(folder)


@pytest.fixture
def program(build):
    return build / "sim/rmtool-sim"


@pytest.fixture
def sim(program, scratch):
    def run(*words, **options):
        environment = os.environ | {"TMPDIR": str(scratch), "SIM": str(program), "LC_ALL": "C"}
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
        result = subprocess.run(
            [program, *words], env=environment, text=True, timeout=60, **options
        )
        assert list(scratch.iterdir()) == []
        return result

    return run


@pytest.fixture
def shell(sim):
    def run(script, *options):
        result = sim("run", *options, "--", "sh", "-ec", script)
        assert (result.returncode, result.stderr) == (0, "")
        return result.stdout.splitlines()

    return run


def test_list_describes_machines_that_run(sim, shell):
    rows = [line.split("\t") for line in sim("list").stdout.splitlines()]
    assert {"h100-x8", "a100-mig", "rtx4090", "laptop", "gb10", "container"} <= {r[0] for r in rows}
    for name, count, driver, description in rows:
        if name == "gvisor":  # It has neither file.
            continue
        script = "ls /proc/driver/nvidia/gpus | wc -l; cat /sys/module/nvidia/version"
        assert shell(script, "--machine", name) == [count, driver]
        assert description


@pytest.mark.parametrize(
    ("command", "status"),
    [(["sh", "-c", "exit 7"], 7), (["sh", "-c", "kill $$"], 143), (["/none"], 127), (["/"], 126)],
)
def test_run_returns_the_status_of_its_command(sim, command, status):
    assert sim("run", *command).returncode == status


@pytest.mark.parametrize(
    ("words", "status", "message"),
    [
        ([], 2, "name a command"),
        (["lsit"], 2, "did you mean 'list'"),
        (["list", "a\nb"], 2, "unknown argument"),
        (["run"], 2, "no command"),
        (["run", "--machine"], 2, "needs a value"),
        (["run", "--driver", "--"], 2, "needs a value"),
        (["run", "--stats=", "--"], 2, "needs a value"),
        (["run", "--admin=1", "--"], 2, "takes no value"),
        (["run", "--machin=gb10", "--"], 2, "did you mean '--machine'"),
        (["run", "--machine=h100x8", "--"], 2, "did you mean 'h100-x8'"),
        (["run", "--machine=/none.xml", "--"], 6, "/none.xml"),
        (["run", "--driver=new", "--"], 2, "not a driver version"),
        (["run", "--fault=lost:gpu=8", "--"], 2, "from 0 to 7"),
        (["run", *["--fault=eperm"] * 257, "--"], 2, "at most 256"),
        (["run", "--stats=/none/stats.json", "--"], 6, "cannot create"),
        (["fault"], 2, "name a fault"),
    ],
)
def test_bad_input_gets_one_line_and_touches_nothing(sim, tmp_path, words, status, message):
    if words[-1:] == ["--"]:
        words = ["run", "--stats=stats.json", *words[1:], "touch", "ran"]
    result = sim(*words, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (status, "")
    assert message in result.stderr
    assert result.stderr.count("\n") == 1
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("words", [["fault", "clear"], ["stats"]])
def test_commands_that_need_a_run(sim, words):
    result = sim(*words)
    assert result.returncode != 0
    assert "sim run" in result.stderr


def test_runs_do_not_nest(sim, program):
    result = sim("run", program, "run", "true")
    assert result.returncode == 3
    assert "inside another" in result.stderr


def test_failed_writes_fail(sim):
    with open("/dev/full", "w") as full:
        assert sim("list", stdout=full).returncode == 1
    assert sim("run", "--stats=/dev/full", "true").returncode == 1


def test_run_has_its_own_directories(shell, scratch):
    script = 'cat /proc/rmtool-sim; echo "$LD_LIBRARY_PATH"; stat -c "%n %a" "$XDG_RUNTIME_DIR"'
    run_dir, libraries, runtime = shell(script)
    assert Path(run_dir).parent == scratch
    assert libraries.split(":")[0] == f"{run_dir}/lib"
    assert runtime == f"{run_dir}/run 700"


def test_nodes_look_like_devices(shell):
    script = """
        echo /dev/nvidia*
        stat -c '%F %t:%T %a' /dev/nvidia5 /dev/../dev/nvidiactl
        exec 3</dev/nvidia5
        readlink /proc/self/fd/3
        cd /dev; test -c nvidiactl; test ! -e nvidia0
    """
    assert shell(script, "--machine=container") == [
        "/dev/nvidia-caps /dev/nvidia-uvm /dev/nvidia5 /dev/nvidiactl",
        "character special file c3:5 666",
        "character special file c3:ff 666",
        "/dev/nvidia5",
    ]


def test_host_tree_follows_links_and_is_read_only(shell):
    script = """
        gpu=/sys/bus/pci/devices/$(ls /proc/driver/nvidia/gpus)
        cat "$(realpath $gpu)/vendor"
        find /sys/bus/pci/devices/ -type l -name "${gpu##*/}" | wc -l
        (echo 1 >$gpu/vendor) 2>/dev/null || echo refused
    """
    assert shell(script, "--machine=rtx4090") == ["0x10de", "1", "refused"]


def test_kernel_log_gives_one_record_a_read_and_seeks(sim):
    script = """if True:
        import os, select
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        os.lseek(log, 0, os.SEEK_END)
        assert not select.select([log], [], [], 0)[0]
        os.system("$SIM fault xid:gpu=1,code=48")
        select.select([log], [], [])
        os.write(1, os.read(log, 8192) + os.read(log, 8192))
        os.lseek(log, 0, os.SEEK_SET)
        os.write(1, os.read(log, 8192) + os.read(log, 8192))
    """
    result = sim("run", "--fault=xid:gpu=0,code=31", sys.executable, "-c", script)
    lines = result.stdout.splitlines()
    assert all("NVRM: GPU at PCI:" in line for line in lines[::2])
    assert [line.split("): ")[1][:2] for line in lines[1::2]] == ["48", "31"]


@pytest.mark.parametrize("mode", ["O_WRONLY", "O_RDWR"])
def test_kernel_log_keeps_each_line_whose_writer_closes_at_once(sim, mode):
    """The idle writers keep the supervisor busy while a line is written and its file closed."""
    script = f"""if True:
        import os
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        idle = [os.open("/dev/kmsg", os.O_WRONLY) for _ in range(100)]
        for number in range(300):
            writer = os.open("/dev/kmsg", os.{mode})
            os.write(writer, b"%d\\n" % number)
            os.close(writer)
            os.write(1, os.read(log, 8192))
    """
    lines = sim("run", "--admin", sys.executable, "-c", script).stdout.splitlines()
    assert [int(line.split(";")[1]) for line in lines] == list(range(300))


def test_kernel_log_has_a_written_line_before_the_next_call(sim):
    """Each open file gets ten lines, which is what Linux takes in one burst."""
    script = """if True:
        import os
        log = os.open("/dev/kmsg", os.O_RDONLY | os.O_NONBLOCK)
        writers = [os.open("/dev/kmsg", os.O_WRONLY) for _ in range(20)]
        for writer in writers * 5:
            os.write(writer, b"before the end\\n")
            os.lseek(log, 0, os.SEEK_END)
            os.write(writer, b"after the end\\n")
            os.write(1, os.read(log, 8192))
    """
    lines = sim("run", "--admin", sys.executable, "-c", script).stdout.splitlines()
    assert [line.split(";")[1] for line in lines] == ["after the end"] * 100


def test_stats_live_and_final(shell, tmp_path):
    script = f"""
        : </dev/nvidia0
        $SIM stats
        : </dev/nvidia1
        {sys.executable} -c 'import ctypes; ctypes.CDLL("libnvidia-ml.so.1").nvmlInit_v2()'
    """
    [line] = shell(script, "--stats", tmp_path / "stats.json")
    live, final = json.loads(line), json.loads((tmp_path / "stats.json").read_text())
    assert [live[key] for key in ("ioctls", "gpu_opens", "nvml_calls")] == [0, 1, 0]
    assert final["gpu_opens"] >= 2
    assert (final["nvml_inits"], final["objects_left"]) == (1, 0)


def test_no_process_outlives_a_run(shell):
    script = """
        (setsid sleep 600 & echo $!)
        cat /dev/nvidia0 & echo $!
        sh -c 'trap "" TERM; sleep 600 & echo $!; exec >&-; wait' | head -1 &
        sleep 0.3
    """
    pids = shell(script, "--machine=rtx4090", "--fault=hang:gpu=0")
    assert len(pids) >= 2
    assert [pid for pid in pids if Path("/proc", pid).exists()] == []


def test_signal_reaches_the_command_and_the_run_cleans_up(program, scratch):
    command = [program, "run", "sh", "-c", "echo ready; exec sleep 600"]
    environment = os.environ | {"TMPDIR": str(scratch)}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.terminate()
        assert process.wait(60) == 128 + signal.SIGTERM
    assert list(scratch.iterdir()) == []


def test_moved_copy_runs_without_privilege(program, scratch):
    shutil.copy(program, scratch)
    (scratch / "stand-ins").mkdir()
    shutil.copy(program.parent / "stand-ins/libnvidia-ml.so.1", scratch / "stand-ins")
    for library in (program.parent / "stand-ins").glob("nvml-before-*.so"):
        shutil.copy(library, scratch / "stand-ins")
    scratch.chmod(0o755)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.getuid() == 0 else {}
    script = ": </dev/nvidia0; ls /dev | grep -c nvidia; ls ${LD_LIBRARY_PATH%%:*} | grep -c ml"
    command = [scratch / program.name, "run", "sh", "-ec", script]
    result = subprocess.run(command, env={"PATH": os.defpath}, capture_output=True, **user)
    assert (result.stdout, result.stderr) == (b"11\n3\n", b"")


@pytest.mark.parametrize("sanitizer", ["address", "thread"])
def test_sanitized_client(sim, tmp_path, sanitizer):
    source = '#include <fcntl.h>\nint main(void) { return open("/dev/nvidia0", O_RDWR) < 0; }'
    client = tmp_path / "client"
    compiler = ["cc", f"-fsanitize={sanitizer}", "-o", client, "-xc", "-"]
    subprocess.run(compiler, input=source, text=True, check=True)
    # Older sanitizers cannot cope with the address randomisation of newer kernels.
    result = sim("run", "setarch", "-R", client)
    assert (result.returncode, result.stderr) == (0, "")
