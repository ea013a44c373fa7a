import uuid

import pytest

from schemas.cluster import Cluster
from schemas.topics import Topics
from services.ports import LOOPBACK
from tests.event_api.callers import Admin
from tests.faults.installation import Installation, wait_until_shared


@pytest.fixture(scope="package")
def installation(kafka, tmp_path_factory):
    installation = Installation(Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}")), tmp_path_factory.mktemp("bids"))
    with installation.cleanup:
        installation.worker = installation.start_worker("worker")
        installation.client().scoring()  # waits for the gateway
        wait_until_shared(installation.worker)
        yield installation
    for log in installation.folder.glob("*.log"):
        assert "Traceback" not in log.read_text(), log.read_text()


@pytest.fixture(scope="package")
def admin(installation):
    return Admin(f"http://{LOOPBACK}:{installation.gateway.port}", installation.key, "default")


@pytest.fixture(scope="package")
def new_app(admin):
    """Gives a key with every right in a new app that has these scoring entries."""

    def make(**entries):
        app = admin.new_key(f"app-{uuid.uuid4().hex[:8]}", ["read", "write", "manage"])
        if entries:
            app.ok("PATCH", "/v1/scoring", entries)
        return app

    return make
