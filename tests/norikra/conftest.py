import uuid
from contextlib import contextmanager

import pytest

from tests.commands.processes import READY, Background, Up
from tests.norikra.callers import Norikra
from tests.support import free_port

ADMIN_KEY = "the-admin-key"


@pytest.fixture(scope="package")
def stack(kafka, tmp_path_factory):
    prefix, norikra = f"test-{uuid.uuid4().hex[:8]}", Norikra()
    where = ["--kafka", kafka, "--prefix", prefix, "--partitions", 4]
    with Up(tmp_path_factory.mktemp("up"), *where, "--no-archive", *norikra.flags, HEADRACE_ADMIN_KEY=ADMIN_KEY) as up:
        up.expect(READY)
        up.where, up.prefix, up.norikra = where, prefix, norikra
        yield up
        assert "Traceback" not in up.output


@pytest.fixture
def norikra(stack):
    return stack.norikra


@pytest.fixture
def another_gateway(stack):
    @contextmanager
    def start(*flags, where=stack.where):
        norikra = Norikra()
        arguments = ["gateway", *where, "--port", free_port(), *norikra.flags, *flags]
        with Background(*arguments, HEADRACE_ADMIN_KEY=ADMIN_KEY) as gateway:
            gateway.expect("JSON API for app")
            yield norikra
            assert "Traceback" not in gateway.output

    return start


@pytest.fixture
def t():
    """A name for a target, and its query, that no other test uses."""
    return f"t{uuid.uuid4().hex[:8]}"
