"""The life of a registered query: it waits for its fields, runs, and may be suspended."""

import re
from collections.abc import Iterator, Mapping

from msgspec.structs import replace

from ingest.norikra.arguments import is_target_name
from ingest.norikra.errors import ClientError
from ingest.norikra.fields import Seen, activated, recorded
from ingest.norikra.targets import opened, target_of, with_target, without_target
from schemas.catalog import App
from schemas.errors import Refusal, WouldDropState
from schemas.norikra import Dialect, Need, Subscription, Target, entry_name, stream_name
from schemas.protocols import NorikraPlanner, Translation
from schemas.scoring import patched

_LISTENER = re.compile(r"(LOOPBACK|STDOUT)\((.*)\)", re.DOTALL)


def listener_of(group: str | None) -> tuple[str | None, str | None]:
    """The name and argument of the listener that takes a group's rows in place of its pool."""
    found = _LISTENER.fullmatch(group or "")
    return (found[1], found[2]) if found else (None, None)


def subscription_of(app: App, name: str) -> Subscription | None:
    found = app.norikra.subscriptions.get(entry_name(name))
    return found if found and found.name == name else None


def is_suspended(app: App, subscription: Subscription) -> bool:
    """Through these ports, or by a worker."""
    running = app.queries.get(entry_name(subscription.name))
    return subscription.suspended or bool(running and running.suspension)


def awaited_needs(app: App, name: str, target: Target) -> list[Need]:
    """The fields that queries wait for and that this target may yet show."""
    needs = (need for _, each in waiting(app) for need in each.survey.needs)
    return [need for need in needs if name in need.targets and need.field not in target.fields]


def waiting(app: App) -> Iterator[tuple[str, Subscription]]:
    for entry, each in app.norikra.subscriptions.items():
        if entry not in app.queries and not each.suspended:
            yield entry, each


def with_subscriptions(app: App, changes: Mapping[str, Subscription | None]) -> App:
    return replace(app, norikra=replace(app.norikra, subscriptions=patched(app.norikra.subscriptions, changes)))


class Subscriptions:
    """Each method is pure, and gives the app as it would be after a change at time `at`. `settled` comes last."""

    def __init__(self, planner: NorikraPlanner) -> None:
        self._planner = planner

    def registered(self, app: App, name: str, group: str | None, expression: str, at: int) -> App:
        """Mistakes are found now, even in a query that will wait."""
        entry, loopback = entry_name(name), _loopback(group)
        if entry in app.norikra.subscriptions or entry in app.queries:
            raise ClientError(f"query name '{name}' already exists")
        survey = self._planner.survey(expression, loopback)
        for target in (*survey.targets, *([] if survey.writes is None else [survey.writes])):
            if not is_target_name(target):
                raise ClientError(f"invalid target name '{target:.100}'")
            app = opened(app, target)
        app = with_subscriptions(app, {entry: (new := Subscription(name, group, expression, survey))})
        # Only a query that writes can close a loop, or change another's input.
        others = {key: _translation(app, each) for key, each in waiting(app) if each.survey.writes}
        trial = (app, others) if survey.writes else (App(app.streams), {})
        self._planner.put_queries(trial[0], {**trial[1], entry: _translation(app, new)}, entry, at)
        return app

    def deregistered(self, app: App, name: str, at: int) -> App:
        return self._stopped(app, {entry_name(name): None}, at) if subscription_of(app, name) else app

    def suspended(self, app: App, name: str, at: int) -> App:
        found = subscription_of(app, name)
        return self._stopped(app, {entry_name(name): replace(found, suspended=True)}, at) if found else app

    def resumed(self, app: App, name: str, at: int) -> App:
        found = subscription_of(app, name)
        if not (found and is_suspended(app, found)):
            return app
        return self.registered(self.deregistered(app, name, at), name, found.group, found.expression, at)

    def closed(self, app: App, target: str, at: int) -> App:
        if target_of(app, target) is None:
            return app
        entries = app.norikra.subscriptions.items()
        app = self._stopped(
            app, {key: None for key, each in entries if target in each.survey.targets and not each.suspended}, at
        )
        try:
            app = self._planner.put_stream(app, stream_name(target), None, reset=False, at=at)
        except WouldDropState:
            raise ClientError(f"target '{target}' is read by a query of the native API; delete that first") from None
        return without_target(app, stream_name(target))

    def settled(self, app: App, at: int) -> App:
        """Starts the queries that need wait no longer. One that cannot start is suspended, and the others go on."""
        starting: dict[str, Translation] = {}
        fed = self._planner.written_streams(app) if any(waiting(app)) else set()
        while ready := [(key, each) for key, each in waiting(app) if key not in starting and _ready(app, each, fed)]:
            for entry, each in ready:
                starting[entry] = _translation(app, each)
                if each.survey.writes:
                    fed.add(stream_name(each.survey.writes))
                    app = _feeding(app, each, each.survey.writes)
        try:
            return self._planner.put_queries(app, starting, None, at) if starting else app
        except Refusal:
            for entry, translation in starting.items():
                try:
                    app = self._planner.put_queries(app, {entry: translation}, entry, at)
                except Refusal as refusal:
                    failed = replace(app.norikra.subscriptions[entry], suspended=True, failure=str(refusal))
                    app = with_subscriptions(app, {entry: failed})
            return app

    def _stopped(self, app: App, changes: Mapping[str, Subscription | None], at: int) -> App:
        if running := [entry for entry in changes if entry in app.queries]:
            app = self._planner.put_queries(app, dict.fromkeys(running), None, at)
        return with_subscriptions(app, changes)


def _loopback(group: str | None) -> str | None:
    listener, argument = listener_of(group)
    return argument if listener == "LOOPBACK" else None


def _ready(app: App, subscription: Subscription, fed: set[str]) -> bool:
    """No gateway sees the events that a query writes, so nothing waits for those."""
    survey = subscription.survey
    unfed = {name: target_of(app, name) or Target() for name in survey.targets if stream_name(name) not in fed}
    return not any(target.lazy for target in unfed.values()) and all(
        any(name not in unfed or need.field in unfed[name].fields for name in need.targets) for need in survey.needs
    )


def _translation(app: App, subscription: Subscription) -> Translation:
    needs, known = subscription.survey.needs, {}
    for name in subscription.survey.targets:
        fields = (target_of(app, name) or Target()).fields
        known[name] = {need.field: fields[need.field].optional for need in needs if need.field in fields}
    return subscription.expression, Dialect(known, _loopback(subscription.group))


def _feeding(app: App, writer: Subscription, name: str) -> App:
    """The columns of a query that starts stand for the first event that it will write."""
    columns: Seen = {}
    if writer.survey.wildcard and len(writer.survey.targets) == 1:
        source = target_of(app, writer.survey.targets[0]) or Target()
        columns = {key: field.type for key, field in source.fields.items() if not field.optional}
    columns = dict.fromkeys(writer.survey.columns) | columns
    return with_target(app, name, recorded(activated(target_of(app, name) or Target(), columns), columns))
