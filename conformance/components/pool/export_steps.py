"""The steps of a pool's trace, as lines of an exported test."""

from collections.abc import Iterator

from schedref.conformance.components.pool.export_calls import Calls
from schedref.conformance.exporting import source
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.source import call, literal
from schedref.conformance.harness.pool_world import WAIT_MS_MAX
from schedref.invariants.pool.laws import PoolEvent
from schedref.invariants.pool.ledger import ASKING, HOLDING
from schedref.model.pool import messages as say

WAIT_SECONDS_MAX = WAIT_MS_MAX // 1000
TURN = "self.turn()"
CLOSE = "closing = self.loop.create_task(self.close())"


def _seconds(milliseconds: int) -> float:
    return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000


class Steps:
    def __init__(self, failure: Failure, calls: Calls, *, has_clock: bool) -> None:
        self._failure, self._calls, self._has_clock = failure, calls, has_clock
        self._config: say.Config = failure.trace.config
        self._has_server = "connections" in (failure.trace.features or ())
        self._calm = "self.calm()" if has_clock else TURN
        self._is_within_turn = self._is_slow = False
        # The callers that have not been sent out of their blocks.
        self._may_hold: set[str] = set()

    def _steps(self) -> Iterator[str]:
        yield from self._opening()
        for event in self._failure.events:
            yield from () if event.before.is_closed else self._step(event)

    def _opening(self) -> Iterator[str]:
        calls, config = self._calls, self._config
        if calls.reads_timeout:
            yield f"self.subject.timeout = {config.timeout_ms and _seconds(config.timeout_ms)}"
        if config.clock_creeps:
            yield "self.creep = 1e-6  # No two readings of the clock are equal."
        if self._has_clock:
            yield f"self.limit = {config.limit}"
        if self._has_server or (self._has_clock and calls.is_async("create")):
            yield f"creating = self.loop.create_task(self.create({config.limit}))"
            yield from (f"self.wait({WAIT_SECONDS_MAX}, creating.done)", "creating.result()")
            return
        yield f"self.loop.run_until_complete(self.create({config.limit}))"
        if getattr(self._failure.events[0].command, "then", None):
            yield TURN

    def _ends_in(self, command: type) -> bool:
        return isinstance(self._failure.last.command, command)

    def _step(self, event: PoolEvent) -> Iterator[str]:
        was_resized = any(isinstance(one.command, say.Resize) for one in self._failure.events)
        if was_resized and event is self._failure.last and self._failure.law == "within-limit":
            yield "self.counts = [0]  # Only the present limit counts."
        if isinstance(event.command, say.Move):
            if self._config.is_slow and not self._is_slow:
                self._is_slow = True
                yield "self.server.is_slow = True"
            move, turns = list(self._move(event)), list(self._turns(event))
            if move and move[-1].startswith("self.ask(") and event.command.then:
                move[-1] = f"{move[-1][:-1]}, turns=0)"
            yield from (*move, *turns)
        else:
            self._is_within_turn = False
            yield from self._speed_up()
            yield from self._calm_stretch(event)

    def _speed_up(self) -> Iterator[str]:
        if self._is_slow:
            self._is_slow = False
            yield "self.server.speed_up()"

    def _move(self, event: PoolEvent) -> Iterator[str]:
        callers = event.before.callers
        match event.command:
            case say.Ask(caller, after_ms):
                if after_ms:
                    yield f"self.now += {_seconds(after_ms)}"
                if caller not in callers and not event.before.is_closing:
                    self._may_hold.add(caller)
                    yield call("self.ask", caller)
            case say.Cancel(caller, repeats=repeats) if caller in callers:
                cancel = f"self.tasks[{literal(caller)}].cancel()"
                cancel = call("self.keep_cancelling", caller) if repeats else cancel
                if callers[caller].stage == HOLDING:
                    self._may_hold.discard(caller)
                is_judged = self._failure.law == "cancellation-ends"
                is_first = not callers[caller].is_cancelled
                yield (
                    f"{self._was_running(caller)} = {cancel}" if is_judged and is_first else cancel
                )
            case say.Release(caller) as release if caller in event.before.at(HOLDING):
                self._may_hold.discard(caller)
                if release.is_broken or release.raises:
                    yield call(
                        f"self.{'broken' if release.is_broken else 'raising'}.append", caller
                    )
                yield f"self.told[{literal(caller)}].set()  # It leaves its block."
            case say.Expire(caller) if (
                caller in event.before.at(ASKING) and self._config.timeout_ms
            ):
                deadline = f"self.asked_at[{literal(caller)}] + {_seconds(self._config.timeout_ms)}"
                yield f"self.now = max(self.now, {deadline} + 1e-4)  # Its time runs out."
            case say.Answer(fails, position) if self._has_server:
                yield f"self.server.answer({position}, accepts={not fails})"
            case say.Drop(caller):
                yield call("self.drop", *filter(None, [caller]))
            case say.Shutdown() if not event.before.is_closing:
                yield CLOSE
            case say.Resize(limit) if not event.before.is_closing:
                yield f"self.loop.create_task(self.resize({limit}))"
                if self._has_clock:
                    yield f"self.limit = {limit}"

    def _was_running(self, caller: str) -> str:
        callers = list(
            dict.fromkeys(name for e in self._failure.events for name in e.before.callers)
        )
        return f"was_running_{callers.index(caller) + 1}"

    def _turns(self, event: PoolEvent) -> Iterator[str]:
        pause, turns = (
            getattr(event.command, "then", None),
            event.reply.turns if event.reply else (),
        )
        if pause is None:
            self._is_within_turn = False
            yield TURN
            return
        whole = pause.turns
        if self._is_within_turn and whole and turns:
            whole -= 1
            yield f"self.callbacks({turns[0]})"
        if whole:
            yield f"self.turn({whole})"
        if pause.callbacks:
            yield f"self.callbacks({turns[-1] if turns else pause.callbacks})"
        if pause.turns or pause.callbacks:
            self._is_within_turn = bool(pause.callbacks)

    def _calm_stretch(self, event: PoolEvent) -> Iterator[str]:
        match event.command:
            case say.Calm(wait_ms):
                yield self._calm
                yield from self._wait(wait_ms)
            case say.Refill(wait_ms) if not event.before.is_closing:
                yield from self._refill(event, wait_ms)
            case say.Drain() | say.Refill():
                yield from self._drain()
            case say.Close():
                yield "self.send_all_away()"
                yield from () if event.before.is_closing else (CLOSE, TURN)

    def _refill(self, event: PoolEvent, wait_ms: int) -> Iterator[str]:
        law = self._failure.law if event is self._failure.last else ""
        yield from self._drain()
        if event.before.has_bad_server:
            yield f"self.wait({WAIT_SECONDS_MAX})  # It may turn callers away after a failure."
        asks = ['self.ask(f"newcomer {number}")', *["self.calm()"] * self._has_clock]
        yield source.block(f"for number in range({event.after.limit + 1}):", *asks)
        if law != "no-lost-slot":
            yield from self._wait(wait_ms)
        if law not in ("no-lost-slot", "within-limit"):
            yield "self.send_all_away()"
            yield from self._wait(wait_ms)

    def _wait(self, wait_ms: int) -> Iterator[str]:
        if wait_ms and self._has_clock:
            yield from (f"self.wait({_seconds(wait_ms)})", self._calm)

    def _drain(self) -> Iterator[str]:
        if self._has_clock:
            yield "self.drain()"
        else:
            release = "self.told[next(iter(self.holding))].set()"
            yield TURN
            if self._may_hold:
                yield source.block("while self.holding:", release, TURN)
