"""Copies definitions, with all that they use, from several modules into one file."""

import ast
import importlib
import re
import sys
from collections.abc import Iterator, Mapping
from itertools import count, groupby
from pathlib import Path

from attrs import frozen

from schedref.conformance.formats import files
from schedref.model.values import EMPTY

Import = ast.Import | ast.ImportFrom


@frozen
class Module:
    name: str
    text: str
    tree: ast.Module

    @classmethod
    def read(cls, name: str, path: Path) -> "Module":
        text = files.read_text(path)
        return cls(name, text, ast.parse(text))

    def binding(self, name: str) -> list[ast.stmt]:
        """The top-level statements that give this name a value."""
        return [node for node in self.tree.body if name in names_bound_by(node)]


def names_bound_by(node: ast.stmt) -> list[str]:
    if isinstance(node, Import):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        return [node.name]
    names = (part for part in ast.walk(node) if isinstance(part, ast.Name))
    return [name.id for name in names if isinstance(name.ctx, ast.Store)]


def our_module(name: str) -> Module | None:
    """It is read, never run: an adapter imports a library that may not be installed here."""
    root, *parts = name.split(".")
    if root != "schedref" or not parts:
        return None
    package = importlib.import_module(f"schedref.{parts[0]}")
    place = Path(package.__path__[0], *parts[1:])
    paths = (place / "__init__.py", place.with_suffix(".py"))
    return next((Module.read(name, path) for path in paths if path.is_file()), None)


class Bundle:
    """Of two definitions that have one name, the later one is renamed.

    `replacing` gives the source to use in place of some of our definitions, by their names.
    `aliases` gives a name to write instead, where nothing need be defined.
    """

    def __init__(
        self, replacing: Mapping[str, str] = EMPTY, aliases: Mapping[str, str] = EMPTY
    ) -> None:
        self._replacing, self._aliases = replacing, aliases
        # Each comes after those that it imports.
        self._modules: dict[str, Module] = {}
        self._names: dict[tuple[str, str], str] = {}
        self._imports: dict[str, str] = {}
        self._sources: dict[tuple[str, int], str] = {}

    def add(self, module: Module | str, name: str) -> str:
        """Returns the expression by which the file knows that name of that module."""
        home = self._load(module)
        assert home, module
        known = name
        for node in home.binding(name):
            is_import = isinstance(node, Import)
            known = self._import(node, name) if is_import else self._define(home, node, name)
        return known

    def add_import(self, module: str) -> None:
        self._import(ast.Import([ast.alias(module)]), module.partition(".")[0])

    def file(self, importing: str, *tests: str) -> str:
        """`importing` is further statements, which may use the definitions."""
        definitions = self._definitions().replace("(object):\n", ":\n")
        head = (
            f"{self._import_lines()}\n\n\n{definitions}\n" if definitions else self._import_lines()
        )
        parts = [f"{head}\n\n{importing}".strip(), *tests]
        return "\n\n\n".join(parts) + "\n"

    def _import_lines(self) -> str:
        lines = sorted(self._imports, key=lambda line: (_group(line), line[0] == "f", line))
        return "\n\n".join("\n".join(group) for _, group in groupby(lines, _group))

    def _definitions(self) -> str:
        order = list(self._modules)
        places = sorted(self._sources, key=lambda place: (order.index(place[0]), place[1]))
        text, follows_block = "", False
        for source in (self._sources[place] for place in places):
            is_block = bool(re.search(r"^(class|def|async def) ", source, re.MULTILINE))
            text += ("\n\n\n" if is_block or follows_block else "\n") + source
            follows_block = is_block
        return text.strip()

    def _load(self, module: Module | str) -> Module | None:
        if isinstance(module, str):
            found = self._modules.get(module) or our_module(module)
            return found and self._load(found)
        if module.name not in self._modules:
            for node in module.tree.body:
                if isinstance(node, ast.ImportFrom):
                    self._load(node.module or "")
                    for alias in node.names:
                        self._load(f"{node.module}.{alias.name}")
            self._modules[module.name] = module
        return module

    def _unused(self, name: str) -> str:
        spellings = (f"{name}{number if number > 1 else ''}" for number in count(1))
        return next(each for each in spellings if each not in self._names.values())

    def _import(self, node: ast.stmt, name: str) -> str:
        assert isinstance(node, Import)
        alias, origin = node.names[names_bound_by(node).index(name)], getattr(node, "module", "")
        if origin in self._modules:
            return self.add(origin, alias.name)
        key = origin, alias.name if origin or alias.asname else name
        known = self._names.setdefault(key, self._unused(name))
        line = f"from {origin} import {alias.name}" if origin else f"import {alias.name}"
        self._imports[line if known == alias.name.partition(".")[0] else f"{line} as {known}"] = ""
        return known

    def _define(self, home: Module, node: ast.stmt, name: str) -> str:
        if name in self._aliases and home.name.startswith("schedref."):
            return self._aliases[name]
        # Several modules spell out the same alias of a type.
        is_alias = isinstance(node, ast.Assign) and ast.unparse(node.value) == "dict[str, Any]"
        key, place = ("" if is_alias else home.name, name), (home.name, node.lineno)
        if key not in self._names or not (is_alias or place in self._sources):
            self._names.setdefault(key, self._unused(name))
            self._sources[place] = ""
            is_replaced = name in self._replacing and home.name.startswith("schedref.")
            self._sources[place] = self._replacing[name] if is_replaced else self._copy(home, node)
        return self._names[key]

    def _copy(self, home: Module, node: ast.stmt) -> str:
        lines = home.text.encode().splitlines()
        edits = sorted(self._references(home, node), key=lambda edit: edit[0].col_offset)
        for old, new in reversed(edits):
            if new != ast.unparse(old):
                line = lines[old.lineno - 1]
                head, tail = line[: old.col_offset], line[old.end_col_offset :]
                lines[old.lineno - 1] = head + new.encode() + tail
        if name := getattr(node, "name", "").encode():
            known = self._names[home.name, name.decode()].encode()
            lines[node.lineno - 1] = lines[node.lineno - 1].replace(b" " + name, b" " + known, 1)
        first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ()))) - 1
        while first and lines[first - 1].startswith(b"#"):
            first -= 1
        return b"\n".join(lines[first : node.end_lineno]).decode()

    def _references(self, home: Module, node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
        """Each use of a top-level name, or of `module.name`, with its new spelling."""
        match node:
            case ast.Attribute(value=ast.Name(id=name)) if other := self._imported(home, name):
                yield node, self.add(other, node.attr)
            case ast.Name(id=name):
                yield node, self.add(home, name)
            case _:
                for child in ast.iter_child_nodes(node):
                    yield from self._references(home, child)

    def _imported(self, home: Module, name: str) -> Module | None:
        """The module of ours that this name stands for."""
        for node in home.binding(name):
            if isinstance(node, ast.ImportFrom):
                alias = node.names[names_bound_by(node).index(name)]
                return self._modules.get(f"{node.module}.{alias.name}")
        return None


def _group(line: str) -> tuple[bool, bool]:
    package = line.split()[1].partition(".")[0]
    return package != "__future__", package not in sys.stdlib_module_names
