import uuid
from collections.abc import Iterator

import pytest

from tests.commands.processes import READY, Up


@pytest.fixture(scope="module")
def stack(kafka: str, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Up]:
    """`headrace up` on the shared broker."""
    arguments = ["--kafka", kafka, "--prefix", f"test-{uuid.uuid4().hex[:8]}", "--partitions", 2]
    with Up(tmp_path_factory.mktemp("up"), *arguments, HEADRACE_ADMIN_KEY="a-key-that-the-user-chose") as up:
        up.expect(READY)
        yield up


@pytest.fixture
def client(stack: Up) -> dict[str, str]:
    """Settings that point the commands at a new app."""
    return stack.client_settings() | {"HEADRACE_APP": f"app-{uuid.uuid4().hex[:8]}"}
