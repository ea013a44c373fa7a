import pytest

from schemas.cluster import Cluster
from tests.faults.installation import Installation


@pytest.fixture
def cluster(kafka, topics):
    return Cluster(kafka, topics)


@pytest.fixture
def installation(cluster, tmp_path):
    installation = Installation(cluster, tmp_path)
    with installation.cleanup:
        yield installation
    for log in sorted(tmp_path.glob("*.log")):
        print(f"--- {log.name}\n{log.read_text()}")
