"""Tells a stall from a log that is merely quiet.

Silence proves that no round ran in two cases. Either this log has a line in every round, as on
KubeRay. Or instances were queued while a launch slot was free, so any round would launch one.
Later lines can confirm or excuse a silence, so it is judged only when the next one comes.
"""

import math

from attrs import define

from schedref.audit import causes
from schedref.audit.entries import ROUND_GAP_MS, Change, Entry, Stretch
from schedref.audit.findings import PACE, Findings, Occurrence
from schedref.audit.roster import PENDING, Instance, Roster
from schedref.invariants.reconciler import rules
from schedref.invariants.text import count, listing, seconds
from schedref.model.reconciler.lifecycle import ROUND_INTERVAL_MS, Status

# A round makes these changes straight after it has listed the pods.
OBSERVED = (Status.ALLOCATED, Status.RAY_RUNNING, Status.RAY_STOPPING, Status.RAY_STOPPED)


@define
class Silence(Stretch):
    is_audible: bool
    waiting: dict[Status, int]
    history: tuple[Change, ...]
    # An instance that was queued throughout has been seen again.
    queue_confirmed: bool = False
    is_followed: bool = False


class Pace:
    def __init__(self, findings: Findings, roster: Roster, concurrent_launches: int | None) -> None:
        self._findings, self._roster = findings, roster
        self._given_slots = concurrent_launches
        self._open: Silence | None = None
        self.has_heartbeat = False
        self._in_flight_peak = 0
        # The gaps that may lie between two rounds: how many, and the shortest.
        self._gaps = 0, math.inf
        # A log that was filtered for one instance or one status hides who holds the slots.
        self._shows_answers = self._shows_many = False

    def passed(self, last: Entry, entry: Entry) -> bool:
        """Time passed between two lines. True if the loop may well have stood still."""
        silent_ms, queued = entry.time_ms - last.time_ms, self._roster.count(Status.QUEUED)
        if silent_ms >= ROUND_INTERVAL_MS - ROUND_GAP_MS:
            self._gaps = self._gaps[0] + 1, min(self._gaps[1], silent_ms)
        is_audible = self.has_heartbeat and not (
            isinstance(entry, Change) and entry.new in OBSERVED
        )
        waits = bool(self._roster.count(*PENDING))
        if queued or (waits and self.has_heartbeat):
            self._findings.falls_due(PACE, last.time_ms + rules.SILENCE_MS_MAX)
        if silent_ms <= rules.SILENCE_MS_MAX:
            self._findings.weigh(PACE, rules.keeps_pace(silent_ms, work_waiting=waits))
            return False
        self.close()
        members = {status: self._roster.by_status[status] for status in PENDING}
        waiting = {status: len(each) for status, each in members.items() if each}
        oldest = next((one for each in members.values() for one in each.values()), None)
        self._open = Silence(last, entry, is_audible, waiting, oldest.history if oldest else ())
        return is_audible or bool(queued)

    def met(self, status: Status, known: Instance | None) -> None:
        """A line shows an instance in this status; `known` is what the log had said of it."""
        self._shows_answers |= status is Status.ALLOCATED
        self._shows_many |= len(self._roster.instances) > 1
        if not (silence := self._open) or (known and known.since.line >= silence.end.line):
            return
        if known and known.status is not status:
            # Its transitions are missing, so the log was cut.
            self._open = None
        elif not known and status in PENDING:
            silence.waiting[status] = silence.waiting.get(status, 0) + 1
        silence.queue_confirmed |= status is Status.QUEUED

    def committed(self, batch: list[Change]) -> None:
        self._in_flight_peak = max(self._in_flight_peak, self._roster.count(Status.REQUESTED))
        self._shows_answers |= batch[0].old is Status.REQUESTED
        if (silence := self._open) and not silence.is_followed:
            silence.is_followed = True
            ended_it = batch[0].time_ms - silence.end.time_ms < ROUND_GAP_MS
            if ended_it and silence.is_audible and not silence.waiting and _plans(batch, silence):
                silence.waiting[Status.QUEUED] = len(batch)

    def restarted(self, entry: Entry) -> None:
        """A silence that leads up to a restart is time in which there was no autoscaler."""
        silence = self._open
        if silence and not silence.is_followed:
            is_recent = entry.time_ms - silence.end.time_ms <= rules.SILENCE_MS_MAX
            self._open = None if is_recent else silence
        self.close()
        self._in_flight_peak = 0

    def close(self) -> None:
        silence, self._open = self._open, None
        if not silence or not (silence.is_audible or self._had_a_launch_due(silence)):
            return
        verdict = rules.keeps_pace(silence.length_ms, work_waiting=bool(silence.waiting))
        if breach := self._findings.weigh(PACE, verdict):
            self._findings.add(PACE, "", breach, _occurrence(silence))
        else:
            self._findings.remark("idle-silence", silence.start, seconds(silence.length_ms))

    def excuse_a_long_interval(self) -> int:
        """Rounds that are evenly far apart may just be set so. Gives that interval, or 0."""
        gaps, shortest_ms = self._gaps
        if gaps < 2 or shortest_ms <= rules.SILENCE_MS_MAX:
            return 0
        series = self._findings.series.get(PACE, {}).get("")
        if series and series.worst.silent_ms > shortest_ms * 1.1:
            return 0
        self._findings.series.pop(PACE, None)
        self._findings.inconclusive[PACE] = (
            f"its rounds are {seconds(int(shortest_ms))} apart, which may be its "
            "AUTOSCALER_UPDATE_INTERVAL_S"
        )
        return int(shortest_ms)

    def _had_a_launch_due(self, silence: Silence) -> bool:
        slots = self._given_slots or max(1, self._in_flight_peak)
        has_slot = silence.waiting.get(Status.REQUESTED, 0) < slots
        return silence.queue_confirmed and has_slot and self._shows_answers and self._shows_many


def _plans(batch: list[Change], silence: Silence) -> bool:
    """The silent round ended by planning nodes, for demand that it had read before."""
    began_a_round = silence.end.text.startswith(("Calculating", "Listing"))
    return batch[0].old is None and batch[0].new is Status.QUEUED and not began_a_round


def _occurrence(silence: Silence) -> Occurrence:
    waiting = sum(silence.waiting.values())
    statuses = listing(f"{number:,} {status.value}" for status, number in silence.waiting.items())
    return Occurrence(
        silence.start,
        silence.end,
        f"silent for {seconds(silence.length_ms)} while {count(waiting, 'instance')} waited "
        f"({statuses})",
        causes.of_silence(silence.start, nodes_pending=bool(silence.history)),
        weight=silence.length_ms,
        history=silence.history,
        silent_ms=silence.length_ms,
        waiting=waiting,
    )
