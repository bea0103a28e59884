"""Heavy jobs, run one at a time for the whole server, each in a low-priority process of its own.

A job is a generator function that can be imported by name. Its arguments and what it yields are pickled.
A process keeps the job from holding the server's GIL, makes cancelling instant, and gives its memory back.
"""

import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, Literal

from lodviz.inputs import limits

State = Literal["waiting", "running", "done", "cancelled", "failed"]
_log = logging.getLogger(__name__)


class Job:
    """One run of a generator function. `updates` holds what it has yielded so far."""

    def __init__(self, function: Callable[..., Iterator[Any]], arguments: dict[str, Any]) -> None:
        self.arguments = arguments
        self.request = pickle.dumps((function, arguments))
        self.state: State = "waiting"
        self.updates: list[Any] = []
        self.problem = ""  # why it failed or was stopped, for the visitor
        self.ended = threading.Event()
        self.touch()

    @property
    def active(self) -> bool:
        return self.state in ("waiting", "running")

    def end(self, state: State, problem: str) -> None:
        if self.active:
            self.problem, self.state, self.request = problem, state, b""
            self.ended.set()

    def touch(self) -> None:
        """Say that its visitor is still here. A job whose visitor has gone is dropped."""
        self.last_watched = time.monotonic()


class Queue:
    """Runs jobs in the order they came. It forgets each as it ends, so only its visitor keeps the results."""

    # A job is dropped after `patience` seconds without its visitor. That is longer than a reload takes.
    def __init__(self, patience: float = 30, time_limit: float = limits.JOB_SECONDS) -> None:
        self._patience, self._time_limit = patience, time_limit
        self._jobs: deque[Job] = deque()  # the running job stays at the head until its process has ended
        self._lock = threading.Lock()

    def submit(self, function: Callable[..., Iterator[Any]], /, **arguments: Any) -> Job:
        job = Job(function, arguments)
        with self._lock:
            limits.check("jobs waiting", len(self._jobs) + 1, limits.WAITING_JOBS, "Try again in a minute.")
            self._jobs.append(job)
            if len(self._jobs) == 1:
                try:
                    threading.Thread(target=self._work, name="lodviz-jobs", daemon=True).start()
                except RuntimeError as error:  # the system allows no more threads
                    self._jobs.clear()  # so that the next job tries again
                    job.end("failed", _could_not_start(error))
        return job

    def ahead_of(self, job: Job) -> int:
        """How many jobs must end before this one starts."""
        with self._lock:
            active = [each for each in self._jobs if each.active]
        return active.index(job) if job in active else 0

    def cancel(self, job: Job, reason: str = "") -> None:
        """Stop a job, keeping its updates so far. Harmless once it has ended."""
        self._end(job, "cancelled", reason)

    def _end(self, job: Job, state: State, problem: str = "") -> None:
        with self._lock:
            if job.state == "waiting" and job is not self._jobs[0]:
                self._jobs.remove(job)
            job.end(state, problem)

    def _work(self) -> None:
        while True:
            job = self._jobs[0]
            try:
                self._run(job)
            except (OSError, RuntimeError) as error:  # no process, or no thread to listen to it
                self._end(job, "failed", _could_not_start(error))
            with self._lock:
                self._jobs.popleft()
                if not self._jobs:
                    return

    def _run(self, job: Job) -> None:
        self._drop_if_abandoned(job)
        with self._lock:
            if not job.active:
                return
            job.state, request = "running", job.request
        deadline = time.monotonic() + self._time_limit
        # Not multiprocessing: its child runs __main__ again, and under Streamlit that is a page's script.
        worker = subprocess.Popen(
            # The worker is told our id, because in a Windows venv its parent is a launcher.
            [sys.executable, "-P", "-m", "lodviz.jobs.worker", str(os.getpid())],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        )
        listener = threading.Thread(target=self._listen, args=(job, worker, request), daemon=True)
        with suppress(BrokenPipeError), worker:  # closes the pipes and collects the process
            try:
                listener.start()
                while job.active:
                    listener.join(timeout=0.1)
                    self._drop_if_abandoned(job)
                    if time.monotonic() > deadline:
                        self.cancel(job, f"The job was stopped at the limit of {self._time_limit:g} seconds.")
            finally:
                worker.kill()
            listener.join()

    def _listen(self, job: Job, worker: "subprocess.Popen[bytes]", request: bytes) -> None:
        assert worker.stdin and worker.stdout
        try:
            worker.stdin.write(request)
            worker.stdin.close()
            while (message := pickle.load(worker.stdout))[0] == "update":
                if job.active:
                    job.updates.append(message[1])
            self._end(job, *message)
        except Exception:  # a killed process leaves a broken pipe or half a pickle
            self._end(
                job, "failed", "The job's process ended before it finished. It may have run out of memory."
            )

    def _drop_if_abandoned(self, job: Job) -> None:
        if time.monotonic() - job.last_watched > self._patience:
            self.cancel(job, "The job was stopped because the app was closed.")


def _could_not_start(error: Exception) -> str:
    _log.error("A job could not be started", exc_info=error)
    return f"The job could not be started ({error}). Try again."


QUEUE = Queue()
