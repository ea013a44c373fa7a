"""What the gateway and the workers need of parts that they may not import. `services` supplies them."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, Protocol

import msgspec

from schemas.catalog import App, History, Stream
from schemas.discovery import Discovery
from schemas.events import Event
from schemas.explanation import Explanation
from schemas.norikra import Dialect, Survey
from schemas.scoring import ScoringPatch

# Turns a JSONPath rule into a function of a document. Both raise `Refusal`.
PathCompiler = Callable[[str], Callable[[Any], Any]]
# Proposes variables from events and the name of their type field.
Discoverer = Callable[[Iterable[Event], str], Discovery]


class QueryOutline(msgspec.Struct, frozen=True):
    """How a statement will run."""

    reads: list[str]
    inserts_into: str | None
    spread: bool  # whether every step runs in all partitions
    notes: list[str]  # why not, and which key would spread it


class Planner(Protocol):
    """Checks catalog changes. Each method is pure, and gives the app as it would be after a change at time `at`.

    They raise `QueryError`, `WouldDropState` or another `Refusal`. A change that changes nothing gives an equal app.
    A change may also restart other queries than the one it names.
    """

    def put_stream(self, app: App, name: str, stream: Stream | None, *, reset: bool, at: int) -> App:
        """None deletes the stream."""

    def put_query(self, app: App, name: str, epl: str | None, *, reset: bool, at: int, gauges: int = 0) -> App:
        """None deletes the query."""

    def put_scoring(self, app: App, patch: ScoringPatch, *, reset: bool, at: int) -> App:
        """Checks the patched entries as a whole, and sets `since` and `version`, whatever the patch has there.

        An aggregate whose meaning changes starts afresh, which needs `reset`.
        """

    def outline(self, app: App, name: str) -> QueryOutline: ...

    def explanation(self, app: App, name: str) -> Explanation: ...

    def sole_streams(self, app: App) -> dict[str, str]:
        """By query, for those whose events all come from one stream as they are."""


Translation = tuple[str, Dialect]  # a statement, and how to read it


class NorikraPlanner(Protocol):
    """As `Planner`, for queries that are registered through Norikra's ports."""

    def survey(self, epl: str, loopback: str | None) -> Survey: ...

    def put_queries(self, app: App, changes: Mapping[str, Translation | None], changed: str | None, at: int) -> App:
        """Starts them afresh, or with None deletes them. Only the mistakes of `changed` have a position."""

    def put_stream(self, app: App, name: str, stream: Stream | None, *, reset: bool, at: int) -> App: ...

    def written_streams(self, app: App) -> set[str]: ...


class CatalogFeed(Protocol):
    """A worker's view of the catalog's log."""

    @property
    def history(self) -> History:
        """Grows by itself, shortly after the log does."""

    async def sync(self) -> object:
        """Return once `history` holds all that the log held at the call. Raises `Unavailable`."""

    async def revise(self, app: str, plan: Callable[[App, int], App]) -> App:
        """Make the app what `plan` gives for it and a time. Raises `Unavailable`."""

    async def abandon(self, proposal: str) -> None:
        """Append an `Abandon`, and return once the proposal has an outcome. Raises `Unavailable`."""
