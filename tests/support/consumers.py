# SPDX-License-Identifier: MIT
"""The real programs that judge our output: promtool and InfluxDB."""

import contextlib
import json
import os
import re
import shutil
import socket
import subprocess
import time
import urllib.error
import urllib.parse
import urllib.request
import uuid

import pytest

# A proxy in the environment must not see requests for loopback.
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
LABEL = re.compile(r'(\w+)="((?:[^"\\]|\\.)*)"')
INFLUX_CONFIG = """\
reporting-enabled = false
reporting-disabled = true
bind-address = "127.0.0.1:0"
[meta]
dir = "{folder}/meta"
[data]
dir = "{folder}/data"
wal-dir = "{folder}/wal"
[monitor]
store-enabled = false
[http]
bind-address = "127.0.0.1:{port}"
log-enabled = false
"""


def program(name):
    path = shutil.which(name)
    if not path:
        pytest.skip(f"needs {name}")
    return path


def checked_metrics(text):
    """Lint with promtool, and return (name, labels, value) for each series."""
    result = subprocess.run(
        [program("promtool"), "check", "metrics"],
        input=text,
        encoding="utf-8",
        capture_output=True,
        timeout=60,
        check=False,
    )
    assert (result.returncode, result.stdout + result.stderr) == (0, "")

    def unescape(value):
        return re.sub(r"\\(.)", lambda match: "\n" if match[1] == "n" else match[1], value)

    series = []
    for line in text.split("\n"):
        if line and not line.startswith("#"):
            name, labels, value = re.fullmatch(r"(\w+)(\{.*\})? (\S+)", line).groups("")
            labels = {key: unescape(value) for key, value in LABEL.findall(labels)}
            series.append((name, labels, float(value)))
    # promtool lets a repeated series pass; a server drops it.
    assert len({(name, *sorted(labels.items())) for name, labels, _ in series}) == len(series)
    return series


class Influx:
    """A new, empty database on a running server."""

    def __init__(self, url):
        self.url = url
        self.database = f"test_{uuid.uuid4().hex}"
        self.query(f"CREATE DATABASE {self.database}")

    def _post(self, path, body, **parameters):
        query = urllib.parse.urlencode({"db": self.database, **parameters})
        try:
            with OPENER.open(f"{self.url}/{path}?{query}", body, timeout=60) as response:
                return response.read()
        except urllib.error.HTTPError as error:
            pytest.fail(f"InfluxDB refused the {path}: {error.read()!r}")

    def write(self, lines):
        self._post("write", lines.encode())

    def query(self, statement):
        """Return the points as dicts, with `time` in nanoseconds."""
        (result,) = json.loads(self._post("query", b"", q=statement, epoch="ns"))["results"]
        assert "error" not in result, result
        return [
            dict(zip(series["columns"], values, strict=True))
            for series in result.get("series", [])
            for values in series["values"]
        ]


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


@contextlib.contextmanager
def influx_server(folder, port=None):
    """Run influxd on loopback, with its files in `folder`, and yield its URL."""
    port = port or free_port()
    config, log = folder / "influxd.conf", folder / "influxd.log"
    config.write_text(INFLUX_CONFIG.format(folder=folder, port=port))
    # INFLUXDB_* variables would overrule the file.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("INFLUXDB_")}
    with log.open("wb") as output:
        server = subprocess.Popen(
            [program("influxd"), "run", "-config", config],
            stdout=output,
            stderr=output,
            env=environment,
        )
    try:
        deadline = time.monotonic() + 60
        while "Listening for signals" not in log.read_text():
            assert server.poll() is None, log.read_text()
            assert time.monotonic() < deadline, log.read_text()
            time.sleep(0.05)
        yield f"http://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()
