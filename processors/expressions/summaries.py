"""The aggregate functions of profiles, as pieces of source."""

from dataclasses import dataclass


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
