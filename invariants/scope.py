"""The small world that exhaustive search covers, and the progress that is due in it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import Any, ClassVar

from attrs import frozen


@frozen
class Progress:
    """A law's "in the end" reading, for liveness search over the state graph.

    `waiting` lists what a ledger still waits for. The law is broken by a fair cycle of calm
    commands on which one of those waits in every state or, with `and_stays`, in any state.
    """

    law: str
    waiting: Callable[[Any], Collection[Hashable]]
    and_stays: bool = False
    # How a story says that one of those things is still waited for.
    phrase: str = "{} still waits"


class Scope(ABC):
    """A finite set of configs and commands.

    A subclass is a frozen attrs class whose integer fields are the sizes that a user may adjust.
    """

    progress: ClassVar[tuple[Progress, ...]] = ()
    # The assumptions of `fair_action` and `is_calm`, in words.
    fairness: ClassVar[str] = ""
    # The sizes for `--size deep`: a search of minutes.
    deep: ClassVar[Mapping[str, int]] = {}
    # For an engine that has no refinement: the sizes that `prove --target engine` searches with.
    instead_of_proofs: ClassVar[Mapping[str, int] | None] = None

    @abstractmethod
    def describe(self) -> str:
        """What is covered, in one sentence."""

    @abstractmethod
    def configs(self) -> Iterable[Any]: ...

    @abstractmethod
    def commands(self, state: Any, ledger: Any) -> Iterable[Any]:
        """The commands to try next. They must leave finitely many keys reachable."""

    def key(self, state: Any, ledger: Any) -> Hashable:
        """Two points with equal keys have the same future. Override it to factor out the clock."""
        return state, ledger

    def world(self, config: Any) -> Hashable:
        """Configs of different worlds share no key, so different workers can search them."""
        world: Hashable = config
        return world

    def fair_action(self, command: Any) -> Hashable | None:
        """The action that a command belongs to, if one that stays possible is taken in the end."""
        return None

    def is_calm(self, command: Any) -> bool:
        """False for a disturbance that is assumed to stop in the end."""
        return True
