"""The parts that front doors work with."""

import asyncio
from dataclasses import dataclass

from aiohttp import web

from ingest.bodies import Buffer
from ingest.catalog import CatalogView
from ingest.event_api.recorder import Recorder
from ingest.intake import Intake
from ingest.keys import Keys
from ingest.norikra.subscriptions import Subscriptions
from ingest.registry import Registry
from ingest.rejected.resends import Resends
from ingest.results.reader import ResultReader
from ingest.scoring.activity import Activity
from ingest.scoring.backfill import Backfiller
from ingest.scoring.bidder import Bidder
from ingest.store import EventStore
from ingest.store.owners import Owners
from schemas.protocols import Discoverer, PathCompiler, Planner
from schemas.topics import Topics


@dataclass(frozen=True)
class Gateway:
    topics: Topics
    catalog: CatalogView
    planner: Planner
    subscriptions: Subscriptions
    compile_path: PathCompiler
    discover: Discoverer
    keys: Keys
    buffer: Buffer
    intake: Intake
    store: EventStore
    owners: Owners
    registry: Registry
    recorder: Recorder
    max_batch: int  # events in one batch of the Event API
    results: ResultReader
    resends: Resends
    activity: Activity
    bidder: Bidder
    backfiller: Backfiller
    stopping: asyncio.Event


GATEWAY = web.AppKey("gateway", Gateway)
