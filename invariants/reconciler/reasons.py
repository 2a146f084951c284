"""Whether what an autoscaler says of work without room can be true, however it packs."""

from collections.abc import Iterator

from schedref.invariants.law import HELD, Breach, Verdict
from schedref.invariants.reconciler import needs
from schedref.invariants.reconciler.ledger import Turn
from schedref.invariants.text import count, resources
from schedref.model.immutable import evolve
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.messages import Group, Kind, Reason, Work
from schedref.model.reconciler.placement import room
from schedref.model.reconciler.world import World


def all_explained(actions: say.Actions) -> Verdict:
    tasks = sum(one.count for one in actions.shortages if one.kind is Kind.TASK)
    explained = tasks + sum(one.kind is Kind.GANG for one in actions.shortages)
    if explained == actions.unplaceable:
        return None
    return Breach(
        f"reasons for the {actions.unplaceable:,} tasks and gangs that found no room",
        f"reasons for {explained:,}",
        "unexplained",
    )


def is_true(turn: Turn, shortage: say.Shortage) -> Verdict:
    asked = [
        work
        for work in _requests(turn.seen, shortage.kind)
        if (work.resources, work.selectors) == (shortage.resources, shortage.selectors)
    ]
    what = f"{count(shortage.count, 'request')} of {resources(shortage.resources)}"
    if not 0 < shortage.count <= sum(work.count for work in asked):
        return Breach("only what was asked for lacks room", f"it names {what}", "invented")
    possible = list(_possible_reasons(turn, evolve(asked[0], gang=None)))
    if shortage.reason in possible:
        return HELD
    due = " or ".join(f'"{reason.value}"' for reason in possible) or "room"
    return Breach(f"{due} for {what}", f'it says "{shortage.reason.value}"', "untrue")


def _requests(world: World, kind: Kind) -> Iterator[Work]:
    """A STRICT_PACK is one request, for the sum of its bundles."""
    if kind is Kind.HELD:
        yield from world.held
    for work in (job.work for job in world.waiting):
        if kind is not (Kind.GANG if work.gang else Kind.TASK):
            continue
        if work.gang is say.Strategy.STRICT_PACK:
            yield Work(1, work.total, work.selector)
        else:
            yield from work.shapes


def _possible_reasons(turn: Turn, work: Work) -> Iterator[Reason]:
    config = turn.seen.config
    suitable = [group for group in config.groups if room(work, group)]
    if not suitable:
        is_large = any(room(Work(1, work.resources), group) for group in config.groups)
        yield Reason.NO_LABEL_MATCHES if is_large else Reason.NO_GROUP_FITS
        return
    if all(_size_max(turn, group) >= group.machines_max for group in suitable):
        yield Reason.GROUP_MAXIMUM
    cap = config.max_workers
    if cap is not None and sum(_size_max(turn, group) for group in config.groups) >= cap:
        yield Reason.CLUSTER_MAXIMUM


def _size_max(turn: Turn, group: Group) -> int:
    """No plan counts more: every machine, order and record, and one for each request that fits."""
    world = turn.seen
    present = world.present(group) + world.on_order(group)
    demand = (*world.held, *needs.waiting_shapes(world))
    added = sum(work.count for work in demand if room(work, group)) * group.hosts
    return present + len(turn.before.stays) + group.machines_min + added
