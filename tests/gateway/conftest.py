import uuid
from collections.abc import Iterator

import pytest

from schemas.cluster import Cluster
from schemas.topics import Topics
from tests.gateway.process import GatewayProcess


@pytest.fixture
def cluster(kafka: str, topics: Topics) -> Cluster:
    return Cluster(kafka, topics)


@pytest.fixture(scope="package")
def gateway(kafka: str) -> Iterator[GatewayProcess]:
    with GatewayProcess(Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))) as process:
        yield process


@pytest.fixture(scope="package")
def other_gateway(gateway: GatewayProcess) -> Iterator[GatewayProcess]:
    """A second gateway of the same installation."""
    with GatewayProcess(gateway.cluster) as process:
        yield process


@pytest.fixture
def name() -> str:
    """For a stream, query or app that no other test uses."""
    return f"n{uuid.uuid4().hex[:8]}"
