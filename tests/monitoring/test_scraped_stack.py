"""Two gateways, two workers and an archiver under load, as real Prometheus sees them. The tests run in order."""

import itertools
import json
import re
import uuid
from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import msgspec
import pytest
import requests
from pytest import approx

from schemas.catalog import DEFAULT_APP
from schemas.cluster import Cluster
from schemas.partitioner import home_partition
from schemas.topics import Topics
from services.commands.apply import apply_manifest
from services.manifest import parse_manifest
from services.simulator import study_events
from tests.bidding.samples import bid_request, constant_model
from tests.commands.processes import error_line, headrace
from tests.commands.study import STUDY
from tests.faults.installation import PARTITIONS, Installation, Role, wait_until_shared
from tests.monitoring.prometheus import DASHBOARDS, expressions, filled, program, scraping
from tests.support import wait_until

JSON_LOG = "--log-format=json"
WORKER_FLAGS = [JSON_LOG, "--session-timeout-ms=6000"]  # six processes start at once, and may starve a worker
SUMMARIES = {  # the panel, and the column that it is by
    "totals": ("Latency", None),
    "by_customer": ("Customers", "customerId"),
    "by_supplier": ("Suppliers", "supplierId"),
}


@pytest.fixture(scope="module")
def stack(kafka, tmp_path_factory):
    program("prometheus")
    folder = tmp_path_factory.mktemp("scraped")
    installation = Installation(Cluster(kafka, Topics(f"test-{uuid.uuid4().hex[:8]}")), folder)
    with installation.cleanup:
        gateway = Role(installation, "gateway", ["gateway", JSON_LOG])
        workers = [installation.start_worker(name, flags=WORKER_FLAGS) for name in "ab"]
        archiver = Role(installation, "archiver", ["archiver", f"--archive={folder / 'archive'}", JSON_LOG])
        roles = [gateway, *workers, archiver]
        with scraping(folder, [role.port for role in (installation.gateway, *roles)]) as prometheus:
            stack = SimpleNamespace(installation=installation, roles=roles, workers=workers, prometheus=prometheus)
            stack.client, stack.url = installation.client(gateway), f"http://127.0.0.1:{gateway.port}"
            stack.unfinished = set()
            wait_until_shared(*workers)
            apply(stack, study())
            wait_until(lambda: len(prometheus.series('headrace_query_rows_total{query="totals"}')) == 2)
            wait_until(lambda: len(prometheus.series("headrace_info")) == 5)
            send_study(stack, seed=1)
            yield stack


def study():
    """Only the alarm's windows are short, so that the summaries come to rest."""
    manifest = parse_manifest(f"{STUDY.read_text()}\nmodels: {json.dumps({'m': constant_model(0.002)})}", "study")
    missing = manifest.queries["missing"]
    manifest.queries["missing"] = missing.replace("30 minutes", "1 sec").replace("60 minutes", "10 minutes")
    return manifest


def apply(stack, manifest):
    return list(apply_manifest(stack.client, manifest, dry_run=False, prune=False, reset=False))


def send_study(stack, seed):
    batches = defaultdict(list)
    for _, stream, event in itertools.islice(study_events(seed, 200, start_ms=0, loss=(0.05, 0.05, 0.1)), 1200):
        batches[stream].append(event)
    ids = {stream[-1]: {event["transactionId"] for event in events} for stream, events in batches.items()}
    stack.unfinished |= (ids["A"] | ids["B"]) - ids["C"]
    for stream in sorted(batches, reverse=True):  # C first, so that a slow machine raises no alarm
        stack.client.send(stream, list(map(msgspec.json.encode, batches[stream])))


def rows(stack, query):
    return [json.loads(record.value()) for record in stack.installation.results(query)]


def eventually(found, expected):
    """Each is a function, as both Prometheus and the topics move on."""
    try:
        wait_until(lambda: found() == expected())
    except AssertionError:
        assert found() == expected()


def check_the_study(stack):
    prometheus = stack.prometheus
    eventually(lambda: {row["transactionId"] for row in rows(stack, "missing")}, lambda: stack.unfinished)
    assert len(rows(stack, "missing")) > len(stack.unfinished) > 10
    (missing,) = expressions("study", "Missing transactions")
    eventually(lambda: prometheus.values(missing), lambda: {None: len(stack.unfinished)})
    for query, (title, label) in SUMMARIES.items():
        latest = {row.pop(label, None): row for row in rows(stack, query)}
        columns = list(next(iter(latest.values())))  # minimum, maximum and mean, as the panel has them
        published = [approx({group: row[column] for group, row in latest.items()}) for column in columns]
        panel = expressions("study", title)
        eventually(lambda: [prometheus.values(each, label) for each in panel], lambda: published)  # noqa: B023
        count = f'count(headrace_query_value{{query="{query}"}})'
        eventually(lambda: prometheus.values(count), lambda: {None: 3 * len(latest)})  # noqa: B023


def status(stack, *flags):
    return headrace("status", *flags, HEADRACE_URL=stack.url, HEADRACE_ADMIN_KEY=stack.installation.key)


def test_the_study_matches_its_topics(stack):
    check_the_study(stack)
    counted = "sum by (query) (headrace_query_rows_total)"
    published = {query: len(rows(stack, query)) for query in study().queries}
    eventually(lambda: stack.prometheus.values(counted, "query"), lambda: published)
    for metric in ("headrace_query_cpu_seconds_total", "headrace_query_state_bytes"):
        assert stack.prometheus.values(f"sum by (query) ({metric}) > 0", "query").keys() == published.keys()


def test_every_panel_and_variable_has_data_and_no_rule_fails(stack):
    prometheus, key = stack.prometheus, {"accessKey": stack.installation.key}

    def bid_and_list_the_empty():
        requests.post(f"{stack.url}/v1/bids", json=bid_request(), params=key, timeout=30).raise_for_status()
        targets = [each for board in DASHBOARDS.values() for panel in board["panels"] for each in panel["targets"]]
        return [each["expr"] for each in targets if not prometheus.series(filled(each["expr"]))]

    eventually(bid_and_list_the_empty, list)
    for variable in (each for board in DASHBOARDS.values() for each in board["templating"]["list"][2:]):
        selector, label = re.fullmatch(r"label_values\((.*), (\w+)\)", filled(variable["query"])).groups()
        assert prometheus.get(f"label/{label}/values", **{"match[]": selector}), variable
    assert prometheus.values(*expressions("bidding", "Mean score"), "model") == {"m": approx(0.002)}
    assert prometheus.values(*expressions("bidding", "Mean price"), "model") == {"m": approx(1.2)}
    assert {rule["health"] for group in prometheus.get("rules")["groups"] for rule in group["rules"]} == {"ok"}


def test_status_shows_workers_partitions_and_queries(stack):
    stack.client.switch_query("combined_times", "suspend")
    shown = status(stack)
    assert shown.returncode == 0, shown.stderr
    for worker in stack.workers:
        assert re.search(
            rf"^http://127.0.0.1:{worker.port} +ready +{','.join(map(str, worker.served()))} ", shown.stdout, re.M
        )
    assert len(re.findall(r"^\d +serving +http\S+ +\d+ +\d+ +\d+\.\d$", shown.stdout, re.M)) == PARTITIONS
    assert re.search(rf"^default +totals +{len(rows(stack, 'totals'))} .* running$", shown.stdout, re.M)
    assert re.search(r"^default +combined_times .* suspended: .*on request$", shown.stdout, re.M)
    suspended = "max by (query) (headrace_query_suspended) == 1"
    eventually(lambda: stack.prometheus.values(suspended, "query"), lambda: {"combined_times": 1})
    assert "key" in error_line(status(stack, "--key", "another"))


def test_values_outlast_their_worker_and_moved_partitions_leave_no_series(stack):
    def lags_by_port():
        found = stack.prometheus.series("headrace_worker_lag_seconds")
        return sorted((int(labels["instance"].split(":")[1]), int(labels["partition"])) for labels, _ in found)

    def shares():
        return sorted((worker.port, number) for worker in stack.workers for number in worker.served())

    home = home_partition(DEFAULT_APP, PARTITIONS)
    victim, survivor = sorted(stack.workers, key=lambda worker: home not in worker.served())
    eventually(lags_by_port, shares)
    victim.kill()
    wait_until_shared(survivor)
    eventually(lags_by_port, shares)
    check_the_study(stack)  # no group has given a row since

    stack.workers = [survivor, stack.installation.start_worker("c", flags=WORKER_FLAGS, port=victim.port)]
    send_study(stack, seed=2)
    wait_until_shared(*stack.workers)
    eventually(lags_by_port, shares)
    check_the_study(stack)


def test_series_go_with_their_query_and_the_cap_is_visible(stack):
    manifest = study()
    manifest.gauges["by_customer"] = 30
    assert [line for line in apply(stack, manifest) if "unchanged" not in line] == ["query by_customer: changed"]
    stack.client.delete("queries", "by_supplier", reset=False)
    eventually(lambda: stack.prometheus.series('{query="by_supplier"}'), list)
    send_study(stack, seed=3)
    for expression in (
        "count(headrace_query_value{})",
        "headrace_query_gauge_series{}",
        "headrace_query_gauge_max_series{}",
    ):
        of_customers = expression.format('{query="by_customer"}')
        eventually(partial(stack.prometheus.values, of_customers), lambda: {None: 30})
    firing = 'ALERTS{alertname="HeadraceGaugesCapped", alertstate="firing"}'
    eventually(lambda: stack.prometheus.values(firing, "query"), lambda: {"by_customer": 1})


def test_lag_shows_while_no_worker_runs(stack):
    for worker in stack.workers:
        worker.kill()
    send_study(stack, seed=4)
    shown = status(stack, "--json")
    assert shown.returncode == 3
    partitions = json.loads(shown.stdout)["partitions"]
    assert [(each["state"], each["lag"]["records"] >= 3) for each in partitions] == [("unserved", True)] * PARTITIONS
    eventually(lambda: stack.prometheus.values(*expressions("pipeline", "Unserved partitions")), lambda: {None: 8})


def test_logs_are_json_lines_with_fields_and_without_keys(stack):
    text = "".join(role.log.read_text() for role in stack.roles)
    lines = [json.loads(line) for line in text.splitlines()]
    assert {line["partition"] for line in lines if line["role"] == "worker" and "partition" in line} == set(range(8))
    (deletion,) = (line for line in lines if "is deleted" in line["message"])
    assert deletion.items() >= {"role": "gateway", "level": "info", "app": "default", "query": "by_supplier"}.items()
    assert stack.installation.key not in text
