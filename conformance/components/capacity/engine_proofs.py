"""The proofs that `CapacityQueue` refines the model.

A waiter is a task that sleeps inside `acquire`, so its frames and timers are part of the state.
"""

from collections import OrderedDict
from functools import partial
from itertools import combinations, count, permutations, repeat
from typing import Any

from attrs import evolve, frozen

from schedref.conformance.components.capacity.engine import _leave
from schedref.engine import Token
from schedref.invariants.capacity.actions import CHANGES, CapacityActions
from schedref.invariants.capacity.proofs import Shape, induction
from schedref.invariants.proving.proof import NUMBERS_IN_TEXT, UNKNOWN_KEYS, Refinement, deep
from schedref.invariants.proving.symbolic import Path, every
from schedref.invariants.proving.unread import UNREAD, Unordered
from schedref.model.capacity.callers import State
from schedref.model.values import Map

MS_MAX = 10**12


@frozen
class _Correspondence:
    shape: Shape
    # Callers use `async with queue.hold()`, and not `acquire` and `release`.
    holds: bool

    def draw(self, path: Path, target: Any, state: State) -> None:
        target.reset(evolve(state.config, replicas=Map()))
        world = target._adapter
        world._uses_block, queue = repeat(self.holds), world._queue
        world.loop._now_us = 1000 * path.integer("now")
        for replica in path.choice("joined", permutations(sorted(state.queue.limits))):
            world._set_limit(replica, state.queue.limits[replica])
        for caller, token in _tokens(path, world, queue, state).items():
            world._holding[caller] = token.replica, self._release(queue, token)
        self._list_replicas(path, queue, state)
        queue.in_flight()
        self._line_up(path, world, queue, state)

    def _release(self, queue: Any, token: Token[str]) -> Any:
        if not self.holds:
            return partial(queue.release, token)
        block = queue.hold()
        block._was_entered, block._token = True, token
        return partial(_leave, block)

    def _list_replicas(self, path: Path, queue: Any, state: State) -> None:
        """A level stays when its replicas have moved on, until somebody finds it empty."""
        loads = range(0 if state.queue.waiters else self.shape.callers + 1)
        accounts = [one for one in queue._accounts.values() if len(one.serials) < one.limit]
        queue._levels = Unordered()
        listed = []
        for load in loads:
            level = [one for one in accounts if len(one.serials) == load]
            if level or path.flag(f"empty level {load}"):
                order = path.choice(f"level {load}", permutations(level))
                queue._levels[load] = OrderedDict.fromkeys(order)
                listed.append(load)
        queue._loads = path.heap("loads", listed)

    def _line_up(self, path: Path, world: Any, queue: Any, state: State) -> None:
        loop, now_us = world.loop, world.loop._now_us
        if state.config.ttl_ms and state.queue.waiters:
            # It was set for a token that may have been released since.
            first_ms = state.queue.tokens[0].left_ms if state.queue.tokens else state.config.ttl_ms
            queue._alarm = loop.call_later(path.integer("alarm", 1, first_ms) / 1000, queue._ring)
        for waiter in state.queue.waiters:
            is_timed = state.config.ttl_ms or waiter.left_ms
            waited_ms = (
                path.integer(f"waited {waiter.ticket}", 0, now_us // 1000) if is_timed else 0
            )
            loop._now_us = now_us - 1000 * waited_ms
            timeout_ms = waiter.left_ms and waiter.left_ms + waited_ms
            loop.call(world._acquire, {"caller": waiter.ticket, "timeout_ms": timeout_ms})
            loop.settle()
            if self.shape.has_races and path.flag(f"revoked {waiter.ticket}"):
                next(reversed(queue._waiters)).set_result(None)
                loop.settle()
        loop._now_us = now_us
        timers = path.choice("timers", permutations(_timers(loop)))
        loop._timers = sorted((one.due_us, next(loop._order), one) for one in timers)

    def observe(self, target: Any) -> Any:
        world = target._adapter
        queue = world._queue
        queue._levels = Unordered(dict.items(queue._levels))
        for _, release in world._holding.values() if self.holds else ():
            release.args[0]._timeout_s = UNREAD
        tasks = Map({caller: task.get_coro() for caller, task in world._waiting.items()})
        timers = [(one, one.due_us, one.callback, one.arguments) for one in _timers(world.loop)]
        return Map(world._holding), tasks, timers, queue, world.loop._now_us


def _tokens(path: Path, world: Any, queue: Any, state: State) -> dict[str, Token[str]]:
    """Books those that count, and gives each holder's."""
    serials = {caller: path.integer(f"serial {caller}") for caller in state.holding}
    following = path.integer("next serial")
    path.assume(every(one != other for one, other in combinations(serials.values(), 2)))
    path.assume(every(serial < following for serial in serials.values()))
    queue._serials = count(following)
    live = [serials[token.ticket] for token in state.queue.tokens]
    path.assume(every(early < late for early, late in combinations(live, 2)))
    left = [token.left_ms for token in state.queue.tokens if token.left_ms]
    path.assume(every(early <= late for early, late in combinations(left, 2)))
    for token, serial in zip(state.queue.tokens, live, strict=True):
        account = queue._accounts[token.replica]
        account.serials.add(serial)
        if token.left_ms:
            queue._expiries[serial] = world.loop.wall_time() + token.left_ms / 1000, account
    return {caller: Token(held.replica, serials[caller]) for caller, held in state.holding.items()}


def _timers(loop: Any) -> list[Any]:
    """In the order in which they were set, which breaks ties."""
    timers = sorted(loop._timers, key=lambda timer: timer[1])
    return [handle for _, _, handle in timers if not handle.cancelled()]


def _refinement(name: str, shape: Shape, laws: str, *, holds: bool = False) -> Refinement:
    model = evolve(induction(name, shape, laws), largest=MS_MAX)
    if shape.has_changes:
        # These leave out the commands that do nothing, which would be most of their paths.
        bounds = evolve(shape.bounds(), topics=(*CHANGES, *["races"] * shape.has_races))
        own = tuple(law for law in model.laws if law != "capacity.bad-input-refused")
        model = evolve(model, laws=own, commands=CapacityActions.within(bounds))
    methods = "`hold`" if holds else "`acquire` and `release`"
    calls = f"callers use {methods}, and `in_flight` is read after each command"
    return Refinement.of(model, _Correspondence(shape, holds), UNKNOWN_KEYS, NUMBERS_IN_TEXT, calls)


PROOFS = (
    _refinement("line", Shape(callers=3, has_timeouts=True), "timeouts-on-time"),
    _refinement("blocks", Shape(callers=2, has_timeouts=True), "timeouts-on-time", holds=True),
    _refinement(
        "expiry",
        Shape(callers=2, has_timeouts=True, has_ttl=True),
        "timeouts-on-time leaks-reclaimed late-release-harmless",
    ),
    _refinement(
        "changes",
        Shape(callers=2, replicas=2, has_changes=True),
        "limits-followed least-loaded late-release-harmless",
    ),
    _refinement("races", Shape(callers=2, has_races=True), ""),
    deep(
        _refinement(
            "races-with-changes",
            Shape(callers=2, has_changes=True, has_races=True),
            "limits-followed late-release-harmless",
        )
    ),
)
