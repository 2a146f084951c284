"""What the laws read from one round: what it launched, and what it stopped."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from itertools import chain

from schedref.invariants.law import Event, Judge, Verdict, first_breach
from schedref.invariants.reconciler import needs
from schedref.invariants.reconciler.ledger import ReconcilerLedger, Turn
from schedref.model.reconciler.commands import Command
from schedref.model.reconciler.machine import WorldReply
from schedref.model.reconciler.messages import Call, Group, Work
from schedref.model.reconciler.placement import Host, room
from schedref.model.reconciler.world import World


def each_round(judge: Callable[[Turn], Iterable[Verdict]]) -> Judge:
    """A command's verdict is the first breach in any of its rounds."""

    @wraps(judge)
    def judge_command(event: Event[ReconcilerLedger, Command, WorldReply]) -> Verdict:
        return first_breach(chain.from_iterable(map(judge, event.after.turns)))

    return judge_command


def can_count(turn: Turn) -> bool:
    """Without a fresh listing, there is no telling how many machines there are or will be."""
    trouble = turn.rounds.trouble
    is_unread = trouble and trouble.call is Call.LISTING and turn.rounds.has_failing_call
    return not (turn.rounds.stale_listing or is_unread)


def stopped(turn: Turn) -> Iterator[tuple[Group, list[Host]]]:
    """The live nodes whose replica the round drained or had deleted, unless that was overdue."""
    for group in turn.seen.config.groups if turn.obeyed is not turn.seen else ():
        left = {host.name for host in needs.intact(turn.obeyed, group)}
        left |= turn.before.overdue & turn.obeyed.named()
        if hosts := [host for host in needs.intact(turn.seen, group) if host.name not in left]:
            yield group, hosts


def stopped_by_choice(turn: Turn) -> Iterator[tuple[Group, list[Host]]]:
    """The same, where no maximum can account for it.

    Any node may go to meet a maximum, so the excess is put down to those that idled least.
    """
    now_ms = turn.seen.now_ms
    for group, hosts in stopped(turn):
        hosts.sort(key=lambda host: (not host.jobs, host.idle_ms(now_ms) or 0))
        chosen = hosts[max(0, needs.stops_allowed(turn.seen, group)) :]
        if chosen and needs.stops_allowed(turn.obeyed, group) < 0:
            yield group, chosen


def launched(turn: Turn) -> Iterator[tuple[Group, int]]:
    """The groups that the round made larger, and by how many machines."""
    for group in turn.seen.config.groups if turn.actions.scales else ():
        size = len(turn.seen.members(group)) + turn.seen.on_order(group)
        if (growth := turn.obeyed.target(group) - size) > 0:
            yield group, growth


def changed_machines(turn: Turn) -> list[str]:
    worlds = turn.seen, turn.after.world
    before, after = ({(host.name, host.health) for host in world.hosts} for world in worlds)
    return sorted({name for name, _ in before ^ after})


def is_cold_start(turn: Turn) -> bool:
    groups = turn.seen.config.groups
    is_due = any(group.min_replicas or turn.seen.on_order(group) for group in groups)
    is_empty = not (turn.seen.hosts or is_due)
    has_failed = turn.rounds.cloud_fails or turn.rounds.has_failing_call
    return turn.before.is_cold and is_empty and not has_failed and turn.actions.error is None


def fewest_machines(world: World, work: Work) -> int:
    """No packing serves as many of these tasks as the limits allow with fewer machines."""
    left, machines = work.count, 0
    for group in sorted(world.config.groups, key=lambda each: -room(work, each)):
        if left > 0 and (each := room(work, group)):
            taken = min(group.machines_max, -(-left // each))
            left, machines = left - taken * each, machines + taken
    cap = world.config.max_workers
    return machines if cap is None else min(machines, cap)


def coming_capacity(world: World, work: Work) -> int:
    managed = sum(needs.kept(world, group) * room(work, group) for group in world.config.groups)
    removed = (h for h in world.hosts if h.group.name not in world.scales and not h.is_leaving)
    return managed + needs.capacity(work, removed)
