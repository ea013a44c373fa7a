"""Generates the loops of a join: from each event that enters or leaves one side, to the rows that contain it.

A step's events are all in the index before the first probe, so stamps decide which of them an event can see.
In the source, `s` is the stamp of the driving event, `s<n>` that of side n, and `floor<n>` the least that counts.
"""

from collections.abc import Callable
from dataclasses import dataclass

from processors.expressions.code import Code, Function, indented
from processors.expressions.tree import Expr, all_of
from processors.queries.join_graph import Branch, JoinGraph, Lookup
from processors.queries.operators.select import Projection
from processors.queries.operators.window import leaving_stamp
from processors.stamps import LOW, NEVER, start_of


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


def compile_probe(shape: JoinShape, projection: Projection, driver: int, *, leaving: bool) -> Function:
    code = Code()
    writer = _Clauses(code, shape, driver, leaving)
    count = len(shape.sides)
    clauses = writer.outer(shape.graph.branches(driver)) if shape.graph.outer else writer.inner()
    clauses += [f"if {test}" for test in writer.first_of_its_kind()]
    stamp = "now" if leaving else "s"
    loops = [f"{'    ' * depth}{clause}:" for depth, clause in enumerate(clauses)]
    loops += indented(projection.lines(code, stamp, f"e{driver}"), len(clauses))
    body = [
        "updates = []",
        "cached, find = index.entries.get, index.find",
        f"{', '.join(f'floor{side}' for side in range(count))} = floors",
        f"for op, (s, e{driver}) in zip(ops, rows):",
        *([f"    now = {leaving_stamp('s', shape.sides[driver].window_ms)}"] if leaving else []),
        "    try:",
        *indented(loops, 2),
        f"    except BadValue as error: reject({stamp}, error, e{driver})",
        "return updates",
    ]
    return code.function("rows, ops, index, floors, reject", body)


def compile_unsettled(shape: JoinShape, side: int, lane: int) -> tuple[Function, object]:
    """Picks the events whose leaving may give a row, and says on what that choice depends.

    Most events of a search for missing partners are settled within moments, and then cost nothing when they leave.
    """
    own = shape.sides[side]
    conditions = [condition.alone() for condition in shape.graph.where if condition.sides() == {side}]
    partners = [
        (shape.lane_of(test.side, test.key), shape.sides[test.side])
        for test in shape.graph.absence_tests(side)
        if shape.lane_of(side, test.probe) == lane
    ]
    code = Code()
    loop = ["s, e0 = row"]
    for partner_lane, partner in partners:
        # A partner that is there when the event leaves. One that leaves with it counts.
        loop += [
            f"if found := entry[{partner_lane}]:",
            f"    now = {leaving_stamp('s', own.window_ms)}",
            "    latest = found[-1][0]",
            f"    if now - {start_of(partner.window_ms)} <= latest < now and latest >= {partner.since}: continue",
        ]
    loop += [
        "try:",
        f"    if not {code.holds(all_of(conditions))}: continue",
        "except BadValue: pass",
        "kept.append(row)",
    ]
    body = ["kept = []", "for row, entry in zip(rows, entries):", *indented(loop), "return kept"]
    return code.function("rows, entries", body), (conditions, [(n, p.window_ms, p.since) for n, p in partners])


class _Clauses:
    """Writes `for` and `if` clauses, which serve as nested statements or within a comprehension."""

    def __init__(self, code: Code, shape: JoinShape, driver: int, leaving: bool) -> None:
        self._code = code
        self._shape = shape
        self._driver = driver
        self._leaving = leaving

    def inner(self) -> list[str]:
        clauses = []
        entries: dict[Expr, str] = {}
        for lookup in self._shape.graph.inner_order(self._driver):
            if lookup.probe not in entries:
                entries[lookup.probe] = f"entry{lookup.side}"
                key = self._code.value(lookup.probe)
                clauses.append(f"if (entry{lookup.side} := cached(key := {key}) or find(key))")
            clauses += self._matches(lookup, entries[lookup.probe])
        return clauses

    def outer(self, branches: list[Branch]) -> list[str]:
        clauses = []
        for branch in branches:
            found = self._looked_up(branch.lookup) + self.outer(branch.further)
            sides = [each.lookup.side for each in (branch, *branch.beyond())]
            clauses += _or_absent(found, sides) if branch.optional else found
        return clauses

    def first_of_its_kind(self) -> list[str]:
        """A row whose events enter or leave together is made once, by the first of their sides."""
        sides = self._shape.sides
        earlier = range(self._driver)
        if self._leaving:
            return [f"s{side} > now - {start_of(sides[side].window_ms) - LOW}" for side in earlier]
        return [f"s{side} != s" for side in earlier if sides[side].rank == sides[self._driver].rank]

    def _looked_up(self, lookup: Lookup) -> list[str]:
        return self._matches(lookup, f"find({self._code.value(lookup.probe)})")

    def _matches(self, lookup: Lookup, entry: str) -> list[str]:
        number = lookup.side
        side = self._shape.sides[number]
        length = start_of(side.window_ms)
        if self._leaving:  # events that leave together still see each other
            held = f"now - {length} <= s{number} < now"
        else:
            before = "<=" if side.rank <= self._shape.sides[self._driver].rank else "<"
            held = f"(s | {LOW}) - {length} < s{number} {before} s"
        tests = [held, f"s{number} >= floor{number}", *map(self._code.holds, lookup.conditions)]
        return [
            f"for s{number}, e{number} in {entry}[{self._shape.lane_of(number, lookup.key)}]",
            f"if {' and '.join(tests)}",
        ]


def _or_absent(clauses: list[str], sides: list[int]) -> list[str]:
    names = ", ".join(f"s{side}, e{side}" for side in sides)
    absent = ", ".join(f"{NEVER}, ABSENT" for _ in sides)
    return [f"for {names} in [({names}) {' '.join(clauses)}] or [({absent})]"]
