"""Finds a Java that can run Kafka."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from services.failure import Failure

OLDEST_JAVA = 17


def find_java() -> Path:
    """The one in JAVA_HOME or on PATH if it is new enough, else one that cjdk downloads and caches."""
    home = os.environ.get("JAVA_HOME")
    for candidate in (home and shutil.which(Path(home, "bin", "java")), shutil.which("java")):
        if candidate and _major_version(candidate) >= OLDEST_JAVA:
            return Path(candidate).absolute()
    return _download_java()


def _major_version(java: str) -> int:
    """0 for a launcher with no runtime behind it, as on a new Mac."""
    banner = subprocess.run([java, "-version"], capture_output=True, text=True).stderr
    version = re.search(r'version "(\d+)', banner)
    return int(version[1]) if version else 0


def _download_java() -> Path:
    import cjdk  # slow to import, and rarely needed

    try:
        return Path(cjdk.java_home(vendor="temurin-jre", version="21"), "bin", "java")
    except (cjdk.CjdkError, OSError) as error:
        raise Failure(
            f"the local Kafka needs Java {OLDEST_JAVA} or newer, which is not installed and could not be downloaded: "
            "install it, set JAVA_HOME, or name a running cluster with --kafka"
        ) from error
