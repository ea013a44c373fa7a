"""Bids while models are swapped, Kafka is slow and workers hang or die."""

import itertools
import os
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psutil
from pytest import approx

from tests.bidding.samples import bid_request, constant_model, event, metric, scores_topic, wait_until_published
from tests.faults.installation import wait_until_shared
from tests.support import wait_until

_MOST_BIDS = 20_000


@contextmanager
def bidding(app):
    """Gives the replies so far, by request id."""
    replies, numbers, stop = {}, itertools.count(), threading.Event()

    def bid():
        while (number := next(numbers)) < _MOST_BIDS and not stop.wait(0.01):
            replies[f"r{number}"] = app.call("POST", "/v1/bids", bid_request(f"r{number}", f"u{number % 50}"))

    with ThreadPoolExecutor(3) as pool:
        bidders = [pool.submit(bid) for _ in range(3)]
        try:
            wait_until(lambda: len(replies) > 20)
            yield replies
        finally:
            stop.set()
    for bidder in bidders:
        bidder.result()
    assert {reply.status_code for reply in replies.values()} == {200}


@contextmanager
def paused(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        wait_until(lambda: psutil.Process(pid).status() == psutil.STATUS_STOPPED)
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def priced(replies):
    return {request_id: reply.json() for request_id, reply in replies.items() if reply.json()[0]["scores"]}


def degraded_by(reply):
    assert reply.json() == [{"impid": "1", "scores": {}}]
    return reply.headers.get("Headrace-Degraded")


def test_swapping_a_model_drops_no_request(installation, new_app):
    app = new_app(models={"m": constant_model(0.001)})
    with bidding(app) as replies:
        for step in range(2, 6):
            app.ok("PUT", "/v1/models/m", constant_model(0.001 * step))
            replies[f"after {step}"] = reply = app.call("POST", "/v1/bids", bid_request(f"after {step}"))
            assert reply.json()[0]["scores"] == {"m": approx(0.6 * step)}
    assert {round(reply.json()[0]["scores"]["m"], 6) for reply in replies.values()} == {0.6, 1.2, 1.8, 2.4, 3.0}
    wait_until_published(installation, app, priced(replies))


def test_prices_that_kafka_confirms_late_are_not_sent_and_are_withdrawn(installation, new_app):
    app = new_app(models={"m": constant_model(0.001)})
    port = int(installation.cluster.bootstrap.rpartition(":")[2])
    (broker,) = [
        child
        for child in psutil.Process().children()
        if any(link.status == psutil.CONN_LISTEN and link.laddr.port == port for link in child.net_connections())
    ]
    sent = {"early": app.ok("POST", "/v1/bids", bid_request("early"))}
    with paused(broker.pid):
        assert degraded_by(app.call("POST", "/v1/bids", bid_request("late", tmax=700))) == "kafka"
    wait_until_published(installation, app, sent)
    late = [record["kind"] for record in scores_topic(installation, app) if record["request_id"] == "late"]
    assert sorted(late) == ["bid", "withdrawal"]


def test_bids_are_answered_while_their_worker_hangs_or_is_dead_and_priced_after_takeover(installation, new_app):
    idle = new_app(models={"m": constant_model(0.001, active=False)})
    models = {"m": constant_model(0.001), "on_events": constant_model(0.5, value=None, triggers=[["any"]])}
    aggregates = {"seen": {"type": "count", "event_type": "bid"}}
    app = new_app(aggregates=aggregates, triggers={"any": {"expression": "seen >= 0"}}, models=models)
    with paused(installation.worker.process.pid):
        assert degraded_by(app.call("POST", "/v1/bids", bid_request(user=None, tmax=None))) == "worker"
        assert degraded_by(idle.call("POST", "/v1/bids", bid_request())) is None

    counted = metric(installation, 'headrace_bids_total{outcome="degraded"}')
    with bidding(app) as replies:
        installation.worker.kill()
        assert degraded_by(app.call("POST", "/v1/bids", bid_request(user=None))) == "worker"
        unscored = app.ok("POST", "/event", event("e"), appid=app.name)
        assert unscored == [{"userId": "e", "scores": [], "degraded": True}]
        installation.worker = installation.start_worker("successor")
        wait_until_shared(installation.worker)
        before = len(priced(dict(replies)))
        wait_until(lambda: len(priced(dict(replies))) > before + 50)
    sent = priced(replies)
    assert {degraded_by(reply) for request_id, reply in replies.items() if request_id not in sent} == {"worker"}
    assert metric(installation, 'headrace_bids_total{outcome="degraded"}') == counted + len(replies) - len(sent) + 1
    wait_until_published(installation, app, sent)
    assert sum(app.ok("GET", "/profile", appid=app.name, userid=f"u{n}")["seen"] for n in range(50)) == len(replies)
