"""Who runs which job, at what size. A further peer is one more entrant for each of its record forms."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass

from tests.bench import report, study
from tests.bench.broker import local_broker
from tests.bench.queries import jobs
from tests.bench.queries.sides import Headrace, Quix, QuixOnEnvelopes
from tests.bench.queries.trial import ROUNDS, Entrant, Trial
from tests.bench.report import say


@dataclass(frozen=True)
class Contest:
    text: str
    entrants: list[Entrant]


def _ten_times_more(kind, job, small, large):
    """Both windows are full before the measurement, with 30,000 and 300,000 events."""
    entrants = [Entrant("headrace", Headrace, job, small, 5, 18), Entrant("headrace-10x", Headrace, job, large, 32, 18)]
    return Contest(f"a {kind} window beside one that holds ten times more", entrants)


CONTESTS = {
    "filter": Contest(
        "a filter, beside Quix Streams",
        [
            Entrant("headrace", Headrace, jobs.Filter, 0, 5, 90),
            Entrant("quix", QuixOnEnvelopes, jobs.Filter, 0, 5, 90),
            Entrant("quix", Quix, jobs.Filter, 0, 2, 12),
        ],
    ),
    "batch": Contest(
        "a grouped time_batch, beside Quix Streams",
        [
            Entrant("headrace", Headrace, jobs.Batch, 2000, 4, 60),
            Entrant("quix", QuixOnEnvelopes, jobs.Batch, 2000, 2, 12),
            Entrant("quix", Quix, jobs.Batch, 2000, 2, 6),
        ],
    ),
    "sliding": Contest(
        "a sliding aggregate over a million keys, beside Quix Streams",
        [
            Entrant("headrace", Headrace, jobs.Sliding, 120_000, 120, 18),
            Entrant("quix", QuixOnEnvelopes, jobs.Sliding, 120_000, 1, 3),
            Entrant("quix", Quix, jobs.Sliding, 120_000, 1, 3),
        ],
    ),
    "pattern": Contest(
        "an absence pattern, beside Quix Streams",
        [
            Entrant("headrace", Headrace, jobs.Absence, 2000, 4, 45),
            Entrant("quix", QuixOnEnvelopes, jobs.Absence, 2000, 4, 45),
            Entrant("quix", Quix, jobs.Absence, 2000, 3, 6),
        ],
    ),
    "statements": Contest(
        "100 filter statements on one stream beside one",
        [
            Entrant("headrace", Headrace, jobs.ManyFilters, 1, 5, 90),
            Entrant("headrace-100", Headrace, jobs.ManyFilters, 100, 5, 30),
        ],
    ),
    "time-window": _ten_times_more("time", jobs.TimeWindow, 3000, 30_000),
    "length-window": _ten_times_more("length", jobs.LengthWindow, 30_000, 300_000),
    "unique-window": _ten_times_more("unique", jobs.UniqueWindow, 30_000, 300_000),
}
SIDES = list(dict.fromkeys(entrant.side for contest in CONTESTS.values() for entrant in contest.entrants))


def run(folder, names, sides, scale):
    chosen = {name: [entrant for entrant in CONTESTS[name].entrants if entrant.side in sides] for name in names}
    for worker in {entrant.worker for entrants in chosen.values() for entrant in entrants}:
        worker.install()
    with local_broker(folder / "kafka") as broker:
        results = {
            name: _hold(name, [Trial(name, entrant, scale, broker, folder) for entrant in entrants])
            for name, entrants in chosen.items()
            if entrants
        }
    for name, figures in results.items():
        first = next(iter(figures.values()))
        for side, figure in figures.items():
            say(f"{name:>13} {side:>12}: {figure:>9,} events per CPU second, {first / figure:5.2f} times the cost")


def _hold(name, trials):
    runs = {}
    with ExitStack() as running:
        with ThreadPoolExecutor() as pool:  # starting is mostly waiting
            list(pool.map(running.enter_context, [trial.worker for trial in trials]))
        for trial in trials:
            trial.warm_up()
        for _ in range(ROUNDS):  # in turns, so that a slow spell of the machine falls on all
            for trial in trials:
                trial.measure()
        for trial in trials:
            runs.setdefault(trial.entrant.side, {})[trial.worker.form] = trial.checked_figures()
    figures = {side: max(run["events_per_cpu_second"] for run in forms.values()) for side, forms in runs.items()}
    report.save("bench.json", name, figures)
    conditions = {key: value for key, value in study.conditions().items() if key != "commit_interval_ms"}
    report.save_details(name, {"conditions": conditions, "sides": runs})
    return figures
