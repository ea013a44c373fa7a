"""Logins and ACLs, on a real broker."""

import ast
import asyncio
import json
import logging
import re
from contextlib import closing

import pytest
from aiokafka import AIOKafkaClient
from aiokafka.errors import KafkaConnectionError
from confluent_kafka import KafkaError
from faust.transport.drivers.aiokafka import credentials_to_aiokafka_auth

from processors.runtime.credentials import faust_credentials
from schemas.cluster import Cluster
from schemas.errors import Refusal, Unavailable
from schemas.kafka_security import KafkaSecurity, Login, Tls
from schemas.topics import Topics
from services.kafka_access import logged_in
from services.kafka_admin import ensure_topics
from services.kafka_rights import check_archiver_rights, check_gateway_rights, check_worker_rights
from tests.bidding.samples import bid_request, constant_model
from tests.commands.processes import CHECKOUT, READY, Up, error_line, headrace
from tests.event_api.callers import event
from tests.security.acls import documented_acls
from tests.security.broker import PASSWORD, PLAIN_PASSWORD, PLAIN_USER, Authority
from tests.support import free_port, wait_until

log = logging.getLogger(__name__)


def as_user(broker, user, rules, topics):
    broker.add_user(user)
    broker.allow(user, rules)
    security = KafkaSecurity(Tls(broker.authority.certificate), Login("SCRAM-SHA-512", user, PASSWORD))
    return Cluster(broker.address("SASL"), topics, security)


def connect_as_faust(address, security):
    async def connect():
        client = AIOKafkaClient(bootstrap_servers=address, **credentials_to_aiokafka_auth(faust_credentials(security)))
        try:
            await client.bootstrap()
        finally:
            await client.close()

    asyncio.run(connect())


def test_both_clients_log_in_every_way(broker):
    broker.add_user("someone")
    broker.allow("someone", [("GROUP", "unused", "DESCRIBE")])  # which also waits for the broker to know the user
    tls = Tls(broker.authority.certificate)
    for listener, security in (
        ("TLS", KafkaSecurity(tls)),
        ("MUTUAL", KafkaSecurity(Tls(tls.ca, broker.authority.issue_in_one_file("someone")))),
        ("SASL", KafkaSecurity(tls, Login("PLAIN", PLAIN_USER, PLAIN_PASSWORD))),
        ("SASL", KafkaSecurity(tls, Login("SCRAM-SHA-256", "someone", PASSWORD))),
        ("SASL", KafkaSecurity(tls, Login("SCRAM-SHA-512", "someone", PASSWORD))),
        ("BARE", KafkaSecurity(None, Login("SCRAM-SHA-512", "someone", PASSWORD))),
    ):
        assert logged_in(Cluster(broker.address(listener), Topics(), security), 15).list_topics(timeout=15).brokers
        connect_as_faust(broker.address(listener), security)


def test_neither_client_takes_a_stranger_for_the_broker(broker, tmp_path):
    for address, ca in (
        (broker.address("TLS", "localhost"), broker.authority.certificate),
        (broker.address("TLS"), Authority(tmp_path / "other").certificate),
        (broker.address("TLS"), None),
    ):
        with pytest.raises(Refusal, match="is not trusted"):
            logged_in(Cluster(address, Topics(), KafkaSecurity(Tls(ca))), 15)
        with pytest.raises(KafkaConnectionError):
            connect_as_faust(address, KafkaSecurity(Tls(ca)))


def test_a_refused_certificate_or_protocol_is_named(broker, tmp_path):
    ca = broker.authority.certificate
    for tls in (Tls(ca), Tls(ca, *Authority(tmp_path / "other").issue("worker"))):
        with pytest.raises(Refusal, match="check --kafka-cert"):
            logged_in(Cluster(broker.address("MUTUAL"), Topics(), KafkaSecurity(tls)), 15)
    with pytest.raises(Unavailable, match="speaks PLAINTEXT"):
        logged_in(Cluster(broker.address("TLS"), Topics()), 0.2)


def run_role(broker, role, folder, user, password, prefix="headrace"):
    flags = ["--kafka", broker.address("SASL"), "--kafka-ca", broker.authority.certificate, "--kafka-user", user]
    settings = {"KAFKA_PASSWORD": password, "DATA_DIR": folder, "ARCHIVE": folder, "ADMIN_KEY": "k", "PREFIX": prefix}
    return headrace(role, *flags, "--port", free_port(), **{f"HEADRACE_{name}": settings[name] for name in settings})


def test_a_wrong_password_ends_a_role_with_one_line(broker, tmp_path):
    line = error_line(run_role(broker, "archiver", tmp_path, "archiver", "not-the-password"))
    assert "refused the login" in line
    assert "not-the-password" not in line


def test_a_missing_acl_is_named(broker, topics):
    def start(role, check, *lacking):
        rules = documented_acls(role, topics.prefix)
        user = f"{role}-{rules.index(lacking)}"
        cluster = as_user(broker, user, set(rules) - {lacking}, topics)
        with pytest.raises(Refusal, match="ACLs do not allow") as refusal:
            ensure_topics(cluster, 1)
            check(cluster)
        return str(refusal.value).partition("user ")[2]

    def archiver(cluster):
        check_archiver_rights(cluster, topics.archiver_group)

    gateway, worker, every = check_gateway_rights, check_worker_rights, f"{topics.prefix}.*"
    assert start("gateway", gateway, "TOPIC", every, "CREATE") == f"Describe and Create on topic {topics.installation}"
    assert start("gateway", gateway, "TOPIC", every, "READ") == f"Read on topic {topics.installation}"
    for role, check, kind, name, operation in (
        ("gateway", gateway, "group", topics.worker_group, "Describe"),
        ("worker", worker, "group", topics.worker_group, "Read"),
        ("worker", worker, "topic", topics.changelog, "Read"),
        ("archiver", archiver, "group", topics.reader_group, "Describe"),
    ):
        assert start(role, check, kind.upper(), name, operation.upper()) == f"{operation} on {kind} {name}"


def test_a_worker_that_may_not_use_transactions_ends(broker, topics, tmp_path):
    rules = [rule for rule in documented_acls("worker", topics.prefix) if rule[0] != "TRANSACTIONAL_ID"]
    ensure_topics(as_user(broker, "no-transactions", rules, topics), 1)
    outcome = run_role(broker, "worker", tmp_path, "no-transactions", PASSWORD, topics.prefix)
    assert outcome.returncode == 1
    assert re.search("stopping: .*Transactional Id authorization failed", outcome.stderr), outcome.stderr


def test_every_feature_works_under_the_documented_acls(stack):
    app = stack.new_app("everything")
    app.ok("PUT", "/v1/streams/Orders", {"key": "id"})
    app.ok("PUT", "/v1/queries/total", {"epl": "select sum(n) as n from Orders.win:time(1 hour)"})
    app.ok("PATCH", "/v1/scoring", {"models": {"m": constant_model(0.5)}})
    app.ok("POST", "/v1/streams/Orders/events", [{"id": 1, "n": 2}, {"id": 2, "n": "text"}])
    app.post(event("$set", properties={"a": 1}))
    assert app.ok("GET", "/v1/entities/user/u1")["properties"] == {"a": 1}
    assert wait_until(lambda: app.ok("GET", "/v1/queries/total/results")["rows"])[0]["row"] == {"n": 2}
    assert wait_until(lambda: app.ok("POST", "/v1/rejected/resend", {"again": True})["resent"])
    wait_until(lambda: "Headrace-Degraded" not in app.call("POST", "/v1/bids", bid_request()).headers)
    stack.norikra.register("seen", None, "select n from Logs")
    stack.norikra.send("Logs", [{"n": 1}])
    assert stack.norikra.rows("seen", 1) == [{"n": 1}]
    wait_until(lambda: any(b'"text"' in file.read_bytes() for file in stack.archive.rglob("*.txt")))
    stack.admin.ok("DELETE", "/v1/apps/everything")
    for process in stack.processes.values():
        assert not re.search("(?i)authoriz|Traceback", process.output)


def test_a_consumer_of_one_app_reads_nothing_else(broker, stack):
    topics = Topics()
    for app in map(stack.new_app, ("shop", "shop2")):
        app.ok("PUT", "/v1/queries/all", {"epl": "select * from Orders"})
        app.ok("POST", "/v1/streams/Orders/events", {"of": app.name})
    cluster = as_user(broker, "shop", documented_acls("consumer of app `shop`"), topics)
    with closing(cluster.consumer(log, "shop.alarms", {"auto.offset.reset": "earliest"})) as consumer:
        consumer.subscribe([topics.results("shop", "all")])
        assert json.loads(consumer.poll(30).value()) == {"of": "shop"}
    for topic in (topics.results("shop2", "all"), topics.rejected("shop2"), topics.events, topics.catalog):
        with closing(cluster.consumer(log, "shop.alarms")) as consumer:
            consumer.subscribe([topic])
            assert consumer.poll(30).error().code() == KafkaError.TOPIC_AUTHORIZATION_FAILED


def test_up_hands_the_password_to_its_processes_unseen(broker, topics, tmp_path):
    roles = ("gateway", "worker", "archiver")
    broker.allow(PLAIN_USER, {rule for role in roles for rule in documented_acls(role, topics.prefix)})
    (tmp_path / "password").write_text(f"\ufeff{PLAIN_PASSWORD}\r\n")
    flags = ["--kafka", broker.address("SASL"), "--kafka-ca", broker.authority.certificate, "--prefix", topics.prefix]
    flags += ["--kafka-user", PLAIN_USER, "--kafka-mechanism", "PLAIN", "--kafka-password-file", tmp_path / "password"]
    with Up(tmp_path / "data", *flags, "--partitions", 1, "--norikra-port", 0, "--norikra-http-port", 0) as up:
        up.expect(READY)
        assert all(map(up.members, roles))
        assert PLAIN_PASSWORD not in str([process.cmdline() for process in up.family()]) + up.output
        assert "restarting" not in up.output


def test_kafka_clients_are_made_in_one_place():
    """One that is made elsewhere would lack the security settings."""
    makers = re.compile(r"(^|\.)(AIO|AIOKafka)?(AdminClient|Client(?<=KafkaClient)|Consumer|Producer)$")
    found = {
        str(file.relative_to(CHECKOUT))
        for package in ("schemas", "ingest", "processors", "services")
        for file in (CHECKOUT / package).rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Call) and makers.search(ast.unparse(node.func))
    }
    assert found == {"schemas/cluster.py"}
