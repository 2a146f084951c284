"""Exhaustive search: states a second and bytes a state.

Each component's default scope is searched to its end, with every law judged on every edge and the
liveness search included. Time is CPU time. Memory is the peak that Python allocated, taken in a
run of its own and divided by the states. The last row holds the largest of those graphs twice,
as the search's arrays and as a networkx graph, and compares their edges.
"""

from functools import partial

import networkx

from benchmarks._measure import Row, cpu_seconds, peak_bytes, size
from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.exploring.exhaustive import scope_of
from schedref.invariants.graph import OPTIONAL, StateGraph
from schedref.invariants.search import EdgeWatcher, Exploration, Search

Successors = list[list[int]]


def rows() -> list[Row]:
    measured, graphs = [], []
    for component in registry.components():
        found, successors = _graph(component)
        work = partial(_search, component)
        seconds = cpu_seconds(partial(partial, work), repeats=1)
        measured.append(
            Row(
                f"{component.name}: {found.states:,} states, {found.edges:,} edges",
                f"{found.states / seconds:,.0f} states a second",
                "",
                f"{peak_bytes(work) / found.states:,.0f} bytes a state",
            )
        )
        graphs.append(successors)
    return [*measured, _against_networkx(max(graphs, key=len))]


def _search(component: Component, on_edge: EdgeWatcher | None = None) -> Exploration:
    features = frozenset(component.features)
    search = Search(component.model(), component.own_laws, scope_of(component), on_edge)
    found = search.run(lambda config: component.ledger.open(config, features), float("inf"))
    if not found.finished:
        raise RuntimeError(f"the search of {component.name} did not finish")
    return found


def _graph(component: Component) -> tuple[Exploration, Successors]:
    edges: set[tuple[int, int]] = set()
    found = _search(component, lambda source, target, *step: edges.add((source, target)))
    successors: Successors = [[] for _ in range(found.states)]
    for source, target in sorted(edges):
        successors[source].append(target)
    return found, successors


def _against_networkx(successors: Successors) -> Row:
    def ours() -> StateGraph:
        graph = StateGraph()
        for targets in successors:
            for target in targets:
                graph.add_edge(target, OPTIONAL)
            graph.close_state()
        return graph

    def theirs() -> "networkx.DiGraph[int]":
        return networkx.DiGraph(dict(enumerate(successors)))

    graph = ours()
    edges = {(state, after) for state in graph.explored for after, _ in graph.calm_edges(state)}
    if edges != set(theirs().edges):
        raise RuntimeError("the two graphs differ")
    ours_bytes, their_bytes = peak_bytes(ours), peak_bytes(theirs)
    work = f"hold {len(edges):,} edges, against networkx"
    return Row(
        work, size(ours_bytes), size(their_bytes), f"{their_bytes / ours_bytes:.0f}x less memory"
    )
