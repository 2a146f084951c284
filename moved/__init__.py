"""Keeps the import paths of earlier releases working. Importing it installs the finder.

It also runs under the interpreter that `--python` names, so it is written for Python 3.10.
"""

import sys
from collections.abc import Sequence
from functools import partial
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import find_spec
from types import CodeType, ModuleType
from typing import Any

from schedref.moved.table import MODULES, NAMES

PREFIX = "schedref."


class _Alias(Loader):
    """The old path gives the very module that the new path gives."""

    def __init__(self, present: str) -> None:
        self._present = present

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[module.__name__] = import_module(self._present)

    def get_code(self, name: str) -> CodeType:
        """For `python -m` with an old path."""
        source = f"import runpy; runpy.run_module({self._present!r}, run_name='__main__')"
        return compile(source, name, "exec")


class _WithOldNames(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        vars(module)["__getattr__"] = partial(_old_name, self.name.removeprefix(PREFIX))


def _old_name(path: str, name: str) -> Any:
    if name not in NAMES[path]:
        raise AttributeError(f"module {PREFIX + path!r} has no attribute {name!r}")
    module, _, renamed = NAMES[path][name].partition(":")
    return getattr(import_module(PREFIX + (module or path)), renamed or name)


def _present_path(path: str) -> str | None:
    if path in MODULES or "." not in path:
        return MODULES.get(path)
    package, _, module = path.rpartition(".")
    moved_to = _present_path(package)
    return moved_to and f"{moved_to}.{module}"


class _Finder(MetaPathFinder):
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not name.startswith(PREFIX):
            return None
        short = name.removeprefix(PREFIX)
        if present := _present_path(short):
            return find_spec(PREFIX + present) and ModuleSpec(name, _Alias(PREFIX + present))
        spec = PathFinder.find_spec(name, path) if short in NAMES else None
        if spec and spec.origin:
            spec.loader = _WithOldNames(name, spec.origin)
        return spec


sys.meta_path.insert(0, _Finder())
