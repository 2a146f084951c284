"""The reconciler's replies in plain words."""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby

from schedref.conformance.component import Narrator
from schedref.invariants.fields import phrase
from schedref.invariants.text import count, listing
from schedref.model.reconciler.machine import Played, WorldReply

NAMES_MAX = 4
STRETCHES_MAX = 6
DETAILED_ROUNDS_MAX = 5


def _names(names: tuple[str, ...]) -> str:
    return listing(names) if len(names) <= NAMES_MAX else count(len(names), "machine")


def _events(played: Played, *, with_records: bool) -> Iterator[str]:
    effect, actions = played.effect, played.actions
    for verb, change in (("launches", effect.launched), ("cancels", effect.cancelled)):
        yield from (f"{verb} {number:,} of {group}" for group, number in change.items())
    for verb, names in (("drains", effect.drained), ("deletes", effect.deleted)):
        if names:
            yield f"{verb} {_names(names)}"
    statuses = Counter({one.instance: one.new.value for one in actions.transitions}.values())
    if statuses and with_records:
        yield "marks " + " and ".join(f"{number:,} {name}" for name, number in statuses.items())
    if actions.unplaceable:
        yield f"finds no room for {actions.unplaceable:,}"
    if actions.shortages:
        reasons = dict.fromkeys(
            f"{one.reason.value} ({one.kind.value})" for one in actions.shortages
        )
        yield f"gives the reason {' and '.join(reasons)}"
    if actions.refused:
        yield "refuses it"
    if actions.error is not None:
        yield "ABORTS"


def _reply(outcome: WorldReply) -> str:
    """Rounds that did the same are told together, and those that did nothing are left out."""
    stretches, first = [], 1
    is_brief = len(outcome.rounds) <= DETAILED_ROUNDS_MAX
    texts = (", ".join(_events(played, with_records=is_brief)) for played in outcome.rounds)
    for text, alike in groupby(texts):
        last = first + len(list(alike)) - 1
        when = f"round {first}" if first == last else f"rounds {first}-{last}"
        if text:
            stretches.append(text if len(outcome.rounds) == 1 else f"{when}: {text}")
        first = last + 1
    if len(stretches) > STRETCHES_MAX:
        stretches[STRETCHES_MAX - 2 : -1] = ["..."]
    if not (stretches or is_brief):
        stretches.append("launches nothing and stops nothing")
    if outcome.rounds and outcome.waiting:
        stretches.append(f"{count(outcome.waiting, 'request')} still waiting")
    return "; ".join(stretches)


NARRATOR = Narrator(phrase, phrase, _reply)
