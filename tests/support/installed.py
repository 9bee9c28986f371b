# SPDX-License-Identifier: MIT
"""Installing the build. The fixture `tree` is an installed tree that has been moved."""

import os
import subprocess

from support.paths import ROOT


def output(*command, **environment):
    result = subprocess.run(
        command, env=os.environ | environment, text=True, capture_output=True, timeout=300
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def install(build, *settings):
    # The other tests are running these programs, so nothing may be rebuilt.
    output("make", "-C", ROOT, "--old-file=all", "install", f"BUILD={build}", *settings)


def files_below(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if not path.is_dir()}
