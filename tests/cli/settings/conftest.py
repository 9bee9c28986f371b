# SPDX-License-Identifier: MIT
import pytest


@pytest.fixture
def idle(live):
    """A machine for an administrator, with no processes and no persistence mode."""

    def start(*faults, machine="a100", **options):
        quiet = ["no-processes", "slow-start:ms=1"]
        return live(machine, faults=[*quiet, *faults], **{"admin": True} | options)

    return start
