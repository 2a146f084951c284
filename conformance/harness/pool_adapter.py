"""Makes an adapter of a user's `Pool`, after a first look at what it can do."""

import traceback
from collections.abc import Callable
from typing import Any

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.harness.described import DescribedAdapter, Plain, World, describe
from schedref.conformance.harness.pool_tasks import TaskWorld
from schedref.pools import Pool

_OPTIONAL_METHODS = ("discard", "resize", "close", "free")
_CALLERS = "ABCDEFGH"
# In a whole case, so that it never adds up to a millisecond.
_CREEP_US = 900


class PoolAdapter(DescribedAdapter):
    methods = (
        "create(self, limit)",
        "acquire(self, pool)",
        "release(self, pool, held)",
        "use(self, pool)",
        "discard(self, pool, held)",
        "resize(self, pool, limit)",
        "close(self, pool)",
        "free(self, pool)",
        "resource(self, held)",
    )
    world_class: Callable[[Any, Any, Plain], World] = TaskWorld

    def _begin(self, user: Any, config: Plain) -> World:
        self._loop.creep_us = _CREEP_US * config.get("clock_creeps", False)
        return self.world_class(user, self._loop, config)

    def _first_look(self) -> frozenset[str]:
        """Uses the pool with nothing going wrong. An error here is most likely the class's."""
        _check_shape(self._user)
        errors: list[BaseException] = []
        try:
            found = self._use_calmly(errors)
        except CannotJudge:
            raise
        except Exception as error:
            errors.append(error)
        if errors:
            place = traceback.extract_tb(errors[0].__traceback__)[-1]
            raise CannotJudge(
                f"with nothing cancelled and nothing failing, it raised {describe(errors[0])} "
                f"({place.filename}, line {place.lineno}). If that is how a full pool turns a "
                "caller away, name the exception as `full_error`"
            ) from errors[0]
        if not self._user.is_lock and self._admitted(2) == self._admitted(3) == 1:
            raise CannotJudge(
                "it admits one holder whatever the limit. If it is a lock, set `is_lock = True`"
            )
        if self._user.replaces_dropped and "lent-connections" not in found:
            raise CannotJudge(
                "it sets `replaces_dropped`, but no holder is seen with a connection. Open them "
                "with `self.connect`, and define `resource` if the library wraps them"
            )
        if self._user.drops_interrupted and "resources" not in found:
            raise CannotJudge("it sets `drops_interrupted`, so `resource` must say what is held")
        return _declared(self._user) | found

    def _admitted(self, limit: int) -> Any:
        self.reset({"limit": limit, "timeout_ms": None, "is_slow": False})
        return self.step({"type": "refill"})["admitted"]

    def _use_calmly(self, errors: list[BaseException]) -> frozenset[str]:
        self.reset({"limit": 1, "timeout_ms": None, "is_slow": False})
        world: Any = self._world
        world.on_error = errors.append
        commands: list[Plain] = [{"type": "ask", "caller": name} for name in _CALLERS]
        commands.insert(1, {"type": "calm"})
        if hasattr(self._user, "discard"):
            commands.append({"type": "release", "caller": "A", "is_broken": True})
        if hasattr(self._user, "resize"):
            commands.append({"type": "resize", "limit": 1})
        commands += [{"type": "drain"}, *[{"type": "close"}] * hasattr(self._user, "close")]
        replies = [self.step(command) for command in commands]
        events = [event for reply in replies for event in reply.get("events", ())]
        found = {
            "connections": world.server.opened,
            "lent-connections": world.has_lent_a_connection,
            "resources": any(event.get("resource") is not None for event in events),
        }
        return frozenset(feature for feature, is_there in found.items() if is_there)


def _declared(user: Pool) -> frozenset[str]:
    features = {
        "creeping-clock",
        "time",
        *(each for each in _OPTIONAL_METHODS if hasattr(user, each)),
    }
    flags = {
        "first-come": user.first_come,
        "many": not user.is_lock,
        "timeout": user.timeout_error,
        "raising": hasattr(user, "use"),
        "drops-interrupted": user.drops_interrupted,
        "drops": user.replaces_dropped,
        "close-in-use": user.closes_in_use,
        "cancel": user.cancels,
        "repeated-cancel": user.cancels,
        "no-cancel": not user.cancels,
    }
    return frozenset(features | {feature for feature, is_set in flags.items() if is_set})


def _check_shape(user: Pool) -> None:
    name = type(user).__name__
    ways = [method for method in ("acquire", "release", "use") if hasattr(user, method)]
    if not hasattr(user, "create"):
        raise InputError(f"{name} needs create(self, limit)")
    if ways not in (["acquire", "release"], ["use"]):
        raise InputError(
            f"{name} needs either acquire(self, pool) and release(self, pool, held), or "
            f"use(self, pool); it has {' and '.join(ways) or 'none of them'}"
        )
    if user.drops_interrupted and ways != ["use"]:
        raise InputError(f"{name}.drops_interrupted needs use(self, pool): release sees no error")
    if user.closes_in_use and not hasattr(user, "close"):
        raise InputError(f"{name}.closes_in_use needs close(self, pool)")
    if user.is_lock and hasattr(user, "resize"):
        raise InputError(f"{name} cannot both be a lock and have resize")
    if getattr(user, "timeout", None) is not None:
        raise InputError(f"{name}.timeout is set by each case; declare `timeout_error` instead")
    for field in ("timeout_error", "full_error"):
        value = getattr(user, field)
        for error in value if isinstance(value, tuple) else (value,):
            if not (isinstance(error, type) and issubclass(error, BaseException)):
                raise InputError(f"{name}.{field} must be a class of exception, not {error!r}")
