# SPDX-License-Identifier: MIT
"""`rmtool serve` inside a simulated machine: the fixture `live` gives the machine.

server = Served(live(machine="t4"), "--dcgm-names")
server.until(lambda metrics: metrics.value("rmtool_gpu_up", gpu=0) == 1)
server.request("/v1/gpu/list").json["rows"]
"""

import contextlib
import http.client
import json
import os
import re
import signal
import ssl
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support.running import PATIENCE, wait_until, words

READ_TOKEN, WRITE_TOKEN = "read-0123456789abcdef", "write-0123456789abcdef"
# These would send a push, or a developer's token, somewhere else.
FOREIGN = re.compile("_proxy$|^OTEL_|^INFLUX_", re.IGNORECASE)
CLEAN_ENV = ["env", *(f"--unset={name}" for name in os.environ if FOREIGN.search(name))]


def certificate(folder):
    """A self-signed one for 127.0.0.1. Returns its path and its key's."""
    paths = folder / "cert.pem", folder / "key.pem"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
    names = "-subj /CN=localhost -addext subjectAltName=IP:127.0.0.1,DNS:localhost"
    files = ["-out", paths[0], "-keyout", paths[1]]
    subprocess.run([*command.split(), *names.split(), *files], check=True, capture_output=True)
    return paths


def refusals(server):
    return server.metrics().by("reason", "rmtool_serve_refusals_total")


def token_options(run):
    read, write = run.write("read.token", READ_TOKEN), run.write("write.token", WRITE_TOKEN + "\n")
    return f"--token-file={read} --write-token-file={write}"


class Metrics:
    def __init__(self, text):
        self.text = text

    def _parse(self, name):
        for found, labels, value in re.findall(rf"\n({name})(\{{.*\}})? (\S+)", "\n" + self.text):
            yield found, dict(re.findall(r'(\w+)="((?:\\.|[^"\\])*)"', labels)), float(value)

    @property
    def series(self):
        return list(self._parse(r"\w+"))

    def find(self, metric, /, **wanted):
        """The labels and value of each series that has these labels."""
        return [
            (labels, value)
            for _, labels, value in self._parse(metric)
            if all(labels.get(key) == str(text) for key, text in wanted.items())
        ]

    def value(self, metric, /, **wanted):
        """None if there is no such series."""
        found = self.find(metric, **wanted)
        assert len(found) <= 1, found
        return found[0][1] if found else None

    def by(self, label, metric, /, **wanted):
        return {labels.get(label): value for labels, value in self.find(metric, **wanted)}

    def states(self):
        return [labels["state"] for labels, _ in self.find("rmtool_gpu_state")]


@dataclass
class Answer:
    code: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)


class Served:
    """`token` goes with every request that names no other. The run ends the server with itself.

    `shell` is a line that prepares the server's process, such as `ulimit -n 32`.
    """

    def __init__(
        self, run, options="", *, host="127.0.0.1", token=None, trust=None, env=None, shell=None
    ):
        self.run, self.token = run, token
        self.tls = trust and ssl.create_default_context(cafile=trust)
        settings = [f"{name}={value}" for name, value in (env or {}).items()]
        command = [run.rmtool.path, "serve", f"--listen={host}:0", *words(options)]
        if "--deadline" not in options:
            command.append("--deadline=30s")  # or a busy machine would pass for a hung GPU
        if shell:
            command = ["sh", "-c", f'{shell}; exec "$@"', "sh", *command]
        self.pid = run.start_program([*CLEAN_ENV, *settings, *command])
        self.log_file = Path(f"{run.logs[self.pid]}2")
        self.port = int(self.await_log(r"listening on https?://\S+:(\d+)\n")[1])

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    def await_log(self, pattern):
        def look():
            state = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()[0]
            found = re.search(pattern, self.log)
            assert found or state != "Z", self.log
            return found

        return wait_until(look)

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection(
                "127.0.0.1", self.port, timeout=PATIENCE, context=self.tls
            )
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)

    def request(self, path, body=None, *, token=..., headers=None, method=None):
        """A body makes it a POST. One that is a dict is sent as JSON."""
        token = self.token if token is ... else token
        headers = ({"Authorization": f"Bearer {token}"} if token else {}) | (headers or {})
        body = json.dumps(body) if isinstance(body, dict) else body
        connection = self.connect()
        try:
            connection.request(method or ("GET" if body is None else "POST"), path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read().decode())
        finally:
            connection.close()

    def metrics(self):
        """A machine that is very busy can stall the sampling, or a client past its time."""

        def scrape():
            with contextlib.suppress(ConnectionResetError, BrokenPipeError):
                answer = self.request("/metrics")
                return None if "has stalled" in answer.text else answer
            return None

        answer = wait_until(scrape)
        assert answer.code == 200, answer.text
        return Metrics(answer.text)

    def scrape_often(self, times):
        """Over one connection, as Prometheus does. Returns how many were answered."""
        with contextlib.closing(self.connect()) as connection:
            codes = []
            for _ in range(times):
                connection.request("GET", "/metrics")
                response = connection.getresponse()
                response.read()
                codes.append(response.status)
        return codes.count(200)

    def until(self, condition):
        """Scrapes until the condition holds, and returns that scrape."""
        return wait_until(lambda: (found := self.metrics()) and condition(found) and found)

    def signal(self, number):
        os.kill(self.pid, number)

    def workers(self):
        tasks = Path(f"/proc/{self.pid}/task").glob(f"{self.pid}/children")
        return [int(pid) for children in tasks for pid in children.read_text().split()]

    def stop(self):
        self.signal(signal.SIGTERM)
        return self.run.finish(self.pid)


def await_close(connection):
    with contextlib.suppress(ConnectionResetError):
        while connection.recv(4096):
            pass
