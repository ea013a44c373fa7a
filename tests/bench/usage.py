"""What a process has used."""

import re
from contextlib import suppress
from pathlib import Path

import psutil

from schemas.limits import MIB


def cpu_seconds(pid):
    """User and system time of all its threads."""
    times = psutil.Process(pid).cpu_times()
    return times.user + times.system


def rss_mib(pid):
    return round(psutil.Process(pid).memory_info().rss / MIB)


def peak_rss_mib(pid):
    """Since the process started. None where the kernel does not tell."""
    status = Path(f"/proc/{pid}/status")
    return round(int(re.search(r"VmHWM:\s*(\d+)", status.read_text())[1]) / 1024) if status.exists() else None


def disk_mib(*folders):
    return files_mib(path for folder in folders for path in folder.rglob("*"))


def files_mib(paths):
    """Blocks in use, since Kafka's index files are sparse."""
    total = 0
    for path in paths:
        with suppress(FileNotFoundError):  # compaction removes files meanwhile
            total += path.stat().st_blocks * 512
    return round(total / MIB)
