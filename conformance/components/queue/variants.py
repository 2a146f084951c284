"""Policy queues that choose otherwise than the model, yet keep every `must`."""

from schedref.conformance.component import Variant
from schedref.model.immutable import evolve
from schedref.model.queue.bare import State, Test
from schedref.model.queue.machine import Queue
from schedref.model.queue.ring import Ring
from schedref.model.queue.terms import Entry


class NeverParks(Queue):
    def candidate(self, state: State, name: str, passes: Test) -> tuple[State, Entry | None]:
        return state, next(filter(passes, self.heads(state, name)), None)


class TurnsTheOtherWay(Queue):
    def visit(self, ring: Ring, quantum: int, cost: int | None) -> tuple[Ring, bool]:
        after, has_paid = super().visit(ring, quantum, cost)
        turn = ring.turn if has_paid else (ring.turn - 1) % len(ring.credits)
        return evolve(after, turn=turn), has_paid


class NewestOfEquals(Queue):
    def in_order(self, state: State, name: str) -> list[Entry]:
        if any(each.name == name and each.policy != "fcfs" for each in state.config.classes):
            state = evolve(state, entries=state.entries[::-1])
        return super().in_order(state, name)


class FullestWorker(Queue):
    def worker_for(self, state: State, entry: Entry, workers: list[int]) -> int:
        return max(workers, key=state.fleet.load)


VARIANTS = (
    Variant("never-parks", "Tests every lane head at every pop.", NeverParks),
    Variant("turns-the-other-way", "Passes the turn backwards round the ring.", TurnsTheOtherWay),
    Variant("newest-of-equals", "Breaks LCFS and WSPT ties for the newest.", NewestOfEquals),
    Variant("fullest-worker", "Sends each request to its most loaded worker.", FullestWorker),
)
