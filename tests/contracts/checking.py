"""Holds real traffic against the documents."""

import json
import re

from jsonschema import Draft202012Validator

from tests.event_api.callers import Admin


def conform(value, schema, document, *, closed=True):
    """What Headrace sends is `closed`: it has no field that its schema leaves out."""
    named = document["components"]["schemas"]
    if closed:
        named = {name: {"additionalProperties": False} | each for name, each in named.items()}
    root = schema | {"components": {"schemas": named}}
    Draft202012Validator(root, format_checker=Draft202012Validator.FORMAT_CHECKER).validate(value)


class CheckedCaller(Admin):
    """Checks every reply against the gateway's own /openapi.json, and every request that succeeds."""

    def __init__(self, url, key, name):
        super().__init__(url, key, name)
        self.document = super().call("GET", "/openapi.json").json()
        self.succeeded = set()

    def call(self, method, path, body=None, *, headers=None, **parameters):
        reply = super().call(method, path, body, headers=headers, **parameters)
        template = next(each for each in self.document["paths"] if _fits(each, path))
        operation = self.document["paths"][template][method.lower()]
        self._check_reply(operation["responses"], reply)
        if reply.ok:
            self._check_request(operation, reply.request, parameters)
            self.succeeded.add(operation["operationId"])
        return reply

    def _check_request(self, operation, request, parameters):
        described = {each["name"]: each for each in operation["parameters"] if each["in"] == "query"}
        assert parameters.keys() >= {name for name, each in described.items() if each["required"]}
        for name, value in parameters.items():
            conform(value, described[name]["schema"], self.document)
        assert bool(request.body) == ("requestBody" in operation)
        if request.body:
            self._check_body(operation["requestBody"], request.headers["Content-Type"], request.body, closed=False)

    def _check_reply(self, responses, reply):
        described = responses.get(str(reply.status_code)) or responses[f"{reply.status_code // 100}XX"]
        if "$ref" in described:
            described = self.document["components"]["responses"][described["$ref"].rpartition("/")[2]]
        for name, value in reply.headers.items():
            if name.startswith("Headrace-"):
                conform(value, described["headers"][name]["schema"], self.document)
        if reply.content or "content" in described:
            self._check_body(described, reply.headers["Content-Type"], reply.content, closed=True)

    def _check_body(self, described, content_type, body, *, closed):
        media_type = content_type.partition(";")[0]
        content = described["content"]["*/*" if "*/*" in described["content"] else media_type]
        if re.search("[/+]json$", media_type):
            conform(json.loads(body), content["schema"], self.document, closed=closed)


def _fits(template, path):
    return re.fullmatch(re.sub(r"\\{\w+\\}", "[^/]+", re.escape(template)), path)
