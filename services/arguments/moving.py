"""The arguments of `headrace catalog export`, `rebuild` and `move`."""

from contextlib import AbstractContextManager
from pathlib import Path
from typing import Annotated

import typer

from schemas.cluster import Cluster
from schemas.kafka_security import KafkaSecurity
from schemas.limits import MAX_PARTITIONS, MAX_TIME_MS
from services.arguments.common import DATA_DIR, KAFKA, PREFIX, Prefix, commands, flag
from services.arguments.kafka_security import with_kafka_security

Kafka = Annotated[str | None, flag("kafka", f"Kafka's bootstrap servers (else {KAFKA}, or that of --data-dir).")]
DataDir = Annotated[
    Path | None, flag("data-dir", "The folder of a stopped `headrace up`, whose Kafka it starts.", file_okay=False)
]
Archive = Annotated[str | None, flag("archive", "A folder or fsspec URL (else in the data folder).")]
Partitions = Annotated[int | None, flag("partitions", "The new count (else the old).", min=1, max=MAX_PARTITIONS)]

catalog_commands = typer.Typer(help="Back up the catalog.")
commands.add_typer(catalog_commands, name="catalog")


@catalog_commands.command()
@with_kafka_security
def export(
    security: KafkaSecurity,
    file: Annotated[Path, typer.Argument(help="Where to write it.", dir_okay=False)],
    kafka: Kafka = None,
    prefix: Prefix = PREFIX,
    data_dir: DataDir = None,
) -> None:
    """Write the apps, hashed keys, streams, queries and models to a file, with their history."""
    from services.commands.moving import export_catalog

    with _cluster(kafka, prefix, security, data_dir) as cluster:
        export_catalog(cluster, file)


@commands.command()
@with_kafka_security
def rebuild(
    security: KafkaSecurity,
    catalog: Annotated[
        Path, typer.Argument(help="A file from `headrace catalog export`.", exists=True, dir_okay=False)
    ],
    archive: Archive = None,
    kafka: Kafka = None,
    prefix: Prefix = PREFIX,
    data_dir: DataDir = None,
    partitions: Partitions = None,
    quiet_until: Annotated[
        int, flag("quiet-until", "Publish nothing of timers up to this time, in milliseconds.", min=0, max=MAX_TIME_MS)
    ] = 0,
) -> int:
    """Make an installation anew on an empty Kafka, from a catalog export and the archive."""
    from services.commands.moving import rebuild_installation

    with _cluster(kafka, prefix, security, data_dir) as cluster:
        return rebuild_installation(cluster, partitions, catalog, _archive(archive, data_dir), quiet_until)


@commands.command()
@with_kafka_security
def move(
    security: KafkaSecurity,
    to_prefix: Annotated[str | None, flag("to-prefix", "The new prefix (else the old).")] = None,
    to_kafka: Annotated[str | None, flag("to-kafka", "The new cluster (else the old).")] = None,
    partitions: Partitions = None,
    archive: Archive = None,
    kafka: Kafka = None,
    prefix: Prefix = PREFIX,
    data_dir: DataDir = None,
) -> int:
    """Move a stopped installation to another partition count, under a new prefix or on another cluster."""
    from services.commands.moving import move_installation
    from services.commands.roles import cluster_at

    with _cluster(kafka, prefix, security, data_dir) as old:
        new = cluster_at(to_kafka or old.bootstrap, to_prefix or prefix, security if to_kafka else old.security)
        return move_installation(old, new, partitions, _archive(archive, data_dir))


def _cluster(
    kafka: str | None, prefix: str, security: KafkaSecurity, data_dir: Path | None
) -> AbstractContextManager[Cluster]:
    from services.commands.moving import reached
    from services.commands.roles import cluster_at

    return reached(cluster_at(kafka or KAFKA, prefix, security), None if kafka else data_dir)


def _archive(archive: str | None, data_dir: Path | None) -> str:
    return archive or str((data_dir or DATA_DIR) / "archive")
