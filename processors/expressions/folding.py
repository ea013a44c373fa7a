"""Puts a statement's aggregates together, as lines for the loop that applies updates to groups."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from processors.expressions.aggregates import AGGREGATES, once_per_value
from processors.expressions.code import indented
from processors.expressions.tree import LITERALS, NULL, Expr


class Leaving(Enum):
    """How values leave, and so what `born` is."""

    NEVER = auto()  # `born` is 0. A group may be discarded whole, along with the table of `pages`
    OLDEST_FIRST = auto()  # the millisecond of arrival. The values of one millisecond leave in one update
    ANY_ORDER = auto()  # an integer or a list of them, which orders by arrival, and is the same on entering and leaving


@dataclass(frozen=True)
class Folding:
    slots: list[str]  # of a new group, `g`
    enter: list[str]
    leave: list[str]
    results: dict[Expr, str]  # by aggregate. They may use `g`, `pages` and `now`, the row's millisecond
    needs_born: bool


def compile_aggregates(aggregates: tuple[Expr, ...], leaving: Leaving, carried: Callable[[Expr], str]) -> Folding:
    """`carried` gives the variable that holds an expression's value for the update. Its stamp is `s`."""
    numeric = {aggregate.args[0] for aggregate in aggregates if AGGREGATES[aggregate.value[0]].takes == "number"}
    slots: list[str] = []
    enter: dict[str, list[str]] = {}  # by the test that guards them
    leave: dict[str, list[str]] = {}
    known: dict[Expr, str] = {}
    for aggregate in aggregates:
        (name, distinct), (argument,) = aggregate.value, aggregate.args
        function = AGGREGATES[name]
        identity = Expr("fingerprint", (Expr("key", (argument,)),))
        if function.takes:
            value = carried(Expr("number" if argument in numeric else function.takes, (argument,)))
        elif distinct:
            value = carried(identity)
        else:
            value = "" if argument.op in LITERALS and argument != NULL else carried(Expr("present", (argument,)))
        accumulator = function.accumulator(len(slots), value, leaving is not Leaving.ANY_ORDER and not distinct)
        if distinct:
            accumulator = once_per_value(accumulator, len(slots) + len(accumulator.slots), carried(identity))
        slots += accumulator.slots
        guard = f"{value} is not None" if value else "True"
        enter.setdefault(guard, []).extend(accumulator.enter)
        leave.setdefault(guard, []).extend(accumulator.leave)
        known[aggregate] = accumulator.result

    needs_born = any("born" in line for lines in enter.values() for line in lines)
    return Folding(slots, _guarded(enter), _guarded(leave), known, needs_born)


def _guarded(blocks: dict[str, list[str]]) -> list[str]:
    return [line for guard, lines in blocks.items() for line in (f"if {guard}:", *indented(lines))]
