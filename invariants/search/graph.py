"""A state graph over integer ids, in flat arrays."""

from array import array
from collections.abc import Hashable, Iterator

NO_PARENT = -1
# What an edge carries in place of the number of a fair action.
OPTIONAL = -1
DISTURBANCE = -2


class StateGraph:
    """States are numbered breadth first, so a lower id is never farther from a start.

    An edge holds no command: its two ends are enough to find one again.
    """

    def __init__(self) -> None:
        self.parents = array("i")
        self._ends = array("q", [0])
        self._targets = array("i")
        self._actions = array("i")
        self._action_numbers: dict[Hashable, int] = {}

    @property
    def explored(self) -> range:
        """The states whose edges are all known."""
        return range(len(self._ends) - 1)

    def number_of(self, action: Hashable | None, is_calm: bool) -> int:
        if not is_calm:
            return DISTURBANCE
        if action is None:
            return OPTIONAL
        return self._action_numbers.setdefault(action, len(self._action_numbers))

    def add_edge(self, target: int, action: int) -> None:
        """From the first state that is not yet explored."""
        self._targets.append(target)
        self._actions.append(action)

    def close_state(self) -> None:
        self._ends.append(len(self._targets))

    def calm_edges(self, state: int) -> Iterator[tuple[int, int]]:
        """The target and the action of each."""
        for edge in range(self._ends[state], self._ends[state + 1]):
            if self._actions[edge] != DISTURBANCE:
                yield self._targets[edge], self._actions[edge]

    def enabled(self, state: int) -> set[int]:
        """The fair actions that are possible in a state."""
        return {action for _, action in self.calm_edges(state)} - {OPTIONAL}

    def path_to(self, state: int) -> list[int]:
        """The states on a shortest path from a start, both ends included."""
        path = [state]
        while self.parents[path[-1]] != NO_PARENT:
            path.append(self.parents[path[-1]])
        return path[::-1]
