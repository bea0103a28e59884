"""What the app adds to Streamlit's server: a route for actions on the picture, and a quick start.

An action does not go through a run of the page, which would take longer than the answer does.
lodviz.ui can be imported only once the server runs, because it registers its components there.
"""

import threading
import webbrowser
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

MOST_BYTES = 2**16  # of one action


class Posted(msgspec.Struct):
    connection: str  # a secret that only the tab knows
    stage: str
    action: dict[str, Any]


async def _act(request: Request) -> Response:
    if not 0 < int(request.headers.get("content-length", 0)) <= MOST_BYTES:
        return Response("It is too long.", 413)
    try:
        posted = msgspec.json.decode(await request.body(), type=Posted)
        msgspec.convert(posted.action.get("number"), int)
    except msgspec.DecodeError as error:
        return Response(f"This is not an action: {error}", 400)
    take_action = import_module("lodviz.ui.stage").take_action
    answer = await run_in_threadpool(take_action, posted.connection, posted.stage, posted.action)
    return JSONResponse(answer) if answer else Response("The server has no such stage now.", 409)


ROUTES = [Route("/{base_url_path:path}_lodviz/action", _act, methods=["POST"])]


@asynccontextmanager
async def started(option: Callable[[str], Any]) -> AsyncIterator[None]:
    """`option` reads Streamlit's configuration."""
    # The server is idle while the browser loads, so the first page's modules are imported meanwhile.
    threading.Thread(target=_import_first_page, daemon=True).start()
    if not option("server.headless"):  # Streamlit opens a browser only for an app with no routes of its own
        threading.Thread(target=webbrowser.open, args=[own_url(option)], daemon=True).start()
    yield


def own_url(option: Callable[[str], Any]) -> str:
    host = option("server.address")
    host = "localhost" if host in (None, "", "0.0.0.0", "::") else f"[{host}]" if ":" in host else host
    scheme = "https" if option("server.sslCertFile") else "http"
    return f"{scheme}://{host}:{option('server.port')}/{option('server.baseUrlPath').strip('/')}"


def _import_first_page() -> None:
    for name in ("lodviz.ui", "lodviz.ui.build", "lodviz.views.start"):
        import_module(name)
