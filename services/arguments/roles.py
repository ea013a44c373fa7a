"""The arguments of `headrace gateway` and `worker`."""

from typing import Annotated

from schemas.catalog import DEFAULT_APP
from schemas.kafka_security import KafkaSecurity
from schemas.limits import EVENT_API_BATCH, MAX_KEY_RATE
from services.arguments.common import (
    DATA_DIR,
    GATEWAY_PORT,
    KAFKA,
    MAX_STATE_MIB,
    PREFIX,
    DataDir,
    Host,
    Kafka,
    LogAs,
    MaxBatch,
    MaxKeyRate,
    MaxStateMib,
    Partitions,
    Port,
    Prefix,
    TlsCert,
    TlsKey,
    commands,
    flag,
)
from services.arguments.kafka_security import with_kafka_security
from services.arguments.norikra import NorikraApp, NorikraHost, NorikraHttpPort, NorikraNames, NorikraPort
from services.logs import start_logging
from services.norikra_ports import NorikraPorts
from services.ports import LOOPBACK


@commands.command()
@with_kafka_security
def gateway(
    security: KafkaSecurity,
    kafka: Kafka = KAFKA,
    prefix: Prefix = PREFIX,
    partitions: Partitions = None,
    host: Host = LOOPBACK,
    port: Port = GATEWAY_PORT,
    linger_ms: Annotated[int, flag("linger-ms", "How long events wait to share a record.", min=0, max=1000)] = 5,
    max_batch: MaxBatch = EVENT_API_BATCH,
    max_key_rate: MaxKeyRate = MAX_KEY_RATE,
    worker_ports: Annotated[
        list[int] | None, flag("worker-port", "A local worker that /readyz asks; repeatable.", min=1, max=65535)
    ] = None,
    tls_cert: TlsCert = None,
    tls_key: TlsKey = None,
    norikra_port: NorikraPort = None,
    norikra_http_port: NorikraHttpPort = None,
    norikra_host: NorikraHost = LOOPBACK,
    norikra_app: NorikraApp = DEFAULT_APP,
    norikra_names: NorikraNames = None,
    log_format: LogAs = "text",
) -> None:
    """Serve the HTTP API. Needs HEADRACE_ADMIN_KEY."""
    from services.commands.roles import cluster_at, run_gateway_role
    from services.tls import server_context

    start_logging("gateway", log_format)
    cluster, tls = cluster_at(kafka, prefix, security), server_context(tls_cert, tls_key)
    norikra = NorikraPorts(norikra_host, norikra_port, norikra_http_port, norikra_app, norikra_names or [])
    run_gateway_role(
        cluster, partitions, host, port, linger_ms, max_batch, max_key_rate, worker_ports or [], tls, norikra
    )


@commands.command()
@with_kafka_security
def worker(
    security: KafkaSecurity,
    kafka: Kafka = KAFKA,
    prefix: Prefix = PREFIX,
    partitions: Partitions = None,
    data_dir: DataDir = DATA_DIR,
    host: Host = LOOPBACK,
    port: Port = 7071,
    advertised_host: Annotated[
        str | None, flag("advertised-host", "Where gateways reach it. Default: --host, or this machine's address.")
    ] = None,
    commit_interval_ms: Annotated[int, flag("commit-interval-ms", "How often results are committed.", min=1)] = 100,
    session_timeout_ms: Annotated[
        int, flag("session-timeout-ms", "How long a silent worker keeps its partitions.", min=1)
    ] = 10_000,
    standby_replicas: Annotated[
        int, flag("standby-replicas", "How many other workers keep a warm copy of each partition.", min=0)
    ] = 1,
    max_state_mib: MaxStateMib = MAX_STATE_MIB,
    log_format: LogAs = "text",
) -> None:
    """Run the queries for a share of the partitions."""
    from services.commands.roles import cluster_at, run_worker_role

    start_logging("worker", log_format)
    cluster = cluster_at(kafka, prefix, security)
    run_worker_role(
        cluster,
        partitions,
        data_dir,
        host,
        port,
        advertised_host,
        commit_interval_ms,
        session_timeout_ms,
        standby_replicas,
        max_state_mib,
    )
