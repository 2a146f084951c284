"""The page around every report, and the blocks that reports are made of."""

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup

from schedref.conformance.pages.markup import Tone, element, join, text

TEMPLATES = Path(__file__).with_name("templates")
_ENVIRONMENT = Environment(
    loader=FileSystemLoader(TEMPLATES),
    autoescape=True,
    finalize=text,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)


def page(title: str, *blocks: object, subtitle: str = "") -> str:
    """A whole document. Its policy lets it load nothing and run nothing."""
    return render("page.html", title=title, subtitle=subtitle, blocks=blocks)


def render(template: str, *, script: str | None = None, **context: object) -> str:
    """`script` names a file among the templates: the only code that the page may run."""
    code = (TEMPLATES / script).read_text(encoding="utf-8") if script else ""
    digest = base64.b64encode(hashlib.sha256(code.encode()).digest()).decode()
    return _ENVIRONMENT.get_template(template).render(
        script=Markup(code), script_hash=digest, **context
    )


def section(title: str, *blocks: object) -> Markup:
    return element("section", element("h2", title), *blocks)


def paragraph(*parts: object) -> Markup:
    return element("p", *parts)


def badge(words: str, tone: Tone) -> Markup:
    return element("span", words, class_=f"badge {tone}")


def facts(values: Mapping[str, object]) -> Markup:
    """A row of headline figures, each under its name."""
    tiles = (element("div", element("dt", name), element("dd", values[name])) for name in values)
    return element("dl", *tiles, class_="facts")


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> Markup:
    head = element("thead", element("tr", *(element("th", cell) for cell in header)))
    body = element("tbody", join(element("tr", *map(_cell, row)) for row in rows))
    return element("div", element("table", head, body), class_="scroll")


def _cell(value: object) -> Markup:
    if type(value) is int:
        return element("td", f"{value:,}", class_="number")
    return element("td", value)
