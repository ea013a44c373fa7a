import json
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

import pytest
from confluent_kafka import Producer, TopicPartition
from confluent_kafka.admin import AdminClient

from ingest.results.reader import MAX_READERS
from schemas.topics import ENTERING, LEAVING, ROW_HEADER
from tests.gateway.process import ADMIN_KEY, GatewayProcess
from tests.gateway.records import PARTITIONS
from tests.support import wait_until


class Results:
    """A query whose result topic the test writes, as a worker would."""

    def __init__(self, gateway: GatewayProcess, name: str) -> None:
        self.gateway = gateway
        self.query_path = f"/v1/queries/{name}"
        self.register()
        self.producer = Producer(gateway.cluster.client_config() | {"transactional.id": name})
        self.producer.init_transactions(30)

    def register(self) -> None:
        self.topic = self.gateway.ok("PUT", self.query_path, {"epl": "select * from Results"})["topic"]
        self.start = time.time_ns() // 1_000_000 + 1

    def begin(self, numbers: Iterable[int], kind: bytes = ENTERING, padding: str = "") -> None:
        """Row n is stamped n ms after the start, and the partitions get uneven shares."""
        self.producer.begin_transaction()
        for n in numbers:
            row = json.dumps({"n": n}) if not padding else json.dumps({"n": n, "padding": padding})
            partition = n * n % 7 % PARTITIONS
            self.producer.produce(
                self.topic, row, None, partition, timestamp=self.start + n, headers={ROW_HEADER: kind}
            )
        assert self.producer.flush(30) == 0

    def commit(self, numbers: Iterable[int], **options: Any) -> None:
        self.begin(numbers, **options)
        self.producer.commit_transaction(30)

    def page(self, query: str = "") -> Any:
        return self.gateway.ok("GET", f"{self.query_path}/results?{query}")

    def settled(self, count: int, query: str = "") -> Any:
        """Kafka marks a transaction on its partitions a moment after it has confirmed the commit."""
        return wait_until(lambda: len((page := self.page(query))["rows"]) >= count and page)

    def pages(self, limit: int) -> list[list[int]]:
        pages, cursor = [], ""
        while (page := self.page(f"limit={limit}&after={cursor}"))["rows"]:
            pages.append(numbers(page))
            cursor = page["cursor"]
        return pages

    @contextmanager
    def events(self, query: str = "", key: str = ADMIN_KEY, **headers: str) -> Iterator[Iterator[tuple[str, Any]]]:
        """The id and the data of each server-sent event."""

        def parse() -> Iterator[tuple[str, Any]]:
            for line in response:
                if line.startswith(b"id: "):
                    data = response.readline().removeprefix(b"data: ").strip()
                    yield line[4:].decode().strip(), json.loads(data) if data else None

        with closing(self.gateway.connect()) as connection:
            path = f"{self.query_path}/results?accessKey={key}&{query}"
            connection.request("GET", path, headers={"Accept": "text/event-stream", **headers})
            response = connection.getresponse()
            assert (response.status, response.headers["Content-Type"]) == (200, "text/event-stream")
            yield parse()


def numbers(page: Any) -> list[int]:
    return [row["row"]["n"] for row in page["rows"]]


@pytest.fixture
def results(gateway: GatewayProcess, name: str) -> Results:
    return Results(gateway, name)


def test_pages_give_each_committed_row_once_in_time_order(results: Results) -> None:
    assert results.page()["rows"] == []
    results.commit(range(100))
    results.begin(range(100, 150))
    results.producer.abort_transaction(30)
    results.commit(range(150, 250))
    results.settled(200)
    results.begin(range(250, 260))
    committed = [*range(100), *range(150, 250)]
    assert results.pages(30) == [committed[start : start + 30] for start in range(0, 200, 30)]

    cursor = results.page()["cursor"]
    assert results.page(f"after={cursor}")["rows"] == []
    results.producer.commit_transaction(30)
    assert numbers(results.settled(10, f"after={cursor}")) == list(range(250, 260))


def test_a_row_has_its_time_and_says_if_it_is_leaving(results: Results, other_gateway: GatewayProcess) -> None:
    results.commit([0])
    results.commit([1], kind=LEAVING)
    assert results.settled(2)["rows"] == [
        {"at": results.start, "row": {"n": 0}},
        {"at": results.start + 1, "row": {"n": 1}, "leaving": True},
    ]
    cursor = results.page("limit=1")["cursor"]
    assert numbers(other_gateway.ok("GET", f"{results.query_path}/results?after={cursor}")) == [1]


def test_large_rows_make_short_pages(results: Results) -> None:
    results.commit(range(7), padding="x" * 900_000)
    wait_until(lambda: results.pages(100) == [[0, 1], [2, 3], [4, 5], [6]])


def test_a_name_that_is_used_again_does_not_show_the_old_rows(results: Results) -> None:
    results.commit(range(2))
    old_cursor = results.settled(1, "limit=1")["cursor"]
    results.gateway.ok("DELETE", results.query_path)
    results.register()
    results.commit([5])
    assert numbers(results.settled(1)) == numbers(results.page(f"after={old_cursor}")) == [5]


def test_a_cursor_that_retention_has_overtaken_goes_on_from_the_oldest_kept(results: Results) -> None:
    cursor = results.page()["cursor"]
    results.commit(range(0, 35, 7))
    results.settled(5)
    admin = AdminClient(results.gateway.cluster.client_config())
    (deletion,) = admin.delete_records([TopicPartition(results.topic, 0, 3)]).values()
    deletion.result()
    assert numbers(results.page(f"after={cursor}")) == [21, 28]


def test_a_wrong_cursor_or_limit_is_refused(results: Results, name: str) -> None:
    foreign = Results(results.gateway, f"{name}-other").page()["cursor"]
    for query in (f"after={foreign}", "after=x", "after=AQ", "after=%C3%A9", "limit=0", "limit=-1", "limit=ten"):
        assert results.gateway.call("GET", f"{results.query_path}/results?{query}").status == 400, query


def test_an_event_stream_follows_and_resumes_after_any_event(results: Results) -> None:
    results.commit(range(3))
    results.settled(3)
    with results.events() as events, results.events("after=end") as new_events:
        assert next(new_events)[1] is None
        results.commit([7])
        received = [next(events) for _ in range(4)]
        assert [data["row"]["n"] for _, data in received] == [0, 1, 2, 7]
        assert next(new_events)[1] == received[3][1]
    with results.events("after=end", **{"Last-Event-ID": received[1][0]}) as events:
        assert [next(events)[1], next(events)[1]] == [data for _, data in received[2:]]


def test_an_event_stream_ends_with_its_key_or_its_query(results: Results) -> None:
    created = results.gateway.ok("POST", "/v1/keys", {"apps": ["default"], "rights": ["read"]})
    for key, path in ((created["key"], f"/v1/keys/{created['id']}"), (ADMIN_KEY, results.query_path)):
        with results.events(key=key) as events:
            results.gateway.ok("DELETE", path)
            assert [data for _, data in events] == [None]


def test_readers_are_limited_and_their_seats_come_back(results: Results) -> None:
    wait_until(lambda: results.gateway.metric("headrace_result_readers") == 0)
    with ExitStack() as readers:
        for _ in range(MAX_READERS):
            readers.enter_context(results.events())
        reply = results.gateway.call("GET", f"{results.query_path}/results")
        assert (reply.status, reply.headers["Retry-After"]) == (429, "1")
    wait_until(lambda: results.gateway.metric("headrace_result_readers") == 0)
