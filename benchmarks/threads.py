"""The wall time until a bug in a pool for threads is found and reproduced, beside frontrun 0.7.0.

Both sides get the same description, in a process of their own. Imports are not timed, and a time
is the median of three seeds. Ours is a default check with no stored scenarios, until it has shrunk
a breach of the bug's law. frontrun gets the faster of its two strategies, 20 s for each try, its
virtual clock, and a test that fits the bug: three threads each use a pool of one slot twice, and
the first connect fails or the first holder discards its connection if the bug needs that. The test
fails at a deadlock, an error, two holders, or a connection that is closed under its holder.
"""

import math
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks._measure import Row, duration, published, speedup
from schedref.conformance import registry
from schedref.conformance.checking.one_component import Check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.running.open import open_given

ROOT = Path(__file__).parents[1]
READY_MADE = "schedref.conformance.adapters.pools"
SEEDS = range(3)
SECONDS_MAX = 20
RELEASES = ROOT / ".environments" / "described"
TRACED = ["httpcore._sync.connection_pool", "sqlalchemy.pool.impl", "sqlalchemy.util.queue"]


class Bug(NamedTuple):
    description: str
    law: str
    release: str = ""
    failure: str = ""


BUGS = {
    "httpcore closes a connection under its user": Bug(
        f"{READY_MADE}.httpcore_sync:ConnectionPool", "open-while-held", "httpcore-1.0.9"
    ),
    "httpcore 0.16.1 fails an assertion": Bug(
        f"{READY_MADE}.httpcore_sync:ConnectionPool", "fails-for-a-reason", "httpcore-0.16.1"
    ),
    "SQLAlchemy wakes nobody after a failed connect": Bug(
        f"{READY_MADE}.sqlalchemy:SyncQueuePool", "no-idle-wait", "sqlalchemy-2.1.10", "connect"
    ),
    "a wait with `if` for `while`": Bug("thread_samples:WaitsWithIf", "within-limit"),
    "a lost wake-up": Bug("thread_samples:ChecksThenWaits", "no-idle-wait"),
    "a missing lock": Bug("thread_samples:TakesWithoutItsLock", "within-limit"),
    "a discarded connection is pooled": Bug(
        "thread_samples:ClosesAfterPooling", "open-while-held", failure="discard"
    ),
}


class Found(Exception):
    pass


def _by_schedref(description: Any, bug: Bug, seed: int) -> bool:
    component = registry.component("pool")
    law = component.law(f"pool.{bug.law}")

    def stop(check: Check) -> None:
        if any(result.traces for result in check.section().results if result.law is law):
            raise Found

    with closing(open_given(component, description)) as target, suppress(Found):
        check = Check(component, target, Plan(seed=seed, scenarios=False))
        check.on_found = stop
        check.run()
        return False
    return True


class Wire:
    is_closed = is_dropped = False

    def ping(self) -> None:
        pass

    def close(self) -> None:
        self.is_closed = True


class World:
    """What frontrun's three threads share."""

    def __init__(self, description: Any, failure: str) -> None:
        self.failures = [failure]
        self.user, self.holders, self.is_sound = description(), list[None](), True
        self.user.timeout, self.user.connect = None, self.connect
        self.pool = self.user.create(1)

    def fails(self, deed: str) -> bool:
        with suppress(ValueError):
            self.failures.remove(deed)
            return True
        return False

    def connect(self) -> Wire:
        time.sleep(1)
        if self.fails("connect"):
            raise ConnectionRefusedError
        return Wire()

    def work(self) -> None:
        with suppress(ConnectionRefusedError):
            self.use()
            self.use()

    def use(self) -> None:
        held = self.user.acquire(self.pool)
        wire = held if isinstance(held, Wire) else self.user.resource(held)
        self.holders.append(None)
        time.sleep(1)
        if len(self.holders) > 1 or (wire and wire.is_closed):
            self.is_sound = False
        self.holders.pop()
        (self.user.discard if self.fails("discard") else self.user.release)(self.pool, held)


def _by_frontrun(description: Any, bug: Bug, seed: int, strategy: str) -> bool:
    result = import_module("frontrun").explore(
        setup=lambda: World(description, bug.failure),
        workers=World.work,
        count=3,
        invariant=lambda world: world.is_sound,
        strategy=strategy,
        clock="virtual",
        trace_packages=TRACED,
        total_timeout=SECONDS_MAX,
        **({"seed": seed, "max_attempts": 10**6, "max_ops": 10**5} if strategy == "random" else {}),
    )
    return result.property_holds is False


def _measure(finder: str, name: str, seed: int, folder: Path) -> float:
    bug, installed = BUGS[name], folder / "site-packages"
    # By that name frontrun knows a library, of which it traces only what it is told to.
    installed.symlink_to(RELEASES / bug.release)
    sys.path[:0] = map(str, (installed, RELEASES / "frontrun-0.7.0", ROOT / "tests" / "pools"))
    if finder != "schedref":
        import_module("frontrun._cooperative").patch_locks()
    module, _, attribute = bug.description.partition(":")
    description = getattr(import_module(module), attribute)
    registry.component("pool")
    find = _by_schedref if finder == "schedref" else partial(_by_frontrun, strategy=finder)
    started = time.monotonic()
    return time.monotonic() - started if find(description, bug, seed) else math.inf


def _seconds(finder: str, name: str, seeds: Iterable[int] = SEEDS) -> float:
    """Infinite for a miss."""
    commands = ([sys.executable, "-m", __name__, finder, name, str(seed)] for seed in seeds)
    return median(float(subprocess.check_output(command)) for command in commands)


def rows() -> Iterator[Row]:
    for name in BUGS:
        work, ours = f"Find and reproduce: {name}, beside frontrun", _seconds("schedref", name)
        peer = min(_seconds("random", name), _seconds("dpor", name, seeds=[0]))
        if math.inf in (ours, peer):
            times = ("misses it" if one == math.inf else duration(one) for one in (ours, peer))
            yield Row(work, next(times), next(times), "", is_published=True)
        else:
            yield published(speedup(work, ours, peer, 10))


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        print(_measure(sys.argv[1], sys.argv[2], int(sys.argv[3]), Path(folder)))
