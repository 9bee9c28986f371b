#!/usr/bin/env python3
# SPDX-License-Identifier: MIT
"""Run the project's tests and linters. Goes on past failures, and installs nothing."""

import argparse
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from xml.etree import ElementTree

import check_coverage
from check_lint import LINTERS, lint
from check_support import JOBS, ROOT, Tally, make, run

STAGES = ("quick", "tests", "asan", "tsan", "lint", "coverage", "release")
WERROR_BUILD = ROOT / "build-werror"
WERROR = "-Dwerror=true"
SANITIZED = "-Doptimization=1 -Db_lundef=false -Db_sanitize="
SLOW_LINTERS = ("clang-tidy", "analyzer")
PYTEST_SECONDS = 3000


def fixed_addresses() -> list[str]:
    """Older sanitizers crash on kernels that randomise addresses widely."""
    prefix = ["setarch", os.uname().machine, "--addr-no-randomize"]
    return prefix if run([*prefix, "true"]).returncode == 0 else []


def configure(tally: Tally, folder: Path, options: str) -> bool:
    """Also brings Meson's lists of tests and compiler commands up to date."""
    result = make(folder, options, "configure")
    if result.returncode == 0:
        result = run(["ninja", "build.ninja"], folder)
    return tally.note_result(f"configure {folder.name}", result)


def build(tally: Tally, folder: Path, options: str) -> bool:
    return tally.note_result(f"build in {folder.name}", make(folder, options, "all"))


def meson_tests(tally: Tally, folder: Path, prefix: list[str], *selection: str) -> None:
    log = folder / "meson-logs/testlog.json"
    log.unlink(missing_ok=True)
    result = run([*prefix, "meson", "test", "-C", folder, *selection])
    failures = len(tally.failed)
    records = [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []
    for record in records:
        name = f"{folder.name}: {record['name']}"
        output = record.get("stdout", "") + record.get("stderr", "")
        if record["result"] == "SKIP":
            tally.skip(name, output.strip() or "it chose to")
        elif record["result"] == "OK":
            tally.passed += max(1, len(re.findall(r"^\[ +OK \]", output, re.MULTILINE)))
        else:
            tally.fail(name, output)
    if result.returncode and len(tally.failed) == failures:
        tally.fail(f"{folder.name}: meson test", result.stdout)
    elif not records:
        tally.skip(f"{folder.name}: meson test", "there are none; is cmocka installed?")


def scratch_folder() -> dict[str, str]:
    """Each simulated run writes its machine's files, which takes half the time in memory."""
    with contextlib.suppress(OSError):
        memory = os.statvfs("/dev/shm")
        is_roomy = memory.f_bavail * memory.f_frsize >= 4 << 30
        if is_roomy and not memory.f_flag & os.ST_NOEXEC and "TMPDIR" not in os.environ:
            return {"TMPDIR": "/dev/shm"}
    return {}


def python_tests(tally: Tally, folder: Path, prefix: list[str], *options: str) -> None:
    log = folder / "pytest.xml"
    log.unlink(missing_ok=True)
    limit = ["timeout", "--foreground", "--signal=INT", "--kill-after=30", str(PYTEST_SECONDS)]
    command = ["python3", "-m", "pytest", "-q", "--durations=3", f"--junit-xml={log}", *options]
    if run(["python3", "-c", "import xdist"]).returncode == 0:
        # The tests spend half their time waiting.
        command += [f"--numprocesses={min(2 * JOBS, 12)}", "--dist=worksteal"]
    environment = os.environ | scratch_folder() | {"RMTOOL_BUILD": str(folder)}
    status = subprocess.call([*limit, *prefix, *command], env=environment, cwd=ROOT)
    failures = len(tally.failed)
    for case in ElementTree.parse(log).iter("testcase") if log.exists() else ():
        name = f"{folder.name}: {case.get('classname')}.{case.get('name')}"
        if case.find("failure") is not None or case.find("error") is not None:
            tally.fail(name, "")
        elif (skipped := case.find("skipped")) is not None:
            tally.skip(name, skipped.get("message", ""))
        else:
            tally.passed += 1
    if status and len(tally.failed) == failures:
        tally.fail(f"{folder.name}: pytest", f"pytest ended with status {status}")


@contextlib.contextmanager
def sanitizer_reports(tally: Tally, name: str) -> Iterator[None]:
    """Collect reports in files, since no test sees the stderr or status of every process."""
    with tempfile.TemporaryDirectory(prefix="rmtool-reports-") as folder:
        # Some tests drop their privileges.
        os.chmod(folder, 0o1733)
        log = f"log_path={folder}/report"
        options = {
            # Beside ASan, gcc's UBSan writes only to stderr. So it aborts, and ASan logs that.
            "ASAN_OPTIONS": f"{log}:handle_abort=1:detect_stack_use_after_return=1",
            "UBSAN_OPTIONS": f"{log}:halt_on_error=1:abort_on_error=1:print_stacktrace=1",
            "TSAN_OPTIONS": log,
        }
        os.environ.update(options)
        yield
        for variable in options:
            del os.environ[variable]
        reports = [path.read_text(errors="replace") for path in sorted(Path(folder).iterdir())]
        # A process that is killed while it checks for leaks leaves a notice, but no finding.
        findings = [
            text for text in reports if re.search("ERROR: |WARNING: Thread|runtime error", text)
        ]
        if findings:
            tally.fail(f"{name}: {len(findings)} reports", "\n".join(findings[:5]))
        else:
            tally.passed += 1


def plain_stage(tally: Tally, folder: Path | None) -> None:
    options = "" if folder else WERROR
    folder = folder or WERROR_BUILD
    if build(tally, folder, options):
        meson_tests(tally, folder, [])
        python_tests(tally, folder, [])


def quick_stage(tally: Tally) -> None:
    """Shares its build with the full run, so that either one leaves little to compile."""
    if build(tally, WERROR_BUILD, WERROR):
        meson_tests(tally, WERROR_BUILD, [])
        python_tests(tally, WERROR_BUILD, [], "--quick")
        lint(tally, WERROR_BUILD, [], [name for name in LINTERS if name not in SLOW_LINTERS])


def asan_stage(tally: Tally, *options: str) -> None:
    folder = ROOT / "build-asan"
    if build(tally, folder, SANITIZED + "address,undefined"):
        with sanitizer_reports(tally, "ASan and UBSan"):
            meson_tests(tally, folder, fixed_addresses())
            python_tests(tally, folder, fixed_addresses(), *options)


def tsan_stage(tally: Tally) -> None:
    folder = ROOT / "build-tsan"
    if not configure(tally, folder, SANITIZED + "thread"):
        return
    tests = json.loads((folder / "meson-info/intro-tests.json").read_text())
    if not any("rmtool:race" in test["suite"] for test in tests):
        tally.skip("TSan", "the suite 'race' has no tests")
        return
    with sanitizer_reports(tally, "TSan"):
        meson_tests(tally, folder, fixed_addresses(), "--suite=race")


def release_stage(tally: Tally) -> None:
    """Each step builds on the one before."""
    script = ROOT / "tools/release_check.sh"
    for step in run([script, "steps"]).stdout.split():
        with timed(step):
            if not tally.note_result(f"release: {step}", run([script, step])):
                return


def coverage_stage(tally: Tally) -> None:
    folder = ROOT / "build-coverage"
    settings = check_coverage.compiler_settings(folder)
    options = [f"{name}={value}" for name, value in settings.items()]
    command = ["env", *options, "make", "--silent", f"BUILD={folder}", "OPTIONS=-Doptimization=1"]
    if tally.note_result(f"build in {folder.name}", run(command)):
        check_coverage.forget_counts(folder)
        meson_tests(tally, folder, [], "--no-rebuild")
        python_tests(tally, folder, [], "-m", "not as_shipped")
        check_coverage.report(tally, folder)


@contextlib.contextmanager
def timed(stage: str) -> Iterator[None]:
    print(f"== {stage}", flush=True)
    start = time.monotonic()
    yield
    print(f"== {stage} took {time.monotonic() - start:.0f} s", flush=True)


def lint_in_spare_time(tally: Tally) -> None:
    # On Linux this lowers only the calling thread, and what that starts.
    os.nice(19)
    with timed("lint"):
        lint(tally, WERROR_BUILD, [], LINTERS)


def run_everything(tally: Tally) -> None:
    """The linters use the time that the tests spend waiting."""
    if not build(tally, WERROR_BUILD, WERROR):
        return
    findings = Tally()
    with ThreadPoolExecutor(1) as pool:
        linting = pool.submit(lint_in_spare_time, findings)
        with timed("tests"):
            meson_tests(tally, WERROR_BUILD, [], "--no-rebuild")
            python_tests(tally, WERROR_BUILD, [])
        with timed("asan"):
            asan_stage(tally, "--outer-cases")
        with timed("tsan"):
            tsan_stage(tally)
        linting.result()
    tally.passed += findings.passed
    tally.failed += findings.failed


def parse_arguments() -> argparse.Namespace:
    names = (*STAGES, *LINTERS)
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", metavar="STAGE", help=", ".join(names))
    parser.add_argument("--build", type=Path, help="run 'tests' in this folder, without -Werror")
    parser.add_argument("--files", type=Path, nargs="*", default=[], help="lint only these")
    args = parser.parse_args()
    for stage in args.stages:
        if stage not in names:
            parser.error(f"no stage is named '{stage}'; choose from {', '.join(names)}")
    for path in args.files:
        if not path.exists() or not path.resolve().is_relative_to(ROOT):
            parser.error(f"'{path}' is not a file or folder of the project")
    return args


def run_stage(tally: Tally, stage: str, args: argparse.Namespace) -> None:
    if stage == "quick":
        quick_stage(tally)
    elif stage == "tests":
        plain_stage(tally, args.build and args.build.resolve())
    elif stage == "asan":
        asan_stage(tally)
    elif stage == "tsan":
        tsan_stage(tally)
    elif stage == "release":
        release_stage(tally)
    elif stage == "coverage":
        coverage_stage(tally)
    elif configure(tally, WERROR_BUILD, WERROR):
        lint(tally, WERROR_BUILD, args.files, LINTERS if stage == "lint" else [stage])


def main() -> int:
    args = parse_arguments()
    os.environ["PATH"] = f"{ROOT}/.venv/bin:{os.environ['PATH']}"
    tally = Tally()
    if not args.stages:
        run_everything(tally)
    for stage in args.stages:
        with timed(stage):
            run_stage(tally, stage, args)
    print(tally.summary())
    return 1 if tally.failed else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
