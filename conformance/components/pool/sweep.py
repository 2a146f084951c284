"""Every schedule within a bound that grows for as long as there is time.

A schedule starts with some callers that have asked one after another, with any number of their
connects answered. Then come its moves. Each falls between any two callbacks that the moves before
it have caused, or after the last. The target's own replies say how many there are.
"""

from collections.abc import Generator, Iterable, Iterator
from functools import lru_cache
from itertools import product
from typing import cast

from schedref.conformance.case import Case, ScheduleEnumerator
from schedref.invariants.bounds import Bounds, Like, Span
from schedref.invariants.pool.actions import NAMES, TIMEOUT_MS, PoolActions, closing, is_threaded
from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.text import count
from schedref.model.immutable import evolve
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Answer, Ask, Cancel, Command, Config, Move, Pause, Reply

CALLERS_MAX = 4
LIMIT_MAX = 2
MOVES_MAX = 6
# Most bugs of threads need no more (Musuvathi and Qadeer, "Iterative Context Bounding", 2007).
PREEMPTIONS_MAX = 2
# A missing lock shows between two threads, so the costly switch at each line goes no further.
AT_LINES = "with a switch at any line of the pool, "
LEVELS_AT_LINES = ((2, AT_LINES, 1), (2, AT_LINES, 2))

Seen = tuple[PoolLedger, Reply] | None
Cases = Generator[Case | list[Case], Seen, None]


def pauses(reply: Reply) -> Iterator[Pause]:
    """Every place at which the loop could have stopped short of being idle."""
    for turns, callbacks in enumerate(reply.turns):
        yield from (Pause(turns, done) for done in range(callbacks))


def _and(case: Case, *commands: Command) -> Case:
    return Case(case.config, (*case.commands, *commands))


def _rank(level: tuple[int, str, int]) -> tuple[int, bool, int]:
    """One move with a timeout or a slow server costs about as much as two without."""
    length, group, callers = level
    if group and length == 1:
        return 2, False, callers
    return length, group not in ("", AT_LINES), callers


def _bound(finished: tuple[int, int] | None) -> str:
    if finished is None:
        return "only some"
    length, callers = finished
    if callers == CALLERS_MAX or length == 1:
        return f"{count(length, 'move')} among {count(callers, 'caller')}"
    return f"{count(length - 1, 'move')} among {CALLERS_MAX} callers and {length} among {callers}"


@lru_cache(10_000)
def _every_move(ledger: PoolLedger, bounds: Bounds) -> list[Move]:
    return list(PoolActions.every(ledger, bounds))


class Schedules(ScheduleEnumerator):
    def __init__(self, features: frozenset[str]) -> None:
        self._features = features
        self._limit_max = LIMIT_MAX if "many" in features else 1
        timeouts = (None, TIMEOUT_MS) if "timeout" in features else (None,)
        speeds = (False, True) if "connections" in features else (False,)
        configs = [
            Config(limit, timeout_ms, is_slow)
            for is_slow, timeout_ms in product(speeds, timeouts)
            for limit in range(1, self._limit_max + 1)
        ]
        self._is_threaded = is_threaded(features)
        topics = ("resizing", "drops", "shutdown", *["threads"] * self._is_threaded)
        self._bounds = Bounds(None, (Like(say.Resize, limit=Span(1, self._limit_max)),), topics)
        extras = ["a timeout"] * (len(timeouts) - 1) + ["a slow server"] * (len(speeds) - 1)
        self._configs = {"": configs[: self._limit_max]}
        if extras:
            self._configs[f"with {' or '.join(extras)}, "] = configs[self._limit_max :]
        self._levels = [*product(range(1, MOVES_MAX + 1), self._configs, range(1, CALLERS_MAX + 1))]
        if self._is_threaded:
            self._configs[AT_LINES] = [evolve(x, switches_at_lines=True) for x in self._configs[""]]
            self._levels += LEVELS_AT_LINES
        # For each of those groups, the moves and the callers of the last level that was finished.
        self._finished: dict[str, tuple[int, int]] = {}

    def covered(self) -> str:
        if not self._finished:
            return ""
        limit = "1" if self._limit_max == 1 else f"1 to {self._limit_max}"
        bounds = (group + _bound(self._finished.get(group)) for group in self._configs)
        if self._is_threaded:
            most = min(max(self._finished.values())[0] - 1, PREEMPTIONS_MAX)
            limit += f" and up to {count(most, 'pre-emption')}" if most else " and no pre-emption"
        return f"at a limit of {limit}, every schedule of {'; '.join(bounds)}"

    def cases(self) -> Cases:
        for length, group, callers in sorted(self._levels, key=_rank):
            # What idle time does to a pool hardly hangs on a third move.
            self._closing = closing(self._features, refills_again=length <= 2)
            for config in self._configs[group]:
                ledger = PoolLedger.open(config, self._features)
                yield from self._from_each_start(Case(config, ()), ledger, length, callers)
            self._finished[group] = length, callers

    def _moves(self, ledger: PoolLedger) -> list[Move]:
        return _every_move(ledger, self._bounds)

    def _pauses(self, case: Case, reply: Reply) -> Iterable[Pause]:
        if not self._is_threaded:
            return pauses(reply)
        if sum(bool(getattr(each, "then", None)) for each in case.commands) == PREEMPTIONS_MAX:
            return ()
        return (Pause(points=passed) for passed in range(1, sum(reply.turns)))

    def _arrival(self, ledger: PoolLedger, asked: int) -> Move:
        return evolve(cast(Ask, self._moves(ledger)[0]), caller=NAMES[asked])

    def _from_each_start(self, case: Case, ledger: PoolLedger, left: int, callers: int) -> Cases:
        for asked in range(callers + 1):
            start, seen = case, ledger
            for answered in range(self._limit_max + 1):
                yield from self._extend(start, seen, left, callers - asked, is_first=True)
                if not seen.connecting or answered == self._limit_max:
                    break
                if (outcome := (yield (start := _and(start, Answer())))) is None:
                    break
                seen = outcome[0]
            if asked == callers:
                return
            if (outcome := (yield (case := _and(case, self._arrival(ledger, asked))))) is None:
                return
            ledger = outcome[0]

    def _extend(
        self, case: Case, ledger: PoolLedger, left: int, to_come: int, *, is_first: bool = False
    ) -> Cases:
        """Every way to add exactly `left` moves, of which `to_come` are arrivals."""
        if to_come > left:
            return
        options: list[Move] = (
            [each for each in self._moves(ledger) if not isinstance(each, Ask)]
            if to_come < left
            else []
        )
        if to_come and not ledger.is_closing:
            asked = sum(isinstance(command, Ask) for command in case.commands)
            options.append(self._arrival(ledger, asked))
        if left == 1:
            if is_first and "repeated-cancel" in self._features:
                options += [evolve(each, repeats=True) for each in options if type(each) is Cancel]
            yield [_and(case, move, *self._closing) for move in options]
            return
        for move in options:
            if (outcome := (yield _and(case, move))) is None:
                continue
            is_arrival = isinstance(move, Ask)
            # Unless connects are slow, a first arrival only leads to another start.
            if not (is_first and is_arrival and not case.config.is_slow):
                yield from self._extend(
                    _and(case, move), outcome[0], left - 1, to_come - is_arrival
                )
            for pause in self._pauses(case, outcome[1]):
                paused = _and(case, evolve(move, then=pause))
                if seen := (yield paused):
                    yield from self._extend(paused, seen[0], left - 1, to_come - is_arrival)
