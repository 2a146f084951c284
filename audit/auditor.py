"""Follows a log from entry to entry, and puts each law to it."""

from collections.abc import Iterable, Mapping

from schedref.audit import causes
from schedref.audit._setbacks import Setbacks
from schedref.audit._waits import Waits
from schedref.audit.cold_start import ColdStart
from schedref.audit.entries import ROUND_GAP_MS, Change, Entry, Lingers, Mark, Sign
from schedref.audit.findings import ROUNDS, TRANSITIONS, Findings, Limits, Occurrence
from schedref.audit.pace import Pace
from schedref.audit.reader import Reader
from schedref.audit.roster import INSTANCES_MAX, Instance, Roster, identity, is_head, too_many
from schedref.audit.stuck import Stuck
from schedref.audit.timeline import Timeline
from schedref.conformance.errors import InputError
from schedref.conformance.views.ray_releases import Release
from schedref.invariants.reconciler import rules
from schedref.invariants.text import count
from schedref.model.reconciler.lifecycle import Status

HOUR_MS = 3_600_000
_OLD_HEADS_MAX = 100
_NOT_READY = "The Ray head is not ready."


class Auditor:
    """Ray logs a change before it checks it, and one refused change discards its whole batch.

    So changes wait in a batch until a later line shows that Ray has moved on.
    """

    def __init__(self, given: Limits, timeouts_ms: Mapping[Status, int]) -> None:
        self._reader = Reader()
        self.findings, self.roster, self.timeline = Findings(), Roster(), Timeline()
        self.demand, self.setbacks = self._reader.demand, Setbacks()
        self.waits = Waits(self.findings, self.roster)
        self._pace = Pace(self.findings, self.roster, given.concurrent_launches)
        self._cold = ColdStart(self.findings, self.roster, given)
        self._stuck = Stuck(self.findings, timeouts_ms)

        self.lines = self.transitions = self.first_ms = self.last_ms = 0
        # The latest line by its time.
        self.last: Entry = Entry(0, 0, "")
        # The last lines that show the autoscaler at work, and a round that ran to its end.
        self.last_progress_line = self.last_whole_round_line = 0
        # As the log states it, and where.
        self.release: tuple[Release, Entry] | None = None
        self._is_binary = self.has_start = False
        # How often the clock moved either way, which tells a log that is upside down.
        self._previous_ms = self._forward = self._backward = 0

        self._batch: dict[str, Change] = {}
        self._batch_step, self._batch_ms = "", 0
        self._refused: tuple[Change, ...] = ()
        self._has_story = self._is_cut = self._round_aborted = False
        # The head's records from before each line that was taken for a restart of the autoscaler.
        self._old_heads: dict[str, Entry] = {}

    def read(self, lines: Iterable[str]) -> None:
        for entry in self._reader.entries(lines):
            self._move_clock(entry)
            if isinstance(entry, Change):
                self._attempt(entry)
            elif isinstance(entry, Lingers):
                self._lingers(entry)
            elif isinstance(entry, Mark) and entry.sign is not Sign.OTHER:
                self._heed(entry)
        self.lines = self._reader.lines
        self._close_story()
        self._judge_remaining()
        self.waits.close(self.last, is_end=True)
        if interval_ms := self._pace.excuse_a_long_interval():
            self._stuck.excuse(interval_ms)
        if not self.transitions and self._reader.is_version_one:
            # Its errors come from a file of the same name, but end no round of v2.
            self.findings.series.clear()
        self._check_usable()

    def _move_clock(self, entry: Entry) -> None:
        now_ms, step_ms = entry.time_ms, entry.time_ms - self.last.time_ms
        if now_ms != self._previous_ms:
            self._forward += now_ms > self._previous_ms > 0
            self._backward += now_ms < self._previous_ms
            self._previous_ms = now_ms
            self.first_ms = min(self.first_ms or now_ms, now_ms)
            self.last_ms = max(self.last_ms, now_ms)
        if self._batch and now_ms - self._batch_ms >= ROUND_GAP_MS:
            self._commit()
        jumped = step_ms < -rules.SILENCE_MS_MAX or _is_summer_time(step_ms, now_ms)
        if jumped or (self._is_cut and not _is_mark(entry, Sign.CUT)):
            if self.roster.instances or self._batch:
                self.findings.remark("gap", entry)
            self._is_cut = False
            self._forget()
        elif step_ms < 0:
            return
        elif step_ms and not self.last.time_ms:
            self._forget()
        elif step_ms >= ROUND_GAP_MS:
            self._end_round()
            is_stall = self._pace.passed(self.last, entry)
            if step_ms > rules.SILENCE_MS_MAX:
                self._stuck.silence(entry, step_ms, is_stall=is_stall)
        self.last = entry

    def _heed(self, mark: Mark) -> None:
        match mark.sign:
            case Sign.HEARTBEAT:
                self._pace.has_heartbeat = True
            case Sign.ERROR | Sign.WARNING:
                self.findings.complain(mark)
            case Sign.SUBMITTED:
                self.waits.submitted(mark)
            case Sign.START:
                self.has_start = True
                self.findings.complaints.pop((_NOT_READY, ""), None)
                if mark.text.startswith(_NOT_READY):
                    self.findings.warn(mark, _NOT_READY)
                self._commit()
                self._restart(mark)
            case Sign.CUT | Sign.UNKNOWN_STATUS:
                if mark.sign is Sign.UNKNOWN_STATUS:
                    self.findings.remark("unknown-status", mark, mark.text)
                # Nothing is forgotten yet, since a mark below the last line hides nothing.
                self._is_cut = True
                self._close_story()
            case Sign.ABORT:
                self.findings.complain(mark)
                self._abort(mark)
            case Sign.SPEED:
                self._cold.logged_speed_percent = round(float(mark.text) * 100)
            case Sign.AT_MAXIMUM:
                self._commit(is_whole=False)
                self.findings.remark("at-maximum", mark, mark.text)
                self.waits.capped(mark)
                self.findings.warn(mark, mark.text)
            case Sign.RELEASE if release := Release.find(mark.text.partition(": ")[2]):
                self.release = release, mark
            case Sign.UTF_16:
                self._is_binary = True
            case Sign.VERSION_ONE if mark.text.startswith("The autoscaler took"):
                self.last_progress_line = mark.line

    def _attempt(self, change: Change) -> None:
        self.transitions, self.last_progress_line = self.transitions + 1, change.line
        step = "scheduler" if change.text.startswith(causes.SCHEDULER_REASONS) else change.text[:13]
        step = "node" if step.startswith("ray node") else step
        if step != self._batch_step or change.instance in self._batch:
            self._commit()
        if adoption := self._old_heads.pop(change.instance, None):
            self._blame_the_head(adoption)
        if change.old:
            self._meet(change.instance, change.old, change)
        verdict = rules.legal_transition(change.old, change.new)
        if breach := self.findings.weigh(TRANSITIONS, verdict):
            self._refuse(change)
            what = f"{change.subject}: {change.edge} ({change.text})"
            cause = causes.of_transition(change.old.value if change.old else "", change.new.value)
            found = Occurrence(change, change, what, cause, history=self._refused)
            self.findings.add(TRANSITIONS, breach.kind, breach, found)
        elif len(self._batch) >= INSTANCES_MAX:
            raise too_many(change)
        else:
            self._batch[change.instance] = change
            self._batch_step, self._batch_ms = step, change.time_ms

    def _refuse(self, change: Change) -> None:
        known = self.roster.instances.get(change.instance)
        self._refused = (*(known.history if known else ()), change)
        self._batch.clear()

    def _meet(self, name: str, status: Status, entry: Entry) -> None:
        """A line says which status an instance is in. That outranks what earlier lines implied."""
        self._has_story = True
        known = self.roster.instances.get(name)
        self._pace.met(status, known)
        if known is None or known.status is not status:
            on_head = known.is_head if known else isinstance(entry, Change) and is_head(entry)
            self.roster.put(name, Instance(status, entry, on_head))
            if not on_head:
                self._cold.abandon()

    def _lingers(self, warning: Lingers) -> None:
        self._commit()
        self._meet(warning.instance, warning.status, warning)
        topic = "long-queue" if warning.status is Status.QUEUED else "long-stay"
        self.findings.remark(topic, warning, warning.text[:200])
        self.findings.warn(warning, warning.text[:200])

    def _commit(self, *, is_whole: bool = True) -> None:
        if not self._batch:
            return
        batch, self._batch = list(self._batch.values()), {}
        if self._has_story and any(map(self._adopts_again, batch)):
            heads = [name for name, one in self.roster.instances.items() if one.is_head]
            kept = list(self._old_heads.items())[-_OLD_HEADS_MAX:]
            self._old_heads = dict(kept) | dict.fromkeys(heads, batch[0])
            self._restart(batch[0])
        if batch[0].new is Status.REQUESTED:
            self._cold.launching(batch, is_whole=is_whole)
        for change in batch:
            if before := self.roster.instances.get(change.instance):
                self._stuck.leaves(change.instance, before, change)
            self.waits.moves(before, change)
            if change is not self.waits.dropped:
                self.setbacks.moves(before, change)
            if topic := causes.remarkable(change):
                self.findings.remark(topic, change, f"{change.subject}: {change.text}")
            self.roster.apply(change)
            self.timeline.follow(change)
        self._has_story |= not batch[0].is_adoption
        self._pace.committed(batch)
        self.timeline.count(batch[-1].time_ms, self.roster.census())

    def _blame_the_head(self, adoption: Entry) -> None:
        """The head's old record is still there, so the autoscaler has lost nothing."""
        if remark := self.findings.remarks.get("restart"):
            remark.count -= 1
            if not remark.count:
                del self.findings.remarks["restart"]
        self.findings.remark("head-restart", adoption)

    def _adopts_again(self, change: Change) -> bool:
        """Only an autoscaler that has lost its records discovers the head or a known machine."""
        if not change.is_adoption:
            return False
        is_surely_head = "(HEAD)" in change.text or change.group == "headgroup"
        return is_surely_head or identity(change) in self.roster.held

    def _abort(self, mark: Mark) -> None:
        is_refusal = causes.REFUSED_EDGE.search(mark.text)
        if is_refusal and self._batch:
            self._refuse(next(reversed(self._batch.values())))
        self._commit()
        self._round_aborted, self._stuck.last_abort_line = True, mark.line
        if breach := self.findings.weigh(ROUNDS, rules.round_completes(mark.text)):
            history, cause = self._refused if is_refusal else (), causes.of_abort(mark.text)
            found = Occurrence(
                mark, mark, mark.text, cause, history=history, error=mark.text, frame=mark.frame
            )
            alike = self.findings.series.get(ROUNDS, {}).get(breach.kind)
            has_other_cause = alike and alike.worst.cause != cause
            self.findings.add(ROUNDS, cause if has_other_cause else breach.kind, breach, found)
        if is_refusal:
            reason = f"Ray itself refused a transition at line {mark.line}"
            self.findings.inconclusive[TRANSITIONS] = reason
        self._refused = ()

    def _end_round(self) -> None:
        if not self._round_aborted:
            self.last_whole_round_line = self.last.line
            if self._pace.has_heartbeat and not _is_mark(self.last, Sign.ERROR):
                self.last_progress_line = self.last.line
            self.findings.weigh(ROUNDS, rules.round_completes(None))
        self._round_aborted = False

    def _restart(self, entry: Entry) -> None:
        if self._has_story:
            self.findings.remark("restart", entry)
        self._pace.restarted(entry)
        self._forget()
        self._cold.logged_speed_percent = None
        self._has_story = False

    def _close_story(self) -> None:
        """Judges all that was waiting for later lines."""
        self._commit(is_whole=False)
        self._pace.close()
        self._cold.close()

    def _forget(self) -> None:
        self._close_story()
        self._judge_remaining()
        self.waits.close(self.last, is_end=False)
        if self.roster.instances:
            self.timeline.lose_sight(self.last.time_ms)
            self.timeline.count(self.last.time_ms, {})
        self.roster.clear()

    def _judge_remaining(self) -> None:
        # In a log of transitions alone, an instance's last ones may have been filtered out.
        if self._pace.has_heartbeat or self._stuck.last_abort_line:
            for name, instance in self.roster.instances.items():
                self._stuck.remains(name, instance, self.last)

    @property
    def is_version_one(self) -> bool:
        """Or it is the output of `ray status`. Either way, no law of v2 applies."""
        has_demand = bool(self.demand.status.is_seen or self.demand.unfit)
        return (has_demand or self._reader.is_version_one) and not (
            self.transitions or self.findings.series
        )

    def _check_usable(self) -> None:
        has_words = self.transitions or self.findings.complaints or self.last_ms
        if not (has_words or self.is_version_one):
            hint = " It looks like UTF-16 or binary data; save it as UTF-8." * self._is_binary
            raise InputError(
                f"no transition line in {count(self.lines, 'line')}, nor any other line of Ray's: "
                f"expected its autoscaler's log, a traceback or the output of `ray status`.{hint}"
            )
        if self._backward > max(2, 2 * self._forward):
            raise InputError("the newest line comes first; reverse the log, for example with tac")


def _is_mark(entry: Entry, sign: Sign) -> bool:
    return isinstance(entry, Mark) and entry.sign is sign


def _is_summer_time(step_ms: int, now_ms: int) -> bool:
    """The clock skipped from just before one full hour to just after the next."""
    slack_ms = rules.SILENCE_MS_MAX // 4
    return 0 < step_ms - HOUR_MS < slack_ms and now_ms % HOUR_MS < slack_ms
