"""attrs' `frozen` and `evolve`, made quick: search spends a third of its time on them otherwise.

attrs sets each field of a frozen class through a call. Here a value is an instance of an unfrozen
twin while plain assignments fill it, and then gets the frozen class.
"""

from collections.abc import Callable
from functools import partial, update_wrapper
from typing import TYPE_CHECKING, Any

import attrs

__all__ = ["evolve", "frozen"]

_CACHED_HASH = "_attrs_cached_hash"

_Copier = Callable[[Any, dict[str, Any]], Any]


def _is_plain(kind: type) -> bool:
    return not kind.__dictoffset__ and not any(
        one.converter or one.validator or not one.init or one.alias != one.name
        for one in attrs.fields(kind)
    )


def _filler(kind: Any, parameters: str, *filling: str, result: str = "None") -> Any:
    """A function that runs these lines on `self`, and then freezes it."""
    lines = [
        f"def fill({parameters}):",
        *filling,
        *[f"self.{_CACHED_HASH} = None"] * hasattr(kind, _CACHED_HASH),
        "self.__class__ = _kind",
        *["self.__attrs_post_init__()"] * hasattr(kind, "__attrs_post_init__"),
        f"return {result}",
    ]
    unfrozen = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    names: dict[str, Any] = {
        "_kind": kind,
        "_twin": type("twin", (kind,), {"__slots__": (), **unfrozen}),
        "_set_class": vars(object)["__class__"].__set__,
        "_init": kind.__init__,
    }
    exec("\n    ".join(lines), names)
    return names["fill"]


def _copier(kind: type) -> _Copier:
    if not _is_plain(kind):
        return lambda value, changes: attrs.evolve(value, **changes)
    copy: _Copier = _filler(
        kind,
        "old, changes",
        "self = _twin()",
        *(f"self.{one.name} = old.{one.name}" for one in attrs.fields(kind)),
        "for name in changes: setattr(self, name, changes[name])",
        result="self",
    )
    return copy


def _with_quick_init(kind: Any) -> Any:
    fields = attrs.fields(kind)
    if _is_plain(kind) and not any(f.kw_only or hasattr(f.default, "factory") for f in fields):
        parameters = ", ".join(["self", *(one.name for one in fields)])
        init = _filler(
            kind,
            parameters,
            f"if self.__class__ is not _kind: return _init({parameters})",
            "_set_class(self, _twin)",
            *(f"self.{one.name} = {one.name}" for one in fields),
        )
        init.__defaults__ = kind.__init__.__defaults__
        kind.__init__ = update_wrapper(init, kind.__init__)
    return kind


class _Copiers(dict[type, _Copier]):
    def __missing__(self, kind: type) -> _Copier:
        return self.setdefault(kind, _copier(kind))


_COPIERS = _Copiers()

if TYPE_CHECKING:
    from attrs import evolve, frozen
else:

    def frozen(kind=None, **options):
        if kind is None:
            return partial(frozen, **options)
        return _with_quick_init(attrs.frozen(kind, **{"cache_hash": True, **options}))

    def evolve(value, /, **changes):
        return _COPIERS[type(value)](value, changes)
