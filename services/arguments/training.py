"""The arguments of `headrace variables discover` and `headrace training-table`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from schemas.limits import DISCOVERED_ITEMS, MAX_TIME_MS
from services.arguments.archive import ARCHIVE, Archive
from services.arguments.common import GATEWAY_URL, Key, RetrySeconds, Url, commands, flag

ArchivedApp = Annotated[str | None, flag("app", "The app to read, if the archive has several.")]

variable_commands = typer.Typer(help="Find the variables in a sample of events.")
commands.add_typer(variable_commands, name="variables")


@variable_commands.command()
def discover(
    sample: Annotated[
        str, typer.Argument(help="Events or OpenRTB requests, in a file as for `send`; or an archive's folder.")
    ],
    app: ArchivedApp = None,
    type_field: Annotated[str, flag("type-field", "The field that holds an event's type.")] = "event_id",
    max_events: Annotated[int | None, flag("max-events", "Read only so many events.", min=1)] = None,
    max_items: Annotated[int, flag("max-items", "The items of an array that get rules.", min=1)] = DISCOVERED_ITEMS,
) -> int:
    """Print a rule for each scalar leaf and event type, as YAML to edit and apply. It changes nothing."""
    from services.commands.discover import discover as print_proposals

    return print_proposals(sample, app, type_field, max_events, max_items)


@commands.command("training-table")
def training_table(
    model: Annotated[str, typer.Argument(help="A model with a target.")],
    output: Annotated[str, flag("output", "The file to write; - is standard output.")] = "-",
    form: Annotated[
        Literal["csv", "parquet"] | None, flag("format", "Else Parquet for a .parquet file, and CSV for any other.")
    ] = None,
    rows: Annotated[
        Literal["first", "every"] | None,
        flag("rows", "A user's first trigger, or every one (else the first, but every bid for a model without any)."),
    ] = None,
    start: Annotated[int, flag("from", "No rows for events before this time.", min=0, max=MAX_TIME_MS)] = 0,
    until: Annotated[
        int, flag("until", "Read what had arrived by this time.", min=0, max=MAX_TIME_MS, show_default=False)
    ] = MAX_TIME_MS,
    recompute: Annotated[bool, flag("recompute", "Ignore the features that bids have logged.")] = False,
    definitions: Annotated[
        Path | None, flag("definitions", "A file as for `apply`, in place of the gateway's catalog.")
    ] = None,
    archive: Archive = ARCHIVE,
    app: ArchivedApp = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    retry_seconds: RetrySeconds = 10,
) -> int:
    """Write a model's inputs at each trigger, with the target, from the archive. Times are milliseconds."""
    from processors.scoring.training import Trainer
    from services.archive.reading import select_scoring
    from services.client import Client
    from services.commands.training_table import scoring_in, write_table

    selection = select_scoring(archive, app)
    scoring = scoring_in(definitions) if definitions else Client(url, key, selection.app, retry_seconds).scoring()
    has_triggers = model in scoring.models and scoring.models[model].triggers
    every_trigger = rows == "every" if rows else not has_triggers
    trainer = Trainer(scoring, model, every_trigger=every_trigger, start=start, trust_log=not recompute)
    parquet = form == "parquet" if form else output.lower().endswith(".parquet")
    return write_table(trainer, selection, until, output, parquet=parquet)
