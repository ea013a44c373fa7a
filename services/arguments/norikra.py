"""The flags for Norikra's ports, which `headrace up` and `gateway` share."""

from typing import Annotated

from schemas.norikra import HTTP_PORT, RPC_PORT
from services.arguments.common import flag

NorikraPort = Annotated[
    int | None, flag("norikra-port", f"Norikra's RPC ({RPC_PORT}, if that is free); 0 for none.", min=0, max=65535)
]
NorikraHttpPort = Annotated[
    int | None, flag("norikra-http-port", f"Its JSON API ({HTTP_PORT}, if that is free); 0 for none.", min=0, max=65535)
]
NorikraHost = Annotated[str, flag("norikra-host", "The address of those two ports, which ask for no key.")]
NorikraApp = Annotated[str, flag("norikra-app", "The app that they serve.")]
NorikraNames = Annotated[list[str] | None, flag("norikra-name", "A host name that leads to them; repeatable.")]
