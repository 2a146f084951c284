"""Batches as ordinary tasks on a Ray cluster, whose nodes have this release of schedref."""

import logging
import signal
import socket
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from typing import Any
from urllib.parse import urlsplit

from schedref.conformance.checking.workers.batches import Answer, Job, Lost, Pool, Worker
from schedref.conformance.errors import CannotJudge, InputError

CONNECT_SECONDS = 10.0
# Ray's wait does not always hear a signal, so it is done in pieces.
WAIT_SECONDS = 0.2

# In a Ray worker process: the job that it served last, with its target still open.
_current: list[Worker] = []


@contextmanager
def connected(address: str, size: int | None) -> Iterator[Callable[[Job], Pool]]:
    """Gives a way to open pools of `size` tasks at a time; by default, one for each CPU."""
    _check_reachable(address)
    try:
        import ray
    except ImportError as error:
        raise InputError('--cluster needs Ray here: pip install "schedref[ray]"') from error
    on_terminate = signal.getsignal(signal.SIGTERM)
    try:
        ray.init(address=address, logging_level=logging.ERROR, log_to_driver=False)
    except (OSError, RuntimeError, ValueError) as error:
        raise CannotJudge(f"cannot join the Ray cluster at {address}: {error}") from error
    try:
        # Ray puts in a handler of its own, which would end us without a report.
        signal.signal(signal.SIGTERM, on_terminate)
        tasks = size or max(1, int(ray.cluster_resources().get("CPU", 0)))
        yield lambda job: _Tasks(ray, job, tasks)
    finally:
        ray.shutdown()


def _check_reachable(address: str) -> None:
    """Ray itself would keep trying a wrong address for many minutes."""
    if address == "auto":
        return
    try:
        parts = urlsplit(address if "://" in address else f"//{address}")
        host, port = parts.hostname, parts.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise InputError(f"--cluster: expected HOST:PORT or auto, found {address!r}")
    try:
        socket.create_connection((host, port), CONNECT_SECONDS).close()
    except (OSError, UnicodeError) as error:
        raise CannotJudge(f"no Ray cluster answers at {address}: {error}") from error


def _run_batch(release: str, job: Job, indices: range) -> Answer:
    if not _current or _current[0].job != job:
        if (here := version("schedref")) != release:
            return [CannotJudge(f"a node has schedref {here}, and this is {release}")]
        while _current:
            _current.pop().close()
        _current.append(Worker(job))
    return _current[0].run(indices)


class _Tasks(Pool):
    def __init__(self, ray: Any, job: Job, size: int) -> None:
        self.size = size
        self._ray = ray
        self._job = job
        self._release = version("schedref")
        self._batches: dict[Any, range] = {}

        # Ray sends a task's globals by value, so the state must stay behind an import.
        def schedref_batch(release: str, job: Job, indices: range) -> Answer:
            return _run_batch(release, job, indices)

        self._task = ray.remote(num_cpus=1, max_retries=0)(schedref_batch)

    def submit(self, indices: range) -> None:
        self._batches[self._task.remote(self._release, self._job, indices)] = indices

    def collect(self) -> tuple[range, Answer | Lost]:
        ready: list[Any] = []
        while not ready:
            ready, _ = self._ray.wait(list(self._batches), timeout=WAIT_SECONDS)
        indices = self._batches.pop(ready[0])
        try:
            return indices, self._ray.get(ready[0])
        except self._ray.exceptions.RayError as error:
            return indices, Lost(str(error))

    def close(self) -> None:
        for task in self._batches:
            self._ray.cancel(task)
