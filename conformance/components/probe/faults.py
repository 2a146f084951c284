"""Routers, each with one planted bug."""

from collections.abc import Iterator, Mapping

from attrs import evolve

from schedref.conformance.component import Fault
from schedref.model.probe import messages as say
from schedref.model.probe.machine import ProbeRouter
from schedref.model.probe.messages import Command, Config, Happening, Reply
from schedref.model.probe.picks import Picks
from schedref.model.probe.rounds import Probe, Round
from schedref.model.probe.state import Search, State


class UndrainedProbes(ProbeRouter):
    def ending(self, round: Round) -> Iterator[Happening]:
        if round.phase == "draining":
            return iter([say.RoundEnded(round.number)])
        return super().ending(round)


class OrphanedProbes(ProbeRouter):
    def cancels_probes(self, round: Round) -> bool:
        return round.phase != "cancelled" and super().cancels_probes(round)


class CancelsOnlyUnfinished(ProbeRouter):
    def cancel_round(self, state: State, round: Round) -> State:
        results = (probe.behaviour.result for probe in round.having("answered"))
        lost = tuple(f"the {result} result of a probe" for result in results if result != "answer")
        if not round.is_applied:
            state = evolve(state, unretrieved=state.unretrieved + lost)
        return super().cancel_round(state, round)


class WaitsBeforeApplying(ProbeRouter):
    def begin_drain(self, state: State, round: Round) -> State:
        return state.with_round(round)


class DrainsForMaximum(ProbeRouter):
    def drain_ms(self, round: Round, longest_deadline_ms: int) -> int | None:
        return longest_deadline_ms


class UnboundedDrain(ProbeRouter):
    def drain_ms(self, round: Round, longest_deadline_ms: int) -> int | None:
        return None


class SwallowsCancellation(ProbeRouter):
    def ending(self, round: Round) -> Iterator[Happening]:
        if round.phase == "cancelled" and round.is_applied:
            return iter([say.RoundEnded(round.number)])
        return super().ending(round)


class DelaysCancellation(ProbeRouter):
    def cancel_round(self, state: State, round: Round) -> State:
        return state.with_round(evolve(round, phase="cancelled"))

    def ending(self, round: Round) -> Iterator[Happening]:
        if round.phase != "cancelled" or round.left_ms == 0 or not round.having("cleaning"):
            yield from super().ending(round)


class DropsCleanupError(ProbeRouter):
    def cleanup_failed(self, state: State, move: say.ProbeEnded) -> State:
        return state


class SilentStragglers(ProbeRouter):
    def giving_up(self, round: Round) -> Iterator[Happening]:
        yield say.RoundEnded(round.number)


class UsesLateAnswers(ProbeRouter):
    def results(self, round: Round) -> list[Probe]:
        late = [one for one in round.having("stopped") if one.behaviour.cleanup == "late_answer"]
        return super().results(round) + late


class EvictsUnavailable(ProbeRouter):
    def learn(self, state: State, report: say.Report) -> State:
        if report.news == "unavailable":
            return self.evict(state, report.replica)
        return super().learn(state, report)


class DeadKeepsEntry(ProbeRouter):
    def evict(self, state: State, replica: str) -> State:
        return evolve(super().evict(state, replica), cache=state.cache)


class OffByOneLimit(ProbeRouter):
    def has_room(self, state: State, replica: str, queue_length: int) -> bool:
        return super().has_room(state, replica, queue_length - 1)


class LongerQueueWins(ProbeRouter):
    def best(self, state: State, lengths: Mapping[str, int]) -> str | None:
        longest_first = sorted(lengths, key=lengths.__getitem__, reverse=True)
        return next((one for one in longest_first if self.has_room(state, one, lengths[one])), None)


class FixedDeadline(ProbeRouter):
    def deadline_ms(self, config: Config, attempt: int) -> int:
        return config.deadline_ms


class UncappedDeadline(ProbeRouter):
    def deadline_ms(self, config: Config, attempt: int) -> int:
        return super().deadline_ms(evolve(config, deadline_max_ms=say.DAY_MS), attempt)


class NewestFirst(ProbeRouter):
    def next_in_line(self, state: State) -> say.Request:
        return state.waiting[-1]


class KeepsSearching(ProbeRouter):
    def dismiss(self, state: State) -> State:
        return state


class FailsOnDeath(ProbeRouter):
    def evict(self, state: State, replica: str) -> State:
        state = super().evict(state, replica)
        if not state.waiting:
            return state
        failure = say.RequestFailed(state.waiting[0].request, "the error of a dead replica")
        return self.dismiss(evolve(state, waiting=state.waiting[1:])).with_notice(failure)


class SpinsOnSharedParent(ProbeRouter):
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


class _Spinning(Exception):
    pass


class TakesZeroLimit(ProbeRouter):
    def is_invalid(self, command: Command) -> bool:
        return isinstance(command, say.BadInput) and command.flaw != "zero_limit"


def _fault(name: str, meaning: str, machine: type[ProbeRouter], *laws: str) -> Fault:
    return Fault(name, meaning, machine, tuple(f"probe.{law}" for law in laws))


FAULTS = (
    _fault(
        "undrained-probes",
        "Cancels late probes and returns without waiting for them.",
        UndrainedProbes,
        "cancelled-probes-drained",
    ),
    _fault(
        "orphaned-probes",
        "Cancels probes at the deadline, but not when the round itself is cancelled.",
        OrphanedProbes,
        "no-orphaned-probes",
    ),
    _fault(
        "cancels-only-unfinished",
        "A cancelled round cancels only its unfinished probes, so a failed one's error is lost.",
        CancelsOnlyUnfinished,
        "errors-retrieved",
    ),
    _fault(
        "waits-before-applying",
        "Waits for the cancelled probes first, and applies the results afterwards.",
        WaitsBeforeApplying,
        "results-applied-first",
    ),
    _fault(
        "drains-for-maximum",
        "Waits for the maximum deadline, not the round's own.",
        DrainsForMaximum,
        "drain-bounded",
    ),
    _fault(
        "unbounded-drain",
        "Waits for the cancelled probes without a bound.",
        UnboundedDrain,
        "drain-bounded",
    ),
    _fault(
        "swallows-cancellation",
        "A round that is cancelled during the wait returns as if nothing had happened.",
        SwallowsCancellation,
        "cancellation-prompt",
    ),
    _fault(
        "delays-cancellation",
        "A cancelled round waits for its probes before it ends.",
        DelaysCancellation,
        "cancellation-prompt",
    ),
    _fault(
        "drops-cleanup-error",
        "Retrieves the error of a probe's clean-up, and says nothing.",
        DropsCleanupError,
        "cleanup-errors-logged",
    ),
    _fault(
        "silent-stragglers",
        "Leaves a straggler without logging it.",
        SilentStragglers,
        "stragglers-logged",
    ),
    _fault(
        "uses-late-answers",
        "Routes on an answer that came during the wait.",
        UsesLateAnswers,
        "room-was-seen",
    ),
    _fault(
        "evicts-unavailable",
        "Takes an unavailable replica for dead.",
        EvictsUnavailable,
        "results-applied-first",
    ),
    _fault(
        "dead-keeps-entry",
        "Keeps a dead replica's cache entry, and trusts it when the replica is listed again.",
        DeadKeepsEntry,
        "never-to-the-dead",
    ),
    _fault(
        "off-by-one-limit",
        "Sees room in a replica that is exactly at its limit.",
        OffByOneLimit,
        "never-to-the-full",
    ),
    _fault(
        "longer-queue-wins",
        "Takes the longer of two queues with room.",
        LongerQueueWins,
        "matches-reference",
    ),
    _fault(
        "fixed-deadline",
        "Never lengthens the deadline, so a slow replica is never chosen.",
        FixedDeadline,
        "no-stranded-request",
    ),
    _fault(
        "uncapped-deadline",
        "Doubles the deadline past its maximum.",
        UncappedDeadline,
        "deadline-within-limit",
    ),
    _fault(
        "newest-first",
        "Gives a replica to the request that came last.",
        NewestFirst,
        "requests-in-order",
    ),
    _fault(
        "keeps-searching",
        "Goes on searching for a request that was cancelled.",
        KeepsSearching,
        "no-leftover-tasks",
    ),
    _fault(
        "fails-on-death",
        "Passes a dead replica's error on to a waiting request.",
        FailsOnDeath,
        "requests-end-well",
    ),
    _fault(
        "spins-on-shared-parent",
        "Spins without yielding when two waiting requests have one parent.",
        SpinsOnSharedParent,
        "loop-never-frozen",
    ),
    _fault(
        "takes-zero-limit",
        "Lets a limit of 0, which no request could meet, pass without an error.",
        TakesZeroLimit,
        "bad-input-refused",
    ),
)
