"""The arguments of `headrace archiver` and `headrace archive`."""

from typing import Annotated

import typer

from schemas.kafka_security import KafkaSecurity
from schemas.limits import MAX_TIME_MS
from services.arguments.common import (
    DATA_DIR,
    GATEWAY_URL,
    KAFKA,
    PREFIX,
    Host,
    Kafka,
    Key,
    LogAs,
    Partitions,
    Port,
    Prefix,
    RetrySeconds,
    Url,
    commands,
    flag,
)
from services.arguments.kafka_security import with_kafka_security
from services.logs import start_logging
from services.ports import LOOPBACK

ARCHIVE = str(DATA_DIR / "archive")

Archive = Annotated[str, flag("archive", "The archive: a folder or an fsspec URL.")]
Backup = Annotated[str, typer.Argument(help="The backup: a folder or an fsspec URL.")]

archive_commands = typer.Typer(help="Back up, restore and replay the archive.")
commands.add_typer(archive_commands, name="archive")


@commands.command()
@with_kafka_security
def archiver(
    security: KafkaSecurity,
    archive: Archive = ARCHIVE,
    kafka: Kafka = KAFKA,
    prefix: Prefix = PREFIX,
    partitions: Partitions = None,
    host: Host = LOOPBACK,
    port: Port = 7072,
    group: Annotated[str | None, flag("group", "The consumer group (else PREFIX.archivers); one per archive.")] = None,
    instance: Annotated[
        str | None, flag("instance", "A name of its own in the group, under which a restart goes on at once.")
    ] = None,
    session_timeout_ms: Annotated[
        int, flag("session-timeout-ms", "How long a silent archiver keeps its partitions.", min=1)
    ] = 10_000,
    log_format: LogAs = "text",
) -> None:
    """Write every accepted event to the archive, for a share of the partitions."""
    from services.commands.roles import cluster_at, run_archiver_role

    start_logging("archiver", log_format)
    cluster = cluster_at(kafka, prefix, security)
    run_archiver_role(cluster, partitions, archive, host, port, group, instance, session_timeout_ms)


@archive_commands.command()
def backup(backup: Backup, archive: Archive = ARCHIVE) -> None:
    """Copy the archive to a new place, while it is in use."""
    from services.commands.archive import back_up

    back_up(archive, backup)


@archive_commands.command()
def restore(
    backup: Backup,
    archive: Archive = ARCHIVE,
    replace: Annotated[bool, flag("replace", "Overwrite an archive that is there.")] = False,
) -> None:
    """Make the archive a copy of a backup. Archivers then add what Kafka has received since."""
    from services.commands.archive import restore_backup

    restore_backup(backup, archive, replace=replace)


@archive_commands.command()
def replay(
    archive: Archive = ARCHIVE,
    app: Annotated[str | None, flag("app", "The app to read, if the archive has several.")] = None,
    into: Annotated[str | None, flag("into", "The app to send to, if not the same.")] = None,
    streams: Annotated[list[str] | None, flag("stream", "Only this stream; repeatable.")] = None,
    start: Annotated[int, flag("from", "The earliest time, in milliseconds.", min=0, max=MAX_TIME_MS)] = 0,
    until: Annotated[int, flag("until", "The latest time.", min=0, max=MAX_TIME_MS, show_default=False)] = MAX_TIME_MS,
    slack_ms: Annotated[
        int, flag("slack-ms", "How far streams may overtake each other, for the sake of larger batches.", min=0)
    ] = 0,
    resume: Annotated[str | None, flag("resume", "The ticket of an interrupted replay.")] = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Send an app's archived events to a gateway, in time order. They count as new events."""
    from services.archive.reading import select
    from services.client import Client
    from services.commands.archive import replay_events
    from services.commands.run import require_in_order

    require_in_order(start, until)
    selection = select(archive, app, streams or [])
    client = Client(url, key, into or selection.app, retry_seconds)
    return replay_events(client, selection, start, until, slack_ms, resume)
