"""Writes Python source. Text from a trace enters it only as a literal, a comment or a new name."""

import ast
import re
import textwrap
from collections.abc import Mapping
from typing import Any

from schedref.invariants.text import printable

WIDTH = 88
INDENT = " " * 4
_CALLED_BY_PYTEST = ("test_", "setup_", "teardown_")


def literal(value: Any) -> str:
    if isinstance(value, str):
        quoted = repr(value)
        return quoted if '"' in quoted else f'"{quoted[1:-1]}"'
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{literal(k)}: {literal(v)}" for k, v in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    return repr(value)


def call(function: str, /, *arguments: Any, **keywords: Any) -> str:
    """On one line if that fits in a function's body, and otherwise a line for each argument."""
    parts = [*map(literal, arguments), *(f"{name}={literal(v)}" for name, v in keywords.items())]
    line = f"{function}({', '.join(parts)})"
    if len(INDENT + line) <= WIDTH:
        return line
    return block(f"{function}(", *(f"{part}," for part in parts)) + "\n)"


def block(head: str, *body: str) -> str:
    return "\n".join([head, *(textwrap.indent(line, INDENT) for line in body)])


def comment(text: str) -> list[str]:
    return [f"# {line}" for line in textwrap.wrap(printable(text), WIDTH - 6)]


def docstring(text: str) -> str:
    return textwrap.fill(f'"""{text}"""', WIDTH - 4)


def without_unused_methods(text: str) -> str:
    """Of a test class, only what pytest calls is kept, and what that reaches through `self`."""
    (owner,) = ast.parse(text).body
    assert isinstance(owner, ast.ClassDef)
    unused = {getattr(method, "name", ""): method for method in owner.body}
    kept = [unused.pop(name) for name in list(unused) if name.startswith(_CALLED_BY_PYTEST)]
    for method in kept:
        names = re.findall(r"\bself\.(\w+)", ast.unparse(method))
        kept += (unused.pop(name) for name in names if name in unused)
    lines = text.splitlines()
    spans = sorted((method.lineno - 1, method.end_lineno) for method in kept)
    methods = ("\n".join(lines[first:end]) for first, end in spans)
    return f"{lines[owner.lineno - 1]}\n" + "\n\n".join(methods)
