"""Decides which worker owns each partition, and which ones keep a standby copy of it.

A partition that is being served moves only to even out the load, and only to a worker whose copy is warm.
"""

from collections import Counter
from collections.abc import Mapping
from math import ceil

import msgspec


class Report(msgspec.Struct, frozen=True):
    """What a worker tells the group when it joins."""

    standby_replicas: int
    generation: int = -1  # in which it was given what it owns
    owned: frozenset[int] = frozenset()
    warm: frozenset[int] = frozenset()  # it could serve these at once
    offsets: dict[int, int] = {}  # how much of each changelog its disk has


class Share(msgspec.Struct):
    owned: set[int] = set()
    standbys: set[int] = set()
    awaited: set[int] = set()  # once these standbys are warm, the worker asks for another assignment


def assign(partitions: int, reports: Mapping[str, Report]) -> dict[str, Share]:
    reports = dict(sorted(reports.items()))
    owners = _readiest(partitions, reports)
    targets = _balanced(owners, reports)
    replicas = min(max(report.standby_replicas for report in reports.values()), len(reports) - 1)
    shares = {worker: Share() for worker in reports}
    for number, standbys in _standbys(targets, replicas, reports).items():
        warm = [worker for worker, report in reports.items() if number in report.warm]
        target = targets[number]
        owner = target if target in warm else owners[number]
        followers = {target, *standbys} - {owner}
        cold = followers.difference(warm)
        # A warm copy is given up only when the one that replaces it is warm too.
        lacking = max(replicas - len(followers - cold), 0)
        spares = [worker for worker in warm if worker != owner and worker not in followers][:lacking]
        shares[owner].owned.add(number)
        for worker in followers.union(spares):
            shares[worker].standbys.add(number)
        for worker in cold if spares else cold & {target}:
            shares[worker].awaited.add(number)
    return shares


def _readiness(report: Report, number: int) -> tuple[bool, int]:
    return (True, 0) if number in report.warm else (False, report.offsets.get(number, 0))


def _readiest(partitions: int, reports: Mapping[str, Report]) -> dict[int, str]:
    """Who can serve each partition soonest."""
    by_age = sorted(reports.items(), key=lambda item: item[1].generation)
    holders = {number: worker for worker, report in by_age for number in report.owned}
    owners = {number: worker for number, worker in holders.items() if number in reports[worker].warm}
    loads = Counter(owners.values())
    for number in range(partitions):
        if number not in owners:
            ranks = {
                worker: (_readiness(report, number), -loads[worker], worker == holders.get(number))
                for worker, report in reports.items()
            }
            owners[number] = max(ranks, key=ranks.__getitem__)
            loads[owners[number]] += 1
    return dict(sorted(owners.items()))


def _balanced(owners: dict[int, str], reports: Mapping[str, Report]) -> dict[int, str]:
    """The even spread that the fewest moves lead to."""
    targets = dict(owners)
    loads = Counter(dict.fromkeys(reports, 0))
    loads.update(owners.values())
    while (most := max(loads.values())) > (least := min(loads.values())) + 1:
        takers = [worker for worker in reports if loads[worker] == least]
        moves = [(number, taker) for number, giver in targets.items() if loads[giver] == most for taker in takers]
        number, taker = max(moves, key=lambda move: _readiness(reports[move[1]], move[0]))
        loads[targets[number]] -= 1
        loads[taker] += 1
        targets[number] = taker
    return targets


def _standbys(owners: dict[int, str], replicas: int, reports: Mapping[str, Report]) -> dict[int, list[str]]:
    """Each owner's standbys are spread over the others, who then share its load if it goes."""
    chosen: dict[int, list[str]] = {number: [] for number in owners}
    owned = Counter(owners.values())
    loads: Counter[str] = Counter()
    pairs: Counter[tuple[str, str]] = Counter()

    def cost(number: int, worker: str) -> tuple[bool, bool, bool, int, int, int]:
        owner = owners[number]
        warm, offset = _readiness(reports[worker], number)
        crowded = pairs[owner, worker] >= ceil(owned[owner] * replicas / (len(reports) - 1))
        full = loads[worker] > ceil(len(owners) * replicas / len(reports))
        return full, crowded, not warm, -offset, pairs[owner, worker], loads[worker]

    for only_warm in (True, False):  # the copies that can stay have the first claim on the room
        for number, standbys in chosen.items():
            while len(standbys) < replicas:
                others = [worker for worker in reports if worker not in (owners[number], *standbys)]
                least, worker = min((cost(number, worker), worker) for worker in others)
                if only_warm and any(least[:3]):
                    break
                standbys.append(worker)
                loads[worker] += 1
                pairs[owners[number], worker] += 1
    return chosen
