# SPDX-License-Identifier: MIT
"""The formatters' checks and the analysers, for tools/check.py."""

import json
import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from check_support import JOBS, ROOT, Command, Result, Tally, run

# For C that Meson does not build, such as programs that a test compiles.
DEFAULT_FLAGS = ["-std=gnu17", "-D_GNU_SOURCE", "-I..", "-I../include", "-I../src", "-Wall"]
# What stays of a compiler's command line: the language, macros, header paths and warnings.
KEPT_FLAG = re.compile(r"-(std=|[DUI]|isystem|W(?!error)|pthread)")


@dataclass
class Project:
    files: list[Path]
    flags: dict[Path, list[str]]

    def with_suffix(self, *suffixes: str, below: Iterable[str] = ("",)) -> list[Path]:
        folders = [ROOT / name for name in below]
        return [
            path
            for path in self.files
            if path.suffix in suffixes and any(map(path.is_relative_to, folders))
        ]

    def flags_of(self, path: Path) -> list[str]:
        return self.flags.get(path, DEFAULT_FLAGS)


def files_below(top: Path) -> Iterator[Path]:
    if top.is_file():
        yield top
        return
    for path in sorted(top.iterdir()):
        hidden = path.name.startswith(".") and path.name != ".ci"
        generated = path.is_dir() and top == ROOT and path.name.startswith("build")
        if not (hidden or generated or path.is_symlink()):
            yield from files_below(path)


def compile_flags(build: Path) -> dict[Path, list[str]]:
    return {
        (build / entry["file"]).resolve(): list(
            filter(KEPT_FLAG.match, shlex.split(entry["command"]))
        )
        for entry in reversed(json.loads((build / "compile_commands.json").read_text()))
    }


def generate_headers(build: Path) -> Result:
    targets = run(["ninja", "-t", "targets", "all"], build).stdout
    headers = re.findall(r"^(\S+\.(?:h|inc)): CUSTOM_COMMAND", targets, re.MULTILINE)
    return run(["ninja", "build.ninja", *headers], build)


def clang_tool(name: str) -> str:
    return shutil.which(f"{name}-14") or name


def clang_format(project: Project) -> Iterator[Command]:
    if files := project.with_suffix(".c", ".h"):
        yield [clang_tool("clang-format"), "--dry-run", "--Werror", "--ferror-limit=1", *files]


def clang_tidy(project: Project) -> Iterator[Command]:
    for path in project.with_suffix(".c"):
        flags = [*project.flags_of(path), "-Wno-unknown-warning-option", "-fno-caret-diagnostics"]
        yield [clang_tool("clang-tidy"), "--quiet", path, "--", *flags]


def gcc_analyzer(project: Project) -> Iterator[Command]:
    options = ["-fanalyzer", "-Werror", "-fdiagnostics-path-format=none", "-S", "-o", os.devnull]
    for path in project.with_suffix(".c", below=("src", "sim")):
        yield ["gcc", *project.flags_of(path), *options, path]


def ruff(project: Project) -> Iterator[Command]:
    if files := project.with_suffix(".py"):
        options = ["--quiet", "--no-cache"]
        yield ["env", "-C", ROOT, "ruff", "check", *options, "--output-format=concise", *files]
        yield ["env", "-C", ROOT, "ruff", "format", *options, "--diff", *files]


def mypy(project: Project) -> Iterator[Command]:
    if files := project.with_suffix(".py", below=("tools", "bench")):
        yield ["env", "-C", ROOT, "mypy", *files]


def is_shell_script(path: Path) -> bool:
    with path.open("rb") as file:
        return path.suffix == ".sh" or bool(re.match(rb"#!.*\b(ba)?sh\b", file.readline(80)))


def shellcheck(project: Project) -> Iterator[Command]:
    if files := list(filter(is_shell_script, project.files)):
        yield ["shellcheck", *files]


def layers(project: Project) -> Iterator[Command]:
    if project.with_suffix(".c", ".h", below=("src", "sim")):
        yield ["python3", ROOT / "tools/check_layers.py", ROOT]


# Each gives commands to run in the build folder, to which header paths are relative.
LINTERS: dict[str, Callable[[Project], Iterator[Command]]] = {
    "clang-format": clang_format,
    "clang-tidy": clang_tidy,
    "analyzer": gcc_analyzer,
    "layers": layers,
    "ruff": ruff,
    "mypy": mypy,
    "shellcheck": shellcheck,
}


def without_traces(output: str) -> str:
    """A finding's trace can fill screens; `./dev lint FILE` shows it."""
    findings = re.findall(r"^.*\berror: .*\n", output, re.MULTILINE)
    return "".join(dict.fromkeys(findings)) or output


def lint(tally: Tally, build: Path, paths: list[Path], names: Iterable[str]) -> None:
    """Each linter counts as one check."""
    tally.note_result("generate headers", generate_headers(build))
    files = [file for path in paths or [ROOT] for file in files_below(path.resolve())]
    project = Project(files, compile_flags(build))
    with ThreadPoolExecutor(JOBS) as pool:
        started = {
            name: [pool.submit(run, command, build) for command in LINTERS[name](project)]
            for name in names
        }
        try:
            for name, jobs in started.items():
                failures = [job.result() for job in jobs if job.result().returncode]
                output = "".join(dict.fromkeys(result.stdout for result in failures))
                if name == "clang-tidy" and not paths:
                    output = without_traces(output)
                if jobs:
                    tally.note_result(name, Result(name, len(failures), output))
        finally:
            pool.shutdown(cancel_futures=True)
