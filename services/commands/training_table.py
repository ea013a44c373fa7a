"""`headrace training-table`. Profiles are in memory, while rows and the events of targets wait in a temporary file."""

import itertools
import sqlite3
import sys
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from operator import itemgetter
from pathlib import Path
from typing import Any, BinaryIO

from msgspec.msgpack import decode, encode

from processors.scoring.revisions import revised
from processors.scoring.training import Example, Fact, Trainer
from schemas.errors import Refusal
from schemas.limits import MAX_TIME_MS
from schemas.scoring import Scoring
from services.archive.reading import Selection
from services.commands.run import Timed, archived
from services.failure import Failure
from services.files.events import Complaints
from services.manifest import read_manifest
from services.tables import Columns, Row, write_csv, write_parquet

_TABLES = """
pragma journal_mode = off;
create table examples (user text, time integer, number integer, features blob);
create table facts (user text, time integer, number integer, type text, variables blob);
create table finished (place integer primary key, row blob);
"""


def scoring_in(file: Path) -> Scoring:
    """As if it were applied after all of history, so that no logged feature is taken for one of its own."""
    try:
        return revised(Scoring(), read_manifest(file).scoring, MAX_TIME_MS)[0]
    except Refusal as refusal:
        raise Failure(f"{file}: {refusal}") from None


def write_table(trainer: Trainer, selection: Selection, until: int, output: str, *, parquet: bool) -> int:
    """The exit code is 1 if a line of the archive was damaged."""
    complain, counts = Complaints(), Counter[str]()
    columns = Columns(_column_names(trainer.inputs))
    columns.types[0] = str
    with _created(output) as file:
        rows = table_rows(trainer, archived(selection, 0, until, complain), columns, counts)
        first = list(itertools.islice(rows, 1))  # which settles the columns' types
        (write_parquet if parquet else write_csv)(file, columns, itertools.chain(first, rows))
    summary = f"{counts.pop('rows', 0)} rows from {counts.pop('events', 0)} events"
    print(summary, *(f"{count} {what}" for what, count in counts.items() if count), sep="; ", file=sys.stderr)
    return 1 if complain.count else 0


def table_rows(trainer: Trainer, events: Iterable[Timed], columns: Columns, counts: Counter[str]) -> Iterator[Row]:
    """In the order in which their triggers arrived. The columns have their types before the first row is given."""
    try:
        with closing(sqlite3.connect("")) as spool:
            spool.executescript(_TABLES)
            _replay(trainer, events, spool, counts)
            for place, example, target in _with_targets(trainer, spool, counts):
                columns.admit(row := [example.user, example.time, *example.features, target])
                spool.execute("insert into finished values (?, ?)", (place, encode(row)))
                counts["rows"] += 1
            yield from (decode(row) for (row,) in spool.execute("select row from finished order by place"))
    except sqlite3.OperationalError as error:
        raise Failure(f"the temporary file, in TMPDIR, cannot be written: {error}") from None


def _replay(trainer: Trainer, events: Iterable[Timed], spool: sqlite3.Connection, counts: Counter[str]) -> None:
    for at, stream, event in events:
        counts["events"] += 1
        try:
            examples, facts = trainer.take(stream, event, at)
        except Refusal as refusal:
            if not counts["events were rejected"]:
                print(f"the first rejected event, of {stream} at {at}: {refusal}", file=sys.stderr)
            counts["events were rejected"] += 1
            continue
        for example in examples:
            spool.execute("insert into examples values (?, ?, ?, ?)", (*example[:-1], encode(example.features)))
        for fact in facts:
            spool.execute("insert into facts values (?, ?, ?, ?, ?)", (*fact[:-1], encode(fact.variables)))
    spool.execute("create index by_user on facts (user, time, number)")


def _with_targets(
    trainer: Trainer, spool: sqlite3.Connection, counts: Counter[str]
) -> Iterator[tuple[int, Example, Any]]:
    listed = spool.execute("select user, time, number, rowid from examples order by user, time, rowid")
    for user, group in itertools.groupby(listed, itemgetter(0)):
        every = {place: Example(user, time, number, []) for _, time, number, place in group}
        examples = {place: example for place, example in every.items() if trainer.is_complete(example)}
        counts["triggers have an incomplete window"] += len(every) - len(examples)
        found = spool.execute("select * from facts where user = ? order by time, number", (user,))
        facts = [Fact._make((*fact, decode(variables))) for *fact, variables in found]
        targets = trainer.targets(list(examples.values()), facts)
        for (place, example), target in zip(examples.items(), targets, strict=True):
            if target is None:
                counts["triggers have a null target"] += 1
            else:
                (features,) = spool.execute("select features from examples where rowid = ?", (place,)).fetchone()
                yield place, example._replace(features=decode(features)), target


def _column_names(inputs: list[str]) -> list[str]:
    """The inputs keep their names, and whatever would repeat one gets an underscore."""
    names: list[str] = []
    for place, name in enumerate(["user", "time", *inputs, "target"]):
        is_input = 2 <= place < 2 + len(inputs)
        while name in names or (name in inputs and not is_input):
            name, is_input = f"_{name}", False
        names.append(name)
    return names


@contextmanager
def _created(output: str) -> Iterator[BinaryIO]:
    """A file gets its name only when it is whole."""
    if output == "-":
        yield sys.stdout.buffer
        return
    path = Path(output).resolve()
    if path.exists() and not path.is_file():  # such as a pipe
        with path.open("wb") as file:
            yield file
        return
    draft = path.with_name(f".{path.name}.draft")
    try:
        with draft.open("wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
