"""Runs an ONNX model on one thread."""

import math
from typing import Any, NamedTuple

import numpy
import onnxruntime
from onnx import ModelProto, TensorProto

from processors.scoring.onnx_models.cost import check_cost
from processors.scoring.onnx_models.graph import read_graph
from schemas.activity import as_text
from schemas.errors import Refusal
from schemas.limits import MAX_IMPRESSIONS, MAX_KEPT_CHARS

_TYPES: dict[int, Any] = {
    TensorProto.FLOAT: numpy.float32,
    TensorProto.DOUBLE: numpy.float64,
    TensorProto.INT64: numpy.int64,
    TensorProto.INT32: numpy.int32,
    TensorProto.STRING: object,
}
_ONLY_FATAL = 4
_TRIAL_TOLERANCE = 1e-4


class _Feed(NamedTuple):
    """One input of the graph, and the part of a row that it takes."""

    name: str
    kind: Any
    columns: slice
    row_shape: list[int]


class OnnxModel:
    def __init__(self, data: bytes, inputs: list[str]) -> None:
        model = read_graph(data)
        self._feeds, self._batch = _feeds(model, inputs)
        for rows in {1, self._batch}:
            check_cost(model, {feed.name: [rows, *feed.row_shape] for feed in self._feeds})
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = _ONLY_FATAL
        # Or else the bytes could be read as the runtime's own format, which nothing here has checked.
        options.add_session_config_entry("session.load_model_format", "ONNX")
        try:
            self._session = onnxruntime.InferenceSession(data, options, ["CPUExecutionProvider"], enable_fallback=False)
            self._outputs = [_score_output(self._session.get_outputs())]
            self._try_out(len(inputs))
        except Refusal:
            raise
        except Exception as error:  # each of the runtime's errors derives from this alone
            raise Refusal(f"the ONNX model does not run: {str(error)[:300]}") from None

    def predict(self, rows: list[list[Any]]) -> list[float]:
        if len(rows) > self._batch:
            parts = (rows[at : at + self._batch] for at in range(0, len(rows), self._batch))
            return [score for part in parts for score in self.predict(part)]
        try:
            return self._run(rows) if rows else []
        except Exception:
            return [math.nan] if len(rows) == 1 else [self.predict([row])[0] for row in rows]

    def _run(self, rows: list[list[Any]]) -> list[float]:
        (output,) = self._session.run(self._outputs, {feed.name: _tensor(feed, rows) for feed in self._feeds})
        if type(output) is list:  # a map of classes to probabilities for each row
            output = numpy.array([[classes[label] for label in sorted(classes)] for classes in output])
        if output.shape not in ((len(rows),), (len(rows), 1), (len(rows), 2)):
            raise Refusal(
                f"it must give one score or two classes' probabilities a row, but {len(rows)} gave {list(output.shape)}"
            )
        scores: list[float] = (output if output.ndim == 1 else output[:, -1]).tolist()
        return scores

    def _try_out(self, width: int) -> None:
        zeros, ones = [0] * width, [1] * width
        alone = self._run([zeros]) + self._run([ones])
        if not any(map(math.isfinite, alone)):
            raise Refusal("it gives no finite score for inputs that are all 0, or all 1")
        together = self._run([zeros, ones]) if self._batch > 1 else alone
        if not numpy.allclose(alone, together, _TRIAL_TOLERANCE, _TRIAL_TOLERANCE, equal_nan=True):
            raise Refusal("a row's score depends on the other rows of its call")


def _tensor(feed: _Feed, rows: list[list[Any]]) -> Any:
    cells = [row[feed.columns] for row in rows]
    if feed.kind is object:
        texts = [[as_text(0 if cell is None else cell)[:MAX_KEPT_CHARS] for cell in row] for row in cells]
        tensor = numpy.array(texts, object)
    else:
        if (tensor := numpy.array(cells)).dtype == object:
            tensor = numpy.array([[0 if cell is None else cell for cell in row] for row in cells])
        tensor = tensor.astype(feed.kind, casting="same_kind")  # which takes no text, nor a fraction for an integer
    return tensor if feed.row_shape else tensor[:, 0]


def _feeds(model: ModelProto, inputs: list[str]) -> tuple[list[_Feed], int]:
    """And the most rows of a call. The graph's inputs take a row's values by name, if all match, or else in order."""
    constants = {tensor.name for tensor in model.graph.initializer}
    wanted = [each for each in model.graph.input if each.name not in constants]
    by_name = sorted(each.name for each in wanted) == sorted(inputs)
    feeds, taken, batch = [], 0, MAX_IMPRESSIONS
    for each in wanted:
        tensor = each.type.tensor_type
        dims = [dim.dim_value for dim in tensor.shape.dim]
        if tensor.elem_type not in _TYPES or len(dims) not in (1, 2) or dims[0] > 1:
            raise Refusal(f"the graph's input '{each.name}' must hold numbers or text, as [rows] or [rows, columns]")
        batch = 1 if dims[0] == 1 else batch
        width = 1 if len(dims) == 1 else dims[1] if dims[1] > 0 else len(inputs) if len(wanted) == 1 else 1
        start = inputs.index(each.name) if by_name else taken
        feeds.append(_Feed(each.name, _TYPES[tensor.elem_type], slice(start, start + width), [width][: len(dims) - 1]))
        taken += width
    if taken != len(inputs) or not taken:
        raise Refusal(f"it has {len(inputs)} inputs, but its ONNX graph takes {taken}")
    return feeds, batch


def _score_output(outputs: list[Any]) -> str:
    real = [each.name for each in outputs if "float" in each.type or "double" in each.type]
    likely = real if len(real) == 1 else [name for name in real if "prob" in name.lower() or "score" in name.lower()]
    if len(likely) != 1:
        raise Refusal("the graph must have one output of real numbers, or one with 'prob' or 'score' in its name")
    return str(likely[0])
