"""The arguments of `headrace import` and `export`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from services.arguments.common import GATEWAY_URL, Key, RetrySeconds, Url, commands, flag
from services.failure import Failure

if TYPE_CHECKING:
    from services.store_client import StoreClient

AppId = Annotated[int | None, flag("appid", "The app, by its number.")]
AppName = Annotated[str | None, flag("app", "The app, by its name.")]
Channel = Annotated[str | None, flag("channel", "The channel, if not the default one.")]


@commands.command("import")
def import_events(
    path: Annotated[str, flag("input", "An export's folder, or a file of JSON lines; - is standard input.")],
    app_id: AppId = None,
    app: AppName = None,
    channel: Channel = None,
    url: Url = GATEWAY_URL,
    key: Key = None,
    retry_seconds: RetrySeconds = 60,
) -> int:
    """Add events to an app's store. Running it again adds none twice."""
    from services.commands.importing import import_path
    from services.store_client import StoreClient

    client = StoreClient(url, key, None, retry_seconds)
    return import_path(client, _chosen_app(client, app_id, app), channel, path)


@commands.command("export")
def export_events(
    folder: Annotated[Path, flag("output", "A new folder.", file_okay=False)],
    app_id: AppId = None,
    app: AppName = None,
    channel: Channel = None,
    form: Annotated[Literal["json", "parquet"], flag("format", "The form of the part file.")] = "json",
    url: Url = GATEWAY_URL,
    key: Key = None,
    retry_seconds: RetrySeconds = 60,
) -> None:
    """Write the events of an app's store to a folder."""
    from services.commands.exporting import export_channel
    from services.store_client import StoreClient

    client = StoreClient(url, key, None, retry_seconds)
    export_channel(client, _chosen_app(client, app_id, app), channel, folder, parquet=form == "parquet")


def _chosen_app(client: "StoreClient", app_id: int | None, name: str | None) -> str:
    """The number wins, as the name may just come from the environment."""
    if app_id is None:
        if name is None:
            raise Failure("choose the app with --appid or --app")
        return name
    for app in client.apps():
        if app.id == app_id:
            return app.name
    raise Failure(f"this key has no app with the id {app_id}")
