"""One round: a new installation under load, struck by faults, and then checked."""

import json
import math
import random
import re
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing

from tests.chaos.checker import REPEATED, check
from tests.chaos.clients import Api, Clients
from tests.chaos.evidence import committed_reader, gather
from tests.chaos.reference import JOIN_MS
from tests.chaos.roles import PARTITIONS, Hang, Roles
from tests.chaos.schedule import next_wave

HANG_SECONDS = 180
_STAGGER_SECONDS = 2
# Nothing expires in a round and no parcel goes missing, so these would be false alarms.
_ALARMS = re.compile(r".*(?:deleted offsets|has lost records|has a gap).*")


class Round:
    def __init__(self, brokers, folder, seed, worker_flags=(), workers=2):
        self.brokers = brokers
        self.prefix = f"chaos-{seed}"
        self.struck = Counter()
        self.recoveries = []  # seconds from the end of each wave until all was well
        self._draw = random.Random(seed)
        self._newest_order = -1
        self._workers = workers
        folder.mkdir(parents=True, exist_ok=True)
        self.roles = Roles(brokers, self.prefix, folder, worker_flags)
        self._api = Api([gateway.url for gateway in self.roles.gateways], self.roles.key)
        self.clients = Clients(self._api, seed)

    def __enter__(self):
        with ExitStack() as stack:
            roles = stack.enter_context(self.roles)
            for role in [*roles.gateways, *roles.workers[: self._workers], roles.archiver]:
                role.start()
            stack.enter_context(self.clients)
            topic = f"{self.prefix}.default.results.latest"  # its rows wait for every partition
            self._reader = stack.enter_context(closing(committed_reader(self.brokers.bootstrap, [topic], PARTITIONS)))
            self.recover()
            self._resources = stack.pop_all()
        return self

    def __exit__(self, *_):
        self._resources.close()

    def strike(self, names, say=print, until=math.inf):
        """No wave begins after `until`, a monotonic time."""
        names = list(names)
        while names and time.monotonic() < until:
            wave = next_wave(names, self.roles, self._draw)
            say("; ".join(" ".join([fault.name, *(f"({role.name})" for role in roles)]) for fault, roles in wave))
            with ThreadPoolExecutor(len(wave)) as threads:
                strikes = [threads.submit(self._strike, *each, random.Random(self._draw.random())) for each in wave]
            for each in strikes:
                each.result()
            self.struck.update(fault.name for fault, _ in wave)
            started = time.monotonic()
            self.recover()
            self.recoveries.append(time.monotonic() - started)

    def recover(self):
        self.wait_for("replicas to be in sync", self.brokers.in_sync)
        self.wait_for_service()

    def wait_for_service(self):
        """Until every role is ready, and after that an order has come out, a bid is priced and each gateway reads."""
        self.wait_for(lambda: f"readiness: {self.roles.unready()}", lambda: not self.roles.unready())
        ledger = self.clients.ledger
        orders, bids = len(ledger.events["Order"]), len(ledger.bids)
        self.wait_for("a new result", lambda: self._read_on() >= orders)
        self.wait_for("a priced bid", lambda: any(list(ledger.bids.values())[bids:]))
        for gateway in self.roles.gateways:
            self._wait_for_read(gateway)

    def _wait_for_read(self, gateway):
        api = Api([gateway.url], self.roles.key)
        self.wait_for(
            lambda: f"a read through {gateway.name}: {api.last_refusal}",
            lambda: api.attempt("GET", "/profile?appid=default&userid=u1"),
        )

    def wait_for(self, what, condition, pause=0.25):
        deadline = time.monotonic() + HANG_SECONDS
        while not condition():
            self.clients.check()
            if time.monotonic() > deadline:
                raise Hang(f"waited {HANG_SECONDS} s for {what() if callable(what) else what}")
            time.sleep(pause)

    def verdict(self):
        """Ends the load, and gives all that is wrong. What is merely late is waited for."""
        self.clients.finish()
        time.sleep(JOIN_MS / 1000)
        deadline, ledger = time.monotonic() + HANG_SECONDS, self.clients.ledger
        while True:
            self.evidence = gather(
                self.brokers.bootstrap, self.prefix, PARTITIONS, self._api, self.roles.archive, ledger
            )
            findings = check(ledger, self.evidence)
            if not findings or time.monotonic() > deadline or any(each.kind == REPEATED for each in findings):
                return [*map(str, findings), *self._false_alarms(), *self._unsafe_topics()]
            time.sleep(1)

    def logs(self):
        return "".join(role.log.read_text() for role in self.roles.all if role.log.exists())

    def _strike(self, fault, roles, draw):
        time.sleep(draw.uniform(0, _STAGGER_SECONDS))
        fault.strike(self, draw, *roles)

    def _read_on(self):
        while messages := self._reader.consume(1000, 0):
            ids = [json.loads(message.value())["id"] for message in messages if not message.error()]
            self._newest_order = max([self._newest_order, *ids])
        return self._newest_order

    def _false_alarms(self):
        return [f"false alarm: {line}" for line in _ALARMS.findall(self.logs())]

    def _unsafe_topics(self):
        found = self.brokers.replication(self.prefix)
        assert found
        return [f"{topic} has (replicas, in sync) {each}" for topic, each in found.items() if each != (3, 2)]
