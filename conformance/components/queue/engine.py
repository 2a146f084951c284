"""The engine's `PolicyQueue`, `Dispatcher` and `AsyncDispatcher` as a target."""

from typing import cast

from schedref import engine
from schedref.conformance.components.queue.bad_calls import make_bad_call
from schedref.conformance.components.queue.drivers import Awaited, Bare, Hosted, Side
from schedref.conformance.target import Target
from schedref.model.queue.messages import (
    FEATURES,
    NOTHING,
    Advance,
    BadInput,
    Command,
    Config,
    Inspect,
    Reply,
    Submit,
)


class QueueEngine(Target):
    features = frozenset(FEATURES)
    queue_type: type[engine.PolicyQueue[str]] = engine.PolicyQueue
    dispatcher_type: type[engine.Dispatcher[str]] = engine.Dispatcher
    _side: Side | None = None

    def reset(self, config: Config) -> None:
        self.close()
        if config.bare:
            self._side = Bare(config, self.queue_type)
        else:
            self._side = Awaited(config) if config.awaited else Hosted(config, self.dispatcher_type)

    def close(self) -> None:
        if self._side:
            self._side.close()

    def step(self, command: Command) -> Reply:
        side = cast(Side, self._side)
        match command:
            case Inspect():
                return Reply(view=side.view())
            case BadInput(flaw):
                try:
                    make_bad_call(flaw, side)
                except (TypeError, ValueError):
                    return Reply(invalid=True)
                return NOTHING
            case Submit(request, name) if not side.config.named(name) or side.holds(request):
                return NOTHING
            case Advance(seconds, early_readings):
                side.now_s += seconds
                side.early_readings = early_readings if seconds else 0
        return side.step(command)
