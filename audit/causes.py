"""The likely cause of each finding, and the remarks on what is lawful but worth knowing."""

import re

from schedref.audit.entries import Change, Entry, Sign
from schedref.audit.reader import OPENING, OPENINGS
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, TRANSITIONS, Status

# The scheduler's decisions have several wordings, and are written as one batch.
SCHEDULER_REASONS = ("queuing", "draining", "terminating ray", "allocation canceled")
AT_A_MAXIMUM = "due to MAX_NUM_NODE"
REFUSED_EDGE = re.compile(r"Invalid status transition from (\w+) to (\w+)")
EDGES = {(old.value, new.value) for old, allowed in TRANSITIONS.items() for new in allowed}

COLD_START = (
    "The launch throttle multiplies the speed by the number of existing workers, which is zero, "
    "and so launches one node."
)
HEAD_LOOP = (
    "The autoscaler outlived the head's process. It takes the old head for a dead worker and "
    "tries to delete its pod, so that record loops for ever."
)
SLOW_API = "The round was waiting for the Kubernetes API server, which was slow to answer."

_ERRORS = {
    r"^KeyError|is not in list": (
        "If that is the name of a worker group, it was removed from the configuration while it had "
        "nodes.",
        "",
    ),
    r"\b40[13]\b|Forbidden|Unauthorized|AccessDenied": (
        "The autoscaler's service account may not read or change the cluster.",
        "Give it the role that KubeRay creates for the autoscaler, or the cloud's like rights.",
    ),
    "Rpc|RPC|GCS|GetTimeout": (
        "The autoscaler could not reach the GCS: the head was down, stopping or overloaded.",
        "Look at the head.",
    ),
    "HTTP|Connect|Timeout|SSL": (
        "A call to the Kubernetes API or the cloud failed.",
        "Look at its health, and at the autoscaler's access to it.",
    ),
}
REMARKS = {
    "requeued": "A launch request timed out and was queued again.",
    "launch-failed": "A launch failed for good.",
    "boot-timeout": "A machine never joined the cluster, and was given up. Look for pods that stay "
    "Pending, slow image pulls, and a `ray start` that fails.",
    "install-failed": "Installing Ray on a machine failed.",
    "termination-failed": "Deleting a machine failed or timed out, and is tried again.",
    "at-maximum": "Ray asked for more pods than maxReplicas allows.",
    "long-queue": "Ray warned of an instance that had long been QUEUED. The launch throttle holds "
    "it back: AUTOSCALER_MAX_CONCURRENT_LAUNCHES (10 by default) and the upscaling speed.",
    "long-stay": "Ray warned of an instance that was slow to stop.",
    "idle-silence": "The loop fell silent, but the log shows no work waiting at the time.",
    "restart": "The autoscaler restarted, and rebuilt its records.",
    "head-restart": "The head restarted, and the autoscaler lived on.",
    "other-release": "The log names another release of Ray than --ray-version, and comes first.",
    "gap": "Lines are left out or the clock jumps. Nothing is judged across such a gap.",
    "unknown-status": "A transition names a status that schedref does not know; it is skipped.",
}
REMARKABLE_STATUSES = {
    Status.ALLOCATION_FAILED: "launch-failed",
    Status.ALLOCATION_TIMEOUT: "boot-timeout",
    Status.RAY_INSTALL_FAILED: "install-failed",
    Status.TERMINATION_FAILED: "termination-failed",
}


def remarkable(change: Change) -> str | None:
    if change.old is Status.REQUESTED and change.new is Status.QUEUED:
        return "requeued"
    if change.old is Status.ALLOCATED and change.text.startswith("timeout="):
        return "boot-timeout"
    return REMARKABLE_STATUSES.get(change.new)


def of_transition(old: str, new: str) -> str:
    if old == new == Status.RAY_STOP_REQUESTED.value:
        return "A drain was slow to show in the GCS, so Ray chose the same node to stop again."
    if new == Status.RAY_STOP_REQUESTED.value:
        return (
            f"A maximum was lowered or exceeded while the instance was {old}, and Ray tried to "
            "drain a node that is not running. Every round aborts until the instance moves on."
        )
    if (old, new) == ("ALLOCATION_TIMEOUT", "RAY_RUNNING"):
        return (
            "The node joined after Ray had given it up, and before it was deleted. Every round "
            "aborts until the machine is gone."
        )
    if (old, new) == ("RAY_INSTALLING", "RAY_STOPPING"):
        return (
            "The node joined and began to drain between two rounds, as on a preemption. Every "
            "round aborts until it has died."
        )
    if (old, new) in EDGES:
        return f"{old}->{new} is an illegal transition in this release; later releases allow it."
    return "A defect in the autoscaler: it asked for a change that its own table refuses."


def of_abort(error: str) -> str:
    if edge := REFUSED_EDGE.search(error):
        return of_transition(edge[1], edge[2])
    return of_error(error)[0] or "See the traceback. Nothing scales in a round that aborts."


def of_error(error: str) -> tuple[str, str]:
    """Why it comes and what to do, as far as its words tell."""
    return next((told for sign, told in _ERRORS.items() if re.search(sign, error)), ("", ""))


def of_capped_launch(warning: Entry) -> str:
    return (
        f"Ray dropped the launch because the group was at maxReplicas (line {warning.line}), but "
        "went on counting on it. Its retries send nothing, even once there is room."
    )


def of_stay(status: Status, *, rounds_aborted: bool) -> str:
    if rounds_aborted:
        return "Rounds were aborting before they reached the step that moves this instance on."
    if status in TIMEOUTS_MS:
        return (
            "Ray's timeout for this status did not fire. If a RAY_AUTOSCALER_RECONCILE_* variable "
            f"raises it, say so with --timeout {status.value}=SECONDS."
        )
    return "The autoscaler should have asked the cloud to delete the machine in the same round."


def of_silence(last: Entry, *, nodes_pending: bool) -> str:
    opening = OPENING.match(last.text)
    is_reading = opening and OPENINGS[opening[0]] is Sign.HEARTBEAT
    if is_reading and not last.text.startswith("Fetched"):
        return SLOW_API
    return "A round was busy in the scheduler, or the autoscaler was short of CPU." + (
        " Scheduling takes longer the more tasks wait and the more nodes are pending."
        if nodes_pending
        else " Scheduling takes longer the more tasks wait."
    )
