"""Carries the workers' reports and shares through Kafka's group protocol."""

from collections.abc import Iterable, Mapping

import msgspec
from aiokafka.cluster import ClusterMetadata
from aiokafka.coordinator.protocol import ConsumerProtocolMemberAssignment, ConsumerProtocolMemberMetadata
from faust.assignor.partition_assignor import PartitionAssignor
from faust.types import AppT

from processors.runtime.assignment import Report, Share, assign
from processors.runtime.feed import Feed
from schemas.wire import pack, unpack

_PROTOCOL_VERSION = 0  # of Kafka's consumer protocol, which the broker and its tools read
_REPORT = msgspec.msgpack.Decoder(Report)
_SHARE = msgspec.msgpack.Decoder(Share)


class Assignor(PartitionAssignor):
    """The group hands out only the input topics. Each worker reads the changelog by itself."""

    name = "headrace"

    def __init__(self, app: AppT, feed: Feed, partitions: int) -> None:
        super().__init__(app)
        self._feed = feed
        self._partitions = partitions

    def metadata(self, topics: Iterable[str]) -> ConsumerProtocolMemberMetadata:
        return ConsumerProtocolMemberMetadata(_PROTOCOL_VERSION, sorted(topics), pack(self._feed.report))

    def assign(
        self, cluster: ClusterMetadata, member_metadata: Mapping[str, ConsumerProtocolMemberMetadata]
    ) -> dict[str, ConsumerProtocolMemberAssignment]:
        reports = {member: unpack(metadata.user_data, _REPORT) for member, metadata in member_metadata.items()}
        assignments = {}
        for member, share in assign(self._partitions, reports).items():
            inputs = set(member_metadata[member].subscription) - self.app.tables.changelog_topics
            sources = [(topic, sorted(share.owned)) for topic in sorted(inputs)]
            assignments[member] = ConsumerProtocolMemberAssignment(_PROTOCOL_VERSION, sources, pack(share))
        return assignments

    def on_assignment(self, assignment: ConsumerProtocolMemberAssignment) -> None:
        self._feed.share = unpack(assignment.user_data, _SHARE)
