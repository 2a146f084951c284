"""Typed values to plain JSON values and back. Nothing is coerced, and errors name the field."""

import reprlib
from collections.abc import Callable, Iterable
from enum import Enum
from functools import cache
from typing import Any, Literal, get_args, get_origin

import attrs
import cattrs
from cattrs.gen import make_dict_structure_fn, make_dict_unstructure_fn, override

from schedref.conformance.formats import declared as shapes
from schedref.conformance.formats.files import REPEATED
from schedref.invariants.text import Unknown
from schedref.model.values import OMIT_IF_DEFAULT, Map

Hook = Callable[[Any, Any], Any]


class DecodeError(Exception):
    """The message gives the field and the cause."""


def encode(value: Any, declared: Any) -> Any:
    """Every field is written, except a default under `omit_if_default`."""
    return _FULL.unstructure(value, declared)


def encode_briefly(value: Any, declared: Any) -> Any:
    """Fields at their default are left out, for files that people read."""
    return _BRIEF.unstructure(value, declared)


def decode(plain: Any, declared: Any) -> Any:
    return decoder(declared)(plain)


def encoder(declared: Any) -> Callable[[Any], Any]:
    """`encode` for one type, which saves looking the type up for each value."""
    return _FULL.get_unstructure_hook(declared)


def decoder(declared: Any) -> Callable[[Any], Any]:
    hook = _FULL.get_structure_hook(declared)

    def read(plain: Any) -> Any:
        try:
            return hook(plain, declared)
        except (cattrs.BaseValidationError, ValueError) as error:
            first = cattrs.transform_error(error, path="", format_exception=_cause)[0]
            cause, _, place = first.rpartition(" @ ")
            raise DecodeError(f"{place.lstrip('.')}: {cause}" if place else cause) from error

    return read


def _cause(error: BaseException, declared: Any) -> str:
    if isinstance(error, KeyError):
        return "missing"
    if isinstance(error, cattrs.ForbiddenExtraKeysError):
        known = ", ".join(field.name for field in attrs.fields(error.cl))
        return f"unknown field {min(error.extra_fields)!r}; the fields are: {known or 'none'}"
    return str(error)


def _wrong(expected: str, plain: Any) -> ValueError:
    if plain is REPEATED:
        return ValueError("a key stands twice in one object")
    return ValueError(f"expected {expected}, found {reprlib.repr(plain)}")


def _exactly(kind: type, words: str, then: Hook = lambda plain, declared: plain) -> Hook:
    def hook(plain: Any, declared: Any) -> Any:
        if type(plain) is not kind:
            raise _wrong(words, plain)
        return then(plain, declared)

    return hook


def _integer(declared: Any) -> Hook:
    allowed = shapes.range_of(declared) or shapes.WHOLE_NUMBERS

    def hook(plain: Any, _: Any) -> int:
        # JSON has one kind of number, and its schemas count 3.0 as an integer.
        if type(plain) is not int and not (type(plain) is float and plain.is_integer()):
            if isinstance(plain, Unknown):
                return plain  # type: ignore[return-value]
            raise _wrong("a whole number", plain)
        if not allowed.low <= plain <= allowed.high:
            raise _wrong(f"a number from {allowed.low} to {allowed.high}", plain)
        return int(plain)

    return hook


def _one_of(choices: dict[Any, Any]) -> Hook:
    def hook(plain: Any, _: Any) -> Any:
        if type(plain) not in (str, int) or plain not in choices:
            raise _wrong("one of " + ", ".join(map(str, choices)), plain)
        return choices[plain]

    return hook


def _string(plain: Any, declared: Any) -> Any:
    if declared is not str:
        return _member(plain, declared)
    if type(plain) is not str:
        raise _wrong("a string", plain)
    return plain


def _member(plain: Any, declared: Any) -> Any:
    return _member_reader(declared)(plain, declared)


@cache
def _member_reader(declared: Any) -> Hook:
    return _one_of({member.value: member for member in declared})


def _tagged_reader(declared: Any, converter: cattrs.Converter) -> Hook:
    classes = {shapes.tag(member): member for member in shapes.members(declared)}
    optional = shapes.is_optional(declared)

    def hook(plain: Any, _: Any) -> Any:
        if plain is None and optional:
            return None
        if type(plain) is not dict:
            raise _wrong("an object", plain)
        fields = dict(plain)
        name = fields.pop(shapes.TAG_KEY, None)
        if type(name) is not str or name not in classes:
            raise _wrong(f'"{shapes.TAG_KEY}" to be one of {", ".join(classes)}', name)
        return converter.structure(fields, classes[name])

    return hook


def _tagged_writer(declared: Any, converter: cattrs.Converter) -> Callable[[Any], Any]:
    tags = {member: shapes.tag(member) for member in shapes.members(declared)}

    def hook(value: Any) -> Any:
        if value is None:
            return None
        return {shapes.TAG_KEY: tags[type(value)], **converter.unstructure(value)}

    return hook


def _items_reader(declared: Any, converter: cattrs.Converter) -> Callable[[Any], list[Any]]:
    """Stops at the first wrong item, where cattrs would collect an error for each of millions."""
    hook = converter.get_structure_hook(declared)

    def read(places_and_items: Iterable[tuple[Any, Any]]) -> list[Any]:
        items = []
        for place, plain in places_and_items:
            try:
                items.append(hook(plain, declared))
            except (cattrs.BaseValidationError, ValueError) as error:
                error.__notes__ = [cattrs.IterableValidationNote("", place, declared)]
                raise cattrs.IterableValidationError("", [error], declared) from None
        return items

    return read


def _list_reader(declared: Any, converter: cattrs.Converter) -> Hook:
    build, items = get_origin(declared), _items_reader(get_args(declared)[0], converter)
    return _exactly(list, "a list", lambda plain, _: build(items(enumerate(plain))))


def _map_reader(declared: Any, converter: cattrs.Converter) -> Hook:
    values = _items_reader(get_args(declared)[1], converter)
    return _exactly(
        dict, "an object", lambda plain, _: Map(zip(plain, values(plain.items()), strict=True))
    )


def _class_reader(cls: Any, converter: cattrs.Converter) -> Hook:
    fields = make_dict_structure_fn(cls, converter, _cattrs_forbid_extra_keys=True)
    return _exactly(dict, "an object", fields)


def _omitting_fields(declared: Any) -> list[str]:
    fields = attrs.fields(declared) if attrs.has(declared) else ()
    return [field.name for field in fields if OMIT_IF_DEFAULT in field.metadata]


def _omitting_writer(cls: Any, converter: cattrs.Converter) -> Callable[[Any], Any]:
    omitted: dict[str, Any] = dict.fromkeys(_omitting_fields(cls), override(omit_if_default=True))
    return make_dict_unstructure_fn(cls, converter, **omitted)


def _collection_writer(declared: Any, converter: cattrs.Converter) -> Callable[[Any], Any]:
    if get_origin(declared) is Map:
        value = converter.get_unstructure_hook(get_args(declared)[1])
        return lambda entries: {key: value(entry) for key, entry in entries.items()}
    item = converter.get_unstructure_hook(get_args(declared)[0])
    arrange: Any = sorted if get_origin(declared) is frozenset else list
    return lambda items: arrange(map(item, items))


def _has_notes(declared: Any) -> bool:
    return shapes.bare(declared) is not declared


def _noted_reader(declared: Any, converter: cattrs.Converter) -> Hook:
    hook = converter.get_structure_hook(bare := shapes.bare(declared))
    return lambda plain, _: hook(plain, bare)


def _is(*origins: Any) -> Callable[[Any], bool]:
    return lambda declared: get_origin(declared) in origins


def _converter(*, omit_if_default: bool) -> cattrs.Converter:
    converter = cattrs.Converter(omit_if_default=omit_if_default)
    # By class, since cattrs looks there first and would find its own lenient hooks.
    converter.register_structure_hook(str, _string)
    converter.register_structure_hook(bool, _exactly(bool, "true or false"))
    converter.register_structure_hook(int, _integer(int))
    converter.register_structure_hook(Enum, _member)
    read = converter.register_structure_hook_factory
    read(lambda declared: shapes.range_of(declared) is not None, _integer)
    read(_is(Literal), lambda declared: _one_of({name: name for name in get_args(declared)}))
    read(attrs.has, _class_reader)
    read(shapes.is_tagged, _tagged_reader)
    read(_is(tuple, frozenset), _list_reader)
    read(_is(Map), _map_reader)
    read(_has_notes, _noted_reader)
    write = converter.register_unstructure_hook_factory
    write(shapes.is_tagged, _tagged_writer)
    write(_is(tuple, frozenset, Map), _collection_writer)
    write(_has_notes, lambda declared: converter.get_unstructure_hook(shapes.bare(declared)))
    if not omit_if_default:
        write(lambda declared: bool(_omitting_fields(declared)), _omitting_writer)
    return converter


_FULL = _converter(omit_if_default=False)
_BRIEF = _converter(omit_if_default=True)
