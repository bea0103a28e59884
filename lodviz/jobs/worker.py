"""The process that runs one job of `lodviz.jobs.queue`.

Its argument is the server's process id. The request comes on stdin; updates leave on stdout.
"""

import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from typing import Any

import psutil

from lodviz.inputs.refusals import wording


def main() -> None:
    if hasattr(os, "nice"):  # not on Windows
        os.nice(10)
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl+C ends the server, and then _exit_with ends us
    threading.Thread(target=_exit_with, args=(int(sys.argv[1]),), daemon=True).start()
    channel = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # the job's prints go to stderr, so they cannot damage the pickles

    def send(kind: str, content: Any) -> None:
        try:
            channel.write(pickle.dumps((kind, content)))
            channel.flush()
        except OSError:  # the server has ended
            os._exit(1)

    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        for update in function(**arguments):
            send("update", update)
    except Exception as error:
        send("failed", wording(error))
    else:
        send("done", "")


def _exit_with(server_id: int) -> None:
    # Not by waiting for the end of stdin: on Windows, a pending read of it makes `import numpy` hang.
    with suppress(psutil.NoSuchProcess):
        server = psutil.Process(server_id)
        while server.is_running() and server.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.5)
    os._exit(1)


if __name__ == "__main__":
    main()
