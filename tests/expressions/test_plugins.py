"""Functions from a distribution that pip has installed: the example of docs/functions.md, and some that misbehave."""

import re
import subprocess
import sys
import zipfile
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import pytest

from processors.expressions import plugins
from processors.queries import planner
from processors.scoring.formulas import read_formula
from schemas.errors import QueryError, Refusal
from tests.engine.cluster import APP, Cluster
from tests.esper import headrace_rows

_DOCUMENTED = re.search(r"```python\n(.*?)```", (Path(__file__).parents[2] / "docs/functions.md").read_text(), re.S)[1]
_FILES = {
    "shop_functions.py": _DOCUMENTED
    + """
def spoil(items): items.clear(); return object()
class Longest:
    def start(self): return ""
    def enter(self, state, text): return max(state, text, key=len)
    def value(self, state): return state
""",
    "shop_functions-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: shop-functions\nVersion: 1\n",
    "shop_functions-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
    "shop_functions-1.dist-info/RECORD": "",
    "shop_functions-1.dist-info/entry_points.txt": """
[headrace.functions]
host_of = shop_functions:host_of
spoil = shop_functions:spoil
broken = shop_functions:missing
[headrace.aggregates]
weighted_avg = shop_functions:WeightedAverage
longest = shop_functions:Longest
""",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    with zipfile.ZipFile(wheel := folder / "shop_functions-1-py3-none-any.whl", "w") as archive:
        for name, text in _FILES.items():
            archive.writestr(name, text)
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-index", "-t", folder / "site", wheel], check=True
    )
    return folder / "site"


def forget():
    for remembering in (plugins.installed, plugins.loaded, planner._plan_encoded):
        remembering.cache_clear()


@contextmanager
def installed(site):
    forget()
    try:
        with patch("sys.path", [str(site), *sys.path]):
            yield
    finally:
        forget()


def rows(site, epl, *events):
    with installed(site):
        found = headrace_rows({"q": epl}, None, [(at * 1000, "S", event) for at, event in enumerate(events)], 0, 9000)
    return [list(row.values()) for _, _, row in found["q"]]


def test_a_function_that_raises_gives_null_and_cannot_change_the_event(site):
    events = {"url": "https://example.com/a", "a": [1]}, {"url": 5, "a": [2]}
    assert rows(site, "select HOST_OF(url), spoil(a), a from S", *events) == [
        ["example.com", None, [1]],
        [None, None, [2]],
    ]


def test_a_failed_aggregate_is_null_until_its_group_has_emptied(site):
    events = {"x": 2, "w": 1}, {"x": "bad", "w": 1}, {}, {}, {"x": 4, "w": 1}
    found = rows(site, "select weighted_avg(x, w) from S(w > 0)#time(1.5)", *events)
    assert found == [[2.0], [None], [None], [None], [4.0], [None]]


def test_mistakes(site):
    for epl, reason in [
        ("select host_of(a, b) from S", "does not take these arguments"),
        ("select broken(a) from S", "cannot be loaded from shop_functions:missing"),
        ("select longest(a) from S#time(1)", "longest has no method leave"),
    ]:
        with pytest.raises(QueryError, match=reason):
            rows(site, epl)
    assert rows(site, "select longest(a) from S", {"a": "ab"}, {"a": "c"}) == [["ab"], ["ab"]]
    with installed(site), pytest.raises(QueryError, match="an installed function cannot stand"):
        read_formula("host_of(x)", {"x"})


def test_state_outlasts_a_lost_disk_and_a_worker_without_the_function_says_so(site):
    with installed(site):
        cluster = Cluster(1)
        cluster.put_query("q", "select weighted_avg(x, w) as mean from S#time(10)")
        for event in ({"x": 2, "w": 3}, {"x": 6, "w": 1}):
            cluster.now += 1000
            cluster.send_mixed([("S", event)])
            cluster.settle()
            cluster.nodes[0].crash("wiped")
        cluster.now += 9500
        cluster.settle()
        assert [row["mean"] for *_, row in cluster.results[APP, "q"]] == [2.0, 3.0, 6.0]
    with pytest.raises(Refusal, match=r"cannot run query 'q' of app 'shop'.*'weighted_avg' is neither built in nor"):
        cluster.nodes[0].crash("kept")
