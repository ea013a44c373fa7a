import pytest

from schemas.cluster import Cluster
from tests.archive.installation import Installation
from tests.commands.conftest import client, stack

__all__ = ["client", "stack"]


@pytest.fixture
def installation(kafka, topics, tmp_path):
    return Installation(Cluster(kafka, topics), tmp_path / "archive")
