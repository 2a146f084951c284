"""Finds components and their faults by name."""

import pkgutil
from collections.abc import Iterable
from functools import cache, partial
from importlib import import_module
from importlib.metadata import entry_points
from typing import Any, TypeVar

from schedref.conformance.component import AnyMachine, Component, Fault
from schedref.conformance.errors import InputError
from schedref.invariants.text import listing
from schedref.model.machine import Machine

Part = TypeVar("Part")

ENTRY_POINT_GROUP = "schedref.components"
TARGET_ENTRY_POINT_GROUP = "schedref.targets"
_BUILT_IN = "schedref.conformance.components"


@cache
def _locations() -> dict[str, str]:
    installed = {point.name: point.value for point in entry_points(group=ENTRY_POINT_GROUP)}
    ours = {
        module.name: f"{_BUILT_IN}.{module.name}:COMPONENT"
        for module in pkgutil.iter_modules(import_module(_BUILT_IN).__path__)
    }
    return dict(sorted((installed | ours).items()))


def component_names() -> list[str]:
    return list(_locations())


@cache
def component(name: str) -> Component:
    location = _locations().get(name.lower())
    if location is None:
        raise InputError(f"no component {name!r}; there are: {listing(component_names())}")
    return load(location, Component, f"component {name!r}")


def load(location: str, kind: type[Part], what: str) -> Part:
    """The object at a `module:attribute`, which another package may have named."""
    try:
        found = pkgutil.resolve_name(location)
    except Exception as error:
        raise InputError(f"{what} does not load from {location}: {error!r}") from error
    if not isinstance(found, kind):
        raise InputError(f"{what}: {location} is not a {kind.__name__}")
    return found


def components(names: Iterable[str] = ()) -> list[Component]:
    """The named components or, if none is named, all."""
    return list(dict.fromkeys(map(component, list(names) or component_names())))


@cache
def installed_targets() -> dict[str, str]:
    """The adapters that other packages add, each under `TARGET` or `COMPONENT.TARGET`."""
    return {point.name: point.value for point in entry_points(group=TARGET_ENTRY_POINT_GROUP)}


def adapters(owner: Component) -> dict[str, str]:
    """The `module:attribute` of each named target of this component."""
    prefix = f"{owner.name}."
    added = {
        name.removeprefix(prefix): location
        for name, location in installed_targets().items()
        if name.startswith(prefix)
    }
    return {**added, **owner.adapters}


def faults(owner: Component) -> dict[str, Fault]:
    crashes = Fault(
        "crashes",
        "Raises an exception at its third command.",
        partial(_Crashing, owner.model()),
        breaks=(owner.responds.name,),
    )
    return {fault.name: fault for fault in (*owner.faults, crashes)}


def components_with_fault(names: Iterable[str], fault: str) -> list[Component]:
    candidates = components(names)
    owners = [owner for owner in candidates if fault in faults(owner)]
    if not owners:
        known = dict.fromkeys(name for owner in candidates for name in faults(owner))
        raise InputError(f"no fault {fault!r}; there are: {listing(known)}")
    return owners


class _Crashing(Machine[Any, Any, Any, Any]):
    def __init__(self, model: AnyMachine) -> None:
        self._model = model

    def start(self, config: Any) -> Any:
        return self._model.start(config), 0

    def step(self, state: Any, command: Any) -> tuple[Any, Any]:
        inner, steps = state
        if steps == 2:
            raise RuntimeError("a deliberate crash")
        after, reply = self._model.step(inner, command)
        return (after, steps + 1), reply
