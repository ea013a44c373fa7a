"""Plays random events through a cluster, and compares rows."""

import json
from collections import Counter
from contextlib import ExitStack, contextmanager
from itertools import groupby
from operator import itemgetter
from unittest.mock import patch

from tests.engine.cluster import APP, partition_for

# Small enough for a few dozen events to reach the code that otherwise takes many thousands.
_TINY = {
    "processors.state.log.STEP_ROWS": (1, 3),
    "processors.partition.shuffle.RELEASE_ROWS": (1, 3),
    "processors.queries.operators.cadence.STEP_ROWS": (1, 3),
    "processors.queries.operators.tumbling.STEP_ROWS": (1, 3),
    "processors.queries.windows.holder.STEP_ROWS": (1, 3),
    "processors.queries.windows.followers.STEP_ROWS": (1, 3),
    "processors.state.timers.STEP_ROWS": (1, 256),
    "processors.state.packing.PIECE_BYTES": (30, 100),
    "processors.partition.shuffle.PIECE_BYTES": (30, 100),
    "processors.partition.machine.STEP_BYTES": (1, 200),
    "processors.queries.event_time.waiting.STEP_EVENTS": (1, 3),
    "processors.queries.event_time.waiting.PIECE_ROWS": (1, 3),
    "processors.state.table.CACHED_RECORDS": (0, 2),
    "processors.expressions.ranking.PAGE_VALUES": (2, 3),
    "processors.expressions.sorted_values.NODE_ENTRIES": (3, 4),
    "processors.expressions.collecting.NEAR_VALUES": (0, 2),
    "processors.expressions.collecting.NEAR_BYTES": (0, 256),
    "processors.queries.operators.index.TURN_KEYS": (1, 3),
    "processors.queries.operators.index.TURN_ROWS": (1, 6),
    "processors.queries.operators.index.PACKED_ENTRY_BYTES": (0, 60, 1024),
    "processors.queries.operators.index._MIN_EPOCH_MS": (1, 100),
    "processors.queries.operators.routing._REMEMBERED_ROUTES": (1,),
}


@contextmanager
def tiny_sizes(draw):
    with ExitStack() as stack:
        for name, values in _TINY.items():
            stack.enter_context(patch(name, draw.choice(values)))
        yield


def in_cluster_order(events, keys):
    """Within a millisecond, eight partitions take their turns by number. One partition can be given that order."""
    return sorted(events, key=lambda each: (each[0], partition_for(keys.get(each[1]), each[2], 8)))


def placed(events):
    return [(at, place, stream, event) for place, (at, stream, event) in enumerate(events, 1)]


def play(cluster, events, draw):
    """Send the events at their times, cut into envelopes at random."""
    for cluster.now, together in groupby(events, itemgetter(0)):
        waiting = [(stream, event) for _, stream, event in together]
        while waiting:
            count = draw.randint(1, len(waiting))
            cluster.send_mixed(waiting[:count])
            del waiting[:count]
            cluster.stir()


def results_of(cluster, query, until):
    return [(at, leaving, row) for at, leaving, _, row in cluster.results[APP, query] if at <= until]


def unordered(rows):
    """Floats count to nine digits."""
    rounded = json.loads(json.dumps(rows), parse_float=lambda text: float(f"{float(text):.9g}"))
    return Counter(json.dumps(row, sort_keys=True) for row in rounded)
