import re

import pytest

from processors.scoring.variables import compile_variables
from schemas.errors import Refusal
from schemas.scoring import Variable


def extractor(**variables):
    return compile_variables({name: Variable(**entry) for name, entry in variables.items()})


@pytest.mark.parametrize(
    ("given", "numerical", "categorical"),
    [
        (0, 0, 0),
        (2.5, 2.5, 2.5),
        (True, 1, True),
        ("12", 12, "12"),
        ("-1.5e1", -15.0, "-1.5e1"),
        (1 << 63, float(1 << 63), 1 << 63),
        *((text, -1, text) for text in ("", "nan", "1e999", "1_000", "1,5")),
        *((value, -1, "none") for value in (None, [1], {"a": 1})),
    ],
)
def test_a_value_takes_its_type_or_else_the_default(given, numerical, categorical):
    extract = extractor(n={"path": "$.a", "default": -1}, c={"path": "$.a", "type": "categorical", "default": "none"})
    assert repr(extract({"a": given}, "t")) == repr({"n": numerical, "c": categorical})


def test_an_indefinite_rule_gives_its_first_value():
    extract = extractor(bare={"path": "$.a[*]"}, padded={"path": "$.a[*]", "default": 0})
    assert extract({"a": [3, 4]}, "t") == {"bare": 3, "padded": 3}
    assert extract({"a": []}, "t") == extract({"a": [None, 4]}, "t") == {"padded": 0}


def test_a_variable_exists_only_for_its_event_type():
    extract = extractor(
        own={"path": "$.a", "event_type": 23, "default": 0}, twice={"expression": "own * 2", "default": 9}
    )
    assert extract({"a": 2}, "23") == {"own": 2, "twice": 4}
    assert extract({"a": 2}, "24") == {}


@pytest.mark.parametrize("path", ["$.tags", "$.tags[*]"])
def test_a_category_exists_only_if_the_list_holds_it(path):
    extract = extractor(
        five={"path": path, "category": 5, "default": 0},
        sport={"path": path, "category": "sport", "type": "categorical"},
        more={"expression": "five + 1", "default": 0},
    )
    assert extract({"tags": ["5", "sport", {}]}, "t") == {"five": 1, "sport": "sport", "more": 2}
    assert extract({"tags": ["sports", 6]}, "t") == extract({}, "t") == {}


def test_a_transformed_variable_sees_null_and_falls_back_on_its_default():
    extract = extractor(
        missing={"expression": "a is null"},
        inverse={"expression": "1 / a", "default": -1},
        size={"expression": "case when a > 3 then 'big' else 'small' end", "type": "categorical"},
        a={"path": "$.a"},
    )
    assert extract({"a": 4}, "t") == {"a": 4, "missing": 0, "inverse": 0.25, "size": "big"}
    assert extract({"a": 0}, "t")["inverse"] == -1
    assert extract({}, "t") == {"missing": 1, "inverse": -1, "size": "small"}


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        ({}, "either a `path` or an `expression`"),
        ({"path": "$.a", "expression": "a"}, "either a `path` or an `expression`"),
        ({"path": "$.a["}, "ends too early"),
        ({"path": "$.a", "default": "none"}, "is not numerical"),
        ({"expression": "z"}, "nothing called 'z'"),
        ({"expression": "a + b"}, "exactly one variable"),
        ({"expression": "1"}, "exactly one variable"),
        ({"expression": "v + 1"}, "must have a `path`"),
        ({"expression": "a", "category": 1}, "goes with a `path`"),
        ({"expression": "a", "event_type": "u"}, "would never exist"),
        ({"expression": "a || 'x'"}, "joins text"),
        ({"expression": "case when a > 1 then 'x' else 'y' end"}, "needs `type: categorical`"),
    ],
)
def test_a_refusal_names_the_variable_and_the_cause(entry, cause):
    with pytest.raises(Refusal, match=f"variable 'v': .*{re.escape(cause)}"):
        extractor(a={"path": "$.a", "event_type": "t"}, b={"path": "$.b"}, v=entry)


def test_the_rules_share_one_allowance_for_each_event():
    extract = extractor(**{f"v{number}": {"path": "$.a[*]"} for number in range(20)})
    with pytest.raises(Refusal, match=r"variable 'v10'.*steps"):
        extract({"a": [1] * 100_000}, "t")
    assert len(extract({"a": [1]}, "t")) == 20
