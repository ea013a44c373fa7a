"""Moves rows between stages, in stamp order.

Each stage sends every partition a numbered series of parcels. A parcel's watermark promises that no later one
holds a row with a lower stamp. The receiver keeps parcels in its state, and releases the rows that lie below the
watermarks of all senders.
"""

from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

import msgspec

from processors.effects import Effects
from processors.queries.operators.base import Flows, Reject
from processors.queries.work import too_much_output
from processors.stamps import NEVER, Row, count_before, merged, start_of
from processors.state.packing import PIECE_BYTES, decode_rows, pieces
from processors.state.store import State
from schemas.limits import MAX_STEP_BYTES
from schemas.wire import pack, unpack

# A busy sender tells even the partitions that it has nothing for how far it is, this often in engine time.
_REMINDER = start_of(1000)
RELEASE_ROWS = 2048  # about how many go into one step, which should fit the processor's cache
_FEW_ROWS = 256
_TOO_LARGE = "the row is too large"


class Parcel(msgspec.Struct, array_like=True):
    stage: Annotated[int, msgspec.Meta(ge=1, lt=1 << 16)]  # the receiver's
    source: int
    sequence: int
    watermark: int
    seeds: int  # if its rows only rebuild state, in no order: the cut at which their plan began. Otherwise 0
    flows: list[tuple[str, bytes]]


_PARCEL = msgspec.msgpack.Decoder(Parcel)


def read_parcel(record: bytes) -> Parcel:
    return unpack(record, _PARCEL)


class Series(msgspec.Struct, array_like=True):
    """One sender's parcels to one receiver, as either end knows them."""

    sequence: int = 0  # of the next parcel
    watermark: int = 0
    first_kept: int = 0  # at the receiver, the parcels from here on are in its state


class ShuffleGap(Exception):
    """Parcels are missing, so no correct result can follow."""


class Outbox:
    def __init__(self, stage: int, partition: int, sent: list[Series], effects: Effects) -> None:
        self._stage = stage
        self._partition = partition
        self._sent = sent
        self._effects = effects
        self._waiting: defaultdict[int, list[tuple[str, bytes]]] = defaultdict(list)
        self._owed: dict[int, int] = {}  # who asked for which watermark; they ask again if this is lost

    def send(self, partition: int, flow: str, rows: list[Row], reject: Reject) -> None:
        # Many rows may share one event in memory, but not once they are packed.
        length, room = len(rows) if len(rows) <= 2 * RELEASE_ROWS else _FEW_ROWS, MAX_STEP_BYTES
        made = []
        for start in range(0, len(rows), length):
            for _, packed in pieces(rows[start : start + length], lambda row: reject(row[0], _TOO_LARGE, None)):
                made.append((flow, packed))
                if (room := room - len(packed)) < 0:
                    raise too_much_output()
        self._waiting[partition] += made

    def owe(self, partition: int, watermark: int) -> None:
        self._owed.setdefault(partition, watermark)

    def needs(self) -> int:
        """The stamp that the stage has to pass in order to answer those who asked."""
        return min(self._owed.values(), default=NEVER + 1) - 1

    def end_step(self, frontier: int, *, seeds: int = 0) -> None:
        for partition, flows in self._waiting.items():
            parcel: list[tuple[str, bytes]] = []
            size = 0
            for flow in flows:
                if parcel and size + len(flow[1]) > PIECE_BYTES:
                    # Seeds carry the frontier at which they are to be used.
                    self._post(partition, frontier if seeds else self._sent[partition].watermark, seeds, parcel)
                    parcel, size = [], 0
                parcel.append(flow)
                size += len(flow[1])
            self._post(partition, frontier, seeds, parcel)
        self._waiting.clear()

    def announce(self, frontier: int, *, to_all: bool, busy: bool) -> None:
        """Send a bare watermark to those who need one."""
        for partition, series in enumerate(self._sent):
            asked = self._owed.get(partition, NEVER) <= frontier
            if asked:
                del self._owed[partition]
            behind = frontier - series.watermark
            if behind > 0 and (asked or to_all or (busy and behind >= _REMINDER)):
                self._post(partition, frontier, 0, [])

    def _post(self, partition: int, watermark: int, seeds: int, flows: list[tuple[str, bytes]]) -> None:
        series = self._sent[partition]
        parcel = Parcel(self._stage + 1, self._partition, series.sequence, watermark, seeds, flows)
        record = pack(parcel)
        self._effects.parcels.append((partition, record))
        self._effects.rows += 1 + len(record) // 256
        series.sequence += 1
        series.watermark = watermark


@dataclass
class _Opened:
    sequence: int
    flows: list[tuple[str, list[Row]]]


class _Lane:
    """The parcels of one sender that have unreleased rows."""

    def __init__(self, state: State, prefix: bytes, series: Series) -> None:
        self._state = state
        self._prefix = prefix
        self.series = series
        self.opened: deque[_Opened] = deque()
        self.opened_to = 0  # the watermark that the opened parcels vouch for
        self._unopened = series.first_kept

    def receive(self, parcel: Parcel, record: bytes) -> None:
        series = self.series
        if parcel.sequence != series.sequence:
            raise ShuffleGap(
                f"the shuffle topic has a gap: expected parcel {series.sequence} from partition {parcel.source}, "
                f"not {parcel.sequence}. Kafka has deleted or lost records before they were read"
            )
        if parcel.flows:
            self._state.put(self._key(parcel.sequence), record)
        series.sequence += 1
        series.watermark = parcel.watermark

    def peek(self) -> Parcel | None:
        """The first unopened parcel that has rows."""
        while self._unopened < self.series.sequence:
            if record := self._state.get(self._key(self._unopened)):
                return read_parcel(record)
            self._unopened += 1
        self.opened_to = self.series.watermark
        return None

    def open(self, parcel: Parcel, frontier: int) -> list[tuple[str, list[Row]]]:
        """Rows before the frontier were released before a restart."""
        try:
            flows = [(flow, decode_rows(packed)) for flow, packed in parcel.flows]
            if not parcel.seeds:
                flows = [(flow, rows[count_before(rows, frontier) :]) for flow, rows in flows]
        except (ValueError, TypeError, IndexError, RecursionError) as error:
            raise ShuffleGap(f"parcel {parcel.sequence} from partition {parcel.source} is damaged: {error}") from None
        self.opened.append(_Opened(parcel.sequence, [] if parcel.seeds else flows))
        self.opened_to = parcel.watermark
        self._unopened += 1
        return flows

    def release(self, frontier: int) -> Iterator[tuple[str, list[Row]]]:
        for parcel in self.opened:
            for flow, rows in parcel.flows:
                if count := count_before(rows, frontier):
                    yield flow, rows[:count]
                    del rows[:count]
        while self.opened and not any(rows for _, rows in self.opened[0].flows):
            self._state.delete(self._key(self.opened.popleft().sequence))
        self.series.first_kept = self.opened[0].sequence if self.opened else self._unopened

    def _key(self, sequence: int) -> bytes:
        return self._prefix + sequence.to_bytes(8)


class Inbox:
    def __init__(self, stage: int, received: list[Series], state: State) -> None:
        self._state = state
        self._lanes = [
            _Lane(state, b"i" + stage.to_bytes(2) + source.to_bytes(2), series)
            for source, series in enumerate(received)
        ]

    def receive(self, parcel: Parcel, record: bytes) -> None:
        self._lanes[parcel.source].receive(parcel, record)

    def ready(self, frontier: int, cut: int) -> tuple[int, Flows | None]:
        """How far rows can be released, or else seeds, which come first. `cut` is where the present plan began."""
        rows, enough = 0, self._state.step_size(RELEASE_ROWS)
        while True:
            lane = min(self._lanes, key=lambda lane: lane.opened_to)
            known = lane.opened_to
            if rows >= enough and known > frontier:
                return known, None
            parcel = lane.peek()
            if parcel is None:
                if lane.opened_to == known:
                    return known, None
            elif not parcel.seeds:
                rows += sum(len(flow) for _, flow in lane.open(parcel, frontier))
            elif parcel.seeds <= cut:
                seeds: Flows = defaultdict(list)
                for flow, piece in lane.open(parcel, frontier):
                    seeds[flow] += piece
                return frontier, seeds
            elif known < parcel.watermark:
                lane.opened_to = parcel.watermark
            else:
                return known, None

    def release(self, frontier: int) -> Flows:
        parts: defaultdict[str, list[list[Row]]] = defaultdict(list)
        for lane in self._lanes:
            for flow, rows in lane.release(frontier):
                parts[flow].append(rows)
        return defaultdict(list, {flow: merged(each) for flow, each in parts.items()})

    def needs(self, frontier: int) -> int:
        """The stamp that all senders have to pass for the first waiting row to be released."""
        waiting = [rows[0][0] for lane in self._lanes for each in lane.opened for _, rows in each.flows if rows]
        unopened = [frontier for lane in self._lanes if lane.peek()]
        return min(waiting + unopened, default=NEVER)

    def behind(self, stamp: int) -> list[int]:
        """The senders that have not passed the stamp."""
        return [source for source, lane in enumerate(self._lanes) if lane.series.watermark <= stamp]
