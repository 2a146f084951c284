"""Writes traces as tests that run the library on asyncio's own event loop, turned by hand."""

import ast
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path

import jinja2

from schedref.conformance.components.pool.export_calls import Calls
from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.exporting.bundle import Bundle
from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.source import call, literal
from schedref.conformance.exporting.subject import subject_of
from schedref.conformance.formats import files
from schedref.conformance.harness.pool_world import PATIENCE_MS
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.pool.common import PoolEvent
from schedref.invariants.pool.ledger import ASKING, DISCARDING, HOLDING, RELEASING
from schedref.invariants.pool.slot_laws import GRACE_MS
from schedref.model.pool import messages as say

TEMPLATE = Path(__file__).with_suffix(".py.jinja")
PATIENCE_S = PATIENCE_MS // 1000
TURN = "self.turn()"
# What no grant may be. A test that reads `self.NAME` gets the callers of whom it was so.
WATCHES = {
    "sharing": "resource is not None and resource in self.holding.values()",
    "reused": "resource is not None and resource in self.spoilt",
    "reused_after_error": "resource is not None and resource in self.spoilt",
    "served": "True",
}
WATCHED_BY = {
    "never-shared": "sharing",
    "discarded-stays-out": "reused",
    "interrupted-stays-out": "reused_after_error",
}


def export(failures: Sequence[Failure], spec: TargetSpec) -> str:
    subject, bundle = subject_of(failures[0].component, spec), Bundle(aliases={"Pool": "object"})
    features = failures[0].trace.features or frozenset()
    has_server, has_clock = "connections" in features, any(map(_takes_time, failures))
    is_plain = not (has_server or has_clock or any(map(_needs_description, failures)))
    calls = Calls(subject, bundle, is_plain=is_plain)
    tests = "\n\n".join(
        one.function(*_Script(one, calls, has_clock=has_clock).lines(), fixtures="self")
        for one in failures
    )
    used = set(re.findall(r"self\.(\w+)", tests))
    watches = {name: condition for name, condition in WATCHES.items() if name in used}
    used.update(re.findall(r"self\.(\w+)", " ".join(watches.values())))
    helpers = jinja2.Template(
        files.read_text(TEMPLATE), undefined=jinja2.StrictUndefined, trim_blocks=True
    ).render(
        calls=calls,
        server=has_server and bundle.add("schedref.pools._server", "Server"),
        has_clock=has_clock,
        has_patches=has_clock or calls.patches,
        calm="self.calm()" if has_clock else TURN,
        patience_s=PATIENCE_S,
        watches=watches,
        lists=[
            name for name in (*watches, "counts", "spoilt", "broken", "raising") if name in used
        ],
    )
    text = source.without_unused_methods(f"{helpers}\n\n{textwrap.indent(tests, source.INDENT)}")
    names = {part.id for part in ast.walk(ast.parse(text)) if isinstance(part, ast.Name)}
    for module in names & {"asyncio", "gc", "inspect", "pytest", "sys", "time"}:
        bundle.add_import(module)
    return bundle.file(calls.importing, text)


def _takes_time(failure: Failure) -> bool:
    """Without a clock a test is shorter, and calm is only so many turns of the loop."""
    events = failure.events
    return bool(
        failure.trace.config.timeout_ms
        or failure.trace.config.clock_creeps
        or "connections" in (failure.trace.features or ())
        or any(getattr(event.command, "after_ms", 0) for event in events)
        or any(each.at_ms for event in events if event.reply for each in event.reply.events)
    )


def _needs_description(failure: Failure) -> bool:
    return failure.law in ("true-free-count", "fails-for-a-reason", *WATCHED_BY) or any(
        isinstance(command, say.Resize | say.Close) or getattr(command, "is_broken", False)
        for command in failure.trace.case.commands
    )


def _seconds(milliseconds: int) -> float:
    return milliseconds / 1000 if milliseconds % 1000 else milliseconds // 1000


class _Script:
    """The body of one test."""

    def __init__(self, failure: Failure, calls: Calls, *, has_clock: bool) -> None:
        self._failure, self._calls, self._has_clock = failure, calls, has_clock
        self._config: say.Config = failure.trace.config
        self._has_server = "connections" in (failure.trace.features or ())
        self._calm = "self.calm()" if has_clock else TURN
        self._is_within_turn = self._is_slow = False

    def lines(self) -> Iterator[str]:
        events = [event for event in self._failure.events if not event.before.is_closed]
        steps = (line for event in events for line in self._step(event))
        previous = ""
        for line in (*self._opening(), *steps, *self._checks()):
            if line != TURN or not re.fullmatch(r"self\.(turn\(\)|ask\([^,]*\))", previous):
                yield (previous := line)

    def _opening(self) -> Iterator[str]:
        calls, config = self._calls, self._config
        if calls.reads_timeout:
            yield f"self.subject.timeout = {config.timeout_ms and _seconds(config.timeout_ms)}"
        if config.clock_creeps:
            yield "self.creep = 1e-6  # No two readings of the clock are equal."
        if self._has_clock:
            yield f"self.limit = {config.limit}"
        if self._has_server or calls.is_async("create"):
            yield f"self.pool = self.result(self.subject.create, {config.limit})"
        else:
            yield f"self.pool = {calls.call('create', str(config.limit))}"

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
                if caller not in callers:
                    yield call("self.ask", caller)
            case say.Cancel(caller) if caller in callers:
                cancel = f"self.tasks[{literal(caller)}].cancel()"
                is_judged = self._failure.law == "cancellation-ends"
                is_first = not callers[caller].is_cancelled
                yield (
                    f"{self._was_running(caller)} = {cancel}" if is_judged and is_first else cancel
                )
            case say.Release(caller) as release if caller in event.before.at(HOLDING):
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
            case say.Resize(limit):
                yield f"asyncio.create_task(self.called(self.subject.resize, self.pool, {limit}))"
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
            case say.Calm():
                yield self._calm
            case say.Drain():
                yield from self._drain()
            case say.Refill():
                yield from self._drain()
                if event.before.has_bad_server:
                    yield f"self.wait({PATIENCE_S})  # It may turn callers away after a failure."
                asks = ['self.ask(f"newcomer {number}")', *["self.calm()"] * self._has_clock]
                yield source.block(f"for number in range({event.after.limit + 1}):", *asks)
                if event is not self._failure.last or self._failure.law == "no-lost-connection":
                    yield "self.send_all_away()"
            case say.Close():
                yield "self.send_all_away()"
                yield "closing = asyncio.create_task(self.called(self.subject.close, self.pool))"
                yield TURN

    def _drain(self) -> Iterator[str]:
        if self._has_clock:
            yield "self.drain()"
        else:
            release = "self.told[next(iter(self.holding))].set()"
            yield from (TURN, source.block("while self.holding:", release, TURN))

    def _eventually(self, condition: str, seconds: float = PATIENCE_S) -> Iterator[str]:
        yield f"self.wait({seconds}, lambda: {condition})" if self._has_clock else TURN
        yield f"assert {condition}"

    def _checks(self) -> Iterator[str]:
        """What the law asks at the last step, in terms that hold for any lawful pool."""
        law, last, after = self._failure.law, self._failure.last, self._failure.last.after
        match law:
            case "no-lost-slot" | "within-limit" if self._ends_in(say.Refill):
                yield f"assert len(self.holding) == {after.limit}"
            case "within-limit":
                yield f"assert max(self.counts) <= {last.before.told(last.command).ceiling}"
            case _ if law in WATCHED_BY:
                yield f"assert not self.{WATCHED_BY[law]}"
            case "cancellation-ends" | "release-returns" | "timeout-ends" | "fails-for-a-reason":
                yield from self._speed_up()
                yield from self._check_endings()
            case "no-idle-wait":
                yield from self._check_nobody_waits()
            case "first-come":
                for name, seen in after.callers.items():
                    if seen.passed_by:
                        is_served = f"{literal(name)} in self.served"
                        yield f"assert {is_served} or {literal(seen.passed_by)} not in self.served"
            case "true-free-count":
                free = "self.subject.free(self.pool)"
                yield f"assert max(0, {free}) == max(0, {after.limit} - len(self.holding))"
            case "no-lost-connection" if self._ends_in(say.Close):
                yield from self._eventually("not self.server.open")
            case "no-lost-connection":
                yield "self.tasks.clear()  # An error keeps its frames, and what they refer to."
                yield "gc.collect()"
                yield 'kept = [it for it in gc.get_objects() if type(it).__name__ == "Connection"]'
                yield 'ours = [it for it in kept if getattr(it, "_server", None) is self.server]'
                yield "assert self.server.open <= {it.number for it in ours}"
            case "no-task-left":
                yield from self._eventually("asyncio.all_tasks() <= {*self.tasks.values()}")
            case "responds" if self._ends_in(say.Close):
                yield "assert not closing.exception()"
            case _:
                raise InputError(
                    f"a trace of pool that breaks {law or 'no law'} cannot be exported"
                )

    def _check_nobody_waits(self) -> Iterator[str]:
        last = self._failure.last
        yield "running = [task for task in self.tasks.values() if not task.done()]"
        yield f"assert len(self.holding) >= min({last.after.limit}, len(running))"
        for each in last.reply.events:
            if each.what in (say.What.TIMED_OUT, say.What.FAILED) and each.at_ms >= GRACE_MS:
                yield f"assert isinstance({call('self.outcome', each.caller)}, str)"

    def _check_endings(self) -> Iterator[str]:
        law, event = self._failure.law, self._failure.last
        told, after = event.before.told(event.command), event.after
        for caller, seen in told.callers.items():
            task, now = f"self.tasks[{literal(caller)}]", after.callers.get(caller)
            outcome = call("self.outcome", caller)
            if law == "cancellation-ends" and seen.is_cancelled:
                yield from self._eventually(f"{task}.done()")
                has_raised = f"{task}.cancelled() or {task}.exception()"
                yield f"assert not {self._was_running(caller)} or {has_raised}"
            elif law == "release-returns" and now and now.stage in (RELEASING, DISCARDING):
                yield from self._eventually(f"{task}.done()")
            elif law == "timeout-ends" and seen.stage == ASKING and told.is_overdue(seen):
                yield from self._eventually(f"{literal(caller)} not in self.waiting()")
            elif law == "fails-for-a-reason" and now is None:
                excuses = ["full_error", *["timeout_error"] * told.is_overdue(seen)]
                errors = [f"self.subject.{each}" for each in excuses if self._calls.defines(each)]
                yield f"assert isinstance({outcome}, ({', '.join(['str', *errors])},))"
                if not seen.is_cancelled:
                    yield f'assert {outcome} != "cancelled"'
