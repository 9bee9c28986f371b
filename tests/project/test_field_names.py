# SPDX-License-Identifier: MIT
"""A misspelt field name fails here, also on a path that no other test runs."""

import pytest

from support.c_source import preprocess
from support.field_names import Checker


@pytest.fixture(scope="module")
def source(build):
    return preprocess(build)


def test_every_field_name_is_declared(source):
    checker = Checker(*source)
    assert checker.run() == []
    assert checker.checked > 1000


# Each is a file, its text, the text with a mistake, and what must be said of that.
MISTAKES = [
    ("gpu_rows.c", 'row, "numa_node"', 'row, "numa_nod"', "'numa_nod'"),
    ("engine.c", 'wants(call, "classes")', 'wants(call, "clases")', "'clases'"),
    ("xid.c", 'hide(call, "occurred")', 'hide(call, "occured")', "'occured'"),
    # Through a function that passes the name on.
    ("gsp_rpc.c", 'row, "wait_percent"', 'row, "wait_precent"', "'wait_precent'"),
    # The right name for another command.
    ("vram_handlers.c", 'row, "socket"', 'row, "pte_kind"', "'pte_kind'"),
    # In a table of strings, a table of structs, and a command's default columns.
    ("survey.c", '{ "uuid", "pci_address"', '{ "uuid", "pci_adress"', "'pci_adress'"),
    ("smi_columns.c", '"fan_speed_percent"', '"fan_percent"', "'fan_percent'"),
    ("topology.c", '"device," ', '"devise," ', "'devise'"),
    # In the server, which no command reaches.
    ("push/influx.c", 'row, "dropped_points"', 'row, "droped_points"', "'droped_points'"),
    ("gsp.c", 'row, "file_matches"', "row, getenv(file)", "cannot tell"),
]


def test_each_kind_of_mistake_is_found(source):
    sources, headers = source
    spoilt = dict(sources)
    for name, right, wrong, _ in MISTAKES:
        (path,) = (path for path in sources if path.endswith(f"/{name}") and right in sources[path])
        spoilt[path] = sources[path].replace(right, wrong, 1)
    problems = Checker(spoilt, headers).run()
    assert len(problems) == len(MISTAKES), problems
    for *_, words in MISTAKES:
        assert any(words in problem for problem in problems), (words, problems)
