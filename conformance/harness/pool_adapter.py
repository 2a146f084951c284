"""Makes an adapter of a user's `Pool`, after a first look at what it can do."""

import copy
import gc
import random
import traceback
from contextlib import suppress
from typing import Any

from schedref.conformance.errors import CannotJudge, InputError
from schedref.conformance.harness.pool_loop import SteppedLoop
from schedref.conformance.harness.pool_sandbox import sandbox
from schedref.conformance.harness.pool_world import Plain, PoolWorld, describe
from schedref.pools import Pool

_OPTIONAL_METHODS = ("discard", "resize", "close", "free")
# As many as any case has.
_CALLERS = "ABCDEFGH"


class PoolAdapter:
    def __init__(self, user: Pool) -> None:
        _check_shape(user)
        self.name: str = getattr(user, "name", type(user).__name__)
        self.component = user.component
        self._user = user
        self._loop = SteppedLoop()
        self._world: PoolWorld | None = None
        self._undo = sandbox()
        self._undo.callback(random.setstate, random.getstate())
        # The collector runs only when the world asks for it, so that a case replays exactly.
        # Freezing what is older than the cases keeps that quick.
        self._resume_collector = gc.enable if gc.isenabled() else gc.disable
        self._undo.callback(gc.unfreeze)
        gc.freeze()
        try:
            self.features = _declared(user) | self._first_look()
        except BaseException:
            self.close()
            raise
        gc.freeze()

    def reset(self, config: Plain) -> None:
        self._end_case()
        self._loop = SteppedLoop()
        self._loop.creeps = config.get("clock_creeps", False)
        gc.disable()
        random.seed(0)
        with self._loop.entered():
            self._world = PoolWorld(copy.copy(self._user), self._loop, config)

    def step(self, command: Plain) -> Plain:
        if self._world is None:
            raise CannotJudge("a step needs a reset before it")
        with self._loop.entered():
            return self._world.step(command)

    def close(self) -> None:
        self._end_case()
        self._undo.close()

    def _end_case(self) -> None:
        if self._world is not None:
            with suppress(CannotJudge), self._loop.entered():
                self._world.abandon()
        self._world = None
        self._loop.close()
        self._resume_collector()

    def _first_look(self) -> frozenset[str]:
        """Uses the pool with nothing going wrong. An error here is most likely the class's."""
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
        return found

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
        replies = [self.step({"after_ms": 0, "then": None, **command}) for command in commands]
        events = [event for reply in replies for event in reply.get("events", ())]
        found = {
            "connections": world.server.opened,
            "resources": any(event.get("resource") is not None for event in events),
        }
        return frozenset(feature for feature, is_there in found.items() if is_there)


def _declared(user: Pool) -> frozenset[str]:
    features = {"creeping-clock", *(each for each in _OPTIONAL_METHODS if hasattr(user, each))}
    flags = {"first-come": user.first_come, "many": not user.is_lock, "timeout": user.timeout_error}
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
    if user.is_lock and hasattr(user, "resize"):
        raise InputError(f"{name} cannot both be a lock and have resize")
    if getattr(user, "timeout", None) is not None:
        raise InputError(f"{name}.timeout is set by each case; declare `timeout_error` instead")
    for field in ("timeout_error", "full_error"):
        value = getattr(user, field)
        for error in value if isinstance(value, tuple) else (value,):
            if not (isinstance(error, type) and issubclass(error, BaseException)):
                raise InputError(f"{name}.{field} must be a class of exception, not {error!r}")
