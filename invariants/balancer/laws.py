"""The laws of any load balancer."""

from schedref.invariants.balancer.ledger import BalancerLedger
from schedref.invariants.described import DescribedLaws, judge_shares
from schedref.invariants.law import HELD, Breach, Event, Verdict
from schedref.invariants.text import count, listing
from schedref.model.balancer.messages import Burst, Command, Load, Reply, Send

BalancerEvent = Event[BalancerLedger, Command, Reply]

LAWS = DescribedLaws("balancer")


def _picked(event: BalancerEvent) -> list[str]:
    if event.reply.member is not None:
        return [event.reply.member]
    return sorted(member for member, picks in event.reply.picks.items() if picks)


def _with_load(event: BalancerEvent, member: str) -> str:
    return f"{member}, with {count(event.before.load(member), 'request')} in flight"


@LAWS.always()
def only_to_members(event: BalancerEvent) -> Verdict:
    """It picks only a present member."""
    for name in (picked := _picked(event)):
        if name not in event.before.members:
            return Breach(f"one of {listing(sorted(event.before.members))}", f"it picked {name}")
    return HELD if picked else None


@LAWS.always()
def always_picks(event: BalancerEvent) -> Verdict:
    """It picks a member whenever a live one has room."""
    before = event.before
    if not isinstance(event.command, Send) or event.command.request in before.flights:
        return None
    free = [member for member in before.live if before.load(member) < before.config.limit]
    if not free:
        return None
    if event.reply.member is not None:
        return HELD
    return Breach(f"a member, such as {_with_load(event, free[0])}", "it picked none")


def _rivals(event: BalancerEvent) -> tuple[str, list[str]]:
    """The member that was picked, and the others that it could have been."""
    before, member = event.before, event.reply.member
    if member is None or member not in before.members:
        return "", []
    others = (each for each in before.live if each != member)
    return member, [each for each in others if before.load(each) < before.config.limit]


@LAWS.declared("least-loaded")
def least_loaded(event: BalancerEvent) -> Verdict:
    """It picks a member with the fewest requests in flight, for its weight."""
    member, rivals = _rivals(event)
    for rival in rivals:
        if event.before.is_lighter(rival, member):
            return Breach(_with_load(event, rival), _with_load(event, member))
    return HELD if rivals else None


@LAWS.declared("better-of-two")
def better_of_two(event: BalancerEvent) -> Verdict:
    """It never picks a member that is more loaded than every other."""
    before, (member, rivals) = event.before, _rivals(event)
    # The other of the two may have been one that is full, or perhaps dead.
    if not rivals or len(rivals) < len(before.members) - 1:
        return None
    if not all(before.is_lighter(rival, member) for rival in rivals):
        return HELD
    return Breach("any member but the most loaded", _with_load(event, member))


def _starvation(event: BalancerEvent, *, one_at_a_time: bool) -> Verdict:
    command, picks = event.command, event.reply.picks
    if not isinstance(command, Burst) or command.one_at_a_time != one_at_a_time or len(picks) < 2:
        return None
    # A burst ends at a pick that is no member.
    if not event.before.members.issuperset(picks):
        return None
    starved = [member for member in event.before.live if not picks.get(member)]
    if not starved:
        return HELD
    requests = count(sum(picks.values()), "request")
    return Breach("a request for every live member", f"{starved[0]} got none of {requests}")


@LAWS.always()
def no_starved_member(event: BalancerEvent) -> Verdict:
    """As load piles up, every live member gets some."""
    return _starvation(event, one_at_a_time=False)


@LAWS.declared("spreads-ties")
def spreads_ties(event: BalancerEvent) -> Verdict:
    """Among idle members of equal weight, each gets its turn."""
    if len(set(map(event.before.weight, event.before.members))) > 1:
        return None
    return _starvation(event, one_at_a_time=True)


@LAWS.declared("weighted")
def weighted_shares(event: BalancerEvent) -> Verdict:
    """As load piles up, members get it in proportion to their weights."""
    before, burst, picks = event.before, event.command, event.reply.picks
    if not isinstance(burst, Burst) or not burst.is_measured or burst.one_at_a_time:
        return None
    if len(picks) < 2 or before.members & before.marked or before.config.limit < burst.requests:
        return None
    return judge_shares(picks, {member: before.weight(member) for member in before.members})


@LAWS.declared("has-limit")
def within_limit(event: BalancerEvent) -> Verdict:
    """No member gets more requests at once than the limit."""
    limit, command = event.before.config.limit, event.command
    if isinstance(command, Burst) and command.one_at_a_time:
        return None
    for member in (picked := _picked(event)):
        load = event.before.load_at_least(member) + event.reply.picks.get(member, 1)
        if load > limit:
            return Breach(f"at most {count(limit, 'request')} on {member}", f"it has {load}")
    return HELD if picked else None


@LAWS.declared("mark-dead")
def dead_stay_out(event: BalancerEvent) -> Verdict:
    """While a live member is left, one that was marked dead is not picked."""
    for member in (picked := _picked(event)):
        if member in event.before.dead:
            return Breach(f"one of {listing(event.before.live)}", f"it picked {member}")
    return HELD if picked and event.before.dead else None


@LAWS.always("load")
def load_returns_to_zero(event: BalancerEvent) -> Verdict:
    """Once a member's requests have ended, the balancer counts none for it."""
    before, command = event.before, event.command
    if not isinstance(command, Load) or command.member not in before.members:
        return None
    if before.load(command.member):
        return None
    return HELD if event.reply.load == 0 else Breach("a load of 0", f"it said {event.reply.load}")
