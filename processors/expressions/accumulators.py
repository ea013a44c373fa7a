"""The states of aggregate functions, as pieces of source that are spliced into one loop per statement.

A group's state is the list `g`, in which each accumulator has some slots. The pieces may also use `pages`, the stamp
`s`, `born` (see `Leaving`), and `r`, `x` and `m` for themselves.
"""

from dataclasses import dataclass
from enum import Enum, auto

from processors.expressions import sorted_values
from processors.expressions.code import indented
from processors.stamps import SHIFT

_TREE = "[[], []]"
_RANKING = "[[], [], []]"


class Leaving(Enum):
    """How values leave, and so what `born` is."""

    NEVER = auto()  # `born` is 0. A group may be discarded whole, along with the table of `pages`
    OLDEST_FIRST = auto()  # the millisecond of arrival. The values of one millisecond leave in one update
    ANY_ORDER = auto()  # an integer or a list of them, which orders by arrival, and is the same on entering and leaving


@dataclass(frozen=True)
class Accumulator:
    """`enter` and `leave` run only for a value that is not null. `result` is what its functions read."""

    slots: list[str]
    enter: list[str]
    leave: list[str]
    result: str


# Each function below takes its first slot, the variable of its value, how values leave, and settings of its own.


def count(slot: int, value: str, leaving: Leaving) -> Accumulator:
    held = f"g[{slot}]"
    return Accumulator(["0"], [f"{held} += 1"], [f"if {held}: {held} -= 1"], held)


def total(slot: int, value: str, leaving: Leaving, averaged: bool) -> Accumulator:
    held, amount, zero = f"g[{slot}]", f"g[{slot + 1}]", "0.0" if averaged else "0"
    after = [] if averaged else [f"if not MIN_LONG <= {amount} <= MAX_LONG: {amount} = wrapped({amount})"]
    # Starting afresh when empty sheds the rounding that removal leaves behind.
    leave = [f"if {held} > 1:", *indented([f"{held} -= 1", f"{amount} -= {value}", *after])]
    leave += [f"else: {held} = 0; {amount} = {zero}"]
    result = f"({amount}{f' / {held}' if averaged else ''} if {held} else None)"
    return Accumulator(["0", zero], [f"{held} += 1", f"{amount} += {value}", *after], leave, result)


def extreme(slot: int, value: str, leaving: Leaving, greatest: bool) -> Accumulator:
    """Numbers and text do not compare, so they are kept apart, and numbers win. NaN has no rank."""
    numbers, texts = f"g[{slot}]", f"g[{slot + 1}]"
    if leaving is Leaving.NEVER:
        beats = (
            f"{value} {'>' if greatest else '<'} m if (type({value}) is str) is (type(m) is str) else type(m) is str"
        )
        enter = [f"if ((m := {numbers}) is None or ({beats})) and {value} == {value}: {numbers} = {value}"]
        return Accumulator(["None"], enter, [], numbers)
    chosen = f"{texts} if type({value}) is str else {numbers}"
    if leaving is Leaving.ANY_ORDER:
        enter, leave = ([f"if {value} == {value}: {step}({chosen}, {value}, pages)"] for step in ("insert", "remove"))
        result = f"at_end({numbers} if {numbers}[0] else {texts}, {-greatest}, pages)"
        return Accumulator([_TREE] * 2, enter, leave, result)
    rank = "reverse" if greatest else ""
    ranked = f"-{value} if type({value}) is int and {value} <= MAX_LONG else {rank}({value})" if rank else value
    # Most of a burst's values are beaten by one that leaves with them, and need no call.
    beaten = "(m := r[1]) and m[-1] == born and r[0][-1] <= x"
    enter = [f"r = {chosen}", f"x = {ranked}", f"if not ({beaten}) and x == x: admit(r, x, born, pages)"]
    leave = [f"if (m := {r}[1]) and m[0] <= born: expire({r}, born, pages)" for r in (numbers, texts)]
    return Accumulator([_RANKING] * 2, enter, leave, f"({rank}(m[0]) if (m := {numbers}[0] or {texts}[0]) else None)")


def moments(slot: int, value: str, leaving: Leaving) -> Accumulator:
    enter, leave = ([f"count_moments(g[{slot}], {value}, {change})"] for change in (1, -1))
    return Accumulator(["[0, 0, 0, b'', b'']"], enter, leave, f"standard_deviation(g[{slot}])")


def sorted_numbers(slot: int, value: str, leaving: Leaving) -> Accumulator:
    """Gives a tree."""
    held = f"g[{slot}]"
    if leaving is Leaving.NEVER:
        added = [
            f"(m := {held}[0]).append({value})",
            f"if len(m) >= {sorted_values.PILE_VALUES}: pile_up({held}, pages)",
        ]
        return Accumulator(
            ["[[], 0]"], [f"if {value} == {value}:", *indented(added)], [], f"pile_in_order({held}, pages)"
        )
    enter, leave = ([f"if {value} == {value}: {step}({held}, {value}, pages)"] for step in ("insert", "remove"))
    return Accumulator([_TREE], enter, leave, held)


# The values of the rest come in a list, so that null is a value like any other.


def earliest(slot: int, value: str, leaving: Leaving) -> Accumulator:
    return Accumulator(["None"], [f"if g[{slot}] is None: g[{slot}] = {value}"], [], f"(g[{slot}] and g[{slot}][0])")


def latest(slot: int, value: str, leaving: Leaving) -> Accumulator:
    """Not for values that leave in any order."""
    last, held = f"g[{slot}]", f"g[{slot + 1}]"
    if leaving is Leaving.NEVER:
        return Accumulator(["None"], [f"{last} = {value}[0]"], [], last)
    leave = [f"if {held} > 1: {held} -= 1", f"else: {held} = 0; {last} = None"]
    return Accumulator(["None", "0"], [f"{last} = {value}[0]; {held} += 1"], leave, last)


def sequence(slot: int, value: str, leaving: Leaving) -> Accumulator:
    enter = [f"join_sequence(g[{slot}], born, {value}[0], pages)"]
    return Accumulator([f"[{_TREE}, 0]"], enter, [f"leave_sequence(g[{slot}], born, pages)"], f"g[{slot}]")


def best(slot: int, value: str, leaving: Leaving, greatest: bool) -> Accumulator:
    """Of pairs, the second value of the one with the extreme first value. Among equals, the earliest wins."""
    held = f"g[{slot}]"
    ranked = f"x = [type(r) is str, {'reverse(r)' if greatest else 'r'}, born]"
    if leaving is Leaving.NEVER:
        enter, leave = f"if {held} is None or x < {held}[0]: {held} = [x, {value}[1]]", "pass"
        new, result = "None", f"({held} and {held}[1])"
    else:
        enter, leave = f"join_sequence({held}, x, {value}[1], pages)", f"leave_sequence({held}, x, pages)"
        new, result = f"[{_TREE}, 0]", f"nth({held}, 0, pages)"
    test = f"if (r := {value}[0]) is not None and r == r:"
    return Accumulator([new], [test, *indented([ranked, enter])], [test, *indented([ranked, leave])], result)


def arrivals(slot: int, value: str, leaving: Leaving, period_ms: int) -> Accumulator:
    held = f"g[{slot}]"
    enter = [f"note_arrival({held}, s >> {SHIFT}, {period_ms}, pages)"]
    return Accumulator(
        [f"[{_TREE}, False]"], enter, [], f"(sum({held}[0][1]) * 1000 / {period_ms} if {held}[1] else None)"
    )


def plugged_in(slot: int, value: str, leaving: Leaving, name: str) -> Accumulator:
    """The name is that of an installed entry point, and so no user's text."""
    enter, leave = ([f"plugins.apply(g[{slot}], {name!r}, {value}, {change})"] for change in (1, -1))
    return Accumulator(["[0, None, False]"], enter, leave, f"plugins.result(g[{slot}], {name!r})")


def once_per_value(inner: Accumulator, slot: int, identity: str, leaving: Leaving) -> Accumulator:
    """`distinct`, which takes one more slot."""
    joins = f"join_set(g[{slot}], {identity}, {int(leaving is not Leaving.NEVER)}, pages)"
    if leaving is Leaving.NEVER:
        joins = f"{identity} not in g[{slot}][0] and {joins}"
    leave = [f"if leave_set(g[{slot}], {identity}, pages):", *indented(inner.leave or ["pass"])]
    return Accumulator([*inner.slots, "[{}, 0, 0]"], [f"if {joins}:", *indented(inner.enter)], leave, inner.result)
