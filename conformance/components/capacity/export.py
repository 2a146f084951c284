"""A trace of the capacity queue as a test of Ray Serve's queue and router."""

from collections.abc import Iterable, Iterator

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.components.capacity.features import needs
from schedref.conformance.exporting import source
from schedref.conformance.exporting.ray_source import SEEDS, RaySource
from schedref.conformance.exporting.source import Code, call, literal
from schedref.conformance.formats.trace import Step, Trace
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.capacity import laws
from schedref.invariants.capacity.laws import CapacityEvent
from schedref.invariants.capacity.ledger import FAILED_CALLS, RECLAIM_TTLS
from schedref.model.capacity import messages as say

QUEUE = "ray.serve.experimental.capacity_queue", "CapacityQueue"
# The queue wants a number.
NO_TIMEOUT_S = Code("1e10")


def export(trace: Trace, spec: TargetSpec) -> str:
    component, ray = registry.component("capacity"), RaySource(spec)
    if source.broken_law(trace) == ("timeouts-on-time", "late"):
        trace = _ending_when_overdue(trace, source.events(component, trace)[-1])
    config: say.Config = trace.config
    events, variables = source.events(component, trace), source.Variables()
    counts_calls = source.broken_law(trace)[0].startswith("retries")
    options: dict[str, object] = {
        "acquire_timeout_s": (
            source.seconds(config.router.acquire_timeout_ms) if config.router else NO_TIMEOUT_S
        ),
        "token_ttl_s": config.ttl_ms and source.seconds(config.ttl_ms),
        "_enable_long_poll": False,
    }
    if "deployment_id_name" in ray.parameters(*QUEUE, "__init__"):
        options |= {"deployment_id_name": "deployment", "deployment_id_app": "app"}
    has_endings = "call-endings" in needs(trace.case)
    steps = _Steps(config, variables, call("queue = CapacityQueue", **options), has_endings)
    for event in events:
        if counts_calls and event is events[-1]:
            steps.lines.append("ASKED.clear()")
        steps.add(event)
    return source.pytest_file(
        component,
        trace,
        steps.lines,
        _Checks(trace, events[-1], variables).lines(),
        router=config.router,
        creeps=config.clock_creeps,
        cancels=any(".cancel()" in line for line in steps.lines),
        may_die=any(event.after.is_down for event in events),
        has_endings=has_endings,
        counts_calls=counts_calls,
        seeds=SEEDS if any(len(event.after.limits) > 1 for event in events) else 1,
        stand_ins=ray.serve_stand_ins(),
    )


def _ending_when_overdue(trace: Trace, last: CapacityEvent) -> Trace:
    """By the end of a long wait, even a late timeout has come."""
    answers = {answer.caller: answer.at_ms for answer in last.reply.answers}
    overdue_ms = [
        waiter.left_ms + 1
        for waiter in last.before.waiters
        if waiter.left_ms is not None and answers.get(waiter.caller, 0) > waiter.left_ms
    ]
    if not overdue_ms:
        return trace
    earlier = tuple(answer for answer in last.reply.answers if answer.at_ms < min(overdue_ms))
    step = Step(say.Wait(min(overdue_ms)), evolve(last.reply, answers=earlier))
    return evolve(trace, steps=(*trace.steps[:-1], step))


class _Steps:
    def __init__(
        self, config: say.Config, variables: source.Variables, new_queue: str, has_endings: bool
    ) -> None:
        self._has_endings = has_endings
        self._router, self._variables, self._new_queue = config.router, variables, new_queue
        self._limits = dict(sorted(config.replicas.items()))
        self._asked: set[str] = set()
        self.lines = self._start_queue()
        if self._router:
            self.lines += ["router = new_router(monkeypatch, lambda: handle)", self._tell_router()]
        self.lines += [source.SETTLE]

    def add(self, event: CapacityEvent) -> None:
        lines = []
        match event.command:
            case say.Race(first, second, turns):
                lines = self._act(first, event) + ["loop.turn()"] * turns + self._act(second, event)
            case say.Wait(ms, racing):
                acts = self._act(racing, event) if racing else []
                lines = source.wait(ms, is_interrupted=bool(acts))
                lines += self._along_with_timers(racing, acts) if acts else []
            case say.QueueDies(calls) if self._router:
                lines = ["handle.kill()" if calls == "fail" else call("handle.kill", calls)]
                waiting = [self._variables("caller", one.caller) for one in event.before.waiters]
                lines += [call("INTERRUPTED.update", waiting)] * (calls == "interrupt")
            case say.QueueRestarts() if event.before.is_down:
                lines = ["handle.kill()"] * self._has_endings + self._start_queue()
            case _:
                for action in say.actions_of(event.command):
                    lines = self._act(action, event)
        self.lines += [*lines, source.SETTLE] if lines else []

    def _along_with_timers(self, action: say.Action | None, acts: list[str]) -> list[str]:
        """In the pass of the loop in which this instant's timers fire, and ahead of them."""
        if not isinstance(action, say.Acquire):
            return [f"loop.call_soon(lambda: {act})" for act in acts]
        caller = self._variables("caller", action.caller)
        act = source.block("def acquire():", f"nonlocal {caller}", *acts)
        return [f"{caller} = None", "", act, "", "loop.call_soon(acquire)"]

    def _act(self, action: say.Action, event: CapacityEvent) -> list[str]:
        waiting = [waiter.caller for waiter in event.before.waiters]
        if not say.is_possible(action, waiting, event.before.holds):
            return []
        if isinstance(action, say.Register):
            self._limits[action.replica] = action.limit
        elif isinstance(action, say.Unregister):
            self._limits.pop(action.replica, None)
        else:
            return self._call(action)
        if self._router is None:
            return [self._tell_queue()]
        return [self._tell_queue(), self._tell_router(self._router.lag_ms)]

    def _call(self, action: say.Acquire | say.Release | say.Cancel) -> list[str]:
        name = action.caller
        caller = self._variables("caller", name)
        match action:
            case say.Acquire(timeout_ms=timeout_ms, request_id=shared):
                self._asked.add(name)
                timeout = {} if timeout_ms is None else {"timeout_s": source.seconds(timeout_ms)}
                ask = call("queue.acquire", **timeout)
                if self._router:
                    ask = call(
                        "route", Code("router"), f"shared {shared}" if shared else f"own {name}"
                    )
                return [f"{caller} = loop.create_task({ask})"]
            case say.Release() if self._router:
                return [call("complete", Code("router"), caller)]
            case say.Release():
                return [f"queue.release(granted({caller}))"]
        cancel = [f"INTERRUPTED.discard({caller})"] * self._has_endings + [f"{caller}.cancel()"]
        return cancel if name in self._asked else []

    def _start_queue(self) -> list[str]:
        handle = ["handle = Handle(loop, queue)"] if self._router else []
        return [self._new_queue, *handle, self._tell_queue()]

    def _tell_queue(self) -> str:
        return f"queue._update_deployment_targets(targets({literal(self._limits)}))"

    def _tell_router(self, lag_ms: int = 0) -> str:
        replicas = Code(f"targets({literal(self._limits)}).running_replicas")
        if lag_ms:
            update = Code("router.update_replicas")
            return call("loop.call_later", source.seconds(lag_ms), update, replicas)
        return call("router.update_replicas", replicas)


class _Checks:
    """What the broken law asks. They count the real grants, so any tie may go either way."""

    def __init__(self, trace: Trace, last: CapacityEvent, variables: source.Variables) -> None:
        self._trace, self._last, self._variables = trace, last, variables
        self._ledger = last.after
        self._law, self._kind = source.broken_law(trace)

    def lines(self) -> list[str]:
        by_law = {
            "no-over-admission": self._within_limit,
            "limits-followed": self._served if self._kind == "raised" else self._within_limit,
            "waiters-in-order": self._in_order,
            "tokens-conserved": self._conserved,
            "no-early-reclaim": self._still_counted,
            "late-release-harmless": self._others_still_counted,
            "leaks-reclaimed": self._reclaimed,
            "no-stranded-waiter": self._served,
            "falls-back-to-probing": self._served,
            "timeouts-on-time": self._on_time,
            "answers-are-valid": self._valid,
            "no-abandoned-waiters": self._short_line,
            "least-loaded": self._least_loaded,
            "retries-back-off": self._few_calls,
            "retries-before-probing": self._all_calls,
            "responds": self._no_errors,
        }
        conditions = list(by_law.get(self._law, list)()) or list(self._like_the_model())
        return [f"assert {condition}" for condition in conditions]

    def _caller(self, name: str) -> Code:
        return self._variables("caller", name)

    def _holders(self, replica: str, callers: Iterable[str]) -> str:
        return call("holders", replica, [self._caller(name) for name in callers])

    def _taken(self, replica: str) -> str:
        return call("taken", Code("queue"), replica)

    def _within_limit(self) -> Iterator[str]:
        for each in self._ledger.outcomes:
            if each.limit and each.answer.replica and len(each.sure_holders) >= each.limit.now:
                caller, replica = self._caller(each.answer.caller), each.answer.replica
                had_room = f"{self._holders(replica, each.sure_holders)} < {each.limit.now}"
                yield f"granted({caller}) != {literal(replica)} or {had_room}"
                return

    def _in_order(self) -> Iterator[str]:
        for each in self._ledger.outcomes:
            if each.ahead and each.answer.replica:
                first, second = self._caller(each.ahead[0]), self._caller(each.answer.caller)
                yield f"{first}.done() or not granted({second})"
                return

    def _conserved(self) -> Iterator[str]:
        ledger = self._ledger
        waiting = [waiter.caller for waiter in ledger.waiters]
        travelling = len(waiting) if ledger.config.router else 0
        for replica, counted in sorted(ledger.in_flight.items()):
            if counted > len(ledger.holders(replica)) + travelling:
                # A caller whose cancellation came too late holds its token.
                asked = (a for a in say.actions_of(self._last.command) if isinstance(a, say.Cancel))
                late = [a.caller for a in asked if a.caller in self._asked() - set(ledger.holds)]
                callers = dict.fromkeys([*ledger.holds, *waiting, *late, *self._timed_out()])
                held = self._holders(replica, callers) if callers else "0"
                yield f"{self._taken(replica)} <= {held}{f' + {travelling}' if travelling else ''}"

    def _asked(self) -> set[str]:
        return {waiter.caller for waiter in self._last.before.waiters}

    def _timed_out(self) -> list[str]:
        return [answer.caller for answer in self._last.reply.answers if answer.replica is None]

    def _still_counted(self) -> Iterator[str]:
        for replica in sorted(self._ledger.limits):
            sure = self._ledger.sure_holders(replica)
            if self._ledger.in_flight.get(replica, 0) < len(sure):
                yield f"{self._taken(replica)} >= {self._holders(replica, sure)}"

    def _others_still_counted(self) -> Iterator[str]:
        before, release = self._last.before, self._last.command
        if isinstance(release, say.Release):
            replica = before.holds[release.caller].replica
            others = [*before.sure_holders(replica), *(a.caller for a in self._last.reply.answers)]
            yield f"{self._taken(replica)} >= {self._holders(replica, others)}"

    def _reclaimed(self) -> Iterator[str]:
        ledger = self._ledger
        overdue_ms = RECLAIM_TTLS * (ledger.config.ttl_ms or 0)
        fresh = [caller for caller, hold in ledger.holds.items() if hold.age_ms <= overdue_ms]
        allowed = [*fresh, *(waiter.caller for waiter in ledger.waiters)]
        for replica, counted in sorted(ledger.in_flight.items()):
            if counted > len(set(fresh).intersection(ledger.holders(replica))):
                held = self._holders(replica, allowed) if allowed else "0"
                yield f"{self._taken(replica)} <= {held}"

    def _served(self) -> Iterator[str]:
        ledger = self._ledger
        for name in [*(waiter.caller for waiter in ledger.waiters), *self._timed_out()][:1]:
            for replica, limit in sorted(ledger.limits.items()):
                if len(ledger.holders(replica)) < limit.now or not ledger.config.router:
                    others = [*ledger.holds, *(one.caller for one in ledger.waiters[1:])]
                    taken = (
                        self._holders(replica, others) if ledger.is_down else self._taken(replica)
                    )
                    if ledger.in_flight.get(replica, 0) < limit.now:
                        yield f"granted({self._caller(name)}) or {taken} >= {limit.now}"

    def _on_time(self) -> Iterator[str]:
        late = [one for one in self._ledger.waiters if one.left_ms is not None and one.left_ms < 0]
        for waiter in late:
            yield f"{self._caller(waiter.caller)}.done()"
        if self._kind == "early":
            for each in self._ledger.outcomes:
                if each.waiter and each.answer.replica is None and each.waiter.left_ms != 0:
                    caller = self._caller(each.answer.caller)
                    yield f"granted({caller}) or not {caller}.done()"

    def _valid(self) -> Iterator[str]:
        for each in self._ledger.outcomes:
            if each.waiter is None or (each.answer.replica and each.limit is None):
                caller = self._caller(each.answer.caller)
                yield f"granted({caller}) != {literal(each.answer.replica)}"

    def _short_line(self) -> Iterator[str]:
        waiting = [self._caller(waiter.caller) for waiter in self._ledger.waiters]
        yield f"queue.get_num_waiters() <= {len(waiting)}"

    def _least_loaded(self) -> Iterator[str]:
        answer, before = self._last.reply.answers[0], self._last.before
        chosen = f"taken(queue, granted({self._caller(answer.caller)}))"
        for replica, limit in sorted(before.limits.items()):
            taken = self._taken(replica)
            yield f"{chosen} <= {taken} + 1 or {taken} >= {limit.lowest}"

    def _few_calls(self) -> Iterator[str]:
        if isinstance(wait := self._last.command, say.Wait):
            waiting = len(self._last.before.waiters) + bool(wait.racing)
            yield f"len(ASKED) <= {waiting * (laws.QUICK_ASKS + wait.ms // laws.ASK_INTERVAL_MS)}"

    def _all_calls(self) -> Iterator[str]:
        before = self._last.before
        if self._kind == "calls":
            yield f"len(ASKED) == {FAILED_CALLS - (before.lone_calls or 0)}"
        else:
            yield f"not {self._caller(before.waiters[0].caller)}.done()"

    def _no_errors(self) -> Iterator[str]:
        actions = (action for step in self._trace.steps for action in say.actions_of(step.command))
        names = dict.fromkeys(one.caller for one in actions if isinstance(one, say.Acquire))
        for caller in map(self._caller, names):
            yield f"not {caller}.done() or {caller}.cancelled() or not {caller}.exception()"
        yield "not loop.errors"

    def _like_the_model(self) -> Iterator[str]:
        """Only where the target differs from it, unless there is no breach to show."""
        due: say.Reply = source.model_reply(registry.component("capacity"), self._trace)
        seen = self._last.reply
        served = [{a.caller for a in reply.answers if a.replica} for reply in (due, seen)]
        for name in sorted(served[0] ^ served[1] if self._law else served[0]):
            yield f"{'' if name in served[0] else 'not '}granted({self._caller(name)})"
        if not self._law or sum(due.in_flight.values()) != sum(seen.in_flight.values()):
            yield f"queue.get_stats().total_in_flight == {sum(due.in_flight.values())}"
        if not self._law or due.in_line != seen.in_line:
            yield f"queue.get_num_waiters() == {due.in_line}"
