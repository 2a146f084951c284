"""Scalers with one planted bug each, and correct ones that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.scaler.machine import Scaler, Worker
from schedref.model.scaler.messages import Config

BOOK = FaultBook("scaler")


@BOOK.plant(
    "ignores-booting",
    "within-limits",
    "no-needless-launch",
    "matches-reference",
    rule=Scaler.to_launch,
)
def _(self: Scaler, config: Config, workers: list[Worker], needed: int) -> int:
    """Launches again for a worker that is still booting."""
    return Scaler.to_launch(self, config, [one for one in workers if not one.boot_ticks], needed)


@BOOK.plant("rounds-down", "demand-is-met", rule=Scaler.needed)
def _(self: Scaler, config: Config, tasks: int) -> int:
    """Launches no worker that would be only partly used."""
    return min(config.maximum, tasks // config.slots)


@BOOK.plant("cancels-booting", "no-needed-worker-stopped", "settles", rule=Scaler.to_stop)
def _(self: Scaler, config: Config, workers: list[Worker], needed: int) -> int:
    """Takes a booting worker for an idle one, and stops it."""
    booting = sum(one.boot_ticks > 0 for one in workers)
    return max(booting, Scaler.to_stop(self, config, workers, needed))


@BOOK.plant("no-delay", "idle-delay-kept", "lasting-delay-kept", rule=Scaler.to_stop)
def _(self: Scaler, config: Config, workers: list[Worker], needed: int) -> int:
    """Stops a worker as soon as it is not needed."""
    return Scaler.to_stop(self, evolve(config, delay_ticks=1), workers, needed)


@BOOK.plant("waits-for-demand", "fills-minimum", rule=Scaler.to_launch)
def _(self: Scaler, config: Config, workers: list[Worker], needed: int) -> int:
    """Keeps the minimum, but does not launch it."""
    return Scaler.to_launch(self, evolve(config, minimum=0), workers, needed)


@BOOK.plant("never-stops", "surplus-goes", rule=Scaler.to_stop)
def _(self: Scaler, config: Config, workers: list[Worker], needed: int) -> int:
    """Stops no worker."""
    return 0


@BOOK.variant("one-at-a-time")
class OneAtATime(Scaler):
    """Launches a worker only once the last is ready, and stops one at a tick."""

    def to_launch(self, config: Config, workers: list[Worker], needed: int) -> int:
        is_calm = not any(one.boot_ticks for one in workers)
        return min(int(is_calm), super().to_launch(config, workers, needed))

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        return min(1, super().to_stop(config, workers, needed))


@BOOK.variant("keeps-a-spare", rule=Scaler.needed)
def _(self: Scaler, config: Config, tasks: int) -> int:
    """Keeps one worker more than the demand needs."""
    return config.needed(tasks + config.slots)


@BOOK.variant("all-or-nothing", rule=Scaler.needed)
def _(self: Scaler, config: Config, tasks: int) -> int:
    """Launches the maximum for any demand."""
    return config.maximum if tasks else 0
