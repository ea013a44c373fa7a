"""Learns at once whether Kafka lets this process in, where a client by itself would retry in silence."""

import logging
import time

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import AdminClient

from schemas.cluster import Cluster
from schemas.errors import Refusal, Unavailable

_log = logging.getLogger(__name__)

_FIRST_WAIT_S = 0.5


def logged_in(cluster: Cluster, timeout_s: float) -> AdminClient:
    """Raises `Refusal` for a wrong password or certificate, and `Unavailable`."""
    errors: list[KafkaError] = []
    # Failures are reported by the exception, in one line.
    client = cluster.admin(_log, {"log_level": 2, "error_cb": errors.append})
    deadline, wait_s = time.monotonic() + timeout_s, _FIRST_WAIT_S
    while (left_s := deadline - time.monotonic()) > 0:
        try:
            client.list_topics(cluster.topics.catalog, min(wait_s, left_s))
            return client
        except KafkaException:
            wait_s *= 1.5
        client.poll(0)
        for error in errors:
            if cause := _cause(error):
                raise Refusal(f"Kafka at {cluster.bootstrap} {cause}: {error.str()}")
    # A listener of another protocol just hangs up, as a proxy does while its broker restarts.
    details = [error.str() for error in errors if error.code() != KafkaError._ALL_BROKERS_DOWN]
    raise Unavailable(
        f"Kafka at {cluster.bootstrap} did not answer in {timeout_s:g} s. If it is running, check that its listener "
        f"speaks {cluster.security.protocol} (--kafka-protocol). {details[-1] if details else ''}".strip()
    )


def _cause(error: KafkaError) -> str | None:
    if error.code() == KafkaError._AUTHENTICATION and "Disconnected" not in error.str():
        return "refused the login; check --kafka-user, its password and --kafka-mechanism"
    if "certificate verify failed" in error.str():
        return "is not trusted; its certificate must come from --kafka-ca and name that host"
    if "SSL alert" in error.str() and "certificate" in error.str():
        return "wants a certificate that it trusts; check --kafka-cert"
    return None
