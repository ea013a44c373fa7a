import base64

import pytest
from pytest import approx

from schemas.limits import MAX_ONNX_BYTES
from schemas.scoring import Aggregate, Model, ScoringPatch
from services.client import Client
from services.commands.apply import apply_manifest
from services.commands.apply_scoring import instalments
from services.failure import Failure
from services.manifest import parse_manifest, read_manifest
from tests.bidding.samples import bid_request, constant_model, event, logit, metric, scores_topic
from tests.support import wait_until

MANIFEST = """
variables:
  amount: {path: $.amount}
aggregates:
  spent: {type: sum, variable: amount}
models:
  1314: {inputs: [spent], onnx: model.onnx, value: 0.6, end_date: 2099-01-01}
queries:
  all: select * from activity
"""


@pytest.fixture(scope="module")
def onnx_model():
    """Scores 0.002 for an input of 0."""
    from onnx import TensorProto, helper

    column = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [None, 1]) for name in ("x", "score")]
    nodes = [helper.make_node("Add", ["x", "bias"], ["sum"]), helper.make_node("Sigmoid", ["sum"], ["score"])]
    bias = helper.make_tensor("bias", TensorProto.FLOAT, [1], [logit(0.002)])
    graph = helper.make_graph(nodes, "model", column[:1], column[1:], [bias])
    return helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString()


def test_entries_are_checked_kept_and_deleted(new_app, admin, onnx_model):
    app = new_app(variables={"amount": {"path": "$.amount"}})
    assert app.ok("PUT", "/v1/aggregates/spent", {"type": "sum", "variable": "amount"})["window"] == {}
    assert [each["name"] for each in app.ok("GET", "/v1/aggregates")["aggregates"]] == ["spent"]
    uploaded = app.ok("PUT", "/v1/models/m", onnx_model, inputs="spent", value=0.6)
    encoded = {"inputs": ["spent"], "onnx": base64.b64encode(onnx_model).decode(), "value": 0.6}
    assert (
        app.ok("PUT", "/v1/models/m", encoded, headers={"Content-Type": None})
        == uploaded
        == app.ok("GET", "/v1/models/m")
    )
    assert app.ok("POST", "/v1/bids", bid_request())[0]["scores"] == {"m": approx(1.2, rel=1e-3)}

    for method, path, body, status in [
        ("PUT", "/v1/variables/v", {"path": "$.a.length()"}, 400),
        ("PUT", "/v1/variables/v", {"paht": "$.a"}, 400),
        ("PUT", "/v1/triggers/t", {"expression": "missing > 1"}, 400),
        ("PUT", "/v1/models/m", constant_model(0.1) | {"inputs": ["spent"]}, 400),
        ("PUT", "/v1/models/m", encoded | {"onnx": "gAR9lC4="}, 400),
        ("PUT", "/v1/aggregates/spent", {"type": "max", "variable": "amount"}, 409),
        ("DELETE", "/v1/variables/amount", None, 400),
        ("DELETE", "/v1/dictionaries/none", None, 404),
    ]:
        assert app.refusal(method, path, body)[0] == status, (path, body)
    assert admin.new_key(app.name, ["read", "write"]).refusal("DELETE", "/v1/models/m")[0] == 403
    app.ok("DELETE", "/v1/models/m")
    assert app.ok("POST", "/v1/bids", bid_request()) == [{"impid": "1", "scores": {}}]


def test_a_rule_can_be_tried(admin):
    trial = {"path": "$.a.[?(@.n > 1)].n", "document": {"a": [{"n": 1}, {"n": 2}]}}
    assert admin.ok("POST", "/v1/jsonpath", trial) == {"value": [2]}
    assert admin.ok("POST", "/v1/jsonpath", trial | {"path": "$.b"}) == {"value": None}
    assert admin.refusal("POST", "/v1/jsonpath", trial | {"path": "$.["})[0] == 400
    repeats = {"path": f"$[{'0,' * 200}0]", "document": ["x" * 100_000]}
    assert admin.refusal("POST", "/v1/jsonpath", repeats)[0] == 400


def test_apply_makes_many_entries_in_one_change_and_prunes(installation, new_app, onnx_model, tmp_path):
    app = new_app(aggregates={"old": {"type": "count"}})
    (tmp_path / "model.onnx").write_bytes(onnx_model)

    def apply(text, **flags):
        (tmp_path / "app.yaml").write_text(text)
        flags = {"dry_run": False, "prune": False, "reset": False} | flags
        return list(apply_manifest(Client(app.url, app.key, None, 10), read_manifest(tmp_path / "app.yaml"), **flags))

    many = MANIFEST.replace("variables:\n", "variables:\n" + "".join(f"  v{n}: {{path: $.v{n}}}\n" for n in range(300)))
    version = metric(installation, "headrace_catalog_version")
    assert "model 1314: would create" in apply(many, dry_run=True)
    with pytest.raises(Failure, match="query all"):
        apply(many.replace("select *", "select"))
    assert metric(installation, "headrace_catalog_version") == version
    assert {"variable v299: created", "aggregate old: left, though not in the file"} <= set(apply(many))
    assert {line.split(": ")[1] for line in apply(many)} == {"unchanged", "left, though not in the file"}
    assert metric(installation, "headrace_catalog_version") == version + 2  # the scoring entries, and the query
    assert app.ok("POST", "/v1/bids", bid_request())[0]["scores"] == {"1314": approx(1.2, rel=1e-3)}
    with pytest.raises(Failure, match="--reset"):
        apply(MANIFEST.replace("type: sum", "type: max"))
    assert {"variable v0: deleted", "aggregate old: deleted"} <= set(apply(MANIFEST, prune=True, reset=True))
    assert list(app.ok("GET", "/v1/scoring")["variables"]) == ["amount"]


def test_large_models_are_applied_one_by_one_between_puts_and_deletions():
    large, new = Model(inputs=["new"], onnx=bytes(MAX_ONNX_BYTES)), Aggregate(type="count")
    assert instalments(ScoringPatch(aggregates={"old": None, "new": new}, models={"a": large, "b": large})) == [
        ScoringPatch(aggregates={"new": new}),
        ScoringPatch(models={"a": large}),
        ScoringPatch(models={"b": large}),
        ScoringPatch(aggregates={"old": None}),
    ]


def test_a_manifest_reads_words_and_exponents_as_people_mean_them():
    text = "dictionaries: {d: {labels: [{label: on, values: [NO, 1e-05, true]}]}}"
    (label,) = parse_manifest(text, "app.yaml").scoring.dictionaries["d"].labels
    assert (label.label, label.values) == ("on", ["NO", 0.00001, True])
    with pytest.raises(Failure, match=r"model m: .*absent\.onnx"):
        parse_manifest("models: {m: {inputs: [], onnx: absent.onnx}}", "app.yaml")


def test_deleting_an_app_removes_its_entries_profiles_and_scores(installation, admin, new_app):
    aggregates = {"views": {"type": "count", "event_type": "view"}}
    app = new_app(aggregates=aggregates, models={"m": constant_model(0.1)})
    app.ok("POST", "/event", event("u"), appid=app.name)
    app.ok("POST", "/v1/bids", bid_request())
    wait_until(lambda: scores_topic(installation, app))
    admin.ok("DELETE", f"/v1/apps/{app.name}")
    assert admin.ok("GET", "/v1/scoring", app=app.name) == {}
    assert scores_topic(installation, app) == []
    admin.ok("PATCH", "/v1/scoring", {"aggregates": aggregates}, app=app.name)
    assert admin.ok("GET", "/profile", appid=app.name, userid="u") == {"views": 0}
