"""Types of single values, with what their JSON Schemas say of them."""

from typing import Annotated

import msgspec

from schemas.limits import NAME_PATTERN

# The handlers check names themselves, in plainer words than a pattern.
Name = Annotated[str, msgspec.Meta(extra_json_schema={"pattern": f"^{NAME_PATTERN}$"})]
EpochMs = Annotated[int, msgspec.Meta(description="Milliseconds since 1970.")]
IsoTime = Annotated[str, msgspec.Meta(extra_json_schema={"format": "date-time"})]
RawObject = Annotated[msgspec.Raw, msgspec.Meta(extra_json_schema={"type": "object"})]
