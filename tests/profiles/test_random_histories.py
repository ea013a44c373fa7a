import random
from collections import Counter

import pytest

from processors.scoring import profiles
from processors.scoring.offline import Replay
from tests.engine.cluster import APP
from tests.profiles.desks import ScoringCluster, event, logistic
from tests.profiles.reference import DICTIONARIES, USERS, VARIABLES, expected_profile, random_aggregates, random_event


def traffic(cluster, draw, steps):
    """Late, early and tied events, and bids. Gives them as the reference takes them."""
    sent = []
    for _ in range(steps):
        cluster.now += draw.choice((1, 1, 30, 100))
        batch = [random_event(draw, cluster.now // 50 * 50 + draw.choice((0, -50, -700, 200))) for _ in range(3)]
        cluster.post(*batch)
        sent += batch
        if draw.random() < 0.3:
            user, amount, impressions = str(draw.choice(USERS)), draw.randint(0, 7), draw.randint(1, 3)
            cluster.bid(user, *[{}] * impressions, amount=amount)
            sent += [event(user, cluster.now, "bid", amount=amount)] * impressions
        cluster.stir()
    return sent


def assert_profiles(cluster, aggregates, sent):
    for now in (cluster.now, cluster.now + 150, cluster.now + 400):
        for user in USERS:
            assert cluster.profile(user, now) == expected_profile(aggregates, sent, user, now)
    assert cluster.rejected == []


@pytest.mark.parametrize("seed", range(25))
def test_a_profile_equals_the_reference_through_crashes_and_lost_disks(seed, monkeypatch):
    draw = random.Random(seed)
    monkeypatch.setattr(profiles, "CACHE_BYTES", draw.choice((0, 1000, 100_000)))
    aggregates = random_aggregates(draw, 30)
    cluster = ScoringCluster(2, seed, crashes=0.05)
    cluster.define(variables=VARIABLES, dictionaries=DICTIONARIES, aggregates=aggregates)
    sent = []
    for _ in range(3):
        sent += traffic(cluster, draw, 15)
        assert_profiles(cluster, aggregates, sent)


@pytest.mark.parametrize("seed", range(15))
def test_a_profile_does_not_depend_on_the_order_of_arrival(seed):
    draw = random.Random(seed)
    aggregates = random_aggregates(draw, 30)
    cluster = ScoringCluster(2)
    events = [random_event(draw, cluster.now - ago) for ago in draw.sample(range(2000), 120)]
    for app in ("sorted", "shuffled", "reversed"):
        cluster.define(app=app, variables=VARIABLES, dictionaries=DICTIONARIES, aggregates=aggregates)
    by_time = sorted(events, key=lambda each: each["arrival_ts"])
    for app, order in {"sorted": by_time, "shuffled": events, "reversed": by_time[::-1]}.items():
        cluster.post(*order, app=app)
        for user in USERS:
            assert cluster.profile(user, app=app) == expected_profile(aggregates, events, user, cluster.now)


@pytest.mark.parametrize("seed", range(20))
def test_backfill_and_live_equal_all_live_however_often_it_is_interrupted_or_repeated(seed):
    draw = random.Random(seed)
    aggregates = random_aggregates(draw, 24)
    names = list(aggregates)
    cluster = ScoringCluster(2, seed, crashes=0.05)
    cluster.define(variables=VARIABLES, dictionaries=DICTIONARIES)
    sent = []
    for start in (0, 8, 16):
        sent += traffic(cluster, draw, 8)
        cluster.define(aggregates={name: aggregates[name] for name in names[start : start + 8]})
        cluster.now -= 1  # these follow the barrier, and yet precede the cut
        cluster.post(straggler := random_event(draw, cluster.now))
        sent += [straggler, *traffic(cluster, draw, 3)]
        cluster.backfill(*draw.sample(names[: start + 8], 5), stop=draw.randrange(len(sent)))
    for _ in range(2):
        cluster.backfill(*names, batch=draw.randint(1, 40))
        sent += traffic(cluster, draw, 2)
        assert_profiles(cluster, aggregates, sent)


@pytest.mark.parametrize("seed", range(10))
def test_scores_are_published_once_and_a_replay_sees_the_same(seed):
    draw = random.Random(seed)
    aggregates = random_aggregates(draw, 6) | {"n": {"type": "count"}}
    cluster = ScoringCluster(2, seed, crashes=0.1)
    cluster.define(
        variables=VARIABLES,
        dictionaries=DICTIONARIES,
        aggregates=aggregates,
        triggers={"big": {"expression": "amount > 3", "needs_change": True}, "known": {"expression": "n > 2"}},
        models={"m": logistic(list(aggregates), triggers=[["big"], ["known"]]), "p": logistic(["n"], value=0.5)},
    )
    traffic(cluster, draw, 40)
    cluster.settle()
    replay = Replay(cluster.history.current.app(APP).scoring)
    moments = [moment for at, stream, each in cluster.archive for moment in replay.take(stream, each, at)]
    triggered = [each for each in moments if "m" in each.triggered and each.head.type != "bid"]
    published = [each for each in cluster.scores if each["kind"] == "event"]
    assert triggered
    assert Counter((each["user"], each["time"], *each["features"].values()) for each in published) == Counter(
        (each.head.user, each.head.time, *replay.features("m", each)) for each in triggered
    )
    assert sorted(each["time"] for each in cluster.scores if each["kind"] == "bid") == [
        at for at, stream, _ in cluster.archive if stream == "bids"
    ]


@pytest.mark.parametrize("seed", range(3))
def test_aggregates_agree_with_those_of_a_query(seed):
    draw = random.Random(seed)
    kinds = "count", "sum", "min", "max"
    cluster = ScoringCluster(2)
    cluster.define(variables=VARIABLES, aggregates={f"{kind}_": {"type": kind, "variable": "amount"} for kind in kinds})
    cluster.put_query("q", f"select {', '.join(f'{kind}(amount) as {kind}_' for kind in kinds)} from activity")
    for amount in [None, *draw.choices([None, -3, 0, 2.5, 1 << 62, (1 << 63) - 1], k=15)]:
        cluster.post(event(amount=amount))
        cluster.run_for(1)
        assert cluster.profile() == cluster.rows("q")[-1]
