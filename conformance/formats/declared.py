"""What the codec, the schemas and the shrinker need to know about a declared type."""

import re
from functools import cache
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin, get_type_hints

import attrs

from schedref.model.values import Range

TAG_KEY = "type"
WHOLE_NUMBERS = Range(-(2**53) + 1, 2**53 - 1)


@cache
def tag(cls: Any) -> str:
    """How a member of a union is named in JSON: `NodeJoins` is `node_joins`."""
    return re.sub(r"(?<=.)([A-Z])", r"_\1", cls.__name__).lower()


@cache
def field_types(cls: Any) -> dict[str, Any]:
    hints = get_type_hints(cls, include_extras=True)
    return {field.name: hints[field.name] for field in attrs.fields(cls)}


def bare(declared: Any) -> Any:
    """The type without the notes on it, unless one of those is its range."""
    is_noted = get_origin(declared) is Annotated and not range_of(declared)
    return get_args(declared)[0] if is_noted else declared


def default_of(field: "attrs.Attribute[Any]") -> Any:
    """The field's default, or `attrs.NOTHING`."""
    factory = getattr(field.default, "factory", None)
    return factory() if factory else field.default


def is_union(declared: Any) -> bool:
    return get_origin(declared) in (Union, UnionType)


def is_optional(declared: Any) -> bool:
    return is_union(declared) and NoneType in get_args(declared)


def members(declared: Any) -> tuple[Any, ...]:
    """The alternatives other than None."""
    if not is_union(declared):
        return (declared,)
    return tuple(member for member in get_args(declared) if member is not NoneType)


def is_tagged(declared: Any) -> bool:
    """Whether it is a choice between attrs classes, which JSON tells apart by `type`."""
    return len(members(declared)) > 1 and all(map(attrs.has, members(declared)))


def range_of(declared: Any) -> Range | None:
    """The range of an integer type; None for any other type."""
    if get_origin(declared) is Annotated:
        return next((note for note in get_args(declared) if isinstance(note, Range)), None)
    return WHOLE_NUMBERS if declared is int else None
