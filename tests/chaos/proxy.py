"""A loopback TCP proxy whose network can fail."""

import socket
import threading
from contextlib import contextmanager, suppress

from services.ports import LOOPBACK


class Proxy:
    def __init__(self, routes):
        """`routes` maps each port to listen on to the port behind it."""
        self._flowing = threading.Event()
        self._flowing.set()
        self._refusing = False
        self._connections = set()
        self._listeners = [socket.create_server((LOOPBACK, port)) for port in routes]
        for listener, target in zip(self._listeners, routes.values(), strict=True):
            threading.Thread(target=self._accept, args=[listener, target], daemon=True).start()

    @contextmanager
    def stalled(self):
        """Bytes are held back, and arrive late."""
        self._flowing.clear()
        try:
            yield
        finally:
            self._flowing.set()

    @contextmanager
    def severed(self):
        """Connections are dropped, and so are new ones."""
        self._refusing = True
        _shut(*self._connections.copy())
        try:
            yield
        finally:
            self._refusing = False

    def close(self):
        _shut(*self._listeners, *self._connections.copy())

    def _accept(self, listener, target):
        with listener, suppress(OSError):
            while True:
                threading.Thread(target=self._serve, args=[listener.accept()[0], target], daemon=True).start()

    def _serve(self, near, target):
        with near, suppress(OSError), socket.create_connection((LOOPBACK, target)) as far:
            self._connections.add(near)
            if not self._refusing:
                replies = threading.Thread(target=self._pump, args=[far, near], daemon=True)
                replies.start()
                self._pump(near, far)
                replies.join()
            self._connections.discard(near)

    def _pump(self, source, sink):
        with suppress(OSError):
            sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(1 << 16):
                self._flowing.wait()
                sink.sendall(data)
        _shut(source, sink)


def _shut(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
