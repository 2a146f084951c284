"""The invariant for the limits: minimum, maximum, throttle and lifecycle.

An abstraction is the world and the autoscaler's records without their times, counters and
settings. Machines count by their position, since a rule only ever compares their names.
"""

from collections.abc import Callable, Iterator
from typing import Any

from schedref.invariants.bounds import Bounds
from schedref.invariants.proving.proof import (
    NUMBERS_IN_TEXT,
    UNKNOWN_KEYS,
    AbstractReachability,
    ProofsOf,
)
from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.proving.unread import UNREAD
from schedref.invariants.reconciler.actions import ReconcilerActions
from schedref.invariants.reconciler.ledger import (
    SPACED_ROUNDS_MAX,
    SPACING_MS,
    Calm,
    ReconcilerLedger,
)
from schedref.invariants.reconciler.needs import Concern
from schedref.model.immutable import evolve
from schedref.model.reconciler.machine import State
from schedref.model.reconciler.placement import Host, Job
from schedref.model.reconciler.records import Records
from schedref.model.reconciler.world import LIVENESS_ROUNDS
from schedref.model.values import Map

OF = ProofsOf("reconciler", ReconcilerActions)
MACHINES_MAX = 2
_OF_A_HOST = "created_ms", "idle_since_ms", "dead_rounds"
# Gives the value of an amount, from its name and its least value.
Amounts = Callable[[str, int], int]


def _with_amounts(state: State, amount: Amounts) -> State:
    world, records = state.world, state.records
    config = evolve(
        world.config,
        speed_percent=amount("speed", 0),
        concurrent_launches=amount("launches", 1),
        idle_timeout_ms=amount("idle timeout", 0),
    )
    # There is at most one piece of work at a time.
    job = amount("job", 0) if world.has_work else -1

    def jobs(parts: tuple[Job, ...]) -> tuple[Job, ...]:
        return tuple(evolve(part, number=job) for part in parts)

    def hosts(machines: tuple[Host, ...]) -> Iterator[Host]:
        for one in machines:
            least = amount(f"{one.name} minimum", 0)
            group = evolve(
                one.group, min_replicas=least, max_replicas=amount(f"{one.name} maximum", least)
            )
            numbers: Any = {key: amount(f"{one.name} {key}", 0) for key in _OF_A_HOST}
            yield evolve(one, group=group, jobs=jobs(one.jobs), **numbers)

    unfinished, number = [], -1
    for place, one in enumerate(records.unfinished):
        number = amount(f"record {place}", number + 1)
        since_ms, requests = amount(f"{place} since", 0), amount(f"{place} tries", 0)
        unfinished.append(evolve(one, number=number, since_ms=since_ms, requests=requests))
    world = evolve(
        world,
        config=config,
        hosts=tuple(hosts(world.hosts)),
        departed=tuple(hosts(world.departed)),
        waiting=jobs(world.waiting),
        now_ms=amount("now", 0),
        machines_made=amount("machines made", 0),
        jobs_made=amount("jobs made", job + 1),
    )
    made = amount("records made", number + 1)
    failed_ms = Map({group: amount(f"{group} failed", 0) for group in records.failed_ms})
    records = evolve(records, unfinished=tuple(unfinished), made=made, failed_ms=failed_ms)
    return State(world, records)


def _by_position(state: State, ledger: ReconcilerLedger) -> dict[str, str]:
    if state.world != ledger.world:
        raise ValueError("the ledger has lost track of the world")
    world, records = state.world, state.records
    known = [host.name for host in world.hosts]
    known += filter(None, (one.machine for one in records.unfinished))
    known += (name for scale in world.scales.values() for name in scale.delete)
    return {name: f"m{place}" for place, name in enumerate(dict.fromkeys(known))}


def _forget(state: State) -> State:
    """The last listing matters only in a round that cannot read a new one."""
    recorded = {one.machine for one in state.records.unfinished}
    listed = (host for host in state.world.departed if host.name in recorded)
    gone = (host if host.failed is UNREAD else evolve(host, failed=UNREAD) for host in listed)
    records = evolve(state.records, listing=UNREAD, named=UNREAD)
    return State(evolve(state.world, departed=tuple(gone)), records)


def _abstraction(state: State, ledger: ReconcilerLedger) -> State:
    world, names = _forget(state).world, _by_position(state, ledger)
    scales = {
        group: evolve(scale, delete=tuple(names[name] for name in scale.delete))
        for group, scale in world.scales.items()
    }
    world = evolve(
        world,
        scales=Map(scales),
        hosts=tuple(evolve(host, name=names[host.name]) for host in world.hosts),
        departed=tuple(evolve(h, name=names[h.name], failed=False) for h in world.departed),
    )
    records = (evolve(r, machine=names.get(r.machine or "")) for r in state.records.unfinished)
    kept = Records(tuple(records), failed_ms=state.records.failed_ms, ordered=state.records.ordered)
    return _with_amounts(State(world, kept), lambda name, low: 0)


def _states(path: Path, abstraction: State) -> tuple[State, ReconcilerLedger]:
    """The ledger is the strictest that there can be: nothing is excused, and an excess is due."""
    state = _forget(_with_amounts(abstraction, path.integer))
    path.assume(every(host.dead_rounds <= LIVENESS_ROUNDS for host in state.world.hosts))
    lasted = Map({Concern.EXCESS: SPACED_ROUNDS_MAX - 1})
    sizes = Map(dict.fromkeys(state.world.scales, (0, MACHINES_MAX)))
    calm = Calm(state.world.now_ms - SPACING_MS, 0, lasted, sizes)
    return state, ReconcilerLedger(state.world, calm, is_cold=False)


def counts(state: State) -> dict[str, int]:
    return {"group": len(state.world.config.groups), "machine": len(state.world.hosts)}


def reachability(name: str, laws: str, bounds: Bounds) -> AbstractReachability:
    return AbstractReachability(
        **OF.fields(name, laws, bounds),
        invariant="But for times and names, the world and the records are among those that the "
        "proof has found, and no step leads out of them.",
        assumptions=(
            "machines and records are interchangeable",
            "a node whose machine is gone is listed only while the autoscaler has a record of it",
            UNKNOWN_KEYS,
            NUMBERS_IN_TEXT,
            "no ledger is stricter than one that excuses nothing, which every step starts from",
        ),
        abstraction=_abstraction,
        states=_states,
        rename=_by_position,
        forget=_forget,
        counts=counts,
    )
