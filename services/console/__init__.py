"""Serves the console's files. They hold no data: the page calls the HTTP API with the user's key."""

from importlib.metadata import distribution
from pathlib import Path

from aiohttp import web

from ingest.contracts.operations import OPEN, describe

CONSOLE_PATH = "/ui"

_STATIC = Path(__file__).with_name("static")
_LIBRARIES = {
    "vue.js": ("trame-client", "trame_client/module/vue3-www/vue.global.js"),
    "chartjs.js": ("chartkick", "chartkick/django/static/chartkick/Chart.bundle.js"),
}
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types vue"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",  # a browser asks each time, so an upgrade never mixes two versions
}


def console_routes() -> list[web.RouteDef]:
    files = {file.name: file for file in _STATIC.iterdir()}
    files |= {name: Path(str(distribution(package).locate_file(path))) for name, (package, path) in _LIBRARIES.items()}
    index = files.pop("index.html")

    @describe("Get the console's page", {"text/html": str}, access=OPEN)
    async def page(_: web.Request) -> web.FileResponse:
        return web.FileResponse(index, headers=_HEADERS)

    @describe("Go to the console's page", None, status=None, bodiless={308: "See `Location`."}, access=OPEN)
    async def to_page(_: web.Request) -> web.Response:
        # Addresses are relative, here and in the page, so that a proxy may put the gateway under a path.
        return web.Response(status=308, headers={"Location": f"..{CONSOLE_PATH}"})

    @describe("Get one of the console's files", {"*/*": bytes}, access=OPEN)
    async def asset(request: web.Request) -> web.FileResponse:
        if request.match_info["file"] not in files:
            raise web.HTTPNotFound
        return web.FileResponse(files[request.match_info["file"]], headers=_HEADERS)

    return [web.get(CONSOLE_PATH, page), web.get(f"{CONSOLE_PATH}/", to_page), web.get(CONSOLE_PATH + "/{file}", asset)]
