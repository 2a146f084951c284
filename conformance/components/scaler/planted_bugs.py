"""Scalers with one planted bug each, and correct ones that choose otherwise than the model."""

from schedref.conformance.planting import FaultBook
from schedref.model.immutable import evolve
from schedref.model.scaler.machine import Scaler, Worker
from schedref.model.scaler.messages import Config

BOOK = FaultBook("scaler")


@BOOK.plant("ignores-booting", "within-limits", "no-needless-launch", "matches-reference")
class IgnoresBooting(Scaler):
    """Launches again for a worker that is still booting."""

    def to_launch(self, config: Config, workers: list[Worker], needed: int) -> int:
        return super().to_launch(config, [one for one in workers if not one.boot_ticks], needed)


@BOOK.plant("rounds-down", "demand-is-met")
class RoundsDown(Scaler):
    """Launches no worker that would be only partly used."""

    def needed(self, config: Config, tasks: int) -> int:
        return min(config.maximum, tasks // config.slots)


@BOOK.plant("cancels-booting", "no-needed-worker-stopped", "settles")
class CancelsBooting(Scaler):
    """Takes a booting worker for an idle one, and stops it."""

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        booting = sum(one.boot_ticks > 0 for one in workers)
        return max(booting, super().to_stop(config, workers, needed))


@BOOK.plant("no-delay", "idle-delay-kept", "lasting-delay-kept")
class NoDelay(Scaler):
    """Stops a worker as soon as it is not needed."""

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        return super().to_stop(evolve(config, delay_ticks=1), workers, needed)


@BOOK.plant("waits-for-demand", "fills-minimum")
class WaitsForDemand(Scaler):
    """Keeps the minimum, but does not launch it."""

    def to_launch(self, config: Config, workers: list[Worker], needed: int) -> int:
        return super().to_launch(evolve(config, minimum=0), workers, needed)


@BOOK.plant("never-stops", "surplus-goes")
class NeverStops(Scaler):
    """Stops no worker."""

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        return 0


@BOOK.variant("one-at-a-time")
class OneAtATime(Scaler):
    """Launches a worker only once the last is ready, and stops one at a tick."""

    def to_launch(self, config: Config, workers: list[Worker], needed: int) -> int:
        is_calm = not any(one.boot_ticks for one in workers)
        return min(int(is_calm), super().to_launch(config, workers, needed))

    def to_stop(self, config: Config, workers: list[Worker], needed: int) -> int:
        return min(1, super().to_stop(config, workers, needed))


@BOOK.variant("keeps-a-spare")
class KeepsASpare(Scaler):
    """Keeps one worker more than the demand needs."""

    def needed(self, config: Config, tasks: int) -> int:
        return config.needed(tasks + config.slots)


@BOOK.variant("all-or-nothing")
class AllOrNothing(Scaler):
    """Launches the maximum for any demand."""

    def needed(self, config: Config, tasks: int) -> int:
        return config.maximum if tasks else 0
