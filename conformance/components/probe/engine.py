"""The engine's `Router` as a target."""

import logging
from collections.abc import Iterable, Sequence
from functools import partial

from attrs import asdict, frozen

from schedref.conformance.harness.probe_world import Plain, ProbeWorld
from schedref.conformance.target import is_refused
from schedref.engine import ReplicaDied, ReplicaUnavailable, Router
from schedref.model.probe.messages import Config


@frozen
class _Replica:
    name: str
    limit: int
    world: ProbeWorld

    async def probe(self) -> int:
        return await self.world.answer(self.name)

    def __str__(self) -> str:
        return f"replica {self.name!r}"


class _WatchedRouter(Router[_Replica]):
    world: ProbeWorld

    def candidates(self, attempt: int) -> Sequence[_Replica]:
        drawn = super().candidates(attempt)
        self.world.drew((replica.name for replica in drawn), attempt)
        return drawn

    async def probe(self, replicas: Iterable[_Replica], deadline_s: float) -> dict[_Replica, int]:
        replicas = list(replicas)
        with self.world.round((replica.name for replica in replicas), deadline_s):
            return await super().probe(replicas, deadline_s)


class RouterEngine(ProbeWorld):
    features = (
        *("view", "logs", "races", "counts", "bad-input", "creeping-clock", "interruptions"),
        *("slow-probes", "recalls"),
    )

    def __init__(self) -> None:
        super().__init__(logging.getLogger("schedref.router"))

    def build(self, config: Plain) -> None:
        self._replicas: dict[str, _Replica] = {}
        # The usual settings are left out, so that the engine's defaults are judged too.
        config = config | {"slow_deadline_ms": config.get("slow_deadline_ms") or 0}
        settings = {
            name.replace("_ms", "_s"): config[name] and config[name] / 1000
            for name, usual in asdict(Config(slow_deadline_ms=60_000)).items()
            if name.endswith("_ms") and config[name] != usual
        }
        self._router = _WatchedRouter(clock=self.loop.wall_time, seed=0, **settings)
        self._router.world = self

    def step(self, command: Plain) -> Plain:
        if command["type"] != "bad_input":
            return super().step(command)
        is_invalid = is_refused(self.loop.call, self._misuse, command["flaw"])
        rest = {"type": "wait", "ms": 0, "turns": command["turns"]}
        return super().step(rest) | {"invalid": is_invalid}

    def _misuse(self, flaw: str) -> None:
        stranger = _Replica("stranger", 0, self)
        lists: Plain = {
            "zero_limit": {stranger: 0},
            "no_limits": [stranger],
            "name_as_replica": {stranger.name: 1},
        }
        if flaw == "zero_deadline":
            Router(deadline_s=0)
        elif flaw == "zero_backoff":
            Router(backoff_s=0)
        else:
            self._router.update(lists[flaw])

    def add_replica(self, join: Plain) -> _Replica:
        self._replicas[join["replica"]] = _Replica(join["replica"], join["limit"], self)
        return self._replicas[join["replica"]]

    def update(self, listed: list[str]) -> None:
        self._router.update({self._replicas[name]: self._replicas[name].limit for name in listed})

    def report(self, replica: str, news: str, queue_length: int) -> None:
        router = self._router
        calls: Plain = {
            "answer": partial(router.report, queue_length=queue_length),
            "dead": router.report_dead,
            "unavailable": router.report_unavailable,
            "sent": router.report_sent,
            "finished": router.report_finished,
        }
        calls[news](self._replicas[replica])

    async def choose(self, request: Plain) -> str:
        choosing = self._router.choose(retry=True) if request["is_retry"] else self._router.choose()
        return (await choosing).name

    def view(self) -> dict[str, int | None]:
        return {one.name: self._router.queue_length(one) for one in self._router.replicas}

    def error(self, result: str) -> Exception:
        return ReplicaDied() if result == "dead" else ReplicaUnavailable()
