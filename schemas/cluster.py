"""Where an installation's Kafka is."""

from dataclasses import dataclass
from typing import Any

from schemas.limits import MAX_RECORD_BYTES
from schemas.topics import Topics


@dataclass(frozen=True)
class Cluster:
    bootstrap: str
    topics: Topics

    def client_config(self) -> dict[str, Any]:
        """What every confluent-kafka client starts from."""
        return {
            "bootstrap.servers": self.bootstrap,
            # A topic that the broker made up would have the wrong partition count, clock and retention.
            "allow.auto.create.topics": False,
            "message.max.bytes": MAX_RECORD_BYTES,
            "reconnect.backoff.max.ms": 1000,
        }
