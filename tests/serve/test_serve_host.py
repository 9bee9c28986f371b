# SPDX-License-Identifier: MIT
"""The host's verdict, in /metrics and the pushes, is the one that `health` gives."""

import pytest

from cli.fleet.test_fleet import SXID
from serve.test_push import FAST, export_where
from support.consumers import checked_metrics
from support.receiver import Receiver
from support.running import wait_until
from support.served import Served

SCALE = "ok", "unknown", "warn", "fail"


def host_health(metrics):
    causes = [labels["cause"] for labels, _ in metrics.find("rmtool_host_health_cause")]
    return SCALE[int(metrics.value("rmtool_host_health"))], "".join(causes)


def await_host(server, verdict, phrase):
    def holds(metrics):
        found, cause = host_health(metrics)
        return found == verdict and phrase in cause

    return server.until(holds)


@pytest.mark.parametrize(
    ("machine", "faults", "options", "verdict"),
    [
        ("a100", [], "--expect=1", "ok"),
        ("laptop", [], "", "ok"),
        ("a100", ["no-nvml"], "", "ok"),
        ("a100", ["no-driver"], "", "fail"),
        ("a100", ["no-nodes"], "", "fail"),
        ("a100", ["nvml-mismatch"], "", "fail"),
        ("laptop", ["nvml-mismatch"], "", "fail"),
        ("h100-x8", [], "-d 0 --expect=8", "ok"),
        ("a100", [], "--expect=2", "fail"),
        ("a100", ["nouveau:gpu=0"], "", "fail"),
        ("a100", [f"kmsg:text={SXID}"], "", "fail"),
    ],
)
def test_the_gauge_agrees_with_health(live, machine, faults, options, verdict):
    run = live(machine, faults=faults)
    *_, host = run.attempt(f"health {options} --format=json").rows
    metrics = await_host(Served(run, options), verdict, host["cause"])
    assert (host["scope"], host["verdict"], host["cause"]) == ("host", *host_health(metrics))
    checked_metrics(metrics.text)


def test_a_gpu_that_the_driver_loses_fails_the_host_until_it_is_back(live):
    server = Served(live("h100-x8"), "--source=rm")
    await_host(server, "ok", "")
    server.run.fault("unbind:gpu=3")
    await_host(server, "fail", "7 of 8 GPUs")
    server.run.fault("clear")
    await_host(server, "ok", "")


def test_a_mismatch_is_seen_without_starting_nvml(live):
    await_host(Served(live("a100", faults=["nvml-mismatch"]), "--source=rm"), "fail", "versions")


def test_a_call_that_never_returns_takes_the_gpu_down_though_its_page_ticks(live):
    server = Served(live("a100"), "--source=rm --deadline=500ms")
    server.until(lambda metrics: metrics.find("rmtool_gpu_power_watts"))
    server.run.fault("hang:gpu=0,ticking")
    metrics = server.until(lambda metrics: metrics.states() == ["hung"])
    assert (metrics.value("rmtool_gpu_up"), metrics.value("rmtool_gpu_health")) == (0, 3)


def test_the_pushes_have_it_even_without_a_gpu(live):
    with Receiver() as otlp, Receiver() as influx:
        options = f"--otlp={otlp.url} --influx={influx.url}/write?db=x {FAST}"
        Served(live("a100", faults=["no-driver"]), options)
        export_where(otlp, lambda export: export.values("rmtool.host.health") == {None: 3})
        fields = b'verdict="fail",cause="no NVIDIA driver is loaded",health=3i,state="no_driver"'
        wait_until(lambda: any(fields in post.body for post in influx.posts))
