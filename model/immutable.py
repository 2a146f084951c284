"""attrs' `frozen` and `evolve`, made quick: search spends half of its time hashing and copying."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import attrs

__all__ = ["evolve", "frozen"]

_CACHED_HASH = "_attrs_cached_hash"

_Copier = Callable[[Any, dict[str, Any]], Any]


def _copier(kind: type) -> _Copier:
    """Fills an unfrozen twin with plain assignments, and then gives it the frozen class."""
    fields = attrs.fields(kind)
    if kind.__dictoffset__ or any(
        one.converter or one.validator or not one.init or one.alias != one.name for one in fields
    ):
        return lambda value, changes: attrs.evolve(value, **changes)
    unfrozen = {name: getattr(object, name) for name in ("__init__", "__setattr__", "__delattr__")}
    lines = [
        "def copy(old, changes):",
        "new = twin()",
        *(f"new.{one.name} = old.{one.name}" for one in fields),
        *[f"new.{_CACHED_HASH} = None"] * hasattr(kind, _CACHED_HASH),
        "for name in changes: setattr(new, name, changes[name])",
        "new.__class__ = kind",
        *["new.__attrs_post_init__()"] * hasattr(kind, "__attrs_post_init__"),
        "return new",
    ]
    names: dict[str, Any] = {
        "kind": kind,
        "twin": type("twin", (kind,), {"__slots__": (), **unfrozen}),
    }
    exec("\n    ".join(lines), names)
    copy: _Copier = names["copy"]
    return copy


class _Copiers(dict[type, _Copier]):
    def __missing__(self, kind: type) -> _Copier:
        return self.setdefault(kind, _copier(kind))


_COPIERS = _Copiers()

if TYPE_CHECKING:
    from attrs import evolve, frozen
else:
    frozen = partial(attrs.frozen, cache_hash=True)

    def evolve(value, /, **changes):
        return _COPIERS[type(value)](value, changes)
