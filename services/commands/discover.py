"""`headrace variables discover`: proposed rules, as YAML for `headrace apply`."""

import itertools
import json
import math
import sys
from collections.abc import Iterator

import msgspec
import yaml

from processors.scoring.discovery import Survey
from schemas.discovery import Proposal
from schemas.errors import Refusal
from schemas.events import Event, read_event
from schemas.limits import MAX_TIME_MS
from services.commands.run import archived, is_archive
from services.failure import Failure
from services.files.events import Complaints
from services.files.json_files import json_values
from services.files.source import display_name

_ARCHIVE_LINE = {"stream", "at", "event"}


def discover(source: str, app: str | None, type_field: str, max_events: int | None, max_items: int) -> int:
    """The exit code is 1 if a line was bad."""
    complain, survey = Complaints(), Survey(max_items)
    for event in itertools.islice(_sample(source, app, complain), max_events):
        survey.take(event, type_field)
    if not (proposals := survey.proposals()):
        raise Failure(f"{display_name(source)} holds no event with a value")
    notes = sorted(survey.omissions)
    if untyped := survey.events[None]:
        notes.append(f"{untyped} events name no type in '{type_field}' (see --type-field); their rules fit every type")
    lines = ["# Proposed variables. Keep and rename those that you want, and then run `headrace apply` on this file."]
    lines += [*(f"# Note: {_printable(note)}." for note in notes), "variables:"]
    lines += [line for proposal in proposals for line in _entry(proposal)]
    sys.stdout.buffer.write("".join(f"{line}\n" for line in lines).encode())
    for note in notes:
        print(note, file=sys.stderr)
    return 1 if complain.count else 0


def _sample(source: str, app: str | None, complain: Complaints) -> Iterator[Event]:
    if is_archive(source):
        from services.archive.reading import select_scoring  # fsspec is slow to import

        yield from (event for _, _, event in archived(select_scoring(source, app), 0, MAX_TIME_MS, complain))
        return
    for number, text in json_values(source):
        try:
            event = read_event(text)
        except Refusal as refusal:
            complain(f"{display_name(source)}:{number}: {refusal}")
        else:
            yield event["event"] if event.keys() == _ARCHIVE_LINE and type(event["event"]) is dict else event


def _entry(proposal: Proposal) -> Iterator[str]:
    name, variable, holders, events, examples = msgspec.structs.astuple(proposal)
    shown = ", ".join(json.dumps(example, ensure_ascii=False) for example in examples)
    share = math.floor(1000 * holders / events) / 10  # so that only all of them make 100%
    yield f"  {name}:"
    yield f"    # coverage: {share:g}% ({holders} of {events}); examples: {_printable(shown)}"
    yield f"    path: {_in_quotes(variable.path)}"
    yield f"    type: {variable.type}"
    if variable.event_type is not None:
        yield f"    event_type: {_in_quotes(variable.event_type)}"


def _in_quotes(text: object) -> str:
    return yaml.safe_dump(text, default_style='"', allow_unicode=True, width=math.inf).rstrip("\n")


def _printable(text: str) -> str:
    """YAML has several characters that end a comment."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)
