"""Puts every edge of a scope's state graph to a running target."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import cache
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.checking.one_component import Check
from schedref.conformance.checking.plan import CaseOutcome, Plan, outcome_of
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge
from schedref.conformance.exploring.scope_sizes import sizes_of
from schedref.conformance.formats.report import NEVER_EXERCISED, Result, Section, Status
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import run_case
from schedref.conformance.target import Target
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import STATES_MAX
from schedref.invariants.search.edge_cover import EdgeCover
from schedref.invariants.text import count, listing


def explore_target(
    component: Component,
    target: Target,
    scope: Scope,
    budget_seconds: float = math.inf,
    on_progress: Callable[[str], None] = lambda status: None,
    states_max: int = STATES_MAX,
) -> Section:
    """Every law judges every step. Progress is judged within its bounds, not on cycles."""
    lacking: set[str] = set()

    @cache
    def fits(config: Any, commands: tuple[Any, ...]) -> bool:
        missing = component.needs(Case(config, commands)) - target.features
        lacking.update(missing)
        return not missing

    def open_ledger(config: Any) -> Any:
        return component.ledger.open(config, frozenset(component.features))

    cover, deadline = EdgeCover(component.model(), scope, fits), time.monotonic() + budget_seconds
    configs = (config for config in scope.configs() if fits(config, ()))
    mapped = cover.run(open_ledger, budget_seconds, states_max=states_max, configs=configs)
    if mapped.crash:
        raise CannotJudge(f"the model of {component.name} raised {mapped.crash.breach.actual}")
    covered = 0

    def outcomes() -> Iterator[CaseOutcome]:
        nonlocal covered
        for config, commands, fresh in cover.cases():
            if component.needs(case := Case(config, commands)) <= target.features:
                run = run_case(component, target, case)
                covered += fresh if run.alive else 0
                yield outcome_of(run)

    plan = Plan(
        budget_seconds=max(0, deadline - time.monotonic()), scenarios=False, measurements=False
    )
    edges_only = evolve(component, sweep=None, cases_min=0)
    check = Check(edges_only, target, plan)
    check.on_progress = lambda status: on_progress(f"{covered:,} edges")
    section = check.run(outcomes())
    is_finished = mapped.finished and covered >= cover.edges
    summary = f"{section.summary}; {covered:,} of {count(cover.edges, 'edge')}"
    summary += f" between {count(mapped.states, 'state')}, {'' if is_finished else 'not '}finished"
    if lacking:
        summary += f"; without the commands that need {listing(sorted(lacking))}"
    facts = {
        "scope": scope.describe(),
        "sizes": sizes_of(scope),
        "states": mapped.states,
        "edges": covered,
        "finished": is_finished,
    }
    whole = Section(component.name, summary, section.results, {**section.facts, **facts})
    return whole if is_finished else whole.cut_short("not every edge was tried")


def search_engine(
    component: Component, on_progress: Callable[[str], None] = lambda status: None
) -> Section:
    """What `prove` reports of an engine that has no refinement."""
    usual: Any = component.scope
    scope = evolve(usual, **usual.instead_of_proofs)
    with closing(open_target(component, TargetSpec("engine"))) as target:
        section = explore_target(component, target, scope, on_progress=on_progress)
    size = listing(f"{name}={number}" for name, number in sizes_of(scope).items())

    def worded(result: Result) -> Result:
        if result.status is Status.PASSED:
            reason = f"searched with {size}, and not proved"
            return evolve(result, reason=reason, details={"strength": "searched", "size": size})
        if result.reason == NEVER_EXERCISED:
            return evolve(result, status=Status.SKIPPED, reason="not proved, and not in the search")
        return result

    return evolve(section, results=list(map(worded, section.results)))
