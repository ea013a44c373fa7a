"""A simulated shop. People who read about sport click on our ad more often, most of all at the top of a page."""

import random
from collections.abc import Iterator
from typing import Any

Event = dict[str, Any]

ABOVE_THE_FOLD, BELOW_THE_FOLD = 1, 3  # OpenRTB's positions
_HOUR_MS = 3_600_000
_STEP_MS = 120_000


def page_view(user: str, time: int, section: str, seconds: int) -> Event:
    return {"user_id": user, "arrival_ts": time, "event_id": "view", "page": {"section": section, "seconds": seconds}}


def impression(position: int) -> Event:
    return {"id": str(position), "banner": {"w": 300, "h": 250, "pos": position}}


def bid_request(user: str) -> Event:
    impressions = [impression(ABOVE_THE_FOLD), impression(BELOW_THE_FOLD)]
    return {"id": f"request-{user}", "tmax": 1000, "user": {"id": user}, "imp": impressions}


def history(users: int, now: int) -> list[Event]:
    """Some hours of views, ads that were shown, and clicks."""
    draw = random.Random(1)
    visits = (_visit(f"user-{number}", now - draw.randint(2 * _HOUR_MS, 6 * _HOUR_MS), draw) for number in range(users))
    return sorted((event for visit in visits for event in visit), key=lambda event: event["arrival_ts"])


def _visit(user: str, start: int, draw: random.Random) -> Iterator[Event]:
    taste, sport_views = draw.random() ** 2, 0
    for time in range(start, start + 10 * _STEP_MS, _STEP_MS):
        section = "sport" if draw.random() < taste else draw.choice(["news", "travel", "cooking"])
        sport_views += section == "sport"
        yield page_view(user, time, section, draw.randint(5, 90))
        position = draw.choice([ABOVE_THE_FOLD, BELOW_THE_FOLD])
        yield {"user_id": user, "arrival_ts": time + 1000, "event_id": "shown", "imp": [impression(position)]}
        if draw.random() < 0.002 * 1.7**sport_views * (3 if position == ABOVE_THE_FOLD else 1):
            yield {"user_id": user, "arrival_ts": time + draw.randint(2000, 30_000), "event_id": "click"}
