"""Says how a planned statement runs."""

from itertools import groupby
from operator import attrgetter

from processors.queries.operators.routing import SendNode
from processors.queries.planner import Plan
from schemas.catalog import App
from schemas.explanation import Explanation, Input, Stage

_stage_of = attrgetter("stage")


def explained(plan: Plan, app: App, query: str) -> Explanation:
    statement = plan.statements[query]
    stages = []
    for _, group in groupby(sorted(plan.used[query], key=_stage_of), _stage_of):
        nodes = list(group)
        steps = dict.fromkeys(step for node in nodes for step in node.describe(statement.bound))
        spread = any(node.spread for node in nodes if isinstance(node, SendNode))
        stages.append(Stage(spread, sorted(steps, key=attrgetter("shuffle"))))
    stages[-1] = Stage(statement.spread and query not in plan.gauges, stages[-1].steps)
    inserts = {name: each.bound.insert.stream for name, each in plan.statements.items() if each.bound.insert}
    reads = [
        Input(stream, app.stream(stream).key, [name for name in inserts if inserts[name] == stream])
        for stream in statement.bound.reads
    ]
    return Explanation(query, "event" if query in plan.waiting else "arrival", reads, stages, statement.notes)
