"""The laws of the scaling delay."""

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.delay.ledger import DelayLedger
from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.text import count, seconds
from schedref.model.delay.messages import Decision, Wish

DelayEvent = Event[DelayLedger, Wish, Decision]

LAWS = LawBook("delay")
DELAYS = "Ray Serve's AutoscalingConfig gives each delay as seconds to wait before scaling."


def _changed(event: DelayEvent) -> bool:
    return event.reply.replicas != event.before.replicas


@LAWS.must(ground=DELAYS)
def never_early(event: DelayEvent) -> Verdict:
    """The replica count changes only once wishes in that direction have lasted their delay."""
    streak = event.before.streak_with(event.command)
    if streak is None:
        return None
    if streak.lasted_ms + event.command.takes_ms >= (delay_ms := event.before.delay_ms(streak)):
        return None
    if not _changed(event):
        return HELD
    return Breach(
        f"no change before the wish has lasted {seconds(delay_ms)}",
        f"it was granted after {seconds(streak.lasted_ms)}",
    )


@LAWS.must(ground=DELAYS)
def granted_on_time(event: DelayEvent) -> Verdict:
    """A wish that has lasted its delay on the clock is granted, however slow the loop."""
    streak = event.before.streak_with(event.command)
    if streak is None:
        return None
    # At the very instant that the delay ends, either answer is right.
    if streak.lasted_ms - streak.slack_ms <= (delay_ms := event.before.delay_ms(streak)):
        return None
    if _changed(event):
        return HELD
    return Breach(
        f"a change once the wish has lasted {seconds(delay_ms)}",
        f"still {count(event.reply.replicas, 'replica')} after {seconds(streak.lasted_ms)}",
    )


@LAWS.must()
def follows_the_wish(event: DelayEvent) -> Verdict:
    """The replica count moves only towards the latest wish, and never past it."""
    low, high = sorted((event.before.replicas, event.command.replicas))
    if low <= event.reply.replicas <= high:
        return HELD
    return Breach(f"from {low} to {high} replicas", count(event.reply.replicas, "replica"))


@LAWS.must(
    ground="Ray Serve's AutoscalingConfig applies downscale_to_zero_delay_s from one replica."
)
def stops_at_one(event: DelayEvent) -> Verdict:
    """Going down stops at one replica, so that the last one gets its own delay."""
    if event.before.replicas <= 1 or event.command.replicas > 0 or not _changed(event):
        return None
    if event.reply.replicas > 0:
        return HELD
    return Breach("at least 1 replica", f"it went from {event.before.replicas} straight to 0")


add_bad_input_law(LAWS)
