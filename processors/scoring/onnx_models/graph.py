"""Reads an ONNX file, and refuses whatever could reach outside the process or run without end."""

import graphlib
from collections.abc import Iterable, Iterator

import onnx
from google.protobuf.message import DecodeError
from onnx import AttributeProto, ModelProto, NodeProto, TensorProto

from schemas.errors import Refusal
from schemas.limits import MAX_KEPT_CHARS, MAX_ONNX_BYTES

MAX_NODES = 2000

# Their outputs are no larger than their first input.
NEVER_GROWING = frozenset(
    """Abs ArgMax ArgMin Atan BatchNormalization Binarizer Cast CastLike CategoryMapper Ceil Celu Clip Cos CumSum Elu
    Erf Exp Flatten Floor Gelu HardSigmoid HardSwish Identity Imputer IsInf IsNaN LabelEncoder LayerNormalization
    LeakyRelu Log LogSoftmax LpNormalization Neg Normalizer Not Reciprocal ReduceL1 ReduceL2 ReduceLogSumExp ReduceMax
    ReduceMean ReduceMin ReduceProd ReduceSum ReduceSumSquare Relu Reshape Round Scaler Selu Sigmoid Sign Sin Slice
    Softmax Softplus Softsign Split Sqrt Squeeze Tanh TopK Transpose Unsqueeze ZipMap""".split()  # noqa: SIM905
)
# They go through their attributes for each row.
LEARNED = frozenset(
    """LinearClassifier LinearRegressor SVMClassifier SVMRegressor TreeEnsembleClassifier
    TreeEnsembleRegressor""".split()  # noqa: SIM905
)
_OTHERS = frozenset(
    """Add And ArrayFeatureExtractor Concat Constant Div Equal Gather GatherElements Gemm Greater GreaterOrEqual Less
    LessOrEqual MatMul Max Mean Min Mod Mul OneHotEncoder Or Pow PRelu Shape Sub Sum Where Xor""".split()  # noqa: SIM905
)
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
_LOOPS = ("Loop", "Scan", "SequenceMap", "If")
_PICKLE_STARTS = (b"\x80\x02", b"\x80\x03", b"\x80\x04", b"\x80\x05", b"PK\x03\x04")


def read_graph(data: bytes) -> ModelProto:
    if len(data) > MAX_ONNX_BYTES:
        raise Refusal(f"the ONNX model has {len(data)} bytes; the limit is {MAX_ONNX_BYTES}")
    if data.startswith(_PICKLE_STARTS):
        raise Refusal("that is a pickle or a zip archive, which is never loaded; convert the model to ONNX")
    try:
        model: ModelProto = ModelProto.FromString(data)
    except DecodeError:
        raise Refusal("that is not an ONNX model") from None
    graph = model.graph
    if not 0 < len(graph.node) <= MAX_NODES:
        raise Refusal(f"an ONNX model has 1 to {MAX_NODES} nodes, not {len(graph.node)}")
    if model.functions or model.training_info or graph.sparse_initializer:
        raise Refusal("an ONNX model's own functions, training steps and sparse tensors are not supported")
    for node in graph.node:
        _check_node(node)
    for tensor in _tensors(model):
        if tensor.data_location == TensorProto.EXTERNAL or tensor.external_data:
            raise Refusal(f"the tensor '{tensor.name}' is kept in an external file; save the model as one file")
        _check_texts(tensor.string_data)
    try:
        onnx.checker.check_model(model)
    except (onnx.checker.ValidationError, ValueError) as error:
        raise Refusal(f"the ONNX model is not valid: {str(error)[:300]}") from None
    return model


def _tensors(model: ModelProto) -> Iterator[TensorProto]:
    yield from model.graph.initializer
    for node in model.graph.node:
        for attribute in node.attribute:
            yield from (attribute.t, *attribute.tensors)


def _check_texts(texts: Iterable[bytes]) -> None:
    if any(len(text) > MAX_KEPT_CHARS for text in texts):
        raise Refusal(f"a text in an ONNX model may have {MAX_KEPT_CHARS} bytes")


def _check_node(node: NodeProto) -> None:
    if node.domain not in _DOMAINS:
        raise Refusal(f"the custom operator {node.domain}.{node.op_type} is not allowed")
    if node.op_type in _LOOPS:
        raise Refusal(f"loops and branches are not allowed, and the model has {node.op_type}")
    if node.op_type not in NEVER_GROWING | LEARNED | _OTHERS:
        raise Refusal(f"the operator {node.op_type} is not supported")
    for attribute in node.attribute:
        if attribute.type in (AttributeProto.SPARSE_TENSOR, AttributeProto.GRAPH, AttributeProto.GRAPHS):
            raise Refusal(f"{node.op_type} holds a graph or a sparse tensor, which is not supported")
        _check_texts([attribute.s, *attribute.strings])
    if node.op_type.startswith("TreeEnsemble"):
        _check_trees({attribute.name: attribute for attribute in node.attribute})


def _check_trees(attributes: dict[str, AttributeProto]) -> None:
    names = ("treeids", "nodeids", "truenodeids", "falsenodeids", "featureids")
    columns = [attributes.get(f"nodes_{name}", AttributeProto()).ints for name in names]
    modes = attributes.get("nodes_modes", AttributeProto()).strings
    if any(len(column) != len(modes) for column in columns):
        raise Refusal("the lists that describe the trees differ in length")
    branches = {}
    for mode, tree, node, if_true, if_false, feature in zip(modes, *columns, strict=True):
        if (tree, node) in branches or (feature < 0 and mode != b"LEAF"):
            raise Refusal(f"node {node} of tree {tree} is repeated, or tests a negative feature")
        branches[tree, node] = () if mode == b"LEAF" else ((tree, if_true), (tree, if_false))
    try:
        graphlib.TopologicalSorter(branches).prepare()
    except graphlib.CycleError:
        raise Refusal("a tree has a branch that leads back to itself") from None
