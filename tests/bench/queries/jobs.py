"""Each job's statements, its seeded input, and its rows as plain Python works them out.

A job's `requests` are endless (stream, events), and its `rows` turn (time, stream, event) into (query, time, row).
"""

import random
from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import count

from tests.bench.traffic import BATCH_EVENTS, SEED

QUERY = "rows"

_HOSTS = [f"host-{number}.example.com" for number in range(1000)]
_PATHS = [f"/shop/items/{number}" for number in range(200)]
_STATUSES = [200] * 17 + [304, 404, 500]


@dataclass(frozen=True)
class Job:
    origin: int  # when the statements start
    size: int = 0  # of its window, in milliseconds or events; or the number of its statements


class _WebRequests(Job):
    def keys(self):
        return {"Request": "host"}

    def requests(self):
        draw = random.Random(SEED)
        for first in count(0, BATCH_EVENTS):
            choices = (draw.choices(each, k=BATCH_EVENTS) for each in (_HOSTS, _PATHS, _STATUSES, range(50_000)))
            yield (
                "Request",
                [
                    {"id": number, "host": host, "path": path, "status": status, "size": size, "millis": size % 1000}
                    for number, host, path, status, size in zip(count(first), *choices)
                ],
            )


class Filter(_WebRequests):
    def statements(self):
        return {QUERY: "select id, host, path, millis from Request where status >= 500 and millis >= 100"}

    def rows(self, arrivals):
        for at, _, event in arrivals:
            if event["status"] >= 500 and event["millis"] >= 100:
                yield QUERY, at, {name: event[name] for name in ("id", "host", "path", "millis")}


class ManyFilters(_WebRequests):
    """Four kinds of condition in turn, each of which passes about one event in a thousand."""

    def statements(self):
        return {f"{QUERY}{n}": f"select id, host from Request where {_condition(n)[0]}" for n in range(self.size)}

    def rows(self, arrivals):
        arrivals = list(arrivals)
        for number in range(self.size):
            passes = _condition(number)[1]
            for at, _, event in arrivals:
                if passes(event):
                    yield f"{QUERY}{number}", at, {"id": event["id"], "host": event["host"]}


def _condition(number):
    host, path, low, slow = _HOSTS[number], _PATHS[number], number * 50, 990 - number // 8
    return [
        (f"host = '{host}'", lambda event: event["host"] == host),
        (f"path = '{path}' and status >= 300", lambda event: event["path"] == path and event["status"] >= 300),
        (f"size between {low} and {low + 49}", lambda event: low <= event["size"] <= low + 49),
        (f"status = 500 and millis > {slow}", lambda event: event["status"] == 500 and event["millis"] > slow),
    ][number % 4]


class Batch(_WebRequests):
    def statements(self):
        return {
            QUERY: "select host, count(*) as hits, sum(size) as total, max(millis) as slowest "
            f"from Request.win:time_batch({self.size} msec, 0L) group by host having count(*) > 0"
        }

    def rows(self, arrivals):
        batches = defaultdict(list)
        for at, _, event in arrivals:
            batches[at - at % self.size + self.size, event["host"]].append((event["size"], event["millis"]))
        for (end, host), members in batches.items():
            sizes, millis = zip(*members, strict=True)
            yield QUERY, end, {"host": host, "hits": len(members), "total": sum(sizes), "slowest": max(millis)}


class _Purchases(Job):
    users = 4_000_000  # so that 1.2 million events have more than a million

    def requests(self):
        draw = random.Random(SEED)
        for first in count(0, BATCH_EVENTS):
            choices = (draw.choices(each, k=BATCH_EVENTS) for each in (range(self.users), range(1, 10_000)))
            purchases = zip(count(first), *choices)
            yield "Purchase", [{"id": number, "user": f"u{user}", "cents": cents} for number, user, cents in purchases]


class Sliding(_Purchases):
    """With `id` selected, each arrival gives a row and expiry gives none, as in the peers' sliding windows."""

    def keys(self):
        return {"Purchase": "user"}

    def statements(self):
        return {
            QUERY: "select id, user, count(*) as purchases, sum(cents) as spent "
            f"from Purchase.win:time({self.size} msec) group by user"
        }

    def rows(self, arrivals):
        windows = {}
        for at, _, event in arrivals:
            held = [each for each in windows.get(event["user"], ()) if each[0] > at - self.size]
            held.append((at, event["cents"]))
            windows[event["user"]] = held
            spent = sum(cents for _, cents in held)
            yield QUERY, at, {"id": event["id"], "user": event["user"], "purchases": len(held), "spent": spent}


class _OneWindow(_Purchases):
    """One window on a keyless stream. One event in a hundred gives a row, so the window is most of the cost."""

    def keys(self):
        return {"Purchase": None}

    def statements(self):
        return {
            QUERY: f"select id, count(*) as held, sum(cents) as spent from Purchase.{self.window()} having id % 100 = 0"
        }

    def rows(self, arrivals):
        held = spent = 0
        for at, event, leaving in self.updates(arrivals):
            held += 1 - len(leaving)
            spent += event["cents"] - sum(leaving)
            if event["id"] % 100 == 0:
                yield QUERY, at, {"id": event["id"], "held": held, "spent": spent}


class TimeWindow(_OneWindow):
    def window(self):
        return f"win:time({self.size} msec)"

    def updates(self, arrivals):
        window = deque()
        for at, _, event in arrivals:
            leaving = []
            while window and window[0][0] <= at - self.size:
                leaving.append(window.popleft()[1])
            window.append((at, event["cents"]))
            yield at, event, leaving


class LengthWindow(_OneWindow):
    def window(self):
        return f"win:length({self.size})"

    def updates(self, arrivals):
        window = deque()
        for at, _, event in arrivals:
            window.append(event["cents"])
            yield at, event, [window.popleft()] if len(window) > self.size else []


class UniqueWindow(_OneWindow):
    def requests(self):
        """Every user comes once, which fills the window, and from then on at random."""
        draw = random.Random(SEED)
        for stream, events in super().requests():
            for event in events:
                event["user"] = f"u{event['id'] if event['id'] < self.size else draw.randrange(self.size)}"
            yield stream, events

    def window(self):
        return "std:unique(user)"

    def updates(self, arrivals):
        window = {}
        for at, _, event in arrivals:
            yield at, event, [window[event["user"]]] if event["user"] in window else []
            window[event["user"]] = event["cents"]


class Absence(Job):
    """One order in twenty is never paid. The others are paid five requests of orders later."""

    def keys(self):
        return {"Placed": "orderId", "Paid": "orderId"}

    def requests(self):
        draw, payments = random.Random(SEED), deque()
        while True:
            orders = [
                {"orderId": f"{draw.getrandbits(64):016x}", "cents": draw.randrange(10_000)}
                for _ in range(BATCH_EVENTS)
            ]
            yield "Placed", orders
            payments.append([{"orderId": order["orderId"]} for order in orders if draw.random() >= 0.05])
            if len(payments) > 5:
                yield "Paid", payments.popleft()

    def statements(self):
        return {
            QUERY: "select o.orderId as orderId, o.cents as cents from pattern "
            f"[every o=Placed -> (timer:interval({self.size} msec) and not Paid(orderId = o.orderId))]"
        }

    def rows(self, arrivals):
        unpaid = {}
        for at, stream, event in arrivals:
            if stream == "Placed":
                unpaid[event["orderId"]] = (at + self.size, event)
            elif unpaid[event["orderId"]][0] > at:
                del unpaid[event["orderId"]]
        return ((QUERY, due, order) for due, order in unpaid.values())
