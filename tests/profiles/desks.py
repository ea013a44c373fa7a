"""A cluster in memory that is configured, fed and read as a gateway would."""

import json
from collections import Counter

import msgspec

from processors.queries import revisions
from schemas.activity import BidLog, as_text
from schemas.envelope import Archived, Backfill, Envelope, Erasure, Slice
from schemas.partitioner import partition_of
from schemas.reads import BidQuestion, GetOutcomes, GetProfile
from schemas.scoring import ScoringPatch
from tests.engine.cluster import APP, START, Cluster

AMOUNT = {"amount": {"path": "$.amount"}}


def patch(**entries):
    return msgspec.convert(entries, ScoringPatch)


def event(user="u", time=START, kind="view", **fields):
    return {"user_id": user, "arrival_ts": time, "event_id": kind, **fields}


def logistic(inputs, **fields):
    return {"inputs": inputs, "logistic": {"intercept": -6, "coefficients": [0.5] * len(inputs)}, **fields}


class ScoringCluster(Cluster):
    def __init__(self, partitions=2, seed=None, crashes=0.0):
        self.scores = []
        self.archive = []  # (time, stream, event)
        super().__init__(partitions, seed, crashes)

    def publish(self, effects):
        super().publish(effects)
        self.scores += [json.loads(text) for records in effects.scores.values() for _, _, text in records]

    def define(self, *, app=APP, reset=False, **entries):
        self.revise(lambda old, at: revisions.put_scoring(old, patch(**entries), reset=reset, at=at), app)

    def node_of(self, user):
        return self.nodes[partition_of(as_text(user).encode(), self.partitions)]

    def post(self, *events, stream="activity", app=APP, retry_id=None):
        self.archive += [(self.now, stream, each) for each in events]
        self.send(stream, *events, app=app, retry_id=retry_id)

    def outcomes(self, *events, ticket=b"ticket"):
        """Of one user's events."""
        node = self.node_of(events[0]["user_id"])
        part = Slice(APP, "activity", "user_id", ticket, msgspec.json.encode(events), ticket=ticket)
        self.append(node.number, Envelope([part]))
        self.settle()
        page = node.partition.scoring.answer(GetOutcomes(APP, [ticket]))
        return json.loads(page.items[0].text) if page.items else None

    def profile(self, user="u", at=None, app=APP):
        self.settle()
        read = GetProfile(app, as_text(user), self.now if at is None else at)
        return json.loads(self.node_of(user).partition.scoring.answer(read).items[0].text)

    def bid(self, user, *impressions, **fields):
        """Asks the owner, and then logs the answer."""
        request = {"id": "r", "imp": [{"id": str(n), **each} for n, each in enumerate(impressions or [{}])], **fields}
        node = self.node_of(user or "r")
        question = BidQuestion(node.number, APP, user, self.now, "bid", msgspec.json.encode(request))
        answer = node.partition.scoring.bid(question)
        log = BidLog(
            key=user or "r",
            user=user,
            time=self.now,
            event_type="bid",
            request=request,
            **msgspec.structs.asdict(answer),
        )
        self.post(msgspec.to_builtins(log), stream="bids")
        return answer

    def erase(self, app=APP):
        for number in range(self.partitions):
            self.append(number, Erasure(app, "app"))

    def backfill(self, *names, stop=None, batch=7):
        """Sends the first `stop` events of the archive, which has each millisecond's streams one after the other."""
        aggregates = self.history.current.app(APP).scoring.aggregates
        numbers, lines = Counter(), []
        for at, stream, each in sorted(self.archive, key=lambda line: line[:2])[:stop]:
            numbers[at] += 1
            node = self.node_of(each["key" if stream == "bids" else "user_id"])
            lines.append((node, Archived(at, numbers[at], stream, msgspec.json.encode(each))))
        for start in range(0, len(lines), batch):
            for node in self.nodes:
                own = [archived for owner, archived in lines[start : start + batch] if owner is node]
                self.append(node.number, Backfill(APP, {name: aggregates[name].since for name in names}, own))
            self.stir()
