"""Reads a join's conditions: which keys link its streams, and in what order to follow them."""

from collections import defaultdict
from dataclasses import dataclass

from processors.expressions.tree import NULL, Expr
from processors.queries.binder import Bound
from processors.queries.scope import has_op

NO_KEY = Expr("integer", value=0)  # puts every event under one key, for a join without an equality


@dataclass(frozen=True)
class Lookup:
    """From the events at hand to those of one more side."""

    side: int
    probe: Expr  # the key, from a side at hand
    key: Expr  # the key, from this side
    conditions: tuple[Expr, ...] = ()


@dataclass(frozen=True)
class Branch:
    """A side of an outer join, and those that are reached through it."""

    lookup: Lookup
    further: list["Branch"]
    inner: bool  # whether an inner join lies on it, which Esper never pads
    optional: bool  # whether nulls stand in when it finds nothing

    def beyond(self) -> list["Branch"]:
        return [branch for each in self.further for branch in (each, *each.beyond())]


def as_key(parts: list[Expr]) -> Expr:
    return Expr("key", (parts[0],)) if len(parts) == 1 else Expr("join_key", tuple(parts))


def _is_link(condition: Expr) -> bool:
    if condition.op != "=" or has_op(condition, "subquery", "now"):
        return False
    left, right = (arg.sides() for arg in condition.args)
    return len(left) == len(right) == 1 and left != right


def _side_of(expr: Expr) -> int:
    return min(expr.sides())


class JoinGraph:
    def __init__(self, bound: Bound) -> None:
        self.kinds = [source.join for source in bound.sources]
        self.outer = any(kind != "inner" for kind in self.kinds)
        ons = [source.on.conjuncts() if source.on else [] for source in bound.sources]
        # Without an outer join, `on` and `where` mean the same.
        matching = [condition for on in ons for condition in on] + ([] if self.outer else list(bound.where))
        links = [condition for condition in matching if _is_link(condition)]
        self.classes = _equal_classes(links)
        self.earlier: dict[int, Lookup] = {}  # in an outer join, from each side to the one that its `on` names
        self.later: dict[int, Lookup] = {}  # and back
        if self.outer:
            self.where = list(bound.where)
            for side, on in enumerate(ons[1:], 1):
                self._read_on(side, on)
        else:
            self.where = [condition for condition in matching if not _is_link(condition)]
            # Two values of one side that are equal through others still have to be compared.
            for members in self.classes:
                firsts = {_side_of(member): member for member in reversed(members)}
                self.where += [Expr("=", (firsts[_side_of(m)], m)) for m in members if m not in firsts.values()]

    def shared_keys(self) -> list[list[Expr]]:
        """The ways to give each side a value that is equal throughout every joined row."""
        by_side = [{_side_of(member): member for member in reversed(members)} for members in self.classes]
        return [[found[side] for side in sorted(found)] for found in by_side if len(found) == len(self.kinds)]

    def inner_order(self, driver: int) -> list[Lookup]:
        """The look-ups that lead from an event of one side to all the others, each by all the links at hand."""
        reached = [driver]
        order = []
        while len(reached) < len(self.kinds):
            options = [self._inner_lookup(side, reached) for side in range(len(self.kinds)) if side not in reached]
            order.append(next((option for option in options if option.probe != as_key([NO_KEY])), options[0]))
            reached.append(order[-1].side)
        return order

    def lookups(self) -> list[Lookup]:
        if self.outer:
            return [*self.earlier.values(), *self.later.values()]
        return [lookup for driver in range(len(self.kinds)) for lookup in self.inner_order(driver)]

    def absence_tests(self, side: int) -> list[Lookup]:
        """Look-ups from the side that, when they find anything, make `where` fail: `other.key is null`."""
        return [
            branch.lookup
            for branch in self.branches(side)
            if not (branch.optional and any(not each.optional for each in branch.beyond()))
            and not branch.lookup.conditions
            and any(Expr("is", (part, NULL)) in self.where for part in branch.lookup.key.args)
        ]

    def branches(self, side: int, parent: int | None = None) -> list[Branch]:
        """An outer join as Esper runs it: a tree around the side that drives it, rather than from left to right."""
        found = []
        for joined, back in self.earlier.items():
            if side not in (joined, back.side) or parent in (joined, back.side):
                continue
            lookup, keeps_side = (back, "right") if side == joined else (self.later[joined], "left")
            further = self.branches(lookup.side, side)
            inner = self.kinds[joined] == "inner" or any(each.inner for each in further)
            found.append(Branch(lookup, further, inner, not inner and self.kinds[joined] in (keeps_side, "full")))
        return found

    def _inner_lookup(self, side: int, reached: list[int]) -> Lookup:
        probes, keys = [], []
        for members in self.classes:
            own = [member for member in members if _side_of(member) == side]
            known = [member for other in reached for member in members if _side_of(member) == other]
            if own and known:
                probes.append(known[0])
                keys.append(own[0])
        return Lookup(side, as_key(probes or [NO_KEY]), as_key(keys or [NO_KEY]))

    def _read_on(self, side: int, on: list[Expr]) -> None:
        others = {other for condition in on for other in condition.sides()} - {side}
        links = [condition for condition in on if _is_link(condition)]
        if not links or len(others) != 1 or min(others) > side:
            raise on[0].mistake(
                "in an outer join, on must link the joined stream to one earlier stream, as in a.x = b.x"
            )
        own = as_key([arg for link in links for arg in link.args if _side_of(arg) == side])
        theirs = as_key([arg for link in links for arg in link.args if _side_of(arg) != side])
        conditions = tuple(condition for condition in on if not _is_link(condition))
        self.later[side] = Lookup(side, theirs, own, conditions)
        self.earlier[side] = Lookup(min(others), own, theirs, conditions)


def _equal_classes(links: list[Expr]) -> list[list[Expr]]:
    """Sets of values that the links make equal, in the order of the text."""
    neighbours: defaultdict[Expr, list[Expr]] = defaultdict(list)
    for link in links:
        left, right = link.args
        neighbours[left].append(right)
        neighbours[right].append(left)
    classes, seen = [], set()
    for first in neighbours:
        if first not in seen:
            seen.add(first)
            members = [first]
            for member in members:
                fresh = [other for other in dict.fromkeys(neighbours[member]) if other not in seen]
                seen.update(fresh)
                members += fresh
            classes.append(members)
    return classes
