"""Failures, under the class names that Norikra's clients know."""

import logging
from typing import NamedTuple

from schemas.errors import Refusal, Unavailable

_log = logging.getLogger(__name__)


class ClientError(Refusal):
    """Fluentd drops the events of a call that gets this, so no fault that may pass is ever one."""


class UnknownTarget(Exception):
    def __init__(self, name: str) -> None:
        super().__init__(f"target name '{name}' not found")


class Fault(NamedTuple):
    name: str
    message: str
    status: int  # in the JSON API


def fault_of(error: Exception, method: str) -> Fault:
    if isinstance(error, ClientError):
        return Fault("Norikra::RPC::ClientError", str(error), 400)
    if isinstance(error, Unavailable) and method == "send":
        return Fault("Norikra::RPC::ServiceUnavailableError", str(error), 503)
    message = str(error)
    if not isinstance(error, Unavailable | Refusal | UnknownTarget):
        _log.error("A call of %s failed", method, exc_info=error)
        message = "the gateway failed; its log has the cause"
    return Fault("Norikra::RPC::ServerError", f"{type(error).__name__}, {message}", 500)
