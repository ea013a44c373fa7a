"""What the routes under /v1/rejected take and give."""

from typing import Annotated, Any, Literal

import msgspec

from schemas.suspension import Suspension

Status = Annotated[
    Literal["ready", "counted", "resent", "returned", "no event"],
    msgspec.Meta(
        description="`ready`: nothing has counted the event. `counted`: other queries or windows may have. "
        "`resent`: it has been sent again. `returned`: it was sent again, and this is its second rejection. "
        "`no event`: the record has no event of a known stream."
    ),
]


class SetAside(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A record of the `rejected` topic. Those of one event have the same `id`."""

    id: str
    status: Status
    at: int
    query: str | None = None
    stream: str | None = None
    error: str
    event: Any
    suspension: Suspension | None = None


class RejectedPage(msgspec.Struct):
    rejected: list[SetAside]
    cursor: str
    more: bool  # whether records lie beyond the cursor


class Resend(msgspec.Struct, forbid_unknown_fields=True):
    """Without `ids`, it takes every event that is `ready`."""

    ids: list[str] | None = None
    again: Annotated[bool, msgspec.Meta(description="Also take those that may be counted a second time.")] = False


class Refused(msgspec.Struct):
    id: str
    error: str


class Resent(msgspec.Struct):
    """What became of the events of one page."""

    resent: list[str]
    skipped: dict[str, Status]
    refused: list[Refused]
    cursor: str
    more: bool
