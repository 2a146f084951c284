"""httpcore's pool for threads, as in `httpx.Client`. Every third request is to another host."""

from itertools import cycle
from types import SimpleNamespace
from typing import Any

import httpcore

from schedref.pools import BlockingPool


class ConnectionPool(BlockingPool):
    name = f"httpcore {httpcore.__version__} on threads"
    timeout_error = httpcore.PoolTimeout
    replaces_dropped = True

    def create(self, limit: int) -> Any:
        self.hosts = cycle(("one", "one", "other"))
        backend = SimpleNamespace(connect_tcp=lambda **address: self.stream(self.connect()))
        return httpcore.ConnectionPool(max_connections=limit, network_backend=backend)

    def stream(self, wire: Any) -> Any:
        return SimpleNamespace(
            wire=wire,
            write=lambda *data, **options: None,
            read=lambda *size, **options: wire.ping() or b"HTTP/1.1 204 No Content\r\n\r\n",
            close=wire.close,
            get_extra_info=lambda info: wire.is_dropped if info == "is_readable" else None,
        )

    def acquire(self, pool: Any) -> Any:
        host = next(self.hosts)
        options = {"headers": {"Host": host}, "extensions": {"timeout": {"pool": self.timeout}}}
        return pool.handle_request(httpcore.Request("GET", f"http://{host}/", **options))

    def release(self, pool: Any, held: Any) -> None:
        held.read()
        held.close()

    def discard(self, pool: Any, held: Any) -> None:
        """A response that is closed unread takes its connection with it."""
        held.close()

    def close(self, pool: Any) -> None:
        pool.close()

    def resource(self, held: Any) -> object:
        return held.extensions["network_stream"].wire
