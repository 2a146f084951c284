"""What an exported test of a request router asserts, whichever replicas are drawn."""

import math
from collections import defaultdict
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

from schedref.conformance.exporting.failure import Failure
from schedref.conformance.exporting.harness import HarnessExporter
from schedref.conformance.exporting.replay import Replay
from schedref.conformance.exporting.source import literal
from schedref.model.probe import messages as say


class ProbeReplay(Replay):
    """Each request, batch and probe has `at`: when each thing happened to it, or infinity."""

    def reset(self, /, **config: Any) -> None:
        super().reset(**config)
        self.now_ms = 0
        self.requests: dict[str, Any] = {}
        self.batches: dict[int, Any] = {}
        self.probes: list[Any] = []

    def step(self, /, **command: Any) -> None:
        super().step(**command)
        if command["type"] == "request":
            self.requests[command["request"]] = self._new(replica=None)
        for event in self.replies[-1].get("happenings", ()):
            if event["type"] == "time_passed":
                self.now_ms += event["ms"]
            elif subject := self._subject_of(event):
                vars(subject).update(event)
                subject.at[event["type"]] = self.now_ms
                if event["type"] == "round_ended" and not event["is_cancelled"]:
                    probes = subject.probes.values()
                    subject.left = [one for one in probes if one.at["probe_ended"] == math.inf]

    def _new(self, **fields: Any) -> Any:
        return SimpleNamespace(at=defaultdict(lambda: math.inf), **fields)

    def _subject_of(self, event: dict[str, Any]) -> Any:
        if "round" not in event:
            return self.requests.get(event.get("request", ""))
        batch = self.batches.setdefault(event["round"], self._new(probes={}, left=[]))
        if event["type"] == "probe_sent":
            batch.probes[event["replica"]] = self._new(batch=batch, outcome=None)
            self.probes.append(batch.probes[event["replica"]])
        return batch.probes.get(event["replica"]) if "replica" in event else batch

    def orphans(self) -> list[Any]:
        """The probes that ran on past the deadline or the end of their batch."""

        def is_orphan(probe: Any) -> bool:
            at, deadline_ms = probe.batch.at, probe.batch.deadline_ms
            due = min(at["round_started"] + deadline_ms, at["round_cancelled"], at["round_ended"])
            return bool(due < min(probe.at["probe_cancelled"], probe.at["probe_ended"], soon))

        soon = self.now_ms + 1
        return list(filter(is_orphan, self.probes))

    def left_behind(self) -> list[tuple[Any, float]]:
        """Each probe that was pending when its batch returned, and how long it was waited for."""
        left = (probe for batch in self.batches.values() for probe in batch.left)
        return [(one, one.batch.at["round_ended"] - one.at["probe_cancelled"]) for one in left]

    def lasted_ms(self, batch: Any) -> float:
        return float(min(batch.at["round_ended"], self.now_ms) - batch.at["round_started"])


def _request(failure: Failure) -> str:
    return f"run.requests[{literal(failure.subjects['request'])}]"


def _not_routed_there(failure: Failure) -> Iterator[str]:
    """What the law forbids may be lawful a moment later, or after a probe."""
    request, replica = _request(failure), literal(failure.subjects["replica"])
    happenings = [each for event in failure.events for each in event.reply.happenings]
    routed = say.Routed(**failure.subjects)
    end = max(at for at, each in enumerate(happenings) if each == routed)
    at_ms = sum(each.ms for each in happenings[:end] if isinstance(each, say.TimePassed))
    excuses = [f"{request}.replica != {replica}", f'{request}.at["routed"] > {at_ms}']
    if failure.law == "room-was-seen":
        endings = '[(p.replica, p.outcome, p.at["probe_ended"]) for p in run.probes]'
        excuses.append(f'({replica}, "answer", {at_ms}) in {endings}')
    yield " or ".join(excuses)


def _prompt(failure: Failure) -> Iterator[str]:
    if failure.kind == "request":
        events = failure.events
        last = max(at for at, one in enumerate(events) if isinstance(one.command, say.Cancel))
        happenings = (each for event in events[:last] for each in event.reply.happenings)
        at_ms = sum(each.ms for each in happenings if isinstance(each, say.TimePassed))
        yield f"min({_request(failure)}.at.values(), default=math.inf) <= {at_ms}"
    else:
        batches = 'for b in run.batches.values() if b.at["round_cancelled"] < math.inf'
        yield f'all(b.at["round_ended"] == b.at["round_cancelled"] and b.is_cancelled {batches})'


def _end_well(failure: Failure) -> Iterator[str]:
    for _, failed in failure.last.after.moments(say.RequestFailed):
        yield f'run.requests[{literal(failed.request)}].at["request_failed"] == math.inf'
    for scene, cancelled in failure.last.after.moments(say.RequestCancelled):
        if not getattr(scene.caller(cancelled.request), "is_cancelled", False):
            yield f'run.requests[{literal(cancelled.request)}].at["request_cancelled"] == math.inf'


CONDITIONS = {
    "no-orphaned-probes": "not run.orphans()",
    "cancelled-probes-drained": "all(ms >= p.batch.deadline_ms for p, ms in run.left_behind())",
    "drain-bounded": "all(run.lasted_ms(b) <= 2 * b.deadline_ms for b in run.batches.values())",
    "deadline-within-limit": "all(one.deadline_ms <= {config.longest_deadline_ms}"
    " for one in run.batches.values())",
    "stragglers-logged": 'all("straggler_logged" in p.at for p, ms in run.left_behind() if ms)',
    "cancellation-prompt": _prompt,
    "results-applied-first": {
        # A router that keeps the replica goes on probing it, and may then find it dead.
        "": '{replica} in reply["members"]'
        ' or any(p.replica == {replica} and p.outcome == "dead" for p in run.probes)',
        "kept": '{replica} not in reply["members"]',
        "cache": 'reply["cached"].get({replica}) in {allowed}',
    },
    "errors-retrieved": 'not reply["unretrieved"]',
    "cleanup-errors-logged": (
        'all("error_logged" in p.at for p in run.probes if p.outcome == "cleanup_error")'
    ),
    "no-stranded-request": "run.requests[{request}].replica",
    "never-to-the-dead": _not_routed_there,
    "alive-on-return": _not_routed_there,
    "never-to-the-full": _not_routed_there,
    "room-was-seen": _not_routed_there,
    "requests-in-order": 'run.requests[{request}].at["routed"]'
    ' <= run.requests[{overtaker}].at["routed"]',
    "requests-end-well": _end_well,
    "no-leftover-tasks": 'reply["tasks"] == 0',
    "loop-never-frozen": 'not reply.get("is_frozen")',
}

export = HarnessExporter(CONDITIONS, ProbeReplay)
