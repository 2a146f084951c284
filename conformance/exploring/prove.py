"""A component's proofs, as a report. A refutation is confirmed by running its witness."""

from collections.abc import Callable
from contextlib import closing
from typing import Any

from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exploring.exhaustive import machine_for
from schedref.conformance.formats.report import Result, Section, Status
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.conformance.running.shrink import shrink
from schedref.invariants.law import Law
from schedref.invariants.proof import Attempt, Proof, attempt
from schedref.invariants.text import count

BUDGET_SECONDS_PER_PROOF = 120.0


def prove(
    component: Component,
    fault: str | None = None,
    on_progress: Callable[[str], None] = lambda status: None,
) -> Section:
    if component.proofs_at is None:
        raise InputError(f"{component.name} has no proofs")
    name = f"fault:{fault}" if fault else "model"
    machine = machine_for(component, fault)
    attempts = []
    for proof in component.proofs():
        on_progress(proof.name)
        attempts.append((proof, attempt(proof, machine, BUDGET_SECONDS_PER_PROOF)))
    results = [
        _conclude(component, name, law, own)
        for law in component.laws
        if (own := [(proof, outcome) for proof, outcome in attempts if proof.law == law.name])
    ]
    paths = sum(outcome.paths for _, outcome in attempts)
    summary = f"{name}: {count(len(attempts), 'proof')}, {count(paths, 'path')}"
    return Section(component.name, summary, results, {"proofs": len(attempts), "paths": paths})


def _conclude(
    component: Component, target: str, law: Law, attempts: list[tuple[Proof, Attempt]]
) -> Result:
    paths = sum(outcome.paths for _, outcome in attempts)
    details = {"proofs": [_plain(proof, outcome) for proof, outcome in attempts]}
    if any(outcome.refuted_by is not None for _, outcome in attempts):
        witnesses = (_witness(component, target, law, *pair) for pair in attempts)
        traces = list(dict.fromkeys(filter(None, witnesses)))
        reason = "" if traces else "refuted, but no run was found that reaches those values"
        return Result(law, Status.FAILED, paths, traces, reason, details)
    doubt = "; ".join(outcome.undecided for _, outcome in attempts if outcome.undecided)
    return Result(law, Status.INCONCLUSIVE if doubt else Status.PASSED, paths, (), doubt, details)


def _witness(
    component: Component, name: str, law: Law, proof: Proof, outcome: Attempt
) -> Trace | None:
    if outcome.refuted_by is None or proof.witness is None:
        return None
    config, commands = proof.witness(outcome.refuted_by)
    case = Case(config, tuple(commands))
    with closing(open_target(component, TargetSpec(name))) as target:
        run = run_case(component, target, case, [law])
        finding = next((found for found in run.findings.values() if found.law == law.name), None)
        if finding is None:
            return None
        # A witness is meant for real systems too, which have fewer features than a model.
        return shrink(component, target, run.trace(finding), features=component.needs(case))


def _plain(proof: Proof, outcome: Attempt) -> dict[str, Any]:
    refuted = outcome.refuted_by is not None
    return {
        "name": proof.name,
        "statement": proof.statement,
        "shape": proof.shape,
        "assumptions": list(proof.assumptions),
        "outcome": "refuted" if refuted else "unknown" if outcome.undecided else "proved",
        "paths": outcome.paths,
        **({"refuted_by": outcome.refuted_by} if refuted else {}),
    }
