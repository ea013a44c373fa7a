"""`describe`, which puts a route into /openapi.json from beneath its own decorator."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

from ingest.contracts.parameters import APP, APP_ID, CHANNEL, Parameter

JSON = "application/json"
JSON_LINES = "application/x-ndjson"

Handler = TypeVar("Handler", bound=Callable[..., Any])


@dataclass(frozen=True)
class Access:
    schemes: Sequence[str]  # the ways to give a key
    parameters: Sequence[Parameter] = ()  # those that say what the key is used for


OPEN = Access([])
ANY_APP = Access(["bearer", "accessKey"])
ONE_APP = Access(ANY_APP.schemes, [APP])
CLIENT = Access(ANY_APP.schemes, [APP_ID])
EVENT_API = Access(["accessKey", "basic"], [APP, CHANNEL])


@dataclass(frozen=True)
class Operation:
    """`reply` and `body` are each a type that travels as JSON, a dict of types by media type, or None."""

    summary: str
    reply: Any
    body: Any = None
    takes: Sequence[Parameter] = ()  # a part of the path that is not here is any text
    status: int | None = 200  # None if it never succeeds
    access: Access = ONE_APP
    headers: Sequence[Parameter] = ()  # of the reply
    bodiless: Mapping[int, str] = field(default_factory=dict)  # other statuses, each with its meaning
    # For a handler with several descriptions: which method, and which values of its path's parts, this one is for.
    method: str | None = None
    fixed: Mapping[str, str] = field(default_factory=dict)


OPERATIONS: defaultdict[object, list[Operation]] = defaultdict(list)  # by handler


def describe(summary: str, reply: Any, **details: Any) -> Callable[[Handler], Handler]:
    """Takes the fields of `Operation`. The handler stays as it is."""

    def note(handler: Handler) -> Handler:
        OPERATIONS[handler].append(Operation(summary, reply, **details))
        return handler

    return note
