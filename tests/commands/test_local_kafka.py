"""What the local broker needs from the machine: its jars, and Java."""

import functools
import shutil
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import platformdirs
import pytest

from services.failure import Failure
from services.java import find_java
from services.kafka_jars import kafka_class_path, pinned_jars
from tests.commands.processes import error_line, headrace
from tests.support import free_port


@pytest.fixture
def mirror(tmp_path, monkeypatch):
    """A Maven repository on loopback, for an empty cache."""
    root, cache = tmp_path / "mirror", tmp_path / "cache"
    cache.mkdir()
    for jar, cached in zip(pinned_jars(), kafka_class_path(), strict=True):
        (root / jar.repository_path).parent.mkdir(parents=True)
        shutil.copy(cached, root / jar.repository_path)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(SimpleHTTPRequestHandler, directory=root)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("HEADRACE_MAVEN_REPOSITORY", f"http://127.0.0.1:{server.server_port}/")
        monkeypatch.setattr(platformdirs, "user_cache_path", lambda *_, **__: cache)
        yield root
        server.shutdown()


def test_only_missing_or_damaged_jars_are_downloaded(mirror):
    damaged, intact, *_ = kafka_class_path()
    content = damaged.read_bytes()
    damaged.write_bytes(content[:-1])
    (mirror / pinned_jars()[1].repository_path).unlink()
    assert kafka_class_path()[:2] == [damaged, intact]
    assert damaged.read_bytes() == content


def test_a_jar_with_another_checksum_is_not_kept(mirror, tmp_path):
    jar = pinned_jars()[-1]
    (mirror / jar.repository_path).write_bytes(b"something else")
    with pytest.raises(Failure, match="does not match its pinned SHA-256"):
        kafka_class_path()
    assert not (tmp_path / "cache" / jar.file_name).exists()


def test_a_failed_download_names_the_mirror_setting(mirror):
    (mirror / pinned_jars()[-1].repository_path).unlink()
    with pytest.raises(Failure, match="HEADRACE_MAVEN_REPOSITORY"):
        kafka_class_path()


def java_home(folder, version):
    launcher = folder / "bin" / "java"
    launcher.parent.mkdir(parents=True)
    launcher.write_text(f"#!/bin/sh\necho 'openjdk version \"{version}\"' >&2\n")
    launcher.chmod(0o755)
    return folder


@pytest.mark.parametrize(("version", "chosen"), [("1.8.0_402", "path"), ("11.0.2", "path"), ("17", "home")])
def test_java_home_is_preferred_if_it_is_new_enough(tmp_path, monkeypatch, version, chosen):
    monkeypatch.setenv("JAVA_HOME", str(java_home(tmp_path / "home", version)))
    monkeypatch.setenv("PATH", str(java_home(tmp_path / "path", "21.0.4") / "bin"))
    assert find_java() == tmp_path / chosen / "bin" / "java"


def test_without_java_or_a_way_to_get_it_the_error_is_one_line(tmp_path):
    machine = {
        "JAVA_HOME": java_home(tmp_path / "old", "11.0.2"),
        "PATH": tmp_path,
        "CJDK_CACHE_DIR": tmp_path / "cjdk",
        "CJDK_INDEX_URL": f"https://127.0.0.1:{free_port()}/index.json",
    }
    outcome = headrace("up", "--data-dir", tmp_path, "--port", free_port(), "--kafka-port", free_port(), **machine)
    assert "needs Java 17 or newer" in error_line(outcome)
