"""The wall clock. It prompts work and never enters a result."""

import time


def now_ms() -> int:
    return time.time_ns() // 1_000_000
