"""`headrace worker`, with the spans and buffers that bound its state shrunk for a soak of minutes."""

from processors.partition import retries
from processors.queries.operators import index
from processors.runtime import disk, disks, trimming
from schemas.limits import MIB
from services.cli import main

SHRUNK = [
    (retries, "RETRY_MEMORY_MS", 10_000),
    (retries, "IDLE_SWEEP_MS", 1000),
    (index, "_MIN_EPOCH_MS", 10_000),
    (disk, "_MEMTABLE_BYTES", 8 * MIB),
    (disk, "_BLOCK_CACHE_BYTES", 8 * MIB),
    (disks, "TIDY_EVERY_S", 2),
    (trimming, "TRIM_EVERY_S", 5),
]

if __name__ == "__main__":
    for module, name, value in SHRUNK:
        assert getattr(module, name) > value
        setattr(module, name, value)
    main()
