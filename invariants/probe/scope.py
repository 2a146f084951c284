"""The scope in which request routing is searched exhaustively."""

from collections.abc import Hashable, Iterable
from itertools import count
from typing import Any

from schedref.invariants.probe.ledger import ProbeLedger
from schedref.invariants.scope import Progress, Scope
from schedref.model.immutable import evolve, frozen
from schedref.model.probe import messages as say
from schedref.model.probe.messages import HEALTHY, Behaviour, Command, Config
from schedref.model.probe.state import State
from schedref.model.values import Map

TICK_MS = 100
CONFIG = Config("fifo", TICK_MS, TICK_MS, 2 * TICK_MS, TICK_MS, TICK_MS)
TROUBLED = (
    Behaviour(answer_ms=None),
    Behaviour(answer_ms=None, cleanup="cleanup_error", cleanup_ms=TICK_MS),
    Behaviour(answer_ms=None, cleanup_ms=None),
    Behaviour(queue_length=1),
)
SECOND = (HEALTHY, Behaviour("dead"))
# From this attempt on, deadline and sleep are at their limits.
STEADY_ATTEMPT = 1


def _stalled(ledger: ProbeLedger) -> list[str]:
    scene = ledger.scene
    return ["a request"] if scene.callers and scene.with_room() else []


@frozen
class ProbeScope(Scope):
    requests: int = 2

    deep = Map(requests=5)
    progress = (Progress("probe.no-stranded-request", _stalled),)
    fairness = "Time keeps passing, and in the end nothing else happens."

    def describe(self) -> str:
        return (
            "One replica is full or silent; its cancelled probes stop at once, with an error after "
            "a while, or never. While it is alone it may recover, or, if no request waits, be "
            "joined by a healthy or a dead one. Requests come and are cancelled without end; one "
            f"comes only while there are fewer than {self.requests} requests and as few batches. "
            "Time passes in steps of 0.1 s, with deadlines of 0.1 and "
            "0.2 s and a cache of 0.1 s. Every draw of candidates is covered, and one order of "
            "the events of an instant."
        )

    def configs(self) -> Iterable[Config]:
        yield CONFIG

    def commands(self, state: State, ledger: ProbeLedger) -> Iterable[Command]:
        if not state.replicas:
            yield from (say.Join("a", behaviour) for behaviour in TROUBLED)
            yield say.BadInput("zero_limit")
            return
        yield say.Wait(TICK_MS)
        waiting = [request.request for request in state.waiting]
        yield from map(say.Cancel, waiting)
        if max(len(waiting), len(state.rounds)) < self.requests:
            names = (f"r{number}" for number in count(1))
            yield say.Request(next(name for name in names if name not in waiting))
        if len(state.replicas) == 1 and state.replicas["a"].behaviour != HEALTHY:
            yield say.Become("a")
            if not waiting:
                yield from (say.Join("b", behaviour) for behaviour in SECOND)

    def key(self, state: State, ledger: ProbeLedger) -> Hashable:
        """Names of requests play no part. Long stalls are left to the search for cycles."""
        searches = tuple(
            evolve(one, attempt=min(one.attempt, STEADY_ATTEMPT)) for one in state.searches
        )
        callers = tuple(evolve(one, request="") for one in ledger.scene.callers)
        return (
            evolve(state, searches=searches, waiting=()),
            evolve(ledger.scene, callers=callers, stalled_ms=0, idle_ms=0),
        )

    def fair_action(self, command: Any) -> Hashable | None:
        return "time" if isinstance(command, say.Wait) else None

    def is_calm(self, command: Any) -> bool:
        return isinstance(command, say.Wait)
