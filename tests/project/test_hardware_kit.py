# SPDX-License-Identifier: MIT
"""The kit, unpacked in a root that has a shell and its tools but none of our libraries."""

import json
import os
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import pytest

from support.paths import ROOT

RUNTIME = "libm.so.6 libgcc_s.so.1 libstdc++.so.6"
# SIOCSIFFLAGS with IFF_UP, since a new network namespace has even loopback down.
LOOPBACK_UP = """import fcntl, socket, struct
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH22x", b"lo", 1))"""
TOOLS = "bash sh cat cut dirname grep gzip ls mkdir mktemp mv rm sleep sort stat tail tar tee uname"

pytestmark = pytest.mark.as_shipped

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def archive(build, tmp_path_factory):
    if b"libasan" in subprocess.check_output(["ldd", build / "rmtool"]):
        pytest.skip("kits are not made from sanitized builds")
    path = tmp_path_factory.mktemp("kit") / "kit.tar.gz"
    tool = ROOT / "tools/hardware_kit.py"
    subprocess.run([sys.executable, tool, f"--build={build}", f"--output={path}"], check=True)
    return path


def unpack(archive, folder):
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder / "rmtool-kit"


def results_in(folder):
    path = folder / "rmtool-results.tar.gz"
    assert path.stat().st_size < 16 << 20
    with tarfile.open(path) as results:
        files = [member for member in results if member.isfile()]
        return {Path(file.name).name: results.extractfile(file).read().decode() for file in files}


def outcomes(results):
    return dict(re.findall(r"^(\S+) +\d+ s  (.*)$", results["summary.txt"], re.MULTILINE))


def make_root(root):
    programs = [shutil.which(name) for name in TOOLS.split()]
    libraries = re.findall(r"(/\S+) \(0x", subprocess.check_output(["ldd", *programs], text=True))
    # The rest of glibc and the compiler's runtime, which no tool above happens to use.
    glibc = next(Path(path) for path in libraries if "libc.so" in path)
    libraries += [str(glibc.with_name(name)) for name in RUNTIME.split()]
    for folder in "bin", "dev", "proc", "sys", "tmp", "out":
        (root / folder).mkdir()
    for program in programs:
        shutil.copy(program, root / "bin")
    for library in set(libraries):
        assert not re.search("smartcols|json-c|expat|libz", library)
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])


def test_the_kit_runs_to_its_end_in_a_clean_root(archive, tmp_path):
    unshare = ["unshare", "--map-root-user", "--mount", "--net"]
    if subprocess.run([*unshare, "true"], check=False).returncode:
        pytest.skip("needs a mount namespace")
    assert archive.stat().st_size < 40 << 20
    make_root(tmp_path)
    unpack(archive, tmp_path)
    script = """
        "$1" -c "$2" || exit
        for folder in dev proc sys; do mount --rbind /$folder "$0/$folder" || exit; done
        chroot=$(PATH=$PATH:/usr/sbin:/sbin command -v chroot)
        exec env -i PATH=/bin "$chroot" "$0" /rmtool-kit/run.sh --simulated /out
    """
    command = [*unshare, "sh", "-c", script, tmp_path, sys.executable, LOOPBACK_UP]
    subprocess.run(command, check=True, timeout=480)

    results = results_in(tmp_path / "out")
    steps = outcomes(results)
    assert len(steps) >= 20
    assert {name: result for name, result in steps.items() if result != "exit 0"} == {}
    assert len(json.loads(results["gpu-info.out"])["rows"]) == 8
    assert results["sample-all.rmrec"].startswith('{"recording":"rmtool"')
    assert '"restore"' in results["suspend-resume.out"]
    assert "cudasw_launch_ns_ratio" in results["bench-tracing.out"]
    assert "ratio_without_pcie" in results["bench-steady.out"]
    assert results["metrics.out"].count("\nrmtool_gpu_up{") == 8
    assert "memory_kib" in results["bench-serve.out"]
    if shutil.which("nbdkit"):
        assert "write_1024k_qd4_x4" in results["disk-rm.out"]
    assert not any((tmp_path / "tmp").iterdir())


def test_steps_that_hang_are_cut_off_and_the_results_still_come(archive, rmtool, tmp_path):
    kit = unpack(archive, tmp_path)
    script = f"RMTOOL_KIT_SECONDS=2 {kit}/run.sh {tmp_path}"
    assert rmtool.shell(script, faults=["slow-start:ms=60000"]).status == 0
    steps = outcomes(results_in(tmp_path))
    assert steps["cold-start"].startswith("stopped after")
    assert steps["bench-steady"] == "skipped: out of time"


def test_without_a_driver_the_results_say_so(archive, rmtool, tmp_path):
    kit = unpack(archive, tmp_path)
    assert rmtool.program([kit / "run.sh", tmp_path], faults=["no-driver"]).status == 0
    results = results_in(tmp_path)
    assert outcomes(results)["gpu-list"] == "exit 9"
    assert "no NVIDIA driver" in results["gpu-list.err"]


def test_its_source_is_whole_and_needs_no_pkg_config(archive, tmp_path):
    kit = unpack(archive, tmp_path)
    environment = os.environ | {"PKG_CONFIG": "false", "CFLAGS": "-O0 -g0"}
    subprocess.run(
        [kit / "run.sh", "--build"], env=environment, check=True, stdout=subprocess.DEVNULL
    )
    version = subprocess.check_output([kit / "build/rmtool", "--version"], text=True)
    assert version.startswith("rmtool ")
