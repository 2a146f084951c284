"""The scope in which request routing is searched exhaustively."""

from collections.abc import Hashable
from typing import Any

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.probe.actions import ProbeActions, only
from schedref.invariants.probe.ledger import ProbeLedger
from schedref.invariants.scope import Progress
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
class ProbeScope(BoundedScope):
    requests: int = 2

    deep = Map(requests=5)
    instead_of_proofs = Map(requests=2)
    progress = (Progress("probe.no-stranded-request", _stalled),)
    fairness = "Time keeps passing, and in the end nothing else happens."
    actions = ProbeActions
    restrictions = (
        "While a is alone it may recover or, if no request waits, be joined by b. There are no "
        "more batches than requests may wait. Every draw of candidates is covered, and one order "
        "of the events of an instant."
    )

    def worlds(self) -> list[Bounds]:
        values = (
            Like(say.Join, replica="a", behaviour=OneOf(*TROUBLED)),
            Like(say.Join, replica="b", behaviour=OneOf(*SECOND)),
            Like(say.Become, replica="a"),
            Like(say.Wait, ms=TICK_MS),
            Like(say.BadInput, flaw="zero_limit"),
            *map(Like, (say.Request, say.Cancel)),
        )
        return [only(CONFIG, *values, at_once=self.requests)]

    def admits(self, state: State, ledger: ProbeLedger, command: Command) -> bool:
        is_alone = len(state.replicas) == 1 and state.replicas["a"].behaviour != HEALTHY
        match command:
            case say.Join("a") | say.BadInput():
                return not state.replicas
            case say.Join():
                return is_alone and not state.waiting
            case say.Become():
                return is_alone
            case say.Request() if max(len(state.waiting), len(state.rounds)) >= self.requests:
                return False
        return bool(state.replicas)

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
