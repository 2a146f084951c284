"""How an exported test gets at the class that `--target` names."""

import ast
import os
import sys
from collections.abc import Iterator
from importlib.util import resolve_name
from pathlib import Path

from attrs import frozen

from schedref.conformance import registry
from schedref.conformance.component import Component
from schedref.conformance.errors import InputError
from schedref.conformance.exporting import source
from schedref.conformance.exporting.bundle import Bundle, Import, Module, our_module
from schedref.conformance.running.open import TargetSpec


@frozen
class Subject:
    """An adapter or a description."""

    module: Module
    name: str

    def lineage(self) -> Iterator[tuple[Module, ast.ClassDef]]:
        """The class, then its bases, as far as their source is found."""
        for node in self.module.binding(self.name):
            if isinstance(node, ast.ClassDef):
                yield self.module, node
                for base in node.bases:
                    yield from Subject(self.module, ast.unparse(base)).lineage()
            elif isinstance(node, ast.ImportFrom):
                origin = "." * node.level + (node.module or "")
                home = _module(resolve_name(origin, self.module.name.rpartition(".")[0]))
                alias = next(one for one in node.names if self.name == (one.asname or one.name))
                yield from Subject(home, alias.name).lineage() if home else ()

    def members(self) -> dict[str, ast.stmt]:
        """What the class defines or inherits, apart from the defaults of `Pool` and its like."""
        found: dict[str, ast.stmt] = {}
        owners = (owner for module, owner in self.lineage() if not _is_base(module))
        for member in (member for owner in owners for member in owner.body):
            match member:
                case ast.FunctionDef(name=name) | ast.AsyncFunctionDef(name=name):
                    found.setdefault(name, member)
                case ast.Assign(targets=[ast.Name(id=name)]):
                    found.setdefault(name, member)
        return found

    def adapter(self) -> str | None:
        """The `module:attribute` of the class that drives it, if it is a description."""
        for member in (member for _, owner in self.lineage() for member in owner.body):
            match member:
                case ast.Assign([ast.Name("schedref_adapter")], ast.Constant(str(location))):
                    return location
        return None

    @property
    def is_copied(self) -> bool:
        """A module that may hold the code under test is imported, so that a fix there counts."""
        modules = self._users_modules()
        return len(modules) < 2 and all(
            self._only_describes(node) for module in modules for node in module.tree.body
        )

    def add_to(self, bundle: Bundle) -> tuple[str, str]:
        """Its name in the test, and the statements that must follow the bundle's definitions."""
        if self.is_copied:
            return bundle.add(self.module, self.name), ""
        lent: dict[str, dict[str, str]] = {}
        for node in (node for module in self._users_modules() for node in module.tree.body):
            if isinstance(node, ast.ImportFrom) and our_module(origin := node.module or ""):
                names = {alias.name: bundle.add(origin, alias.name) for alias in node.names}
                lent.setdefault(origin, {}).update(names)
        lines = [f"import {self.module.name} as tested"]
        if lent:
            for module in ("importlib.util", "sys", "types"):
                bundle.add_import(module)
            stubs = (_stub(origin, names) for origin, names in lent.items())
            lines.insert(0, source.block('if not importlib.util.find_spec("schedref"):', *stubs))
        return f"tested.{self.name}", "\n".join(lines)

    def _users_modules(self) -> list[Module]:
        modules = {one.name: one for one in (self.module, *(one for one, _ in self.lineage()))}
        return [one for one in modules.values() if not _is_ours(one)]

    def _only_describes(self, node: ast.stmt) -> bool:
        match node:
            case ast.ClassDef(name=name):
                return Subject(self.module, name).adapter() is not None
            case ast.Expr(value=ast.Constant()) | ast.Assign(value=ast.Constant()):
                return True
            case ast.ImportFrom(level=0):
                return True
        return isinstance(node, ast.Import)


def subject_of(component: Component, spec: TargetSpec) -> Subject:
    ready_made = registry.adapters(component)
    location = "" if spec.program else ready_made.get(spec.name) or spec.location or ""
    name, _, attribute = location.partition(":")
    if not all(part.isidentifier() for part in (*name.split("."), attribute)):
        named = "".join(f"--target {each}, or " for each in ready_made)
        raise InputError(f"export works only for {named}a class given as module:attribute")
    module = _module(name)
    if module is None or not any((subject := Subject(module, attribute)).lineage()):
        raise InputError(f"export needs the source of a class {location}, here or on PYTHONPATH")
    for node in () if _is_ours(module) else module.tree.body:
        if _imports_our_module(node):
            raise InputError(
                f"{name}, line {node.lineno}: export can copy only what is imported by its own "
                "name, as in `from schedref.pools import Pool`"
            )
    return subject


def _imports_our_module(node: ast.stmt) -> bool:
    prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
    return isinstance(node, Import) and any(our_module(prefix + one.name) for one in node.names)


def _is_ours(module: Module) -> bool:
    return module.name.startswith("schedref.")


def _module(name: str) -> Module | None:
    if name.startswith("schedref."):
        return our_module(name)
    if name.partition(".")[0] in sys.stdlib_module_names:
        return None
    for folder in ("", *os.environ.get("PYTHONPATH", "").split(os.pathsep), *sys.path):
        place = Path(folder, *name.split("."))
        for path in (place / "__init__.py", place.with_name(f"{place.name}.py")):
            if path.is_file():
                return Module.read(name, path)
    return None


def _is_base(module: Module) -> bool:
    return _is_ours(module) and not module.name.startswith("schedref.conformance")


def _stub(module: str, names: dict[str, str]) -> str:
    members = ", ".join(f"{name}={value}" for name, value in names.items())
    return f'sys.modules["{module}"] = types.SimpleNamespace({members})'
