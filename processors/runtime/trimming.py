"""Deletes the parcels that their receivers have committed, since nothing reads them again."""

import asyncio
import logging
from collections.abc import Callable, Mapping

from confluent_kafka import KafkaException, TopicPartition
from faust.types import TP

from schemas.cluster import Cluster

log = logging.getLogger(__name__)

TRIM_EVERY_S = 300.0


async def trim_shuffle(cluster: Cluster, committed: Callable[[], Mapping[TP, int]]) -> None:
    admin, topic = cluster.admin(log), cluster.topics.shuffle
    while True:
        await asyncio.sleep(TRIM_EVERY_S)
        admin.poll(0)  # errors and log lines queue up until they are polled
        if ends := [TopicPartition(*source, at) for source, at in committed().items() if source.topic == topic and at]:
            try:
                await asyncio.gather(*map(asyncio.wrap_future, admin.delete_records(ends).values()))
            except KafkaException as error:
                log.warning("%s was not trimmed, so only its retention bounds it: %s", topic, error.args[0].str())
