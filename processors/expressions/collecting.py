"""What aggregates need to keep whole values: sets, sequences and arrival times. Generated code calls these by name."""

from collections.abc import Hashable
from hashlib import blake2b
from typing import Any

import msgspec

from processors.expressions.ranking import new_number, take_page
from processors.expressions.sorted_values import at_end, at_least_value, at_rank, in_order, insert, remove
from processors.expressions.values import BadValue, to_key
from processors.state.packing import encode
from processors.state.table import Record, Table
from schemas.limits import MAX_ROW_BYTES

SHORT_CHARS = 64
NEAR_VALUES = 128  # of a set, that the group holds itself
NEAR_BYTES = 256  # of a value in a sequence; a larger one has a page to itself
MAX_LISTED_VALUES = 100_000

_canonical = msgspec.msgpack.Encoder(order="sorted").encode


def identity(value: Any) -> Hashable:
    """Short, and equal for equal values."""
    if value is None or (type(value) is float and value == value):
        return to_key(value)
    if type(value) is int or (type(value) is str and len(value) <= SHORT_CHARS):
        return value
    return blake2b(_canonical(value), digest_size=16).digest()


def kept(value: Any, most_bytes: int) -> Any:
    if type(value) in (str, list, dict) and len(encode(value)) > most_bytes:
        raise BadValue(f"this statement's aggregates keep values of up to {most_bytes} bytes")
    return value


def join_set(members: Record, key: Hashable, repeat: int, pages: Table) -> bool:
    """Says whether it is new. `repeat` is 1 to count repeats, and 0 where nothing leaves.

    A set is `[counts of the near members, how many are far, its number]`. A far member's count is a page of its own.
    """
    near = members[0]
    if key in near:
        near[key] += repeat
        return False
    if members[1] and pages.get((members[2], key))[0]:
        if repeat:
            pages.edit((members[2], key))[0] += 1
        return False
    if len(near) < NEAR_VALUES:
        near[key] = 1
    else:
        members[1] += 1
        members[2] = members[2] or new_number(pages)
        pages.edit((members[2], key))[0] = 1
    return True


def leave_set(members: Record, key: Hashable, pages: Table) -> bool:
    """Says whether it was the last of its kind."""
    near = members[0]
    if key in near:
        near[key] -= 1
        if near[key]:
            return False
        del near[key]
        return True
    if not members[1] or not (page := pages.edit((members[2], key)))[0]:
        return False
    page[0] = page[0] - 1 or []
    if page[0]:
        return False
    members[1] -= 1
    members[2] = members[1] and members[2]
    return True


def join_sequence(sequence: Record, place: Any, value: Any, pages: Table) -> None:
    """A sequence is `[tree, last number]`, of entries `[place, number, page, value]`. Equal places keep their order."""
    sequence[1] += 1
    page = 0
    if type(value) in (str, list, dict) and len(encode(value)) > NEAR_BYTES:
        pages.create(page := new_number(pages), [[value], []])
    insert(sequence[0], [place, sequence[1], page, None if page else value], pages)


def leave_sequence(sequence: Record, place: Any, pages: Table) -> None:
    entry = at_least_value(sequence[0], [place], pages)
    if entry and entry[0] == place:
        remove(sequence[0], entry, pages)
        if entry[2]:
            take_page(entry[2], pages)
        if not sequence[0][0]:
            sequence[1] = 0


def _value_of(entry: list[Any], pages: Table) -> Any:
    return pages.get(entry[2])[0][0] if entry[2] else entry[3]


def nth(sequence: Record, index: int, pages: Table) -> Any:
    """A negative index counts from the end."""
    tree = sequence[0]
    if index in (0, -1):
        return (entry := at_end(tree, index, pages)) and _value_of(entry, pages)
    count = sum(tree[1])
    return _value_of(at_rank(tree, index % count, pages), pages) if -count <= index < count else None


def listed(sequence: Record, distinct: bool, pages: Table) -> list[Any] | None:
    if sum(sequence[0][1]) > MAX_LISTED_VALUES:
        raise BadValue(f"window() lists up to {MAX_LISTED_VALUES} values")
    values: dict[Hashable, Any] = {}
    size = 0
    for entry in in_order(sequence[0], pages):
        value = _value_of(entry, pages)
        if (key := identity(value) if distinct else entry[1]) not in values:
            values[key] = value
            if (size := size + len(encode(value))) > MAX_ROW_BYTES:
                raise BadValue(f"window() lists up to {MAX_ROW_BYTES} bytes")
    return list(values.values()) or None


def note_arrival(arrivals: Record, at_ms: int, period_ms: int, pages: Table) -> None:
    """`arrivals` is `[tree of times, whether any has grown old]`."""
    insert(arrivals[0], at_ms, pages)
    while (oldest := at_end(arrivals[0], 0, pages)) <= at_ms - period_ms:
        remove(arrivals[0], oldest, pages)
        arrivals[1] = True
