# SPDX-License-Identifier: MIT
"""`fleet status` and what deploy/ holds, judged by Prometheus and systemd."""

import contextlib
import http.server
import json
import re
import ssl
import subprocess
import threading
import time
import urllib.parse

import pytest

from support.consumers import OPENER, free_port, program
from support.paths import ROOT
from support.running import PATIENCE, wait_until
from support.served import Served, certificate

DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus/alerts.yml"
UNIT = DEPLOY / "systemd/rmtool-serve.service"
JOB = "cgroup=/system.slice/slurmstepd.scope/job_{}/step_0/user/task_0"
BUSY = "load:percent=60"
SXID = "nvidia-nvswitch0: SXid (PCI:0000:05:00.0): 20034, Fatal, Link 3"
# The others are a busy T4 each.
HOSTS = {
    0: ("h100-x8", []),
    1: ("a100", ["thermal:gpu=0", BUSY, f"process:gpu=0,pid=77,mib=9,util=60,{JOB.format(41)}"]),
    2: ("a100", ["load:percent=0", f"process:gpu=0,pid=77,mib=9,util=0,{JOB.format(42)}"]),
    3: ("a100", ["ecc:gpu=0,count=1", BUSY]),
    4: ("a100-mig", []),
    5: ("laptop", []),
    6: ("t4", ["no-driver"]),
    7: ("t4", ["power-cap:gpu=0", BUSY]),
    8: ("t4", [f"kmsg:text={SXID}", BUSY]),
}


@pytest.fixture
def fleet(rmtool, build, monkeypatch):
    if not (build / "libexec/rmtool/rmtool-fleet.so").exists():
        pytest.skip("built without libcurl")
    monkeypatch.setitem(rmtool.environment, "no_proxy", "127.0.0.1")
    return lambda url, options="": rmtool.on_host(f"fleet status --prometheus={url} {options}")


@pytest.fixture
def serve_is_built(build):
    if not (build / "libexec/rmtool/rmtool-serve").exists():
        pytest.skip("built without libmicrohttpd")


class Prometheus:
    """Scrapes these ports, as the instances node0, node1 and so on."""

    def __init__(self, folder, ports):
        targets = [
            {"targets": [f"127.0.0.1:{port}"], "labels": {"instance": f"node{n}"}}
            for n, port in enumerate(ports)
        ]
        settings = {
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": [str(ALERTS)],
            "scrape_configs": [{"job_name": "gpus", "static_configs": targets}],
        }
        (folder / "prometheus.yml").write_text(json.dumps(settings))
        address, self.log = f"127.0.0.1:{free_port()}", folder / "prometheus.log"
        self.url = f"http://{address}"
        options = [f"--web.listen-address={address}", "--scrape.discovery-reload-interval=100ms"]
        options += ["--config.file=prometheus.yml", "--storage.tsdb.path=data"]
        with self.log.open("wb") as log:
            self.process = subprocess.Popen(
                [program("prometheus"), *options], cwd=folder, stdout=log, stderr=log
            )

    def await_start(self):
        wait_until(lambda: "is ready" in self.log.read_text() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log.read_text()

    def ask(self, query):
        body = urllib.parse.urlencode({"query": query}).encode()
        with OPENER.open(f"{self.url}/api/v1/query", body, timeout=PATIENCE) as answer:
            return [series["metric"] for series in json.load(answer)["data"]["result"]]

    def alerts(self, state=".*"):
        found = self.ask(f'ALERTS{{alertstate=~"{state}"}}')
        return {(each["alertname"], each["instance"], each.get("gpu")) for each in found}

    def close(self):
        self.process.kill()
        self.process.wait()


def eventually(check):
    """Runs it until it passes, since a busy machine can fail any one scrape."""
    deadline = time.monotonic() + PATIENCE
    while time.monotonic() < deadline:
        with contextlib.suppress(AssertionError):
            return check()
        time.sleep(0.5)
    return check()


def dashboard_queries():
    dashboard = json.loads((DEPLOY / "grafana/dashboard.json").read_text())
    queries = [target["expr"] for panel in dashboard["panels"] for target in panel["targets"]]
    for variable in dashboard["templating"]["list"]:
        if variable["type"] == "query":
            series, label = re.fullmatch(r"label_values\((.*), (\w+)\)", variable["query"]).groups()
            queries.append(f"count by ({label}) ({series}) unless on ({label}) vector(0)")
    return [re.sub(r"\$\w+", ".*", each.replace("$__rate_interval", "1m")) for each in queries]


def check_the_fleet(prometheus, fleet, servers):
    def status(options=""):
        result = fleet(prometheus.url, f"--idle-for=2s --format=json {options}")
        assert result.status == 0, result.err
        return result.rows

    def summary():
        return [(row["status"], row["instance"], row["index"]) for row in status()]

    down, sick = ("down", "node6", None), ("sick", "node3", 0)
    switch = ("sick", "node8", None)
    others = [("throttled", "node1", 0), ("idle", "node2", 0), ("idle", "node5", 0)]

    def before_the_fault():
        assert len(prometheus.ask("rmtool_driver_up")) == 20
        assert summary() == [down, switch, sick, *others]
        assert [alert for alert in prometheus.alerts() if alert[1] == "node0"] == []
        jobs = prometheus.ask('rmtool_job_processes{instance="node0", gpu="2"}')
        assert len(jobs) == 1
        return jobs[0]["workload"]

    def alerts_fire():
        firing = {("GpuLost", "node0", "2"), ("GpuXid", "node0", "2")}
        waiting = {("GpuExporterDown", "node19", None), ("GpuDriverDown", "node6", None)}
        waiting |= {("GpuThrottled", "node1", "0"), ("GpuUnhealthy", "node3", "0")}
        waiting.add(("GpuHostUnhealthy", "node8", None))
        assert firing <= prometheus.alerts("firing")
        assert prometheus.alerts() == firing | waiting

    def status_shows_it():
        assert summary() == [
            ("down", "node19", None),
            down,
            switch,
            ("sick", "node0", 2),
            sick,
            *others,
        ]
        rows = {(row["instance"], row["index"]): row for row in status("--all")}
        assert len(rows) == 28
        assert (rows["node8", None]["verdict"], rows["node6", None]["verdict"]) == ("fail", "fail")
        assert "SXid 20034" in rows["node8", None]["cause"]
        assert rows["node6", None]["cause"] == "no NVIDIA driver is loaded"
        alone = fleet(prometheus.url, "--match='instance=\"node8\"'").err
        assert "1 host, 0 down, 1 sick; 1 GPU, 0 throttled" in alone
        lost, hot, mig = rows["node0", 2], rows["node1", 0], rows["node4", 0]
        assert (lost["verdict"], lost["missing"]["temperature_c"]) == ("fail", "lost")
        assert (lost["workloads"], lost["recent_workloads"]) == (None, [workload])
        assert (hot["workloads"], rows["node2", 0]["workloads"]) == (["slurm:41"], ["slurm:42"])
        assert "hw_thermal_slowdown" in hot["slowdowns"]
        assert (rows["node3", 0]["workloads"], rows["node3", 0]["slowdowns"]) == ([], [])
        assert hot["temperature_c"] == servers[1].metrics().value("rmtool_gpu_temperature_celsius")
        assert (rows["node7", 0]["status"], rows["node7", 0]["slowdowns"]) == (
            "ok",
            ["sw_power_cap"],
        )
        assert (mig["status"], mig["gpu_utilization_percent"]) == ("ok", None)
        assert [row["instance"] for row in status("--match='instance=~\"node(3|9)\"'")] == ["node3"]
        # Ten minutes of idleness cannot have been seen yet.
        assert (
            "20 hosts, 2 down, 1 sick; 25 GPUs, 2 sick, 1 throttled, 1 idle"
            in fleet(prometheus.url).err
        )

    def every_query_has_data():
        queries = [*dashboard_queries(), *set(re.findall(r"rmtool_\w+", ALERTS.read_text()))]
        assert len(queries) > 30
        assert [query for query in queries if not prometheus.ask(query)] == []

    workload = eventually(before_the_fault)
    servers[0].run.fault("lost:gpu=2")
    servers[19].stop()
    for check in alerts_fire, status_shows_it, every_query_has_data:
        eventually(check)
    assert json.loads(fleet(prometheus.url, "--format=json").out)["simulated"]
    assert fleet(prometheus.url, "--match='job=\"web\"'").status == 6
    assert fleet(prometheus.url, "--match='job==\"web\"'").status == 2


@pytest.mark.usefixtures("serve_is_built")
@pytest.mark.slow
def test_prometheus_watches_twenty_hosts(build, live, fleet, tmp_path):
    if b"libasan" in (build / "rmtool").read_bytes():
        pytest.skip("twenty hosts are too heavy under ASan")
    program("prometheus")
    machines = [HOSTS.get(n, ("t4", [BUSY])) for n in range(20)]
    runs = [live(machine, faults=["steady", *faults]) for machine, faults in machines]
    servers = [Served(run, "--interval=500ms --window=1s --source=rm") for run in runs]
    with contextlib.closing(Prometheus(tmp_path, [each.port for each in servers])) as prometheus:
        prometheus.await_start()
        check_the_fleet(prometheus, fleet, servers)


@contextlib.contextmanager
def answering(answer, tls=None):
    """A server whose `answer(request, query)` gives a status and a body. Yields its URL."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            form = self.rfile.read(int(self.headers["Content-Length"])).decode()
            code, body = answer(self, urllib.parse.parse_qs(form)["query"][0])
            self.send_response(code)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, *_):
            pass

    with http.server.HTTPServer(("127.0.0.1", 0), Handler) as server:
        if tls:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(*tls)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http{'s' if tls else ''}://127.0.0.1:{server.server_port}"
        server.shutdown()


def vector(*series):
    return json.dumps({"status": "success", "data": {"resultType": "vector", "result": series}})


def assert_refused(result, status, words):
    (message,) = result.messages
    assert (result.status, result.out, words in message) == (status, "", True), message


@pytest.mark.parametrize(
    ("code", "body", "status", "words"),
    [
        (200, "<html>", 1, "does not answer as Prometheus"),
        (200, '{"status": "success", "data": {"result": 1}}', 1, "does not answer as"),
        (200, vector()[:-3], 1, "does not answer as"),
        (503, '{"status": "error", "error": "too busy"}', 1, "too busy"),
        (401, "", 4, "--token-file"),
        (200, vector(), 6, "no series"),
    ],
)
def test_a_wrong_answer_is_one_line_without_the_password(fleet, code, body, status, words):
    with answering(lambda *_: (code, body)) as url:
        result = fleet(url.replace("//", "//me:secret@"))
    assert_refused(result, status, words)
    assert "secret" not in result.err


def test_a_server_that_is_not_there_or_is_silent(fleet):
    assert_refused(fleet("127.0.0.1:1"), 2, "URL")
    with http.server.HTTPServer(("127.0.0.1", 0), http.server.BaseHTTPRequestHandler) as silent:
        url = f"http://127.0.0.1:{silent.server_port}"
        assert_refused(fleet(url, "--timeout=50ms"), 1, "timed out")
    assert_refused(fleet(url), 1, "cannot ask")


def test_tls_a_token_and_a_path_are_used_and_no_odd_value_becomes_a_number(fleet, tmp_path):
    def answer(request, query):
        if (request.path, request.headers["Authorization"]) != ("/p/api/v1/query", "Bearer t0ken"):
            return 403, ""
        labels = {"instance": "a", "gpu": "0", "state": "ok"}
        value = "1" if "rmtool_gpu_state" in query else "NaN"
        return 200, vector({"metric": labels, "value": [1, value]})

    tls = certificate(tmp_path)
    (tmp_path / "token").write_text("t0ken\r\n")
    options = f"--token-file={tmp_path}/token --all --format=json"
    with answering(answer, tls) as url:
        assert_refused(fleet(f"{url}/p/", options), 1, "certificate")
        (row,) = fleet(f"{url}/p/", f"{options} --ca-file={tls[0]}").rows
    assert (row["status"], row["temperature_c"], row["mem_used_bytes"]) == ("unknown", None, None)
    assert (row["workloads"], row["slowdowns"]) == (None, None)


def test_a_slow_gpu_is_not_sick_but_a_stalled_one_and_a_host_without_any_are(fleet):
    def series(value, **labels):
        return {"metric": {"instance": "a"} | labels, "value": [1, str(value)]}

    states = enumerate(("hung", "stalled"))
    gpus = [series(1, gpu=str(n), pci_address=str(n), state=state) for n, state in states]
    answers = {
        "min by": [series(1), series(1, instance="empty")],
        "rmtool_host_health{": [series(0), series(3, instance="empty")],
        "rmtool_gpu_state{": gpus,
        "rmtool_gpu_health{": gpus,
    }

    def answer(_, query):
        return 200, vector(*next((answers[key] for key in answers if key in query), []))

    with answering(answer) as url:
        rows = fleet(url, "--all --format=json").rows
    assert [(row["instance"], row["state"], row["status"]) for row in rows] == [
        ("empty", None, "sick"),
        ("a", "stalled", "sick"),
        ("a", "hung", "unknown"),
    ]


def test_a_partial_answer_is_named_as_one(fleet):
    answer = json.loads(vector({"metric": {"instance": "a"}, "value": [1, "1"]}))
    with answering(lambda *_: (200, json.dumps(answer | {"warnings": ["store\x1b 2"]}))) as url:
        result = fleet(url, "--format=json")
    assert result.messages == [r"rmtool: hosts may be missing, since Prometheus warns: store\x1b 2"]


def succeeds(*command):
    result = subprocess.run(command, capture_output=True, text=True, timeout=PATIENCE, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


def test_promtool_passes_a_test_of_every_alert():
    tests = ALERTS.with_name("alerts_test.yml")
    succeeds(program("promtool"), "test", "rules", tests)
    tested = re.findall(r"(?m)^ +- alertname: (\w+)", tests.read_text())
    assert re.findall(r"- alert: (\w+)", ALERTS.read_text()) == tested


def test_no_table_formats_its_labels_in_the_unit_of_its_values():
    """Grafana applies a default unit to text too, and would show Xid 31 as a date."""
    panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
    tables = [panel for panel in panels if panel["type"] == "table"]
    assert {table["fieldConfig"]["defaults"]["unit"] for table in tables} == {"none"}


def test_systemd_accepts_the_unit_and_finds_it_hardened(rmtool, tmp_path):
    unit = tmp_path / UNIT.name
    unit.write_text(UNIT.read_text().replace("ExecStart=rmtool", f"ExecStart={rmtool.path}"))
    assert "rmtool" not in succeeds(program("systemd-analyze"), "verify", unit).stderr
    succeeds("systemd-analyze", "security", "--offline=true", "--threshold=25", unit)


@pytest.mark.usefixtures("serve_is_built")
def test_the_pod_runs_this_version_and_passes_its_probes_beside_a_hung_gpu(rmtool, live):
    pod = (DEPLOY / "kubernetes/daemonset.yaml").read_text()
    image = (DEPLOY / "kubernetes/Dockerfile").read_text()
    arguments = json.loads(re.search(r"args: (.*)", pod)[1])
    assert arguments == json.loads(re.search(r"CMD (.*)", image)[1]) == ["serve", "--listen=:9400"]
    assert re.search(r"mountPath: ([\w/]+)", pod)[1] in rmtool.on_host("serve --help").out
    assert f"rmtool:{rmtool.on_host('--version').out.split()[1]}\n" in pod
    server = Served(live("t4", faults=["hang:gpu=0"]), "--deadline=200ms --start-deadline=200ms")
    server.until(lambda metrics: metrics.states() == ["hung"])
    probes = re.findall(r"httpGet: \{path: (\S+),", pod)
    assert [server.request(path).code for path in probes] == [200, 200]


def daemon_sets_on(node):
    """The names of those whose nodeSelector and one term of affinity both admit these labels."""
    for document in (DEPLOY / "kubernetes/daemonset.yaml").read_text().split("kind: DaemonSet")[1:]:
        paused = re.findall(r"paused-for-[\w-]+", document)
        selected = re.findall(r'nvidia.com/gpu.(\S+): "(\w+)"', document)
        rules = re.findall(r"key: nvidia.com/gpu.([\w.-]+),?\s+operator: (\w+)", document)
        if all(node.get(key) == value for key, value in selected) and all(
            {"DoesNotExist": key not in node, "NotIn": node.get(key) not in paused}[operator]
            for key, operator in rules
        ):
            yield re.search(r"name: (\S+)", document)[1]


def test_one_pod_runs_under_any_operator_and_none_during_its_changes():
    """The labels are those that k8s-driver-manager and the MIG manager set."""
    bare = {"present": "true"}
    older = bare | {"deploy.device-plugin": "false", "deploy.dcgm-exporter": "true"}
    newer = older | {"deploy.client": "true"}
    found = [list(daemon_sets_on(node)) for node in ({}, bare, older, newer)]
    assert found == [[], ["rmtool-fallback"], ["rmtool-fallback"], ["rmtool"]]
    for pause in "paused-for-driver-upgrade", "paused-for-mig-change":
        assert list(daemon_sets_on(older | {"deploy.dcgm-exporter": pause})) == []
        assert list(daemon_sets_on(newer | {"deploy.client": pause})) == []
    assert list(daemon_sets_on(newer | {"deploy.client": "false"})) == []
