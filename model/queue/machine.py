"""The policy queue as a machine: bare, or inside the host that a router puts around it.

After every command the host pops until nothing comes out, and books each request on a worker
before the next pop. It may choose any worker that the request may use.
"""

from collections.abc import Iterable, Mapping
from functools import partial

from schedref.model.immutable import evolve
from schedref.model.machine import Machine
from schedref.model.queue import messages as say
from schedref.model.queue.bare import BareQueue, State
from schedref.model.queue.messages import Command, Config, Reply
from schedref.model.queue.ring import Ring
from schedref.model.queue.terms import Entry, Fleet, is_void, matching
from schedref.model.values import EMPTY

# The worker that a target was seen to choose for a request.
Picks = Mapping[str, int | None]


class Queue(BareQueue, Machine[Config, State, Command, Reply]):
    def start(self, config: Config) -> State:
        return State(config, Fleet.of(config), Ring((0,) * len(config.classes)))

    def step(self, state: State, command: Command, picks: Picks = EMPTY) -> tuple[State, Reply]:
        if is_void(command, state.config, state.entries, state.fleet):
            return state, say.NOTHING
        state, outcome = self.apply(state, command, picks)
        return (state, outcome) if state.config.bare else self.dispatch(state, outcome, picks)

    def apply(self, state: State, command: Command, picks: Picks) -> tuple[State, Reply]:
        match command:
            case say.Submit():
                return self.submit(state, command, picks)
            case say.Pop(rejects):
                state, entry = self.pop(state, lambda head: head.request not in rejects)
                return state, Reply((say.Served(entry.request),)) if entry else say.NOTHING
            case say.RecheckWorker(worker):
                return self.recheck_worker(state, worker), say.NOTHING
            case say.RecheckAllWorkers():
                return self.recheck_all_workers(state), say.NOTHING
            case say.Advance(seconds):
                state = evolve(state, now_s=state.now_s + seconds)
                due = self.due(state)
                return self.remove(state, due), Reply(expired=_names(due))
            case say.Finish() | say.Join() | say.Leave() | say.BreakCallback():
                return evolve(state, fleet=state.fleet.after(command)), say.NOTHING
            case say.BadInput():
                return state, Reply(invalid=True)
            case say.Inspect():
                return state, Reply(view=self.view(state))
        gone = matching(state.entries, command)
        outcome = say.NOTHING if isinstance(command, say.Retain) else Reply(removed=_names(gone))
        return self.remove(state, gone), outcome

    def submit(self, state: State, submit: say.Submit, picks: Picks) -> tuple[State, Reply]:
        policy_class = _class(state, submit.policy_class)
        entry = self.entry(state, submit, policy_class)
        if submit.timeout_s == 0:
            return state, Reply(expired=(entry.request,))
        if not state.config.bare and self.skips_the_queue(state, entry, policy_class):
            return self.place(state, entry, say.NOTHING, picks)
        if refusal := self.refusal(state, policy_class):
            return state, Reply(refusal=refusal)
        return evolve(state, entries=(*state.entries, entry)), say.NOTHING

    def skips_the_queue(self, state: State, entry: Entry, policy_class: say.PolicyClass) -> bool:
        """There is no worker to wait for, or the class may not queue and has no need to."""
        if not state.fleet.batch_tokens:
            return True
        return 0 in policy_class.limits.values() and self.can_run(state, entry)

    def can_run(self, state: State, entry: Entry) -> bool:
        return state.fleet.can_run(entry, _class(state, entry.policy_class))

    def dispatch(self, state: State, outcome: Reply, picks: Picks) -> tuple[State, Reply]:
        while True:
            # The host knows of every change in capacity, so no lane stays parked.
            state, entry = self.pop(state, partial(self.can_run, state))
            state = evolve(state, parked=frozenset())
            if entry is None:
                return state, outcome
            state, outcome = self.place(state, entry, outcome, picks)

    def place(
        self, state: State, entry: Entry, outcome: Reply, picks: Picks
    ) -> tuple[State, Reply]:
        workers = state.fleet.eligible(entry)
        if not workers:
            return state, evolve(outcome, failed=(*outcome.failed, entry.request))
        picked = picks.get(entry.request)
        worker = picked if picked and picked in workers else self.worker_for(state, entry, workers)
        served = (*outcome.served, say.Served(entry.request, worker))
        return evolve(state, fleet=state.fleet.book(entry, worker)), evolve(outcome, served=served)

    def worker_for(self, state: State, entry: Entry, workers: list[int]) -> int:
        fleet, own = state.fleet, _class(state, entry.policy_class)
        return min(workers, key=lambda worker: (fleet.is_busy(worker, own), fleet.load(worker)))

    def follow(self, state: State, command: Command, observed: Reply) -> tuple[State, Reply]:
        return self.step(state, command, {each.request: each.worker for each in observed.served})

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        if expected.view and observed.view:
            classes = observed.view.classes and expected.view.classes
            view = evolve(expected.view, classes=classes, kept=observed.view.kept)
            expected = evolve(expected, view=view)
        return expected == observed or _sorted(expected) == _sorted(observed)


def _class(state: State, name: str) -> say.PolicyClass:
    return next(each for each in state.config.classes if each.name == name)


def _names(entries: Iterable[Entry]) -> tuple[str, ...]:
    return tuple(entry.request for entry in entries)


def _sorted(outcome: Reply) -> Reply:
    lists = outcome.failed, outcome.removed, outcome.expired
    failed, removed, expired = (tuple(sorted(names)) for names in lists)
    return evolve(outcome, failed=failed, removed=removed, expired=expired)
