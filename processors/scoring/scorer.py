"""An app's profiler with its models loaded."""

import hashlib
import logging
from collections import Counter
from collections.abc import Callable, Mapping
from math import isfinite, nan
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

from processors.scoring.models import load_model, price
from processors.scoring.profiler import Moment, Profiler, Values, inputs_of
from processors.scoring.windows import Profile
from processors.state.packing import encode
from schemas.activity import Head, Priced
from schemas.catalog import Change
from schemas.errors import Refusal
from schemas.metrics.worker import MODEL_PRICES, MODEL_SCORES
from schemas.reads import BidAnswer
from schemas.scoring import Model, Scoring

log = logging.getLogger(__name__)

T = TypeVar("T")
Failures = Counter[tuple[str, str]]  # by app and model

_in_use: WeakValueDictionary[bytes, Any] = WeakValueDictionary()


def _shared(definition: object, make: Callable[[], T]) -> T:
    """A worker's partitions compile a definition once, and a change keeps what it has not touched."""
    key = hashlib.sha256(encode(definition)).digest()
    if (made := _in_use.get(key)) is None:
        made = _in_use[key] = make()
    return made


class _Predictor:
    def __init__(self, model: Model) -> None:
        self.predict: Callable[[list[list[Any]]], list[float]]
        try:
            self.predict = load_model(model)
        except Refusal as refusal:  # the gateway's machine could load it, and this one cannot
            log.error("a model cannot be loaded, and its scores will be left out: %s", refusal)
            self.predict = lambda rows: [nan] * len(rows)


class _Deployed(NamedTuple):
    model: Model
    predictor: _Predictor


class Scored(NamedTuple):
    scores: dict[str, float]
    features: Values


class Scorer:
    def __init__(self, app: str, scoring: Scoring, slots: Mapping[str, int], failures: Failures) -> None:
        self.scoring = scoring
        self._app = app
        self._failures = failures
        rules = scoring.fields, scoring.variables, scoring.dictionaries, scoring.aggregates, scoring.triggers, slots
        groups = [(name, model.active, model.triggers) for name, model in scoring.models.items()]
        self.profiler = _shared(("rules", rules, groups), lambda: Profiler(scoring, slots))
        self._deployed = {
            name: _deployed(model) for name, model in scoring.models.items() if model.active and model.used
        }

    def score(self, moments: list[Moment], now: int, *, priced: bool) -> tuple[list[Scored], dict[str, int]]:
        """Each moment's scores or prices, and the versions of the models that gave any."""
        found, versions = [Scored({}, {}) for _ in moments], {}
        for name, (model, predictor) in self._deployed.items():
            if (priced and model.value is None) or (isinstance(model.end_date, int) and now >= model.end_date):
                continue
            if not (places := [place for place, moment in enumerate(moments) if name in moment.triggered]):
                continue
            rows = [inputs_of(model.inputs, moments[place].values) for place in places]
            for place, row, score in zip(places, rows, _predicted(predictor, rows), strict=True):
                if isfinite(score) and isfinite(result := price(model, score) if priced else score):
                    found[place].scores[name] = result
                    found[place].features.update(zip(model.inputs, row, strict=True))
                    versions[name] = model.version
                    MODEL_SCORES.observe((self._app, name), score)
                    if priced:
                        MODEL_PRICES.observe((self._app, name), result)
                else:
                    self._failures[self._app, name] += 1
        return found, versions

    def bid(self, profile: Profile, head: Head, request: dict[str, Any]) -> BidAnswer:
        ids = [impression["id"] for impression in request["imp"]]
        try:
            events = self.profiler.impressions(request, head)
        except Refusal:  # the bid's log event will take the reason to the `rejected` topic
            self._failures.update((self._app, name) for name in self._deployed)
            return BidAnswer([Priced(impid, {}) for impid in ids], {}, [{} for _ in ids])
        found, versions = self.score(self.profiler.moments(profile, head, events, is_bid=True), head.time, priced=True)
        reply = [Priced(impid, each.scores) for impid, each in zip(ids, found, strict=True)]
        return BidAnswer(reply, versions, [each.features for each in found])


class Preloader:
    """Loads a change's models, in any thread, and holds them until the next so that scorers find them ready."""

    def __call__(self, change: Change) -> None:
        if change.scoring and change.scoring.models:
            models = change.scoring.models.values()
            self._held = [_deployed(model) for model in models if model and model.active and model.used]


def _deployed(model: Model) -> _Deployed:
    return _Deployed(model, _shared(("model", model.inputs, model.logistic, model.onnx), lambda: _Predictor(model)))


def _predicted(predictor: _Predictor, rows: list[list[Any]]) -> list[float]:
    """NaN where the model fails."""
    try:
        scores = predictor.predict(rows)
    except Exception:  # each of ONNX Runtime's errors derives from this alone
        scores = []
    if len(scores) == len(rows):
        return scores
    return [nan] if len(rows) == 1 else [_predicted(predictor, [row])[0] for row in rows]
