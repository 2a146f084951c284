"""A small state graph, as DOT or Mermaid."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

from attrs import Factory, define

from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exploring.exhaustive import machine_for
from schedref.conformance.pages.markup import shorten
from schedref.conformance.picture import picture_of
from schedref.invariants.law import Event
from schedref.invariants.scope import Scope
from schedref.invariants.search.breadth_first import Search
from schedref.invariants.text import printable

STATES_MAX = 500
# Mermaid's own default limits.
MERMAID_EDGES_MAX = 500
MERMAID_LENGTH_MAX = 50_000
LINES_MAX = 6
LINE_MAX = 70


@define
class Diagram:
    """Steps that join the same two states share an arrow, unless only some break a law."""

    states: dict[int, list[str]] = Factory(dict)
    # The config of each starting state, in words.
    starts: list[str] = Factory(list)
    # By source, target, and whether the steps break a law.
    arrows: dict[tuple[int, int, bool], list[str]] = Factory(dict)


def diagram(
    component: Component, scope: Scope, fault: str | None = None, depth: float = math.inf
) -> Diagram:
    """The states that lie within `depth` steps of a start."""
    facts, narrator = picture_of(component).facts, component.narrator
    features = frozenset(component.features)
    drawn = Diagram()
    depths: dict[int, int] = {}

    def note_state(state_id: int, ledger: Any) -> None:
        if state_id not in drawn.states:
            drawn.states[state_id] = [f"{name}: {fact}" for name, fact in facts(ledger).items()]

    def note_edge(
        source: int, target: int, event: Event[Any, Any, Any], laws: Sequence[str]
    ) -> None:
        if depths.get(source, 0) >= depth:
            raise _DeepEnough
        if target >= len(search.configs):
            depths.setdefault(target, depths.get(source, 0) + 1)
        note_state(source, event.before)
        note_state(target, event.after)
        words = drawn.arrows.setdefault((source, target, bool(laws)), [])
        words += [*(f"breaks {law}" for law in laws), narrator.command(event.command)]

    machine = machine_for(component, fault)
    search = Search(machine, component.own_laws, scope, note_edge)
    try:
        found = search.run(
            lambda config: component.ledger.open(config, features), math.inf, states_max=STATES_MAX
        )
        if not found.finished:
            raise InputError(
                f"{component.name} has more than {STATES_MAX} states here, too many to draw; "
                "lower --size or --graph-depth"
            )
    except _DeepEnough:
        pass
    for state_id, config in enumerate(search.configs):
        note_state(state_id, component.ledger.open(config, features))
        drawn.starts.append(f"Given {narrator.config(config)}")
    return drawn


class _DeepEnough(Exception):
    """Breadth first, so every edge still to come is deeper yet."""


def to_dot(drawn: Diagram) -> str:
    def quoted(lines: Sequence[str]) -> str:
        escapes = str.maketrans({"\\": "\\\\", '"': '\\"', "&": "&amp;"})
        return '"' + "".join(line.translate(escapes) + "\\l" for line in _brief(lines)) + '"'

    lines = ["digraph states {", "  node [shape=box, style=rounded];"]
    for state, words, is_start in _states(drawn):
        lines.append(f"  s{state} [label={quoted(words)}{', peripheries=2' * is_start}];")
    for (source, target, breaks), words in drawn.arrows.items():
        colour = ", color=red, fontcolor=red" * breaks
        lines.append(f"  s{source} -> s{target} [label={quoted(words)}{colour}];")
    return "\n".join([*lines, "}", ""])


def to_mermaid(drawn: Diagram) -> str:
    def quoted(lines: Sequence[str]) -> str:
        return '"' + "<br>".join("".join(map(_entity, line)) for line in _brief(lines)) + '"'

    lines = ["flowchart TD"]
    for state, words, is_start in _states(drawn):
        lines.append(f"  s{state}" + ("[[{}]]" if is_start else "({})").format(quoted(words)))
    for number, ((source, target, breaks), words) in enumerate(drawn.arrows.items()):
        lines.append(f"  s{source} -->|{quoted(words)}| s{target}")
        if breaks:
            lines.append(f"  linkStyle {number} stroke:red,color:red")
    text = "\n".join([*lines, ""])
    if len(drawn.arrows) > MERMAID_EDGES_MAX or len(text) > MERMAID_LENGTH_MAX:
        raise InputError(
            f"{len(drawn.arrows):,} arrows in {len(text):,} characters are more than Mermaid "
            "draws; lower --size or --graph-depth, or use --dot"
        )
    return text


def _entity(character: str) -> str:
    return character if character.isalnum() or character in " ,.-" else f"#{ord(character)};"


def _states(drawn: Diagram) -> Iterator[tuple[int, list[str], bool]]:
    for state, facts in sorted(drawn.states.items()):
        given = drawn.starts[state : state + 1]
        yield state, [*given, *facts] or [f"state {state}"], bool(given)


def _brief(lines: Sequence[str]) -> list[str]:
    distinct = [shorten(printable(line), LINE_MAX) for line in dict.fromkeys(lines)]
    rest = len(distinct) - LINES_MAX
    return distinct[:LINES_MAX] + [f"and {rest} more"] * (rest > 0)
