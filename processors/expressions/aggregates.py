"""Aggregate functions, as pieces of source that are spliced into one loop per statement.

A group's state is the list `g`, in which each aggregate has some slots. The pieces may also use `pages` and, where
values leave oldest first, `born`: when the entering value arrived, or when the leaving one did.
"""

from collections.abc import Callable
from dataclasses import dataclass

from processors.expressions.code import indented

_RANKING = "[[], [], []]"


@dataclass(frozen=True)
class Accumulator:
    """`enter` and `leave` run only for a value that is not null."""

    slots: list[str]
    enter: list[str]
    leave: list[str]
    result: str


@dataclass(frozen=True)
class AggregateFunction:
    takes: str | None  # the check that its argument must pass
    accumulator: Callable[[int, str, bool], Accumulator]  # of first slot, variable, and whether the oldest leaves first


def _count(slot: int, value: str, oldest_first: bool) -> Accumulator:
    count = f"g[{slot}]"
    return Accumulator(["0"], [f"{count} += 1"], [f"if {count}: {count} -= 1"], count)


def _total(slot: int, value: str, zero: str, result: str, after: list[str]) -> Accumulator:
    count, total = f"g[{slot}]", f"g[{slot + 1}]"
    # Starting afresh when empty sheds the rounding that removal leaves behind.
    leave = [f"if {count} > 1:", *indented([f"{count} -= 1", f"{total} -= {value}", *after])]
    leave += [f"else: {count} = 0; {total} = {zero}"]
    enter = [f"{count} += 1", f"{total} += {value}", *after]
    return Accumulator(["0", zero], enter, leave, f"({result} if {count} else None)")


def _sum(slot: int, value: str, oldest_first: bool) -> Accumulator:
    total = f"g[{slot + 1}]"
    return _total(slot, value, "0", total, [f"if not MIN_LONG <= {total} <= MAX_LONG: {total} = wrapped({total})"])


def _avg(slot: int, value: str, oldest_first: bool) -> Accumulator:
    return _total(slot, value, "0.0", f"g[{slot + 1}] / g[{slot}]", [])


def _extreme(rank: str) -> Callable[[int, str, bool], Accumulator]:
    def accumulator(slot: int, value: str, oldest_first: bool) -> Accumulator:
        # Numbers and text do not compare, so each has a ranking, and numbers win. NaN has no rank.
        numbers, texts = f"g[{slot}]", f"g[{slot + 1}]"
        ranked = f"-{value} if type({value}) is int and {value} <= MAX_LONG else {rank}({value})" if rank else value
        located = [f"r = {texts} if type({value}) is str else {numbers}", f"x = {ranked}"]
        if oldest_first:
            # Most of a burst's values are beaten by one that leaves with them, and need no call.
            beaten = "(m := r[1]) and m[-1] == born and r[0][-1] <= x"
            enter = [*located, f"if not ({beaten}) and x == x: admit(r, x, born, pages)"]
            leave = [f"if (m := {r}[1]) and m[0] <= born: expire({r}, born, pages)" for r in (numbers, texts)]
        else:
            enter, leave = ([*located, f"if x == x: tally(r, x, {change}, pages)"] for change in (1, -1))
        return Accumulator(
            [_RANKING] * 2, enter, leave, f"({rank}(m[0]) if (m := {numbers}[0] or {texts}[0]) else None)"
        )

    return accumulator


def once_per_value(inner: Accumulator, slot: int, fingerprint: str) -> Accumulator:
    """`distinct`, which takes one more slot."""
    enter = [f"if tally(g[{slot}], {fingerprint}, 1, pages):", *indented(inner.enter)]
    leave = [f"if tally(g[{slot}], {fingerprint}, -1, pages):", *indented(inner.leave)]
    return Accumulator([*inner.slots, _RANKING], enter, leave, inner.result)


AGGREGATES = {
    "count": AggregateFunction(None, _count),
    "sum": AggregateFunction("number", _sum),
    "avg": AggregateFunction("number", _avg),
    "min": AggregateFunction("ordered", _extreme("")),
    "max": AggregateFunction("ordered", _extreme("reverse")),
}


@dataclass(frozen=True)
class Summary:
    """An aggregate function where no single value leaves, as in a profile: parts are summed up, and then merged."""

    single: str  # of the one value `x`, which is not null, and whose place in time is `order`
    merge: str  # of `a` and the later arrival `b`
    total: str  # of the list `parts`, which is not empty
    empty: str = "None"  # the result without any value
    result: str = "{}"  # of a summary


SUMMARIES = {
    "count": Summary("1", "a + b", "sum(parts)", "0"),
    "sum": Summary("x", "wrapped(a + b)", "wrapped(sum(parts))"),
    "min": Summary("x", "b if b < a else a", "min(parts)"),
    "max": Summary("x", "b if b > a else a", "max(parts)"),
    "exists": Summary("True", "True", "True", "False"),
    "last": Summary("[order, x]", "b if b[0] >= a[0] else a", "parts[-1]", result="{}[1]"),
}
