"""The shapes for which the queue is proved: which configs and commands each one covers."""

import math
from functools import cached_property
from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.queue.actions import QueueActions
from schedref.invariants.queue.ledger import QueueLedger
from schedref.model.immutable import frozen
from schedref.model.queue import messages as say
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Command, Config
from schedref.model.queue.terms import SCORE_SCALE

# The worker that a request is pinned to, and those that it is allowed on.
Placement = tuple[int | None, frozenset[int] | None]
SHARED: Placement = None, None
LIMITS = ("request_limit", "raw_token_limit", "cached_token_limit")


@frozen(kw_only=True)
class Shape:
    """What is off here stays at its default in every config and command."""

    classes: str = "a"
    # That wait or run at once.
    requests: int = 2
    bare: bool = True
    workers: int = 1
    # Those that join and leave.
    passing_workers: tuple[int, ...] = ()
    crashes: bool = False
    policies: tuple[str, ...] = ("fcfs",)
    placements: tuple[Placement, ...] = (SHARED,)
    # With these as the only sizes of an arrival, a WSPT score divides by no unknown.
    sizes: tuple[int, ...] = ()
    # The model runs every lap of the ring, so a path's length follows cost over quantum.
    laps: int = 1
    serves: bool = True
    priorities: bool = False
    jumps: bool = False
    deadlines: bool = False
    cached: bool = False
    limits: tuple[str, ...] = ()
    busy_quarters: tuple[int | None, ...] = (None,)
    bulk_removals: bool = False
    views: bool = False
    bad_calls: bool = False
    void_commands: bool = False

    @property
    def pinned(self) -> list[int]:
        return [worker for worker, _ in self.placements if worker]

    @property
    def score_unit(self) -> int:
        """Every score is a multiple of it."""
        return SCORE_SCALE // math.lcm(*self.sizes) if self.sizes else 1

    @cached_property
    def bounds(self) -> Bounds:
        classes = tuple(map(self._class, self.classes))
        config = Like(
            Config, classes=classes, workers=self.workers, batch_tokens=Span(1), bare=self.bare
        )
        passing = OneOf(*self.passing_workers)
        values = (
            *map(self._submit, self.placements),
            Like(say.Advance, seconds=Span()),
            Like(say.RecheckWorker, worker=OneOf(*self.pinned)),
            Like(say.Join, worker=passing, batch_tokens=Span(1)),
            Like(say.Leave, worker=passing),
            Like(say.Crash, worker=passing),
        )
        topics = {
            "cancels": True,
            "service": self.serves,
            "time": self.deadlines,
            "lanes": self.pinned,
            "workers": self.passing_workers,
            "crashes": self.crashes,
            "bulk removals": self.bulk_removals,
            "views": self.views,
            "bad input": self.bad_calls,
            "strays": self.void_commands,
        }
        return Bounds(config, values, tuple(filter(topics.get, topics)), self.requests)

    def _class(self, name: str) -> Like:
        settings: dict[str, Any] = dict.fromkeys(self.limits, OneOf(None, Span()))
        if not self.bare:
            settings |= {"busy_quarters": OneOf(*self.busy_quarters), "busy_tokens": Span()}
        return Like(
            say.PolicyClass, name=name, quantum=Span(1), policy=OneOf(*self.policies), **settings
        )

    def _submit(self, placement: Placement) -> Like:
        return Like(
            say.Submit,
            policy_class=OneOf(*self.classes),
            tokens=OneOf(*self.sizes) if self.sizes else Span(1),
            cached_tokens=Span() if self.cached else 0,
            pinned=placement[0],
            allowed=placement[1],
            strict_priority=Span() if self.priorities else 0,
            jump_s=Span(None) if self.jumps else 0,
            timeout_s=OneOf(None, Span()) if self.deadlines else None,
        )

    def assumptions(self) -> tuple[str, ...]:
        quanta = "its quantum" if self.laps == 1 else f"{self.laps} quanta"
        return (f"a request costs at most {quanta}",) if self.serves else ()

    def config(self, path: Path) -> Config:
        config: Config = self.bounds.draw_config(path)
        return config

    def command(self, path: Path, state: State, ledger: QueueLedger) -> Command:
        command: Command = QueueActions.within(self.bounds)(path, state, ledger)
        if self.serves and isinstance(command, say.Submit):
            own = state.config.named(command.policy_class)
            path.assume(own is None or command.tokens <= self.laps * own.quantum)
        return command
