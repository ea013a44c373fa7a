"""Holds a running process to little more memory than it has."""

from contextlib import contextmanager

import psutil

from schemas.limits import MIB


@contextmanager
def capped(stack, role, more_mib):
    """An allocation past the cap fails, which shows as a 500, a failure or the end of the process."""
    (process,) = stack.members(role)
    process.rlimit(psutil.RLIMIT_DATA, (process.memory_info().data + more_mib * MIB, psutil.RLIM_INFINITY))
    try:
        yield process
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (psutil.RLIM_INFINITY, psutil.RLIM_INFINITY))
    assert stack.members(role) == [process]
