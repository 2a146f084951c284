"""Puts a built-in component together from the files that bear its name."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any

from attrs import evolve

from schedref.conformance.case import Case
from schedref.conformance.component import Component, Messages, Narrator
from schedref.conformance.formats.declared import field_types, range_of
from schedref.conformance.wire.bridge import AdapterTarget
from schedref.invariants import fields

_PARTS = "schedref.conformance.components"
_LENGTHS = ("ms", "ticks", "times")
_BY_PHRASES = Narrator(fields.phrase, fields.phrase, fields.phrase)


def component(name: str, summary: str, engine_adapter: Any = None, **given: Any) -> Component:
    """A field of `Component` that is not given comes from the file that is named for it here."""
    model, laws, own = f"schedref.model.{name}", f"schedref.invariants.{name}", f"{_PARTS}.{name}"
    messages = import_module(f"{model}.messages")
    parts: dict[str, Callable[[], Any]] = {
        "messages": lambda: Messages(messages.Config, messages.Command, messages.Reply),
        "features": lambda: getattr(messages, "FEATURES", {}),
        "needs": lambda: needs,
        "model": lambda: _class_with("step", f"{model}.machine"),
        "ledger": lambda: _class_with("record", f"{laws}.ledger"),
        "own_laws": lambda: tuple(_value(f"{laws}.laws", "LAWS")),
        "scope": lambda: _class_with("configs", f"{laws}.scope")(),
        "generator": lambda: _class_with("calm", f"{own}.workloads"),
        "faults": lambda: tuple(_value(f"{own}.planted_bugs", "BOOK")),
        "variants": lambda: tuple(_value(f"{own}.planted_bugs", "BOOK").variants),
        "narrator": lambda: _value(f"{own}.story", "NARRATOR") or _BY_PHRASES,
        "simpler": lambda: partial(_simpler, _value(f"{own}.shrinking", "simpler")),
        "scenarios": lambda: Path(__file__).parents[1] / "specs" / name / "scenarios",
        "proofs_at": lambda: _place(f"{laws}.proofs", "PROOFS"),
        "engine_proofs_at": lambda: _place(f"{own}.engine_proofs", "PROOFS"),
        "picture_at": lambda: _place(f"{own}.picture", "PICTURE"),
        "exporter_at": lambda: _place(f"{own}.export", "export"),
    }
    found = {field: find() for field, find in parts.items() if field not in given}
    if engine_adapter:
        given["engine"] = lambda: AdapterTarget(engine_adapter(), (found | given)["messages"])
    return Component(name=name, summary=summary, **found, **given)


def needs(case: Case) -> frozenset[str]:
    """The features that the case's fields ask for."""
    return frozenset(fields.needs((case.config, case.commands)))


def _simpler(own: Callable[[Case], Iterable[Case]] | None, case: Case) -> Iterator[Case]:
    if own:
        yield from own(case)
    yield from _joined(case)
    yield Case(*fields.in_order((case.config, case.commands)))


def _joined(case: Case) -> Iterator[Case]:
    """Two commands of one kind in a row become one, as long as both."""
    for at, (first, second) in enumerate(pairwise(case.commands)):
        for name in _LENGTHS if type(first) is type(second) else ():
            if allowed := range_of(field_types(first.__class__).get(name)):
                both = min(getattr(first, name) + getattr(second, name), allowed.high)
                for kept in (second, first):
                    yield case.spliced(at, evolve(kept, **{name: both}), count=2)


def _place(module: str, attribute: str) -> str | None:
    return f"{module}:{attribute}" if find_spec(module) else None


def _value(module: str, attribute: str) -> Any:
    return getattr(import_module(module), attribute) if find_spec(module) else None


def _class_with(method: str, module: str) -> Any:
    """The last class that the module defines with that method."""
    classes = filter(inspect.isclass, vars(import_module(module)).values())
    return [one for one in classes if one.__module__ == module and hasattr(one, method)][-1]
