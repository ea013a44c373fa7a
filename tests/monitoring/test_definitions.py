"""The docs, dashboards and alerts against the metrics in the code. The metrics' own arithmetic."""

import itertools
import json
import logging
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from prometheus_client import CollectorRegistry, Histogram, generate_latest

from processors.partition.usage import Usage
from processors.runtime import cpu_meter
from processors.runtime.backlog import Backlog
from schemas.metrics import archiver, gateway, worker
from schemas.metrics.kinds import Distributions
from schemas.status import Lag
from services.logs import JsonLines
from tests.commands.processes import CHECKOUT
from tests.monitoring.prometheus import DASHBOARDS, RULES, program

MANUAL = (CHECKOUT / "docs/monitoring.md").read_text()
ALERTS = [rule for group in yaml.safe_load((RULES / "alerts.yaml").read_text())["groups"] for rule in group["rules"]]


def defined(role):
    """The type and labels of each metric, by the name that Prometheus gets."""
    found = {}
    for collector in vars(role).values():
        if hasattr(collector, "collect") and not isinstance(collector, type | CollectorRegistry):
            (metric,) = collector.collect()
            labels = collector.labels if isinstance(collector.labels, list) else list(collector._labelnames)
            found[metric.name + ("_total" if metric.type == "counter" else "")] = metric.type, labels
    return found


@pytest.mark.parametrize(("title", "role"), [("Gateway", gateway), ("Worker", worker), ("Archiver", archiver)])
def test_the_manual_lists_exactly_the_metrics_of_the_code(title, role):
    section = MANUAL.split(f"### {title}\n")[1].split("\n#")[0]
    rows = re.findall(r"^\| `(\w+)(?:\{(.*?)\})?` \| (\w+) \| \S", section, re.MULTILINE)
    assert {name: (kind, re.findall(r"\w+", labels)) for name, labels, kind in rows} == defined(role)


def test_docs_dashboards_and_alerts_name_only_metrics_that_exist():
    known = {"headrace_info", *defined(gateway), *defined(worker), *defined(archiver)}
    files = [*(CHECKOUT / "docs").glob("*.md"), *RULES.iterdir(), *(CHECKOUT / "deploy/grafana/dashboards").iterdir()]
    named = {name for file in files for name in re.findall(r"\bheadrace_[a-z_]+", file.read_text())}
    assert {re.sub("_(bucket|sum|count)$", "", name) for name in named} == known


@pytest.mark.parametrize("command", ["check config prometheus.yaml", "test rules alerts.test.yaml"])
def test_promtool_passes(command):
    outcome = subprocess.run([program("promtool"), *command.split()], cwd=RULES, capture_output=True, text=True)
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr


def test_every_alert_says_what_to_do_and_is_tested_and_listed():
    names = {alert["alert"] for alert in ALERTS}
    assert all(alert["annotations"]["summary"] and alert["annotations"]["action"] for alert in ALERTS)
    assert set(re.findall(r'alertname="(\w+)"', (RULES / "alerts.test.yaml").read_text())) == names
    assert set(re.findall(r"^\| `(Headrace\w+)`", MANUAL, re.MULTILINE)) == names


@pytest.mark.parametrize("name", DASHBOARDS)
def test_a_dashboard_is_whole(name):
    board = DASHBOARDS[name]
    assert board["uid"] == f"headrace-{name}"
    variables = {variable["name"] for variable in board["templating"]["list"]}
    assert set(re.findall(r"\$\{?([a-z]\w*)", json.dumps(board))) == variables
    assert len({panel["id"] for panel in board["panels"]}) == len(board["panels"])
    places = [[panel["gridPos"][key] for key in "xywh"] for panel in board["panels"]]
    cells = [cell for x, y, w, h in places for cell in itertools.product(range(x, x + w), range(y, y + h))]
    assert sorted(cells) == list(itertools.product(range(24), range(len(cells) // 24))), "panels overlap or leave gaps"


@given(st.lists(st.sampled_from([-1, 0, 0.5, 1, 1.5, 2, 1e9])))
def test_the_lockless_histogram_equals_the_librarys(values):
    ours, theirs = CollectorRegistry(), CollectorRegistry()
    distributions = Distributions("h", "Help.", ["model"], [0.5, 2], ours)
    distributions.keep([("m",)])
    histogram = Histogram("h", "Help.", ["model"], buckets=[0.5, 2], registry=theirs).labels("m")
    for value in values:
        distributions.observe(("m",), value)
        histogram.observe(value)
    assert generate_latest(ours) == generate_latest(theirs)


def test_lag_counts_what_is_taken_and_what_is_not_even_fetched():
    backlog = Backlog(10)
    assert backlog.lag(10, 1000) == Lag(0, 0, 0)
    backlog.taken.extend([(10, 1000), (11, 2000), (12, 3000)])
    backlog.commit(12, events=100)
    assert backlog.lag(15, 5000) == Lag(3, 150, 2)
    assert backlog.lag(None, 6000) == Lag(None, None, 3)
    backlog.commit(13, events=0)
    assert backlog.lag(20, 65_000) == Lag(7, 350, 60)
    backlog.commit(20, events=0)
    assert backlog.lag(20, 66_000) == Lag(0, 0, 0)


def test_cpu_time_is_counted_once_and_without_the_time_off_the_core(monkeypatch):
    clocks = SimpleNamespace(perf_counter=iter([0, 8]).__next__, thread_time=iter([0, 2]).__next__)
    monkeypatch.setattr(cpu_meter, "time", clocks)
    meter = cpu_meter.CpuMeter()
    assert meter.run(lambda: True)
    for _ in range(2):
        meter.count([Usage("app", "timed", 0, 6.0, 0)])
    assert worker.QUERY_CPU_SECONDS.values.pop(("app", "timed")) == 1.5


def test_a_log_record_is_one_line_with_its_fields_and_trace():
    try:
        raise ValueError("boom")
    except ValueError:
        message, values = "100%% of %d in query '%s' of app %s: %s", (3, "q", "shop", "a\npartition %d")
        record = logging.LogRecord("some", logging.ERROR, "", 1, message, values, sys.exc_info())
    (text,) = JsonLines("worker").format(record).splitlines()
    line = json.loads(text)
    assert line.keys() == {"time", "level", "role", "pid", "logger", "message", "query", "app", "trace"}
    assert (line["query"], line["app"], line["trace"].splitlines()[-1]) == ("q", "shop", "ValueError: boom")
