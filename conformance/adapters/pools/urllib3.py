"""urllib3's `HTTPConnectionPool` with `block=True`. A slot is held until the body has been read."""

import io
from types import SimpleNamespace
from typing import Any

import urllib3

from schedref.pools import BlockingPool


class FakeConnection(urllib3.connection.HTTPConnection):
    def __init__(self, *, open_wire: Any, **options: Any) -> None:
        super().__init__(**options)
        self.open_wire = open_wire

    def _new_conn(self) -> Any:
        wire = self.open_wire()
        return SimpleNamespace(
            wire=wire,
            settimeout=lambda seconds: None,
            sendall=lambda data: wire.ping(),
            makefile=lambda mode: io.BytesIO(b"HTTP/1.1 200 OK\r\nContent-Length: 1\r\n\r\n."),
            close=wire.close,
        )

    @property
    def is_connected(self) -> bool:
        return self.sock is not None and not self.sock.wire.is_closed


class ConnectionPool(BlockingPool):
    name = f"urllib3 {urllib3.__version__}"
    timeout_error = urllib3.exceptions.EmptyPoolError
    replaces_dropped = True

    def create(self, limit: int) -> Any:
        self.patch(urllib3.HTTPConnectionPool, "ConnectionCls", FakeConnection)
        return urllib3.HTTPConnectionPool(
            "server", maxsize=limit, block=True, retries=False, open_wire=self.connect
        )

    def acquire(self, pool: Any) -> Any:
        return pool.urlopen("GET", "/", preload_content=False, pool_timeout=self.timeout)

    def release(self, pool: Any, held: Any) -> None:
        held.read()

    def discard(self, pool: Any, held: Any) -> None:
        held.close()
        held.release_conn()

    def close(self, pool: Any) -> None:
        pool.close()

    def resource(self, held: Any) -> object:
        return held.connection.sock.wire
