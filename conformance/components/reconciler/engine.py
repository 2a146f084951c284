"""The engine's `Reconciler` as a target, with each round's view as its provider."""

import asyncio
import gc
import time
from collections.abc import Iterable, Sequence
from typing import Any, NoReturn

from schedref.conformance.components.reconciler import translation
from schedref.conformance.target import Target
from schedref.engine import Machine, Reconciler, RoundReport
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.autoscaler import CUT_SHORT
from schedref.model.reconciler.calls import EFFECTIVE, Calls
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.messages import Actions, Call, Config, Ending, Health, Round, Scale


class _ViewProvider:
    """A failing cloud also corrupts its listing, in ways that must change nothing."""

    def __init__(self) -> None:
        self._listed: list[Machine] = []

    def show(self, view: Round) -> None:
        self.view = view
        self.scales: list[Scale] = []
        self.drains: list[say.Drain] = []
        self.failures = 0
        self.calls = Calls(view.trouble)
        self.now_ms = view.now_ms

    def machines(self) -> Iterable[Any]:
        self._end(self._make(Call.LISTING))
        named = {name for scale in self.view.scales for name in scale.delete}
        before = self._listed
        self._listed = [
            Machine(one.name, one.group, one.name in named, replica=one.replica)
            for one in self.view.listing
        ]
        if not self.view.cloud_fails:
            return self._listed
        if self._listed == before:
            self._fail("the listing timed out")
        self.failures += 1
        return [None, *self._listed]

    def scale(self, node_type: str, replicas: int, delete: Sequence[str]) -> None:
        if not self.view.config.group(node_type):
            # This cloud has dropped a removed group's orders by itself.
            return
        if self.view.cloud_fails:
            self._fail("the cloud refused the call")
        if (scale := Scale(node_type, replicas, tuple(delete))) not in self.view.scales:
            if (ending := self._make(Call.SCALE)) in EFFECTIVE:
                self.scales.append(scale)
            self._end(ending)

    def drain(self, machine: str, *, force: bool) -> bool:
        if (ending := self._make(Call.DRAIN)) in EFFECTIVE:
            self.drains.append(say.Drain(machine, force))
        self._end(ending)
        if force and self.view.drains_refused:
            self._fail("the node did not answer")
        return not self.view.drains_refused

    def actions(self, **reports: Any) -> Actions:
        return Actions(tuple(self.scales), tuple(self.drains), **reports)

    def _make(self, call: Call) -> Ending:
        if (trouble := self.view.trouble) and trouble.call is call:
            self.now_ms = self.view.now_ms + trouble.takes_ms
        return self.calls.make(call)

    def _end(self, ending: Ending) -> None:
        if ending is Ending.IS_INTERRUPTED:
            raise asyncio.CancelledError
        if ending is not Ending.SUCCEEDS:
            self._fail(f"the call {ending.value}")

    def _fail(self, message: str) -> NoReturn:
        self.failures += 1
        raise ConnectionError(message)


class ReconcilerEngine(Target):
    features = frozenset(say.FEATURES) - {"options", "stateless"}

    def reset(self, config: Config) -> None:
        self._config: Config | None = config
        self._provider = _ViewProvider()
        self._wishes: dict[str, Scale] = {}
        self._reconciler = Reconciler(
            self._provider,
            translation.scheduler(config),
            upscaling_speed=config.speed_percent / 100,
            concurrent_launches=config.concurrent_launches,
            clock=lambda: self._provider.now_ms / 1000,
        )

    def step(self, command: Round) -> Actions:
        if any(wish not in command.scales for wish in self._wishes.values()):
            # A group was removed, and may be back as it was. The caller configures at each change.
            self._config = None
        actions = self._act(command)
        self._wishes = {scale.group: scale for scale in (*command.scales, *actions.scales)}
        return actions

    def _act(self, command: Round) -> Actions:
        self._provider.show(command)
        if self._provider.calls.make(Call.CLUSTER) is not Ending.SUCCEEDS:
            # The caller reads the cluster, and has no round to run.
            return Actions(error=CUT_SHORT)
        if command.flaw is None:
            return self._run(command)
        try:
            return self._run(translation.invalidated(command, command.flaw))
        except (TypeError, ValueError):
            return self._provider.actions(refused=True)

    def _run(self, command: Round) -> Actions:
        if command.config != self._config:
            self._reconciler.configure(translation.scheduler(command.config))
            self._config = command.config
        if command.timed:
            gc.collect()
        # Reading this clock is a system call, which costs a good part of a small round.
        clock = time.thread_time_ns if command.timed else lambda: 0
        started_ns = clock()
        try:
            report = self._reconcile(command)
        except asyncio.CancelledError:
            return self._provider.actions(error=CUT_SHORT)
        cpu_us = (clock() - started_ns) // 1000
        if len(report.errors) != self._provider.failures:
            raise RuntimeError(f"{self._provider.failures} failures, reported as {report.errors}")
        return self._provider.actions(
            transitions=tuple(
                say.Transition(one.instance, one.type, Status(one.new), one.old and Status(one.old))
                for one in report.transitions
            ),
            unplaceable=report.plan.unplaced_count,
            cpu_us=cpu_us if command.timed else None,
            shortages=tuple(map(translation.shortage, report.plan.unplaced)),
        )

    def _reconcile(self, view: Round) -> RoundReport:
        alive = [node for node in view.nodes if node.health is Health.ALIVE]
        return self._reconciler.reconcile(
            map(translation.worker, alive),
            [translation.demand(work) for work in view.waiting if work.gang is None],
            [translation.gang(work) for work in view.waiting if work.gang],
            map(translation.demand, view.held),
            draining=[node.machine for node in view.nodes if node.health is Health.DRAINING],
            dead=[node.machine for node in view.nodes if node.health is Health.DEAD],
        )
