"""Where Norikra's clients are served."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from schemas.limits import NAME_PATTERN
from services.failure import Failure
from services.ports import require_free


@dataclass(frozen=True)
class NorikraPorts:
    """A port of None is the usual one, if that is free. A port of 0 is not served."""

    host: str
    rpc: int | None
    http: int | None
    app: str
    names: Sequence[str]

    def check(self, *other_ports: int) -> None:
        if not re.fullmatch(NAME_PATTERN, self.app):
            raise Failure(f"--norikra-app must match {NAME_PATTERN}")
        if self.rpc != 0 or self.http != 0:
            require_free(self.host, 0, "Norikra's ports (--norikra-host, HEADRACE_NORIKRA_HOST)")
        for flag, port, others in (("port", self.rpc, other_ports), ("http-port", self.http, (*other_ports, self.rpc))):
            if port:
                if port in others:
                    raise Failure(f"--norikra-{flag} must differ from the other ports")
                variable = f"HEADRACE_NORIKRA_{flag.upper().replace('-', '_')}"
                require_free(self.host, port, f"the Norikra server (--norikra-{flag}, {variable})")

    def flags(self) -> list[tuple[str, object]]:
        given = [("host", self.host), ("port", self.rpc), ("http-port", self.http), ("app", self.app)]
        given += [("name", name) for name in self.names]
        return [(f"norikra-{flag}", value) for flag, value in given if value is not None]
