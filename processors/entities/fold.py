"""An entity's fold: kept up to date in its head, and found for any other window by seeking in its history.

For each property, the `$set` or `$unset` of the greatest order decides, unless a `$delete` has a greater one.
"""

from collections.abc import Iterable

import msgspec

from processors.entities.keys import DELETE, END, FOLDED_KINDS, SET, Keys, field, first_field, lane, text_of
from processors.entities.rows import ADDRESS_BYTES, Part, Properties, encode
from processors.state.store import View
from schemas.published import Entity

_REMEMBERED_UNSETS = 32
_NO_EVENT = b"", ""


class Head(msgspec.Struct, array_like=True, gc=False):
    """All bytes are orders, and are empty if there is no such event."""

    first: bytes = b""
    first_time: str = ""
    last: bytes = b""
    last_time: str = ""
    set: bytes = b""  # the latest $set
    deleted: bytes = b""
    forgotten: bytes = b""  # no $unset later than this is missing from `orders`
    orders: dict[str, bytes] = {}  # of the event that decides each property, be it an $unset
    properties: Properties = {}
    type: str = ""  # in a stored head, since its key may hold only a digest of it

    @property
    def exists(self) -> bool:
        return self.set > self.deleted


decode_head = msgspec.json.Decoder(Head).decode


def entity_json(entity_type: str, entity_id: str, head: Head, *, with_properties: bool = True) -> bytes:
    properties = head.properties if with_properties else None
    return encode(Entity(entity_type, entity_id, properties, head.first_time, head.last_time))


class Past:
    """Seeks in one entity's events. Each range of orders includes its low end and not its high one."""

    def __init__(self, view: View, keys: Keys, entity: bytes) -> None:
        self._view = view
        self._events = keys.entities + entity
        self._history = keys.history + entity
        self.seeks = 0

    def fold(self, low: bytes, high: bytes) -> Head:
        """Takes two seeks for each property that the entity has ever had, however many events it has."""
        latest = [self.edge([kind], low, high, backwards=True) for kind in FOLDED_KINDS]
        head = Head(*self.edge(FOLDED_KINDS, low, high), *max(latest), latest[SET][0], latest[DELETE][0])
        prefix = start = self._history
        while head.last > head.deleted and (found := self._seek(start, prefix + END)):
            name = first_field(found[0], len(prefix))
            self.decide(head, text_of(name), max(low, head.deleted), high)
            start = prefix + name + END
        return head

    def edge(self, kinds: Iterable[int], low: bytes, high: bytes, *, backwards: bool = False) -> tuple[bytes, str]:
        """The order and eventTime of the first or last event of these kinds."""
        edges = []
        for kind in kinds:
            prefix = lane(self._events, kind)
            if found := self._seek(prefix + low, prefix + high, backwards):
                edges.append((found[0][len(prefix) :], found[1][ADDRESS_BYTES:].decode()))
        return (max if backwards else min)(edges, default=_NO_EVENT)

    def decide(self, head: Head, name: str, low: bytes, high: bytes) -> None:
        """Give a property its last value."""
        prefix = self._history + field(name)
        head.orders.pop(name, None)
        head.properties.pop(name, None)
        if found := self._seek(prefix + low, prefix + high, True):
            head.orders[name] = found[0][len(prefix) :]
            if found[1]:
                head.properties[name] = msgspec.Raw(found[1])

    def _seek(self, start: bytes, stop: bytes, backwards: bool = False) -> tuple[bytes, bytes] | None:
        self.seeks += 1
        return next(self._view.scan(start, stop, backwards), None)


def fold_in(head: Head, kind: int, order: bytes, event_time: str, named: Properties) -> list[str]:
    """Gives the properties that only the history can decide, since the head may have forgotten their $unset."""
    if order > head.last:
        head.last, head.last_time = order, event_time
    if order < head.first or not head.first:
        head.first, head.first_time = order, event_time
    if kind == SET and order > head.set:
        head.set = order
    undecided: list[str] = []
    if order < head.deleted:
        return undecided
    orders, properties = head.orders, head.properties
    if kind == DELETE:
        head.deleted = order
        for name in [name for name, decided in orders.items() if decided < order]:
            del orders[name]
            properties.pop(name, None)
        return undecided
    for name, value in named.items():
        if order < head.forgotten and name not in orders:
            undecided.append(name)
        elif order > orders.get(name, b""):
            orders[name] = order
            if kind == SET:
                properties[name] = value
            else:
                properties.pop(name, None)
    return undecided


def fold_out(head: Head, part: Part, past: Past) -> Head:
    """The history must have lost the part already. Seeks start from it, so as not to cross earlier removals."""
    order = part.order
    if order == head.deleted:
        return past.fold(b"", END)
    if order == head.first:
        head.first, head.first_time = past.edge(FOLDED_KINDS, order, END)
    if order == head.last:
        head.last, head.last_time = past.edge(FOLDED_KINDS, b"", order, backwards=True)
    if order == head.set:
        head.set, _ = past.edge([SET], b"", order, backwards=True)
    for name in part.properties if order > head.deleted else ():
        if name not in head.orders:  # a forgotten $unset decides it, perhaps this one
            past.decide(head, name, head.deleted, END)
        elif head.orders[name] == order:
            past.decide(head, name, head.deleted, order)
    return head


def packed_head(head: Head) -> bytes:
    """An entity whose properties come and go keeps a small head."""
    if len(head.orders) > len(head.properties) + _REMEMBERED_UNSETS:
        unset = [head.orders.pop(name) for name in head.orders.keys() - head.properties.keys()]
        head.forgotten = max(head.forgotten, *unset)
    return encode(head)
