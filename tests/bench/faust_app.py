"""The stock Faust app that the plain Faust sides run. Its settings are the process's argument."""

import json
import sys
from types import SimpleNamespace

import faust
import uvloop

job = SimpleNamespace(**json.loads(sys.argv[1]))
loop = uvloop.new_event_loop()
app = faust.App(
    job.name,
    loop=loop,
    broker=f"kafka://{job.bootstrap}",
    store="rocksdb://",
    datadir=job.folder,
    processing_guarantee="exactly_once",
    broker_commit_interval=job.commit_ms / 1000,
    topic_partitions=job.partitions,
    table_standby_replicas=0,
    producer_linger=0.1,
    producer_max_batch_size=262_144,
    web_enabled=False,
)


def main():
    worker = faust.Worker(app, loglevel="error", loop=loop)
    worker.spinner = None  # it turns on debug logging, which costs a tenth of the CPU
    worker.execute_from_commandline()
