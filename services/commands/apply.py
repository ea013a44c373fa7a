"""`headrace apply`: makes an app's catalog match a manifest."""

import graphlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from processors.queries import revisions
from processors.queries.parser import parse
from schemas.catalog import App, Stream
from schemas.errors import Refusal, WouldDropState
from services.client import Client, Kind, Refused
from services.failure import Failure
from services.manifest import Manifest

_PAST_TENSE = {"create": "created", "change": "changed", "delete": "deleted"}
_UNLISTED = "left, though not in the file"


class Rehearsal:
    """A copy of an app's catalog that takes changes by the gateway's own rules, and so finds the same mistakes."""

    def __init__(self, streams: dict[str, Stream], statements: Mapping[str, str]) -> None:
        self._app = App(streams)
        self._time = 0
        for name in _writers_first(statements):
            self.put_query(name, statements[name], reset=True)

    def put_stream(self, name: str, stream: Stream | None, *, reset: bool) -> None:
        self._time += 1
        self._app = revisions.put_stream(self._app, name, stream, reset=reset, at=self._time)

    def put_query(self, name: str, epl: str | None, *, reset: bool) -> None:
        self._time += 1
        self._app = revisions.put_query(self._app, name, epl, reset=reset, at=self._time)

    def delete(self, kind: Kind, name: str, *, reset: bool) -> None:
        (self.put_stream if kind == "streams" else self.put_query)(name, None, reset=reset)

    def streams_in_use(self) -> set[str | None]:
        outlines = [revisions.outline(self._app, name) for name in self._app.queries]
        return {stream for outline in outlines for stream in (*outline.reads, outline.inserts_into)}


@dataclass(frozen=True)
class Step:
    kind: Kind
    name: str
    action: str  # a verb of _PAST_TENSE, or else why nothing is done
    entry: Stream | str | None = None

    @property
    def subject(self) -> str:
        return f"{'stream' if self.kind == 'streams' else 'query'} {self.name}"

    def take(self, catalog: Client | Rehearsal, *, reset: bool) -> None:
        if self.action not in _PAST_TENSE:
            return
        try:
            if self.entry is None:
                catalog.delete(self.kind, self.name, reset=reset)
            elif isinstance(self.entry, Stream):
                catalog.put_stream(self.name, self.entry, reset=reset)
            else:
                catalog.put_query(self.name, self.entry, reset=reset)
        except WouldDropState as refusal:
            raise Failure(f"{self.subject}: {refusal} (here that is --reset)") from None
        except (Refusal, Refused) as refusal:
            raise Failure(f"{self.subject}: {refusal}") from None


def apply_manifest(client: Client, manifest: Manifest, *, dry_run: bool, prune: bool, reset: bool) -> Iterator[str]:
    """Yields a line about each entry. The whole file is rehearsed first, so a mistake in it changes nothing."""
    for step in _rehearsed_steps(manifest, client.streams(), client.queries(), prune=prune, reset=reset):
        if step.action not in _PAST_TENSE:
            yield f"{step.subject}: {step.action}"
        elif dry_run:
            yield f"{step.subject}: would {step.action}"
        else:
            step.take(client, reset=reset)
            yield f"{step.subject}: {_PAST_TENSE[step.action]}"


def _rehearsed_steps(
    manifest: Manifest, streams: dict[str, Stream], statements: Mapping[str, str], *, prune: bool, reset: bool
) -> list[Step]:
    wanted = manifest.queries
    removal = "delete" if prune else _UNLISTED
    steps = [
        *(_put("streams", name, stream, streams.get(name)) for name, stream in manifest.streams.items()),
        *(_put("queries", name, wanted[name], statements.get(name)) for name in _writers_first(wanted)),
        *(Step("queries", name, removal) for name in reversed(_writers_first(statements)) if name not in wanted),
    ]
    rehearsal = Rehearsal(streams, statements)
    for step in steps:
        step.take(rehearsal, reset=reset)
    # Sending opens a stream, so a file need not list every stream that its queries read.
    in_use = rehearsal.streams_in_use()
    unlisted = [name for name in streams if name not in manifest.streams]
    return steps + [
        Step("streams", name, "left, as a query uses it" if name in in_use else removal) for name in unlisted
    ]


def _put(kind: Kind, name: str, wanted: Stream | str, present: Stream | str | None) -> Step:
    return Step(kind, name, "create" if present is None else "unchanged" if present == wanted else "change", wanted)


def _writers_first(statements: Mapping[str, str]) -> list[str]:
    """A stream's first writer would empty the windows that its readers already had."""
    try:
        parsed = {name: parse(epl) for name, epl in statements.items()}
        written = {name: statement.insert.stream for name, statement in parsed.items() if statement.insert}
        writers = {
            name: [writer for source in statement.sources for writer in written if written[writer] == source.stream]
            for name, statement in parsed.items()
        }
        return list(graphlib.TopologicalSorter(writers).static_order())
    except (Refusal, graphlib.CycleError):  # the rehearsal will name the query
        return list(statements)
