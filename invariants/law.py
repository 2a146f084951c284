"""Laws: named promises, judged only from the history of commands and replies."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from enum import Enum, StrEnum
from functools import partial
from typing import Any, Generic, Protocol, Self, TypeVar

from attrs import field

from schedref.model.immutable import frozen
from schedref.model.values import EMPTY


class Ledger(Protocol):
    """What an observer knows from the history so far. All laws of a component share one.

    It is frozen and hashable, and forgets what no law needs, so that exhaustive search ends.
    It accepts any well-typed reply, however wrong, and never consults the model.
    """

    @classmethod
    def open(cls, config: Any, features: frozenset[str]) -> Self: ...

    def record(self, command: Any, reply: Any) -> Self: ...


LedgerType = TypeVar("LedgerType")
Command = TypeVar("Command")
Reply = TypeVar("Reply")

OURS = "Our own promise."


@frozen
class Event(Generic[LedgerType, Command, Reply]):
    """One step, as a law sees it."""

    before: LedgerType
    command: Command
    reply: Reply
    after: LedgerType


@frozen
class Breach:
    """How a law was broken, in words for the person who reads the trace.

    `kind` is a short fixed label that tells different ways of breaking one law apart. Each kind
    is searched for, shrunk and reported on its own. `subjects` has what the words are about, for
    programs, as in {"request": "q1", "replica": "a"}.
    """

    expected: str
    actual: str
    kind: str = ""
    subjects: Mapping[str, Any] = field(default=EMPTY, eq=False)


class Held(Enum):
    HELD = "held"


HELD = Held.HELD

# None means that the step did not put the law to the test.
Verdict = Breach | Held | None
Judge = Callable[[Event[Any, Any, Any]], Verdict]


def first_breach(verdicts: Iterable[Verdict]) -> Verdict:
    """The first breach, or else whether anything was put to the test."""
    found: Verdict = None
    for verdict in verdicts:
        if isinstance(verdict, Breach):
            return verdict
        found = found or verdict
    return found


class Level(StrEnum):
    MUST = "must"
    SHOULD = "should"


@frozen
class Law:
    name: str
    level: Level
    meaning: str
    ground: str
    judge: Judge
    needs: frozenset[str] = frozenset()


class LawBook:
    """Collects the laws of one file, as its `LAWS`. A component's `laws.py` holds or joins them.

    Unless they are given, a law's name is that of its function, with dashes, and its meaning is
    the function's docstring.
    """

    def __init__(self, component: str) -> None:
        self._component = component
        self._laws: list[Law] = []

    def must(
        self, name: str = "", meaning: str = "", *, ground: str = OURS, needs: Iterable[str] = ()
    ) -> Callable[[Judge], Judge]:
        """A maintainer would call a breach a bug."""
        return partial(self._add, name, Level.MUST, meaning, ground, frozenset(needs))

    def should(
        self, name: str = "", meaning: str = "", *, ground: str = OURS, needs: Iterable[str] = ()
    ) -> Callable[[Judge], Judge]:
        """A correct implementation may choose otherwise."""
        return partial(self._add, name, Level.SHOULD, meaning, ground, frozenset(needs))

    def _add(
        self,
        name: str,
        level: Level,
        meaning: str,
        ground: str,
        needs: frozenset[str],
        judge: Judge,
    ) -> Judge:
        name = name or judge.__name__.replace("_", "-")
        meaning = meaning or " ".join((judge.__doc__ or "").split())
        self._laws.append(Law(f"{self._component}.{name}", level, meaning, ground, judge, needs))
        return judge

    def __iter__(self) -> Iterator[Law]:
        return iter(self._laws)
