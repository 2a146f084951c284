"""The `pool` component."""

from schedref.conformance import built_in
from schedref.conformance.components.pool.engine import EnginePool
from schedref.conformance.components.pool.story import causes
from schedref.conformance.components.pool.sweep import Schedules
from schedref.conformance.wire.host import adapted

_READY_MADE = {
    "asyncio-semaphore": "asyncio:Semaphore",
    "asyncio-lock": "asyncio:Lock",
    "anyio-semaphore": "anyio:Semaphore",
    "anyio-limiter": "anyio:CapacityLimiter",
    "httpcore": "httpcore:ConnectionPool",
    "aiohttp": "aiohttp:Connector",
    "redis": "redis:BlockingPool",
    "psycopg-pool": "psycopg:ConnectionPool",
    "asyncpg": "asyncpg:ConnectionPool",
    "sqlalchemy": "sqlalchemy:QueuePool",
    "tornado": "tornado:Semaphore",
    "aiojobs": "aiojobs:Scheduler",
    "neo4j": "neo4j:ConnectionPool",
    "aiomysql": "aiomysql:ConnectionPool",
    "aiopg": "aiopg:ConnectionPool",
    "aiomcache": "aiomcache:ConnectionPool",
    "aiosqlitepool": "aiosqlitepool:ConnectionPool",
    "threading-semaphore": "threading:Semaphore",
    "httpcore-sync": "httpcore_sync:ConnectionPool",
    "sqlalchemy-sync": "sqlalchemy:SyncQueuePool",
    "redis-sync": "redis_sync:ConnectionPool",
    "psycopg-pool-sync": "psycopg:SyncConnectionPool",
    "urllib3": "urllib3:ConnectionPool",
}


def _swept_min(features: frozenset[str]) -> int:
    """For a plain asyncio semaphore, this many are every schedule of 3 moves among 4 callers."""
    more_moves = {"timeout", "connections", "discard", "resize", "raising", "close-in-use"}
    return 5600 * ({"many", "repeated-cancel"} <= features and more_moves.isdisjoint(features))


COMPONENT = built_in.component(
    "pool",
    "Lends a limited number of slots or connections to tasks or threads.",
    engine_adapter=lambda: adapted(EnginePool()),
    assumed_features=frozenset({"cancel"}),
    reference_needs=frozenset({"first-come"}),
    adapters={
        name: f"schedref.conformance.adapters.pools.{place}" for name, place in _READY_MADE.items()
    },
    causes=causes,
    sweep=Schedules,
    swept_min=_swept_min,
    budget_seconds=5,
    cases_min=200,
)
