"""Random statements, each with its meaning attached, and random events for them."""

import dataclasses
import operator

from tests.engine.reference import Aggregate, Side, Statement, Term

STREAMS = ("A", "B", "C")
FIELDS = ("k", "g", "v")  # of every stream, derived ones too. `k` is never null, so it can be a key
WINDOWS_MS = (5, 20, 20, 50)

_OPERATORS = {
    "=": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    ">=": operator.ge,
    "+": operator.add,
    "-": operator.sub,
}


def events(draw, count, start):
    """(time, stream, event). Times are close enough for events to arrive and leave together."""
    at, keys = start, draw.choice((2, 5, 12))
    for _ in range(count):
        at += draw.choices((0, 1, 2, 5, 20, 120), (35, 20, 20, 18, 6, 1))[0]
        event = {"k": draw.randrange(keys), "g": draw.choice((0, 1, 2, 3, None)), "v": draw.randrange(20)}
        yield at, draw.choice(STREAMS), event


def statements(draw):
    """By name, each after those that feed it."""
    found, streams = {}, list(STREAMS)
    for number in range(draw.choice((1, 2, 3, 4))):
        made = statement(draw, streams)
        if draw.random() < 0.45:
            made = _inserting(draw, made, f"D{number}")
            streams += [f"D{number}"] * 3
        found[f"q{number}"] = made
    return found


def statement(draw, streams, *, joins=(1, 1, 2, 2, 3)):
    count = draw.choice(joins)
    style = draw.choice(("commas", "inner", "outer", "outer")) if count > 1 else "commas"
    usual = draw.choice(("k", "k", "g"))
    sides, conditions = [], []
    for number in range(count):
        window_ms = draw.choice(WINDOWS_MS if count > 1 else (*WINDOWS_MS, None))
        side = Side(draw.choice(streams), window_ms, _test(draw, [None]) if draw.random() < 0.2 else None)
        other = draw.randrange(number or 1)
        if number and style == "commas":
            conditions += [_link(draw, other, number, usual)] if count > 2 or draw.random() < 0.9 else []
        elif number:
            kind = "inner" if style == "inner" else draw.choice(("left", "right", "full", "full", "inner"))
            side = dataclasses.replace(side, join=kind, on=_link(draw, other, number, usual), joined_to=other)
        sides.append(side)
    if style == "outer" and draw.random() < 0.4:
        conditions.append(_is_null(column(draw.randrange(count), usual)))
    if draw.random() < 0.3:
        conditions.append(_test(draw, range(count)))
    selector = draw.choice(("istream", "istream", "rstream", "irstream", "irstream"))
    made = Statement(sides, {}, selector, _all(conditions) if conditions else None)
    # An outer join's old rows do not mirror its new ones, which leaves its aggregates without a plain meaning.
    return with_output(draw, made, aggregated=style != "outer" and draw.random() < 0.6)


def with_output(draw, made, *, aggregated):
    sides = range(len(made.sides))
    columns = {f"c{number}": _value(draw, sides) for number in range(draw.choice((0, 1, 2, 3)))}
    group, having = (), None
    if aggregated:
        group = [_any_column(draw, sides) for _ in range(draw.choice((0, 1, 1, 1, 2)))]
        group = tuple({term.text: term for term in group}.values())
        columns = {f"c{number}": term for number, term in enumerate(group) if draw.random() < 0.9}
        if draw.random() < 0.2:
            columns["own"] = _apply("+", column(0, "v"), _apply("+", column(0, "k"), column(0, "g")))
        columns |= {f"a{number}": _aggregate(draw, sides) for number in range(draw.choice((1, 2, 3)))}
        having = (_aggregate(draw, sides), draw.choice((0, 1, 5))) if draw.random() < 0.25 else None
    made = dataclasses.replace(made, columns=columns, group=group, having=having, rate=None)
    # The rows of one update of a join have no order, so none of them is the last.
    kinds = ("last", "last", "") if len(sides) == 1 or made.row_per_group else ("",)
    return (
        dataclasses.replace(made, rate=(draw.choice(kinds), draw.choice((7, 10, 40)))) if draw.random() < 0.3 else made
    )


def column(side, name):
    if side is None:
        return Term(name, lambda row: row[0].get(name))
    return Term(f"s{side}.{name}", lambda row: (row[side] or {}).get(name))


def _inserting(draw, made, stream):
    sides = range(len(made.sides))
    if made.aggregated:
        terms = [*made.group, *(_aggregate(draw, sides, ("count", "min", "max")) for _ in FIELDS)]
    else:
        terms = [column(draw.choice(sides), name) for name in FIELDS]
    selector = draw.choice(("istream", "istream", "istream", "rstream"))
    return dataclasses.replace(made, columns=dict(zip(FIELDS, terms, strict=False)), insert=(selector, stream))


def _link(draw, other, side, usual):
    names = [(usual, usual)] if draw.random() < 0.75 else [(draw.choice("kg"), draw.choice("kg"))]
    names += [("g", "g")] if draw.random() < 0.15 and names == [("k", "k")] else []
    return _all([_apply("=", column(other, theirs), column(side, own)) for theirs, own in names])


def _aggregate(draw, sides, functions=("count", "sum", "avg", "min", "max")):
    return Aggregate(draw.choice(functions), _value(draw, sides), draw.random() < 0.2)


def _any_column(draw, sides):
    return column(draw.choice(sides), draw.choice("kkggv"))


def _value(draw, sides):
    value = column(draw.choice(sides), draw.choice("kgvvv"))
    return _apply(draw.choice("+-"), value, _any_column(draw, sides)) if draw.random() < 0.3 else value


def _test(draw, sides):
    number = draw.randrange(8)
    other = Term(str(number), lambda row: number) if draw.random() < 0.7 else _any_column(draw, sides)
    return _apply(draw.choice(("!=", "<", ">=", ">=")), _any_column(draw, sides), other)


def _apply(symbol, left, right):
    def of(row):
        operands = left.of(row), right.of(row)
        return None if None in operands else _OPERATORS[symbol](*operands)

    return Term(f"{left.text} {symbol} {right.text}", of)


def _is_null(term):
    return Term(f"{term.text} is null", lambda row: term.of(row) is None)


def _all(terms):
    return Term(" and ".join(term.text for term in terms), lambda row: all(term.of(row) for term in terms))
