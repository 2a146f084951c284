"""What each law of a pool asks at the last step, in terms that hold for any lawful pool."""

import re
from collections.abc import Iterator

from schedref.conformance.components.pool.export_steps import TURN, WAIT_SECONDS_MAX, Steps
from schedref.conformance.errors import InputError
from schedref.conformance.exporting.source import call, literal
from schedref.invariants.pool.laws import GRACE_MS
from schedref.invariants.pool.ledger import ASKING, DISCARDING, RELEASING
from schedref.model.pool import messages as say

# What no grant may be. A test that reads `self.NAME` gets the callers of whom it was so.
WATCHES = {
    "sharing": "resource is not None and resource in self.holding.values()",
    "got_discarded": "resource is not None and resource in self.discarded",
    "got_interrupted": "resource is not None and resource in self.interrupted",
    "got_dropped": "resource is not None and resource.is_dropped",
    "got_closed": "resource is not None and resource.is_closed and not resource.is_dropped",
    "served": "True",
}
# The laws that hold if such a list stays empty.
EMPTY_LISTS = {
    "never-shared": "sharing",
    "discarded-stays-out": "got_discarded",
    "interrupted-stays-out": "got_interrupted",
    "dropped-stays-out": "got_dropped",
    "never-lends-closed": "got_closed",
    "open-while-held": "closed_under",
}


class Script(Steps):
    """The body of one test."""

    def lines(self) -> Iterator[str]:
        previous = ""
        for line in (*self._steps(), *self._checks()):
            if line != TURN or not re.fullmatch(r"self\.(turn\(\)|ask\([^,]*\))", previous):
                yield (previous := line)

    def _eventually(self, condition: str) -> Iterator[str]:
        yield f"self.wait({WAIT_SECONDS_MAX}, lambda: {condition})" if self._has_clock else TURN
        yield f"assert {condition}"

    def _checks(self) -> Iterator[str]:
        law, last, after = self._failure.law, self._failure.last, self._failure.last.after
        match law:
            case "no-lost-slot" | "within-limit" if self._ends_in(say.Refill):
                yield f"assert len(self.holding) == {after.limit}"
            case "within-limit":
                yield f"assert max(self.counts) <= {last.before.told(last.command).ceiling}"
            case _ if law in EMPTY_LISTS:
                yield f"assert not self.{EMPTY_LISTS[law]}"
            case "cancellation-ends" | "release-returns" | "timeout-ends" | "fails-for-a-reason":
                yield from self._speed_up()
                yield from self._check_endings()
            case "no-idle-wait":
                yield from self._check_nobody_waits()
            case "closing-ends-waits":
                yield from self._eventually("all(task.done() for task in self.tasks.values())")
            case "connection-limit":
                yield f"assert max(self.open_counts) <= {after.highest_limit}"
            case "first-come":
                for name, seen in after.callers.items():
                    if seen.passed_by:
                        is_served = f"{literal(name)} in self.served"
                        yield f"assert {is_served} or {literal(seen.passed_by)} not in self.served"
            case "true-free-count":
                free = self._calls.call("free")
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
                yield from self._eventually(
                    "asyncio.all_tasks(self.loop) <= {*self.tasks.values()}"
                )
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
