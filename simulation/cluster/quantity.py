"""Kubernetes quantities, such as 500m, 25Gi and 1e3."""

import re
import reprlib
from fractions import Fraction

QUANTITY_MAX = 2**63 - 1
_DECIMAL = enumerate(("n", "u", "m", "", "k", "M", "G", "T", "P", "E"), -3)
SCALES = {suffix: Fraction(1000) ** power for power, suffix in _DECIMAL}
SCALES |= {f"{letter}i": Fraction(1024**power) for power, letter in enumerate("KMGTPE", 1)}
# Kubernetes has no capital K, but Ray reads one.
SCALES["K"] = SCALES["k"]
QUANTITY = re.compile(
    r"\+?(?:(\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})([eE][+-]?\d{1,2})?)([a-zA-Z]{0,2})", re.ASCII
)


def parse_quantity(written: object) -> Fraction:
    """The exact value. YAML hands over plain numbers as numbers."""
    found = QUANTITY.fullmatch(str(written).strip()) if type(written) in (str, int, float) else None
    if not found or found[3] not in SCALES or (found[2] and found[3]):
        raise ValueError(
            f"expected a quantity such as 2, 500m, 1.5, 8G or 8Gi, found {reprlib.repr(written)}"
        )
    value = Fraction(found[1] + (found[2] or "")) * SCALES[found[3]]
    if value > QUANTITY_MAX:
        raise ValueError(f"{written} is above the largest quantity, 2^63 - 1")
    return value
