# SPDX-License-Identifier: MIT
"""The source archive, and how debian/ shares the installed files out.

`./dev test release` builds and installs the real packages.
"""

import os
import re
import shutil
import subprocess
import sys
import tarfile
from fnmatch import fnmatch
from pathlib import Path

import pytest

from support.consumers import program
from support.installed import ROOT, files_below, output
from support.receiver import Receiver

DEBIAN = ROOT / "debian"
NETWORK = re.compile("curl|microhttpd|nghttp2|gnutls|ssl|nbd")
SERVE = "serve --listen=127.0.0.1:0"


def as_debian_installs(name):
    return "usr/" + re.sub("^lib/(?!systemd)", "lib/TRIPLET/", name)


def claims(listing, name):
    lines = [line for line in listing.read_text().splitlines() if not line.startswith("#")]
    places = [as_debian_installs(name), *map(str, Path(as_debian_installs(name)).parents)]
    return any(fnmatch(place, line.split()[0]) for line in lines for place in places)


@pytest.fixture(scope="module")
def packages(tree):
    if not (tree / "libexec/rmtool/rmtool-grpc.so").exists():
        pytest.skip("this build lacks some parts")
    return {
        listing.stem: {name for name in files_below(tree) if claims(listing, name)}
        for listing in DEBIAN.glob("*.install")
    }


def test_each_installed_file_is_in_one_package(tree, packages):
    assert set(packages) == set(re.findall(r"Package: (.*)", (DEBIAN / "control").read_text()))
    units = [f"lib/systemd/system/{link.resolve().name}" for link in DEBIAN.glob("*.service")]
    packed = [name for names in packages.values() for name in names]
    assert sorted(packed + units) == sorted(files_below(tree)), "see debian/*.install"


def test_only_the_server_links_a_network_library(tree, packages):
    linking = set()
    for package, names in packages.items():
        for path in (tree / name for name in names):
            if path.read_bytes().startswith(b"\x7fELF"):
                section = output(program("readelf"), "--dynamic", path)
                if NETWORK.search(" ".join(re.findall(r"NEEDED.*\[(.*)\]", section))):
                    linking.add(package)
    assert linking == {"rmtool-server"}


@pytest.mark.parametrize(
    ("line", "part"),
    [
        ("sim list", "rmtool-sim"),
        ("sim run -- true", "rmtool-sim"),
        (SERVE, "rmtool-serve"),
        (f"{SERVE} --grpc=127.0.0.1:0", "rmtool-grpc.so"),
        (f"{SERVE} --otlp=URL", "rmtool-push.so"),
        ("fleet status --prometheus=URL", "rmtool-fleet.so"),
        ("policy check absent.ini", "rmtool-policy.so"),
        ("record -o a.rmrec -- true", "rmtool-record"),
        ("vram serve --backend=rm --size=1M --socket=disk.sock", "nbdkit-rmvram-plugin.so"),
    ],
)
def test_a_command_names_the_package_of_its_missing_part(tree, packages, tmp_path, line, part):
    ((package, name),) = [(p, n) for p in packages for n in packages[p] if n.endswith(f"/{part}")]
    partial = shutil.copytree(tree, tmp_path / "partial", copy_function=os.link)
    (partial / name).unlink()
    no_gpu = [tree / "bin/rmtool", "sim", "run", "--machine=t4", "--fault=no-driver", "--"]
    run = [] if package == "rmtool-sim" else no_gpu
    with Receiver() as receiver:
        command = [*run, partial / "bin/rmtool", *line.replace("URL", receiver.url).split()]
        result = subprocess.run(command, cwd=tmp_path, text=True, capture_output=True, timeout=60)
    assert result.returncode == 3, result.stderr
    assert f"{part} is missing; install the package {package}," in result.stderr


def test_the_packages_have_the_programs_version_and_symbols(rmtool):
    name, version = rmtool.on_host("--version").out.split()
    assert (DEBIAN / "changelog").read_text().startswith(f"{name} ({version}) ")
    nodes = re.findall(r"^RMTOOL_\S+", (ROOT / "src/lib/api/exports.map").read_text(), re.M)
    assert re.findall(r"RMTOOL_\S+", (DEBIAN / "librmtool1.symbols").read_text()) == nodes


def files_read_by(build):
    """Those in the project that Ninja knows of: sources, headers, data and Meson's own."""
    words = (build / "build.ninja").read_text().split()
    words += output(program("ninja"), "-C", build, "-t", "deps").split()
    paths = {(build / word).resolve() for word in set(words) if word.startswith(("../", "/"))}
    return {
        str(path.relative_to(ROOT))
        for path in paths
        if path.is_relative_to(ROOT) and path.is_file() and not path.is_relative_to(build)
    }


def test_the_archive_is_complete_and_packs_itself_again_without_git(build, tmp_path):
    output("make", "-C", ROOT, "dist", f"DIST={tmp_path}")
    (archive,) = tmp_path.iterdir()
    top = archive.name.removesuffix(".tar.gz")
    with tarfile.open(archive) as entries:
        names = {str(Path(name).relative_to(top)) for name in entries.getnames()}
    needed = files_read_by(build)
    assert {"meson.build", "include/rmtool.h", "abi/580.142.json"} <= needed
    needed |= {"CONTRIBUTING.md", "SECURITY.md", ".editorconfig"}
    assert needed - names == set(), "git add them"

    output("tar", "-C", tmp_path, "-xf", archive)
    for litter in "build/rmtool", "tools/__pycache__/check.pyc":
        (tmp_path / top / litter).parent.mkdir()
        (tmp_path / top / litter).touch()
    again = tmp_path / "again" / archive.name
    output(sys.executable, tmp_path / top / "tools/source_archive.py", again, PATH="")
    assert again.read_bytes() == archive.read_bytes()
