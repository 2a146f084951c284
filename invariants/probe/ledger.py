"""What an observer knows about a router, happening by happening."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Literal, Self, TypeVar

from attrs import field

from schedref.invariants.probe import beliefs as belief
from schedref.invariants.probe.beliefs import NO_ROUND, Beliefs, ReplicaReport
from schedref.model.immutable import evolve, frozen
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Command, Config, Happening, Reply
from schedref.model.values import EMPTY, Map

Kind = TypeVar("Kind")


@frozen
class Rest:
    """Everything that was set off at an instant has run its course. Only now is anything due."""


@frozen
class Caller:
    request: str
    has_model: bool = False
    is_retry: bool = False
    is_cancelled: bool = False
    # A later request that was routed while this one waited.
    overtaken_by: str | None = None


@frozen
class SeenRound:
    deadline_ms: int
    age_ms: int = 0
    running: frozenset[str] = frozenset()
    # The cancelled probes that have not ended, each with the round's age at its cancellation.
    cleaning: Map[str, int] = EMPTY
    logged: frozenset[str] = frozenset()
    phase: Literal["open", "cancelled", "ended", "ended cancelled"] = "open"

    def after(self, happening: say.Happening) -> "SeenRound":
        match happening:
            case say.ProbeSent(replica=name):
                return evolve(self, running=self.running | {name})
            case say.ProbeCancelled(replica=name):
                cleaning = self.cleaning.set(name, self.age_ms)
                return evolve(self, running=self.running - {name}, cleaning=cleaning)
            case say.ProbeEnded(replica=name):
                cleaning = self.cleaning.without(name)
                return evolve(self, running=self.running - {name}, cleaning=cleaning)
            case say.StragglerLogged(replica=name):
                return evolve(self, logged=self.logged | {name})
            case say.RoundCancelled():
                return evolve(self, phase="cancelled")
            case say.RoundEnded():
                return evolve(self, phase="ended" if self.phase == "open" else "ended cancelled")
        return self

    @property
    def has_ended(self) -> bool:
        return self.phase.startswith("ended")


@frozen
class Scene:
    config: Config
    replicas: Map[str, say.Join] = EMPTY
    listed: frozenset[str] = frozenset()
    # Those that were on the list at any point since the last rest.
    lately_listed: frozenset[str] = frozenset()
    # Those that the router may have evicted since the last list, and those that it must have.
    suspected: frozenset[str] = frozenset()
    buried: frozenset[str] = frozenset()
    # Those that it was sent again while the report of their death was on its way.
    relisted: frozenset[str] = frozenset()
    beliefs: Beliefs = frozenset()
    callers: tuple[Caller, ...] = ()
    rounds: Map[int, SeenRound] = EMPTY
    unlogged: frozenset[tuple[int, str]] = frozenset()
    # How long requests have waited, none being routed, while a replica had room.
    stalled_ms: int = 0
    idle_ms: int = 0

    def caller(self, request: str) -> Caller | None:
        return next((one for one in self.callers if one.request == request), None)

    def reports_of(self, replica: str) -> list[ReplicaReport]:
        return [one for one in self.beliefs if one.replica == replica]

    def with_room(self) -> list[str]:
        """The replicas that a probe would find to have room."""
        return [name for name in sorted(self.listed - self.suspected) if self._has_room(name)]

    def _has_room(self, name: str) -> bool:
        behaviour = self.replicas[name].behaviour
        return (
            behaviour.result == "answer"
            and behaviour.queue_length < self.replicas[name].limit
            and behaviour.answer_ms is not None
            and behaviour.answer_ms < self.config.longest_probe_ms
        )

    def told(self, command: Command) -> "Scene":
        match command:
            case say.Join(replica=name):
                first = self.replicas.get(name, command)
                join = say.Join(name, command.behaviour, first.limit)
                scene = evolve(self, replicas=self.replicas.set(name, join))
                return scene._updated(self.listed | {name})
            case say.Leave():
                return self._updated(self.listed - {command.replica})
            case say.Become(replica=name) if name in self.replicas:
                join = evolve(self.replicas[name], behaviour=command.behaviour)
                return evolve(self, replicas=self.replicas.set(name, join))
            case say.Report() if command.replica in self.replicas:
                return self._reported(command)
            case say.Request() if not self.caller(command.request):
                caller = Caller(command.request, bool(command.model), command.is_retry)
                return evolve(self, callers=(*self.callers, caller), idle_ms=0)
            case say.Cancel():
                callers = (
                    evolve(one, is_cancelled=True) if one.request == command.request else one
                    for one in self.callers
                )
                return evolve(self, callers=tuple(callers))
        return self

    def _updated(self, listed: frozenset[str]) -> "Scene":
        """A death that a round has yet to deal with may evict the replica once more."""
        dying = {
            one.replica for one in self.beliefs if one.says == "dead" and one.round is not None
        }
        blank = {ReplicaReport(name, "nothing") for name in (listed ^ self.listed) | self.suspected}
        return evolve(
            self,
            listed=listed,
            lately_listed=self.lately_listed | listed,
            suspected=frozenset(dying),
            buried=frozenset(),
            relisted=frozenset(dying),
            beliefs=self.beliefs | blank,
            idle_ms=0,
        )

    def _reported(self, report: say.Report) -> "Scene":
        if report.news in ("sent", "finished"):
            return evolve(self, beliefs=self.beliefs | {ReplicaReport(report.replica, "count")})
        scene = self._received(report.replica, report.news, report.queue_length, NO_ROUND)
        scene = scene._taken_in(NO_ROUND)
        return evolve(scene, beliefs=belief.closed(scene.beliefs, NO_ROUND))

    def _received(self, replica: str, says: Any, queue_length: int, round: int | None) -> "Scene":
        says = "nothing" if says == "unavailable" else says
        report = ReplicaReport(replica, says, queue_length, round)
        suspected = self.suspected | {replica} if says == "dead" else self.suspected
        return evolve(self, beliefs=belief.arrived(self.beliefs, report), suspected=suspected)

    def _taken_in(self, round: int) -> "Scene":
        fresh = [one for one in self.beliefs if one.round == round and not one.is_taken_in]
        if not fresh:
            return self
        dead = {one.replica for one in fresh if one.says == "dead"} - self.relisted
        return evolve(self, beliefs=belief.taken_in(self.beliefs, round), buried=self.buried | dead)

    def after(self, happening: Happening) -> "Scene":
        scene = self
        match happening:
            case say.TimePassed():
                return self._later(happening.ms)
            case say.Drew():
                return self
            case say.RoundStarted():
                seen = SeenRound(happening.deadline_ms)
                return evolve(self, rounds=self.rounds.set(happening.round, seen))
            case say.Routed() | say.RequestCancelled() | say.RequestFailed():
                return self._caller_left(happening)
            case say.ErrorLogged():
                return evolve(self, unlogged=self.unlogged - {(happening.round, happening.replica)})
            case say.ProbeEnded():
                scene = self._probe_ended(happening)
            case say.ProbeCancelled():
                # A router may forget what it knew of a replica that is late.
                scene = self._received(happening.replica, "nothing", 0, None)
            case say.RoundEnded():
                scene = self._round_ended(happening)
        if (moved := scene.rounds.get(happening.round)) is None:
            return scene
        return evolve(scene, rounds=scene.rounds.set(happening.round, moved.after(happening)))

    def _probe_ended(self, ended: say.ProbeEnded) -> "Scene":
        name, seen = ended.replica, self.rounds.get(ended.round)
        if ended.outcome == "cleanup_error":
            return evolve(self, unlogged=self.unlogged | {(ended.round, name)})
        is_late = ended.outcome in ("stopped", "late_answer")
        if seen is None or seen.has_ended or is_late or name not in self.replicas:
            return self
        if ended.outcome in ("error", "interrupted"):
            return self._received(name, "nothing", 0, None)
        return self._received(name, ended.outcome, ended.queue_length, ended.round)

    def _round_ended(self, ended: say.RoundEnded) -> "Scene":
        seen = self.rounds.get(ended.round)
        scene = self._taken_in(ended.round) if seen and seen.phase == "open" else self
        return evolve(scene, beliefs=belief.closed(scene.beliefs, ended.round))

    def _caller_left(self, left: say.Routed | say.RequestCancelled | say.RequestFailed) -> "Scene":
        caller = self.caller(left.request)
        if caller is None:
            return self
        at = self.callers.index(caller)
        earlier, later = self.callers[:at], self.callers[at + 1 :]
        if isinstance(left, say.Routed) and not (caller.has_model or caller.is_retry):
            earlier = tuple(evolve(one, overtaken_by=left.request) for one in earlier)
        stalled_ms = 0 if isinstance(left, say.Routed) or not earlier + later else self.stalled_ms
        return evolve(self, callers=earlier + later, stalled_ms=stalled_ms)

    def rested(self) -> "Scene":
        """Takes in the results of rounds at their deadline, and forgets what is over."""
        scene = self
        for number, seen in self.rounds.items():
            if seen.phase == "open" and seen.age_ms >= seen.deadline_ms:
                scene = scene._taken_in(number)
        return evolve(
            scene,
            lately_listed=self.listed,
            beliefs=belief.aged(scene.beliefs, 0, self.config.cache_ms),
            rounds=Map(item for item in self.rounds.items() if not item[1].has_ended),
            unlogged=frozenset(),
        )

    def _later(self, ms: int) -> "Scene":
        return evolve(
            self,
            beliefs=belief.aged(self.beliefs, ms, self.config.cache_ms),
            rounds=Map(
                (number, evolve(seen, age_ms=seen.age_ms + ms))
                for number, seen in self.rounds.items()
            ),
            stalled_ms=self.stalled_ms + ms if self.callers and self.with_room() else 0,
            idle_ms=0 if self.callers or not self.listed - self.suspected else self.idle_ms + ms,
        )


@frozen
class ProbeLedger:
    scene: Scene
    is_frozen: bool = False
    # The last step's happenings and rests by their type, each with the scene just before it.
    _moments: dict[type, list[tuple[Scene, Any]]] = field(factory=dict, eq=False, repr=False)

    @classmethod
    def open(cls, config: Config, features: frozenset[str]) -> Self:
        return cls(Scene(config))

    def record(self, command: Command, reply: Reply) -> Self:
        if self.is_frozen or reply.is_frozen:
            return type(self)(self.scene, is_frozen=True)
        scene = self.scene.told(command)
        moments: dict[type, list[tuple[Scene, Any]]] = defaultdict(list)
        for moment in _with_rests(command, reply):
            moments[type(moment)].append((scene, moment))
            scene = scene.rested() if isinstance(moment, Rest) else scene.after(moment)
        return type(self)(scene, False, moments)

    def moments(self, kind: type[Kind]) -> list[tuple[Scene, Kind]]:
        return self._moments.get(kind, [])


def _with_rests(command: Command, reply: Reply) -> Iterator[Happening | Rest]:
    for happening in reply.happenings:
        if isinstance(happening, say.TimePassed):
            yield Rest()
        yield happening
    if command.turns is None:
        yield Rest()
