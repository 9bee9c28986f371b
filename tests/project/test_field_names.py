# SPDX-License-Identifier: MIT
"""A misspelt name of a field or an option fails here, also on a path that no other test runs."""

import pytest

from support.c_source import preprocess
from support.field_names import Checker, OptionChecker


@pytest.fixture(scope="module")
def source(build):
    return preprocess(build)


@pytest.mark.parametrize(("kind", "least"), [(Checker, 1000), (OptionChecker, 40)])
def test_every_name_is_declared(source, kind, least):
    checker = kind(*source)
    assert checker.run() == []
    assert checker.checked > least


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

OPTION_MISTAKES = [
    ("fleet/serve.c", 'call, "push-interval"', 'call, "push_interval"', "'push_interval'"),
    # The right name for another command.
    ("fleet/serve.c", 'call, "otlp"', 'call, "swap"', "'swap'"),
    # In the server: through a function, in a table of strings, and in a module.
    ("observations.c", '"container-logs"', '"container-log"', "'container-log'"),
    ("access.c", '"write-token-file", "tls-key"', '"write-token-file", "tls-kye"', "'tls-kye'"),
    ("grpc/module.c", '"client-timeout"', '"client-timeuot"', "'client-timeuot'"),
    ("metrics.c", '"dcgm-names"', "getenv(span)", "cannot tell"),
]


@pytest.mark.parametrize(
    ("kind", "mistakes"), [(Checker, MISTAKES), (OptionChecker, OPTION_MISTAKES)]
)
def test_each_kind_of_mistake_is_found(source, kind, mistakes):
    sources, headers = source
    spoilt = dict(sources)
    for name, right, wrong, _ in mistakes:
        (path,) = (path for path in sources if path.endswith(f"/{name}") and right in sources[path])
        spoilt[path] = spoilt[path].replace(right, wrong, 1)
    problems = kind(spoilt, headers).run()
    # A mistake in a table is reported for each function that uses the table.
    assert len({problem.split(": ")[-1] for problem in problems}) == len(mistakes), problems
    for *_, words in mistakes:
        assert any(words in problem for problem in problems), (words, problems)
