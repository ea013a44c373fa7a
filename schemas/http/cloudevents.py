"""CloudEvents 1.0, in its JSON format."""

from datetime import datetime
from typing import Annotated, Any, Literal

import msgspec

STRUCTURED = "application/cloudevents+json"
BATCH = "application/cloudevents-batch+json"

_Filled = Annotated[str, msgspec.Meta(min_length=1)]


class CloudEvent(msgspec.Struct, gc=False):
    """Any other field is an extension. Events with equal `source` and `id` count once."""

    specversion: Literal["1.0"]
    id: _Filled
    source: _Filled
    type: _Filled
    subject: str | None = None
    time: datetime | None = None
    datacontenttype: str | None = None
    dataschema: str | None = None
    partitionkey: _Filled | None = None
    data: Any = None
    data_base64: bytes | None = None
