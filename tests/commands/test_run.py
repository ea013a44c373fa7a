import json
from collections import Counter

import pytest

from tests.commands.processes import CHECKOUT, HEADRACE, Background, error_line, headrace, json_lines

COUNT = "@Name('n') select count(*) as n from S.win:time(10 seconds)"
PIPED_TO_HEAD = ("sh", "-c", '"$@" | head -n 1', "sh", *HEADRACE)


@pytest.fixture
def run(tmp_path):
    def run_script(script, events, *flags):
        (tmp_path / "queries.epl").write_text(script)
        (tmp_path / "events.jsonl").write_text(events)
        return headrace("run", tmp_path / "queries.epl", tmp_path / "events.jsonl", *flags)

    return run_script


def events_at(*times):
    return json_lines([{"stream": "S", "at": at, "event": {"id": at}} for at in times])


def counts(outcome):
    return [(line["at"], line["row"]["n"]) for line in map(json.loads, outcome.stdout.splitlines())]


def comparable(result):
    """Floats compare to nine digits."""
    return json.dumps(json.loads(json.dumps(result), parse_float=lambda text: f"{float(text):.9g}"), sort_keys=True)


def test_the_study_gives_exactly_espers_rows(run):
    case = json.loads((CHECKOUT / "tests" / "cases" / "transactions.json").read_text())
    script = ";\n".join(f"@Name('{name}') {epl}" for name, epl in case["statements"].items())
    outcome = run(script, json_lines(case["events"]), "--from", 0, "--until", case["until"])
    assert (outcome.returncode, outcome.stderr) == (0, "")
    printed = [json.loads(line) for line in outcome.stdout.splitlines()]
    expected = [{"query": name, **result} for name, results in case["rows"].items() for result in results]
    assert Counter(map(comparable, printed)) == Counter(map(comparable, expected))
    for name, results in case["rows"].items():
        assert [line["at"] for line in printed if line["query"] == name] == [result["at"] for result in results]


@pytest.mark.parametrize(
    ("flags", "expected"),
    [
        ([], [(1000, 1), (2000, 2), (3000, 3)]),
        (["--from", 2000], [(2000, 1), (3000, 2)]),
        (["--until", 2000], [(1000, 1), (2000, 2)]),
        (["--until", 12_000], [(1000, 1), (2000, 2), (3000, 3), (11_000, 2), (12_000, 1)]),
        (["--until", 500], []),
    ],
)
def test_the_clock_runs_between_from_and_until(run, flags, expected):
    outcome = run(COUNT, events_at(1000, 2000, 3000), *flags)
    assert (outcome.returncode, counts(outcome)) == (0, expected)


def test_leaving_rows_are_marked(run):
    outcome = run("@Name('q') select irstream id from S.win:time(1 second)", events_at(5), "--until", 2000)
    assert [json.loads(line) for line in outcome.stdout.splitlines()] == [
        {"query": "q", "at": 5, "row": {"id": 5}},
        {"query": "q", "at": 1005, "row": {"id": 5}, "leaving": True},
    ]


def test_bad_lines_are_named_and_lose_nothing_else(run, tmp_path):
    bad = ["{", '{"stream": "S", "event": {}}', '{"stream": "S", "at": 9000, "event": [1]}', ""]
    outcome = run(COUNT, events_at(1000) + "\n".join(bad) + events_at(999, -1, 1 << 42, 2000))
    assert (outcome.returncode, counts(outcome)) == (1, [(1000, 1), (2000, 2)])
    places = [line.split(": ")[0] for line in outcome.stderr.splitlines()]
    assert places == [f"{tmp_path / 'events.jsonl'}:{number}" for number in range(2, 8)]
    assert "goes back from 1000 to 999" in outcome.stderr


def test_a_bad_script_is_one_line_even_without_events(run):
    assert "queries.epl: line 2, column" in error_line(run(COUNT + ";\nselect from", ""))


def test_until_cannot_precede_from(run):
    assert "before --from" in error_line(run(COUNT, "", "--from", 2, "--until", 1))


def test_a_reader_that_leaves_early_causes_no_complaint(run, tmp_path):
    run(COUNT, events_at(*range(20_000)))
    with Background("run", tmp_path / "queries.epl", tmp_path / "events.jsonl", program=PIPED_TO_HEAD) as piped:
        piped.wait()
        assert json.loads(piped.output) == {"query": "n", "at": 0, "row": {"n": 1}}
