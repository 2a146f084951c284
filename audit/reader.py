"""Turns the lines of a log, as people paste them, into entries."""

import re
from collections.abc import Iterable, Iterator
from datetime import datetime, timedelta
from functools import lru_cache

from attrs import define

from schedref.audit._demand import Demand
from schedref.audit.entries import ORIGIN, ROUND_GAP_MS, Change, Entry, Lingers, Mark, Sign
from schedref.audit.source import unwrapped
from schedref.model.reconciler.lifecycle import Status

TEXT_MAX = 300
# A repeat is recognised among at least this many of the latest messages.
RECENT_MAX = 10_000
UNSEEN_ERROR = "an error that the log does not show"

_TIME = r"(\d{4}-\d\d-\d\d[ T]\d\d:\d\d):([0-5]\d)(?:[,.](\d{1,3})\d{0,6})?"
TIME = re.compile(_TIME, re.ASCII)
RECORD = re.compile(
    _TIME + r"(?:Z|[+-]\d\d:?\d\d)?[\s-]{1,20}(?i:(INFO|WARNING|ERROR|DEBUG|CRITICAL))"
    r"\s{1,20}(?:- |([\w.]{1,80}):\d{1,6} -- )?",
    re.ASCII,
)
# What is left of a record whose time was not pasted.
_UNTIMED_ERROR = re.compile(r"\bERROR\s{1,20}([\w.]{1,80}):\d{1,6} -- ", re.ASCII)
_FRAME = re.compile(r'File "([^"]{1,500})", line (\d{1,7}), in (\S{1,100})')
_NO_STATE = "No autoscaling state to report"
_REFUSAL = "Invalid status transition"
_FAILURE_WORDS = re.compile(f"ERROR|Traceback|{_REFUSAL}|{_NO_STATE}")
# The escape character itself is often lost or spelled out on the way.
COLOUR = re.compile(r"(?:\x1b|\^\[|\\x1b|\\033|\u241b|\ufffd)?\[[\d;]{1,20}m|\x1b\[[mK]")
CHANGE = re.compile(
    r"(?:New instance|Update instance (\w{1,40}) ?-(?:>|&gt;)) ?(\w{1,40})\s\(id=([^,\s]{1,80}),"
    r"(?: type=([^,]{0,253}),)?(?:[^)]{0,500}\): ?(.*))?"
)
LINGERS = re.compile(r"Instance ([^(\s]{1,80})\((\w{1,40})\) is stuck in")
SPEED = re.compile(r"(?:^|\s)upscaling_speed: (\d{1,7}(?:\.\d{1,9})?)\s*$")
CUT = re.compile(
    r"[\s>#\[(<]*+(?:--|```\w*|(?:\.\.\.|\u2026|\. \. \.).*"
    r"|.*\b(?:snip|snipped|omitted|truncated|skipped|(?:more|similar) lines)\b.*)\s*",
    re.IGNORECASE,
)
CUT_LENGTH_MAX = 100
EXCEPTION = re.compile(r"(?:^|\s)(?:\w+\.)*([A-Z]\w*(?:Error|Exception)(?::.*|$))")
OPENINGS = {
    "Calculating hashes for file mounts": Sign.HEARTBEAT,
    "Listing pods for RayCluster": Sign.HEARTBEAT,
    "Fetched pod data at resource version": Sign.HEARTBEAT,
    "The Ray head is ": Sign.START,
    "Submitting a scale request": Sign.SUBMITTED,
    "Starting monitor using ray installation": Sign.START,
    "Starting autoscaler v2 monitor": Sign.START,
    "Ray version: ": Sign.RELEASE,
    "session_name: ": Sign.START,
    "Using Autoscaling Config": Sign.START,
    # A standby head runs no rounds until it is promoted.
    "GCS is in passive mode": Sign.CUT,
    _NO_STATE: Sign.ABORT,
    "Autoscaler attempted to create more than maxReplicas": Sign.AT_MAXIMUM,
    "StandardAutoscaler: ": Sign.VERSION_ONE,
    "The autoscaler took ": Sign.VERSION_ONE,
}
OPENING = re.compile("|".join(OPENINGS))
STATUSES = {status.value: status for status in Status}
_STALL = re.compile(r"(?i)fail|unable|cannot|could not|stuck|not ready|timed? ?out|exceed|too many")


@define
class _Failure:
    """An ERROR record, until its traceback has shown the error and whether it ended a round."""

    mark: Mark
    ended_round: bool
    # The innermost frame that is Ray's own.
    rays_frame: str = ""


class Reader:
    def __init__(self) -> None:
        self.lines = 0
        self.demand = Demand()
        self.is_version_one = False
        self._last_error = ""
        self._time_ms = 0
        self._failure: _Failure | None = None
        self._aborted_ms = -ROUND_GAP_MS
        self._recent: set[int] = set()
        self._older: set[int] = set()

    def entries(self, lines: Iterable[str]) -> Iterator[Entry]:
        for self.lines, line in unwrapped(lines, _is_rays):
            if "[" in line:
                line = COLOUR.sub("", line)
            if record := RECORD.search(line):
                if self._failure:
                    yield from self._close_failure()
                entry = self._record(record, line[record.end() :])
            else:
                if _FAILURE_WORDS.search(line):
                    yield from self._open_untimed_failure(line)
                entry = self._bare(line)
                if entry and self._failure:
                    yield from self._close_failure()
            if entry:
                yield entry
        yield from self._close_failure()

    def _record(self, record: re.Match[str], message: str) -> Entry | None:
        self._set_time(record)
        level, file = record.group(4, 5)
        if level.upper() in ("ERROR", "CRITICAL") and not message.startswith(_NO_STATE):
            ended_round = file == "autoscaler.py" or message.startswith(_REFUSAL)
            self.is_version_one |= message.startswith("StandardAutoscaler: ")
            self._failure = _Failure(self._mark(Sign.ABORT, message), ended_round)
        elif self._is_repeat(message.rstrip()):
            return None
        elif opening := OPENING.match(message):
            return self._opening(OPENINGS[opening[0]], message)
        elif change := CHANGE.search(message):
            return self._change(change)
        elif (found := LINGERS.match(message)) and found[2] in STATUSES:
            return Lingers(self.lines, self._time_ms, message, found[1], STATUSES[found[2]])
        elif "node type" in message:
            self.demand.read(message, Entry(self.lines, self._time_ms, ""))
        elif level.upper() == "WARNING" and _STALL.search(message):
            return self._mark(Sign.WARNING, message)
        return self._mark(Sign.OTHER, message)

    def _open_untimed_failure(self, line: str) -> Iterator[Mark]:
        """A wedged autoscaler writes no transitions, so people paste little but its traceback."""
        if _NO_STATE in line:
            yield from self._close_failure()
        failure, error = self._failure, _UNTIMED_ERROR.search(line)
        is_traceback = line.rstrip().endswith("Traceback (most recent call last):")
        if not error and (failure or not (is_traceback or _REFUSAL in line)):
            return
        message = line[error.end() :] if error else line[max(0, line.find(_REFUSAL)) :]
        if failure and not failure.mark.frame and message.rstrip() in failure.mark.text:
            return
        yield from self._close_failure()
        ended_round = _REFUSAL in line or bool(error and error[1] == "autoscaler.py")
        self._failure = _Failure(self._mark(Sign.ABORT, message), ended_round)

    def _bare(self, line: str) -> Entry | None:
        """A line with no prefix of Ray's: a traceback, the config, prose, or a stripped message."""
        if found := CHANGE.search(line) or OPENING.search(line):
            if time := TIME.search(line, 0, found.start()):
                self._set_time(time)
            if self._is_repeat(line[found.start() :].rstrip()):
                return None
            if found.re is CHANGE:
                return self._change(found)
            return self._opening(OPENINGS[found[0]], line[found.start() :])
        if not self._failure and _FRAME.search(line):
            # The log begins in the middle of a traceback.
            self._failure = _Failure(self._mark(Sign.ABORT, UNSEEN_ERROR), ended_round=False)
        if self._failure:
            self._failure.ended_round |= line.rstrip().endswith("in update_autoscaling_state")
            if exception := EXCEPTION.search(line):
                self._failure.mark.text = exception[1].rstrip()[:TEXT_MAX]
            elif frame := _FRAME.search(line):
                _note_frame(self._failure, *frame.groups())
        if self.demand.may_concern(line):
            # A status may have been taken long after the log, so its time moves no clock.
            time = TIME.search(line) if "Autoscaler status:" in line else None
            time_ms = (time and _time_ms(time)) or self._time_ms
            self.demand.read(line, Entry(self.lines, time_ms, ""))
        if speed := SPEED.search(line):
            return self._mark(Sign.SPEED, speed[1])
        # Python itself shortens long statements in a traceback with dots.
        if len(line) <= CUT_LENGTH_MAX and "...<" not in line and CUT.fullmatch(line):
            return self._mark(Sign.CUT, line)
        return self._mark(Sign.UTF_16, "") if self.lines == 1 and "\0" in line[:4] else None

    def _opening(self, sign: Sign, message: str) -> Mark | None:
        if sign is Sign.ABORT:
            return self._abort(self._mark(sign, UNSEEN_ERROR))
        self.is_version_one |= sign is Sign.VERSION_ONE
        return self._mark(sign, message)

    def _change(self, found: re.Match[str]) -> Entry:
        old, new, instance, group, reason = found.groups("")
        if new not in STATUSES or (old and old not in STATUSES):
            return self._mark(Sign.UNKNOWN_STATUS, old if new in STATUSES else new)
        reason = reason[:TEXT_MAX].rstrip()
        before, after = STATUSES.get(old), STATUSES[new]
        return Change(self.lines, self._time_ms, reason, instance, group, before, after)

    def _close_failure(self) -> Iterator[Mark]:
        failure, self._failure = self._failure, None
        if failure and not failure.ended_round:
            failure.mark.sign = Sign.ERROR
            if not self._is_repeat(failure.mark.text) or not failure.mark.time_ms:
                yield failure.mark
        elif failure and self._abort(failure.mark):
            yield failure.mark

    def _abort(self, mark: Mark) -> Mark | None:
        """One aborted round is told up to four times: as an error and a warning, each twice."""
        is_another = not mark.time_ms and mark.text not in (UNSEEN_ERROR, self._last_error)
        if abs(mark.time_ms - self._aborted_ms) < ROUND_GAP_MS and not is_another:
            return None
        self._aborted_ms, self._last_error = mark.time_ms, mark.text
        return mark

    def _is_repeat(self, message: str) -> bool:
        key = hash((self._time_ms, message))
        if key in self._recent or key in self._older:
            return True
        if len(self._recent) >= RECENT_MAX:
            self._older, self._recent = self._recent, set()
        self._recent.add(key)
        return False

    def _set_time(self, found: re.Match[str]) -> None:
        self._time_ms = _time_ms(found) or self._time_ms

    def _mark(self, sign: Sign, text: str) -> Mark:
        return Mark(self.lines, self._time_ms, text[:TEXT_MAX].rstrip(), sign)


def _note_frame(failure: _Failure, path: str, line: str, function: str) -> None:
    _, ray, inside = f"/{path}".rpartition("/ray/")
    is_rays = bool(ray) and "site-packages" not in inside
    frame = f"{function} ({'ray/' + inside if is_rays else path.rpartition('/')[2]}:{line})"
    caller = "" if is_rays or not failure.rays_frame else f", under {failure.rays_frame}"
    failure.mark.frame = frame + caller
    failure.rays_frame = frame if is_rays else failure.rays_frame


def _time_ms(found: re.Match[str]) -> int:
    minute, second, fraction = found.group(1, 2, 3)
    minute_ms = _minute_ms(minute)
    return minute_ms and minute_ms + int(second + (fraction or "").ljust(3, "0"))


@lru_cache(maxsize=64)
def _minute_ms(text: str) -> int:
    try:
        return (datetime.fromisoformat(text) - ORIGIN) // timedelta(milliseconds=1)
    except ValueError:
        return 0


def _is_rays(text: str) -> object:
    return RECORD.search(text) or CHANGE.search(text) or OPENING.search(text) or _FRAME.search(text)
