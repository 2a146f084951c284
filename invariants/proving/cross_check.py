"""Runs a path again on plain integers, which must take the same instructions to the same result.

Most ways to tell an unknown from an integer are followed or refused outright. This is for the
rest, such as `is`. It costs many times what a path does, so it takes a sample of the paths.
"""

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
        self.paths = 0
        self.allowance: float = ALLOWANCE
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
        self.allowance += ALLOWANCE_PER_PATH
        if self.allowance <= 0:
            return
        values = path.values()
        self._surroundings.rounding.clear()
        counts, outlines, terms = self._traced(Path(path.facts.copy()), run)
        try:
            plain_counts, plain_outlines, plain_terms = self._traced(Replay(values), run)
        except Exception as error:
            raise Unfollowable(f"only plain integers raise {error!r}") from error
        self.paths += 1
        self.allowance -= SOLVING + counts.total()
        differing = {code for code, _ in (counts - plain_counts) + (plain_counts - counts)}
        if differing := differing - self._surroundings.rounding:
            name = min(code.co_qualname for code in differing)
            raise Unfollowable(f"`{name}` takes another path on plain integers")
        given = {name: formulas.constant(value) for name, value in values.items()}
        solved = [formulas.substitute(term, given) for term in terms]
        # Text that was made of an unknown does not have its digits.
        if not path.formatted and (outlines, solved) != (plain_outlines, plain_terms):
            raise Unfollowable("a step gives another result on plain integers")

    def _traced(self, path: Path, run: Callable[[Path], None]) -> tuple[Any, Any, list[Node]]:
        self._path, self._counts, self._outlines, self._terms = path, Counter(), [], []
        try:
            run(path)
        finally:
            self._path = None
        return self._counts, self._outlines, self._terms
