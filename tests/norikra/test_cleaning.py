import copy
import re

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.norikra.cleaning import cleaned
from ingest.norikra.fields import observed
from schemas.errors import Refusal
from schemas.events import read_event
from schemas.limits import MAX_EVENT_DEPTH
from schemas.norikra import Field

BAD = None


@pytest.mark.parametrize(
    ("kind", "pairs"),
    [
        ("integer", [("12", 12), (" -3 ", -3), (12.9, 12), ("-12.9", -12), ("1e3", 1000), (str(2**63 - 1), 2**63 - 1)]),
        ("integer", [(sent, BAD) for sent in ("12x", "", "1_0", "\u0661", True, [1], 1e30, float("nan"), "9" * 5000)]),
        ("float", [(1, 1.0), ("1.5", 1.5), (".5e1", 5.0), ("nan", BAD), ("1e999", BAD), (False, BAD)]),
        ("string", [(12, "12"), (1.5, "1.5"), (True, "true"), (b"x", "x"), ({"a": 1}, BAD)]),
        ("boolean", [("TRUE", True), ("False", False), (0, BAD), ("", BAD), ("yes", BAD)]),
    ],
)
def test_a_declared_type_converts_what_really_is_such_a_value(kind, pairs):
    events = [{"a": sent, "b": [{"0": sent}]} for sent, _ in pairs] + [{"a": None}]
    batch = cleaned(events, dict.fromkeys(["a", "b.$0.$$0"], Field(kind, declared=True)))
    assert repr(batch.events) == repr([{"a": read, "b": [{"0": read}]} for _, read in pairs] + [{"a": None}])
    assert batch.bad_values["a"] == batch.bad_values["b.$0.$$0"] == sum(read is BAD for _, read in pairs)


@pytest.mark.parametrize(
    ("values", "widest"),
    [([1, 1.5], "float"), ([None, 1], "integer"), ([None], None), ([1, True], "string"), ([{}, 1], "integer")],
)
def test_an_undeclared_field_keeps_its_values_and_has_their_widest_type(values, widest):
    batch = cleaned([{"a": value} for value in values], {"a": Field("integer")})
    assert repr([event["a"] for event in batch.events]) == repr(values)
    assert observed(batch.events, batch.kinds) == {"a": widest}


KEYS = st.sampled_from(["a", "a b", "a.b", "a_b", "0", "", "é", b"a", b"k\xff", 1, None])
SCALARS = st.sampled_from([None, 1, "x y", b"x", b"\xff"])
VALUES = st.recursive(SCALARS, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3))


def plain(value, top=False):
    if isinstance(value, dict):
        pairs = [(str(key) if key == 1 else plain(key), plain(item)) for key, item in value.items() if key is not None]
        return {re.sub(r"\W", "_", key): item for key, item in pairs if not top or re.match(r"\D", key)}
    if isinstance(value, list):
        return [plain(item) for item in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


@given(st.lists(st.dictionaries(KEYS, VALUES, max_size=4) | VALUES, max_size=4))
def test_a_batch_is_cleaned_as_each_event_would_be_alone(sent):
    batch = cleaned(copy.deepcopy(sent), {})
    assert batch.events == [plain(each, top=True) for each in sent if isinstance(each, dict)]
    assert batch.strays == [each for each in sent if not isinstance(each, dict)]


def nested(levels):
    event = {"a": 1}
    for _ in range(levels - 1):
        event = {"a": event}
    return event


@pytest.mark.parametrize("levels", [MAX_EVENT_DEPTH + 1, 2000])
def test_only_an_event_past_the_limit_on_depth_is_refused(levels):
    assert cleaned([nested(MAX_EVENT_DEPTH)], {}).shallow
    batch = cleaned([nested(MAX_EVENT_DEPTH), nested(levels)], {})
    good, deep = map(msgspec.json.encode, batch.events)
    assert not batch.shallow and read_event(good) == nested(MAX_EVENT_DEPTH)
    with pytest.raises(Refusal, match="nested"):
        read_event(deep)
