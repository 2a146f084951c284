"""Breadth-first search of a scope. The first breach of a law is a shortest one."""

import gc
import time
from array import array
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from enum import Enum
from typing import Any, NamedTuple

from attrs import Factory, define, frozen

from schedref.invariants.law import Breach, Event, Law, Ledger
from schedref.invariants.scope import Progress, Scope
from schedref.invariants.search._keys import Keys
from schedref.invariants.search._steps import Steps
from schedref.invariants.search.graph import DISTURBANCE, NO_PARENT, StateGraph
from schedref.invariants.search.liveness import Cycle, fair_cycle
from schedref.model.machine import Machine

STATES_MAX = 2_000_000
STATES_PER_PROGRESS = 64
CONFIRMING_ROUNDS = 20
FALSE_CYCLE = "the scope's key merges states with different futures, so a cycle was not confirmed"

AnyEvent = Event[Any, Any, Any]
# Told of each edge: its two ends, its step, and the laws that the step breaks.
EdgeWatcher = Callable[[int, int, AnyEvent, Sequence[str]], None]


@frozen
class Counterexample:
    """The last step is the breach. If the machine raised there, that step's reply is None."""

    config: Any
    steps: tuple[tuple[Any, Any], ...]
    breach: Breach


@frozen
class Lasso:
    """After the stem, the cycle can repeat for ever. With no cycle, the run can stop for good."""

    config: Any
    stem: tuple[tuple[Any, Any], ...]
    cycle: tuple[tuple[Any, Any], ...]
    law: str
    # In words: what is still waited for, and when.
    actual: str


@define
class Exploration:
    states: int = 0
    edges: int = 0
    depth: int = 0
    finished: bool = False
    exercised: Counter[str] = Factory(Counter)
    # By law and kind, shortest first.
    counterexamples: dict[tuple[str, str], Counterexample] = Factory(dict)
    crash: Counterexample | None = None
    lassos: dict[str, Lasso] = Factory(dict)
    # Why a progress law without a lasso has not passed.
    unconfirmed: dict[str, str] = Factory(dict)

    def joined(self, other: "Exploration") -> "Exploration":
        """With the search of other configs, which share no state with these."""
        paths = [*self.counterexamples.items(), *other.counterexamples.items()]
        shortest: dict[tuple[str, str], Counterexample] = {}
        for key, path in sorted(paths, key=lambda pair: len(pair[1].steps)):
            shortest.setdefault(key, path)
        return Exploration(
            self.states + other.states,
            self.edges + other.edges,
            max(self.depth, other.depth),
            self.finished and other.finished,
            self.exercised + other.exercised,
            shortest,
            self.crash or other.crash,
            other.lassos | self.lassos,
            other.unconfirmed | self.unconfirmed,
        )


class Point(NamedTuple):
    state: Any
    ledger: Ledger


def _event(ledger: Ledger, command: Any, reply: Any) -> AnyEvent:
    return Event(ledger, command, reply, ledger.record(command, reply))


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Frozen values form no cycles, and the collector would only visit them over and over."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Search:
    """States are numbered as they are found; only the frontier holds them whole."""

    def __init__(
        self,
        machine: Machine[Any, Any, Any, Any],
        laws: Sequence[Law],
        scope: Scope,
        on_edge: EdgeWatcher | None = None,
    ) -> None:
        self._machine = machine
        self._laws = laws
        self._scope = scope
        self._on_edge = on_edge
        self._steps = Steps(machine, laws)
        self._keys = Keys()
        self._ids: dict[bytes, int] = {}
        # By the numbers that `_steps` gives to a state and a ledger, and to a command.
        self._ids_by_number: dict[tuple[int, int], int] = {}
        self._actions: dict[int, int] = {}
        self._graph = StateGraph()
        self._starts: list[tuple[Any, Point]] = []
        self._frontier: deque[tuple[int, Point]] = deque()
        # For each progress law, the explored states in which each thing waits.
        self._waits: list[tuple[Progress, defaultdict[Hashable, array[int]]]] = [
            (progress, defaultdict(lambda: array("i"))) for progress in scope.progress
        ]
        self._result = Exploration()

    @property
    def configs(self) -> list[Any]:
        """The config of each starting state. Those have the first ids."""
        return [config for config, _ in self._starts]

    def run(
        self,
        open_ledger: Callable[[Any], Ledger],
        budget_seconds: float,
        on_progress: Callable[[Exploration], None] = lambda exploration: None,
        states_max: int = STATES_MAX,
        configs: Iterable[Any] | None = None,
    ) -> Exploration:
        """A lasso among the states explored so far is real even if the budget runs out."""
        deadline = time.monotonic() + budget_seconds

        def may_go_on() -> bool:
            return len(self._ids) <= states_max and time.monotonic() < deadline

        with _without_collecting():
            for config in self._scope.configs() if configs is None else configs:
                if not may_go_on():
                    return self._result
                start = Point(self._machine.start(config), open_ledger(config))
                if self._visit(start, NO_PARENT, 0) == len(self._starts):
                    self._starts.append((config, start))
            while self._frontier and may_go_on():
                self._expand(*self._frontier.popleft())
                if len(self._graph.explored) % STATES_PER_PROGRESS == 1:
                    on_progress(self._result)
            self._result.finished = not self._frontier
            self._result.exercised = self._steps.exercised()
            for progress, waits in self._waits:
                self._judge_progress(progress, waits)
        return self._result

    def _expand(self, depth: int, point: Point) -> None:
        steps, source = self._steps, len(self._graph.explored)
        if steps.forget_if_full():
            self._ids_by_number.clear()
            self._actions.clear()
        state, ledger = steps.number(point.state), steps.number(point.ledger)
        for position, command in enumerate(map(steps.number, self._commands(source, point))):
            try:
                outcomes = steps.outcomes(state, command)
            except Exception as error:
                self._note_crash(source, steps.values[command], error)
                continue
            for next_state, reply in outcomes:
                next_ledger, verdicts = steps.record(ledger, command, reply)
                verdicts.edges += 1
                target = self._ids_by_number.get((next_state, next_ledger))
                if target is None:
                    after = Point(steps.values[next_state], steps.values[next_ledger])
                    target = self._visit(after, source, depth + 1, steps.values[command])
                    self._ids_by_number[next_state, next_ledger] = target
                self._add_edge(target, command, position)
                if verdicts.broken or self._on_edge:
                    step = steps.values[command], steps.values[reply]
                    self._note_edge(source, target, point.ledger, *step, verdicts.broken)
            self._result.edges += len(outcomes)
        self._graph.close_state()
        for progress, waits in self._waits:
            for thing in progress.waiting(point.ledger):
                waits[thing].append(source)

    def _commands(self, source: int, point: Point) -> Iterable[Any]:
        return self._scope.commands(*point)

    def _add_edge(self, target: int, command: int, position: int) -> None:
        """Only the search for cycles needs edges, so a scope without progress keeps none."""
        if self._waits:
            if command not in self._actions:
                self._actions[command] = self._action(self._steps.values[command])
            self._graph.add_edge(target, self._actions[command])

    def _note_edge(
        self,
        source: int,
        target: int,
        ledger: Ledger,
        command: Any,
        reply: Any,
        broken: Sequence[tuple[str, str]],
    ) -> None:
        for name, kind in broken:
            if (name, kind) not in self._result.counterexamples:
                # The words of a breach may tell of the very path that led there.
                config, steps, point = self._retrace(source)
                judge = next(law.judge for law in self._laws if law.name == name)
                verdicts = (judge(_event(each, command, reply)) for each in (point.ledger, ledger))
                breach = next(each for each in verdicts if isinstance(each, Breach))
                found = Counterexample(config, (*steps, (command, reply)), breach)
                self._result.counterexamples[name, kind] = found
        if self._on_edge:
            self._on_edge(source, target, _event(ledger, command, reply), [n for n, _ in broken])

    def _note_crash(self, source: int, command: Any, error: Exception) -> None:
        if self._result.crash is None:
            config, steps, _ = self._retrace(source)
            crash = Breach("a reply", f"{type(error).__name__}: {error}")
            self._result.crash = Counterexample(config, (*steps, (command, None)), crash)

    def _action(self, command: Any) -> int:
        return self._graph.number_of(self._scope.fair_action(command), self._scope.is_calm(command))

    def _outcomes(self, point: Point, command: Any) -> Iterator[tuple[AnyEvent, Point]]:
        try:
            outcomes = tuple(self._machine.outcomes(point.state, command))
        except Exception:
            # The search has noted this crash.
            return
        for state, reply in outcomes:
            event = _event(point.ledger, command, reply)
            yield event, Point(state, event.after)

    def _key(self, point: Point) -> bytes:
        return self._keys.packed(self._scope.key(*point))

    def _visit(self, point: Point, parent: int, depth: int, command: Any = None) -> int:
        fresh_id = len(self._ids)
        state_id = self._ids.setdefault(self._key(point), fresh_id)
        if state_id == fresh_id:
            self._graph.parents.append(parent)
            self._frontier.append((depth, point))
            self._result.states += 1
            self._result.depth = depth
        return state_id

    def _retrace(self, state_id: int) -> tuple[Any, tuple[tuple[Any, Any], ...], Point]:
        """Runs the machine again along the path by which a state was first reached."""
        first, *rest = self._graph.path_to(state_id)
        config, point = self._starts[first]
        steps = []
        for target in rest:
            event, point = next(self._moves_to(point, target))
            steps.append((event.command, event.reply))
        return config, tuple(steps), point

    def _moves_to(self, point: Point, target: int) -> Iterator[tuple[AnyEvent, Point]]:
        for command in self._scope.commands(point.state, point.ledger):
            for event, after in self._outcomes(point, command):
                if self._ids.get(self._key(after)) == target:
                    yield event, after

    def _judge_progress(self, progress: Progress, waits: dict[Hashable, "array[int]"]) -> None:
        waiting = {state for states in waits.values() for state in states}
        self._result.exercised[progress.law] += len(waiting)
        if progress.and_stays:
            cycle = fair_cycle(self._graph, set(self._graph.explored), waiting)
            cycles = [(cycle, thing) for thing in waits if cycle and cycle.entry in waits[thing]]
        else:
            tried = ((fair_cycle(self._graph, set(waits[one]), waits[one]), one) for one in waits)
            cycles = [(cycle, thing) for cycle, thing in tried if cycle]
        cycles.sort(key=lambda pair: (pair[0].entry, len(pair[0].edges), repr(pair[1])))
        for cycle, thing in cycles:
            if lasso := self._confirm(progress, cycle, thing):
                self._result.lassos.setdefault(progress.law, lasso)
                return
            self._result.unconfirmed[progress.law] = FALSE_CYCLE

    def _confirm(self, progress: Progress, cycle: Cycle, thing: Hashable) -> Lasso | None:
        """Goes round on the machine itself, since the graph knows only keys."""
        config, stem, point = self._retrace(cycle.entry)
        steps: list[tuple[Any, Any]] = []
        for target, action in cycle.edges * CONFIRMING_ROUNDS:
            # Later rounds may use fresh names, and so other actions.
            is_first_round = len(steps) < len(cycle.edges)
            for event, after in self._moves_to(point, target):
                taken = self._action(event.command)
                fits = taken == action if is_first_round else taken != DISTURBANCE
                if fits and (progress.and_stays or thing in progress.waiting(after.ledger)):
                    steps.append((event.command, event.reply))
                    point = after
                    break
            else:
                return None
        when = "in every round" if progress.and_stays else "however often the cycle repeats"
        waits = progress.phrase.format(thing.value if isinstance(thing, Enum) else thing)
        actual = f"{waits}, {when if steps else 'and nothing has to change that'}"
        return Lasso(config, stem, tuple(steps[: len(cycle.edges)]), progress.law, actual)
