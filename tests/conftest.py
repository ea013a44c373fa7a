import signal
import uuid
from collections.abc import Iterator

import pytest
from hypothesis import HealthCheck, settings

from schemas.topics import Topics
from services.local_kafka import LocalKafka
from tests.esper import Esper, EsperUnavailable
from tests.support import free_port

# Every run draws the same examples, however slow the machine.
settings.register_profile("repeatable", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow])
settings.load_profile("repeatable")

# A shell's background job ignores SIGINT, and so would the commands on which the tests press Ctrl-C.
signal.signal(signal.SIGINT, signal.default_int_handler)

# Compaction and the abort of stale transactions have to happen while a test waits.
PROMPT_BROKER = {
    "log.cleaner.backoff.ms": "500",
    "log.cleaner.dedupe.buffer.size": str(8 << 20),
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": "1000",
}


@pytest.fixture(scope="session")
def kafka(tmp_path_factory: pytest.TempPathFactory) -> Iterator[str]:
    """The address of a real broker, shared by the whole run."""
    with LocalKafka(tmp_path_factory.mktemp("kafka"), free_port(), PROMPT_BROKER) as broker:
        yield broker.bootstrap


@pytest.fixture(scope="session")
def esper() -> Iterator[Esper]:
    """Real Esper in a process of its own, shared by the whole run."""
    try:
        with Esper() as running:
            yield running
    except EsperUnavailable as reason:
        pytest.skip(str(reason))


@pytest.fixture
def topics() -> Topics:
    """Names that no other test uses."""
    return Topics(f"test-{uuid.uuid4().hex[:8]}")
