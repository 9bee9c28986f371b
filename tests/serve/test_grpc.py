# SPDX-License-Identifier: MIT
"""The gRPC listener, driven by grpcio from the .proto that the build makes."""

import contextlib
import queue
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import bare_grpc
import grpc
import hpack
import pytest
from google.protobuf import descriptor_pb2, descriptor_pool, message_factory
from grpc import StatusCode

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


@pytest.fixture(scope="module")
def service(build, tmp_path_factory):
    compiled = tmp_path_factory.mktemp("proto") / "set"
    protoc = [sys.executable, "-m", "grpc_tools.protoc", "--fatal_warnings", f"-o{compiled}"]
    subprocess.run([*protoc, f"-I{build}/src/programs/serve/grpc", "rmtool.proto"], check=True)
    pool = descriptor_pool.DescriptorPool()
    pool.Add(descriptor_pb2.FileDescriptorSet.FromString(compiled.read_bytes()).file[0])
    return pool.FindServiceByName("rmtool.v1.Rmtool")


def port_of(server):
    return int(re.search(r"gRPC on 127.0.0.1:(\d+)", server.log)[1])


def connect(server, start):
    connection = socket.create_connection(("127.0.0.1", port_of(server)), PATIENCE)
    connection.sendall(start)
    return connection


def frames_of_answer(server, request):
    """Each block of headers as a dict, "data" for a run of it, and the code of a reset."""
    decoder, seen = hpack.Decoder(), []
    with connect(server, request) as connection, connection.makefile("rb") as incoming:
        while head := incoming.read(9):
            kind, flags, payload = head[3], head[4], incoming.read(int.from_bytes(head[:3], "big"))
            if kind == bare_grpc.RST_STREAM:
                return [*seen, int.from_bytes(payload, "big")]
            if kind == bare_grpc.DATA and seen[-1] != "data":
                seen.append("data")
            if kind == bare_grpc.HEADERS:
                seen.append(dict(decoder.decode(payload)))
                if flags & bare_grpc.END_STREAM:
                    break
    return seen


class Client:
    """client("GpuList", device="0")"""

    def __init__(self, service, server, authority=None, token=None):
        self.service, self.token = service, token
        target = f"127.0.0.1:{port_of(server)}"
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if authority:
            credentials = grpc.ssl_channel_credentials(Path(authority).read_bytes())
            self.channel = grpc.secure_channel(target, credentials, options)
        else:
            self.channel = grpc.insecure_channel(target, options)

    def send(self, name, request, token=None, reply=None, streams=False):
        token = self.token if token is None else token
        kind = self.channel.unary_stream if streams else self.channel.unary_unary
        call = kind(f"/{self.service.full_name}/{name}", response_deserializer=reply)
        metadata = [("authorization", f"Bearer {token}")] if token else []
        return call(request, metadata=metadata, timeout=PATIENCE)

    def __call__(self, name, token=None, **options):
        method = self.service.methods_by_name[name]
        request = message_factory.GetMessageClass(method.input_type)(**options)
        reply = message_factory.GetMessageClass(method.output_type).FromString
        return self.send(name, request.SerializeToString(), token, reply, method.server_streaming)


@contextlib.contextmanager
def refused(code, phrase=""):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    assert (caught.value.code(), phrase in caught.value.details()) == (code, True), caught.value


@pytest.fixture
def secure(live, service, tmp_path):
    def start(options="", **machine):
        run, (chain, key) = live(**machine), certificate(tmp_path)
        tls = f"--tls-cert={chain} --tls-key={key}"
        server = Served(run, f"--grpc=127.0.0.1:0 {token_options(run)} {tls} {options}")
        return server, Client(service, server, chain, READ_TOKEN)

    return start


def test_arguments_are_shown_only_with_a_token(live, service):
    process = "process:gpu=0,pid=4180001,mib=5,util=5,args=--key=1,name=train"
    run = live("a100", faults=["no-processes", process])
    server = Served(run, f"--grpc=127.0.0.1:0 --write-token-file={run.write('token', WRITE_TOKEN)}")
    replies = [Client(service, server)("ProcessList", token) for token in (None, WRITE_TOKEN)]
    assert [reply.rows[0].command for reply in replies] == ["train", "train --key=1"]


def test_the_proto_keeps_its_numbers_and_offers_nothing_local(service):
    def numbers(message, *names):
        return [message.fields_by_name[name].number for name in names]

    method = service.methods_by_name["StreamSamples"]
    row = method.output_type.fields_by_name["rows"].message_type
    assert numbers(method.input_type, "device", "interval") == [9470483, 16597624]
    assert numbers(row, "sampled_at_ns", "missing", "uuid", "power_mw") == [
        1,
        2,
        26242738,
        15864623,
    ]
    assert {"GpuList", "Health", "MemAlloc"} <= set(service.methods_by_name)
    local = {"MemRead", "MemWrite", "ChannelSubmit", "Nv2080MethodCall", "Script", "SimRun"}
    assert not local & set(service.methods_by_name)
    options = {field.name for method in service.methods for field in method.input_type.fields}
    assert not options & {"file", "output", "format", "trace"}


def test_commands_over_tls_give_what_the_command_line_gives(secure):
    server, client = secure(machine="h100-x8", faults=["lost:gpu=2"])
    reply = client("GpuInfo", fields="all")
    expected = server.run.rows("gpu info --fields=all", reply.exit_status)
    assert (reply.exit_status, reply.simulated) == (15, True)
    assert any("GPU 2" in message for message in reply.messages)
    for row, truth in zip(reply.rows, expected, strict=True):
        for name in "index", "pci_address", "state", "mem_total_bytes", "ecc_enabled", "serial":
            assert (getattr(row, name) if row.HasField(name) else None) == truth[name]
            assert row.missing.get(name) == truth["missing"].get(name)
        assert row.pci_vendor_id == int(truth["pci_vendor_id"], 16)
    assert reply.rows[2].missing["power_mw"] == "lost"
    assert reply.rows[0].sources["power_mw"] == "page"
    (row,) = client("GpuList", device="3", fields="index", all=True).rows
    assert [(field.name, value) for field, value in row.ListFields()] == [("index", 3)]
    with refused(StatusCode.NOT_FOUND):
        client("GpuList", device="9")
    with refused(StatusCode.INVALID_ARGUMENT, "'100%é'"):
        client("GpuList", fields="100%é")


def test_changes_need_the_write_token_and_are_logged(secure):
    server, client = secure()
    for token in "", READ_TOKEN[:-1], READ_TOKEN + "x":
        with refused(StatusCode.UNAUTHENTICATED):
            client("GpuList", token)
        with refused(StatusCode.UNAUTHENTICATED):
            next(client("StreamSamples", token))
    with refused(StatusCode.PERMISSION_DENIED):
        client("MemAlloc", device="0", size="1M")
    assert server.run.ours("mem list -d 0") == []
    (memory,) = client("MemAlloc", WRITE_TOKEN, device="0", size="1M").rows
    assert server.run.row(f"mem info -d 0 -h {memory.handle}")["size_bytes"] == 1 << 20
    for name in "MemRead", "Script", "NoSuchThing":
        with refused(StatusCode.UNIMPLEMENTED, "rmtool.proto"):
            client.send(name, b"", WRITE_TOKEN)
    with refused(StatusCode.UNKNOWN, "is free"):
        client("MemAlloc", WRITE_TOKEN, device="0", size="900G")
    client("MemFree", WRITE_TOKEN, device="0", handle=memory.handle)
    assert re.search(r"change from 127.0.0.1:\d+ by grpc: mem alloc", server.log)
    assert "0123456789" not in server.log
    server.signal(signal.SIGUSR1)
    server.await_log("all GPUs released")
    with refused(StatusCode.UNAVAILABLE, "released"):
        client("GpuList")


def test_samples_stream_until_their_count_a_cancel_or_a_stop(secure):
    server, client = secure("-d 0,1 --deadline=500ms --source=rm", machine="h100-x8")
    options = {"device": "0,1", "interval": "100ms", "fields": "index,state,power_mw"}
    times = [reply.rows[0].sampled_at_ns for reply in client("StreamSamples", count=3, **options)]
    assert len(times) == 3
    assert times == sorted(set(times))

    stream = client("StreamSamples", **options)
    wait_until(lambda: all(row.power_mw for row in next(stream).rows))
    server.run.fault("hang:gpu=1")
    good, hung = next(
        r.rows
        for r in stream
        if [row.state for row in r.rows] == ["ok", "hung"] and r.rows[0].power_mw
    )
    assert (good.HasField("power_mw"), hung.HasField("power_mw")) == (True, False)

    def opened():
        other = client("StreamSamples", interval="60s")
        with contextlib.suppress(grpc.RpcError):
            next(other)
            return other
        assert other.code() == StatusCode.RESOURCE_EXHAUSTED
        return None

    others = list(iter(opened, None))
    assert len(others) == 7
    others[0].cancel()
    wait_until(opened)
    assert server.stop().status == 0
    with refused(StatusCode.UNAVAILABLE, "stopping"):
        list(stream)


def test_bad_requests_and_stalled_connections_disturb_nobody(live, service):
    server = Served(live(), "--grpc=127.0.0.1:0")
    client = Client(service, server)
    stream = client("StreamSamples", interval="500ms")
    next(stream)
    with contextlib.ExitStack() as sockets:
        await_close(
            sockets.enter_context(connect(server, b"GET / HTTP/1.1\r\nHost: localhost\r\n\r\n"))
        )
        starts = (bare_grpc.request()[: 2 * count] for count in range(80))
        stalled = [sockets.enter_context(connect(server, start)) for start in starts]
        assert Client(service, server)("GpuList").rows
        await_close(stalled[0])
        for request, code, phrase in (
            (bytes(20_000), StatusCode.RESOURCE_EXHAUSTED, "too large"),
            (bytes(2_000_000), StatusCode.RESOURCE_EXHAUSTED, "too large"),
            (b"\x08\x01", StatusCode.INVALID_ARGUMENT, "number 1"),
            (b"\x0a\x7f", StatusCode.INTERNAL, "not a protocol buffer"),
        ):
            with refused(code, phrase):
                client.send("GpuList", request)
        unsent = queue.Queue()
        reflection = client.channel.stream_stream("/grpc.reflection.v1.ServerReflection/Info")
        with refused(StatusCode.UNIMPLEMENTED, "rmtool.proto"):
            next(reflection(iter(unsent.get, None)))
        unsent.put(None)
        with refused(StatusCode.INVALID_ARGUMENT, "NUL"):
            client("GpuList", device="0\0")
        with refused(StatusCode.PERMISSION_DENIED):
            client("MemAlloc", device="0", size="1M")
        assert server.metrics().value("rmtool_gpus") == 1
    assert not stream.done()
    assert (refusals(server)["too_large"], refusals(server)["stalled"] > 16) == (2, True)
    assert client("GpuList").rows

    impatient = Served(server.run, "--grpc=127.0.0.1:0 --client-timeout=100ms")
    for start in b"", bare_grpc.request()[:-5], bare_grpc.request(window=0):
        with connect(impatient, start) as connection:
            await_close(connection)
    assert refusals(impatient)["stalled"] >= 3


def test_the_frames_are_those_of_the_protocol(live, service):
    run = live()
    server = Served(run, f"--grpc=127.0.0.1:0 --write-token-file={run.write('token', WRITE_TOKEN)}")

    def answer(method="GpuList", body=bytes(5), headers=None):
        return frames_of_answer(server, bare_grpc.request(method, body, headers))

    def message(method, *all_options):
        request = message_factory.GetMessageClass(service.methods_by_name[method].input_type)
        content = b"".join(request(**options).SerializeToString() for options in all_options)
        return len(content).to_bytes(5, "big") + content

    head, data, trailers = answer(body=message("GpuList", {"device": "9"}, {"device": "0"}))
    assert (head["content-type"], data, trailers) == (
        "application/grpc",
        "data",
        {"grpc-status": "0"},
    )
    compressed = b"\1" + bytes(4)
    for body, headers, code in (
        (b"", {}, StatusCode.UNIMPLEMENTED),
        (bytes(10), {}, StatusCode.UNIMPLEMENTED),
        (bytes(4) + b"\1", {}, StatusCode.INTERNAL),
        (compressed, {}, StatusCode.INTERNAL),
        (compressed, {"grpc-encoding": "gzip"}, StatusCode.UNIMPLEMENTED),
        (bytes(5), {f"x{n}": "" for n in range(250)}, StatusCode.RESOURCE_EXHAUSTED),
    ):
        (alone,) = answer(body=body, headers=headers)
        assert (alone[":status"], alone["grpc-status"]) == ("200", str(code.value[0])), alone
    assert answer(headers={":method": "PUT"})[0][":status"] == "405"
    assert answer(headers={"content-type": "text/plain"})[0][":status"] == "415"

    cancel = 8
    assert answer("StreamSamples", headers={"grpc-timeout": "50m"})[-1] == cancel
    assert answer(headers={"grpc-timeout": "99999999H"})[-1] == {"grpc-status": "0"}
    too_late = {"grpc-timeout": "0n", "authorization": f"Bearer {WRITE_TOKEN}"}
    assert answer("MemAlloc", message("MemAlloc", {"size": "1M"}), too_late) == [cancel]
    assert "mem alloc" not in server.log


def test_beyond_loopback_it_needs_tls_and_a_token(live, tmp_path):
    chain, key = certificate(tmp_path)
    run = live()
    token = f"--token-file={run.write('token', READ_TOKEN)}"
    for options in "", token, f"--tls-cert={chain} --tls-key={key}":
        run.refused(f"serve --listen=127.0.0.1:0 --grpc=0.0.0.0:0 {options}", 2, "beyond loopback")
    run.refused("serve --listen=127.0.0.1:0 --grpc=127.0.0.1", 2, "--grpc")


def test_a_port_that_is_taken_is_refused_with_the_option_to_change(live):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        line = f"serve --listen=127.0.0.1:0 --grpc=127.0.0.1:{taken.getsockname()[1]}"
        live().refused(line, 1, "Address already in use; choose another with --grpc")


def test_no_change_of_a_gpu_is_offered_over_rest_grpc_or_the_relay(live, service):
    run = live("a100", admin=True)
    server = Served(run, f"--grpc=127.0.0.1:0 {token_options(run)}", token=WRITE_TOKEN)
    client = Client(service, server, token=WRITE_TOKEN)
    for name in "gpu set", "gpu reset", "mig create", "mig destroy", "smi":
        path = f"/v1/{name.replace(' ', '/')}"
        assert server.request(path, {"device": "0", "power-limit": "200"}).code == 404
        assert path not in server.request("/openapi.json").json["paths"]
        with refused(StatusCode.UNIMPLEMENTED):
            client.send(name.title().replace(" ", ""), b"")
        run.refused(["relay", "", "trusted", name, "power-limit", "200"], 2, "only rmtool serve")
    assert run.row("gpu info --fields=power_limit_mw")["power_limit_mw"] == 250_000
