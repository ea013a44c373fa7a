"""The event store as front doors see it: writes go to the events topic, and reads to the partitions' owners."""

from collections.abc import AsyncIterator

from ingest.store.merge import merged_items
from ingest.store.owners import Owners
from ingest.store.writer import StoreWriter
from schemas.partitioner import partition_of
from schemas.reads import FindEvents, GetEntity, Item, Read


class EventStore:
    """Every method may raise `Unavailable`."""

    def __init__(self, writer: StoreWriter, owners: Owners, partitions: int) -> None:
        self.put, self.delete, self.erase = writer.put, writer.delete, writer.erase
        self._owners = owners
        self._partitions = partitions

    async def read(self, read: Read, limit: int | None) -> AsyncIterator[list[Item]]:
        """Runs of items, in order and never empty. They reflect every write that was acknowledged before the call."""
        sources = await self._owners.sources(self._concerned(read))
        async for items in merged_items(sources, read, limit):
            yield items

    async def gather(self, read: Read, limit: int | None) -> list[Item]:
        return [item async for items in self.read(read, limit) for item in items]

    def _concerned(self, read: Read) -> list[int]:
        if isinstance(read, FindEvents | GetEntity) and read.entity_id is not None:
            return [partition_of(read.entity_id.encode(), self._partitions)]
        return list(range(self._partitions))
