"""`headrace export`: one channel's events, in a folder like those that PredictionIO writes."""

from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from schemas.event_store import CHANNEL_FIELD, StoredEvent
from schemas.limits import MIB
from services.failure import Failure
from services.store_client import StoreClient

_ROW_GROUP_BYTES = 16 * MIB
_COLUMNS = [field for field in msgspec.structs.fields(StoredEvent) if field.name != CHANNEL_FIELD]


def export_channel(client: StoreClient, app: str, channel: str | None, folder: Path, *, parquet: bool) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise Failure(f"{folder} is not empty; an export needs a new folder")
    part = folder / ("part-00000.parquet" if parquet else "part-00000")
    try:
        count = (_write_parquet if parquet else _write_lines)(client.export_events(app, channel), part)
    except BaseException:
        part.unlink(missing_ok=True)
        raise
    (folder / "_SUCCESS").touch()
    print(f"{app}: {count} exported to {folder}")


def _write_lines(events: Iterable[bytes], path: Path) -> int:
    count = 0
    with path.open("wb") as file:
        for event in events:
            file.write(event + b"\n")
            count += 1
    return count


def _write_parquet(events: Iterable[bytes], path: Path) -> int:
    """Every column is text: properties have no common schema, and a timestamp would lose its offset."""
    import pyarrow
    import pyarrow.parquet

    schema = pyarrow.schema([(column.encode_name, pyarrow.string()) for column in _COLUMNS])
    count = 0
    with path.open("wb") as file, pyarrow.parquet.ParquetWriter(file, schema) as writer:
        for group in _row_groups(events):
            columns = [[_text(getattr(event, column.name)) for event in group] for column in _COLUMNS]
            writer.write_table(pyarrow.table(columns, schema=schema))
            count += len(group)
    return count


def _row_groups(events: Iterable[bytes]) -> Iterator[list[StoredEvent]]:
    group, size = [], 0
    for text in events:
        group.append(msgspec.json.decode(text, type=StoredEvent))
        size += len(text)
        if size >= _ROW_GROUP_BYTES:
            yield group
            group, size = [], 0
    if group:
        yield group


def _text(value: str | msgspec.Raw | None) -> str | None:
    return bytes(value).decode() if isinstance(value, msgspec.Raw) else value
