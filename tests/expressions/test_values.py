"""What Esper cannot be asked about: Norikra's additions, faults, and limits."""

import pytest

from processors.expressions.code import Code
from processors.expressions.values import BadValue
from processors.queries.binder import bind_alone
from processors.queries.norikra_dialect import translated
from processors.queries.parser import parse, parse_expression
from processors.scoring.formulas import read_formula
from schemas.errors import QueryError
from schemas.norikra import Dialect
from tests.esper import headrace_rows


def value(text, **event):
    code = Code()
    return code.function("e0", [f"return {code.value(bind_alone(parse_expression(text)))}"])(event)


def test_norikra_s_names_and_percentiles():
    epl = "select NULLABLE(c), a.$0, m.$$0, a[1].x, percentile(v, 50), PERCENTILES(v, {0, 99.5}) from S"
    events = [(v, "S", {"v": v, "a": [1, {"x": 2}], "m": {"0": 3}}) for v in (1, 2, 3, 4)]
    assert headrace_rows({"q": epl}, None, events)["q"][-1][2] == {
        **{"c": None, "a.$0": 1, "m.$$0": 3, "a[1].x": 2},
        **{"percentile(v,50)": 3.0, "percentiles(v,{0,99.5})": {"0": 1.0, "99.5": 4.0}},
    }


def test_norikra_turns_a_dollar_in_an_alias_into_a_dot():
    statement = translated(parse("select x as a$b from S"), Dialect())
    assert [item.alias for item in statement.items] == ["a.b"]


def test_the_time_is_the_same_in_every_clause():
    epl = "select current_timestamp as t from S(current_timestamp > 1) where current_timestamp() < 3"
    assert headrace_rows({"q": epl}, None, [(at, "S", {}) for at in (1, 2, 3)])["q"] == [(2, False, {"t": 2})]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("s.length()", 4),
        ("s.indexOf('b')", 3),
        ("s.substring(1, 3)", "😀"),
        ("s.substring(0, 2)", "a\ufffd"),
        ("s.substring(5)", None),
        ("s.split('')", ["a", "😀", "b"]),
        (r"s regexp 'a\\uD83D\\uDE00(?=b).'", True),
        ("s.replaceAll('(?<first>a)', '${first}$0')", "aa😀b"),
        ("s.replaceAll('a', '$2')", None),
        ("s.matches(s || '(')", None),
        ("Integer.parseInt('1_0')", None),
        ("Long.parseLong('ff', 16)", 255),
        ("Math.round(-2.5)", -2),
        ("Math.round(0.49999999999999994)", 0),
        ("cast(1e30, int)", 2147483647),
        ("cast(' TRUE', boolean)", True),
        ("cast(true, int)", None),
        ("2 in ({1, 2}, 3)", True),
    ],
)
def test_values(text, expected):
    assert value(text, s="a😀b") == expected


@pytest.mark.parametrize(
    ("text", "s", "reason"),
    [
        ("cast(s, int)", "1.5", "cannot cast text"),
        ("s.length()", 12, "length needs text, but found a number"),
        ("'a' regexp s", "(", "the regular expression is wrong"),
        ("s regexp '(?=a)(a+)+b?[cd]'", "a" * 60, "too many steps"),
        (r"s regexp '(.*)(.*)(.*)\\1\\2[cd]'", "ab" * 100_000, "too many steps"),
        ("s.replaceAll('a*b|a', '')", "a" * 200_000, "too many steps"),
        ("s.split('(?=a*[bc])')", "a" * 200_000, "too many steps"),
        ("s.replace('a', s)", "a" * 100_000, "replace gives more than"),
        ("s.replaceAll('a', s)", "a" * 5000, "replacing gives more than"),
        ("s.split('a')", "a" * 200_000, "split gives more than"),
        ("s like '%' || s", "a" * 100_000, "too long"),
    ],
    ids=lambda each: str(each)[:30],
)
def test_a_fault_names_its_cause(text, s, reason):
    with pytest.raises(BadValue, match=reason):
        value(text, s=s)


def test_patterns_in_real_use_take_long_texts():
    assert value("s regexp '(a+)+b'", s="a" * 1_000_000) is False
    assert value("s regexp '^(?!.*bot).*$'", s="Mozilla " * 1000) is True
    assert value("s regexp '.{1,2000}'", s="é" * 2000) is True
    assert value(r"s.split('\\s+').size()", s="a word " * 1000) == 2000


@pytest.mark.parametrize("text", ["current_timestamp > x", "{x}", "x.split(',')", "last(x)"])
def test_a_formula_has_no_clock_lists_or_aggregates(text):
    with pytest.raises(QueryError, match="cannot stand in this expression"):
        read_formula(text, {"x"})
