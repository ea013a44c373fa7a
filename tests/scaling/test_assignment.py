"""Whatever workers come and go, partitions stay with warm copies, and the group comes to rest in balance."""

import itertools
import random
from collections import Counter

import pytest

from processors.runtime.assignment import Report, assign


class Group:
    def __init__(self, partitions, replicas):
        self.partitions = partitions
        self.replicas = replicas
        self.reports = {}
        self.shares = {}
        self.moves = 0
        self._generation = 0

    def owners(self):
        return {number: worker for worker, share in self.shares.items() for number in share.owned}

    def rebalance(self):
        before, self.shares = self.owners(), assign(self.partitions, self.reports)
        self._generation += 1
        assert sorted(number for share in self.shares.values() for number in share.owned) == [*range(self.partitions)]
        for number, owner in self.owners().items():
            warm = {worker for worker, report in self.reports.items() if number in report.warm}
            assert owner in warm or not warm
            kept = {worker for worker in warm if number in self.shares[worker].owned | self.shares[worker].standbys}
            assert len(kept) >= min(len(warm), self.replicas + 1)
            self.moves += before.get(number) != owner
        for worker, share in self.shares.items():
            assert share.awaited <= share.standbys and not share.standbys & share.owned
            self._report(worker, self.reports[worker].warm & (share.owned | share.standbys))

    def catch_up(self, worker):
        share = self.shares[worker]
        self._report(worker, share.owned | share.standbys)

    def come_to_rest(self):
        for _ in range(6):
            self.rebalance()
            for worker in self.shares:
                self.catch_up(worker)
            if not any(share.awaited for share in self.shares.values()):
                return
        raise AssertionError("the group keeps rebalancing")

    def _report(self, worker, warm):
        offsets = self.reports[worker].offsets | dict.fromkeys(warm, self._generation)
        owned = frozenset(self.shares[worker].owned)
        self.reports[worker] = Report(self.replicas, self._generation, owned, frozenset(warm), offsets)


@pytest.mark.parametrize("seed", range(150))
def test_random_joins_and_leaves(seed):
    draw = random.Random(seed)
    group = Group(draw.choice((1, 3, 8, 32)), draw.choice((0, 1, 1, 2)))
    for _ in range(20):
        if len(group.reports) > draw.randint(1, 8):
            del group.reports[draw.choice(list(group.reports))]
        else:
            group.reports[f"{draw.random()}"] = Report(group.replicas)
        if draw.random() < 0.5:
            group.rebalance()
            group.catch_up(draw.choice(list(group.reports)))
            continue
        group.come_to_rest()
        loads = [len(share.owned) for share in group.shares.values()]
        assert max(loads) - min(loads) <= 1
        copies = Counter(number for share in group.shares.values() for number in share.standbys)
        assert {copies[number] for number in range(group.partitions)} == {min(group.replicas, len(loads) - 1)}


@pytest.mark.parametrize(("partitions", "replicas"), itertools.product((8, 32, 64), (0, 1, 2)))
def test_a_new_worker_gets_its_share_and_nothing_else_moves(partitions, replicas):
    group = Group(partitions, replicas)
    for count in range(1, 9):
        group.moves = 0
        group.reports[f"worker-{count}"] = Report(replicas)
        group.come_to_rest()
        assert group.moves == partitions // count


def test_the_others_share_the_partitions_of_a_lost_worker():
    group = Group(24, 1)
    for name in "abcd":
        group.reports[name] = Report(1)
        group.come_to_rest()
    del group.reports["b"]
    group.moves = 0
    group.come_to_rest()
    assert group.moves == 6


def test_after_a_full_stop_each_partition_returns_to_the_best_disk():
    early = Report(0, 1, owned=frozenset(range(4)), warm=frozenset({0, 3}), offsets={0: 90, 1: 5, 3: 90})
    shares = assign(4, {"early": early, "late": Report(0, offsets={1: 80, 2: 80, 3: 10})})
    assert (shares["early"].owned, shares["late"].owned) == ({0, 3}, {1, 2})


def test_a_worker_that_was_replaced_has_no_claim():
    both = frozenset({0})
    shares = assign(1, {"a": Report(1, 3, both, both), "b": Report(1, 4, both, both), "c": Report(1, 2, both, both)})
    assert shares["b"].owned == {0}
