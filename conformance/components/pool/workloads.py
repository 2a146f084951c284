"""Seeded cases for a pool: more callers, higher limits and longer races than the sweep has."""

from collections.abc import Iterable

from schedref.conformance.case import Choices, Generator
from schedref.invariants.pool.ledger import ASKING, DISCARDING, RELEASING, PoolLedger
from schedref.invariants.pool.moves import NAMES, TIMEOUT_MS, arrival, closing, moves
from schedref.model.immutable import evolve
from schedref.model.pool.messages import Answer, Calm, Cancel, Command, Config, Move, Pause, Release

LIMIT_MAX = 3
# A pool may wait twice as long after each failure, and calm lasts only so long.
FAILURES_MAX = 3
WEIGHTS = {
    "Ask": 8,
    "Release": 5,
    "Cancel": 5,
    "Answer": 8,
    "Expire": 3,
    "Resize": 2,
    "discard": 2,
    "raise": 2,
    "failure": 3,
    "Calm": 1,
}
# A clock that creeps matters to a pool that counts down a timeout.
TIMINGS = (*["no timeout"] * 13, *["exact"] * 4, *["creeping"] * 3)
ALWAYS = ("Ask", "Release", "Answer", "Expire", "Calm")


def _kind(move: Command) -> str:
    if isinstance(move, Release) and (move.is_broken or move.raises):
        return "discard" if move.is_broken else "raise"
    return "failure" if isinstance(move, Answer) and move.fails else type(move).__name__


class PoolGenerator(Generator[PoolLedger]):
    steps_max = 16

    def __init__(self, choose: Choices, features: frozenset[str]) -> None:
        super().__init__(choose, features)
        self._failures = self._arrivals = 0

    def config(self) -> Config:
        choose, features = self.choose, self.features
        limit = choose.pick((1, 1, 2, 2, LIMIT_MAX)) if "many" in features else 1
        timing = choose.pick(TIMINGS) if "timeout" in features else "no timeout"
        return Config(
            limit=limit,
            timeout_ms=None if timing == "no timeout" else TIMEOUT_MS,
            is_slow="connections" in features and choose.chance(40),
            clock_creeps="creeping-clock" in features and timing == "creeping",
        )

    def command(self) -> Command:
        # Most bugs need a cancellation that meets a caller in the middle of the pool's code.
        inside = self.ledger.at(ASKING, RELEASING, DISCARDING)
        is_cancelling = self.choose.enabled("Cancel", 85)
        if inside and is_cancelling and not self.ledger.is_idle and self.choose.chance(35):
            return Cancel(self.choose.pick(inside), self._pause())
        options: list[Move | Calm] = [Calm(), *moves(self.ledger, LIMIT_MAX)]
        unused = [name for name in NAMES if name not in self.ledger.callers]
        if unused and len(self.ledger.callers) < self.ledger.limit + 4:
            # A name comes round again only after all the others.
            fresh = [name for name in unused if NAMES.index(name) >= self._arrivals]
            options.append(arrival(self.ledger, (fresh or unused)[0]))
        kinds = [_kind(option) for option in options]
        weights = {kind: WEIGHTS[kind] for kind in kinds}
        if self._failures >= FAILURES_MAX:
            weights.pop("failure", None)
        kind = self.choose.swarm(weights, ALWAYS)
        self._failures += kind == "failure"
        self._arrivals += kind == "Ask"
        move = self.choose.pick([option for option in options if _kind(option) == kind])
        return move if isinstance(move, Calm) else evolve(move, then=self._pause())

    def command_after(self, last: Command, reply: object) -> Command:
        """Failures are counted, so none is just repeated."""
        is_failure = _kind(last) == "failure"
        command: Command = self.command() if is_failure else super().command_after(last, reply)
        return command

    def _pause(self) -> Pause | None:
        choose = self.choose
        if not choose.enabled("races", 90) or choose.chance(25 if choose.enabled("rush") else 60):
            return None
        turns = choose.integer(0, choose.pick((1, 2, 4, 12)))
        return Pause(turns, choose.integer(1, 2) if choose.chance(20) else 0)

    def calm(self) -> Iterable[Command]:
        return closing(self.features)
