# SPDX-License-Identifier: MIT
"""Short of memory or descriptors, a command says so. It never crashes or drops rows in silence."""

import json

import pytest

COMMANDS = [
    "gpu list",
    "gpu info",
    "gpu topology",
    "nvlink list -d 0",
    "engine list",
    "process list",
    "health",
    "xid list",
    "vgpu list",
    "gsp firmware",
    "mem alloc --size=1M",
    "resman heap info",
    "policy check {policy}",
]


def outcomes(rmtool, tmp_path, line, loop):
    """`loop` is shell that calls `try NAME PREFIX...` for each shortage."""
    script = f"""
        cd {tmp_path}
        try() {{
            "${{@:2}}" rmtool {line} --format=json >$1.out 2>$1.err
            echo $1 $?
        }}
        try plenty env
        {loop}
    """
    result = rmtool.shell(script, machine="a100", faults=["xid:gpu=0,code=13"], admin=True)
    for name, status in map(str.split, result.out.splitlines()):
        out, err = ((tmp_path / f"{name}.{end}").read_text() for end in ("out", "err"))
        said = [text for text in err.splitlines() if "are simulated" not in text]
        yield name, int(status), json.loads(out)["rows"] if out else None, said


def wrongs(outcomes):
    (_, usual_status, usual_rows, usual_said), *others = outcomes
    assert others
    for name, status, rows, said in others:
        if status > 15 or any("signal" in text for text in said):
            yield name, "crashed", status, said
        elif said == usual_said and (status != usual_status or len(rows) != len(usual_rows)):
            yield name, "kept quiet", status, rows


@pytest.fixture(params=COMMANDS)
def line(request):
    return request.param.format(policy=request.path.parents[1] / "policies/sample.ini")


def test_allocations_fail_in_turn(rmtool, build, tmp_path, line):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("ASan has its own allocator")
    starve = f"env LD_PRELOAD={build}/tests/programs/starve.so STARVE_MARK=mark"
    loop = f"""
        for ((n = 1; ; n += 1 + n / 20)); do
            try $n {starve} STARVE_AT=$n
            rm mark || break
        done
    """
    assert list(wrongs(outcomes(rmtool, tmp_path, line, loop))) == []


def test_too_few_descriptors(rmtool, build, tmp_path, line):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("ASan needs descriptors of its own")
    loop = "for n in {4..10}; do try $n prlimit --nofile=$n; done"
    assert list(wrongs(outcomes(rmtool, tmp_path, line, loop))) == []


def count_gaps(report):
    return report.count("N/A") + report.count("Unknown Error")


@pytest.mark.parametrize(
    "report", ["", "-q -x", "pmon -c 1", "nvlink -e", "--query-supported-clocks=mem,gr"]
)
def test_smi_replaces_a_file_only_with_a_whole_report(rmtool, build, tmp_path, report):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("ASan has its own allocator")
    starve = f"env LD_PRELOAD={build}/tests/programs/starve.so STARVE_MARK=mark"
    script = f"""
        cd {tmp_path}
        rmtool smi {report} -f whole
        for ((n = 1; ; n += 1 + n / 8)); do
            echo old >$n.out
            {starve} STARVE_AT=$n rmtool smi {report} -f $n.out 2>$n.err
            echo $n $?
            rm mark || break
        done
    """
    result = rmtool.shell(script, machine="a100", faults=["processes:gpu=0,count=3"])
    whole = (tmp_path / "whole").read_text()
    for name, status in map(str.split, result.out.splitlines()):
        out, err = ((tmp_path / f"{name}.{end}").read_text() for end in ("out", "err"))
        assert int(status) <= 15 and "signal" not in err, (name, err)
        if out == "old\n":
            assert status != "0" and err, name
        elif out.count("\n") != whole.count("\n"):
            assert count_gaps(out) > count_gaps(whole) and err.count("\n") > 1, (name, err)
