import uuid

import pytest

from tests.commands.processes import READY, Up
from tests.event_api.callers import Admin
from tests.norikra.callers import Norikra


@pytest.fixture(scope="package")
def norikra():
    return Norikra()


@pytest.fixture(scope="package")
def stack(kafka, norikra, tmp_path_factory):
    arguments = ["--kafka", kafka, "--prefix", f"test-{uuid.uuid4().hex[:8]}", "--partitions", 2]
    arguments += ["--max-state-mib", 8, *norikra.flags]
    with Up(tmp_path_factory.mktemp("up"), *arguments, HEADRACE_ADMIN_KEY="the-admin-key") as up:
        up.expect(READY)
        yield up
        assert "Traceback" not in up.output


@pytest.fixture(scope="package")
def admin(stack):
    return Admin(stack.url, stack.key, "default")


@pytest.fixture
def app(admin):
    """A key with every right on a new app."""
    return admin.new_key(admin.new_app().name, ["write", "read", "manage"])
