"""Norikra's methods, with the arguments as a client sent them."""

import asyncio
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.norikra import targets
from ingest.norikra.arguments import declarations, declared_name, declared_type, group_name, target_name, text
from ingest.norikra.editor import Editor
from ingest.norikra.errors import ClientError
from ingest.norikra.fields import listed, observed, recorded
from ingest.norikra.journal import Journal
from ingest.norikra.pools import Output, Pools
from ingest.norikra.sending import Sender
from ingest.norikra.subscriptions import is_suspended, listener_of
from schemas.catalog import App, Query
from schemas.errors import Refusal, Unavailable
from schemas.limits import MAX_BATCH_EVENTS, MAX_EPL_CHARS
from schemas.norikra import Subscription

_PRINTING_PAUSE_S = 0.2
_SAMPLE_ROWS = 100

Rows = list[tuple[int, Any]]  # each with its time, in seconds


@dataclass(frozen=True)
class Server:
    catalog: CatalogView
    editor: Editor
    sender: Sender
    pools: Pools
    journal: Journal
    started: float = field(default_factory=time.time)

    async def keep_printing(self) -> None:
        """The rows of the group STDOUT(). They are claimed like any others, so only one gateway prints each."""
        while True:
            await asyncio.sleep(_PRINTING_PAUSE_S)
            with suppress(Unavailable, Refusal):
                app = self.catalog.store.history.current.app(self.editor.app)
                if queries := _running(app, lambda each: listener_of(each.group)[0] == "STDOUT"):
                    output = await self.pools.take(queries, lambda: True)
                    await asyncio.to_thread(_print, app, output)


class Call:
    """`size` is the request's, and `is_awaited` says whether its client is still there."""

    def __init__(self, server: Server, size: int, is_awaited: Callable[[], bool]) -> None:
        self._server = server
        self._editor = server.editor
        self._subscriptions = server.editor.subscriptions
        self._size = size
        self._is_awaited = is_awaited

    async def targets(self) -> list[dict[str, object]]:
        app = await self._editor.latest()
        names = targets.target_names(app)
        return [{"name": name, "auto_field": targets.existing_target(app, name).auto_field} for name in names]

    async def open(self, target: object, fields: object, auto_field: object) -> bool:
        name, types = target_name(target), declarations(fields)
        return await self._editor.edit(lambda app, _: targets.opened(app, name, types, auto_field=bool(auto_field)))

    async def close(self, target: object) -> bool:
        name = text(target, "Target name")
        return await self._editor.edit(lambda app, at: self._subscriptions.closed(app, name, at))

    async def modify(self, target: object, auto_field: object) -> bool:
        name = text(target, "Target name")
        await self._editor.edit(lambda app, _: targets.modified(app, name, auto_field=bool(auto_field)))
        return True

    async def fields(self, target: object) -> list[dict[str, object]]:
        name = text(target, "Target name")
        await self._editor.record()
        app = await self._editor.latest()
        found = targets.existing_target(app, name)
        # Only its rows can tell the types of what a query writes.
        if writers := _running(app, lambda each: each.survey.writes == name):
            samples = (await self._server.pools.see(writers, _SAMPLE_ROWS)).values()
            found = recorded(found, observed([msgspec.json.decode(row.json) for rows in samples for row in rows]))
        return listed(found)

    async def reserve(self, target: object, fieldname: object, kind: object) -> bool:
        name, key, wanted = text(target, "Target name"), declared_name(fieldname), declared_type(kind, containers=True)
        return await self._editor.edit(lambda app, _: targets.reserved(app, name, key, wanted))

    async def queries(self) -> list[dict[str, object]]:
        app = await self._editor.latest()
        return [
            {
                "name": each.name,
                "group": each.group,
                "expression": each.expression,
                "targets": each.survey.targets,
                "suspended": is_suspended(app, each),
            }
            for each in sorted(app.norikra.subscriptions.values(), key=lambda each: is_suspended(app, each))
        ]

    async def register(self, query_name: object, query_group: object, expression: object) -> bool:
        name, group = text(query_name, "Query name"), group_name(query_group)
        epl = text(expression, "Query expression", MAX_EPL_CHARS)
        return await self._editor.edit(lambda app, at: self._subscriptions.registered(app, name, group, epl, at))

    async def deregister(self, query_name: object) -> bool:
        return await self._change(self._subscriptions.deregistered, query_name)

    async def suspend(self, query_name: object) -> bool:
        return await self._change(self._subscriptions.suspended, query_name)

    async def resume(self, query_name: object) -> bool:
        return await self._change(self._subscriptions.resumed, query_name)

    async def send(self, target: object, events: object) -> bool:
        name = target_name(target)
        if not isinstance(events, list):
            raise ClientError("events must be an array of maps")
        if len(events) > MAX_BATCH_EVENTS:
            raise ClientError(f"a call may hold at most {MAX_BATCH_EVENTS} events")
        await self._server.sender.send(name, events, self._size)
        return True

    async def event(self, query_name: object) -> Rows:
        name = text(query_name, "Query name")
        return (await self._fetch(lambda each: each.name == name, remove=True)).get(name, [])

    async def see(self, query_name: object) -> Rows:
        name = text(query_name, "Query name")
        return (await self._fetch(lambda each: each.name == name, remove=False)).get(name, [])

    async def sweep(self, query_group: object = None) -> dict[str, Rows]:
        group = group_name(query_group)
        return await self._fetch(lambda each: each.group == group, remove=True)

    async def logs(self) -> list[tuple[str, str, str]]:
        return list(self._server.journal.lines)

    async def _change(self, change: Callable[[App, str, int], App], query_name: object) -> bool:
        name = text(query_name, "Query name")
        return await self._editor.edit(lambda app, at: change(app, name, at))

    async def _fetch(self, is_wanted: Callable[[Subscription], bool], *, remove: bool) -> dict[str, Rows]:
        app, pools = await self._editor.latest(), self._server.pools
        queries = _running(app, lambda each: is_wanted(each) and listener_of(each.group)[0] is None)
        if not queries:
            return {}
        await self._server.sender.catch_up()
        output = await (pools.take(queries, self._is_awaited) if remove else pools.see(queries))
        return await work_on(100 * sum(map(len, output.values())), lambda: _by_name(app, output))


def _running(app: App, is_wanted: Callable[[Subscription], bool]) -> dict[str, Query]:
    entries = app.norikra.subscriptions.items()
    return {entry: app.queries[entry] for entry, each in entries if entry in app.queries and is_wanted(each)}


def _by_name(app: App, output: Output) -> dict[str, Rows]:
    return {
        app.norikra.subscriptions[entry].name: [(row.at // 1000, msgspec.json.decode(row.json)) for row in rows]
        for entry, rows in output.items()
    }


def _print(app: App, output: Output) -> None:
    for entry, rows in output.items():
        name = " ".join(app.norikra.subscriptions[entry].name.splitlines()).encode()
        sys.stdout.buffer.writelines(b"%b\t%b\n" % (name, row.json) for row in rows)
    sys.stdout.buffer.flush()
