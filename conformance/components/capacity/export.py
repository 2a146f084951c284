"""What an exported test of the capacity queue asserts.

The conditions count the real grants, so any tie may go either way.
"""

from collections.abc import Iterable, Iterator
from typing import Any

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.exporting.replay import Replay
from schedref.conformance.exporting.source import call, literal
from schedref.invariants.capacity import laws
from schedref.invariants.capacity.ledger import FAILED_CALLS, RECLAIM_TTLS
from schedref.model.capacity import messages as say


class CapacityReplay(Replay):
    def reset(self, /, **config: Any) -> None:
        super().reset(**config)
        self.waiting: set[str] = set()
        # The replica whose token each holder has.
        self.holding: dict[str, str] = {}

    def step(self, /, **command: Any) -> None:
        super().step(**command)
        for action in (command, *map(command.get, ("first", "second", "racing"))):
            match action:
                case {"type": "acquire", "caller": caller} if caller not in self.holding:
                    self.waiting.add(caller)
                case {"type": "cancel", "caller": caller}:
                    self.waiting.discard(caller)
                case {"type": "release", "caller": caller}:
                    self.holding.pop(caller, None)
                case {"type": "router_dies"}:
                    self.waiting, self.holding = set(), {}
        for answer in self.replies[-1]["answers"]:
            self.waiting.discard(answer["caller"])
            if answer["replica"]:
                self.holding[answer["caller"]] = answer["replica"]

    def holders(self, replica: str, among: list[str] | None = None) -> int:
        callers = self.holding if among is None else among
        return sum(self.holding.get(caller) == replica for caller in callers)

    def taken(self, replica: str) -> int:
        """How many of its tokens the queue counts as out."""
        return int(self.replies[-1].get("in_flight", {}).get(replica, 0))

    def is_answered_by(self, caller: str, at_ms: int) -> bool:
        """The time counts from the start of the last step."""
        late = [each["caller"] for each in self.replies[-1]["answers"] if each["at_ms"] > at_ms]
        return caller not in self.waiting and caller not in late


def _granted(caller: str) -> str:
    return call("run.holding.get", caller)


def _holders(replica: str, callers: Iterable[str]) -> str:
    return call("run.holders", replica, list(dict.fromkeys(callers)))


def _taken(replica: str) -> str:
    return call("run.taken", replica)


def _timed_out(failure: Failure) -> list[str]:
    return [answer.caller for answer in failure.last.reply.answers if answer.replica is None]


def _within_limit(failure: Failure) -> Iterator[str]:
    for each in failure.last.after.outcomes:
        replica = each.answer.replica
        if each.limit and replica and len(each.sure_holders) >= each.limit.now:
            had_room = f"{_holders(replica, each.sure_holders)} < {each.limit.now}"
            is_later = f"not {call('run.is_answered_by', each.answer.caller, each.answer.at_ms)}"
            is_elsewhere = f"{_granted(each.answer.caller)} != {literal(replica)}"
            yield f"{is_elsewhere} or {is_later} or {had_room}"
            return


def _in_order(failure: Failure) -> Iterator[str]:
    for each in failure.last.after.outcomes:
        if each.ahead and each.answer.replica:
            is_done = f"{literal(each.ahead[0])} not in run.waiting"
            yield f"{is_done} or not {_granted(each.answer.caller)}"
            return


def _conserved(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    travelling = len(ledger.waiters) if ledger.config.router else 0
    for replica, counted in sorted(ledger.in_flight.items()):
        if counted > len(ledger.holders(replica)) + travelling:
            held = call("run.holders", replica)
            yield f"{_taken(replica)} <= {held}{f' + {travelling}' if travelling else ''}"


def _still_counted(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for replica in sorted(ledger.limits):
        sure = ledger.sure_holders(replica)
        if ledger.in_flight.get(replica, 0) < len(sure):
            yield f"{_taken(replica)} >= {_holders(replica, sure)}"


def _others_still_counted(failure: Failure) -> Iterator[str]:
    before, release = failure.last.before, failure.last.command
    if isinstance(release, say.Release):
        replica = before.holds[release.caller].replica
        others = [*before.sure_holders(replica), *(a.caller for a in failure.last.reply.answers)]
        yield f"{_taken(replica)} >= {_holders(replica, others)}"


def _reclaimed(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    overdue_ms = RECLAIM_TTLS * (ledger.config.ttl_ms or 0)
    fresh = [caller for caller, hold in ledger.holds.items() if hold.age_ms <= overdue_ms]
    allowed = [*fresh, *(waiter.caller for waiter in ledger.waiters)]
    for replica, counted in sorted(ledger.in_flight.items()):
        if counted > len(set(fresh).intersection(ledger.holders(replica))):
            yield f"{_taken(replica)} <= {_holders(replica, allowed)}"


def _served(failure: Failure) -> Iterator[str]:
    ledger = failure.last.after
    for caller in [*(waiter.caller for waiter in ledger.waiters), *_timed_out(failure)][:1]:
        for replica, limit in sorted(ledger.limits.items()):
            has_room = len(ledger.holders(replica)) < limit.now or not ledger.config.router
            if has_room and ledger.in_flight.get(replica, 0) < limit.now:
                taken = call("run.holders", replica) if ledger.is_down else _taken(replica)
                yield f"{_granted(caller)} or {taken} >= {limit.now}"


def _limit_followed(failure: Failure) -> Iterator[str]:
    return _served(failure) if failure.kind == "raised" else _within_limit(failure)


def _on_time(failure: Failure) -> Iterator[str]:
    answered_ms = {answer.caller: answer.at_ms for answer in failure.last.reply.answers}
    overdue = {one.caller for one in failure.last.after.waiters if (one.left_ms or 0) < 0}
    for waiter in failure.last.before.waiters:
        caller, left_ms = waiter.caller, waiter.left_ms
        if left_ms is not None and (caller in overdue or answered_ms.get(caller, 0) > left_ms):
            yield call("run.is_answered_by", caller, left_ms)
    for each in failure.last.after.outcomes if failure.kind == "early" else ():
        if each.waiter and each.answer.replica is None and each.waiter.left_ms != 0:
            gave_up = call("run.is_answered_by", each.answer.caller, each.answer.at_ms)
            yield f"{_granted(each.answer.caller)} or not {gave_up}"


def _valid(failure: Failure) -> Iterator[str]:
    for each in failure.last.after.outcomes:
        if each.waiter is None or (each.answer.replica and each.limit is None):
            yield f"{_granted(each.answer.caller)} != {literal(each.answer.replica)}"


def _least_loaded(failure: Failure) -> Iterator[str]:
    chosen = f"run.taken({_granted(failure.last.reply.answers[0].caller)})"
    for replica, limit in sorted(failure.last.before.limits.items()):
        yield f"{chosen} <= {_taken(replica)} + 1 or {_taken(replica)} >= {limit.lowest}"


def _few_calls(failure: Failure) -> Iterator[str]:
    if isinstance(wait := failure.last.command, say.Wait):
        waiting = len(failure.last.before.waiters) + bool(wait.racing)
        yield f'reply["asked"] <= {waiting * (laws.QUICK_ASKS + wait.ms // laws.ASK_INTERVAL_MS)}'


def _all_calls(failure: Failure) -> Iterator[str]:
    before = failure.last.before
    if failure.kind == "calls":
        yield f'reply["asked"] == {FAILED_CALLS - (before.lone_calls or 0)}'
    else:
        yield f"{literal(before.waiters[0].caller)} in run.waiting"


CONDITIONS = {
    "no-over-admission": _within_limit,
    "limits-followed": _limit_followed,
    "waiters-in-order": _in_order,
    "tokens-conserved": _conserved,
    "dead-router-reclaimed": _conserved,
    "no-early-reclaim": _still_counted,
    "late-release-harmless": _others_still_counted,
    "leaks-reclaimed": _reclaimed,
    "no-stranded-waiter": _served,
    "falls-back-to-probing": _served,
    "timeouts-on-time": _on_time,
    "answers-are-valid": _valid,
    "no-abandoned-waiters": 'reply["in_line"] <= len(run.waiting)',
    "least-loaded": _least_loaded,
    "retries-back-off": _few_calls,
    "retries-before-probing": _all_calls,
}

export = HarnessExporter(CONDITIONS, CapacityReplay)
