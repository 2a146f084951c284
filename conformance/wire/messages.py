"""The messages of the wire protocol. An answer repeats the `id` of its question."""

from typing import Any

from attrs import frozen

from schedref.model.values import EMPTY, Map


@frozen
class Hello:
    """Opens the conversation, and names the components that the referee wants to judge."""

    id: int
    protocol: int
    components: tuple[str, ...]


@frozen
class Reset:
    """Forget everything, and start a case of this component with this config."""

    id: int
    component: str
    config: Any


@frozen
class Step:
    """Apply one command."""

    id: int
    command: Any


@frozen
class Welcome:
    """Answers hello with the features of each component on offer, and why others are not.

    A program in Python may give that language's version, for reports.
    """

    id: int
    protocol: int
    components: Map[str, frozenset[str]]
    name: str = ""
    unavailable: Map[str, str] = EMPTY
    python: str = ""


@frozen
class Ready:
    """Answers reset."""

    id: int


@frozen
class Reply:
    """Answers step."""

    id: int
    reply: Any


@frozen
class Crash:
    """The implementation failed during a step. This is a finding."""

    id: int
    message: str


@frozen
class Error:
    """The adapter cannot go on. Nothing is held against the implementation."""

    id: int
    message: str


Question = Hello | Reset | Step
Answer = Welcome | Ready | Reply | Crash | Error
