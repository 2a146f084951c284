"""The scope in which the policy queue is searched exhaustively.

One world with everything in it would be far too large, so there are three: lanes in a bare
queue, credit in a bare queue, and shares in a host.
"""

from collections.abc import Hashable
from typing import Annotated, ClassVar

from schedref.invariants.actions import BoundedScope
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.queue.actions import QueueActions
from schedref.invariants.queue.ledger import QueueLedger
from schedref.invariants.scope import Progress
from schedref.model.immutable import frozen
from schedref.model.queue import messages as say
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Command, Config
from schedref.model.values import Map, Range

# For classes a and b, the quantum and the size of every request.
BACKLOGS = (((30, 10), (10, 10)), ((30, 70), (30, 100)), ((10, 10), (10, 20)))
LANES = Config((say.PolicyClass("a"),), bare=True)
CREDIT = Config(
    (say.PolicyClass("a", 3), say.PolicyClass("b", 1, "wspt", request_limit=1)), bare=True
)
LANE_VALUES = (
    Like(say.Submit, request=OneOf("x", "y"), policy_class="a", pinned=1),
    Like(say.Submit, request="z", policy_class="a"),
    Like(say.Submit, request="w", policy_class="a", pinned=1, strict_priority=1, timeout_s=1),
    Like(say.Advance, seconds=1),
    Like(say.TakeIf, policy_class=None),
)
CREDIT_VALUES = (
    Like(say.Submit, request="x", policy_class="a"),
    Like(say.Submit, request="y", policy_class="a", tokens=4, cached_tokens=2),
    Like(say.Submit, request="u", policy_class="b", tokens=2),
    Like(say.Submit, request="v", policy_class="b"),
    Like(say.BadInput, flaw=say.Misuse.ZERO_QUANTUM),
    Like(say.TakeIf, policy_class=None),
)


def _two_backlogs(sizes: tuple[tuple[int, int], ...]) -> Bounds:
    named = dict(zip("ab", sizes, strict=True))
    config = Config(
        tuple(say.PolicyClass(name, size[0], busy_tokens=0) for name, size in named.items())
    )
    submits = (Like(say.Submit, policy_class=name, tokens=size[1]) for name, size in named.items())
    return Bounds(config, (*submits, Like(say.Finish, request=None)), ("service",))


def _pinned_waiting(ledger: QueueLedger) -> list[str]:
    """Those whose lane has no cause to be parked."""
    entries = ledger.entries if ledger.config.bare else ()
    return [e.request for e in entries if e.pinned and e.lane not in ledger.maybe_parked]


@frozen
class QueueScope(BoundedScope):
    requests: Annotated[int, Range(1, 4)] = 3
    backlog: int = 2

    actions = QueueActions
    restrictions = "In a host, `backlog` requests of a class wait at most. Time moves once."
    deep = Map(requests=4, backlog=7)
    progress: ClassVar[tuple[Progress, ...]] = (
        Progress("queue.no-stranded-lane", _pinned_waiting),
    )
    fairness: ClassVar[str] = "Arrivals and rejections stop in the end, and pops go on."

    def worlds(self) -> list[Bounds]:
        topics = "service", "bulk removals"
        return [
            Bounds(LANES, LANE_VALUES, (*topics, "lanes", "time"), self.requests),
            Bounds(
                CREDIT, CREDIT_VALUES, (*topics, "cancels", "views", "bad input"), self.requests
            ),
            *map(_two_backlogs, BACKLOGS),
        ]

    def admits(self, state: State, ledger: QueueLedger, command: Command) -> bool:
        # Credit that has run away breaks its law at the next look.
        if _has_run_away(ledger) or (ledger.config.bare and max(state.ring.credits) > 12):
            return command == say.Inspect()
        classes = [entry.policy_class for entry in ledger.entries]
        match command:
            case say.Inspect() | say.Cancel():
                return True
            case _ if ledger.look:
                return False
            case say.Submit(policy_class=name) if not ledger.config.bare:
                return classes.count(name) < self.backlog
            case say.Submit("v"):
                # It is there to be refused by the limit.
                return classes == ["b"] and len(state.entries) == 1
            case say.Submit():
                # A fault may hold what the ledger has let go, and must not pile that up for ever.
                return len(state.entries) < self.requests
            case say.RecheckWorker() | say.RecheckAllWorkers():
                return bool(ledger.maybe_parked)
            case say.Advance():
                return not ledger.now_s and any(entry.due_s for entry in ledger.entries)
        return True

    def key(self, state: State, ledger: QueueLedger) -> Hashable:
        """In a host, requests of one class differ only in name."""
        if state.config.bare:
            return state, ledger
        waiting = tuple(sorted(entry.policy_class for entry in state.entries))
        is_busy = bool(state.fleet.running)
        return state.config, state.ring, waiting, len(ledger.entries), is_busy, ledger.leads

    def fair_action(self, command: Command) -> Hashable | None:
        return "pop" if command == say.Pop() else None

    def is_calm(self, command: Command) -> bool:
        return not (
            isinstance(command, say.Submit) or (isinstance(command, say.Pop) and command.rejects)
        )


def _has_run_away(ledger: QueueLedger) -> bool:
    """A lead past its allowance has broken its law, and could grow without end."""
    return any(lead.amount > ledger.allowance(*pair) for pair, lead in ledger.leads.items())
