"""The proofs of an autoscaler's laws."""

from itertools import pairwise

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.proving.proof import ProofsOf
from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.scaler.actions import ScalerActions
from schedref.invariants.scaler.ledger import ScalerLedger
from schedref.model.scaler.machine import State, Worker
from schedref.model.scaler.messages import LONG_TICKS, Config, Demand

_OF = ProofsOf("scaler", ScalerActions)
MAXIMUM = 2
LIMITS = {"minimum": OneOf(0, 1), "maximum": MAXIMUM, "slots": 2}
TICKS = Bounds(
    Like(Config, **LIMITS, delay_ticks=Span(1), boot_ticks=Span()),
    (Like(Demand, tasks=Span(), launches_fail=OneOf(False, True)),),
)
STRETCHES = Bounds(
    Like(Config, **LIMITS, delay_ticks=3, boot_ticks=1),
    (Like(Demand, tasks=Span(), ticks=LONG_TICKS),),
)


def _states(path: Path, config: Config) -> tuple[State, ScalerLedger]:
    places = range(path.choice("workers", range(MAXIMUM + 1)))
    idle = tuple(path.integer(f"seen idle {at}", 0, config.delay_ticks) for at in places)
    path.assume(every(first <= second for first, second in pairwise(idle)))
    workers = tuple(
        Worker(path.integer(f"boot {at}"), path.integer(f"idle {at}", 0, idle[at])) for at in places
    )
    return State(config, workers), ScalerLedger(config, idle, path.integer("peak"))


PROOFS = (
    _OF.induction(
        "tick-by-tick",
        "within-limits no-needed-worker-stopped idle-delay-kept lasting-delay-kept "
        "no-needless-launch",
        TICKS,
        invariant="The model takes no worker for idle longer than the observer does.",
        states=_states,
        counts=lambda state: {"worker": len(state.workers)},
    ),
    _OF.bounded(
        "steady-demand", "demand-is-met settles fills-minimum surplus-goes", STRETCHES, length=2
    ),
)
