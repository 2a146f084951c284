"""The laws of the reconciler. Those that need no feature judge only what the world can see."""

from collections.abc import Iterable, Iterator

from schedref.invariants.law import HELD, Breach, Event, LawBook, Verdict
from schedref.invariants.reconciler import needs, reasons, round_facts, rules
from schedref.invariants.reconciler.ledger import (
    SPACED_ROUNDS_MAX,
    SPACING_MS,
    UNASKED_MS_MAX,
    UNASKED_ROUNDS_MAX,
    ReconcilerLedger,
    Turn,
    size_of,
)
from schedref.invariants.reconciler.needs import Concern
from schedref.invariants.reconciler.round_facts import each_round
from schedref.invariants.text import count, listing, quantity, seconds
from schedref.model.reconciler.commands import Command, Spoil
from schedref.model.reconciler.lifecycle import Status
from schedref.model.reconciler.machine import WorldReply
from schedref.model.reconciler.messages import HEAD_GROUP, Group
from schedref.model.reconciler.placement import Host, room
from schedref.model.reconciler.world import LIVENESS_ROUNDS

LAWS = LawBook("reconciler")
LIMITS = "Ray's cluster configuration gives min_workers and max_workers as bounds on a node type."
SPEED = "Ray's upscaling_speed and KubeRay's upscalingMode say how many nodes may be pending."
IDLE = "Ray's idle_timeout_minutes is the time after which an idle worker is removed."
DUE = (
    f"within {SPACED_ROUNDS_MAX} rounds that are {SPACING_MS // 60_000} minutes or more apart, "
    "counted from the last fault or change, or from a group's last new high or low"
)

# A cost is judged between sizes this far apart, and may grow this many times faster than size.
SIZE_RATIO_MIN = 8
COST_MARGIN = 3
# Below this, a timing is mostly noise.
CPU_US_MIN = 2000
# Ray documents that this many machines may be pending at any speed.
PENDING_MIN = 5


def _names(hosts: Iterable[Host]) -> str:
    return listing(host.name for host in hosts)


@LAWS.must(ground=SPEED)
@each_round
def cold_start_not_throttled(turn: Turn) -> Iterator[Verdict]:
    """From no workers, the first round launches as many as the demand, the configured speed and the
    concurrency limit allow.
    """
    config = turn.seen.config
    # Rounding to whole replicas is not throttling.
    if round_facts.is_cold_start(turn) and all(group.hosts == 1 for group in config.groups):
        tasks = [job.work for job in turn.seen.waiting if job.work.gang is None]
        yield rules.cold_start(
            wanted=max((round_facts.fewest_machines(turn.seen, work) for work in tasks), default=0),
            launched=sum(growth for _, growth in round_facts.launched(turn)),
            speed_percent=config.speed_percent,
            concurrent_launches=config.concurrent_launches,
        )


@LAWS.must(
    "throttle-kept",
    "A round launches no more than the concurrency limit and the configured speed allow, "
    "rounded up to whole replicas. If `stateless`, it launches no more for tasks than the "
    f"speed allows, or {PENDING_MIN}.",
    ground=SPEED,
)
@each_round
def throttle_kept(turn: Turn) -> Iterator[Verdict]:
    if turn.before.is_stateless:
        yield from (_pending_limit_kept(turn, *launch) for launch in round_facts.launched(turn))
        return
    config, total = turn.seen.config, 0
    for group, growth in round_facts.launched(turn):
        # Machines that are listed nowhere in this round may be asked for again.
        size = turn.seen.present(group) + turn.seen.on_order(group)
        by_speed = max(1, -(-config.speed_percent * max(size, 1) // 100))
        unrounded = max(1, growth - group.hosts + 1)
        total += unrounded
        if unrounded > by_speed:
            yield Breach(
                f"at most {count(by_speed, 'launch', 'launches')} for a group of {size}",
                f"{count(growth, 'machine')} launched in {group.name}",
                "speed",
            )
        elif total > config.concurrent_launches:
            limit = count(config.concurrent_launches, "launch", "launches")
            yield Breach(f"at most {limit} at once", f"{total:,} or more", "concurrency")
        yield HELD


def _pending_limit_kept(turn: Turn, group: Group, growth: int) -> Verdict:
    """Minimums, held capacity and gangs pass this throttle, and a speed of 0 is none given."""
    world = turn.seen
    if world.held or any(job.work.gang for job in world.waiting):
        return None
    size = world.present(group)
    by_speed = -(-(world.config.speed_percent or 100) * max(size, 1) // 100)
    allowed = max(PENDING_MIN, by_speed, group.machines_min)
    if growth - group.hosts < allowed:
        return HELD
    return Breach(
        f"at most {allowed:,} launches for a group of {size}",
        f"{count(growth, 'machine')} launched in {group.name}",
        "speed",
    )


@LAWS.must(
    ground="Ray's instance manager checks every change against the same table.", needs=["records"]
)
@each_round
def legal_transitions(turn: Turn) -> Iterator[Verdict]:
    """Every change to an instance's record is an edge of the lifecycle."""
    return (rules.legal_transition(one.old, one.new) for one in turn.actions.transitions)


@LAWS.must(ground="An aborted round of Ray's skips its remaining steps for every group.")
@each_round
def rounds_complete(turn: Turn) -> Iterator[Verdict]:
    """No round aborts, whatever the world or the user does, unless it cannot read its input or is
    interrupted. If `stateless`, it may end at any call that fails.
    """
    rounds = turn.rounds
    if turn.before.is_stateless and (rounds.cloud_fails or rounds.has_failing_call):
        return
    if not (rounds.trouble and rounds.trouble.may_end_the_round):
        yield rules.round_completes(turn.actions.error)


@LAWS.must(
    "rounds-keep-pace",
    f"While work waits, the loop never falls silent for more than {seconds(rules.SILENCE_MS_MAX)}.",
    ground="Ray's autoscaler is meant to run every 5 s.",
    needs=["timing"],
)
@each_round
def rounds_keep_pace(turn: Turn) -> Iterator[Verdict]:
    if turn.actions.cpu_us is not None:
        yield rules.keeps_pace(turn.actions.cpu_us // 1000, work_waiting=bool(turn.seen.waiting))


@LAWS.must(
    ground="Ray's InstanceReconcileConfig gives these statuses their timeouts.", needs=["records"]
)
@each_round
def no_stuck_instance(turn: Turn) -> Iterator[Verdict]:
    """No round leaves an instance in a status for longer than that status may last."""
    now_ms = turn.seen.now_ms
    return (rules.not_stuck(status, now_ms - since) for status, since in turn.after.stays.values())


def _in_the_end(turn: Turn, outcomes: dict[Concern, tuple[str, str]]) -> Iterator[Verdict]:
    before, after = turn.before.calm.lasted, turn.after.calm.lasted
    for concern, (expected, actual) in outcomes.items():
        due = LIVENESS_ROUNDS - 1 if concern is Concern.DEAD else SPACED_ROUNDS_MAX
        if after.get(concern, 0) >= due:
            span = "almost an hour" if concern is Concern.DEAD else "more than two hours"
            calm = f"{due} calm rounds over {span}"
            kind = concern.value if turn.actions.error is None else "aborted rounds"
            yield Breach(expected, f"after {calm}, {actual}", kind)
        elif concern not in after and (concern in before or turn.after.is_settled):
            yield HELD


DEMAND = {
    Concern.TASKS: ("tasks get nodes while a group that fits them has room", "they still wait"),
    Concern.GANG: ("a gang gets its nodes when the limits allow them", "it still waits"),
    Concern.HELD: ("the cluster grows to the capacity held", "it is still too small"),
}
LEAKS = {
    Concern.DEAD: ("a machine whose node has stopped is deleted", "it is still there"),
    Concern.IDLE: ("an idle node that nothing needs is removed", "it is still there"),
}
EXCESS = {Concern.EXCESS: ("the cluster shrinks to its maximum", "it is still above it")}


@LAWS.must(
    "demand-is-met",
    f"Feasible demand gets its nodes {DUE}.",
    ground="Ray's autoscaler adds nodes for tasks, placement groups and request_resources.",
)
@each_round
def demand_is_met(turn: Turn) -> Iterator[Verdict]:
    return _in_the_end(turn, DEMAND)


@LAWS.should(
    "launch-is-prompt",
    "While tasks wait that a new machine could run, and no machine comes or goes, the cloud is "
    f"asked for one within {UNASKED_ROUNDS_MAX} calm rounds and {seconds(UNASKED_MS_MAX)}.",
)
@each_round
def launch_is_prompt(turn: Turn) -> Iterator[Verdict]:
    calm = turn.after.calm
    waited_ms = turn.after.world.now_ms - calm.unasked_since_ms
    if calm.unasked_rounds >= UNASKED_ROUNDS_MAX and waited_ms > UNASKED_MS_MAX:
        yield Breach(
            "the cloud is asked for a machine while tasks wait and a group has room",
            f"after {seconds(waited_ms)} of calm rounds, it has no order",
            _occasion(turn),
        )
    elif not calm.unasked_rounds and any(round_facts.launched(turn)):
        yield HELD


def _occasion(turn: Turn) -> str:
    if turn.actions.error is not None:
        return "aborted rounds"
    if any(group.hosts > 1 for group in turn.seen.config.groups):
        return "multi-host"
    return "after a failed boot" if turn.after.gave_up_on_a_boot else ""


@LAWS.should(
    "fails-over",
    "While the cloud denies some groups, and tasks wait that another group could run, a machine is "
    f"created within {SPACED_ROUNDS_MAX} rounds for each group denied, each "
    f"{SPACING_MS // 60_000} minutes or more after the last. It is judged "
    "where there is no gang, held capacity or cluster maximum.",
    needs=["failover"],
)
@each_round
def fails_over(turn: Turn) -> Iterator[Verdict]:
    denied, rounds = turn.seen.stall.denied, turn.after.denied_rounds
    if rounds and rounds >= SPACED_ROUNDS_MAX * len(denied):
        yield Breach(
            f"tasks get a machine of another group while the cloud denies {listing(denied)}",
            f"after {rounds} rounds over more than two hours, they still wait",
        )
    elif needs.has_other_group(turn.seen) and any(map(turn.seen.on_order, turn.seen.config.groups)):
        yield HELD if turn.after.world.machines_made > turn.seen.machines_made else None


@LAWS.must(
    "no-leaked-machine",
    "A machine that idles with no demand goes within the same time. One whose node has stopped "
    f"goes within {LIVENESS_ROUNDS - 1} such rounds, before the cloud would replace it.",
    ground=IDLE,
)
@each_round
def no_leaked_machine(turn: Turn) -> Iterator[Verdict]:
    return _in_the_end(turn, LEAKS)


@LAWS.must()
@each_round
def settles(turn: Turn) -> Iterator[Verdict]:
    """After that time and the idle timeout, no machine is launched or stopped any more."""
    if turn.before.is_settled and not turn.rounds.is_faulty:
        if changed := round_facts.changed_machines(turn):
            yield Breach(
                "a cluster that has been left alone for hours stays as it is",
                f"machines still come and go: {listing(changed)}",
            )
        yield HELD


@LAWS.should(needs=["records"])
@each_round
def records_settle(turn: Turn) -> Iterator[Verdict]:
    """By then, no record of an instance changes any more either."""
    is_sound = not turn.rounds.is_faulty and turn.actions.error is None
    if turn.before.is_settled and is_sound and not round_facts.changed_machines(turn):
        for one in turn.actions.transitions[:1]:
            whose = "the head" if one.group == HEAD_GROUP else "a worker"
            is_deletion = one.new in (Status.TERMINATING, Status.TERMINATION_FAILED)
            yield Breach(
                "the records of a cluster that has been left alone for hours stay as they are",
                f"a record of {one.group} still goes to {one.new.value}",
                f"{'deleting' if is_deletion else 'launching'} {whose}",
            )
        yield HELD


@LAWS.must(ground=LIMITS)
@each_round
def limits_kept(turn: Turn) -> Iterator[Verdict]:
    """No launch takes a group or the cluster above its maximum, and an excess goes in due time."""
    for group, _ in round_facts.launched(turn):
        asked = turn.obeyed.scales[group.name].replicas
        if asked > group.max_replicas:
            limit = count(group.max_replicas, "replica")
            yield Breach(f"at most {limit} of {group.name}", f"it asked for {asked:,}", "group")
        elif needs.is_over_limit(turn.obeyed, group) and round_facts.can_count(turn):
            yield Breach("no launch above the maximum", f"{group.name} was made larger", "cluster")
        yield HELD
    yield from _in_the_end(turn, EXCESS)


@LAWS.must(ground=LIMITS)
@each_round
def minimum_kept(turn: Turn) -> Iterator[Verdict]:
    """No node is stopped that its group's minimum needs."""
    for group, hosts in round_facts.stopped(turn) if round_facts.can_count(turn) else ():
        if (left := needs.kept(turn.obeyed, group)) < group.machines_min:
            yield Breach(
                f"{group.name} keeps {count(group.machines_min, 'node')}",
                f"it stopped {_names(hosts)}, which leaves {left:,}",
            )
        yield HELD if group.min_replicas else None


@LAWS.must(ground="Ray's autoscaler removes idle nodes, by a drain that a busy node refuses.")
@each_round
def no_busy_node_stopped(turn: Turn) -> Iterator[Verdict]:
    """A node that runs work is stopped only to meet a maximum."""
    for _, hosts in round_facts.stopped_by_choice(turn):
        if busy := [host for host in hosts if host.jobs]:
            yield Breach("busy nodes are left running", f"it stopped {_names(busy)}")
        yield HELD


@LAWS.must(ground=IDLE)
@each_round
def idle_timeout_kept(turn: Turn) -> Iterator[Verdict]:
    """An idle node is stopped before its idle timeout only to meet a maximum."""
    for group, hosts in round_facts.stopped_by_choice(turn):
        limit_ms = turn.seen.config.idle_ms_max(group)
        for host in hosts:
            idle_ms = host.idle_ms(turn.obeyed.now_ms)
            if idle_ms is not None and idle_ms < limit_ms:
                yield Breach(
                    f"a node may idle for {seconds(limit_ms)}",
                    f"it stopped {host.name} after {seconds(idle_ms)}",
                )
            yield HELD


@LAWS.must(
    ground="Ray's request_resources keeps the cluster at the size requested until it is replaced."
)
@each_round
def no_needed_node_stopped(turn: Turn) -> Iterator[Verdict]:
    """A node that held capacity needs is stopped only to meet a maximum."""
    groups = turn.seen.config.groups
    is_judged = len(turn.seen.held) == 1 and round_facts.can_count(turn)
    if not is_judged or not any(round_facts.stopped_by_choice(turn)):
        return
    (work,) = turn.seen.held
    had, has = (round_facts.coming_capacity(world, work) for world in (turn.seen, turn.obeyed))
    if had >= work.count and all(needs.stops_allowed(turn.seen, group) <= 0 for group in groups):
        if has < work.count:
            stopped = _names(host for _, hosts in round_facts.stopped(turn) for host in hosts)
            yield Breach(
                f"room for the {count(work.count, 'request')} held",
                f"it stopped {stopped}, which leaves room for {has:,}",
            )
        yield HELD


@LAWS.should()
@each_round
def no_over_provisioning(turn: Turn) -> Iterator[Verdict]:
    """A launch leaves no more machines on their way than the minimum and the demand would fill,
    each shape packed by itself. A replica that has lost machines may be made whole.
    """
    demand = (*turn.seen.held, *needs.waiting_shapes(turn.seen))
    for group, growth in round_facts.launched(turn):
        if growth < group.hosts:
            continue
        useful = sum(needs.machines_needed(work, group) for work in demand) + group.machines_min
        booting = sum(host.health is None for host in turn.obeyed.members(group))
        if (coming := booting + turn.obeyed.on_order(group)) >= useful + group.hosts:
            yield Breach(
                f"the demand has use for {count(useful, 'machine')} of {group.name}",
                f"{coming:,} on the way",
            )
        yield HELD


@LAWS.must(needs=["records", "reports"])
@each_round
def sound_packing(turn: Turn) -> Iterator[Verdict]:
    """The nodes planned at a cold start can hold all the demand, unless some is reported as having
    no room.
    """
    if not (round_facts.is_cold_start(turn) and turn.seen.waiting) or turn.actions.unplaceable:
        return
    planned = [one.group for one in turn.actions.transitions if one.new is Status.QUEUED]
    plan = [(group, planned.count(group.name)) for group in turn.seen.config.groups]
    demand = needs.waiting_shapes(turn.seen)
    for work in demand:
        if (held := sum(number * room(work, group) for group, number in plan)) < work.count:
            yield Breach(f"room for {count(work.count, 'request')}", f"room for {held:,}")
    for name in sorted({name for work in demand for name in work.resources}):
        asked = sum(work.count * work.resources.get(name, 0) for work in demand)
        given = sum(number * group.resources.get(name, 0) for group, number in plan)
        if given < asked:
            yield Breach(f"nodes with {quantity(asked)} {name}", f"they have {quantity(given)}")
    yield HELD


@LAWS.should(needs=["reasons", "records", "reports"])
@each_round
def reasons_are_true(turn: Turn) -> Iterator[Verdict]:
    """Work that is reported as having no room comes with a reason, and the reason is true."""
    if turn.actions.error is None:
        yield reasons.all_explained(turn.actions)
        yield from (reasons.is_true(turn, shortage) for shortage in turn.actions.shortages)


@LAWS.should(needs=["refusals"])
def bad_input_refused(event: Event[ReconcilerLedger, Command, WorldReply]) -> Verdict:
    """A round with bad input is refused and changes nothing, and no other round is refused."""
    replies = [played.actions for played in event.reply.rounds]
    if not isinstance(event.command, Spoil):
        is_refused = any(actions.refused for actions in replies)
        return Breach("a valid round is run", "it was refused", "sound") if is_refused else None
    if not all(actions.refused for actions in replies):
        return Breach("the round is refused", "it was run", "accepted")
    if not all(actions.is_clean_refusal for actions in replies):
        return Breach("a refused round changes nothing", "it made calls or moved records", "acted")
    return HELD


@LAWS.should(
    "cost-is-linear",
    f"The CPU time of a round grows at most {COST_MARGIN} times as fast as its nodes and demand.",
    needs=["timing"],
)
def cost_is_linear(event: Event[ReconcilerLedger, Command, WorldReply]) -> Verdict:
    timings = event.after.cpu_us_by_size
    if timings == event.before.cpu_us_by_size:
        return None
    small, large = max(1, min(timings)), size_of(event.after.turns[-1].seen)
    if large < small * SIZE_RATIO_MIN or large not in timings:
        return None
    base_us = max(CPU_US_MIN, timings[min(timings)])
    if timings[large] * small <= COST_MARGIN * base_us * large:
        return HELD
    return Breach(
        f"at most {COST_MARGIN * large // small} times the cost at {large // small} times the size",
        f"{timings[large] // base_us:,} times: {seconds(timings[large] // 1000)} of CPU a round",
        "held" if event.after.world.held else "waiting",
    )
