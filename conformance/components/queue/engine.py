"""The engine's `PolicyQueue`, `Dispatcher` and `AsyncDispatcher` as a target."""

from typing import cast

from schedref import engine
from schedref.conformance.components.queue.bad_calls import make_bad_call
from schedref.conformance.components.queue.drivers import Awaited, Bare, Driver, Hosted
from schedref.conformance.target import Target
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config, Reply


class QueueEngine(Target):
    features = frozenset(say.FEATURES)
    queue_type: type[engine.PolicyQueue[str]] = engine.PolicyQueue
    dispatcher_type: type[engine.Dispatcher[str]] = engine.Dispatcher
    _driver: Driver | None = None

    def reset(self, config: Config) -> None:
        self.close()
        if config.bare:
            self._driver = Bare(config, self.queue_type)
        else:
            self._driver = (
                Awaited(config) if config.awaited else Hosted(config, self.dispatcher_type)
            )

    def close(self) -> None:
        if self._driver:
            self._driver.close()

    def step(self, command: Command) -> Reply:
        driver = cast(Driver, self._driver)
        match command:
            case say.Inspect():
                return Reply(view=driver.view())
            case say.BadInput(flaw):
                try:
                    make_bad_call(flaw, driver)
                except (TypeError, ValueError):
                    return Reply(invalid=True)
                return say.NOTHING
            case say.Submit(request, name) if not driver.config.named(name) or driver.holds(
                request
            ):
                return say.NOTHING
            case say.Advance(seconds, early_readings):
                driver.now_s += seconds
                driver.early_readings = early_readings if seconds else 0
        return driver.step(command)
