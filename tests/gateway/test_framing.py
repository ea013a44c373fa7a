import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ingest.errors import HttpError
from ingest.native.framing import split_events
from schemas.errors import Refusal
from schemas.limits import MAX_BATCH_EVENTS

VALUES = st.recursive(
    st.none() | st.integers() | st.text('a[]{},"\\\n'),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text('k]}"'), inner, max_size=3),
    max_leaves=8,
)


def split(body: bytes, *, lines: bool = False) -> list[bytes]:
    return [bytes(text) for text in split_events(body, declared_as_lines=lines)]


@pytest.mark.parametrize(
    ("body", "events"),
    [
        (b"", []),
        (b" [ ] ", []),
        (b'{\n "a": 1\n}\n', [b'{\n "a": 1\n}']),
        (b'[{"a":1} ,\n 2]', [b'{"a":1}', b"2"]),
        (b'\r\n{"a":1}\r\n\r\n  \n{"a":2}', [b'{"a":1}', b'{"a":2}']),
        (b'{"a":\n{"a":2}', [b'{"a":', b'{"a":2}']),
        (b'{"a":1}{"a":"}{"}\r{}', [b'{"a":1}', b'{"a":"}{"}', b"{}"]),
        (b'{}\n{\n "a": [\n {"b":1}\n ]\n}', [b"{}", b'{\n "a": [\n {"b":1}\n ]\n}']),
        (b'{\n "a": NaN\n}\n{\n}', [b'{\n "a": NaN\n}', b"{\n}"]),
        (b'{"a":1}\noops\n{"a":2}\n{"a', [b'{"a":1}', b"oops", b'{"a":2}', b'{"a']),
        (b'[1]\n{"a":2}', [b"[1]", b'{"a":2}']),
        (b'[{"a":NaN},{"a":"\\ud800"},{}]', [b'{"a":NaN}', b'{"a":"\\ud800"}', b"{}"]),
        (b"[%b,{}]" % (b"[" * 5000 + b"]" * 5000), [b"[" * 5000 + b"]" * 5000, b"{}"]),
    ],
    ids=lambda value: str(value)[:30],
)
def test_events_are_found_as_they_were_written(body: bytes, events: list[bytes]) -> None:
    assert split(body) == events


def test_indented_objects_are_not_cut_up_for_being_declared_as_lines() -> None:
    objects = [b'{\n "a": [\n {"b":1}\n ]\n}', b'{\n "a": 2\n}']
    assert split(b"\n".join(objects), lines=True) == objects


@pytest.mark.parametrize(
    "body",
    [
        b"hello",
        b'{"a":',
        b'[{"a":1},\n{"a":2}',
        b'{\n"a": [\n{"b":1}\n]',
        b'{"a": [\n{"b":1}',
        b'{"a":\n{"b":1}\n, "c": NaN}',
        b"[{}]]",
        b'["',
        b'[{"a":"5" tall"},{"a":2},{"a":"6" tall"}]',
    ],
)
def test_a_broken_document_is_refused_unless_it_is_declared_as_lines(body: bytes) -> None:
    with pytest.raises(Refusal, match="neither JSON nor JSON lines"):
        split(body)
    assert split(body, lines=True) == body.split(b"\n")


@given(st.lists(VALUES, max_size=5))
def test_a_malformed_item_leaves_the_others_of_its_array_intact(values: list[object]) -> None:
    items = [*(json.dumps(value).encode() for value in values), b"NaN"]
    assert split(b"[%b]" % b", ".join(items)) == items


@pytest.mark.parametrize("times", [1, 5])
def test_the_number_of_events_is_limited(times: int) -> None:
    for body in (b"{}\n" * (times * MAX_BATCH_EVENTS + 1), b"[%b1]" % (b"1," * times * MAX_BATCH_EVENTS)):
        with pytest.raises(HttpError, match="at most"):
            split(body)
