"""The worker's Prometheus metrics."""

from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

REGISTRY = CollectorRegistry()
ProcessCollector(registry=REGISTRY)

EVENTS = Counter("headrace_worker_events", "Events that queries have read.", registry=REGISTRY)
ROWS = Counter("headrace_worker_result_rows", "Result rows committed.", registry=REGISTRY)
REJECTED = Counter("headrace_worker_rejected", "Records committed to `rejected` topics.", registry=REGISTRY)
EXPIRED = Counter(
    "headrace_worker_expired_records", "Input records that Kafka deleted before they were read.", registry=REGISTRY
)
COMMIT_SECONDS = Histogram("headrace_worker_commit_seconds", "A transaction and its disk write.", registry=REGISTRY)
PARTITIONS = Gauge("headrace_worker_partitions", "Partitions of this worker.", ["state"], registry=REGISTRY)
CHANGELOG_LAG = Gauge(
    "headrace_worker_changelog_lag",
    "Offsets of the changelog that a restoring owner or a standby has yet to read.",
    ["partition", "role"],
    registry=REGISTRY,
)
RESTORED = Counter("headrace_worker_restored_records", "Changelog records written to the disk.", registry=REGISTRY)
BIDS = Counter("headrace_worker_bids", "Bid requests that were scored.", registry=REGISTRY)
SCORES = Counter("headrace_worker_scores", "Records committed to `scores` topics.", registry=REGISTRY)
MODEL_FAILURES = Counter("headrace_worker_model_failures", "Scores left out since a model failed.", registry=REGISTRY)
SUSPENSIONS = Counter(
    "headrace_worker_suspensions", "Queries that this worker has had suspended.", ["cause"], registry=REGISTRY
)
