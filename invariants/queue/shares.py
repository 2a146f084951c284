"""How far one class has run ahead of another, over any stretch in which both could run.

A class's service is counted in rounds: the tokens that it was served, divided by its quantum.
"""

from collections.abc import Collection, Mapping

from attrs import field

from schedref.model.immutable import frozen
from schedref.model.values import Map

# One because the turn is somewhere, and one for the credit that each of the two may hold.
ROUNDS_OF_SLACK = 3


@frozen
class Lead:
    """Over the stretch, ending now, in which it is greatest. `amount` is rounds x both quanta."""

    amount: int = 0
    ahead_tokens: int = field(default=0, eq=False)
    behind_tokens: int = field(default=0, eq=False)


# By the names of the class ahead and the class behind. A lead of zero is left out.
Leads = Map[tuple[str, str], Lead]


def allowance(quanta: tuple[int, int], largest: tuple[int, int]) -> int:
    """The slack and one largest request of each class, in the unit of a lead."""
    slack = ROUNDS_OF_SLACK * quanta[0] * quanta[1]
    return slack + largest[0] * quanta[1] + largest[1] * quanta[0]


def among(leads: Leads, names: Collection[str]) -> Leads:
    """Ends the stretches of every other class."""
    return Map({pair: lead for pair, lead in leads.items() if all(n in names for n in pair)})


def after_serving(leads: Leads, served: str, cost: int, contenders: Mapping[str, int]) -> Leads:
    """`contenders` gives the quantum of each class that could run, the served one included."""
    changed = dict(among(leads, contenders))
    for other, quantum in contenders.items():
        if other != served and served in contenders:
            amount = cost * quantum
            lead = changed.get((served, other), Lead())
            changed[served, other] = Lead(
                lead.amount + amount, lead.ahead_tokens + cost, lead.behind_tokens
            )
            lag = changed.pop((other, served), Lead())
            if lag.amount > amount:
                changed[other, served] = Lead(
                    lag.amount - amount, lag.ahead_tokens, lag.behind_tokens + cost
                )
    return Map(changed)
