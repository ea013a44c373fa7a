"""Compiled rules beside jsonpath-ng's `find`, on the same documents, each parsed or compiled once."""

import random
import time
from collections import deque

from jsonpath_ng.ext import parse

from processors.scoring.paths import compile_path, parse_path
from tests.bench.report import BenchmarkFailure, save, save_details, say

DOCUMENTS = 1000
ROUNDS = 9
ROUND_SECONDS = 0.1

# A rule, and jsonpath-ng's own spelling of it. Its filters test an object's members, so there they start a level up.
KINDS = {
    "one name": ("$.['kind']", "$.kind"),
    "names and an index": ("$.['items'].[0].['maker'].['name']", "$.items[0].maker.name"),
    "wildcard": ("$.['items'].[*].['price']", "$.items[*].price"),
    "slice": ("$.['items'].[1:4].['price']", "$.items[1:4].price"),
    "deep scan": ("$..price", "$..price"),
    "filter on an object": (
        "$.['session'].['player'].[?(@.['level'] == 4 && @.['rank'] == \"gold\")].level",
        "$.session[?(@.level == 4 && @.rank == 'gold')].level",
    ),
    "filter on an array": ("$.items[?(@.price > 10 && @.qty == 2)].sku",) * 2,
    "filter between paths": ("$.items[?(@.price > $.limit)].sku",) * 2,
    "regular expression": (
        r"$.items[?(@.sku =~ /sword-\d+/i)].price",
        r"$.items[?(@.sku =~ '(?i)^sword-\\d+$')].price",
    ),
    "regular expression that needs RE2": (
        r"$.items[?(@.sku =~ /(sword|axe)-\d{1,9}/i)].price",
        r"$.items[?(@.sku =~ '(?i)^(sword|axe)-\\d{1,9}$')].price",
    ),
}


def document(draw):
    items = [
        {
            "sku": f"{draw.choice(['sword', 'Sword', 'potion'])}-{draw.randrange(10**9)}",
            "price": draw.randint(1, 40),
            "qty": draw.randint(1, 3),
            "maker": {"name": draw.choice(["ann", "bob"])},
        }
        for _ in range(5)
    ]
    player = {"level": draw.randint(3, 5), "rank": draw.choice(["gold", "iron"])}
    return {"user_id": draw.randrange(10**6), "kind": "buy", "limit": 20, "session": {"player": player}, "items": items}


def round_micros(evaluate, documents):
    started, runs = time.process_time(), 0
    while (spent := time.process_time() - started) < ROUND_SECONDS:
        deque(map(evaluate, documents), maxlen=0)
        runs += len(documents)
    return spent / runs * 1e6


def run():
    draw = random.Random(1)
    documents = [document(draw) for _ in range(DOCUMENTS)]
    figures = {}
    for kind, (text, stock_text) in KINDS.items():
        rule, find = compile_path(text), parse(stock_text).find
        expected = [[match.value for match in find(each)] for each in documents]
        found = [[rule(each)] if parse_path(text).definite else rule(each) for each in documents]
        if found != expected or not any(found):
            raise BenchmarkFailure(f"the sides disagree on {text}, or find nothing")
        rounds = [(round_micros(rule, documents), round_micros(find, documents)) for _ in range(ROUNDS)]
        ours, theirs = map(min, zip(*rounds, strict=True))
        figures[kind] = {"headrace_us": round(ours, 3), "jsonpath_ng_us": round(theirs, 3)}
        figures[kind]["times_faster"] = round(theirs / ours, 1)
        say(f"{kind}: {ours:.2f} µs beside {theirs:.2f} µs, {theirs / ours:.1f} times faster")
    save("bench.json", "rules", figures)
    save_details("rules", {"documents": DOCUMENTS, "best_of_rounds": ROUNDS, "rules": KINDS})
