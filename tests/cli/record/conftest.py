# SPDX-License-Identifier: MIT

import pytest

from sim.remote import Remote
from support.recording_files import PINNED, Recording, Replay


@pytest.fixture
def file(tmp_path):
    return tmp_path / "a.rmrec"


@pytest.fixture
def replay(build, file):
    return Replay(build, file)


@pytest.fixture
def pinned():
    return Recording.read(PINNED)


@pytest.fixture
def raw(build, facts_of):
    remotes = []

    def start(option, facts="580.142"):
        remotes.append(Remote(build / "sim/rmtool-sim", option, facts_of(facts)))
        return remotes[-1]

    yield start
    for remote in remotes:
        remote.stop()
