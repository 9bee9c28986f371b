# SPDX-License-Identifier: MIT
"""Help, man pages and completions, as man and the three shells see them."""

import json
import os
import pty
import re
import select
import subprocess
from pathlib import Path

import pytest

from support.consumers import program
from support.paths import ROOT
from support.running import PATIENCE

BASH_COMPLETION = Path("/usr/share/bash-completion/bash_completion")
# What is typed after `rmtool`, and what Tab makes of its last word.
COMPLETIONS = {
    "resse": "resserve",
    "--vers": "--version",
    "gpu top": "topology",
    "gpu --he": "--help",
    "resserve reservation cr": "create",
    "nv2080 event wait --time": "--timeout",
    "health --chec": "--checks",
    "gpu info --format=prom": "--format=prometheus",
    "gpu info -d 0000:19:00.0 --format infl": "influx",
    "channel create -t comp": "compute",
    "sample power --fields=index,energy_c": "--fields=index,energy_counter_mj",
    "xid list --log=dme": "--log=dmesg.txt",
    "pushbuf asm -o out.bin dme": "dmesg.txt",
    "sim run --machine=lapt": "--machine=laptop",
    "sim run --machine=dme": "--machine=dmesg.txt",
    "sim run --fault=lost:gpu=1 -- rmtoo": "rmtool",
    "sim run -- rmtool xid exp": "explain",
    "smi --query-comp": "--query-compute-apps",
    "smi top": "topo",
    "smi topo --de": "--deadline",
    # These have nothing to offer.
    "gpu info -d dme": "dme",
    "gpu list dme": "dme",
    "gpu list --checks": "--checks",
    "gpu nothing --form": "--form",
    "smi topo --query-g": "--query-g",
    "hold": "hold",
}


@pytest.fixture(scope="module")
def made(build):
    return build / "src/programs/manual"


@pytest.fixture(scope="module")
def commands(made):
    return json.loads((made / "commands.json").read_text())["commands"]


def run(*command, **settings):
    return subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, **settings)


def test_every_command_has_help_with_an_example_of_itself(rmtool, commands):
    listed = re.findall(r"^  (\w\S*(?: \S+)*?)  ", rmtool.on_host("--help").out, re.M)
    assert sorted(listed) == sorted(command["name"] for command in commands)
    for command in commands:
        name, example = command["name"], command["example"]
        assert f"{example} ".startswith(f"rmtool {name} ")
        assert rmtool.on_host(f"{name} --help").out.endswith(f"\nExample:\n  {example}\n")
        assert command["noun_summary"] or " " not in name, name
        assert all(option["help"] for option in command["options"]), name


def test_man_renders_each_page_cleanly_with_every_option_and_field(made, commands):
    pages = sorted((made / "man1").iterdir())
    options = ["-mandoc", "-ww", "-Tutf8", "-rLL=78n", "-P-cbou"]
    shown = {page.stem: run(program("groff"), *options, page) for page in pages}
    assert {name: each.stderr for name, each in shown.items() if each.stderr} == {}
    index = run(program("lexgrog"), *pages).stdout
    assert re.findall(r': "(\S+) - \w', index) == list(shown)
    for command in commands + [each for parent in commands for each in parent["subcommands"]]:
        noun = command["name"].split()[0]
        text = shown[f"rmtool-{noun}"].stdout
        names = [f"--{option['name']}" for option in command["options"]]
        names += [field["name"] for field in command["fields"] if field["help"]]
        assert set(names) <= set(re.findall(r"^ +(?:-\w+, )?([-\w]+)", text, re.M))
        assert command["example"] in text
        assert f"rmtool-{noun}(1)" in shown["rmtool"].stdout


def test_the_plugins_page_has_the_plugins_parameters(build, made):
    plugin = build / "lib/nbdkit/plugins/nbdkit-rmvram-plugin.so"
    text = (
        (ROOT / "src/features/vram/plugin.c")
        .read_text()
        .partition(".config_help")[2]
        .split(",\n")[0]
    )
    if not plugin.exists():
        pytest.skip("needs the disk plugin")
    page = (made / "man1/nbdkit-rmvram-plugin.1").read_text().replace("\\-", "-")
    assert set(re.findall(r"^\\fB([-\w]+)\\fR=", page, re.M)) == set(
        re.findall(r'"\[?([-\w]+)=', text)
    )


@pytest.fixture
def desk(build, tmp_path):
    """Settings for a shell that finds rmtool, and one file."""
    (tmp_path / "dmesg.txt").touch()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/rmtool").symlink_to(build / "rmtool")
    path = f"{tmp_path}/bin:/usr/bin:/bin"
    return {"cwd": tmp_path, "env": {"PATH": path, "HOME": str(tmp_path), "TERM": "vt100"}}


def press_tab(shell, set_up, desk):
    """Types each line on a terminal, presses Tab, and has the shell say what the line became."""
    ours, theirs = pty.openpty()
    keys = "".join(f"rmtool {typed}\t\x01echo >>lines \n" for typed in COMPLETIONS)
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), theirs)
    screen = b""
    with subprocess.Popen(["setsid", "--ctty", "--wait", *shell], **streams, **desk) as process:
        os.close(theirs)
        os.write(ours, f"PS1='<'ready'>'; {set_up}\n".encode())
        try:
            # The terminal's own line editing would take keys that come before a prompt.
            for line in [*keys.splitlines(keepends=True), "exit\n"]:
                while b"<ready>" not in screen.rpartition(b"\n")[2]:
                    assert select.select([ours], [], [], PATIENCE)[0], screen
                    screen += os.read(ours, 1 << 16)
                lines = screen.count(b"\n")
                os.write(ours, line.encode())
                while screen.count(b"\n") == lines:
                    screen += os.read(ours, 1 << 16)
            assert process.wait(PATIENCE) == 0
        finally:
            os.close(ours)
    lines = (desk["cwd"] / "lines").read_text().splitlines()
    return [line.split()[-1].rstrip(",=") for line in lines]


def test_bash_completes(made, desk):
    if not BASH_COMPLETION.exists():
        pytest.skip("needs bash-completion")
    set_up = f". {BASH_COMPLETION}; . '{made}/rmtool'"
    assert press_tab(["bash", "--norc"], set_up, desk) == list(COMPLETIONS.values())
    assert run(program("shellcheck"), made / "rmtool").stdout == ""


def test_zsh_completes(made, desk):
    set_up = f"bindkey -e; fpath+=('{made}'); autoload compinit; compinit -u -D"
    assert press_tab([program("zsh"), "-f"], set_up, desk) == list(COMPLETIONS.values())


def test_fish_completes(made, desk):
    script = "source $argv[1]; for line in $argv[2..]; echo (complete -C $line | cut -f 1); end"
    lines = [f"rmtool {typed}" for typed in COMPLETIONS]
    result = run(program("fish"), "--no-config", "-c", script, made / "rmtool.fish", *lines, **desk)
    assert result.stderr == ""
    for (typed, wanted), offers in zip(
        COMPLETIONS.items(), result.stdout.splitlines(), strict=True
    ):
        # fish also offers words that only resemble what was typed.
        last = typed.split()[-1]
        fitting = [word for word in offers.split() if word.startswith(last)]
        assert fitting == ([] if wanted == last else [wanted]), typed
