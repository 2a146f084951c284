"""The values in a YAML file, read as Kubernetes reads them: YAML 1.1, with merge keys."""

import os
from collections.abc import Callable
from typing import Any

import yaml
from yaml.constructor import SafeConstructor
from yaml.resolver import Resolver

from schedref.engine._yaml import YamlError, describe, line_of, read_documents, refusal

TAG = "tag:yaml.org,2002:"
# Converting a number takes quadratic time.
NUMBER_LENGTH_MAX = 1000


class YamlMapping(dict[Any, Any]):
    """A mapping that knows its own line and those of its keys, counted from 1."""

    line: int
    lines: dict[Any, int]


def read_values(path: str | os.PathLike[str]) -> list[Any]:
    """Every document that is not empty. Dates stay strings."""
    try:
        values = [_Constructor().construct_document(node) for node in read_documents(path)]
    except yaml.MarkedYAMLError as error:
        raise YamlError(f"{path}: {describe(error)}") from error
    return [value for value in values if value is not None]


class _Constructor(SafeConstructor, Resolver):
    def __init__(self) -> None:
        SafeConstructor.__init__(self)
        Resolver.__init__(self)

    def construct_object(self, node: Any, deep: bool = False) -> Any:
        if node.tag in (None, "!"):
            is_plain = not getattr(node, "style", None)
            node.tag = self.resolve(type(node), node.value, (is_plain, False))
        return super().construct_object(node, deep=True)


def _mapping(constructor: _Constructor, node: Any) -> YamlMapping:
    if node.id != "mapping":
        raise refusal("expected a mapping", node)
    mapping = YamlMapping()
    mapping.line, mapping.lines = line_of(node), {}
    for key_node, value_node in node.value:
        key, value = map(constructor.construct_object, (key_node, value_node))
        if key_node.tag == TAG + "merge":
            _merge(mapping, value, value_node)
        else:
            mapping[key], mapping.lines[key] = value, line_of(key_node)
    mapping.lines = dict.fromkeys(mapping, mapping.line) | mapping.lines
    return mapping


def _merge(mapping: YamlMapping, merged: Any, node: Any) -> None:
    for source in merged if isinstance(merged, list) else [merged]:
        if not isinstance(source, dict):
            raise refusal("<< takes a mapping or a list of mappings", node)
        for key, value in source.items():
            mapping.setdefault(key, value)


def _checked(construct: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    def checked(constructor: _Constructor, node: Any) -> Any:
        try:
            if len(node.value) <= NUMBER_LENGTH_MAX:
                return construct(constructor, node)
        except (ValueError, LookupError, OverflowError):
            pass
        raise refusal(f"not a valid {node.tag.removeprefix(TAG)}", node)

    return checked


_SAFE = SafeConstructor.yaml_constructors
_Constructor.yaml_constructors = {
    **_SAFE,
    TAG + "map": _mapping,
    **{TAG + kind: _SAFE[TAG + "str"] for kind in ("timestamp", "value", "merge")},
    **{TAG + kind: _checked(_SAFE[TAG + kind]) for kind in ("bool", "int", "float")},
}
