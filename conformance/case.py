"""Cases, and the generators that invent them."""

from abc import ABC, abstractmethod
from collections import abc
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from attrs import frozen

Option = TypeVar("Option")
Ledger = TypeVar("Ledger")


@frozen
class Case:
    config: Any
    commands: tuple[Any, ...]


class Choices:
    """Every random decision of one case, drawn from the walk's seed or from Hypothesis."""

    def __init__(self, integer: Callable[[int, int], int]) -> None:
        # Both bounds are included.
        self.integer = integer
        self._switches: dict[str, bool] = {}

    def chance(self, percent: int) -> bool:
        return self.integer(0, 99) >= 100 - percent

    def pick(self, options: Sequence[Option]) -> Option:
        return options[self.integer(0, len(options) - 1)]

    def subset(self, options: Sequence[Option], percent: int = 50) -> list[Option]:
        return [option for option in options if self.chance(percent)]

    def enabled(self, switch: str, percent: int = 50) -> bool:
        """Decided once for the whole case. Leaving things out is what lets a case go deep."""
        if switch not in self._switches:
            self._switches[switch] = self.chance(percent)
        return self._switches[switch]

    def swarm(self, weights: Mapping[str, int], always: Collection[str]) -> str:
        """A weighted pick among the moves in `always` and those that this case has enabled."""
        moves = [move for move in weights if move in always or self.enabled(move)]
        ticket = self.integer(0, sum(weights[move] for move in moves) - 1)
        for move in moves:
            ticket -= weights[move]
            if ticket < 0:
                break
        return move


class Generator(ABC, Generic[Ledger]):
    """Invents one case, using only the features that the target has.

    It must not iterate over a set of strings: their order differs between processes.
    """

    # The walk picks a length up to this, before the calm stretch.
    steps_max = 40
    # The history so far, kept current from the first command on.
    ledger: Ledger

    def __init__(self, choose: Choices, features: frozenset[str]) -> None:
        self.choose = choose
        self.features = features

    @abstractmethod
    def config(self) -> Any: ...

    @abstractmethod
    def command(self) -> Any: ...

    def command_after(self, last: Any, reply: Any) -> Any:
        """Any command may come again unchanged, above all right after it has failed."""
        percent = 40 if self.has_failed(last, reply) else 10
        is_repeated = self.choose.enabled("repeats", 40) and self.choose.chance(percent)
        return last if is_repeated else self.command()

    def has_failed(self, command: Any, reply: Any) -> bool:
        return False

    def calm(self) -> Iterable[Any]:
        """The closing commands, in which progress laws come due. It makes no choices."""
        return ()


class ScheduleEnumerator(ABC):
    """Lists every case within a bound that keeps growing, guided by the target's replies."""

    @abstractmethod
    def cases(self) -> abc.Generator[Case, Any, None]:
        """Each case is answered with its ledger and last reply, or None if the target failed."""

    @abstractmethod
    def covered(self) -> str:
        """The bound within which every case has run, in words. Empty if there is none yet."""
