# SPDX-License-Identifier: MIT
"""A forked child can make every call of the library, and its parent loses nothing."""

from support.live_run import HELD


def test_a_child_is_refused_its_parents_objects_and_opens_its_own(rmtool, build):
    result = rmtool.program([build / "tests/programs/fork-probe"], machine="a100")
    assert (result.status, result.messages) == (0, [])
    assert [result.stats[name] for name in HELD] == [0] * len(HELD)
