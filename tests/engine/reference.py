"""What a statement must give, worked out the slow way and with none of the engine's code.

A row of the from clause is a tuple with an event, or None, for each side. Arrivals are (time, place, stream, event),
where the place orders one millisecond, and 0 is for what timers derive.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from math import inf


@dataclass(frozen=True)
class Term:
    text: str
    of: Callable = field(repr=False)


@dataclass(frozen=True)
class Aggregate:
    function: str
    argument: Term
    distinct: bool = False

    @property
    def text(self):
        return f"{self.function}({'distinct ' * self.distinct}{self.argument.text})"

    def over(self, rows):
        values = [value for row in rows if (value := self.argument.of(row)) is not None]
        values = set(values) if self.distinct else values
        if self.function == "count":
            return len(values)
        fold = {"sum": sum, "min": min, "max": max, "avg": lambda each: sum(each) / len(each)}[self.function]
        return fold(values) if values else None


@dataclass(frozen=True)
class Side:
    stream: str
    window_ms: int | None
    filter: Term | None = None
    join: str = "inner"
    on: Term | None = None
    joined_to: int = 0  # the side that `on` names


@dataclass(frozen=True)
class Statement:
    sides: list[Side]
    columns: dict[str, Term | Aggregate]  # none is `select *`
    selector: str = "istream"
    where: Term | None = None
    group: tuple[Term, ...] = ()
    having: tuple[Aggregate, int] | None = None  # the aggregate must exceed the number
    rate: tuple[str, int] | None = None
    insert: tuple[str, str] | None = None  # selector and stream

    @property
    def aggregated(self):
        return bool(self.having) or any(isinstance(column, Aggregate) for column in self.columns.values())

    @property
    def row_per_group(self):
        plain = [column for column in self.columns.values() if isinstance(column, Term)]
        return self.aggregated and bool(self.columns) and all(column in self.group for column in plain)

    @property
    def epl(self):
        words = ["insert {} into {}".format(*self.insert)] if self.insert else []
        columns = ", ".join(f"{column.text} as {name}" for name, column in self.columns.items())
        words += ["select", self.selector, columns or "*", "from"]
        for number, side in enumerate(self.sides):
            if number:
                words.append(
                    "," if not side.on else "inner join" if side.join == "inner" else f"{side.join} outer join"
                )
            window = f".win:time({side.window_ms} msec)" if side.window_ms else ""
            words.append(f"{side.stream}{f'({side.filter.text})' if side.filter else ''}{window} as s{number}")
            words += ["on", side.on.text] if side.on else []
        words += ["where", self.where.text] if self.where else []
        words += ["group by", ", ".join(term.text for term in self.group)] if self.group else []
        words += [f"having {self.having[0].text} > {self.having[1]}"] if self.having else []
        words += ["output {} every {} msec".format(*self.rate)] if self.rate else []
        return " ".join(words)


def run_all(statements, arrivals, until, origins):
    """{name: [(time, leaving, row)]} for statements that come after those that feed them."""
    results = {}
    for name, statement in statements.items():
        rows = Run(statement, origins.get(name)).through(arrivals, until)
        wanted = {"istream": [False], "rstream": [True], "irstream": [False, True]}[statement.selector]
        results[name] = [(at, old and len(wanted) > 1, row) for at, _, old, row in rows if old in wanted]
        if statement.insert:
            selector, stream = statement.insert
            derived = [(at, place, stream, row) for at, place, old, row in rows if old == (selector == "rstream")]
            arrivals = sorted(arrivals + derived, key=lambda arrival: arrival[:2])
    return results


class Run:
    def __init__(self, statement, origin):
        """Without an origin, the output grid starts at the first update."""
        self.statement = statement
        self.windows = [[] for _ in statement.sides]  # (when it leaves, event)
        self.counted = []  # the rows that the aggregates cover
        self.held = []  # (leaving, group, row)
        self.next_output = origin + statement.rate[1] if statement.rate and origin else inf
        self.out = []

    def through(self, arrivals, until):
        for at, place, stream, event in arrivals:
            if at <= until:
                self.fire_timers(at)
                self.arrive(at, place, stream, dict(event))
        self.fire_timers(until)
        return self.out

    def arrive(self, at, place, stream, event):
        for side, window in zip(self.statement.sides, self.windows, strict=True):
            if side.stream == stream and (not side.filter or side.filter.of((event,))):
                window.append((at + (side.window_ms or inf), event))
        self.update(at, place, self.joined([[e for _, e in window if e is event] for window in self.windows]), False)

    def fire_timers(self, now):
        while (due := min([self.next_output, *(window[0][0] for window in self.windows if window)])) <= now:
            leaving = [[event for ends, event in window if ends == due] for window in self.windows]
            # An interval ends after a single stream's expiry, but before a join's.
            if any(leaving) and not (due == self.next_output and len(self.windows) > 1):
                rows = self.joined(leaving)
                self.windows = [[held for held in window if held[0] > due] for window in self.windows]
                self.update(due, 0, rows, True)
            if due == self.next_output:
                self.release(due)
                self.next_output += self.statement.rate[1]

    def joined(self, moving):
        """The rows that hold any of the events, which are given for each side."""
        rows = {}
        for side, events in enumerate(moving):
            for event in events:
                start = tuple(event if number == side else None for number in range(len(moving)))
                rows |= {tuple(map(id, row)): row for row in self.extended(start, side, None)}
        return list(rows.values())

    def extended(self, row, side, parent):
        rows = [row]
        for other, joined in self.links(side, parent):
            kept = joined.join in ("full", "left" if side < other else "right") and not self.inner_beyond(other, side)
            longer = []
            for each in rows:
                tried = [(*each[:other], event, *each[other + 1 :]) for _, event in self.windows[other]]
                matches = [one for one in tried if not joined.on or joined.on.of(one)]
                found = [whole for one in matches for whole in self.extended(one, other, side)]
                longer += found or [each] * kept
            rows = longer
        return rows

    def links(self, side, parent):
        for number, joined in enumerate(self.statement.sides[1:], 1):
            if side in (number, joined.joined_to) and parent not in (number, joined.joined_to):
                yield number + joined.joined_to - side, joined

    def inner_beyond(self, side, parent):
        return any(each.join == "inner" or self.inner_beyond(other, side) for other, each in self.links(side, parent))

    def update(self, at, place, rows, leaving):
        statement = self.statement
        rows = [row for row in rows if not statement.where or statement.where.of(row)]
        if rows and statement.rate and self.next_output == inf:
            self.next_output = at + statement.rate[1]
        touched = list({self.group_of(row): row for row in rows}.values())
        made = self.made(touched, True) if statement.row_per_group else []
        if not leaving:
            self.counted += rows
        elif statement.aggregated:
            for row in rows:
                self.counted.remove(row)
        made += self.made(touched, False) if statement.row_per_group else self.made(rows, leaving)
        if statement.rate:
            self.held += made
        else:
            self.out += [(at, place, old, values) for old, _, values in made if values is not None]

    def release(self, at):
        statement, held, self.held = self.statement, self.held, []
        if not held and statement.row_per_group and not statement.group:
            held = self.made([None], False) + self.made([None], True)
        elif statement.rate[0] == "last" and statement.row_per_group:
            if not statement.group:  # the first old row that passes `having`
                held.sort(key=lambda each: each[2] is None)
            first_old = {self.group_of(row): (old, row, values) for old, row, values in reversed(held) if old}
            held = self.made([row for _, row, _ in first_old.values()], False) + list(first_old.values())
        elif statement.rate[0] == "last":
            held = {(old, self.group_of(row)): (old, row, values) for old, row, values in held if values}.values()
        self.out += [(at, 0, old, values) for old, _, values in held if values is not None]

    def group_of(self, row):
        return tuple(term.of(row) for term in self.statement.group)

    def made(self, rows, leaving):
        return [(leaving, row, self.values(row)) for row in rows]

    def values(self, row):
        statement, group = self.statement, self.group_of(row)
        peers = [other for other in self.counted if self.group_of(other) == group] if statement.aggregated else []
        if statement.having and ((found := statement.having[0].over(peers)) is None or found <= statement.having[1]):
            return None
        if not statement.columns:
            return row[0] if len(row) == 1 else {f"s{number}": event for number, event in enumerate(row)}
        columns = statement.columns.items()
        return {name: each.of(row) if isinstance(each, Term) else each.over(peers) for name, each in columns}
