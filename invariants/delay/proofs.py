"""The proof of the scaling delay's laws."""

from collections.abc import Mapping
from typing import get_args

from schedref.invariants.delay.laws import LAWS
from schedref.invariants.delay.ledger import DelayLedger, Streak
from schedref.invariants.proving.proof import Induction
from schedref.invariants.proving.symbolic import Path
from schedref.model.delay import BadDelayCall, Config, State, Wish

SHAPE = "any config and any wishes"
ASSUMPTIONS = ("counts and times are not negative",)


def _config(path: Path) -> Config:
    return Config(
        path.integer("first"), path.integer("up"), path.integer("down"), path.optional("to_zero")
    )


def _states(path: Path, config: Config) -> tuple[State, DelayLedger]:
    replicas = path.integer("replicas")
    if not path.flag("waiting"):
        return State(config, replicas), DelayLedger(config, replicas)
    streak = Streak(path.flag("upward"), path.integer("waited"), path.integer("slack"))
    state = State(config, replicas, 1 if streak.upward else -1, streak.lasted_ms)
    return state, DelayLedger(config, replicas, streak)


def _wish(path: Path, state: State, ledger: DelayLedger) -> Wish:
    flaw = path.choice("flaw", (None, *get_args(BadDelayCall)))
    return Wish(path.integer("replicas"), path.integer("after"), flaw, path.integer("takes"))


def _slow_loop(values: Mapping[str, int]) -> tuple[Config, list[Wish]]:
    """In whole seconds, which every target can count."""
    return Config(1, upscale_delay_ms=1000), [Wish(2, 1000)] * 3


PROOFS = (
    Induction(
        name="waits-as-the-observer-counts",
        laws=tuple(law.name for law in LAWS),
        shape=SHAPE,
        invariant="The model has waited just as long, and in the same direction, as the wishes "
        "have lasted.",
        assumptions=ASSUMPTIONS,
        config=_config,
        states=_states,
        commands=_wish,
        witness=_slow_loop,
    ),
)
