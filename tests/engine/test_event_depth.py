import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.errors import Refusal
from schemas.events import read_event
from schemas.limits import MAX_EVENT_DEPTH

TRICKY_TEXT = st.text('[]{}"\\a', max_size=8)


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.tuples(st.booleans(), TRICKY_TEXT), min_size=MAX_EVENT_DEPTH - 2, max_size=MAX_EVENT_DEPTH + 1))
def test_only_brackets_outside_text_count_as_depth(levels):
    value = None
    for is_array, text in levels:
        value = [text, value] if is_array else {text: value}
    event = {"x": value}
    if 1 + len(levels) <= MAX_EVENT_DEPTH:
        assert read_event(json.dumps(event).encode()) == event
    else:
        with pytest.raises(Refusal, match="nested"):
            read_event(json.dumps(event).encode())
