"""Random rules, each with a function that does plainly what the dialect says."""

import json
import operator
import re

NAMES = ["a", "b", "where", "it's", "é.["]
SCALARS = [None, True, False, 0, 1, 1.0, 2.5, -3, "", "a", "Ab", "1"]
NOTHING = object()


def random_document(draw, depth=4):
    kind = draw.random()
    if not depth or kind < 0.15:
        return draw.choice(SCALARS)
    if kind < 0.55:
        return [random_document(draw, depth - 1) for _ in range(draw.randint(0, 4))]
    return {name: random_document(draw, depth - 1) for name in draw.sample(NAMES, draw.randint(0, 5))}


def random_rule(draw):
    text, find, definite = _path(draw, draw.randint(1, 4), 2)

    def expected(document):
        found = find(document, document)
        return (found[0] if found else None) if definite else found

    return f"${text}", expected


def _members(value):
    return value if isinstance(value, list) else list(value.values()) if isinstance(value, dict) else []


def _descendants(value, listed=False):
    return [(value, listed)] + [
        each for member in _members(value) for each in _descendants(member, type(value) is list)
    ]


def _indexed(value, indexes):
    return [value[index] for index in indexes if isinstance(value, list) and -len(value) <= index < len(value)]


def _selector(draw, kind, depth):
    if kind == "name":
        name = draw.choice(NAMES)
        quoted = draw.choice([json.dumps(name), "'" + name.replace("'", "\\'") + "'"])
        return f"[{quoted}]", lambda value, _: [value[name]] if isinstance(value, dict) and name in value else []
    if kind in ("index", "indexes"):
        indexes = [draw.randint(-3, 3) for _ in range(1 if kind == "index" else 3)]
        return str(indexes), lambda value, _: _indexed(value, indexes)
    if kind == "slice":
        bounds = [draw.choice([None, -2, -1, 0, 1, 2]) for _ in range(3)]
        text = ":".join("" if bound is None else str(bound) for bound in bounds)
        return f"[{text}]", lambda value, _: value[slice(*bounds)] if type(value) is list and bounds[2] != 0 else []
    if kind == "star":
        return "[*]", lambda value, _: _members(value)
    text, holds = _test(draw, depth - 1)
    return f"[?({text})]", lambda value, root: [
        each for each in ([value] if isinstance(value, dict) else _members(value)) if holds(each, root)
    ]


def _path(draw, length, depth, wide=True):
    text, steps, definite = "", [], True
    for _ in range(length):
        kinds = ["name", "name", "index"] + wide * (["indexes", "slice", "star"] + 3 * depth * ["filter"])
        kind, deep = draw.choice(kinds), wide and draw.random() < 0.25
        spelled, select = _selector(draw, kind, depth)
        if spelled in ("[*]", '["a"]', '["where"]') and draw.random() < 0.7:
            text += (".." if deep else ".") + spelled.strip('["]')
        else:
            text += (".." if deep else draw.choice([".", ""])) + spelled
        steps.append((select, deep, kind))
        definite &= not deep and kind in ("name", "index")

    def find(start, root):
        values = [start]
        for select, deep, kind in steps:
            if deep:
                within = [each for value in values for each in _descendants(value)]
                values = [each for each, listed in within if not (kind == "filter" and listed and type(each) is dict)]
            values = [found for value in values for found in select(value, root)]
        return values

    return text, find, definite


def _query(draw, depth, wide):
    text, find, _ = _path(draw, draw.randint(0, 2), depth, wide)
    if draw.random() < 0.2:
        return f"${text}", lambda _, root: find(root, root)
    return f"@{text}", find


def _operand(draw, literal_share):
    if draw.random() < literal_share:
        value = draw.choice(SCALARS)
        return json.dumps(value), lambda *_: value
    text, find = _query(draw, 0, wide=False)
    return text, lambda value, root: next(iter(find(value, root)), NOTHING)


def _canonical(value):
    if isinstance(value, dict):
        return {name: _canonical(member) for name, member in value.items()}
    return list(map(_canonical, value)) if isinstance(value, list) else (isinstance(value, bool), value)


def _compare(left, op, right):
    same = _canonical(left) == _canonical(right)
    kinds = {type(left), type(right)}
    if (kinds == {str} or kinds <= {int, float}) and not same and op[0] in "<>":
        return (operator.lt if op[0] == "<" else operator.gt)(left, right)
    return not same if op == "!=" else same and "=" in op


def _test(draw, depth, nesting=2):
    kind = draw.choice(["compare", "compare", "compare", "exists", "match"] + nesting * ["logic", "not"])
    if kind == "compare":
        (one, left), (other, right) = _operand(draw, 0.15), _operand(draw, 0.7)
        op = draw.choice(["==", "!=", "<", "<=", ">", ">="])
        return f"{one} {op} {other}", lambda *place: _compare(left(*place), op, right(*place))
    if kind == "exists":
        (text, find), negated = _query(draw, depth, wide=True), draw.random() < 0.3
        return "!" * negated + text, lambda *place: bool(find(*place)) != negated
    if kind == "match":
        (text, left), pattern, flag = _operand(draw, 0), draw.choice(["a", "a.*", r"\d|", "b"]), draw.choice(["", "i"])
        matches = re.compile(pattern, re.I if flag else 0).fullmatch
        return f"{text} =~ /{pattern}/{flag}", lambda *place: type(left(*place)) is str and matches(left(*place))
    (a, first), (b, second), (c, third) = (_test(draw, depth, nesting - 1) for _ in range(3))
    if kind == "not":
        return f"!({a})", lambda *place: not first(*place)
    if draw.random() < 0.5:
        return f"(({a} || {b}) && {c})", lambda *place: (first(*place) or second(*place)) and third(*place)
    return f"({a} || {b} && {c})", lambda *place: first(*place) or (second(*place) and third(*place))
