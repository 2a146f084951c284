"""Cases, and the generators that invent them."""

from abc import ABC, abstractmethod
from collections import abc
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, ClassVar, Generic, TypeVar

from attrs import evolve, frozen

from schedref.invariants.actions import Abandoned, Actions
from schedref.invariants.bounds import DEFAULT, Bounds, Like, drawn

Option = TypeVar("Option")
Ledger = TypeVar("Ledger")


@frozen
class Case:
    config: Any
    commands: tuple[Any, ...]

    def spliced(self, at: int, *new: Any, count: int = 1) -> "Case":
        """With the new commands in place of `count` of its own."""
        return Case(self.config, (*self.commands[:at], *new, *self.commands[at + count :]))

    def changed(self, kind: type, change: Callable[[Any], Any]) -> "Case":
        """With each command of that kind changed."""
        commands = (change(one) if isinstance(one, kind) else one for one in self.commands)
        return Case(self.config, tuple(commands))

    def given(self, **fields: Any) -> "Case":
        return Case(evolve(self.config, **fields), self.commands)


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

    def length(self) -> int:
        """How many commands the walk draws, before the calm stretch."""
        return self.choose.integer(1, self.steps_max)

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


class ActionGenerator(Generator[Ledger]):
    """Draws from a component's actions, with biased workloads on top."""

    actions: ClassVar[type[Actions[Any]]]
    # The action to take next if it is possible, as when Hypothesis has chosen it.
    chosen: str | None = None

    @abstractmethod
    def bounds(self) -> Bounds:
        """Those of this case. They are asked for once."""

    def workload(self) -> Any:
        """A command that steers the case to where a plain mix seldom gets, or None."""
        return None

    def config(self) -> Any:
        self._draw, self._bounds = _Seeded(self.choose), self.bounds()
        self._kinds = self.actions.kinds_in(self._bounds)
        return self._bounds.draw_config(self._draw)

    def command(self) -> Any:
        if command := self.workload():
            return command
        chosen, self.chosen = self.chosen, None
        if chosen in self._kinds and (command := self.act(chosen)):
            return command
        kinds = self._kinds.items()
        usual = {name: one.weight for name, one in kinds if one.always or self.may(name)}
        for weights in (usual, {name: one.weight for name, one in kinds}):
            while weights:
                name = self.choose.swarm(weights, always=weights)
                if command := self.act(name):
                    return command
                del weights[name]
        raise ValueError(f"no action of {self.actions.__name__} is possible")

    def act(self, name: str, *values: Like) -> Any:
        """A command of that action, with these values if any. None if it is impossible now."""
        bounds = evolve(self._bounds, values=values) if values else self._bounds
        try:
            return self.actions.kinds[name].make(
                self.actions(self._draw, self.ledger, bounds, self.features)
            )
        except Abandoned:
            return None

    def may(self, switch: str, percent: int = 50) -> bool:
        return self.choose.enabled(switch, percent)

    def may_use(self, feature: str, percent: int = 35) -> bool:
        return feature in self.features and self.choose.enabled(feature, percent)

    def sometimes(self, switch: str, pattern: Any, cases: int = 35, draws: int = 50) -> Any:
        """A pattern that leaves the field's default in so many percent of cases and draws."""

        def value() -> Any:
            is_on = self.may(switch, cases) and self.choose.chance(draws)
            return drawn(self._draw, switch, pattern) if is_on else DEFAULT

        return value


@frozen
class _Seeded:
    """`Choices` as the `Draw` of an action."""

    choose: Choices

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        if low is None or high is None:
            raise ValueError(f"{name} needs both ends to be drawn at random")
        self.assume(low <= high)
        return self.choose.integer(low, high)

    def choice(self, name: str, options: Iterable[Option]) -> Option:
        options = list(options)
        self.assume(bool(options))
        return self.choose.pick(options) if len(options) > 1 else options[0]

    def assume(self, condition: bool) -> None:
        if not condition:
            raise Abandoned


class ScheduleEnumerator(ABC):
    """Lists every case within a bound that keeps growing, guided by the target's replies."""

    @abstractmethod
    def cases(self) -> abc.Generator[Case | list[Case], Any, None]:
        """Each case is answered with its ledger and last reply, or None if the target failed.

        A list of cases gets no answer, and so can be shared among workers.
        """

    @abstractmethod
    def covered(self) -> str:
        """The bound within which every case has run, in words. Empty if there is none yet."""
