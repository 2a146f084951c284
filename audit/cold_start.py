"""Judges the first launch into an empty cluster.

A log never states the concurrency limit, and an excerpt lacks the speed too. But the launches that
follow show how much the limits allow at the least, so the verdict waits until the queue is empty.
"""

from collections import Counter

from attrs import define

from schedref.audit import causes
from schedref.audit.entries import Change
from schedref.audit.findings import COLD_START, Findings, Limits, Occurrence
from schedref.audit.roster import Roster
from schedref.invariants.reconciler import rules
from schedref.invariants.text import count
from schedref.model.reconciler.lifecycle import Status


@define
class _Ramp:
    first: tuple[Change, ...]
    group: str
    wanted: int
    # Of that group, in all rounds so far.
    launched: int
    speed_shown: int = 1
    largest_later: int = 0


class ColdStart:
    def __init__(self, findings: Findings, roster: Roster, given: Limits) -> None:
        self._findings, self._roster, self._given = findings, roster, given
        self.logged_speed_percent: int | None = None
        self._ramp: _Ramp | None = None

    def launching(self, batch: list[Change], *, is_whole: bool) -> None:
        """Call it while the batch's instances are still queued."""
        if ramp := self._ramp:
            launched = sum(change.group == ramp.group for change in batch)
            ramp.speed_shown = max(ramp.speed_shown, (launched - 1) // ramp.launched + 1)
            ramp.largest_later = max(ramp.largest_later, len(batch))
            ramp.launched += launched
        elif is_whole:
            self._begin(batch)
        if len(batch) >= self._roster.count(Status.QUEUED):
            self.close()

    def abandon(self) -> None:
        """A worker from before the excerpt has turned up, so the cluster was not empty."""
        self._ramp = None

    def close(self) -> None:
        ramp, self._ramp = self._ramp, None
        if ramp is None:
            return
        launched = len(ramp.first)
        speed = self._given.speed_percent or self.logged_speed_percent
        slots = self._given.concurrent_launches or max(launched, ramp.largest_later)
        speed_percent = max(launched, ramp.speed_shown) * 100 if speed is None else speed
        verdict = rules.cold_start(
            wanted=ramp.wanted,
            launched=launched,
            speed_percent=speed_percent,
            concurrent_launches=slots,
        )
        what = f"the first round launched {launched:,} of {count(ramp.wanted, 'queued node')}"
        if breach := self._findings.weigh(COLD_START, verdict):
            found = Occurrence(
                ramp.first[0],
                ramp.first[-1],
                f"{what} of {ramp.group}",
                causes.COLD_START,
                history=ramp.first,
                waiting=ramp.wanted,
                limits=Limits(speed_percent, slots),
            )
            self._findings.add(COLD_START, "", breach, found)
        elif verdict is None and ramp.wanted > 1 and (speed is None or speed >= 200):
            self._findings.inconclusive[COLD_START] = (
                f"at line {ramp.first[0].line} {what}, but the log does not show that the limits "
                "allow more; give --upscaling-speed and --max-concurrent-launches"
            )

    def _begin(self, batch: list[Change]) -> None:
        if set(self._roster.census()) != {Status.QUEUED}:
            return
        queue = self._roster.by_status[Status.QUEUED].values()
        if all(one.entry_was_seen and len(one.history) == 1 for one in queue):
            group, wanted = Counter(one.history[0].group for one in queue).most_common(1)[0]
            launched = sum(change.group == group for change in batch)
            self._ramp = _Ramp(tuple(batch), group, wanted, max(1, launched))
