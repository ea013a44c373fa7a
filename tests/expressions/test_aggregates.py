"""Aggregates against plain Python, however values leave, and with their state stored and read back at any time."""

import math
import random
import statistics

import pytest

from processors.expressions.code import Code, indented
from processors.expressions.folding import Leaving, compile_aggregates, compile_over_events
from processors.expressions.ranking import new_page
from processors.expressions.values import BadValue
from processors.queries.binder import bind
from processors.queries.parser import parse
from processors.state.sizes import SIZES
from processors.state.store import MemoryDisk, State
from processors.state.table import Table
from tests.engine.scenario import tiny_sizes


def bound(text):
    return bind(parse(f"select {text} from S"), {}).aggregates[0]


class Group:
    def __init__(self, texts, leaving):
        aggregates, values, code = tuple(map(bound, texts)), {}, Code()
        folding = compile_aggregates(aggregates, leaving, lambda expr: values.setdefault(expr, f"v{len(values)}"))
        lines = [f"{name} = {code.value(expr)}" for expr, name in values.items()]
        lines += ["if enters:", *indented(folding.enter), "else:", *indented([*folding.leave, "pass"])]
        self._fold = code.function("g, pages, e0, born, enters", lines)
        self._read = code.function("g, pages", [f"return [{', '.join(folding.results[each] for each in aggregates)}]"])
        self._new = code.function("", [f"return [{', '.join(folding.slots)}]"])
        self.disk = MemoryDisk()
        self._open()

    def _open(self):
        self._state = State(self.disk)
        self._groups, self._pages = Table(self._state, b"g", self._new), Table(self._state, b"p", new_page)

    def fold(self, event, born, enters=True):
        self._fold(self._groups.edit(0), self._pages, event, born, enters)

    def results(self):
        return self._read(self._groups.get(0), self._pages)

    def restart(self):
        self._groups.flush()
        self._pages.flush()
        self.disk.write(self._state.seal())
        self._open()


def of_numbers(function, least=1, distinct=False):
    def reference(events):
        values = [each["x"] for each in events if each["x"] is not None]
        values = list(set(values)) if distinct else values
        return function(values) if len(values) >= least else None

    return reference


def mean_deviation(values):
    return statistics.fmean(abs(value - statistics.fmean(values)) for value in values)


def best(choose, events):
    return choose((each for each in events if each["x"] is not None), key=lambda each: each["x"], default={}).get("s")


REFERENCES = {
    "count(distinct x)": of_numbers(len, 0, distinct=True),
    "count(distinct s, ok)": lambda events: len({each["s"] for each in events if each["ok"]} - {None}),
    "sum(distinct x)": of_numbers(sum, distinct=True),
    "min(x)": of_numbers(min),
    "max(x)": of_numbers(max),
    "fmax(s, ok)": lambda events: max((each["s"] for each in events if each["ok"] and each["s"]), default=None),
    "median(x)": of_numbers(statistics.median),
    "median(distinct x)": of_numbers(statistics.median, distinct=True),
    "stddev(x)": of_numbers(statistics.stdev, 2),
    "avedev(x)": of_numbers(mean_deviation),
    "percentile(x, 90)": of_numbers(lambda values: sorted(values)[len(values) * 90 // 100]),
    "percentile(x, 100)": of_numbers(max),
    "first(s)": lambda events: events[0]["s"] if events else None,
    "last(s)": lambda events: events[-1]["s"] if events else None,
    "last(*, ok)": lambda events: next((each for each in reversed(events) if each["ok"]), None),
    "first(x, 2)": lambda events: events[2]["x"] if len(events) > 2 else None,
    "last(x, 1)": lambda events: events[-2]["x"] if len(events) > 1 else None,
    "window(s)": lambda events: [each["s"] for each in events] or None,
    "window(distinct x, ok)": lambda events: list(dict.fromkeys(each["x"] for each in events if each["ok"])) or None,
    "maxby(x).s": lambda events: best(max, events),
    "minby(x).s": lambda events: best(min, events),
}


def random_event(draw):
    x = draw.choice([None, draw.randint(-30, 30), draw.randint(-60, 60) / 4])
    return {"x": x, "s": draw.choice([None, "a", "é" * 200, f"t{draw.randrange(20)}"]), "ok": draw.random() < 0.6}


def assert_right(results, events):
    for (text, reference), result in zip(REFERENCES.items(), results, strict=True):
        expected = reference(events)
        assert result == (pytest.approx(expected) if isinstance(expected, float) else expected), text


@pytest.mark.parametrize("leaving", Leaving)
@pytest.mark.parametrize("seed", range(6))
def test_random_histories(leaving, seed):
    draw = random.Random(seed)
    with tiny_sizes(draw):
        group, held = Group(REFERENCES, leaving), []
        for step in range(160):
            if leaving is Leaving.NEVER or (step < 80 and (draw.random() < 0.8 or not held)):
                for place in range(draw.randint(1, 2) if leaving is not Leaving.NEVER else 1):
                    born = {Leaving.NEVER: 0, Leaving.OLDEST_FIRST: step}.get(leaving, [step, place])
                    held.append((random_event(draw), born))
                    group.fold(*held[-1])
            elif held:
                born = held[0][1] if leaving is Leaving.OLDEST_FIRST else draw.choice(held)[1]
                for _ in range(draw.randint(1, 3) if step >= 80 else 1):
                    for each in held:
                        if each[1] == born:
                            group.fold(*each, enters=False)
                    held = [each for each in held if each[1] != born]
                    born = held[0][1] if held else None
            if draw.random() < 0.4:
                assert_right(group.results(), [event for event, _ in held])
            if draw.random() < 0.2:
                group.restart()
        group.restart()
    # An emptied group leaves nothing behind but the count of pages.
    assert held or len([key for key in group.disk.values if not key.startswith(SIZES)]) <= 1


def test_over_a_plain_list():
    draw = random.Random(1)
    events = [random_event(draw) for _ in range(700)]
    for some in ([], events[:5], events):
        assert_right([compile_over_events(bound(text))(some) for text in REFERENCES], some)


@pytest.mark.parametrize("leaving", Leaving)
def test_a_group_stays_small_while_it_holds_many_values(leaving):
    group = Group(["count(distinct x)", "percentile(x, 50)", "max(x)", "first(x)", "stddev(x)"], leaving)
    for place, x in enumerate(random.Random(1).sample(range(20_000), 20_000)):
        group.fold({"x": x}, 0 if leaving is Leaving.NEVER else place)
    assert group.results()[:3] == [20_000, 10_000, 19_999]
    group.restart()
    assert max(map(len, group.disk.values.values())) < 6000


def test_a_huge_value_leaves_no_trace_in_the_deviations():
    group = Group(["stddev(x)", "avedev(x)"], Leaving.ANY_ORDER)
    values = [1e18, math.inf, 1e12 + 0.25, 1e12 + 0.5, 1e12 + 0.75]
    for born, x in enumerate(values):
        group.fold({"x": x}, born)
    for born in (0, 1):
        group.fold({"x": values[born]}, born, enters=False)
    assert group.results() == [0.25, pytest.approx(1 / 6)]


def test_what_window_lists_is_limited():
    group = Group(["window(x)"], Leaving.ANY_ORDER)
    for born in range(3):
        group.fold({"x": "x" * 400_000}, born)
    with pytest.raises(BadValue, match="lists up to"):
        group.results()
    group.fold({"x": "x" * 400_000}, 0, enters=False)
    assert len(group.results()[0]) == 2
