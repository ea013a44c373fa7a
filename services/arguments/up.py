"""The arguments of `headrace up`."""

from typing import Annotated

from schemas.limits import MAX_PARTITIONS
from services.arguments.common import (
    DATA_DIR,
    GATEWAY_PORT,
    KAFKA_PORT,
    PREFIX,
    DataDir,
    Host,
    Partitions,
    Port,
    Prefix,
    commands,
    flag,
)
from services.ports import LOOPBACK


@commands.command()
def up(
    data_dir: DataDir = DATA_DIR,
    port: Port = GATEWAY_PORT,
    host: Host = LOOPBACK,
    kafka: Annotated[str | None, flag("kafka", "Use this cluster instead of starting Kafka.")] = None,
    kafka_port: Annotated[int, flag("kafka-port", "The local Kafka's port.", min=1, max=65535)] = KAFKA_PORT,
    workers: Annotated[int, flag("workers", "How many worker processes.", min=1, max=MAX_PARTITIONS)] = 1,
    partitions: Partitions = None,
    prefix: Prefix = PREFIX,
) -> None:
    """Run Kafka, the gateway and workers on this machine, until Ctrl-C."""
    from services.commands.up import Plan, run_stack

    run_stack(Plan(data_dir, host, port, kafka, kafka_port, workers, partitions, prefix))
