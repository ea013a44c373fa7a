"""Says what a change to an app's scoring entries keeps, and what starts afresh."""

from datetime import UTC, date, datetime, time, timedelta

from msgspec.structs import replace

from processors.scoring.checks import check_scoring
from processors.scoring.formulas import names_in, read_formula
from schemas.activity import as_text
from schemas.errors import Refusal, naming
from schemas.scoring import Aggregate, Model, Scoring, ScoringPatch


def revised(before: Scoring, patch: ScoringPatch, at: int) -> tuple[Scoring, list[str]]:
    """The entries after a change at time `at`, and the state that it would drop. Raises `Refusal`."""
    after = patch.applied_to(before)
    after = replace(after, models={name: _dated(name, model) for name, model in after.models.items()})
    check_scoring(after, before)
    losses = []
    aggregates, triggers, models = {}, {}, {}
    for name, aggregate in after.aggregates.items():
        old = before.aggregates.get(name)
        kept = old is not None and _meaning(old, before) == _meaning(aggregate, after)
        aggregates[name] = replace(aggregate, since=old.since if old and kept else at)
        if old and old.keeps_state and not kept:
            losses.append(f"aggregate '{name}' would start afresh")
    same_users = before.fields.user == after.fields.user
    for name, trigger in after.triggers.items():
        earlier = before.triggers.get(name)
        unchanged = earlier and replace(trigger, since=earlier.since) == earlier
        triggers[name] = earlier if earlier and unchanged and same_users else replace(trigger, since=at)
    for name, model in after.models.items():
        deployed = before.models.get(name)
        same = deployed and replace(model, version=deployed.version) == deployed
        models[name] = deployed if deployed and same else replace(model, version=at)
    return replace(after, aggregates=aggregates, triggers=triggers, models=models), losses


def _meaning(aggregate: Aggregate, scoring: Scoring) -> object:
    """All that decides what a profile keeps for it."""
    variables = [scoring.variables[aggregate.variable]] if aggregate.variable is not None else []
    if variables and (expression := variables[0].expression):
        variables += [scoring.variables[name] for name in sorted(names_in(read_formula(expression, scoring.variables)))]
    event_type = None if aggregate.event_type is None else as_text(aggregate.event_type)
    return (
        replace(aggregate, since=0, default=None, event_type=event_type, variable=None, dictionary=None),
        variables,
        None if aggregate.dictionary is None else scoring.dictionaries[aggregate.dictionary],
        replace(scoring.fields, client=""),
    )


def _dated(name: str, model: Model) -> Model:
    if not isinstance(model.end_date, str):
        return model
    with naming("model", name):
        return replace(model, end_date=_end_of(model.end_date))


def _end_of(text: str) -> int:
    """A date lasts to its end. Without a zone, it is UTC."""
    try:
        if len(text) <= len("2030-01-01"):
            moment = datetime.combine(date.fromisoformat(text), time()) + timedelta(days=1)
        else:
            moment = datetime.fromisoformat(text)
        return round(moment.replace(tzinfo=moment.tzinfo or UTC).timestamp() * 1000)
    except (ValueError, OverflowError):
        raise Refusal("end_date is milliseconds, or a date or time in ISO 8601 before the year 9999") from None
