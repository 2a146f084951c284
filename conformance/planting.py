"""How a built-in component lists its faults and variants: each is described where it is planted."""

from collections.abc import Callable
from typing import Any, TypeVar

from schedref.conformance.component import Fault, Variant

Part = TypeVar("Part", bound=type)


class FaultBook(list[Fault]):
    """`build` turns a decorated class into the maker of a machine, if it is only a part of one."""

    def __init__(self, component: str, build: Callable[[Any], Any] = lambda part: part) -> None:
        self._component, self._build = component, build
        self.variants: list[Variant] = []

    def plant(self, name: str, *laws: str) -> Callable[[Part], Part]:
        """The first paragraph of the class's docstring says what is wrong with it."""

        def add(part: Part) -> Part:
            breaks = tuple(f"{self._component}.{law}" for law in laws)
            self.append(Fault(name, _meaning(part), self._build(part), breaks))
            return part

        return add

    def variant(self, name: str) -> Callable[[Part], Part]:
        """A correct machine. Its docstring says how it differs from the model."""

        def add(part: Part) -> Part:
            self.variants.append(Variant(name, _meaning(part), self._build(part)))
            return part

        return add


def _meaning(part: type) -> str:
    return " ".join((part.__doc__ or "").partition("\n\n")[0].split())
