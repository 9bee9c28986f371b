# SPDX-License-Identifier: MIT
"""OTLP, read by the official classes, and Influx lines, stored by a real InfluxDB."""

import base64
import itertools
import json
import re
import signal
import socket
import ssl
import time

import pytest
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as service
from opentelemetry.proto.metrics.v1 import metrics_pb2

from support.consumers import Influx, free_port, influx_server
from support.receiver import Answer, Receiver
from support.running import wait_until
from support.served import CLEAN_ENV, Served, certificate
from support.smi_bundles import H100, write_machine

SECRET = "s3cret-0f-the-test"
FAST = "--push-interval=50ms --interval=40ms"


def attributes(owner):
    return {pair.key: pair.value.string_value for pair in owner.attributes}


class Export:
    def __init__(self, post):
        request = service.ExportMetricsServiceRequest.FromString(post.body)
        size = request.ByteSize()
        request.DiscardUnknownFields()
        assert request.ByteSize() == size
        (whole,) = request.resource_metrics
        (scope,) = whole.scope_metrics
        self.resource = attributes(whole.resource)
        self.metrics = {metric.name: metric for metric in scope.metrics}
        self.size = sum(len(self.points(name)) for name in self.metrics)
        self.time = max(p.time_unix_nano for p in self.points("rmtool.push.dropped"))

    def points(self, name, gpu=None):
        metric = self.metrics.get(name)
        points = getattr(metric, metric.WhichOneof("data")).data_points if metric else []
        return [p for p in points if gpu is None or attributes(p)["hw.name"] == f"GPU {gpu}"]

    def values(self, name, gpu=None, key=None):
        return {
            attributes(point).get(key): getattr(point, point.WhichOneof("value"))
            for point in self.points(name, gpu)
        }


def export_where(receiver, condition):
    def latest():
        export = Export(receiver.posts[-1]) if receiver.posts else None
        return export if export and condition(export) else None

    return wait_until(latest)


def counter(server, name, target, **labels):
    return server.metrics().value(f"rmtool_push_{name}", target=target, **labels)


def test_otlp_follows_the_gpu_conventions(live):
    with Receiver() as receiver:
        options = f"--otlp={receiver.url} -d 1,2 --push-interval=100ms"
        server = Served(live("h100-x8"), options, env={"NODE_NAME": "node7"})
        truth = server.run.row("gpu info -d 1 --fields=all")
        wanted = ("hw.energy", "hw.status", "hw.gpu.memory.limit", "hw.errors", "hw.power")
        export = export_where(receiver, lambda e: all(e.points(name, 1) for name in wanted))
        post = receiver.posts[0]
        assert post.path == "/v1/metrics"
        assert post.headers["Content-Type"] == "application/x-protobuf"
        assert export.resource["service.name"] == "rmtool"
        assert export.resource["host.name"] == "node7"
        assert export.resource["rmtool.simulated"] == "true"
        assert {
            name: (metric.unit, metric.WhichOneof("data"), metric.sum.is_monotonic)
            for name, metric in export.metrics.items()
            if name.startswith("hw.")
        } == {
            "hw.gpu.utilization": ("1", "gauge", False),
            "hw.gpu.memory.usage": ("By", "sum", False),
            "hw.gpu.memory.limit": ("By", "sum", False),
            "hw.gpu.memory.utilization": ("1", "gauge", False),
            "hw.power": ("W", "gauge", False),
            "hw.energy": ("J", "sum", True),
            "hw.temperature": ("Cel", "gauge", False),
            "hw.errors": ("{error}", "sum", True),
            "hw.status": ("1", "sum", False),
        }
        assert attributes(export.points("hw.power", 1)[0]) == {
            "hw.id": truth["uuid"],
            "hw.type": "gpu",
            "hw.name": "GPU 1",
            "hw.vendor": "NVIDIA",
            "hw.model": truth["name"],
            "hw.serial_number": truth["serial"],
            "hw.driver_version": truth["driver_version"],
            "hw.firmware_version": truth["vbios_version"],
        }
        used, total = truth["mem_used_bytes"], truth["mem_total_bytes"]
        for name, value, tolerance in (
            ("hw.gpu.memory.limit", total, 0),
            ("hw.gpu.memory.usage", used, 0.01),
            ("hw.gpu.memory.utilization", used / total, 0.01),
            ("hw.power", truth["power_mw"] / 1000, 0.3),
            ("hw.energy", truth["energy_counter_mj"] / 1000, 0.3),
            ("hw.temperature", truth["temperature_c"], 0.3),
        ):
            assert export.values(name, 1) == {None: pytest.approx(value, rel=tolerance)}, name
        busy = export.values("hw.gpu.utilization", 1, "hw.gpu.task")
        assert busy["general"] == pytest.approx(truth["gpu_utilization_percent"] / 100, abs=0.2)
        assert export.values("hw.status", 1, "hw.state") == {"ok": 1, "degraded": 0, "failed": 0}
        assert abs(export.time - time.time_ns()) < 60e9

        for fault in "xid:gpu=1,code=31", "xid:gpu=1,code=31", "lost:gpu=2":
            server.run.fault(fault)
        later = export_where(
            receiver,
            lambda e: (
                e.values("hw.errors", 1, "error.type").get("xid_31") == 2
                and e.values("hw.status", 2, "hw.state").get("failed")
                and not e.points("hw.power", 2)
            ),
        )
        assert later.values("rmtool.gpu.up", 2) == {None: 0}
        assert later.values("rmtool.gpu.up", 1) == {None: 1}
        (before,), (after,) = export.points("hw.energy", 1), later.points("hw.energy", 1)
        assert before.start_time_unix_nano == after.start_time_unix_nano < after.time_unix_nano
        server.signal(signal.SIGUSR1)
        export_where(receiver, lambda e: not e.points("rmtool.gpu.up"))


def test_otlp_power_is_the_instant_value(live, tmp_path):
    power = {"power.draw.average": "300.00 W", "power.draw.instant": "500.00 W"}
    run = live(write_machine(tmp_path / "smi.xml", H100 | power), faults=["steady"])
    with Receiver() as receiver:
        server = Served(run, f"--otlp={receiver.url} {FAST}")
        assert export_where(receiver, lambda e: e.points("hw.power")).values("hw.power") == {
            None: 500
        }
        assert server.metrics().value("rmtool_gpu_power_watts") == 300


def test_a_sleeping_gpu_is_up_and_a_silent_collector_is_asked_again(live):
    with Receiver() as receiver:
        receiver.may_answer.clear()
        environment = {"OTEL_METRIC_EXPORT_TIMEOUT": "50", "OTEL_EXPORTER_OTLP_TIMEOUT": "0"}
        Served(live("laptop"), f"--otlp={receiver.url} {FAST}", env=environment)
        wait_until(lambda: len(receiver.posts) > len({post.body for post in receiver.posts}))
        receiver.may_answer.set()
        export = export_where(receiver, lambda e: e.points("rmtool.gpu.up"))
        assert (export.values("rmtool.gpu.up"), export.points("hw.power")) == ({None: 1}, [])


def test_otlp_takes_the_standard_variables(live, tmp_path):
    chain, key = certificate(tmp_path)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(chain, key)
    tls.load_verify_locations(chain)
    tls.verify_mode = ssl.CERT_REQUIRED
    with Receiver(tls=tls) as receiver:
        environment = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"{receiver.url}/unused",
            "OTEL_EXPORTER_OTLP_METRICS_ENDPOINT": f"{receiver.url}/as/it/is",
            "OTEL_EXPORTER_OTLP_HEADERS": f"authorization=Bearer%20{SECRET} , x-tenant = a=b,",
            "OTEL_EXPORTER_OTLP_COMPRESSION": "GZIP",
            "OTEL_EXPORTER_OTLP_METRICS_COMPRESSION": "",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "soon",
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http",
            "OTEL_SDK_DISABLED": "1",
            "OTEL_METRICS_EXPORTER": "off",
            "OTEL_EXPORTER_OTLP_CERTIFICATE": chain,
            "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE": chain,
            "OTEL_EXPORTER_OTLP_CLIENT_KEY": key,
            "OTEL_EXPORTER_OTLP_METRICS_TEMPORALITY_PREFERENCE": "delta",
            "OTEL_METRIC_EXPORT_INTERVAL": "60",
            "OTEL_SERVICE_NAME": "gpus",
            "OTEL_RESOURCE_ATTRIBUTES": "service.name=no,host.name=n1,rack=a%2Cb,odd=%ff",
        }
        server = Served(live(), "--otlp=env --interval=50ms", env=environment)
        export = export_where(receiver, lambda e: e.values("hw.energy").get(None))
        wait_until(lambda: Export(receiver.posts[-1]).time > export.time)
        post = receiver.posts[0]
        assert (post.path, post.headers["Content-Encoding"]) == ("/as/it/is", "gzip")
        assert post.headers["Authorization"] == f"Bearer {SECRET}"
        assert post.headers["X-Tenant"] == "a=b"
        expected = {"service.name": "gpus", "host.name": "n1", "rack": "a,b", "odd": "\ufffd"}
        assert expected.items() <= export.resource.items()
        temporalities = [
            export.metrics[name].sum.aggregation_temporality
            for name in ("hw.energy", "hw.gpu.memory.usage")
        ]
        assert temporalities == [
            metrics_pb2.AGGREGATION_TEMPORALITY_DELTA,
            metrics_pb2.AGGREGATION_TEMPORALITY_CUMULATIVE,
        ]
        deltas = [point for post in receiver.posts[:] for point in Export(post).points("hw.energy")]
        for one, next_one in itertools.pairwise(deltas):
            assert one.time_unix_nano == next_one.start_time_unix_nano
        whole = server.run.row("gpu info --fields=energy_counter_mj")["energy_counter_mj"] / 1000
        assert 0 < sum(point.as_double for point in deltas) < whole / 2
        assert set(re.findall(r"ignoring OTEL_(\w+)", server.log)) == {
            "EXPORTER_OTLP_TIMEOUT",
            "EXPORTER_OTLP_PROTOCOL",
            "SDK_DISABLED",
            "METRICS_EXPORTER",
        }
        assert "every 60 ms" in server.log

        authority = environment.pop("OTEL_EXPORTER_OTLP_CERTIFICATE")
        trusting = Served(server.run, "--otlp=env", env=environment | {"SSL_CERT_FILE": authority})
        wait_until(lambda: counter(trusting, "sent_points_total", "otlp"))
        silent = Served(server.run, "--otlp=env", env=environment | {"OTEL_SDK_DISABLED": "true"})
        assert "turned off" in silent.log
        assert counter(silent, "sent_points_total", "otlp") is None
        stranger = Served(server.run, "--otlp=env", env=environment)
        wait_until(lambda: "certificate" in stranger.log)
        assert counter(stranger, "sent_points_total", "otlp") == 0


def test_otlp_retries_only_what_the_protocol_allows(live):
    partial = service.ExportMetricsServiceResponse()
    partial.partial_success.rejected_data_points = 3
    partial.partial_success.error_message = "too\nold"
    warning = service.ExportMetricsServiceResponse(partial_success={"error_message": "move on"})
    wordy = service.ExportMetricsServiceResponse(
        partial_success={"rejected_data_points": 1, "error_message": "x" * 20_000}
    )
    refusal = f"bad key {SECRET}".encode()
    script = [
        Answer(429, headers={"Retry-After": "1"}),
        Answer(502),
        Answer(),
        Answer(503),
        Answer(504),
        Answer(0),
        Answer(),
        Answer(500),
        Answer(400, b"\x12\x07no unit"),
        Answer(401, b"\x12" + bytes([len(refusal)]) + refusal),
        Answer(200, partial.SerializeToString()),
        *[Answer(200, warning.SerializeToString())] * 2,
        Answer(200, wordy.SerializeToString()),
    ]
    with Receiver(*script) as receiver:
        environment = {"OTEL_EXPORTER_OTLP_HEADERS": f"api-key={SECRET}"}
        server = Served(live(), f"--otlp={receiver.url}/base/ {FAST}", env=environment)
        posts = receiver.first(len(script) + 2)
        assert posts[0].path == "/base/v1/metrics"
        runs = [len(list(same)) for _, same in itertools.groupby(post.body for post in posts)]
        assert runs == [3, 4, *[1] * 9]
        assert posts[1].time - posts[0].time >= 1
        # The pause doubles from the interval, and jitter takes at most half of it.
        assert posts[5].time - posts[4].time >= 0.05
        dropped = 3 + sum(Export(post).size for post in [*posts[7:10], posts[13]])
        assert counter(server, "dropped_points_total", "otlp", reason="refused") == dropped
        assert counter(server, "retries_total", "otlp") >= 4
        export_where(
            receiver,
            lambda e: e.values("rmtool.push.dropped", key="reason")["refused"] == dropped,
        )
        for phrase in "HTTP 400 (no unit); dropping", "HTTP 401;", r"too\x0aold", "again":
            assert phrase in server.log
        assert server.log.count("warns: move on") == 1
        assert "its answer is too long" in server.log
        assert SECRET[:8] not in server.log


def test_a_full_queue_drops_the_oldest_and_counts_them(live):
    with Receiver() as receiver:
        receiver.may_answer.clear()
        environment = {
            "OTEL_RESOURCE_ATTRIBUTES": f"padding={'x' * 100_000}",
            "OTEL_METRIC_EXPORT_INTERVAL": "20",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "0",
        }
        server = Served(live(), f"--otlp={receiver.url} --interval=20ms", env=environment)

        def dropped():
            return counter(server, "dropped_points_total", "otlp", reason="queue_full")

        wait_until(lambda: dropped() > 200)
        queued = counter(server, "queued_points", "otlp")
        receiver.may_answer.set()
        held, oldest, *_, newest = map(Export, receiver.first(42))
        assert queued <= (2 + (4 << 20) // 100_000) * newest.size
        assert oldest.time - held.time > 50e6
        export_where(
            receiver, lambda e: e.values("rmtool.push.dropped", key="reason")["queue_full"]
        )

        receiver.may_answer.clear()
        wait_until(lambda: counter(server, "queued_points", "otlp") > 2 * newest.size)
        assert server.stop().status == 0
        assert "points not sent" in server.log


def test_influxdb_stores_the_pushes_through_an_outage(live, tmp_path):
    port = free_port()
    with influx_server(tmp_path, port) as url:
        influx = Influx(url)
        server = Served(live(), f"--influx={url}/write?db={influx.database} --push-interval=200ms")
        truth = server.run.row("gpu info --fields=all")
        server.run.fault("xid:gpu=0,code=31")
        (xid,) = wait_until(lambda: influx.query("SELECT * FROM rmtool_gpu_xid LIMIT 1"))
        assert (xid["xid"], xid["count"]) == ("31", 1)
        full = "SELECT * FROM rmtool_gpu WHERE power_mw > 0 AND mem_total_bytes > 0 LIMIT 1"
        (point,) = wait_until(lambda: influx.query(full))
        for name in "uuid", "pci_address", "name", "state", "mem_total_bytes", "driver_version":
            assert point[name] == truth[name]
        assert (point["host"], point["simulated"]) == (socket.gethostname(), "true")

    began = time.time_ns()
    with socket.socket() as placeholder:
        placeholder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        placeholder.bind(("127.0.0.1", port))
        wait_until(lambda: counter(server, "retries_total", "influx") >= 3)
    ended = time.time_ns()

    with influx_server(tmp_path, port):
        wait_until(lambda: influx.query(f"SELECT state FROM rmtool_gpu WHERE time > {ended}"))
        assert influx.query(f"SELECT * FROM rmtool_gpu WHERE time > {began} AND time < {ended}")
        sent = counter(server, "sent_points_total", "influx")
        assert len(influx.query("SELECT state, count, dropped_points FROM /.*/")) >= sent > 0
        drops = influx.query("SELECT dropped_points FROM rmtool_push")
        assert {point["dropped_points"] for point in drops} == {0}
        assert "keeping the points" in server.log
        assert "takes pushes again" in server.log
        assert "dropping" not in server.log


@pytest.mark.parametrize("version", [1, 2])
def test_influx_authenticates_and_retries(live, tmp_path, version):
    (tmp_path / "login").write_text(f"writer:{SECRET}\r\n")
    path, option, authorization = {
        1: (
            "/write?db=gpus",
            "--influx-token-file=login",
            "Basic " + base64.b64encode(f"writer:{SECRET}".encode()).decode(),
        ),
        2: ("/api/v2/write?org=o&bucket=b&precision=ns", "", f"Token {SECRET}"),
    }[version]
    script = [
        Answer(500),
        Answer(429),
        Answer(204),
        Answer(422, b'{"error":"partial write: field type conflict dropped=1"}\n'),
        Answer(401, f"{SECRET} is unknown".encode()),
        Answer(500, b'{"message":"partial write: points beyond retention policy dropped=2"}'),
        Answer(500, b'{"error":"write failed: hinted handoff queue not empty"}'),
    ]
    with Receiver(*script) as receiver:
        server = Served(
            live(), f"--influx={receiver.url}{path} {option} {FAST}", env={"INFLUX_TOKEN": SECRET}
        )
        posts = receiver.first(len(script) + 2)
        assert (posts[0].path, posts[0].headers["Authorization"]) == (path, authorization)
        runs = [len(list(same)) for _, same in itertools.groupby(post.body for post in posts)]
        assert runs == [3, *[1] * 6]
        refused = counter(server, "dropped_points_total", "influx", reason="refused")
        assert refused == 3 + posts[4].body.count(b"\n")
        assert "field type conflict" in server.log
        assert SECRET[:8] not in server.log


@pytest.mark.parametrize("precision", ["", "&precision=nanosecond", "&precision=auto"])
def test_influxdb_3_gets_a_bearer_token_and_only_its_listed_lines_are_lost(live, precision):
    def refusal(error):
        line = {"original_line": "x" * 300 + " dropped=9", "error_message": "invalid column type"}
        lines = [line | {"line_number": number} for number in (1, 2)]
        return Answer(400, json.dumps({"error": error, "data": lines}).encode())

    script = refusal("partial write of line protocol occurred"), refusal("parsing failed")
    path, token = f"/api/v3/write_lp?db=gpus{precision}", f"apiv3_a:{SECRET}"
    with Receiver(*script) as receiver:
        server = Served(
            live(), f"--influx={receiver.url}{path} {FAST}", env={"INFLUX_TOKEN": token}
        )
        first, second, _ = receiver.first(3)
        assert (first.path, first.headers["Authorization"]) == (path, f"Bearer {token}")
        assert abs(int(first.body.split()[-1]) - time.time_ns()) < 60e9
        refused = counter(server, "dropped_points_total", "influx", reason="refused")
        assert refused == 2 + second.body.count(b"\n")
        assert "invalid column type" in server.log


def test_bad_settings_get_one_line_with_no_secret(live):
    run = live()
    with Receiver() as receiver:
        url = receiver.url
        for setting, option, phrase in (
            ("", f"--otlp={url.removeprefix('http://')}", "not a URL"),
            ("", f"--otlp={url.replace('//', f'//me:{SECRET}@')}", "user or password"),
            ("OTEL_EXPORTER_OTLP_ENDPOINT=", "--otlp=env", "ENDPOINT is not set"),
            ("OTEL_EXPORTER_OTLP_PROTOCOL=grpc", f"--otlp={url}", "only http/protobuf"),
            (f"OTEL_EXPORTER_OTLP_HEADERS=a=b,{SECRET}", f"--otlp={url}", "entry 2"),
            (f"OTEL_EXPORTER_OTLP_HEADERS=a={SECRET}%0d%0ab:c", f"--otlp={url}", "no HTTP header"),
            ("OTEL_RESOURCE_ATTRIBUTES=load=5%", f"--otlp={url}", "%25"),
            ("OTEL_EXPORTER_OTLP_CERTIFICATE=absent", f"--otlp={url}", "cannot read"),
            ("", f"--influx={url}", "/write?db=NAME"),
            ("", f"--influx={url}/api/v2/write?db=x", "bucket=NAME"),
            ("", f"--influx={url}/write?db=x&u=me&p={SECRET}", "--influx-token-file"),
            ("", f"--influx={url}/write?db=x&precision=s", "nanoseconds"),
            ("", f"--influx={url}/api/v3/write_lp?bucket=x", "write_lp?db=NAME"),
            ("", f"--influx={url}/api/v3/write_lp?db=x&precision=second", "nanoseconds"),
            ("", "--push-interval=1s", "needs --otlp or --influx"),
        ):
            command = [*CLEAN_ENV, *f"{setting} rmtool serve --listen=127.0.0.1:0 {option}".split()]
            result = run.finish(run.start_program(command))
            (message,) = result.messages
            assert (result.status, phrase in message, SECRET in message) == (2, True, False), (
                message
            )
        assert (receiver.posts, run.stats()["gpu_opens"]) == ([], 0)
