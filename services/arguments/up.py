"""The arguments of `headrace up`."""

import os
from typing import Annotated

from schemas.catalog import DEFAULT_APP
from schemas.kafka_security import KafkaSecurity
from schemas.limits import EVENT_API_BATCH, MAX_KEY_RATE, MAX_PARTITIONS
from services.arguments.common import (
    DATA_DIR,
    GATEWAY_PORT,
    KAFKA_PORT,
    MAX_STATE_MIB,
    PREFIX,
    DataDir,
    Host,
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
from services.norikra_ports import NorikraPorts
from services.ports import LOOPBACK


@commands.command()
@with_kafka_security
def up(
    security: KafkaSecurity,
    data_dir: DataDir = DATA_DIR,
    port: Port = GATEWAY_PORT,
    host: Host = LOOPBACK,
    kafka: Annotated[str | None, flag("kafka", "Use this cluster instead of starting Kafka.")] = None,
    kafka_port: Annotated[int, flag("kafka-port", "The local Kafka's port.", min=1, max=65535)] = KAFKA_PORT,
    workers: Annotated[int, flag("workers", "How many worker processes.", min=1, max=MAX_PARTITIONS)] = 1,
    partitions: Partitions = None,
    prefix: Prefix = PREFIX,
    max_batch: MaxBatch = EVENT_API_BATCH,
    max_key_rate: MaxKeyRate = MAX_KEY_RATE,
    max_state_mib: MaxStateMib = MAX_STATE_MIB,
    archive: Annotated[str | None, flag("archive", "A folder or fsspec URL (else in the data folder).")] = None,
    no_archive: Annotated[bool, flag("no-archive", "Run no archiver.")] = False,
    archiver_port: Annotated[
        int | None, flag("archiver-port", "For the archiver's probes and metrics (else a free one).", min=1, max=65535)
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
    """Run Kafka, the gateway, workers and the archiver on this machine, until Ctrl-C."""
    from services.commands.up import Plan, run_stack

    os.environ["HEADRACE_LOG_FORMAT"] = log_format  # the roles inherit it
    address = None if no_archive else archive or str(data_dir / "archive")
    run_stack(
        Plan(
            data_dir,
            host,
            port,
            kafka,
            kafka_port,
            workers,
            partitions,
            prefix,
            max_batch,
            address,
            archiver_port,
            NorikraPorts(norikra_host, norikra_port, norikra_http_port, norikra_app, norikra_names or []),
            tls_cert,
            tls_key,
            security,
            max_state_mib,
            max_key_rate,
        )
    )
