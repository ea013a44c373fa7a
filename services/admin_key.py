"""The admin key that `headrace up` makes when none is set."""

import os
import secrets
from pathlib import Path

ADMIN_KEY_SETTING = "HEADRACE_ADMIN_KEY"


def kept_admin_key(data_dir: Path) -> str:
    """The key of earlier starts in this folder, or else a new one that only its owner can read."""
    with open(data_dir / "admin-key", "a+", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
        file.seek(0)
        key = file.read().strip()
        if not key:
            key = secrets.token_hex(24)
            file.write(key + "\n")
    return key
