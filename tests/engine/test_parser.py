"""What is refused, and how."""

import pytest

from processors.queries import revisions
from schemas.catalog import App
from schemas.errors import QueryError
from schemas.limits import MAX_EPL_CHARS, MAX_EXPRESSION_DEPTH, MAX_JOINED_STREAMS


def register(epl):
    return revisions.put_query(App(), "q", epl, reset=False, at=1)


def refusal(epl):
    with pytest.raises(QueryError) as raised:
        register(epl)
    return raised.value


@pytest.mark.parametrize(
    ("marked", "reason"),
    [
        ("select a,\n  b c ^d from S", "unexpected 'd'"),
        ("select a from S where^", "ends too early"),
        ("^", "ends too early"),
        ("select a\nfrom S\nwhere b = ^'open", "the string is not closed"),
        ("select a from S ^-- note", "comments start with //"),
        ("select a from S#time(5 ^mins)", "'mins' is no unit of time"),
        ("select a from S#time(^0 sec)", "a period must lie between"),
        ("select a from S#^time(a)", "the window time takes period"),
        ("select ^9223372036854775808 from S", "more than 64 bits"),
        ("select a, ^b as a from S", "two columns are called 'a'"),
        ("select a from S where ^sum(a) > 1", "an aggregate cannot stand in where"),
        ("select ^sum(max(a)) from S", "inside another"),
        ("select max(^*) from S", "only count, first, last and window take *"),
        ("select g, count(*) from S group by g having ^v > 1", "having can only use"),
        ("select * from S#time(1) s, ^T t", "a joined stream needs a window"),
        ("select * from S#time(1), ^S#time(2)", "two streams are called 'S'"),
        ("select * from S#time(1) s left outer join T#time(1) t on ^s.a < t.a", "on must link"),
        ("insert into ^T(a, b) select a from S", "one name for each selected column"),
        ("select a from ^`no/such`", "a stream's name"),
    ],
)
def test_a_mistake_is_named_with_its_line_and_column(marked, reason):
    before = marked[: marked.index("^")].split("\n")
    error = refusal(marked.replace("^", ""))
    assert reason in error.reason
    assert (error.line, error.column) == (len(before), len(before[-1]) + 1)


@pytest.mark.parametrize(
    ("epl", "feature"),
    [
        ("select a from S#rank(a, 3, b)", "the window rank"),
        ("select a from S output at (*, *, *, *, *)", "output at"),
        ("select a from S output last when a > 1", "output when"),
        ("insert irstream into T select a from S", "insert irstream"),
    ],
)
def test_what_is_not_supported_is_refused_by_name(epl, feature):
    assert refusal(epl).reason.startswith(f"{feature} is not supported")


@pytest.mark.parametrize(
    "nest",
    [
        lambda depth: "not " * depth + "a",
        lambda depth: "(a and " * depth + "a" + ")" * depth,
        lambda depth: "+".join("a" * (depth + 1)),
        lambda depth: "coalesce(a," * depth + "a" + ")" * depth,
        lambda depth: "case a when 1 then " * depth + "a" + " end" * depth,
    ],
)
@pytest.mark.parametrize("place", ["select {} from S", "select a from S({})", "select count(*) from S group by {}"])
def test_nesting_is_limited(nest, place):
    assert "q" in register(place.format(nest(MAX_EXPRESSION_DEPTH - 1))).queries
    for depth in (MAX_EXPRESSION_DEPTH + 1, 2500):
        assert "nested more than" in refusal(place.format(nest(depth))).reason


def test_size_is_limited():
    assert "q" in register("select a from S".ljust(MAX_EPL_CHARS)).queries
    assert "the limit is" in refusal("select a from S".ljust(MAX_EPL_CHARS + 1)).reason
    assert "too complex" in refusal(f"select case {'when a then 1 ' * 3000} end from S").reason
    assert "too long" in refusal("select 1e99999999 from S").reason


def test_joins_are_limited():
    def join(count):
        links = " and ".join(f"s{side}.a = s{side + 1}.b" for side in range(count - 1))
        return f"select irstream * from {', '.join(f'S#time(1) s{side}' for side in range(count))} where {links}"

    assert "q" in register(join(MAX_JOINED_STREAMS)).queries
    assert "a join takes up to" in refusal(join(MAX_JOINED_STREAMS + 1)).reason
