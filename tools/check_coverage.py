# SPDX-License-Identifier: MIT
"""Which lines of src/ the tests reach, for tools/check.py."""

import re
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from check_lint import clang_tool
from check_support import ROOT, Tally, run

LEAST_PERCENT = 85
# Each of these words how something failed.
ERROR_PATH = re.compile(r"\b(fail|fail_errno|\w*complain\w*|nbdkit_error)\(")

Counts = dict[Path, dict[int, int]]


def compiler_settings(build: Path) -> dict[str, str]:
    """Workers end without exit(), or are killed, so the counters live in mapped files (%c)."""
    profile = f"-fprofile-instr-generate={build}/profiles/%m%c.profraw"
    counting = "-fcoverage-mapping -fprofile-update=atomic -mllvm -runtime-counter-relocation"
    return {"CC": clang_tool("clang"), "CFLAGS": f"{profile} {counting}", "LDFLAGS": profile}


def forget_counts(build: Path) -> None:
    shutil.rmtree(build / "profiles", ignore_errors=True)
    (build / "profiles").mkdir()


def is_instrumented(path: Path) -> bool:
    if path.is_symlink() or not path.is_file() or not path.stat().st_mode & 0o100:
        return False
    return b"__llvm_covmap" in path.read_bytes()


def parse_lcov(text: str) -> Counts:
    counts: Counts = defaultdict(dict)
    source = ROOT
    for line in text.splitlines():
        if line.startswith("SF:"):
            source = Path(line[3:]).resolve()
        elif line.startswith("DA:") and source.is_relative_to(ROOT / "src"):
            number, count = map(int, line[3:].split(",")[:2])
            counts[source][number] = counts[source].get(number, 0) + count
    return counts


def read_counts(tally: Tally, build: Path) -> Counts:
    merged = build / "merged.profdata"
    merge = [clang_tool("llvm-profdata"), "merge", "--failure-mode=all", "-o", str(merged)]
    if not tally.note_result("merge profiles", run([*merge, *(build / "profiles").iterdir()])):
        return {}
    programs = [f"--object={path}" for path in sorted(build.rglob("*")) if is_instrumented(path)]
    export = [clang_tool("llvm-cov"), "export", "--format=lcov", "--skip-functions"]
    result = run([*export, f"--instr-profile={merged}", *programs])
    return parse_lcov(result.stdout) if tally.note_result("read profiles", result) else {}


def percent_reached(counts: Iterable[int]) -> float:
    reached = [count > 0 for count in counts]
    return 100 * sum(reached) / max(1, len(reached))


def report(tally: Tally, build: Path) -> None:
    """Also lists the lines that no test reached, in the build folder."""
    folders: dict[str, list[int]] = defaultdict(list)
    errors: list[int] = []
    missed: list[str] = []
    for source, counts in sorted(read_counts(tally, build).items()):
        name = source.relative_to(ROOT)
        lines = source.read_text().split("\n")
        folders["/".join(name.parent.parts[:3]) + "/"] += counts.values()
        errors += [count for at, count in counts.items() if ERROR_PATH.search(lines[at - 1])]
        missed += [f"{name}:{at}:{lines[at - 1]}\n" for at, count in counts.items() if not count]
    everything = [count for counts in folders.values() for count in counts]
    for label, group in [*folders.items(), ("error messages", errors), ("src/", everything)]:
        print(f"{label:24} {percent_reached(group):5.1f}% of {len(group)} lines")
    (build / "unreached.txt").write_text("".join(missed))
    print(f"The other lines are listed in {build.name}/unreached.txt.")
    if percent_reached(everything) < LEAST_PERCENT:
        tally.fail("coverage", f"the tests reach less than {LEAST_PERCENT}% of src/")
    else:
        tally.passed += 1
