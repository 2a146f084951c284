"""Cases that, between them, give every command of a scope in every state of the model.

A real implementation cannot be put into a state. It can only be reset, and led there.
"""

from collections.abc import Callable, Hashable, Iterator
from itertools import islice
from typing import Any

from attrs import Factory, define

from schedref.invariants.law import Ledger
from schedref.invariants.scope import Scope
from schedref.invariants.search._steps import Steps
from schedref.model.machine import Machine

# A case goes on for this long after it has reached its first new edge.
STEPS_MAX = 150
# How many states to look at for a way to further new edges, before starting a new case.
LOOK_AHEAD_MAX = 100

_Point = tuple[Any, Any]


@define(eq=False)
class _Node:
    """A state, with a shortest way to it. Its first `covered` commands have been given."""

    config: Any
    point: _Point
    parent: "_Node | None" = None
    command: Any = None
    covered: int = 0
    # Where each command leads.
    successors: "list[_Node]" = Factory(list)

    def way_here(self) -> list[Any]:
        node, commands = self, []
        while node.parent:
            commands.append(node.command)
            node = node.parent
        return commands[::-1]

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


class EdgeCover:
    """`fits(config, commands)` says whether the target can take them. The rest is left out."""

    def __init__(
        self,
        machine: Machine[Any, Any, Any, Any],
        scope: Scope,
        open_ledger: Callable[[Any], Ledger],
        fits: Callable[[Any, tuple[Any, ...]], bool],
    ) -> None:
        self._machine = machine
        self._scope = scope
        self._open_ledger = open_ledger
        self._fits = fits
        self._steps = Steps(machine, ())
        self._nodes: dict[Hashable, _Node] = {}
        self.edges = 0
        self.is_mapped = False

    @property
    def states(self) -> int:
        return len(self._nodes)

    def map_states(self, may_go_on: Callable[[], bool]) -> None:
        queue = [
            _Node(config, (self._machine.start(config), self._open_ledger(config)))
            for config in self._scope.configs()
            if self._fits(config, ())
        ]
        queue = [node for node in queue if self._is_new(node)]
        for node in queue:
            if not may_go_on():
                return
            for command in self._commands(node.config, node.point):
                self.edges += 1
                points = self._next(node.point, command)
                reached = [_Node(node.config, point, node, command) for point in points]
                queue += filter(self._is_new, reached)
                node.successors.append(self._nodes[self._scope.key(*points[0])])
        self.is_mapped = True

    def cases(self) -> Iterator[tuple[Any, tuple[Any, ...], int]]:
        """A config, its commands, and how many of those are edges that no earlier case had."""
        # The deepest first, since it costs most to get there, and shallow ones lie on the way back.
        for node in reversed(self._nodes.values()):
            while node.covered < len(node.successors):
                commands, fresh = self._tour(node)
                yield node.config, (*node.way_here(), *commands), fresh

    def _tour(self, start: _Node) -> tuple[list[Any], int]:
        node, point, fresh = start, start.point, 0
        given: list[Any] = []
        while len(given) < STEPS_MAX and (way := node.way_to_new_edge()):
            for position in way:
                # Points with one key may use other names, so each is asked for its own commands.
                commands = self._commands(start.config, point)
                if len(commands) != len(node.successors):
                    return given, fresh
                given.append(commands[position])
                if position == node.covered:
                    node.covered, fresh = node.covered + 1, fresh + 1
                point = self._next(point, commands[position])[0]
                if (reached := self._nodes.get(self._scope.key(*point))) is None:
                    return given, fresh
                is_as_planned, node = reached is node.successors[position], reached
                if not is_as_planned:
                    break
        return given, fresh

    def _is_new(self, node: _Node) -> bool:
        return self._nodes.setdefault(self._scope.key(*node.point), node) is node

    def _commands(self, config: Any, point: _Point) -> list[Any]:
        # Twice, since a component may ask less of a case's first command.
        return [each for each in self._scope.commands(*point) if self._fits(config, (each, each))]

    def _next(self, point: _Point, command: Any) -> list[_Point]:
        steps = self._steps
        steps.forget_if_full()
        state, ledger, asked = map(steps.number, (*point, command))
        return [
            (steps.values[after], steps.values[steps.record(ledger, asked, reply)[0]])
            for after, reply in steps.outcomes(state, asked)
        ]
