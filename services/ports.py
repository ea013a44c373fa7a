"""TCP ports for the processes of one machine."""

import socket

from services.failure import Failure

LOOPBACK = "127.0.0.1"


def free_port() -> int:
    with socket.create_server((LOOPBACK, 0)) as probe:
        return int(probe.getsockname()[1])


def require_free(host: str, port: int, purpose: str) -> None:
    """Fail now, in one line, rather than later in a child's log."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    with socket.socket(family) as probe:
        probe.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            probe.bind((host, port))
        except OSError as error:
            raise Failure(f"{purpose} cannot listen on {host}:{port}: {error.strerror}") from None
