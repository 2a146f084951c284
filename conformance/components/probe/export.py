"""A trace of probing as a test of Ray Serve's request router."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import Any

from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.exporting import source
from schedref.conformance.exporting.ray_source import SEEDS, RaySource
from schedref.conformance.exporting.source import Code, block, call, literal
from schedref.conformance.formats.trace import Step, Trace
from schedref.conformance.running.open import TargetSpec
from schedref.invariants.law import Breach, Event
from schedref.invariants.probe.common import ProbeEvent
from schedref.invariants.probe.ledger import Rest
from schedref.model.probe import messages as say

PRIVATE = "ray.serve._private"
ANSWERS = {
    "dead": "exceptions.ActorDiedError",
    "unavailable": "unavailable",
    "error": "RuntimeError",
    "interrupted": "asyncio.CancelledError",
    "cleanup_error": "CleanupError",
}
HOOKS = {
    "dead": "on_replica_actor_died",
    "unavailable": "on_replica_actor_unavailable",
    "sent": "on_send_request",
    "finished": "decrement_queue_len_cache",
}
ABOUT_ROUNDS = (
    "cancellation-prompt",
    "cancelled-probes-drained",
    "deadline-within-limit",
    "drain-bounded",
    "no-leftover-tasks",
    "no-orphaned-probes",
    "room-was-seen",
    "stragglers-logged",
)
# What these laws forbid may be lawful a moment later, so the last wait ends at the breach.
ABOUT_A_MOMENT = (
    "cancellation-prompt",
    "never-to-the-dead",
    "never-to-the-full",
    "requests-in-order",
    "room-was-seen",
)


def export(trace: Trace, spec: TargetSpec) -> str:
    component, release = registry.component("probe"), _Release(RaySource(spec))
    law, kind = source.broken_law(trace)
    if law in ABOUT_A_MOMENT:
        trace = _ending_at_the_breach(trace)
    events, variables = source.events(component, trace), source.Variables()
    reads_logs = law.endswith("-logged")
    steps = _Steps(release, variables)
    if reads_logs:
        steps.lines.append('monkeypatch.setattr(logging.getLogger("ray.serve"), "propagate", True)')
    steps.lines.append("router = new_router()")
    for event in events:
        steps.add(event)
    watches_rounds = law in ABOUT_ROUNDS and kind != "request"
    return source.pytest_file(
        component,
        trace,
        steps.lines,
        _Checks(trace, events, variables).lines(),
        config=trace.config,
        policy=trace.config.policy,
        settings=[*_settings(trace.config), *(["router.batches = []"] if watches_rounds else [])],
        cleans_up=steps.cleans_up,
        watches=watches_rounds,
        reads_logs=reads_logs,
        seeds=SEEDS if any(len(event.after.scene.listed) > 1 for event in events) else 1,
        **release.imports(trace.config.policy),
    )


def _ending_at_the_breach(trace: Trace) -> Trace:
    component = registry.component("probe")
    last, law = source.events(component, trace)[-1], trace.verdict and trace.verdict.law
    if not isinstance(last.command, say.Wait) or not (broken := component.law(law or "")):
        return trace
    happenings = last.reply.happenings

    def until(end: int) -> Step:
        ms = sum(one.ms for one in happenings[:end] if isinstance(one, say.TimePassed))
        return Step(say.Wait(ms), evolve(last.reply, happenings=happenings[:end]))

    def breaks(end: int) -> bool:
        step = until(end)
        after = last.before.record(step.command, step.reply)
        return isinstance(broken.judge(Event(last.before, step.command, step.reply, after)), Breach)

    ends = [at for at, one in enumerate(happenings) if isinstance(one, say.TimePassed)]
    first = bisect_left(ends, True, key=breaks)
    if first == len(ends):
        return trace
    return evolve(trace, steps=(*trace.steps[:-1], until(ends[first])))


def _settings(config: say.Config) -> Iterator[str]:
    milliseconds = {
        "queue_len_response_deadline_s": config.deadline_ms,
        "max_queue_len_response_deadline_s": config.deadline_max_ms,
        "initial_backoff_s": config.backoff_ms,
        "max_backoff_s": config.backoff_max_ms,
        "replica_queue_len_cache._staleness_timeout_s": config.cache_ms,
    }
    defaults = dict(zip(milliseconds, (100, 1000, 25, 500, 10_000), strict=True))
    for name, ms in milliseconds.items():
        if ms not in (None, defaults[name]):
            yield f"router.{name} = {source.seconds(ms or 0)}"
    if config.policy == "capacity-fallback":
        yield 'router.initialize_state(capacity_queue_actor_name="queue")'
        yield "router._try_discover_capacity_queue = lambda: False  # The queue is down."


class _Release:
    """The names that the installed release has for things."""

    def __init__(self, ray: RaySource) -> None:
        self._ray = ray
        self._is_router = ray.has(f"{PRIVATE}.request_router.request_router")
        base = (f"{PRIVATE}.request_router.request_router", "RequestRouter")
        if not self._is_router:
            base = (f"{PRIVATE}.replica_scheduler.pow_2_scheduler", self._default_class())
        self.choose, self.update = (
            f"_{name}" if ray.parameters(*base, f"_{name}") else name
            for name in ("choose_replica_for_request", "update_running_replicas")
        )
        self.takes_info = "queue_len_info" in ray.parameters(*base, "on_new_queue_len_info")
        handle = ray.parameters(f"{PRIVATE}.common", "RunningReplicaInfo", "get_actor_handle")
        self.looks_up_actors = bool(handle)

    def _default_class(self) -> str:
        return f"PowerOfTwoChoices{'RequestRouter' if self._is_router else 'ReplicaScheduler'}"

    def imports(self, policy: str) -> dict[str, Any]:
        package = f"{PRIVATE}.{'request_router' if self._is_router else 'replica_scheduler'}"
        module = f"{package}.pow_2_{'router' if self._is_router else 'scheduler'}"
        router_class = self._default_class()
        if policy == "capacity-fallback":
            module = "ray.serve.experimental.capacity_queue_router"
            router_class = "CapacityQueueRouter"
        return {
            "package": package,
            "base_module": "request_router",
            "router_module": module,
            "router_class": router_class,
            "stand_ins": self._ray.serve_stand_ins(),
        }


class _Steps:
    def __init__(self, release: _Release, variables: source.Variables) -> None:
        self._release, self._variables = release, variables
        self.lines: list[str] = []
        self.cleans_up = False
        self._members: frozenset[str] = frozenset()
        self._asked: set[str] = set()
        self._routed: set[str] = set()

    def add(self, event: ProbeEvent) -> None:
        self.lines += self._obey(event)
        turns = event.command.turns
        self.lines += [source.SETTLE] if turns is None else ["loop.turn()"] * turns
        if event.reply is not None:
            self._members = event.reply.members
            self._routed |= {h.request for h in event.reply.happenings if isinstance(h, say.Routed)}

    def _obey(self, event: ProbeEvent) -> Iterator[str]:
        scene = event.before.scene
        match command := event.command:
            case say.Join(name, behaviour, limit, models):
                if name not in scene.replicas:
                    extra = {"models": sorted(models)} if models else {}
                    yield call(f"{self._replica(name)} = FakeReplica", name, limit=limit, **extra)
                    if command.shares:
                        yield f'{self._replica(name)}.availability_zone = "here"'
                    if command.shares == "node":
                        yield f'{self._replica(name)}.node_id = "here"'
                yield self._will(name, behaviour)
                yield from self._update(event)
            case say.Leave():
                yield from self._update(event)
            case say.Become(name, behaviour) if name in scene.replicas:
                yield self._will(name, behaviour)
            case say.Report() if command.replica in scene.replicas:
                yield self._report(command)
            case say.Request() if not scene.caller(command.request):
                yield from self._request(command)
            case say.Cancel(name) if scene.caller(name):
                yield f"{self._variables('request', name)}.cancel()"
            case say.Wait(ms):
                yield from source.wait(ms, is_interrupted=command.turns is not None)

    def _replica(self, name: str) -> Code:
        return self._variables("replica", name)

    def _will(self, name: str, behaviour: say.Behaviour) -> str:
        def duration(ms: int | None) -> object:
            return Code("1e9") if ms is None else source.seconds(ms)

        def ending(outcome: str) -> object:
            return Code(ANSWERS[outcome]) if outcome in ANSWERS else behaviour.queue_length

        options = {"answer": ending(behaviour.result)}
        if behaviour.answer_ms != 0:
            options["after_s"] = duration(behaviour.answer_ms)
        if behaviour.cleanup_ms != 0:
            options["cleanup_s"] = duration(behaviour.cleanup_ms)
        if behaviour.cleanup != "stopped":
            options["then"] = ending(behaviour.cleanup)
        self.cleans_up |= bool(options.keys() & {"cleanup_s", "then"})
        return call(f"{self._replica(name)}.will", **options)

    def _update(self, event: ProbeEvent) -> Iterator[str]:
        """As the adapter does, a replica that was found dead comes back as its successor."""
        before, now = event.before.scene, event.before.scene.told(event.command)
        evicted = (now.listed & before.listed) - self._members
        dead = {name for name in evicted if now.replicas[name].behaviour.result == "dead"}
        stale = (now.listed & self._members) | (set() if self._release.looks_up_actors else dead)
        for listed in (stale, now.listed) if evicted else (now.listed,):
            yield call(f"router.{self._release.update}", list(map(self._replica, sorted(listed))))

    def _report(self, report: say.Report) -> str:
        replica_id = Code(f"{self._replica(report.replica)}.replica_id")
        if report.news != "answer":
            return call(f"router.{HOOKS[report.news]}", replica_id)
        info = call("SimpleNamespace", accepted=True, num_ongoing_requests=report.queue_length)
        news = info if self._release.takes_info else report.queue_length
        return call("router.on_new_queue_len_info", replica_id, news)

    def _request(self, request: say.Request) -> Iterator[str]:
        caller = self._variables("request", request.request)
        if not (request.is_retry and request.request in self._routed):
            own_id = f"request {len(self._asked) + 1}"
            self._asked.add(own_id)
            request_id = f"under {request.parent}" if request.parent else own_id
            yield call(f"pending_{caller} = request", request_id, *filter(None, [request.model]))
        self._routed.discard(request.request)
        retry = {"is_retry": True} if request.is_retry else {}
        choice = call(f"router.{self._release.choose}", Code(f"pending_{caller}"), **retry)
        yield call(f"{caller} = loop.create_task", choice)


class _Checks:
    """What the broken law asks, in a form that holds whichever replicas are drawn."""

    def __init__(self, trace: Trace, events: list[ProbeEvent], names: source.Variables) -> None:
        self._trace, self._events, self._variables = trace, events, names
        self._ledger, self._reply = events[-1].after, events[-1].reply
        self._law, self._kind = source.broken_law(trace)

    def lines(self) -> list[str]:
        by_law = {
            "no-orphaned-probes": self._no_orphans,
            "cancelled-probes-drained": self._drained,
            "drain-bounded": self._bounded,
            "deadline-within-limit": self._within_limit,
            "stragglers-logged": self._stragglers_logged,
            "cancellation-prompt": self._prompt,
            "results-applied-first": self._applied,
            "errors-retrieved": lambda: ["gc.collect()", "assert not loop.errors"],
            "cleanup-errors-logged": self._cleanup_errors_logged,
            "no-stranded-request": self._served,
            "never-to-the-dead": self._not_routed_there,
            "never-to-the-full": self._not_routed_there,
            "room-was-seen": self._probed_first,
            "requests-in-order": self._in_order,
            "requests-end-well": self._end_well,
            "no-leftover-tasks": self._no_tasks,
            "loop-never-frozen": self._time_moves,
            "responds": self._time_moves,
        }
        return list(by_law.get(self._law, list)()) or list(self._like_the_model())

    def _caller(self, name: str) -> Code:
        return self._variables("request", name)

    def _replica(self, name: str) -> Code:
        return self._variables("replica", name)

    def _each_probe(self, *body: str, of: str = "batch.probes") -> list[str]:
        return [block("for batch in router.batches:", block(f"for probe in {of}:", *body))]

    def _no_orphans(self) -> list[str]:
        return self._each_probe(
            "due = min(probe.sent_at + probe.deadline_s, batch.ended_at)",
            "assert min(probe.stopped_at, loop.now + 1e-3) <= due + 1e-6",
        )

    def _drained(self) -> list[str]:
        return self._each_probe(
            "assert batch.ended_at >= probe.stopped_at + probe.deadline_s - 1e-6",
            of="batch.pending if batch.has_returned else []",
        )

    def _bounded(self) -> list[str]:
        return self._each_probe(
            "assert min(batch.ended_at, loop.now) <= probe.sent_at + 2 * probe.deadline_s + 1e-6"
        )

    def _within_limit(self) -> list[str]:
        longest_s = source.seconds(self._trace.config.longest_deadline_ms)
        return self._each_probe(f"assert probe.deadline_s <= {longest_s}")

    def _stragglers_logged(self) -> list[str]:
        return self._each_probe(
            "assert any(line.created > 1024 + probe.stopped_at for line in caplog.records)",
            of="batch.pending if batch.has_returned else []",
        )

    def _cleanup_errors_logged(self) -> Iterator[str]:
        yield 'assert "the clean-up failed" in caplog.text'

    def _prompt(self) -> Iterator[str]:
        if self._kind == "request":
            for caller in self._ledger.scene.callers:
                if caller.is_cancelled:
                    yield f"assert {self._caller(caller.request)}.done()"
        else:
            ended = "batch.ended_at <= loop.now and not batch.has_returned"
            latest = "{batch.task: batch for batch in router.batches}.values()"
            yield block(f"for batch in {latest}:", f"assert not batch.task.cancelling() or {ended}")

    def _applied(self) -> Iterator[str]:
        scene, members = self._ledger.scene, self._reply.members
        for name in sorted(scene.buried & members):
            yield f"assert {self._replica(name)}.replica_id not in router.curr_replicas"
        for name in sorted(scene.listed - scene.doubted):
            replica_id, news = f"{self._replica(name)}.replica_id", scene.news_of(name)
            lengths = sorted({one.queue_length for one in news if one.says == "answer"})
            cached = self._reply.cached.get(name)
            if name not in members:
                yield f"assert {replica_id} in router.curr_replicas"
            elif self._kind == "cache" and cached not in lengths and name in self._expected_words():
                allowed = lengths if cached is None else [None, *lengths]
                yield f"assert router.replica_queue_len_cache.get({replica_id}) in {allowed}"

    def _expected_words(self) -> str:
        return self._trace.verdict.expected if self._trace.verdict else ""

    def _served(self) -> Iterator[str]:
        waiting = (scene.callers for scene, _ in self._ledger.moments(say.TimePassed))
        for caller in next((callers for callers in reversed(list(waiting)) if callers), ())[:1]:
            yield f"assert routed_to({self._caller(caller.request)})"

    def _wrongly_routed(self) -> Iterator[tuple[Code, Code]]:
        for _, routed in self._ledger.moments(say.Routed):
            if self._expected_words().startswith(
                (
                    f"{routed.request} does not go to {routed.replica},",
                    f"{routed.replica} is probed",
                )
            ):
                yield self._caller(routed.request), self._replica(routed.replica)

    def _not_routed_there(self) -> Iterator[str]:
        for caller, replica in self._wrongly_routed():
            yield f"assert routed_to({caller}) is not {replica}"

    def _probed_first(self) -> Iterator[str]:
        for caller, replica in self._wrongly_routed():
            yield "probes = [probe for batch in router.batches for probe in batch.probes]"
            yield "answered = [p.replica for p in probes if p.stopped_at == loop.now]"
            yield f"assert routed_to({caller}) is not {replica} or {replica} in answered"

    def _in_order(self) -> Iterator[str]:
        for scene, _ in self._ledger.moments(Rest)[-1:]:
            for caller in scene.callers:
                if caller.overtaken_by is not None and not caller.has_model:
                    first, second = map(self._caller, (caller.request, caller.overtaken_by))
                    yield f"assert {first}.done() or not routed_to({second})"

    def _end_well(self) -> Iterator[str]:
        for _, failed in self._ledger.moments(say.RequestFailed):
            caller = self._caller(failed.request)
            yield f"assert not {caller}.done() or {caller}.exception() is None"
        for scene, cancelled in self._ledger.moments(say.RequestCancelled):
            if not getattr(scene.caller(cancelled.request), "is_cancelled", False):
                yield f"assert not {self._caller(cancelled.request)}.cancelled()"

    def _no_tasks(self) -> Iterator[str]:
        yield "probing = {probe.task for batch in router.batches for probe in batch.probes}"
        yield "assert asyncio.all_tasks(loop) <= probing"

    def _time_moves(self) -> Iterator[str]:
        waits = (step.command for step in self._trace.steps if isinstance(step.command, say.Wait))
        yield f"assert round(loop.time(), 3) == {source.seconds(sum(wait.ms for wait in waits))}"

    def _like_the_model(self) -> Iterator[str]:
        """Only where the target differs from it, unless there is no breach to show."""
        due: say.Reply = source.model_reply(registry.component("probe"), self._trace)
        served = [
            {one.request for one in reply.happenings if isinstance(one, say.Routed)}
            for reply in (due, self._reply)
        ]
        for name in sorted(served[0] ^ served[1] if self._law else served[0]):
            yield f"assert {'' if name in served[0] else 'not '}routed_to({self._caller(name)})"
        if not self._law or due.members != self._reply.members:
            members = "sorted(replica_id.unique_id for replica_id in router.curr_replicas)"
            yield f"assert {members} == {literal(sorted(due.members))}"
