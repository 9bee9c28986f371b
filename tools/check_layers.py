# SPDX-License-Identifier: MIT
"""Check the structure of src/ and sim/, and print each line that breaks it.

A folder of src/ may include only folders that Meson enters before it, so the subdir() calls in
src/meson.build and in each layer's meson.build are the one list of the order. Deeper folders, such
as programs/serve/http, count as part of the folder above them.

The same holds for sim/, where every folder counts, and takes its place in the order when its
meson.build first declares something to link.
"""

import argparse
import re
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

MAX_FILES = 40
# The simulator is written apart from the client, so it shares no other code.
SHARED_WITH_SIMULATOR = ("lib/base", "features/record")

STRING_OR_COMMENT = re.compile(
    r""""(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|/\*.*?\*/|//[^\n]*""", re.S
)
INCLUDE = re.compile(r'^#\s*include "(.*)"', re.M)
SUBDIR_OR_TARGET = re.compile(r"\bsubdir\('(.*?)'\)|\b(?:\w+_library|shared_module|executable)\(")
STRUCT = re.compile(r"\b(?:struct|union)\s+(\w+)\s*\{")
FORK = re.compile(
    r"(?<![.>])\b(v?fork|_Fork|clone3?|posix_spawnp?|system|popen|daemon|exec[lv]p?e?)\s*\("
)
PRINT = re.compile(
    r"(?<![.>])\b(stdout|stderr)\b"
    r"|(?<![.>])\b(v?printf|puts|putchar|perror|v?syslog|v?warnx?|v?errx?|error)\s*\("
    r"|(?<![.>])\b(v?dprintf|write)\s*\(\s*(?:STD(?:OUT|ERR)_FILENO|[12])\b"
)


@dataclass
class Source:
    name: Path  # below the project's root
    text: str

    def matches(self, pattern: re.Pattern[str]) -> Iterator[tuple[str, str]]:
        """Gives FILE:LINE and the group that matched."""
        for match in pattern.finditer(self.text):
            line = self.text.count("\n", 0, match.start()) + 1
            yield f"{self.name}:{line}", next(filter(None, match.groups()))

    def code(self) -> "Source":
        """The same lines, without comments and literals."""
        blanked = STRING_OR_COMMENT.sub(lambda match: "\n" * match[0].count("\n"), self.text)
        return Source(self.name, blanked)


def sources_below(root: Path, top: str) -> list[Source]:
    paths = sorted((root / top).rglob("*.[ch]"))
    return [Source(path.relative_to(root), path.read_text()) for path in paths]


def subdirs(folder: Path) -> list[str]:
    return re.findall(r"^\s*subdir\('(.*?)'\)", (folder / "meson.build").read_text(), re.M)


def folder_order(src: Path) -> list[str]:
    order = []
    for layer in subdirs(src):
        order += [f"{layer}/{name}" for name in subdirs(src / layer)]
        order.append(layer)
    return order


def folder_of(path: Path) -> str:
    """Takes a file's path below src/."""
    return "/".join(path.parent.parts[:2])


def wrong_includes(sources: list[Source], order: list[str]) -> Iterator[str]:
    for source in sources:
        folder = folder_of(source.name.relative_to("src"))
        if folder not in order:
            yield f"{source.name}: no subdir() gives its folder a place in the order"
            continue
        allowed = order[: order.index(folder) + 1]
        for place, header in source.matches(INCLUDE):
            if header != "rmtool.h" and folder_of(Path(header)) not in allowed:
                yield f"{place}: {folder} may include only itself and earlier folders, not {header}"


def simulator_includes(sources: list[Source], order: list[str]) -> Iterator[str]:
    for source in sources:
        for place, header in source.matches(INCLUDE):
            if folder_of(Path(header)) in set(order) - set(SHARED_WITH_SIMULATOR):
                yield f"{place}: the simulator may not share {header} with the client"


def simulator_order(root: Path, folder: Path = Path("sim")) -> list[Path]:
    order = []
    for name in SUBDIR_OR_TARGET.findall((root / folder / "meson.build").read_text()):
        order += simulator_order(root, folder / name) if name else [folder]
    return order


def wrong_simulator_includes(sources: list[Source], order: list[Path]) -> Iterator[str]:
    for source in sources:
        folder = source.name.parent
        if folder not in order:
            yield f"{source.name}: no subdir() gives its folder a place in the order"
            continue
        allowed = order[: order.index(folder) + 1]
        for place, header in source.matches(INCLUDE):
            if header.startswith("sim/") and Path(header).parent not in allowed:
                yield f"{place}: {folder} may include only itself and earlier folders, not {header}"


def crowded_folders(sources: list[Source]) -> Iterator[str]:
    for folder, count in Counter(source.name.parent for source in sources).items():
        if count > MAX_FILES:
            yield f"{folder}: {count} source files; split it, since the limit is {MAX_FILES}"


def forks_and_prints(sources: list[Source]) -> Iterator[str]:
    for code in (source.code() for source in sources if source.name.is_relative_to("src/lib")):
        for verb, pattern in ("forks", FORK), ("prints", PRINT):
            for place, name in code.matches(pattern):
                yield f"{place}: src/lib never {verb}, so it may not use {name}"


def repeated_structs(sources: list[Source]) -> Iterator[str]:
    first: dict[str, str] = {}
    for source in sources:
        for place, name in source.code().matches(STRUCT):
            if first.setdefault(name, place) != place:
                yield f"{place}: struct {name} is also defined at {first[name]}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the folder that holds src/ and sim/")
    root = parser.parse_args().root
    client, simulator = sources_below(root, "src"), sources_below(root, "sim")
    order = folder_order(root / "src")
    findings = [
        *wrong_includes(client, order),
        *simulator_includes(simulator, order),
        *wrong_simulator_includes(simulator, simulator_order(root)),
        *crowded_folders(client + simulator),
        *forks_and_prints(client),
        *repeated_structs(client + simulator),
    ]
    for finding in findings:
        print(finding)
    sys.exit(1 if findings else 0)


if __name__ == "__main__":
    main()
