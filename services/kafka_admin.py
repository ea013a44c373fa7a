"""Creates Headrace's topics, and verifies those that exist. Everything here blocks."""

import re
from collections.abc import Iterable

from schemas.cluster import Cluster
from schemas.errors import Refusal
from schemas.installation import Installation
from schemas.limits import MAX_PARTITIONS, MIB, NAME_PATTERN
from schemas.topics import Topics
from services.installation import read_installation, record_installation, require_complete
from services.topic_admin import WAY_FORWARD, Admin, Settings, administer, needing, require_count

DEFAULT_PARTITIONS = 8

_START_TIMEOUT_S = 15.0
_REQUEST_TIMEOUT_S = 5.0
_HOUR_MS = 3600 * 1000
# Kafka deletes only whole segments, which by default take a week or a gigabyte to close.
_WEEK = {"retention.ms": str(7 * 24 * _HOUR_MS), "segment.ms": str(12 * _HOUR_MS)}
_SMALL_SEGMENTS = {"segment.bytes": str(128 * MIB)}
_EVENTS = Settings({"cleanup.policy": "delete", "message.timestamp.type": "LogAppendTime"}, _WEEK)
_SHUFFLE = Settings({"cleanup.policy": "delete"}, _WEEK | _SMALL_SEGMENTS)
_CHANGELOG = Settings(
    {"cleanup.policy": "compact"},
    {
        "retention.ms": "-1",
        "delete.retention.ms": str(24 * _HOUR_MS),
        # Tombstones are too small to set off a compaction, so a deleted query's state would stay.
        "max.compaction.lag.ms": str(24 * _HOUR_MS),
        # Kafka compacts only closed segments.
        **_SMALL_SEGMENTS,
        "segment.ms": str(_HOUR_MS),
    },
)
_CATALOG = Settings({"cleanup.policy": "delete", "retention.ms": "-1", "retention.bytes": "-1"})
_INSTALLATION = Settings({**_CATALOG.required, "message.timestamp.type": "LogAppendTime"})
# A gateway must read its own claim, and all before it, as they were written.
_CURSORS = Settings(
    {"cleanup.policy": "compact"}, {"min.compaction.lag.ms": str(_HOUR_MS), "segment.ms": str(_HOUR_MS)}
)
# It has to outlast the records of the `rejected` topics.
_RESENDS = Settings({"cleanup.policy": "delete"}, {"retention.ms": str(30 * 24 * _HOUR_MS)})
_OUTPUT = Settings({"message.timestamp.type": "CreateTime"}, {"cleanup.policy": "delete", **_WEEK})
# Its policy includes "delete" for a moment while it is emptied, so that is not required, and no retention applies.
_ENTITIES = Settings(
    {"retention.ms": "-1", "retention.bytes": "-1"},
    {"cleanup.policy": "compact", "max.compaction.lag.ms": str(7 * 24 * _HOUR_MS), **_SMALL_SEGMENTS},
)


def ensure_topics(cluster: Cluster, partitions: int | None) -> int:
    """Make the installation's own topics ready, and give their partition count. Processes may race here.

    None accepts the count that exists. Raises `Refusal` for a topic that is set up wrongly, and `Unavailable`.
    """
    if partitions is not None and not 1 <= partitions <= MAX_PARTITIONS:
        raise Refusal(f"the partition count must be from 1 to {MAX_PARTITIONS}, not {partitions}")
    topics = cluster.topics
    with administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({topics.installation: _INSTALLATION}, 1)
        with needing("Read", topics.installation):
            installation = read_installation(cluster)
        installation = installation or _found(cluster, admin, partitions)
        require_complete(cluster, installation)
        if partitions not in (None, installation.partitions):
            raise Refusal(
                f"the installation {topics.prefix} has {installation.partitions} partitions, but {partitions} are "
                f"expected. Leave --partitions out, or {WAY_FORWARD}"
            )
        _ensure_own(admin, topics, installation.partitions)
    return installation.partitions


def _found(cluster: Cluster, admin: Admin, partitions: int | None) -> Installation:
    topics = cluster.topics
    # Whoever creates the events topic decides the count for all.
    admin.create({topics.events: _EVENTS}, partitions or DEFAULT_PARTITIONS)
    found = admin.partition_count(topics.events)
    if found > MAX_PARTITIONS:
        raise Refusal(f"topic {topics.events} has {found} partitions; the limit is {MAX_PARTITIONS}")
    _ensure_own(admin, topics, partitions or found)
    with needing("Write", topics.installation):
        record_installation(cluster, founded := Installation(found, "founded"))
    return read_installation(cluster) or founded  # a rebuild may have come first


def _ensure_own(admin: Admin, topics: Topics, partitions: int) -> None:
    admin.ensure(dict(zip(topics.partitioned, (_EVENTS, _SHUFFLE, _CHANGELOG), strict=True)), partitions)
    admin.ensure({topics.catalog: _CATALOG}, 1)
    counts = admin.partition_counts()
    for name in (topics.cursors, topics.resends):  # which a gateway makes when it needs them
        require_count(name, counts.get(name, 1), 1)


def ensure_installation_topic(cluster: Cluster) -> None:
    with administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.installation: _INSTALLATION}, 1)


def remake_own_topics(cluster: Cluster, partitions: int, doomed: list[str]) -> None:
    """For a rebuild, which first deletes what an earlier attempt has left."""
    with administer(cluster, _START_TIMEOUT_S) as admin:
        admin.delete(doomed)
        _ensure_own(admin, cluster.topics, partitions)


def existing_topics(cluster: Cluster) -> dict[str, int]:
    """With their partition counts."""
    with administer(cluster, _START_TIMEOUT_S) as admin:
        return admin.partition_counts()


def ensure_app_topics(cluster: Cluster, partitions: int, app: str, queries: Iterable[str]) -> None:
    """Make ready the app's `rejected` topic and the result topics of these queries."""
    names = [cluster.topics.rejected(app), *(cluster.topics.results(app, query) for query in queries)]
    with administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure(dict.fromkeys(names, _OUTPUT), partitions)


def ensure_cursors_topic(cluster: Cluster) -> None:
    with administer(cluster, _START_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.cursors: _CURSORS}, 1)


def ensure_rejected_topics(cluster: Cluster, partitions: int, app: str) -> None:
    with administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.rejected(app): _OUTPUT}, partitions)
        admin.ensure({cluster.topics.resends: _RESENDS}, 1)


def ensure_entities_topic(cluster: Cluster, partitions: int, app: str) -> None:
    with administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure({cluster.topics.entities(app): _ENTITIES, cluster.topics.rejected(app): _OUTPUT}, partitions)


def ensure_scores_topic(cluster: Cluster, partitions: int, app: str) -> None:
    with administer(cluster, _REQUEST_TIMEOUT_S) as admin:
        admin.ensure(dict.fromkeys([cluster.topics.scores(app), cluster.topics.rejected(app)], _OUTPUT), partitions)


def empty_app_topics(cluster: Cluster, app: str) -> None:
    """The topics stay, because a worker's producer does not survive the deletion of one that it has written to."""
    topics = cluster.topics
    is_results = re.compile(re.escape(topics.results(app, "")) + NAME_PATTERN).fullmatch
    with administer(cluster, _START_TIMEOUT_S) as admin:
        for name, partitions in admin.partition_counts().items():
            if name == topics.entities(app):
                admin.set_policy(name, "compact,delete")  # Kafka deletes no records of a topic that is only compacted
                try:
                    admin.empty(name, partitions)
                finally:
                    admin.set_policy(name, "compact")
            elif name in (topics.rejected(app), topics.scores(app)) or is_results(name):
                admin.empty(name, partitions)
