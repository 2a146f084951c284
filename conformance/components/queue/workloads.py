"""Cases for the policy queue: a mix of every move, and the workloads that a mix seldom reaches."""

from collections import Counter
from collections.abc import Callable, Iterator
from typing import Any

from schedref.conformance.case import Choices, Generator
from schedref.conformance.components.queue.features import LONG_JUMP_S
from schedref.invariants.queue.ledger import QueueLedger
from schedref.model.queue.messages import (
    Advance,
    BadInput,
    BreakCallback,
    Cancel,
    Command,
    Config,
    Crash,
    Drain,
    Finish,
    Inspect,
    Join,
    Leave,
    Misuse,
    PolicyClass,
    Pop,
    RecheckAllWorkers,
    RecheckWorker,
    Reply,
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
# Tried in order. Each is a method, what it needs, and the percentage of cases and of their steps
# that have it. None stands for all.
WORKLOADS: dict[str, tuple[set[str], int | None, int | None]] = {
    "crash": ({"awaited", "crashes"}, 70, 70),
    "contest": ({"contestants"}, None, None),
    "thinning": ({"bare"}, 15, None),
    "churn": ({"bare", "memory"}, 15, None),
    "bad_input": ({"bad-input"}, 20, 30),
    "stray": (set(), 10, 10),
    "broken_callback": ({"host", "callbacks"}, 20, 10),
    "removal_between_views": ({"look"}, None, 70),
    "parking": ({"bare"}, 60, None),
    "giant_worker": ({"host", "fractions"}, 70, None),
    "blocking": ({"host"}, 30, 70),
}


class QueueGenerator(Generator[QueueLedger]):
    steps_max = 50

    def __init__(self, choose: Choices, features: frozenset[str]) -> None:
        super().__init__(choose, features)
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
            crashes = not bare and {"awaited", "crashes"} <= self.features and choose.chance(35)
            return Config(tuple(map(self._contestant, names)), bare=bare, awaited=crashes)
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
        choose, config = self.choose, self.ledger.config
        facts = dict.fromkeys(self.features, True) | {"bare": config.bare, "host": not config.bare}
        facts |= {"contestants": bool(self._sizes), "look": bool(self.ledger.look)}
        facts["awaited"] = config.awaited
        facts["fractions"] = any(each.busy_quarters for each in config.classes)
        for name, (needs, cases, steps) in WORKLOADS.items():
            if all(map(facts.get, needs)) and (not cases or choose.enabled(name, cases)):
                workload: Callable[[], Command | None] = getattr(self, f"_{name}")
                if (not steps or choose.chance(steps)) and (command := workload()):
                    return command
        moves = BARE_MOVES if config.bare else HOST_MOVES
        moves = {**moves, "advance": 6} if "clock" in self.features else moves
        return self._move(choose.swarm(moves, always=("submit", "pop", "finish")))

    def _bad_input(self) -> Command:
        return BadInput(self.choose.pick(list(Misuse)))

    def _stray(self) -> Command:
        strays: list[Command] = [Pop(), Drain(), Finish(), Submit("stray", "unknown")]
        return self.choose.pick([*strays, Submit(self._request(), "a")])

    def _crash(self) -> Command:
        """Builds up a backlog behind two workers, and then one of them, or a newcomer, crashes."""
        workers = sorted(self.ledger.fleet.batch_tokens)
        if len(workers) < 2:
            return self._move("join")
        if len(self.ledger.entries) < 4 and self.choose.chance(80):
            return self._submit()
        return Crash(self.choose.pick((*workers, 4)))

    def _broken_callback(self) -> Command:
        return BreakCallback(is_interrupted=self.choose.chance(50))

    def _removal_between_views(self) -> Command:
        if self.ledger.look and self.ledger.look.removed:
            return Inspect()
        return self._move(self.choose.pick(REMOVALS[: 3 if self.ledger.config.bare else 1]))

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
            return self._advance(max(0, head.due_s - ledger.now_s))
        moves: list[Command] = [Cancel(head.request), RecheckWorker(head.pinned or 1), Pop()]
        return choose.pick(moves)

    def _giant_worker(self) -> Join | None:
        """It has room under a load at which the others are busy."""
        return None if GIANT.worker in self.ledger.fleet.batch_tokens else GIANT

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
        return self._advance(1) if has_clock and choose.enabled("expiry") else Pop()

    def _advance(self, seconds: int) -> Advance:
        is_early = "early-readings" in self.features and self.choose.enabled("early readings", 30)
        return Advance(seconds, self.choose.pick((1, 1, 2, 3)) if is_early else 0)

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
        """Classes build up backlogs of like requests, since shares show only over a long run."""
        serves_early = self._has_giants or self.choose.enabled("early service", 30)
        if serves_early and self.choose.chance(25):
            return self._move("pop" if self.ledger.config.bare else "finish")
        # A class saves up for a giant. With the giant gone, it has credit for several requests.
        heads = self._heads() if self._has_giants else []
        giants = [head for head in heads if head.raw_tokens > self._sizes[head.policy_class]]
        if giants and self.choose.chance(10):
            return Cancel(giants[0].request)
        # The class with the fewest laps' worth waiting, so that all run out together.
        waiting = Counter(entry.policy_class for entry in self.ledger.entries)
        if self.choose.enabled("equal counts"):
            name = min(self._sizes, key=waiting.__getitem__)
        else:
            classes = self.ledger.config.classes
            laps = {c.name: waiting[c.name] * self._sizes[c.name] / c.quantum for c in classes}
            name = min(laps, key=laps.__getitem__)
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
                return self._advance(choose.pick((1, 1, 2, 5, 0, 7200)))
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
        earlier = sum(name.startswith(policy_class) for name in self._names)
        self._names.append(f"{policy_class}{earlier + 1}")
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

    def has_failed(self, command: Command, reply: Reply) -> bool:
        return bool(reply.refusal or reply.failed or reply.expired or reply.invalid)

    def calm(self) -> Iterator[Command]:
        """Everything that waits is served."""
        yield Inspect()
        if self.ledger.config.bare:
            yield RecheckAllWorkers()
        for _ in range(len(self.ledger.entries) + len(self.ledger.fleet.running)):
            if self.ledger.entries:
                yield Pop() if self.ledger.config.bare else Finish()
        yield Inspect()
