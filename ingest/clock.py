"""The gateway's time of day. It is this machine's, unless Kafka's acknowledgements show that to be wrong.

Bids and events without a time are dated by it, and workers judge those dates by Kafka's clock.
"""

import logging
import time

_log = logging.getLogger(__name__)

_TOLERANCE_MS = 1000  # brokers differ a little too, and following each would make the time jump back and forth

_correction_ms = 0


def now_us() -> int:
    return time.time_ns() // 1000 + _correction_ms * 1000


def now_ms() -> int:
    return now_us() // 1000


def compare(stored_ms: int, took_ms: int) -> None:
    """Takes the `LogAppendTime` of a write that has just been acknowledged, and how long ago the write began."""
    global _correction_ms
    error_ms = stored_ms - (now_ms() - took_ms // 2)
    if abs(error_ms) > _TOLERANCE_MS + took_ms // 2:
        _correction_ms += error_ms
        _log.warning("Kafka's clock is %+.1f s from this machine's; going by Kafka's", _correction_ms / 1000)
