import re

import pytest
from confluent_kafka.admin import AdminClient, ConfigResource

from schemas.catalog import ENTRY, Change
from schemas.wire import unpack
from tests.commands.processes import error_line, headrace
from tests.event_api.callers import Caller, event
from tests.gateway.records import read_topic
from tests.support import wait_until


@pytest.fixture
def run(stack):
    return lambda *arguments, **options: headrace(*arguments, **options, **stack.client_settings())


def test_apps_channels_and_keys_by_command(run, admin, cluster):
    made = run("app", "new", "moved", "--id", 4242, "--description", "The shop", "--access-key", "old-key-1")
    assert made.stdout == "Name: moved\nID: 4242\nAccess Key: old-key-1\n"
    shop = Caller(admin.url, "old-key-1", "moved")
    assert run("app", "channel-new", "moved", "web").returncode == 0
    shop.post(event(), channel="web")
    (viewer,) = re.fullmatch(
        r"Access Key: (\w[\w-]{63})\n", run("accesskey", "new", "moved", "view", "buy").stdout
    ).groups()

    shown = run("app", "show", "moved").stdout
    assert "Description: The shop\nChannels: web\n" in shown
    assert re.search(rf"moved +4242 +ol~\w+ +\(all\)\nmoved +4242 +{viewer[:15]} +buy,view\n", shown)
    listed = run("app", "list").stdout
    assert re.search(r"^default +0 .*^moved +4242", listed, re.MULTILINE | re.DOTALL)
    catalog = [record.value() for record in read_topic(cluster, cluster.topics.catalog, 1)]
    assert not re.search(f"old-key|{viewer}", shown + listed + str(catalog))

    assert run("accesskey", "delete", viewer).returncode == 0
    assert shop.call("POST", "/events.json", event(), accessKey=viewer).status_code == 401
    assert "no app named" in error_line(run("accesskey", "new", "mistyped"))
    assert "YES" in error_line(run("app", "channel-delete", "moved", "web", stdin="yes\n"))
    assert shop.find(channel="web")
    assert run("app", "channel-delete", "moved", "web", stdin="YES\n").returncode == 0
    assert shop.call("GET", "/events.json", channel="web").status_code == 401
    admin.ok("POST", "/v1/apps/moved/channels", {"name": "web"})
    assert shop.find(channel="web") == []


def test_taken_and_wrong_names_are_refused(admin):
    app = admin.new_app(channels=["c"])
    app_id = admin.ok("GET", f"/v1/apps/{app.name}")["id"]
    taken = [{"name": app.name}, {"name": "default"}, {"id": app_id}, {"key": app.key}, {"key": admin.key}]
    assert {admin.call("POST", "/v1/apps", {"name": "free"} | each).status_code for each in taken} == {409}
    assert admin.call("GET", "/v1/apps/free").status_code == 404
    channels = f"/v1/apps/{app.name}/channels"
    statuses = [admin.call("POST", channels, {"name": name}).status_code for name in ("c", "", "a_b", "x" * 17, "C")]
    assert statuses == [409, 400, 400, 400, 201]


def test_data_is_deleted_by_channel_and_can_be_sent_again(run, admin):
    app = admin.new_app(channels=["a", "b"])

    def send():
        for channel in (None, "a", "b"):
            app.post(event("$set"), channel=channel, headers={"Idempotency-Key": "k"})

    def counts():
        return [len(app.find(channel=channel)) for channel in (None, "a", "b")]

    send()
    admin.ok("DELETE", f"/v1/apps/{app.name}/data")
    assert counts() == [0, 1, 1]
    assert run("app", "data-delete", app.name, "--channel", "a", "-f").returncode == 0
    assert counts() == [0, 0, 1]
    send()
    assert counts() == [1, 1, 1]
    assert run("app", "data-delete", app.name, "--all", "-f").returncode == 0
    assert counts() == [0, 0, 0]
    assert app.call("GET", "/v1/entities/user/u1").status_code == 404


def test_a_later_app_of_the_same_name_starts_empty(run, admin, cluster):
    def fill(app):
        admin.ok("PUT", "/v1/queries/q", {"epl": "select count(*) as n from events.win:time(1 hour)"}, app=app.name)
        app.post(event("$set"), headers={"Idempotency-Key": "k"})
        app.ok("POST", "/v1/streams/s/events", {})
        return [each["row"] for each in wait_until(lambda: app.ok("GET", "/v1/queries/q/results")["rows"])]

    old = admin.new_app(channels=["c"])
    shared = admin.ok("POST", "/v1/keys", {"apps": [old.name, "elsewhere"], "rights": ["read"]})
    topics = [cluster.topics.entities(old.name), cluster.topics.results(old.name, "q")]
    assert fill(old) == [{"n": 1}]
    assert all(read_topic(cluster, topic) for topic in topics)
    assert run("app", "delete", old.name, "--force").returncode == 0

    new = admin.new_app(old.name)
    assert old.call("GET", "/events.json").status_code == 401
    assert admin.ok("GET", f"/v1/keys/{shared['id']}")["apps"] == ["elsewhere"]
    assert (new.find(), new.ok("GET", "/v1/entities/user")["entities"]) == ([], [])
    assert new.ok("GET", "/v1/streams")["streams"] == new.ok("GET", "/v1/queries")["queries"] == []
    assert new.ok("GET", "/stats.json")["longLive"]["basic"] == new.ok("GET", f"/v1/apps/{new.name}")["channels"] == []
    assert not any(read_topic(cluster, topic) for topic in topics)
    kafka, entities = AdminClient(cluster.client_config()), ConfigResource("topic", topics[0])
    assert kafka.describe_configs([entities])[entities].result()["cleanup.policy"].value == "compact"
    assert fill(new) == [{"n": 1}]
    assert len(read_topic(cluster, topics[0])) == 1


def test_workers_follow_a_change_of_retention(run, app, admin, cluster):
    app.batch([event(eventTime="2001-01-01T00:00:00Z"), event("$set", eventTime="2001-01-01T00:00:00Z"), event("new")])
    assert "Retention: 30 days\n" in run("app", "retention", app.name, "--duration", "30 days").stdout
    wait_until(lambda: [each["event"] for each in app.find()] == ["$set", "new"])
    assert admin.ok("PUT", f"/v1/apps/{app.name}/retention", {})["retention"] is None
    entries = [unpack(record.value(), ENTRY) for record in read_topic(cluster, cluster.topics.catalog, 1)]
    changes = [entry for entry in entries if isinstance(entry, Change) and app.name in entry.registrations]
    assert [(change.app, change.cut is not None) for change in changes] == [(None, False), *[(app.name, True)] * 2]
