import json

import pytest

from services.commands.explain import explain_here
from services.failure import Failure
from tests.commands.processes import error_line, headrace

TOTALS = "select shop, sum(amount) from Orders(amount > 0)#time(90 sec) group by shop output last every 1 sec"
APP = f"""
streams:
  Orders: {{key: id}}
queries:
  totals: {TOTALS}
"""


def steps(explanation):
    return [(stage.spread, [step.does for step in stage.steps]) for stage in explanation.stages]


def test_text_is_explained_without_a_server():
    assert headrace("explain", TOTALS, "--stream-key", "Orders=id").stdout == (
        "q1, on the time of arrival\n"
        "  Reads Orders, keyed by id\n"
        "  Stage 1, on all partitions\n"
        "    Filters Orders\n"
        "    Follows the window\n"
        "      State: the events in Orders#time(1 min 30 sec)\n"
        "    Shuffle: sends the rows to the partition of shop\n"
        "  Stage 2, on all partitions\n"
        "    Works out sum, grouped by shop\n"
        "      State: one record for each group\n"
        "    Applies output last every 1 sec\n"
        "      State: the rows that it holds back\n"
        "    Publishes the rows\n"
    )


def test_a_registered_query_is_explained_as_its_file_is(client, tmp_path):
    (file := tmp_path / "app.yaml").write_text(APP)
    headrace("apply", file, **client)
    registered = json.loads(headrace("explain", "totals", "--json", **client).stdout)
    assert registered == json.loads(headrace("explain", file, "--json").stdout)
    assert [stage["steps"][-1]["shuffle"] for stage in registered["stages"]] == [True, False]
    assert "nothing" in error_line(headrace("explain", "nothing", **client))


def test_the_keys_decide_the_stages():
    [keyless], [in_place] = (explain_here(TOTALS, None, keys, []) for keys in ([], ["Orders=shop"]))
    assert ([stage.spread for stage in keyless.stages], [stage.spread for stage in in_place.stages]) == (
        [False],
        [True],
    )
    assert "the key 'shop' would spread it" in keyless.notes[0]


def test_on_event_time_the_events_move_before_they_are_put_in_order():
    [explanation] = explain_here(TOTALS, None, ["Orders=id"], ["Orders=placed"])
    dating, judging, running = (does for _, does in steps(explanation))
    assert (explanation.time, dating[0]) == ("event", "Reads the time of Orders from placed")
    assert "sends Orders to the partition of shop" in judging
    assert running[:2] == ["Puts the events in order of their time", "Filters Orders"]


def test_each_statement_of_a_file_has_its_own_steps(tmp_path):
    (manifest := tmp_path / "app.yaml").write_text(APP)
    script = "@Name('large') insert into Large select * from Orders(amount > 0); select count(*) from Large"
    (file := tmp_path / "select.epl").write_text(script)
    writer, reader = explain_here(str(file), manifest, [], [])
    assert steps(writer) == [(True, ["Filters Orders", "Publishes the rows, and inserts them into Large"])]
    assert reader.reads[0].inserted_by == ["large"]
    assert steps(reader) == [
        (True, ["sends the rows to one partition"]),
        (False, ["Works out count", "Publishes the rows"]),
    ]


@pytest.mark.parametrize(
    ("what", "keys", "message"),
    [
        ("select a from", [], "line 1, column 14"),
        (TOTALS, ["id"], "STREAM=FIELD"),
        (TOTALS, ["orders=id"], "no statement reads"),
    ],
)
def test_mistakes_are_named(what, keys, message):
    with pytest.raises(Failure, match=message):
        explain_here(what, None, keys, [])
