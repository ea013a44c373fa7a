"""Takes archived events to their users' partitions, for the aggregates that began after them."""

import asyncio
from collections import defaultdict
from itertools import pairwise

from ingest.bodies import work_on
from ingest.catalog import CatalogView
from ingest.envelopes import EnvelopeWriter
from ingest.errors import HttpError
from ingest.routing import key_of
from ingest.store.owners import Owners
from schemas.backfill import Batch, Start
from schemas.catalog import App
from schemas.envelope import Archived, Backfill, Tick
from schemas.errors import Refusal
from schemas.events import read_event
from schemas.http.common import Rejection
from schemas.partitioner import partition_of
from schemas.reads import GetOutcomes


class Backfiller:
    def __init__(self, catalog: CatalogView, envelopes: EnvelopeWriter, owners: Owners, partitions: int) -> None:
        self._catalog = catalog
        self._envelopes = envelopes
        self._owners = owners
        self._partitions = partitions

    async def start(self, app: str, names: list[str]) -> Start:
        cuts = _cuts((await self._catalog.latest()).app(app))
        for name in names:
            if name not in cuts:
                raise Refusal(f"'{name}' is not an aggregate that keeps state; there are: {', '.join(cuts) or 'none'}")
        if not cuts:
            raise Refusal(f"app '{app}' has no aggregate that keeps state")
        # An idle partition's archive would never get to the cut.
        await self._envelopes.broadcast(Tick(), self._partitions)
        start = Start(app, {name: cuts[name] for name in names or cuts}, self._partitions)
        await self._catalog.store.note_backfill(start)
        return start

    async def take(self, name: str, batch: Batch) -> list[Rejection]:
        """Returns once the workers have counted the events, so a backfill never runs ahead of them."""
        app = (await self._catalog.latest()).app(name)
        for aggregate, _ in batch.aggregates.items() - _cuts(app).items():
            raise HttpError(409, f"aggregate '{aggregate}' has changed since the backfill began; start again")
        size = sum(len(line.event) for line in batch.events)
        shares, rejected = await work_on(size, lambda: backfill_shares(app, batch, self._partitions))
        # One record a partition, so that a failure leaves no gap behind what it has taken.
        await self._envelopes.send({number: Backfill(name, batch.aggregates, own) for number, own in shares.items()})
        await asyncio.gather(*(ask(GetOutcomes(name, [])) for ask in await self._owners.sources(list(shares))))
        return rejected


def backfill_shares(app: App, batch: Batch, partitions: int) -> tuple[dict[int, list[Archived]], list[Rejection]]:
    if any((one.at, one.number) >= (other.at, other.number) for one, other in pairwise(batch.events)):
        raise Refusal("the events must be in the order of `at` and `number`")
    shares, rejected = defaultdict(list), []
    for index, line in enumerate(batch.events):
        try:
            key = key_of(read_event(line.event), app.stream(line.stream).key or "")
        except Refusal as refusal:
            rejected.append(Rejection(index, str(refusal)))
        else:
            archived = Archived(line.at, line.number, line.stream, bytes(line.event))
            shares[partition_of(key, partitions)].append(archived)
    return shares, rejected


def _cuts(app: App) -> dict[str, int]:
    return {name: each.since for name, each in app.scoring.aggregates.items() if each.keeps_state}
