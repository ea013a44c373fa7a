"""The Event Engine's routes, at the root. A client is an app, which `appid` names."""

from typing import Any, Literal

from aiohttp import web
from msgspec.structs import asdict, replace

from ingest import clock
from ingest.bodies import Upload
from ingest.contracts.json_schemas import AnyOf
from ingest.contracts.operations import CLIENT, describe
from ingest.contracts.parameters import AT, IDEMPOTENCY_KEY, RESET, Parameter
from ingest.errors import HttpError, json_reply
from ingest.gateway import GATEWAY
from ingest.keys import named_app, refuse_event_list, require_right
from ingest.names import checked_text
from ingest.native.events import EVENTS_BODY, read_events
from ingest.native.management import existing, time_parameter
from ingest.native.scoring import MODEL_BODY, ONNX_PARAMETERS, described, read_model, revise
from ingest.scoring.activity import Sender, shown_id
from schemas.catalog import Right
from schemas.errors import Refusal
from schemas.http.scoring import EngineModel, EventAnswer
from schemas.scoring import Scoring, ScoringPatch

routes = web.RouteTableDef()

_USER = Parameter("userid", str, "The user.", required=True)
_MODEL = Parameter("modelid", str, "The model.", required=True)
_USED = Parameter("used", Literal["0", "1"], "Give only the ids of the active models that are used, or are not.")
_MODELS = AnyOf(list[EngineModel], EngineModel, list[int | str])  # type: ignore[valid-type]


@routes.post("/event")
@describe(
    "Send users' events, and get their scores",
    list[EventAnswer],
    body=EVENTS_BODY,
    takes=[IDEMPOTENCY_KEY],
    access=CLIENT,
)
async def post_events(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await _sender(request)
    with Upload(gateway.buffer) as upload:
        body, texts = await read_events(request, upload)
        sender = await _sender(request)  # a slow upload must not outlive its key
        return json_reply(await gateway.activity.take(sender, texts, body, request.headers.get("Idempotency-Key")))


@routes.get("/profile")
@describe("Get the value of every aggregate for a user", dict[str, Any], takes=[_USER, AT], access=CLIENT)
async def get_profile(request: web.Request) -> web.Response:
    app, user, at_ms = await _client(request, "read"), _required(request, "userid"), time_parameter(request, "at")
    profile = await request.app[GATEWAY].activity.profile(app, user, clock.now_ms() if at_ms is None else at_ms)
    return web.Response(body=profile, content_type="application/json")


@routes.get("/models")
@describe("Get all models, one, or their ids", _MODELS, takes=[_MODEL._replace(required=False), _USED], access=CLIENT)
async def get_models(request: web.Request) -> web.Response:
    app = await _client(request, "read", "manage")
    scoring = (await request.app[GATEWAY].catalog.latest()).app(app).scoring
    if "modelid" in request.query:
        return json_reply(_described(scoring, _required(request, "modelid")))
    used = request.query.get("used")
    if used is None:
        return json_reply([_described(scoring, name) for name in sorted(scoring.models)])
    if used not in ("0", "1"):
        raise Refusal("`used` must be 0 or 1")
    models = sorted(scoring.models.items())
    return json_reply([shown_id(name) for name, model in models if model.active and model.used == (used == "1")])


@routes.post("/models")
@describe("Put a model", EngineModel, body=MODEL_BODY, takes=[_MODEL, RESET, *ONNX_PARAMETERS], access=CLIENT)
async def add_model(request: web.Request) -> web.Response:
    app, name = await _client(request, "manage"), _required(request, "modelid")
    model = await read_model(request)
    return json_reply(_described(await revise(request, app, lambda _: ScoringPatch(models={name: model})), name))


@routes.delete("/models")
@describe("Deactivate a model", EngineModel, takes=[_MODEL], access=CLIENT)
async def deactivate_model(request: web.Request) -> web.Response:
    app, name = await _client(request, "manage"), _required(request, "modelid")

    def deactivation(scoring: Scoring) -> ScoringPatch:
        return ScoringPatch(models={name: replace(existing(scoring.models, name, "model"), active=False)})

    return json_reply(_described(await revise(request, app, deactivation), name))


async def _sender(request: web.Request) -> Sender:
    keys = request.app[GATEWAY].keys
    if named_app(request) is not None:
        app = await keys.authorize(request, "write")
        return Sender(app, [app])
    if (key := await keys.identify(request)) is None:
        return Sender(None, None)
    require_right(key, "write")
    refuse_event_list(key.events)
    return Sender(None, key.apps)


async def _client(request: web.Request, *sufficient: Right) -> str:
    keys = request.app[GATEWAY].keys
    if named_app(request) is None:
        await keys.identify(request)
        raise HttpError(403, "name the client with ?appid=")
    return await keys.authorize(request, *sufficient)


def _required(request: web.Request, name: str) -> str:
    if not request.query.get(name):
        raise Refusal(f"`{name}` is missing")
    return checked_text(request.query[name], f"`{name}`")


def _described(scoring: Scoring, name: str) -> object:
    return EngineModel(modelId=shown_id(name), **asdict(described(scoring, "models", name)))
