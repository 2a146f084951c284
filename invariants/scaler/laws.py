"""The laws of any autoscaler."""

from schedref.invariants.described import DescribedLaws
from schedref.invariants.law import HELD, Breach, Event, Verdict
from schedref.invariants.scaler.ledger import Idle, ScalerLedger
from schedref.invariants.text import count
from schedref.model.scaler.messages import LONG_TICKS, Change, Command, Demand, Outcome

ScalerEvent = Event[ScalerLedger, Command, Outcome]

LAWS = DescribedLaws("scaler")
HEADROOM = "Spare workers cost money, though some autoscalers keep them on purpose."


def _needed(event: ScalerEvent) -> int:
    tasks = event.command.tasks if isinstance(event.command, Demand) else 0
    return event.before.config.needed(tasks)


def _stops(event: ScalerEvent) -> list[tuple[Change, Idle]]:
    changes = event.before.changes(event.command, event.reply)
    return [(change, idle) for change, idle in changes if change.stopped]


def _is_long_and_calm(event: ScalerEvent) -> bool:
    demand = event.command
    return isinstance(demand, Demand) and demand.ticks >= LONG_TICKS and not demand.launches_fail


def _ready_in_the_end(event: ScalerEvent, due: int) -> Verdict:
    if not (_is_long_and_calm(event) and due):
        return None
    if event.reply.ready >= due:
        return HELD
    return Breach(f"{_workers(due)} ready", f"{event.reply.ready} ready", "", {"needed": due})


def _workers(number: int) -> str:
    return count(number, "worker")


@LAWS.always()
def within_limits(event: ScalerEvent) -> Verdict:
    """It launches no worker past the maximum, and stops none below the minimum."""
    config = event.before.config
    for change in event.reply.changes:
        actual = f"{_workers(change.workers)} after tick {change.tick}"
        if change.launched and change.workers > config.maximum:
            return Breach(f"at most {_workers(config.maximum)}", actual, "maximum")
        if change.stopped and change.workers < config.minimum:
            return Breach(f"at least {_workers(config.minimum)}", actual, "minimum")
    return HELD if event.reply.changes else None


@LAWS.always()
def demand_is_met(event: ScalerEvent) -> Verdict:
    """Under steady demand, enough workers are ready in the end, up to the maximum."""
    return _ready_in_the_end(event, _needed(event))


@LAWS.always()
def settles(event: ScalerEvent) -> Verdict:
    """Under steady demand, it does not go on launching and stopping."""
    if not _is_long_and_calm(event):
        return None
    late = [change for change in event.reply.changes if change.tick > LONG_TICKS // 2]
    launched, stopped = sum(one.launched for one in late), sum(one.stopped for one in late)
    if not (launched and stopped):
        return HELD
    return Breach(
        f"rest, after {LONG_TICKS // 2} ticks of the same demand",
        f"it went on to launch {_workers(launched)} and to stop {stopped}",
    )


@LAWS.always()
def no_needed_worker_stopped(event: ScalerEvent) -> Verdict:
    """It stops no worker, booting or ready, that the demand needs."""
    needed = _needed(event)
    for change, idle in (stops := _stops(event)):
        if len(idle) - change.stopped < needed:
            return Breach(
                f"no stop that leaves fewer than the {_workers(needed)} needed",
                f"tick {change.tick} stopped {change.stopped} of {len(idle)}",
                subjects={"needed": needed},
            )
    return HELD if stops else None


def _delay(event: ScalerEvent, *, for_each_worker: bool) -> Verdict:
    """One tick of slack allows for any way of counting the delay."""
    delay = event.before.config.delay_ticks
    for change, idle in (stops := _stops(event)):
        stopped = idle[-change.stopped :] if for_each_worker else idle[-1:]
        # To stop a worker that is needed now breaks another law.
        if early := [ticks for ticks in stopped if 0 < ticks < delay - 1]:
            return Breach(
                f"a wait of {count(delay, 'tick')}, or one less",
                f"tick {change.tick} stopped one {count(early[0], 'tick')} after it was needed",
                subjects={"tick": change.tick, "workers": change.workers},
            )
    return HELD if stops else None


@LAWS.declared("idle")
def idle_delay_kept(event: ScalerEvent) -> Verdict:
    """A worker goes only after it was not needed for the delay."""
    return _delay(event, for_each_worker=True)


@LAWS.declared("lasting")
def lasting_delay_kept(event: ScalerEvent) -> Verdict:
    """Workers go only after demand has been below their number for the delay."""
    return _delay(event, for_each_worker=False)


@LAWS.declared("fills-minimum")
def fills_minimum(event: ScalerEvent) -> Verdict:
    """Whatever the demand, the minimum of workers is ready in the end."""
    minimum = event.before.config.minimum
    return _ready_in_the_end(event, minimum) if minimum > _needed(event) else None


@LAWS.should(ground=HEADROOM)
def surplus_goes(event: ScalerEvent) -> Verdict:
    """Under steady demand, the workers that are not needed go."""
    if not _is_long_and_calm(event):
        return None
    due, left = max(_needed(event), event.before.config.minimum), len(event.after.idle)
    if left <= due:
        return HELD
    return Breach(f"at most {_workers(due)}", f"{left} are left", "", {"needed": due})


@LAWS.should(ground=HEADROOM)
def no_needless_launch(event: ScalerEvent) -> Verdict:
    """It launches no more workers than the demand has ever needed, or the minimum."""
    due = max(event.after.peak, event.before.config.minimum)
    launches = [change for change in event.reply.changes if change.launched]
    for change in launches:
        if change.workers > due:
            actual = f"{change.workers} after tick {change.tick}"
            return Breach(f"at most {_workers(due)}", actual, "", {"needed": due})
    return HELD if launches else None
