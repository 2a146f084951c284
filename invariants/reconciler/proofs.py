"""The reconciler's proofs."""

from schedref.invariants.reconciler._limits import LIMITS
from schedref.invariants.reconciler._runs import RUNS

PROOFS = (*LIMITS, *RUNS)
