"""The OpenAPI document of a router's described routes."""

import re
from collections import defaultdict
from http import HTTPStatus
from importlib.metadata import version
from typing import Any

from aiohttp import web

from ingest.contracts.json_schemas import Json, Schemas
from ingest.contracts.operations import JSON, OPERATIONS, Operation
from ingest.contracts.parameters import Parameter
from schemas.http.common import Error

_PATH_PART = re.compile(r"{(\w+)}")
_SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "accessKey": {"type": "apiKey", "in": "query", "name": "accessKey"},
    "basic": {"type": "http", "scheme": "basic", "description": "The key is the user's name."},
}
_FAILURES = {"4XX": "Refused", "5XX": "Unavailable"}


def openapi(router: web.UrlDispatcher) -> Json:
    schemas = Schemas()
    paths: defaultdict[str, Json] = defaultdict(dict)
    for route in router.routes():
        for operation in operations_of(route):
            path, method = _path(route, operation), route.method.lower()
            paths[path][method] = {
                "operationId": "_".join([method, *re.findall("[A-Za-z0-9]+", re.sub("/$", "/index", path))]),
                "tags": [route.handler.__module__.removeprefix("ingest.native").split(".")[1]],
                **_operation(path, operation, schemas),
            }
    error = _content(Error, schemas)
    return {
        "openapi": "3.1.0",
        "info": {
            "title": "Headrace",
            "version": version("headrace"),
            "description": "The gateway's HTTP API. /asyncapi.json describes the Kafka topics.",
        },
        "paths": dict(paths),
        "components": {
            "schemas": schemas.components(),
            "responses": {
                "Refused": {"description": "The request is refused. Repeat it only after a 429.", "content": error},
                "Unavailable": {"description": "Kafka or a worker is away, or the gateway failed.", "content": error},
            },
            "securitySchemes": _SECURITY_SCHEMES,
        },
    }


def operations_of(route: web.AbstractRoute) -> list[Operation]:
    """A HEAD route is only the shadow of a GET."""
    described = OPERATIONS.get(route.handler, []) if route.method != "HEAD" else []
    return [operation for operation in described if operation.method in (None, route.method)]


def _path(route: web.AbstractRoute, operation: Operation) -> str:
    assert route.resource is not None
    return _PATH_PART.sub(lambda part: operation.fixed.get(part[1], part[0]), route.resource.canonical)


def _operation(path: str, operation: Operation, schemas: Schemas) -> Json:
    # A part of the path takes the place of a parameter of its name.
    parameters = {each.name: each for each in (*operation.access.parameters, *operation.takes)}
    for name in _PATH_PART.findall(path):
        known = parameters.get(name, Parameter(name, str, f"The {name}."))
        parameters[name] = known._replace(place="path", required=True)
    described = {
        "summary": operation.summary,
        "security": [{scheme: []} for scheme in operation.access.schemes],
        "parameters": [{"name": each.name, "in": each.place, **_value(each, schemas)} for each in parameters.values()],
        "responses": _responses(operation, schemas),
    }
    if operation.body is not None:
        described["requestBody"] = {"required": True, "content": _content(operation.body, schemas)}
    return described


def _responses(operation: Operation, schemas: Schemas) -> Json:
    replies: Json = {str(status): {"description": meaning} for status, meaning in operation.bodiless.items()}
    if operation.status is not None:
        replies[str(operation.status)] = {"description": HTTPStatus(operation.status).phrase}
        if operation.reply is not None:
            replies[str(operation.status)]["content"] = _content(operation.reply, schemas)
    if operation.headers:
        for reply in replies.values():
            reply["headers"] = {header.name: _value(header, schemas) for header in operation.headers}
    failures = {statuses: {"$ref": f"#/components/responses/{name}"} for statuses, name in _FAILURES.items()}
    return dict(sorted(replies.items())) | failures


def _value(parameter: Parameter, schemas: Schemas) -> Json:
    return {"description": parameter.description, "required": parameter.required, "schema": schemas.of(parameter.type)}


def _content(shapes: Any, schemas: Schemas) -> Json:
    """`bytes` stands for a file, which has no schema."""
    by_media_type = shapes if isinstance(shapes, dict) else {JSON: shapes}
    return {name: {} if shape is bytes else {"schema": schemas.of(shape)} for name, shape in by_media_type.items()}
