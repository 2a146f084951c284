"""Cases for the policy queue.

Most are a mix of everything. Some are a contest, in which a few classes build up a backlog of
like requests and are then served to the end, since shares show only over a long stretch. A few
thin out a deep backlog, since an order that is kept lazily breaks only there, and a
few pass many requests through behind one that stays.
"""

from collections import Counter
from collections.abc import Iterator
from typing import Any

from schedref.conformance.case import Choices, Generator
from schedref.conformance.components.queue.features import LONG_JUMP_S
from schedref.invariants.queue.ledger import QueueLedger
from schedref.model.queue.messages import (
    Advance,
    BadInput,
    Cancel,
    Command,
    Config,
    Drain,
    Finish,
    Flaw,
    Inspect,
    Join,
    Leave,
    PolicyClass,
    Pop,
    RecheckAllWorkers,
    RecheckWorker,
    Retain,
    Submit,
    TakeIf,
)
from schedref.model.queue.terms import Entry

QUANTA = (1, 2, 3, 10, 30, 100, 1000)
TOKENS = (1, 2, 3, 10, 25, 50, 100)
# A class's quantum and the size of its requests.
CONTESTANTS = ((10, 10), (30, 10), (100, 10), (10, 20), (30, 70), (30, 100), (100, 200), (1, 10))
WORKERS = (1, 2, 3)
HOST_MOVES = {"submit": 24, "finish": 10, "cancel": 4, "join": 2, "leave": 2, "inspect": 3}
BARE_MOVES = {
    **{"submit": 24, "pop": 18, "cancel": 6, "take if": 4, "retain": 2, "drain": 1},
    **{"recheck": 4, "recheck all": 3, "inspect": 6},
}
DEEP_BACKLOG = 20
BURST = 15
GIANT = Join(5, batch_tokens=1000)
REMOVALS = ("cancel", "take if", "retain")


class QueueGenerator(Generator[QueueLedger]):
    steps_max = 50

    def __init__(self, choose: Choices, features: frozenset[str]) -> None:
        super().__init__(choose, features)
        self._submitted: Counter[str] = Counter()
        self._names: list[str] = []
        # In a contest, the size of each class's requests.
        self._sizes: dict[str, int] = {}

    def config(self) -> Config:
        choose = self.choose
        bare = "bare" in self.features and ("host" not in self.features or choose.chance(60))
        is_even_contest = choose.chance(25)
        self._has_giants = not is_even_contest and choose.chance(10)
        if is_even_contest or self._has_giants:
            names = "abc" if choose.chance(20) else "ab"
            return Config(tuple(map(self._contestant, names)), bare=bare)
        classes = tuple(map(self._class, "abcd"[: choose.pick((1, 1, 2, 2, 3, 4))]))
        workers, batch_tokens = choose.pick((1, 1, 2, 2, 3, 3, 0)), choose.pick((100, 4, 20))
        awaited = not bare and "awaited" in self.features and choose.chance(35)
        return Config(classes, workers, batch_tokens, bare, awaited)

    def _contestant(self, name: str) -> PolicyClass:
        quantum, self._sizes[name] = self.choose.pick(CONTESTANTS)
        return PolicyClass(name, quantum, busy_tokens=0)

    def _class(self, name: str) -> PolicyClass:
        policies: Any = ("fcfs", "wspt", *(["lcfs"] if "lcfs" in self.features else []))
        quarters = self._sometimes("fractions", (0, 1, 2, 6))
        is_by_fraction = quarters is not None and self.choose.chance(60)
        return PolicyClass(
            name,
            self.choose.pick(QUANTA),
            self.choose.pick(policies),
            None if is_by_fraction else self.choose.pick((0, 0, 0, 1, 10, 50, None)),
            quarters,
            self._sometimes("request limits", (1, 2, 4, 0)),
            self._sometimes("token limits", (1, 10, 50, 200, 0)),
            self._sometimes("cached limits", (1, 2, 10, 0)),
        )

    def _sometimes(self, switch: str, options: tuple[int, ...], percent: int = 35) -> int | None:
        if self.choose.enabled(switch, percent) and self.choose.chance(50):
            return self.choose.pick(options)
        return None

    def command(self) -> Command:
        choose, bare = self.choose, self.ledger.config.bare
        if self._sizes:
            return self._contest()
        if bare and choose.enabled("thinning", 15):
            return self._thinning()
        if bare and "memory" in self.features and choose.enabled("churn", 15):
            return self._churn()
        if "bad-input" in self.features and choose.enabled("bad input", 20) and choose.chance(30):
            return BadInput(choose.pick(list(Flaw)))
        if choose.enabled("strays", 10) and choose.chance(10):
            strays: list[Command] = [Pop(), Drain(), Finish(), Submit("stray", "unknown")]
            strays.append(Submit(self._request(), "a"))
            return choose.pick(strays)
        # A view, a removal and another view show what the removal did.
        if (look := self.ledger.look) and choose.chance(70):
            return (
                Inspect() if look.removed else self._move(choose.pick(REMOVALS[: 3 if bare else 1]))
            )
        if bare and choose.enabled("parking", 60) and (command := self._parking()):
            return command
        if not bare and (join := self._giant_worker()):
            return join
        if not bare and choose.enabled("blocking", 30) and choose.chance(70):
            return self._blocking()
        moves = BARE_MOVES if bare else HOST_MOVES
        if "clock" in self.features:
            moves = {**moves, "advance": 6}
        return self._move(choose.swarm(moves, always=("submit", "pop", "finish")))

    def _parking(self) -> Command | None:
        """Parks lanes, removes their heads, and pops before anything is rechecked."""
        choose, ledger = self.choose, self.ledger
        if ledger.freed and choose.chance(60):
            return Pop()
        if not choose.chance(30):
            return None
        heads = self._heads()
        parked = [head for head in heads if head.lane in ledger.maybe_parked]
        if not parked:
            return Pop(frozenset(head.request for head in heads)) if heads else None
        head = choose.pick(parked)
        if head.due_s is not None and choose.chance(50):
            return Advance(max(0, head.due_s - ledger.now_s))
        moves: list[Command] = [Cancel(head.request), RecheckWorker(head.pinned or 1), Pop()]
        return choose.pick(moves)

    def _giant_worker(self) -> Join | None:
        """It has room under a load at which the others are busy."""
        ledger = self.ledger
        has_fractions = any(each.busy_quarters for each in ledger.config.classes)
        if has_fractions and GIANT.worker not in ledger.fleet.batch_tokens:
            return GIANT if self.choose.enabled("giant worker", 70) else None
        return None

    def _blocking(self) -> Command:
        """A head that waits for worker 1 holds up a request for any worker, and is cancelled."""
        waiting = [entry for entry in self.ledger.entries if entry.lane == ("a", None)]
        if len(waiting) > 1:
            return Cancel(waiting[0].request)
        return Submit(self._fresh("a"), "a", 100, allowed=None if waiting else frozenset({1}))

    def _thinning(self) -> Command:
        """Fills one lane in a shuffled order, removes most of it, and then pops or waits."""
        choose, waiting = self.choose, [entry.request for entry in self.ledger.entries]
        has_clock = "clock" in self.features
        if len(self._names) < DEEP_BACKLOG:
            timeout_s = choose.integer(1, DEEP_BACKLOG) if has_clock else None
            rank = choose.integer(0, 9)
            return Submit(self._fresh("a"), "a", strict_priority=rank, timeout_s=timeout_s)
        if len(waiting) > DEEP_BACKLOG // 3:
            return Cancel(choose.pick(waiting)) if choose.chance(60) else self._move("retain")
        return Advance(1) if has_clock and choose.enabled("expiry") else Pop()

    def _churn(self) -> Command:
        """The first request stays. The others are cancelled as they come, or after a burst."""
        choose, waiting = self.choose, self.ledger.entries
        is_burst = choose.enabled("burst")
        if not is_burst or len(self._names) >= BURST:
            if len(waiting) > 1:
                return Cancel(waiting[-1].request)
            if is_burst:
                return Inspect()
        name = self._fresh("a")
        lane = len(self._names) if choose.enabled("many lanes") else 1
        return Submit(
            name,
            "a",
            pinned=lane if choose.enabled("pins") else None,
            strict_priority=int(bool(waiting) and choose.enabled("overtaking")),
            timeout_s=60 if "clock" in self.features and choose.enabled("deadlines") else None,
        )

    def _contest(self) -> Command:
        serves_early = self._has_giants or self.choose.enabled("early service", 30)
        if serves_early and self.choose.chance(25):
            return self._move("pop" if self.ledger.config.bare else "finish")
        # A class saves up for a giant. With the giant gone, it has credit for several requests.
        heads = self._heads() if self._has_giants else []
        giants = [head for head in heads if head.raw_tokens > self._sizes[head.policy_class]]
        if giants and self.choose.chance(10):
            return Cancel(giants[0].request)
        # The class with the fewest rounds' worth waiting, so that all run out together.
        waiting = Counter(entry.policy_class for entry in self.ledger.entries)
        if self.choose.enabled("equal counts"):
            name = min(self._sizes, key=waiting.__getitem__)
        else:
            classes = self.ledger.config.classes
            name = min(
                classes, key=lambda c: waiting[c.name] * self._sizes[c.name] / c.quantum
            ).name
        is_giant = self._has_giants and not waiting[name] and self.choose.chance(50)
        return Submit(self._fresh(name), name, self._sizes[name] * (20 if is_giant else 1))

    def _move(self, move: str) -> Command:
        choose = self.choose
        waiting = [entry.request for entry in self.ledger.entries]
        match move:
            case "submit":
                return self._submit()
            case "pop":
                percent = choose.pick((0, 30, 70, 100)) if choose.enabled("rejects", 80) else 0
                return Pop(frozenset(choose.subset(waiting, percent) if percent else ()))
            case "cancel":
                return Cancel(self._request())
            case "take if":
                taken = frozenset((self._request(), *choose.subset(waiting, 20)))
                return TakeIf(taken, choose.pick((None, None, "a", "b")))
            case "retain":
                return Retain(frozenset(choose.subset(waiting, 70)))
            case "finish":
                names = [each.request for each in self.ledger.fleet.running]
                return Finish(choose.pick((None, None, *names, *self._names[-1:])))
            case "advance":
                return Advance(choose.pick((1, 1, 2, 5, 0, 7200)))
            case "join":
                return Join(choose.pick((*WORKERS, 4)), choose.pick((100, 4, 20)))
            case "leave" | "recheck":
                return (Leave if move == "leave" else RecheckWorker)(choose.pick(WORKERS))
        plain: dict[str, Command] = {"drain": Drain(), "recheck all": RecheckAllWorkers()}
        return plain.get(move, Inspect())

    def _heads(self) -> list[Entry]:
        return [entries[0] for entries in self.ledger.heads().values()]

    def _request(self) -> str:
        """Mostly one that waits, and often a lane head."""
        if not self.ledger.entries or self.choose.chance(10):
            return self.choose.pick(("nobody", *self._names))
        heads = self._heads()
        return self.choose.pick(heads if self.choose.chance(50) else self.ledger.entries).request

    def _fresh(self, policy_class: str) -> str:
        self._submitted[policy_class] += 1
        self._names.append(f"{policy_class}{self._submitted[policy_class]}")
        return self._names[-1]

    def _submit(self) -> Submit:
        choose, sometimes = self.choose, self._sometimes
        name = choose.pick(self.ledger.config.classes).name
        has_clock = "clock" in self.features
        jumps = (1, 2, 9, -3) if has_clock else (LONG_JUMP_S, 9 * LONG_JUMP_S, -LONG_JUMP_S)
        pinned = allowed = None
        if choose.enabled("pins", 65) and choose.chance(95 if choose.enabled("all pins") else 50):
            pinned = choose.pick(WORKERS if choose.enabled("many lanes") else (1,))
        elif not self.ledger.config.bare and choose.enabled("allow lists") and choose.chance(40):
            allowed = frozenset((choose.pick(WORKERS), choose.pick(WORKERS)))
        cached = sometimes("cache", (1, 2, 10, 100), 50) if "cached-tokens" in self.features else 0
        is_reused = self._names and choose.enabled("reused names", 20) and choose.chance(40)
        return Submit(
            choose.pick(self._names) if is_reused else self._fresh(name),
            name,
            choose.pick(TOKENS[:3] if choose.enabled("small", 35) else TOKENS),
            cached or 0,
            pinned,
            allowed,
            sometimes("strict priority", (1, 2, 2**32 - 1)) or 0,
            sometimes("jumps", jumps, 50) or 0,
            sometimes("deadlines", (1, 2, 3, 5, 60, 0), 50) if has_clock else None,
        )

    def calm(self) -> Iterator[Command]:
        """Everything that waits is served."""
        yield Inspect()
        if self.ledger.config.bare:
            yield RecheckAllWorkers()
        for _ in range(len(self.ledger.entries) + len(self.ledger.fleet.running)):
            if self.ledger.entries:
                yield Pop() if self.ledger.config.bare else Finish()
        yield Inspect()
