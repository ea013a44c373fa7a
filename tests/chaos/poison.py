"""Records that no part of Headrace writes, for its internal topics."""

import msgspec
from confluent_kafka import Producer

from tests.chaos.roles import PARTITIONS

TOPICS = {"events": PARTITIONS, "shuffle": PARTITIONS, "changelog": PARTITIONS, "catalog": 1, "cursors": 1}


def _framed(value):
    return b"\x01" + msgspec.msgpack.encode(value)


_VALUES = (
    None,
    b"",
    b"hello",
    b'{"id": 1}',
    b"\x01",
    b"\x01\x92\x02\xa2\xff\xfe",  # text that is not UTF-8
    b"\x01\x93\x01\x90" + b"\x91" * 100_000,  # nested too deeply
    _framed([0, [["default", "Order"]]]),  # an envelope that lacks fields
    _framed([1, [[99, 99], [-1, -1]]]),  # a tick for stages that do not exist
    _framed([1, 999, 0, 0, 0, []]),  # a parcel from a partition that does not exist
    _framed([1 << 40, 0, 0, 0, 0, []]),  # and one for such a stage
)
_KEYS = (b"checkpoint", b"~mark", b"poison", *(bytes([letter]) * 12 for letter in b"eEiprRsS"))


def poison(bootstrap, prefix, topic, draw):
    failures = []
    compression = draw.choice(["none", "gzip", "snappy", "lz4", "zstd"])
    producer = Producer({"bootstrap.servers": bootstrap, "compression.type": compression, "log_level": 0})
    for value in (*_VALUES, b"\xff" + draw.randbytes(200)):
        partition, key = draw.randrange(TOPICS[topic]), draw.choice(_KEYS)
        producer.produce(f"{prefix}.{topic}", value, key, partition, lambda error, _: failures.append(error))
    assert not producer.flush(120) and not any(failures), f"the poison was not delivered: {failures}"
