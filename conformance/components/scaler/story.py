"""What a scaler did, in plain words."""

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.text import count
from schedref.model.scaler.messages import Change, Outcome

CHANGES_SHOWN = 4


def _change(change: Change) -> str:
    deeds = {"launches": change.launched, "stops": change.stopped}
    done = " and ".join(f"{verb} {number}" for verb, number in deeds.items() if number)
    return f"tick {change.tick} {done}, which makes {change.workers}"


def _outcome(outcome: Outcome) -> str:
    parts = [_change(change) for change in outcome.changes[:CHANGES_SHOWN]]
    if more := len(outcome.changes[CHANGES_SHOWN:]):
        parts.append(count(more, "more change"))
    return "; ".join([*parts, f"{outcome.ready} ready"] if outcome.ready else parts)


NARRATOR = Narrator(phrase, phrase, _outcome)
