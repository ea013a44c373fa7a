"""The parameters that several routes take."""

from typing import Annotated, Any, Literal, NamedTuple

import msgspec

from schemas.values import IsoTime, Name


class Parameter(NamedTuple):
    name: str
    type: Any
    description: str
    place: Literal["query", "header", "path"] = "query"
    required: bool = False


Moment = int | IsoTime

APP = Parameter("app", Name, "The app, unless the key has only one. The admin key's own is `default`.")
APP_ID = Parameter("appid", Name, "The client, which is an app.")
CHANNEL = Parameter("channel", str, "A channel other than the default one.")
NAME = Parameter("name", Name, "Its name.", "path")
RESET = Parameter("reset", bool, "Allows a change that drops state, which otherwise gets 409.")
LIMIT = Parameter("limit", Annotated[int, msgspec.Meta(ge=1)], "The size of a page: 1,000 if unset, 10,000 at most.")
AFTER = Parameter("after", str, "An earlier page's `cursor`, `recent` for the last few, or `end` for new records only.")
AT = Parameter("at", Moment, "As it was at this time, in epoch milliseconds or ISO 8601.")
IDEMPOTENCY_KEY = Parameter("Idempotency-Key", str, "With the same key and body, a repeat counts once.", "header")
