"""Rebuilds a cluster in memory from the archive that its logs give."""

import pytest

from services.archive.label import ensure_archive
from services.archive.layout import Source
from services.archive.store import open_store
from services.archive.writer import PartitionWriter
from services.moving.partitions import Partitions
from services.moving.replaying import Replay
from services.moving.scratch import scratch_disks

LOG = "0123456789ab"


def archive_of(cluster, address, log=LOG):
    ensure_archive(store := open_store(str(address)))
    for node in cluster.nodes:
        writer = PartitionWriter(store, Source(log, node.number))
        for offset, (at, record) in enumerate(node.events):
            writer.take(offset, at, record)
        writer.save()
    return store


def rebuild_into(new, store, history, until, emit=lambda number, effects: None):
    """The new cluster's nodes restore the state from their changelogs, as workers would."""
    with scratch_disks() as new_disk:
        disks = [new_disk() for _ in new.nodes]
        partitions = Partitions(disks, history, emit)
        changes = [change for change in history.outcomes.values() if change]
        Replay(partitions, store, [LOG], new_disk(), pytest.fail).run(changes, lambda: None)
        partitions.settle(until + 1)
        new.history, new.now = history, until + 1
        for node, disk in zip(new.nodes, disks, strict=True):
            node.changelog = dict(disk.durable())
            node.restart("wiped")
    return new
