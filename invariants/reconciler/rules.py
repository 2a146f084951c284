"""The rules that need only a log's facts. The laws call them, and so does the audit of a log."""

from schedref.invariants.law import HELD, Breach, Verdict
from schedref.invariants.text import count, seconds
from schedref.model.reconciler import lifecycle
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, Status

# Twelve times the pause between two rounds.
SILENCE_MS_MAX = 12 * lifecycle.ROUND_INTERVAL_MS
# The next move out of these is the autoscaler's own, and waits for nobody.
PASSING = (
    Status.RAY_STOPPED,
    Status.RAY_INSTALL_FAILED,
    Status.ALLOCATION_TIMEOUT,
    Status.TERMINATION_FAILED,
)
# In any other, an instance may stay: it runs, has ended, or waits for its turn or a drain.
STAY_MS_MAX = {
    status: TIMEOUTS_MS.get(status, 0) + SILENCE_MS_MAX for status in (*TIMEOUTS_MS, *PASSING)
}


def legal_transition(old: Status | None, new: Status) -> Verdict:
    """`old` is None for a new instance."""
    allowed = lifecycle.BIRTHS if old is None else lifecycle.TRANSITIONS[old]
    if new in allowed:
        return HELD
    origin = old.value if old else "nothing"
    choices = " or ".join(status.value for status in allowed) or "no other status"
    return Breach(
        f"from {origin}, an instance goes to {choices}",
        f"it was sent to {new.value}",
        f"{origin} to {new.value}",
    )


def round_completes(error: str | None) -> Verdict:
    """`error` ended the round early, and reads like the last line of a traceback."""
    if error is None:
        return HELD
    name = error.partition(":")[0]
    kind = "illegal transition" if "Invalid status transition" in error else name[:40]
    return Breach("the round runs to its end", f"it was aborted by {error}", kind)


def cold_start(
    *,
    wanted: int,
    launched: int,
    speed_percent: int = lifecycle.DEFAULT_SPEED_PERCENT,
    concurrent_launches: int = lifecycle.CONCURRENT_LAUNCHES,
) -> Verdict:
    """The first launch into a cluster with no workers and no requests in flight."""
    due = min(wanted, concurrent_launches, max(1, speed_percent // 100))
    if due < 2:
        return None
    if launched >= due:
        return HELD
    return Breach(
        f"{count(due, 'node')} launched at once: {wanted:,} wanted, and the limits allow {due:,}",
        f"{count(launched, 'node')} launched",
    )


def not_stuck(status: Status, stayed_ms: int) -> Verdict:
    """`stayed_ms` runs from entering the status to the end of a round that left it there."""
    limit_ms = STAY_MS_MAX.get(status)
    if limit_ms is None:
        return None
    if stayed_ms <= limit_ms:
        return HELD
    return Breach(
        f"an instance leaves {status.value} within {seconds(limit_ms)}",
        f"it was still there after {seconds(stayed_ms)}",
    )


def keeps_pace(silent_ms: int, *, work_waiting: bool) -> Verdict:
    """`silent_ms` is a stretch in which the loop finished no round."""
    if not work_waiting:
        return None
    if silent_ms <= SILENCE_MS_MAX:
        return HELD
    return Breach(
        f"while work waits, a round ends at least every {seconds(SILENCE_MS_MAX)}",
        f"the loop was silent for {seconds(silent_ms)}",
    )
