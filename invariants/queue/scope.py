"""The scope in which the policy queue is searched exhaustively.

One world with everything in it would be far too large, so there are three: lanes in a bare
queue, credit in a bare queue, and shares in a host.
"""

from collections.abc import Hashable, Iterable, Iterator
from typing import Annotated, ClassVar

from schedref.invariants.queue.ledger import QueueLedger
from schedref.invariants.scope import Progress, Scope
from schedref.model.immutable import frozen
from schedref.model.queue.bare import State
from schedref.model.queue.messages import (
    Advance,
    BadInput,
    Cancel,
    Command,
    Config,
    Drain,
    Finish,
    Inspect,
    Misuse,
    PolicyClass,
    Pop,
    RecheckAllWorkers,
    RecheckWorker,
    Submit,
    TakeIf,
)
from schedref.model.values import Map, Range

# For classes a and b, the quantum and the size of every request.
CONTESTS = (((30, 10), (10, 10)), ((30, 70), (30, 100)), ((10, 10), (10, 20)))
LANES = Config((PolicyClass("a"),), bare=True)
CREDIT = Config((PolicyClass("a", 3), PolicyClass("b", 1, "wspt", request_limit=1)), bare=True)
LANE_ARRIVALS = (
    Submit("x", "a", pinned=1),
    Submit("y", "a", pinned=1),
    Submit("z", "a"),
    Submit("w", "a", pinned=1, strict_priority=1, timeout_s=1),
)
CREDIT_ARRIVALS = (Submit("x", "a"), Submit("y", "a", 4, 2), Submit("u", "b", 2))


def _contest(a: tuple[int, int], b: tuple[int, int]) -> Config:
    return Config((PolicyClass("a", a[0], busy_tokens=0), PolicyClass("b", b[0], busy_tokens=0)))


SIZES = {_contest(a, b): {"a": a[1], "b": b[1]} for a, b in CONTESTS}


def _pinned_waiting(ledger: QueueLedger) -> list[str]:
    """Those whose lane has no cause to be parked."""
    entries = ledger.entries if ledger.config.bare else ()
    return [e.request for e in entries if e.pinned and e.lane not in ledger.maybe_parked]


@frozen
class QueueScope(Scope):
    requests: Annotated[int, Range(1, 4)] = 3
    backlog: int = 2

    deep = Map(requests=4, backlog=7)
    progress: ClassVar[tuple[Progress, ...]] = (
        Progress("queue.no-stranded-lane", _pinned_waiting),
    )
    fairness: ClassVar[str] = "Arrivals and rejections stop in the end, and pops go on."

    def describe(self) -> str:
        return (
            f"A bare queue holding up to {self.requests} requests: one class with a shared lane, a "
            "pinned lane and a deadline, or two classes with credit and a limit, under any run of "
            "pops, rechecks and removals. And a host with one worker and two classes of up to "
            f"{self.backlog} waiting requests each, at three settings of quanta and sizes, under "
            "any run of arrivals and finishes."
        )

    def configs(self) -> Iterable[Config]:
        return LANES, CREDIT, *SIZES

    def commands(self, state: State, ledger: QueueLedger) -> Iterable[Command]:
        if not state.config.bare:
            return self._hosted(ledger)
        # A fault may hold what the ledger has let go, and must not pile that up for ever.
        is_full = max(len(state.entries), len(ledger.entries)) >= self.requests
        if state.config == LANES:
            return self._lanes(ledger, () if is_full else LANE_ARRIVALS)
        return self._credit(state, ledger, () if is_full else CREDIT_ARRIVALS)

    def _lanes(self, ledger: QueueLedger, arrivals: Iterable[Submit]) -> Iterator[Command]:
        waiting = [entry.request for entry in ledger.entries]
        yield from (each for each in arrivals if each.request not in waiting)
        yield Pop()
        for name in waiting:
            yield Pop(frozenset({name}))
            yield TakeIf(frozenset({name}))
        if ledger.maybe_parked:
            yield from (RecheckWorker(1), RecheckAllWorkers())
        if "w" in waiting and not ledger.now_s:
            yield Advance(1)

    def _credit(
        self, state: State, ledger: QueueLedger, arrivals: Iterable[Submit]
    ) -> Iterator[Command]:
        yield Inspect()
        # Credit that has run away has broken its law at that look.
        if max(state.ring.credits) > 12 or _has_run_away(ledger):
            return
        waiting = [entry.request for entry in ledger.entries]
        yield from map(Cancel, waiting)
        if ledger.look:
            return
        yield from (each for each in arrivals if each.request not in waiting)
        if "u" in waiting and len(waiting) == len(state.entries) == 1:
            yield Submit("v", "b")
        yield BadInput(Misuse.ZERO_QUANTUM)
        yield from (Pop(), Pop(frozenset("xy")), Pop(frozenset(waiting)), Drain())

    def _hosted(self, ledger: QueueLedger) -> Iterator[Command]:
        if _has_run_away(ledger):
            return
        in_use = [each.request for each in ledger.fleet.running]
        in_use += [entry.request for entry in ledger.entries]
        for name, tokens in SIZES[ledger.config].items():
            if sum(entry.policy_class == name for entry in ledger.entries) < self.backlog:
                free = (f"{name}{number}" for number in range(1, len(in_use) + 2))
                yield Submit(next(each for each in free if each not in in_use), name, tokens)
        yield Finish()

    def key(self, state: State, ledger: QueueLedger) -> Hashable:
        """In a host, requests of one class differ only in name."""
        if state.config.bare:
            return state, ledger
        waiting = tuple(sorted(entry.policy_class for entry in state.entries))
        is_busy = bool(state.fleet.running)
        return state.config, state.ring, waiting, len(ledger.entries), is_busy, ledger.leads

    def fair_action(self, command: Command) -> Hashable | None:
        return "pop" if command == Pop() else None

    def is_calm(self, command: Command) -> bool:
        return not (isinstance(command, Submit) or (isinstance(command, Pop) and command.rejects))


def _has_run_away(ledger: QueueLedger) -> bool:
    """A lead past its allowance has broken its law, and could grow without end."""
    return any(lead.amount > ledger.allowance(*pair) for pair, lead in ledger.leads.items())
