# SPDX-License-Identifier: MIT
"""An installed tree works wherever it is moved, and a program can be built against it."""

import re
from pathlib import Path

import pytest

from support.consumers import program
from support.installed import ROOT, files_below, install, output


def test_destdir_stages_the_same_files(build, tree, tmp_path):
    install(build, f"DESTDIR={tmp_path}", "PREFIX=/opt/rmtool")
    files = files_below(tree)
    assert files_below(tmp_path) == {f"opt/rmtool/{name}" for name in files}
    assert {
        "bin/rmtool",
        "include/rmtool.h",
        "lib/librmtool.so.1",
        "lib/pkgconfig/rmtool.pc",
    } <= files


def test_the_moved_command_finds_its_simulator(tree, tmp_path):
    link = tmp_path / "rmtool"
    link.symlink_to(tree / "bin/rmtool")
    line = "sample power -d 0 --count=1 --fields=energy_counter_mj --format=csv"
    assert re.search(r"Z,\d+\n", output(link, "sim", "run", "--", link, *line.split()))


def test_nothing_points_into_the_build_or_needs_nvidias_libraries(build, tree):
    for name in files_below(tree):
        if (tree / name).read_bytes().startswith(b"\x7fELF"):
            section = output(program("readelf"), "--dynamic", tree / name)
            assert str(build) not in section
            # The simulator's stand-ins for CUPTI and NVENC need its stand-in for libcuda.
            is_stand_in = re.search("SONAME.*(libcupti|libnvidia-encode)", section)
            assert is_stand_in or not re.search("NEEDED.*(nvidia|cuda)", section)


def test_the_library_exports_the_headers_functions_and_no_more(tree):
    header = re.sub(r"/\*.*?\*/", "", (tree / "include/rmtool.h").read_text(), flags=re.S)
    listing = output(program("nm"), "--dynamic", "--defined-only", tree / "lib/librmtool.so")
    exported = set(re.findall(r" [^A] (\S+)", listing))
    assert all("@RMTOOL_" in name for name in exported)
    inline = set(re.findall(r"static __inline__[^(]*(rmt_\w+)\(", header))
    declared = set(re.findall(r"(rmt_\w+)\(", header)) - inline
    assert {name.split("@")[0] for name in exported} == declared


@pytest.mark.as_shipped
def test_the_library_never_prints_exits_or_forks(tree):
    listing = output(program("nm"), "--dynamic", "--undefined-only", tree / "lib/librmtool.so")
    used = set(re.findall(r"U (\w+)", listing))
    assert "dlopen" in used
    assert not used & {"stdout", "stderr", "printf", "puts", "perror", "exit", "_exit", "fork"}


@pytest.mark.parametrize("standard", ["c99", "c17"])
def test_the_header_stands_alone(tree, standard):
    strict = ["-Wall", "-Wextra", "-pedantic", "-Werror", f"-std={standard}"]
    assert output(program("cc"), *strict, "-fsyntax-only", tree / "include/rmtool.h") == ""


def pkg_config(tree, *options):
    search = {"PKG_CONFIG_PATH": str(tree / "lib/pkgconfig")}
    return output(program("pkg-config"), *options, "rmtool", **search)


def build_against(tree, source, folder):
    flags = pkg_config(tree, "--cflags", "--libs").split()
    if "libasan" in output(program("readelf"), "--dynamic", tree / "lib/librmtool.so"):
        flags.append("-fsanitize=address,undefined")
    built = folder / Path(source).stem
    output(program("cc"), ROOT / source, "-o", built, *flags, f"-Wl,-rpath,{tree}/lib")
    return built


def test_the_moved_command_and_library_find_the_table_of_controls(tree, tmp_path):
    run = [tree / "bin/rmtool", "sim", "run", "--machine=a100", "--"]
    call = ["nv2080", "method", "call", "-m", "GPU_GET_NAME_STRING"]
    assert "A100" in output(*run, tree / "bin/rmtool", *call)
    probe = build_against(tree, "tests/programs/drive_probe.c", tmp_path)
    assert "A100" in output(*run, probe, "controls")


def test_the_copy_example_copies_or_says_why_not(tree, tmp_path):
    copy = build_against(tree, "examples/copy.c", tmp_path)
    run = [tree / "bin/rmtool", "sim", "run"]
    for machine in "a100", "gb10":
        assert output(*run, f"--machine={machine}", "--", copy).strip() == "copied by the GPU"
    refused = output(*run, "--machine=a100-mig", "--", "sh", "-c", f"! {copy} 2>&1")
    assert refused.startswith("MIG is on")


def test_the_example_builds_with_pkg_config_and_runs(tree, tmp_path):
    assert output(tree / "bin/rmtool", "--version") == f"rmtool {pkg_config(tree, '--modversion')}"
    watch = build_against(tree, "examples/watch.c", tmp_path)

    run = [tree / "bin/rmtool", "sim", "run"]
    lines = re.findall(r"GPU (\d) ok power_mw=\d+ temperature_c=\d+\n", output(*run, "--", watch))
    assert lines == list("01234567") * 3
    assert output(*run, "--fault=no-driver", "--", watch).startswith("no readings: ")
