"""What is derived from a window's contents, and kept up as events enter and leave."""

from collections.abc import Hashable, Iterator
from itertools import chain
from typing import Protocol

from processors.expressions.code import Code, Function
from processors.expressions.ranking import new_page, tally
from processors.expressions.tree import Expr, all_of
from processors.queries.operators.base import Context, Reject, durable_prefix, unreported
from processors.queries.windows.holder import Holder
from processors.queries.windows.rules import EVENT, ID, STAMP, Entry
from processors.state.log import STEP_ROWS
from processors.state.ordered import new_ranking, pages_of
from processors.state.packing import decode, encode
from processors.state.store import State
from processors.state.table import Table


class Follower(Protocol):
    id: str

    def follow(self, entering: list[Entry], leaving: list[Entry]) -> None: ...

    def flush(self) -> None: ...


class Backlog:
    """Reads a window once for a follower that is new. Its progress is stored, and dropped, with the follower."""

    def __init__(self, state: State, follower_id: str, holder: Holder) -> None:
        self._state = state
        self._holder = holder
        self._key = durable_prefix(follower_id) + b"seeded"
        stored = state.get(self._key)
        self._start: bytes | None = decode(stored) if stored else b""

    def next_entries(self) -> list[Entry] | None:
        if self._start is None:
            return None
        table = self._holder.entries
        numbers = table.keys_from(self._start, self._state.step_size(STEP_ROWS))
        self._start = encode(numbers[-1]) + b"\0" if numbers else None
        self._state.put(self._key, encode(self._start))
        table.load(numbers)
        return list(filter(self._holder.has_entered, map(table.get, numbers)))


def compile_lane_keys(key: Expr, conditions: list[Expr]) -> Function:
    """Gives each entry's key, or None if it can match nothing."""
    code = Code()
    body = [
        "keys = []",
        "for entry in entries:",
        f"    e0 = entry[{EVENT}]",
        f"    try: keys.append({code.value(key)} if {code.holds(all_of(conditions))} else None)",
        f"    except BadValue as error: keys.append(None); reject(entry[{STAMP}], error, e0)",
        "return keys",
    ]
    return code.function("entries, reject", body)


class Lane:
    """A window's events by a key."""

    def __init__(self, lane_id: str, keys: Function, holder: Holder, context: Context, reject: Reject) -> None:
        self.id = lane_id
        self._keys = keys
        self._entry = holder.entries.get
        self._reject = reject
        self._counted = context.work.counted
        self._ids = Table(context.state, durable_prefix(lane_id) + b"k", new_ranking)
        self._pages = Table(context.state, durable_prefix(lane_id) + b"p", new_page)

    def find(self, key: Hashable) -> Iterator[Entry]:
        """Oldest first."""
        ranking = self._ids.get(key)
        if not ranking[2]:  # it has one page
            return map(self._entry, self._counted(ranking[0]))
        return map(self._entry, chain.from_iterable(map(self._counted, pages_of(ranking, self._pages))))

    def follow(self, entering: list[Entry], leaving: list[Entry]) -> None:
        for entries, change, reject in ((entering, 1, self._reject), (leaving, -1, unreported)):
            for entry, key in zip(entries, self._keys(entries, reject), strict=True) if entries else ():
                if key is not None:
                    tally(self._ids.edit(key), entry[ID], change, self._pages)

    def flush(self) -> None:
        self._ids.flush()
        self._pages.flush()
