"""Plain files of one stream, through the code of `headrace run` in this process."""

import csv
import gzip
import io
import json
import os
import pty
import subprocess
from contextlib import suppress
from datetime import UTC, datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from services.commands.run import Request, run_files
from services.failure import Failure
from services.files import json_files, spool
from services.files.options import Options
from tests.commands.processes import HEADRACE, headrace, json_lines

SELECT = "select orderId, zip, amount, paid from Orders"
CLEAN = "time,orderId,zip,amount,paid\n2024-03-02 09:15,1,01234,1250.5,true\n2024-03-14 18:00,2,90210,-7.25,false\n"
MARCH_2, MARCH_14 = 1709370900000, 1710439200000
ROWS = [
    (MARCH_2, {"orderId": 1, "zip": "01234", "amount": 1250.5, "paid": True}),
    (MARCH_14, {"orderId": 2, "zip": "90210", "amount": -7.25, "paid": False}),
]
PLAIN = [{"time": at, **row} for at, row in ROWS]
few_examples = settings(max_examples=40, suppress_health_check=[HealthCheck.function_scoped_fixture])


@pytest.fixture
def run(tmp_path, capfd):
    """Gives the rows, and leaves what went to stderr in `run.errors`."""

    def rows(content, epl=SELECT, name="events", *, code=0, stream=None, time_field="time", **options):
        (tmp_path / "q.epl").write_text(epl)
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        file = str(tmp_path / name)
        ended = run_files(Request(tmp_path / "q.epl", file, None, None, None, stream, Options(time_field, **options)))
        output, errors = capfd.readouterr()
        rows.errors = errors.replace(file, name).splitlines()
        assert ended == code, errors
        return [(line["at"], line["row"]) for line in map(json.loads, output.split("\n")[:-1])]

    return rows


def times(run, values, **options):
    content = json_lines([{"time": value} for value in values])
    return [at for at, _ in run(content, "select * from S", **options)]


FORMS = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "UTF-16 with tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "decimal commas": CLEAN.replace(",", ";").replace("1250.5", "1.250,5").replace("7.25", "7,25"),
    "money": CLEAN.replace("1250.5", '"$1,250.50"').replace("-7.25", "($7.25)"),
    "declared separator": "sep=|\n" + CLEAN.replace(",", "|"),
    "title and empty rows": "Orders of March,,,,\nExported,2024-04-01,,,\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "header case": CLEAN.replace("time,orderId,zip,amount", " Time , Order ID,ZIP,Amount").replace("true", "TRUE"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "joined files, unsorted": "\n".join(CLEAN.splitlines()[place] for place in (0, 2, 0, 1)),
    "JSON lines": json_lines(PLAIN[::-1]),
    "JSON array in UTF-16": json.dumps(PLAIN, indent=2).encode("utf-16"),
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_the_same_rows(run, form):
    assert run(FORMS[form]) == ROWS
    assert run.errors == []


@pytest.mark.parametrize(
    "spelling",
    [
        "%d/%m/%Y %H:%M",
        "%m/%d/%y %I:%M:%S %p",
        "%d.%m.%Y %H:%M:%S,000",
        "%Y/%m/%d %H:%M",
        "%Y%m%d%H%M%S",
        "%Y-%m-%dT%H:%M:%S.000Z",
        "%a, %d %b %Y %H:%M:%S GMT",
        "%B %d, %Y %I:%M%p",
        "[%d/%b/%Y:%H:%M:%S +0000]",
    ],
)
def test_date_spellings(run, spelling):
    texts = [datetime.fromtimestamp(at / 1000, UTC).strftime(spelling) for at in (MARCH_2, MARCH_14)]
    assert times(run, texts) == [MARCH_2, MARCH_14]


@pytest.mark.parametrize(
    ("value", "options", "at"),
    [
        (1709370900, {}, MARCH_2),
        (1709370900.001, {}, MARCH_2 + 1),
        ("1709370900000", {}, MARCH_2),
        (1709370900000999, {}, MARCH_2),
        (1709370900000999999, {}, MARCH_2),
        (1500, {}, 1500),
        (1.5, {"time_format": "s"}, 1500),
        (45353.385416666664, {"time_format": "excel"}, MARCH_2),
        ("02/03/2024 09:15", {"time_format": "day-first"}, MARCH_2),
        ("2024-03-02 10:15", {"time_zone": "Europe/Berlin"}, MARCH_2),
        ("2 Mar 2024 10:15", {"time_zone": "Europe/Berlin"}, MARCH_2),
        ("2 Mar 2024 14:45 +05:30", {"time_zone": "Europe/Berlin"}, MARCH_2),
        ("Sat Mar 02 2024 10:15:00 GMT+0100 (Central European Time)", {}, MARCH_2),
    ],
)
def test_units_and_zones(run, value, options, at):
    assert times(run, [value], **options) == [at]


def test_an_event_without_a_usable_time_is_named_and_loses_nothing_else(run):
    bad = [None, "09:15", "soon", "2 Mar 2024 09:15 CST", "1969-12-31", 0, True, "31/31/2024"]
    assert times(run, [MARCH_14, *bad, MARCH_2] + [MARCH_14] * 8, code=1) == [MARCH_2] + [MARCH_14] * 9
    assert [line.split(": ")[0] for line in run.errors] == [f"events:{line}" for line in range(2, 10)]


@pytest.mark.parametrize(
    ("content", "options", "cause"),
    [
        ("time,amount\n01/02/2024,1\n", {}, "events:2: '01/02/2024' may have the day or the month first"),
        ("time;amount\n1;1.250\n", {}, "events:2: '1.250' .* give --decimal"),
        ("time,amount\n45353.5,1\n", {}, "give --time-format"),
        ("when,amount\n1,1\n", {}, "no field 'time', but: when, amount"),
        ("1,2\n3,4\n", {}, "expected a header"),
        ("time,zip,zip\n1,2,3\n", {}, "two columns are called 'zip'"),
        ('time,zip\n1,"a\n2,b\n3,c\n', {}, "events:2: a quote"),
        ("time,zip\n1,Köln\n".encode("cp1252"), {}, "events:2: not UTF-8 .* --encoding"),
        (CLEAN, {"stream": "orders"}, "no statement reads the stream 'orders'; the statements read: Orders"),
        (CLEAN, {"epl": "select * from A; select * from B"}, "name the file's --stream"),
        (CLEAN, {"epl": "select count(*) from S#time(1 min)", "time_field": None}, "--time-field"),
        (CLEAN, {"time_zone": "Mars"}, "--time-zone Mars"),
    ],
)
def test_an_ambiguous_file_is_refused_with_its_cause(run, content, options, cause):
    with pytest.raises(Failure, match=cause):
        run(content, **options)


def test_flags_settle_what_the_file_leaves_open(run):
    content = "time:city:amount:house\n1:Köln:1.250:7\n".encode("cp1252")
    options = {"encoding": "cp1252", "separator": ":", "decimal": "comma", "text_columns": ["House"]}
    assert run(content, "select * from S", **options) == [
        (1, {"time": 1, "city": "Köln", "amount": 1250, "house": "7"})
    ]


def test_bad_rows_are_named_and_empty_cells_are_null(run):
    content = "time,amount,sku\n1,5,7\n2,#DIV/0!,8\n3,n/a,A9\n4,6\n5,,\n6,7,9\nTotal,18,\n"
    rows = run(content, "select amount, sku from S", code=1)
    assert [(at, *row.values()) for at, row in rows] == [(1, 5, "7"), (3, None, "A9"), (5, None, None), (6, 7, "9")]
    assert sorted(line.split(": ")[0] for line in run.errors) == ["events:3", "events:5", "events:8"]


def test_a_field_that_is_no_column_is_pointed_out(run):
    assert run(CLEAN, "select amont as a from Orders", time_field=None) == [(0, {"a": None})] * 2
    assert run.errors == ["events has no column 'amont', but: time, orderId, zip, amount, paid"]
    run(json.dumps({"orders": PLAIN}), "select amount from Orders", time_field=None)
    assert run.errors == ["the first events of events have no field 'amount', but: orders"]


def test_the_stream_flag_picks_from_lines_that_name_their_streams(run):
    lines = json_lines([{"stream": stream, "at": 1, "event": {"id": stream}} for stream in "AB"])
    assert run(lines, "select id from A; select id from B", stream="B", time_field=None) == [(1, {"id": "B"})]


RECORDS = st.lists(
    st.fixed_dictionaries(
        {
            "time": st.integers(0, 5),
            "units": st.none() | st.integers(-(10**18), 10**18),
            "price": st.none() | st.integers(-(10**6), 10**6).map(lambda cents: cents / 100),
            "note": st.text(',;"\n\t|é 1').map(lambda text: f"a{text}z"),
        }
    ),
    min_size=1,
    max_size=12,
)


@few_examples
@given(RECORDS, st.sampled_from(",;\t|"), st.sampled_from(".,"), st.integers(1, 300))
def test_a_written_table_is_read_back_in_time_order(run, monkeypatch, records, separator, mark, chunk_size):
    monkeypatch.setattr(spool, "_CHUNK_SIZE", chunk_size)
    writer = csv.DictWriter(text := io.StringIO(), list(records[0]), delimiter=separator)
    writer.writeheader()
    for record in records:
        writer.writerow(record | {"price": "" if record["price"] is None else str(record["price"]).replace(".", mark)})
    expected = [(record["time"], record) for record in sorted(records, key=lambda record: record["time"])]
    assert run(text.getvalue(), "select * from S") == expected


@few_examples
@given(RECORDS, st.sampled_from([None, 1]), st.integers(3, 100))
def test_an_array_is_read_alike_in_pieces_of_any_size(run, monkeypatch, records, indent, piece):
    monkeypatch.setattr(json_files, "_READ_CHARS", piece)
    assert run(json.dumps(records, indent=indent), "select * from S", time_field=None) == [
        (0, each) for each in records
    ]


def test_a_table_comes_through_a_pipe(tmp_path):
    (tmp_path / "q.epl").write_text(SELECT)
    outcome = headrace("run", tmp_path / "q.epl", "-", "--stream", "Orders", "--time-field", "time", stdin=CLEAN)
    assert [(line["at"], line["row"]) for line in map(json.loads, outcome.stdout.splitlines())] == ROWS


def test_a_large_file_has_a_bar_on_a_terminal_only(tmp_path):
    (tmp_path / "q.epl").write_text("select n from S where n = 7")
    (tmp_path / "s.csv").write_text("n,text\n" + "".join(f"{n},{'x' * 500}\n" for n in range(3000)))
    command = [*HEADRACE, "run", tmp_path / "q.epl", tmp_path / "s.csv"]
    piped = subprocess.run(command, capture_output=True)
    screen, terminal = pty.openpty()
    shown = b""
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(terminal)
        with suppress(OSError), open(screen, "rb", buffering=0) as file:
            while more := file.read(4096):
                shown += more
        assert run.stdout.read() == piped.stdout == b'{"query":"q1","at":0,"row":{"n":7}}\n'
    assert b"100%" in shown
    assert piped.stderr == b""
