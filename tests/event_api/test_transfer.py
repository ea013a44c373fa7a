import codecs
import gzip
import json

import pyarrow.parquet
import pytest

from tests.commands.processes import error_line, headrace, json_lines
from tests.event_api.callers import at, event, logged_events


@pytest.fixture
def run(stack):
    return lambda *arguments: headrace(*arguments, **stack.client_settings())


def exported(n):
    """A line as PredictionIO writes it."""
    target = {"targetEntityType": "item", "targetEntityId": "i\u2028"} if n % 2 else {}
    times = {"eventTime": f"2016-05-06T07:08:{n % 60:02}.123-07:00", "creationTime": at(0)}
    return event("rate", f"u{n % 9}", eventId=f"{n:032x}", properties={"n": n, "é": [1.5, None]}, **target, **times)


def without_creation(events):
    return sorted(({**each, "creationTime": None} for each in events), key=lambda each: each["eventId"])


def test_an_export_goes_in_once_and_comes_out_the_same(run, admin, cluster, tmp_path):
    app = admin.new_app(channels=["c"])
    app_id, sent, old = app.ok("GET", f"/v1/apps/{app.name}")["id"], list(map(exported, range(1500))), tmp_path / "old"
    old.mkdir()
    for name, content in {"part-00000": sent[:1200], "part-00001": [], "part-00002": sent[1200:]}.items():
        (old / name).write_text(json_lines(content))
        (old / f".{name}.crc").write_bytes(b"crc\0\0\0\2\0")
    (old / "_SUCCESS").touch()
    where = ["--appid", app_id, "--channel", "c"]

    first = run("import", *where, "--input", old)
    assert (first.returncode, first.stdout) == (0, f"{app.name}: 1500 imported, 0 already stored, 0 rejected\n")
    assert "File 1 of 3, line " in first.stderr
    assert run("export", *where, "--output", tmp_path / "new").returncode == 0
    assert sorted(path.name for path in (tmp_path / "new").iterdir()) == ["_SUCCESS", "part-00000"]
    lines = list(map(json.loads, (tmp_path / "new" / "part-00000").read_bytes().splitlines()))
    assert without_creation(lines) == without_creation(sent)
    assert at(0) not in {each["creationTime"] for each in lines}
    assert "0 imported, 1500 already stored" in run("import", *where, "--input", tmp_path / "new").stdout
    assert (len(logged_events(cluster, app.name)), app.find()) == (1500, [])

    assert run("export", *where, "--output", tmp_path / "columns", "--format", "parquet").returncode == 0
    rows = pyarrow.parquet.read_table(tmp_path / "columns").to_pylist()
    present = [{name: value for name, value in row.items() if value is not None} for row in rows]
    assert [row | {"properties": json.loads(row["properties"])} for row in present] == lines
    assert "Parquet" in error_line(run("import", *where, "--input", tmp_path / "columns"))
    assert "not empty" in error_line(run("export", *where, "--output", old))


def test_bad_lines_are_reported_and_lines_without_ids_count_once(run, app, cluster, tmp_path):
    lines = [json.dumps(event()), '{"event": ', "", json.dumps(event()), json.dumps(event("$merge")), "7"]
    lines.append(json.dumps(event(eventId=None, eventTime=at(1))))
    (tmp_path / "events.json").write_text("\n".join(lines))
    (tmp_path / "events.json.gz").write_bytes(gzip.compress(codecs.BOM_UTF8 + "\r\n".join(lines).encode()))
    for name, summary in (("events.json", "3 imported, 0 already"), ("events.json.gz", "0 imported, 3 already")):
        outcome = run("import", "--app", app.name, "--input", tmp_path / name)
        assert (outcome.returncode, outcome.stdout) == (1, f"{app.name}: {summary} stored, 3 rejected\n")
        assert [line.split(":")[1] for line in outcome.stderr.splitlines() if name in line] == ["2", "5", "6"]
    assert len(app.find()) == len(logged_events(cluster, app.name)) == 3


def test_a_changed_event_is_imported_again(app):
    def imported(*values):
        sent = [event(eventId="e", properties={"a": value}) for value in values]
        return app.ok("POST", f"/v1/apps/{app.name}/import", json_lines(sent))["imported"]

    assert [imported(1), imported(1), imported(True), imported(2, True), imported(True, 2)] == [1, 0, 1, 0, 1]
    assert [each["properties"] for each in app.find()] == [{"a": 2}]
