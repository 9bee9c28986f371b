# SPDX-License-Identifier: MIT
"""The lint check that holds the structure of src/, tried on a small tree."""

import subprocess
import sys

import pytest

from support.paths import ROOT

SOUND = {
    "src/meson.build": "subdir('lib')\nsubdir('command')\n",
    "src/lib/meson.build": "subdir('base')\nif true\n  subdir('gpu')\nendif\n# subdir('old')\n",
    "src/command/meson.build": "",
    "src/lib/base/text.h": '#include "rmtool.h"\nstruct text {\n};\n',
    "src/lib/gpu/chip.c": '#include "lib/base/text.h"\n#include "lib/gpu/deep/chip.h"\n',
    "src/lib/gpu/deep/chip.h": '#include "lib/gpu/other.h"\n',
    "src/lib/gpu/harmless.c": """
        /* It does not fork(), and struct text { is elsewhere. */
        struct text copy = { '"', "stderr" };
        fprintf(file, "system(%d)", snprintf(line, 1, ""));
        tap->write(2); hooks->fork();
    """,
    "src/command/table.c": '#include "lib/gpu/deep/chip.h"\nfork(); printf("a");\n',
    "sim/main.c": '#include "lib/base/text.h"\n#include "sim/rm/core/call.h"\n',
    "sim/meson.build": "subdir('machine')\nsubdir('rm')\nexecutable('sim')\n",
    "sim/machine/meson.build": "static_library('machine')\nsubdir('host')\n",
    "sim/machine/host/meson.build": "static_library('host')\n",
    "sim/machine/host/tree.c": '#include "sim/machine/gpu.h"\n',
    "sim/rm/meson.build": "subdir('core')\nstatic_library('rm')\n",
    "sim/rm/core/meson.build": "static_library('core')\n",
    **{f"sim/rm/{number}.c": "" for number in range(40)},
}


def findings(folder, files):
    for name, text in (SOUND | files).items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    command = [sys.executable, ROOT / "tools/check_layers.py", folder]
    result = subprocess.run(command, text=True, capture_output=True)
    assert (result.returncode, result.stderr) == (1 if result.stdout else 0, "")
    return result.stdout.splitlines()


def test_a_sound_tree_passes(tmp_path):
    assert findings(tmp_path, {}) == []


@pytest.mark.parametrize(
    ("name", "text", "finding"),
    [
        ("src/lib/gpu/a.c", '\n#include "command/table.h"', "a.c:2: lib/gpu may include only"),
        ("src/lib/base/a.c", '#include "lib/gpu/deep/chip.h"', "lib/base may include only"),
        ("src/lib/base/a.c", '#include "text.h"', "not text.h"),
        ("src/lib/base/a.c", '#include "../gpu/chip.h"', "not ../gpu/chip.h"),
        ("src/command/a.c", '#include "sim/run.h"', "not sim/run.h"),
        ("src/lib/old/a.c", "", "no subdir() gives its folder a place"),
        ("sim/a.c", '#include "lib/gpu/chip.h"', "the simulator may not share"),
        ("sim/machine/a.c", '#include "sim/machine/host/tree.h"', "sim/machine may include only"),
        ("sim/rm/core/a.c", '#include "sim/rm/alloc.h"', "sim/rm/core may include only"),
        ("sim/old/a.c", "", "no subdir() gives its folder a place"),
        ("sim/a.c", "struct text {\n};", "also defined at src/lib/base/text.h:2"),
        ("sim/rm/a.h", "", "sim/rm: 41 source files"),
        ("src/lib/gpu/a.c", "/*\n*/\npid = fork();", "a.c:3: src/lib never forks"),
        ("src/lib/gpu/a.c", "posix_spawnp(&pid);", "may not use posix_spawnp"),
        ("src/lib/gpu/a.c", 'printf("a");', "src/lib never prints"),
        ("src/lib/gpu/a.c", 'fputs("a", stderr);', "may not use stderr"),
        ("src/lib/gpu/a.c", 'write(STDERR_FILENO, "a", 1);', "may not use write"),
        (
            "src/lib/gpu/a.c",
            "static struct text {\n} one;",
            "also defined at src/lib/base/text.h:2",
        ),
    ],
)
def test_each_breach_is_named(tmp_path, name, text, finding):
    (line,) = findings(tmp_path, {name: text})
    assert finding in line
