"""Puts a trace's commands to a target again, and judges them afresh."""

from attrs import evolve

from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running import lasso
from schedref.conformance.running.run import run_case
from schedref.conformance.target import Target
from schedref.invariants.law import Level
from schedref.invariants.text import listing


def replay(component: Component, target: Target, trace: Trace, *, strict: bool) -> list[Trace]:
    """One trace for each breach that counts, or the whole run with no verdict if there is none.

    A `must` counts, and so does the trace's own law, which comes first. A cycle is repeated.
    """
    own = component.law(trace.verdict.law) if trace.verdict else None
    needs = component.needs(trace.case) | (own.needs if own else frozenset())
    if missing := sorted(needs - target.features):
        raise CannotJudge(f"{target.name} cannot replay this trace: it needs {listing(missing)}")
    laws = [law for law in component.laws if strict or law is own or law.level is Level.MUST]
    run = run_case(component, target, lasso.unrolled(trace), laws)
    findings = sorted(run.findings.values(), key=lambda found: component.law(found.law) is not own)
    outcomes = [run.trace(finding) for finding in findings]
    if endless := lasso.recurrence(trace, run):
        # What breaks only in later rounds is the same wait, told at greater length.
        return [endless, *(one for one in outcomes if len(one.steps) <= len(trace.steps))]
    if not run.steps:
        raise CannotJudge("the trace has no step to judge")
    is_avoided = own and not run.exercised[own.name]
    note = f"The situation that {trace.finding.law} judges did not arise." if is_avoided else ""
    steps = tuple(run.steps[: len(trace.steps)])
    return outcomes or [evolve(run.trace(), title=trace.title, note=note, steps=steps)]
