"""Wording that breaches and stories share."""

from collections.abc import Iterable, Mapping
from decimal import Decimal

from schedref.model.values import UNIT


class Unknown:
    """A number in a proof. It has no digits to show, and wording must not ask what it is."""

    __slots__ = ()


def printable(text: str) -> str:
    """Escapes control characters, so that a name from a file cannot steer a terminal."""
    if text.isprintable():
        return text
    return "".join(
        character if character.isprintable() else ascii(character)[1:-1] for character in text
    )


def printable_lines(text: str) -> str:
    return "\n".join(printable(line) for line in text.expandtabs(4).splitlines())


def count(number: int, noun: str, plural: str = "") -> str:
    is_one = not isinstance(number, Unknown) and number == 1
    return f"{number:,} {noun if is_one else plural or noun + 's'}"


def listing(items: Iterable[str]) -> str:
    return ", ".join(items) or "none"


def seconds(milliseconds: int) -> str:
    return f"{_decimal(milliseconds, 1000)} s"


def quantity(amount: int) -> str:
    return _decimal(amount, UNIT)


def _decimal(number: int, unit: int) -> str:
    return str(number) if isinstance(number, Unknown) else f"{Decimal(number) / unit:,f}"


def resources(amounts: Mapping[str, int]) -> str:
    pairs = (f"{name}: {quantity(amount)}" for name, amount in sorted(amounts.items()))
    return "{" + ", ".join(pairs) + "}"
