"""Models, requests and what the topics hold."""

import json
import math
import time
from collections import Counter

from tests.support import wait_until

PATIENT = {"tmax": 5000}  # so that a busy machine degrades nothing


def logit(score):
    return math.log(score / (1 - score))


def constant_model(score, **settings):
    return {"inputs": [], "logistic": {"intercept": logit(score), "coefficients": []}, "value": 0.6, **settings}


def bid_request(request_id="r", user="u", imp=({"id": "1"},), **fields):
    return {"id": request_id, "imp": imp, "user": user and {"id": user}, **PATIENT, **fields}


def event(user, **fields):
    return {"user_id": user, "event_id": "view", "arrival_ts": time.time_ns() // 1_000_000, **fields}


def scores_topic(installation, app):
    return [json.loads(record.value()) for record in installation.read(installation.cluster.topics.scores(app.name))]


def wait_until_published(installation, app, sent):
    """Until the bids on the scores topic, less their withdrawals, are these priced replies by id, each once."""

    def matches():
        standing = Counter()
        for record in scores_topic(installation, app):
            if record["kind"] != "event":
                standing[record["request_id"], json.dumps(record["reply"])] += 1 if record["kind"] == "bid" else -1
        return standing == Counter((request_id, json.dumps(reply)) for request_id, reply in sent.items())

    app.find()  # a read of every partition waits for their commits
    wait_until(matches, 20)


def metric(installation, name):
    lines = installation.gateway.get("/metrics").text.splitlines()
    return next((float(line.split()[-1]) for line in lines if line.startswith(f"{name} ")), 0)
