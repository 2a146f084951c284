"""Describes a load balancer, so that `schedref check` can judge it."""

from collections.abc import Mapping

from schedref.described import Description

__all__ = ["Balancer"]


class Balancer(Description):
    """Describes a load balancer. Define `create`, `members` and `pick`. Any method may be async.

    create()                        a new balancer
    members(balancer, names)        gives it the whole list, at the start and at each change
    pick(balancer)                  the name of the member for one request

    Each further method that you define puts more of the balancer to the test:

    started(balancer, name)         follows each pick, and may return a ticket
    ended(balancer, name, ticket)   the request has ended, perhaps after its member has left
    load(balancer, name)            its own count of the member's requests
    mark_dead(balancer, name)       the member is to get no request, until
    mark_alive(balancer, name)
    """

    # It picks a member with the fewest requests in flight.
    least_loaded: bool = False
    # It picks the less loaded of two different members.
    better_of_two: bool = False
    # Among idle members, each gets its turn.
    spreads_ties: bool = False
    # Members get load in proportion to `self.weights`.
    weighted: bool = False
    # No member gets more than `self.limit` requests at once. If all are full, `pick` returns None.
    has_limit: bool = False

    # These are set for each case, before `create`. Every name that may come has a weight.
    weights: Mapping[str, int]
    limit: int

    component = "balancer"
    schedref_adapter = "schedref.conformance.harness.balancer:BalancerAdapter"
