"""What follows from the facts that stand on a message's fields: features, names and phrases."""

from collections import Counter
from collections.abc import Callable, Iterator
from enum import Enum
from functools import cache
from string import ascii_lowercase, ascii_uppercase
from typing import Annotated, Any, TypeVar, get_args, get_origin, get_type_hints

import attrs

from schedref.invariants.text import count, listing, resources, seconds
from schedref.model.values import Map, Name, Needs, Says

Note = TypeVar("Note")


@attrs.frozen
class _Field:
    name: str
    default: Any
    declared: Any
    needs: tuple[Needs, ...]
    says: tuple[Says, ...]
    # The kind of name that it holds: itself, as items or as keys.
    kind_of_name: str


def _notes(declared: Any, kind: type[Note]) -> tuple[Note, ...]:
    notes = get_args(declared)[1:] if get_origin(declared) is Annotated else ()
    return tuple(note for note in notes if isinstance(note, kind))


def _kind_of_name(declared: Any) -> str:
    inner = (_kind_of_name(part) for part in get_args(declared) if get_origin(part))
    return next(filter(None, [*(name.kind for name in _notes(declared, Name)), *inner]), "")


@cache
def _fields(kind: Any) -> tuple[_Field, ...]:
    if not attrs.has(kind):
        return ()
    hints = get_type_hints(kind, include_extras=True)
    return tuple(
        _Field(
            one.name,
            one.default,
            hint := hints[one.name],
            _notes(hint, Needs),
            _notes(hint, Says),
            _kind_of_name(hint),
        )
        for one in attrs.fields(kind)
    )


@cache
def features_of(kind: Any) -> dict[str, str]:
    """The feature without which each field must keep its default."""
    return {one.name: n.feature for one in _fields(kind) for n in one.needs if n.when is None}


@cache
def kinds_of_names(kind: Any) -> dict[str, str]:
    """For each field, the kind of name that it holds, if any."""
    return {one.name: one.kind_of_name for one in _fields(kind)}


def needs(value: Any) -> Iterator[str]:
    """The features that a message, or a tuple of them, asks of a target."""
    if type(value) is tuple:
        for item in value:
            yield from needs(item)
    elif isinstance(feature := getattr(value, "feature", None), str):
        yield feature
    for field in _fields(value.__class__):
        held = getattr(value, field.name)
        for note in field.needs:
            if note.when(held) if note.when else held != field.default:
                yield note.feature
        if type(held) is tuple or _fields(held.__class__):
            yield from needs(held)


def renamed(value: Any, rename: Callable[[str, str], str], kind_of_name: str = "") -> Any:
    """The message with each name replaced by `rename(kind of name, name)`, in order."""
    if isinstance(value, str):
        return rename(kind_of_name, value) if kind_of_name and value else value
    if isinstance(value, Map):
        pairs = sorted(value.items())
        return Map({renamed(key, rename, kind_of_name): renamed(v, rename) for key, v in pairs})
    if isinstance(value, tuple | frozenset):
        items = value if isinstance(value, tuple) else sorted(value, key=repr)
        return type(value)(renamed(item, rename, kind_of_name) for item in items)
    parts = {
        one.name: renamed(getattr(value, one.name), rename, one.kind_of_name)
        for one in _fields(value.__class__)
    }
    return attrs.evolve(value, **parts) if parts else value


def names(value: Any) -> dict[str, set[str]]:
    """The names in a message, by their kind."""
    found: dict[str, set[str]] = {}

    def note(kind: str, name: str) -> str:
        found.setdefault(kind, set()).add(name)
        return name

    renamed(value, note)
    return found


def in_order(value: Any) -> Any:
    """The messages with names such as A, B, C or n1, n2, n3, in the order in which they appear."""
    given: dict[tuple[str, str], str] = {}
    counts: Counter[tuple[str, str]] = Counter()

    def rename(kind: str, name: str) -> str:
        if (kind, name) not in given:
            letters = ascii_uppercase if name.isupper() else ascii_lowercase
            stem = letters if name in {*letters} else name.rstrip("0123456789")
            place = counts[kind, stem]
            counts[kind, stem] += 1
            numbered = name if stem == name else f"{stem}{place + 1}"
            given[kind, name] = letters[place] if stem is letters else numbered
        return given[kind, name]

    return renamed(value, rename)


def phrase(message: Any) -> str:
    """A message in words: its class's `phrase`, and what each field `Says` off its default.

    In either, `{field:noun}` gives a number with its noun, such as "2 replicas".
    """
    fields = _fields(message.__class__)
    words = {one.name: _Words(one.name, getattr(message, one.name)) for one in fields}
    text = str(message.phrase).format_map(words)
    for field in fields:
        if getattr(message, field.name) != field.default:
            for says in field.says:
                text = says.words.format(words[field.name], phrase=text)
    return text


@attrs.frozen
class _Words:
    field: str
    value: Any

    def __format__(self, noun: str) -> str:
        value = self.value
        if noun:
            return count(value, noun)
        if isinstance(value, int):
            return seconds(value) if self.field.endswith("ms") else f"{value:,}"
        if isinstance(value, tuple | frozenset):
            items = value if isinstance(value, tuple) else sorted(value)
            words = [format(_Words(self.field, item)) for item in items]
            return " and ".join(words) if items and hasattr(items[0], "phrase") else listing(words)
        if isinstance(value, Map):
            pairs = (f"{key}={one}" for key, one in sorted(value.items()))
            return resources(value) if self.field == "resources" else listing(pairs)
        if hasattr(value, "phrase"):
            return phrase(value)
        text = str(value.value if isinstance(value, Enum) else value)
        return text.replace("_", " ") if self.field == "flaw" else text
