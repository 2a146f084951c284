"""The CPU time until a bug in a queue is found and shrunk, beside a plain Hypothesis machine.

The peer has rules for push, pop and remove, and the same oracle for order, loss, `peek` and size.
Both sides run in this process on the same description, with the same five seeds, and search until
they find the bug. Imports are not timed. The real bug is queuelib 1.9.0's.
"""

import heapq
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

from hypothesis import HealthCheck, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, precondition, rule, run_state_machine_as_test

from benchmarks._measure import Row, published, speedup
from schedref.conformance import registry
from schedref.conformance.running.open import open_given
from schedref.conformance.running.run import walk
from schedref.conformance.running.shrink import shrink
from schedref.invariants.law import Level
from schedref.queues import Item, Queue

QUEUELIB = Path(__file__).parents[1] / ".environments" / "described" / "queuelib-1.9.0"
SEEDS = range(5)
CASES_MAX = 2000


class Heap(Queue):
    by_priority = first_come = True

    def create(self) -> Any:
        self.order = itertools.count()
        return []

    def push(self, queue: Any, item: Item) -> None:
        heapq.heappush(queue, (-item.priority, next(self.order), item))

    def pop(self, queue: Any) -> Any:
        return heapq.heappop(queue)[-1] if queue else None

    def peek(self, queue: Any) -> Any:
        return queue[0][-1] if queue else None

    def remove(self, queue: Any, item: Item) -> None:
        queue[:] = sorted(entry for entry in queue if entry[-1] != item)

    def size(self, queue: Any) -> int:
        return len(queue)


class NewestFirst(Heap):
    def push(self, queue: Any, item: Item) -> None:
        heapq.heappush(queue, (-item.priority, -next(self.order), item))


class RemovesWithoutHeapify(Heap):
    def remove(self, queue: Any, item: Item) -> None:
        queue[:] = [entry for entry in queue if entry[-1] != item]


class PeeksAtTheEnd(Heap):
    def peek(self, queue: Any) -> Any:
        return queue[-1][-1] if queue else None


class LosesTheNinth(Heap):
    def push(self, queue: Any, item: Item) -> None:
        if len(queue) < 8:
            super().push(queue, item)


def _by_schedref(description: type[Queue], number: int) -> bool:
    component = registry.component("workqueue")
    musts = [law for law in component.laws if law.level is Level.MUST]
    with closing(open_given(component, description)) as target:
        for index in range(CASES_MAX):
            run = walk(component, target, number, index, musts)
            for finding in run.findings.values():
                return bool(shrink(component, target, run.trace(finding)))
    return False


def _by_hypothesis(description: type[Queue], number: int) -> bool:
    class Machine(RuleBasedStateMachine):
        def __init__(self) -> None:
            super().__init__()
            self.user = cast(Any, description())
            self.queue, self.names = self.user.create(), itertools.count()
            self.waiting: list[Item] = []

        @rule(priority=st.integers(0, 3), flow=st.sampled_from("abc"))
        def push(self, priority: int, flow: str) -> None:
            self.waiting.append(Item(str(next(self.names)), priority, flow))
            self.user.push(self.queue, self.waiting[-1])
            assert self.user.size(self.queue) == len(self.waiting)

        @rule()
        def pop(self) -> None:
            peeked, item = self.user.peek(self.queue), self.user.pop(self.queue)
            assert peeked == item
            assert item in self.waiting if self.waiting else item is None
            if item:
                flow = [one for one in self.waiting if one.flow == item.flow]
                assert item == next(one for one in flow if one.priority == item.priority)
                assert not self.user.by_priority or item.priority == max(x.priority for x in flow)
                self.waiting.remove(item)

        @precondition(lambda self: self.waiting and hasattr(self.user, "remove"))
        @rule(data=st.data())
        def remove(self, data: st.DataObject) -> None:
            self.waiting.remove(item := data.draw(st.sampled_from(self.waiting)))
            self.user.remove(self.queue, item)

    options = settings(
        max_examples=CASES_MAX,
        database=None,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )
    with suppress(AssertionError):
        run_state_machine_as_test(seed(number)(Machine), settings=options)
        return False
    return True


def _mean_seconds(find: Callable[[type[Queue], int], bool], description: type[Queue]) -> float:
    started = time.process_time()
    if not all(find(description, number) for number in SEEDS):
        raise AssertionError(f"{find.__name__} misses {description.__name__}")
    return (time.process_time() - started) / len(SEEDS)


def rows() -> Iterator[Row]:
    sys.path.insert(0, str(QUEUELIB))
    from schedref.conformance.adapters.workqueue.queuelib import RoundRobin

    bugs: dict[str, type[Queue]] = {
        "queuelib drops a false item": RoundRobin,
        "equals leave newest first": NewestFirst,
        "a removal breaks the heap": RemovesWithoutHeapify,
        "`peek` shows the wrong end": PeeksAtTheEnd,
        "the ninth item is lost": LosesTheNinth,
    }
    registry.component("workqueue")
    for name, bug in bugs.items():
        ours, peer = _mean_seconds(_by_schedref, bug), _mean_seconds(_by_hypothesis, bug)
        yield published(speedup(f"Find and shrink: {name}, beside Hypothesis", ours, peer, 10))
