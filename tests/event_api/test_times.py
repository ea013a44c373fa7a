import calendar

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ingest.event_api.times import epoch_ms, in_output_form, output_form
from schemas.errors import Refusal


@st.composite
def spelled_times(draw):
    """A text, with its instant and output form worked out from its parts; or with None if it is impossible."""
    year = draw(st.integers(2, 9998))
    parts = month, day, hour, minute, second = [draw(st.integers(0, most)) for most in (13, 32, 24, 60, 60)]
    fraction = draw(st.text("0123456789", max_size=10))
    sign, hours, minutes = draw(st.sampled_from("+-")), draw(st.integers(0, 24)), draw(st.sampled_from([0, 30, 59, 60]))
    zones = {"Z": (0, 0), "z": (0, 0), f"{sign}{hours:02}": (hours, 0)}
    zones |= {f"{sign}{hours:02}{colon}{minutes:02}": (hours, minutes) for colon in ("", ":")}
    zone = draw(st.sampled_from(list(zones)))
    hours, minutes = zones[zone]
    pattern = draw(st.sampled_from(["{:04}-{:02}-{:02}T{:02}:{:02}:{:02}"] * 3 + ["{}-{}-{}t{}:{}:{}"]))
    text = pattern.format(year, *parts) + (fraction and f".{fraction}") + zone
    if not (1 <= month <= 12 and 1 <= day <= calendar.monthrange(year, month)[1]):
        return text, None
    if max(hour, hours) > 23 or max(minute, second, minutes) > 59 or len(fraction) > 9:
        return text, None
    millis = (fraction + "000")[:3]
    offset_s = int(f"{sign}1") * (hours * 3600 + minutes * 60)
    suffix = f"{sign}{hours:02}:{minutes:02}" if offset_s else "Z"
    form = f"{year:04}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}.{millis}{suffix}"
    return text, ((calendar.timegm((year, *parts)) - offset_s) * 1000 + int(millis), form)


@settings(max_examples=1500)
@given(spelled_times())
def test_times_equal_the_reference(spelled):
    text, expected = spelled
    assert in_output_form([text]) == bool(expected and expected[1] == text)
    if expected:
        assert in_output_form([expected[1]] * 2)
        assert (epoch_ms(text, "t"), output_form(text, "t")) == expected
    else:
        for read in (epoch_ms, output_form):
            with pytest.raises(Refusal):
                read(text, "t")


@pytest.mark.parametrize(
    "text",
    [
        *("", "2021-03-04", "2021-03-04T05:06:07", "2021-03-04T05:06Z", "2021-03-04 05:06:07Z", "20210304T050607Z"),
        *("2021-03-04T05:06:07,5Z", "2021-03-04T05:06:07.Z", "2021-03-04T05:06:07+2", "2021-03-04T05:06:07UTC"),
        *(
            "2021-03-04T05:06:07+01:00[Europe/Paris]",
            "1614834367000",
            " 2021-03-04T05:06:07Z",
            "2021-03-04T05:06:07Z\n",
        ),
        *("2021-02-29T05:06:07.000Z", "0000-01-01T00:00:00.000Z", "\uff12021-03-04T05:06:07Z"),
    ],
)
def test_other_forms_are_refused_by_the_name_of_their_field(text):
    with pytest.raises(Refusal, match=r"^eventTime "):
        output_form(text, "eventTime")


def test_seconds_in_the_offset_keep_the_instant():
    assert output_form("2021-03-04T05:06:07+05:30:15", "t") == "2021-03-04T05:05:52.000+05:30"
    assert output_form("2021-03-04T05:06:07-053015", "t") == "2021-03-04T05:06:22.000-05:30"
