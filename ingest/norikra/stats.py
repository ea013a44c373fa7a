"""Makes an app match the targets and queries of a Norikra stats file."""

from msgspec.structs import replace

from ingest.norikra.arguments import declared_name, declared_type, group_name, target_name, text
from ingest.norikra.subscriptions import Subscriptions, subscription_of
from ingest.norikra.targets import declared, target_of, with_target
from schemas.catalog import App
from schemas.errors import Refusal, WouldDropState, naming
from schemas.limits import MAX_TARGET_FIELDS
from schemas.norikra import Outcome, Stats, StatsQuery, StatsTarget, Target


def with_stats(
    subscriptions: Subscriptions, app: App, stats: Stats, *, prune: bool, reset: bool, at: int
) -> tuple[App, list[Outcome]]:
    """Also gives what was done about each entry."""
    outcomes = []
    for kind, names in (
        ("target", [each.name for each in stats.targets]),
        ("query", [each.name for each in stats.queries]),
    ):
        if len(set(names)) < len(names):
            raise Refusal(f"{kind} '{max(names, key=names.count)}' appears twice")
    for target in stats.targets:
        with naming("target", target.name):
            before = target_of(app, target_name(target.name))
            app = with_target(app, target.name, after := _target(before or Target(), target))
        outcomes.append(
            Outcome(f"target {target.name}", "unchanged" if before == after else "change" if before else "create")
        )

    wanted = {query.name: query for query in stats.queries}
    removals, actions = [], {}
    for each in list(app.norikra.subscriptions.values()):
        if (query := wanted.get(each.name)) is None:
            removals.append(Outcome(f"query {each.name}", "delete" if prune else None))
            app = subscriptions.deregistered(app, each.name, at) if prune else app
        elif (query.group, query.expression) == (each.group, each.expression):
            actions[each.name] = "unchanged" if query.suspended == each.suspended else "change"
        elif reset:
            actions[each.name] = "change"
            app = subscriptions.deregistered(app, each.name, at)
        else:
            raise WouldDropState(
                f"the change would drop the state and unfetched rows of query '{each.name}'. "
                "Repeat it with reset=true to allow that"
            )
    for query in stats.queries:
        with naming("query", query.name):
            app = _with_query(subscriptions, app, query, at)
        outcomes.append(Outcome(f"query {query.name}", actions.get(query.name, "create")))

    kept = {target.name for target in stats.targets}
    kept.update(
        name for each in app.norikra.subscriptions.values() for name in (*each.survey.targets, each.survey.writes or "")
    )
    for name in [name for name in app.norikra.targets if name not in kept]:
        removals.append(Outcome(f"target {name}", "delete" if prune else None))
        app = subscriptions.closed(app, name, at) if prune else app
    return subscriptions.settled(app, at), outcomes + removals


def _target(target: Target, entry: StatsTarget) -> Target:
    """Norikra converts values to a field's type wherever that came from, so each of the file's counts as declared."""
    fields = entry.fields or {}
    if len(fields) > MAX_TARGET_FIELDS:
        raise Refusal(f"a target may have at most {MAX_TARGET_FIELDS} fields")
    for optional in (False, True):
        types = {
            declared_name(name): declared_type(field.type, containers=True)
            for name, field in fields.items()
            if bool(field.optional) == optional and not name[:1].isdigit()
        }
        target = declared(target, types, defaults=not optional)
    return replace(target, auto_field=entry.auto_field is not False)


def _with_query(subscriptions: Subscriptions, app: App, query: StatsQuery, at: int) -> App:
    name = text(query.name, "Query name")
    if subscription_of(app, name) is None:
        app = subscriptions.registered(app, name, group_name(query.group), query.expression, at)
    return (subscriptions.suspended if query.suspended else subscriptions.resumed)(app, name, at)
