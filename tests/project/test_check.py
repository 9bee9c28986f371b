# SPDX-License-Identifier: MIT
"""The checks themselves: a fault must fail them, even in a process that nobody watches."""

import os
import subprocess
import sys
from collections import Counter

import check
import pytest
from check_support import Tally

from support.paths import ROOT

FAULTY = """
#include <limits.h>
#include <stdlib.h>
void *volatile kept;
volatile int number = INT_MAX;
int main(int argc, char **argv)
{
	if (argv[1][0] == 'o')
		number += argc;
	if (argv[1][0] == 'l')
		for (int i = 0; i < 10; i++)
			kept = malloc(9);
	return 0;
}
"""


@pytest.fixture(scope="module")
def faulty(tmp_path_factory):
    program = tmp_path_factory.mktemp("faulty") / "faulty"
    command = ["cc", "-fsanitize=address,undefined", "-xc", "-", "-o", program]
    subprocess.run(command, input=FAULTY, text=True, check=True)
    return program


@pytest.mark.parametrize(("fault", "failures"), [("none", 0), ("overflow", 1), ("leak", 1)])
def test_a_sanitizer_report_from_any_process_fails_the_run(faulty, monkeypatch, fault, failures):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    tally = Tally()
    with check.sanitizer_reports(tally, "sanitizers"):
        command = [*check.fixed_addresses(), faulty, fault]
        subprocess.run(command, env=os.environ, stderr=subprocess.DEVNULL)
    assert tally.summary().endswith(f"{1 - failures} passed, {failures} failed")


@pytest.mark.parametrize(
    "command", [[ROOT / "dev", "tset"], [sys.executable, ROOT / "tools/check.py", "tset"]]
)
def test_an_unknown_command_or_stage_is_refused(command):
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stdout) == (2, "")
    assert "asan" in result.stderr


@pytest.mark.slow
def test_the_quick_stage_takes_cases_from_every_file_that_is_not_all_slow():
    def collected(*options):
        command = [sys.executable, "-m", "pytest", "--collect-only", "-q", *options]
        lines = subprocess.check_output(command, cwd=ROOT, text=True).splitlines()
        return Counter(line.partition("::")[0] for line in lines if "::" in line)

    quick = collected("--quick")
    assert quick.keys() == collected("-m", "not slow").keys()
    assert max(quick.values()) == 3
