"""Runs Dynamo's selection service out of the network's reach, and tells when it is at rest."""

import ctypes
import fcntl
import http.client
import importlib
import json
import multiprocessing
import os
import signal
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib import metadata
from pathlib import Path
from typing import Any

from schedref.conformance.errors import CannotJudge
from schedref.conformance.wire.child import ending_with_us

OPT_IN = "SCHEDREF_DYNAMO_UNISOLATED"
CLONE_NEWUSER = 0x10000000
CLONE_NEWNET = 0x40000000
SIOCSIFFLAGS = 0x8914
IFF_UP = 0x1
STARTUP_SECONDS = 100.0
# The service hands a worker's endpoint back to callers, and never connects to it.
WORKER = {"endpoint": "http://127.0.0.1:1", "block_size": 16}
# Below the runner's timeout, so that a slow step ends the check and is never called a hang.
STEP_SECONDS = 8.0
ENTRY_POINT = "dynamo.select_service.main"
SETTINGS = {
    "DYN_USE_KV_EVENTS": "false",
    "DYN_LOGGING_JSONL": "1",
    "DYN_LOG": "error,dynamo_kv_router::scheduling::selector=info",
    # Every thread is read at every step.
    "TOKIO_WORKER_THREADS": "1",
}


def release_name() -> str:
    try:
        return f"Dynamo {metadata.version('ai-dynamo-runtime')}"
    except metadata.PackageNotFoundError:
        raise CannotJudge(
            "ai-dynamo-runtime is not installed; give --python an interpreter that has 1.6.1"
        ) from None


def isolate() -> None:
    """Moves this process, and so its children, into a network that has only loopback."""
    if cause := _enter_private_network():
        if os.environ.get(OPT_IN) == "1":
            return
        raise CannotJudge(
            "Dynamo's service listens on every interface, and no private network namespace could "
            f"be made for it ({cause}). Allow user namespaces, or run as root. Where the network "
            f"is closed already, as in `docker run --network none`, set {OPT_IN}=1"
        )
    try:
        with socket.socket() as handle:
            fcntl.ioctl(handle, SIOCSIFFLAGS, struct.pack("16sH22x", b"lo", IFF_UP))
    except OSError as error:
        raise CannotJudge(f"cannot bring up loopback in a private network: {error}") from error


def _enter_private_network() -> str:
    """Why it could not be done, or nothing."""
    if sys.platform != "linux":
        return "this is not Linux"
    unshare = ctypes.CDLL(None, use_errno=True).unshare
    if unshare(CLONE_NEWNET) == 0 or unshare(CLONE_NEWUSER | CLONE_NEWNET) == 0:
        return ""
    return os.strerror(ctypes.get_errno())


def load(**log_settings: str) -> Callable[[list[str]], object]:
    """The service's entry point. It is imported once, since that takes longer than a case."""
    # The user's own Dynamo settings would change what is judged.
    for name in [name for name in os.environ if name.startswith("DYN_")]:
        del os.environ[name]
    os.environ.update(SETTINGS | log_settings)
    try:
        main: Callable[[list[str]], object] = importlib.import_module(ENTRY_POINT).main
    except ImportError as error:
        raise CannotJudge(f"this Dynamo has no selection service, as 1.6.1 has: {error}") from error
    return main


@contextmanager
def one_step(close: Callable[[], None]) -> Iterator[float]:
    """Gives the step's deadline. A service that stops answering is closed, and not judged."""
    try:
        yield time.monotonic() + STEP_SECONDS
    except (OSError, http.client.HTTPException) as error:
        close()
        cause = f"no rest within {STEP_SECONDS:g} s" if isinstance(error, TimeoutError) else error
        raise CannotJudge(f"lost track of Dynamo's service: {cause}") from error


class Service:
    """One process with one policy file, or none. Call `isolate` first."""

    def __init__(
        self,
        main: Callable[[list[str]], object],
        policy: bytes | None,
        settings: Mapping[str, str] | None = None,
    ) -> None:
        self.policy = policy
        self._settings = settings or {}
        # Files without names leave nothing behind, however this process ends.
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._log_read = 0
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            self._port = probe.getsockname()[1]
        self._control = self.connection()
        self._process = multiprocessing.get_context("fork").Process(target=self._run, args=[main])
        self._process.start()
        try:
            self.wait_until(self._is_listening, time.monotonic() + STARTUP_SECONDS, pause_s=0.002)
        except BaseException:
            self.close()
            raise

    def connection(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self._port)

    def call(self, method: str, path: str, body: Any, deadline: float, **headers: str) -> Any:
        if self._control.sock is None:
            self._control.connect()
        self._control.sock.settimeout(max(0.001, deadline - time.monotonic()))
        send(self._control, method, path, body, **headers)
        status, answer = receive(self._control)
        if status >= 300:
            raise CannotJudge(f"Dynamo answered {method} {path} with {status}: {answer}")
        return answer

    def wait_until(self, holds: Callable[[], bool], deadline: float, pause_s: float = 1e-4) -> None:
        while not holds():
            if not self._process.is_alive():
                last_words = " ".join(self.new_lines()[-2:])[-400:]
                raise CannotJudge(f"Dynamo's service ended: {last_words}")
            if time.monotonic() > deadline:
                raise TimeoutError
            time.sleep(pause_s)

    def is_at_rest(self) -> bool:
        """Whether every thread slept from one look to the next.

        The service has no call that waits for its background work. A thread that is only starved
        of CPU counts as running, so this holds however slow the machine is.
        """
        try:
            first = self._threads()
            return all(state == b"S" for state, _ in first) and first == self._threads()
        except (FileNotFoundError, ProcessLookupError):
            return False

    def events(self) -> list[dict[str, Any]]:
        """What it has logged since the last call."""
        return [json.loads(line) for line in self.new_lines() if line.startswith("{")]

    def close(self) -> None:
        self._process.kill()
        self._process.join()
        self._control.close()
        self._log.close()

    def _run(self, main: Callable[[list[str]], object]) -> None:
        if end_with_parent := ending_with_us(signal.SIGKILL):
            end_with_parent()
        for descriptor in (1, 2):
            os.dup2(self._log.fileno(), descriptor)
        os.environ.update(self._settings)
        with tempfile.TemporaryFile() as file:
            if self.policy is not None:
                file.write(self.policy)
                file.flush()
                os.environ["DYN_ROUTER_POLICY_CONFIG"] = f"/proc/self/fd/{file.fileno()}"
            main(["--port", str(self._port), "--threads", "1"])

    def _is_listening(self) -> bool:
        try:
            self._control.connect()
        except ConnectionRefusedError:
            return False
        return True

    def _threads(self) -> list[tuple[bytes, bytes]]:
        """Each thread's state, and how often it has been switched out."""
        tasks = Path(f"/proc/{self._process.pid}/task").iterdir()
        reports = [(task / "status").read_bytes() for task in tasks]
        return [
            (report.partition(b"\nState:\t")[2][:1], report.partition(b"\nvoluntary_ctxt")[2])
            for report in reports
        ]

    def new_lines(self) -> list[str]:
        size = os.fstat(self._log.fileno()).st_size
        fresh = os.pread(self._log.fileno(), size - self._log_read, self._log_read)
        fresh = fresh[: fresh.rfind(b"\n") + 1]
        self._log_read += len(fresh)
        return fresh.decode(errors="replace").splitlines()


def send(
    connection: http.client.HTTPConnection, method: str, path: str, body: Any, **headers: str
) -> None:
    content = None if body is None else json.dumps(body).encode()
    connection.request(method, path, content, {"content-type": "application/json", **headers})


def receive(connection: http.client.HTTPConnection) -> tuple[int, Any]:
    response = connection.getresponse()
    content = response.read()
    is_json = response.getheader("content-type") == "application/json"
    return response.status, json.loads(content) if is_json else content.decode(errors="replace")
