"""Random statements of every kind give the rows of real Esper."""

import random

from tests.engine import any_statement
from tests.esper import EsperFailed, EsperRefused, comparable, headrace_rows

# Where docs/epl.md says that we differ, or the order of groups decides a row.
_DIFFERENT = (
    {"prev", "rate"},
    {"prior", "rate"},
    {"subquery", "rate"},
    {"first", "rstream"},
    {"grouped events", "having"},
    {"chain", "firstunique"},
    {"chain", "firsttime"},
    {"chain", "time_accum"},
    {"chain", "firstlength"},
    {"chain", "ext_timed_batch"},
    {"unidirectional", "rollup"},
    {"groupwin", "batch"},
    {"forced", "rate"},
    {"snapshot", "batch"},
    {"snapshot", "outer"},
    {"last", "order", "plain"},
    {"last", "join"},
    {"first", "join"},
    {"first", "counted", "rollup"},
)


def is_comparable(statement):
    return not any(traits <= statement.traits for traits in _DIFFERENT)


def test_random_statements_give_espers_rows(esper):
    compared = 0
    for seed in range(300):
        draw = random.Random(seed)
        statement, events = any_statement.statement(draw), list(any_statement.events(draw, 24, 1000))
        arguments = ({"q": statement.epl}, any_statement.TYPES, events, 1000, events[-1][0] + 120)
        try:
            expected = esper.run(*arguments)["q"] if is_comparable(statement) else None
        except (EsperRefused, EsperFailed):
            continue
        if expected is not None:
            assert comparable(headrace_rows(*arguments)["q"]) == comparable(expected), (seed, statement.epl)
            compared += 1
    assert compared > 150
