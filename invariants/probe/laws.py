"""What a router promises its callers, and then what one batch of probes promises."""

import math
from collections import Counter
from collections.abc import Callable
from functools import wraps
from itertools import combinations, starmap
from typing import TypeVar

from attrs import asdict

from schedref.invariants.bad_input import add_bad_input_law
from schedref.invariants.law import HELD, Breach, Event, Judge, LawBook, Verdict, first_breach
from schedref.invariants.probe.ledger import ProbeLedger, Rest, Scene
from schedref.invariants.text import count, listing, seconds
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Command, Config, Reply

ProbeEvent = Event[ProbeLedger, Command, Reply]
Kind = TypeVar("Kind")

LAWS = LawBook("probe")
DRAIN = "The bounded drain that was proposed for Ray issue 65719."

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


def at_every(kind: type[Kind]) -> Callable[[Callable[[Scene, Kind], Verdict]], Judge]:
    """Turns the judge of one kind of moment into a judge of whole steps."""

    def widen(judge_moment: Callable[[Scene, Kind], Verdict]) -> Judge:
        @wraps(judge_moment)
        def judge(event: ProbeEvent) -> Verdict:
            return first_breach(starmap(judge_moment, event.after.moments(kind)))

        return judge

    return widen


def _is_at_rest(event: ProbeEvent) -> bool:
    """Whether the reply shows a router that has finished with this instant."""
    return event.command.turns is None and not event.after.is_frozen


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
    if not _is_at_rest(event) or scene.callers:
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


# One batch of probes


@LAWS.must(ground="Ray 2.61 cancels them on both paths, so that each cancels its remote call.")
@at_every(Rest)
def no_orphaned_probes(scene: Scene, rest: Rest) -> Verdict:
    """Every probe is cancelled when its batch ends, by the deadline or because it was cancelled."""
    verdict: Verdict = None
    for number, seen in scene.rounds.items():
        if seen.phase == "open" and seen.age_ms < seen.deadline_ms:
            continue
        if seen.running:
            cause = "its cancellation" if "cancelled" in seen.phase else "its deadline"
            return Breach(
                f"batch {number} cancels its probes at {cause}",
                f"the probe of {min(seen.running)} runs on, and nothing will stop it",
                cause.removeprefix("its "),
            )
        verdict = HELD
    return verdict


@LAWS.must(ground=DRAIN, needs=["view"])
def results_applied_first(event: ProbeEvent) -> Verdict:
    """By its deadline a batch has applied its results: an answer is cached, a late one is not, a
    dead replica is evicted, and an unavailable one stays but loses its cache entry.
    """
    scene, reply = event.after.scene, event.reply
    if not _is_at_rest(event) or not scene.listed:
        return None
    if kept := scene.buried & reply.members:
        name = min(kept)
        actual = "it is still a member"
        return Breach(f"dead replica {name} is evicted", actual, "kept", {"replica": name})
    if lost := scene.listed - scene.suspected - reply.members:
        name = min(lost)
        actual = "it was evicted"
        return Breach(f"replica {name} stays a member", actual, "evicted", {"replica": name})
    if scene.config.cache_ms is None:
        return HELD
    members = sorted(scene.listed - scene.suspected)
    breaches = (_wrongly_cached(scene, reply, name) for name in members)
    return next(filter(None, breaches), HELD)


def _wrongly_cached(scene: Scene, reply: Reply, replica: str) -> Breach | None:
    beliefs, cached = scene.reports_of(replica), reply.cached.get(replica)
    if any(one.says in ("dead", "count") for one in beliefs):
        return None
    lengths = [one.queue_length for one in beliefs if one.says == "answer"]
    # An answer may have been cached as early as the start of its round.
    safe_ms = (scene.config.cache_ms or 0) - 2 * scene.config.longest_probe_ms
    may_lack = any(one.says == "nothing" or one.age_ms >= safe_ms for one in beliefs)
    if cached in lengths or (cached is None and may_lack):
        return None
    allowed = " or ".join(dict.fromkeys(map(str, sorted(lengths))))
    return Breach(
        f"the cached queue length of {replica} is {allowed or 'none'}",
        f"it is {'none' if cached is None else cached}",
        "cache",
        {"replica": replica, "allowed": sorted(lengths) + [None] * may_lack},
    )


@LAWS.must(ground=DRAIN)
@at_every(say.RoundEnded)
def cancelled_probes_drained(scene: Scene, ended: say.RoundEnded) -> Verdict:
    """A batch that was not itself cancelled waits until the probes that it cancelled have stopped,
    or one more deadline has passed.
    """
    seen = scene.rounds.get(ended.round)
    if seen is None or seen.phase != "open":
        return None
    for replica, cancelled_at_ms in sorted(seen.cleaning.items()):
        if (waited_ms := seen.age_ms - cancelled_at_ms) < seen.deadline_ms:
            return Breach(
                f"batch {ended.round} waits up to {seconds(seen.deadline_ms)} "
                f"for the cancelled probe of {replica} to stop",
                f"it ended {f'after {seconds(waited_ms)}' if waited_ms else 'at once'}, "
                "with that probe still pending",
            )
    return HELD if seen.age_ms >= seen.deadline_ms else None


@LAWS.must(ground=DRAIN)
@at_every(say.TimePassed)
def drain_bounded(scene: Scene, passed: say.TimePassed) -> Verdict:
    """A batch lasts at most twice its own deadline."""
    verdict: Verdict = None
    for number, seen in scene.rounds.items():
        if seen.age_ms + passed.ms > 2 * seen.deadline_ms:
            return Breach(
                f"batch {number} ends within {seconds(2 * seen.deadline_ms)}",
                f"it was still going after {seconds(seen.age_ms + passed.ms)}",
            )
        verdict = HELD if seen.cleaning else verdict
    return verdict


@LAWS.must(ground="Ray Serve documents the maximum as the limit of the deadline's growth.")
@at_every(say.RoundStarted)
def deadline_within_limit(scene: Scene, started: say.RoundStarted) -> Verdict:
    """No batch has a deadline beyond the configured maximum, or a slow probe beyond its own."""
    config = scene.config
    longest_ms = config.longest_deadline_ms if started.replicas[1:] else config.longest_probe_ms
    if started.deadline_ms <= longest_ms:
        return HELD
    return Breach(f"a deadline of at most {seconds(longest_ms)}", seconds(started.deadline_ms))


@LAWS.should(ground=DRAIN, needs=["logs"])
@at_every(say.RoundEnded)
def stragglers_logged(scene: Scene, ended: say.RoundEnded) -> Verdict:
    """A cancelled probe that outlasts the wait is logged."""
    seen = scene.rounds.get(ended.round)
    if seen is None or seen.phase != "open" or not seen.cleaning:
        return None
    waited_for = {name for name, at_ms in seen.cleaning.items() if at_ms < seen.age_ms}
    if silent := waited_for - seen.logged:
        return Breach(f"a warning about the probe of {min(silent)}", "it was left without a word")
    return HELD


@LAWS.must(
    ground="The documentation of asyncio asks that a cancellation be passed on, not swallowed."
)
def cancellation_prompt(event: ProbeEvent) -> Verdict:
    """A cancelled request or batch does not wait: it ends at that instant, and a batch ends
    cancelled.
    """
    for scene, ended in event.after.moments(say.RoundEnded):
        seen = scene.rounds.get(ended.round)
        if seen and seen.phase == "cancelled" and not ended.is_cancelled:
            return Breach(f"batch {ended.round} ends cancelled", "it returned", "swallowed")
    for scene, _ in event.after.moments(Rest):
        for number, seen in scene.rounds.items():
            if seen.phase == "cancelled":
                return Breach(f"cancelled batch {number} ends at once", "it waits", "delayed")
        for caller in scene.callers:
            if caller.is_cancelled:
                name = caller.request
                about = {"request": name}
                return Breach(f"{name} ends at once", "it still waits", "request", about)
    return HELD if event.after.moments(say.RequestCancelled) else None


@LAWS.must(
    ground="asyncio reports an exception that was never retrieved as an error of the program.",
    needs=["logs"],
)
def errors_retrieved(event: ProbeEvent) -> Verdict:
    """No exception of a probe or of the router's own tasks goes unretrieved."""
    if event.reply.unretrieved:
        lost = listing(sorted(set(event.reply.unretrieved)))
        return Breach("every exception is retrieved", f"nobody ever looks at: {lost}")
    ends = (ended.outcome for _, ended in event.after.moments(say.ProbeEnded))
    return HELD if set(ends) - {"answer", "late_answer", "stopped"} else None


@LAWS.must(ground=DRAIN, needs=["logs"])
def cleanup_errors_logged(event: ProbeEvent) -> Verdict:
    """An exception that a cancelled probe raises while it cleans up is logged."""
    for scene, _ in event.after.moments(Rest):
        if scene.unlogged:
            replica = min(scene.unlogged)[1]
            return Breach(f"the router logs the clean-up error of {replica}", "it did not")
    return HELD if event.after.moments(say.ErrorLogged) else None
