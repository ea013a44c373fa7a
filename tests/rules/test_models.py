import itertools
import math
import pickle
import subprocess
import sys

import numpy
import onnx
import pytest
import skl2onnx
from onnx import TensorProto, helper
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn import compose, ensemble, linear_model, neural_network, pipeline, preprocessing, svm

from processors.scoring.models import load_model, price
from schemas.errors import Refusal
from schemas.scoring import Logistic, Model

X = numpy.random.default_rng(1).normal(size=(200, 3)).astype(numpy.float32)
Y = (X[:, 0] + X[:, 1] * X[:, 2] > 0).astype(int)
node = helper.make_node


def loaded(model, inputs="abc"):
    return load_model(Model(inputs=list(inputs), onnx=model if isinstance(model, bytes) else model.SerializeToString()))


def graph(*nodes, shape=(None, 3), **constants):
    """From x to y. `w` is a column of ones."""
    tensors = [
        value if isinstance(value, TensorProto) else onnx.numpy_helper.from_array(value, name)
        for name, value in ({"w": numpy.ones((3, 1), "f")} | constants).items()
    ]
    x, y = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, dims) for name, dims in [("x", shape), ("y", [None])]
    )
    versions = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors), opset_imports=versions, ir_version=8)


SUM = node("MatMul", ["x", "w"], ["y"])


def test_the_price_is_capped_at_ten_times_the_value():
    assert [price(Model(inputs=[], value=0.6), score) for score in (0.002, 0.05)] == pytest.approx([1.2, 6.0])
    assert price(Model(inputs=[], value=0.6, weight=10), 0.5) == 3


def test_logistic_coefficients_score_as_scikit_learn_does():
    fitted = linear_model.LogisticRegression().fit(X.astype(float), Y)
    logistic = Logistic(intercept=fitted.intercept_[0], coefficients=fitted.coef_[0].tolist())
    predict = load_model(Model(inputs=list("abc"), logistic=logistic))
    assert predict(X.tolist()) == pytest.approx(fitted.predict_proba(X.astype(float))[:, 1])
    assert predict([[1e300, 0, 0], [-1e300, 0, 0], [None, True, 0]]) == [1, 0, *predict([[0, 1, 0]])]
    assert math.isnan(predict([["text", None, 0]])[0])


@pytest.mark.parametrize(("coefficients", "cause"), [([1], "2 inputs but 1"), ([1, math.inf], "finite")])
def test_wrong_coefficients_are_refused(coefficients, cause):
    with pytest.raises(Refusal, match=cause):
        load_model(Model(inputs=["a", "b"], logistic=Logistic(coefficients=coefficients)))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("zipmap", [True, False])
@pytest.mark.parametrize(
    "estimator",
    [
        pipeline.make_pipeline(preprocessing.StandardScaler(), linear_model.LogisticRegression()),
        linear_model.SGDClassifier(loss="log_loss", random_state=1),
        ensemble.GradientBoostingClassifier(n_estimators=10),
        ensemble.RandomForestClassifier(5, random_state=1),
        neural_network.MLPClassifier((64, 32), max_iter=5, random_state=1),
        svm.SVC(probability=True, random_state=1),
    ],
    ids=lambda estimator: type(estimator).__name__,
)
def test_an_onnx_classifier_scores_as_scikit_learn_does(estimator, zipmap):
    predict = loaded(skl2onnx.to_onnx(estimator.fit(X, Y), X, options={"zipmap": zipmap}))
    assert predict(X.tolist()) == pytest.approx(estimator.predict_proba(X)[:, 1], abs=1e-4)


def test_a_regressor_gives_its_prediction():
    fitted = linear_model.LinearRegression().fit(X, Y)
    assert loaded(skl2onnx.to_onnx(fitted, X))(X.tolist()) == pytest.approx(fitted.predict(X), abs=1e-5)


def test_a_graph_with_an_input_for_each_column_takes_text_by_name():
    rows = numpy.array([[["PL", "US", "5"][n % 3], n / 10] for n in range(30)], object)
    columns = compose.make_column_transformer(
        (preprocessing.OneHotEncoder(handle_unknown="ignore"), [0]), (preprocessing.StandardScaler(), [1])
    )
    fitted = pipeline.make_pipeline(columns, linear_model.LogisticRegression()).fit(rows, numpy.arange(30) % 3 == 0)
    fitted[-1].classes_ = numpy.array([0, 1])
    types = [("country", StringTensorType([None, 1])), ("age", FloatTensorType([None, 1]))]
    predict = loaded(skl2onnx.convert_sklearn(fitted, initial_types=types), ["age", "country"])
    expected = fitted.predict_proba(numpy.array([["PL", 2], ["5", 0], ["0", 1]], object))[:, 1]
    assert predict([[2, "PL"], [None, 5], [1, 0]]) == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("shape", [(None, 3), (1, 3), (None, None)])
def test_a_bad_row_spoils_no_other(shape):
    scores = loaded(graph(SUM, shape=shape))([[1, None, True], ["2", 0, 0], [1, 2, 3.5]])
    assert scores == pytest.approx([2, math.nan, 6.5], nan_ok=True)


def external():
    tensor = TensorProto(name="w", dims=[3, 1], data_type=TensorProto.FLOAT, data_location=TensorProto.EXTERNAL)
    tensor.external_data.add(key="location", value="weights.bin")
    return tensor


def looping_tree():
    branches = {"nodeids": [0, 1, 2], "truenodeids": [1, 0, 0], "falsenodeids": [2, 2, 0], "treeids": [0] * 3}
    branches |= {"featureids": [0] * 3, "values": [9.0] * 3, "modes": ["BRANCH_LEQ", "BRANCH_LEQ", "LEAF"]}
    attributes = {f"nodes_{name}": value for name, value in branches.items()}
    return node("TreeEnsembleRegressor", ["x"], ["y"], domain="ai.onnx.ml", n_targets=1, **attributes)


def doubling(times):
    names = ["x", *map(str, range(times))]
    return [node("Concat", [name] * 2, [after], axis=1) for name, after in itertools.pairwise(names)]


LONG = {"tall": numpy.ones((5000, 1), "f"), "wide": numpy.ones((1, 5000), "f")}
REFUSED = {
    "pickle": pickle.dumps([1]),
    "not an ONNX model": b"\xff\xff",
    "not 0": b"",
    "the limit is": bytes(5 << 20),
    "external file": graph(SUM, w=external()),
    "'w' is kept in an external": graph(node("Constant", [], ["y"], value=external())),
    "custom operator": graph(node("Run", ["x"], ["y"], domain="example")),
    "loops": graph(node("Loop", ["x"], ["y"])),
    "ConstantOfShape is not supported": graph(node("ConstantOfShape", ["x"], ["y"])),
    "leads back to itself": graph(looping_tree()),
    "its Add node": graph(node("Add", ["tall", "wide"], ["big"]), SUM, **LONG),
    "its Concat node": graph(*doubling(40), SUM),
    "only on real numbers": graph(node("Div", ["k", "k"], ["q"]), SUM, k=numpy.array([-1])),
    "not valid": graph(node("MatMul", ["x", "absent"], ["y"])),
    "graph takes 2": graph(SUM, shape=(None, 2)),
    "does not run": graph(SUM, w=numpy.ones((4, 1), "f")),
    "one score or two classes": graph(node("Relu", ["x"], ["y"])),
    "no finite score": graph(SUM, w=numpy.full((3, 1), numpy.nan, "f")),
    "depends on the other rows": graph(node("MatMul", ["x", "w"], ["s"]), node("Softmax", ["s"], ["y"], axis=0)),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_its_cause(cause):
    with pytest.raises(Refusal, match=cause):
        loaded(REFUSED[cause])


def test_onnx_is_not_imported_until_a_model_needs_it():
    check = "import sys, processors.scoring.scorer; sys.exit(bool({'onnx', 'onnxruntime', 'numpy'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
