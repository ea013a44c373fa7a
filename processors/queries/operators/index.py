"""The hash index of a join: for each key, the events that its windows hold.

A *lane* is one window's events under one key expression. An *entry* holds a key's rows for all lanes, so the
events of one transaction cost one read and one write between them. The index is local state: it stays out of the
changelog, and whatever the disk lacks is replayed from the windows' logs.
"""

from collections import deque
from collections.abc import Hashable
from dataclasses import dataclass, field
from itertools import compress, islice

import msgspec

from processors.expressions.code import Function
from processors.queries.operators.base import Context, Flows, Node, Operator, Reject, local_prefix, unreported
from processors.queries.operators.window import Expiry, WindowNode
from processors.stamps import NEVER, Row, count_before, leaves_at, oldest_held, time_of
from processors.state.log import Cursor, Log
from processors.state.packing import decode, encode

# An entry stays in memory for one to two turns of this many keys or rows, and is then written once.
TURN_KEYS = 1024
TURN_ROWS = 8192
_MIN_EPOCH_MS = 600_000

Entry = tuple[list[Row], ...]
_decode_entry = msgspec.msgpack.Decoder(Entry).decode


@dataclass(frozen=True)
class Lane:
    window: WindowNode
    stream: str
    keys: Function


@dataclass(frozen=True)
class WatchSpec:
    """A statement wants to know when the events of a lane leave its window."""

    id: str
    lane: int
    window_ms: int
    since: int
    # Both pick the rows whose leaving may give a result: by their own fields, and later by their entries.
    eligible: Function | None
    unsettled: Function


@dataclass(kw_only=True)
class IndexNode(Node):
    lanes: list[Lane]
    held_ms: list[int]  # by lane
    watches: dict[str, WatchSpec] = field(default_factory=dict)

    def start(self, context: Context) -> Operator:
        return Index(self, context)

    def state_ids(self) -> list[str]:
        return [self.layout_id(), *self.watches]

    def layout_id(self) -> str:
        # An entry lacks the rows that were too old when it was last read, so longer windows need a new index.
        return self.id + "".join(f"{ms:010x}" for ms in self.held_ms)


class Watch:
    """The queue of a lane's events that are yet to leave. Only the unsettled ones get as far as the disk."""

    def __init__(self, spec: WatchSpec, context: Context) -> None:
        self.spec = spec
        self._state = context.state
        self._key = local_prefix(spec.id) + b"filed"
        stored = self._state.get(self._key)
        self.start: int = max(decode(stored) if stored else spec.since, oldest_held(context.frontier, spec.window_ms))
        self._log = Log(context.state, local_prefix(spec.id))
        self._expiry = Expiry(self._log, spec.window_ms, context.frontier)
        self._recent: deque[tuple[list[Row], list[Entry]]] = deque()

    def add(self, rows: list[Row], entries: list[Entry]) -> None:
        known = count_before(rows, self.start)
        rows, entries = rows[known:], entries[known:]
        if self.spec.eligible:
            kept = self.spec.eligible(rows)
            rows, entries = list(compress(rows, kept)), list(compress(entries, kept))
        if rows:
            self._recent.append((rows, entries))

    def file(self, stamp: int) -> None:
        """Move the rows before the stamp to the disk."""
        if stamp > self.start:
            self._log.append(self._unsettled_before(stamp))
            self._state.put(self._key, encode(stamp))

    def take(self, frontier: int) -> list[Row]:
        oldest = oldest_held(frontier, self.spec.window_ms)
        rows = self._expiry.take(frontier) + self._unsettled_before(oldest)
        self._log.trim(oldest)
        return rows

    def due(self) -> int:
        recent = leaves_at(self._recent[0][0][0][0], self.spec.window_ms) if self._recent else NEVER
        return min(self._expiry.due(), recent)

    def reach(self, frontier: int) -> int:
        return self._expiry.reach(frontier)

    def _unsettled_before(self, stamp: int) -> list[Row]:
        found: list[Row] = []
        while self._recent and self._recent[0][0][0][0] < stamp:
            rows, entries = self._recent.popleft()
            count = count_before(rows, stamp)
            if count < len(rows):
                self._recent.appendleft((rows[count:], entries[count:]))
            found += self.spec.unsettled(rows[:count], entries)
        return found


class Index(Operator):
    """On disk, entries lie under the epoch in which they were last written, so that they expire by range."""

    def __init__(self, node: IndexNode, context: Context) -> None:
        self._node = node
        self._context = context
        self._prefix = local_prefix(node.layout_id())
        self._epoch_ms = max(_MIN_EPOCH_MS, *node.held_ms)
        self._rejects = [context.rejecter(stream=lane.stream) for lane in node.lanes]
        self.watches = {name: Watch(spec, context) for name, spec in node.watches.items()}
        self._nothing: Entry = tuple([] for _ in node.lanes)
        self.entries: dict[Hashable, Entry] = {None: self._nothing}  # in the order in which they were loaded
        self.arrived: list[list[Entry]] = [[] for _ in node.lanes]  # by lane: the entry of each row of this step
        stored = context.state.get(self._prefix)
        self._epochs: list[int]
        written, self._epochs = decode(stored) if stored else (0, [])
        start = min([written, *(watch.start for watch in self.watches.values())])
        self._logs: list[Log] = [context.operators[lane.window.id].log for lane in node.lanes]
        self._replay = [
            Cursor(log, max(start, oldest_held(context.frontier, held_ms)))
            for log, held_ms in zip(self._logs, node.held_ms, strict=True)
        ]
        self._indexed_to: int = start
        self._turn_began: int = start
        self._earlier_keys = 1
        self._turn_rows = self._loaded_rows = 0

    def find(self, key: Hashable) -> Entry:
        self._load({key})
        return self.entries[key]

    def entries_of(self, lane: int, rows: list[Row]) -> list[Entry]:
        keys = self._node.lanes[lane].keys(rows, unreported)
        self._load(set(keys))
        return list(map(self.entries.__getitem__, keys))

    def _load(self, keys: set[Hashable]) -> None:
        entries = self.entries
        missing = list(keys.difference(entries))
        oldest_epoch = time_of(self._context.frontier) // self._epoch_ms - 1
        epochs = [epoch for epoch in self._epochs if epoch >= oldest_epoch]
        packed_keys = list(map(encode, missing)) if epochs else []
        for epoch in epochs:
            prefix = self._epoch_prefix(epoch)
            stored = self._context.state.get_many([prefix + key for key in packed_keys])
            for key, packed in zip(compress(missing, stored), filter(None, stored), strict=True):
                if key not in entries:
                    entries[key] = self._unpacked(packed)
        new = [key for key in missing if key not in entries]
        entries.update(zip(new, zip(*([[] for _ in new] for _ in self._node.lanes), strict=True), strict=True))

    def step(self, flows: Flows, frontier: int) -> None:
        if not self._replay:  # or else the step only carries another statement's seeds
            self._add([flows[lane.window.input] for lane in self._node.lanes], frontier, self._rejects)

    def catch_up(self, flows: Flows) -> bool:
        if not self._replay:
            return False
        reached = min(cursor.reach(self._context.frontier) for cursor in self._replay)
        self._add([cursor.take(reached) for cursor in self._replay], reached, [unreported] * len(self._replay))
        if reached == self._context.frontier:
            self._replay = []
        return True

    def flush(self) -> None:
        """Forget everything once the windows are empty, since an idle join takes no more turns."""
        if self._replay or any(self._logs):
            return
        if self._epochs:
            for epoch in self._epochs:
                self._context.state.drop(self._epoch_prefix(epoch))
            self._epochs = []
            self._context.state.put(self._prefix, encode((self._indexed_to, self._epochs)))
        self.entries = {None: self._nothing}
        self._earlier_keys = 1
        self._turn_began = self._indexed_to
        self._turn_rows = self._loaded_rows = 0

    def _add(self, arrivals: list[list[Row]], frontier: int, rejects: list[Reject]) -> None:
        if len(self.entries) - self._earlier_keys >= TURN_KEYS or self._turn_rows >= max(TURN_ROWS, self._loaded_rows):
            self._turn()
        lanes = self._node.lanes
        keys = [lane.keys(rows, reject) for lane, rows, reject in zip(lanes, arrivals, rejects, strict=True)]
        self._load(set().union(*keys))
        for number, rows in enumerate(arrivals):
            entries = self.arrived[number] = list(map(self.entries.__getitem__, keys[number]))
            for entry, row in zip(entries, rows, strict=True):
                entry[number].append(row)
            self._nothing[number].clear()
            self._turn_rows += len(rows)
            for watch in self.watches.values():
                if watch.spec.lane == number:
                    watch.add(rows, entries)
        self._indexed_to = frontier

    def _turn(self) -> None:
        """Write out the entries that were loaded before this turn. The disk then has every row from before it."""
        state, frontier = self._context.state, self._context.frontier
        epoch = time_of(frontier) // self._epoch_ms
        for old in self._epochs:
            if old < epoch - 1:
                state.drop(self._epoch_prefix(old))
        self._epochs = [epoch, *(old for old in self._epochs if old == epoch - 1)]
        prefix = self._epoch_prefix(epoch)
        items = iter(self.entries.items())
        earlier = islice(items, 1, self._earlier_keys)
        state.put_many({prefix + encode(key): encode(entry) for key, entry in earlier if entry != self._nothing})
        state.put(self._prefix, encode((self._turn_began, self._epochs)))
        for watch in self.watches.values():
            watch.file(self._turn_began)
        self.entries = {None: self._nothing}
        self.entries.update(items)
        self._earlier_keys = len(self.entries)
        self._turn_began = self._indexed_to
        self._turn_rows = self._loaded_rows = 0

    def _unpacked(self, packed: bytes) -> Entry:
        entry = _decode_entry(packed)
        for rows, held_ms in zip(entry, self._node.held_ms, strict=True):
            del rows[: count_before(rows, oldest_held(self._context.frontier, held_ms))]
            if self._replay:  # it may have been written with rows that are still to be replayed
                del rows[count_before(rows, self._indexed_to) :]
        self._loaded_rows += sum(map(len, entry))
        return entry

    def _epoch_prefix(self, epoch: int) -> bytes:
        return self._prefix + (epoch % (1 << 24)).to_bytes(3)
