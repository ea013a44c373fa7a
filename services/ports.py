"""TCP ports for the processes of one machine."""

import socket
from contextlib import ExitStack

from services.failure import Failure

LOOPBACK = "127.0.0.1"

_EVERY_INTERFACE = {"": LOOPBACK, "0.0.0.0": LOOPBACK, "::": "::1"}  # each with its loopback address


def free_port() -> int:
    return free_ports(1)[0]


def free_ports(count: int) -> list[int]:
    """All different, because they are held at the same time."""
    with ExitStack() as held:
        return [held.enter_context(socket.create_server((LOOPBACK, 0))).getsockname()[1] for _ in range(count)]


def reachable_address(host: str, port: int) -> str:
    """The host:port at which this machine reaches a server that listens on `host`."""
    host = _EVERY_INTERFACE.get(host, host)
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


def public_host(host: str) -> str:
    """Where other machines reach a server that listens on `host`."""
    return socket.gethostbyname(socket.gethostname()) if host in _EVERY_INTERFACE else host


def require_free(host: str, port: int, purpose: str) -> None:
    """Fail now, in one line, rather than later in a child's log."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise Failure(f"{purpose} cannot listen on {host}:{port}: {error.strerror}") from None
