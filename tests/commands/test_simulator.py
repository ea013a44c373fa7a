import itertools
from collections import Counter, defaultdict

import pytest

from services.simulator import study_events


def take(count, seed=1, rate=3000, **options):
    return list(itertools.islice(study_events(seed, rate, start_ms=5000, **options), count))


def test_a_seed_decides_the_traffic():
    assert take(500) == take(500) != take(500, seed=2)


@pytest.mark.parametrize("rate", [30, 10_000])
def test_events_come_in_time_order_at_the_rate(rate):
    times = [at for at, _, _ in take(14 * rate, rate=rate)]
    assert times == sorted(times)
    assert sum(8000 <= at < 18_000 for at in times) == pytest.approx(10 * rate, rel=0.03)


def test_transactions_come_in_every_order_with_the_stated_latencies_and_losses():
    transactions = defaultdict(dict)
    for _, stream, event in take(100_000, loss=(0.01, 0.02, 0.04)):
        transactions[event["transactionId"]][stream[-1]] = event["timestamp"]
    assert all(len(identity) == 32 and identity.isdigit() for identity in transactions)
    settled = list(transactions.values())[:30_000]
    complete = [times for times in settled if len(times) == 3]
    assert {"".join(times) for times in complete} == set(map("".join, itertools.permutations("ABC")))
    assert {times["B"] - times["A"] for times in complete} == set(range(1000))
    assert {times["C"] - times["B"] for times in complete} == set(range(1000))
    lost = Counter(hop for times in settled for hop in "ABC" if hop not in times)
    assert lost == pytest.approx({"A": 300, "B": 600, "C": 1200}, rel=0.2)
