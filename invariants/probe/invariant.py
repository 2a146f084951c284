"""The invariant of a router that has one round at a time, and the commands that keep it so."""

from collections.abc import Callable, Mapping
from itertools import combinations, permutations
from typing import Any

from schedref.invariants.bounds import Like, OneOf, Span, drawn
from schedref.invariants.probe.actions import ProbeActions, only
from schedref.invariants.probe.beliefs import ReplicaReport
from schedref.invariants.probe.ledger import Caller, ProbeLedger, Scene, SeenRound
from schedref.invariants.proving.symbolic import Path
from schedref.model.immutable import evolve, frozen
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Command, Config
from schedref.model.probe.rounds import Probe, Round
from schedref.model.probe.state import Entry, Replica, Search, State
from schedref.model.values import Map

REQUEST, NUMBER = "r1", 1
SAYS: dict[str, Any] = {"answer": "answer", "dead": "dead", "unavailable": "nothing"}


@frozen(kw_only=True)
class Shape:
    # In the order of their joining, each with the pattern of its behaviour under a config.
    replicas: Mapping[str, Callable[[Config], Any]]
    has_cache: bool = False
    has_leaves: bool = False
    has_requests: bool = False

    def config(self, path: Path) -> Config:
        deadline_ms, backoff_ms = path.integer("deadline", 1), path.integer("backoff", 1)
        return Config(
            cache_ms=path.integer("cache", 1) if self.has_cache else None,
            deadline_ms=deadline_ms,
            deadline_max_ms=path.integer("deadline max", deadline_ms, 2 * deadline_ms),
            backoff_ms=backoff_ms,
            backoff_max_ms=path.integer("backoff max", 1, backoff_ms),
        )

    def _join(self, config: Config, name: str) -> Like:
        return Like(say.Join, replica=name, behaviour=self.replicas[name](config), limit=Span(1))

    def states(self, path: Path, config: Config) -> tuple[State, ProbeLedger]:
        names = list(self.replicas)[: path.choice("joined", range(len(self.replicas) + 1))]
        joins = Map({name: drawn(path, name, self._join(config, name)) for name in names})
        listed = frozenset(names if not (self.has_leaves and path.flag("has left")) else ())
        replicas = Map({name: Replica(one.limit, one.behaviour) for name, one in joins.items()})
        state = State(config, replicas, listed, listed)
        scene = Scene(config, joins, listed, listed)
        for name in names:
            state, scene = _known_before(path, state, scene, name)
        doings = ["rests", "refreshes", "cleans up", *["searches", "sleeps"] * self.has_requests]
        match path.choice("doing", doings):
            case "searches" | "sleeps" as doing:
                state, scene = _searching(path, state, scene, is_asleep=doing == "sleeps")
                return state, ProbeLedger(scene)
            case "refreshes":
                probed = path.choice("probed", _some_of(sorted(set(names) - scene.buried)))
                round = Round(NUMBER, config.deadline_ms, None, tuple(map(Probe, probed)), True)
                state, scene = _under_way(path, state, scene, round)
            case "cleans up":
                state = state.with_round(_over(path, state, may_be_cancelled=self.has_requests))
        idle_ms = path.integer("idle", 0, scene.rounds[NUMBER].age_ms if scene.rounds else None)
        return state, ProbeLedger(evolve(scene, idle_ms=idle_ms))

    def commands(self, path: Path, state: State, ledger: ProbeLedger) -> Command:
        values = [Like(say.Wait, ms=Span(0, state.due_ms())), Like(say.BadInput), Like(say.Cancel)]
        if self.has_leaves:
            values.append(Like(say.Leave, replica=OneOf(*sorted(state.listed))))
        if not (state.rounds or state.waiting):
            newcomers = [name for name in self.replicas if name not in state.replicas]
            values += [self._join(state.config, name) for name in newcomers[:1]]
            values += [
                Like(say.Join, replica=name, behaviour=join.behaviour, limit=join.limit)
                for name, join in ledger.scene.replicas.items()
            ]
            values += [Like(say.Request)] * (self.has_requests and _are_alive(state))
        command: Command = ProbeActions.within(only(state.config, *values))(path, state, ledger)
        return command


def _some_of(names: list[str]) -> list[tuple[str, ...]]:
    return [each for size in range(len(names)) for each in combinations(names, size + 1)]


def _are_alive(state: State) -> bool:
    results = {state.replicas[name].behaviour.result for name in state.members}
    return bool(results) and "dead" not in results


def _known_before(path: Path, state: State, scene: Scene, name: str) -> tuple[State, Scene]:
    """What earlier rounds have left: the replica's last word, a blank, or both."""
    behaviour, cache_ms = state.replicas[name].behaviour, state.config.cache_ms
    blank, says = ReplicaReport(name, "nothing"), SAYS.get(behaviour.result)
    if not says or (says == "answer" and not cache_ms) or path.flag(f"{name} unheard"):
        return state, evolve(scene, beliefs=scene.beliefs | {blank})
    word, has_blank = ReplicaReport(name, says, is_taken_in=True), path.flag(f"{name} blank")
    if says == "answer" and cache_ms:
        age_ms = path.integer(f"{name} age", 0, cache_ms)
        word = evolve(word, queue_length=behaviour.queue_length, age_ms=age_ms)
        if name in state.listed and not (has_blank and path.flag(f"{name} forgotten")):
            entry = Entry(behaviour.queue_length, cache_ms - age_ms)
            state = evolve(state, cache=state.cache.set(name, entry))
    scene = evolve(scene, beliefs=scene.beliefs | {word, *[blank] * has_blank})
    if says == "dead" and path.flag(f"{name} evicted"):
        return _evicted(state, scene, name)
    return state, scene


def _evicted(state: State, scene: Scene, name: str) -> tuple[State, Scene]:
    scene = evolve(scene, suspected=scene.suspected | {name}, buried=scene.buried | {name})
    return evolve(state, members=state.members - {name}), scene


def _searching(path: Path, state: State, scene: Scene, is_asleep: bool) -> tuple[State, Scene]:
    """A replica that has room is found by the second attempt, which has the longest deadline."""
    path.assume(_are_alive(state))
    config, has_room = state.config, bool(scene.with_room())
    attempt = path.choice("attempt", [0, 1] if has_room else [0, 1, 2])
    first_ms = 2 * config.deadline_ms * attempt
    if attempt == 2:
        attempt = path.integer("attempts", 2)
    if is_asleep:
        path.assume(attempt >= 2)
        search = Search(attempt, path.integer("sleep", 1))
    else:
        drawn = path.choice("candidates", permutations(sorted(state.members)))
        search = Search(attempt, 0, drawn, NUMBER)
        deadline_ms = config.deadline_max_ms if attempt else config.deadline_ms
        round = Round(NUMBER, deadline_ms, None, tuple(map(Probe, drawn)), False)
        state, scene = _under_way(path, state, scene, round)
    if has_room:
        stalled_ms = path.integer("stalled", 0, first_ms + scene.rounds[NUMBER].age_ms)
        scene = evolve(scene, stalled_ms=stalled_ms)
    state = evolve(state, waiting=(say.Request(REQUEST),), searches=(search,))
    return state, evolve(scene, callers=(Caller(REQUEST),))


def _under_way(path: Path, state: State, scene: Scene, round: Round) -> tuple[State, Scene]:
    """Every countdown of the round is what its age leaves."""
    deadline_ms, is_draining = round.deadline_ms, path.flag("draining")
    began_ms = deadline_ms * is_draining
    age_ms = path.integer("age", began_ms, began_ms + deadline_ms - 1)
    round = evolve(round, left_ms=began_ms + deadline_ms - age_ms, is_applied=is_draining)
    for name in [probe.replica for probe in round.probes]:
        behaviour = state.replicas[name].behaviour
        answer_ms, cleanup_ms = behaviour.answer_ms, behaviour.cleanup_ms
        if answer_ms is not None and answer_ms <= age_ms and answer_ms < deadline_ms:
            probe = Probe(name, "answered", behaviour)
            state, scene = _answered(state, scene, name, is_taken_in=is_draining)
        elif not is_draining:
            probe = Probe(name, "running", behaviour, answer_ms and answer_ms - age_ms)
        elif cleanup_ms is not None and deadline_ms + cleanup_ms <= age_ms:
            probe = Probe(name, "stopped", behaviour)
        else:
            probe = Probe(
                name, "cleaning", behaviour, cleanup_ms and began_ms + cleanup_ms - age_ms
            )
        round = round.with_probe(probe)
    running = frozenset(probe.replica for probe in round.having("running"))
    cleaning = Map({probe.replica: deadline_ms for probe in round.having("cleaning")})
    path.assume(bool(running or cleaning))
    scene = evolve(scene, rounds=Map({NUMBER: SeenRound(deadline_ms, age_ms, running, cleaning)}))
    return state.with_round(evolve(round, phase="draining") if is_draining else round), scene


def _answered(state: State, scene: Scene, name: str, is_taken_in: bool) -> tuple[State, Scene]:
    """Its report stands beside the old ones until the round takes it in."""
    behaviour = state.replicas[name].behaviour
    if not (says := SAYS.get(behaviour.result)):
        return state, scene
    length = behaviour.queue_length if says == "answer" else 0
    beliefs = {ReplicaReport(name, says, length, NUMBER, is_taken_in=is_taken_in)}
    beliefs |= {report for report in scene.beliefs if report.replica != name}
    if not is_taken_in:
        beliefs |= {evolve(report, rivals=frozenset({NUMBER})) for report in scene.reports_of(name)}
    scene = evolve(scene, beliefs=frozenset(beliefs))
    if says == "dead" and is_taken_in:
        return _evicted(state, scene, name)
    return state, evolve(scene, suspected=scene.suspected | {name}) if says == "dead" else scene


def _over(path: Path, state: State, may_be_cancelled: bool) -> Round:
    """A round that has ended, with one probe that has yet to."""
    names = path.choice("probed", _some_of(sorted(state.replicas)))
    is_background = not (may_be_cancelled and path.flag("cancelled"))
    probes = []
    for name in names if is_background else path.choice("order", permutations(names)):
        behaviour = state.replicas[name].behaviour
        if name == names[-1]:
            path.assume(behaviour.cleanup_ms is not None)
            left_ms = path.integer("left", 1, behaviour.cleanup_ms)
            probes.append(
                Probe(name, "straggling" if is_background else "cleaning", behaviour, left_ms)
            )
        else:
            probes.append(Probe(name, "stopped" if path.flag("stopped") else "answered", behaviour))
    is_applied = is_background or path.flag("applied")
    deadline_ms = path.integer("its deadline")
    return Round(NUMBER, deadline_ms, None, tuple(probes), is_background, "over", is_applied)
