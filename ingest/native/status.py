"""The workers, partitions and queries of the whole installation, for the admin key."""

import asyncio
from collections import defaultdict

from aiohttp import web

from ingest.contracts.operations import ANY_APP, describe
from ingest.errors import json_reply
from ingest.gateway import GATEWAY
from schemas.catalog import Catalog
from schemas.status import Lag, Overview, PartitionStatus, QueryShare, QueryStatus, WorkerReport, WorkerStatus

routes = web.RouteTableDef()

Reports = dict[str, WorkerReport | None]  # by URL


@routes.get("/v1/status")
@describe("Show workers, partitions, lag and queries", Overview, access=ANY_APP)
async def get_status(request: web.Request) -> web.Response:
    gateway = request.app[GATEWAY]
    await gateway.keys.require_admin(request)
    catalog, owners = await gateway.catalog.latest(), gateway.owners
    members, behind = await owners.members(), await owners.records_behind()
    reports = dict(zip(members, await asyncio.gather(*map(owners.report, members)), strict=True))
    urls = {partition: url for url, partitions in members.items() for partition in partitions}
    return json_reply(
        Overview(
            [_worker(url, members[url], reports[url]) for url in sorted(members)],
            [_partition(number, urls.get(number), reports, records) for number, records in enumerate(behind)],
            _queries(catalog, reports),
        )
    )


def _worker(url: str, partitions: list[int], report: WorkerReport | None) -> WorkerStatus:
    if report is None:
        return WorkerStatus(url, "unreachable", partitions, [])
    standbys = sorted(report.partitions["standbys"] + report.partitions["warming"])
    return WorkerStatus(url, "ready" if report.ready else "not ready", partitions, standbys)


def _partition(number: int, url: str | None, reports: Reports, records_behind: int) -> PartitionStatus:
    report = reports[url] if url else None
    lag = (report and report.lags.get(number)) or Lag(records_behind)
    if report and number in report.partitions["partitions"]:
        return PartitionStatus(number, "serving", url, lag)
    is_restoring = report and number in report.partitions["restoring"]
    return PartitionStatus(number, "restoring" if is_restoring else "unserved", url, lag)


def _queries(catalog: Catalog, reports: Reports) -> list[QueryStatus]:
    shares: defaultdict[tuple[str, str], list[QueryShare]] = defaultdict(list)
    for report in filter(None, reports.values()):
        for usage in report.queries:
            shares[usage.app, usage.query].append(usage)
    return [
        QueryStatus(
            app,
            query,
            entry.suspension,
            sum(share.rows for share in shares[app, query]),
            sum(share.cpu_seconds for share in shares[app, query]),
            sum(share.state_bytes for share in shares[app, query]),
        )
        for app in sorted(catalog.apps)
        for query, entry in sorted(catalog.apps[app].queries.items())
    ]
