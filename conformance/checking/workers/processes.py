"""Workers on this machine. Run as a module, this is one of them."""

import signal
import subprocess
import sys
from contextlib import closing, suppress
from multiprocessing.connection import Connection, Pipe, wait
from typing import cast

from schedref.conformance.checking.workers.batches import Answer, Job, Lost, Pool, Worker
from schedref.conformance.errors import CannotJudge
from schedref.conformance.wire.child import FAREWELL_SECONDS, ending_with_us


class Processes(Pool):
    def __init__(self, job: Job, size: int) -> None:
        self.size = size
        self._job = job
        self._processes: dict[Connection, subprocess.Popen[bytes]] = {}
        self._batches: dict[Connection, range] = {}

    def submit(self, indices: range) -> None:
        idle = next((each for each in self._processes if each not in self._batches), None)
        connection = idle or self._start()
        self._batches[connection] = indices
        # If the worker has gone, `collect` will say so.
        with suppress(OSError):
            connection.send((self._job, indices))

    def collect(self) -> tuple[range, Answer | Lost]:
        connection = cast(Connection, wait(list(self._batches))[0])
        indices = self._batches.pop(connection)
        try:
            return indices, connection.recv()
        except (EOFError, OSError):
            return indices, Lost(f"it ended with status {self._reap(connection)}")

    def close(self) -> None:
        for process in self._processes.values():
            process.terminate()
        for connection in list(self._processes):
            self._reap(connection)

    def _start(self) -> Connection:
        try:
            ours, theirs = Pipe()
            with theirs:
                # In a session of its own, it hears of Ctrl-C from us and not from the terminal.
                self._processes[ours] = subprocess.Popen(
                    [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                    stdin=subprocess.DEVNULL,
                    pass_fds=[theirs.fileno()],
                    start_new_session=True,
                    preexec_fn=ending_with_us(signal.SIGTERM),
                )
        except OSError as error:
            raise CannotJudge(f"cannot start a worker: {error.strerror}") from error
        return ours

    def _reap(self, connection: Connection) -> int:
        process = self._processes.pop(connection)
        connection.close()
        # It needs time to see its own target off.
        with suppress(subprocess.TimeoutExpired):
            process.wait(2 * FAREWELL_SECONDS)
        process.kill()
        return process.wait()


def _work(connection: Connection) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with suppress(KeyboardInterrupt, EOFError, ConnectionError):
        job, indices = connection.recv()
        with closing(Worker(job)) as worker:
            try:
                while True:
                    connection.send(worker.run(indices))
                    _, indices = connection.recv()
            finally:
                signal.signal(signal.SIGTERM, signal.SIG_IGN)


if __name__ == "__main__":
    _work(Connection(int(sys.argv[1])))
