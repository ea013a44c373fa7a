"""examples/bidding against `headrace up`, and the two commands on the archive that it leaves."""

import csv
import io
import re
import sys
import uuid

import numpy
import onnxruntime
import pytest
import yaml

from tests.commands.processes import CHECKOUT, READY, Up, headrace


@pytest.fixture(scope="module")
def example(kafka, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example")
    with Up(folder / "data", "--kafka", kafka, "--prefix", f"test-{uuid.uuid4().hex[:8]}", "--partitions", 2) as up:
        up.expect(READY)
        flags = ["--url", up.url, "--archive", up.data_dir / "archive", "--folder", folder, "--users", 400]
        program = (sys.executable, CHECKOUT / "examples/bidding/run.py")
        outcome = headrace(*flags, program=program, HEADRACE_ADMIN_KEY=up.key)
        assert outcome.returncode == 0, outcome.stderr
        yield up, folder, outcome.stdout


def test_the_example_learns_who_clicks_and_bids_the_trained_models_price(example):
    _, folder, output = example
    assert float(re.search(r"ROC AUC (\S+)", output)[1]) > 0.7
    prices = {user: (float(a), float(b)) for user, a, b in re.findall(r"for (\w+): (\S+) at the top, (\S+)", output)}
    assert 0 < prices["cook"][1] < prices["cook"][0] < prices["fan"][0] == 6
    session = onnxruntime.InferenceSession(folder / "clicks.onnx")
    (scores,) = session.run(["probabilities"], {"X": numpy.array([[0, 120, 1], [0, 120, 3]], numpy.float32)})
    assert prices["cook"] == pytest.approx(scores[:, 1] * 600, abs=0.006)


def test_the_archives_proposals_are_applied_as_they_are(example, tmp_path):
    up, _, _ = example
    proposed = headrace("variables", "discover", up.data_dir / "archive").stdout
    assert yaml.safe_load(proposed)["variables"]["view_page_seconds"]["type"] == "numerical"
    (file := tmp_path / "proposed.yaml").write_text(proposed)
    applied = headrace("apply", file, **up.client_settings())
    assert applied.stdout.count(": created") == proposed.count("path:") > 10, applied.stderr


def test_a_table_has_one_row_for_each_user_by_default(example):
    up, _, _ = example
    outcome = headrace("training-table", "clicks", "--archive", up.data_dir / "archive", **up.client_settings())
    users = [row["user"] for row in csv.DictReader(io.StringIO(outcome.stdout))]
    assert sorted(user for user in users if user.startswith("user-")) == sorted(f"user-{n}" for n in range(400))
