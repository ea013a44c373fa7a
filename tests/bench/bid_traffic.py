"""The `bids` workload's app, its users' history, its requests, and the prices that they should get."""

import base64
import math
import random
from collections import defaultdict

import msgspec
from onnx import TensorProto, helper

from schemas.activity import ACTIVITY_STREAM
from schemas.envelope import Envelope, Slice
from schemas.partitioner import partition_of
from schemas.wire import pack
from tests.bench.traffic import PARTITIONS

_DAY_MS = 24 * 3600 * 1000
_WINDOWS = {
    "all": {"type": "global"},
    "year": {"type": "time", "size": 365 * _DAY_MS},
    "week": {"type": "sliding_time", "size": 7 * _DAY_MS, "shift": _DAY_MS},
    "ten": {"type": "count", "size": 10},
    "latest": {"type": "sliding_count", "size": 5, "shift": 1},
}
# Each in every window. Bids update the last two, and find them empty, since no user bids twice.
_MEASURES = {
    "purchases": {"type": "count", "event_type": "purchase"},
    "spent": {"type": "sum", "variable": "amount"},
    "largest": {"type": "max", "variable": "amount"},
    "last": {"type": "last", "variable": "amount"},
    "offers": {"type": "count", "event_type": "bid"},
    "floor": {"type": "min", "variable": "bidfloor"},
}
AGGREGATES = {
    f"{measure}_{name}": {**settings, "window": window}
    for name, window in _WINDOWS.items()
    for measure, settings in _MEASURES.items()
}
_INPUTS = [*AGGREGATES, "width"]
_COEFFICIENTS = {
    model: [random.Random(f"{model}{name}").uniform(-0.002, 0.002) for name in _INPUTS] for model in ("1", "2", "3")
}
_INTERCEPT = -6.5
_VALUE = 0.6
_ENVELOPE_EVENTS = 4000


def scoring():
    """Two logistic models and one in ONNX, each of which reads every aggregate."""
    models = {
        name: {"inputs": _INPUTS, "value": _VALUE, "logistic": {"intercept": _INTERCEPT, "coefficients": coefficients}}
        for name, coefficients in _COEFFICIENTS.items()
    }
    models["3"]["onnx"] = base64.b64encode(_as_onnx(models["3"].pop("logistic")["coefficients"])).decode()
    variables = {
        "amount": {"path": "$.basket.amount", "event_type": "purchase"},
        "bidfloor": {"path": "$.imp[0].bidfloor", "event_type": "bid"},
        "width": {"path": "$.imp[0].banner.w", "event_type": "bid"},
    }
    return {"variables": variables, "aggregates": AGGREGATES, "models": models}


def _as_onnx(coefficients):
    graph = helper.make_graph(
        [helper.make_node("Gemm", ["x", "weights", "bias"], ["sum"]), helper.make_node("Sigmoid", ["sum"], ["score"])],
        "logistic",
        [helper.make_tensor_value_info("x", TensorProto.FLOAT, [None, len(coefficients)])],
        [helper.make_tensor_value_info("score", TensorProto.FLOAT, [None, 1])],
        [
            helper.make_tensor("weights", TensorProto.FLOAT, [len(coefficients), 1], coefficients),
            helper.make_tensor("bias", TensorProto.FLOAT, [1], [_INTERCEPT]),
        ],
    )
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def user_id(number):
    return f"{number * 0x9E3779B97F4A7C15 % 2**64:016x}"


def _amount(number):
    return 1 + number % 97


def _width(number):
    return (300, 320, 728)[number % 3]


def history(users, now_ms):
    """One purchase for each user, as (partition, record) of the events topic."""
    pending = defaultdict(list)

    def record(partition):
        events = msgspec.json.encode(pending.pop(partition))
        return partition, pack(Envelope([Slice("default", ACTIVITY_STREAM, "user_id", None, events)]))

    for number in range(users):
        user = user_id(number)
        events = pending[partition := partition_of(user.encode(), PARTITIONS)]
        basket = {"amount": _amount(number)}
        events.append({"user_id": user, "event_id": "purchase", "arrival_ts": now_ms, "basket": basket})
        if len(events) == _ENVELOPE_EVENTS:
            yield record(partition)
    yield from map(record, list(pending))


def bid_request(number):
    """It has no `tmax`, so its deadline is 100 ms."""
    request = {
        "id": f"request-{number}",
        "at": 1,
        "cur": ["USD"],
        "imp": [{"id": "1", "bidfloor": 0.03, "banner": {"w": _width(number), "h": 250, "pos": 1}}],
        "site": {"id": "1001", "domain": "news.example", "cat": ["IAB12"], "page": f"https://news.example/{number}"},
        "device": {"ua": "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0", "language": "en"},
        "user": {"id": f"exchange-{number}", "buyeruid": user_id(number)},
    }
    return msgspec.json.encode(request)


def expected_prices(number):
    amount = _amount(number)
    row = [1, amount, amount, amount, 0, 0] * len(_WINDOWS) + [_width(number)]
    prices = {}
    for model, coefficients in _COEFFICIENTS.items():
        score = 1 / (1 + math.exp(-_INTERCEPT - sum(c * x for c, x in zip(coefficients, row, strict=True))))
        prices[model] = min(10 * _VALUE, score * _VALUE * 1000)
    return prices
