"""Both ports of a whole stack."""

import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import msgpack
import pytest
import requests
from confluent_kafka import OFFSET_BEGINNING, Consumer, TopicPartition

from tests.commands.processes import error_line, headrace
from tests.norikra.callers import MSGPACK
from tests.support import free_port, wait_until


def native(stack, verb, path, body=None):
    return requests.request(verb, f"{stack.url}/v1/{path}", params={"accessKey": stack.key}, json=body, timeout=30)


def catalog_version(stack):
    return float(re.search(r"^headrace_catalog_version (\S+)", requests.get(f"{stack.url}/metrics").text, re.M)[1])


def test_the_wire_format(norikra):
    reply = norikra.post(b"\x94\x00\x00\xa5event\x91\xa1?")
    assert (reply.content, reply.headers["Content-Type"]) == (b"\x94\x01\x00\xc0\x90", "text/plain")
    assert norikra.post(b"\x94\x00\x00\xc4\x04open\x93\xc4\x04wire\xc0\xc3").content == b"\x94\x01\x00\xc0\xc3"
    assert msgpack.unpackb(norikra.post(b"\x94\x00\xce\xff\xff\xff\xff\xa5sweep\xc0").content)[:3] == [
        1,
        2**32 - 1,
        None,
    ]
    assert norikra.post(b"\x93\x02\xa5close\x91\xa4wire").content == b"\x94\x01\xc0\xc0\xc3"
    assert requests.get(norikra.url).text == "Norikra alive!"
    assert requests.put(norikra.url).status_code == 405
    assert norikra.post(b"\x90", {"Content-Type": "text/plain"}).status_code == 400
    assert norikra.post(b"").status_code == 411
    for call in ([0, 0, "__init__", []], [0, 0, "event", []], [0, 0, "targets", [1]], [5], {}):
        assert norikra.post(msgpack.packb(call)).status_code == 400
    assert norikra.post(b"\xc1").status_code == 400


def test_errors_have_the_names_that_clients_know(norikra, t):
    assert norikra.register(t, None, f"select a from {t}") is True
    for call, message in [
        (("open", "bad_", None, True), "invalid target name"),
        (("send", "a.b", []), "invalid target name"),
        (("send", t, "text"), "events must be an array"),
        (("open", "fresh", {"a": "byte"}, True), "invalid field type 'byte'"),
        (("open", "fresh", {"a": "hash"}, True), "invalid field type 'hash'"),
        (("modify", "unknown", True), "target name 'unknown' not found"),
        (("register", t, None, f"select b from {t}"), f"query name '{t}' already exists"),
        (("register", "", None, f"select b from {t}"), "Query name MUST NOT be blank"),
        (("register", "q", None, "select a, , b from fresh"), "line 1, column 11"),
        (("register", "q", None, "select nonesuch(a) from fresh"), "nonesuch"),
        (("register", "q", "LOOPBACK(fresh)", "select a from fresh"), "loop"),
        (("register", "q", "LOOPBACK()", "select a from fresh"), "invalid target name"),
    ]:
        name, text = norikra.failure(*call)
        assert (name, message in text) == ("ClientError", True), text
    assert norikra.failure("fields", "fresh")[0] == norikra.failure("reserve", "fresh", "a", "int")[0] == "ServerError"
    assert [norikra.close("fresh"), norikra.deregister("q"), norikra.suspend("q"), norikra.resume(t)] == [False] * 4
    assert (norikra.event("q"), norikra.see("q"), norikra.sweep("no group")) == ([], [], {})


def test_a_lazy_target_learns_its_fields_and_hides_events_that_lack_an_optional_one(norikra, t):
    norikra.register(t, None, f"select a, b from {t}")
    assert {"name": t, "auto_field": True} in norikra.targets()
    started = time.time()
    assert norikra.send(t, [{"a": 1, "n": None, "deep": {"x": 1}}, {"a": 1.5, "b": "x", "n": 2}, {"b": None}, {"a": 3}])
    seen = wait_until(lambda: norikra.see(t))
    assert [row for _, row in seen] == [{"a": 1.5, "b": "x"}, {"a": None, "b": None}]
    assert int(started) <= seen[0][0] <= time.time()
    assert (norikra.event(t), norikra.event(t), norikra.see(t)) == (seen, [], [])
    assert norikra.types(t) == {"a": ("float", False), "n": ("integer", False), "b": ("string", True)}
    assert norikra.close(t) is True
    assert norikra.query(t) is None and t not in [target["name"] for target in norikra.targets()]


def test_a_query_starts_at_the_event_that_brings_its_last_field(norikra, t):
    norikra.open(t, {"a": "Long"}, False)
    norikra.register(t, None, f"select a, NULLABLE(user.age) from {t}")
    norikra.send(t, [{"a": 1, "unused": 1}])
    norikra.send(t, [{"a": 2}, {"a": 3, "user": {"age": 40}}, {"a": 4}])
    assert norikra.rows(t, 2) == [{"a": 3, "user.age": 40}, {"a": 4, "user.age": None}]
    assert norikra.types(t) == {"a": ("integer", False), "user": ("hash", True)}


def test_declared_types_convert_and_what_is_bad_is_reported(stack, norikra, kafka, t):
    assert norikra.open(t, {"n": "int", "user name": "string"}, True) is True
    assert norikra.open(t, {"other": "int"}, False) is False
    assert (norikra.reserve(t, "ok", "bool"), norikra.reserve(t, "n", "string")) == (True, False)
    norikra.register(t, None, f"select n, `user name` as user_name, ok from {t}")
    events = [{"n": "12", "user.name": 7, "ok": "TRUE"}, 5, {"n": "x", b"user name": "é".encode(), "ok": False}]
    events.append({"n": 12.9, "user name": "?", "ok": 0, "at": msgpack.ExtType(0, bytes(8))})
    body = msgpack.packb([0, 0, "send", [t, events]]).replace(b"\xa1?", b"\xa1\xff")
    assert norikra.post(body).content == b"\x94\x01\x00\xc0\xc3"
    assert norikra.rows(t, 3) == [
        {"n": 12, "user_name": "7", "ok": True},
        {"n": None, "user_name": "é", "ok": False},
        {"n": 12, "user_name": "\ufffd", "ok": None},
    ]
    warnings = [line for line in norikra.logs() if line[1] == "warn" and t in line[2]]
    assert len(warnings) == 3 and re.fullmatch(r"\d{4}-\d\d-\d\d \d\d:\d\d:\d\d [-+]\d{4}", warnings[0][0])
    consumer = Consumer({"bootstrap.servers": kafka, "group.id": t})
    consumer.assign([TopicPartition(f"{stack.prefix}.default.rejected", n, OFFSET_BEGINNING) for n in range(4)])
    reports = []
    while len(reports) < 3:
        report = json.loads(consumer.poll(20).value())
        reports += [report["event"] or report["error"].rpartition("such as ")[2]] if report.get("stream") == t else []
    consumer.close()
    assert reports == [5, "'x'", "0"]


def test_new_fields_cost_few_catalog_changes_and_are_bounded(stack, norikra, t):
    norikra.send(t, [{"a": 1}])
    before, started = catalog_version(stack), time.monotonic()
    for request in range(40):
        norikra.send(t, [{f"f{request}_{number}": 1 for number in range(50)}])
    assert len(norikra.fields(t)) == 1000
    assert catalog_version(stack) - before <= 2 + (time.monotonic() - started) / 2
    norikra.register(t, None, f"select late from {t}")
    norikra.send(t, [{"late": 1}])
    assert norikra.rows(t, 1) == [{"late": 1}]


def test_groups_free_text_names_and_suspension(norikra, t):
    odd, epl = f"{t} / 件数?", f"select sum(a) as total from {t}"
    norikra.open(t, {"a": "int"}, True)
    norikra.register(odd, t, epl)
    norikra.register(t, "", epl)
    norikra.send(t, [{"a": 1}])
    assert [row for _, row in wait_until(lambda: norikra.sweep(t))[odd]] == [{"total": 1}]
    assert t not in norikra.sweep() and list(norikra.sweep("")) == [t]
    norikra.send(t, [{"a": 2}])
    wait_until(lambda: norikra.see(odd))
    assert (norikra.suspend(odd), norikra.suspend(odd)) == (True, False)
    assert norikra.queries()[-1] == {"name": odd, "group": t, "expression": epl, "targets": [t], "suspended": True}
    norikra.send(t, [{"a": 4}])
    assert norikra.resume(odd) is True
    norikra.send(t, [{"a": 8}])
    assert norikra.rows(odd, 1) == [{"total": 8}]


def test_listeners_take_rows_in_place_of_the_pool(stack, norikra, t):
    norikra.register(f"{t}_out", "STDOUT()", f"select sum_a_ * 2 as twice from {t}_sums")
    norikra.register(t, f"LOOPBACK({t}_sums)", f"select sum(a) from {t}")
    norikra.send(t, [{"a": 1}, {"a": 2}])
    stack.expect(f'^{t}_out\t{{"twice":2}}\n{t}_out\t{{"twice":6}}$', 30)
    assert norikra.event(t) == norikra.event(f"{t}_out") == []
    assert norikra.types(f"{t}_sums") == {"sum_a_": ("integer", False)}


def test_a_window_outlasts_the_queries_that_write_to_its_target(norikra, t):
    norikra.register(t, None, f"select sum(a) as total from {t}#time(1 hour)")
    norikra.send(t, [{"a": 1}])
    norikra.register(f"{t}_writer", f"LOOPBACK({t})", f"select a from {t}_source")
    norikra.send(f"{t}_source", [{"a": 2}])
    norikra.deregister(f"{t}_writer")
    norikra.send(t, [{"a": 4}])
    assert [row["total"] for row in norikra.rows(t, 3)] == [1, 3, 7]


def test_two_gateways_share_out_the_rows_of_a_spread_target(stack, norikra, another_gateway, t):
    native(stack, "PUT", f"streams/{t}", {"key": "k"}).raise_for_status()
    norikra.register(t, t, f"select k from {t}")
    taken = []

    def poll(door):
        for _ in range(2000):
            if len(taken) < 2000:
                taken.extend(row["k"] for _, row in door.sweep(t).get(t, []))

    with another_gateway() as other, ThreadPoolExecutor() as pool:
        pollers = [pool.submit(poll, door) for door in (norikra, norikra, other, other)]
        for start in range(0, 2000, 50):
            other.send(t, [{"k": k} for k in range(start, start + 50)] + [{"keyless": 1}])
        for poller in pollers:
            poller.result()
    assert sorted(taken) == list(range(2000))
    assert native(stack, "GET", f"queries/{t}").json()["spread"]
    norikra.send(t, [{"k": "unfetched"}])
    with another_gateway() as restarted:
        assert restarted.rows(t, 1) == [{"k": "unfetched"}]
    assert norikra.event(t) == []


def test_the_native_api_beside_it(stack, norikra, t):
    norikra.register(t, None, f"select b from {t}")
    native(stack, "PUT", f"queries/{t}_native", {"epl": f"select b from {t}"}).raise_for_status()
    native(stack, "POST", f"streams/{t}/events", [{"a": 1}, {"b": 2}]).raise_for_status()
    assert norikra.rows(t, 1) == [{"b": 2}]
    assert stack.rows(f"{t}_native") == [{"b": None}, {"b": 2}]
    assert native(stack, "PUT", f"queries/{t}", {"epl": f"select a from {t}"}).status_code == 409
    assert norikra.deregister(f"{t}_native") is False
    assert "native" in norikra.failure("close", t)[1]
    native(stack, "DELETE", f"queries/{t}").raise_for_status()
    assert norikra.query(t) is None


def test_a_target_may_have_the_name_of_a_built_in_stream(norikra, t):
    norikra.register(t, None, "select events.a as a from events")
    norikra.send("events", [{"a": 1}])
    assert norikra.rows(t, 1) == [{"a": 1}]
    assert {"name": "events", "auto_field": True} in norikra.targets()


def test_rows_of_a_target_on_event_time_have_that_time(stack, norikra, t):
    native(stack, "PUT", f"streams/{t}", {"time": "at", "lateness": 0}).raise_for_status()
    norikra.register(t, None, f"select a from {t}")
    norikra.send(t, [{"a": 1, "at": 1_500_000_000_000}, {"a": 2, "at": 1_500_000_009_000}])
    assert wait_until(lambda: norikra.event(t))[0] == [1_500_000_000, {"a": 1}]


def test_rows_wait_for_the_next_fetch_if_their_client_has_gone(norikra, t):
    norikra.register(t, None, f"select a from {t}")
    norikra.send(t, [{"a": 1}])
    wait_until(lambda: norikra.see(t))
    call = msgpack.packb([0, 0, "event", [t]])
    with socket.create_connection(("127.0.0.1", norikra.port)) as impatient:
        head = (
            b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/x-msgpack\r\nContent-Length: %d\r\n\r\n"
        )
        impatient.sendall(head % len(call) + call)
        impatient.shutdown(socket.SHUT_WR)
        assert impatient.recv(1) == b""
    assert norikra.rows(t, 1) == [{"a": 1}]


def test_the_json_api(norikra, t):
    def call(verb, path, body=None):
        return norikra.api(verb, path, body).json()

    done = {"result": True}
    assert call("POST", "open", {"target": t, "fields": {"a": "float"}}) == done
    assert {"name": t, "auto_field": False} in call("GET", "targets")
    assert call("POST", "modify", [t, True]) == call("POST", "reserve", [t, "b", "string"]) == done
    assert call("POST", "register", {"query_name": t, "query_group": t, "expression": f"select * from {t}"}) == done
    assert (
        call("POST", "send", {"target": t, "events": [{"a": 1, "名前": "\ud83d"}, {"a": 2, "huge": 1 << 70}]}) == done
    )
    ((at, row),) = wait_until(lambda: call("GET", "see", {"query_name": t}))
    assert repr(row) == "{'a': 1.0, '名前': '?'}"
    assert (call("POST", "sweep", {"query_group": t}), call("POST", "event", [t])) == ({t: [[at, row]]}, [])
    assert call("GET", "fields", [t]) == norikra.fields(t)
    assert t in [query["name"] for query in call("GET", "queries")]
    norikra.suspend(t)
    assert t not in [query["name"] for query in call("GET", "queries")]
    assert call("POST", "deregister", [t]) == call("POST", "close", [t]) == done
    assert call("GET", "logs")[-1][1:] == ["info", f"target {t} closed"]
    statistics = call("GET", "engine_statistics")
    assert statistics["input_events"] > statistics["processed_events"] > 0 < statistics["memory"]["heap"]["used"]
    refusal = norikra.api("POST", "send", data="{broken")
    assert (refusal.status_code, refusal.json()["error"]) == (400, "Norikra::RPC::ClientError")
    assert "not a JSON object" in refusal.json()["message"]
    assert norikra.api("GET", "fields", [t]).status_code == 500
    assert norikra.api("OPTIONS", "send").status_code == 200


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": "http://page.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Referer": "http://page.example/form"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Host": "page.example"},
        {"Host": "page.example", "Origin": "http://page.example"},
    ],
)
def test_a_web_page_gets_no_answer(norikra, t, headers):
    replies = [
        norikra.api("POST", "open", [t], headers=headers | {"Content-Type": "text/plain"}),
        norikra.api("GET", "queries", headers=headers),
        norikra.api("OPTIONS", "open", headers=headers),
        norikra.post(msgpack.packb([0, 0, "open", [t, None, True]]), MSGPACK | headers),
    ]
    assert [reply.status_code for reply in replies] == [403] * 4
    assert not any("Access-Control-Allow-Origin" in reply.headers for reply in replies)
    assert t not in [target["name"] for target in norikra.targets()]


def test_apply_takes_a_stats_file(stack, another_gateway, tmp_path, t):
    def apply(*flags):
        (tmp_path / "stats.json").write_text(json.dumps(stats, indent="\t"))
        return headrace("apply", tmp_path / "stats.json", "--app", t, *flags, **stack.client_settings())

    fields = {"a": {"name": "a", "type": "integer", "optional": False}, "u.id": {"type": "string", "optional": True}}
    stats = {
        "threads": {},
        "targets": [{"name": "web", "fields": fields, "auto_field": False}, {"name": "idle", "fields": {}}],
        "queries": [
            {"name": "by user", "group": None, "expression": "select a, u.id from web"},
            {"name": "paused", "group": "g", "expression": "select a from web", "suspended": True},
        ],
    }
    with another_gateway("--norikra-app", t, "--norikra-name", "norikra.example") as norikra:
        assert "query by user: would create" in apply("--dry-run").stdout
        assert norikra.targets() == []
        assert apply().stdout.count(": created") == 4
        assert norikra.targets() == [{"name": "web", "auto_field": False}, {"name": "idle", "auto_field": True}]
        assert [query["suspended"] for query in norikra.queries()] == [False, True]
        assert apply().stdout.count(": unchanged") == 4
        norikra.send("web", [{"a": "1"}, {"a": "2", "u": {"id": 3}}])
        assert norikra.rows("by user", 1) == [{"a": 2, "u.id": "3"}]
        stats = {"queries": [{"name": "by user", "expression": "select a from web"}]}
        assert "--reset" in error_line(apply())
        assert apply("--reset", "--prune").stdout.splitlines() == [
            "query by user: changed",
            "query paused: deleted",
            "target idle: deleted",
        ]
        assert norikra.api("GET", "targets", headers={"Host": "norikra.example:1"}).json()[0]["name"] == "web"


@pytest.mark.parametrize("flag", ["--norikra-port", "--norikra-http-port"])
def test_a_named_port_that_is_in_use_is_refused(tmp_path, flag):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        ports = ["--port", free_port(), "--kafka-port", free_port(), flag, listener.getsockname()[1]]
        assert f"({flag}," in error_line(headrace("up", "--data-dir", tmp_path, *ports))
