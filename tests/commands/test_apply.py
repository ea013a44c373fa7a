import pytest

from services.failure import Failure
from services.manifest import parse_manifest
from tests.commands.processes import error_line, headrace

ORDERS = """
streams:
  Orders: {key: id}
queries:
  large: insert into Large select id, amount from Orders where amount > 100
  counted: {epl: select count(*) as n from Large.win:time(1 minute)}
"""


@pytest.fixture
def apply(tmp_path, client):
    def run(text, *flags):
        (tmp_path / "app.yaml").write_text(text)
        return headrace("apply", tmp_path / "app.yaml", *flags, **client)

    return run


@pytest.fixture
def names(stack, client):
    return lambda kind: [entry["name"] for entry in stack.get(f"/v1/{kind}", app=client["HEADRACE_APP"])[kind]]


def test_it_says_what_it_created_changed_or_left(apply, names):
    planned = apply(ORDERS, "--dry-run").stdout
    assert planned == "stream Orders: would create\nquery large: would create\nquery counted: would create\n"
    assert names("streams") == names("queries") == []
    assert apply(ORDERS).stdout == planned.replace("would create", "created")
    changed = apply(ORDERS.replace("> 100", "> 200")).stdout
    assert changed == "stream Orders: unchanged\nquery large: changed\nquery counted: unchanged\n"


def test_a_reader_may_stand_before_its_writer(apply):
    *head, writer, reader = ORDERS.splitlines()
    assert apply("\n".join([*head, reader, writer])).stdout.endswith("large: created\nquery counted: created\n")


def test_a_loop_of_inserts_is_named(apply):
    looping = "queries: {a: insert into A select * from B, b: insert into B select * from A}"
    assert "query b: " in error_line(apply(looping))


def test_only_prune_deletes_and_it_spares_streams_in_use(apply, names, client):
    apply(ORDERS)
    headrace("send", "Unused", "-", stdin="{}", **client)
    other = "queries: {all: select * from Orders}"
    assert "query large: left, though not in the file" in apply(other).stdout
    assert "query large: would delete" in apply(other, "--prune", "--dry-run").stdout
    assert names("queries") == ["all", "counted", "large"]
    assert "stream Unused: deleted" in apply(other, "--prune").stdout
    assert (names("streams"), names("queries")) == (["Orders"], ["all"])


def test_dropping_state_needs_reset(apply):
    windowed = "streams: {Orders: {key: id}}\nqueries: {n: 'select count(*) as n from Orders.win:time(1 minute)'}"
    apply(windowed)
    rekeyed = windowed.replace("key: id", "key: customer")
    assert "--reset" in error_line(apply(rekeyed))
    assert "stream Orders: changed" in apply(rekeyed, "--reset").stdout


def test_a_mistake_in_the_last_query_changes_nothing(apply, names):
    assert "query broken: line 1, column" in error_line(apply(ORDERS + "  broken: select from\n"))
    assert names("streams") == names("queries") == []


def test_a_wrong_key_is_refused(apply):
    assert "not valid" in error_line(apply(ORDERS, "--key", "wrong"))


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("", "expected a mapping"),
        ("streams: [", "app.yaml:1:"),
        ("querys: {}", "unknown field `querys`"),
        ("streams: {A: {keys: id}}", "stream A: .*unknown field `keys`"),
        ("queries:\n  q: select 1\n  q: select 2", "app.yaml:3: `q` appears twice"),
        ("queries: {q: 5}", "query q: "),
        ("queries: {a.b: select 1}", "'a.b' does not match"),
    ],
)
def test_a_bad_manifest_is_refused_with_its_cause(text, complaint):
    with pytest.raises(Failure, match=complaint):
        parse_manifest(text, "app.yaml")


def test_names_are_text_and_a_stream_needs_no_settings():
    manifest = parse_manifest("streams:\n  on:\nqueries:\n  404: select 1", "app.yaml")
    assert manifest.streams["on"].key is None
    assert manifest.queries == {"404": "select 1"}
