import uuid

import pytest

from schemas.cluster import Cluster
from schemas.topics import Topics
from tests.commands.processes import READY, Up
from tests.event_api.callers import Admin
from tests.gateway.records import PARTITIONS


@pytest.fixture(scope="package")
def cluster(kafka):
    return Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}"))


@pytest.fixture(scope="package")
def stack(cluster, tmp_path_factory):
    arguments = ["--kafka", cluster.bootstrap, "--prefix", cluster.topics.prefix, "--partitions", PARTITIONS]
    with Up(tmp_path_factory.mktemp("up"), *arguments, HEADRACE_ADMIN_KEY="the-admin-key") as up:
        up.expect(READY)
        yield up
        assert "Traceback" not in up.output


@pytest.fixture(scope="package")
def admin(stack):
    return Admin(stack.url, stack.key, "default")


@pytest.fixture
def app(admin):
    """The first key of a new app."""
    return admin.new_app()
