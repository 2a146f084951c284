"""The protocol that every model follows, and that every checker relies on."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from enum import Enum
from typing import Final, Generic, TypeVar

Config = TypeVar("Config")
State = TypeVar("State")
Command = TypeVar("Command")
Reply = TypeVar("Reply")


class NoOpinion(Enum):
    """What `follow` gives in place of a reply where only the laws say what is right."""

    NO_OPINION = "no opinion"


NO_OPINION: Final = NoOpinion.NO_OPINION


class Machine(ABC, Generic[Config, State, Command, Reply]):
    """A pure state machine over frozen, hashable values.

    It is total: every well-typed command has an outcome in every state, because the shrinker
    and people who edit traces put commands in any order. Its rules are small methods, so that
    a fault can replace just one.
    """

    @abstractmethod
    def start(self, config: Config) -> State: ...

    @abstractmethod
    def step(self, state: State, command: Command) -> tuple[State, Reply]:
        """The model's own choice of outcome."""

    def outcomes(self, state: State, command: Command) -> Iterable[tuple[State, Reply]]:
        """Every right outcome. Override it where there are ties or random picks."""
        return (self.step(state, command),)

    def agrees(self, expected: Reply, observed: Reply) -> bool:
        """Override it where a target may leave part of a reply out, or word it differently."""
        return expected == observed

    def follow(
        self, state: State, command: Command, observed: Reply
    ) -> tuple[State, Reply | NoOpinion]:
        """The right outcome that a target chose or, if it chose none, the model's own.

        An override may give `NO_OPINION`. The step then does not count for `matches-reference`.
        """
        for after, reply in self.outcomes(state, command):
            if self.agrees(reply, observed):
                return after, reply
        return self.step(state, command)
