"""Real Prometheus, and the expressions of the dashboards."""

import json
import math
import os
import re
import shutil
from contextlib import contextmanager, suppress

import pytest
import requests

from services.child import Child
from services.ports import LOOPBACK
from tests.commands.processes import CHECKOUT
from tests.support import free_port, wait_until

RULES = CHECKOUT / "deploy/prometheus"
DASHBOARDS = {
    file.stem: json.loads(file.read_text()) for file in sorted((CHECKOUT / "deploy/grafana/dashboards").glob("*.json"))
}
_VARIABLES = {"namespace": ".*", "app": "default", "query": ".*", "__rate_interval": "5m"}


def program(name):
    """From the PATH, or from where `.ci/run` unpacks it."""
    places = [os.environ["PATH"], str(CHECKOUT / "build/prometheus/usr/bin")]
    return shutil.which(name, path=os.pathsep.join(places)) or pytest.skip(f"{name} is not installed")


def filled(expression):
    """As Grafana would send it."""
    return re.sub(r"\$(\w+)", lambda variable: _VARIABLES[variable[1]], expression)


def expressions(dashboard, title):
    (panel,) = (panel for panel in DASHBOARDS[dashboard]["panels"] if panel["title"] == title)
    return [filled(target["expr"]) for target in panel["targets"]]


class Prometheus:
    def __init__(self, port):
        self._url = f"http://{LOOPBACK}:{port}"
        self._session = requests.Session()
        self._session.trust_env = False

    def get(self, path, **parameters):
        reply = self._session.get(f"{self._url}/api/v1/{path}", params=parameters, timeout=30)
        assert reply.ok, reply.text
        return reply.json()["data"]

    def series(self, expression):
        """The labels and the value of each, unless that is NaN."""
        found = [(each["metric"], float(each["value"][1])) for each in self.get("query", query=expression)["result"]]
        return [(labels, value) for labels, value in found if not math.isnan(value)]

    def values(self, expression, label=None):
        found = self.series(expression)
        by_label = {labels.get(label): value for labels, value in found}
        return by_label if len(by_label) == len(found) else {"doubled": found}

    def is_ready(self):
        with suppress(requests.ConnectionError):
            return self._session.get(f"{self._url}/-/ready", timeout=30).ok


@contextmanager
def scraping(folder, ports):
    settings = {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(RULES / "alerts.yaml")],
        "scrape_configs": [{"job_name": "any", "static_configs": [{"targets": [f"{LOOPBACK}:{p}" for p in ports]}]}],
    }
    (folder / "prometheus.yaml").write_text(json.dumps(settings))
    port = free_port()
    flags = ["--config.file=prometheus.yaml", f"--web.listen-address={LOOPBACK}:{port}", "--storage.tsdb.path=series"]
    child = Child([program("prometheus"), *flags, "--log.level=warn"], cwd=folder)
    try:
        prometheus = Prometheus(port)
        wait_until(prometheus.is_ready)
        yield prometheus
    finally:
        child.stop()
