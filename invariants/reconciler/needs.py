"""What a world still lacks or has too much of. Each test errs on the autoscaler's side."""

from collections.abc import Iterable
from enum import Enum

from schedref.model.immutable import evolve
from schedref.model.reconciler.commands import Stall
from schedref.model.reconciler.messages import Group, Health, Work
from schedref.model.reconciler.placement import Host, is_placed_if_it_fits, room, units
from schedref.model.reconciler.world import World


class Concern(Enum):
    TASKS = "tasks"
    GANG = "gang"
    HELD = "held capacity"
    EXCESS = "excess"
    DEAD = "dead machine"
    IDLE = "idle machine"


def waiting_shapes(world: World) -> list[Work]:
    return [shape for job in world.waiting for shape in job.work.shapes]


def staying(world: World, group: Group) -> list[Host]:
    return [host for host in world.members(group) if not host.is_leaving]


def intact(world: World, group: Group) -> list[Host]:
    """The machines that stay, of the replicas whose nodes are all alive."""
    broken = world.whole({host.name for host in world.hosts if host.health is not Health.ALIVE})
    return [host for host in world.members(group) if host.name not in broken]


def leaving(world: World) -> frozenset[str]:
    """The machines of configured groups whose nodes have stopped or are stopping."""
    return frozenset(h.name for h in world.hosts if h.is_leaving and h.group.name in world.scales)


def kept(world: World, group: Group) -> int:
    """The machines that a group will have once everything under way has happened."""
    return len(staying(world, group)) + world.on_order(group)


def excess(world: World, group: Group) -> int:
    """How far the group, or the cluster, is above its maximum. It is negative below both."""
    own, cap = kept(world, group) - group.machines_max, world.config.max_workers
    if cap is None:
        return own
    return max(own, sum(kept(world, each) for each in world.config.groups) - cap)


def is_over_limit(world: World, group: Group) -> bool:
    return excess(world, group) > 0


def stops_allowed(world: World, group: Group) -> int:
    """The excess, if the cluster also makes room for the machines that its minimums lack."""
    cap = world.config.max_workers
    if cap is None:
        return excess(world, group)
    due = sum(max(kept(world, each), each.machines_min) for each in world.config.groups)
    return max(excess(world, group), due - cap)


def capacity(work: Work, hosts: Iterable[Host]) -> int:
    """How many of the requests the machines could take if they were empty."""
    return sum(room(work, host.group) for host in hosts)


def machines_needed(work: Work, group: Group) -> int:
    """How many machines of the group the work takes by itself; 0 if they are of no use to it."""
    each = room(work, group)
    return -(-work.count // each) if each else 0


def _headroom(world: World, group: Group) -> int:
    return max(0, group.machines_max - world.present(group))


def launchable(world: World, work: Work) -> int:
    """How many of the requests new machines can take, whichever groups an autoscaler picks."""
    options = [(_headroom(world, group), room(work, group)) for group in world.config.groups]
    total = sum(machines * each for machines, each in options)
    if world.config.max_workers is None or not total:
        return total
    smallest = min(each for machines, each in options if machines and each)
    return min(total, max(0, world.config.max_workers - len(world.hosts)) * smallest)


def _alive(world: World) -> list[Host]:
    members = (host for group in world.config.groups for host in world.members(group))
    return [host for host in members if host.health is Health.ALIVE]


def can_be_met(world: World, work: Work) -> bool:
    """Whether new machines would let a task, or the whole gang, run."""
    if work.gang is None:
        return launchable(world, work) > 0
    if len(units(work)) > 1:
        # Whatever the packing, it takes at most one new machine for each bundle.
        alone = (evolve(shape, count=1) for shape in work.shapes)
        return is_placed_if_it_fits(work) and all(
            launchable(world, one) >= work.size for one in alone
        )
    (work,) = units(work)
    free = sum(room(work, host.group, host.free) for host in _alive(world))
    return free + launchable(world, work) >= work.count


def is_unasked(world: World) -> bool:
    """Tasks wait that a new machine could run, and the cloud has nothing to create or delete."""
    if not any(job.work.gang is None and can_be_met(world, job.work) for job in world.waiting):
        return False
    is_changing = any(host.health is not Health.ALIVE for host in world.hosts)
    return not (is_changing or any(map(world.on_order, world.config.groups)))


def has_other_group(world: World) -> bool:
    """Only tasks wait, the cloud only denies some groups, and another has room for a task."""
    denied = world.stall.denied
    if not denied or world.stall != Stall(denied=denied) or world.config.max_workers is not None:
        return False
    if world.held or any(job.work.gang for job in world.waiting):
        return False
    others = [g for g in world.config.groups if g.name not in denied and _headroom(world, g)]
    return any(room(job.work, group) for job in world.waiting for group in others)


def _lacks_held_capacity(world: World) -> bool:
    # Whether several shapes fit together depends on the packing.
    if len(world.held) != 1:
        return False
    (work,) = world.held
    reachable = capacity(work, _alive(world)) + launchable(world, work)
    return capacity(work, world.hosts) < work.count <= reachable


def _has_spare_replica(world: World, group: Group) -> bool:
    members, limit_ms = staying(world, group), world.config.idle_ms_max(group)
    idle = sum((host.idle_ms(world.now_ms) or 0) > limit_ms for host in members)
    return min(idle, len(members) - group.machines_min) >= group.hosts


def concerns(world: World) -> frozenset[Concern]:
    """What an autoscaler must put right in the end. Nothing is due while the world stalls."""
    if world.stall != Stall():
        return frozenset()
    groups = world.config.groups
    unmet = [job.work for job in world.waiting if can_be_met(world, job.work)]
    in_demand = world.waiting or world.held
    present = {
        Concern.TASKS: any(work.gang is None for work in unmet),
        Concern.GANG: any(work.gang for work in unmet),
        Concern.HELD: _lacks_held_capacity(world),
        Concern.EXCESS: any(is_over_limit(world, group) for group in groups),
        Concern.DEAD: bool(leaving(world)),
        Concern.IDLE: not in_demand and any(_has_spare_replica(world, group) for group in groups),
    }
    return frozenset(concern for concern, holds in present.items() if holds)
