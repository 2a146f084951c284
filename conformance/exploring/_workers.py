"""Search and proofs in several processes. Each takes whole worlds or components."""

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any, cast

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.exploring.exhaustive import search
from schedref.conformance.formats.report import Section
from schedref.conformance.running.workers import Processes, in_order
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import Exploration


def search_all(
    scopes: Mapping[str, Scope], fault: str | None, seconds: float, states_max: int, workers: int
) -> dict[str, Exploration]:
    """The budget and the limit on states hold for each worker's share."""
    shares = [(name, share) for name, scope in scopes.items() for share in _shares(scope, workers)]

    def work(task: tuple[str, list[Any]]) -> Exploration:
        name, configs = task
        component = registry.component(name)
        return search(component, fault, scopes[name], seconds, states_max, configs=configs)

    found: dict[str, Exploration] = {}
    for part, (name, _) in zip(in_order(Processes(work, workers), shares), shares, strict=True):
        found[name] = found[name].joined(part) if name in found else part
    return found


def prove_all(names: Sequence[str], is_engine: bool, workers: int) -> Iterator[Section]:
    sections = in_order(Processes(partial(_prove, is_engine=is_engine), workers), names)
    for section, name in zip(sections, names, strict=True):
        law = registry.component(name).law
        results = [evolve(one, law=cast(Any, law(one.law.name))) for one in section.results]
        yield evolve(section, results=results)


def _prove(name: str, is_engine: bool) -> Section:
    from schedref.conformance.exploring.prove import prove, prove_engine

    section = (prove_engine if is_engine else prove)(registry.component(name))
    # A law's judge cannot travel.
    results = [evolve(one, law=evolve(one.law, judge=cast(Any, None))) for one in section.results]
    return evolve(section, results=results)


def _shares(scope: Scope, workers: int) -> list[list[Any]]:
    worlds: dict[Any, list[Any]] = {}
    for config in scope.configs():
        worlds.setdefault(scope.world(config), []).append(config)
    dealt = (list(worlds.values())[first::workers] for first in range(min(workers, len(worlds))))
    return [[config for world in share for config in world] for share in dealt]
