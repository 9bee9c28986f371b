# SPDX-License-Identifier: MIT
"""Make the symbolic links that let programs in a build folder find their parts as if installed.

Meson runs this in the build folder. The arguments are pairs of a link and its target.
"""

import os
import sys
from pathlib import Path


def main() -> None:
    for name, target in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        link = Path(os.path.abspath(name))
        # An install folder outside the prefix would lead out of the build folder.
        if link.is_relative_to(Path.cwd()):
            link.parent.mkdir(parents=True, exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(os.path.relpath(os.path.realpath(target), link.parent))


if __name__ == "__main__":
    main()
