"""The command group, and the flags that several commands share."""

from pathlib import Path
from typing import Annotated, Any

import typer

from schemas.limits import MAX_BATCH_EVENTS, MAX_PARTITIONS, MAX_STATE_BYTES, MIB
from services.logs import LogFormat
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
MAX_STATE_MIB = MAX_STATE_BYTES // MIB

DataDir = Annotated[Path, flag("data-dir", "Where state is kept.", file_okay=False)]
Host = Annotated[str, flag("host", "The address to listen on.")]
Port = Annotated[int, flag("port", "The HTTP port.", min=1, max=65535)]
Kafka = Annotated[str, flag("kafka", "Kafka's bootstrap servers, as host:port,host:port.")]
Prefix = Annotated[str, flag("prefix", "Starts the names of topics, groups and transactional ids.")]
Partitions = Annotated[
    int | None,
    flag("partitions", "For new topics (8 if unset). Only `headrace move` changes it.", min=1, max=MAX_PARTITIONS),
]
MaxBatch = Annotated[int, flag("max-batch", "Events in one batch of the Event API.", min=1, max=MAX_BATCH_EVENTS)]
MaxKeyRate = Annotated[int, flag("max-key-rate", "Requests a second of one key, on one gateway.", min=1)]
MaxStateMib = Annotated[int, flag("max-state-mib", "The state of one query on one partition.", min=1)]
TlsCert = Annotated[
    Path | None, flag("tls-cert", "A PEM certificate chain: serve HTTPS only.", exists=True, dir_okay=False)
]
TlsKey = Annotated[
    Path | None, flag("tls-key", "Its private key, if that is in another file.", exists=True, dir_okay=False)
]
LogAs = Annotated[LogFormat, flag("log-format", "The log on stderr: text, or a JSON object on each line.")]
Url = Annotated[str, flag("url", "The gateway.")]
Key = Annotated[str | None, typer.Option("--key", envvar=["HEADRACE_KEY", "HEADRACE_ADMIN_KEY"], help="An access key.")]
App = Annotated[str | None, flag("app", "The app, if not the key's own.")]
RetrySeconds = Annotated[int, flag("retry-seconds", "How long to retry while the gateway is away or busy.", min=0)]
