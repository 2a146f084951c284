"""Parts of a state about which an invariant says nothing. Code that reads one loses its proof."""

from typing import Any

from schedref.invariants.proving._branching import refusal

_USES = "getattr bool eq ne lt le gt ge hash len iter contains getitem call format index neg"
_ARITHMETIC = "add sub mul floordiv truediv mod or and"


class Unread:
    """Any value at all. It may be copied and overwritten."""

    __slots__ = ()


_refuse = refusal("a step reads what the invariant leaves open")
for _name in (*_USES.split(), *_ARITHMETIC.split(), *(f"r{one}" for one in _ARITHMETIC.split())):
    setattr(Unread, f"__{_name}__", _refuse)

UNREAD: Any = Unread()


class Unordered(dict[Any, Any]):
    """A dictionary with its keys in any order."""

    __slots__ = ()
    __iter__ = __reversed__ = keys = values = items = popitem = _refuse
