"""Every command's arguments. Each imports its module only when it runs, since Faust alone takes most of a second."""

from pathlib import Path
from typing import Annotated, Any

import typer

from schemas.limits import MAX_PARTITIONS, MAX_TIME_MS
from services.ports import LOOPBACK

commands = typer.Typer(
    help="Exactly-once event-stream processing on Kafka, with continuous EPL queries.",
    add_completion=False,
    pretty_exceptions_enable=False,
)


def flag(name: str, description: str, **rules: Any) -> Any:
    """An option that is also the environment variable HEADRACE_<NAME>."""
    return typer.Option(f"--{name}", envvar=f"HEADRACE_{name.upper().replace('-', '_')}", help=description, **rules)


DATA_DIR = Path("headrace-data")
GATEWAY_PORT = 7070
GATEWAY_URL = f"http://{LOOPBACK}:{GATEWAY_PORT}"
KAFKA_PORT = 9092
KAFKA = f"{LOOPBACK}:{KAFKA_PORT}"
PREFIX = "headrace"

DataDir = Annotated[Path, flag("data-dir", "Where state is kept.", file_okay=False)]
Host = Annotated[str, flag("host", "The address to listen on.")]
Port = Annotated[int, flag("port", "The HTTP port.", min=1, max=65535)]
Kafka = Annotated[str, flag("kafka", "Kafka's bootstrap servers, as host:port,host:port.")]
Prefix = Annotated[str, flag("prefix", "Starts the names of topics, groups and transactional ids.")]
Partitions = Annotated[
    int | None,
    flag("partitions", "For new topics (8 if unset). It cannot change later.", min=1, max=MAX_PARTITIONS),
]
Url = Annotated[str, flag("url", "The gateway.")]
Key = Annotated[str | None, typer.Option("--key", envvar=["HEADRACE_KEY", "HEADRACE_ADMIN_KEY"], help="An access key.")]
App = Annotated[str | None, flag("app", "The app, if not the key's own.")]
RetrySeconds = Annotated[int, flag("retry-seconds", "How long to retry while the gateway is away or busy.", min=0)]
EventFile = Annotated[str, typer.Argument(help="JSON lines, an array or an object; may be .gz; - is standard input.")]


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


@commands.command()
def gateway(
    kafka: Kafka = KAFKA,
    prefix: Prefix = PREFIX,
    partitions: Partitions = None,
    host: Host = LOOPBACK,
    port: Port = GATEWAY_PORT,
    linger_ms: Annotated[int, flag("linger-ms", "How long events wait to share a record.", min=0, max=1000)] = 5,
    worker_ports: Annotated[
        list[int] | None, flag("worker-port", "A local worker that /readyz asks; repeatable.", min=1, max=65535)
    ] = None,
) -> None:
    """Serve the HTTP API. Needs HEADRACE_ADMIN_KEY."""
    from services.commands.roles import cluster_at, run_gateway_role

    run_gateway_role(cluster_at(kafka, prefix), partitions, host, port, linger_ms, worker_ports or [])


@commands.command()
def worker(
    kafka: Kafka = KAFKA,
    prefix: Prefix = PREFIX,
    partitions: Partitions = None,
    data_dir: DataDir = DATA_DIR,
    host: Host = LOOPBACK,
    port: Port = 7071,
    commit_interval_ms: Annotated[int, flag("commit-interval-ms", "How often results are committed.", min=1)] = 100,
    session_timeout_ms: Annotated[
        int, flag("session-timeout-ms", "How long a silent worker keeps its partitions.", min=1)
    ] = 10_000,
) -> int:
    """Run the queries for a share of the partitions."""
    from services.commands.roles import cluster_at, run_worker_role

    cluster = cluster_at(kafka, prefix)
    return run_worker_role(cluster, partitions, data_dir, host, port, commit_interval_ms, session_timeout_ms)


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(help="YAML with `streams` and `queries`.")],
    dry_run: Annotated[bool, flag("dry-run", "Only say what would be done.")] = False,
    prune: Annotated[bool, flag("prune", "Delete streams and queries that the file lacks.")] = False,
    reset: Annotated[bool, flag("reset", "Allow changes that drop state.")] = False,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Make an app's streams and queries match a file."""
    from services.client import Client
    from services.commands.apply import apply_manifest
    from services.manifest import read_manifest

    manifest = read_manifest(file)
    client = Client(url, key, app, retry_seconds)
    for step in apply_manifest(client, manifest, dry_run=dry_run, prune=prune, reset=reset):
        print(step, flush=True)


@commands.command()
def send(
    stream: str,
    file: EventFile,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Send a file's events to a stream."""
    from services.client import Client
    from services.commands.send import send_file

    return send_file(Client(url, key, app, retry_seconds), stream, file)


@commands.command()
def tail(
    query: str,
    from_start: Annotated[bool, flag("from-start", "Begin with the oldest row that is kept.")] = False,
    url: Url = GATEWAY_URL,
    key: Key = None,
    app: App = None,
    retry_seconds: RetrySeconds = 10,
) -> None:
    """Print a query's results as they come, until Ctrl-C."""
    from services.client import Client
    from services.commands.tail import print_results

    print_results(Client(url, key, app, retry_seconds), query, from_start=from_start)


@commands.command()
def run(
    queries: Annotated[Path, typer.Argument(help="EPL statements, separated by semicolons.")],
    events: Annotated[str, typer.Argument(help='Lines of {"stream", "at", "event"}; may be .gz; - is standard input.')],
    start: Annotated[
        int | None, flag("from", "When the statements start (else at the first event).", min=0, max=MAX_TIME_MS)
    ] = None,
    until: Annotated[
        int | None, flag("until", "When the clock stops (else at the last event).", min=0, max=MAX_TIME_MS)
    ] = None,
) -> int:
    """Run queries over a file of events, on the file's own clock and without Kafka. Times are milliseconds."""
    from services.commands.run import run_files

    return run_files(queries, events, start, until)
