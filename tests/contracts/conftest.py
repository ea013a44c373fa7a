import uuid

import pytest

from services.ports import LOOPBACK
from tests.bidding import conftest as bidding
from tests.contracts.checking import CheckedCaller

installation = bidding.installation  # this package gets one of its own


@pytest.fixture(scope="package")
def admin(installation):
    return CheckedCaller(f"http://{LOOPBACK}:{installation.gateway.port}", installation.key, "default")


@pytest.fixture(scope="module")
def app(admin):
    """A key with every right in a new app."""
    name = f"app-{uuid.uuid4().hex[:8]}"
    return admin.new_key(name, ["read", "write", "manage"])
