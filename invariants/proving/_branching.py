"""The decisions of one run, and the runs that fork off from it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import ClassVar, NoReturn, TypeVar

from schedref.invariants.proving import _formulas as formulas
from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving._formulas import Node, Undecided

Item = TypeVar("Item")

# Past these, a loop is taken to have no end.
_FORKS_MAX = 100
_DECISIONS_MAX = 100_000


class CheckEnded(Exception):
    """The path was narrowed for one check, which is done."""


class Unfollowable(TypeError):
    """The code did something that only a plain value can. Catching it does not hide it."""

    raised: ClassVar[list[str]] = []

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.raised.append(reason)


def refusal(reason: str) -> Callable[..., NoReturn]:
    def refuse(*arguments: object) -> NoReturn:
        raise Unfollowable(reason)

    return refuse


class Branching:
    def __init__(self, facts: Facts | None = None) -> None:
        self.facts = facts or Facts()
        self.forks: list[Facts] = []
        # Each of these two is an assumption, which a proof turns on by listing it.
        self.keys_are_unknown = self.allow_formatting = False
        self.formatted: list[Node] = []
        self.is_eager = False
        # While one of several checks runs: their name, and the place of the next.
        self.next_check: tuple[str, int] | None = None
        self._decisions = self._open_decisions = 0

    def decide(self, formula: Node) -> bool:
        self._decisions += 1
        if self._decisions > _DECISIONS_MAX:
            raise Undecided("a loop does not end")
        truth = self.facts.known.get(formula)
        if truth is None and (truth := self.facts.truth(formula)) is None:
            truth = True
            self._open_decisions += 1
            if self._open_decisions > _FORKS_MAX:
                raise Undecided("a loop runs as often as an unknown says")
            self._fork().add(formulas.negation(formula))
            self.facts.add(formula)
        return truth

    def text(self, term: Node) -> str:
        """Stands for the digits of a number: the same for equal numbers, and for no others."""
        if self.next_check:
            return "an unknown number"
        if not self.allow_formatting:
            raise Unfollowable("only a law may put an unknown into words")
        if all(not self.decide(formulas.equal(term, other)) for other in self.formatted):
            self.formatted.append(term)
        equals = (self.decide(formulas.equal(term, other)) for other in self.formatted)
        return f"<number {next(place for place, is_equal in enumerate(equals) if is_equal)}>"

    @contextmanager
    def eager_branching(self) -> Iterator[None]:
        """Comparisons fork at once and give a `bool`, so that even `is` means what it says."""
        self.is_eager = True
        yield
        self.is_eager = False

    def independent_checks(self, name: str, checks: Sequence[Item]) -> Iterator[Item]:
        """The forks of one check do not multiply those of the next, which starts a fresh run."""
        for place in range(self.facts.chosen.get(name, 0), len(checks)):
            self.facts.chosen[name] = place
            self.next_check = name, place + 1
            yield checks[place]
            self.next_check = None
            if self.facts.is_narrowed:
                raise CheckEnded
        self.facts.chosen[name] = len(checks)

    def _fork(self) -> Facts:
        if self.next_check and not self.facts.is_narrowed:
            name, place = self.next_check
            self.forks.append(self.facts.copy())
            self.forks[-1].chosen[name] = place
            self.facts.is_narrowed = True
        self.forks.append(self.facts.copy())
        return self.forks[-1]
