"""A statement's aggregates: the state of each group, and the rows that updates give."""

from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from functools import lru_cache
from itertools import groupby
from operator import itemgetter

from processors.expressions.ranking import new_page
from processors.expressions.values import BadValue, from_key, group_key
from processors.queries.operators.base import ENTERING, LEAVING, SHOWN, Context, Reject, durable_prefix
from processors.queries.operators.grouping import Grouping
from processors.stamps import Row
from processors.state.table import Table

Separator = Callable[[list[Row]], Iterable[list[Row]]]

_KEY = itemgetter(2)


def by_number(rows: list[Row]) -> Iterable[list[Row]]:
    """Splits rows into updates."""
    return (list(update) for _, update in groupby(rows, lambda row: (row[0], abs(row[1]))))


def by_event(rows: list[Row]) -> Iterable[list[Row]]:
    """The same where one stream's events enter one by one, whatever their stamps."""
    for (_, op), together in groupby(rows, itemgetter(0, 1)):
        if op > 0:
            yield from ([row] for row in together)
        else:
            yield list(together)


def latest_of(updates: list[Row]) -> dict[Hashable, Row]:
    """The groups that they touch, in order, each with its last row."""
    return dict(zip(map(_KEY, updates), updates, strict=True))


@lru_cache(maxsize=4096)
def _key_at(key: Hashable, level: tuple[int, ...], number: int) -> Hashable:
    return group_key(*(part if place in level else None for place, part in enumerate(from_key(key))), number)


class Groups:
    def __init__(
        self, grouping: Grouping, node_id: str, context: Context, reject: Reject, *, wants_old: bool, name: bytes = b""
    ) -> None:
        self.grouping = grouping
        self._wants_old = wants_old
        self._reject = reject
        self._groups = Table(context.state, durable_prefix(node_id) + name + b"g", grouping.new)
        self._pages = Table(context.state, durable_prefix(node_id) + name + b"p", new_page)

    def levelled(self, updates: list[Row]) -> list[Row]:
        """Under rollup, each row once for each level. All other methods but `feed` take these."""
        if not self.grouping.levels:
            return updates
        levels, counting = enumerate(self.grouping.levels), [row for row in updates if row[1] != SHOWN]
        return [(*row[:2], _key_at(row[2], level, number), *row[3:]) for number, level in levels for row in counting]

    def absorb(self, updates: list[Row], keys: Collection[Hashable]) -> None:
        """Apply updates, whose keys these are, without making rows."""
        self._groups.load_to_edit(keys)
        self.grouping.fold(updates, self._groups.records, self._pages)

    def rows(self, stamp: int, op: int, latest: Mapping[Hashable, Row]) -> list[Row]:
        """The present rows of some groups."""
        self._groups.load(latest)
        rows = self._rows(latest.values(), stamp, op)
        return sorted(rows, key=lambda row: from_key(row[2])[-1]) if self.grouping.levels else rows

    def feed(self, updates: Iterable[list[Row]], keys: Collection[Hashable]) -> list[Row]:
        """Apply updates one by one, and give the new and old rows of each."""
        grouping, groups, pages = self.grouping, self._groups.records, self._pages
        reloads = grouping.transient or grouping.levels
        if not reloads:
            self._groups.load_to_edit(keys)
        rows = []
        for update in updates:
            stamp = update[0][0]
            if reloads:
                if grouping.transient:
                    self.clear()
                self._groups.load_to_edit(latest_of(update := self.levelled(update)))
            if grouping.row_per_group:
                touched = update if len(update) == 1 else latest_of(update).values()
                old = self._rows(touched, stamp, LEAVING) if self._wants_old else []
                grouping.fold(update, groups, pages)
                rows += self._rows(touched, stamp, ENTERING) + old
            else:
                grouping.fold(update, groups, pages)
                rows += self._rows([row for row in update if row[1] >= SHOWN], stamp, ENTERING)
                if self._wants_old:
                    rows += self._rows([row for row in update if row[1] < SHOWN], stamp, LEAVING)
        return rows

    def keys(self) -> list[Hashable]:
        return self._groups.all_keys()

    def clear(self) -> None:
        self._groups.clear()
        self._pages.clear()

    def flush(self) -> None:
        self._groups.flush()
        self._pages.flush()

    def _rows(self, updates: Iterable[Row], stamp: int, op: int) -> list[Row]:
        make, groups, pages = self.grouping.row, self._groups.records, self._pages
        rows = []
        for update in updates:
            try:
                if (row := make(groups[update[2]], update, stamp, pages)) is not None:
                    rows.append((stamp, op, update[2], row))
            except BadValue as error:
                self._reject(stamp, error, None)
        return rows
