"""Which commands may come next. Seeded search, Hypothesis, `explore` and proofs all draw on it."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from typing import Any, ClassVar, Generic, TypeVar, cast

from attrs import frozen

from schedref.invariants import fields
from schedref.invariants.bounds import Bounds, Draw, Item, Like, drawn, spelled
from schedref.invariants.scope import Scope
from schedref.invariants.text import listing
from schedref.model.picks import Picks

Ledger = TypeVar("Ledger")
Message = TypeVar("Message")


class Abandoned(Exception):
    """The command that was being drawn is not possible now."""


@frozen
class Action:
    """One kind of command."""

    make: Callable[[Any], Any]
    # How often seeded search takes it.
    weight: int
    # It is only in `Bounds` that name this topic.
    topic: str
    # Each seeded case leaves out about half of the others, which lets the rest go deep.
    always: bool


def action(weight: int = 1, topic: str = "", always: bool = False) -> Callable[[Any], Action]:
    """Marks a method of `Actions` that makes one kind of command."""
    return lambda make: Action(make, weight, topic, always)


class Actions(Generic[Ledger]):
    """A component's commands, as one `@action` method for each kind.

    A method says when its command is possible and on which subjects, given the history in
    `self.ledger`. The ranges of the values come from `self.bounds`.
    """

    kinds: ClassVar[dict[str, Action]] = {}
    # What the bounds' `at_once` counts.
    counted: ClassVar[str] = "callers"

    def __init_subclass__(cls) -> None:
        own = {name: one for name, one in vars(cls).items() if isinstance(one, Action)}
        cls.kinds = cls.kinds | own

    def __init__(
        self, draw: Draw, ledger: Ledger, bounds: Bounds, features: frozenset[str] | None = None
    ) -> None:
        self.draw, self.ledger, self.bounds = draw, ledger, bounds
        self._features = features

    def has(self, feature: str) -> bool:
        return not feature or self._features is None or feature in self._features

    def has_room(self, present: int) -> bool:
        return self.bounds.at_once is None or present < self.bounds.at_once

    def fill(self, kind: type[Message], name: str = "", /, **patterns: Any) -> Message:
        """A message with fields from these patterns, unless the bounds have their own for them.

        A field that needs a feature which the target lacks keeps its default. Give a `name` to
        tell two messages of one class in one command apart.
        """
        self.draw.assume(self.has(getattr(kind, "feature", "")))
        name = name or kind.__name__
        if likes := [like for like in self.bounds.values if like.kind is kind]:
            patterns |= self.draw.choice(f"{name}?", likes).fields
        if self._features is not None:
            needs = fields.features_of(cast(Any, kind))
            patterns = {key: one for key, one in patterns.items() if self.has(needs.get(key, ""))}
        message: Message = drawn(self.draw, name, Like(kind, **patterns))
        return message

    def subset(self, name: str, items: Iterable[Item]) -> frozenset[Item]:
        """Give the items in a fixed order."""
        choice = self.draw.choice
        return frozenset(one for at, one in enumerate(items) if choice(f"{name} {at}", (0, 1)))

    @classmethod
    def kinds_in(cls, bounds: Bounds) -> dict[str, Action]:
        topics = bounds.topics
        return {
            name: kind
            for name, kind in cls.kinds.items()
            if topics is None or not kind.topic or kind.topic in topics
        }

    @classmethod
    def within(cls, bounds: Bounds) -> Callable[[Draw, Any, Any], Any]:
        """The `commands` of a proof: it draws any command, given a state and a ledger."""
        kinds = list(cls.kinds_in(bounds).values())
        return lambda draw, state, ledger: draw.choice("kind", kinds).make(
            cls(draw, ledger, bounds)
        )

    @classmethod
    def every(cls, ledger: Any, bounds: Bounds) -> Iterator[Any]:
        """Each command that may follow this history."""
        draw = _Exhaustive()
        actions = cls(draw, ledger, bounds)
        for kind in cls.kinds_in(bounds).values():
            yield from draw.outcomes(kind.make, actions)

    @classmethod
    def describe(cls, bounds: Bounds) -> str:
        parts = [f"From {spelled(bounds.config)}"]
        parts.append(
            "any run of " + listing(name.replace("_", " ") for name in cls.kinds_in(bounds))
        )
        if bounds.values:
            parts.append(f"with {listing(map(str, bounds.values))}")
        if bounds.at_once is not None:
            parts.append(f"{cls.counted}: at most {bounds.at_once}")
        return "; ".join(parts) + "."


class _Exhaustive:
    """Makes every combination of decisions in turn."""

    def outcomes(self, make: Callable[[Any], Item], argument: Any) -> Iterator[Item]:
        self._picks = Picks()
        while True:
            try:
                outcome = make(argument)
            except Abandoned:
                pass
            else:
                yield outcome
            if not self._picks.advance():
                return

    def integer(self, name: str, low: int | None = 0, high: int | None = None) -> int:
        if low is None or high is None:
            raise ValueError(f"{name} needs both ends to be searched exhaustively")
        return self.choice(name, range(low, high + 1))

    def choice(self, name: str, options: Iterable[Item]) -> Item:
        options = options if isinstance(options, range | list | tuple) else list(options)
        self.assume(bool(options))
        return self._picks.among(options)

    def assume(self, condition: bool) -> None:
        if not condition:
            raise Abandoned


class BoundedScope(Scope):
    """A scope that is given as a few worlds, each of them `Bounds` on the component's actions."""

    actions: ClassVar[type[Actions[Any]]]
    # What `admits` leaves out, in a sentence.
    restrictions: ClassVar[str] = ""

    @abstractmethod
    def worlds(self) -> Sequence[Bounds]:
        """If there are several, they share no config, and the ledger has a field `config`."""

    def admits(self, state: Any, ledger: Any, command: Any) -> bool:
        """False for a command that is left out so that the search ends."""
        return True

    def describe(self) -> str:
        return " ".join([*map(self.actions.describe, self.worlds()), self.restrictions]).strip()

    def configs(self) -> Iterable[Any]:
        return _bounds_by_config(self)

    def commands(self, state: Any, ledger: Any) -> Iterable[Any]:
        by_config = _bounds_by_config(self)
        bounds = by_config.get(getattr(ledger, "config", None)) or next(iter(by_config.values()))
        commands = dict.fromkeys(self.actions.every(ledger, bounds))
        return [command for command in commands if self.admits(state, ledger, command)]


@lru_cache(maxsize=8)
def _bounds_by_config(scope: BoundedScope) -> dict[Any, Bounds]:
    draw = _Exhaustive()
    return {
        config: bounds
        for bounds in scope.worlds()
        for config in draw.outcomes(bounds.draw_config, draw)
    }
