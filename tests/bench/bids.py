"""The `bids` workload: open-loop bids beside a bare echo, first alone and then while the worker runs the study."""

import math
import random
import socket
import sys
import time
from collections import Counter, defaultdict
from contextlib import ExitStack, contextmanager
from itertools import takewhile

import msgspec
from confluent_kafka import Producer

from schemas.cluster import Cluster
from schemas.topics import Topics
from services.child import Child
from services.ports import LOOPBACK, free_ports
from tests.bench import bid_traffic, live, report, traffic, two_hop_echo, usage
from tests.bench.job import COMMIT_MS, Job
from tests.bench.open_loop import Call, poisson_times, post, send_all
from tests.bench.report import BUILD, BenchmarkFailure, say
from tests.bench.stack import running_stack
from tests.support import wait_until

RATE = 1000
_SIDES = ("echo-http", "echo-websocket", "headrace")
_ROUNDS = 3  # the sides take turns, so that a slow moment of the machine is not one side's alone
_WARM_UP_S = 1
_COMPILING_S = 7
_STUDY_WINDOW_S = 4
_LOADING_PATIENCE_S = 900
_TOPICS = Topics()


class _Load:
    """Makes each side's calls, and keeps their answers."""

    def __init__(self, stack, echo_port, profiles, seconds):
        self._stack, self._echo_port = stack, echo_port
        self._users = iter(random.Random(1).sample(range(profiles), min(profiles, 2 * RATE * (seconds + 10))))
        self.measured = defaultdict(list)  # answers by side
        self.bids = {}  # every answer, by user

    def calls(self, side, start, seconds):
        is_echo = side.startswith("echo")
        port, path = (self._echo_port, "/" + side.split("-")[1]) if is_echo else (self._stack.port, "/v1/bids")
        calls = []
        for due in poisson_times(round(RATE * (seconds + _WARM_UP_S)), RATE, seed=len(self.bids)):
            user = 0 if is_echo else next(self._users)
            request = post(path, self._stack.key, bid_traffic.bid_request(user))
            calls.append(Call(start + due, port, request, (side if due > _WARM_UP_S else None, is_echo, user)))
        return calls

    def send(self, calls):
        calls = sorted(calls, key=lambda call: call.due)
        for call, answer in zip(calls, send_all(calls), strict=True):
            if answer.status != 200:
                raise BenchmarkFailure(f"a request got {answer.status}: {answer.body}")
            if call.label is not None:
                side, is_echo, user = call.label
                if side:
                    self.measured[side].append(answer)
                if not is_echo:
                    self.bids[user] = answer
                elif answer.body != bid_traffic.bid_request(user):
                    raise BenchmarkFailure("the echo changed a request")


def run(folder, profiles, seconds):
    with running_stack(folder) as stack, _echo(stack.broker) as echo_port:
        stack.call("PATCH", "/v1/scoring", msgspec.json.encode(bid_traffic.scoring()))
        details = {"profiles_loaded_per_second": _load_profiles(stack, profiles)}
        load = _Load(stack, echo_port, profiles, seconds)
        for side in _SIDES:  # so that the first side does not pay for the broker's compiler
            load.send(load.calls(side, 0, _COMPILING_S))
        load.measured.clear()
        for _ in range(_ROUNDS):
            for side in _SIDES:
                with _cores_used(stack, details, side):
                    load.send(load.calls(side, 0, seconds / _ROUNDS))
        say("bidding beside the study")
        with _cores_used(stack, details, "with-study"):
            details["study_rows_checked"] = _beside_the_study(stack, load, seconds)
        details["bids_checked"] = _check(stack, load.bids)
        details["peak_rss_mib"] = {role: usage.peak_rss_mib(pid) for role, pid in stack.pids.items()}
    sides = {side: _figures(answers) for side, answers in load.measured.items()}
    for side, figures in sides.items():
        figures["p99_to_echo"] = round(figures["p99_ms"] / sides["echo-http"]["p99_ms"], 2)
        say(f"{side}: {figures}")
    say(str(details))
    if any(figures["degraded_percent"] > 50 for figures in sides.values()):
        raise BenchmarkFailure("most bids were degraded, so their times are not those of pricing")
    conditions = {
        "bids_per_second": RATE,
        "arrivals": "Poisson",
        "profiles": profiles,
        "aggregates": len(bid_traffic.AGGREGATES),
        "models": "2 logistic, 1 ONNX",
        "study_events_per_second": traffic.RATE,
        "partitions": traffic.PARTITIONS,
        "commit_interval_ms": COMMIT_MS,
        "seconds": seconds,
    }
    report.save("bench.json", "bids", {side: figures["p99_ms"] for side, figures in sides.items()})
    report.save_details("bids", {"conditions": conditions, "sides": sides, **details})


@contextmanager
def _echo(broker):
    def listening(port):
        with socket.socket() as probe:
            return probe.connect_ex((LOOPBACK, port)) == 0

    broker.create([two_hop_echo.TOPIC])
    back, front = free_ports(2)
    with ExitStack() as children:
        for role, port, *more in (("back", back), ("front", front, str(back), broker.bootstrap)):
            command = [sys.executable, "-m", two_hop_echo.__name__, role, str(port), *more]
            children.callback(Child(command, cwd=BUILD.parent).stop)
            wait_until(lambda port=port: listening(port))
        yield front


@contextmanager
def _cores_used(stack, details, side):
    before, started = {role: usage.cpu_seconds(pid) for role, pid in stack.pids.items()}, time.monotonic()
    yield
    seconds = time.monotonic() - started
    used = {role: round((usage.cpu_seconds(pid) - before[role]) / seconds, 2) for role, pid in stack.pids.items()}
    details.setdefault("cores_used", {})[side] = used


def _load_profiles(stack, profiles):
    say(f"loading {profiles} profiles")
    started = time.monotonic()
    producer = Producer(Cluster(stack.broker.bootstrap, _TOPICS).client_config() | {"compression.type": "lz4"})
    for partition, record in bid_traffic.history(profiles, time.time_ns() // 1_000_000):
        producer.produce(_TOPICS.events, record, partition=partition)
    if producer.flush(60):
        raise BenchmarkFailure("Kafka did not take the users' history")
    _catch_up(stack.broker, _LOADING_PATIENCE_S)
    rate = round(profiles / (time.monotonic() - started))
    say(f"loaded {rate} a second")
    return rate


def _catch_up(broker, patience_s):
    ends = broker.ends([_TOPICS.events])
    wait_until(lambda: time.sleep(0.25) or not live.behind(broker, ends), patience_s)


def _beside_the_study(stack, load, seconds):
    """Bids are measured once every window has begun to expire. Then the echo shows what the busy machine costs."""
    bids_at = 2 * _STUDY_WINDOW_S
    echo_at = bids_at + seconds + _WARM_UP_S
    end_ms = 1000 * (echo_at + seconds / 2 + _WARM_UP_S)
    topics = live.register(stack, Job(origin=0, window_ms=_STUDY_WINDOW_S * 1000, every_ms=1000))
    study = [
        live.Request(at / 1000, stream, msgspec.json.encode(events), [event[traffic.KEY] for event in events])
        for at, stream, events in takewhile(lambda request: request[0] < end_ms, traffic.requests(0))
    ]
    calls = [
        Call(each.due, stack.port, post(f"/v1/streams/{each.stream}/events", stack.key, each.body)) for each in study
    ]
    load.send(
        calls
        + load.calls("headrace-with-study", bids_at, seconds)
        + load.calls("echo-http-with-study", echo_at, seconds / 2)
    )
    _catch_up(stack.broker, 10)  # or the worker did not keep up
    return live.check_joins(stack.broker, topics, study)


def _check(stack, answers):
    """Every price is right, and the scores topic has exactly those that were sent."""
    sent = Counter()
    for user, answer in answers.items():
        (reply,) = msgspec.json.decode(answer.body)
        expected = {} if _is_degraded(answer) else bid_traffic.expected_prices(user)
        prices = reply["scores"]
        if prices.keys() != expected.keys() or not all(
            math.isclose(prices[m], expected[m], rel_tol=1e-3) for m in prices
        ):
            raise BenchmarkFailure(f"user {user} got {prices}, not {expected}")
        sent[bid_traffic.user_id(user), *prices.values()] += bool(prices)
    published = Counter()
    for _, value in stack.broker.read(_TOPICS.scores("default")):
        record = msgspec.json.decode(value)
        published[record["user"], *record["reply"][0]["scores"].values()] += 1 if record["kind"] == "bid" else -1
    if published != sent:
        raise BenchmarkFailure(
            f"the scores topic has {published.total()} bids, not the {sent.total()} that were priced"
        )
    return len(answers)


def _is_degraded(answer):
    return b"Headrace-Degraded" in answer.head


def _figures(answers):
    ordered = sorted(answer.seconds for answer in answers)
    ranks = {"p50_ms": 0.5, "p90_ms": 0.9, "p99_ms": 0.99, "p999_ms": 0.999, "max_ms": 1}
    figures = {name: round(1000 * ordered[round(rank * (len(ordered) - 1))], 2) for name, rank in ranks.items()}
    degraded = round(100 * sum(map(_is_degraded, answers)) / len(answers), 3)
    return {"requests": len(answers), **figures, "degraded_percent": degraded}
