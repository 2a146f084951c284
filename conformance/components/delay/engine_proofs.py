"""The proof that `ScalingDelay` refines the model."""

from typing import Any

from schedref.invariants.delay import proofs
from schedref.invariants.proving.proof import Refinement
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.proving.unread import UNREAD
from schedref.model.delay.machine import State


class _Correspondence:
    def draw(self, path: Path, target: Any, state: State) -> None:
        target.reset(state.config)
        target._now_ms, target._replicas = path.integer("now"), state.replicas
        if state.direction:
            target._delay._upward = state.direction > 0
            target._delay._since = (target._now_ms - state.waited_ms) / 1000

    def observe(self, target: Any) -> Any:
        if target._delay._upward is None:
            target._delay._since = UNREAD
        return target._delay, target._now_ms, target._replicas


PROOFS = tuple(Refinement.of(proof, _Correspondence()) for proof in proofs.PROOFS)
