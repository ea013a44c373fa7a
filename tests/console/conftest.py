import uuid

import pytest

from tests.commands.processes import READY, Up
from tests.console.apps import App


@pytest.fixture(scope="package")
def stack(kafka, tmp_path_factory):
    arguments = ["--kafka", kafka, "--prefix", f"test-{uuid.uuid4().hex[:8]}", "--partitions", 2]
    with Up(tmp_path_factory.mktemp("up"), *arguments, HEADRACE_ADMIN_KEY="the-console's-admin-key") as up:
        up.expect(READY)
        yield up


@pytest.fixture
def app(stack):
    return App(stack.url, stack.key, f"app-{uuid.uuid4().hex[:8]}")
