"""Every metric of the gateway. Its port is public, so no label names an app or holds what a caller chooses."""

from prometheus_client import Counter, Gauge, Histogram

from schemas.metrics.kinds import PRICE_BUCKETS, registry_of

REGISTRY = registry_of("gateway")

REQUEST_SECONDS = Histogram(
    "headrace_http_request_seconds",
    "Time to answer a request, by route pattern and status",
    ["route", "status"],
    buckets=(0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5),
    registry=REGISTRY,
)
EVENTS_ACCEPTED = Counter("headrace_events_accepted", "Events that Kafka confirmed, with repeats", registry=REGISTRY)
EVENTS_REJECTED = Counter("headrace_events_rejected", "Events refused at the door", registry=REGISTRY)
NORIKRA_BAD_VALUES = Counter("headrace_norikra_bad_values", "Values not of their declared type", registry=REGISTRY)
ENVELOPES = Counter("headrace_envelopes", "Records sent to the events topic", registry=REGISTRY)
BUFFER_BYTES = Gauge("headrace_buffer_bytes", "Request bodies held in memory", registry=REGISTRY)
RESULT_READERS = Gauge("headrace_result_readers", "Result pages and event streams being served", registry=REGISTRY)
KAFKA_UP = Gauge("headrace_kafka_up", "1 unless the last attempt to reach Kafka failed", registry=REGISTRY)
CATALOG_VERSION = Gauge("headrace_catalog_version", "Catalog changes that this gateway has seen", registry=REGISTRY)
PARTITIONS = Gauge("headrace_partitions", "Partitions of the installation", registry=REGISTRY)

EVENTS_UNSCORED = Counter("headrace_events_unscored", "Stored events whose scores were not read", registry=REGISTRY)
BIDS = Counter("headrace_bids", "Bid requests: priced, empty or degraded", ["outcome"], registry=REGISTRY)
BIDS_DEGRADED = Counter("headrace_bids_degraded", "Degraded bid requests, by cause", ["cause"], registry=REGISTRY)
BIDS_WITHDRAWN = Counter("headrace_bids_withdrawn", "Priced replies logged too late to be sent", registry=REGISTRY)
BID_SECONDS = Histogram(
    "headrace_bid_seconds",
    "From a bid request's arrival to its prices",
    buckets=(0.001, 0.0025, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1, 0.15, 0.25, 1),
    registry=REGISTRY,
)
BID_PRICES = Histogram("headrace_bid_price", "Prices sent, per thousand", buckets=PRICE_BUCKETS, registry=REGISTRY)
