"""The parts of docs/findings.md and the README that come from the catalogue."""

import re
from collections.abc import Callable
from pathlib import Path

from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect, Kind, Symptom
from schedref.conformance.formats import files
from schedref.conformance.specs import table
from tools._pages import ROOT, filled

HEADLINE = re.compile(r"\d+(?= bugs that production can reach)")
TABLES: dict[str, Callable[[Defect], bool]] = {
    "bugs": lambda defect: defect.reachable and defect.kind is Kind.BUG,
    "design-limits": lambda defect: defect.reachable and defect.kind is Kind.DESIGN_LIMIT,
    "invalid-input": lambda defect: defect.reachable and defect.kind is Kind.INVALID_INPUT,
    "out-of-reach": lambda defect: not defect.reachable,
}


def pages() -> dict[Path, str]:
    """What each page should hold."""
    chosen = {name: list(filter(belongs, catalogue.defects())) for name, belongs in TABLES.items()}
    header = ("Defect", "Production path", "Releases")
    tables = {name: table(header, map(_row, defects)) for name, defects in chosen.items()}
    texts = {
        ROOT / "docs" / "findings.md": filled("findings.md", tables),
        ROOT / "README.md": files.read_text(ROOT / "README.md"),
    }
    return {path: HEADLINE.sub(str(len(chosen["bugs"])), text) for path, text in texts.items()}


def script_of(symptom: Symptom) -> Path:
    """Where a trace that cannot be exported may have a script that uses upstream alone."""
    return ROOT / "tests" / "reproductions" / symptom.component / f"{symptom.path.stem}.py"


def _row(defect: Defect) -> list[str]:
    first = defect.symptoms[0]
    script = script_of(first)
    link = f" ([script](../{script.relative_to(ROOT)}))" if script.is_file() else ""
    mended = f"; mended in {defect.mended_in}" if defect.mended_in else ""
    return [
        f"[{defect.title}](../specs/{first.trace}){link}",
        defect.production_path,
        f"{defect.system} {defect.releases}{mended}",
    ]
