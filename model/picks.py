"""Counts through every way in which a run's random picks can fall, like an odometer."""

from collections.abc import Sequence
from typing import TypeVar

Option = TypeVar("Option")


class Picks:
    """At first every pick takes its first option."""

    def __init__(self) -> None:
        self._taken: list[int] = []
        self._sizes: list[int] = []

    def among(self, options: Sequence[Option]) -> Option:
        at = len(self._sizes)
        self._sizes.append(len(options))
        if at == len(self._taken):
            self._taken.append(0)
        return options[self._taken[at]]

    def advance(self) -> bool:
        """Prepares the next run, unless the last one was the last way."""
        while self._taken and self._taken[-1] + 1 == self._sizes[len(self._taken) - 1]:
            self._taken.pop()
        self._sizes = []
        if self._taken:
            self._taken[-1] += 1
        return bool(self._taken)
