"""The network between a browser and the app, on loopback. It strips cookies on request, and can be cut."""

import re
import socket
import threading
from contextlib import suppress
from urllib.parse import urlsplit


class Relay:
    def __init__(self, target, strips_cookies=False):
        self.target, self._strips_cookies = target, strips_cookies
        self._listener, self._sockets, self._is_cut = socket.create_server(("127.0.0.1", 0)), [], False
        self.url = f"http://127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._sockets.append(self._listener)
        self._close_all()

    def cut(self):
        """The server sees its visitors leave. The browser notices nothing, as on a sleeping laptop."""
        self._is_cut = True
        for server in self._sockets[1::2]:
            with suppress(OSError):
                server.shutdown(socket.SHUT_RDWR)

    def mend(self):
        """The browser finds its connections dead, and may open new ones."""
        self._close_all()
        self._is_cut = False

    def _close_all(self):
        sockets, self._sockets = self._sockets, []
        for each in sockets:
            with suppress(OSError), each:
                each.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                if self._is_cut:
                    client.close()
                    continue
                server = socket.create_connection(("127.0.0.1", urlsplit(self.target).port))
                self._sockets += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._forward, args=ends, daemon=True).start()

    def _forward(self, source, sink):
        with suppress(OSError):
            while data := source.recv(2**16):
                if self._strips_cookies and data.startswith((b"GET ", b"HTTP/")):
                    data = re.sub(rb"(?i)\r\n(set-)?cookie:[^\r]*", b"", data)
                if not self._is_cut:
                    sink.sendall(data)
        if not self._is_cut:
            with suppress(OSError):
                sink.shutdown(socket.SHUT_RDWR)
