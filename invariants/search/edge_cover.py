"""Cases that, between them, give every command of a scope in every state of the model.

A real implementation cannot be put into a state. It can only be reset, and led there.
"""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

from attrs import Factory, define

from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import Point, Search
from schedref.invariants.search.graph import NO_PARENT
from schedref.model.machine import Machine

# A case goes on for this long after it has reached its first new edge.
STEPS_MAX = 150
# How many states to look at for a way to further new edges, before starting a new case.
LOOK_AHEAD_MAX = 100


@define(eq=False)
class _Node:
    """A state, with a shortest way to it. Its first `covered` commands have been given."""

    point: Point
    start: int
    way: tuple[Any, ...]
    covered: int = 0
    # Where each command leads, by the model's first outcome.
    successors: "list[_Node]" = Factory(list)

    def way_to_new_edge(self) -> list[int] | None:
        """The positions of the commands that lead over the nearest edge that no case has had."""
        ways: dict[_Node, list[int]] = {self: []}
        queue = [self]
        for node in islice(queue, LOOK_AHEAD_MAX):
            if node.covered < len(node.successors):
                return [*ways[node], node.covered]
            for position, successor in enumerate(node.successors):
                if successor not in ways:
                    ways[successor] = [*ways[node], position]
                    queue.append(successor)
        return None


class EdgeCover(Search):
    """A search that keeps its graph whole. It leaves out what does not fit `(config, commands)`."""

    def __init__(
        self,
        machine: Machine[Any, Any, Any, Any],
        scope: Scope,
        fits: Callable[[Any, tuple[Any, ...]], bool],
    ) -> None:
        super().__init__(machine, (), scope)
        self._waits.clear()
        self._fits = fits
        self._nodes: list[_Node] = []
        self.edges = 0

    def cases(self) -> Iterator[tuple[Any, tuple[Any, ...], int]]:
        """A config, its commands, and how many of those are edges that no earlier case had."""
        # The deepest first, since it costs most to get there, and shallow ones lie on the way back.
        for node in reversed(self._nodes):
            while node.covered < len(node.successors):
                commands, fresh = self._tour(node)
                yield self._starts[node.start][0], (*node.way, *commands), fresh

    def _visit(self, point: Point, parent: int, depth: int, command: Any = None) -> int:
        state = super()._visit(point, parent, depth)
        if state == len(self._nodes):
            before = None if parent == NO_PARENT else self._nodes[parent]
            start, way = (before.start, (*before.way, command)) if before else (state, ())
            self._nodes.append(_Node(point, start, way))
        return state

    def _commands(self, source: int, point: Point) -> list[Any]:
        config = self._starts[self._nodes[source].start][0]
        # Twice, since a component may ask less of a case's first command.
        return [each for each in self._scope.commands(*point) if self._fits(config, (each, each))]

    def _add_edge(self, target: int, command: int, position: int) -> None:
        successors = self._nodes[len(self._graph.explored)].successors
        if position == len(successors):
            successors.append(self._nodes[target])
            self.edges += 1

    def _tour(self, start: _Node) -> tuple[list[Any], int]:
        node, point, fresh, steps = start, start.point, 0, self._steps
        given: list[Any] = []
        while len(given) < STEPS_MAX and (way := node.way_to_new_edge()):
            for position in way:
                # Points with one key may use other names, so each is asked for its own commands.
                commands = self._commands(start.start, point)
                if len(commands) != len(node.successors):
                    return given, fresh
                given.append(commands[position])
                if position == node.covered:
                    node.covered, fresh = node.covered + 1, fresh + 1
                steps.forget_if_full()
                state, ledger, command = map(steps.number, (*point, commands[position]))
                state, reply = steps.outcomes(state, command)[0]
                ledger = steps.record(ledger, command, reply)[0]
                point = Point(steps.values[state], steps.values[ledger])
                if (reached := self._ids.get(self._key(point))) is None:
                    return given, fresh
                planned, node = node.successors[position], self._nodes[reached]
                if node is not planned:
                    break
        return given, fresh
