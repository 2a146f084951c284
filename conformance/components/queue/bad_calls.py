"""The call on the engine that each flaw stands for."""

import math
from contextlib import suppress
from typing import Any

from schedref import engine
from schedref.conformance.components.queue.sides import Side
from schedref.model.queue.messages import Flaw

REQUESTS: dict[Flaw, dict[str, Any]] = {
    Flaw.NEGATIVE_TOKENS: {"tokens": -1},
    Flaw.FRACTIONAL_TOKENS: {"tokens": 1.5},
    Flaw.TOO_MANY_TOKENS: {"tokens": 2**53 + 1},
    Flaw.NEGATIVE_CACHED_TOKENS: {"cached_tokens": -1},
    Flaw.FRACTIONAL_COUNTS: {"tokens": 1.5, "cached_tokens": 0.5},
    Flaw.FRACTIONAL_PRIORITY: {"strict_priority": 0.5},
    Flaw.NEGATIVE_PRIORITY: {"strict_priority": -1},
    Flaw.TRUE_AS_JUMP: {"priority_jump": True},
    Flaw.INFINITE_JUMP: {"priority_jump": math.inf},
    Flaw.NEGATIVE_TIMEOUT: {"timeout_s": -1},
    Flaw.HUGE_TIMEOUT: {"timeout_s": 10**400},
    Flaw.UNKNOWN_CLASS: {"policy_class": None},
    Flaw.PINNED_AND_ALLOWED: {"worker": 1, "allowed": [1]},
    Flaw.NO_ALLOWED_WORKER: {"allowed": []},
}
CLASSES: dict[Flaw, list[dict[str, Any]]] = {
    Flaw.NO_CLASSES: [],
    Flaw.REPEATED_CLASS: [{"name": "a"}, {"name": "a"}],
    Flaw.NUMBER_AS_NAME: [{"name": 7}],
    Flaw.ZERO_QUANTUM: [{"name": "a", "quantum": 0}],
    Flaw.UNKNOWN_POLICY: [{"name": "a", "policy": "random"}],
    Flaw.NEGATIVE_FRACTION: [{"name": "a", "busy_fraction": -0.5}],
    Flaw.NEGATIVE_LIMIT: [{"name": "a", "request_limit": -1}],
}


def make_bad_call(flaw: Flaw, side: Side) -> None:
    if flaw in REQUESTS:
        # A request that is turned away for another reason was not found invalid.
        with suppress(engine.QueueFull, engine.NoWorker):
            side.call(**{"policy_class": side.config.classes[0].name, **REQUESTS[flaw]})
    elif flaw in CLASSES:
        engine.PolicyQueue([engine.PolicyClass(**fields) for fields in CLASSES[flaw]])
    else:
        _misuse_another_queue(flaw, "a")


def _misuse_another_queue(flaw: Flaw, name: Any) -> None:
    classes = [engine.PolicyClass(name)]
    match flaw:
        case Flaw.NAME_AS_CLASS:
            engine.PolicyQueue([name])
        case Flaw.NAME_AS_HANDLE:
            engine.PolicyQueue(classes).cancel(name)
        case Flaw.FOREIGN_HANDLE:
            handle = engine.PolicyQueue[str](classes).enqueue("", name)
            engine.PolicyQueue[str](classes).cancel(handle)
        case Flaw.NULL_WORKER:
            engine.Dispatcher(classes, print).add_worker(None)
