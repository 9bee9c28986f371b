# SPDX-License-Identifier: MIT
"""rmtool's own servers, streams and holders make way for a reset, unless that would lose data."""

import os
import signal
import sys

import pytest

from cli.settings.test_reset import DEVICE, delay, is_bound
from support.disks import PLUGIN, disk_environment
from support.running import wait_until
from support.served import WRITE_TOKEN, Served, token_options

RESERVE = "resserve reservation create --gpu=0 --engine=ce --size=2 --memory=4M"


def health(metrics, gpu=0):
    return metrics.value("rmtool_gpu_health", gpu=gpu)


def test_a_server_steps_aside_returns_and_clears_its_verdict(idle):
    run = idle("xid:gpu=1,code=119", machine="h100-x8")
    server = Served(run, f"-d 0,1 --interval=100ms {token_options(run)}", token=WRITE_TOKEN)
    server.until(lambda metrics: (health(metrics), health(metrics, 1)) == (0, 3))
    assert server.request("/v1/gpu/reset", {"device": "1"}).code == 404
    assert "rmtool-serve (pid" in run("gpu reset -d 1 --dry-run").err
    assert server.metrics().states() == ["ok", "ok"]
    run("gpu reset -d 1")
    server.until(lambda metrics: metrics.states() == ["ok", "ok"] and health(metrics, 1) == 0)
    # Only its NVML holds a GPU that it does not watch.
    run("gpu reset -d 2")
    assert "has gone" not in server.log


def test_a_server_whose_call_hangs_makes_way(idle):
    run = idle("slow-start:ms=1")
    server = Served(run, "--deadline=500ms --interval=100ms")
    server.until(lambda metrics: health(metrics) == 0)
    run.fault("hang:gpu=0")
    server.until(lambda metrics: metrics.states() == ["hung"])
    run("gpu reset --deadline=500ms")
    server.until(lambda metrics: health(metrics) == 0)


def test_streams_go_on_after_a_reset(idle):
    run = idle()
    sampler = run.start("sample power --interval=50ms --format=json")
    listener = run.start("xid list --follow --format=json")
    logs = [open(f"{run.logs[pid]}1") for pid in (sampler, listener)]  # noqa: SIM115
    wait_until(lambda: run("gpu reset --dry-run").err.count("rmtool (pid") >= 2)
    run("gpu reset")
    logs[0].read()
    wait_until(lambda: '"power_mw":null' not in (logs[0].read() or '"power_mw":null'))
    wait_until(lambda: run.fault("xid:gpu=0,code=13,event-only") or "event" in logs[1].read())
    for pid, log in zip((sampler, listener), logs, strict=True):
        log.close()
        os.kill(pid, signal.SIGINT)
        assert run.finish(pid).status == 0


def test_unused_reservations_come_back_as_they_were(idle):
    run = idle()
    run(f"resserve reservation release --id={run.row(RESERVE)['id']}")
    before = [run.row(RESERVE), run.row(RESERVE)]
    run("gpu reset")
    assert run.rows("resserve reservation list") == before
    assert run.channel() not in (0, 1, 2, 3)


def test_a_reservation_that_cannot_come_back_is_told_of(idle):
    run = idle()
    run(RESERVE)
    run.fault("rm-error:call=NV01_MEMORY_LOCAL_USER")
    run("gpu reset")
    wait_until(lambda: not run.holders())
    told = run("resserve reservation list").err
    assert "could not return after a reset" in told and "make it again with" in told


@pytest.mark.parametrize("kind", ["memory", "channel", "reserved memory"])
def test_a_holder_with_anything_to_lose_refuses(idle, kind):
    run = idle()
    if kind == "channel":
        run.channel()
    else:
        handle = run.alloc() if kind == "memory" else run.row(RESERVE)["handle"]
        run(f"mem write -d 0 -h {handle} --file={run.write('in.bin', 'precious')}")
    (holder,) = run.holders()
    assert f"(pid {holder}); its memory, channels or events would" in run("gpu reset", 1).err
    assert kind == "channel" or run.read(handle).startswith(b"precious")


def test_the_disk_refuses(idle, build):
    run = idle()
    settings = [f"{name}={value}" for name, value in disk_environment(build).items()]
    nbdkit = ["nbdkit", "-f", "-U", "disk.sock", "-P", "pid", build / PLUGIN, "16M", "backend=rm"]
    pid = run.start_program(["env", *settings, *nbdkit])
    wait_until((run.folder / "pid").exists)
    assert f"nbdkit (pid {pid}); the data on that rmtool vram disk" in run("gpu reset", 1).err


def test_monitors_return_if_the_command_is_killed(idle):
    run = idle(delay("reset"))
    server = Served(run, "--interval=100ms")
    server.until(lambda metrics: health(metrics) == 0)
    front = run.start("gpu reset")
    wait_until(lambda: not is_bound(run))
    server.until(lambda metrics: metrics.states() == ["released"])
    os.kill(front, signal.SIGKILL)
    run.fault(delay("reset", 1))
    # Rather than wait for the request to lapse, move its time back by as long as it may last.
    shift = (
        f"import os; fd = os.open('{DEVICE}/vendor', os.O_RDONLY);"
        "os.utime(fd, ns=(0, os.stat(fd).st_mtime_ns - 5 * 10**9))"
    )
    assert run.finish(run.start_program([sys.executable, "-Sc", shift])).status == 0
    server.until(lambda metrics: metrics.states() == ["ok"] and health(metrics) == 0)
