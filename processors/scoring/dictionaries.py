"""Dictionaries: from exact values and numeric intervals to labels."""

import math
from collections.abc import Callable
from typing import Any

from schemas.activity import as_text
from schemas.scoring import Dictionary, Label, Scalar


def bounds(label: Label) -> tuple[float, float]:
    return -math.inf if label.min is None else label.min, math.inf if label.max is None else label.max


def compile_dictionary(dictionary: Dictionary) -> Callable[[Any], Scalar | None]:
    """The function gives the first label that covers a value."""
    labels = [entry.label for entry in dictionary.labels]
    exact: dict[str, int] = {}
    intervals = []
    for place, entry in enumerate(dictionary.labels):
        for value in entry.values:
            exact.setdefault(as_text(value), place)
        if not entry.values:
            intervals.append((place, *bounds(entry), entry.min_open, entry.max_open))
    uncovered = len(labels)

    def label_of(value: Any) -> Scalar | None:
        found = uncovered if value is None or not exact else exact.get(as_text(value), uncovered)
        if type(value) is int or type(value) is float:
            for place, low, high, low_open, high_open in intervals:
                if place > found:
                    break
                if (low < value if low_open else low <= value) and (value < high if high_open else value <= high):
                    return labels[place]
        return None if found == uncovered else labels[found]

    return label_of
