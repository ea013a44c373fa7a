"""Models as functions from rows of inputs to scores, and the price that a score gives."""

import math
from collections.abc import Callable
from operator import mul
from typing import Any

from schemas.errors import Refusal
from schemas.scoring import Logistic, Model

Predictor = Callable[[list[list[Any]]], list[float]]

_PRICE_CAP = 10  # times the model's value


def load_model(model: Model) -> Predictor:
    """A None in a row counts as 0. A row that the model cannot take, such as text for a number, scores NaN."""
    if (model.logistic is None) == (model.onnx is None):
        raise Refusal("a model takes either `logistic` or `onnx`")
    if model.logistic:
        return _logistic(model.logistic, len(model.inputs))
    from processors.scoring.onnx_models.session import OnnxModel  # slow to import, and many apps never need it

    return OnnxModel(model.onnx or b"", model.inputs).predict


def price(model: Model, score: float) -> float:
    value = model.value or 0.0
    return min(_PRICE_CAP * value, score * value * model.weight)


def _logistic(logistic: Logistic, inputs: int) -> Predictor:
    intercept, coefficients = float(logistic.intercept), list(map(float, logistic.coefficients))
    if len(coefficients) != inputs:
        raise Refusal(f"it has {inputs} inputs but {len(coefficients)} coefficients")
    if not all(map(math.isfinite, (intercept, *coefficients))):
        raise Refusal("its intercept and coefficients must be finite")

    def score(row: list[Any]) -> float:
        try:
            logit = sum(map(mul, coefficients, row), intercept)
        except TypeError:
            return score([0 if value is None else value for value in row]) if None in row else math.nan
        odds = math.exp(-abs(logit))  # which cannot overflow
        return (1.0 if logit >= 0 else odds) / (1 + odds)

    return lambda rows: list(map(score, rows))
