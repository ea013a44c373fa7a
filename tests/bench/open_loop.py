"""Sends HTTP requests to local ports at set times, whether or not earlier ones have been answered."""

import random
import re
import select
import socket
import time
from contextlib import ExitStack
from itertools import accumulate
from typing import NamedTuple

from services.ports import LOOPBACK
from tests.bench.report import BenchmarkFailure

_CONNECTIONS = 400  # enough for every request of several deadlines
_PATIENCE_S = 10
_length = re.compile(rb"content-length: (\d+)", re.IGNORECASE).search


class Call(NamedTuple):
    due: float  # seconds from the start
    port: int
    request: bytes
    label: object = None


class Answer(NamedTuple):
    seconds: float  # from when the request was due, so that a stalled sender cannot hide a delay
    head: bytes
    body: bytes

    @property
    def status(self):
        return int(self.head[9:12])


def post(path, key, body):
    head = f"POST {path} HTTP/1.1\r\nHost: {LOOPBACK}\r\nAuthorization: Bearer {key}\r\n"
    return f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def poisson_times(count, rate, seed):
    draw = random.Random(seed).expovariate
    return list(accumulate(draw(rate) for _ in range(count)))


def send_all(calls):
    """An `Answer` for each call. `select` keeps time to the microsecond, and an event loop to the millisecond."""
    with ExitStack() as stack:
        idle = {
            port: [stack.enter_context(socket.create_connection((LOOPBACK, port))) for _ in range(_CONNECTIONS)]
            for port in {call.port for call in calls}
        }
        answers = [None] * len(calls)
        busy = {}
        sent = 0
        start = time.perf_counter() + 0.3  # the servers accept the connections meanwhile

        def until_next():
            can_send = sent < len(calls) and idle[calls[sent].port]
            return start + calls[sent].due - time.perf_counter() if can_send else _PATIENCE_S

        while sent < len(calls) or busy:
            readable, _, _ = select.select(busy, [], [], max(wait := until_next(), 0))
            if wait == _PATIENCE_S and not readable:
                raise BenchmarkFailure(f"{len(busy)} requests had no answer within {_PATIENCE_S} s")
            for connection in readable:
                number, received = busy[connection]
                if not (chunk := connection.recv(1 << 16)):
                    raise BenchmarkFailure("the server closed a connection")
                received += chunk
                head, ended, body = bytes(received).partition(b"\r\n\r\n")
                if ended and len(body) == int(_length(head)[1]):
                    answers[number] = Answer(time.perf_counter() - start - calls[number].due, head, body)
                    del busy[connection]
                    idle[calls[number].port].append(connection)
            while until_next() <= 0:
                connection = idle[calls[sent].port].pop()
                connection.sendall(calls[sent].request)
                busy[connection] = sent, bytearray()
                sent += 1
    return answers
