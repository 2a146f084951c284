"""A saved file as a tree of text, with what is wrong or unusual about its YAML."""

import re
from collections.abc import Iterator
from enum import Enum
from typing import Any

from attrs import Factory, define

from schedref.model.immutable import evolve, frozen
from schedref.model.policy.messages import Load

BYTES_MAX, DEPTH_MAX, VALUES_MAX = 16 * 2**20, 100, 500_000
# Up to here, no reader has an excuse.
MODEST_BYTES, MODEST_DEPTH, MODEST_VALUES = 2**16, 20, 2000


class Trait(Enum):
    """A reason why correct readers may disagree on a file."""

    MARKED = "a byte-order mark"
    LOOSE = "UTF-16 or an empty document"
    LARGE = "great size"
    REPEATS = "a repeated key"
    REUSED_ANCHOR = "an anchor's name used again"
    QUIRK = "a form that YAML libraries read differently"
    OTHER_PARTS = "settings for other parts of the router"
    # Here even the model allows either answer.
    OPEN = "something that the format leaves open"


@frozen
class BrokenRule:
    """`lines` are those that an error may fairly name; none if the whole file is at fault."""

    rule: str
    lines: frozenset[int] = frozenset()


@define
class Notes:
    errors: list[BrokenRule] = Factory(list)
    traits: set[Trait] = Factory(set)

    def error(self, rule: str, *nodes: "Node") -> None:
        self.errors.append(
            BrokenRule(rule, frozenset(line for node in nodes for line in node.lines))
        )


@frozen
class Node:
    """A scalar has `text`, a list `items`, and a mapping `pairs`."""

    lines: range
    text: str | None = None
    is_quoted: bool = False
    items: "list[Node] | None" = None
    pairs: "list[tuple[Node, Node]] | None" = None
    # With every alias written out.
    values: int = 1

    @property
    def is_null(self) -> bool:
        return not self.is_quoted and self.text in ("", "~", "null", "Null", "NULL")


class _TooDeep(Exception):
    pass


def parse(load: Load, notes: Notes) -> Node | None:
    """The file's one document, if it has one."""
    import yaml

    if load.encoding in ("utf-8-sig", "utf-16"):
        notes.traits.add(Trait.LOOSE if load.encoding == "utf-16" else Trait.MARKED)
    # Only a tab that indents a key or an item is wrong for every parser.
    if any(re.search(r"[^ \t] *\t|\t *([^\w\s-]|$)", line) for line in load.lines or ()):
        notes.traits.add(Trait.QUIRK)
    _measure(len(load.content()), MODEST_BYTES, BYTES_MAX, notes)
    loader = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
    events = yaml.parse(evolve(load, trailing_spaces=0).content(), loader)
    try:
        starts = (event for event in events if isinstance(event, yaml.DocumentStartEvent))
        documents = [_node(next(events), events, {}, 1, notes) for _ in starts]
    except yaml.MarkedYAMLError as error:
        lines = [mark.line + 1 for mark in (error.context_mark, error.problem_mark) if mark]
        notes.error("syntax", Node(range(min(lines), max(lines) + 1)))
    except yaml.reader.ReaderError:
        notes.error("encoding")
    except _TooDeep:
        pass
    else:
        _measure(sum(each.values for each in documents), MODEST_VALUES, VALUES_MAX, notes)
        full = [each for each in documents if not each.is_null]
        if len(full) == 1:
            notes.traits |= {Trait.LOOSE} if len(documents) > 1 else set()
            return full[0]
        notes.error("one-document")
    return None


def _measure(size: int, modest: int, most: int, notes: Notes, *nodes: Node) -> None:
    if size > modest:
        notes.traits.add(Trait.LARGE)
    if size > most:
        notes.error("too-large", *nodes)


def _node(
    event: Any,
    events: Iterator[Any],
    anchors: dict[str | None, Node | None],
    depth: int,
    notes: Notes,
) -> Node:
    import yaml

    first = event.start_mark.line + 1
    node = Node(range(first, event.end_mark.line + 2))
    if isinstance(event, yaml.AliasEvent):
        if not anchors.get(event.anchor):
            notes.error("alias", node)
        return anchors.get(event.anchor) or node
    if event.tag:
        notes.traits.add(Trait.OPEN)
    if event.anchor and event.anchor in anchors:
        notes.traits.add(Trait.REUSED_ANCHOR)
    anchors[event.anchor] = None
    if isinstance(event, yaml.ScalarEvent):
        node = Node(node.lines, event.value, bool(event.style))
    else:
        _measure(depth, MODEST_DEPTH, DEPTH_MAX, notes, node)
        if depth > DEPTH_MAX:
            raise _TooDeep
        inside: list[Node] = []
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        while not isinstance(inner := next(events), yaml.CollectionEndEvent):
            inside.append(_node(inner, events, anchors, depth + 1, notes))
            if is_mapping and len(inside) % 2:
                _check_key(inside[-1], inside[:-1:2], notes)
        lines = range(first, max([first + 1, *(each.lines.stop for each in inside)]))
        values = 1 + sum(each.values for each in inside)
        if is_mapping:
            pairs = list(zip(inside[::2], inside[1::2], strict=True))
            node = Node(lines, pairs=pairs, values=values)
        else:
            node = Node(lines, items=inside, values=values)
    anchors[event.anchor] = anchors[event.anchor] or node
    return node


def _check_key(key: Node, earlier: list[Node], notes: Notes) -> None:
    if key.text in (None, "<<"):
        notes.traits.add(Trait.QUIRK)
    if key.text is None:
        notes.error("key-not-text", key)
    elif twins := [other for other in earlier if other.text == key.text != "<<"]:
        notes.traits.add(Trait.REPEATS)
        notes.error("repeated-key", key, *twins)
