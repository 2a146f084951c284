"""How a built-in component lists its faults: each is described where it is planted."""

from collections.abc import Callable
from typing import Any, TypeVar

from schedref.conformance.component import Fault

Part = TypeVar("Part", bound=type)


class FaultBook(list[Fault]):
    """`build` turns a decorated class into the maker of a machine, if it is only a part of one."""

    def __init__(self, component: str, build: Callable[[Any], Any] = lambda part: part) -> None:
        self._component, self._build = component, build

    def plant(self, name: str, *laws: str) -> Callable[[Part], Part]:
        """The first paragraph of the class's docstring says what is wrong with it."""

        def add(part: Part) -> Part:
            meaning = " ".join((part.__doc__ or "").partition("\n\n")[0].split())
            breaks = tuple(f"{self._component}.{law}" for law in laws)
            self.append(Fault(name, meaning, self._build(part), breaks))
            return part

        return add
