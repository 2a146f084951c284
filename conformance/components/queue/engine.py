"""The engine's `PolicyQueue`, `Dispatcher` and `AsyncDispatcher` as a target."""

import math
from contextlib import suppress
from typing import Any, cast

from schedref import engine
from schedref.conformance.components.queue.drivers import Awaited, Bare, Driver, Hosted
from schedref.conformance.target import Target, is_refused
from schedref.model.queue import messages as say
from schedref.model.queue.messages import Command, Config, Misuse, Reply

BAD_REQUESTS: dict[Misuse, dict[str, Any]] = {
    Misuse.NEGATIVE_TOKENS: {"tokens": -1},
    Misuse.FRACTIONAL_TOKENS: {"tokens": 1.5},
    Misuse.TOO_MANY_TOKENS: {"tokens": 2**53 + 1},
    Misuse.NEGATIVE_CACHED_TOKENS: {"cached_tokens": -1},
    Misuse.FRACTIONAL_COUNTS: {"tokens": 1.5, "cached_tokens": 0.5},
    Misuse.FRACTIONAL_PRIORITY: {"strict_priority": 0.5},
    Misuse.NEGATIVE_PRIORITY: {"strict_priority": -1},
    Misuse.TRUE_AS_JUMP: {"priority_jump": True},
    Misuse.INFINITE_JUMP: {"priority_jump": math.inf},
    Misuse.NEGATIVE_TIMEOUT: {"timeout_s": -1},
    Misuse.HUGE_TIMEOUT: {"timeout_s": 10**400},
    Misuse.UNKNOWN_CLASS: {"policy_class": None},
    Misuse.PINNED_AND_ALLOWED: {"worker": 1, "allowed": [1]},
    Misuse.NO_ALLOWED_WORKER: {"allowed": []},
}
BAD_CLASSES: dict[Misuse, list[dict[str, Any]]] = {
    Misuse.NO_CLASSES: [],
    Misuse.REPEATED_CLASS: [{"name": "a"}, {"name": "a"}],
    Misuse.NUMBER_AS_NAME: [{"name": 7}],
    Misuse.ZERO_QUANTUM: [{"name": "a", "quantum": 0}],
    Misuse.UNKNOWN_POLICY: [{"name": "a", "policy": "random"}],
    Misuse.NEGATIVE_FRACTION: [{"name": "a", "busy_fraction": -0.5}],
    Misuse.NEGATIVE_LIMIT: [{"name": "a", "request_limit": -1}],
}


class QueueEngine(Target):
    features = frozenset(say.FEATURES)
    queue_type: type[engine.PolicyQueue[str]] = engine.PolicyQueue
    dispatcher_type: type[engine.Dispatcher[str]] = engine.Dispatcher
    _driver: Driver | None = None

    def reset(self, config: Config) -> None:
        self.close()
        if config.bare:
            self._driver = Bare(config, self.queue_type)
        elif config.awaited:
            self._driver = Awaited(config)
        else:
            self._driver = Hosted(config, self.dispatcher_type)

    def close(self) -> None:
        if self._driver:
            self._driver.close()

    def step(self, command: Command) -> Reply:
        driver = cast(Driver, self._driver)
        match command:
            case say.Inspect():
                return Reply(view=driver.view())
            case say.BadInput(flaw):
                return Reply(invalid=is_refused(_make_bad_call, flaw, driver))
            case say.Submit(request, name):
                if not driver.config.named(name) or driver.holds(request):
                    return say.NOTHING
            case say.Advance(seconds, early_readings):
                driver.now_s += seconds
                driver.early_readings = early_readings if seconds else 0
        return driver.step(command)


def _make_bad_call(flaw: Misuse, driver: Driver) -> None:
    if flaw in BAD_REQUESTS:
        # A request that is turned away for another reason was not found invalid.
        with suppress(engine.QueueFull, engine.NoWorker):
            driver.call(**{"policy_class": driver.config.classes[0].name, **BAD_REQUESTS[flaw]})
    elif flaw in BAD_CLASSES:
        engine.PolicyQueue([engine.PolicyClass(**fields) for fields in BAD_CLASSES[flaw]])
    else:
        _misuse_another_queue(flaw, "a")


def _misuse_another_queue(flaw: Misuse, name: Any) -> None:
    classes = [engine.PolicyClass(name)]
    match flaw:
        case Misuse.NAME_AS_CLASS:
            engine.PolicyQueue([name])
        case Misuse.NAME_AS_HANDLE:
            engine.PolicyQueue(classes).cancel(name)
        case Misuse.FOREIGN_HANDLE:
            handle = engine.PolicyQueue[str](classes).enqueue("", name)
            engine.PolicyQueue[str](classes).cancel(handle)
        case Misuse.NAME_AS_TICKET:
            engine.Dispatcher(classes, print).finish(name)
        case Misuse.NO_BATCH:
            engine.Dispatcher([engine.PolicyClass(name, busy_fraction=0.5)], print).add_worker(1)
        case Misuse.NULL_WORKER:
            engine.Dispatcher(classes, print).add_worker(None)
