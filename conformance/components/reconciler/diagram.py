"""The parts of the written spec that come from the model's tables."""

from schedref.invariants.text import seconds
from schedref.model.reconciler.invalid_inputs import INVALID_INPUTS
from schedref.model.reconciler.lifecycle import (
    AFTER_TIMEOUT,
    BIRTHS,
    FINAL,
    TIMEOUTS_MS,
    TRANSITIONS,
)


def lifecycle() -> str:
    edges = [f"[*] --> {status.value}" for status in BIRTHS]
    for old, successors in TRANSITIONS.items():
        for new in successors:
            timeout = (
                f": after {seconds(TIMEOUTS_MS[old])}" if AFTER_TIMEOUT.get(old) is new else ""
            )
            edges.append(f"{old.value} --> {new.value}{timeout}")
    edges += [f"{status.value} --> [*]" for status in FINAL]
    return "```mermaid\nstateDiagram-v2\n" + "".join(f"    {edge}\n" for edge in edges) + "```\n"


def invalid_inputs() -> str:
    rows = (f"| {one.name} | `{one.part.value}` | `{one.fields}` |" for one in INVALID_INPUTS)
    return "\n".join(("| Name | Part | Fields |", "| --- | --- | --- |", *rows, ""))
