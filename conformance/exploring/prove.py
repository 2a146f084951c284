"""A component's proofs, as a report."""

import gc
from collections import deque
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from attrs import evolve

from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exploring._engine import Beside
from schedref.conformance.exploring._witnesses import Witnesses
from schedref.conformance.exploring.exhaustive import machine_for
from schedref.conformance.formats.report import Result, Section, Status
from schedref.conformance.formats.trace import Trace
from schedref.invariants.law import Law
from schedref.invariants.proving.induction import BREACHED, Prover
from schedref.invariants.proving.proof import AnyProof, Bounded, Contract, Induction, Subject
from schedref.invariants.proving.shape import in_words
from schedref.invariants.text import count

# In CPU time.
BUDGET_SECONDS_PER_PROOF, BUDGET_SECONDS_PER_DEEP_PROOF = 120.0, 3600.0
PROVED, BOUNDED, SEARCHED = "proved", "bounded", "searched"
# Strongest first.
STRENGTHS = {Induction.kind: PROVED, Bounded.kind: BOUNDED}
_REMARKS = {
    PROVED: "proved{size}, in runs of any length",
    BOUNDED: "bounded: shown{size}, in short runs only",
    None: "not proved",
}


def strength(proofs: Iterable[AnyProof], law: str) -> str | None:
    """The most that these proofs say about a law, if they hold."""
    kinds = {proof.kind for proof in proofs if law in proof.laws}
    return next((word for kind, word in STRENGTHS.items() if kind in kinds), None)


def prove(
    component: Component,
    fault: str | None = None,
    on_progress: Callable[[str], None] = lambda status: None,
    *,
    laws: Collection[str] | None = None,
    is_quick: bool = False,
    is_deep: bool = False,
) -> Section:
    """With `laws`, the others are left out. A quick run is the proofs alone, up to a refutation."""
    if component.proofs_at is None:
        raise InputError(f"{component.name} has no proofs")
    features = frozenset(component.features)
    machine = machine_for(component, fault)
    subject = Subject(machine, lambda config: component.ledger.open(config, features), features)
    name = f"fault:{fault}" if fault else "model"
    chosen = [law for law in component.own_laws if laws is None or law.name in laws]
    proofs = _about_laws_of(component, component.proofs(is_deep=is_deep))
    provers = _carry_out(proofs, subject, chosen, on_progress, is_quick)
    witnesses = Witnesses(component, name, subject)
    if not is_quick and _lost(provers):
        witnesses.follow(provers)
    elif not is_quick:
        witnesses.look_outside([law for law in chosen if any(law in one.laws for one in provers)])
    return _section(component.name, name, chosen, provers, witnesses)


def prove_engine(
    component: Component,
    on_progress: Callable[[str], None] = lambda status: None,
    *,
    is_quick: bool = False,
    is_deep: bool = False,
) -> Section:
    """That the engine's own code, on unknown amounts, keeps the laws and follows the model.

    Proofs that are a `Contract` are about laws of their own, which name the section.
    """
    if component.engine is None or not (proofs := component.engine_proofs(is_deep=is_deep)):
        raise InputError(f"{component.name} has no proofs of its engine")
    if isinstance(first := proofs[0], Contract):
        laws = list(first.own_laws)
        provers = _carry_out(proofs, first.subject(), laws, on_progress, is_quick)
        return _section(laws[0].name.partition(".")[0], "engine", laws, provers)
    with closing(component.engine()) as engine:
        beside = Beside(component, engine)
        subject, laws = beside.subject(), beside.laws()
        bound = map(beside.bound, _about_laws_of(component, proofs))
        provers = _carry_out(bound, subject, laws, on_progress, is_quick)
        witnesses = Witnesses(component, "engine", subject)
        if not is_quick:
            witnesses.follow(provers)
    return _section(component.name, "engine", laws, provers, witnesses)


def _about_laws_of(component: Component, proofs: Sequence[AnyProof]) -> Sequence[AnyProof]:
    if strays := {law for proof in proofs for law in proof.laws if not component.law(law)}:
        raise InputError(f"a proof of {component.name} is about {min(strays)}, which is no law")
    return proofs


def _carry_out(
    proofs: Iterable[AnyProof],
    subject: Subject,
    laws: list[Law],
    on_progress: Callable[[str], None],
    is_quick: bool,
) -> list[Prover]:
    provers = [
        Prover(one, subject, laws, _budget_s(one))
        for one in proofs
        if any(law.name in one.laws for law in laws)
    ]
    with subject.surroundings.taking_unknowns(), _collecting_rarely():
        _take_turns(provers, on_progress, is_quick)
    return provers


def _budget_s(proof: AnyProof) -> float:
    return BUDGET_SECONDS_PER_DEEP_PROOF if proof.is_deep else BUDGET_SECONDS_PER_PROOF


def _lost(provers: list[Prover]) -> str | None:
    return next((one.proof.name for one in provers if one.is_lost or one.refutations), None)


def _section(
    title: str,
    name: str,
    laws: list[Law],
    provers: list[Prover],
    witnesses: Witnesses | None = None,
) -> Section:
    traces, results = witnesses.traces if witnesses else {}, []
    for law in laws:
        own = [prover for prover in provers if law.name in prover.proof.laws]
        result = _conclude(law, own, traces.get(law.name, []))
        # Each small shape leans on the others, so code that fails in one may fail between them.
        if result.status is Status.PASSED and (lost := _lost(provers)):
            result = evolve(result, status=Status.INCONCLUSIVE, reason=f"{lost} is refuted")
        results.append(result)
    if witnesses and (hung := traces.get(witnesses.responds.name)):
        results.append(Result(witnesses.responds, Status.FAILED, 1, hung))
    paths = sum(prover.paths for prover in provers)
    facts = {"proofs": len(provers), "paths": paths, **tally(results)}
    summary = f"{name}: {count(len(provers), 'proof')}, {count(paths, 'path')}"
    return Section(title, summary, results, facts)


def tally(results: Iterable[Result]) -> dict[str, list[str]]:
    """The laws that are proved, bounded or searched, and the rest."""
    names: dict[str, list[str]] = {PROVED: [], BOUNDED: [], SEARCHED: [], "unproved": []}
    for result in results:
        is_shown = result.status is Status.PASSED
        names[result.details["strength"] if is_shown else "unproved"].append(result.law.name)
    return names


@contextmanager
def _collecting_rarely() -> Iterator[None]:
    """Proofs remember millions of terms, which the garbage collector would walk again and again."""
    before = gc.get_threshold()
    gc.set_threshold(100_000, 50, 100)
    try:
        yield
    finally:
        gc.set_threshold(*before)


def _take_turns(provers: list[Prover], on_progress: Callable[[str], None], is_quick: bool) -> None:
    """A law that one proof refutes is dropped from the others."""
    turns = deque((prover, iter(prover)) for prover in provers)
    while turns:
        prover, work = turns.popleft()
        on_progress(f"{prover.proof.name}, {count(prover.paths, 'path')}")
        if next(work, "done") != "done":
            turns.append((prover, work))
        if is_quick and (prover.is_lost or prover.refutations):
            return
        if prover.refutations:
            for other in provers:
                other.open = other.open - prover.refutations.keys()


def _conclude(law: Law, provers: list[Prover], traces: list[Trace]) -> Result:
    paths = sum(prover.paths for prover in provers)
    details: dict[str, Any] = {"proofs": [_plain(prover, law.name) for prover in provers]}
    refuted = [one.refutations[law.name].reason for one in provers if law.name in one.refutations]
    if traces:
        reason = "refuted" if refuted else "broken outside the shapes of its proofs"
        return Result(law, Status.FAILED, paths, traces, reason, details)
    if BREACHED in refuted:
        reason = "refuted, but no run was found that reaches those values"
        return Result(law, Status.FAILED, paths, (), reason, details)
    reasons = refuted or [prover.inconclusive_reason(law.name) for prover in provers]
    if any(reasons):
        reason = "; ".join(dict.fromkeys(filter(None, reasons)))
        return Result(law, Status.INCONCLUSIVE, paths, (), reason, details)
    word = strength((prover.proof for prover in provers), law.name)
    status = Status.PASSED if word else Status.SKIPPED
    strongest = (one for one in provers if STRENGTHS[one.proof.kind] == word)
    size = in_words(size for one in strongest for size in one.shape.sizes)
    reason = _REMARKS[word].format(size=size and f" for {size}")
    return Result(law, status, paths, (), reason, {**details, "strength": word, "size": size})


def _plain(prover: Prover, law: str) -> dict[str, Any]:
    proof, refutation = prover.proof, prover.refutations.get(law)
    reason = refutation.reason if refutation else prover.inconclusive_reason(law)
    return {
        "name": proof.name,
        "kind": proof.kind,
        "statement": proof.statement,
        "shape": str(prover.shape),
        "size": in_words(prover.shape.sizes),
        "assumptions": list(proof.assumptions),
        "outcome": "refuted" if refutation else "unknown" if reason else STRENGTHS[proof.kind],
        "paths": prover.paths,
        **({"refuted_by": refutation.values} if refutation else {}),
        **({"reason": reason} if reason else {}),
    }
