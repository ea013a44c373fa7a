"""One order for values of every type: null, booleans, numbers, NaN, text, and then arrays and objects."""

from typing import Any

from processors.expressions.ranking import reverse
from processors.expressions.values import to_key

_RANKS = {type(None): 0, bool: 1, int: 2, float: 2, str: 4}
_NAN, _CONTAINER = 3, 5


def sortable(value: Any, descending: bool) -> list[Any]:
    """A stand-in that sorts as asked, and can be stored."""
    rank = _RANKS.get(type(value), _CONTAINER)
    if value is None or value != value:
        rank, value = rank and _NAN, 0
    elif rank == _CONTAINER:
        value = str(to_key(value))
    return [-rank, reverse(value)] if descending else [rank, value]
