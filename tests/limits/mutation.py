"""Spoils good input at random. FUZZ_SEED chooses other input, and FUZZ_TIMES multiplies its amount."""

import os
import random

SEED = int(os.environ.get("FUZZ_SEED", "0"))
TIMES = int(os.environ.get("FUZZ_TIMES", "1"))

NUMBERS = [0, 1, -1, 2, 255, 1 << 31, (1 << 63) - 1, -(1 << 63), (1 << 64) - 1, 0.5, -0.0, 1e308, 5e-324]
TEXTS = ["", " ", "a", "1", "a.b", "$0", "(", "%_", "\0", "é😀", "x" * 5000, "events", "activity", "bids", "deletions"]


def draws(count):
    return (random.Random(f"{SEED}/{number}") for number in range(count * TIMES))


def any_value(draw, depth=2):
    match draw.randrange(7 if depth else 5):
        case 0:
            return draw.choice((None, True, False))
        case 1 | 2:
            return draw.choice(NUMBERS)
        case 3 | 4:
            return draw.choice(TEXTS)
        case 5:
            return [any_value(draw, depth - 1) for _ in range(draw.randrange(3))]
    return {draw.choice(TEXTS): any_value(draw, depth - 1) for _ in range(draw.randrange(3))}


def spliced(draw, parts, spare):
    """A list of tokens or bytes, with a few of them dropped, repeated or replaced."""
    parts = list(parts)
    for _ in range(draw.choice((1, 1, 1, 2, 4))):
        at, length = draw.randrange(len(parts) + 1), draw.choice((0, 1, 1, 1, 1, 3))
        start = draw.randrange(len(spare))
        other = spare[start : start + draw.choice((1, 1, 1, 4))]
        parts[at : at + length] = draw.choice(([], other, other, other, parts[at : at + length] * 2))
    return parts


def altered(draw, value):
    """The same shape, but for one place."""
    if isinstance(value, dict | list) and value and draw.random() < 0.9:
        place = draw.choice(list(value) if isinstance(value, dict) else range(len(value)))
        copy = value.copy()
        copy[place] = altered(draw, value[place])
        return copy
    if isinstance(value, bytes) and value and draw.random() < 0.8:
        return bytes(spliced(draw, value, [*value, *b'\xff"[{\\']))
    return any_value(draw)
