"""No request gets a 500, or leaves a traceback or a worker that has stopped."""

import json
import re
import subprocess
import sys
from collections import Counter

import msgpack
import pytest
import requests

from tests.commands.processes import environment
from tests.limits.mutation import SEED, TIMES, altered, draws, spliced

CALLS = [
    ["open", ["fuzzed", {"a": "string", "b.c": "integer", "n": "float"}, True]],
    ["reserve", ["fuzzed", "d", "float"]],
    ["modify", ["fuzzed", False]],
    ["register", ["fuzzed", "group", "select a, b.c, sum(n) from fuzzed.win:length(2) group by a"]],
    *[["send", ["fuzzed", [{"a": "x", "b": {"c": 1}, "n": 0.5, "e": [1, {"f": b"y"}], 1: None}]]]] * 6,
    *([method, ["fuzzed"]] for method in ("fields", "event", "see", "suspend", "resume", "deregister", "close")),
    ["sweep", ["group"]],
    *([method, []] for method in ("targets", "queries", "logs")),
]
EVENT_API = "^/(events|batch|webhooks|stats|plugins)"  # which takes no bearer token
FAILED = "the gateway failed"


def test_norikras_ports(stack, norikra):
    outcomes = Counter()
    for draw in draws(250):
        method, parameters = draw.choice(CALLS)
        parameters = altered(draw, parameters) if draw.random() < 0.7 else parameters
        by_rpc = draw.random() < 0.7
        body = msgpack.packb([0, 1, method, parameters]) if by_rpc else json.dumps(parameters, default=repr).encode()
        print(body := bytes(spliced(draw, body, [*body, *range(256)])) if draw.random() < 0.3 else body)
        if by_rpc:
            reply = norikra.post(body)
        else:
            verb = "GET" if method in ("see", "fields", "targets", "queries", "logs") else "POST"
            reply = requests.request(verb, norikra.api_url + method, data=body, timeout=30)
        # Norikra's JSON API answers 500 to some mistakes of its caller, such as an unknown target.
        assert FAILED not in reply.text and (reply.status_code < 500 or "Norikra::RPC::ServerError" in reply.text)
        outcomes[reply.status_code] += 1
    assert min(outcomes[200], outcomes[400]) > 20
    assert "Traceback" not in stack.output


@pytest.mark.parametrize("door", ["native", "event_api"])
def test_the_http_api_with_schemathesis(stack, app, tmp_path, door):
    native = {"header": f"Authorization: Bearer {stack.key}", "exclude-path-regex": EVENT_API}
    options = (native if door == "native" else {"auth": f"{app.key}:", "include-path-regex": EVENT_API}) | {
        "url": stack.url,
        "checks": "not_a_server_error",
        "phases": "fuzzing" if TIMES == 1 else "coverage,fuzzing",
        "max-examples": 3 * TIMES,
        "seed": SEED,
        "generation-database": "none",
        "request-timeout": 30,
    }
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{stack.url}/openapi.json", "--no-shrink"]
    command += [f"--{name}={value}" for name, value in options.items()]
    outcome = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path, env=environment({"NO_PROXY": "*"}))
    print(outcome.stdout, outcome.stderr)
    assert outcome.returncode == 0
    # With so few examples, one may be refused by chance. A key that its door does not take would fail many.
    assert not re.search(r"Authentication failed: ([3-9]|\d\d+) operations", outcome.stdout)
    assert "Traceback" not in stack.output
    assert stack.get("/readyz")
