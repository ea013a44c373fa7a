"""Every use of Faust's and aiokafka's private hooks.

Faust keeps the group, the agent and the tables' stores. Its write path, acknowledgements and recovery are switched
off: they are not exactly-once, and the worker has its own. Its assignor is replaced, as it ignores a standby's lag.
"""

import asyncio
import logging
from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, cast

import faust
from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError
from aiokafka.protocol.group import LeaveGroupRequest
from faust.app.base import BootStrategy
from faust.stores import rocksdb
from faust.tables.manager import TableManager
from faust.transport.drivers import aiokafka as driver
from faust.types import TP, ConsumerMessage, Message
from rocksdict import Rdict

from processors.runtime.assignor import Assignor
from processors.runtime.disk import open_database
from processors.runtime.feed import Batch, Feed

# Faust logs the start and stop of each service under the module of its class.
logging.getLogger(__name__).setLevel(logging.WARNING)

# A partition that becomes wanted waits for the fetch that is under way.
_FETCH_WAIT_MS = 100
_UNWANTED_PATIENCE_S = 0.05
# A fetch costs as much as a hundred events, so a trickle is left to gather.
_TRICKLE_BYTES = 64 * 1024
_TRICKLE_PAUSE_S = 0.02


class _ConsumerThread(driver.AIOKafkaConsumerThread):
    def __post_init__(self) -> None:
        super().__post_init__()
        self._positions: dict[TP, int] = {}
        self._positions_of: object = None
        self._trickling = False
        self._member_file = Path(self.app.conf.datadir) / "member"

    def _create_worker_consumer(self, transport: driver.Transport) -> AIOKafkaConsumer:
        consumer = super()._create_worker_consumer(transport)
        consumer._isolation_level = "read_committed"
        consumer._fetch_max_wait_ms = _FETCH_WAIT_MS
        return consumer

    async def on_start(self) -> None:
        await super().on_start()
        self._ensure_consumer()._fetcher._prefetch_backoff = _UNWANTED_PATIENCE_S
        # The last process on this folder is dead, yet every partition would wait for it to join the next rebalance.
        with suppress(FileNotFoundError):
            await self._dismiss(self._member_file.read_text(errors="replace"))

    async def on_partitions_assigned(self, assigned: set[TP], generation_id: int = 0) -> None:
        self._member_file.write_text(self._ensure_consumer()._coordinator.member_id)
        await super().on_partitions_assigned(assigned, generation_id)

    async def _fetch_records(
        self,
        consumer: AIOKafkaConsumer,
        active_partitions: set[TP],
        timeout: float | None = None,
        max_records: int | None = None,
    ) -> Mapping[TP, list[Any]]:
        """Gives one `Batch` for each partition, since Faust spends 100 µs on every message."""
        feed = cast(App, self.app).feed
        if self._trickling:
            await asyncio.sleep(_TRICKLE_PAUSE_S)
        self._was_reassigned(consumer)
        wanted = feed.wanted & self.assignment()
        for source in wanted.intersection(feed.seeks):
            self._positions[source] = feed.seeks.pop(source)
            self.seek(TopicPartition(*source), self._positions[source])
        wanted.intersection_update(self._positions)
        if not wanted:  # which aiokafka would take to mean all
            await asyncio.sleep(_TRICKLE_PAUSE_S)
            return {}
        fetched = await super()._fetch_records(consumer, wanted, _FETCH_WAIT_MS / 1000)
        if self._was_reassigned(consumer):
            return {}
        batches = {}
        size = 0
        for (topic, number), records in fetched.items():
            source = TP(topic, number)
            batches[source] = [Batch(source, self._positions[source], records)]
            self._positions[source] = records[-1].offset + 1
            size += sum(record.serialized_value_size for record in records)
        self._trickling = 0 < size < _TRICKLE_BYTES
        return batches

    def _was_reassigned(self, consumer: AIOKafkaConsumer) -> bool:
        """If so, aiokafka has gone back to the group's offsets, and nothing is read until the owners seek."""
        assignment = consumer._subscription.subscription.assignment
        if assignment is self._positions_of:
            return False
        self._positions_of, self._positions = assignment, {}
        return True

    async def rejoin(self) -> None:
        self._ensure_consumer()._coordinator.request_rejoin()

    async def leave(self) -> None:
        await self._ensure_consumer()._coordinator.close()

    async def _dismiss(self, member_id: str) -> None:
        coordinator = self._ensure_consumer()._coordinator
        with suppress(KafkaError):  # its session ends by itself then
            await coordinator.ensure_coordinator_known()
            # Not on the coordinator's own connection, where it would wait behind the request to join.
            request = LeaveGroupRequest(coordinator.group_id, member_id)
            await coordinator._client.send(coordinator.coordinator_id, request)

    async def _commit(self, offsets: Mapping[TP, int]) -> bool:
        """Group offsets only serve lag tools, so a failure does no harm."""
        with suppress(KafkaError):
            await self._ensure_consumer().commit({TopicPartition(*source): at for source, at in offsets.items()})
            return True
        return False


class _Consumer(driver.Consumer):
    def _new_consumer_thread(self) -> _ConsumerThread:
        return _ConsumerThread(self, loop=self.loop, beacon=self.beacon)

    def _to_message(self, tp: TP, record: Any) -> ConsumerMessage:
        # Offset 0 throughout, or Faust would drop what is read again after a seek.
        generation = self.app.consumer_generation_id
        return ConsumerMessage(*tp, 0, 0.0, 0, None, None, record, None, 0, 0, tp, generation_id=generation)

    def on_buffer_full(self, tp: TP) -> None:
        """Faust would pause the partition and sleep for a second. The feed does the holding back."""

    async def perform_seek(self) -> None:
        """Positions come from checkpoints, never from the group."""

    async def verify_all_partitions_active(self) -> None:
        """Faust would take the lack of acknowledgements for a hang."""


class _Transport(driver.Transport):
    Consumer = _Consumer


class BatchSchema(faust.Schema[None, Batch]):
    def loads_value(self, app: Any, message: Message, **_: Any) -> Batch:
        return cast(Batch, message.value)


class _Tables(TableManager):
    """Lets messages flow at once. The worker restores each partition by itself, while the others run."""

    async def on_start(self) -> None:
        await self._update_channels()

    def on_partitions_revoked(self, revoked: set[TP]) -> None:
        pass

    async def on_rebalance(
        self, assigned: set[TP], revoked: set[TP], newly_assigned: set[TP], generation_id: int = 0
    ) -> None:
        app = cast(App, self.app)
        app.consumer.resume_partitions(assigned)
        app.flow_control.resume()
        app.consumer.resume_flow()
        await app._fetcher.maybe_start()


class Store(rocksdb.Store):
    """One RocksDB for each partition, opened and closed by the worker."""

    def open(self, partition: int) -> Rdict:
        return cast(Rdict, self._db_for_partition(partition))

    def close(self, partition: int) -> None:
        self._dbs.pop(partition).close()

    def _open_for_partition(self, partition: int) -> Rdict:
        return open_database(self.partition_path(partition))


class _Table(faust.Table[bytes, bytes]):
    def _new_store(self) -> Store:
        return Store("rocksdb://", self.app, self, table_name=self.name, loop=self.loop)


class _BootStrategy(BootStrategy):
    enable_kafka_producer = False
    enable_web = False


class App(faust.App):
    BootStrategy = _BootStrategy

    def __init__(self, group: str, feed: Feed, partitions: int, data_dir: Path, **settings: Any) -> None:
        self.feed = feed
        self._partitions = partitions
        super().__init__(
            group, datadir=data_dir, tabledir=data_dir / "state", Table=_Table, TableManager=_Tables, **settings
        )

    @cached_property
    def assignor(self) -> Assignor:
        return Assignor(self, self.feed, self._partitions)

    async def publish_offsets(self, offsets: Mapping[TP, int]) -> bool:
        return await cast(_Consumer, self.consumer)._commit(offsets)

    async def rebalance(self) -> None:
        thread = cast(_ConsumerThread, cast(_Consumer, self.consumer)._thread)
        await thread.call_thread(thread.rejoin)

    async def leave_group(self) -> None:
        """Which spares the others the session timeout."""
        thread = cast(_ConsumerThread, cast(_Consumer, self.consumer)._thread)
        await thread.call_thread(thread.leave)

    def on_rebalance_return(self) -> None:
        super().on_rebalance_return()
        self.on_rebalance_end()  # which Faust's recovery would call

    def _new_transport(self) -> _Transport:
        return _Transport(self.conf.broker_consumer, self)

    def _create_directories(self) -> None:
        self.conf.tabledir.mkdir(parents=True, exist_ok=True)
