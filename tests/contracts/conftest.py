import uuid

import pytest

from schemas.cluster import Cluster
from schemas.topics import Topics
from services.ports import LOOPBACK
from tests.contracts.checking import CheckedCaller
from tests.faults.installation import Installation, wait_until_shared


@pytest.fixture(scope="package")
def installation(kafka, tmp_path_factory):
    cluster = Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))
    installation = Installation(cluster, tmp_path_factory.mktemp("contracts"))
    with installation.cleanup:
        worker = installation.start_worker("worker")
        installation.client().scoring()  # waits for the gateway
        wait_until_shared(worker)
        yield installation
    for log in installation.folder.glob("*.log"):
        assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="package")
def admin(installation):
    return CheckedCaller(f"http://{LOOPBACK}:{installation.gateway.port}", installation.key, "default")


@pytest.fixture(scope="module")
def app(admin):
    """A key with every right in a new app."""
    name = f"app-{uuid.uuid4().hex[:8]}"
    return admin.new_key(name, ["read", "write", "manage"])
