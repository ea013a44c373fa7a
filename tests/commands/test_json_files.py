import gzip
import json

import pytest

from services.failure import Failure
from services.files.json_files import json_values


def read(tmp_path, content, name="events.json"):
    (tmp_path / name).write_bytes(content)
    return list(json_values(str(tmp_path / name)))


@pytest.mark.parametrize(
    ("content", "lines"),
    [
        (b'{"n":1}\n{"n":2}', [1, 2]),
        (b'\xef\xbb\xbf{"n":1}\r\n\r\n{"n":2}\r\n', [1, 3]),
        ('{"n":1}\r{"n":2}'.encode("utf-16"), [1, 2]),
        (b'[{"n":1},{"n":2}]', [1, 1]),
        (b'\n[\n{"n":1},\n\n{"n":\n2}\n]\n', [3, 5]),
        (b'[{"n":1}]\n[{"n":2}]\n', [1, 2]),
        (b'{\n  "n": 1\n}\n{\n  "n": 2\n}\n', [1, 4]),
    ],
)
def test_each_form_gives_the_same_values_with_their_lines(tmp_path, content, lines):
    for name, stored in [("events.json", content), ("events.json.gz", gzip.compress(content))]:
        values = [(line, json.loads(text)) for line, text in read(tmp_path, stored, name)]
        assert values == list(zip(lines, [{"n": 1}, {"n": 2}], strict=True))


@pytest.mark.parametrize("first", [b'{"n":', b"{", b"[INFO] export", b"[1,2]", b"\xff", b"title"])
def test_a_bad_first_line_spoils_no_other(tmp_path, first):
    assert read(tmp_path, first + b'\n{"n":1}\n')[1] == (2, b'{"n":1}\n')


@pytest.mark.parametrize("content", [b"", b"\n \n", b"[]", b"[\n]\n"])
def test_an_empty_file_has_no_values(tmp_path, content):
    assert read(tmp_path, content) == []


@pytest.mark.parametrize(
    ("name", "content", "complaint"),
    [
        ("a.json", b'[\n{"n":1}\n{"n":2}]', "a.json:3: not valid JSON"),
        ("a.json", b'[{"n":1},', "a.json:1: not valid JSON"),
        ("a.json", b"[" * 100_000, "nested too deeply"),
        ("a.json", b"PK\3\4\0\0\0\0", "not text"),
        ("a.gz", gzip.compress(b'{"n":1}')[:-6], "ended before"),
    ],
    ids=["no comma", "cut", "deep", "binary", "cut gzip"],
)
def test_a_broken_file_is_refused_with_its_cause(tmp_path, name, content, complaint):
    with pytest.raises(Failure, match=complaint):
        read(tmp_path, content, name)
