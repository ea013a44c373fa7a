"""A short round of `make chaos`, and proof that its checker can fail."""

import copy
import subprocess
import sys

import pytest

from tests.chaos.brokers import Brokers
from tests.chaos.checker import LOST, REPEATED, check
from tests.chaos.faults import FAULTS, kill_at
from tests.chaos.reference import QUERIES
from tests.chaos.rounds import Round

SHORT_RUN = [
    *(name for name in FAULTS if name.startswith("poison")),
    "set a gateway's clock a day ahead",
    "kill the transaction coordinator",
    "kill the archiver",
    "corrupt a disk",
    "cut a worker off",
    "kill a gateway",
    "change the catalog during a rebalance",
]


@pytest.fixture(scope="module")
def brokers(tmp_path_factory):
    with Brokers(tmp_path_factory.mktemp("brokers")) as brokers:
        yield brokers


@pytest.fixture(scope="module")
def finished(brokers, tmp_path_factory):
    with Round(brokers, tmp_path_factory.mktemp("round"), seed=1) as run:
        try:
            run.strike(SHORT_RUN)
            return run, run.verdict()
        finally:
            print(run.logs())


def test_nothing_is_lost_or_repeated(finished):
    run, problems = finished
    assert problems == []
    assert run.struck.keys() >= set(SHORT_RUN)
    assert any(run.clients.ledger.bids.values())


@pytest.mark.parametrize("query", [*QUERIES, "passing0"])
def test_the_checker_notices_one_row_too_many_or_too_few(finished, query):
    run, _ = finished
    evidence = copy.deepcopy(run.evidence)
    rows = evidence.results[query]
    row = rows.pop(len(rows) // 2)
    assert LOST in {finding.kind for finding in check(run.clients.ledger, evidence)}
    rows += [row, row]
    assert REPEATED in {finding.kind for finding in check(run.clients.ledger, evidence)}


@pytest.mark.parametrize(
    ("place", "spoil"),
    [
        ("entities topic", lambda evidence: evidence.entity_records.append(evidence.entity_records[-1])),
        ("entities table", lambda evidence: evidence.entities.popitem()),
        ("event store", lambda evidence: evidence.stored_events.pop()),
        ("scores", lambda evidence: evidence.scores.extend(list(evidence.scores))),
        ("bids", lambda evidence: evidence.scores.extend(list(evidence.scores))),
        ("profiles", lambda evidence: evidence.profiles["u1"].update(visits=0)),
        ("archive of Order", lambda evidence: evidence.archive["Order"].pop()),
        ("archive of bids", lambda evidence: evidence.archive["bids"].clear()),
        ("unpaid", lambda evidence: evidence.results["unpaid"].append(evidence.results["payments"][0])),
    ],
)
def test_the_checker_looks_everywhere(finished, place, spoil):
    run, _ = finished
    spoil(evidence := copy.deepcopy(run.evidence))
    assert place in {finding.place for finding in check(run.clients.ledger, evidence)}


def test_without_transactions_a_kill_repeats_results(brokers, tmp_path):
    """`test_kills.py` has the same kill with transactions."""
    with Round(brokers, tmp_path, seed=2, workers=1) as run:
        kill_at(run, run.roles.workers[0], "after-results", "--no-transactions")
        assert any(f" {REPEATED}, " in problem for problem in run.verdict())


def test_the_checker_imports_nothing_of_headrace():
    script = "import sys, tests.chaos.checker, tests.chaos.clients, tests.chaos.evidence; print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert not {name.partition(".")[0] for name in modules} & {"schemas", "ingest", "processors", "services"}
