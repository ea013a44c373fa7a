"""Bounds the memory and work of a graph before it runs. Without loops, a small file can still broadcast to any size."""

import copy
import math

import onnx
from onnx import ModelProto, NodeProto, TensorProto

from processors.scoring.onnx_models.graph import LEARNED, NEVER_GROWING
from schemas.errors import Refusal

MAX_VALUES = 10_000_000  # in all the tensors of one call
MAX_OPERATIONS = 200_000_000  # of one call
_VALUES_PER_TEXT = 64
_MAX_RANK = 64
_REALS = frozenset({TensorProto.FLOAT, TensorProto.DOUBLE})


def check_cost(model: ModelProto, columns: dict[str, list[int]]) -> None:
    """`columns` has the shape of each input."""
    shapes, types = _inferred(model, columns)
    sizes = {name: math.prod(shape) for name, shape in shapes.items()}
    values = operations = 0
    for node in model.graph.node:
        # The least integer divided by -1 makes the processor end the process.
        if node.op_type in ("Div", "Mod") and _REALS.isdisjoint(map(types.get, node.input)):
            raise Refusal(f"{node.op_type} is supported only on real numbers")
        given = [max(1, sizes.get(name, 1)) for name in node.input]
        first = shapes.get(node.input[0]) if node.input else None
        rows = first[0] if first and len(first) == 2 else max(given, default=1)
        for name in node.output:
            size = sizes.setdefault(name, _largest_output(node, given, rows))
            values += size * (_VALUES_PER_TEXT if types.get(name) == TensorProto.STRING else 1)
            operations += size * len(given)
        if node.op_type in LEARNED:
            operations += rows * _longest_attribute(node)
        elif node.op_type in ("MatMul", "Gemm"):  # (a, b) times (b, c) takes the root of ab * bc * ac
            operations += math.isqrt(given[0] * given[1] * sizes[node.output[0]])
        if values > MAX_VALUES or operations > MAX_OPERATIONS:
            raise Refusal(
                f"by its {node.op_type} node, one call could take more than {MAX_VALUES:,} values"
                f" or {MAX_OPERATIONS:,} operations"
            )


def _inferred(model: ModelProto, columns: dict[str, list[int]]) -> tuple[dict[str, list[int]], dict[str, int]]:
    """The shapes that follow from those of the inputs, whatever the file declares, and each tensor's type."""
    bare = copy.deepcopy(model)
    del bare.graph.value_info[:], bare.graph.output[:], bare.graph.input[:]
    bare.graph.input.extend(
        onnx.helper.make_tensor_value_info(each.name, each.type.tensor_type.elem_type, columns[each.name])
        for each in model.graph.input
        if each.name in columns
    )
    try:
        graph = onnx.shape_inference.infer_shapes(bare).graph
    except (onnx.shape_inference.InferenceError, ValueError) as error:
        raise Refusal(f"the ONNX model is not valid: {str(error)[:300]}") from None
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    types = {tensor.name: tensor.data_type for tensor in graph.initializer}
    for each in (*graph.input, *graph.value_info):
        tensor = each.type.tensor_type
        if tensor.HasField("shape") and all(dim.dim_value > 0 for dim in tensor.shape.dim):
            shapes[each.name] = [dim.dim_value for dim in tensor.shape.dim]
        types[each.name] = tensor.elem_type
    return shapes, types


def _longest_attribute(node: NodeProto) -> int:
    lengths = (
        max(len(each.floats), len(each.ints), len(each.strings), math.prod(each.t.dims)) for each in node.attribute
    )
    return max(lengths, default=1)


def _largest_output(node: NodeProto, given: list[int], rows: int) -> int:
    """For an output whose shape is not known."""
    if node.op_type in NEVER_GROWING:
        return given[0]
    if node.op_type == "Shape":
        return _MAX_RANK
    if node.op_type == "Concat":
        return sum(given)
    if node.op_type in LEARNED:
        named = (each for each in node.attribute if each.name.startswith(("classlabels", "n_targets", "targets")))
        return rows * max([2, *(max(each.i, len(each.ints), len(each.strings)) for each in named)]) ** 2
    return math.prod(given) * _longest_attribute(node)
