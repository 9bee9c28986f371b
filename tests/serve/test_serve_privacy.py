# SPDX-License-Identifier: MIT
"""Without a token, the server shows a program's name and nothing of its arguments."""

import json
import os

import pytest

from support.running import wait_until
from support.served import READ_TOKEN, WRITE_TOKEN, Served, token_options

SECRET = "s3cr3t"
PROCESS = "process:gpu=0,mib=5,util=5"
FAULTS = [
    "no-processes",
    f"{PROCESS},pid=4180001,args=--token={SECRET},env=KEY={SECRET},name=/opt/{SECRET}/train",
    # As after setproctitle(), which also puts the line's start in the kernel's name for it.
    f"{PROCESS},pid=4180002,name=vllm -k {SECRET} --port 8000",
    f"{PROCESS},pid=4180003,name=KEY={SECRET} python",
    f"xid:gpu=0,code=48,pid=4180002,comm=vllm -k {SECRET}",
]


def test_no_route_shows_an_argument_without_a_token(live):
    run = live("a100", faults=FAULTS)
    server = Served(run, f"--dcgm-names --write-token-file={run.write('token', WRITE_TOKEN)}")
    assert SECRET not in server.until(lambda metrics: metrics.find("rmtool_job_processes")).text
    for path, methods in server.request("/openapi.json").json["paths"].items():
        options = [each["name"] for each in methods.get("get", {}).get("parameters", [])]
        if "fields" in options and not path.startswith("/v1/sample"):
            assert SECRET not in server.request(f"{path}?fields=all").text, path
    for token in None, "a-wrong-token":
        rows = server.request("/v1/process/list?fields=command", token=token).json["rows"]
        assert [row["command"] for row in rows] == ["train", "vllm", "KEY"]
    (xid,) = server.request("/v1/xid/list").json["rows"]
    assert xid["process"] == "vllm"
    assert SECRET not in server.log


@pytest.mark.parametrize("token", [READ_TOKEN, WRITE_TOKEN])
def test_a_token_shows_what_the_command_line_does(live, token):
    run = live("a100", faults=FAULTS)
    server = Served(run, token_options(run), token=token)
    rows = server.request("/v1/process/list?fields=process,command").json["rows"]
    assert rows == run.rows("process list --fields=process,command")
    assert [SECRET in json.dumps(row) for row in rows] == [True] * 3


def test_a_traced_programs_rewritten_first_argument_is_not_shown(live, build):
    run = live("a100", faults=["no-processes"])
    os.mkfifo(run.folder / "in")
    work = f"exec -a 'work --key=a/{SECRET}' {build}/example-cuda-work --hold <in"
    run.start_program(["rmtool", "cudasw", "run", "--", "bash", "-c", work])
    server = Served(run)
    with open(run.folder / "in", "w"):
        wait_until(lambda: SECRET in run("cudasw context list --fields=process").out)
        rows = server.request("/v1/cudasw/context/list").json["rows"]
    assert [row["process"] for row in rows if row["traced"]] == ["example-cuda-wo"]


def test_a_virtual_machines_arguments_are_not_shown(live):
    run = live("vgpu-host", admin=True)
    rows = Served(run).request("/v1/vgpu/list?fields=vm").json["rows"]
    assert "render1" in {row["vm"] for row in run.rows("vgpu list")} - {row["vm"] for row in rows}
