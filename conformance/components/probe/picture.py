"""A timeline of probes against the deadlines of their batches."""

from collections.abc import Iterator, Sequence

from attrs import Factory, define
from markupsafe import Markup

from schedref.conformance.pages.charts import Span, in_seconds, timeline
from schedref.conformance.pages.markup import Tone
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.probe.ledger import ProbeLedger, Scene
from schedref.invariants.text import listing, seconds
from schedref.model.probe import messages as say

ROUNDS_MAX = 3
PROBES_MAX = 4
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
    state: str = "still in flight"
    # It was still running when its round ended, if only within the same instant.
    outlived: bool = False


@define
class _Round:
    started_ms: int
    due_ms: int
    ended_ms: int | None = None
    probes: dict[str, _Probe] = Factory(dict)

    @property
    def is_over(self) -> bool:
        return None not in (self.ended_ms, *(probe.ended_ms for probe in self.probes.values()))

    def note(self, happening: say.Happening, now_ms: int) -> None:
        match happening:
            case say.RoundEnded():
                self.ended_ms = now_ms
                for probe in self.probes.values():
                    probe.outlived = probe.ended_ms is None
            case say.ProbeSent(replica=name):
                self.probes[name] = _Probe(now_ms)
            case say.ProbeCancelled(replica=name) if name in self.probes:
                self.probes[name].cancelled_ms = now_ms
                self.probes[name].state = "still cleaning up"
            case say.ProbeEnded(replica=name) if name in self.probes:
                answer = f"queue length {happening.queue_length:,}"
                self.probes[name].ended_ms = now_ms
                self.probes[name].state = OUTCOMES.get(happening.outcome, answer)


def _in_view(rounds: dict[int, _Round]) -> dict[int, _Round]:
    """The latest batches, and the oldest of the others that is not over."""
    pairs = list(rounds.items())
    lingering = [(number, one) for number, one in pairs[:-ROUNDS_MAX] if not one.is_over]
    return dict(lingering[:1] + pairs[-ROUNDS_MAX:])


def _drawing(rounds: dict[int, _Round], now_ms: int) -> Markup:
    # Times count from the first round in view, so that they stay short however late it is.
    origin_ms = min((one.started_ms for one in rounds.values()), default=now_ms)

    def span(start_ms: int, end_ms: int | None, tone: Tone) -> Span:
        end = (now_ms if end_ms is None else end_ms) - origin_ms
        return Span(start_ms - origin_ms, end if end > start_ms - origin_ms else None, tone)

    rows = {}
    for number, one in rounds.items():
        deadline = span(one.due_ms, one.due_ms, "purple")
        state = "open" if one.ended_ms is None else "ended"
        rows[f"batch {number}: {state}"] = [span(one.started_ms, one.ended_ms, "quiet"), deadline]
        urgent_first = sorted(one.probes.items(), key=lambda pair: not pair[1].outlived)
        for name, probe in urgent_first[:PROBES_MAX]:
            starts = probe.sent_ms, probe.cancelled_ms, one.ended_ms if probe.outlived else None
            state = "outlives its batch" if probe.outlived else probe.state
            rows[f"{number} · {name}: {state}"] = [
                span(start_ms, probe.ended_ms, tone)
                for start_ms, tone in zip(starts, KEY.values(), strict=False)
                if start_ms is not None
            ]
        if more := len(urgent_first[PROBES_MAX:]):
            rows[f"{number} · and {more:,} more"] = []
    title = f"The latest probes, from {seconds(origin_ms)} on; it is now {seconds(now_ms)}"
    return timeline(title, rows, key=KEY, x_format=lambda ms: f"+{in_seconds(ms)}")


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    now_ms, rounds = 0, dict[int, _Round]()
    for moment in moments:
        for happening in moment.reply.happenings if moment.reply else ():
            if isinstance(happening, say.TimePassed):
                now_ms += happening.ms
            elif isinstance(happening, say.RoundStarted):
                started = _Round(now_ms, now_ms + happening.deadline_ms)
                rounds = _in_view(rounds | {happening.round: started})
            elif known := rounds.get(getattr(happening, "round", -1)):
                known.note(happening, now_ms)
        yield _drawing(rounds, now_ms) if rounds else Markup()


PICTURE = Picture(_facts, _draw)
