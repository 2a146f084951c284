"""Parses users' YAML safely and within limits. PyYAML is imported only when a function is called.

Documents come as PyYAML's nodes, with every scalar still text, because Kubernetes and Dynamo
disagree on what a scalar means.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

BYTES_MAX = 16 * 2**20
DEPTH_MAX = 100
# Counted as if every alias were written out, which is what an alias bomb inflates.
VALUES_MAX = 500_000


class YamlError(ValueError):
    """A file is no acceptable YAML. The message gives the file, the line and the cause."""


def read_documents(path: str | os.PathLike[str]) -> list[Any]:
    import yaml

    try:
        with Path(path).open("rb") as file:
            content = file.read(BYTES_MAX + 1)
    except OSError as error:
        raise YamlError(f"{path}: cannot read it: {error.strerror}") from error
    if len(content) > BYTES_MAX:
        raise YamlError(f"{path}: larger than the limit of {BYTES_MAX // 2**20} MiB")
    try:
        events = yaml.parse(content, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return list(_Composer(events).documents())
    except yaml.MarkedYAMLError as error:
        cause = describe(error)
        raise YamlError(f"{path}: {cause}{_hint(cause, content)}") from error
    except yaml.reader.ReaderError as error:
        cause = f"byte {error.position}: {error.reason}; save it as UTF-8 text"
        raise YamlError(f"{path}: {cause}") from error


def line_of(node: Any) -> int:
    return int(node.start_mark.line) + 1


def refusal(cause: str, where: Any) -> Exception:
    import yaml

    return yaml.MarkedYAMLError(problem=cause, problem_mark=where.start_mark)


def describe(error: Any) -> str:
    cause = ", ".join(filter(None, (error.context, error.problem)))
    return f"line {error.problem_mark.line + 1}, column {error.problem_mark.column + 1}: {cause}"


def _hint(cause: str, content: bytes) -> str:
    """Names what text that was copied from a page often brings with it."""
    for number, line in enumerate(content.decode("utf-8-sig", "replace").splitlines(), 1):
        if line.startswith("```"):
            return f" (line {number} is a Markdown fence; delete it)"
        if "\N{NO-BREAK SPACE}" in line.partition("#")[0]:
            return f" (line {number} has a no-break space; type an ordinary one)"
    if "cannot start any token" in cause:
        return " (indent with spaces, not tabs; quote text that starts with @, % or `)"
    return ""


class _Composer:
    """PyYAML's own has no limits, and refuses an anchor's name that is used a second time."""

    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._values = 0

    def documents(self) -> Iterator[Any]:
        import yaml

        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                # Each finished node, and the number of values in it.
                self._anchors: dict[str | None, tuple[Any, int]] = {}
                yield self._node(next(self._events), depth=1)

    def _node(self, event: Any, depth: int) -> Any:
        import yaml

        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                cause = f"the alias *{event.anchor} stands before or inside its own anchor"
                raise refusal(cause, event)
            node, values = self._anchors[event.anchor]
            self._count(values, event)
            return node
        tag, start = event.tag, event.start_mark
        self._anchors.pop(event.anchor, None)
        before = self._values
        self._count(1, event)
        if isinstance(event, yaml.ScalarEvent):
            node = yaml.ScalarNode(tag, event.value, start, style=event.style)
        elif isinstance(event, yaml.SequenceStartEvent):
            node = yaml.SequenceNode(tag, list(self._items(event, depth)), start)
        else:
            node = yaml.MappingNode(tag, list(_pairs(self._items(event, depth))), start)
        # If a node inside has taken the same name, that one is the later.
        self._anchors.setdefault(event.anchor, (node, self._values - before))
        return node

    def _items(self, start: Any, depth: int) -> Iterator[Any]:
        import yaml

        if depth > DEPTH_MAX:
            raise refusal(f"nested deeper than the limit of {DEPTH_MAX}", start)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield self._node(event, depth + 1)

    def _count(self, values: int, event: Any) -> None:
        self._values += values
        if self._values > VALUES_MAX:
            raise refusal(f"over the limit of {VALUES_MAX:,} values, counting aliases", event)


def _pairs(items: Iterator[Any]) -> Iterator[tuple[Any, Any]]:
    lines: dict[str, int] = {}
    for key in items:
        if key.id != "scalar":
            raise refusal("a key must be plain text; is this an unfilled {{ template }}?", key)
        # A mapping may merge in several others.
        if key.value in lines and key.value != "<<":
            raise refusal(f"the key {key.value!r} already stands on line {lines[key.value]}", key)
        lines[key.value] = line_of(key)
        yield key, next(items)
