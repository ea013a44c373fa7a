"""The manual's commands, typed into a shell beside a running Headrace."""

import os
import sys
from pathlib import Path

import pytest
import yaml

from tests.commands.processes import Background, Up, headrace
from tests.docs.pages import all_blocks, blocks

# Any command that fails, and any reply that is an error, ends the script.
_STRICT = 'set -e; curl() { command curl --silent --show-error --fail-with-body "$@"; }\n'


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("manual") / "headrace-data"
    ports = ("--norikra-port", 0, "--norikra-http-port", 0)
    with Up(folder, "--kafka", kafka, "--prefix", "manual", "--partitions", 2, *ports) as up:
        up.client_settings()
        yield up
        up.press_ctrl_c()


@pytest.fixture
def shell(stack, kafka):
    def start(script, program=("bash", "-c")):
        for printed, ours in {
            "http://127.0.0.1:7070": stack.url,
            "127.0.0.1:9092": kafka,
            "headrace.default.": "manual.default.",
            "/mnt/backups": str(stack.data_dir.parent),
        }.items():
            script = script.replace(printed, ours)
        path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        settings = {"HEADRACE_ADMIN_KEY": stack.key, "HEADRACE_URL": stack.url, "PATH": path}
        settings |= {"HEADRACE_KAFKA": kafka, "HEADRACE_PREFIX": "manual", "PYTHONUNBUFFERED": 1}
        return Background(script, program=program, cwd=stack.data_dir.parent, **settings)

    return start


def test_the_readme(shell):
    # The fixture stands for the lines up to `headrace up`; tests/commands/test_wheel.py installs the package.
    _, own_queries = blocks("README.md", "sh")[1].split("\n\n", 1)
    (consumer,) = blocks("README.md", "python")
    for script, program in ((_STRICT + own_queries, ("bash", "-c")), (consumer, (sys.executable, "-c"))):
        with shell(script, program) as running:
            running.expect('"customerId": ?"ann", ?"total": ?250')
            running.press_ctrl_c()


@pytest.mark.parametrize(
    ("page", "count", "printed"),
    [
        ("http-api", 2, '"accepted":1'),
        ("bidding", 1, '"clicks":1'),
        ("variables", 1, r'"value":\[2,3\]'),
        ("event-api", 1, '"targetEntityId":"i1"'),
        ("operations", 1, "catalog.json"),
    ],
)
def test_a_page(shell, page, count, printed):
    script = "".join(blocks(f"docs/{page}.md", "sh")[:count])
    # The reader copies the key that is printed.
    script = script.replace("headrace app new shop", r"KEY=$(headrace app new shop | sed -n 's/.*[Kk]ey: *//p')")
    with shell(_STRICT + script) as running:
        assert running.wait() == 0
        running.expect(printed)


def test_files_for_apply(stack, tmp_path):
    whole = [block for block in all_blocks("yaml") if "onnx" not in block and "global" not in yaml.safe_load(block)]
    assert len(whole) > 5
    for block in whole:
        (tmp_path / "app.yaml").write_text(block)
        outcome = headrace("apply", tmp_path / "app.yaml", "--dry-run", "--reset", **stack.client_settings())
        assert outcome.returncode == 0, (block, outcome.stderr)
