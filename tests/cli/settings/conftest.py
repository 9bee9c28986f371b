# SPDX-License-Identifier: MIT
import pytest


@pytest.fixture
def idle(live):
    """A machine for an administrator, with no processes."""

    def start(*faults, machine="a100", **options):
        return live(machine, faults=["no-processes", *faults], **{"admin": True} | options)

    return start
