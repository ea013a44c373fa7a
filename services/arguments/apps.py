"""The arguments of `headrace app` and `accesskey`."""

from typing import TYPE_CHECKING, Annotated

import typer

from services.arguments.common import GATEWAY_URL, RetrySeconds, Url, commands, flag
from services.failure import Failure

if TYPE_CHECKING:
    from services.store_client import StoreClient

apps = typer.Typer(help="Manage apps, their channels and their data.")
keys = typer.Typer(help="Manage the access keys of the Event API.")
commands.add_typer(apps, name="app")
commands.add_typer(keys, name="accesskey")

# Not --key, which `accesskey new` has for the key to carry over.
AdminKey = Annotated[
    str | None, typer.Option("--admin-key", envvar=["HEADRACE_ADMIN_KEY", "HEADRACE_KEY"], help="The admin key.")
]
Force = Annotated[bool, typer.Option("--force", "-f", envvar="HEADRACE_FORCE", help="Do not ask.")]

_RETRY_SECONDS = 10


def _client(url: str, key: str | None, retry_seconds: int) -> "StoreClient":
    from services.store_client import StoreClient

    if not key:
        raise Failure("give the admin key with --admin-key or HEADRACE_ADMIN_KEY")
    return StoreClient(url, key, None, retry_seconds)


@apps.command("new")
def new_app(
    name: str,
    app_id: Annotated[int | None, flag("id", "Its number, if not the next free one.", min=1)] = None,
    description: Annotated[str, flag("description", "What it is for.")] = "",
    access_key: Annotated[str | None, flag("access-key", "A key to carry over, instead of a new one.")] = None,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Create an app with one key."""
    app = _client(url, admin_key, retry_seconds).create_app(name, app_id, description, access_key)
    print(f"Name: {app.name}\nID: {app.id}\nAccess Key: {app.key}")


@apps.command("list")
def list_apps(url: Url = GATEWAY_URL, admin_key: AdminKey = None, retry_seconds: RetrySeconds = _RETRY_SECONDS) -> None:
    """List the apps, with a row for each key."""
    list_keys(None, url, admin_key, retry_seconds)


@apps.command("show")
def show_app(
    name: str, url: Url = GATEWAY_URL, admin_key: AdminKey = None, retry_seconds: RetrySeconds = _RETRY_SECONDS
) -> None:
    """Show an app's description, channels, retention and keys."""
    from services.commands.apps import print_app, print_keys

    client = _client(url, admin_key, retry_seconds)
    app, all_keys = client.app(name), client.keys()
    print_app(app)
    print()
    print_keys([app], all_keys)


@apps.command("delete")
def delete_app(
    name: str,
    force: Force = False,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Delete an app with its keys, channels, events, streams and queries."""
    from services.commands.apps import confirm

    client = _client(url, admin_key, retry_seconds)
    confirm(f"app {client.app(name).name} with its keys, events, streams and queries", force=force)
    client.delete_app(name)
    print(f"Deleted app {name}")


@apps.command("data-delete")
def delete_data(
    name: str,
    channel: Annotated[str | None, flag("channel", "This channel, instead of the default one.")] = None,
    every: Annotated[bool, flag("all", "Every channel.")] = False,
    force: Force = False,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Delete an app's stored events. Its keys and channels stay."""
    from services.commands.apps import confirm

    if every and channel is not None:
        raise Failure("give --channel or --all, not both")
    client = _client(url, admin_key, retry_seconds)
    scope = "every channel" if every else "the default channel" if channel is None else f"channel {channel}"
    what = f"the events in {scope} of app {client.app(name).name}"
    confirm(what, force=force)
    client.delete_data(name, channel, every=every)
    print(f"Deleted {what}")


@apps.command("channel-new")
def new_channel(
    name: str,
    channel: str,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Create a channel: a separate event store within an app."""
    _client(url, admin_key, retry_seconds).create_channel(name, channel)
    print(f"Created channel {channel} of app {name}")


@apps.command("channel-delete")
def delete_channel(
    name: str,
    channel: str,
    force: Force = False,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Delete a channel with its events."""
    from services.commands.apps import confirm

    client = _client(url, admin_key, retry_seconds)
    what = f"channel {channel} of app {client.app(name).name}"
    confirm(f"{what} with its events", force=force)
    client.delete_channel(name, channel)
    print(f"Deleted {what}")


@apps.command("retention")
def set_retention(
    name: str,
    duration: Annotated[str | None, flag("duration", "How long events are kept, such as '30 days'.")] = None,
    compress: Annotated[bool, flag("compress-properties", "Merge each entity's $set and $unset events.")] = False,
    deduplicate: Annotated[bool, flag("remove-duplicates", "Of equal events, keep the latest.")] = False,
    off: Annotated[bool, flag("off", "Keep all events.")] = False,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Set how an app's event store cleans itself. This replaces any earlier setting."""
    from schemas.catalog import Retention
    from services.commands.apps import duration_ms, print_app

    retention = Retention(None if duration is None else duration_ms(duration), compress, deduplicate)
    if off != (retention == Retention()):
        raise Failure("give either --off, or any of --duration, --compress-properties and --remove-duplicates")
    print_app(_client(url, admin_key, retry_seconds).put_retention(name, retention))


@keys.command("new")
def new_key(
    app: str,
    events: Annotated[list[str] | None, typer.Argument(help="The only events that it may send.")] = None,
    key: Annotated[str | None, typer.Option("--key", help="A key to carry over, instead of a new one.")] = None,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Add a key to an app."""
    client = _client(url, admin_key, retry_seconds)
    print(f"Access Key: {client.create_key(client.app(app).name, events or [], key).key}")


@keys.command("list")
def list_keys(
    app: Annotated[str | None, typer.Argument(help="Only this app's.")] = None,
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """List keys by their first characters, which is all that is kept of them."""
    from services.commands.apps import print_keys

    client = _client(url, admin_key, retry_seconds)
    print_keys(client.apps() if app is None else [client.app(app)], client.keys())


@keys.command("delete")
def delete_key(
    key: Annotated[str, typer.Argument(help="The key, or what the list shows of it.")],
    url: Url = GATEWAY_URL,
    admin_key: AdminKey = None,
    retry_seconds: RetrySeconds = _RETRY_SECONDS,
) -> None:
    """Revoke a key."""
    _client(url, admin_key, retry_seconds).delete_key(key)
    print("Deleted the key")
