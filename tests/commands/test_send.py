import gzip
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
import requests

from tests.commands.processes import Background, error_line, headrace, json_lines
from tests.support import free_port, wait_until


@pytest.fixture
def received(tmp_path, stack, client):
    """Waits for the id `last` on the stream Orders, and gives the ids before it. They share a key, and so an order."""
    (tmp_path / "app.yaml").write_text("streams: {Orders: {key: shop}}\nqueries: {ids: select id from Orders}")
    assert headrace("apply", tmp_path / "app.yaml", **client).returncode == 0

    def ids():
        return [row["id"] for row in stack.rows("ids", app=client["HEADRACE_APP"])]

    def before_last():
        headrace("send", "Orders", "-", stdin=orders(["last"]), **client)
        wait_until(lambda: "last" in ids())
        return ids()[:-1]

    return before_last


def orders(ids):
    return json_lines([{"shop": 1, "id": identity} for identity in ids])


def test_a_gzip_file_of_several_batches_arrives_in_order(tmp_path, client, received):
    (tmp_path / "orders.jsonl.gz").write_bytes(gzip.compress(orders(range(7000)).encode()))
    sent = headrace("send", "Orders", tmp_path / "orders.jsonl.gz", **client)
    assert (sent.returncode, sent.stdout) == (0, "Orders: 7000 accepted, 0 rejected\n")
    assert received() == list(range(7000))


def test_rejections_are_reported_by_line_and_the_rest_is_kept(client, received):
    text = '{"cut\n' + orders([1]) + '\n{"id": "no key"}\n[1, 2]\n' + orders([2])
    sent = headrace("send", "Orders", "-", stdin=text, **client)
    assert (sent.returncode, sent.stdout) == (1, "Orders: 2 accepted, 3 rejected\n")
    assert [line.split(": ")[0] for line in sent.stderr.splitlines()] == ["<stdin>:1", "<stdin>:4", "<stdin>:5"]
    assert received() == [1, 2]


def test_a_lost_reply_counts_once_but_a_second_run_counts_again(stack, client, received):
    keys = []

    class LossyProxy(BaseHTTPRequestHandler):
        """Passes every request on, but drops the first reply and turns the second into a 503."""

        def do_POST(self):
            keys.append(self.headers["Idempotency-Key"])
            body = self.rfile.read(int(self.headers["Content-Length"]))
            reply = requests.post(stack.url + self.path, body, headers=dict(self.headers), timeout=30)
            if len(keys) > 1:
                self.send_response(503 if len(keys) == 2 else reply.status_code)
                self.send_header("Retry-After", "1")
                self.end_headers()
                self.wfile.write(reply.content)

    with ThreadingHTTPServer(("127.0.0.1", 0), LossyProxy) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{proxy.server_port}"
        codes = [headrace("send", "Orders", "-", "--url", url, stdin=orders([7]), **client).returncode for _ in "12"]
        proxy.shutdown()
    assert codes == [0, 0]
    assert keys[0] == keys[1] == keys[2] != keys[3]
    assert received() == [7, 7]


@pytest.mark.usefixtures("received")
def test_a_pipe_is_sent_as_it_comes_and_tail_starts_at_the_end(client):
    headrace("send", "Orders", "-", stdin=orders(["old"]), **client)
    with Background("tail", "ids", "--from-start", **client) as whole:
        whole.expect("old")
    with Background("tail", "ids", **client) as tail, Background("send", "Orders", "-", **client) as send:

        def feed_until_seen():
            print(orders(["new"]), end="", file=send.process.stdin, flush=True)
            return tail.output

        wait_until(feed_until_seen)
        assert send.press_ctrl_c() == 130
        assert "Traceback" not in send.output
        assert {json.loads(line)["row"]["id"] for line in tail.output.splitlines()} == {"new"}


def test_retries_are_bounded():
    url = f"http://127.0.0.1:{free_port()}"
    sent = headrace("send", "Orders", "-", "--url", url, "--key", "k", "--retry-seconds", 1, stdin="{}")
    assert sent.returncode == 1
    assert sent.stderr.endswith(f"headrace: no gateway answers at {url}\n")


def test_a_missing_file_or_query_is_one_line(client):
    assert "absent.jsonl: No such file" in error_line(headrace("send", "Orders", "absent.jsonl", **client))
    assert "no query named absent" in error_line(headrace("tail", "absent", **client))


def test_a_table_takes_the_names_of_the_stream_and_its_queries_and_goes_in_time_order(client, received):
    table = "Orders\n\nShop;ID;Day\n1;007;14.03.2024\n;8;15.03.2024\n1;9;02.03.2024\n1;10;\n"
    sent = headrace("send", "-", "--stream", "Orders", "--time-field", "day", stdin=table, **client)
    assert (sent.returncode, sent.stdout) == (1, "Orders: 2 accepted, 2 rejected\n"), sent.stderr
    note, *faults = sent.stderr.splitlines()
    assert "Orders runs on the time of arrival" in note
    assert sorted(line.split(": ")[0] for line in faults) == ["<stdin>:5", "<stdin>:7"]
    assert received() == ["9", "007"]


@pytest.mark.parametrize(("kind", "first"), [("integer", 1709337600000), ("string", "2024-03-02T00:00:00.000Z")])
def test_an_unsorted_table_is_not_late_on_a_stream_with_a_time_field(tmp_path, stack, client, kind, first):
    manifest = f"streams: {{S: {{time: day, fields: {{day: {kind}}}}}}}\nqueries: {{days: 'select id, day from S'}}"
    (tmp_path / "app.yaml").write_text(manifest)
    assert headrace("apply", tmp_path / "app.yaml", **client).returncode == 0
    sent = headrace("send", "S", "-", stdin="Day,id\n3/15/2024,3\n3/2/2024,1\n3/14/2024,2\n", **client)
    assert (sent.returncode, sent.stderr) == (0, "")
    rows = wait_until(lambda: len(found := stack.rows("days", app=client["HEADRACE_APP"])) > 1 and found)
    assert (rows[0], rows[1]["id"]) == ({"id": 1, "day": first}, 2)
