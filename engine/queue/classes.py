"""Policy classes, their counters, and the ways a request is turned away."""

import math
from typing import Literal, TypeVar

from attrs import field, frozen

from schedref.engine._inputs import non_negative, whole_number

Payload = TypeVar("Payload")
POLICIES = ("fcfs", "lcfs", "wspt")
NEVER = math.inf


@frozen
class PolicyClass:
    """A class of requests: its weight, its order, and its limits for each worker.

    Only a dispatcher reads `busy_tokens` and `busy_fraction`.
    """

    name: str
    quantum: int = 1
    policy: Literal["fcfs", "lcfs", "wspt"] = "fcfs"
    busy_tokens: int | None = field(default=None, kw_only=True)
    busy_fraction: float | None = field(default=None, kw_only=True)
    request_limit: int | None = field(default=None, kw_only=True)
    raw_token_limit: int | None = field(default=None, kw_only=True)
    cached_token_limit: int | None = field(default=None, kw_only=True)

    def __attrs_post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"name must be a string, not {self.name!r}")
        whole_number(self.quantum, "quantum", minimum=1)
        if self.policy not in POLICIES:
            raise ValueError(f"policy must be one of {', '.join(POLICIES)}, not {self.policy!r}")
        if self.busy_fraction is not None:
            non_negative(self.busy_fraction, "busy_fraction")
        for name in ("busy_tokens", "request_limit", "raw_token_limit", "cached_token_limit"):
            if getattr(self, name) is not None:
                whole_number(getattr(self, name), name)


@frozen
class ClassStats:
    """What waits in one class, and the credit that it has left."""

    requests: int
    tokens: int
    cached_tokens: int
    credit: int


class QueueFull(Exception):
    """The class is at a limit. `limit_kind` is `requests`, `raw_tokens` or `cached_tokens`."""

    def __init__(self, policy_class: str, limit_kind: str, current: int, limit: int) -> None:
        super().__init__(policy_class, limit_kind, current, limit)
        self.policy_class = policy_class
        self.limit_kind = limit_kind
        self.current = current
        self.limit = limit

    def __str__(self) -> str:
        return (
            f"class {self.policy_class} is full: {self.limit_kind} waiting {self.current}, "
            f"limit {self.limit}"
        )


class DeadlinePassed(TimeoutError):
    """The request's time ran out before it was served."""


class NoWorker(Exception):
    """No worker that the request may use exists."""
