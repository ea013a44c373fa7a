import csv
import io
import random
from collections import Counter

import pyarrow.parquet
import pytest
import yaml

from processors.scoring.training import Trainer
from schemas.errors import Refusal
from schemas.wire import pack
from services.archive.label import ensure_archive
from services.archive.layout import Source
from services.archive.store import open_store
from services.archive.writer import PartitionWriter
from services.commands.training_table import table_rows
from services.tables import Columns
from tests.archive.installation import envelope
from tests.commands.processes import error_line, headrace
from tests.engine.cluster import APP, START
from tests.profiles.desks import ScoringCluster, event, logistic
from tests.profiles.reference import DICTIONARIES, VARIABLES, expected_profile, random_aggregates
from tests.profiles.test_random_histories import traffic

SEEN = {"seen": {"type": "count", "window": {"type": "target"}}}
BRIEF = {"aggregate": "seen", "length": 1}


def table(cluster, model, *, every_trigger=True, start=0, trust_log=True):
    scoring = cluster.history.current.app(APP).scoring
    trainer = Trainer(scoring, model, every_trigger=every_trigger, start=start, trust_log=trust_log)
    return list(table_rows(trainer, cluster.archive, Columns([""] * (len(trainer.inputs) + 3)), Counter()))


def close_windows(cluster):
    cluster.now += 10_000
    cluster.post(event("latecomer", cluster.now))
    cluster.settle()


@pytest.mark.parametrize("seed", range(15))
def test_rows_equal_what_the_live_path_saw(seed):
    aggregates = random_aggregates(draw := random.Random(seed), 8) | {"n": {"type": "count"}}
    inputs = [*aggregates, "amount"]
    cluster = ScoringCluster(2, seed, crashes=0.05)
    cluster.define(
        variables=VARIABLES | {"kind": {"path": "$.event_id", "type": "categorical"}},
        dictionaries=DICTIONARIES,
        aggregates=aggregates | SEEN,
        triggers={"big": {"expression": "amount > 3", "needs_change": True}, "plain": {"expression": "kind != 'bid'"}},
        models={
            "events": logistic(inputs, triggers=[["big"], ["plain"]], target=BRIEF),
            "bids": logistic(inputs, value=0.5, target=BRIEF),
        },
    )
    cluster.settle()
    traffic(cluster, draw, 40)
    close_windows(cluster)

    published = [
        (each["user"], each["time"], *each["features"].values()) for each in cluster.scores if "features" in each
    ]
    assert published
    assert Counter(tuple(row[:-1]) for row in table(cluster, "events")) == Counter(published)
    logs = [log for _, stream, log in cluster.archive if stream == "bids"]
    logged = [[log["user"], log["time"], *features.values()] for log in logs for features in log["features"]]
    assert logged
    assert [row[:-1] for row in table(cluster, "bids")] == logged


def test_a_bid_keeps_its_logged_features_until_their_definition_changes():
    cluster = ScoringCluster()
    cluster.define(aggregates={"n": {"type": "count"}} | SEEN, models={"m": logistic(["n"], value=1, target=BRIEF)})
    cluster.run_for(10)
    cluster.post(event(), event())
    cluster.bid("u")  # before those two have counted
    close_windows(cluster)
    assert [table(cluster, "m", trust_log=trust)[0][2] for trust in (True, False)] == [0, 2]
    cluster.define(aggregates={"n": {"type": "count", "event_type": "view"}}, reset=True)
    assert table(cluster, "m")[0][2] == 2


@pytest.mark.parametrize("seed", range(40))
def test_targets_equal_the_reference(seed):
    draw = random.Random(seed)
    aggregate = random_aggregates(draw, 1)["a0"] | {"window": {"type": "target"}}
    start, length, exact = draw.choice([0, 0, 50, 120]), draw.choice([1, 100, 600]), draw.random() < 0.6
    target = {"aggregate": "derived" if seed % 2 else "y", "start": start, "length": length, "length_exact": exact}
    cluster = ScoringCluster()
    cluster.define(
        variables=VARIABLES,
        dictionaries=DICTIONARIES,
        aggregates={"y": aggregate, "derived": {"type": "derived", "expression": "y"}},
        triggers={"big": {"expression": "amount > 3"}},
        models={"m": {"inputs": ["amount"], "triggers": [["big"]], "target": target, "used": False}},
    )
    traffic(cluster, draw, 40)
    arrivals = [
        (number, at, event(each["user"], each["time"], "bid", amount=each["request"]["amount"]))
        if stream == "bids"
        else (number, at, each)
        for number, (at, stream, each) in enumerate(cluster.archive)
        for _ in (each["request"]["imp"] if stream == "bids" else [each])
    ]
    end = max(min(at, each["arrival_ts"]) for _, at, each in arrivals)
    every, first, met = [], [], set()
    for number, _, trigger in (arrival for arrival in arrivals if (arrival[2]["amount"] or 0) > 3):
        user, time = str(trigger["user_id"]), trigger["arrival_ts"]
        later = [each for other, _, each in arrivals if (each["arrival_ts"], other) > (time, number)]
        within = [each for each in later if 0 <= each["arrival_ts"] - time - start < (length if exact else START)]
        value = expected_profile({"y": aggregate}, within, user, 0)["y"]
        if value is not None and time + start + length <= end:
            every.append([user, time, trigger["amount"], value])
            first += [] if user in met else every[-1:]
        met.add(user)
    assert table(cluster, "m") == every
    assert table(cluster, "m", every_trigger=False) == first
    assert table(cluster, "m", start=START + 500) == [row for row in every if row[1] >= START + 500]


@pytest.mark.parametrize(
    ("model", "cause"),
    [("other", "there is no model 'other'"), ("idle", "not active"), ("aimless", "no target"), ("now", "no events")],
)
def test_a_model_that_cannot_be_trained_is_refused(model, cause):
    cluster = ScoringCluster()
    cluster.define(
        variables=VARIABLES,
        aggregates=SEEN | {"now": {"type": "current", "variable": "amount"}},
        models={
            "idle": logistic([], active=False, target=BRIEF),
            "aimless": logistic([]),
            "now": logistic([], target={"aggregate": "now", "length": 1}),
        },
    )
    with pytest.raises(Refusal, match=cause):
        table(cluster, model)


TEXTS = ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "'quoted", "-5", 'a,"b"\n;=c', "żółw", 7]


@pytest.fixture
def command(tmp_path):
    ensure_archive(store := open_store(str(tmp_path / "archive")))
    writer = PartitionWriter(store, Source("0123456789ab", 0))
    events = [event(f"={n}", START + n, text=text, amount=n / 2 if n else 0) for n, text in enumerate(TEXTS)]
    for offset, each in enumerate([*events, {"user_id": "timeless"}, event("end", START + 50, text="")]):
        writer.take(offset, START + 100 + offset, pack(envelope(each, app="shop", stream="activity")))
    writer.save()
    definitions = {
        "variables": {"=text": {"path": "$.text", "type": "categorical"}, "time": {"path": "$.amount"}},
        "aggregates": SEEN,
        "triggers": {"always": {"expression": "true"}},
        "models": {"m": {"inputs": ["=text", "time"], "triggers": [["always"]], "target": BRIEF, "used": False}},
    }
    (tmp_path / "app.yaml").write_text(yaml.safe_dump(definitions))
    common = ["--archive", tmp_path / "archive", "--definitions", tmp_path / "app.yaml"]
    return lambda *arguments: headrace("training-table", *arguments, *common)


def test_csv_holds_no_formula(command):
    outcome = command("m")
    header, *rows = csv.reader(io.StringIO(outcome.stdout))
    assert header == ["user", "_time", "'=text", "time", "target"]
    assert [row[2] for row in rows] == [f"'{text}" for text in TEXTS[:7]] + [*TEXTS[7:-1], "7"]
    assert rows[1] == ["'=1", str(START + 1), "'+cmd", "0.5", "0"]
    assert "11 rows from 13 events; 1 events were rejected; 1 triggers have an incomplete window" in outcome.stderr


def test_parquet_holds_the_values_as_they_are(command, tmp_path):
    assert command("m", "--output", tmp_path / "t.parquet", "--until", START + 110).returncode == 0
    written = pyarrow.parquet.read_table(tmp_path / "t.parquet")
    assert list(map(str, written.schema.types)) == ["string", "int64", "string", "double", "int64"]
    assert written["=text"].to_pylist() == TEXTS[:-1]


def test_a_failure_leaves_the_earlier_table(command, tmp_path):
    (tmp_path / "t.csv").write_text("earlier")
    assert "there is no model 'x'" in error_line(command("x", "--output", tmp_path / "t.csv"))
    assert (tmp_path / "t.csv").read_text() == "earlier"
