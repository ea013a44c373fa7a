import asyncio
import functools
import itertools
from collections.abc import Awaitable, Callable

import pytest
from confluent_kafka import Producer

from schemas.catalog import App, Query, Stream
from schemas.cluster import Cluster
from schemas.envelope import RECORD
from schemas.errors import Refusal, UnknownFormat
from schemas.wire import FORMAT, unpack
from services.catalog_log import CatalogLog
from services.kafka_admin import ensure_topics
from tests.gateway.records import PARTITIONS, read_topic


def with_topics(test: Callable[[Cluster], Awaitable[None]]) -> Callable[[Cluster], None]:
    @functools.wraps(test)
    def run(cluster: Cluster) -> None:
        ensure_topics(cluster, PARTITIONS)
        asyncio.run(test(cluster))

    return run


def add_query(name: str) -> Callable[[App, int], App]:
    return lambda app, at: App(app.streams, {name: Query("select * from S", at, at, [at])} | app.queries)


def barriers(cluster: Cluster) -> dict[str, dict[int, int]]:
    """For each proposal, the time of its barrier on each partition."""
    found: dict[str, dict[int, int]] = {}
    for message in read_topic(cluster, cluster.topics.events):
        found.setdefault(unpack(message.value(), RECORD).proposal, {})[message.partition()] = message.timestamp()[1]
    return found


def append(cluster: Cluster, record: bytes | None) -> None:
    producer = Producer(cluster.client_config())
    producer.produce(cluster.topics.catalog, record)
    assert producer.flush(30) == 0


@with_topics
async def test_a_change_cuts_just_after_its_barriers(cluster: Cluster) -> None:
    async with CatalogLog(cluster, PARTITIONS) as log:
        app = await log.revise("shop", add_query("q"))
        assert await log.revise("shop", add_query("q")) == app
        ((proposal, times),) = barriers(cluster).items()
        assert sorted(times) == list(range(PARTITIONS))
        assert app.queries["q"].created == log.history.outcomes[proposal].cut == max(times.values()) + 1
    async with CatalogLog(cluster, PARTITIONS) as restarted:
        assert (restarted.history.current.version, restarted.history.current.app("shop")) == (1, app)


@with_topics
async def test_a_refusal_writes_nothing(cluster: Cluster) -> None:
    def refuse(app: App, at: int) -> App:
        raise Refusal("no")

    async with CatalogLog(cluster, PARTITIONS) as log:
        with pytest.raises(Refusal):
            await log.revise("shop", refuse)
    assert not barriers(cluster)
    assert not read_topic(cluster, cluster.topics.catalog, 1)


@with_topics
async def test_a_failure_after_the_barriers_abandons_the_proposal(cluster: Cluster) -> None:
    calls = itertools.count()

    def fail_the_second_time(app: App, at: int) -> App:
        if next(calls):
            raise Refusal("no")
        return add_query("q")(app, at)

    async with CatalogLog(cluster, PARTITIONS) as log:
        with pytest.raises(Refusal):
            await log.revise("shop", fail_the_second_time)
        assert log.history.outcomes == dict.fromkeys(barriers(cluster)) != {}


@with_topics
async def test_a_proposal_that_a_worker_abandons_is_made_again(cluster: Cluster) -> None:
    loop = asyncio.get_running_loop()
    async with CatalogLog(cluster, PARTITIONS) as gateway, CatalogLog(cluster, PARTITIONS) as worker:

        def stall_once(app: App, at: int) -> App:
            if len(proposals := list(barriers(cluster))) == 1:
                asyncio.run_coroutine_threadsafe(worker.abandon(proposals[0]), loop).result()
            return add_query("q")(app, at)

        app = await gateway.revise("shop", stall_once)
        await worker.sync()
        first, second = worker.history.outcomes.values()
        assert first is None
        assert second.queries == app.queries


@with_topics
async def test_racing_writers_lose_nothing_and_leave_no_barrier_undecided(cluster: Cluster) -> None:
    async with CatalogLog(cluster, PARTITIONS) as one, CatalogLog(cluster, PARTITIONS) as other:
        await asyncio.gather(
            *((one, other)[n % 2].revise("shop", add_query(f"q{n}")) for n in range(6)),
            *((one, other)[n % 2].open_stream("shop", f"s{n // 2}") for n in range(6)),
        )
        await one.sync()
        history = one.history
    assert history.current.version == 9
    assert sorted(history.current.app("shop").queries) == [f"q{n}" for n in range(6)]
    assert history.current.app("shop").streams == {f"s{n}": Stream() for n in range(3)}
    assert barriers(cluster).keys() <= history.outcomes.keys()
    cuts = [change.cut for change in history.outcomes.values() if change and change.cut]
    assert cuts == sorted(set(cuts))


@with_topics
async def test_damaged_records_are_skipped_but_another_format_is_fatal(cluster: Cluster) -> None:
    for damaged in (None, FORMAT + b"\xc1", FORMAT + b"\x80", b"hello", b"42", b"\x02\xc1"):
        append(cluster, damaged)
    async with CatalogLog(cluster, PARTITIONS) as log:
        await log.open_stream("shop", "s")
        assert log.history.current.version == 1
        append(cluster, b"\x02\x80")
        with pytest.raises(UnknownFormat, match="format version 2"):
            await log.watch()
    with pytest.raises(UnknownFormat):
        await CatalogLog(cluster, PARTITIONS).__aenter__()


@with_topics
async def test_an_app_past_its_limits_is_refused(cluster: Cluster) -> None:
    query = Query("select * from S", 0, 0, [0])
    async with CatalogLog(cluster, PARTITIONS) as log:
        for app, reason in (
            (App(streams={f"s{number}": Stream() for number in range(10_001)}), "at most 10000 streams"),
            (App(queries={f"q{number}": query for number in range(2001)}), "at most 2000 queries"),
            (App(queries={f"q{number}": Query(" " * 65_536, 0, 0, [0]) for number in range(120)}), "at most 7 MiB"),
        ):
            with pytest.raises(Refusal, match=reason):
                await log.revise("shop", lambda *_, app=app: app)
        assert log.history.current.version == 0
