"""Exhaustive search of a component's scope, as a report."""

from collections.abc import Callable, Iterable
from contextlib import closing
from typing import Any

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.component import AnyMachine, Component
from schedref.conformance.errors import CRASH, InputError
from schedref.conformance.exploring.scope_sizes import sizes_of
from schedref.conformance.formats.report import SHORTFALL, Result, Section, Status, conclude
from schedref.conformance.formats.trace import Finding, Step, Trace
from schedref.conformance.running import lasso
from schedref.conformance.running.open import TargetSpec, machine_of, open_target
from schedref.conformance.running.shrink import shrink
from schedref.invariants.law import Law
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import (
    FALSE_CYCLE,
    STATES_MAX,
    Counterexample,
    Exploration,
    Search,
)
from schedref.invariants.text import count

DEFAULT_BUDGET_SECONDS = 60.0
TRACES_PER_LAW_MAX = 3


def explore(
    component: Component,
    fault: str | None = None,
    budget_seconds: float = DEFAULT_BUDGET_SECONDS,
    on_progress: Callable[[str], None] = lambda status: None,
    *,
    scope: Scope | None = None,
    states_max: int = STATES_MAX,
) -> Section:
    scope = scope or scope_of(component)
    found = search(component, fault, scope, budget_seconds, states_max, on_progress)
    return section_of(component, fault, scope, found)


def search(
    component: Component,
    fault: str | None,
    scope: Scope,
    budget_seconds: float,
    states_max: int,
    on_progress: Callable[[str], None] = lambda status: None,
    configs: Iterable[Any] | None = None,
) -> Exploration:
    def tell(so_far: Exploration) -> None:
        on_progress(f"{count(so_far.states, 'state')}, depth {so_far.depth}")

    features = frozenset(component.features)
    return Search(machine_for(component, fault), component.own_laws, scope).run(
        lambda config: component.ledger.open(config, features),
        budget_seconds,
        tell,
        states_max,
        configs,
    )


def section_of(
    component: Component, fault: str | None, scope: Scope, found: Exploration
) -> Section:
    name = f"fault:{fault}" if fault else "model"
    features = frozenset(component.features)
    # A fault that this scope does not show is no reason to trust the laws that it breaks.
    known_broken = registry.faults(component)[fault].breaks if fault else ()
    results = [_conclude(component, name, law, scope, found) for law in component.own_laws]
    results = [_beyond_scope(one) if one.law.name in known_broken else one for one in results]
    if found.crash:
        crash = _trace(component, name, component.responds, found.crash, CRASH)
        results.append(conclude(component.responds, features, found.edges + 1, [crash]))
    section = Section(
        component.name,
        f"{name}: {count(found.states, 'state')}, {count(found.edges, 'edge')}, "
        f"depth {found.depth}, {'finished' if found.finished else 'out of budget'}",
        results,
        {
            "scope": scope.describe(),
            "sizes": sizes_of(scope),
            **({"fairness": scope.fairness} if scope.progress else {}),
            "states": found.states,
            "edges": found.edges,
            "depth": found.depth,
            "finished": found.finished,
            **({SHORTFALL: FALSE_CYCLE} if found.unconfirmed.keys() - found.lassos.keys() else {}),
        },
    )
    if found.crash:
        return section.cut_short("the search could not go on past a crash")
    return section if found.finished else section.cut_short("out of budget")


def scope_of(component: Component) -> Scope:
    if component.scope is None:
        raise InputError(f"{component.name} has no scope to explore")
    return component.scope


def machine_for(component: Component, fault: str | None) -> AnyMachine:
    """The model or one of its faults, to be searched or proved."""
    machine = machine_of(component, f"fault:{fault}" if fault else "model")
    if fault and registry.faults(component)[fault].breaks == (component.responds.name,):
        raise InputError(
            f"the fault {fault} hangs or crashes, which only a running target shows; "
            f"try: schedref check {component.name} --target fault:{fault}"
        )
    return machine()


def _conclude(
    component: Component, target: str, law: Law, scope: Scope, found: Exploration
) -> Result:
    if law.name in component.timed_laws:
        return Result(law, Status.SKIPPED, reason="judged by timing a target, which check does")
    traces = [
        _trace(component, target, law, path, kind)
        for (name, kind), path in found.counterexamples.items()
        if name == law.name
    ]
    traces = [_simplified(component, trace) for trace in traces[:TRACES_PER_LAW_MAX]]
    if law.name in found.lassos:
        traces.append(lasso.as_trace(component, target, found.lassos[law.name]))
    traces.sort(key=lambda trace: len(trace.steps))
    reason = found.unconfirmed.get(law.name, "")
    result = conclude(law, frozenset(component.features), found.exercised[law.name], traces, reason)
    is_progress = any(progress.law == law.name for progress in scope.progress)
    return evolve(result, details={"liveness": True}) if is_progress else result


def _simplified(component: Component, trace: Trace) -> Trace:
    """Drops the parts of the scope's config that play no part, so that more targets can run it."""
    with closing(open_target(component, TargetSpec(trace.target))) as target:
        simple = shrink(component, target, trace)
    # A path through a tie that the machine breaks otherwise does not happen again.
    if simple is None or simple.case == trace.case:
        return trace
    return simple if component.needs(simple.case) <= component.needs(trace.case) else trace


def _beyond_scope(result: Result) -> Result:
    if result.status is not Status.PASSED:
        return result
    return evolve(result, reason="only in this scope: the fault breaks it outside")


def _trace(component: Component, target: str, law: Law, path: Counterexample, kind: str) -> Trace:
    breach = path.breach
    return Trace(
        component=component.name,
        target=target,
        features=frozenset(component.features),
        verdict=Finding(law.name, len(path.steps), breach.expected, breach.actual, kind),
        config=path.config,
        steps=tuple(Step(command, reply) for command, reply in path.steps),
    )
