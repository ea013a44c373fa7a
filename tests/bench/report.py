"""Progress on the terminal, and figures under build/."""

import json
import os
import platform
import time
from pathlib import Path

import psutil

BUILD = Path(__file__).parents[2] / "build"

_STARTED = time.monotonic()


class BenchmarkFailure(Exception):
    """A side gave wrong rows, stalled or died. It gets no figure."""


def say(text):
    print(f"[{time.monotonic() - _STARTED:5.0f} s] {text}", flush=True)


def machine():
    memory_gib = round(psutil.virtual_memory().total / 2**30)
    return {"cores": os.cpu_count(), "memory_gib": memory_gib, "python": platform.python_version()}


def save(file_name, workload, figures):
    """Replaces this workload's entry whole, so that figures of different runs are never side by side in it."""
    path = BUILD / file_name
    saved = json.loads(path.read_text()) if path.exists() else {}
    BUILD.mkdir(exist_ok=True)
    path.write_text(json.dumps(saved | {workload: figures}, indent=2) + "\n")
    say(f"wrote {workload} to build/{file_name}")


def save_details(workload, details):
    save("bench-details.json", workload, {"machine": machine(), **details})
