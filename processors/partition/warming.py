"""Rebuilds the queries' local state on a disk that only follows the changelog."""

from collections.abc import Iterator

from processors.partition.checkpoint import CHECKPOINT, CHECKPOINT_DECODER
from processors.partition.following import Follower
from processors.state.store import LOCAL, Changes, Disk, State
from schemas.catalog import History
from schemas.limits import MIB
from schemas.wire import unpack


def warm_up(number: int, disk: Disk, history: History) -> Iterator[Changes | None]:
    """Yields after each short step. The disk must get the changes before the next, and nothing else meanwhile.

    The disk must be at the end of a commit, and the history at least as recent.
    """
    state = State(disk)
    state.short_steps = True
    if saved := state.get(CHECKPOINT):
        engine = Follower(number, unpack(saved, CHECKPOINT_DECODER), state, history).engine
        for _ in engine.warm_up():
            yield _local(state.seal()) if state.unsealed_bytes >= MIB else None
        yield _local(state.seal())


def _local(changes: Changes) -> Changes:
    return Changes(changes.dropped, {key: value for key, value in changes.writes.items() if key.startswith(LOCAL)})
