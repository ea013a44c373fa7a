"""`headrace explain`: how statements run."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from processors.queries.explanation import explained
from processors.queries.offline import named_statements
from processors.queries.parser import parse
from processors.queries.planner import StatementError, plan_statements
from processors.queries.syntax import Statement, streams_read
from processors.queries.wording import listed
from schemas.catalog import App, Query
from schemas.errors import QueryError
from schemas.explanation import Explanation
from schemas.limits import NAME_PATTERN
from schemas.scoring import Scoring
from services.failure import Failure
from services.manifest import read_manifest
from services.text_files import read_text

_BLANK = Query("", 0, 0, [])


def is_query_name(what: str) -> bool:
    return bool(re.fullmatch(NAME_PATTERN, what)) and not os.path.isfile(what)


def explain_here(what: str, manifest: Path | None, keys: list[str], times: list[str]) -> list[Explanation]:
    """`what` is a file or EPL text."""
    is_text = len(what.split()) > 1 and not (os.path.exists(what) or what.lower().endswith((".epl", ".yaml", ".yml")))
    app, beside = _declared(manifest) if manifest else (App(), {})
    if not is_text and what.lower().endswith((".yaml", ".yml")):
        app, statements = _declared(Path(what))
        if not statements:
            raise Failure(f"{what} has no queries")
    else:
        try:
            statements = named_statements(what if is_text else read_text(Path(what)))
        except QueryError as error:
            raise Failure(str(error) if is_text else f"{what}: {error}") from None
    everything = beside | statements
    for setting, pairs in (("key", keys), ("time", times)):
        for pair in pairs:
            _set(app, setting, pair, everything)
    for name, each in everything.items():
        app.queries[name] = replace(app.queries.get(name, _BLANK), since=[0] * len(each.sources))
    try:
        plan = plan_statements("", app, everything)
    except StatementError as error:
        raise Failure(f"query {error.query}: {error}") from None
    return [explained(plan, app, name) for name in statements]


def _declared(file: Path) -> tuple[App, dict[str, Statement]]:
    manifest, statements = read_manifest(file), {}
    for name, epl in manifest.queries.items():
        try:
            statements[name] = parse(epl)
        except QueryError as error:
            raise Failure(f"{file}: query {name}: {error}") from None
    queries = {name: replace(_BLANK, gauges=gauges) for name, gauges in manifest.gauges.items()}
    return App(dict(manifest.streams), queries, manifest.scoring.applied_to(Scoring())), statements


def _set(app: App, setting: str, pair: str, statements: dict[str, Statement]) -> None:
    stream, _, field = map(str.strip, pair.partition("="))
    if not field:
        raise Failure(f"--stream-{setting} takes STREAM=FIELD, such as Orders=id, and not '{pair}'")
    if not any(source.stream == stream for source in streams_read(tuple(statements.values()))):
        raise Failure(f"--stream-{setting} {pair}: no statement reads the stream '{stream}'")
    app.streams[stream] = msgspec.structs.replace(app.stream(stream), **{setting: field})


def print_explanations(explanations: list[Explanation], *, as_json: bool) -> None:
    if as_json:
        print("\n".join(msgspec.json.encode(each).decode() for each in explanations))
    else:
        print("\n\n".join("\n".join(_lines(each)) for each in explanations))


def _lines(explanation: Explanation) -> Iterator[str]:
    yield f"{explanation.query}, on {'event time' if explanation.time == 'event' else 'the time of arrival'}"
    for each in explanation.reads:
        about = [f"inserted by {listed(each.inserted_by)}"] if each.inserted_by else []
        about += [f"keyed by {each.key}"] if each.key else []
        yield f"  Reads {each.stream}, {' and '.join(about) or 'which has no key'}"
    for number, stage in enumerate(explanation.stages, 1):
        yield f"  Stage {number}, on {'all partitions' if stage.spread else 'one partition'}"
        for step in stage.steps:
            yield f"    {'Shuffle: ' * step.shuffle}{step.does}"
            if step.keeps:
                yield f"      State: {step.keeps}"
    yield from (f"  Note: {note}" for note in explanation.notes)
