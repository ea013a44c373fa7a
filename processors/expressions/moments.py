"""Standard deviation from exact sums, so that a value that has left leaves no trace.

The record is `[count, count of infinite values and NaN, scale, sum, sum of squares]`. The sums are of the values times
two to the power of the scale, which makes them integers. They are kept as bytes, as they outgrow 64 bits.
"""

import math

from processors.state.table import Record


def count_moments(moments: Record, value: float, change: int) -> None:
    count, odd, scale, total, squares = moments
    if count + change <= 0:
        moments[:] = 0, 0, 0, b"", b""
    elif not math.isfinite(value):
        moments[:2] = count + change, odd + change
    else:
        total, squares = int.from_bytes(total, signed=True), int.from_bytes(squares, signed=True)
        whole, divisor = value.as_integer_ratio()
        if (finer := divisor.bit_length() - 1 - scale) > 0:
            scale, total, squares = scale + finer, total << finer, squares << 2 * finer
        else:
            whole <<= -finer
        total += change * whole
        squares += change * whole * whole
        total, squares = (
            total.to_bytes(total.bit_length() // 8 + 1, signed=True),
            squares.to_bytes(squares.bit_length() // 8 + 1, signed=True),
        )
        moments[:] = count + change, odd, scale, total, squares


def standard_deviation(moments: Record) -> float | None:
    count, odd, scale, total, squares = moments
    if count < 2 or odd:
        return None if count < 2 else math.nan
    spread = count * int.from_bytes(squares, signed=True) - int.from_bytes(total, signed=True) ** 2
    try:
        return math.sqrt(max(spread, 0) / (count * (count - 1) << 2 * scale))
    except OverflowError:
        return math.inf
