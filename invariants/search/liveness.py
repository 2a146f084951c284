"""Finds a fair way to go on for ever among some states of a graph.

Fairness is weak: a cycle is fair if each action is either taken on it or impossible somewhere on
it. Stopping for good is fair where no fair action is possible. An action that changes nothing
counts as taken, so it makes a cycle fair and never counts as a way out.
"""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Set

from attrs import frozen

from schedref.invariants.search.graph import StateGraph

# The state that an edge leads to, and its action.
Edge = tuple[int, int]


@frozen
class Cycle:
    """Edges from `entry` back to it. With none, the run stops there."""

    entry: int
    edges: tuple[Edge, ...]


def fair_cycle(graph: StateGraph, within: Set[int], through: Collection[int]) -> Cycle | None:
    """A fair cycle that stays `within`, entered at the state of `through` nearest to a start."""
    regions = {state: region for region in _regions(graph, within) for state in region}
    unfair: set[frozenset[int]] = set()
    for entry in sorted(through):
        region = regions.get(entry) or frozenset({entry})
        if region in unfair:
            continue
        if _is_fair(graph, region):
            return Cycle(entry, _tour(graph, region, entry))
        if len(region) > 1:
            unfair.add(region)
    return None


def _regions(graph: StateGraph, within: Set[int]) -> Iterator[frozenset[int]]:
    """The strongly connected components. Most of those with a single state are left out."""
    if core := _core(graph, within):
        import networkx

        pairs = ((state, after) for state in core for after in _successors(graph, state, core))
        yield from map(frozenset, networkx.strongly_connected_components(networkx.DiGraph(pairs)))


def _core(graph: StateGraph, within: Set[int]) -> set[int]:
    """Peels off the states that no cycle leads to, so that networkx need not hold them."""
    arrivals = Counter(after for state in within for after in _successors(graph, state, within))
    peeled = [state for state in within if not arrivals[state]]
    while peeled:
        for after in _successors(graph, peeled.pop(), within):
            arrivals[after] -= 1
            if not arrivals[after]:
                peeled.append(after)
    return set(+arrivals)


def _successors(graph: StateGraph, state: int, within: Set[int]) -> set[int]:
    return {after for after, _ in graph.calm_edges(state) if after != state and after in within}


def _is_fair(graph: StateGraph, region: frozenset[int]) -> bool:
    """Whether a tour of every edge in the region would be fair."""
    owed = graph.enabled(next(iter(region)))
    for state in region:
        owed &= graph.enabled(state)
        owed -= {action for after, action in graph.calm_edges(state) if after in region}
        if not owed:
            return True
    return False


def _tour(graph: StateGraph, region: frozenset[int], entry: int) -> tuple[Edge, ...]:
    """A short cycle in a fair region need not be fair, so this one calls on every action."""
    edges: list[Edge] = []
    owed = graph.enabled(entry)
    here = entry
    while owed or here != entry:
        for here, action in _next_leg(graph, region, edges[-1][0] if edges else entry, entry, owed):
            edges.append((here, action))
            owed = (owed - {action}) & graph.enabled(here)
    return tuple(edges)


def _next_leg(
    graph: StateGraph, region: frozenset[int], start: int, home: int, owed: set[int]
) -> list[Edge]:
    """The shortest way to settle an action that is owed or, if none is, to get home."""
    came_by: dict[int, tuple[int, int]] = {}
    frontier = deque([start])
    while True:
        state = frontier.popleft()
        # A cycle reads best without the commands that nobody has to give.
        for after, action in sorted(graph.calm_edges(state), key=lambda edge: edge[1] not in owed):
            if after not in region:
                continue
            if (action in owed or not owed <= graph.enabled(after)) if owed else after == home:
                leg = [(after, action)]
                while state != start:
                    leg.append((state, came_by[state][1]))
                    state = came_by[state][0]
                return leg[::-1]
            if after != start and after not in came_by:
                came_by[after] = state, action
                frontier.append(after)
