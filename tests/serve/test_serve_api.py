# SPDX-License-Identifier: MIT
"""The REST API, and who is refused."""

import contextlib
import json
import os
import re
import socket
import ssl
import tempfile
from pathlib import Path

import pytest

from support.running import PATIENCE, wait_until
from support.served import (
    READ_TOKEN,
    WRITE_TOKEN,
    Served,
    await_close,
    certificate,
    refusals,
    token_options,
)

TYPES = {"string": str, "integer": int, "boolean": bool, "array": list, "object": dict}
NEVER_REMOTE = (
    "mem/read mem/write channel/submit pushbuf/asm pushbuf/disasm nv2080/method/call script energy "
    "record sim/run sim/fault selftest smi top holder relay serve vram/serve profile cudasw/run "
    "policy/run policy/check"
)


def test_every_read_in_the_openapi_document_answers_as_it_says(live):
    run = live("a100", faults=["process:gpu=0,pid=4180001,mib=5,util=5", "xid:gpu=0,code=31"])
    server = Served(run)
    document = server.request("/openapi.json").json
    schemas = document["components"]["schemas"]
    assert set(re.findall(r'schemas/(\w+)"', json.dumps(document))) == set(schemas)
    assert not [path for path in NEVER_REMOTE.split() if f"/v1/{path}" in document["paths"]]
    answered = set()
    for path, methods in document["paths"].items():
        operation = methods.get("get")
        if not operation or path == "/v1/samples" or not path.startswith("/v1/"):
            continue
        answer = server.request(path)
        if answer.code != 200:
            assert answer.code in (400, 404, 501, 403), (path, answer.text)
            assert answer.json["status"] in schemas["Status"]["enum"]
            continue
        reply = operation["responses"]["200"]["content"]["application/json"]["schema"]["allOf"][1]
        fields = schemas[reply["properties"]["rows"]["items"]["$ref"].split("/")[-1]]["properties"]
        for name, value in (pair for row in answer.json["rows"] for pair in row.items()):
            assert value is None or type(value) is TYPES[fields[name].get("type", "object")], path
            answered.add(path)
    assert {"/v1/gpu/info", "/v1/health", "/v1/process/list", "/v1/sample/power"} <= answered
    assert {"/v1/gsp/firmware", "/v1/nv2080/method/list"} <= answered
    (xid,) = server.request("/v1/xid/list").json["rows"]
    assert xid.items() > run.row("xid list").items()
    assert server.request("/v1/gpu/list").json["rows"] == run.rows("gpu list")

    for path in NEVER_REMOTE.split():
        assert server.request(f"/v1/{path}", {}).code == 404, path
    for query, phrase in {
        "xid/list?log=saved.log": "cannot be given over the network",
        "xid/list?follow": "cannot be given over the network",
        "engine/info?register=0": "cannot be given over the network",
        "sample/all?count=5": "cannot be given over the network",
        "gpu/list?devise=0": "did you mean device",
        "gpu/list?wake=maybe": "neither true nor false",
        "gpu/list?device=0%00": "NUL",
        "gpu/list?fields=%ff%22": "unknown field",
        "gpu/list?" + "all&" * 100: "too many",
        "samples?interval=1ms": "every 100 ms",
    }.items():
        answer = server.request(f"/v1/{query}")
        assert (answer.code, phrase in answer.json["error"]) == (400, True), answer.text
    assert server.request("/v1/gpu/list?device=7").code == 404
    assert "read-only" in server.request("/v1/mem/alloc", {"size": "1M"}).json["error"]


def test_a_stream_gives_the_samplers_readings_and_frees_its_place(live):
    server = Served(live("h100-x8"), "-d 0,1 --source=rm")
    server.until(lambda metrics: metrics.value("rmtool_gpu_power_watts", gpu=1))
    answer = server.request("/v1/samples?device=1&count=3&interval=100ms&fields=index,power_mw")
    rows = [json.loads(line) for line in answer.text.splitlines()]
    assert [(row["index"], row["power_mw"] > 0) for row in rows] == [(1, True)] * 3
    assert rows[0]["time"] < rows[2]["time"]
    with contextlib.ExitStack() as streams:
        for _ in range(8):
            connection = streams.enter_context(contextlib.closing(server.connect()))
            connection.request("GET", "/v1/samples?interval=1h")
            assert json.loads(streams.enter_context(connection.getresponse()).readline())["uuid"]
        assert server.request("/v1/samples").code == 503
    wait_until(lambda: server.request("/v1/samples?count=1").code == 200)


@pytest.mark.parametrize("option", ["token-file", "write-token-file"])
def test_a_token_that_any_user_can_read_is_refused(rmtool, option):
    with tempfile.NamedTemporaryFile("w", dir="/tmp") as token:
        print(WRITE_TOKEN, file=token, flush=True)
        os.chmod(token.name, 0o644)
        result = rmtool(f"serve --listen=127.0.0.1:0 --{option}={token.name}")
    (message,) = result.messages
    assert (result.status, "chmod o-r" in message) == (2, True)


def test_changes_need_the_write_token_and_are_logged(live):
    run = live("a100")
    options = token_options(run)
    (run.folder / "read.token").chmod(0o644)
    (run.folder / "write.token").chmod(0o640)
    server = Served(run, options, token=READ_TOKEN)
    wrong = None, "x", READ_TOKEN[:-1], READ_TOKEN + READ_TOKEN, WRITE_TOKEN.upper()
    for token in wrong:
        for path in "/metrics", "/openapi.json", "/v1/gpu/list", "/v1/samples", "/v1/nothing":
            answer = server.request(path, token=token)
            assert (answer.code, answer.headers["WWW-Authenticate"]) == (401, "Bearer")
    assert refusals(server)["token"] == 25
    assert server.request("/healthz", token=None).code == 200

    wish = {"device": 0, "size": "1M", "untested-driver": False}
    assert server.request("/v1/mem/alloc", wish, token=None).code == 401
    assert server.request("/v1/mem/alloc", wish).code == 403
    assert server.request("/v1/mem/alloc?size=1M", token=WRITE_TOKEN).code == 405
    for body in "[]", "{", '{"size": null}', '{"size": "1M"} x', '{"size": "1M"}\0', "{}":
        assert server.request("/v1/mem/alloc", body, token=WRITE_TOKEN).code == 400, body
    assert run.held()["video_bytes"] == 0

    (made,) = server.request("/v1/mem/alloc", wish, token=WRITE_TOKEN).json["rows"]
    assert run.row(f"mem info -d 0 -h {made['handle']}")["size_bytes"] == made["size_bytes"]
    assert server.request(f"/v1/mem/info?handle={made['handle']}").code == 200
    free = {"device": "0", "handle": made["handle"]}
    assert server.request("/v1/mem/free", free, token=WRITE_TOKEN).code == 200
    assert server.request("/v1/mem/free", free, token=WRITE_TOKEN).code == 404
    (kept,) = server.request(
        "/v1/resserve/reservation/create", {"gpu": 0, "size": 1}, token=WRITE_TOKEN
    ).json["rows"]
    log = server.log
    assert f"done, id {kept['id']}\n" in log
    assert re.findall(r"--(\S+): any user may read", log) == ["token-file"]
    assert re.search(r"change from 127.0.0.1:\d+ by http: mem alloc: refused", log)
    assert f"mem alloc --size=1M --device=0: done, handle {made['handle']}" in log
    assert re.search("mem free .*: done\n(.*\n)*.*mem free .*: failed", log)
    assert READ_TOKEN not in log
    assert WRITE_TOKEN not in log


def test_browsers_big_bodies_and_stalled_connections_disturb_nobody(live):
    server = Served(live("a100"))
    for header in (
        {"Host": "rebound.example:80"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ):
        assert server.request("/v1/gpu/list", headers=header).code == 403
    for host in "localhost", "[::1]:9400", "127.0.0.1:1":
        assert server.request("/healthz", headers={"Host": host}).code == 200
    for path, allowed in {"/metrics": "GET, HEAD", "/v1/mem/free": "POST"}.items():
        answer = server.request(path, method="DELETE")
        assert (answer.code, answer.headers["Allow"]) == (405, allowed)
    assert server.request("/v1/gpu/list", method="DELETE").code == 405
    assert server.request("/").code == 404

    def send(head):
        connection = socket.create_connection(("127.0.0.1", server.port), PATIENCE)
        connection.sendall(head)
        return connection

    def answer_to(head):
        with send(head) as connection, contextlib.suppress(ConnectionResetError):
            return connection.recv(12)
        return b""

    post = b"POST /v1/gpu/list HTTP/1.1\r\nHost: localhost\r\n"
    assert answer_to(post + b"Content-Length: 16385\r\n\r\n") == b"HTTP/1.1 413"
    assert answer_to(post + b"Transfer-Encoding: chunked\r\n\r\n5000\r\n" + b" " * 0x5000) == b""
    assert answer_to(post + b"X: " + b"x" * 40000) in (b"HTTP/1.1 431", b"")
    assert refusals(server)["too_large"] == 2

    with contextlib.ExitStack() as stack:
        stalled = [stack.enter_context(send(post if n % 2 else b"")) for n in range(100)]
        assert server.request("/v1/gpu/list").code == 200
        assert refusals(server)["stalled"] >= 100 - 64
        await_close(stalled[0])

    # One that keeps sending a byte now and then is cut off as well.
    server = Served(server.run, "--client-timeout=100ms")
    with send(post) as slow, pytest.raises(ConnectionError):
        wait_until(lambda: not slow.send(b"x"))
    assert refusals(server)["stalled"]


def test_another_address_offers_commands_only_with_tls_and_a_token(live, tmp_path):
    run = live("a100")
    cert, key = certificate(tmp_path)
    tls, tokens = f"--tls-cert={cert} --tls-key={key}", token_options(run)
    for options, trust in ("--write-token-file=write.token", None), (tls, cert):
        server = Served(run, options, host="0.0.0.0", trust=trust, token=WRITE_TOKEN)
        for path in "/metrics", "/healthz":
            assert server.request(path, token=None).code == 200
        for path in "/v1/gpu/list", "/v1/samples", "/openapi.json":
            assert server.request(path).code == 403
        assert server.request("/v1/mem/alloc", {"size": "1M"}).code == 403
        assert "serves only /metrics" in server.log
        server.stop()
    server = Served(run, f"{tls} {tokens}", host="", trust=cert)
    assert ("https://[::]:" in server.log) == Path("/proc/net/if_inet6").exists()
    assert server.request("/v1/gpu/list").code == 401
    assert server.request("/v1/gpu/list", token=READ_TOKEN).json["rows"][0]["index"] == 0
    server.tls.maximum_version = ssl.TLSVersion.TLSv1_2
    assert server.request("/healthz").code == 200
    server.tls.set_ciphers("ECDHE-ECDSA-AES128-SHA")
    with pytest.raises((ssl.SSLError, ConnectionError)):
        server.request("/healthz")
    run.refused(f"serve --listen=127.0.0.1:{server.port}", 1, "Address already in use")


@pytest.mark.parametrize(
    ("options", "phrase"),
    [
        ("--listen=9400", "such as 127.0.0.1:9400"),
        ("--listen=127.0.0.1:65536", "such as 127.0.0.1:9400"),
        ("--listen=:0 --token-file=good", "in the clear"),
        ("--token-file=short", "shorter than 16"),
        ("--token-file=long", "longer than 1024"),
        ("--token-file=two", "one token"),
        ("--token-file=good --write-token-file=good", "separate"),
        ("--tls-cert=good", "both"),
        ("--tls-cert=good --tls-key=good", "PEM"),
    ],
)
def test_a_mistake_is_one_line(rmtool, tmp_path, monkeypatch, options, phrase):
    files = {"good": READ_TOKEN, "short": "abc", "long": "x" * 1025, "two": f"{READ_TOKEN}\nmore"}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    monkeypatch.chdir(tmp_path)
    result = rmtool.on_host(f"serve {options}")
    (message,) = result.messages
    assert (result.status, phrase in message) == (2, True), message
