"""The three references, as the commands give them with no server."""

import json
import re
from functools import reduce

import openapi_spec_validator
from asyncapi3 import AsyncAPI3
from jsonschema import Draft7Validator

from ingest.contracts.openapi import operations_of
from services.commands.contracts import gateway_router
from services.settings_reference import reference
from tests.commands.processes import CHECKOUT, headrace


def test_the_openapi_document_is_valid():
    document = json.loads(headrace("openapi").stdout)
    openapi_spec_validator.validate(document, cls=openapi_spec_validator.OpenAPIV31SpecValidator)
    clashes = [name for name in document["components"]["schemas"] if "." in name]
    assert not clashes, "two types have one name, which generated clients would show with their modules"


def test_the_asyncapi_document_is_valid():
    document = json.loads(headrace("asyncapi", "--prefix", "shop").stdout)
    AsyncAPI3.model_validate(document)
    for pointer in re.findall(r'"\$ref": "#/([^"]+)"', json.dumps(document)):
        assert reduce(dict.get, pointer.split("/"), document), pointer
    for schema in document["components"]["schemas"].values():
        Draft7Validator.check_schema(schema)
    assert document["channels"]["results"]["address"] == "shop.{app}.results.{query}"


def test_every_route_is_described():
    routes = [route for route in gateway_router().routes() if route.method != "HEAD"]
    assert not [route for route in routes if not operations_of(route)], "put @describe beneath the route's decorator"


def test_the_settings_page_is_current():
    assert (CHECKOUT / "docs/settings.md").read_text() == reference(), "run `make settings`"


def test_the_settings_page_has_every_variable_that_the_source_names():
    sources = [path for package in ("ingest", "processors", "services") for path in (CHECKOUT / package).rglob("*.py")]
    named = {name for path in sources for name in re.findall(r'"(HEADRACE_[A-Z_]+)"', path.read_text())}
    assert "HEADRACE_ADMIN_KEY" in named
    assert named <= set(re.findall(r"HEADRACE_\w+", reference()))
