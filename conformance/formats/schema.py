"""JSON Schemas, generated from the same types that the codec reads."""

import inspect
from enum import Enum
from typing import Any, Literal, get_args, get_origin

import attrs

from schedref.conformance.formats import codec
from schedref.conformance.formats import declared as shapes
from schedref.model.values import Map

Schema = dict[str, Any]


def schema(declared: Any, title: str) -> Schema:
    definitions: dict[str, Schema] = {}
    body = _describe(declared, definitions)
    dialect = "https://json-schema.org/draft/2020-12/schema"
    return {"$schema": dialect, "title": title, **body, "$defs": definitions}


def _describe(declared: Any, definitions: dict[str, Schema]) -> Schema:
    declared = shapes.bare(declared)
    origin = get_origin(declared)
    if declared is Any:
        return {}
    if declared in (str, bool):
        return {"type": "string" if declared is str else "boolean"}
    if allowed := shapes.range_of(declared):
        return {"type": "integer", "minimum": allowed.low, "maximum": allowed.high}
    if shapes.is_union(declared):
        describe = _tagged if shapes.is_tagged(declared) else _describe
        choices = [describe(member, definitions) for member in shapes.members(declared)]
        return {"oneOf": choices + [{"type": "null"}] * shapes.is_optional(declared)}
    if origin in (tuple, frozenset):
        return {"type": "array", "items": _describe(get_args(declared)[0], definitions)}
    if origin is Map:
        values = _describe(get_args(declared)[1], definitions)
        return {"type": "object", "additionalProperties": values}
    if origin is Literal:
        return {"enum": list(get_args(declared))}
    if issubclass(declared, Enum):
        return {"enum": [member.value for member in declared]}
    if declared.__name__ not in definitions:
        definitions[declared.__name__] = _object(declared, definitions)
    return {"$ref": f"#/$defs/{declared.__name__}"}


def _tagged(cls: type, definitions: dict[str, Schema]) -> Schema:
    body = _object(cls, definitions)
    body["properties"] = {shapes.TAG_KEY: {"const": shapes.tag(cls)}, **body["properties"]}
    body["required"].insert(0, shapes.TAG_KEY)
    return body


def _object(cls: type, definitions: dict[str, Schema]) -> Schema:
    properties, required = {}, []
    for field in attrs.fields(cls):
        declared = shapes.field_types(cls)[field.name]
        properties[field.name] = _describe(declared, definitions)
        default = shapes.default_of(field)
        if default is attrs.NOTHING:
            required.append(field.name)
        else:
            properties[field.name]["default"] = codec.encode(default, declared)
    description = {"description": inspect.cleandoc(cls.__doc__)} if cls.__doc__ else {}
    return {
        **description,
        "type": "object",
        "properties": properties,
        "required": required,
        "additionalProperties": False,
    }
