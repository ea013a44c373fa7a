import json
import random
import re
from collections import Counter
from contextlib import suppress

import pytest

from processors.expressions.linear_patterns import Pattern
from processors.scoring.paths import TooCostly, compile_path, parse_path
from schemas.errors import Refusal
from tests.commands.processes import CHECKOUT
from tests.rules.reference import random_document, random_rule


def public_cases(name):
    if not (file := CHECKOUT.parent / "shared/cases/jsonpath" / name).exists():
        pytest.skip(f"{name} is not beside the checkout")
    return json.loads(file.read_text())


def exactly(value):
    """Unlike ==, this tells true from 1."""
    return json.dumps(value)


def test_every_case_of_the_dialect():
    for case in public_cases("dialect.json"):
        assert exactly(compile_path(case["path"])(case["document"])) == exactly(case["expected"]), case["name"]


def test_no_valid_query_of_rfc_9535_is_silently_wrong():
    outcomes, differences = Counter(), {}
    for case in public_cases("cts.json")["tests"]:
        try:
            rule = compile_path(text := case["selector"])
        except Refusal:
            outcomes["refused"] += not case.get("invalid_selector")
            continue
        if not case.get("invalid_selector"):
            allowed = case.get("results") or [case["result"]]
            if parse_path(text).definite:
                allowed = [found[0] if found else None for found in allowed]
            if exactly(found := rule(case["document"])) in map(exactly, allowed):
                outcomes["same"] += 1
            else:
                assert isinstance(case["document"], dict), text
                differences[text] = found == [case["document"]] or found
    assert outcomes == {"same": 342, "refused": 110}
    # A filter on an object tests that object itself.
    assert differences == {"$[?@]": True, "$[?$]": True, "$[?@.a == 1]": True, "$[?@<3]": []}


@pytest.mark.parametrize("seed", range(5))
def test_random_rules_equal_the_reference(seed):
    draw, matched = random.Random(seed), 0
    documents = [random_document(draw) for _ in range(12)]
    for _ in range(100):
        text, expected = random_rule(draw)
        for document in documents:
            found = compile_path(text)(document)
            assert exactly(found) == exactly(expected(document)), (text, document)
            matched += found not in (None, [])
    assert matched > 50


def test_a_damaged_rule_is_refused_or_runs():
    draw, ran = random.Random(1), 0
    pieces = [*"$@.*[]()?!,:'\"/\\-1a é\ud800", "..", "&&", "==", "=~", "true", "'a'", "!(", "=~/a/", "1.5", ""]
    for _ in range(2500):
        text = draw.choice(["$.a[0]..b[1:2].*", "$[?(@.a == 1 || !(@['b'] =~ /x/i) && 2 < $.a)]", "$..[?@[?!@]]"])
        for _ in range(draw.randint(1, 2)):
            at = draw.randrange(len(text) + 1)
            text = text[:at] + draw.choice(pieces) + text[at + draw.randint(0, 3) :]
        with suppress(Refusal):
            json.dumps(compile_path(text)([{"a": [1, "x"], "b": "x"}, [2]]))
            ran += 1
    assert 100 < ran < 2000


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("a.b", "starts with $"),
        ("$.a[", "ends too early"),
        ("$.a]", "column 4: unexpected ']'"),
        ("$['a','b']", "lists of names"),
        ("$.a.length()", "functions are not supported"),
        ("$[?(@.a in [1])]", "that operator is not supported"),
        ("$[?(@.a size 2)]", "that operator is not supported"),
        ("$[?(@.a = 1)]", "compare with =="),
        ("$[?(@.a == b)]", "must be in quotes"),
        ("$[?(@.a * 2 == 4)]", "arithmetic"),
        ("$[?(@.* == 1)]", "single names and indexes"),
        ("$[?(@.a =~ 'x')]", "between slashes"),
        ("$[?(@.a =~ /x/g)]", "flags"),
        (r"$[?(@.a =~ /(a)\1/)]", "RE2"),
        (f"$[?(@.a =~ /{'.{900}' * 2}/)]", "instructions"),
        (r"$['\d']", "escape"),
        ("$['a]", "not closed"),
        ("$[1.5]", "whole number"),
        ("$" + ".a" * 129, "129 steps"),
        ("$" + "[?@" * 17 + "]" * 17, "nested"),
        ("$." + "a" * 2047, "2049 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_a_refusal_names_its_cause(text, cause):
    with pytest.raises(Refusal, match=re.escape(cause)):
        compile_path(text)


def nested(levels, innermost=1):
    return [nested(levels - 1, innermost)] if levels else innermost


def test_rules_at_the_limits_run():
    assert compile_path("$" + "[0]" * 128)(nested(128)) == 1
    assert compile_path("$" + "[*]" * 128)(nested(128)) == [1]
    assert compile_path("$" + "[?@" * 16 + "]" * 16)(nested(16)) == [nested(15)]
    assert compile_path(f"$[?({'||'.join(['@==7'] * 330)})]")([7]) == [7]


def test_names_and_literals_stay_text():
    text = '\') or __import__("os") #\n{constant_0}'
    assert compile_path(f"$[?(@[{json.dumps(text)}] == {json.dumps(text)})].*")({text: text}) == [text]
    assert compile_path("$['*'].not.constant_0")({"*": {"not": {"constant_0": 1}}}) == 1


def test_a_deep_filter_tests_each_value_once():
    assert compile_path("$..[?(@.id)].id")({"id": 1, "a": [{"id": 2, "b": {"id": 3}}]}) == [1, 2, 3]


@pytest.mark.parametrize("pattern", ["(a+)+b", "a*" * 20 + "b", "a*a*b"])
def test_a_regular_expression_does_not_backtrack(pattern):
    assert compile_path(f"$[?(@ =~ /{pattern}/)]")(["a" * 60, "a" * 100_000, "aab"]) == ["aab"]


@pytest.mark.filterwarnings("error")
def test_the_quick_way_for_simple_patterns_agrees_with_re2():
    draw, matched = random.Random(1), 0
    pieces = [*"aK1 .-_|*+?", ".*", r"\d", r"\W", r"\w", r"\.", r"\/", "[a-k]", "[^a.]", "[Z-a]", "[^K-a]", "[_-a]"]
    pieces += ["(a|K1)", "(|.)"]
    for _ in range(1500):
        with suppress(Refusal):
            pattern = Pattern("".join(draw.choices(pieces, k=draw.randint(0, 4))), draw.choice(["", "i", "s", "im"]))
            for text in ("".join(draw.choices("aAkK1 .-_/^\n\v", k=draw.randint(0, 3))) for _ in range(20)):
                if pattern.match_short:
                    assert bool(pattern.match_short(text)) == pattern.matches(text)
                    matched += pattern.matches(text)
    assert matched > 500


@pytest.mark.parametrize(
    ("text", "document"),
    [
        ("$" + "..*" * 12, nested(60)),
        ("$" + "[0,-1]" * 40, nested(40)),
        ("$[?($[?(@ == 1)])]", [0] * 2000),
        ("$[?($[0] == $[1])]", [[0] * 2000] * 2 + [0] * 2000),
        ("$[?($[0] =~ /.*a.{100}/)]", ["b" * 10_000] + [0] * 2000),
    ],
    ids=["descents", "indexes", "filters", "equality", "matches"],
)
def test_runaway_work_is_refused(text, document):
    with pytest.raises(TooCostly):
        compile_path(text)(document)


def test_a_scan_of_a_large_event_is_within_the_allowance():
    event = {"items": [{"price": number, "tags": ["a"]} for number in range(35_000)]}
    assert len(json.dumps(event)) > 1 << 20
    assert len(compile_path("$..price")(event)) == 35_000
