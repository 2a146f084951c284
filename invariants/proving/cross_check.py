"""Runs a path again on plain integers, which must take the same instructions to the same result.

Most ways to tell an unknown from an integer are followed or refused outright. This is for the
rest, such as `is`. It costs many times what a path does, so it takes a sample of the paths,
and only once the proof has held on them all.
"""

import random
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from types import CodeType
from typing import Any

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._branching import Unfollowable
from schedref.invariants.proving._formulas import Node
from schedref.invariants.proving._outline import Outliner
from schedref.invariants.proving.surroundings import Surroundings
from schedref.invariants.proving.symbolic import Path, Replay

# In instructions: what a proof may spend at once, what each path adds, and the price of solving.
ALLOWANCE, ALLOWANCE_PER_PATH, SOLVING = 40_000, 8, 2000


class CrossCheck:
    def __init__(self, surroundings: Surroundings, outliner: Outliner) -> None:
        self._paths = 0
        self._sample: list[tuple[Path, Callable[[Path], None]]] = []
        self._surroundings, self._outliner = surroundings, outliner
        # Of the run that is being traced, if any.
        self._path: Path | None = None
        self._counts: Counter[tuple[CodeType, int]] = Counter()
        self._outlines: list[Any] = []
        self._terms: list[Node] = []

    def watching(self) -> AbstractContextManager[list[Any]]:
        """Goes around a step, which puts its outcomes into the list."""
        return self._tracing() if self._path else nullcontext([])

    @contextmanager
    def _tracing(self) -> Iterator[list[Any]]:
        outcomes: list[Any] = []
        with self._surroundings.tracing(self._counts, is_plain=isinstance(self._path, Replay)):
            yield outcomes
        self._outlines.append(self._outliner.outline(outcomes, self._terms, {}))

    def consider(self, path: Path, run: Callable[[Path], None]) -> None:
        """Keeps as many paths as the allowance could pay for."""
        self._paths += 1
        if len(self._sample) * SOLVING < self._allowance():
            self._sample.append((path, run))

    def carry_out(self) -> None:
        allowance = self._allowance()
        for path, run in random.Random(0).sample(self._sample, len(self._sample)):
            if allowance > 0:
                allowance -= SOLVING + self._compare(path, run)

    def _allowance(self) -> int:
        return ALLOWANCE + ALLOWANCE_PER_PATH * self._paths

    def _compare(self, path: Path, run: Callable[[Path], None]) -> int:
        """Gives the number of instructions."""
        values = path.values()
        self._surroundings.rounding.clear()
        counts, outlines, terms = self._traced(Path(path.facts.copy()), run)
        try:
            plain_counts, plain_outlines, plain_terms = self._traced(Replay(values), run)
        except Exception as error:
            raise Unfollowable(f"only plain integers raise {error!r}") from error
        differing = {code for code, _ in (counts - plain_counts) + (plain_counts - counts)}
        if differing := differing - self._surroundings.rounding:
            name = min(code.co_qualname for code in differing)
            raise Unfollowable(f"`{name}` takes another path on plain integers")
        given = {name: formulas.constant(value) for name, value in values.items()}
        solved = [formulas.substitute(term, given) for term in terms]
        # Text that was made of an unknown does not have its digits.
        if not path.formatted and (outlines, solved) != (plain_outlines, plain_terms):
            raise Unfollowable("a step gives another result on plain integers")
        return counts.total()

    def _traced(
        self, path: Path, run: Callable[[Path], None]
    ) -> tuple[Counter[Any], Any, list[Node]]:
        self._path, self._counts, self._outlines, self._terms = path, Counter(), [], []
        try:
            run(path)
        finally:
            self._path = None
        return self._counts, self._outlines, self._terms
