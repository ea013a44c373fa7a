"""Generates the loops of a join: from each event that enters or leaves one side, to the rows that contain it.

A step's events are all in the index before the first probe, so stamps decide which of them an event can see.
In the source, `s` is the stamp of the driving event, `s<n>` that of side n, and `floor<n>` the least that counts.
Arithmetic on stamps allocates, so a bound that is worked out once for all the rows, `sure<n>`, is tried first.
"""

from collections.abc import Callable
from dataclasses import dataclass

from processors.expressions.code import Code, Function, indented
from processors.expressions.tree import Expr, all_of
from processors.queries.join_graph import Branch, JoinGraph, Lookup
from processors.queries.operators.select import Projection
from processors.queries.operators.watch import WatchSpec
from processors.queries.operators.window import leaving_stamp
from processors.queries.placement import identity
from processors.queries.work import DEAR_LOOK
from processors.stamps import LOW, NEVER, start_of

_FREE_ROWS = 16  # the combinations of one event


@dataclass(frozen=True)
class JoinSide:
    window_ms: int
    since: int
    # Of events with one stamp, such as one and those derived from it, a lower rank is first. A stream has one rank.
    rank: int


@dataclass(frozen=True)
class JoinShape:
    graph: JoinGraph
    sides: list[JoinSide]
    lane_of: Callable[[int, Expr], int]  # of a side and its key
    own_keys: dict[int, Expr]  # by side: the key of the entries that come with its events


def compile_probe(shape: JoinShape, projection: Projection, driver: int, *, leaving: bool) -> Function:
    code = Code()
    writer = _Clauses(code.within_comprehension() if shape.graph.outer else code, shape, driver, leaving)
    count = len(shape.sides)
    clauses = writer.outer(shape.graph.branches(driver)) if shape.graph.outer else writer.inner()
    clauses += [f"if {test}" for test in writer.first_of_its_kind()]
    stamp = "now" if leaving else "s"
    loops = nested(clauses, projection.lines(code, stamp, f"e{driver}"))
    body = [
        "updates = []",
        "cached, find, counted = index.entries.get, index.find, index.work.watch(updates)",
        f"{', '.join(f'floor{side}' for side in range(count))} = floors",
        *([] if leaving else map(_sure_bound, range(count), shape.sides)),
        f"for op, (s, e{driver}), own in zip(ops, rows, entries):",
        *([f"    now = {leaving_stamp('s', shape.sides[driver].window_ms)}"] if leaving else []),
        "    try:",
        *indented(loops, 2),
        f"    except BadValue as error: reject({stamp}, error, e{driver})",
        "return updates",
    ]
    return code.function("rows, entries, ops, index, floors, reject", body)


def _sure_bound(number: int, side: JoinSide) -> str:
    return f"sure{number} = max(floor{number}, (rows[-1][0] | {LOW}) + 1 - {start_of(side.window_ms)})"


def compile_watch(shape: JoinShape, side: int, lane: int, owner: object) -> WatchSpec:
    """Watches the events whose leaving may give a row.

    Most events of a search for missing partners are settled within moments, and then cost nothing when they leave.
    """
    own = shape.sides[side]
    conditions = [condition.alone() for condition in shape.graph.where if condition.sides() == {side}]
    partners = [
        (shape.lane_of(test.side, test.key), shape.sides[test.side])
        for test in shape.graph.absence_tests(side)
        if shape.lane_of(side, test.probe) == lane
    ]
    criteria = (conditions, [(number, partner.window_ms, partner.since) for number, partner in partners])
    name = identity("watch", owner, side, lane, own.window_ms, own.since, criteria)
    settlers = [(number, partner.since) for number, partner in partners if partner.window_ms >= own.window_ms]
    return WatchSpec(name, lane, own.window_ms, own.since, _compile_unsettled(own, conditions, partners), settlers)


def _compile_unsettled(own: JoinSide, conditions: list[Expr], partners: list[tuple[int, JoinSide]]) -> Function:
    """An event is settled by a partner that is there when it leaves. One that leaves with it counts."""
    code = Code()
    first, last, now = (leaving_stamp(stamp, own.window_ms) for stamp in ("rows[0][0]", "rows[-1][0]", "s"))
    bounds, loop = [f"first = {first}"], []
    for lane, partner in partners:
        length = start_of(partner.window_ms)
        bounds.append(f"sure{lane} = max({partner.since}, {last} - {length})")
        exact = f"(now := {now}) - {length} <= latest < now and latest >= {partner.since}"
        loop += [
            f"if (found := entry[{lane}]) and (sure{lane} <= (latest := found[-1][0]) < first or {exact}):",
            "    unsettled.append(False); continue",
        ]
    loop += [f"try: unsettled.append({code.holds(all_of(conditions))})", "except BadValue: unsettled.append(True)"]
    body = [*bounds, "unsettled = []", "for (s, e0), entry in zip(rows, entries):", *indented(loop), "return unsettled"]
    return code.function("rows, entries", body)


def nested(clauses: list[str], body: list[str]) -> list[str]:
    return [f"{'    ' * depth}{clause}:" for depth, clause in enumerate(clauses)] + indented(body, len(clauses))


class OuterClauses:
    """Writes `for` and `if` clauses, which serve as nested statements or within a comprehension."""

    absent: str  # what `variable` is for a side that is padded

    def variable(self, side: int) -> str:
        """The one that a look-up sets beside the side's event."""
        raise NotImplementedError

    def looked_up(self, lookup: Lookup) -> list[str]:
        raise NotImplementedError

    def outer(self, branches: list[Branch]) -> list[str]:
        clauses = []
        for branch in branches:
            found = self.looked_up(branch.lookup) + self.outer(branch.further)
            sides = [each.lookup.side for each in (branch, *branch.beyond())]
            clauses += self._or_absent(found, sides) if branch.optional else found
        return clauses

    def _or_absent(self, clauses: list[str], sides: list[int]) -> list[str]:
        names = ", ".join(f"{self.variable(side)}, e{side}" for side in sides)
        absent = ", ".join(f"{self.absent}, ABSENT" for _ in sides)
        return [f"for {names} in [({names}) {' '.join(clauses)}] or [({absent})]"]


class _Clauses(OuterClauses):
    absent = str(NEVER)

    def __init__(self, code: Code, shape: JoinShape, driver: int, leaving: bool) -> None:
        self._code = code
        self._shape = shape
        self._driver = driver
        self._leaving = leaving

    def variable(self, side: int) -> str:
        return f"s{side}"

    def inner(self) -> list[str]:
        clauses = []
        entries = {self._shape.own_keys[self._driver]: "own"}
        for lookup in self._shape.graph.inner_order(self._driver):
            if lookup.probe not in entries:
                entries[lookup.probe] = f"entry{lookup.side}"
                key = self._code.value(lookup.probe)
                clauses.append(f"if (entry{lookup.side} := cached(key := {key}) or find(key))")
            clauses += self._matches(lookup, entries[lookup.probe])
        return clauses

    def first_of_its_kind(self) -> list[str]:
        """A row whose events enter or leave together is made once, by the first of their sides."""
        sides = self._shape.sides
        earlier = range(self._driver)
        if self._leaving:
            return [f"s{side} > now - {start_of(sides[side].window_ms) - LOW}" for side in earlier]
        return [f"s{side} != s" for side in earlier if sides[side].rank == sides[self._driver].rank]

    def looked_up(self, lookup: Lookup) -> list[str]:
        at_hand = lookup.probe == self._shape.own_keys[self._driver]
        return self._matches(lookup, "own" if at_hand else f"find({self._code.value(lookup.probe)})")

    def _matches(self, lookup: Lookup, entry: str) -> list[str]:
        number = lookup.side
        side = self._shape.sides[number]
        length, counts = start_of(side.window_ms), f"s{number} >= floor{number}"
        if self._leaving:  # events that leave together still see each other
            held = f"now - {length} <= s{number} < now and {counts}"
        else:
            before = "<=" if side.rank <= self._shape.sides[self._driver].rank else "<"
            exact = f"s{number} > (s | {LOW}) - {length} and {counts}"
            held = f"s{number} {before} s and (s{number} >= sure{number} or {exact})"
        tests = [held, *map(self._code.holds, lookup.conditions)]
        rows = self._counted(f"{entry}[{self._shape.lane_of(number, lookup.key)}]", is_named=entry.isidentifier())
        return [f"for s{number}, e{number} in {rows}", f"if {' and '.join(tests)}"]

    def _counted(self, rows: str, *, is_named: bool) -> str:
        """Lists that are too short to multiply into much go free, which spares the usual join a call."""
        lookups = len(self._shape.sides) - 1
        counted = f"counted({rows}, {DEAR_LOOK if self._shape.graph.outer and lookups > 1 else 1})"
        return f"({rows} if len({rows}) <= {int(_FREE_ROWS ** (1 / lookups))} else {counted})" if is_named else counted
