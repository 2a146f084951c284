"""The cloud, as a scaler sees it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

WORKERS_MAX = 1000


@dataclass
class Cloud:
    """A fake cloud, with workers numbered from 1. Times are seconds of `time.monotonic`."""

    now: float
    minimum: int
    maximum: int
    # The tasks that one worker runs.
    slots: int
    # How long to wait before scaling down. It is a whole number of periods.
    delay_s: float
    # The tasks that wait or run.
    demand: int = 0
    _next_id: int = 1
    _workers: list[int] = field(default_factory=list)
    # For each ready worker: its tasks, and when it last had one or else became ready.
    _ready: dict[int, tuple[int, float]] = field(default_factory=dict)
    # Since the last decision was taken from it.
    _launched: list[int] = field(default_factory=list)
    _stopped: list[int] = field(default_factory=list)

    @property
    def workers(self) -> list[int]:
        """Oldest first, booting or ready."""
        return [each for each in (*self._workers, *self._launched) if each not in self._stopped]

    def ready(self) -> list[int]:
        return [each for each in self._ready if each not in self._stopped]

    def running(self, worker: int) -> int:
        """The tasks on a ready worker. They fill the oldest workers first."""
        return self._ready[worker][0]

    def idle_s(self, worker: int) -> float:
        """How long a ready worker has been without a task."""
        return self.now - self._ready[worker][1]

    def launch(self) -> int:
        """The new worker's id. If the launch fails, the worker is gone by the next tick."""
        if len(self._workers) + len(self._launched) >= WORKERS_MAX:
            raise RuntimeError(f"it launches more than {WORKERS_MAX:,} workers")
        self._launched.append(self._next_id)
        self._next_id += 1
        return self._launched[-1]

    def stop(self, worker: int) -> None:
        """Stops it at once. One that has gone already is left alone."""
        if type(worker) is not int or not 0 < worker < self._next_id:
            raise ValueError(f"cloud.stop takes an id that cloud.launch gave, not {worker!r}")
        self._stopped.append(worker)

    def _see(self, now: float, demand: int, workers: Sequence[int], ready: Sequence[int]) -> None:
        self.now, self.demand, self._workers = now, demand, list(workers)
        before, self._ready = self._ready, {}
        for place, worker in enumerate(ready):
            tasks = max(0, min(self.slots, demand - place * self.slots))
            self._ready[worker] = tasks, now if tasks or worker not in before else before[worker][1]

    def _decision(self) -> tuple[int, list[int]]:
        decision = len(self._launched), self._stopped
        self._workers, self._launched, self._stopped = self.workers, [], []
        return decision
