"""One round of probes.

A round that is over is remembered until the last of its probes that will ever end has ended.
"""

from collections.abc import Iterator
from typing import Any, Literal

from schedref.model.immutable import evolve, frozen
from schedref.model.probe import messages as say


class Dismissed:
    """The search that runs a round is no longer needed. Nothing outside sees this event."""


# The phases of a probe, then those of a round. Any other event leaves a phase as it is.
NEXT_PHASE: dict[tuple[str, type], Any] = {
    ("unsent", say.ProbeSent): "running",
    ("running", say.ProbeEnded): "answered",
    ("running", say.ProbeCancelled): "cleaning",
    ("cleaning", say.ProbeEnded): "stopped",
    ("cleaning", say.StragglerLogged): "straggling",
    ("straggling", say.ProbeEnded): "stopped",
    # At its deadline a round cancels the rest and applies its results. It waits one more at most.
    ("probing", say.ProbeCancelled): "draining",
    ("probing", say.RoundEnded): "over",
    ("draining", say.RoundEnded): "over",
    # Told to stop, it cancels the rest and does not wait.
    ("probing", Dismissed): "dismissed",
    ("draining", Dismissed): "dismissed",
    ("dismissed", say.RoundCancelled): "cancelled",
    ("cancelled", say.RoundEnded): "over",
}


@frozen
class Probe:
    replica: str
    phase: Literal["unsent", "running", "answered", "cleaning", "straggling", "stopped"] = "unsent"
    behaviour: say.Behaviour = say.HEALTHY
    left_ms: int | None = None


@frozen
class Round:
    number: int
    deadline_ms: int
    left_ms: int | None
    probes: tuple[Probe, ...]
    is_background: bool
    phase: Literal["probing", "draining", "dismissed", "cancelled", "over"] = "probing"
    is_applied: bool = False

    def having(self, *phases: str) -> list[Probe]:
        return [probe for probe in self.probes if probe.phase in phases]

    def is_at_rest(self) -> bool:
        """Whether it waits for a probe, and nothing in it is due."""
        times = (self.left_ms, *(probe.left_ms for probe in self.probes))
        is_due = bool(self.having("unsent")) or 0 in times
        return bool(self.having("running", "cleaning")) and not is_due

    def probe(self, replica: str) -> Probe:
        return next(probe for probe in self.probes if probe.replica == replica)

    def with_probe(self, changed: Probe) -> "Round":
        probes = (changed if one.replica == changed.replica else one for one in self.probes)
        return evolve(self, probes=tuple(probes))

    def on(self, event: type, **changes: Any) -> "Round":
        return evolve(self, phase=NEXT_PHASE.get((self.phase, event), self.phase), **changes)

    def on_probe(self, event: type, replica: str, **changes: Any) -> "Round":
        probe = self.probe(replica)
        return self.with_probe(evolve(probe, phase=NEXT_PHASE[probe.phase, event], **changes))

    def after(self, ms: int) -> "Round":
        probes = tuple(
            one if one.left_ms is None else evolve(one, left_ms=one.left_ms - ms)
            for one in self.probes
        )
        left_ms = None if self.left_ms is None else self.left_ms - ms
        return evolve(self, left_ms=left_ms, probes=probes)


class RoundRules:
    def round_moves(self, round: Round) -> Iterator[say.Happening]:
        """What may happen next in a round, at this instant."""
        if round.phase == "dismissed":
            yield say.RoundCancelled(round.number)
            return
        to_cancel = round.having("running") if self.cancels_probes(round) else []
        for probe in to_cancel:
            yield say.ProbeCancelled(round.number, probe.replica)
        if not to_cancel:
            yield from self.ending(round)
        for probe in round.probes:
            if probe.phase == "unsent" and round.phase == "probing":
                yield say.ProbeSent(round.number, probe.replica)
            elif probe.left_ms == 0 and (round.phase == "probing" or probe not in to_cancel):
                yield self.end_of(round, probe)

    def cancels_probes(self, round: Round) -> bool:
        if round.phase == "probing":
            return round.left_ms == 0
        return round.phase != "over"

    def ending(self, round: Round) -> Iterator[say.Happening]:
        if round.phase == "cancelled":
            yield say.RoundEnded(round.number, is_cancelled=True)
        elif round.phase == "draining" and round.left_ms == 0:
            yield from self.giving_up(round)
        elif round.phase != "over" and round.having("answered", "stopped") == list(round.probes):
            yield say.RoundEnded(round.number)

    def giving_up(self, round: Round) -> Iterator[say.Happening]:
        stragglers = round.having("cleaning")
        for probe in stragglers:
            yield say.StragglerLogged(round.number, probe.replica)
        if not stragglers:
            yield say.RoundEnded(round.number)

    def drain_ms(self, round: Round, longest_deadline_ms: int) -> int | None:
        return round.deadline_ms

    def end_of(self, round: Round, probe: Probe) -> say.ProbeEnded:
        behaviour = probe.behaviour
        outcome = behaviour.result if probe.phase == "running" else behaviour.cleanup
        length = behaviour.queue_length if outcome in ("answer", "late_answer") else 0
        return say.ProbeEnded(round.number, probe.replica, outcome, length)

    def results(self, round: Round) -> list[Probe]:
        """The probes that count. A late one does not, whatever it says in the end."""
        return round.having("answered")
