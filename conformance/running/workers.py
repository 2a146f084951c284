"""Runs tasks in other processes, and gives their results in order."""

import os
import signal
import traceback
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import Any, NoReturn, cast

from attrs import frozen

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.wire.child import FAREWELL_SECONDS, ending_with_us

# How many results, for each worker, may wait behind an unfinished task.
RESULTS_AHEAD = 8


@frozen
class Lost:
    """The worker went away without a result."""

    cause: str


class Pool(ABC):
    """Up to `size` numbered tasks in flight."""

    size: int

    @abstractmethod
    def submit(self, number: int, task: Any) -> None: ...

    @abstractmethod
    def collect(self) -> tuple[int, Any]:
        """Waits for any task to end, with a result, an error of ours or `Lost`."""

    @abstractmethod
    def close(self) -> None:
        """Abandons the tasks in flight."""


def in_order(
    pool: Pool, tasks: Iterable[Any], attempts: int = 1, if_lost: Any = None
) -> Generator[Any, None, None]:
    """The result of each task; then it closes the pool. `if_lost` stands for a lost result."""
    waiting, due = enumerate(tasks), 0
    running: dict[int, Any] = {}
    results: dict[int, Any] = {}
    losses: Counter[int] = Counter()
    with closing(pool):
        while True:
            is_ahead = len(results) >= RESULTS_AHEAD * pool.size
            if len(running) < pool.size and not is_ahead and (fresh := next(waiting, None)):
                running[fresh[0]] = fresh[1]
                pool.submit(*fresh)
            elif due in results:
                yield _unwrapped(results.pop(due), if_lost)
                due += 1
            elif not running:
                return
            else:
                number, result = pool.collect()
                losses[number] += isinstance(result, Lost)
                if isinstance(result, Lost) and losses[number] < attempts:
                    pool.submit(number, running[number])
                else:
                    results[number] = result
                    del running[number], losses[number]


def _unwrapped(result: Any, if_lost: Any) -> Any:
    if isinstance(result, Lost) and if_lost is None:
        raise CannotJudge(f"a worker was lost: {result.cause}; is there memory for so many?")
    if isinstance(result, (CannotJudge, InputError)):
        raise result
    return if_lost if isinstance(result, Lost) else result


class Processes(Pool):
    """Forks of this process, so only tasks and results are pickled, and never `work`.

    A worker calls `finish` as it ends. With `is_single_use`, each task gets a new one.
    """

    def __init__(
        self,
        work: Callable[[Any], Any],
        size: int,
        finish: Callable[[], None] | None = None,
        *,
        is_single_use: bool = False,
    ) -> None:
        self.size = size
        self._work = work
        self._finish = finish
        self._is_single_use = is_single_use
        self._processes: dict[Connection, int] = {}
        self._numbers: dict[Connection, int] = {}

    def submit(self, number: int, task: Any) -> None:
        idle = next((each for each in self._processes if each not in self._numbers), None)
        connection = idle or self._start()
        self._numbers[connection] = number
        # If the worker has gone, `collect` will say so.
        with suppress(OSError):
            connection.send(task)

    def collect(self) -> tuple[int, Any]:
        connection = cast(Connection, wait(list(self._numbers))[0])
        number = self._numbers.pop(connection)
        try:
            result = connection.recv()
        except (EOFError, OSError):
            return number, Lost(f"it ended with status {self._stop(connection)}")
        if self._is_single_use:
            self._stop(connection)
        return number, result

    def close(self) -> None:
        for connection in list(self._processes):
            self._stop(connection)

    def _stop(self, connection: Connection) -> int:
        process = self._processes.pop(connection)
        os.kill(process, signal.SIGTERM)
        # It needs time to see its own target off.
        with closing(connection), suppress(EOFError, OSError):
            while connection.poll(2 * FAREWELL_SECONDS):
                connection.recv_bytes()
        os.kill(process, signal.SIGKILL)
        return os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])

    def _start(self) -> Connection:
        try:
            ours, theirs = Pipe()
            if (process := os.fork()) == 0:
                self._serve(theirs, inherited=[ours, *self._processes])
        except OSError as error:
            raise CannotJudge(f"cannot start a worker: {error.strerror}") from error
        theirs.close()
        self._processes[ours] = process
        return ours

    def _serve(self, connection: Connection, inherited: list[Connection]) -> NoReturn:
        try:
            # In a session of its own, it hears of Ctrl-C from us and not from the terminal.
            os.setsid()
            handler = signal.default_int_handler if self._finish else signal.SIG_DFL
            signal.signal(signal.SIGTERM, handler)
            if end_with_us := ending_with_us(signal.SIGTERM):
                end_with_us()
            for other in inherited:
                other.close()
            with suppress(EOFError, ConnectionError):
                while True:
                    try:
                        connection.send(self._work(connection.recv()))
                    except (CannotJudge, InputError) as error:
                        connection.send(error)
        except Exception:
            traceback.print_exc()
        finally:
            with suppress(BaseException):
                signal.signal(signal.SIGTERM, signal.SIG_IGN)
                if self._finish:
                    self._finish()
            os._exit(1)
