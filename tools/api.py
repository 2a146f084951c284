"""Writes docs/api.md from the signatures and docstrings of the public names."""

import inspect
import re
from importlib import import_module
from typing import Any

from schedref.conformance.formats import files
from tools._pages import ROOT, filled

# A module's names, or None for all that it exports.
PUBLIC: dict[str, str | None] = {
    "pools": None,
    "queues": None,
    "balancers": None,
    "scalers": None,
    "conformance.pytest_plugin": "LawTests",
    "conformance.stateful": "ConformanceMachine",
    "conformance.errors": "CannotJudge",
    "engine": None,
    "engine.coordinator": "Demand Node Priority",
    "conformance.component": "Component Fault Messages",
    "conformance.case": "Generator",
    "invariants.law": "Breach LawBook",
    "model.machine": "Machine",
    "model.values": "Range",
    "conformance.pages.charts": "Span lines bars timeline",
    "conformance.catalogue": "defects defect",
    "conformance.edits": "Edit",
}
WIDTH = 96


def _plain(annotation: Any) -> str:
    text = annotation if isinstance(annotation, str) else inspect.formatannotation(annotation)
    return re.sub(r"\b(?:\w+\.)+(?=\w)(?!\d)|~|ForwardRef|'", "", text)


def _parameter(parameter: inspect.Parameter) -> str:
    text = {parameter.VAR_POSITIONAL: "*", parameter.VAR_KEYWORD: "**"}.get(parameter.kind, "")  # type: ignore[call-overload]
    text += parameter.name
    if parameter.annotation is not parameter.empty:
        text += f": {_plain(parameter.annotation)}"
    if parameter.default is not parameter.empty:
        shown = repr(parameter.default)
        text += f" = {'...' if '<' in shown or shown == 'NOTHING' else shown}"
    return str(text)


def _signature(name: str, function: Any, indent: str = "") -> str:
    signature = inspect.signature(function)
    parts: list[str] = []
    for one in signature.parameters.values():
        if one.kind is one.KEYWORD_ONLY and not any(part.startswith("*") for part in parts):
            parts.append("*")
        parts += [_parameter(one)] * (one.name != "self")
    is_class = inspect.isclass(function)
    result = signature.return_annotation
    result = "" if is_class or result is signature.empty else f" -> {_plain(result)}"
    start = "class" if is_class else "async def" if inspect.iscoroutinefunction(function) else "def"
    line = f"{indent}{start} {name}({', '.join(parts)}){result}"
    if len(line) <= WIDTH:
        return line
    rows = "".join(f"{indent}    {part},\n" for part in parts)
    return f"{indent}{start} {name}(\n{rows}{indent}){result}"


def _summary(thing: Any) -> str:
    return " ".join((thing.__doc__ or "").strip().partition("\n\n")[0].split())


def _members(cls: type) -> list[str]:
    ours = [base for base in reversed(cls.__mro__) if base.__module__.startswith("schedref.")]
    lines: dict[str, str] = {}
    for base in ours:
        for name, declared in inspect.get_annotations(base).items():
            if not hasattr(cls, "__attrs_attrs__"):
                value = vars(base).get(name, ...)
                lines[name] = f"    {name}: {_plain(declared)}" + f" = {value!r}" * (value != ...)
        for name, member in vars(base).items():
            member = getattr(member, "__func__", member)
            if inspect.isfunction(member):
                lines[name] = _signature(name, member, "    ")
            elif isinstance(member, property) and member.fget:
                result = inspect.signature(member.fget).return_annotation
                lines[name] = f"    {name}: {_plain(result)}"
    return [line for name, line in lines.items() if not name.startswith(("_", "schedref_"))]


def _entry(name: str, thing: Any) -> str:
    if not inspect.isclass(thing):
        lines = [_signature(name, thing)]
    elif (
        inspect.isfunction(thing.__init__)
        and not getattr(thing, "_is_protocol", False)
        and not hasattr(thing, "__members__")
    ):
        lines = [_signature(name, thing), *_members(thing)]
    else:
        values = [f"    {member}" for member in getattr(thing, "__members__", ())]
        lines = [f"class {name}", *(values or _members(thing))]
    code = "\n".join(lines)
    return f"### `{name}`\n\n{_summary(thing)}\n\n```text\n{code}\n```\n".replace(
        "\n\n\n\n", "\n\n"
    )


def page() -> str:
    parts = []
    for path, listed in PUBLIC.items():
        module = import_module(f"schedref.{path}")
        classes = inspect.getmembers(module, inspect.isclass)
        exported = (name for name, one in classes if one.__module__.startswith(module.__name__))
        parts.append(f"## `schedref.{path}`\n")
        parts += [
            _entry(name, getattr(module, name))
            for name in (listed or "").split() or sorted(exported)
        ]
    return filled("api.md", {"api": "\n".join(parts)})


if __name__ == "__main__":
    files.write_text(ROOT / "docs" / "api.md", page())
