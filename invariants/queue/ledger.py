"""What an observer knows about a policy queue.

An observer cannot see which lanes are parked, nor how a tie was broken. So a lane counts as
runnable only if it cannot be parked, and every entry that may be its head passes the test.
"""

from collections.abc import Callable, Collection, Iterable
from typing import Self

from attrs import field

from schedref.invariants.queue import shares
from schedref.model.immutable import evolve, frozen
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config, Reply
from schedref.model.queue.terms import Entry, Fleet, Lane, entry_for, is_void, matching
from schedref.model.values import EMPTY, Map


@frozen
class Choice:
    """A request being served, and what was known just before."""

    entry: Entry
    worker: int | None
    passed: bool
    # The entries that may have been the head of its lane.
    lane_heads: list[Entry]
    # For each runnable lane, the last entry that may have been its head.
    runnable: list[Entry]
    before: "QueueLedger"
    # With this request counted.
    leads: shares.Leads


@frozen
class Look:
    """The last view, and the requests removed since, while nothing else has happened."""

    view: say.View
    removed: frozenset[str] = frozenset()


@frozen
class QueueLedger:
    config: Config
    fleet: Fleet
    now_s: int = 0
    # In order of arrival.
    entries: tuple[Entry, ...] = ()
    maybe_parked: frozenset[Lane] = frozenset()
    # Lanes that may have been parked until their head was removed.
    freed: frozenset[Lane] = frozenset()
    # The greatest cost in each class since it was last empty.
    largest: Map[str, int] = EMPTY
    leads: shares.Leads = EMPTY
    look: Look | None = None
    features: frozenset[str] = frozenset()
    # The rest describes the last step only.
    choices: tuple[Choice, ...] = field(default=(), eq=False)
    strangers: tuple[str, ...] = field(default=(), eq=False)
    # If the step ended on a pop that gave nothing, the runnable heads that it left.
    left_waiting: list[Entry] | None = field(default=None, eq=False)

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(config, Fleet.of(config), features=features)

    def policy_class(self, name: str) -> say.PolicyClass:
        return next(each for each in self.config.classes if each.name == name)

    def allowance(self, ahead: str, behind: str) -> int:
        quanta = self.policy_class(ahead).quantum, self.policy_class(behind).quantum
        return shares.allowance(quanta, (self.largest[ahead], self.largest[behind]))

    def is_void(self, command: Command) -> bool:
        return is_void(command, self.config, self.entries, self.fleet)

    def arrival(self, command: Command) -> Entry | None:
        if not isinstance(command, say.Submit) or self.is_void(command):
            return None
        return entry_for(command, self.policy_class(command.policy_class), self.now_s)

    def outranks(self, entry: Entry, other: Entry) -> bool:
        """Within one class. Only FCFS promises how a tie goes."""
        if entry.rank != other.rank or self.policy_class(entry.policy_class).policy != "fcfs":
            return entry.rank < other.rank
        return self.entries.index(entry) < self.entries.index(other)

    def heads(self) -> dict[Lane, list[Entry]]:
        """For each lane, the entries that may be its head."""
        ordered = {each.name for each in self.config.classes if each.policy == "fcfs"}
        heads: dict[Lane, list[Entry]] = {}
        for entry in self.entries:
            best = heads.get(lane := entry.lane)
            if best is None or entry.rank < best[0].rank:
                heads[lane] = [entry]
            elif entry.rank == best[0].rank and entry.policy_class not in ordered:
                best.append(entry)
        return heads

    def record(self, command: Command, reply: Reply) -> Self:
        ledger = evolve(self, choices=(), strangers=(), left_waiting=None)
        is_void = self.is_void(command)
        if not is_void:
            ledger = ledger._commanded(command, reply)
        # An arrival that is overdue never waits, so it is never a lane's head.
        expired = [name for name in reply.expired if not self._is_overdue(command, name)]
        if unserved := (*reply.removed, *expired, *reply.failed):
            ledger = ledger._unserved(unserved)
        # A request that failed was paid for, at a moment that the reply does not tell.
        uncounted = {e.policy_class for e in self.entries if e.request in reply.failed}
        if isinstance(command, say.Submit) and command.request in reply.failed:
            uncounted.add(command.policy_class)
        for served in reply.served:
            ledger = ledger._served(served, command, uncounted)
        if uncounted:
            ledger = evolve(ledger, leads=shares.among(ledger.leads, {*ledger.largest} - uncounted))
        if not is_void and (not self.config.bare or isinstance(command, say.Pop)):
            ledger = ledger._popped(self, command, reply)
        look = self._look_after(command, reply)
        return ledger if look is ledger.look else evolve(ledger, look=look)

    def _is_overdue(self, command: Command, name: str) -> bool:
        entry = self.arrival(command)
        return entry is not None and entry.request == name and entry.due_s == self.now_s

    def _commanded(self, command: Command, reply: Reply) -> Self:
        if (entry := self.arrival(command)) and not reply.refusal:
            if entry.request in reply.expired and self._is_overdue(command, entry.request):
                return self
            name = entry.policy_class
            largest = self.largest.set(name, max(entry.cost, self.largest.get(name, 0)))
            return evolve(self, entries=(*self.entries, entry), largest=largest)
        match command:
            case say.Advance(seconds):
                return evolve(self, now_s=self.now_s + seconds)
            case say.RecheckAllWorkers():
                return evolve(self, maybe_parked=frozenset(), freed=frozenset())
            case say.RecheckWorker(worker):
                lanes = {(each.name, worker) for each in self.config.classes}
                return evolve(
                    self, maybe_parked=self.maybe_parked - lanes, freed=self.freed - lanes
                )
            case say.Retain():
                return self._unserved([each.request for each in matching(self.entries, command)])
        if isinstance(command, say.HostCommand):
            return evolve(self, fleet=self.fleet.after(command))
        return self

    def _unserved(self, names: Iterable[str]) -> Self:
        waiting = {entry.request: entry for entry in self.entries}
        strangers = tuple(name for name in names if waiting.pop(name, None) is None)
        freed = self.maybe_parked and {
            lane
            for lane, heads in self.heads().items()
            if lane in self.maybe_parked and not any(head.request in waiting for head in heads)
        }
        return evolve(
            self._with_only(waiting.values(), self.freed | freed, self.leads),
            maybe_parked=self.maybe_parked - freed,
            strangers=(*self.strangers, *strangers),
        )

    def _with_only(
        self, entries: Collection[Entry], freed: frozenset[Lane], leads: shares.Leads
    ) -> Self:
        backlogged = {entry.policy_class for entry in entries}
        return evolve(
            self,
            entries=tuple(entries),
            freed=freed and freed & {entry.lane for entry in entries},
            largest=self.largest.without(*(self.largest.keys() - backlogged)),
            leads=shares.among(leads, backlogged),
        )

    def _test(self, command: Command) -> Callable[[Entry], bool]:
        if not self.config.bare:
            return lambda entry: self.fleet.can_run(entry, self.policy_class(entry.policy_class))
        return lambda entry: isinstance(command, say.Pop) and entry.request not in command.rejects

    def _runnable(self, heads: dict[Lane, list[Entry]], command: Command) -> list[Entry]:
        passes = self._test(command)
        return [
            entries[-1]
            for lane, entries in heads.items()
            if lane not in self.maybe_parked and all(map(passes, entries))
        ]

    def _served(self, served: say.Served, command: Command, uncounted: set[str]) -> Self:
        entry = next((each for each in self.entries if each.request == served.request), None)
        if entry is None:
            return evolve(self, strangers=(*self.strangers, served.request))
        heads = self.heads()
        runnable = self._runnable(heads, command)
        contenders = {each.policy_class for each in (entry, *runnable)} - uncounted
        quanta = {c.name: c.quantum for c in self.config.classes if c.name in contenders}
        leads = shares.after_serving(self.leads, entry.policy_class, entry.cost, quanta)
        passed = self._test(command)(entry)
        choice = Choice(entry, served.worker, passed, heads[entry.lane], runnable, self, leads)
        others = [each for each in self.entries if each is not entry]
        is_booked = served.worker is not None and not self.config.bare
        return evolve(
            self._with_only(others, self.freed - {entry.lane}, leads),
            fleet=self.fleet.book(entry, served.worker or 0) if is_booked else self.fleet,
            maybe_parked=self.maybe_parked - {entry.lane},
            choices=(*self.choices, choice),
        )

    def _popped(self, before: "QueueLedger", command: Command, reply: Reply) -> Self:
        if not isinstance(command, say.Pop):
            return evolve(self, left_waiting=self._runnable(self.heads(), command))
        heads = before.heads()
        rejected = {
            lane
            for lane, entries in heads.items()
            if lane[1] is not None and any(entry.request in command.rejects for entry in entries)
        }
        return evolve(
            self,
            maybe_parked=self.maybe_parked | rejected,
            freed=self.freed - rejected,
            left_waiting=None if reply.served else before._runnable(heads, command),
        )

    def _look_after(self, command: Command, reply: Reply) -> Look | None:
        if reply.served or reply.failed:
            return None
        if isinstance(command, say.Inspect):
            return Look(reply.view) if reply.view and reply.view.classes else None
        if not self.look or self.is_void(command):
            return None
        if isinstance(command, say.Removal):
            removed = [entry.request for entry in matching(self.entries, command)]
        elif isinstance(command, say.Advance):
            removed = list(reply.expired)
        else:
            return None
        return Look(self.look.view, self.look.removed.union(removed))
