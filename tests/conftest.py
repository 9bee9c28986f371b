# SPDX-License-Identifier: MIT
"""Where the tests find the build and the third-party data."""

import contextlib
import functools
import json
import os
import tempfile
from pathlib import Path

import pytest
import table_files

from support.consumers import Influx, influx_server
from support.paths import ROOT
from support.running import Rmtool

pytest.register_assert_rewrite(
    "support.live_run",
    "support.disks",
    "support.installed",
    "support.baselines",
    "support.recording_runs",
)
from support.disks import serve  # noqa: E402, F401
from support.installed import install  # noqa: E402
from support.live_run import LiveRun  # noqa: E402
from support.xid_logs import listing  # noqa: E402, F401

QUICK_TESTS_PER_FILE = 3


def pytest_addoption(parser):
    parser.addoption(
        "--outer-cases", action="store_true", help="run only each test's first and last case"
    )
    parser.addoption(
        "--quick", action="store_true", help="run one case of the first tests of each file"
    )


def pytest_configure(config):
    """A command outside the simulator must not meet the state of the user who runs the tests."""
    state = tempfile.TemporaryDirectory(prefix="rmtool-tests-")
    config.add_cleanup(state.cleanup)
    os.environ["RMTOOL_STATE_DIR"] = state.name


def cases_by_test(items):
    cases = {}
    for item in items:
        cases.setdefault(item.nodeid.partition("[")[0], []).append(item)
    return cases.values()


def outer_cases(items):
    kept = {case for cases in cases_by_test(items) for case in (cases[0], cases[-1])}
    return [item for item in items if item in kept or item.get_closest_marker("every_case")]


def quick_cases(items):
    """A file starts with the main uses of its subject, so its first tests stand for it."""
    files = {}
    for first, *_ in cases_by_test(item for item in items if not item.get_closest_marker("slow")):
        files.setdefault(first.path, []).append(first)
    return [case for cases in files.values() for case in cases[:QUICK_TESTS_PER_FILE]]


def pytest_collection_modifyitems(config, items):
    if config.getoption("--outer-cases"):
        items[:] = outer_cases(items)
    if config.getoption("--quick"):
        items[:] = quick_cases(items)


@pytest.fixture(scope="session")
def build():
    return Path(os.environ.get("RMTOOL_BUILD", ROOT / "build")).resolve()


@pytest.fixture(scope="session")
def rmtool(build):
    return Rmtool(build)


@pytest.fixture(scope="session")
def tree(build, tmp_path_factory):
    folder = tmp_path_factory.mktemp("install")
    install(build, f"PREFIX={folder}/first place")
    return (folder / "first place").rename(folder / "moved")


@pytest.fixture
def live(rmtool, tmp_path):
    with contextlib.ExitStack() as runs:

        def start(machine="a100", **options):
            run = LiveRun(rmtool, tmp_path, machine=machine, **options)
            return runs.enter_context(contextlib.closing(run))

        yield start


@pytest.fixture(scope="session")
def facts_of(tmp_path_factory):
    """Gives a file with all that abi/ has on a driver."""
    tables = table_files.add_extras(table_files.load())

    @functools.cache
    def find(driver):
        (facts,) = (facts for facts in tables if facts["tag"] == driver)
        path = tmp_path_factory.mktemp("facts") / f"{driver}.json"
        path.write_text(json.dumps(facts))
        return path

    return find


@pytest.fixture(scope="session")
def shared():
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("needs the third-party data in ../shared")
    return folder


@pytest.fixture(scope="session")
def influx_url(tmp_path_factory):
    with influx_server(tmp_path_factory.mktemp("influxd")) as url:
        yield url


@pytest.fixture
def influx(influx_url):
    return Influx(influx_url)
