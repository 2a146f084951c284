"""Imports Ray's own modules from a plain `pip install ray`, which lacks the libraries' extras."""

import importlib
import importlib.abc
import importlib.machinery
import importlib.util
import sys
from types import ModuleType
from typing import Any

from schedref.conformance.errors import CannotJudge


def import_ray() -> Any:
    try:
        return importlib.import_module("ray")
    except ImportError as error:
        raise CannotJudge(
            f"Ray is not installed for {sys.executable} ({error}); "
            "name an interpreter that has it with --python"
        ) from error


def ray_name() -> str:
    return f"Ray {import_ray().__version__}"


def too_old(what: str, first_release: str) -> CannotJudge:
    return CannotJudge(f"{ray_name()} is too old: {what} came with Ray {first_release}")


def drop_in(name: str) -> Any:
    """A module of `schedref.engine.ray`."""
    releases = importlib.import_module("schedref.engine.ray._releases")
    try:
        return importlib.import_module(f"schedref.engine.ray.{name}")
    except releases.UnsupportedRay as refusal:
        raise CannotJudge(str(refusal)) from refusal


def skip_initialisers(*packages: str) -> None:
    """Makes packages importable, parents first, without running their `__init__`."""
    for name in packages:
        if name not in sys.modules:
            found = importlib.util.find_spec(name)
            if found is None:
                raise ModuleNotFoundError(name)
            sys.modules[name] = importlib.util.module_from_spec(found)
            parent, _, child = name.rpartition(".")
            setattr(sys.modules[parent], child, sys.modules[name])


def stub_out(*modules: str) -> None:
    """Replaces modules, and those below them, by ones whose every name is an inert class.

    Only for what the code under test imports but never decides with: type hints, base classes of
    unused types, log formatting.
    """
    sys.meta_path.insert(0, _Stubs(modules))


class _InertType(type):
    def __getattr__(cls, name: str) -> Any:
        return _inert(name)

    def __getitem__(cls, parameters: Any) -> Any:
        return cls


class _Inert(metaclass=_InertType):
    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        pass

    def __init_subclass__(cls, **keywords: Any) -> None:
        pass

    def __call__(self, decorated: Any) -> Any:
        return decorated


def _inert(name: str) -> Any:
    if name.startswith("__"):
        raise AttributeError(name)
    return _InertType(name, (_Inert,), {})


class _Stubs(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, modules: tuple[str, ...]) -> None:
        self._prefixes = tuple(f"{module}." for module in modules)

    def find_spec(self, name: str, *context: Any) -> Any:
        if f"{name}.".startswith(self._prefixes):
            return importlib.machinery.ModuleSpec(name, self, is_package=True)
        return None

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = _inert
