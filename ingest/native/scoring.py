"""Managing an app's field names, variables, dictionaries, aggregates, triggers and models."""

import asyncio
import hashlib
from collections.abc import Callable
from itertools import accumulate
from typing import Any

import msgspec
from aiohttp import web

from ingest.contracts.operations import JSON, Handler, describe
from ingest.contracts.parameters import RESET, Moment, Parameter
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from ingest.names import checked_text
from ingest.native.management import existing, latest_app, read_body, read_definition, switch
from schemas.catalog import App
from schemas.errors import Refusal
from schemas.events import too_deep
from schemas.http.common import Deleted
from schemas.http.scoring import ENTRY_INFO, ENTRY_LIST, EntryCounts, OnnxFile, PathTrial, PathValue
from schemas.limits import MAX_BODY_BYTES, MAX_EVENT_DEPTH, MAX_ONNX_BYTES
from schemas.scoring import KINDS, SINGULAR, Fields, Model, Scoring, ScoringPatch

routes = web.RouteTableDef()

_KIND = f"/v1/{{kind:{'|'.join(KINDS)}}}"
_MODEL_SETTINGS = {"value": float, "weight": float, "active": bool, "used": bool, "end_date": Moment}

MODEL_BODY = {JSON: Model, "application/octet-stream": bytes}
ONNX_PARAMETERS = [
    Parameter("inputs", str, "Says that the body is an ONNX file, and lists its inputs, separated by commas."),
    *(Parameter(name, shape, "A setting of that ONNX model.") for name, shape in _MODEL_SETTINGS.items()),
]


def _describe_kinds(description: Callable[[str], dict[str, Any]]) -> Callable[[Handler], Handler]:
    """Each kind of entry has types of its own."""

    def note(handler: Handler) -> Handler:
        for kind in KINDS:
            describe(**description(kind), fixed={"kind": kind})(handler)
        return handler

    return note


def _put_description(kind: str) -> dict[str, Any]:
    body, takes = (MODEL_BODY, ONNX_PARAMETERS) if kind == "models" else (KINDS[kind], [])
    return {"summary": f"Put one of the {kind}", "reply": ENTRY_INFO[kind], "body": body, "takes": [RESET, *takes]}


@routes.get(_KIND)
@_describe_kinds(lambda kind: {"summary": f"List the {kind}", "reply": ENTRY_LIST[kind]})
async def list_entries(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    kind = request.match_info["kind"]
    entries = [described(app.scoring, kind, name) for name in sorted(getattr(app.scoring, kind))]
    return json_reply(ENTRY_LIST[kind](entries))


@routes.get(_KIND + "/{name}")
@_describe_kinds(lambda kind: {"summary": f"Get one of the {kind}", "reply": ENTRY_INFO[kind]})
async def get_entry(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    return json_reply(described(app.scoring, *_named(request)))


@routes.put(_KIND + "/{name}")
@_describe_kinds(_put_description)
async def put_entry(request: web.Request) -> web.Response:
    app, _ = await latest_app(request, "manage")
    kind, name = _named(request)
    entry = await (read_model(request) if kind == "models" else read_definition(request, KINDS[kind], MAX_BODY_BYTES))
    return json_reply(described(await revise(request, app, lambda _: _patch(kind, name, entry)), kind, name))


@routes.delete(_KIND + "/{name}")
@_describe_kinds(lambda kind: {"summary": f"Delete one of the {kind}", "reply": Deleted, "takes": [RESET]})
async def delete_entry(request: web.Request) -> web.Response:
    app, _ = await latest_app(request, "manage")
    kind, name = _named(request)

    def deletion(scoring: Scoring) -> ScoringPatch:
        existing(getattr(scoring, kind), name, SINGULAR[kind])
        return _patch(kind, name, None)

    await revise(request, app, deletion)
    return json_reply(Deleted(name))


@routes.get("/v1/fields")
@describe("Get the names of an event's mandatory fields", Fields)
async def get_fields(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    return json_reply(msgspec.structs.asdict(app.scoring.fields))


@routes.put("/v1/fields")
@routes.delete("/v1/fields")
@describe("Set the names of an event's mandatory fields", Fields, body=Fields, takes=[RESET], method="PUT")
@describe("Go back to the default names", Fields, takes=[RESET], method="DELETE")
async def put_fields(request: web.Request) -> web.Response:
    app, _ = await latest_app(request, "manage")
    fields = await read_definition(request, Fields) if request.method == "PUT" else Fields()
    return json_reply(msgspec.structs.asdict((await revise(request, app, lambda _: ScoringPatch(fields))).fields))


@routes.get("/v1/scoring")
@describe("Get all scoring entries", Scoring)
async def get_scoring(request: web.Request) -> web.Response:
    _, app = await latest_app(request, "read", "manage")
    return json_reply(app.scoring)


@routes.patch("/v1/scoring")
@describe("Put and delete scoring entries in one change", EntryCounts, body=ScoringPatch, takes=[RESET])
async def patch_scoring(request: web.Request) -> web.Response:
    app, _ = await latest_app(request, "manage")
    patch = await read_definition(request, ScoringPatch, MAX_BODY_BYTES)
    scoring = await revise(request, app, lambda _: patch)
    return json_reply(EntryCounts(**{kind: len(getattr(scoring, kind)) for kind in KINDS}))


@routes.post("/v1/jsonpath")
@describe("Try a JSONPath rule on a document", PathValue, body=PathTrial)
async def try_path(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.authorize(request, "read", "manage")
    trial = await read_definition(request, PathTrial)
    if too_deep(bytes(trial.document)):
        raise Refusal(f"the document is nested more than {MAX_EVENT_DEPTH} levels deep")
    try:
        document = msgspec.json.decode(trial.document)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise Refusal(f"the document is not valid: {error}") from None
    return json_reply(PathValue(await asyncio.to_thread(lambda: _shown(gateway.compile_path(trial.path)(document)))))


def _shown(found: object) -> object:
    """A rule can find the same large value again and again."""
    sizes = accumulate(len(msgspec.json.encode(value)) for value in (found if isinstance(found, list) else []))
    if any(size > MAX_BODY_BYTES for size in sizes):
        raise Refusal(f"the rule finds more than {MAX_BODY_BYTES} bytes")
    return found


async def revise(request: web.Request, app_name: str, patch: Callable[[Scoring], ScoringPatch]) -> Scoring:
    gateway, reset = request.app[GATEWAY], switch(request, "reset")

    def plan(app: App, at: int) -> App:
        return gateway.planner.put_scoring(app, patch(app.scoring), reset=reset, at=at)

    await gateway.registry.registered(app_name)
    revised = await gateway.catalog.store.revise(app_name, plan)
    await gateway.bidder.follow_change(app_name)
    return revised.scoring


async def read_model(request: web.Request) -> Model:
    """JSON, or an ONNX file as it is with `inputs` and the other settings in the URL."""
    if "inputs" not in request.query:
        return await read_definition(request, Model, MAX_BODY_BYTES)
    settings: dict[str, object] = {"onnx": await read_body(request, MAX_ONNX_BYTES)}
    settings |= {name: checked_text(request.query[name], name) for name in _MODEL_SETTINGS if name in request.query}
    settings["inputs"] = checked_text(request.query["inputs"], "inputs").split(",")
    try:
        return msgspec.convert(settings, Model, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"the URL's parameters are not valid: {error}") from None


def described(scoring: Scoring, kind: str, name: str) -> Any:
    settings = msgspec.structs.asdict(existing(getattr(scoring, kind), name, SINGULAR[kind]))
    if onnx := settings.get("onnx"):
        settings["onnx"] = OnnxFile(len(onnx), hashlib.sha256(onnx).hexdigest())
    return ENTRY_INFO[kind](name, **settings)


def _named(request: web.Request) -> tuple[str, str]:
    return request.match_info["kind"], checked_text(request.match_info["name"], "the name")


def _patch(kind: str, name: str, entry: object) -> ScoringPatch:
    entries: dict[str, Any] = {kind: {name: entry}}
    return ScoringPatch(**entries)
