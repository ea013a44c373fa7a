"""What an installation shows to outsiders: its output topics, its tables over HTTP, and the archive's files."""

import json
from collections import defaultdict
from contextlib import closing
from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, Consumer, KafkaError, TopicPartition

from tests.chaos.reference import QUERIES

_READ_SECONDS = 60


@dataclass
class Evidence:
    """Records are (time, key, value), by partition and offset."""

    results: dict  # by query
    entity_records: list
    scores: list
    rejected: list
    entities: dict
    stored_events: list
    profiles: dict
    archive: dict  # by stream: events


def committed_reader(bootstrap, topics, partitions):
    settings = {"group.id": "checker", "enable.auto.commit": False, "enable.partition.eof": True, "log_level": 0}
    reader = Consumer(settings | {"bootstrap.servers": bootstrap, "isolation.level": "read_committed"})
    reader.assign([TopicPartition(topic, number, OFFSET_BEGINNING) for topic in topics for number in range(partitions)])
    return reader


def gather(bootstrap, prefix, partitions, api, archive, ledger):
    results = {name: f"{prefix}.default.results.{name}" for name in [*QUERIES, *ledger.passing]}
    others = [f"{prefix}.default.{name}" for name in ("entities", "scores", "rejected")]
    records = _read(bootstrap, [*results.values(), *others], partitions)

    def get(path):
        return api.call("GET", path)[0].json()

    users = {event["user_id"] for _, event in ledger.events["activity"]}
    return Evidence(
        {name: records[topic] for name, topic in results.items()},
        *(records[topic] for topic in others),
        entities={each["entityId"]: each["properties"] for each in get("/v1/entities/user")["entities"]},
        stored_events=get("/events.json?limit=-1"),
        profiles={user: get(f"/profile?appid=default&userid={user}") for user in users},
        archive=_archived(archive),
    )


def _read(bootstrap, topics, partitions):
    messages = []
    unfinished = {(topic, number) for topic in topics for number in range(partitions)}
    with closing(committed_reader(bootstrap, topics, partitions)) as reader:
        while unfinished:
            message = reader.poll(_READ_SECONDS)
            assert message is not None, f"{unfinished} could not be read"
            if not message.error():
                messages.append(message)
            elif message.error().code() == KafkaError._PARTITION_EOF:
                unfinished.discard((message.topic(), message.partition()))
    records = defaultdict(list)
    for message in sorted(messages, key=lambda message: (message.partition(), message.offset())):
        records[message.topic()].append((message.timestamp()[1], message.key(), json.loads(message.value() or "null")))
    return records


def _archived(archive):
    events = defaultdict(list)
    for path in archive.glob("default/*/*/*/*.txt"):
        *whole_lines, _ = path.read_text().split("\n")
        for line in map(json.loads, whole_lines):
            events[line["stream"]].append(line["event"])
    return events
