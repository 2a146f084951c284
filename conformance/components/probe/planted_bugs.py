"""Planted bugs of `probe`, and correct variants that choose otherwise than the model."""

from collections.abc import Collection, Iterator, Mapping

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.picks import Picks
from schedref.model.probe import messages as say
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import Command, Config, Happening, Reply
from schedref.model.probe.rounds import Probe, Round
from schedref.model.probe.state import Search, State


class _Spinning(Exception):
    pass


BOOK = FaultBook("probe")


@BOOK.plant("undrained-probes", "cancelled-probes-drained", rule=ProbeRouter.ending)
def _(self: ProbeRouter, round: Round) -> Iterator[Happening]:
    """Cancels late probes and returns without waiting for them."""
    if round.phase == "draining":
        return iter([say.RoundEnded(round.number)])
    return ProbeRouter.ending(self, round)


@BOOK.plant("orphaned-probes", "no-orphaned-probes", rule=ProbeRouter.cancels_probes)
def _(self: ProbeRouter, round: Round) -> bool:
    """Cancels probes at the deadline, but not when the batch itself is cancelled."""
    return round.phase != "cancelled" and ProbeRouter.cancels_probes(self, round)


@BOOK.plant("cancels-only-unfinished", "errors-retrieved", rule=ProbeRouter.cancel_round)
def _(self: ProbeRouter, state: State, round: Round) -> State:
    """A cancelled batch cancels only its unfinished probes, so a failed one's error is lost."""
    results = (probe.behaviour.result for probe in round.having("answered"))
    lost = tuple(f"the {result} result of a probe" for result in results if result != "answer")
    if not round.is_applied:
        state = evolve(state, unretrieved=state.unretrieved + lost)
    return ProbeRouter.cancel_round(self, state, round)


@BOOK.plant("waits-before-applying", "results-applied-first", rule=ProbeRouter.begin_drain)
def _(self: ProbeRouter, state: State, round: Round) -> State:
    """Waits for the cancelled probes first, and applies the results afterwards."""
    return state.with_round(round)


@BOOK.plant("drains-for-maximum", "drain-bounded", rule=ProbeRouter.drain_ms)
def _(self: ProbeRouter, round: Round, longest_deadline_ms: int) -> int | None:
    """Waits for the maximum deadline, not the batch's own."""
    return longest_deadline_ms


@BOOK.plant("unbounded-drain", "drain-bounded", rule=ProbeRouter.drain_ms)
def _(self: ProbeRouter, round: Round, longest_deadline_ms: int) -> int | None:
    """Waits for the cancelled probes without a bound."""
    return None


@BOOK.plant("swallows-cancellation", "cancellation-prompt", rule=ProbeRouter.ending)
def _(self: ProbeRouter, round: Round) -> Iterator[Happening]:
    """A batch that is cancelled during the wait returns as if nothing had happened."""
    if round.phase == "cancelled" and round.is_applied:
        return iter([say.RoundEnded(round.number)])
    return ProbeRouter.ending(self, round)


@BOOK.plant("delays-cancellation", "cancellation-prompt")
class DelaysCancellation(ProbeRouter):
    """A cancelled batch waits for its probes before it ends."""

    def cancel_round(self, state: State, round: Round) -> State:
        return state.with_round(evolve(round, phase="cancelled"))

    def ending(self, round: Round) -> Iterator[Happening]:
        if round.phase != "cancelled" or round.left_ms == 0 or not round.having("cleaning"):
            yield from super().ending(round)


@BOOK.plant("drops-cleanup-error", "cleanup-errors-logged", rule=ProbeRouter.cleanup_failed)
def _(self: ProbeRouter, state: State, move: say.ProbeEnded) -> State:
    """Retrieves the error of a probe's clean-up, and says nothing."""
    return state


@BOOK.plant("silent-stragglers", "stragglers-logged", rule=ProbeRouter.giving_up)
def _(self: ProbeRouter, round: Round) -> Iterator[Happening]:
    """Leaves a straggler without logging it."""
    yield say.RoundEnded(round.number)


@BOOK.plant("uses-late-answers", "room-was-seen", rule=ProbeRouter.results)
def _(self: ProbeRouter, round: Round) -> list[Probe]:
    """Routes on an answer that came during the wait."""
    late = [one for one in round.having("stopped") if one.behaviour.cleanup == "late_answer"]
    return ProbeRouter.results(self, round) + late


@BOOK.plant("evicts-unavailable", "results-applied-first", rule=ProbeRouter.learn)
def _(self: ProbeRouter, state: State, report: say.Report) -> State:
    """Takes an unavailable replica for dead."""
    if report.news == "unavailable":
        return self.evict(state, report.replica)
    return ProbeRouter.learn(self, state, report)


@BOOK.plant("dead-keeps-entry", "never-to-the-dead", rule=ProbeRouter.evict)
def _(self: ProbeRouter, state: State, replica: str) -> State:
    """Keeps a dead replica's cache entry, and trusts it when the replica is listed again."""
    return evolve(ProbeRouter.evict(self, state, replica), cache=state.cache)


@BOOK.plant("off-by-one-limit", "never-to-the-full", rule=ProbeRouter.has_room)
def _(self: ProbeRouter, state: State, replica: str, queue_length: int) -> bool:
    """Sees room in a replica that is exactly at its limit."""
    return ProbeRouter.has_room(self, state, replica, queue_length - 1)


@BOOK.plant("longer-queue-wins", "matches-reference", rule=ProbeRouter.best)
def _(self: ProbeRouter, state: State, lengths: Mapping[str, int]) -> str | None:
    """Takes the longer of two queues with room."""
    longest_first = sorted(lengths, key=lengths.__getitem__, reverse=True)
    return next((one for one in longest_first if self.has_room(state, one, lengths[one])), None)


@BOOK.plant("fixed-deadline", "no-stranded-request", rule=ProbeRouter.deadline_ms)
def _(self: ProbeRouter, config: Config, attempt: int) -> int:
    """Never lengthens the deadline, so a slow replica is never chosen."""
    return config.deadline_ms


@BOOK.plant("no-slow-probes", "no-stranded-request", rule=ProbeRouter.probe_slowly)
def _(self: ProbeRouter, state: State, replica: str) -> State:
    """Gives a late replica no slow probe, so one that misses every deadline is never chosen."""
    return state


@BOOK.plant("hands-out-the-dead", "alive-on-return", rule=ProbeRouter.recall)
def _(self: ProbeRouter, state: State, lost: Collection[str]) -> State:
    """Lets a caller wake with a replica that was lost after it had been chosen."""
    return state


@BOOK.plant("uncapped-deadline", "deadline-within-limit", rule=ProbeRouter.deadline_ms)
def _(self: ProbeRouter, config: Config, attempt: int) -> int:
    """Doubles the deadline past its maximum."""
    return ProbeRouter.deadline_ms(self, evolve(config, deadline_max_ms=say.DAY_MS), attempt)


@BOOK.plant("newest-first", "requests-in-order", rule=ProbeRouter.next_in_line)
def _(self: ProbeRouter, state: State) -> say.Request:
    """Gives a replica to the request that came last."""
    return state.waiting[-1]


@BOOK.plant("keeps-searching", "no-leftover-tasks", rule=ProbeRouter.dismiss)
def _(self: ProbeRouter, state: State) -> State:
    """Goes on searching for a request that was cancelled."""
    return state


@BOOK.plant("fails-on-death", "requests-end-well", rule=ProbeRouter.evict)
def _(self: ProbeRouter, state: State, replica: str) -> State:
    """Passes a dead replica's error on to a waiting request."""
    state = ProbeRouter.evict(self, state, replica)
    if not state.waiting:
        return state
    failure = say.RequestFailed(state.waiting[0].request, "the error of a dead replica")
    state = evolve(state, waiting=state.waiting[1:]).with_notice(failure)
    # The search whose round brought the news ends by itself.
    has_ended = any(search.round not in (None, *state.rounds) for search in state.searches)
    return state if has_ended else self.dismiss(state)


@BOOK.plant("spins-on-shared-parent", "loop-never-frozen")
class SpinsOnSharedParent(ProbeRouter):
    """Spins without yielding when two waiting requests have one parent."""

    def conclude(self, state: State, search: Search, replica: str | None) -> State:
        parents = [request.parent for request in state.waiting if request.parent]
        if replica is not None and len(set(parents)) < len(parents):
            raise _Spinning
        return super().conclude(state, search, replica)

    def play(self, state: State, command: Command, picks: Picks) -> tuple[State, Reply]:
        try:
            return super().play(state, command, picks)
        except _Spinning:
            return state, Reply(is_frozen=True)


@BOOK.plant("takes-zero-limit", "bad-input-refused", rule=ProbeRouter.is_invalid)
def _(self: ProbeRouter, command: Command) -> bool:
    """Lets a limit of 0, which no request could meet, pass without an error."""
    return isinstance(command, say.BadInput) and command.flaw != "zero_limit"


@BOOK.plant("favours-one-pair", "pairs-are-even", rule=ProbeRouter.draws)
def _(self: ProbeRouter, state: State, attempt: int) -> list[tuple[str, ...]]:
    """Draws the first two replicas in every third attempt, and all pairs alike in the others."""
    return ProbeRouter.draws(self, state, attempt - attempt // 3 if attempt % 3 else 0)


@BOOK.variant("probes-everyone")
class ProbesEveryone(ProbeRouter):
    """Draws every replica, and breaks ties the other way."""

    def draws(self, state: State, attempt: int) -> list[tuple[str, ...]]:
        return [tuple(sorted(state.members, reverse=True))]

    def best(self, state: State, lengths: Mapping[str, int]) -> str | None:
        return super().best(state, dict(reversed(list(lengths.items()))))


@BOOK.variant("one-steady-search")
class OneSteadySearch(ProbeRouter):
    """Runs one search, always with the longest deadline and sleep."""

    def searches_wanted(self, state: State) -> int:
        return min(1, super().searches_wanted(state))

    def deadline_ms(self, config: Config, attempt: int) -> int:
        return config.longest_deadline_ms

    def sleep_ms(self, config: Config, failed_attempt: int) -> int:
        return config.backoff_max_ms


@BOOK.variant("applies-on-arrival")
class AppliesOnArrival(ProbeRouter):
    """Applies each result as it arrives."""

    def end_probe(self, state: State, round: Round, move: say.ProbeEnded) -> State:
        if round.probe(move.replica).phase == "running":
            alone = evolve(round, probes=(evolve(round.probe(move.replica), phase="answered"),))
            state = super().apply_results(state, alone)
        return super().end_probe(state, round, move)

    def apply_results(self, state: State, round: Round) -> State:
        return state


@BOOK.variant("forgets-the-late", rule=ProbeRouter.cancel_probe)
def _(self: ProbeRouter, state: State, round: Round, replica: str) -> State:
    """Drops the cache entry of a replica that is late."""
    return self.learn(
        ProbeRouter.cancel_probe(self, state, round, replica), say.Report(replica, "unavailable")
    )
