"""Wires Norikra's ports into a gateway."""

import asyncio
import logging
from contextlib import AsyncExitStack

from ingest.gateway import Gateway
from ingest.norikra.editor import Editor
from ingest.norikra.guard import Guard
from ingest.norikra.journal import Journal
from ingest.norikra.json_api import json_routes
from ingest.norikra.ledger import Ledger
from ingest.norikra.methods import Server
from ingest.norikra.pools import Pools
from ingest.norikra.rpc import rpc_routes
from ingest.norikra.sending import Sender
from ingest.producer import AsyncProducer
from ingest.server import serving
from ingest.store.owners import Owners
from schemas.cluster import Cluster
from schemas.errors import Refusal
from schemas.norikra import HTTP_PORT, RPC_PORT
from services.kafka_admin import ensure_cursors_topic
from services.norikra_ports import NorikraPorts
from services.ports import reachable_address

_log = logging.getLogger(__name__)


async def serve_norikra(
    stack: AsyncExitStack,
    ports: NorikraPorts,
    gateway: Gateway,
    cluster: Cluster,
    partitions: int,
    producer: AsyncProducer,
    owners: Owners,
) -> None:
    """Serves until the stack is closed."""
    if ports.rpc == ports.http == 0:
        return
    await asyncio.to_thread(ensure_cursors_topic, cluster)
    await producer.connect(cluster.topics.cursors)
    ledger = await stack.enter_async_context(Ledger(cluster, producer))
    journal, rejected = Journal(), cluster.topics.rejected(ports.app)
    editor = Editor(ports.app, gateway.catalog, gateway.subscriptions, journal)
    sender = Sender(editor, journal, gateway.registry, gateway.intake, owners, producer, rejected, partitions)
    pools = Pools(ports.app, cluster.topics, partitions, gateway.results, ledger)
    server = Server(gateway.catalog, editor, sender, pools, journal)
    gateway.intake.watch(ports.app, editor.learn_from_native)
    stack.push_async_callback(editor.record_if_possible)
    for chore in (editor.keep_recording(), server.keep_printing()):
        stack.callback(asyncio.create_task(chore).cancel)

    guard, is_first = Guard(ports.host, ports.names), True
    for door, flag, named, usual, routes in (
        ("RPC", "--norikra-port", ports.rpc, RPC_PORT, rpc_routes),
        ("JSON API", "--norikra-http-port", ports.http, HTTP_PORT, json_routes),
    ):
        port = usual if named is None else named
        if port and (named or is_first):
            try:
                await stack.enter_async_context(serving(gateway, routes(server, guard), ports.host, port, None))
            except Refusal:
                if named:
                    raise
                # Both usual ports are left to whoever has the first, so that they never lead to two installations.
                is_first = False
                _log.warning("Norikra's port %d is taken, so it is not served here; %s names another", port, flag)
            else:
                journal.info(f"{door} for app {ports.app} listens on {reachable_address(ports.host, port)}")
