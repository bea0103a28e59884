"""A visitor's tab without the browser: it speaks Streamlit's own protocol over the websocket.

Thirty real browsers on the server's two cores would measure the browsers.
"""

import html
import re
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit

from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

_PROBLEM = re.compile(r'<div class="lodviz-problem"[^>]*>(.*)</div>', re.DOTALL)


class Tab:
    """Each action returns the seconds from sending it until the whole page has arrived."""

    def __init__(self, socket: ClientConnection) -> None:
        self._socket = socket
        self._page = self._page_hash = self._query = ""
        self.widgets: dict[str, Any] = {}  # those of the last run, by key
        self.received = b""  # all that the last action brought
        self.problems: list[str] = []  # every message shown so far
        self.timer = ""  # the fragment that the page asks to have rerun, while a job is going

    async def open(self, address: str) -> float:
        """Go to "/Page?query"."""
        parts = urlsplit(address)
        self._page, self._page_hash, self._query = parts.path.strip("/"), "", parts.query
        return await self._exchange(self._request())

    async def set(self, key: str, times: int = 1, **value: Any) -> float:
        """Change a widget: `string_value=`, `bool_value=`, `double_value=` or `trigger_value=`."""
        if key not in self.widgets:
            raise LookupError(f"{self._page} has no control {key}. Its messages: {self.problems}")
        request = self._request()
        request.rerun_script.widget_states.widgets.add(id=self.widgets[key].id, **value)
        for _ in range(times - 1):
            await self._socket.send(request.SerializeToString())
        return await self._exchange(request)

    async def poll(self) -> float:
        request = self._request()
        request.rerun_script.fragment_id, request.rerun_script.is_auto_rerun = self.timer, True
        return await self._exchange(request)

    def _request(self) -> BackMsg:
        request = BackMsg()
        request.rerun_script.page_name, request.rerun_script.query_string = self._page, self._query
        request.rerun_script.page_script_hash = self._page_hash
        return request

    async def _exchange(self, request: BackMsg) -> float:
        start, self.received = time.perf_counter(), b""
        await self._socket.send(request.SerializeToString())
        while True:
            raw = await self._socket.recv(decode=False)
            self.received += raw
            message = ForwardMsg.FromString(raw)
            match message.WhichOneof("type"):
                case "new_session" if not message.metadata.run.fragment_ids:
                    self.widgets, self.timer = {}, ""
                case "navigation":
                    self._page_hash = message.navigation.page_script_hash
                case "page_info_changed":
                    self._query = message.page_info_changed.query_string
                case "auto_rerun":
                    self.timer = message.auto_rerun.fragment_id
                case "delta" if kind := message.delta.new_element.WhichOneof("type"):
                    self._note(kind, getattr(message.delta.new_element, kind))
                case "script_finished" if message.script_finished != ForwardMsg.FINISHED_EARLY_FOR_RERUN:
                    return time.perf_counter() - start

    def _note(self, kind: str, element: Any) -> None:
        if kind == "exception":
            self.problems.append(f"Uncaught: {element.message}")
        elif kind == "html" and (problem := _PROBLEM.fullmatch(element.body)):
            self.problems.append(html.unescape(problem[1]))
        elif getattr(element, "id", "").startswith("$$ID-"):
            self.widgets[element.id.split("-", 2)[2]] = element


@asynccontextmanager
async def new_tab(url: str) -> AsyncIterator[Tab]:
    stream = f"{url.replace('http', 'ws', 1)}/_stcore/stream"
    async with connect(
        stream, subprotocols=[Subprotocol("streamlit")], proxy=None, max_size=None, open_timeout=60
    ) as socket:
        yield Tab(socket)
