"""Prints a query's results as JSON lines, with a stock Kafka client and nothing of Headrace's.

python examples/consumer.py headrace.default.results.missing_once
"""

import argparse
import json
from contextlib import closing, suppress

from confluent_kafka import Consumer, KafkaException, Message


def result_of(record: Message) -> dict:
    headers, key = dict(record.headers()), record.key()
    return {
        "at": int(headers.get("headrace.at", record.timestamp()[1])),  # only rows on event time have the header
        "key": None if key is None else key.decode(),
        "leaving": headers["headrace.row"] == b"leaving",
        "row": json.loads(record.value()),
    }


def follow(kafka: str, topic: str, group: str) -> None:
    settings = {
        "bootstrap.servers": kafka,
        "group.id": group,
        "isolation.level": "read_committed",  # or the rows of aborted transactions would show too
        "auto.offset.reset": "earliest",
        "enable.auto.offset.store": False,  # a row counts as read only once it is handled
    }
    with closing(Consumer(settings)) as consumer:
        consumer.subscribe([topic])
        while True:
            if (record := consumer.poll(0.5)) is None:
                continue
            if record.error():
                raise KafkaException(record.error())
            print(json.dumps(result_of(record)), flush=True)
            consumer.store_offsets(record)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Print a query's results until Ctrl-C.")
    parser.add_argument("topic")
    parser.add_argument("--kafka", default="127.0.0.1:9092")
    parser.add_argument("--group", default="example-consumer", help="a group goes on where it left off")
    with suppress(KeyboardInterrupt):
        follow(**vars(parser.parse_args()))
