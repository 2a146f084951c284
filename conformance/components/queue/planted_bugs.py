"""Planted bugs of `queue`, and correct variants that choose otherwise than the model."""

from collections.abc import Collection, Iterable, Sequence
from typing import cast

from attrs import asdict

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve, frozen
from schedref.model.queue import messages as say
from schedref.model.queue.bare import State, Test
from schedref.model.queue.machine import Picks, Queue
from schedref.model.queue.messages import Command, Config, Reply
from schedref.model.queue.ring import CostOf, Ring
from schedref.model.queue.terms import Entry, Lane, due_by
from schedref.model.values import EMPTY


@frozen
class _Littered(State):
    kept: int = 0


BOOK = FaultBook("queue")


@BOOK.plant("dynamo-credit", "shares-follow-weights", "matches-reference")
class DynamoCredit(Queue):
    """Dynamo 1.6.1's credit rule: a pop that finds everything blocked ends the turn, and skipped
    laps credit classes that the turn has not reached.

    `topped_up` stands for Dynamo's carry; its cursor is then one past the turn.
    """

    def arbitrate(
        self, ring: Ring, quanta: Sequence[int], cost_of: CostOf
    ) -> tuple[Ring, int | None]:
        if ring.topped_up:
            carried = cost_of(ring.turn) if ring.credits[ring.turn] else None
            if carried is not None and carried <= ring.credits[ring.turn]:
                return self._serve(ring, ring.turn, carried)
            ring = ring.passed_on()
        costs = {}
        for place in (*range(ring.turn, len(quanta)), *range(ring.turn)):
            if (cost := cost_of(place)) is not None:
                if cost > ring.credits[place]:
                    ring = ring.add(place, quanta[place])
                if cost <= ring.credits[place]:
                    return self._serve(ring, place, cost)
                costs[place] = cost
        if not costs:
            return ring, None
        rounds = min(-((ring.credits[place] - costs[place]) // quanta[place]) for place in costs)
        for place in costs:
            ring = ring.add(place, rounds * quanta[place])
        first = next(place for place in costs if costs[place] <= ring.credits[place])
        return self._serve(ring, first, costs[first])

    def _serve(self, ring: Ring, place: int, cost: int) -> tuple[Ring, int]:
        return Ring(ring.add(place, -cost).credits, place, topped_up=True), place


@BOOK.plant("stranded-lane", "no-stranded-lane", rule=Queue.unparked)
def _(self: Queue, state: State, gone: Collection[Entry]) -> set[Lane]:
    """Leaves a lane parked when its head is removed, as older revisions of Dynamo do."""
    return set(state.parked) - {entry.lane for entry in state.entries if entry not in gone}


@BOOK.plant("recheck-misses-classes", "work-conserving", rule=Queue.recheck_worker)
def _(self: Queue, state: State, worker: int) -> State:
    """Un-parks a worker's lane in the first class only."""
    return evolve(state, parked=state.parked - {(state.config.classes[0].name, worker)})


@BOOK.plant("stuck-head-blocks-class", "work-conserving", rule=Queue.heads)
def _(self: Queue, state: State, name: str) -> list[Entry]:
    """Lets one stuck head hold up every lane of its class."""
    return Queue.heads(self, state, name)[:1]


@BOOK.plant("cancel-wakes-nobody", "work-conserving", rule=Queue.step)
def _(self: Queue, state: State, command: Command, picks: Picks = EMPTY) -> tuple[State, Reply]:
    """In a host, does not pop after a cancel, so what stood behind a stuck head waits on."""
    if isinstance(command, say.Cancel):
        return self.apply(state, command, picks)
    return Queue.step(self, state, command, picks)


@BOOK.plant("removal-spends-credit", "removal-is-free", rule=Queue.remove)
def _(self: Queue, state: State, gone: Collection[Entry]) -> State:
    """Charges a class for the requests that are removed from it."""
    ring = state.ring
    for place, each in enumerate(state.config.classes):
        cost = sum(entry.cost for entry in gone if entry.policy_class == each.name)
        ring = ring.add(place, -min(cost, ring.credits[place]))
    return Queue.remove(self, evolve(state, ring=ring), gone)


@BOOK.plant("removal-drops-deadlines", "removal-is-free", "expires-on-time", rule=Queue.remove)
def _(self: Queue, state: State, gone: Collection[Entry]) -> State:
    """Rebuilds the survivors of a removal without their deadlines."""
    state = Queue.remove(self, state, gone)
    rebuilt = tuple(evolve(entry, due_s=None) for entry in state.entries)
    return evolve(state, entries=rebuilt) if gone else state


@BOOK.plant("empty-class-keeps-credit", "credit-is-bounded", "removal-is-free", rule=Queue.forfeit)
def _(self: Queue, state: State, entries: Iterable[Entry]) -> Ring:
    """Lets a class keep its credit when it empties."""
    return state.ring


@BOOK.plant("blocked-class-banks-credit", "credit-is-bounded", rule=Queue.visit)
def _(self: Queue, ring: Ring, quantum: int, cost: int | None) -> tuple[Ring, bool]:
    """Gives a quantum to a class that has nothing to run."""
    if cost is None:
        return ring.add(ring.turn, quantum).passed_on(), False
    return Queue.visit(self, ring, quantum, cost)


@BOOK.plant("charges-by-request", "shares-follow-weights", rule=Queue.visit)
def _(self: Queue, ring: Ring, quantum: int, cost: int | None) -> tuple[Ring, bool]:
    """Charges 1 for every request, whatever its size."""
    return Queue.visit(self, ring, quantum, None if cost is None else 1)


@BOOK.plant("removed-stays-in-lane", "leaves-exactly-once", rule=Queue.remove)
def _(self: Queue, state: State, gone: Collection[Entry]) -> State:
    """Reports a pinned request as removed, but leaves it in its lane."""
    return Queue.remove(self, state, [entry for entry in gone if entry.pinned is None])


@BOOK.plant("ignores-strict-priority", "order-within-class", rule=Queue.entry)
def _(self: Queue, state: State, submit: say.Submit, policy_class: say.PolicyClass) -> Entry:
    """Orders a class as if no request had strict priority."""
    return Queue.entry(self, state, evolve(submit, strict_priority=0), policy_class)


@BOOK.plant("ignores-allow-list", "serves-only-runnable", rule=Queue.can_run)
def _(self: Queue, state: State, entry: Entry) -> bool:
    """Lets a request out when any worker has room, even one that it may not use."""
    return Queue.can_run(self, state, evolve(entry, allowed=None))


@BOOK.plant("fails-after-hand-off", "serves-only-runnable", rule=Queue.step)
def _(self: Queue, state: State, command: Command, picks: Picks = EMPTY) -> tuple[State, Reply]:
    """Fails the requests that were given a worker which left before they woke."""
    if not isinstance(command, say.Crash) or state.config.bare:
        return Queue.step(self, state, command, picks)
    idle = state.fleet.after(command).after(say.Join(command.worker))
    state, lost = self.dispatch(evolve(state, fleet=idle), say.NOTHING, EMPTY)
    state, reply = Queue.step(self, state, command, picks)
    failed = [each.request for each in lost.served if each.worker == command.worker]
    served = [each for each in lost.served if each.worker != command.worker]
    return state, Reply((*served, *reply.served), (*lost.failed, *failed, *reply.failed))


@BOOK.plant("limits-ignore-workers", "limits-hold", rule=Queue.refusal)
def _(self: Queue, state: State, policy_class: say.PolicyClass) -> say.Refusal | None:
    """Does not multiply a limit by the number of workers."""
    alone = self.start(evolve(state.config, workers=1)).fleet
    return Queue.refusal(self, evolve(state, fleet=alone), policy_class)


@BOOK.plant("counts-uncached-tokens", "counters-add-up", rule=Queue.view)
def _(self: Queue, state: State) -> say.View:
    """Reports uncached tokens where raw ones are meant."""
    return evolve(Queue.view(self, state), raw_tokens=sum(entry.cost for entry in state.entries))


@BOOK.plant("expires-only-heads", "expires-on-time", rule=Queue.due)
def _(self: Queue, state: State) -> list[Entry]:
    """Looks for overdue requests only at the heads of lanes."""
    heads = (head for each in state.config.classes for head in self.heads(state, each.name))
    return due_by(heads, state.now_s)


@BOOK.plant("books-on-a-busy-worker", "least-loaded-with-room", rule=Queue.worker_for)
def _(self: Queue, state: State, entry: Entry, workers: list[int]) -> int:
    """Picks the least loaded worker, even where that one is busy and a larger one has room."""
    return min(workers, key=state.fleet.load)


@BOOK.plant("never-sweeps", "memory-is-bounded")
class NeverSweeps(Queue):
    """Only marks what is removed, and frees it once the queue is empty."""

    # It stops counting here, so that exhaustive search ends.
    KEPT_MAX = 20

    def start(self, config: Config) -> State:
        return _Littered(**asdict(super().start(config), recurse=False))

    def remove(self, state: State, gone: Collection[Entry]) -> State:
        after = cast(_Littered, super().remove(state, gone))
        return evolve(after, kept=min(self.KEPT_MAX, after.kept + len(gone)) * bool(after.entries))

    def view(self, state: State) -> say.View:
        return evolve(super().view(state), kept=cast(_Littered, state).kept)


@BOOK.plant("takes-zero-quantum", "bad-input-refused")
class TakesZeroQuantum(Queue):
    """Accepts a class that would never earn credit."""

    accepted = say.Misuse.ZERO_QUANTUM

    def apply(self, state: State, command: Command, picks: Picks) -> tuple[State, Reply]:
        if command == say.BadInput(self.accepted):
            return state, say.NOTHING
        return super().apply(state, command, picks)


@BOOK.plant("takes-worker-without-batch", "bad-input-refused")
class TakesWorkerWithoutBatch(TakesZeroQuantum):
    """Accepts a worker without a batch size, which no share of a batch could make busy."""

    accepted = say.Misuse.NO_BATCH


@BOOK.variant("never-parks", rule=Queue.candidate)
def _(self: Queue, state: State, name: str, passes: Test) -> tuple[State, Entry | None]:
    """Tests every lane head at every pop."""
    return state, next(filter(passes, self.heads(state, name)), None)


@BOOK.variant("turns-the-other-way", rule=Queue.visit)
def _(self: Queue, ring: Ring, quantum: int, cost: int | None) -> tuple[Ring, bool]:
    """Passes the turn backwards round the ring."""
    after, has_paid = Queue.visit(self, ring, quantum, cost)
    turn = ring.turn if has_paid else (ring.turn - 1) % len(ring.credits)
    return evolve(after, turn=turn), has_paid


@BOOK.variant("newest-of-equals", rule=Queue.in_order)
def _(self: Queue, state: State, name: str) -> list[Entry]:
    """Breaks LCFS and WSPT ties for the newest."""
    if any(each.name == name and each.policy != "fcfs" for each in state.config.classes):
        state = evolve(state, entries=state.entries[::-1])
    return Queue.in_order(self, state, name)


@BOOK.variant("fullest-worker", rule=Queue.worker_for)
def _(self: Queue, state: State, entry: Entry, workers: list[int]) -> int:
    """Sends each request to its most loaded worker."""
    return max(workers, key=state.fleet.load)
