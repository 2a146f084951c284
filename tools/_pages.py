"""Rewrites the generated parts of a page under docs/."""

from collections.abc import Mapping
from pathlib import Path

from schedref.conformance.formats import files
from tools.specs import MARKED

ROOT = Path(__file__).resolve().parents[1]


def filled(page: str, sections: Mapping[str, str]) -> str:
    """Marked parts that `sections` does not name stay as they are."""
    return MARKED.sub(
        lambda mark: mark[1] + sections[mark[2]] + mark[3] if mark[2] in sections else mark[0],
        files.read_text(ROOT / "docs" / page),
    )


def fill(page: str, sections: Mapping[str, str]) -> None:
    files.write_text(ROOT / "docs" / page, filled(page, sections))
