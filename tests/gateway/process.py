"""A gateway in a process of its own, and a plain HTTP client for it."""

import http.client
import json
import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping
from contextlib import closing
from typing import Any, NamedTuple, Self

from schemas.cluster import Cluster
from tests.gateway.records import PARTITIONS
from tests.support import free_port, wait_until

ADMIN_KEY = "the-admin-key"


class Reply(NamedTuple):
    status: int
    body: Any
    headers: http.client.HTTPMessage

    @classmethod
    def read(cls, response: http.client.HTTPResponse) -> Self:
        text = response.read()
        is_json = response.headers.get_content_type() == "application/json"
        return cls(response.status, json.loads(text) if is_json else text.decode(), response.headers)


class GatewayProcess:
    def __init__(self, cluster: Cluster, *flags: str) -> None:
        self.cluster = cluster
        self.port = free_port()
        self._flags = flags

    def __enter__(self) -> Self:
        self._log = tempfile.TemporaryFile("a+")
        where = ["--kafka", self.cluster.bootstrap, "--prefix", self.cluster.topics.prefix, "--port", str(self.port)]
        self.process = subprocess.Popen(
            [sys.executable, "-m", "services", "gateway", *where, "--partitions", str(PARTITIONS), *self._flags],
            env=os.environ | {"HEADRACE_ADMIN_KEY": ADMIN_KEY},
            stderr=self._log,
        )
        wait_until(lambda: self.listening() or self.process.poll() is not None)
        assert self.process.poll() is None, self.log()
        return self

    def __exit__(self, *_: object) -> None:
        self.process.terminate()
        try:
            assert self.process.wait(30) == 0, self.log()
            assert "Traceback" not in self.log(), self.log()
        finally:
            self.process.kill()
            self._log.close()

    def log(self) -> str:
        self._log.seek(0)
        return self._log.read()

    def listening(self) -> bool:
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", self.port)) == 0

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def call(
        self, method: str, path: str, body: Any = None, *, key: str | None = ADMIN_KEY, headers: Mapping[str, str] = {}
    ) -> Reply:
        """A body of bytes is sent as it is, and any other as JSON."""
        data = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        with closing(self.connect()) as connection:
            connection.request(method, path, data, ({"Authorization": f"Bearer {key}"} if key else {}) | dict(headers))
            return Reply.read(connection.getresponse())

    def ok(self, method: str, path: str, body: Any = None, **options: Any) -> Any:
        reply = self.call(method, path, body, **options)
        assert reply.status in (200, 201), reply.body
        return reply.body

    def begin_upload(self, path: str, length: int, beginning: bytes) -> http.client.HTTPConnection:
        connection = self.connect()
        connection.request("POST", path, beginning, {"Authorization": f"Bearer {ADMIN_KEY}", "Content-Length": length})
        return connection

    def metric(self, name: str) -> float:
        lines = self.ok("GET", "/metrics", key=None).splitlines()
        return next(float(line.split()[-1]) for line in lines if line.startswith(f"{name} "))
