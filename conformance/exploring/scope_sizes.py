"""The sizes of a scope, as a user adjusts them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any, cast

import attrs

from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.formats import declared as shapes
from schedref.invariants.scope import Scope
from schedref.invariants.text import listing
from schedref.model.values import Range

# Far beyond what any search could exhaust. A scope may declare a range of its own for a size.
SIZE_MAX = 26
DEEP = "deep"


def sizes_of(scope: Scope | None) -> dict[str, int]:
    fields = attrs.fields_dict(cast(Any, type(scope))) if attrs.has(type(scope)) else {}
    return {name: size for name in fields if type(size := getattr(scope, name)) is int}


def resize(components: Sequence[Component], settings: Iterable[str]) -> dict[str, Scope]:
    """Each component's scope. `NAME=N` goes to those that have a size of that name.

    `deep` gives each its preset, which `NAME=N` then adjusts.
    """
    scopes = {one.name: one.scope for one in components if one.scope}
    for setting in sorted(settings, key=lambda setting: not is_deep(setting)):
        if is_deep(setting):
            scopes = _deepened(scopes)
            continue
        name, _, number = (part.strip() for part in setting.lower().partition("="))
        name = name.replace("-", "_")
        owners = [owner for owner, scope in scopes.items() if name in sizes_of(scope)]
        if not owners:
            known = "; ".join(f"{owner}: {listing(sizes_of(scopes[owner]))}" for owner in scopes)
            raise InputError(f"--size {setting}: no size {name!r}; there are: {known or 'none'}")
        for owner in owners:
            allowed = range_of(scopes[owner], name)
            if not re.fullmatch("[0-9]{1,9}", number) or not (
                allowed.low <= int(number) <= allowed.high
            ):
                raise InputError(
                    f"--size {setting}: expected {name}=N, "
                    f"with N from {allowed.low} to {allowed.high} for {owner}"
                )
            scopes[owner] = attrs.evolve(cast(Any, scopes[owner]), **{name: int(number)})
    return scopes


def is_deep(setting: str) -> bool:
    return setting.strip().lower() == DEEP


def _deepened(scopes: dict[str, Scope]) -> dict[str, Scope]:
    if not any(scope.deep for scope in scopes.values()):
        raise InputError(f"--size {DEEP}: there is no such preset for {listing(scopes)}")
    return {
        name: attrs.evolve(cast(Any, scope), **scope.deep) if scope.deep else scope
        for name, scope in scopes.items()
    }


def range_of(scope: Scope, name: str) -> Range:
    declared = shapes.range_of(shapes.field_types(cast(Any, type(scope)))[name])
    if declared and declared is not shapes.WHOLE_NUMBERS:
        return declared
    size = sizes_of(scope)[name]
    return Range(min(size, 1), max(size, SIZE_MAX))
