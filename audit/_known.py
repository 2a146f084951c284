"""Which entry of the catalogue a finding is or, where the log cannot tell, what else it may be."""

import re
from functools import cache

from attrs import evolve, frozen

from schedref.audit import _waits, causes
from schedref.audit.findings import COLD_START, PACE, ROUNDS, TRANSITIONS, Occurrence
from schedref.conformance import catalogue
from schedref.conformance.formats.trace import read_trace


@frozen
class Cause:
    """One thing that would leave these lines in a log."""

    remedy: str
    # What it is, and how to tell it from the others. A cause that stands alone needs no words.
    sign: str = ""
    defect: str = ""


RESTART = "restart the autoscaler"
_REBUILD = "Restart the autoscaler, which rebuilds its records."
_PUT_BACK = "Put the group back, or delete its pods. Restarting does not help."
_EDGE = re.compile(r"([A-Z_]{6,}) to ([A-Z_]{6,})")
_EDGE_REMEDIES = {
    "RAY_STOP_REQUESTED": f"Raise the maximum again, or {RESTART}.",
    "RAY_RUNNING": f"Delete that machine, or {RESTART}.",
    "RAY_STOPPING": "Wait until the node has died, or delete it.",
}
_NO_SUCH_GROUP = (
    "A group was removed: `kubectl get pods` shows a pod of a group that the spec lacks."
)
_OF_DEFECTS = {
    _waits.CAPPED_LAUNCH: Cause(
        f"Leave room for replacements under maxReplicas, or {RESTART}.",
        "Ray cut the launch down to maxReplicas: the group has as many pods as its `replicas`.",
    ),
    _waits.HEAD_LOOP: Cause(
        "Restart the autoscaler, and set `restartPolicy: Never` on the head's pod."
    ),
    "reconciler/large-replica-never-launches": Cause(
        "Raise AUTOSCALER_MAX_CONCURRENT_LAUNCHES to at least numOfHosts.",
        "Ray never sent the request: numOfHosts is above 1, and `replicas` did not rise.",
    ),
    "reconciler/waiting-demand-is-repacked": Cause(
        "Submit the work in smaller batches.",
        "Scheduling is slow: `ray status` shows thousands of waiting tasks.",
    ),
    "reconciler/removed-group-aborts-rounds": Cause(_PUT_BACK, _NO_SUCH_GROUP),
    "reconciler/v1-removed-group-aborts-rounds": Cause(_PUT_BACK, _NO_SUCH_GROUP),
    "reconciler/removed-group-blocks-deletions": Cause(
        "Put the group back, or delete its pods.", _NO_SUCH_GROUP
    ),
    "reconciler/terminated-twice": Cause(
        "Delete that pod, and set `restartPolicy: Never` on the workers.",
        "Ray deletes one pod twice: `kubectl get pods` shows a worker with restarts.",
    ),
}
# What else raises the same exception in the same place as a defect.
_LOOKALIKES = {
    "AssertionError in _initialize_scale_request": Cause(
        "Raise `replicas` to the number of pods, and have other tools leave that field alone.",
        "The group's `replicas` is below its number of pods, as when a GitOps tool resets it "
        "(ray#57539): compare the two.",
    )
}
HELD_BACK = Cause(
    "Look at quotas, at admission errors, and at the log of the operator or the cloud.",
    "A quota or admission held the pods back: the group has fewer pods than `replicas`.",
)


def of_defect(name: str) -> Cause:
    return evolve(_OF_DEFECTS.get(name, Cause("")), defect=name)


def of_finding(law: str, found: Occurrence) -> list[Cause]:
    if found.defect:
        return [of_defect(found.defect)]
    if law == TRANSITIONS and (change := found.history[-1]).old:
        return [_of_edge(change.old.value, change.new.value)]
    if law == ROUNDS:
        return of_error(found.error or "", found.frame)
    if law == COLD_START:
        return [Cause("Keep a minimum of one worker.", defect="reconciler/one-node-cold-start")]
    if law != PACE:
        return [Cause(_REBUILD)]
    if found.cause == causes.SLOW_API:
        return [Cause("Look at its load.")]
    starved = Cause(
        "Give the autoscaler more CPU.", "It is short of CPU: its container is throttled."
    )
    return [starved, *[of_defect("reconciler/waiting-demand-is-repacked")] * bool(found.history)]


def of_error(error: str, frame: str) -> list[Cause]:
    if edge := causes.REFUSED_EDGE.search(error):
        return [_of_edge(edge[1], edge[2])]

    def fits(raised: str) -> bool:
        exception, _, place = raised.partition(" in ")
        return error.partition(":")[0] == exception and place in re.split(r"[ (/:]", frame)

    found = [cause for raised, cause in _LOOKALIKES.items() if fits(raised)]
    found += [of_defect(one.id) for one in catalogue.defects() if any(map(fits, one.raises))]
    if found:
        return found
    remedy = "Remove the cause of the error."
    if error.startswith("KeyError") and not frame:
        other = Cause(remedy, "Something else is missing: the key is no group's name.")
        return [of_defect("reconciler/removed-group-aborts-rounds"), other]
    return [Cause(causes.of_error(error)[1] or remedy)]


def _of_edge(old: str, new: str) -> Cause:
    remedy = _EDGE_REMEDIES.get(new, _REBUILD) if old != new else "Wait until the drain shows."
    return Cause(remedy, defect=_refused_edges().get((old, new), ""))


@cache
def _refused_edges() -> dict[tuple[str, str], str]:
    """The defect behind each refused transition, as the catalogue's own traces show it."""
    edges = {}
    for defect in reversed(catalogue.defects()):
        for symptom in defect.symptoms if defect.target == "ray" else ():
            is_refusal = symptom.law in (TRANSITIONS, ROUNDS)
            verdict = read_trace(symptom.path).verdict if is_refusal else None
            if verdict and (edge := _EDGE.search(f"{verdict.kind}; {verdict.actual}")):
                edges[edge[1], edge[2]] = defect.id
    return edges
