"""Puts the commands of `scaler` to an autoscaler."""

from collections.abc import Callable, Iterator
from typing import Any

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.harness.calls import CallAdapter, Driver, World
from schedref.conformance.harness.described import Plain
from schedref.conformance.harness.virtual_loop import VirtualLoop
from schedref.scalers import Cloud

PERIODS_S = (0.001, 86_400)


class ScalerWorld(World):
    def __init__(self, config: Plain, call: Callable[..., Plain]) -> None:
        super().__init__(config, call)
        self.ticks = 0
        # The tick at which each worker is ready, oldest first.
        self.workers: dict[int, int] = {}
        self._next_id = 1

    @property
    def ready(self) -> list[int]:
        return [worker for worker, tick in self.workers.items() if tick <= self.ticks]

    def step(self, command: Plain) -> Plain:
        if command["type"] == "crash":
            for worker in list(self.workers)[command["position"] :][:1]:
                del self.workers[worker]
            return {"type": "outcome"}
        ticks = (self._tick(number + 1, command) for number in range(command["ticks"]))
        changes = [change for change in ticks if change["launched"] or change["stopped"]]
        return {"type": "outcome", "changes": changes, "ready": len(self.ready)}

    def _tick(self, number: int, demand: Plain) -> Plain:
        self.ticks += 1
        view = {"workers": list(self.workers), "ready": self.ready, "next_id": self._next_id}
        decision = self.call("tick", number=self.ticks, demand=demand["tasks"], **view)
        if "stop" not in decision:
            raise CannotJudge('the answer to a tick must have the type "decision"')
        stop, first = set(decision["stop"]), self._next_id
        self._next_id += decision["launch"]
        new = [worker for worker in range(first, self._next_id) if worker not in stop]
        stopped = [self.workers.pop(worker) for worker in stop.intersection(self.workers)]
        workers = len(self.workers) + len(new)
        if not demand["launches_fail"]:
            self.workers.update(dict.fromkeys(new, self.ticks + 1 + self.config["boot_ticks"]))
        return {"tick": number, "launched": len(new), "stopped": len(stopped), "workers": workers}


class ScalerDriver(Driver):
    def __init__(self, user: Any, loop: VirtualLoop, config: Plain) -> None:
        super().__init__(user, loop, config)
        limits = config["minimum"], config["maximum"], config["slots"]
        self._cloud = Cloud(loop.time(), *limits, config["delay_ticks"] * user.period_s)
        self._scaler = self.invoke("create", self._cloud)
        self._began_ms = loop.now_ms

    def __call__(self, type: str, **tick: Any) -> Plain:
        due_ms = self._began_ms + round(tick["number"] * self.user.period_s * 1000)
        self.loop.advance(max(0, due_ms - self.loop.now_ms))
        self._cloud._see(self.loop.time(), tick["demand"], tick["workers"], tick["ready"])
        self.invoke("tick", self._scaler, self._cloud)
        launch, stop = self._cloud._decision()
        return {"launch": launch, "stop": stop}


class ScalerAdapter(CallAdapter):
    world, driver, required = ScalerWorld, ScalerDriver, 2
    methods = ("create(self, cloud)", "tick(self, scaler, cloud)")
    optional = ("has_slots", "fills_minimum")
    calm_config = {"minimum": 0, "maximum": 4, "slots": 1, "delay_ticks": 1, "boot_ticks": 0}  # noqa: RUF012

    def _declared(self) -> set[str]:
        way, period_s, (low, high) = self._user.scale_down, self._user.period_s, PERIODS_S
        if way not in (None, "idle", "lasting"):
            raise InputError(f'{self.name}.scale_down must be "idle" or "lasting", not {way!r}')
        if type(period_s) not in (int, float) or not low <= period_s <= high:
            raise InputError(f"{self.name}.period_s must be {low} to {high:,}, not {period_s!r}")
        # To wait for each worker is to wait for the first of them too.
        return super()._declared() | ({way, "lasting"} if way else set())

    def _calm_commands(self) -> Iterator[Plain]:
        for tasks in (1, 0):
            yield {"type": "demand", "tasks": tasks, "ticks": 4, "launches_fail": False}
