# SPDX-License-Identifier: MIT
"""Meson's options require or drop each optional part."""

import json
import os
import re
import subprocess
from pathlib import Path

import pytest

from support.consumers import program
from support.paths import ROOT

PARTS = {
    "top": "libexec/rmtool/rmtool-top",
    "policy": "libexec/rmtool/rmtool-policy.so",
    "server": "libexec/rmtool/rmtool-serve",
    "push": "libexec/rmtool/rmtool-push.so",
    "grpc": "libexec/rmtool/rmtool-grpc.so",
    "fleet": "libexec/rmtool/rmtool-fleet.so",
    "disk": "lib/nbdkit/plugins/nbdkit-rmvram-plugin.so",
    "simulator": "libexec/rmtool/rmtool-sim",
    "manuals": "share/man/man1",
}


def configure(folder, *options, **environment):
    command = [program("meson"), "setup", "--prefix=/p", "--libdir=lib", *options, folder, ROOT]
    return subprocess.run(command, env=os.environ | environment, text=True, capture_output=True)


def installed_parts(folder):
    files = json.loads((folder / "meson-info/intro-installed.json").read_text()).values()
    return {name for name, file in PARTS.items() if Path("/p", file) in map(Path, files)}


def test_each_option_is_documented_and_named_by_its_missing_part():
    options = re.findall(r"^option\('(\w+)'", (ROOT / "meson_options.txt").read_text(), re.M)
    assert options == list(PARTS)
    manual = (ROOT / "docs/installing.md").read_text()
    assert all(f"\n| `{name}` |" in manual for name in options)
    advised = re.findall(r', "(\w+)" },', (ROOT / "src/lib/base/parts.c").read_text())
    assert set(advised) == set(options) - {"manuals"}


@pytest.mark.parametrize(
    "wanted", [[], ["top", "server", "grpc", "simulator"], ["policy", "server", "push", "disk"]]
)
def test_only_the_enabled_parts_are_installed(build, tmp_path, wanted):
    if not all((build / PARTS[name]).exists() for name in wanted):
        pytest.skip("this machine lacks some headers")
    enabled = [f"-D{name}=enabled" for name in wanted]
    result = configure(tmp_path, "-Dauto_features=disabled", *enabled)
    assert result.returncode == 0, result.stdout
    assert installed_parts(tmp_path) == set(wanted)


def test_missing_headers_drop_a_part_unless_it_is_required(tmp_path):
    hidden = {"PKG_CONFIG_LIBDIR": str(tmp_path), "PKG_CONFIG_PATH": ""}
    assert configure(tmp_path / "auto", **hidden).returncode == 0
    assert not installed_parts(tmp_path / "auto") & {"top", "server", "push", "grpc", "fleet"}
    refused = configure(tmp_path / "required", "-Dfleet=enabled", **hidden)
    assert refused.returncode != 0
    assert re.search("ERROR.*libcurl", refused.stdout)


def test_a_module_of_the_server_cannot_be_required_without_it(tmp_path):
    refused = configure(tmp_path, "-Dserver=disabled", "-Dgrpc=enabled")
    assert refused.returncode != 0
    assert "grpc cannot be enabled: it needs the server" in refused.stdout
