"""The file that makes a folder an archive, and gives its format version."""

import msgspec

from schemas.errors import UnknownFormat
from services.archive.store import Store
from services.failure import Failure

LABEL_FILE = "archive.json"
_FORMAT = 1


class Label(msgspec.Struct):
    format: int
    complete: bool = True  # false while a backup or restore fills it


def read_label(store: Store) -> Label | None:
    try:
        label = msgspec.json.decode(store.read(LABEL_FILE), type=Label)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None
    if label.format != _FORMAT:
        raise UnknownFormat(f"the archive {store.root} has format {label.format}, which this Headrace cannot read")
    return label


def write_label(store: Store, *, complete: bool) -> None:
    store.write(LABEL_FILE, msgspec.json.encode(Label(_FORMAT, complete)) + b"\n")


def require_archive(store: Store) -> None:
    label = read_label(store)
    if label is None:
        raise Failure(f"{store.root} is not an archive: it has no readable {LABEL_FILE}")
    if not label.complete:
        raise Failure(f"{store.root} is incomplete: a backup or restore into it has not finished")


def ensure_archive(store: Store) -> None:
    if read_label(store) is None:
        write_label(store, complete=True)
