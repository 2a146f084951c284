"""The pool, as the frame sees it."""

from schedref.conformance.component import Component, built_in_scenarios
from schedref.conformance.components.pool.engine import MESSAGES, engine_target
from schedref.conformance.components.pool.faults import FAULTS
from schedref.conformance.components.pool.features import FEATURES, needs
from schedref.conformance.components.pool.shrinking import simpler
from schedref.conformance.components.pool.story import NARRATOR
from schedref.conformance.components.pool.sweep import Schedules
from schedref.conformance.components.pool.variants import VARIANTS
from schedref.conformance.components.pool.workloads import PoolGenerator
from schedref.invariants.pool.laws import LAWS
from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.pool.scope import PoolScope
from schedref.model.pool.machine import PoolModel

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
}

COMPONENT = Component(
    name="pool",
    summary="Lends a limited number of slots or connections to asyncio tasks.",
    messages=MESSAGES,
    model=PoolModel,
    ledger=PoolLedger,
    own_laws=tuple(LAWS),
    generator=PoolGenerator,
    engine=engine_target,
    narrator=NARRATOR,
    faults=FAULTS,
    variants=VARIANTS,
    features=FEATURES,
    needs=needs,
    reference_needs=frozenset({"first-come"}),
    adapters={
        name: f"schedref.conformance.adapters.pools.{place}" for name, place in _READY_MADE.items()
    },
    scenarios=built_in_scenarios("pool"),
    sweep=Schedules,
    budget_seconds=5,
    simpler=simpler,
    scope=PoolScope(),
    proofs_at="schedref.invariants.pool.proofs:PROOFS",
    exporter_at="schedref.conformance.components.pool.export:export",
    picture_at="schedref.conformance.components.pool.picture:PICTURE",
)
