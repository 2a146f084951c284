"""The parts of docs/findings.md and the README that come from the catalogue."""

import re
from collections.abc import Callable
from pathlib import Path

from schedref.conformance import catalogue
from schedref.conformance.catalogue import Defect, Kind, Symptom
from schedref.conformance.formats import files
from tools._pages import ROOT, filled
from tools.specs import table

HEADLINE = re.compile(r"\d+(?= bugs that are open in current releases with default settings)")
OTHERS = re.compile(r"\d+ more are open but need an option, and upstream has fixed \d+")
TABLES: dict[str, Callable[[Defect], bool]] = {
    "open": lambda defect: _is_bug(defect) and not (defect.mended_in or defect.requires),
    "optional": lambda defect: _is_bug(defect) and not defect.mended_in and bool(defect.requires),
    "fixed": lambda defect: _is_bug(defect) and bool(defect.mended_in),
    "design-limits": lambda defect: defect.reachable and defect.kind is Kind.DESIGN_LIMIT,
    "invalid-input": lambda defect: defect.reachable and defect.kind is Kind.INVALID_INPUT,
    "out-of-reach": lambda defect: not defect.reachable,
}


def _is_bug(defect: Defect) -> bool:
    return defect.reachable and defect.kind is Kind.BUG and not defect.same_as


def pages() -> dict[Path, str]:
    """What each page should hold."""
    chosen = {name: list(filter(belongs, catalogue.defects())) for name, belongs in TABLES.items()}
    header = ("Defect", "Production path", "Releases")
    tables = {name: table(header, map(_row, defects)) for name, defects in chosen.items()}
    texts = {
        ROOT / "docs" / "findings.md": filled("findings.md", tables),
        ROOT / "README.md": files.read_text(ROOT / "README.md"),
    }
    by_default, optional, fixed = (len(chosen[name]) for name in ("open", "optional", "fixed"))
    others = f"{optional} more are open but need an option, and upstream has fixed {fixed}"
    return {
        path: OTHERS.sub(others, HEADLINE.sub(str(by_default), text))
        for path, text in texts.items()
    }


def script_of(symptom: Symptom) -> Path:
    """Where a trace that cannot be exported may have a script that uses upstream alone."""
    return ROOT / "tests" / "reproductions" / symptom.component / f"{symptom.path.stem}.py"


def _row(defect: Defect) -> list[str]:
    first = defect.symptoms[0]
    script = script_of(first)
    link = f" ([script](../{script.relative_to(ROOT)}))" if script.is_file() else ""
    requires = f" Needs {defect.requires}." if defect.requires else ""
    fixed = f"; fixed in {defect.mended_in}" if defect.mended_in else ""
    return [
        f"[{defect.title}](../specs/{first.trace}){link}",
        defect.production_path + requires,
        f"{defect.system} {defect.releases}{fixed}",
    ]
