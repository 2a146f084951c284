"""Batches as ordinary tasks on a Ray cluster, whose nodes have this release of schedref."""

import logging
import os
import signal
import socket
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from schedref.conformance.checking.batches import Worker
from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.running.workers import Lost, Pool

CONNECT_SECONDS = 10.0
# Ray's wait does not always hear a signal, so it is done in pieces.
WAIT_SECONDS = 0.2

# In a Ray worker process: the worker that it ran last, with its target still open.
_current: list[Worker] = []


@contextmanager
def connected(address: str, size: int | None) -> Iterator[Callable[[Worker], Pool]]:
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
        yield lambda worker: _Tasks(ray, worker, tasks)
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


def _run_batch(caller: tuple[str, str, list[str]], worker: Worker, indices: range) -> Any:
    release, folder, search_path = caller
    if _current != [worker]:
        if (here := version("schedref")) != release:
            return CannotJudge(f"a node has schedref {here}, and this is {release}")
        # On another machine the folder may not exist, which matters only to a relative path.
        with suppress(OSError):
            os.chdir(folder)
        sys.path.extend(entry for entry in search_path if entry not in sys.path)
        while _current:
            _current.pop().close()
        _current.append(worker)
    try:
        return _current[0].run(indices)
    except (CannotJudge, InputError) as error:
        return error


class _Tasks(Pool):
    def __init__(self, ray: Any, worker: Worker, size: int) -> None:
        self.size = size
        self._ray = ray
        self._numbers: dict[Any, int] = {}
        caller = version("schedref"), str(Path.cwd()), list(sys.path)

        # Ray sends a task's globals by value, so the state must stay behind an import.
        def schedref_batch(indices: range) -> Any:
            return _run_batch(caller, worker, indices)

        self._task = ray.remote(num_cpus=1, max_retries=0)(schedref_batch)

    def submit(self, number: int, task: range) -> None:
        self._numbers[self._task.remote(task)] = number

    def collect(self) -> tuple[int, Any]:
        ready: list[Any] = []
        while not ready:
            ready, _ = self._ray.wait(list(self._numbers), timeout=WAIT_SECONDS)
        number = self._numbers.pop(ready[0])
        try:
            return number, self._ray.get(ready[0])
        except self._ray.exceptions.RayError as error:
            return number, Lost(str(error))

    def close(self) -> None:
        for task in self._numbers:
            self._ray.cancel(task)
