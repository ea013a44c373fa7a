"""Runs statements over events that bring their own clock, with no broker."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from operator import attrgetter, itemgetter
from typing import NamedTuple

from processors.partition.engine import Arrival, Engine, EngineMark
from processors.queries.parser import parse_script
from processors.queries.planner import plan_statements
from processors.queries.syntax import Statement
from processors.stamps import start_of, time_of
from processors.state.store import MemoryDisk, State
from schemas.catalog import App, Query
from schemas.errors import QueryError
from schemas.events import Event

_APP = "offline"
_STEP_EVENTS = 2048


class Row(NamedTuple):
    query: str
    at: int
    row: bytes  # JSON
    leaving: bool


class Rejection(NamedTuple):
    query: str
    at: int
    reason: str


def run_statements(
    script: str, events: Iterable[tuple[int, str, Event]], start: int, until: int | None
) -> Iterator[Row | Rejection]:
    """Events are (time, stream, event) in time order."""
    return chain.from_iterable(run_steps(named_statements(script), events, start, until))


def named_statements(script: str) -> dict[str, Statement]:
    """An unnamed statement is called q1, q2, ... by its place."""
    statements = {}
    for place, named in enumerate(parse_script(script), 1):
        name = named.name or f"q{place}"
        if name in statements:
            raise QueryError(f"two statements are called '{name}'", *named.statement.items[0].position)
        statements[name] = named.statement
    if not statements:
        raise QueryError("there is no statement")
    return statements


def run_steps(
    statements: dict[str, Statement], events: Iterable[tuple[int, str, Event]], start: int, until: int | None
) -> Iterator[list[Row | Rejection]]:
    """Like `run_statements`, a step of the engine at a time."""
    queries = {name: Query("", start, start, [start] * len(each.sources)) for name, each in statements.items()}
    plan = plan_statements(_APP, App(queries=queries), statements)
    disk = MemoryDisk()
    state = State(disk)
    engine = Engine(0, 1, EngineMark(cut=start_of(start)), state, {_APP: plan})
    while engine.work():
        pass
    return _run(engine, state, disk, ((at, plan.inputs.get(stream), [event]) for at, stream, event in events), until)


def _run(
    engine: Engine, state: State, disk: MemoryDisk, arrivals: Iterator[Arrival], until: int | None
) -> Iterator[list[Row | Rejection]]:
    def take(waiting: list[Arrival]) -> Iterator[list[Row | Rejection]]:
        taken = 0
        while taken < len(waiting):
            reach = engine.reach(max(waiting[-1][0], time_of(engine.frontier)))
            first, taken = taken, bisect_right(waiting, reach, taken, key=itemgetter(0))
            engine.arrive([*waiting[first:taken], (reach, None, [])])
            effects = engine.flush()
            disk.write(state.seal())
            found: list[Row | Rejection] = [
                Row(query, at, text, leaving) for _, query, rows in effects.results for at, leaving, _, text in rows
            ]
            found += [Rejection(next(iter(each.origin.values())), each.at, each.error) for each in effects.rejected]
            yield sorted(found, key=attrgetter("at"))

    while batch := list(islice(arrivals, state.step_size(_STEP_EVENTS))):
        yield from take(batch)
    if until is not None:
        yield from take([(until, None, [])])
