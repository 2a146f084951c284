"""Quicker surrogates for two helpers of the standard library, which take most of a round of v2.

They give the same results. A timed round goes without them, so that its cost is Ray's own.
"""

import copy
import dataclasses
import sys
from collections import defaultdict
from enum import Enum
from functools import cache
from typing import Any

_ATOMS = frozenset({str, int, float, bool, bytes, type(None)})


@cache
def _is_plain_record(kind: type) -> bool:
    hooks = ("__deepcopy__", "__setstate__", "__slots__")
    return dataclasses.is_dataclass(kind) and not any(hasattr(kind, hook) for hook in hooks)


@cache
def _is_message(kind: type) -> bool:
    return hasattr(kind, "CopyFrom")


@cache
def _is_named_tuple(kind: type) -> bool:
    return issubclass(kind, tuple) and hasattr(kind, "_make")


def _deepcopy(value: Any, memo: dict[int, Any]) -> Any:
    kind: Any = type(value)
    if (made := memo.get(id(value))) is not None:
        return made
    if kind is list:
        made = memo[id(value)] = []
        made += [item if type(item) in _ATOMS else _deepcopy(item, memo) for item in value]
        return made
    if _is_message(kind):
        made = memo[id(value)] = kind()
        made.CopyFrom(value)
        return made
    if _is_named_tuple(kind):
        return kind._make(
            [item if type(item) in _ATOMS else _deepcopy(item, memo) for item in value]
        )
    if kind is dict or kind is defaultdict:
        made = entries = value.copy()
    elif _is_plain_record(kind):
        made = object.__new__(kind)
        entries = vars(made)
        entries.update(vars(value))
    else:
        return value if isinstance(value, Enum) else copy.deepcopy(value, memo)
    memo[id(value)] = made
    for key, item in entries.items():
        if type(item) not in _ATOMS:
            entries[key] = _deepcopy(item, memo)
    return made


class Shortcuts:
    """Replaces the `copy` module, and `dataclass`."""

    are_on = True
    copy = staticmethod(copy.copy)

    def __init__(self, package: str) -> None:
        self._classes: dict[tuple[str, str], type] = {}
        for name, module in list(sys.modules.items()):
            names = vars(module) if name.startswith(package) else {}
            if names.get("copy") is copy:
                names["copy"] = self
            if names.get("dataclass") is dataclasses.dataclass:
                names["dataclass"] = self.dataclass

    def deepcopy(self, value: Any) -> Any:
        return _deepcopy(value, {}) if self.are_on else copy.deepcopy(value)

    def dataclass(self, cls: type) -> type:
        """The scheduler declares the same class of bare fields anew for each node that it picks."""
        key = cls.__module__, cls.__qualname__
        if not (self.are_on and key in self._classes):
            self._classes[key] = dataclasses.dataclass(cls)
        return self._classes[key]
