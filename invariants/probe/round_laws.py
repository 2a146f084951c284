"""What one batch of probes promises."""

from schedref.invariants.law import HELD, Breach, LawBook, Verdict
from schedref.invariants.probe.common import ProbeEvent, at_every, is_at_rest
from schedref.invariants.probe.ledger import Rest, Scene
from schedref.invariants.text import listing, seconds
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Reply

LAWS = LawBook("probe")
DRAIN = "The bounded drain that was proposed for Ray issue 65719."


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
    if not is_at_rest(event) or not scene.listed:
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
    breaches = (
        _wrongly_cached(scene, reply, name) for name in sorted(scene.listed - scene.suspected)
    )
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
                return Breach(
                    f"{name} ends at once", "it still waits", "request", {"request": name}
                )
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
