"""Rewrites the generated parts of a page under docs/."""

from collections.abc import Mapping
from pathlib import Path

from schedref.conformance.formats import files
from schedref.conformance.specs import MARKED

ROOT = Path(__file__).resolve().parents[1]


def fill(page: str, sections: Mapping[str, str]) -> None:
    """Marked parts that `sections` does not name stay as they are."""
    path = ROOT / "docs" / page
    text = MARKED.sub(
        lambda mark: mark[1] + sections[mark[2]] + mark[3] if mark[2] in sections else mark[0],
        files.read_text(path),
    )
    files.write_text(path, text)
