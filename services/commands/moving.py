"""`headrace catalog export`, `rebuild` and `move`."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from schemas.cluster import Cluster
from services.archive.store import open_store
from services.failure import Failure
from services.folders import exclusive_use
from services.kafka_reader import Reader
from services.local_kafka import LocalKafka
from services.moving.export import read_export, take_export, write_export
from services.moving.rebuilding import Summary, rebuilding
from services.moving.source import OldInstallation
from services.ports import free_port
from services.topic_admin import kafka_errors


@contextmanager
def reached(cluster: Cluster, data_dir: Path | None) -> Iterator[Cluster]:
    """With a folder of `headrace up`, its Kafka runs meanwhile, in place of the cluster's."""
    logging.basicConfig(level=logging.ERROR)  # on a new broker, the clients warn of retries that are normal
    if data_dir is None:
        with kafka_errors(cluster):
            yield cluster
    else:
        with exclusive_use(data_dir, "up"), LocalKafka(data_dir / "kafka", free_port()) as broker:
            local = Cluster(broker.bootstrap, cluster.topics)
            with kafka_errors(local):
                yield local


def export_catalog(cluster: Cluster, path: Path) -> None:
    write_export(export := take_export(cluster), path)
    print(f"Exported {len(export.changes)} changes to {path}")


def rebuild_installation(cluster: Cluster, partitions: int | None, path: Path, archive: str, quiet_until: int) -> int:
    export = read_export(path)
    partitions = partitions or export.partitions
    with rebuilding(cluster, partitions, export, open_store(archive), quiet_until=quiet_until) as summary:
        pass
    return _report(cluster, partitions, summary)


def move_installation(old_cluster: Cluster, cluster: Cluster, partitions: int | None, archive: str) -> int:
    if old_cluster == cluster:
        raise Failure("a move needs another place to go to: give --to-prefix, or --to-kafka")
    store = open_store(archive)
    with Reader(old_cluster) as reader:
        old = OldInstallation(old_cluster, reader, store)
        old.require_stopped()
        old.finish_archive()
        partitions = partitions or old.export.partitions
        with rebuilding(cluster, partitions, old.export, store, old=old.published()) as summary:
            old.require_stopped()
    return _report(cluster, partitions, summary)


def _report(cluster: Cluster, partitions: int, summary: Summary) -> int:
    """The exit code is 1 if anything was reported."""
    print(
        f"Rebuilt {summary.events} events on {partitions} partitions, up to time {summary.until}; "
        f"{summary.faults} faults were reported, and {summary.published} new records were published.\n"
        f"Start the roles with --prefix {cluster.topics.prefix} and the same archive."
    )
    return 1 if summary.faults else 0
