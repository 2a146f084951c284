"""What an audit has found so far. Repeats are counted, and only the weightiest are kept."""

import re
from collections import Counter

from attrs import Factory, define, frozen

from schedref.audit.entries import Change, Entry, Mark, Sign
from schedref.invariants.law import Breach, Verdict

TRANSITIONS = "reconciler.legal-transitions"
ROUNDS = "reconciler.rounds-complete"
STUCK = "reconciler.no-stuck-instance"
COLD_START = "reconciler.cold-start-not-throttled"
PACE = "reconciler.rounds-keep-pace"

# The laws that a log can be judged by, and what it lacks if one is never put to the test.
UNTESTED = {
    TRANSITIONS: "no transition was judged",
    ROUNDS: "no round was seen to end",
    PACE: "the log shows no work waiting between two rounds",
    STUCK: "no instance was timed in a status that has a limit",
    COLD_START: "the log shows no empty cluster that could launch several nodes at once",
}
KEPT_MAX = 5
KINDS_MAX = 20
_NUMBERS = re.compile(r"\w*\d\w*")


@frozen
class Limits:
    """The throttle, as far as it is known."""

    speed_percent: int | None = None
    concurrent_launches: int | None = None


@frozen
class Occurrence:
    """One breach, from `start` to `end` of the log. The rest is what its trace is made of."""

    start: Entry
    end: Entry
    what: str
    cause: str
    weight: int = 0
    history: tuple[Change, ...] = ()
    error: str | None = None
    silent_ms: int = 0
    waiting: int = 0
    limits: Limits = Limits()
    frame: str = ""
    # An entry of the catalogue, where the log matches one and its trace replaces ours.
    defect: str = ""


@define
class Series:
    """The breaches of one law and kind."""

    first: Entry
    last: Entry
    count: int = 0
    kept: list[tuple[Occurrence, Breach]] = Factory(list)

    @property
    def worst(self) -> Occurrence:
        return self.kept[0][0]


@define
class Remark:
    """Something lawful that an operator would still want to know."""

    first: Entry
    example: str
    count: int = 0


@define
class Complaint:
    """An error or a warning of Ray's own. Those that differ only in numbers or ids count as one."""

    first: Mark
    last_line: int = 0
    count: int = 0


@define
class Findings:
    exercised: Counter[str] = Factory(Counter)
    series: dict[str, dict[str, Series]] = Factory(dict)
    remarks: dict[str, Remark] = Factory(dict)
    # By their words, and the frame that raised.
    complaints: dict[tuple[str, str], Complaint] = Factory(dict)
    # Why finding no breach of a law is not a pass.
    inconclusive: dict[str, str] = Factory(dict)
    # For a law with a time limit, the earliest time at which the log could have broken it.
    deadlines_ms: dict[str, int] = Factory(dict)

    def falls_due(self, law: str, time_ms: int) -> None:
        self.deadlines_ms[law] = min(self.deadlines_ms.get(law, time_ms), time_ms)

    def weigh(self, law: str, verdict: Verdict) -> Breach | None:
        if verdict is not None:
            self.exercised[law] += 1
        return verdict if isinstance(verdict, Breach) else None

    def add(self, law: str, kind: str, breach: Breach, found: Occurrence) -> None:
        kinds = self.series.setdefault(law, {})
        if kind not in kinds and len(kinds) >= KINDS_MAX:
            kind = "other"
        series = kinds.setdefault(kind, Series(found.start, found.end))
        series.count += 1
        series.first = min(series.first, found.start, key=lambda entry: entry.line)
        series.last = max(series.last, found.end, key=lambda entry: entry.line)
        series.kept.append((found, breach))
        series.kept.sort(key=lambda pair: -pair[0].weight)
        del series.kept[KEPT_MAX:]

    def remark(self, topic: str, entry: Entry, example: str = "") -> None:
        self.remarks.setdefault(topic, Remark(entry, example)).count += 1

    def complain(self, mark: Mark) -> None:
        key, kept = (_NUMBERS.sub("", mark.text), mark.frame), self.complaints
        if key not in kept and len(kept) >= KINDS_MAX:
            # The latest matter most.
            del kept[min(kept, key=lambda old: kept[old].last_line)]
        complaint = kept.setdefault(key, Complaint(mark))
        complaint.last_line, complaint.count = mark.line, complaint.count + 1

    def warn(self, entry: Entry, text: str) -> None:
        self.complain(Mark(entry.line, entry.time_ms, text, Sign.WARNING))
