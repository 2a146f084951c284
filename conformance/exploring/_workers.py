"""Search and proofs in several processes. Each takes whole worlds or components."""

import multiprocessing
import signal
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, cast

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.errors import CannotJudge
from schedref.conformance.exploring.exhaustive import search
from schedref.conformance.formats.report import Section
from schedref.conformance.wire.child import ending_with_us
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import Exploration


def search_all(
    scopes: Mapping[str, Scope], fault: str | None, seconds: float, states_max: int, workers: int
) -> dict[str, Exploration]:
    """The budget and the limit on states hold for each worker's share."""
    with _pool(workers, "a worker was lost; lower --states to save memory") as pool:
        futures = {
            name: [
                pool.submit(_search, name, fault, scope, seconds, states_max, share)
                for share in _shares(scope, workers)
            ]
            for name, scope in scopes.items()
        }
        return {
            name: _merged([future.result() for future in futures[name]], scope)
            for name, scope in scopes.items()
        }


def prove_all(names: Sequence[str], is_engine: bool, workers: int) -> Iterator[Section]:
    with _pool(workers, "a worker was lost; try --workers 1") as pool:
        sections = pool.map(_prove, names, [is_engine] * len(names))
        for name, section in zip(names, sections, strict=True):
            law = registry.component(name).law
            results = [evolve(one, law=cast(Any, law(one.law.name))) for one in section.results]
            yield evolve(section, results=results)


def _prove(name: str, is_engine: bool) -> Section:
    from schedref.conformance.exploring.prove import prove, prove_engine

    section = (prove_engine if is_engine else prove)(registry.component(name))
    # A law's judge cannot travel.
    results = [evolve(one, law=evolve(one.law, judge=cast(Any, None))) for one in section.results]
    return evolve(section, results=results)


@contextmanager
def _pool(workers: int, if_lost: str) -> Iterator[ProcessPoolExecutor]:
    before = set(multiprocessing.active_children())
    with ProcessPoolExecutor(workers, initializer=_prepare) as pool:
        try:
            yield pool
        except BaseException as error:
            for process in set(multiprocessing.active_children()) - before:
                process.kill()
            if isinstance(error, BrokenExecutor):
                raise CannotJudge(if_lost) from error
            raise


def _prepare() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if end_with_us := ending_with_us(signal.SIGKILL):
        end_with_us()


def _shares(scope: Scope, workers: int) -> list[list[Any]]:
    worlds: dict[Any, list[Any]] = {}
    for config in scope.configs():
        worlds.setdefault(scope.world(config), []).append(config)
    dealt = (list(worlds.values())[first::workers] for first in range(min(workers, len(worlds))))
    return [[config for world in share for config in world] for share in dealt]


def _search(
    name: str, fault: str | None, scope: Scope, seconds: float, states_max: int, configs: list[Any]
) -> Exploration:
    found = search(registry.component(name), fault, scope, seconds, states_max, configs=configs)
    # A `Progress` holds functions, so its place in the scope travels instead.
    found.lassos = {
        law: evolve(lasso, progress=cast(Any, scope.progress.index(lasso.progress)))
        for law, lasso in found.lassos.items()
    }
    return found


def _merged(parts: Sequence[Exploration], scope: Scope) -> Exploration:
    whole = Exploration(
        states=sum(part.states for part in parts),
        edges=sum(part.edges for part in parts),
        depth=max(part.depth for part in parts),
        finished=all(part.finished for part in parts),
        crash=next((part.crash for part in parts if part.crash), None),
    )
    paths = [pair for part in parts for pair in part.counterexamples.items()]
    for key, path in sorted(paths, key=lambda pair: len(pair[1].steps)):
        whole.counterexamples.setdefault(key, path)
    for part in parts:
        whole.exercised += part.exercised
        whole.unconfirmed |= part.unconfirmed
        for law, lasso in part.lassos.items():
            progress = scope.progress[cast(int, lasso.progress)]
            whole.lassos.setdefault(law, evolve(lasso, progress=progress))
    return whole
