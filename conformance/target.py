"""Whatever is judged."""

import math
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from enum import Enum, auto
from functools import cached_property
from typing import Any

from schedref.model.machine import Machine

TIMEOUT_SECONDS = 10.0
SHORT_TIMEOUT_SECONDS = 0.5


class Hangs(Enum):
    """What is known of a target's hangs. Each costs a wait, so after one the waits are brief."""

    NONE = auto()
    SUSPECTED = auto()
    CONFIRMED = auto()


class TimeoutPolicy:
    """How long a target is waited for. A stage shares it with the target that it drives."""

    def __init__(self) -> None:
        self.hangs = Hangs.NONE
        # On the monotonic clock. From then on, no step begins.
        self.deadline = math.inf

    @property
    def is_expired(self) -> bool:
        return time.monotonic() >= self.deadline

    @property
    def has_hung(self) -> bool:
        return self.hangs is not Hangs.NONE

    def saw_hang(self) -> None:
        if self.hangs is Hangs.NONE:
            self.hangs = Hangs.SUSPECTED

    def retried(self, *, has_hung: bool) -> None:
        """After a full wait. If it was only slow, brief waits would make hangs of nothing."""
        if self.hangs is not Hangs.CONFIRMED:
            self.hangs = Hangs.CONFIRMED if has_hung else Hangs.NONE

    @contextmanager
    def meanwhile(
        self, hangs: Hangs | None = None, deadline: float | None = None
    ) -> Iterator[None]:
        before = self.hangs, self.deadline
        self.hangs = hangs or self.hangs
        self.deadline = self.deadline if deadline is None else deadline
        try:
            yield
        finally:
            self.hangs, self.deadline = before


class Target(ABC):
    """An implementation of one component, in that component's own types."""

    name = ""
    features: frozenset[str] = frozenset()
    # How long one step may take before it counts as a hang.
    timeout_seconds = TIMEOUT_SECONDS
    # For a stage, the target that it drives.
    staged: "Target | None" = None
    # The version of the Python that runs it, if that is known.
    python = ""
    # A quick machine that may behave like this slow target. It only proposes smaller cases.
    surrogate: Callable[[], Machine[Any, Any, Any, Any]] | None = None

    @abstractmethod
    def reset(self, config: Any) -> None: ...

    @abstractmethod
    def step(self, command: Any) -> Any: ...

    def replies(self, config: Any, commands: Sequence[Any]) -> list[Any]:
        """To a whole case, which a target may be able to take at once."""
        self.reset(config)
        return [self.step(command) for command in commands]

    def close(self) -> None:  # noqa: B027 - most targets hold nothing
        """Releases processes, loops and files."""

    def renew(self) -> None:
        """Forgets even what a reset may leave behind, such as a process and its globals."""
        if self.staged:
            self.staged.renew()

    def read_log(self) -> str:
        """What it has logged or raised since the last reset."""
        return self.staged.read_log() if self.staged else ""

    def sources(self) -> dict[str, str]:
        """Where each package that it has loaded comes from, as far as it can tell."""
        return self.staged.sources() if self.staged else {}

    def recording(self) -> AbstractContextManager[Callable[[], Any] | None]:
        """If it can, it records which of its lines run, and gives a function that reads them."""
        return self.staged.recording() if self.staged else nullcontext()

    @cached_property
    def timeouts(self) -> TimeoutPolicy:
        return self.staged.timeouts if self.staged else TimeoutPolicy()

    @property
    def wait_seconds(self) -> float:
        if self.timeouts.has_hung:
            return min(self.timeout_seconds, SHORT_TIMEOUT_SECONDS)
        return self.timeout_seconds


class MachineTarget(Target):
    def __init__(
        self, machine: Callable[[], Machine[Any, Any, Any, Any]], features: frozenset[str]
    ) -> None:
        self._machine = machine()
        self.features = features

    def reset(self, config: Any) -> None:
        self._state = self._machine.start(config)

    def step(self, command: Any) -> Any:
        self._state, reply = self._machine.step(self._state, command)
        return reply


def is_refused(call: Callable[..., object], *arguments: object) -> bool:
    """Whether the call raises as the engine does for bad input."""
    try:
        call(*arguments)
    except (TypeError, ValueError):
        return True
    return False
