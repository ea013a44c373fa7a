"""Plans a statement's gauges. They gather on one partition, so one worker shows them, under one cap."""

import re

from processors.queries.binder import Bound
from processors.queries.operators.gauges import GaugeNode, TapNode
from processors.queries.placement import Flow, Site, identity
from processors.queries.statement_plan import StatementPlan
from schemas.errors import QueryError

# The gauge's own labels, those that Prometheus adds, and names that it does not allow.
_TAKEN = re.compile(r"app|query|column|job|instance|namespace|pod|le|quantile|(__|\d).*|")


def plan_gauges(site: Site, statement: StatementPlan) -> GaugeNode:
    entry, output, labels = site.entry, statement.inserted, _labels(statement.bound)
    if output.spread and not labels:
        raise QueryError("gauges need one latest row, and these come from all partitions: aggregate, or add group by")
    resumed = [ended.until for ended in entry.skipped[-1:]]  # groups changed meanwhile, and gave no row
    name = identity("gauges", site.app, site.query, entry.epl, entry.started, entry.since, resumed)
    tap = site.graph.add(TapNode(id=identity("tap", name), stage=output.stage, query=site.query, grouped=bool(labels)))
    rows = site.graph.to_home(Flow(tap.id, tap.stage, output.spread), {"query": site.query})
    node = GaugeNode(id=name, stage=rows.stage, input=rows.name, labels=labels, max_series=entry.gauges)
    return site.graph.add(node)


def _labels(bound: Bound) -> dict[str, str]:
    """The label for each column that is grouped by."""
    columns = {name: value for name, value in zip(bound.row.value, bound.row.args, strict=True) if name is not None}
    for value in bound.group:
        if value not in columns.values():
            raise value.mistake("gauges take their labels from the row, so select all that is grouped by")
    labels: dict[str, str] = {}
    for column, value in columns.items():
        if value in bound.group:
            label = re.sub(r"\W", "_", column, flags=re.ASCII)
            label = f"group_{label}" if _TAKEN.fullmatch(label) else label
            if label in labels.values():
                raise value.mistake(f"two columns would both be the label '{label}' of the gauges: rename one with as")
            labels[column] = label
    return labels
