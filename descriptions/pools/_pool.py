"""The class that a user fills in."""

from collections.abc import Awaitable, Callable
from typing import Any

from schedref.described import Description
from schedref.pools._server import Connection

Errors = type[BaseException] | tuple[type[BaseException], ...]


class Pool(Description):
    """Describes a pool. Define `create`, and either `acquire` and `release`, or `use`.

    create(limit)           a new pool that admits `limit` holders at once
    acquire(pool)           waits for a slot, and returns what is now held
    release(pool, held)     gives it back
    use(pool)               instead of those two: the context manager for `async with`

    Each further method that you define puts more of the pool to the test:

    discard(pool, held)     gives up a broken resource: instead of `release`, or inside `use`
    resize(pool, limit)     changes the limit
    close(pool)             closes the pool
    free(pool)              how many slots the pool says are free

    All but `use`, `free` and `resource` may be async.
    """

    # Whether waiters are served in the order in which they came.
    first_come: bool = False
    # Whether the limit is always one, as for a lock.
    is_lock: bool = False
    # Whether a connection is never lent again once a block of `use` has ended by an exception.
    drops_interrupted: bool = False
    # Whether it checks a connection before lending it, and replaces one that the server dropped.
    replaces_dropped: bool = False
    # Whether `close` may be called while callers wait, connect and hold.
    closes_in_use: bool = False
    # False for a library that cannot withdraw a waiter. No caller is then cancelled.
    cancels: bool = True
    # What a caller gets once it has waited for `self.timeout`. Setting it declares a timeout.
    timeout_error: Errors = ()
    # What a caller gets from a pool that refuses it instead of letting it wait.
    full_error: Errors = ()

    # These two are set for each case, before `create`. The timeout is in seconds, or None.
    timeout: float | None
    # Opens a fake connection. It is slow, fails or is cancelled, as the case says.
    connect: Callable[[], Awaitable[Connection]]

    component = "pool"
    schedref_adapter = "schedref.conformance.harness.pool_adapter:PoolAdapter"

    def resource(self, held: Any) -> object:
        """What no two holders may share, or None. Define it if `held` wraps the connection."""
        return held if isinstance(held, Connection) else None


class BlockingPool(Pool):
    """A `Pool` for threads: its methods are plain functions, and `use` is for `with`.

    `self.connect()` blocks, and so does the `ping()` of the connection that it returns.
    """

    cancels = False
    connect: Callable[[], Any]

    schedref_adapter = "schedref.conformance.harness.pool_threads:BlockingPoolAdapter"
