"""Seeded cases for the policy queue: a mix of every action, and biased workloads."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import product
from typing import Any

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf
from schedref.invariants.queue.actions import QueueActions
from schedref.invariants.queue.ledger import QueueLedger
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config, Reply
from schedref.model.queue.terms import Entry

QUANTA = (1, 2, 3, 10, 30, 100, 1000)
TOKENS = (1, 2, 3, 10, 25, 50, 100)
# A class's quantum and the size of its requests.
SMALL_REQUESTS = ((10, 10), (30, 10), (100, 10))
LARGE_REQUESTS = ((10, 20), (30, 70), (30, 100), (100, 200), (1, 10))
WORKERS = (1, 2, 3)
DEEP_BACKLOG = 20
BURST = 15
GIANT = say.Join(5, batch_tokens=1000)
REMOVALS = ("cancel", "take_if", "retain")
# The percentage of cases that have each of these topics. The others are in every case.
RARE_TOPICS = {"bad input": 30, "strays": 30, "callbacks": 40}
TOPICS = ("service", "cancels", "time", "views", "lanes", "bulk removals", "workers")


class QueueGenerator(ActionGenerator[QueueLedger]):
    actions = QueueActions
    steps_max = 50
    _is_rechecked = False

    def bounds(self) -> Bounds:
        self._names: list[str] = []
        # In the fair-sharing workload, the size of each class's requests.
        self._sizes: dict[str, int] = {}
        config, sometimes = self._config(), self.sometimes
        values = (
            *(like for own in config.classes for like in self._submits(own.name, config)),
            Like(say.Cancel, request=self._request),
            Like(
                say.Pop,
                rejects=lambda: self._some((0, 30, 70, 100) if self.may("rejects", 80) else (0,)),
            ),
            Like(
                say.TakeIf,
                requests=lambda: self._some((20,)) | {self._request()},
                policy_class=OneOf(None, None, "a", "b"),
            ),
            Like(say.Retain, requests=lambda: self._some((70,))),
            Like(say.Finish, request=self._finisher),
            Like(
                say.Advance,
                seconds=OneOf(1, 1, 2, 5, 0, 7200),
                early_readings=sometimes("early readings", OneOf(1, 1, 2, 3), 30, 100),
            ),
            Like(say.Join, worker=OneOf(*WORKERS, 4), batch_tokens=OneOf(100, 4, 20)),
            Like(
                say.Crash,
                worker=lambda: self.choose.pick((*sorted(self.ledger.fleet.batch_tokens), 4)),
            ),
            *(Like(kind, worker=OneOf(*WORKERS)) for kind in (say.Leave, say.RecheckWorker)),
        )
        rare = (topic for topic, percent in RARE_TOPICS.items() if self.may(topic, percent))
        return Bounds(config, values, (*TOPICS, *rare, *["crashes"] * config.awaited))

    def _submits(self, name: str, config: Config) -> list[Like]:
        sometimes = self.sometimes
        has_clock = "clock" in self.features
        jumps = (
            (1, 2, 9, -3) if has_clock else (say.LONG_JUMP_S, 9 * say.LONG_JUMP_S, -say.LONG_JUMP_S)
        )
        usual = {
            "request": lambda: self._fresh_or_reused(name),
            "policy_class": name,
            "tokens": OneOf(*(TOKENS[:3] if self.may("small", 35) else TOKENS)),
            "cached_tokens": sometimes("cache", OneOf(1, 2, 10, 100), 50),
            "strict_priority": sometimes("strict priority", OneOf(1, 2, 2**32 - 1)),
            "jump_s": sometimes("jumps", OneOf(*jumps), 50),
            "timeout_s": sometimes("deadlines", OneOf(1, 2, 3, 5, 60, 0), 50),
        }
        lanes = OneOf(*WORKERS) if self.may("many lanes") else 1
        pins = sometimes("pins", lanes, 65, 95 if self.may("all pins") else 50)
        pairs = OneOf(*map(frozenset, product(WORKERS, WORKERS)))
        has_lists = not config.bare and self.may("allow lists")
        return [Like(say.Submit, pinned=pins, **usual)] * 3 + [
            Like(say.Submit, allowed=pairs, **usual)
        ] * has_lists

    def _config(self) -> Config:
        choose = self.choose
        bare = "bare" in self.features and ("host" not in self.features or choose.chance(60))
        is_steady_backlog = choose.chance(25)
        self._has_giants = not is_steady_backlog and choose.chance(10)
        if is_steady_backlog or self._has_giants:
            names = "abc" if choose.chance(20) else "ab"
            crashes = not bare and {"awaited", "crashes"} <= self.features and choose.chance(35)
            return Config(tuple(map(self._backlogged_class, names)), bare=bare, awaited=crashes)
        if not bare and choose.chance(10):
            # Workers of unequal batches are busy at unequal loads.
            return Config((say.PolicyClass("a", 100, busy_quarters=1),), choose.pick((1, 2)))
        classes = tuple(map(self._class, "abcd"[: choose.pick((1, 1, 2, 2, 3, 4))]))
        workers, batch_tokens = choose.pick((1, 1, 2, 2, 3, 3, 0)), choose.pick((100, 4, 20))
        awaited = not bare and "awaited" in self.features and choose.chance(35)
        return Config(classes, workers, batch_tokens, bare, awaited)

    def _backlogged_class(self, name: str) -> say.PolicyClass:
        small = SMALL_REQUESTS if self.may("small requests", 70) else ()
        quantum, self._sizes[name] = self.choose.pick(small * 2 + LARGE_REQUESTS)
        return say.PolicyClass(name, quantum, busy_tokens=0)

    def _class(self, name: str) -> say.PolicyClass:
        policies: Any = ("fcfs", "wspt", *(["lcfs"] if "lcfs" in self.features else []))
        quarters = self._sometimes("fractions", (0, 1, 2, 6))
        is_by_fraction = quarters is not None and self.choose.chance(60)
        return say.PolicyClass(
            name,
            self.choose.pick(QUANTA),
            self.choose.pick(policies),
            None if is_by_fraction else self.choose.pick((0, 0, 0, 1, 10, 50, None)),
            quarters,
            self._sometimes("request limits", (1, 2, 4, 0)),
            self._sometimes("token limits", (1, 10, 50, 200, 0)),
            self._sometimes("cached limits", (1, 2, 10, 0)),
        )

    def _sometimes(self, switch: str, options: tuple[int, ...]) -> int | None:
        if self.choose.enabled(switch, 35) and self.choose.chance(50):
            return self.choose.pick(options)
        return None

    def length(self) -> int:
        """Shares show only over a long run."""
        return self.steps_max if self._sizes and not self._has_giants else super().length()

    def workload(self) -> Any:
        config, features = self.ledger.config, self.features
        has_fractions = any(each.busy_quarters for each in config.classes)
        # Tried in order: whether each applies, and to which percentage of cases and of steps.
        workloads: dict[Callable[[], Any], tuple[object, int, int]] = {
            self._crash: (config.awaited and "crashes" in features, 70, 70),
            self._fair_sharing: (self._sizes, 100, 100),
            self._bad_inputs: ("bad_input" in self._kinds, 20, 80),
            self._expiry: ("clock" in features, 20, 50),
            self._thinning: (config.bare, 15, 100),
            self._churn: (config.bare and "memory" in features, 15, 100),
            self._removal_between_views: (self.ledger.look, 100, 70),
            self._parking: (config.bare, 60, 100),
            self._giant_worker: (has_fractions and not config.bare, 70, 100),
            self._blocking: (not config.bare, 30, 70),
        }
        for workload, (applies, cases, steps) in workloads.items():
            is_on = applies and self.may(workload.__name__, cases) and self.choose.chance(steps)
            if is_on and (command := workload()):
                return command
        return None

    def _crash(self) -> Any:
        """Builds up a backlog behind two workers, and then one of them, or a newcomer, crashes."""
        if len(self.ledger.fleet.batch_tokens) < 2:
            return self.act("join")
        is_short = len(self.ledger.entries) < 4 and self.choose.chance(80)
        return self.act("submit" if is_short else "crash")

    def _bad_inputs(self) -> Any:
        """There are many kinds, so some cases are mostly these."""
        return self.act("bad_input")

    def _expiry(self) -> Command | None:
        """The clock moves just to a deadline."""
        due = [entry.due_s for entry in self.ledger.entries if entry.due_s is not None]
        if due:
            return self._advance(max(0, self.choose.pick(due) - self.ledger.now_s))
        return (
            say.Submit(self._fresh("a"), "a", 100, timeout_s=2) if self.choose.chance(50) else None
        )

    def _removal_between_views(self) -> Any:
        if self.ledger.look and self.ledger.look.removed:
            return say.Inspect()
        return self.act(self.choose.pick(REMOVALS[: 3 if self.ledger.config.bare else 1]))

    def _parking(self) -> Command | None:
        """Parks lanes, removes or rechecks their heads, and pops at once."""
        choose, ledger = self.choose, self.ledger
        was_rechecked, self._is_rechecked = self._is_rechecked, False
        if was_rechecked or (ledger.freed and choose.chance(60)):
            return say.Pop()
        if not choose.chance(30):
            return None
        heads = self._heads()
        parked = [head for head in heads if head.lane in ledger.maybe_parked]
        if not any(head.pinned for head in heads):
            name = choose.pick(ledger.config.classes).name
            return say.Submit(self._fresh(name), name, pinned=1)
        if not parked:
            return say.Pop(frozenset(head.request for head in heads))
        head = choose.pick(parked)
        if sum(entry.lane == head.lane for entry in ledger.entries) == 1:
            return say.Submit(self._fresh(head.policy_class), head.policy_class, pinned=head.pinned)
        if head.due_s is not None and choose.chance(50):
            return self._advance(max(0, head.due_s - ledger.now_s))
        self._is_rechecked = choose.chance(35)
        if self._is_rechecked:
            return say.RecheckWorker(head.pinned or 1)
        return say.Cancel(head.request) if choose.chance(50) else say.Pop()

    def _giant_worker(self) -> Command | None:
        """It has room under a load at which the others are busy."""
        fleet = self.ledger.fleet
        if GIANT.worker not in fleet.batch_tokens:
            return GIANT
        name = next(each.name for each in self.ledger.config.classes if each.busy_quarters)
        if not fleet.load(GIANT.worker) and self.choose.chance(50):
            return say.Submit(self._fresh(name), name, 200, pinned=GIANT.worker)
        return say.Submit(self._fresh(name), name, 50) if self.choose.chance(30) else None

    def _blocking(self) -> Command:
        """A head that waits for worker 1 holds up a request for any worker, and is cancelled."""
        waiting = [entry for entry in self.ledger.entries if entry.lane == ("a", None)]
        if len(waiting) > 1:
            return say.Cancel(waiting[0].request)
        return say.Submit(self._fresh("a"), "a", 100, allowed=None if waiting else frozenset({1}))

    def _thinning(self) -> Any:
        """Fills one lane in a shuffled order, removes most of it, and then pops or waits."""
        choose, waiting = self.choose, [entry.request for entry in self.ledger.entries]
        has_clock = "clock" in self.features
        if len(self._names) < DEEP_BACKLOG:
            timeout_s = choose.integer(1, DEEP_BACKLOG) if has_clock else None
            rank = choose.integer(0, 9)
            return say.Submit(self._fresh("a"), "a", strict_priority=rank, timeout_s=timeout_s)
        if len(waiting) > DEEP_BACKLOG // 3:
            return say.Cancel(choose.pick(waiting)) if choose.chance(60) else self.act("retain")
        return self._advance(1) if has_clock and choose.enabled("expiry") else say.Pop()

    def _advance(self, seconds: int) -> say.Advance:
        is_early = "early-readings" in self.features and self.choose.enabled("early readings", 30)
        return say.Advance(seconds, self.choose.pick((1, 1, 2, 3)) if is_early else 0)

    def _churn(self) -> Command:
        """The first request stays. The others are cancelled as they come, or after a burst."""
        choose, waiting = self.choose, self.ledger.entries
        is_burst = choose.enabled("burst")
        if not is_burst or len(self._names) >= BURST:
            if len(waiting) > 1:
                return say.Cancel(waiting[-1].request)
            if is_burst:
                return say.Inspect()
        name = self._fresh("a")
        lane = len(self._names) if choose.enabled("many lanes") else 1
        return say.Submit(
            name,
            "a",
            pinned=lane if choose.enabled("pins") else None,
            strict_priority=int(bool(waiting) and choose.enabled("overtaking")),
            timeout_s=60 if "clock" in self.features and choose.enabled("deadlines") else None,
        )

    def _fair_sharing(self) -> Any:
        """Classes build up backlogs of like requests."""
        serves_early = self._has_giants or self.choose.enabled("early service", 30)
        if serves_early and self.choose.chance(25):
            return self.act("pop" if self.ledger.config.bare else "finish")
        # A class saves up for a giant. With the giant gone, it has credit for several requests.
        heads = self._heads() if self._has_giants else []
        giants = [head for head in heads if head.raw_tokens > self._sizes[head.policy_class]]
        if giants and self.choose.chance(10):
            return say.Cancel(giants[0].request)
        # The class with the fewest laps' worth waiting, so that all run out together.
        waiting = Counter(entry.policy_class for entry in self.ledger.entries)
        if self.choose.enabled("equal counts"):
            name = min(self._sizes, key=waiting.__getitem__)
        else:
            classes = self.ledger.config.classes
            laps = {c.name: waiting[c.name] * self._sizes[c.name] / c.quantum for c in classes}
            name = min(laps, key=laps.__getitem__)
        is_giant = self._has_giants and not waiting[name] and self.choose.chance(50)
        return say.Submit(self._fresh(name), name, self._sizes[name] * (20 if is_giant else 1))

    def _some(self, percents: tuple[int, ...]) -> frozenset[str]:
        percent = self.choose.pick(percents)
        waiting = [entry.request for entry in self.ledger.entries]
        return frozenset(self.choose.subset(waiting, percent) if percent else ())

    def _finisher(self) -> str | None:
        running = [each.request for each in self.ledger.fleet.running]
        return self.choose.pick((None, None, *running, *self._names[-1:]))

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

    def _fresh_or_reused(self, policy_class: str) -> str:
        is_reused = self._names and self.may("reused names", 20) and self.choose.chance(40)
        return self.choose.pick(self._names) if is_reused else self._fresh(policy_class)

    def has_failed(self, command: Command, reply: Reply) -> bool:
        return bool(reply.refusal or reply.failed or reply.expired or reply.invalid)

    def calm(self) -> Iterator[Command]:
        """Everything that waits is served."""
        yield say.Inspect()
        if self.ledger.config.bare:
            yield say.RecheckAllWorkers()
        for _ in range(len(self.ledger.entries) + len(self.ledger.fleet.running)):
            if self.ledger.entries:
                yield say.Pop() if self.ledger.config.bare else say.Finish()
        yield say.Inspect()
