"""A child process that cannot block us, flood us or outlive us."""

import ctypes
import os
import select
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import IO, cast

from schedref.conformance.errors import CannotJudge
from schedref.conformance.wire.server import LINE_BYTES_MAX

STDERR_BYTES_KEPT = 4096
CASE_LOG_BYTES_KEPT = 2**16
CHUNK_BYTES = 2**16
FAREWELL_SECONDS = 2.0
LOOK_SECONDS = 0.1
PR_SET_PDEATHSIG = 1


def ending_with_us(with_signal: signal.Signals) -> Callable[[], object] | None:
    """A `preexec_fn` by which Linux ends the child even if we are killed outright."""
    # The signal comes when the starting thread ends, which only for the main one means us.
    if sys.platform != "linux" or threading.current_thread() is not threading.main_thread():
        return None
    return partial(ctypes.CDLL(None).prctl, PR_SET_PDEATHSIG, int(with_signal))


class Child:
    def __init__(self, arguments: Sequence[str], environment: Mapping[str, str]) -> None:
        try:
            self._process = subprocess.Popen(
                arguments,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                env={**os.environ, **environment},
                start_new_session=True,
                preexec_fn=ending_with_us(signal.SIGKILL),
            )
        except OSError as error:
            raise CannotJudge(f"cannot start {arguments[0]}: {error.strerror}") from error
        pipes = (self._process.stdin, self._process.stdout, self._process.stderr)
        self._pipes = cast(tuple[IO[bytes], ...], pipes)
        self._stdin, self._stdout, self._stderr = (pipe.fileno() for pipe in self._pipes)
        for pipe in self._pipes:
            os.set_blocking(pipe.fileno(), False)
        self._poll = select.poll()
        self._poll.register(self._stdout, select.POLLIN)
        self._poll.register(self._stderr, select.POLLIN)
        self._unsent = b""
        self._received = bytearray()
        self._log = b""
        # The end of its standard error since somebody last emptied this.
        self.case_log = b""

    @property
    def log(self) -> str:
        """The end of its standard error."""
        return self._log.decode(errors="replace").strip()

    @property
    def last_words(self) -> str:
        """The end of its log on one line, without the indented lines of a stack trace."""
        lines = [line for line in self.log.splitlines() if line[:1].strip()]
        return " | ".join(lines[-2:])[-300:]

    def exchange(self, line: bytes, timeout_seconds: float) -> bytes:
        """Sends a line and returns the next. Raises TimeoutError, or EOFError if it has gone."""
        deadline = time.monotonic() + timeout_seconds
        self._unsent = line
        searched = 0
        while True:
            self._send()
            if (end := self._received.find(b"\n", searched)) >= 0:
                answer = bytes(self._received[:end])
                del self._received[: end + 1]
                if answer.strip():
                    return answer
                searched = 0
            else:
                searched = len(self._received)
                self._receive(deadline)
            if time.monotonic() > deadline and b"\n" not in self._received.lstrip():
                raise TimeoutError

    def _send(self) -> None:
        if self._unsent:
            # If the pipe is broken, reading will tell how the child ended.
            with suppress(BlockingIOError, BrokenPipeError):
                self._unsent = self._unsent[os.write(self._stdin, self._unsent) :]

    def _receive(self, deadline: float) -> None:
        if len(self._received) > LINE_BYTES_MAX:
            raise CannotJudge(f"it wrote a line of over {LINE_BYTES_MAX // 2**20} MiB")
        wait_seconds = 0.001 if self._unsent else min(LOOK_SECONDS, deadline - time.monotonic())
        ready = self._poll.poll(max(0, wait_seconds) * 1000)
        # A process that it started may keep the pipes open after it has gone.
        if not ready and self._process.poll() is not None and not self._poll.poll(0):
            raise EOFError
        for descriptor, _ in ready:
            if descriptor == self._stderr:
                if not self._read_log():
                    self._poll.unregister(self._stderr)
            elif chunk := os.read(self._stdout, CHUNK_BYTES):
                self._received += chunk
            else:
                raise EOFError

    def _read_log(self) -> bool:
        chunk = os.read(self._stderr, CHUNK_BYTES)
        self._log = (self._log + chunk)[-STDERR_BYTES_KEPT:]
        self.case_log = (self.case_log + chunk)[-CASE_LOG_BYTES_KEPT:]
        return bool(chunk)

    def stop(self, farewell_seconds: float = FAREWELL_SECONDS) -> int:
        """Ends its input, then its whole process group. Returns its exit status."""
        self._pipes[0].close()
        try:
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(farewell_seconds)
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
            status = self._process.wait()
        with suppress(BlockingIOError):
            self._read_log()
        for pipe in self._pipes:
            pipe.close()
        return status
