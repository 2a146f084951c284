"""Changes one statement of a library as it is imported: to plant a bug, or to try a fix.

An edit names its place by function and statement, so it holds none of the library's code and
fits every release that has that statement. The library's files are never written to.

This file also runs under the edited interpreter, with only Python 3.10's standard library.
"""

import ast
import copy
import importlib.abc
import importlib.machinery
import json
import os
import shlex
import sys
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from types import CodeType
from typing import Any

# In new code, this name stands for the statement or the condition that it replaces.
OLD = "OLD"
# The variable that lists the folders of the wrappers that a process was started through.
_FOLDERS = "SCHEDREF_EDITS"
_BLOCKS = ("body", "handlers", "orelse", "finalbody", "cases")
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_KINDS: dict[str, tuple[type[ast.stmt], ...]] = {
    "assert": (ast.Assert,),
    "assign": (ast.Assign, ast.AugAssign, ast.AnnAssign),
    "break": (ast.Break,),
    "call": (ast.Expr,),
    "class": (ast.ClassDef,),
    "continue": (ast.Continue,),
    "def": (ast.FunctionDef, ast.AsyncFunctionDef),
    "del": (ast.Delete,),
    "for": (ast.For, ast.AsyncFor),
    "if": (ast.If,),
    "raise": (ast.Raise,),
    "return": (ast.Return,),
    "try": (ast.Try,),
    "while": (ast.While,),
    "with": (ast.With, ast.AsyncWith),
}


class EditError(Exception):
    """An edit does not fit the code. It is no ImportError, which libraries catch."""


@dataclass(frozen=True)
class Edit:
    """A change to source code, made at import. Give one of `code`, `condition` and `swap`.

    `function` is dotted, as in "Queue.release". A class means its body, and "" the module's.
    `statement` is a kind, names that the statement's first line uses, and "#2" for the second
    of several matches: "call record_time #2", "if waiters", "return". The kind "call" is any
    bare expression, also an `await` or a `yield`.
    """

    module: str
    function: str
    statement: str
    # Takes the statement's place. "pass" deletes it, and "OLD\nself.wake()" adds a line after it.
    code: str = ""
    # The new condition of an `if` or a `while`, such as "not OLD".
    condition: str = ""
    # Replaces the first occurrence of one text by another, in the statement's first line as
    # `ast.unparse` spells it: ("<", "<=").
    swap: Sequence[str] = ()

    @property
    def place(self) -> str:
        return f"{self.module}:{self.function}"


@dataclass(frozen=True)
class _Layer:
    """Edits that are made together. With a `receipt`, they are left out if they do not fit."""

    edits: Sequence[Edit]
    # The file that is created once they have been made.
    receipt: str = ""


def edited_python(
    python: str | Path,
    edits: Iterable[Edit],
    folder: Path,
    if_they_fit: Sequence[Sequence[Edit]] = (),
) -> Path:
    """Writes a wrapper for an interpreter into `folder`, which imports with these edits.

    It serves wherever an interpreter does: for `--python`, `--baseline` and `-m pytest`. If
    `python` is such a wrapper too, its edits come first. Each group of `if_they_fit` edits one
    module, and `has_fitted` tells whether it did.
    """
    folder = folder.absolute()
    folder.mkdir(parents=True, exist_ok=True)
    layers = [_Layer(list(edits))]
    layers += [_Layer(group, str(_receipt(folder, n))) for n, group in enumerate(if_they_fit)]
    (folder / "edits.json").write_text(json.dumps(list(map(asdict, layers))), encoding="utf-8")
    start_up = f"{Path(__file__).read_text(encoding='utf-8')}\n\n_install_from_the_path()\n"
    (folder / "sitecustomize.py").write_text(start_up, encoding="utf-8")
    interpreter = Path(python).absolute() if Path(python).parent != Path() else python
    script = folder / "python"
    script.write_text(
        "#!/bin/sh\n"
        + "".join(
            f'export {name}={shlex.quote(str(folder))}"${{{name}:+:${name}}}"\n'
            for name in ("PYTHONPATH", _FOLDERS)
        )
        + f'exec {shlex.quote(str(interpreter))} "$@"\n',
        encoding="utf-8",
    )
    script.chmod(0o755)
    return script


def has_fitted(folder: Path, group: int) -> bool:
    """Whether the wrapper in `folder` has made this one of its `if_they_fit`, counted from 0."""
    return _receipt(folder, group).exists()


def _receipt(folder: Path, group: int) -> Path:
    return folder / f"fitted-{group}"


def _install_from_the_path() -> None:
    # A child that is started through the same wrapper names its folder once more.
    folders = dict.fromkeys(os.environ[_FOLDERS].split(":"))
    _install(
        [
            _Layer([Edit(**edit) for edit in layer["edits"]], layer["receipt"])
            for folder in folders
            for layer in json.loads(Path(folder, "edits.json").read_text(encoding="utf-8"))
        ]
    )


def _install(layers: Sequence[_Layer]) -> None:
    for edit in (edit for layer in layers for edit in layer.edits):
        if edit.module in sys.modules:
            raise EditError(f"{edit.module} is already imported")
    sys.meta_path.insert(0, _Finder(layers))


def edited_tree(source: str | bytes, edits: Iterable[Edit]) -> ast.Module:
    """Every edit is addressed to the unedited source. Lines keep their numbers."""
    return _layered_tree(source, [_Layer(list(edits))])


def _layered_tree(source: str | bytes, layers: Sequence[_Layer]) -> ast.Module:
    tree = ast.parse(source)
    for layer in layers:
        try:
            _edit(tree, layer.edits)
        except EditError:
            if not layer.receipt:
                raise
            return _layered_tree(source, [other for other in layers if other is not layer])
    for layer in layers:
        if layer.receipt:
            Path(layer.receipt).touch()
    return tree


def _edit(tree: ast.Module, edits: Iterable[Edit]) -> None:
    located = [(edit, *_locate(tree, edit)) for edit in edits]
    for edit, block, statement in located:
        if statement not in block:
            raise EditError(f"{edit.place}: two edits replace {edit.statement!r}")
        position = block.index(statement)
        block[position : position + 1] = _replacement(edit, statement)


class _Finder(importlib.abc.MetaPathFinder):
    def __init__(self, layers: Sequence[_Layer]) -> None:
        self._layers = layers

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        layers = [
            _Layer(edits, layer.receipt)
            for layer in self._layers
            if (edits := [edit for edit in layer.edits if edit.module == name])
        ]
        spec = importlib.machinery.PathFinder.find_spec(name, path) if layers else None
        if spec and spec.origin:
            spec.loader = _Loader(name, spec.origin, layers)
        return spec


class _Loader(importlib.machinery.SourceFileLoader):
    def __init__(self, name: str, path: str, layers: Sequence[_Layer]) -> None:
        super().__init__(name, path)
        self._layers = layers

    def get_code(self, fullname: str) -> CodeType:
        """Neither reads nor writes cached bytecode."""
        tree = _layered_tree(self.get_data(self.path), self._layers)
        return compile(tree, self.path, "exec", dont_inherit=True)


def _locate(tree: ast.Module, edit: Edit) -> tuple[list[Any], ast.stmt]:
    scope: ast.AST = tree
    for name in filter(None, edit.function.split(".")):
        named = [
            one for _, one in _statements(scope) if isinstance(one, _SCOPES) and one.name == name
        ]
        if not named:
            raise EditError(f"{edit.place}: there is no {name}")
        scope = named[-1]
    address, _, number = edit.statement.partition("#")
    kind, *names = address.split() or [""]
    if kind not in _KINDS:
        raise EditError(f"{edit.place}: {edit.statement!r} starts with none of {', '.join(_KINDS)}")
    matches = [
        (block, one)
        for block, one in _statements(scope)
        if isinstance(one, _KINDS[kind]) and set(names) <= _names(_first_line(one))
    ]
    chosen = matches[int(number) - 1 : int(number)] if number else matches
    if len(chosen) != 1:
        lines = ", ".join(str(one.lineno) for _, one in matches) or "none"
        raise EditError(f"{edit.place}: {edit.statement!r} must match once; its lines: {lines}")
    return chosen[0]


def _statements(node: ast.AST) -> Iterator[tuple[list[Any], ast.stmt]]:
    """Each statement of one scope with the list that holds it, from top to bottom."""
    for field in _BLOCKS:
        for child in getattr(node, field, ()):
            if isinstance(child, ast.stmt):
                yield getattr(node, field), child
            if not isinstance(child, _SCOPES):
                yield from _statements(child)


def _first_line(statement: ast.stmt) -> ast.stmt:
    """The statement without those inside it."""
    alone = copy.copy(statement)
    for field in _BLOCKS:
        if hasattr(alone, field):
            setattr(alone, field, [ast.Pass()] if field == "body" else [])
    return alone


def _names(statement: ast.stmt) -> set[object]:
    fields = ("id", "attr", "arg", "name")
    return {getattr(node, field, None) for node in ast.walk(statement) for field in fields}


def _replacement(edit: Edit, statement: ast.stmt) -> list[ast.stmt]:
    if sum(map(bool, (edit.code, edit.condition, edit.swap))) != 1:
        raise EditError(f"{edit.place}: give one of code, condition and swap")
    if edit.code:
        return _parsed(edit.code, statement)
    if edit.condition:
        if not isinstance(statement, (ast.If, ast.While)):
            raise EditError(f"{edit.place}: {edit.statement!r} has no condition")
        condition: Any = _parsed(f"({edit.condition})", statement.test)[0]
        statement.test = condition.value
        return [statement]
    (old, new), text = edit.swap, ast.unparse(_first_line(statement))
    if old not in text:
        raise EditError(f"{edit.place}: {edit.statement!r} has no {old!r}")
    [swapped] = _parsed(text.replace(old, new, 1), statement)
    for field in _BLOCKS:
        if hasattr(statement, field):
            setattr(swapped, field, getattr(statement, field))
    return [swapped]


def _parsed(code: str, old: ast.stmt | ast.expr) -> list[ast.stmt]:
    """New code, all of it on the line of the old."""
    tree = ast.parse(textwrap.dedent(code))
    node: Any
    for node in ast.walk(tree):
        node.lineno = node.end_lineno = old.lineno
        node.col_offset = node.end_col_offset = old.col_offset
    _WithOld(old).visit(tree)
    return tree.body


class _WithOld(ast.NodeTransformer):
    def __init__(self, old: ast.AST) -> None:
        self._old = old

    def visit(self, node: ast.AST) -> Any:
        is_statement = isinstance(self._old, ast.stmt)
        name = node.value if is_statement and isinstance(node, ast.Expr) else node
        if isinstance(name, ast.Name) and name.id == OLD:
            return self._old
        return self.generic_visit(node)
