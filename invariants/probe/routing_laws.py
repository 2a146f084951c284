"""What a router promises its callers."""

import math
from collections import Counter
from itertools import combinations

from attrs import asdict

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.probe.common import ProbeEvent, at_every, is_at_rest
from schedref.invariants.probe.ledger import Rest, Scene
from schedref.invariants.text import count, seconds
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Config

LAWS = LawBook("probe")

# Random pairs miss one of n replicas in 15 n attempts less than once in 10**13 times.
ATTEMPTS_PER_REPLICA = 15
# Enough for any deadline to grow to its limit.
GROWING_ATTEMPTS = 27
# A router may have sleeps of its own that the config does not set.
SLACK_MS = 1000
# Fair draws break `pairs-are-even` in fewer than one step of this many.
ODDS = 10**12
# Enough that a router which takes the pairs in turn has come round several times.
DRAWS_PER_PAIR_AND_REQUEST = 10


def attempt_ms(config: Config) -> int:
    """The longest that one attempt and its sleep may take."""
    return 2 * config.longest_deadline_ms + config.backoff_max_ms + SLACK_MS


def stall_ms_max(scene: Scene) -> int:
    attempts = GROWING_ATTEMPTS + ATTEMPTS_PER_REPLICA * len(scene.listed)
    # A slow probe may first have to wait for one that hangs, and for that one's clean-up.
    return attempts * attempt_ms(scene.config) + 3 * (scene.config.slow_deadline_ms or 0)


@LAWS.must(ground="Ray Serve's router documents that it retries until a replica is chosen.")
@at_every(say.TimePassed)
def no_stranded_request(scene: Scene, passed: say.TimePassed) -> Verdict:
    """While requests wait and a replica has room and answers in time, requests keep being
    routed.
    """
    if not scene.callers or not (roomy := scene.with_room()):
        return None
    if (stalled_ms := scene.stalled_ms + passed.ms) <= stall_ms_max(scene):
        return HELD
    return Breach(
        f"{scene.callers[0].request} is routed, since replica {roomy[0]} has room",
        f"it still waits after {seconds(stalled_ms)}",
        "for a model" if scene.callers[0].has_model else _order(scene.config),
        {"request": scene.callers[0].request},
    )


def _order(config: Config) -> str:
    return "in order" if config.policy == "fifo" else "out of order"


def _has_seen_room(scene: Scene, replica: str) -> bool:
    return any(
        one.says == "count"
        or (one.says == "answer" and one.queue_length < scene.replicas[replica].limit)
        for one in scene.reports_of(replica)
    )


def _knows(scene: Scene, replica: str, says: str) -> bool:
    """Whether the router has taken in such a report, and none of room that could outweigh it."""
    known = any(one.says == says and one.is_taken_in for one in scene.reports_of(replica))
    return known and not _has_seen_room(scene, replica)


@LAWS.must(
    ground="Ray Serve's router logs that a dead replica is no longer considered for requests."
)
@at_every(say.Routed)
def never_to_the_dead(scene: Scene, routed: say.Routed) -> Verdict:
    """No request goes to a replica that has left, or whose last word to the router was its
    death.
    """
    expected = f"{routed.request} does not go to {routed.replica}"
    if routed.replica not in scene.lately_listed:
        return Breach(f"{expected}, which is not on the list", "it did", "left", asdict(routed))
    if _knows(scene, routed.replica, "dead"):
        kind = "dead" if routed.replica in scene.suspected else "listed again"
        expected += ", which the router has found dead"
        return Breach(expected, "it did", kind, asdict(routed))
    return HELD


@LAWS.should(needs=["recalls"])
@at_every(say.Routed)
def alive_on_return(scene: Scene, routed: say.Routed) -> Verdict:
    """No request returns with a replica that has left or died, even in the turn before it wakes."""
    if routed.replica in scene.listed - scene.buried:
        return HELD
    expected = f"{routed.request} waits again, since {routed.replica} is gone"
    return Breach(expected, "it went there", subjects=asdict(routed))


@LAWS.must(
    ground="Ray Serve's router documents that it chooses among replicas whose queue is not full."
)
@at_every(say.Routed)
def never_to_the_full(scene: Scene, routed: say.Routed) -> Verdict:
    """No request goes to a replica that the router knows to be full. Choosing reserves nothing."""
    if not _knows(scene, routed.replica, "answer"):
        return HELD
    expected = f"{routed.request} does not go to {routed.replica}, which is full"
    return Breach(expected, "it did", subjects=asdict(routed))


@LAWS.should()
@at_every(say.Routed)
def room_was_seen(scene: Scene, routed: say.Routed) -> Verdict:
    """A request goes to a replica only on a timely report of room there that is still trusted."""
    if _has_seen_room(scene, routed.replica):
        return HELD
    if _knows(scene, routed.replica, "dead") or _knows(scene, routed.replica, "answer"):
        return None
    actual = f"{routed.request} went there unchecked"
    return Breach(f"{routed.replica} is probed first", actual, subjects=asdict(routed))


@LAWS.must(ground="Ray Serve's default router documents that it routes first in, first out.")
def requests_in_order(event: ProbeEvent) -> Verdict:
    """Under the policy fifo, no request overtakes an earlier one, unless it is a retry or one of
    them names a model.
    """
    if event.after.scene.config.policy != "fifo":
        return None
    for scene, _ in event.after.moments(Rest):
        for caller in scene.callers:
            if caller.overtaken_by is not None and not caller.has_model:
                return Breach(
                    f"{caller.request} is routed before {caller.overtaken_by}",
                    f"{caller.overtaken_by} was routed, and {caller.request} still waits",
                    subjects={"request": caller.request, "overtaker": caller.overtaken_by},
                )
    return HELD if any(scene.callers[1:] for scene, _ in event.after.moments(say.Routed)) else None


@LAWS.must(
    ground="Ray Serve's router documents that a caller needs a timeout, since it never gives up."
)
def requests_end_well(event: ProbeEvent) -> Verdict:
    """A request ends once: with a replica, or cancelled by its caller, and never with an error."""
    for _, failed in event.after.moments(say.RequestFailed):
        return Breach(f"{failed.request} gets a replica", f"it raised {failed.error}", "error")
    for scene, cancelled in event.after.moments(say.RequestCancelled):
        caller = scene.caller(cancelled.request)
        if caller is None or not caller.is_cancelled:
            return Breach("only its caller cancels a request", f"{cancelled.request} was cancelled")
    for scene, routed in event.after.moments(say.Routed):
        if scene.caller(routed.request) is None:
            return Breach("only waiting requests are routed", f"{routed.request} was", "twice")
    return HELD if event.after.moments(say.Routed) else None


@LAWS.must(
    ground="Ray Serve's router keeps no more routing tasks than it has pending requests.",
    needs=["view"],
)
def no_leftover_tasks(event: ProbeEvent) -> Verdict:
    """A router with replicas and no waiting request comes to have no tasks within two attempts."""
    scene = event.after.scene
    if not is_at_rest(event) or scene.callers:
        return None
    if event.reply.tasks == 0:
        return HELD
    if scene.idle_ms <= 2 * attempt_ms(scene.config):
        return None
    return Breach(
        f"no tasks after {seconds(scene.idle_ms)} without a request",
        f"{count(event.reply.tasks, 'task')} left",
    )


@LAWS.must(ground="Ray Serve's router documents that it repeats its attempts with backoff.")
def loop_never_frozen(event: ProbeEvent) -> Verdict:
    """The router never spins: it yields to its event loop, and does not retry for ever without a
    sleep.
    """
    if event.before.is_frozen:
        return None
    if not event.reply.is_frozen:
        return HELD
    if event.reply.has_yielded:
        return Breach("a sleep between attempts", "it tries again and again at once", "no sleep")
    return Breach("the router yields to its loop", "one task spins, so nothing else can run")


add_bad_input_law(LAWS)


def _surprise(seen: int, draws: int, chance: float) -> float:
    """By Chernoff's bound, fair draws stray this far to one side with a chance below e**-this."""
    parts = (seen, draws * chance), (draws - seen, draws * (1 - chance))
    return sum(times * math.log(times / due) for times, due in parts if times)


@LAWS.should(ground="Ray Serve's default router documents that it picks two replicas at random.")
def pairs_are_even(event: ProbeEvent) -> Verdict:
    """While requests that name no model wait in vain, a router that draws pairs draws each pair of
    replicas about as often as any other.
    """
    # Judged within one step, in which the replicas and the requests stay the same.
    draws = event.after.moments(say.Drew)
    if not draws or event.after.moments(say.Routed):
        return None
    scene = draws[0][0]
    pairs = list(combinations(sorted(scene.listed), 2))
    enough = DRAWS_PER_PAIR_AND_REQUEST * len(pairs) * max(1, len(scene.callers))
    if len(pairs) < 2 or len(draws) < enough or any(one.has_model for one in scene.callers):
        return None
    drawn = Counter(tuple(sorted(drew.replicas)) for _, drew in draws)
    if event.after.scene.suspected or not drawn.keys() <= set(pairs):
        return None
    surprises = {pair: _surprise(drawn[pair], len(draws), 1 / len(pairs)) for pair in pairs}
    worst = max(pairs, key=surprises.__getitem__)
    if surprises[worst] <= math.log(2 * len(pairs) * ODDS):
        return HELD
    return Breach(
        f"{' and '.join(worst)} are the pair in about {len(draws) // len(pairs):,} "
        f"of {len(draws):,} draws",
        f"they were in {drawn[worst]:,}",
    )
