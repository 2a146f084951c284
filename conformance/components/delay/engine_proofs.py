"""The proof that `ScalingDelay` gives the model's replies."""

from schedref.invariants.proving.proof import EXACT_FLOATS, Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.model.delay.machine import State
from schedref.model.delay.messages import Config, Wish

# A float can hold no time beyond some limit.
MS_MAX = 2**53


def _config(path: Path) -> Config:
    up, down = path.integer("up", 0, MS_MAX), path.integer("down", 0, MS_MAX)
    return Config(path.integer("replicas"), up, down, path.optional("to_zero", 0, MS_MAX))


def _wish(path: Path, state: State, ledger: object) -> Wish:
    return Wish(path.integer("replicas"), path.integer("after"))


PROOFS = (
    Bounded(
        name="scaling-delay",
        laws=("delay.matches-reference",),
        assumptions=(EXACT_FLOATS,),
        config=_config,
        commands=_wish,
        length=3,
    ),
)
