"""Writes a trace in the Informal Trace Format, which Quint and Apalache read."""

import json
from enum import Enum
from typing import Annotated, Any, Literal, get_args, get_origin

import attrs

from schedref.conformance import registry
from schedref.conformance.formats import declared as shapes
from schedref.conformance.formats.trace import Trace
from schedref.conformance.picture import picture_of
from schedref.conformance.running.lasso import is_lasso
from schedref.conformance.running.moments import history
from schedref.conformance.views.story import headline
from schedref.model.values import Map

ACTION = "mbt::actionTaken"


def to_itf(trace: Trace) -> dict[str, Any]:
    """State 0 is the start, and state N follows step N."""
    component = registry.component(trace.component)
    messages, picture = component.messages, picture_of(component)
    variables: dict[str, Any] = {
        ACTION: str,
        "command": messages.command | None,
        "reply": messages.reply | None,
        "facts": Map[str, str],
        "broken": frozenset[str],
    }
    states = []
    for moment in history(trace):
        broken = set(moment.breaches)
        if trace.verdict and trace.verdict.step == moment.number:
            broken.add(trace.verdict.law)
        values = (
            shapes.tag(moment.command.__class__) if moment.number else "init",
            moment.command,
            None if moment.is_borrowed else moment.reply,
            picture.facts(moment.ledger),
            broken,
        )
        encoded = dict(zip(variables, map(encode, values, variables.values()), strict=True))
        states.append({"#meta": {"index": moment.number}, **encoded})
    states[0]["config"] = encode(trace.config, messages.config)
    types = {"config": messages.config, **variables}
    loop = trace.loop or (len(trace.steps) if is_lasso(trace) else None)
    return {
        "#meta": {
            "format": "ITF",
            "source": trace.component,
            "status": "violation" if trace.verdict else "ok",
            "description": trace.title or headline(trace),
            "varTypes": {name: type_of(declared) for name, declared in types.items()},
        },
        "params": ["config"],
        "vars": list(variables),
        "states": states,
        **({} if loop is None else {"loop": loop}),
    }


def encode(value: Any, declared: Any) -> Any:
    if get_origin(declared) is Annotated:
        return encode(value, get_args(declared)[0])
    if shapes.is_union(declared):
        if value is None:
            return {"tag": "None", "value": {}}
        members = shapes.members(declared)
        if len(members) == 1:
            return {"tag": "Some", "value": encode(value, members[0])}
        return {"tag": type(value).__name__, "value": encode(value, type(value))}
    if attrs.has(declared):
        fields = shapes.field_types(declared)
        return {_field(name): encode(getattr(value, name), fields[name]) for name in fields}
    origin, arguments = get_origin(declared), get_args(declared)
    if origin is Map:
        return {"#map": [[key, encode(value[key], arguments[1])] for key in sorted(value)]}
    if origin in (tuple, frozenset):
        items = [encode(item, arguments[0]) for item in value]
        return items if origin is tuple else {"#set": sorted(items, key=json.dumps)}
    plain = value.value if isinstance(value, Enum) else value
    return {"#bigint": str(plain)} if type(plain) is int else plain


def type_of(declared: Any) -> str:
    """In Apalache's notation."""
    if shapes.is_union(declared):
        members = shapes.members(declared)
        cases = [f"{one.__name__ if members[1:] else 'Some'}({type_of(one)})" for one in members]
        return " | ".join(cases + ["None({  })"] * shapes.is_optional(declared))
    if attrs.has(declared):
        fields = shapes.field_types(declared)
        return (
            "{ " + ", ".join(f"{_field(name)}: {type_of(fields[name])}" for name in fields) + " }"
        )
    origin, arguments = get_origin(declared), get_args(declared)
    if origin is Map:
        return f"(Str -> ({type_of(arguments[1])}))"
    if origin in (tuple, frozenset):
        return f"{'Seq' if origin is tuple else 'Set'}({type_of(arguments[0])})"
    if origin is Annotated:
        return type_of(arguments[0])
    if isinstance(declared, type) and issubclass(declared, Enum):
        return type_of(type(next(iter(declared)).value))
    if origin is Literal:
        return type_of(type(arguments[0]))
    return {bool: "Bool", int: "Int", str: "Str"}[declared]


def _field(name: str) -> str:
    """Quint takes any object with a field named `tag` for a variant."""
    return "tag_" if name == "tag" else name
