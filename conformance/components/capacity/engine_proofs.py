"""The proofs that `CapacityQueue` gives the model's replies."""

from functools import partial

from schedref.invariants.proving.proof import EXACT_FLOATS, NUMBERS_IN_TEXT, Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.model.capacity.callers import State
from schedref.model.capacity.messages import (
    Acquire,
    Cancel,
    Command,
    Config,
    Register,
    Release,
    Unregister,
    Wait,
)
from schedref.model.values import Map

MS_MAX = 10**12
CALLERS = "abcdef"


def _config(replicas: tuple[str, ...], is_timed: bool, path: Path) -> Config:
    limits = Map({name: path.integer(f"limit_{name}", 1) for name in replicas})
    return Config(limits, path.optional("ttl", 1, MS_MAX) if is_timed else None)


def _command(
    replicas: tuple[str, ...], is_timed: bool, path: Path, state: State, _: object
) -> Command:
    kind = path.choice(
        "kind", (Acquire, Release, Cancel, Register, Wait if is_timed else Unregister)
    )
    if kind is Acquire:
        caller = next(c for c in CALLERS if c not in state.waiting and c not in state.holding)
        return Acquire(caller, path.optional("timeout", 0, MS_MAX) if is_timed else None)
    if kind is Release:
        return Release(path.choice("caller", sorted(state.holding)))
    if kind is Cancel:
        return Cancel(path.choice("caller", sorted(state.waiting)))
    if kind is Wait:
        return Wait(path.integer("ms", 0, MS_MAX))
    replica = path.choice("replica", replicas)
    return Register(replica, path.integer("limit", 1)) if kind is Register else Unregister(replica)


def _proof(
    name: str, shape: str, replicas: tuple[str, ...], callers: int, length: int, *, is_timed: bool
) -> Bounded:
    return Bounded(
        name=name,
        laws=("capacity.matches-reference",),
        assumptions=(EXACT_FLOATS, NUMBERS_IN_TEXT),
        config=partial(_config, replicas, is_timed),
        opening=lambda path, config: [Acquire(caller) for caller in CALLERS[:callers]],
        commands=partial(_command, replicas, is_timed),
        length=length,
    )


PROOFS = (
    _proof(
        "limits",
        "two replicas of any limits, which change, join and leave",
        ("r1", "r2"),
        3,
        2,
        is_timed=False,
    ),
    _proof(
        "times",
        "one replica of any limit, and any TTL, timeouts and waits",
        ("r1",),
        2,
        2,
        is_timed=True,
    ),
)
