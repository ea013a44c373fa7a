"""Clients for Norikra's two ports."""

import msgpack
import pytest
import requests

from tests.support import free_port, wait_until

MSGPACK = {"Content-Type": "application/x-msgpack"}


class RemoteError(Exception):
    pass


class Norikra:
    """Any other attribute is a method of the RPC."""

    def __init__(self):
        self.port, self.http_port = free_port(), free_port()
        self.flags = ["--norikra-port", self.port, "--norikra-http-port", self.http_port]
        self.url, self.api_url = f"http://127.0.0.1:{self.port}/", f"http://127.0.0.1:{self.http_port}/api/"

    def post(self, body, headers=MSGPACK):
        return requests.post(self.url, body, headers=headers, timeout=30)

    def api(self, verb, path, body=None, **options):
        return requests.request(verb, self.api_url + path, json=body, timeout=30, **options)

    def __getattr__(self, method):
        def call(*parameters):
            reply = self.post(msgpack.packb([0, 7, method, parameters]))
            assert reply.status_code == 200, reply.text
            kind, number, error, result = msgpack.unpackb(reply.content)
            assert (kind, number) == (1, 7)
            if error is not None:
                raise RemoteError(error, result)
            return result

        return call

    def failure(self, method, *parameters):
        with pytest.raises(RemoteError) as caught:
            getattr(self, method)(*parameters)
        name, message = caught.value.args
        assert name.startswith("Norikra::RPC::")
        return name.removeprefix("Norikra::RPC::"), message

    def rows(self, query, count):
        """Fetches until there are at least so many."""
        rows = []
        wait_until(lambda: rows.extend(row for _, row in self.event(query)) or len(rows) >= count, 30)
        return rows

    def types(self, target):
        return {field["name"]: (field["type"], field["optional"]) for field in self.fields(target)}

    def query(self, name):
        return next((query for query in self.queries() if query["name"] == name), None)
