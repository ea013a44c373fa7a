"""The harness's side of Kafka: loading input, watching progress and reading results."""

import time
from contextlib import closing, contextmanager

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    ConsumerGroupState,
    ConsumerGroupTopicPartitions,
    IsolationLevel,
    KafkaError,
    KafkaException,
    Producer,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, AlterConfigOpType, ConfigEntry, ConfigResource, NewTopic, OffsetSpec

from services.local_kafka import LocalKafka
from tests.bench.report import BenchmarkFailure
from tests.bench.traffic import PARTITIONS
from tests.support import free_port

_SETTINGS = {
    # Driven times lie ahead of the wall clock.
    "log.message.timestamp.after.max.ms": str(30 * 24 * 3600 * 1000),
    # Disk is given back soon after a topic is trimmed or deleted.
    "log.retention.check.interval.ms": "10000",
    "log.segment.delete.delay.ms": "1000",
    "log.cleaner.backoff.ms": "2000",
    "log.segment.bytes": str(64 << 20),
}


@contextmanager
def local_broker(folder):
    with LocalKafka(folder, free_port(), _SETTINGS) as kafka:
        yield Broker(kafka.bootstrap, kafka.pid, folder)


class Broker:
    def __init__(self, bootstrap, pid, folder, partitions=PARTITIONS):
        self.partitions = partitions
        self.bootstrap = bootstrap
        self.pid = pid
        self._folder = folder
        self._client = {"bootstrap.servers": bootstrap, "log_level": 2}
        self._admin = AdminClient(self._client)

    def with_partitions(self, count):
        return Broker(self.bootstrap, self.pid, self._folder, count)

    def settings(self, topic):
        (entries,) = _results(self._admin.describe_configs([ConfigResource("topic", topic)])).values()
        return {name: entry.value for name, entry in entries.items()}

    def create(self, topics):
        _results(self._admin.create_topics([NewTopic(topic, self.partitions, 1) for topic in topics]))

    def configure(self, topic, setting, value):
        self.configure_all(topic, {setting: value})

    def configure_all(self, topic, settings):
        entries = [
            ConfigEntry(name, str(value), incremental_operation=AlterConfigOpType.SET)
            for name, value in settings.items()
        ]
        resource = ConfigResource("topic", topic, incremental_configs=entries)
        _results(self._admin.incremental_alter_configs([resource]))
        time.sleep(0.5)  # the broker applies a setting just after the controller has acknowledged it

    def folders(self, topic):
        return list(self._folder.glob(f"*/{topic}-[0-9]*"))

    def loader(self, topic, compression="none"):
        return Loader(self._client | {"compression.type": compression}, topic)

    def has_settled(self, group):
        stable = self._admin.list_consumer_groups(states={ConsumerGroupState.STABLE}).result().valid
        return any(listing.group_id == group for listing in stable)

    def shares(self, group):
        """How many partitions, of all topics, each member has. Empty during a rebalance."""
        if not self.has_settled(group):
            return []
        found = self._admin.describe_consumer_groups([group])[group].result()
        members = found.members if found.state == ConsumerGroupState.STABLE else []
        return [len(member.assignment.topic_partitions) for member in members]

    def committed(self, group, topic):
        """{partition: the next offset that the group has to process}"""
        request = ConsumerGroupTopicPartitions(group, self._partitions([topic]))
        (reply,) = _results(self._admin.list_consumer_group_offsets([request])).values()
        return {entry.partition: max(entry.offset, 0) for entry in reply.topic_partitions}

    def trim(self, topic, offsets):
        _results(self._admin.delete_records([TopicPartition(topic, *entry) for entry in offsets.items()]))

    def ends(self, topics, isolation=IsolationLevel.READ_COMMITTED):
        """{(topic, partition): end offset}"""
        return {where: found.offset for where, found in self._offsets(topics, OffsetSpec.latest(), isolation).items()}

    def latest_times(self, topics):
        """The greatest timestamp on each partition that has records."""
        found = self._offsets(topics, OffsetSpec.max_timestamp(), IsolationLevel.READ_UNCOMMITTED)
        return [entry.timestamp for entry in found.values() if entry.offset >= 0]

    def consumer(self, topic, start=OFFSET_BEGINNING, **settings):
        """Reads a topic's committed records from the start, unless told otherwise."""
        consumer = Consumer({**self._client, "group.id": "bench", "isolation.level": "read_committed", **settings})
        consumer.assign([TopicPartition(topic, number, start) for number in range(self.partitions)])
        return consumer

    def read(self, topic):
        """Yield (timestamp, value) of all that is committed."""
        return ((message.timestamp()[1], message.value()) for message in self.messages(topic))

    def messages(self, topic):
        settings = {"enable.partition.eof": True, "fetch.wait.max.ms": 10, "fetch.queue.backoff.ms": 10}
        with closing(self.consumer(topic, **settings)) as consumer:
            unfinished = set(range(self.partitions))
            deadline = time.monotonic() + 60
            while unfinished:
                for message in consumer.consume(10_000, 0.05):
                    deadline = time.monotonic() + 60
                    if message.error() is None:
                        yield message
                    elif message.error().code() == KafkaError._PARTITION_EOF:
                        unfinished.discard(message.partition())
                    else:
                        raise KafkaException(message.error())
                if time.monotonic() > deadline:
                    raise BenchmarkFailure(f"{topic} could not be read to its end")

    def _partitions(self, topics):
        return [TopicPartition(topic, number) for topic in topics for number in range(self.partitions)]

    def _offsets(self, topics, spec, isolation):
        replies = self._admin.list_offsets(dict.fromkeys(self._partitions(topics), spec), isolation_level=isolation)
        return {(where.topic, where.partition): found for where, found in _results(replies).items()}


class Loader:
    """Appends records with their own timestamps, and knows where they ended."""

    def __init__(self, client, topic):
        self.ends = {}
        self._topic = topic
        self._producer = Producer({**client, "enable.idempotence": True, "on_delivery": self._delivered})

    def load(self, records):
        """Takes (partition, time, key, value, headers), and returns once Kafka has them all."""
        for partition, at, key, value, headers in records:
            while True:
                try:
                    self._producer.produce(self._topic, value, key, partition, timestamp=at, headers=headers)
                    break
                except BufferError:
                    self._producer.poll(0.01)
        self._producer.flush()

    def _delivered(self, error, message):
        if error is not None:
            raise KafkaException(error)
        self.ends[message.partition()] = message.offset() + 1


def _results(futures):
    return {key: future.result() for key, future in futures.items()}
