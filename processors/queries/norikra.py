"""What Norikra's ports need of the engine. This module is a `schemas.protocols.NorikraPlanner`."""

from collections.abc import Mapping

from msgspec.structs import replace

from processors.queries.norikra_dialect import written_name
from processors.queries.norikra_names import mentions
from processors.queries.parser import parse
from processors.queries.revisions import new_query, put_stream, with_queries
from processors.queries.syntax import streams_read
from schemas.catalog import App
from schemas.errors import QueryError
from schemas.norikra import Need, Survey, field_name, stream_name
from schemas.protocols import Translation
from schemas.scoring import patched

__all__ = ["put_queries", "put_stream", "survey", "written_streams"]

_TOO_COMPLEX = "the statement is too complex"


def survey(epl: str, loopback: str | None) -> Survey:
    statement = parse(epl)
    try:
        found = mentions(statement)
    except RecursionError:
        raise QueryError(_TOO_COMPLEX) from None
    needs = [
        Need(tuple(source.stream for source in each.sources), field_name(each.path), each.nullable) for each in found
    ]
    names, insert = [written_name(item) for item in statement.items], statement.insert
    return Survey(
        targets=sorted({source.stream for source in streams_read(statement)}),
        needs=list(dict.fromkeys(needs)),
        writes=insert.stream if insert else loopback,
        columns=list(insert.columns if insert and insert.columns else filter(None, names)),
        wildcard=None in names,
    )


def put_queries(app: App, changes: Mapping[str, Translation | None], changed: str | None, at: int) -> App:
    entries = {name: each and replace(new_query(each[0], at), dialect=each[1]) for name, each in changes.items()}
    try:
        return with_queries(app, patched(app.queries, entries), changed, at)
    except RecursionError:
        raise QueryError(_TOO_COMPLEX) from None


def written_streams(app: App) -> set[str]:
    inserts = (parse(query.epl).insert for query in app.queries.values())
    loopbacks = (query.dialect.loopback for query in app.queries.values() if query.dialect)
    return set(map(stream_name, [*(insert.stream for insert in inserts if insert), *filter(None, loopbacks)]))
