import pytest

from tests.security.acls import documented_acls
from tests.security.broker import SecuredKafka
from tests.security.stack import Stack


@pytest.fixture(scope="package")
def broker(tmp_path_factory):
    with SecuredKafka(tmp_path_factory.mktemp("secured")) as running:
        yield running


@pytest.fixture(scope="package")
def stack(broker, tmp_path_factory):
    """Each role has exactly its documented ACLs."""
    for role in ("gateway", "worker", "archiver"):
        broker.add_user(role)
        broker.allow(role, documented_acls(role))
    with Stack(broker, tmp_path_factory.mktemp("stack")) as running:
        yield running
