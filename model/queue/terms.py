"""The terms that the model and the laws are both written in: entries, lanes and workers."""

import math
from collections.abc import Collection, Iterable

from schedref.model.immutable import evolve, frozen
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config
from schedref.model.values import Map

# Fine enough that unequal WSPT scores stay unequal as whole numbers.
SCORE_SCALE = 10**12

# A class's name, and the pinned worker or None for its shared lane.
Lane = tuple[str, int | None]


@frozen
class Entry:
    """A waiting request. All of it is fixed on arrival. The lower `rank` goes first."""

    request: str
    policy_class: str
    raw_tokens: int
    cached_tokens: int
    pinned: int | None
    allowed: frozenset[int] | None
    due_s: int | None
    rank: tuple[int, float, int]

    @property
    def cost(self) -> int:
        return self.raw_tokens - self.cached_tokens or 1

    @property
    def lane(self) -> Lane:
        return self.policy_class, self.pinned


def entry_for(submit: say.Submit, policy_class: say.PolicyClass, now_s: int) -> Entry:
    cached = min(submit.cached_tokens, submit.tokens)
    jump_s = max(0, submit.jump_s)
    score = {
        "fcfs": jump_s - now_s,
        "lcfs": jump_s + now_s,
        "wspt": (1 + jump_s) * SCORE_SCALE // (submit.tokens - cached or 1),
    }[policy_class.policy]
    due_s = None if submit.timeout_s is None else now_s + submit.timeout_s
    rank = (-submit.strict_priority, math.inf if due_s is None else due_s, -score)
    placement = submit.pinned, submit.allowed
    return Entry(submit.request, policy_class.name, submit.tokens, cached, *placement, due_s, rank)


def counters(entries: Iterable[Entry], policy_class: str) -> dict[say.LimitKind, int]:
    own = [entry for entry in entries if entry.policy_class == policy_class]
    return {
        "requests": len(own),
        "raw_tokens": sum(entry.raw_tokens for entry in own),
        "cached_tokens": sum(entry.cached_tokens for entry in own),
    }


def due_by(entries: Iterable[Entry], now_s: int) -> list[Entry]:
    return [entry for entry in entries if entry.due_s is not None and entry.due_s <= now_s]


def matching(entries: Iterable[Entry], removal: say.Removal) -> list[Entry]:
    match removal:
        case say.Cancel(request):
            return [entry for entry in entries if entry.request == request]
        case say.TakeIf(requests, name):
            return [e for e in entries if e.request in requests and name in (None, e.policy_class)]
        case say.Retain(requests):
            return [entry for entry in entries if entry.request not in requests]
    return list(entries)


@frozen
class Running:
    request: str
    worker: int
    tokens: int


@frozen
class Fleet:
    """The workers with the size of a batch on each, and what runs on them, oldest first."""

    batch_tokens: Map[int, int]
    running: tuple[Running, ...] = ()

    @classmethod
    def of(cls, config: Config) -> "Fleet":
        return cls(Map(dict.fromkeys(range(1, config.workers + 1), config.batch_tokens)))

    def after(self, command: say.HostCommand) -> "Fleet":
        match command:
            case say.Join(worker, batch_tokens) if worker not in self.batch_tokens:
                return evolve(self, batch_tokens=self.batch_tokens.set(worker, batch_tokens))
            case say.Leave(worker):
                elsewhere = tuple(each for each in self.running if each.worker != worker)
                return Fleet(self.batch_tokens.without(worker), elsewhere)
            case say.Finish(None):
                return evolve(self, running=self.running[1:])
            case say.Finish(request):
                return evolve(self, running=tuple(r for r in self.running if r.request != request))
        return self

    def book(self, entry: Entry, worker: int) -> "Fleet":
        booking = Running(entry.request, worker, entry.raw_tokens - entry.cached_tokens)
        return Fleet(self.batch_tokens, (*self.running, booking))

    def load(self, worker: int) -> int:
        return sum(each.tokens for each in self.running if each.worker == worker)

    def eligible(self, entry: Entry) -> list[int]:
        wanted = entry.allowed if entry.pinned is None else {entry.pinned}
        return sorted(each for each in self.batch_tokens if wanted is None or each in wanted)

    def is_busy(self, worker: int, policy_class: say.PolicyClass) -> bool:
        load = self.load(worker)
        tokens, quarters = policy_class.busy_tokens, policy_class.busy_quarters
        return (tokens is not None and load > tokens) or (
            quarters is not None and 4 * load > quarters * self.batch_tokens[worker]
        )

    def can_run(self, entry: Entry, policy_class: say.PolicyClass) -> bool:
        """A request with no worker to wait for is let out too, so that it can fail."""
        workers = self.eligible(entry)
        return not workers or not all(self.is_busy(each, policy_class) for each in workers)


def is_void(command: Command, config: Config, entries: Collection[Entry], fleet: Fleet) -> bool:
    """A command for the other kind of queue, an unknown class and a name in use do nothing."""
    if isinstance(command, say.Submit):
        names = [entry.request for entry in entries] + [each.request for each in fleet.running]
        return config.named(command.policy_class) is None or command.request in names
    return isinstance(command, say.HostCommand if config.bare else say.BareCommand)
