"""The inductions for the limits: minimum, maximum, throttle and lifecycle.

An abstraction is the world and the autoscaler's records without their times, counters and settings.
Machines and records count by their position, since a rule only ever compares their names.
"""

from collections.abc import Callable

from schedref.invariants.proving.induction import AbstractReachability
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.reconciler.ledger import (
    SPACED_ROUNDS_MAX,
    SPACING_MS,
    Calm,
    ReconcilerLedger,
)
from schedref.invariants.reconciler.needs import Concern
from schedref.invariants.text import count
from schedref.model.immutable import evolve
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.commands import Command, Rounds
from schedref.model.reconciler.machine import State
from schedref.model.reconciler.messages import Config, Group, Work
from schedref.model.reconciler.placement import Host, Job
from schedref.model.reconciler.records import Records
from schedref.model.reconciler.world import World
from schedref.model.values import Map

GROUP, MACHINES_MAX = "a", 2
LAWS = "throttle-kept legal-transitions rounds-complete limits-kept"
# Gives the value of an amount, by its name.
Amounts = Callable[[str], int]


def _with_amounts(state: State, amount: Amounts) -> State:
    world, records = state.world, state.records
    config = evolve(
        world.config,
        speed_percent=amount("speed"),
        concurrent_launches=1 + amount("further launches"),
        idle_timeout_ms=amount("idle timeout"),
    )
    hosts = (
        evolve(one, created_ms=amount(f"{one.name} made"), idle_since_ms=amount(f"{one.name} idle"))
        for one in world.hosts
    )
    unfinished = (
        evolve(one, since_ms=amount(f"{one.number} since"), requests=amount(f"{one.number} tries"))
        for one in records.unfinished
    )
    world = evolve(world, config=config, hosts=tuple(hosts), now_ms=amount("now"))
    return State(world, evolve(records, unfinished=tuple(unfinished)))


def _by_position(world: World, records: Records) -> State:
    """A machine that is gone keeps a name only while a record has it."""
    present = [host.name for host in world.hosts]
    known = dict.fromkeys([*present, *filter(None, (one.machine for one in records.unfinished))])
    names: dict[str | None, str] = {old: f"m{place}" for place, old in enumerate(known)}

    def jobs(parts: tuple[Job, ...]) -> tuple[Job, ...]:
        return tuple(evolve(part, number=0) for part in parts)

    def renamed(host: Host) -> Host:
        return evolve(host, name=names[host.name], jobs=jobs(host.jobs), group=Group(GROUP))

    scale = world.scales[GROUP]
    scale = evolve(scale, delete=tuple(names.get(name, "gone") for name in scale.delete))
    world = evolve(
        world,
        scales=Map({GROUP: scale}),
        hosts=tuple(map(renamed, world.hosts)),
        departed=(),
        waiting=jobs(world.waiting),
        machines_made=0,
        jobs_made=0,
    )
    unfinished = (
        evolve(one, number=place, machine=names.get(one.machine))
        for place, one in enumerate(records.unfinished)
    )
    # The last listing is left out too: it matters only in a round that cannot read a new one.
    return State(world, Records(tuple(unfinished), len(records.unfinished)))


def _abstraction(state: State, ledger: ReconcilerLedger) -> State:
    if state.world != ledger.world:
        raise ValueError("the ledger has lost track of the world")
    return _with_amounts(_by_position(state.world, state.records), lambda name: 0)


def _states(path: Path, abstraction: State) -> tuple[State, ReconcilerLedger]:
    """The ledger is the strictest that there can be: nothing is excused, and an excess is due."""
    state = _with_amounts(abstraction, path.integer)
    lasted = Map({Concern.EXCESS: SPACED_ROUNDS_MAX - 1})
    sizes = Map({GROUP: (0, MACHINES_MAX)})
    calm = Calm(state.world.now_ms - SPACING_MS, 0, lasted, sizes)
    return state, ReconcilerLedger(state.world, calm, is_cold=False)


def _closure(
    name: str, words: str, laws: str, machines: int, *others: Command
) -> AbstractReachability:
    def config(path: Path) -> Config:
        speed, launches = path.integer("speed"), 1 + path.integer("further launches")
        return Config(
            (Group(max_replicas=machines),), speed, launches, path.integer("idle timeout")
        )

    def commands(path: Path, state: State, ledger: ReconcilerLedger) -> Command:
        has_work = state.world.waiting or any(host.jobs for host in state.world.hosts)
        work = say.Finish() if has_work else say.Submit(Work(machines + 1))
        command = path.choice("command", [Rounds(), Rounds(cloud_fails=True), work, *others])
        if isinstance(command, Rounds):
            return evolve(command, apart_ms=path.integer("apart"))
        return command

    return AbstractReachability(
        name=name,
        laws=tuple(f"reconciler.{law}" for law in laws.split()),
        shape=f"one group of up to {count(machines, 'machine')}, tasks that come and go, {words}; "
        "any times, speed and concurrency limit",
        invariant="But for times and names, the world and the records are among those that the "
        "proof has found, and no step leads out of them.",
        assumptions=(
            "machines and records are interchangeable",
            "a node is no longer listed once its machine is gone",
            "times and counters stay at or above 0",
            "no ledger is stricter than one that excuses nothing, which every step starts from",
        ),
        config=config,
        abstraction=_abstraction,
        states=_states,
        commands=commands,
    )


LIMITS = (
    _closure(
        "limits",
        "limits that change, and a failing cloud",
        f"{LAWS} minimum-kept",
        MACHINES_MAX,
        *(say.Limit(GROUP, *limits) for limits in ((0, MACHINES_MAX), (1, MACHINES_MAX), (0, 1))),
    ),
    _closure(
        "lifecycle",
        "a maximum that changes, a failing cloud, refused drains, crashes, restarts and stalls",
        LAWS,
        1,
        Rounds(drains_refused=True),
        *(
            say.Lose(0, say.Loss.CRASHES),
            say.Restart(),
            say.Limit(GROUP, 0, 0),
            say.Limit(GROUP, 0, 1),
        ),
        *(say.Stall(), say.Stall(creation=True, boot=True, drain=True, deletion=True)),
    ),
)
