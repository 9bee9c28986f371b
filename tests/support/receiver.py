# SPDX-License-Identifier: MIT
"""An HTTP server on loopback that keeps what is posted to it, and answers as a test tells it."""

import gzip
import http.server
import threading
import time
from dataclasses import dataclass, field
from email.message import Message

from support.running import wait_until


@dataclass
class Answer:
    status: int = 200  # 0 hangs up instead
    body: bytes = b""
    headers: dict = field(default_factory=dict)


@dataclass
class Post:
    path: str
    headers: Message
    body: bytes
    time: float
    answer: Answer


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        receiver = self.server
        size = int(self.headers["Content-Length"])
        body = self.rfile.read(size)
        self.close_connection = len(body) < size
        if self.close_connection:
            return
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        answer = receiver.script.pop(0) if receiver.script else receiver.usual
        receiver.posts.append(Post(self.path, self.headers, body, time.monotonic(), answer))
        receiver.may_answer.wait()
        self.close_connection = not answer.status
        if answer.status:
            self.send_response(answer.status)
            for name, value in {"Content-Length": len(answer.body), **answer.headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(answer.body)

    def log_message(self, *_):
        pass


class Receiver(http.server.ThreadingHTTPServer):
    """It gives the answers of `script` in turn, and then the `usual` one."""

    def __init__(self, *script, tls=None):
        super().__init__(("127.0.0.1", 0), Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.url = f"http{'s' if tls else ''}://127.0.0.1:{self.server_port}"
        self.script, self.usual, self.posts = list(script), Answer(), []
        self.may_answer = threading.Event()
        self.may_answer.set()
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()

    def __exit__(self, *_):
        self.may_answer.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """The server under test is killed in the middle of its requests."""

    def first(self, count):
        wait_until(lambda: len(self.posts) >= count)
        return self.posts[:count]
