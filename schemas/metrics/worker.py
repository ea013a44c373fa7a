"""The worker's Prometheus metrics."""

from prometheus_client import Counter, Gauge, Histogram

from schemas.metrics.kinds import PRICE_BUCKETS, Distributions, OpenSeries, Series, registry_of

REGISTRY = registry_of("worker")

EVENTS = Counter("headrace_worker_events", "Events that queries have read.", registry=REGISTRY)
ROWS = Counter("headrace_worker_result_rows", "Result rows committed.", registry=REGISTRY)
REJECTED = Counter("headrace_worker_rejected", "Records committed to `rejected` topics.", registry=REGISTRY)
EXPIRED = Counter(
    "headrace_worker_expired_records", "Input records that Kafka deleted before they were read.", registry=REGISTRY
)
COMMIT_SECONDS = Histogram("headrace_worker_commit_seconds", "A transaction and its disk write.", registry=REGISTRY)
END_TO_END_SECONDS = Histogram(
    "headrace_worker_end_to_end_seconds",
    "From Kafka storing an event to the commit of its result, for each commit's oldest result.",
    buckets=(0.025, 0.05, 0.1, 0.15, 0.25, 0.5, 1, 2.5, 5, 15, 60, 300, 1800),
    registry=REGISTRY,
)
PARTITIONS = Gauge("headrace_worker_partitions", "Partitions of this worker.", ["state"], registry=REGISTRY)
CHANGELOG_LAG = Gauge(
    "headrace_worker_changelog_lag",
    "Offsets of the changelog that a restoring owner or a standby has yet to read.",
    ["partition", "role"],
    registry=REGISTRY,
)
RESTORE_SECONDS = Histogram(
    "headrace_worker_restore_seconds",
    "From being given a partition to serving it.",
    buckets=(0.5, 1, 2.5, 5, 15, 60, 300, 1800),
    registry=REGISTRY,
)
RESTORED = Counter("headrace_worker_restored_records", "Changelog records written to the disk.", registry=REGISTRY)
BIDS = Counter("headrace_worker_bids", "Bid requests that were scored.", registry=REGISTRY)
SCORES = Counter("headrace_worker_scores", "Records committed to `scores` topics.", registry=REGISTRY)
MODEL_FAILURES = Counter("headrace_worker_model_failures", "Scores left out since a model failed.", registry=REGISTRY)
SUSPENSIONS = Counter(
    "headrace_worker_suspensions", "Queries that this worker has had suspended.", ["cause"], registry=REGISTRY
)

_PARTITION = ["partition"]
LAG_RECORDS = Series("gauge", "headrace_worker_lag_records", "Input records not committed.", _PARTITION, REGISTRY)
LAG_EVENTS = Series("gauge", "headrace_worker_lag_events", "Their events, estimated.", _PARTITION, REGISTRY)
LAG_SECONDS = Series("gauge", "headrace_worker_lag_seconds", "The age of the oldest of them.", _PARTITION, REGISTRY)

_QUERY = ["app", "query"]
QUERY_ROWS = Series("counter", "headrace_query_rows", "Result rows committed.", _QUERY, REGISTRY)
QUERY_REJECTED = Series("counter", "headrace_query_rejected", "Events that the query failed on.", _QUERY, REGISTRY)
QUERY_CPU_SECONDS = Series("counter", "headrace_query_cpu_seconds", "CPU time of its operators.", _QUERY, REGISTRY)
QUERY_STATE_BYTES = Series("gauge", "headrace_query_state_bytes", "Its state on this worker.", _QUERY, REGISTRY)
QUERY_SUSPENDED = Series("gauge", "headrace_query_suspended", "1 while it is suspended.", _QUERY, REGISTRY)
QUERY_VALUES = OpenSeries("gauge", "headrace_query_value", "From a group's latest row.", [*_QUERY, "column"], REGISTRY)
GAUGE_SERIES = Series("gauge", "headrace_query_gauge_series", "Series of its values.", _QUERY, REGISTRY)
GAUGE_MAX_SERIES = Series("gauge", "headrace_query_gauge_max_series", "The cap on them.", _QUERY, REGISTRY)
GAUGE_DROPPED_ROWS = Series("counter", "headrace_query_gauge_dropped_rows", "Rows past the cap.", _QUERY, REGISTRY)

_MODEL = ["app", "model"]
_SCORE_BUCKETS = (0.001, 0.003, 0.01, 0.03, 0.1, 0.25, 0.5, 0.75, 0.9, 1)
MODEL_SCORES = Distributions("headrace_model_score", "Of events and impressions.", _MODEL, _SCORE_BUCKETS, REGISTRY)
MODEL_PRICES = Distributions("headrace_model_price", "Per thousand, as computed.", _MODEL, PRICE_BUCKETS, REGISTRY)
FAILURES_BY_MODEL = Series("counter", "headrace_model_failures", "Scores left out.", _MODEL, REGISTRY)
