"""`headrace gateway`, `worker` and `archiver`: one role in this process."""

import gc
import os
import re
import ssl
from collections.abc import Sequence
from pathlib import Path
from typing import NoReturn

from schemas.cluster import Cluster
from schemas.kafka_security import KafkaSecurity
from schemas.topics import Topics
from services.admin_key import ADMIN_KEY_SETTING
from services.failure import Failure
from services.norikra_ports import NorikraPorts
from services.ports import require_free

# Short enough that the longest app and query names still make a legal topic name.
_PREFIX = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def topics_named(prefix: str) -> Topics:
    if not _PREFIX.fullmatch(prefix):
        raise Failure(
            f"--prefix takes up to 64 letters, digits, '.', '_' and '-', led by a letter or digit: {prefix!r}"
        )
    return Topics(prefix)


def cluster_at(bootstrap: str, prefix: str, security: KafkaSecurity) -> Cluster:
    return Cluster(bootstrap, topics_named(prefix), security)


def run_gateway_role(
    cluster: Cluster,
    partitions: int | None,
    host: str,
    port: int,
    linger_ms: int,
    max_batch: int,
    max_key_rate: int,
    worker_ports: Sequence[int],
    tls: ssl.SSLContext | None,
    norikra: NorikraPorts,
) -> None:
    admin_key = os.environ.get(ADMIN_KEY_SETTING)
    if not admin_key:
        raise Failure(f"the gateway needs {ADMIN_KEY_SETTING}, set to a long random text")
    require_free(host, port, "the gateway")
    norikra.check(port)

    import uvloop

    from services.gateway import serve_gateway

    # Requests make many short-lived objects and few cycles, so the collector's default pace only costs time.
    gc.freeze()
    gc.set_threshold(10_000)
    uvloop.run(
        serve_gateway(
            cluster,
            partitions=partitions,
            host=host,
            port=port,
            admin_key=admin_key,
            norikra=norikra,
            worker_ports=worker_ports,
            linger_ms=linger_ms,
            max_batch=max_batch,
            max_key_rate=max_key_rate,
            tls=tls,
        )
    )


def run_worker_role(
    cluster: Cluster,
    partitions: int | None,
    data_dir: Path,
    host: str,
    port: int,
    advertised_host: str | None,
    commit_interval_ms: int,
    session_timeout_ms: int,
    standby_replicas: int,
    max_state_mib: int,
) -> NoReturn:
    require_free(host, port, "the worker")

    from services.worker import run_worker

    run_worker(
        cluster,
        partitions=partitions,
        data_dir=data_dir,
        host=host,
        port=port,
        advertised_host=advertised_host,
        commit_interval_ms=commit_interval_ms,
        session_timeout_ms=session_timeout_ms,
        standby_replicas=standby_replicas,
        max_state_mib=max_state_mib,
    )


def run_archiver_role(
    cluster: Cluster,
    partitions: int | None,
    archive: str,
    host: str,
    port: int,
    group_name: str | None,
    instance: str | None,
    session_timeout_ms: int,
) -> None:
    require_free(host, port, "the archiver")

    import uvloop

    from services.archive.archiver import Archiver
    from services.archive.group import Group
    from services.archive.service import serve_archiver
    from services.archive.store import check_address
    from services.kafka_admin import ensure_topics
    from services.kafka_rights import check_archiver_rights

    check_address(archive)
    ensure_topics(cluster, partitions)
    group_name = group_name or cluster.topics.archiver_group
    check_archiver_rights(cluster, group_name)
    group = Group(cluster, group_name, instance, session_timeout_ms)
    uvloop.run(serve_archiver(Archiver(cluster, group, archive), group, host, port))
