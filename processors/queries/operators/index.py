"""The hash index of a join: for each key, the events that its windows hold.

A *lane* is one window's events under one key expression. An *entry* holds a key's rows for all lanes, so the
events of one transaction cost one read and one write between them. The index is local state: it stays out of the
changelog, and whatever the disk lacks is replayed from the windows' logs.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from itertools import compress, islice
from operator import not_

import msgspec

from processors.expressions.code import Function
from processors.queries.operators.base import Context, Flows, Node, Operator, Reject, local_prefix, unreported
from processors.queries.operators.watch import Entry, Watch, WatchSpec
from processors.queries.operators.window import WindowNode
from processors.stamps import Row, count_before, oldest_held, time_of
from processors.state.log import Cursor, Log
from processors.state.packing import decode, encode

# An entry stays in memory for one to two turns of this many keys or rows, and is then written once.
TURN_KEYS = 2048
TURN_ROWS = 8192
# Between steps, entries up to this size wait packed. As objects they would scatter every later allocation over
# memory that is not in the processor's cache, which costs more than unpacking them again.
PACKED_ENTRY_BYTES = 1024
_MIN_EPOCH_MS = 600_000

_decode_entry = msgspec.msgpack.Decoder(Entry).decode


@dataclass(frozen=True)
class Lane:
    window: WindowNode
    stream: str
    keys: Function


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


class Index(Operator):
    """On disk, entries lie under the epoch in which they were last written, so that they expire by range."""

    def __init__(self, node: IndexNode, context: Context) -> None:
        self._node = node
        self._context = context
        self.work = context.work
        self._prefix = local_prefix(node.layout_id())
        self._epoch_ms = max(_MIN_EPOCH_MS, *node.held_ms)
        self._rejects = [context.rejecter(stream=lane.stream) for lane in node.lanes]
        self.watches = {name: Watch(spec, context) for name, spec in node.watches.items()}
        self._nothing: Entry = tuple([] for _ in node.lanes)
        self.entries: dict[Hashable, Entry] = {None: self._nothing}  # those of this step, and the large ones
        self._opened: list[Hashable] = []  # the keys that this step has put into `entries`
        self._cache: dict[Hashable, bytes] = {}  # in the order of loading; stale for a key in `entries`
        self.arrived: list[list[Entry]] = []  # by lane: the entry of each row of this step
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
        self._earlier_keys = 0
        self._turn_rows = self._loaded_rows = 0

    def find(self, key: Hashable) -> Entry:
        self._load({key})
        return self.entries[key]

    def entries_of(self, lane: int, rows: list[Row]) -> list[Entry]:
        keys = self._node.lanes[lane].keys(rows, unreported)
        self._load(set(keys))
        return list(map(self.entries.__getitem__, keys))

    def step(self, flows: Flows, frontier: int) -> None:
        if not self._replay:  # or else the step only carries another statement's seeds
            self._add([flows[lane.window.input] for lane in self._node.lanes], frontier, self._rejects)

    def end_step(self) -> None:
        entries, cache = self.entries, self._cache
        for key in self._opened:
            packed = cache[key] = encode(entries[key])
            if len(packed) <= PACKED_ENTRY_BYTES:
                del entries[key]
        self._opened, self.arrived = [], []

    def catch_up(self, flows: Flows) -> bool:
        if not self._replay:
            return False
        reached = min(cursor.reach(self._context.frontier) for cursor in self._replay)
        self._add([cursor.take(reached) for cursor in self._replay], reached, [unreported] * len(self._replay))
        if reached == self._context.frontier:
            self._replay = []
        return True

    def warm_up(self) -> Iterator[None]:
        while self.catch_up(defaultdict(list)):
            yield
        self.end_step()
        self._turn()
        self._turn()
        for watch in self.watches.values():
            watch.take(self._context.frontier)
        self.flush()

    def flush(self) -> None:
        """Forget everything once the windows are empty, since an idle join takes no more turns."""
        if self._replay or any(self._logs):
            return
        if self._epochs:
            for epoch in self._epochs:
                self._context.state.drop(self._epoch_prefix(epoch))
            self._epochs = []
            self._context.state.put(self._prefix, encode((self._indexed_to, self._epochs)))
        self.entries, self._opened, self._cache = {None: self._nothing}, [], {}
        self._earlier_keys = 0
        self._turn_began = self._indexed_to
        self._turn_rows = self._loaded_rows = 0

    def _add(self, arrivals: list[list[Row]], frontier: int, rejects: list[Reject]) -> None:
        self.end_step()  # of catching up
        if len(self._cache) - self._earlier_keys >= TURN_KEYS or self._turn_rows >= max(TURN_ROWS, self._loaded_rows):
            self._turn()
        lanes = self._node.lanes
        keys = [lane.keys(rows, reject) for lane, rows, reject in zip(lanes, arrivals, rejects, strict=True)]
        self._load(set().union(*keys))
        self.arrived = [list(map(self.entries.__getitem__, lane_keys)) for lane_keys in keys]
        for number, rows in enumerate(arrivals):
            for entry, row in zip(self.arrived[number], rows, strict=True):
                entry[number].append(row)
            self._nothing[number].clear()
            self._turn_rows += len(rows)
        for watch in self.watches.values():
            watch.add(arrivals, keys, self.arrived)
        self._indexed_to = frontier

    def _load(self, keys: set[Hashable]) -> None:
        entries = self.entries
        wanted = list(keys.difference(entries))
        self._opened += wanted
        missing = self._open(wanted, list(map(self._cache.get, wanted)), _decode_entry)
        oldest_epoch = time_of(self._context.frontier) // self._epoch_ms - 1
        for epoch in self._epochs:
            if missing and epoch >= oldest_epoch:
                prefix = self._epoch_prefix(epoch)
                stored = self._context.state.get_many([prefix + encode(key) for key in missing])
                missing = self._open(missing, stored, self._from_disk)
        blanks = zip(*([[] for _ in missing] for _ in self._node.lanes), strict=True)
        entries.update(zip(missing, blanks, strict=True))

    def _open(self, keys: list[Hashable], found: list[bytes | None], read: Callable[[bytes], Entry]) -> list[Hashable]:
        """Gives the keys that were not found."""
        self.entries.update(zip(compress(keys, found), map(read, filter(None, found)), strict=True))
        return list(compress(keys, map(not_, found)))

    def _turn(self) -> None:
        """Write out the entries that were loaded before this turn. The disk then has every row from before it."""
        state, frontier = self._context.state, self._context.frontier
        epoch = time_of(frontier) // self._epoch_ms
        for old in self._epochs:
            if old < epoch - 1:
                state.drop(self._epoch_prefix(old))
        self._epochs = [epoch, *(old for old in self._epochs if old == epoch - 1)]
        prefix = self._epoch_prefix(epoch)
        items, blank = iter(self._cache.items()), encode(self._nothing)
        earlier = dict(islice(items, self._earlier_keys))
        for key in earlier.keys() & self.entries.keys():
            earlier[key] = encode(self.entries.pop(key))
        state.put_many({prefix + encode(key): packed for key, packed in earlier.items() if packed != blank})
        state.put(self._prefix, encode((self._turn_began, self._epochs)))
        for watch in self.watches.values():
            watch.file(self._turn_began)
        self._cache = dict(items)
        self._earlier_keys = len(self._cache)
        self._turn_began = self._indexed_to
        self._turn_rows = self._loaded_rows = 0

    def _from_disk(self, packed: bytes) -> Entry:
        entry = _decode_entry(packed)
        for rows, held_ms in zip(entry, self._node.held_ms, strict=True):
            del rows[: count_before(rows, oldest_held(self._context.frontier, held_ms))]
            if self._replay:  # it may have been written with rows that are still to be replayed
                del rows[count_before(rows, self._indexed_to) :]
        self._loaded_rows += sum(map(len, entry))
        return entry

    def _epoch_prefix(self, epoch: int) -> bytes:
        return self._prefix + (epoch % (1 << 24)).to_bytes(3)
