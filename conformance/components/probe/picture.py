"""A timeline of probes against the deadlines of their batches."""

from collections import deque
from collections.abc import Iterator, Sequence

from attrs import Factory, define
from markupsafe import Markup

from schedref.conformance.pages.charts import axis
from schedref.conformance.pages.markup import Tone
from schedref.conformance.pages.svg import WIDTH, Scale, box, figure, label, line, number
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.probe.ledger import ProbeLedger, Scene
from schedref.invariants.text import listing, seconds
from schedref.model.probe import messages as say

ROUNDS_MAX = 3
PROBES_MAX = 4
ROW_HEIGHT = 22
LEFT, RIGHT = 90, WIDTH - 190
KEY: dict[str, Tone] = {
    "in flight": "blue",
    "cleaning up": "orange",
    "after its batch has ended": "bad",
    "deadline": "purple",
}
OUTCOMES = {
    "dead": "the replica is dead",
    "unavailable": "it is unavailable",
    "error": "raised an error",
    "stopped": "stopped",
    "cleanup_error": "raised in cleanup",
    "late_answer": "answered too late",
}


def _facts(ledger: ProbeLedger) -> dict[str, str]:
    scene = ledger.scene
    facts = {f"replica {name}": _replica(scene, name) for name in scene.replicas}
    if scene.callers:
        facts["waiting requests"] = listing(caller.request for caller in scene.callers)
    for round_number, seen in scene.rounds.items():
        age = f"{seconds(seen.age_ms)} old, with a deadline of {seconds(seen.deadline_ms)}"
        facts[f"batch {round_number}"] = age
    if ledger.is_frozen:
        facts["the event loop"] = "is frozen"
    return facts


def _replica(scene: Scene, name: str) -> str:
    if name not in scene.listed:
        return "off the list"
    behaviour, limit = scene.replicas[name].behaviour, scene.replicas[name].limit
    if behaviour.answer_ms is None:
        return "never answers"
    says = OUTCOMES.get(behaviour.result, f"{behaviour.queue_length:,} of {limit:,} in use")
    return f"{says}, known after {seconds(behaviour.answer_ms)}" if behaviour.answer_ms else says


@define
class _Probe:
    sent_ms: int
    cancelled_ms: int | None = None
    ended_ms: int | None = None
    outcome: str = ""
    # It was still running when its round ended, if only within the same instant.
    outlived: bool = False


@define
class _Round:
    number: int
    started_ms: int
    due_ms: int
    ended_ms: int | None = None
    probes: dict[str, _Probe] = Factory(dict)

    @property
    def is_over(self) -> bool:
        return None not in (self.ended_ms, *(probe.ended_ms for probe in self.probes.values()))


class _Timeline:
    """The latest batches, and the oldest of those that are not over."""

    def __init__(self) -> None:
        self.now_ms = 0
        self._by_number: dict[int, _Round] = {}
        self._latest: deque[_Round] = deque(maxlen=ROUNDS_MAX)
        self._lingering: _Round | None = None

    @property
    def rounds(self) -> list[_Round]:
        return [*([self._lingering] if self._lingering else []), *self._latest]

    def note(self, happening: say.Happening) -> None:
        if isinstance(happening, say.TimePassed):
            self.now_ms += happening.ms
        elif isinstance(happening, say.RoundStarted):
            self._start(_Round(happening.round, self.now_ms, self.now_ms + happening.deadline_ms))
        elif known := self._by_number.get(getattr(happening, "round", -1)):
            self._move(known, happening)

    def _start(self, started: _Round) -> None:
        if self._lingering is None or self._lingering.is_over:
            is_pushed_out = len(self._latest) == ROUNDS_MAX and not self._latest[0].is_over
            self._lingering = self._latest[0] if is_pushed_out else None
        self._latest.append(started)
        self._by_number[started.number] = started

    def _move(self, known: _Round, happening: say.Happening) -> None:
        match happening:
            case say.RoundEnded():
                known.ended_ms = self.now_ms
                for probe in known.probes.values():
                    probe.outlived = probe.ended_ms is None
            case say.ProbeSent(replica=name):
                known.probes[name] = _Probe(self.now_ms)
            case say.ProbeCancelled(replica=name) if name in known.probes:
                known.probes[name].cancelled_ms = self.now_ms
            case say.ProbeEnded(replica=name) if name in known.probes:
                answer = f"queue length {happening.queue_length:,}"
                known.probes[name].ended_ms = self.now_ms
                known.probes[name].outcome = OUTCOMES.get(happening.outcome, answer)


def _bar(across: Scale, start_ms: int, end_ms: int, y: float, style: str) -> Markup:
    return box(across(start_ms), y - 7, max(across(end_ms) - across(start_ms), 5.0), 14, style)


def _probe_row(probe: _Probe, of: _Round, now_ms: int, across: Scale, y: float) -> Iterator[Markup]:
    end_ms = now_ms if probe.ended_ms is None else probe.ended_ms
    yield _bar(across, probe.sent_ms, end_ms, y, "blue")
    if probe.cancelled_ms is not None:
        yield _bar(across, probe.cancelled_ms, end_ms, y, "orange")
    if probe.outlived and of.ended_ms is not None:
        yield _bar(across, of.ended_ms, end_ms, y, "bad")
    running = "still in flight" if probe.cancelled_ms is None else "still cleaning up"
    words = "outlives its batch" if probe.outlived else probe.outcome or running
    yield label(RIGHT + 14, y, words, "bad" * probe.outlived, room=176)


def _drawing(rounds: Sequence[_Round], now_ms: int) -> Markup:
    if not rounds:
        return figure(f"No probe has been sent by {seconds(now_ms)}", 0, (), {})
    ends = [
        end for one in rounds for end in (one.ended_ms, *(p.ended_ms for p in one.probes.values()))
    ]
    last_ms = max(
        *(now_ms if end is None else end for end in ends), *(one.due_ms for one in rounds)
    )
    # Times count from the first round in view, so that they stay short however late it is.
    origin_ms = rounds[0].started_ms
    across = Scale(origin_ms, last_ms, LEFT, RIGHT)
    shapes, y = [], ROW_HEIGHT / 2
    for one in rounds:
        top, end_ms = y - 9, now_ms if one.ended_ms is None else one.ended_ms
        state = "open" if one.ended_ms is None else "ended"
        shapes += [
            label(0, y, f"batch {one.number}", "strong", room=LEFT - 4),
            _bar(across, one.started_ms, end_ms, y, "quiet pale"),
            label(RIGHT + 14, y, f"{state} after {seconds(end_ms - one.started_ms)}", "quiet"),
        ]
        urgent_first = sorted(one.probes, key=lambda name: not one.probes[name].outlived)
        for name in urgent_first[:PROBES_MAX]:
            y += ROW_HEIGHT
            shapes.append(label(LEFT - 8, y, name, anchor="end", room=LEFT - 12))
            shapes += _probe_row(one.probes[name], one, now_ms, across, y)
        if len(one.probes) > PROBES_MAX:
            y += ROW_HEIGHT
            shapes.append(label(LEFT, y, f"and {len(one.probes) - PROBES_MAX:,} more", "quiet"))
        shapes.append(line(across(one.due_ms), top, across(one.due_ms), y + 9, "purple"))
        y += ROW_HEIGHT + 4
    elapsed = Scale(0, last_ms - origin_ms, LEFT, RIGHT)
    grid = axis(elapsed, 0, y - 12, lambda ms: f"+{number(ms / 1000)} s")
    title = f"The latest probes, from {seconds(origin_ms)} on; it is now {seconds(now_ms)}"
    return figure(title, y + 10, [*grid, *shapes], KEY)


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    timeline = _Timeline()
    for moment in moments:
        for happening in moment.reply.happenings if moment.reply else ():
            timeline.note(happening)
        yield _drawing(timeline.rounds, timeline.now_ms)


PICTURE = Picture(_facts, _draw)
