"""Judges how long instances stay in a status, leaving out time in which no round ran."""

import re
from bisect import bisect_right
from collections.abc import Mapping

from schedref.audit import causes
from schedref.audit.entries import Entry
from schedref.audit.findings import STUCK, Findings, Occurrence
from schedref.audit.roster import Instance
from schedref.invariants.law import Breach
from schedref.invariants.reconciler import rules
from schedref.invariants.text import seconds
from schedref.model.reconciler.lifecycle import TIMEOUTS_MS, Status

TIMEOUT = re.compile(r"timeout=(\d{1,9})s(?: at status|$)")
SILENCES_MAX = 10_000


class _Discount:
    """A running total of silent time, to be looked up by line."""

    def __init__(self) -> None:
        self._lines, self._totals_ms = [0], [0]

    def add(self, line: int, silent_ms: int) -> None:
        self._lines.append(line)
        self._totals_ms.append(self._totals_ms[-1] + silent_ms)
        if len(self._lines) > SILENCES_MAX:
            # Stays from before what is kept then look shorter, never longer.
            del self._lines[1 : SILENCES_MAX // 2], self._totals_ms[1 : SILENCES_MAX // 2]

    def since(self, line: int) -> int:
        return self._totals_ms[-1] - self._totals_ms[bisect_right(self._lines, line) - 1]


class Stuck:
    def __init__(self, findings: Findings, timeouts_ms: Mapping[Status, int]) -> None:
        self._findings = findings
        self._timeouts_ms = {**TIMEOUTS_MS, **timeouts_ms}
        self._stalls, self._silences = _Discount(), _Discount()
        self.last_abort_line = 0

    def silence(self, end: Entry, silent_ms: int, *, is_stall: bool) -> None:
        self._silences.add(end.line, silent_ms)
        if is_stall:
            self._stalls.add(end.line, silent_ms)

    def leaves(self, name: str, instance: Instance, entry: Entry) -> None:
        if instance.status in TIMEOUTS_MS and (stated := TIMEOUT.search(entry.text)):
            self._learn(instance.status, int(stated[1]) * 1000)
        self._judge(name, instance, entry, self._stalls)

    def remains(self, name: str, instance: Instance, last: Entry) -> None:
        """Its way out may have been cut from the log, so no silence counts."""
        self._judge(name, instance, last, self._silences)

    def excuse(self, interval_ms: int) -> None:
        """A timeout fires only in a round, so it may be one long interval late."""
        for status, timeout_ms in list(self._timeouts_ms.items()):
            self._learn(status, timeout_ms + interval_ms)
        if not self._findings.series.get(STUCK, True):
            del self._findings.series[STUCK]

    def _learn(self, status: Status, timeout_ms: int) -> None:
        """A timeout that fires states its length, which may excuse earlier stays."""
        if timeout_ms <= self._timeouts_ms[status]:
            return
        self._timeouts_ms[status] = timeout_ms
        kinds = self._findings.series.get(STUCK, {})
        if series := kinds.get(status.value):
            longest_ms = series.worst.weight
            if not isinstance(rules.not_stuck(status, longest_ms - self._extra_ms(status)), Breach):
                del kinds[status.value]

    def _extra_ms(self, status: Status) -> int:
        return self._timeouts_ms.get(status, 0) - TIMEOUTS_MS.get(status, 0)

    def _judge(self, name: str, instance: Instance, end: Entry, discount: _Discount) -> None:
        status, since = instance.status, instance.since
        if not since.time_ms or since is end:
            return
        stayed_ms = end.time_ms - since.time_ms
        counted_ms, extra_ms = stayed_ms - discount.since(since.line), self._extra_ms(status)
        if allowed_ms := rules.STAY_MS_MAX.get(status):
            self._findings.falls_due(STUCK, since.time_ms + allowed_ms + extra_ms)
        if self._findings.weigh(STUCK, rules.not_stuck(status, counted_ms - extra_ms)):
            limit = seconds(rules.STAY_MS_MAX[status] + extra_ms)
            subject = instance.history[-1].subject if instance.history else f"instance {name[:8]}"
            breach = Breach(
                f"an instance leaves {status.value} within {limit}",
                f"it was still there after {seconds(stayed_ms)}",
            )
            found = Occurrence(
                since,
                end,
                f"{subject} stayed in {status.value} for {seconds(stayed_ms)}",
                causes.of_stay(status, rounds_aborted=self.last_abort_line > since.line),
                weight=counted_ms,
                history=instance.history,
            )
            self._findings.add(STUCK, status.value, breach, found)
