import math

import pytest

from processors.scoring import scorer
from schemas.errors import WouldDropState
from schemas.limits import MAX_KEPT_CHARS, OUTCOME_MEMORY_MS
from tests.engine.cluster import APP, START
from tests.profiles.desks import AMOUNT, ScoringCluster, event, logistic

COUNT = {"n": {"type": "count"}}
MINUTE = {"type": "sliding_time", "size": 60_000, "shift": 1000}


def sigmoid(x):
    return 1 / (1 + math.exp(-x))


def profile_bytes(cluster):
    cluster.settle()
    return [len(value) for key, value in cluster.stored() if key.startswith(b"pu")]


@pytest.fixture
def cluster():
    return ScoringCluster()


def test_current_derived_and_external_values(cluster):
    cluster.define(
        variables=AMOUNT,
        dictionaries={"crm": {"labels": [{"label": "gold", "values": [5, "ann"]}]}},
        aggregates={
            "percent": {"type": "derived", "expression": "100 * `$rate`"},
            "$rate": {"type": "derived", "expression": "clicks / n", "default": -1},
            "clicks": {"type": "count", "event_type": 7},
            "now": {"type": "current", "variable": "amount"},
            "tier": {"type": "external", "dictionary": "crm", "default": "none"},
            "bought": {"type": "exists", "window": {"type": "target"}},
            **COUNT,
        },
        triggers={"gold": {"expression": "tier = 'gold' and now > 2"}},
        models={"m": logistic(["now", "percent"], triggers=[["gold"]])},
    )
    cluster.post(event(5, kind=7), event("5", kind="7"), event(5.0), event(5, amount=3))
    assert cluster.profile(5) == {"percent": 50, "$rate": 0.5, "clicks": 2, "now": None, "tier": "gold", "n": 4}
    assert cluster.profile("new") == {"percent": -100, "$rate": -1, "clicks": 0, "now": None, "tier": "none", "n": 0}
    assert [each["features"] for each in cluster.scores] == [{"now": 3, "percent": 50}]


def test_a_model_needs_a_firing_trigger_in_each_group(cluster):
    cluster.define(
        variables=AMOUNT,
        aggregates=COUNT,
        triggers={
            "big": {"expression": "amount > 10", "needs_change": True},
            "zero": {"expression": "amount = 0"},
            "known": {"expression": "n > 1"},
        },
        models={"m": logistic(["n"], triggers=[["big", "zero"], ["known"]]), "bids-only": logistic(["n"], value=1)},
    )
    outcomes = cluster.outcomes(*(event(amount=amount) for amount in (0, 11, 12, 1, 13, 0, 0)))
    assert [bool(each) for each in outcomes] == [False, True, False, False, True, True, True]
    assert outcomes[1] == {"scores": [{"modelId": "m", "score": pytest.approx(sigmoid(-5))}]}


def test_outcomes_outlast_a_takeover_and_a_repeat_but_not_their_time(cluster):
    cluster.define(aggregates=COUNT)
    events = event(), event(time="noon")
    first = cluster.outcomes(*events)
    assert first == [{}, {"error": cluster.rejected[0]["error"]}]
    cluster.node_of("u").crash("wiped")
    assert cluster.outcomes(*events) == first
    cluster.now += OUTCOME_MEMORY_MS + 1
    assert cluster.outcomes(*events) is None
    assert cluster.profile() == {"n": 1}


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (event(time=START * 1000), "in the future"),
        (event(time=-1), "arrival_ts"),
        (event(time=True), "arrival_ts"),
        (event(kind=None), "event_id"),
        (event(page="x" * (MAX_KEPT_CHARS + 1)), "variable 'page'"),
    ],
)
def test_a_bad_event_is_rejected_and_leaves_the_profile_alone(cluster, bad, cause):
    cluster.define(
        variables={"page": {"path": "$.page", "type": "categorical"}},
        aggregates={"n": {"type": "count", "window": MINUTE}, "last_page": {"type": "last", "variable": "page"}},
    )
    cluster.post(event(page="a"), bad, event(page="b"))
    assert cluster.profile() == {"n": 2, "last_page": "b"}
    (rejected,) = cluster.rejected
    assert cause in rejected["error"]
    assert rejected["event"] == bad


def test_an_early_event_waits_for_its_window_and_wipes_nothing(cluster):
    cluster.define(aggregates={"n": {"type": "count", "window": MINUTE}})
    cluster.post(event(), event(time=START + 3_000_000), event())
    assert cluster.profile() == {"n": 2}
    assert cluster.profile(at=START + 3_000_000) == {"n": 1}


@pytest.mark.parametrize("fields", [{"request": {"imp": 1}}, {"user": "other"}, {"time": "x"}, {"time": 1 << 60}])
def test_a_bad_bid_log_is_rejected(cluster, fields):
    cluster.define(aggregates=COUNT)
    log = {"key": "u", "user": "u", "time": START, "event_type": "bid", "request": {"imp": [{}]}, "reply": []}
    cluster.post(log | fields, log, stream="bids")
    assert cluster.profile() == {"n": 1}
    assert len(cluster.rejected) == 1


def test_a_hot_users_profile_stops_growing(cluster):
    windows = {"a": MINUTE, "b": {"type": "sliding_count", "size": 20, "shift": 1}, "c": {"type": "global"}}
    aggregates = {name: {"type": "max", "variable": "amount", "window": each} for name, each in windows.items()}
    cluster.define(variables=AMOUNT, aggregates=aggregates)
    sizes = []
    for _ in range(3):
        for _ in range(400):
            cluster.now += 500
            cluster.post(event(time=cluster.now, amount=-cluster.now))
        sizes += profile_bytes(cluster)
    assert sizes[0] == sizes[1] == sizes[2]


def test_a_bid_is_priced_on_the_profile_before_it_and_counts_once_per_impression(cluster):
    cluster.define(
        variables={"floor": {"path": "$.imp[0].bidfloor"}},
        aggregates=COUNT,
        models={
            "m": logistic(["n", "floor"], value=0.6),
            "off": logistic(["n"], value=1, active=False),
            "unused": logistic(["n"], value=1, used=False),
            "ended": logistic(["n"], value=1, end_date="2020-01-01"),
        },
    )
    cluster.post(event())
    cluster.settle()
    answer = cluster.bid("u", {"bidfloor": 1}, {"bidfloor": 9}, {})
    prices = [600 * sigmoid(-5), 6, 600 * sigmoid(-5.5)]
    assert [each.scores for each in answer.reply] == [{"m": pytest.approx(price)} for price in prices]
    assert answer.features == [{"n": 1, "floor": 1}, {"n": 1, "floor": 9}, {"n": 1, "floor": 0}]
    assert cluster.profile() == {"n": 4}
    assert cluster.bid(None).features == [{"n": 0, "floor": 0}]
    assert len(profile_bytes(cluster)) == 1
    assert sorted(str(each["user"]) for each in cluster.scores) == ["None", "u"]


def test_a_new_model_prices_at_once_and_never_reads_an_old_definitions_state(cluster):
    cluster.define(aggregates=COUNT | {"kept": {"type": "count"}}, models={"m": logistic(["n"], value=1)})
    cluster.post(event(), event())
    cluster.settle()
    cluster.define(
        aggregates={"n": {"type": "count", "window": MINUTE}},
        models={"m": logistic(["n", "kept"], value=1)},
        reset=True,
    )
    answer = cluster.bid("u")  # the partition has not reached the barrier
    assert (answer.models, answer.features) == ({"m": cluster.now}, [{"n": 0, "kept": 2}])
    assert cluster.profile() == {"n": 1, "kept": 3}


def test_a_failing_model_is_left_out_and_counted(cluster, monkeypatch):
    def load(model):
        return lambda rows: [math.nan if row[0] == 1 else 0.001 / row[0] for row in rows]

    monkeypatch.setattr(scorer, "load_model", load)
    cluster.define(variables={"only_here": {"path": "$.imp[0].w"}}, models={"m": logistic(["only_here"], value=1)})
    answer = cluster.bid("u", {"w": 0}, {"w": 1}, {"w": 2})
    assert [each.scores for each in answer.reply] == [{}, {}, {"m": 0.5}]
    assert cluster.node_of("u").partition.scoring.failures == {(APP, "m"): 2}


@pytest.mark.parametrize(
    "change",
    [
        {"variables": {"amount": {"path": "$.price"}}},
        {"variables": {"twice": {"expression": "3 * amount"}}},
        {"dictionaries": {"d": {"labels": [{"label": "x", "min": 1}]}}},
        {"fields": {"type": "arrival_ts", "time": "event_id"}},
    ],
)
def test_changing_what_an_aggregate_rests_on_starts_it_afresh(cluster, change):
    total = {"type": "sum", "variable": "twice", "dictionary": "d", "label": "x"}
    cluster.define(
        variables=AMOUNT | {"twice": {"expression": "2 * amount"}},
        dictionaries={"d": {"labels": [{"label": "x", "min": 0}]}},
        aggregates={"total": total},
    )
    cluster.post(event(amount=2))
    cluster.define(aggregates={"total": total | {"default": 0}})
    assert cluster.profile() == {"total": 4}
    with pytest.raises(WouldDropState, match="aggregate 'total'"):
        cluster.define(**change)
    cluster.define(reset=True, **change)
    assert cluster.profile() == {"total": 0}
    assert profile_bytes(cluster) == []


def test_an_erasure_removes_one_apps_profiles_and_no_backfill_brings_them_back(cluster):
    cluster.post(event())
    for app in (APP, "other"):
        cluster.define(app=app, aggregates=COUNT)
    cluster.send("activity", event(), app="other")
    cluster.post(event(), *(event(user) for user in range(700)))
    cluster.erase()
    cluster.post(event())
    cluster.backfill("n")
    assert cluster.profile() == cluster.profile(app="other") == {"n": 1}
    assert len(profile_bytes(cluster)) == 2


def test_a_backfill_fires_no_trigger_and_feeds_no_query(cluster):
    cluster.post(event(), event())
    cluster.put_query("q", "select * from activity")
    cluster.define(
        aggregates=COUNT,
        triggers={"t": {"expression": "n > 0", "needs_change": True}},
        models={"m": logistic(["n"], triggers=[["t"]])},
    )
    cluster.backfill("n")
    cluster.post(event())
    cluster.run_for(1)
    assert [each["features"] for each in cluster.scores] == [{"n": 3}]
    assert len(cluster.rows("q")) == 1


def test_a_long_slice_is_worked_off_in_steps_and_never_committed_in_part(cluster):
    cluster.define(aggregates=COUNT)
    cluster.settle()
    cluster.post(*[event()] * 500)
    node = cluster.node_of("u")
    node.fetch()
    node.work(5)
    assert not node.commit()
    node.crash("kept")
    assert cluster.profile() == {"n": 500}
