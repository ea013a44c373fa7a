"""Claims on real Kafka, with the answer to some of them lost."""

import asyncio
import random

import pytest
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from ingest.norikra.ledger import Ledger
from ingest.producer import AsyncProducer
from schemas.cluster import Cluster
from schemas.errors import Unavailable
from services.kafka_admin import ensure_cursors_topic, ensure_topics


class LosingProducer(AsyncProducer):
    losing = False

    def send(self, *record):
        delivery = super().send(*record)
        if self.losing:
            self.losing = False
            raise Unavailable("stored, but never confirmed")
        return delivery


def compacted(cluster):
    consumer = Consumer(cluster.client_config() | {"group.id": "test", "enable.partition.eof": True})
    consumer.assign([TopicPartition(cluster.topics.cursors, 0, OFFSET_BEGINNING)])
    latest = {}
    while not (message := consumer.poll(20)).error():
        latest[message.key()] = message
    consumer.close()
    return sorted((each for each in latest.values() if each.value()), key=lambda each: each.offset())


def test_each_offset_goes_to_one_claim_and_compaction_keeps_the_positions(kafka, topics):
    cluster, draw, given = Cluster(kafka, topics), random.Random(5), []
    ensure_topics(cluster, 1)
    ensure_cursors_topic(cluster)

    async def poll(name):
        async with LosingProducer(cluster) as producer, Ledger(cluster, producer) as ledger:
            await producer.connect(topics.cursors)
            for turn in range(40):
                token = f"{name}{turn}".encode()
                wanted = {query: [turn + draw.randrange(4) for _ in range(2)] for query in draw.sample("xyz", 2)}
                if turn % 7 == 3:
                    producer.losing = True
                    with pytest.raises(Unavailable):
                        await ledger.claim(token, wanted)
                before = await ledger.claim(token, wanted)
                for query, ends in wanted.items():
                    for partition, start in enumerate(before.get(query, [0, 0])):
                        given.extend((query, partition, offset) for offset in range(start, ends[partition]))

    async def run():
        await asyncio.gather(poll("a"), poll("b"))
        async with AsyncProducer(cluster) as producer, Ledger(cluster, producer) as ledger:
            after_compaction, kept = Ledger(cluster, producer), compacted(cluster)
            for message in kept:
                after_compaction._read(message)
            assert after_compaction.positions == ledger.positions and len(kept) < 20
            return ledger.positions

    positions = asyncio.run(run())
    assert sorted(given) == [(q, p, offset) for q in "xyz" for p in range(2) for offset in range(positions[q][p])]
