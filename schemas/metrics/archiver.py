"""The archiver's Prometheus metrics."""

from prometheus_client import Counter, Gauge

from schemas.metrics.kinds import registry_of

REGISTRY = registry_of("archiver")

LAG = Gauge("headrace_archiver_lag_records", "Input records not yet archived.", ["partition"], registry=REGISTRY)
EVENTS = Counter("headrace_archiver_events", "Events archived.", registry=REGISTRY)
REPEATS = Counter("headrace_archiver_repeated_slices", "Slices dropped as clients' retries.", registry=REGISTRY)
ERASURES = Counter("headrace_archiver_erasures", "Erasures carried out, each on one partition.", registry=REGISTRY)
FAILURES = Counter("headrace_archiver_failures", "Failed attempts to use the archive or Kafka.", registry=REGISTRY)
UNREADABLE = Counter(
    "headrace_archiver_unreadable", "Input records and slices skipped as malformed.", registry=REGISTRY
)
EXPIRED = Counter(
    "headrace_archiver_expired_records", "Input records that Kafka deleted before they were read.", registry=REGISTRY
)
