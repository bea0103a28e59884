"""Start the app on a free loopback port, for the benchmarks and the browser tests."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LODVIZ = (sys.executable, "-m", "lodviz")


class Server(NamedTuple):
    url: str  # with no slash at the end
    process: subprocess.Popen[bytes]
    log: Path


def chromium() -> str | None:
    return shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@contextmanager
def serving(command: Sequence[str] = LODVIZ, **environment: str) -> Iterator[Server]:
    """Run `command` from an empty folder, and give its address once it answers."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    flags = [f"--server.port={port}", "--server.address=127.0.0.1", "--server.headless=true"]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "server.log")).open("w") as output:
        variables = os.environ | {"PYTHONPATH": str(ROOT)} | environment
        process = subprocess.Popen(
            [*command, *flags], cwd=folder, env=variables, stdout=output, stderr=output
        )
        try:
            server = Server(f"http://127.0.0.1:{port}", process, log)
            _wait_for(server)
            yield server
        finally:
            process.terminate()
            process.wait(timeout=60)


def _wait_for(server: Server) -> None:
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    deadline = time.monotonic() + 120
    while server.process.poll() is None and time.monotonic() < deadline:
        try:
            with direct.open(f"{server.url}/_stcore/health", timeout=5):
                return
        except OSError:
            time.sleep(0.05)
    raise RuntimeError(f"The app did not start:\n{server.log.read_text()}")
