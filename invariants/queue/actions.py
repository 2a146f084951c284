"""The commands that a policy queue may get next."""

from itertools import count

from schedref.invariants.actions import Actions, action
from schedref.invariants.bounds import OneOf
from schedref.invariants.queue.ledger import QueueLedger
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Submit

# Any request that has left, or was never there.
STRANGER = "stranger"


class QueueActions(Actions[QueueLedger]):
    counted = "requests that wait or run"

    @property
    def waiting(self) -> list[str]:
        return [entry.request for entry in self.ledger.entries]

    @property
    def running(self) -> list[str]:
        return [each.request for each in self.ledger.fleet.running]

    def only_if_bare(self, is_bare: bool = True) -> None:
        self.draw.assume(self.ledger.config.bare == is_bare)

    @action(weight=24, always=True)
    def submit(self) -> Command:
        in_use = self.waiting + self.running
        self.draw.assume(self.has_room(len(in_use)))
        unused = next(name for at in count() if (name := f"r{at}") not in in_use)
        submit = self.fill(Submit, request=unused)
        self.draw.assume(submit.request not in in_use)
        return submit

    @action(weight=5, topic="cancels")
    def cancel(self) -> Command:
        return self.fill(say.Cancel, request=OneOf(*self.waiting or [STRANGER]))

    @action(weight=6, topic="time")
    def advance(self) -> Command:
        return self.fill(say.Advance)

    @action(weight=4, topic="views")
    def inspect(self) -> Command:
        return say.Inspect()

    @action(weight=18, topic="service", always=True)
    def pop(self) -> Command:
        self.only_if_bare()
        return self.fill(say.Pop, rejects=lambda: self.subset("rejects", self.waiting))

    @action(weight=4, topic="lanes")
    def recheck_worker(self) -> Command:
        self.only_if_bare()
        return self.fill(say.RecheckWorker, worker=1)

    @action(weight=3, topic="lanes")
    def recheck_all_workers(self) -> Command:
        self.only_if_bare()
        return say.RecheckAllWorkers()

    @action(weight=4, topic="bulk removals")
    def take_if(self) -> Command:
        self.only_if_bare()
        taken = self.subset("taken", self.waiting)
        return self.fill(say.TakeIf, requests=taken, policy_class=OneOf(None, "a"))

    @action(weight=2, topic="bulk removals")
    def retain(self) -> Command:
        self.only_if_bare()
        return self.fill(say.Retain, requests=lambda: self.subset("kept", self.waiting))

    @action(topic="bulk removals")
    def drain(self) -> Command:
        self.only_if_bare()
        return say.Drain()

    @action(weight=10, topic="service", always=True)
    def finish(self) -> Command:
        self.only_if_bare(False)
        return self.fill(say.Finish, request=OneOf(None, *self.running[1:]))

    @action(weight=2, topic="workers")
    def join(self) -> Command:
        self.only_if_bare(False)
        return self.fill(say.Join)

    @action(weight=2, topic="workers")
    def leave(self) -> Command:
        self.only_if_bare(False)
        return self.fill(say.Leave)

    @action(topic="crashes")
    def crash(self) -> Command:
        self.only_if_bare(False)
        return self.fill(say.Crash)

    @action(topic="callbacks")
    def break_callback(self) -> Command:
        self.only_if_bare(False)
        return self.fill(say.BreakCallback, is_interrupted=OneOf(False, True))

    @action(weight=4, topic="bad input")
    def bad_input(self) -> Command:
        return self.fill(say.BadInput, flaw=OneOf(*say.Misuse))

    @action(topic="strays")
    def stray(self) -> Command:
        """One that must do nothing: for the other kind of queue, a name in use, or no class."""
        config = self.ledger.config
        foreign = [say.Finish(), say.Leave(1)] if config.bare else [say.Pop(), say.Drain()]
        repeats = (Submit(name, config.classes[0].name) for name in self.waiting + self.running)
        strays: list[Command] = [*foreign, *repeats, Submit(STRANGER, "no such class")]  # type: ignore[list-item]
        return self.draw.choice("stray", strays)
