"""The proof of the scaling delay's laws."""

from collections.abc import Mapping
from typing import get_args

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.delay.actions import DelayActions
from schedref.invariants.delay.laws import LAWS
from schedref.invariants.delay.ledger import DelayLedger, Streak
from schedref.invariants.proving.proof import Induction
from schedref.invariants.proving.symbolic import Path
from schedref.model.delay.machine import State
from schedref.model.delay.messages import BadDelayCall, Config, Wish

ASSUMPTIONS = ("counts and times are not negative",)


BOUNDS = Bounds(
    Like(
        Config,
        replicas=Span(),
        upscale_delay_ms=Span(),
        downscale_delay_ms=Span(),
        downscale_to_zero_delay_ms=OneOf(None, Span()),
    ),
    (Like(Wish, after_ms=Span(), flaw=OneOf(None, *get_args(BadDelayCall)), takes_ms=Span()),),
)


def _states(path: Path, config: Config) -> tuple[State, DelayLedger]:
    replicas = path.integer("replicas")
    if not path.flag("waiting"):
        return State(config, replicas), DelayLedger(config, replicas)
    streak = Streak(path.flag("upward"), path.integer("waited"), path.integer("slack"))
    state = State(config, replicas, 1 if streak.upward else -1, streak.lasted_ms)
    return state, DelayLedger(config, replicas, streak)


def _slow_loop(values: Mapping[str, int]) -> tuple[Config, list[Wish]]:
    """In whole seconds, which every target can count."""
    return Config(1, upscale_delay_ms=1000), [Wish(2, 1000)] * 3


PROOFS = (
    Induction(
        name="waits-as-the-observer-counts",
        laws=tuple(law.name for law in LAWS),
        invariant="The model has waited just as long, and in the same direction, as the wishes "
        "have lasted.",
        assumptions=ASSUMPTIONS,
        config=BOUNDS.draw_config,
        states=_states,
        commands=DelayActions.within(BOUNDS),
        witness=_slow_loop,
    ),
)
