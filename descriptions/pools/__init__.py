"""Describes a pool, semaphore or limiter, so that `schedref check` can judge it.

It needs only Python 3.10's standard library.
"""

from schedref.pools._pool import BlockingPool, Pool
from schedref.pools._server import Connection

__all__ = ["BlockingPool", "Connection", "Pool"]
