"""Which entry of the catalogue a finding is, and what to do about it."""

import re
from functools import cache

from attrs import frozen

from schedref.audit import _waits, causes
from schedref.audit.findings import COLD_START, PACE, ROUNDS, TRANSITIONS, Occurrence
from schedref.conformance import catalogue
from schedref.conformance.formats.trace import read_trace

RESTART = "restart the autoscaler"
_REBUILD = "Restart the autoscaler, which rebuilds its records."
_EDGE = re.compile(r"([A-Z_]{6,}) to ([A-Z_]{6,})")
_EDGE_REMEDIES = {
    "RAY_STOP_REQUESTED": f"Raise the maximum again, or {RESTART}.",
    "RAY_RUNNING": f"Delete that machine, or {RESTART}.",
    "RAY_STOPPING": "Wait until the node has died, or delete it.",
}
_REMEDIES = {
    _waits.CAPPED_LAUNCH: f"Leave room for replacements under maxReplicas, or {RESTART}.",
    _waits.HEAD_LOOP: "Restart the autoscaler, and set `restartPolicy: Never` on the head's pod.",
}


@frozen
class Advice:
    remedy: str
    defect: str = ""
    # Other causes would leave the same lines in a log.
    is_guess: bool = False


def advise(law: str, found: Occurrence) -> Advice:
    if found.defect:
        return Advice(_REMEDIES[found.defect], found.defect)
    if law == TRANSITIONS and (change := found.history[-1]).old:
        return _of_edge(change.old.value, change.new.value)
    if law == ROUNDS:
        return _of_abort(found)
    if law == COLD_START:
        return Advice("Keep a minimum of one worker.", "reconciler/one-node-cold-start")
    if law == PACE:
        is_computing = found.cause != causes.SLOW_API
        if is_computing and found.history:
            remedy = "Give the autoscaler more CPU, or submit the work in smaller batches."
            return Advice(remedy, "reconciler/waiting-demand-is-repacked", is_guess=True)
        return Advice("Give the autoscaler more CPU." if is_computing else "Look at its load.")
    return Advice(_REBUILD)


def _of_edge(old: str, new: str) -> Advice:
    remedy = _EDGE_REMEDIES.get(new, _REBUILD) if old != new else "Wait until the drain shows."
    return Advice(remedy, _refused_edges().get((old, new), ""))


def _of_abort(found: Occurrence) -> Advice:
    error, frame = found.error or "", found.frame
    if edge := causes.REFUSED_EDGE.search(error):
        return _of_edge(edge[1], edge[2])
    if error.startswith("KeyError") and (not frame or "scheduler.py" in frame):
        remedy = "Put the group back, or delete its pods. Restarting does not help."
        return Advice(remedy, "reconciler/removed-group-aborts-rounds", is_guess=not frame)
    if error.startswith("AssertionError") and frame.startswith("_initialize_scale_request"):
        return Advice(_REBUILD, "reconciler/terminated-twice", is_guess=True)
    return Advice(f"Mend the cause of the error. If rounds go on aborting, {RESTART}.")


@cache
def _refused_edges() -> dict[tuple[str, str], str]:
    """The defect behind each refused transition, as the catalogue's own traces show it."""
    edges = {}
    for defect in reversed(catalogue.defects()):
        for symptom in defect.symptoms if defect.target == "ray" else ():
            verdict = (
                read_trace(symptom.path).verdict if symptom.law in (TRANSITIONS, ROUNDS) else None
            )
            if verdict and (edge := _EDGE.search(f"{verdict.kind}; {verdict.actual}")):
                edges[edge[1], edge[2]] = defect.id
    return edges
