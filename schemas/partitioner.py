"""Which partition a key lives on. The gateway and the workers must agree on this."""

import msgspec
from confluent_kafka import murmur2


def key_bytes(value: object) -> bytes:
    """A key as Kafka sees it: text as UTF-8, anything else as JSON, with 1.0 the same key as 1."""
    if type(value) is str:
        return value.encode()
    if type(value) is float and value.is_integer():
        value = int(value)
    return msgspec.json.encode(value)


def partition_of(key: bytes, partitions: int) -> int:
    """The partition that Kafka's Java producer would choose."""
    return murmur2(key, partitions)


def home_partition(app: str, partitions: int) -> int:
    """Where an app's keyless streams live. They share it, so that they keep their order among each other."""
    return partition_of(app.encode(), partitions)
