# SPDX-License-Identifier: MIT
"""The server goes on when its log, its descriptors, its turns or its samplers run out."""

import contextlib
import ctypes
import fcntl
import os
import re
import resource
import signal
import socket
from pathlib import Path

import pytest

from support.consumers import free_port
from support.running import PATIENCE, wait_until
from support.served import WRITE_TOKEN, Served, refusals


class ServedToPipe(Served):
    """Its stderr is a pipe that is read only on request."""

    def __init__(self, run, options):
        path = run.folder / "log.fifo"
        os.mkfifo(path)
        self.pipe, self.text = os.open(path, os.O_RDWR | os.O_NONBLOCK), ""
        fcntl.fcntl(self.pipe, fcntl.F_SETPIPE_SZ, 4096)
        super().__init__(run, options, shell=f"exec 2>{path}")

    @property
    def log(self):
        with contextlib.suppress(BlockingIOError):
            self.text += os.read(self.pipe, 1 << 20).decode()
        return self.text

    def fill_log(self):
        with contextlib.suppress(BlockingIOError):
            while True:
                os.write(self.pipe, b"\n")


def test_a_full_log_stops_nothing_and_its_losses_are_counted(live):
    run = live("h100-x8")
    nobody = f"http://127.0.0.1:{free_port()}"
    options = f"-d 0,1 --source=rm --write-token-file={run.write('token', WRITE_TOKEN)}"
    server = ServedToPipe(run, f"{options} --otlp={nobody} --push-interval=1s")
    server.fill_log()
    run.fault("lost:gpu=1")
    server.until(lambda metrics: metrics.states() == ["ok", "lost"])
    server.until(lambda metrics: metrics.value("rmtool_push_retries_total"))
    wish = {"device": 0, "size": "1M"}
    assert server.request("/v1/mem/alloc", wish, token=WRITE_TOKEN).code == 200
    assert len(server.request("/v1/samples?count=2&device=0").text.splitlines()) == 2
    assert server.metrics().value("rmtool_serve_log_dropped_lines_total") == 0
    for _ in range(500):
        server.request("/v1/mem/alloc", {"x" * 80: 1}, token=WRITE_TOKEN)
    dropped = server.metrics().value("rmtool_serve_log_dropped_lines_total")
    server.await_log(f"{dropped:.0f} lines were dropped")
    assert server.log.count("unknown option") + dropped == 500
    assert re.search(r"GPU 1 .* is lost(.*\n)+.*done, handle", server.log)

    server.fill_log()
    server.signal(signal.SIGUSR1)
    server.until(lambda metrics: metrics.states() == ["released"] * 2 and not server.workers())
    assert server.stop().status == 0
    os.close(server.pipe)


def connect(port):
    return socket.create_connection(("127.0.0.1", port), PATIENCE)


def test_silent_clients_cannot_take_the_last_descriptors(build, live):
    has_grpc = (build / "libexec/rmtool/rmtool-grpc.so").exists()
    options = "--client-timeout=120s --source=rm" + " --grpc=127.0.0.1:0" * has_grpc
    server = Served(live("a100"), options, shell="ulimit -n 32")
    ports = [server.port, *map(int, re.findall(r"gRPC on \S+:(\d+)", server.log))]
    with contextlib.ExitStack() as stack:
        for port in ports * 40:
            stack.enter_context(connect(port))
        wait_until(lambda: refusals(server)["stalled"] > 40 * len(ports) - 32)
        assert server.request("/v1/gpu/list").code == 200
        assert server.metrics().states() == ["ok"]
        assert server.stop().status == 0


def test_it_sleeps_while_no_descriptor_can_be_had(live):
    server = Served(live("a100"), "--source=rm")
    (sampler,) = wait_until(lambda: len(found := server.workers()) == 1 and found)

    def total(pattern):
        files = Path(f"/proc/{server.pid}/task").glob("*/status")
        return {file: int(re.search(pattern, file.read_text())[1]) for file in files}

    def sleeps():
        return total(r"\nvoluntary_ctxt_switches:\s+(\d+)")

    def ticks():
        fields = Path(f"/proc/{server.pid}/stat").read_text().rpartition(")")[2].split()
        return int(fields[11]) + int(fields[12])

    limits = resource.prlimit(server.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with connect(server.port) as waiting:
        waiting.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
        main = Path(f"/proc/{server.pid}/task/{server.pid}/status")
        before, turns = ticks(), sleeps()[main]
        wait_until(lambda: sleeps()[main] > turns + 25)
        assert ticks() - before < 20
        resource.prlimit(server.pid, resource.RLIMIT_NOFILE, limits)
        assert waiting.recv(12).endswith(b" 200")
    assert sampler in server.workers()


def test_readers_cannot_lock_out_the_write_token(live):
    run = live("h100-x8", faults=["hang:gpu=1"])
    server = Served(run, f"-d 0 --source=rm --write-token-file={run.write('token', WRITE_TOKEN)}")
    slow = "/v1/gpu/info?device=1&deadline=25s&start-deadline=25s"
    with contextlib.ExitStack() as stack:

        def occupy(path, count, headers):
            for _ in range(count):
                connection = stack.enter_context(contextlib.closing(server.connect()))
                connection.request("GET", path, headers=headers)

        def commands():
            tasks = Path(f"/proc/{server.pid}/task").glob("*/children")
            return sum(bool(x.read_text()) for x in tasks if x.parent.name != str(server.pid))

        occupy(slow, 4, {})
        occupy("/v1/samples", 9, {})
        wait_until(lambda: commands() == 4 and refusals(server)["busy"])
        for path in "/v1/nv2080/event/list?device=0", "/v1/samples?count=1":
            assert server.request(path).code == 503
            assert server.request(path, token=WRITE_TOKEN).code == 200
        occupy(slow, 4, {"Authorization": f"Bearer {WRITE_TOKEN}"})
        wait_until(lambda: commands() == 8)
        wish = {"device": 0, "size": "1M"}
        assert server.request("/v1/mem/alloc", wish, token=WRITE_TOKEN).code == 200
        assert server.stop().status == 0


def is_up(metrics):
    return metrics.value("rmtool_gpu_up") == 1 and metrics.find("rmtool_gpu_power_watts")


@pytest.mark.parametrize("source", ["rm", "nvml"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGSTOP])
def test_a_gpu_whose_sampler_has_stopped_is_not_up(live, source, number):
    server = Served(live("a100"), f"--source={source}")
    server.until(is_up)

    def send(number):
        for worker in server.workers():
            with contextlib.suppress(ProcessLookupError):
                os.kill(worker, number)
        return True

    metrics = server.until(lambda metrics: send(number) and metrics.states() == ["stalled"])
    assert (metrics.value("rmtool_gpu_up"), metrics.value("rmtool_gpu_health")) == (0, 1)
    assert metrics.find("rmtool_gpu_health_cause", cause="its sampler has stopped")
    assert metrics.find("rmtool_gpu_power_watts") == []
    server.await_log("is stalled")
    send(signal.SIGCONT)
    server.until(lambda metrics: is_up(metrics) and metrics.value("rmtool_gpu_health") == 0)


def test_a_gpu_stays_hung_until_its_released_sampler_has_ended(live):
    """Until its tracer has waited for it, a killed sampler's parent sees it as still running."""
    run = live("a100")
    server = Served(run, "--source=rm --deadline=500ms")
    server.until(is_up)
    (sampler,) = wait_until(lambda: len(found := server.workers()) == 1 and found)
    run.fault("hang:gpu=0")
    server.until(lambda metrics: metrics.states() == ["hung"])
    seize = 0x4206
    if ctypes.CDLL(None).ptrace(seize, sampler, None, None) != 0:
        pytest.skip("needs ptrace")
    try:
        server.signal(signal.SIGUSR1)
        server.await_log("1 of the workers are stuck")
        run.fault("clear")
        opens = run.stats()["gpu_opens"]
        server.signal(signal.SIGUSR2)
        server.until(lambda metrics: metrics.states() == ["hung"])
        assert run.stats()["gpu_opens"] == opens
    finally:
        os.kill(sampler, signal.SIGKILL)
        os.waitpid(sampler, 0)
    server.until(is_up)


def test_a_sampler_that_is_stuck_outside_the_driver_is_noticed(live):
    """A tracer's stop is hidden from the parent, and leaves the page's thread running."""
    server = Served(live("a100"), "--source=rm --deadline=500ms")
    server.until(is_up)
    (sampler,) = wait_until(lambda: len(found := server.workers()) == 1 and found)
    seize, interrupt, detach = 0x4206, 0x4207, 17

    def ptrace(request):
        return ctypes.CDLL(None).ptrace(request, sampler, None, None) == 0

    if not (ptrace(seize) and ptrace(interrupt)):
        pytest.skip("needs ptrace")
    try:
        os.waitpid(sampler, 0)
        server.until(lambda metrics: metrics.value("rmtool_gpu_up") == 0)
    finally:
        ptrace(detach)
    server.until(is_up)
