"""The catalog as one partition has it, which moves on at the partition's barriers."""

from processors.partition.checkpoint import Checkpoint
from processors.partition.engine import Engine
from processors.partition.supervision import Oversight
from processors.queries.planner import Plan, StatementError, plan_app
from processors.state.store import State
from schemas.catalog import App, Catalog, History
from schemas.errors import Refusal


def _stored_plan(name: str, app: App) -> Plan:
    try:
        return plan_app(name, app)
    except StatementError as error:  # as when a function is installed on the gateway only
        raise Refusal(f"this worker cannot run query '{error.query}' of app '{name}': {error}") from None


class Follower:
    """Keeps the engine on the plans of its catalog."""

    def __init__(
        self, number: int, checkpoint: Checkpoint, state: State, history: History, oversight: Oversight | None = None
    ) -> None:
        self._checkpoint = checkpoint
        self._history = history
        self.catalog = history.at(checkpoint.catalog_version)
        if self.catalog.version != checkpoint.catalog_version:
            raise ValueError(f"the state is of catalog version {checkpoint.catalog_version}, which is missing")
        plans = {name: _stored_plan(name, app) for name, app in self.catalog.apps.items()}
        self.engine = Engine(number, checkpoint.partitions, checkpoint.engine, state, plans, oversight)
        self._successor: tuple[Catalog, Plan] | None = None
        if checkpoint.changing:
            self._expect(checkpoint.changing)

    def is_decided(self, proposal: str) -> bool:
        return proposal in self._history.outcomes

    def pass_barrier(self, proposal: str) -> bool:
        """Work towards the change of a decided proposal. Says whether the partition may go on."""
        change = self._history.outcomes[proposal]
        if change and change.app is not None and change.cut and change.expected >= self.catalog.version:
            catalog, plan = self._successor or self._expect(proposal)
            if not self.engine.change(change.app, plan):
                return False
            self.catalog, self._successor = catalog, None
            self._checkpoint.catalog_version, self._checkpoint.changing = catalog.version, None
        return True

    def _expect(self, proposal: str) -> tuple[Catalog, Plan]:
        change = self._history.outcomes.get(proposal)
        if not (change and change.app is not None and change.cut):
            raise ValueError(f"the state is in the middle of catalog change {proposal}, which is missing")
        catalog = self._history.at(change.expected + 1, self.catalog)
        plan = _stored_plan(change.app, catalog.app(change.app))
        self.engine.expect(change.app, plan, change.cut)
        self._checkpoint.changing, self._successor = proposal, (catalog, plan)
        return self._successor
