import gzip
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from processors.scoring import discovery
from processors.scoring.discovery import Survey
from processors.scoring.formulas import read_formula
from processors.scoring.revisions import revised
from processors.scoring.variables import compile_variables
from schemas.scoring import Scoring
from services.commands.discover import discover
from services.failure import Failure
from services.manifest import parse_manifest

EVENTS = [
    {"event_id": 23, "items": [{"price": 30}, {"price": 2.5}], "note": None},
    {"event_id": "23", "items": [{"price": "free"}]},
    {"event_id": "NO", "a b": 1, "a-b": True},
]
TEXT = st.text(st.sampled_from("a1e'\"\\.[]#: \n\x00\x7f\x85\u2028\ufeffż²😀\U000e0001"), max_size=4)
SCALARS = TEXT | st.integers(-5, 5) | st.booleans() | st.floats(allow_nan=False, allow_infinity=False)
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3))


@pytest.fixture(scope="module")
def sample(tmp_path_factory):
    return tmp_path_factory.mktemp("sample") / "sample.json"


@pytest.fixture
def proposed(sample, capsys):
    def run(content, file=sample, code=0):
        file.write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        assert discover(str(file), None, "event_id", None, 20) == code
        return capsys.readouterr().out

    return run


def applied(text):
    return revised(Scoring(), parse_manifest(text, "proposed").scoring, 1)[0].variables


def leaves(value):
    members = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return [value] if members is None else [leaf for member in members for leaf in leaves(member)]


def test_a_proposal_has_its_type_coverage_and_examples(proposed):
    text = proposed(EVENTS)
    assert list(applied(text)) == [
        *("e23_event_id", "e23_items_0_price", "e23_items_1_price"),
        *("NO_event_id", "NO_a_b", "NO_a_b_2"),
    ]
    assert "(2 of 2); examples: 30, \"free\"\n    path: \"$.['items'].[0].['price']\"\n    type: categorical" in text
    assert "coverage: 50% (1 of 2); examples: 2.5\n    path: \"$.['items'].[1].['price']\"\n    type: numerical" in text


def test_applied_proposals_extract_every_leaf(proposed):
    @settings(max_examples=100, deadline=None, derandomize=True, database=None)
    @given(st.dictionaries(TEXT, VALUES, max_size=4), TEXT.filter(bool))
    def check(fields, event_type):
        variables = applied(proposed([event := fields | {"event_id": event_type}]))
        values = compile_variables(variables)(event, event_type)
        assert sorted(map(repr, values.values())) == sorted(map(repr, leaves(event)))
        for name in variables:
            read_formula(name, variables)

    check()


def test_every_form_of_a_file_gives_the_same(proposed, tmp_path):
    lines = [json.dumps(each) for each in EVENTS]
    archived = [json.dumps({"stream": "activity", "at": 1, "event": each}) for each in EVENTS]
    expected = proposed(EVENTS)
    assert proposed(("\ufeff" + "\r\n\r\n".join(lines)).encode()) == expected
    assert proposed(gzip.compress("\n".join(lines).encode()), tmp_path / "sample.gz") == expected
    assert proposed("\n".join(archived).encode()) == expected
    assert proposed("\n".join([*lines, "{broken"]).encode(), code=1) == expected


def test_a_bid_request_counts_once_for_each_impression(proposed):
    request = {"id": "r", "imp": [{"id": "1", "bidfloor": 0.5}, {"id": "2"}]}
    text = proposed(request)
    assert list(applied(text)) == ["bid_id", "bid_imp_0_id", "bid_imp_0_bidfloor"]
    assert "50% (1 of 2); examples: 0.5" in text
    assert proposed({"key": "r", "user": None, "time": 1, "event_type": "bid", "request": request, "reply": []}) == text


def test_what_is_left_out_is_said_and_the_rest_can_be_applied(proposed):
    text = proposed([{"wide": dict.fromkeys(range(1200), 1), "x" * 3000: 1, "list": [0] * 21}, {"list": [1]}])
    assert len(variables := applied(text)) == 1000
    assert "any_list_0" in variables
    for note in ("rarest leaves", "more than 2048 characters", "first 20 items", "2 events name no type"):
        assert note in text


def test_a_survey_follows_a_bounded_number_of_leaves(monkeypatch):
    monkeypatch.setattr(discovery, "MAX_LEAVES", 5)
    survey = Survey(20)
    for number in range(50):
        survey.add({"common": 1, f"id{number}": 1}, "t")
    assert [each.holders for each in survey.proposals()] == [50, 1, 1, 1, 1]
    assert survey.omissions


def test_an_empty_sample_is_an_error(proposed):
    with pytest.raises(Failure, match="no event with a value"):
        proposed([])
