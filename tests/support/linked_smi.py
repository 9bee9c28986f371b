# SPDX-License-Identifier: MIT
"""A simulated machine with rmtool linked as nvidia-smi, for other people's programs to find."""

import functools
import shlex

from support.live_run import LiveRun

MIB = 1 << 20


class LinkedSmi:
    """Its readings stand still, so that `gpus` can be compared with what a program saw."""

    def __init__(self, rmtool, folder, machine="h100-x8", faults=(), **options):
        self.folder = folder
        if not (folder / "nvidia-smi").is_symlink():
            (folder / "nvidia-smi").symlink_to(rmtool.path)
        self.run = LiveRun(rmtool, folder, machine=machine, faults=["steady", *faults], **options)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.run.close()

    def attempt(self, script):
        """The folder is also the home, in which a program may keep a cache."""
        folder = shlex.quote(str(self.folder))
        setup = f"export PATH={folder}:$PATH HOME={folder} XDG_CACHE_HOME={folder}"
        return self.run.shell(f"{setup}; {script}")

    def __call__(self, script):
        result = self.attempt(script)
        assert result.status == 0, (script, result.err)
        return result.out

    def table(self, script):
        return [[cell.strip() for cell in line.split(",")] for line in self(script).splitlines()]

    @functools.cached_property
    def gpus(self):
        return self.run.rows("gpu info --fields=all")

    @functools.cached_property
    def processes(self):
        return self.run.rows("process list")

    def column(self, field, unit=1):
        return [gpu[field] if unit == 1 else gpu[field] / unit for gpu in self.gpus]
