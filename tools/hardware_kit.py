#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Pack the programs, their libraries, the source and one script, for a GPU host with no network."""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
SIZE_LIMIT = 40 << 20
SOURCE = ("CHANGELOG.md", "LICENSE", "Makefile", "README.md", "meson.build", "meson_options.txt")
SOURCE_FOLDERS = "abi bench deploy docs examples include sim src tests tools"
HEADERS = "expat*.h json-c libsmartcols z*.h CL libnbd.h nbdkit-*.h"
# The host has its own, which must match its loader and its compiler.
HOST_LIBRARY = re.compile(r"(ld-linux|lib(c|m|dl|rt|pthread|gcc_s|stdc\+\+)\.so)")


def is_program(path: Path) -> bool:
    if path.is_symlink() or not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def add_licence(library: Path, kit: Path) -> None:
    owner = subprocess.run(
        ["dpkg-query", "--search", f"*/{library.name}"], capture_output=True, text=True, check=False
    )
    package = owner.stdout.split(":")[0]
    notice = Path("/usr/share/doc", package, "copyright")
    if notice.is_file():
        (kit / "licences").mkdir(exist_ok=True)
        shutil.copy(notice, kit / "licences" / package)


def add_disk_tools(build: Path, kit: Path) -> None:
    """Without them the kit still runs, and says that it skips the disk."""
    bench, nbdkit = build / "bench/rmtool-bench-nbd", shutil.which("nbdkit")
    if not bench.exists() or not nbdkit:
        print("nbdkit or its headers are missing, so this kit will not test the disk")
        return
    settings = subprocess.check_output([nbdkit, "--dump-config"], text=True)
    plugins = Path(re.findall(r"^plugindir=(.*)", settings, re.MULTILINE)[0])
    for program in bench, Path(nbdkit):
        shutil.copy(program, kit / "bin")
    shutil.copy(plugins / "nbdkit-memory-plugin.so", kit / "lib")
    add_licence(Path(nbdkit), kit)
    # The plugin loads it by name, so ldd would not find it.
    for loader in plugins.parent.parent.glob("libOpenCL.so.1"):
        shutil.copy(loader, kit / "lib")
        add_licence(loader, kit)


def add_libraries(kit: Path) -> None:
    programs = [path for path in kit.rglob("*") if is_program(path)]
    listing = subprocess.check_output(["ldd", *programs], text=True)
    for name, path in sorted(set(re.findall(r"(\S+) => (/\S+)", listing))):
        if HOST_LIBRARY.match(name) or (kit / "lib" / name).exists():
            continue
        shutil.copy(path, kit / "lib" / name)
        (kit / "lib" / f"{name.split('.so')[0]}.so").symlink_to(name)
        add_licence(Path(path), kit)


def strip_simulator(kit: Path) -> None:
    """Its debugging data is large, and of no use on a real GPU."""
    helpers = kit / "libexec/rmtool"
    programs = filter(is_program, [helpers / "rmtool-sim", *helpers.glob("stand-ins/*")])
    subprocess.run(["strip", "--strip-debug", *programs], check=True)


def copy(source: Path, target: Path) -> None:
    if source.is_dir():
        shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
    else:
        shutil.copy(source, target)


def add_source(kit: Path) -> None:
    (kit / "source").mkdir()
    for name in (*SOURCE, *SOURCE_FOLDERS.split()):
        copy(ROOT / name, kit / "source" / name)
    for pattern in HEADERS.split():
        for header in Path("/usr/include").glob(pattern):
            copy(header, kit / "include" / header.name)


def without_owner(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, required=True)
    parser.add_argument("--output", type=Path, required=True)
    args = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        kit = Path(folder) / "rmtool-kit"
        subprocess.run(
            ["meson", "install", "--quiet", "--no-rebuild", "-C", args.build],
            env=os.environ | {"DESTDIR": str(kit)},
            check=True,
        )
        shutil.copy(args.build / "bench/rmtool-bench", kit / "bin")
        shutil.copy(ROOT / "deploy/hardware-kit.sh", kit / "run.sh")
        strip_simulator(kit)
        add_disk_tools(args.build, kit)
        add_libraries(kit)
        add_source(kit)
        with tarfile.open(args.output, "w:gz", compresslevel=6) as archive:
            archive.add(kit, kit.name, filter=without_owner)
    size = args.output.stat().st_size
    if size >= SIZE_LIMIT:
        sys.exit(f"{args.output} has {size} bytes; the limit is {SIZE_LIMIT}")
    print(f"{args.output}: {size / (1 << 20):.1f} MiB. Unpack it, and run rmtool-kit/run.sh")


if __name__ == "__main__":
    main()
