"""`headrace worker`, made to signal itself. Its first two arguments are a point and a signal.

With `--no-transactions` after them, it also writes to Kafka as a plain producer.
"""

import itertools
import os
import signal
import sys
import threading

from confluent_kafka import Producer

from processors.partition.engine import Engine
from processors.runtime.transactions import Writer
from schemas import cluster
from services.cli import main

COMMIT_POINTS = ("mid-envelope", "after-results", "after-produce", "during-commit", "after-commit")

_HEALTHY_COMMITS = 12  # of those with rows, so that there is state to lose


class PlainProducer(Producer):
    def __init__(self, settings):
        super().__init__({name: value for name, value in settings.items() if not name.startswith("transaction")})

    def init_transactions(self, timeout):
        pass

    def begin_transaction(self):
        pass

    def commit_transaction(self, timeout):
        self.flush(timeout)


def sabotage(point, number):
    commits = itertools.count()
    current = threading.local()
    armed = threading.Event()
    struck = threading.Lock()
    stock_commit, stock_finish, stock_fence, stock_arrive = Writer.commit, Writer._finish, Writer.fence, Engine.arrive
    stock_produce_rows = Writer._produce_rows

    def strike(at):
        if at == point and struck.acquire(blocking=False):
            signal.pthread_kill(threading.get_ident(), number)

    def fence(writer):
        strike("before-fence")
        stock_fence(writer)

    def arrive(engine, arrivals):
        arrivals = list(arrivals)
        stock_arrive(engine, arrivals[: len(arrivals) // 2])
        if armed.is_set() and arrivals[0][2]:
            strike("mid-envelope")
        stock_arrive(engine, arrivals[len(arrivals) // 2 :])

    def commit(writer, work):
        current.doomed = any(results.rows for results in work.effects.results) and next(commits) >= _HEALTHY_COMMITS
        offset = stock_commit(writer, work)
        if work.effects.parcels:
            strike("after-parcels")
        return offset

    def produce_rows(writer, results):
        stock_produce_rows(writer, results)
        if current.doomed and results.rows:
            writer._producer.flush()
            strike("after-results")

    def finish(writer):
        if not current.doomed:
            return stock_finish(writer)
        armed.set()
        writer._producer.flush()
        strike("after-produce")
        if point == "during-commit":
            threading.Timer(0.0005, os.kill, [os.getpid(), number]).start()
        stock_finish(writer)
        strike("after-commit")

    Writer.commit, Writer._finish, Writer.fence = commit, finish, fence
    if point == "mid-envelope":
        Engine.arrive = arrive
    if point == "after-results":
        Writer._produce_rows = produce_rows


if __name__ == "__main__":
    sabotage(sys.argv.pop(1), signal.Signals[sys.argv.pop(1)])
    if sys.argv[1] == "--no-transactions":
        del sys.argv[1]
        cluster.Producer = PlainProducer
    main()
