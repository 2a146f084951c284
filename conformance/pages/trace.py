"""The page that explains one trace."""

from collections.abc import Iterator, Mapping, Sequence

from attrs import frozen
from markupsafe import Markup

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.formats.trace import Trace
from schedref.conformance.pages.markup import shorten
from schedref.conformance.pages.shell import render
from schedref.conformance.picture import Change, changes, picture_of
from schedref.conformance.running.lasso import is_lasso
from schedref.conformance.running.moments import Moment, history
from schedref.conformance.views.columns import columns_of
from schedref.conformance.views.story import ending, headline
from schedref.invariants.law import Breach

STEPS_MAX = 5_000
CHANGES_MAX = 30
PHRASE_MAX = 2_000


@frozen
class _Frame:
    number: int
    command: str
    reply: str
    expected: str
    moment: Moment
    breaches: Mapping[str, Breach]
    changes: Sequence[Change]
    further_changes: int
    drawing: Markup


def trace_page(trace: Trace, replay_command: str = "") -> str:
    if len(trace.steps) > STEPS_MAX:
        raise InputError(
            f"steps: a page holds {STEPS_MAX:,} steps at most, and this trace has "
            f"{len(trace.steps):,}"
        )
    component = registry.component(trace.component)
    moments = history(trace)
    is_stale = _is_stale(component, trace, moments)
    return render(
        "trace.html",
        script="trace.js",
        title=trace.title or headline(trace),
        headline=headline(trace),
        trace=trace,
        law=component.law(trace.verdict.law) if trace.verdict else None,
        is_stale=is_stale,
        ending=ending(trace),
        columns=columns_of(component, trace),
        parted_at=_parted_at(component, trace, moments),
        frames=list(_frames(component, trace, moments, is_stale)),
        replay_command=replay_command,
    )


def _parted_at(component: Component, trace: Trace, moments: Sequence[Moment]) -> int | None:
    """The first reply that the model does not allow, if the target's can be compared at all."""
    if trace.features is not None and not component.reference_needs <= trace.features:
        return None
    return next((moment.number for moment in moments if not moment.agrees), None)


def _is_stale(component: Component, trace: Trace, moments: Sequence[Moment]) -> bool:
    """Whether the steps were edited so that they no longer bear the verdict out."""
    verdict = trace.verdict
    if not verdict or is_lasso(trace) or component.law(verdict.law) not in component.own_laws:
        return False
    has_replies = not any(moment.is_borrowed for moment in moments[: verdict.step + 1])
    return has_replies and verdict.law not in moments[verdict.step].breaches


def _frames(
    component: Component, trace: Trace, moments: Sequence[Moment], is_stale: bool
) -> Iterator[_Frame]:
    narrator, picture, verdict = component.narrator, picture_of(component), trace.verdict
    known: Mapping[str, str] = {}
    for moment, drawing in zip(moments, picture.draw(moments), strict=True):
        before, known = known, picture.facts(moment.ledger)
        changed = changes(before, known)
        breaches = dict(moment.breaches)
        if verdict and verdict.step == moment.number and not is_stale:
            breaches = {verdict.law: Breach(verdict.expected, verdict.actual)}
            breaches |= {law: one for law, one in moment.breaches.items() if law != verdict.law}
        if moment.number:
            command = narrator.command(moment.command)
            reply = "no reply" if moment.reply is None else narrator.reply(moment.reply)
            phrases = command, reply, narrator.reply(moment.expected)
        else:
            phrases = f"Given {narrator.config(trace.config)}", "", ""
        command, reply, expected = (shorten(phrase, PHRASE_MAX) for phrase in phrases)
        further = max(len(changed) - CHANGES_MAX, 0)
        shown = changed[:CHANGES_MAX]
        yield _Frame(
            moment.number, command, reply, expected, moment, breaches, shown, further, drawing
        )
