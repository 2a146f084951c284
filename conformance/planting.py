"""How a built-in component lists its faults and variants: each is described where it is planted."""

from collections.abc import Callable
from typing import Any, Concatenate, ParamSpec, TypeVar, get_type_hints, overload

from schedref.conformance.component import Fault, Variant

Part = TypeVar("Part", bound=type)
P = ParamSpec("P")
R = TypeVar("R")
# A method of the model, or a function that takes its place.
Rule = Callable[Concatenate[Any, P], R]


class FaultBook(list[Fault]):
    """Its decorators take a subclass of the model, or a function that replaces just one `rule`.

    The first paragraph of the docstring says how that differs from the model. `build` turns the
    class into the maker of a machine, if it is only a part of one.
    """

    def __init__(self, component: str, build: Callable[[Any], Any] = lambda part: part) -> None:
        self._component, self._build = component, build
        self.variants: list[Variant] = []

    @overload
    def plant(self, name: str, *laws: str) -> Callable[[Part], Part]: ...
    @overload
    def plant(self, name: str, *laws: str, rule: Rule[P, R]) -> Callable[[Rule[P, R]], Any]: ...
    def plant(self, name: str, *laws: str, rule: Any = None) -> Any:
        """A wrong machine, which search must catch breaking each of the laws."""
        breaks = tuple(f"{self._component}.{law}" for law in laws)
        return self._adding(rule, lambda words, make: self.append(Fault(name, words, make, breaks)))

    @overload
    def variant(self, name: str) -> Callable[[Part], Part]: ...
    @overload
    def variant(self, name: str, *, rule: Rule[P, R]) -> Callable[[Rule[P, R]], Any]: ...
    def variant(self, name: str, *, rule: Any = None) -> Any:
        """A correct machine."""
        add = self.variants.append
        return self._adding(rule, lambda words, make: add(Variant(name, words, make)))

    def _adding(self, rule: Any, add: Callable[[str, Any], None]) -> Any:
        def decorator(given: Any) -> Any:
            part = given
            if rule:
                owner = get_type_hints(given)["self"]
                part = type(owner.__name__, (owner,), {rule.__name__: given})
            add(" ".join(given.__doc__.partition("\n\n")[0].split()), self._build(part))
            return given

        return decorator
