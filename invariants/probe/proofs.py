"""The router's proofs, and lemmas about deadlines of any growth and the choice among answers."""

from collections.abc import Mapping

from attrs import evolve

from schedref.invariants.probe._runs import RUNS
from schedref.invariants.proving.proof import Bounded, Proof
from schedref.invariants.proving.symbolic import Path, every
from schedref.model.probe import messages as say
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import DAY_MS, Behaviour, Command, Config
from schedref.model.probe.routing import DOUBLINGS_MAX
from schedref.model.probe.state import Replica, State
from schedref.model.values import Map

Values = Mapping[str, int]
Witness = tuple[Config, list[Command]]

SETTINGS = "deadlines are from 1 ms to a day"
ONE_ROUND = "one batch each for a prompt and a late replica, then waits of any length"
LATE = "the late replica would answer after the deadline"
FULL = Behaviour(queue_length=1)


def _config(path: Path) -> Config:
    first_ms, longest_ms = (path.integer(name, 1, DAY_MS) for name in ("deadline", "maximum"))
    return Config(cache_ms=None, deadline_ms=first_ms, deadline_max_ms=longest_ms)


def _config_of(values: Values) -> Config:
    return Config(cache_ms=None, deadline_ms=values["deadline"], deadline_max_ms=values["maximum"])


def _deadlines_stay_within(machine: ProbeRouter, path: Path) -> bool:
    config = _config(path)
    return machine.deadline_ms(config, path.integer("attempt")) <= config.longest_deadline_ms


def _deadline_reaches_maximum(machine: ProbeRouter, path: Path) -> bool:
    config = _config(path)
    return machine.deadline_ms(config, DOUBLINGS_MAX) >= config.longest_deadline_ms


def _many_attempts(values: Values) -> Witness:
    return _config_of(values), [say.Join("a", FULL), say.Request("r1"), say.Wait(60_000)]


def _slowest_replica(values: Values) -> Witness:
    config = _config_of(values)
    slow = Behaviour(answer_ms=config.longest_deadline_ms - 1)
    return config, [say.Join("a", slow), say.Request("r1"), say.Wait(1000 * DAY_MS)]


def _prompt_and_late(path: Path, config: Config) -> list[Command]:
    prompt = Behaviour(answer_ms=path.integer("prompt", 0, config.deadline_ms - 1))
    late_ms = path.integer("late", config.deadline_ms + 1)
    late = Behaviour(answer_ms=late_ms, cleanup_ms=path.integer("cleanup"))
    return [say.Join("a", prompt), say.Join("b", late)]


def _choice_has_room(machine: ProbeRouter, path: Path) -> bool:
    lengths = {name: path.integer(f"length {name}", 0, 1_000_000) for name in "ab"}
    limits = {name: path.integer(f"limit {name}", 1, 1_000_000) for name in "ab"}
    replicas = Map((name, Replica(limit, Behaviour())) for name, limit in limits.items())
    chosen = machine.best(evolve(State(Config(), replicas), members=frozenset("ab")), lengths)
    if chosen is None:
        return every(lengths[name] >= limits[name] for name in "ab")
    return lengths[chosen] < limits[chosen]


def _two_replicas(values: Values) -> Witness:
    joins: list[Command] = [
        say.Join(name, Behaviour(queue_length=values[f"length {name}"]), values[f"limit {name}"])
        for name in "ab"
    ]
    return Config(), [*joins, say.Request("r1")]


PROOFS = (
    *RUNS,
    Bounded(
        name="rounds-side-by-side",
        laws=("probe.no-orphaned-probes", "probe.cancelled-probes-drained", "probe.drain-bounded"),
        shape=ONE_ROUND,
        assumptions=(SETTINGS, LATE),
        config=_config,
        opening=_prompt_and_late,
        commands=lambda path, state, ledger: say.Wait(path.integer("ms")),
        length=2,
    ),
    Proof(
        "deadlines-stay-within-the-maximum",
        "probe.deadline-within-limit",
        "No attempt has a deadline beyond the maximum.",
        "any attempt",
        (SETTINGS,),
        _deadlines_stay_within,
        _many_attempts,
    ),
    Proof(
        "deadline-reaches-the-maximum",
        "probe.no-stranded-request",
        "The deadline grows to its maximum, so any replica that answers within that is heard.",
        f"attempt {DOUBLINGS_MAX}",
        (SETTINGS,),
        _deadline_reaches_maximum,
        _slowest_replica,
    ),
    Proof(
        "choice-has-room",
        "probe.never-to-the-full",
        "The chosen replica is below its limit, and one is chosen unless both are full.",
        "two answers; lengths and limits up to a million",
        ("limits are at least 1",),
        _choice_has_room,
        _two_replicas,
    ),
)
