"""Values in order, which can be found by their rank: a B-tree that counts.

A leaf is `[values, counts]`. A branch is `[bounds, counts, pages, sums]`, with an entry for each child, whose values
are not below its bound. A group holds the root, and the other nodes are pages. Generated code calls these by name.
"""

from bisect import bisect_left, bisect_right
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from math import fsum
from typing import Any

from processors.expressions.ranking import new_number, new_page, take_page
from processors.state.table import Record, Table

NODE_ENTRIES = 48
PILE_VALUES = 256


def insert(root: Record, value: Any, pages: Table) -> None:
    node, path = root, []
    while len(node) > 2:
        place = bisect_right(node[0], value, 1) - 1
        node[1][place] += 1
        node[3][place] = None
        path.append((node, place))
        node = pages.edit(node[2][place])
    values = node[0]
    at = bisect_left(values, value)
    if at < len(values) and values[at] == value:
        node[1][at] += 1
        return
    values.insert(at, value)
    node[1].insert(at, 1)
    while len(node[0]) > NODE_ENTRIES:
        half = len(node[0]) // 2
        low, high = [column[:half] for column in node], [column[half:] for column in node]
        if not path:
            root[:] = _branch([low, high], pages)
            return
        node[:] = low
        node, place = path.pop()
        for column, entry in zip(node, _branch([high], pages), strict=True):
            column[place + 1 : place + 1] = entry
        node[1][place] = sum(low[1])


def remove(root: Record, value: Any, pages: Table) -> None:
    """A value that is not there is ignored, as an outer join's old rows need not mirror its new ones."""
    node, path = root, []
    while len(node) > 2:
        place = bisect_right(node[0], value, 1) - 1
        path.append((node, place))
        node = pages.edit(node[2][place])
    at = bisect_left(node[0], value)
    if at == len(node[0]) or node[0][at] != value:
        return
    path.append((node, at))
    for node, place in path:
        node[1][place] -= 1
        if not node[1][place]:
            for column in node:
                del column[place]
            if not node[0]:
                node[:] = new_page()
        elif len(node) > 2:
            node[3][place] = None
    while len(root) > 2 and len(root[0]) == 1:
        root[:] = take_page(root[2][0], pages)


def _branch(children: list[Record], pages: Table) -> Record:
    numbers = [new_number(pages) for _ in children]
    for number, child in zip(numbers, children, strict=True):
        pages.create(number, child)
    return [[each[0][0] for each in children], [sum(each[1]) for each in children], numbers, [None] * len(children)]


def at_end(node: Record, end: int, pages: Table) -> Any:
    """The least value for 0, and the greatest for -1."""
    while len(node) > 2:
        node = pages.get(node[2][end])
    return node[0][end] if node[0] else None


def at_rank(node: Record, rank: int, pages: Table) -> Any:
    while True:
        before = [0, *accumulate(node[1])]
        place = bisect_right(before, rank) - 1
        if len(node) == 2:
            return node[0][place]
        node, rank = pages.get(node[2][place]), rank - before[place]


def at_least_value(node: Record, value: Any, pages: Table) -> Any:
    """The least of those that are not below the value."""
    if len(node) == 2:
        at = bisect_left(node[0], value)
        return node[0][at] if at < len(node[0]) else None
    for number in node[2][bisect_right(node[0], value, 1) - 1 :]:
        if (found := at_least_value(pages.get(number), value, pages)) is not None:
            return found
    return None


def in_order(node: Record, pages: Table) -> Iterator[Any]:
    """Each different value once."""
    if len(node) == 2:
        yield from node[0]
    else:
        for number in node[2]:
            yield from in_order(pages.get(number), pages)


def pile_up(pile: Record, pages: Table) -> Record:
    """Set aside the new values of a pile, which is `[new values, page]`. Gives the page.

    Where nothing leaves, values need no order until someone asks. The page is `[tree, last heap, values set aside]`,
    and a heap is `[values, the heap before]`.
    """
    if not pile[1]:
        pile[1] = new_number(pages)
        pages.create(pile[1], [new_page(), 0, 0])
    page = pages.edit(pile[1])
    pages.create(number := new_number(pages), [pile[0][page[2] :], page[1]])
    pile[0], page[1], page[2] = [], number, 0
    return page


def pile_in_order(pile: Record, pages: Table) -> Record:
    """The tree of a pile. It leaves the group's own record as it is, since reading a group does not store it."""
    if not pile[1]:
        return _tree_of(pile[0], pages)
    page = pages.edit(pile[1])
    values = pile[0][page[2] :]
    page[2] = len(pile[0])
    while page[1]:
        heap, page[1] = take_page(page[1], pages)
        values += heap
    if page[0][0]:
        for value in values:
            insert(page[0], value, pages)
    else:
        page[0] = _tree_of(values, pages, NODE_ENTRIES)
    tree: Record = page[0]
    return tree


def _tree_of(values: list[Any], pages: Table, width: int | None = None) -> Record:
    counts = Counter(sorted(values))
    node: Record = [list(counts), list(counts.values())]
    while width and len(node[0]) > width:
        node = _branch([[column[at : at + width] for column in node] for at in range(0, len(node[0]), width)], pages)
    return node


def median(tree: Record, pages: Table) -> float | None:
    if not (count := sum(tree[1])):
        return None
    middle = float(at_rank(tree, count // 2, pages))
    return middle if count % 2 else middle / 2 + at_rank(tree, count // 2 - 1, pages) / 2


def percentile(tree: Record, percent: float, pages: Table) -> float | None:
    count = sum(tree[1])
    return float(at_rank(tree, min(int(count * percent // 100), count - 1), pages)) if count else None


def mean_deviation(tree: Record, pages: Table) -> float | None:
    if not (count := sum(tree[1])):
        return None
    try:
        least, excess = _excess(tree, pages)
        mean = excess / count  # above the least value, so that large values with a small spread do not cancel
        node, shortfall = tree, 0.0
        while len(node) > 2:
            sums = _sums(node, pages)
            place = max(bisect_right(sums, mean, key=lambda each: each[0] - least) - 1, 0)
            below = zip(sums[:place], node[1], strict=False)
            shortfall += fsum(size * (mean - (low - least)) - above for (low, above), size in below)
            node = pages.get(node[2][place])
        shortfall += fsum(size * max(mean - (value - least), 0) for value, size in zip(*node, strict=True))
    except (OverflowError, ValueError):  # infinite values
        return None
    return 2 * shortfall / count


def _excess(node: Record, pages: Table) -> list[Any]:
    """Its least value, and by how much all its values exceed that."""
    sums = _sums(node, pages) if len(node) > 2 else [(value, 0) for value in node[0]]
    least = sums[0][0]
    return [least, fsum(size * (low - least) + above for (low, above), size in zip(sums, node[1], strict=True))]


def _sums(branch: Record, pages: Table) -> list[Any]:
    """The `_excess` of each child, which is kept until the child changes."""
    sums: list[Any] = branch[3]
    for place, known in enumerate(sums):
        if known is None:
            sums[place] = _excess(pages.get(branch[2][place]), pages)
    return sums
