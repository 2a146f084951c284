"""Replies in plain words."""

from attrs import asdict

from schedref.invariants.text import listing
from schedref.model.policy.messages import Chosen, Classes, PolicyClass, Refused, Reply


def settings(own: PolicyClass) -> str:
    numbers = {
        "busy above tokens": own.busy_tokens,
        "busy above fraction": own.busy_millionths and own.busy_millionths / 10**6,
    }
    for kind, limit in asdict(own.limits).items() if own.limits else ():
        numbers[f"limit on {kind.replace('_', ' ')}"] = limit
    rest = "".join(f", {name} {number:,}" for name, number in numbers.items() if number is not None)
    return f"{own.name} (quantum {own.quantum:,}, {own.policy}{rest})"


def said(reply: Reply) -> str:
    match reply:
        case Refused(lines):
            return "refused" + (f", naming line {listing(map(str, lines))}" if lines else "")
        case Classes(classes):
            return f"classes {listing(map(settings, classes))}"
        case Chosen(name):
            return f"class {name}"
    return "accepted"
