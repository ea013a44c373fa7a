"""The parts of a statement, as an explanation names them."""

from collections.abc import Iterable

from processors.expressions.tree import Expr
from processors.periods import UNITS, Period
from processors.queries.binder import Bound
from processors.queries.scope import Subquery
from processors.queries.syntax import Source, Window
from schemas.explanation import Step

_UNITS = ("day", "hour", "min", "sec", "msec")


def length(period: Period | int) -> str:
    months, ms = period if isinstance(period, Period) else (0, period)
    parts = [f"{months} month{'s' * (months > 1)}"] if months else []
    for unit in _UNITS:
        count, ms = divmod(ms, UNITS[unit].ms)
        if count:
            parts.append(f"{count} {unit}{'s' * (count > 1 and f'{unit}s' in UNITS)}")
    return " ".join(parts) or "0 sec"


def listed(words: Iterable[str]) -> str:
    *first, last = dict.fromkeys(words)
    return f"{', '.join(first)} and {last}" if first else last


def value(expr: Expr) -> str:
    if expr.op in ("field", "any_field"):
        return ".".join(step if isinstance(step, str) else f"${step}" for step in expr.value[1])
    if expr.op in ("key", "group_key") and expr.args:
        return listed(map(value, expr.args))
    fields = [value(part) for part in expr.walk() if part.op in ("field", "any_field")]
    return f"a function of {listed(fields)}" if fields else "a computed value"


def window(each: Window) -> str:
    arguments = [value(key.expr) for key in each.keys]
    arguments += [length(each.period)] if each.period else []
    if each.size is not None:
        arguments.insert(0 if each.kind == "sort" else len(arguments), str(each.size))
    return f"#{each.kind}({', '.join(arguments)})"


def source(each: Source) -> str:
    return (each.stream or "matches") + "".join(map(window, each.windows))


def windows(sources: Iterable[Source]) -> str | None:
    """The state that holds their events."""
    held = [source(each) for each in sources if each.windows]
    return f"the events in {listed(held)}" if held else None


def reading(bound: Bound, *, holds: bool = True) -> list[Step]:
    """From a statement's events to the values of its rows."""
    steps = []
    if len(bound.sources) > 1:
        held = windows(bound.sources)
        names = listed(each.alias or each.stream or "matches" for each in bound.sources)
        steps.append(Step(f"Joins {names}", held and f"{held}, with an index"))
    elif holds and bound.sources[0].windows:
        steps.append(Step("Follows the window", windows(bound.sources)))
    for call in bound.calls:
        if isinstance(call, Subquery):
            held = windows([call.source]) or f"every event of {call.source.stream}"
            steps.append(Step(f"Answers the subquery on {call.source.stream}", held))
        else:
            earlier = f"the last {call.back + 1} events" if call.kind == "prior" else None
            steps.append(Step(f"Looks back for {call.kind}", earlier))
    return steps + [Step("Applies where")] * bool(bound.where)


def output(bound: Bound, *, batched: bool) -> list[Step]:
    steps = []
    if bound.aggregated:
        functions = listed(each.value[0] for each in bound.aggregates) if bound.aggregates else "the groups"
        groups = f", grouped by {listed(map(value, bound.group))}" if bound.group else ""
        scope = f", for the open batch of {source(bound.sources[0])}" if batched else ""
        steps.append(Step(f"Works out {functions}{groups}", f"one record{' for each group' * bool(groups)}{scope}"))
    if rate := bound.rate:
        every = length(rate.period) if rate.period else f"{rate.events} events"
        kind = "" if rate.kind == "every" else f"{rate.kind} "
        held = {"first": "whether a row has gone out", "snapshot": None}.get(rate.kind, "the rows that it holds back")
        steps.append(Step(f"Applies output {kind}every {every}", held))
    if shaping := bound.shaping:
        clauses = {"distinct": shaping.distinct, "order by": shaping.descending, "limit": shaping.limit is not None}
        steps.append(Step(f"Applies {listed(name for name in clauses if clauses[name])}"))
    inserts = f", and inserts them into {bound.insert.stream}" if bound.insert else ""
    return [*steps, Step(f"Publishes the rows{inserts}")]
