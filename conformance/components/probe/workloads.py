"""Seeded cases for request routing."""

from collections.abc import Iterable, Sequence
from typing import Any, get_args

from attrs import evolve

from schedref.conformance.case import ActionGenerator
from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.probe.actions import ProbeActions
from schedref.invariants.probe.laws import attempt_ms, stall_ms_max
from schedref.invariants.probe.ledger import ProbeLedger
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Behaviour, Command, Config

REPLICAS = ("a", "b", "c", "d")
TOPICS = ("Request", "Cancel", "Wait", "Join", "Leave", "Become", "Report", "deaths")
HOUR_MS = 3_600_000
# Replicas, and draws among them. The longer look shows a slighter bias, and costs more.
_FULL_HOUSES = ((4, 180),) * 7 + ((3, 600),)


class ProbeGenerator(ActionGenerator[ProbeLedger]):
    actions = ProbeActions
    steps_max = 20

    def bounds(self) -> Bounds:
        config, sometimes = self._config(), self.sometimes
        turns = sometimes("races", OneOf(0, 0, 1, 1, 2, 3, 4, 5), 30)
        counts = ("sent", "finished") * 2 if self.may_use("counts", 50) else ()
        request = Like(
            say.Request,
            is_retry=sometimes("retries", True, 30, 40),
            parent=sometimes("parents", "p", 25, 85),
            model=sometimes("models", "m", 20, 60),
            turns=turns,
        )
        join = Like(
            say.Join,
            replica=self._newcomer,
            behaviour=self._behaviour,
            limit=3 if self.may("roomy", 40) else OneOf(1, 1, 2),
            models=sometimes("models", frozenset({"m"}), 20),
            shares=OneOf("node", "zone", None) if config.locality else None,
            turns=turns,
        )
        values = (
            request,
            join,
            Like(say.Wait, ms=self._wait_ms, turns=turns),
            Like(say.Become, behaviour=self._behaviour, turns=turns),
            Like(say.Report, queue_length=Span(0, 3), turns=turns),
            Like(say.Report, news=OneOf("dead", "unavailable", *counts), turns=turns),
            *(Like(kind, turns=turns) for kind in (say.Cancel, say.Leave)),
        )
        topics = (*TOPICS, *["BadInput"] * self.may("bad input", 20))
        return Bounds(config, values, topics, at_once=6)

    def _config(self) -> Config:
        choose = self.choose
        others = [one for one in ("unordered", "capacity-fallback") if one in self.features]
        policies: Sequence[Any] = ("fifo", "fifo", *others)
        config = Config(choose.pick(policies), choose.pick((10_000, 10_000, 300, None)))
        # With no cache and slow replicas, a request waits and meets the others of its parent.
        self._is_crowded = choose.enabled("parents", 25) and choose.chance(50)
        if self._is_crowded:
            config = Config(choose.pick(policies[1:]), None)
        config = evolve(config, clock_creeps=self.may_use("creeping-clock", 10))
        if self.may_use("slow-probes", 40):
            config = evolve(config, slow_deadline_ms=choose.pick((60_000, 3000, 3000)))
        if self.may_use("locality", 20):
            localities: Sequence[Any] = ("first", "first", "ties")
            config = evolve(config, locality=choose.pick(localities))
        self._names = REPLICAS[: choose.pick((1, 2, 2, 2, 3, 4))]
        self._has_stragglers = len(self._names) > 1 and choose.chance(5)
        self._ends_in_outage = choose.chance(10)
        self._relieved = choose.integer(0, len(self._names) - 1)
        self._opening = self._full_house(config) if choose.chance(4) else []
        if self._opening or choose.chance(75):
            return config
        return evolve(
            config,
            deadline_ms=choose.pick((1, 100, 300)),
            deadline_max_ms=choose.pick((50, 200, 2000)),
            backoff_ms=choose.pick((1, 100)),
            backoff_max_ms=choose.pick((100, 1000)),
        )

    def _full_house(self, config: Config) -> list[Command]:
        """A request waits in vain for long enough to show whether the router's draws are even."""
        replicas, draws = self.choose.pick(_FULL_HOUSES)
        self._names = REPLICAS[:replicas]
        joins = [say.Join(name, Behaviour(queue_length=1)) for name in self._names]
        return [*joins, say.Request("r1"), say.Wait(draws * config.backoff_max_ms)]

    def workload(self) -> Any:
        if self._opening:
            return self._opening.pop(0)
        if "races" in self.features and self.may_use("recalls", 15) and self.choose.chance(50):
            return self._loss_in_a_race()
        move = self._telling_move()
        if move is None or self.choose.chance(30):
            return None
        return (move == "join" and self._relisting()) or self.act(move)

    def _loss_in_a_race(self) -> Command:
        """A replica must be probed, and is lost in the few turns that it takes to route to it."""
        choose, scene = self.choose, self.ledger.scene
        name = choose.pick(scene.with_room() or self._names)
        losses: Sequence[Command] = (say.Report(name, "dead"), say.Leave(name))
        self._opening = [
            *(say.Report(one, "unavailable") for one in sorted(scene.listed | {name})),
            say.Request("r7", turns=0),
            say.Request("r8", turns=choose.pick((1, 2, 3, 4, 4, 5, 5, 5, 6, 7))),
            choose.pick(losses),
        ]
        return say.Join(name)

    def _telling_move(self) -> str | None:
        """The move that puts a brief and delicate state to the test, where there is one."""
        scene = self.ledger.scene
        is_missing_some = len(scene.replicas) < len(self._names)
        if not scene.listed or (is_missing_some and self.choose.enabled("all join first")):
            return "join"
        if self._has_stragglers and (scene.rounds or is_missing_some):
            return "wait" if scene.rounds else "join"
        if self.choose.enabled("deaths in service", 20):
            if not scene.buried:
                return self.choose.pick(("die", "die", "request", None))
            return "join" if scene.callers or self.choose.chance(30) else "request"
        if self.choose.enabled("parents", 25) and len(scene.callers) < 2 and self.choose.chance(50):
            # Requests with one parent can be mistaken for each other only while both wait.
            return "request"
        if self.choose.enabled("untimely cancels", 40):
            if not scene.callers:
                return "request" if self.choose.chance(50) else None
            if any(seen.cleaning for seen in scene.rounds.values()):
                return "cancel"
            return "wait" if scene.rounds and self.choose.chance(50) else None
        return None

    def _relisting(self) -> say.Join | None:
        """The list is sent again by a controller that has not heard of a death."""
        evicted = sorted(self.ledger.scene.buried)
        if not evicted or self._has_stragglers or self.choose.chance(40):
            return None
        join = self.ledger.scene.replicas[self.choose.pick(evicted)]
        return self.choose.pick((join, evolve(join, behaviour=Behaviour(answer_ms=None))))

    def _newcomer(self) -> str:
        unlisted = [name for name in self._names if name not in self.ledger.scene.listed]
        return self.choose.pick(unlisted or self._names)

    def _behaviour(self) -> Behaviour:
        choose, config = self.choose, self.ledger.scene.config
        first_ms, longest_ms = config.deadline_ms, config.longest_deadline_ms
        if self._has_stragglers:
            # Rounds then have results to apply and a probe to wait for, both at once.
            straggler = Behaviour(answer_ms=None, cleanup_ms=choose.pick((first_ms, None)))
            return straggler if self.ledger.scene.replicas else Behaviour("dead")
        moods = {"well": 2, "full": 3, "slow": 2, "silent": 3, "dead": 2, "failing": 2}
        mood = choose.swarm(moods, always=("well",))
        if choose.enabled("no one is well", 20):
            mood = choose.pick(("silent", "silent", "dead", "failing"))
        elif len(self._names) > 2 and choose.enabled("all are full", 25):
            # The calm stretch gives one of them room, and the router must draw just that one.
            mood = "full"
        if self._is_crowded and choose.chance(80):
            mood = "slow"
        result: Any = "dead" if mood == "dead" else "answer"
        if mood == "failing":
            is_interrupted = self.may_use("interruptions", 20) and choose.chance(50)
            result = "interrupted" if is_interrupted else choose.pick(("unavailable", "error"))
        answer_ms: int | None = choose.pick((0, 0, 10))
        if mood in ("slow", "silent"):
            slow = (first_ms - 1, first_ms, first_ms + 1, longest_ms - 1, longest_ms)
            if config.slow_deadline_ms and choose.chance(60):
                slow = (longest_ms + 50, longest_ms + 50, 2500, 2999, 3000)
            answer_ms = None if mood == "silent" else choose.pick(slow)
        length = 3 if mood == "full" else choose.pick((0, 0, 1, 2))
        behaviour = Behaviour(result, length if result == "answer" else 0, answer_ms)
        if not choose.enabled("awkward clean-up", 60):
            return behaviour
        return evolve(
            behaviour,
            cleanup=choose.pick(get_args(say.Cleanup)),
            cleanup_ms=choose.pick((0, 10, first_ms, first_ms + 1, 3 * longest_ms, None)),
        )

    def _wait_ms(self) -> int:
        """Waits are short while requests wait, since the router is busy all through them."""
        choose, scene = self.choose, self.ledger.scene
        if not (scene.callers or scene.rounds) and choose.chance(25):
            cache_ms = scene.config.cache_ms or 1
            return choose.pick((cache_ms, cache_ms + 1, 5 * HOUR_MS))
        if scene.rounds and choose.chance(60):
            seen = choose.pick(list(scene.rounds.values()))
            left_ms = seen.deadline_ms - seen.age_ms % seen.deadline_ms
            return left_ms + choose.pick((0, 0, 0, -1, 1))
        return choose.pick((1, 10, 25, 100, 100, 250, 1000, 3000))

    def calm(self) -> Iterable[Command]:
        """One replica has room, the requests get time to find it, and the router time to rest."""
        scene = self.ledger.scene
        if scene.callers and not scene.with_room():
            if self._ends_in_outage and len(scene.callers) == 1:
                yield say.Wait(HOUR_MS)
            alive = sorted(scene.listed - self.ledger.scene.suspected)
            yield say.Become(alive[self._relieved % len(alive)]) if alive else say.Join("e")
        yield say.Wait(stall_ms_max(self.ledger.scene) + 3 * attempt_ms(scene.config))
