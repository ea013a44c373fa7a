"""`headrace apply`: makes an app's catalog match a manifest."""

import graphlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from processors.queries import revisions
from processors.queries.parser import parse
from processors.queries.syntax import streams_read
from schemas.catalog import App, Stream
from schemas.errors import Refusal, WouldDropState
from schemas.norikra import Stats
from schemas.scoring import Scoring, ScoringPatch
from services.client import Client, Kind, Refused
from services.commands.apply_scoring import actions, instalments, wanted_patch
from services.failure import Failure
from services.manifest import Manifest

_PAST_TENSE = {"create": "created", "change": "changed", "delete": "deleted"}
_RESET_HINT = " (here that is --reset)"
_UNLISTED = "left, though not in the file"


class Rehearsal:
    """A copy of an app's catalog that takes changes by the gateway's own rules, and so finds the same mistakes."""

    def __init__(self, streams: dict[str, Stream], statements: Mapping[str, str], scoring: Scoring) -> None:
        self._app = App(streams, scoring=scoring)
        self._time = 0
        for name in _writers_first(statements):
            self.put_query(name, statements[name], reset=True)

    def put_stream(self, name: str, stream: Stream | None, *, reset: bool) -> None:
        self._time += 1
        self._app = revisions.put_stream(self._app, name, stream, reset=reset, at=self._time)

    def put_query(self, name: str, epl: str | None, *, reset: bool, gauges: int = 0) -> None:
        self._time += 1
        self._app = revisions.put_query(self._app, name, epl, reset=reset, at=self._time, gauges=gauges)

    def put_scoring(self, patch: ScoringPatch, *, reset: bool) -> None:
        self._time += 1
        self._app = revisions.put_scoring(self._app, patch, reset=reset, at=self._time)

    def delete(self, kind: Kind, name: str, *, reset: bool) -> None:
        (self.put_stream if kind == "streams" else self.put_query)(name, None, reset=reset)

    def streams_in_use(self) -> set[str | None]:
        outlines = [revisions.outline(self._app, name) for name in self._app.queries]
        return {stream for outline in outlines for stream in (*outline.reads, outline.inserts_into)}


@dataclass(frozen=True)
class _Query:
    epl: str
    gauges: int


@dataclass(frozen=True)
class Step:
    kind: Kind
    name: str
    action: str  # a verb of _PAST_TENSE, or else why nothing is done
    entry: Stream | _Query | None = None

    @property
    def subject(self) -> str:
        return f"{'stream' if self.kind == 'streams' else 'query'} {self.name}"

    def take(self, catalog: Client | Rehearsal, *, reset: bool) -> None:
        if self.action not in _PAST_TENSE:
            return
        with _blaming(f"{self.subject}: "):
            if self.entry is None:
                catalog.delete(self.kind, self.name, reset=reset)
            elif isinstance(self.entry, Stream):
                catalog.put_stream(self.name, self.entry, reset=reset)
            else:
                catalog.put_query(self.name, self.entry.epl, reset=reset, gauges=self.entry.gauges)


@contextmanager
def _blaming(subject: str) -> Iterator[None]:
    try:
        yield
    except WouldDropState as refusal:
        raise Failure(f"{subject}{refusal}{_RESET_HINT}") from None
    except (Refusal, Refused) as refusal:
        raise Failure(f"{subject}{refusal}") from None


def apply_manifest(client: Client, manifest: Manifest, *, dry_run: bool, prune: bool, reset: bool) -> Iterator[str]:
    """Yields a line about each entry. The whole file is rehearsed first, so a mistake in it changes nothing."""
    streams, before = client.streams(), client.scoring()
    queries = {query.name: _Query(query.epl, query.gauges) for query in client.query_listings()}
    removal = "delete" if prune else _UNLISTED
    rehearsal = Rehearsal(streams, _statements(queries), before)
    with _blaming(""):
        patch = wanted_patch(manifest.scoring, before, prune=prune)
        after = revisions.put_scoring(App(scoring=before), patch, reset=reset, at=1).scoring
        patches = instalments(ScoringPatch.between(before, after))
        for patch in patches:
            rehearsal.put_scoring(patch, reset=reset)
    steps = _rehearsed_steps(rehearsal, manifest, streams, queries, removal, reset=reset)

    with _blaming(""):
        for patch in () if dry_run else patches:
            client.put_scoring(patch, reset=reset)
    yield from (_line(*each, dry_run) for each in actions(manifest.scoring, before, after, removal))
    for step in steps:
        if not dry_run:
            step.take(client, reset=reset)
        yield _line(step.subject, step.action, dry_run)


def apply_stats(client: Client, stats: Stats, *, dry_run: bool, prune: bool, reset: bool) -> Iterator[str]:
    """The gateway makes all the changes at once, or none."""
    try:
        outcomes = client.put_stats(stats, dry_run=dry_run, prune=prune, reset=reset)
    except Refused as refusal:
        raise Failure(f"{refusal}{_RESET_HINT if refusal.status == 409 else ''}") from None
    return (_line(each.subject, each.action or _UNLISTED, dry_run) for each in outcomes)


def _line(subject: str, action: str, dry_run: bool) -> str:
    done = _PAST_TENSE.get(action)
    return f"{subject}: {action if done is None else f'would {action}' if dry_run else done}"


def _rehearsed_steps(
    rehearsal: Rehearsal,
    manifest: Manifest,
    streams: dict[str, Stream],
    queries: Mapping[str, _Query],
    removal: str,
    *,
    reset: bool,
) -> list[Step]:
    wanted = {name: _Query(epl, manifest.gauges[name]) for name, epl in manifest.queries.items()}
    statements = _statements(queries)
    steps = [
        *(_put("streams", name, stream, streams.get(name)) for name, stream in manifest.streams.items()),
        *(_put("queries", name, wanted[name], queries.get(name)) for name in _writers_first(manifest.queries)),
        *(Step("queries", name, removal) for name in reversed(_writers_first(statements)) if name not in wanted),
    ]
    for step in steps:
        step.take(rehearsal, reset=reset)
    # Sending opens a stream, so a file need not list every stream that its queries read.
    in_use = rehearsal.streams_in_use()
    unlisted = [name for name in streams if name not in manifest.streams]
    return steps + [
        Step("streams", name, "left, as a query uses it" if name in in_use else removal) for name in unlisted
    ]


def _put(kind: Kind, name: str, wanted: Stream | _Query, present: Stream | _Query | None) -> Step:
    return Step(kind, name, "create" if present is None else "unchanged" if present == wanted else "change", wanted)


def _statements(queries: Mapping[str, _Query]) -> dict[str, str]:
    return {name: query.epl for name, query in queries.items()}


def _writers_first(statements: Mapping[str, str]) -> list[str]:
    """A stream's first writer may empty the windows that its readers already had."""
    try:
        parsed = {name: parse(epl) for name, epl in statements.items()}
        written = {name: statement.insert.stream for name, statement in parsed.items() if statement.insert}
        writers = {
            name: [
                writer for source in streams_read(statement) for writer in written if written[writer] == source.stream
            ]
            for name, statement in parsed.items()
        }
        return list(graphlib.TopologicalSorter(writers).static_order())
    except (Refusal, graphlib.CycleError):  # the rehearsal will name the query
        return list(statements)
