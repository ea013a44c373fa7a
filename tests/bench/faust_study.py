"""The transaction study on plain Faust: a record per event, stock RocksDB tables and the stock `exactly_once`.

Faust's windowed tables follow the wall clock, and it has no timers on record time. So the rows are in plain tables,
and the index of what is due is in memory, as Faust's own is.
"""

import heapq
import zlib
from collections import defaultdict
from itertools import product

from tests.bench.faust_app import app, job, main
from tests.study_reference import QUERIES, STREAMS, SUMMARIES, C

events = app.topic(f"{job.name}.events", key_type=str, key_serializer="raw")
shuffle = app.topic(f"{job.name}.shuffle")
results = {query: app.topic(f"{job.name}.{query}", key_serializer="raw") for query in QUERIES}

transactions = app.Table("transactions")  # id: [[stream, arrival, event]]
panes = app.Table("panes")  # "query/group": [[first tick, first tick without it, count, sum, min, max]]

# By partition.
timers = defaultdict(list)
next_watermark = defaultdict(int)
watermarks = defaultdict(lambda: [job.origin] * job.partitions)
changing = defaultdict(lambda: defaultdict(set))  # tick: the groups that change then


def tick_after(time):
    return time + job.every_ms - (time - job.origin) % job.every_ms


def owner(group_key):
    return zlib.crc32(group_key.encode()) % job.partitions


def expiry(stream, arrival):
    return arrival + (job.c_window_ms if stream == C else job.window_ms)


async def emit(query, key, row, time):
    await results[query].send(key=key, value=row, timestamp=(time + 0.5) / 1000)  # Faust truncates to milliseconds


@app.agent(events)
async def join(stream):
    async for record in stream.events():
        partition, now = record.message.partition, round(record.message.timestamp * 1000)
        due = timers[partition]
        while due and due[0][0] <= now:
            timer = heapq.heappop(due)
            if not due or due[0] != timer:  # events of one transaction that leave together are handled at once
                await expire(*timer)
        name = dict(record.headers)["stream"].decode()
        await arrive(record.key, name, record.value, now)
        heapq.heappush(due, (expiry(name, now), record.key))
        if now >= next_watermark[partition]:
            next_watermark[partition] = tick_after(now)
            for target in range(job.partitions):
                await shuffle.send(value=[None, now, partition], partition=target)


async def arrive(key, name, event, now):
    held = transactions.get(key, [])
    transactions[key] = [*held, [name, now, event]]
    live = [(stream, other) for stream, arrival, other in held if arrival + job.window_ms > now]
    sides = [[event] if side == name else [other for stream, other in live if stream == side] for side in STREAMS]
    for a, b, c in product(*sides):
        row = {
            "transactionId": key,
            "customerId": a["customerId"],
            "supplierId": c["supplierId"],
            "latencyAC": c["timestamp"] - a["timestamp"],
            "latencyBC": c["timestamp"] - b["timestamp"],
            "latencyAB": b["timestamp"] - a["timestamp"],
        }
        await emit("combined", key, row, now)
        for query, (field, _) in SUMMARIES.items():
            group_key = f"{query}/{row[field] if field else ''}"
            await shuffle.send(value=[group_key, now, row["latencyAC"]], partition=owner(group_key))


async def expire(now, key):
    """A row is deleted whole when its last event leaves, which spares two writes for each transaction."""
    held = transactions.get(key, [])
    due = [expiry(stream, arrival) for stream, arrival, _ in held]
    if not any(stream == C and arrival < now <= expiry(stream, arrival) for stream, arrival, _ in held):
        for (stream, _, event), leaves in zip(held, due, strict=True):
            if stream != C and leaves == now:
                await emit("missing", key, {"transactionId": key, "customerId": event.get("customerId")}, now)
    if held and max(due) <= now:
        del transactions[key]


@app.agent(shuffle)
async def summarise(stream):
    """Sources run ahead of each other, so latencies are folded into panes, which wait for the slowest watermark."""
    async for record in stream.events():
        partition = record.message.partition
        group_key, time, value = record.value
        sources = watermarks[partition]
        tick = tick_after(min(sources))
        if group_key is not None:
            fold(group_key, time, value, changing[partition], tick)
            continue
        sources[value] = time
        for due in range(tick, min(sources) + 1, job.every_ms):
            always = {"totals/"} if owner("totals/") == partition else set()
            for changed in changing[partition].pop(due, set()) | always:
                await output(changed, due)


def fold(group_key, time, latency, changes, next_tick):
    span = [tick_after(time), tick_after(time + job.window_ms - 1)]
    kept = [pane for pane in panes.get(group_key, []) if pane[1] > next_tick]
    pane = next((pane for pane in kept if pane[:2] == span), None)
    if pane is None:
        kept.append([*span, 1, latency, latency, latency])
        for tick in span:
            changes[tick].add(group_key)
    else:
        pane[2:] = pane[2] + 1, pane[3] + latency, min(pane[4], latency), max(pane[5], latency)
    panes[group_key] = kept


async def output(group_key, tick):
    query, group = group_key.split("/", 1)
    field, suffix = SUMMARIES[query]
    current = [pane[2:] for pane in panes.get(group_key, []) if pane[0] <= tick < pane[1]]
    low = high = mean = None
    if current:
        counts, sums, lows, highs = zip(*current, strict=True)
        low, high, mean = min(lows), max(highs), sum(sums) / sum(counts)
    row = {"min" + suffix: low, "max" + suffix: high, "avg" + suffix: mean}
    await emit(query, group, {field: group, **row} if field else row, tick)


if __name__ == "__main__":
    main()
