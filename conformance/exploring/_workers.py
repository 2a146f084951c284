"""Search and proofs in several processes. Each takes whole worlds or components."""

from collections.abc import Callable, Iterator, Mapping, Sequence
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


def side_by_side(tasks: Sequence[Callable[[], Section]], workers: int) -> Iterator[Section]:
    """The laws in these sections have lost their judges, which cannot travel."""

    def work(place: int) -> Section:
        section, nobody = tasks[place](), cast(Any, None)
        results = [evolve(one, law=evolve(one.law, judge=nobody)) for one in section.results]
        return evolve(section, results=results)

    return in_order(Processes(work, workers), range(len(tasks)))


def _shares(scope: Scope, workers: int) -> list[list[Any]]:
    worlds: dict[Any, list[Any]] = {}
    for config in scope.configs():
        worlds.setdefault(scope.world(config), []).append(config)
    dealt = (list(worlds.values())[first::workers] for first in range(min(workers, len(worlds))))
    return [[config for world in share for config in world] for share in dealt]
