"""The generated parts of `specs/`: schemas, and the marked tables in each written spec.

Usage: python -m tools.specs FOLDER [COMPONENT...]
"""

import json
import re
import sys
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.formats import files
from schedref.conformance.formats.schema import schema
from schedref.conformance.formats.trace import Trace
from schedref.conformance.wire import messages

MARKED = re.compile(r"(<!-- generated: ([\w-]+) -->\n).*?(<!-- end -->)", re.DOTALL)
FIELDS = "| Field | After | Meaning |\n|---|---|---|\n"


def table(header: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    header = list(header)
    lines = [header, ["---"] * len(header), *rows]
    return "".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |\n" for line in lines
    )


def _code(names: Iterable[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _proofs(component: Component) -> str:
    of_the_engine = component.engine_proofs(is_deep=True)
    rows = (
        (
            f"`{proof.name}`",
            proof.kind
            + ", of the engine" * (proof in of_the_engine)
            + ", with `--deep`" * proof.is_deep,
            _code(law.partition(".")[2] for law in proof.laws),
            proof.statement,
            "; ".join(proof.assumptions),
        )
        for proof in (*component.proofs(is_deep=True), *of_the_engine)
    )
    return table(("Proof", "Kind", "Laws", "Invariant or claim", "Assumes"), rows)


def _sections(component: Component) -> dict[str, str]:
    laws = (
        (f"`{law.name}`", law.level, law.meaning, law.ground, _code(sorted(law.needs)))
        for law in component.laws
    )
    faults = (
        (f"`{fault.name}`", fault.meaning, _code(fault.breaks))
        for fault in registry.faults(component).values()
    )
    features = ((f"`{name}`", meaning) for name, meaning in component.features.items())
    return {
        "laws": table(("Law", "Level", "Meaning", "Ground", "Needs"), laws),
        "faults": table(("Fault", "What it does", "Breaks"), faults),
        "proofs": _proofs(component),
        "features": table(("Feature", "Meaning"), features),
        "scope": component.scope.describe() + "\n" if component.scope else "",
        **{name: write() for name, write in component.spec_sections.items()},
    }


def _filled(sections: dict[str, str], mark: re.Match[str]) -> str:
    # The evidence comes from runs that take minutes, so it has a command of its own.
    return mark[0] if mark[2] == "evidence" else mark[1] + sections[mark[2]] + mark[3]


def _schema(declared: Any, title: str, spec: str = "") -> str:
    """Each field of a reply is described as in the spec's table of them, if it has one."""
    whole = schema(declared, title)
    for row in spec.partition(FIELDS)[2].partition("\n\n")[0].splitlines():
        names, after, meaning = row.strip("| ").split(" | ")
        for name in re.findall(r"\w+", names):
            field = whole["$defs"][declared.__name__]["properties"][name]
            field["description"] = f"{names}, after {after}: {meaning}"
    return json.dumps(whole, indent=2) + "\n"


def component_files(folder: Path, component: Component) -> dict[Path, str]:
    """What each generated file should hold."""
    sections = _sections(component)
    spec = folder / component.name / "README.md"
    contents = {spec: MARKED.sub(partial(_filled, sections), files.read_text(spec))}
    kinds = {"": component.messages}
    if component.stage:
        kinds["wire-"] = component.stage.messages
    for prefix, types in kinds.items():
        for part in ("config", "command", "reply"):
            path = folder / component.name / f"{prefix}{part}.schema.json"
            title, text = f"{component.name} {prefix}{part}", contents[spec] * (part == "reply")
            contents[path] = _schema(getattr(types, part), title, text)
    return contents


def frame_files(folder: Path) -> dict[Path, str]:
    return {
        folder / "wire" / "question.schema.json": _schema(messages.Question, "referee to target"),
        folder / "wire" / "answer.schema.json": _schema(messages.Answer, "target to referee"),
        folder / "trace.schema.json": _schema(Trace, "trace"),
    }


def main(folder: str, *names: str) -> None:
    contents = frame_files(Path(folder))
    for component in registry.components(names):
        contents |= component_files(Path(folder), component)
    for path, text in contents.items():
        files.write_text(path, text)


if __name__ == "__main__":
    main(*sys.argv[1:])
