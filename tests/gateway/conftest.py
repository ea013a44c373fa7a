import pytest

from schemas.cluster import Cluster
from schemas.topics import Topics


@pytest.fixture
def cluster(kafka: str, topics: Topics) -> Cluster:
    return Cluster(kafka, topics)
