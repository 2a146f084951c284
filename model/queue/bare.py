"""The queue itself: entries in lanes, and the pop that chooses among them.

Each class has a shared lane, and a lane for each worker that requests are pinned to. Only lane
heads count. A pinned head that fails the dispatch test parks its lane, which pops then skip until
it is rechecked or its head goes.
"""

from collections.abc import Callable, Collection, Iterable

from schedref.model.immutable import evolve, frozen
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Config
from schedref.model.queue.ring import Ring, RoundRobin
from schedref.model.queue.terms import Entry, Fleet, Lane, counters, due_by, entry_for

Test = Callable[[Entry], bool]


@frozen
class State:
    config: Config
    fleet: Fleet
    ring: Ring
    now_s: int = 0
    # In order of arrival, which breaks ties.
    entries: tuple[Entry, ...] = ()
    parked: frozenset[Lane] = frozenset()
    # The classes whose parked lanes are tested when a pop next looks at them.
    rechecks: frozenset[str] = frozenset()


class BareQueue(RoundRobin):
    def entry(self, state: State, submit: say.Submit, policy_class: say.PolicyClass) -> Entry:
        return entry_for(submit, policy_class, state.now_s)

    def refusal(self, state: State, policy_class: say.PolicyClass) -> say.Refusal | None:
        """The newcomer is not counted, so one request may overshoot a token limit."""
        current = counters(state.entries, policy_class.name)
        for kind, per_worker in policy_class.limits.items():
            if per_worker is not None:
                limit = per_worker * len(state.fleet.batch_tokens)
                if current[kind] >= limit:
                    return say.Refusal(kind, current[kind], limit)
        return None

    def in_order(self, state: State, name: str) -> list[Entry]:
        own = (entry for entry in state.entries if entry.policy_class == name)
        return sorted(own, key=lambda entry: entry.rank)

    def heads(self, state: State, name: str) -> list[Entry]:
        """Best first."""
        heads: dict[Lane, Entry] = {}
        for entry in self.in_order(state, name):
            heads.setdefault(entry.lane, entry)
        return list(heads.values())

    def candidate(self, state: State, name: str, passes: Test) -> tuple[State, Entry | None]:
        """The best head that can run. Pinned heads are tested best first, until one passes."""
        heads, parked = self.heads(state, name), state.parked
        if name in state.rechecks:
            parked -= {head.lane for head in heads if passes(head)}
        for head in heads:
            if head.pinned is not None and head.lane not in parked:
                if passes(head):
                    break
                parked |= {head.lane}
        best = next((head for head in heads if head.lane not in parked and passes(head)), None)
        return evolve(state, parked=parked, rechecks=state.rechecks - {name}), best

    def pop(self, state: State, passes: Test) -> tuple[State, Entry | None]:
        classes = state.config.classes
        candidates: dict[int, Entry | None] = {}

        def cost_of(place: int) -> int | None:
            # Only the classes that the turn reaches are looked at, and so have lanes parked.
            nonlocal state
            if place not in candidates:
                state, candidates[place] = self.candidate(state, classes[place].name, passes)
            return entry.cost if (entry := candidates[place]) else None

        ring, place = self.arbitrate(state.ring, [each.quantum for each in classes], cost_of)
        served = None if place is None else candidates[place]
        return self.without(evolve(state, ring=ring), [served] if served else []), served

    def recheck_worker(self, state: State, worker: int) -> State:
        return evolve(state, parked=frozenset(lane for lane in state.parked if lane[1] != worker))

    def recheck_all_workers(self, state: State) -> State:
        return evolve(state, rechecks=frozenset(name for name, _ in state.parked))

    def due(self, state: State) -> list[Entry]:
        return due_by(state.entries, state.now_s)

    def remove(self, state: State, gone: Collection[Entry]) -> State:
        """Takes entries out unserved. It spends no credit and leaves the turn alone."""
        return self.without(evolve(state, parked=state.parked - self.unparked(state, gone)), gone)

    def unparked(self, state: State, gone: Collection[Entry]) -> set[Lane]:
        return {entry.lane for entry in gone if entry in self.heads(state, entry.policy_class)}

    def without(self, state: State, gone: Collection[Entry]) -> State:
        entries = tuple(entry for entry in state.entries if entry not in gone)
        return evolve(state, entries=entries, ring=self.forfeit(state, entries))

    def forfeit(self, state: State, entries: Iterable[Entry]) -> Ring:
        """An empty class has no credit."""
        backlogged = {entry.policy_class for entry in entries}
        accounts = zip(state.config.classes, state.ring.credits, strict=True)
        credits = tuple(credit if each.name in backlogged else 0 for each, credit in accounts)
        return evolve(state.ring, credits=credits)

    def view(self, state: State) -> say.View:
        classes = []
        for each, credit in zip(state.config.classes, state.ring.credits, strict=True):
            waiting = tuple(
                say.Waiting(e.request, e.due_s, e.pinned) for e in self.in_order(state, each.name)
            )
            requests, raw, cached = counters(state.entries, each.name).values()
            classes.append(say.ClassView(each.name, requests, raw, cached, credit, waiting))
        shown = () if state.config.awaited else tuple(classes)
        return say.View(len(state.entries), sum(each.raw_tokens for each in classes), shown)
