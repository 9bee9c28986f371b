# SPDX-License-Identifier: MIT
"""A source tree of NVIDIA's open kernel modules, which is only ever read."""

import re
from pathlib import Path

SDK = "src/common/sdk/nvidia/inc"
RM = "src/nvidia"
UNIX = f"{RM}/arch/nvalloc/unix"
NUMA_HEADER = "kernel-open/common/inc/nv-ioctl-numa.h"


class SourceError(Exception):
    """The tree cannot be understood. The message is one line for the user."""


class SourceTree:
    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise SourceError(f"{root} is not a folder")
        self.root = root.resolve()
        if not (root / "version.mk").is_file() or not (root / SDK).is_dir():
            raise SourceError(f"{root} is not a driver source tree: it needs version.mk and {SDK}")
        found = re.search(
            r"^NVIDIA_VERSION *= *([0-9]{1,5}(?:\.[0-9]{1,5}){1,2})\s*$",
            self.read("version.mk"),
            re.MULTILINE,
        )
        if not found:
            raise SourceError("version.mk gives no NVIDIA_VERSION such as 580.95.05")
        self.version = found[1]

    def read(self, name: str) -> str:
        try:
            # Some comments are not in UTF-8.
            return (self.root / name).read_text(encoding="latin-1")
        except OSError as error:
            raise SourceError(f"cannot read {name}: {error.strerror}") from error

    def find(self, *patterns: str) -> list[str]:
        """The names of the files that match, each once, in the order of the patterns."""
        paths = (path for pattern in patterns for path in sorted(self.root.glob(pattern)))
        return list(dict.fromkeys(str(path.relative_to(self.root)) for path in paths))
