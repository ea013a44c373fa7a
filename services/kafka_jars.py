"""Apache Kafka's jars: pinned by checksum, downloaded once into the user's cache."""

import hashlib
import os
import sys
import uuid
from dataclasses import dataclass
from multiprocessing.pool import ThreadPool
from pathlib import Path

import platformdirs
import requests
from requests.adapters import HTTPAdapter
from urllib3 import Retry

from services.failure import Failure

KAFKA_FILES = Path(__file__).with_name("kafka_files")
REPOSITORY_SETTING = "HEADRACE_MAVEN_REPOSITORY"
MAVEN_CENTRAL = "https://repo.maven.apache.org/maven2"

_RETRIES = Retry(total=3, backoff_factor=0.3, status_forcelist=(429, 500, 502, 503, 504))


@dataclass(frozen=True)
class Jar:
    group: str
    artifact: str
    version: str
    sha256: str

    @property
    def file_name(self) -> str:
        return f"{self.artifact}-{self.version}.jar"

    @property
    def repository_path(self) -> str:
        return f"{self.group.replace('.', '/')}/{self.artifact}/{self.version}/{self.file_name}"

    def matches(self, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256


def pinned_jars(pins: Path = KAFKA_FILES / "jars.txt") -> list[Jar]:
    lines = pins.read_text().splitlines()
    return [Jar(*line.replace(":", " ").split()) for line in lines if not line.startswith("#")]


def kafka_class_path() -> list[Path]:
    return class_path("Apache Kafka", pinned_jars())


def class_path(program: str, jars: list[Jar]) -> list[Path]:
    """Every jar of a program, after downloading those that are missing or damaged."""
    folder = platformdirs.user_cache_path("headrace", ensure_exists=True)
    paths = {jar: folder / jar.file_name for jar in jars}
    missing = [jar for jar, path in paths.items() if not (path.exists() and jar.matches(path.read_bytes()))]
    if missing:
        print(f"Downloading {program} ({len(missing)} jars) to {folder}", file=sys.stderr)
        with ThreadPool(8) as pool:  # unlike an executor, it does not make Ctrl-C wait for a slow download
            list(pool.imap_unordered(lambda jar: _download(jar, paths[jar]), missing))
    return list(paths.values())


def _download(jar: Jar, target: Path) -> None:
    url = f"{os.environ.get(REPOSITORY_SETTING, MAVEN_CENTRAL).rstrip('/')}/{jar.repository_path}"
    try:
        with requests.Session() as session:
            session.mount(url, HTTPAdapter(max_retries=_RETRIES))
            reply = session.get(url, timeout=30)
        reply.raise_for_status()
    except requests.RequestException as error:
        raise Failure(f"cannot download {jar.file_name} ({REPOSITORY_SETTING} can name a mirror): {error}") from None
    if not jar.matches(reply.content):
        raise Failure(f"{url} does not match its pinned SHA-256")
    # Another process may be fetching the same jar, and neither may see half of one.
    partial = target.with_suffix(f".{uuid.uuid4().hex}.part")
    partial.write_bytes(reply.content)
    partial.replace(target)
