"""Checks on callers' values. Each raises before anything has changed."""

import asyncio
import inspect
import math
from collections.abc import Callable, Iterable, Mapping
from numbers import Integral, Real
from typing import TypeVar

Value = TypeVar("Value")
Function = TypeVar("Function", bound=Callable[..., object])
Clock = Callable[[], float]
# Nothing can cancel a plain function, so there `CancelledError` is an error like any other.
CALLBACK_ERRORS = (Exception, asyncio.CancelledError)

# Resources are counted in these parts of a whole, so that sums of fractions are exact.
UNIT = 10_000
# Floats this close below a whole number of parts stand for that number, as 1 - 0.9 does for 0.1.
RESIDUE = 1e-9
# From here on a float is too coarse to tell residue from a share that was rounded up.
_COARSE = 2**32
# Sums of amounts must still be floats.
_HUGE = 1e200


def non_negative(value: object, name: str, *, allow_infinity: bool = False) -> float:
    if type(value) not in (int, float) and (isinstance(value, bool) or not isinstance(value, Real)):
        raise TypeError(f"{name} must be a number, not {value!r}")
    try:
        number = float(value)  # type: ignore[arg-type]
    except OverflowError:
        raise ValueError(f"{name} is too large") from None
    if not number >= 0 or (number == math.inf and not allow_infinity):
        kind = "" if allow_infinity else "finite and "
        raise ValueError(f"{name} must be {kind}at least 0, not {value!r}")
    return number


def whole_number(value: object, name: str, *, minimum: int = 0) -> int:
    if type(value) is not int:
        if isinstance(value, bool) or not isinstance(value, Integral):
            raise TypeError(f"{name} must be a whole number, not {value!r}")
        value = int(value)
    if value < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value}")
    return value


def callback(function: Function, name: str) -> Function:
    """Nothing would await an `async def`, so its body would never run."""
    if not callable(function):
        raise TypeError(f"{name} must be a function, not {function!r}")
    for called in (function, type(function).__call__):
        if inspect.iscoroutinefunction(called) or inspect.isasyncgenfunction(called):
            raise TypeError(f"{name} must be a plain function, not an async def: {function!r}")
    return function


def truncated(number: float) -> int:
    """In UNIT parts, rounded down as in Ray's core, so that every even split of a node fits."""
    whole = int(number)
    parts = (number - whole) * UNIT
    if parts != int(parts):
        error = math.ulp(number) / 2
        parts += UNIT * (max(error, RESIDUE) if number < _COARSE else -error)
    return whole * UNIT + math.floor(parts)


def units(amount: object, name: str) -> int:
    """An amount in UNIT parts. One that is too small to count is an error, not free."""
    number = non_negative(amount, name)
    if number > _HUGE:
        raise ValueError(f"{name} must be at most {_HUGE:g}, not {number:g}")
    parts = truncated(number)
    if number and not parts:
        raise ValueError(f"{name} must be 0 or at least {1 / UNIT}, not {amount!r}")
    return parts


def exact_amounts(resources: Mapping[str, float], owner: str) -> dict[str, int]:
    if not isinstance(resources, Mapping):
        raise TypeError(f"{owner} must map resource names to amounts, not {resources!r}")
    parts = {}
    for name, amount in resources.items():
        if not isinstance(name, str):
            raise TypeError(f"{owner}: a resource's name must be a string, not {name!r}")
        # Whole amounts skip the calls, which would take most of the time.
        if type(amount) in (int, float) and 0 <= amount <= 2**53 and not amount % 1:
            parts[name] = int(amount) * UNIT
        else:
            parts[name] = units(amount, f"{owner}: {name}")
    return parts


def all_of(kind: type[Value], values: Iterable[Value], what: str) -> tuple[Value, ...]:
    if not isinstance(values, Iterable):
        raise TypeError(f"{what} must be a list of {kind.__name__} values, not {values!r}")
    values = tuple(values)
    for value in values:
        if not isinstance(value, kind):
            raise TypeError(f"{what} must hold {kind.__name__} values, not {value!r}")
    return values
