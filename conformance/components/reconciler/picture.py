"""Instances through their statuses, above the machines as they truly are."""

from bisect import bisect_left
from collections import Counter, deque
from collections.abc import Iterator, Mapping, Sequence

from markupsafe import Markup

from schedref.conformance.pages.charts import Span, timeline
from schedref.conformance.pages.markup import Tone
from schedref.conformance.pages.strips import Piece, Strip, strips
from schedref.conformance.picture import Picture
from schedref.conformance.running.moments import Moment
from schedref.invariants.fields import phrase
from schedref.invariants.reconciler.ledger import ReconcilerLedger
from schedref.invariants.text import count, listing, seconds
from schedref.model.reconciler.commands import Restart
from schedref.model.reconciler.lifecycle import FINAL, Status
from schedref.model.reconciler.messages import Group, Health, Transition
from schedref.model.reconciler.placement import Host
from schedref.model.reconciler.world import World

ROUNDS_MAX = 6
INSTANCES_MAX = 10
MACHINE_TONES: dict[str, Tone] = {
    "busy": "good",
    "idle": "teal",
    "booting": "blue",
    "draining": "orange",
    "dead": "bad",
    "on order": "quiet",
}
STATUS_TONES: dict[Status, Tone] = {
    Status.QUEUED: "olive",
    Status.REQUESTED: "purple",
    Status.ALLOCATED: "blue",
    Status.RAY_INSTALLING: "blue",
    Status.RAY_RUNNING: "good",
    Status.RAY_STOP_REQUESTED: "warn",
    Status.RAY_STOPPING: "orange",
    Status.RAY_STOPPED: "orange",
    Status.TERMINATING: "pink",
    Status.TERMINATED: "quiet",
}


def _condition(host: Host) -> str:
    if host.health is Health.ALIVE:
        return "busy" if host.jobs else "idle"
    return host.health.value if host.health else "booting"


def _conditions(world: World, name: str) -> dict[str, int]:
    counts = Counter(_condition(host) for host in world.hosts if host.group.name == name)
    if group := world.config.group(name):
        counts["on order"] = world.on_order(group)
    return {condition: counts[condition] for condition in MACHINE_TONES if counts[condition]}


def _groups(world: World) -> dict[str, Group | None]:
    """A removed group is None, for as long as it has machines."""
    left_behind = dict.fromkeys(host.group.name for host in world.hosts)
    return left_behind | {group.name: group for group in world.config.groups}


def _facts(ledger: ReconcilerLedger) -> dict[str, str]:
    world = ledger.world
    facts = {"the clock": seconds(world.now_ms)}
    for name, group in sorted(_groups(world).items()):
        machines = _conditions(world, name).items()
        facts[f"machines of {name}"] = listing(f"{number:,} {state}" for state, number in machines)
        facts[f"replicas of {name}"] = (
            f"{world.scales[name].replicas:,} asked for, "
            f"within {group.min_replicas:,} to {group.max_replicas:,}"
            if group
            else "the group is removed"
        )
    records = Counter(status.value for status, _ in ledger.stays.values())
    optional = {"waiting work": [job.work for job in world.waiting], "held capacity": world.held}
    facts |= {name: listing(map(phrase, work)) for name, work in optional.items() if work}
    if records:
        facts["instances"] = listing(f"{n:,} {status}" for status, n in sorted(records.items()))
    return facts


def _machines(world: World) -> Markup:
    groups = sorted(_groups(world).items())
    sizes = {name: _conditions(world, name) for name, _ in groups}
    full = max((sum(each.values()) for each in sizes.values()), default=0)
    # A distant limit would shrink the machines to nothing.
    full = max([full, *(min(group.machines_max, 2 * full + 8) for _, group in groups if group)])
    rows = []
    for name, group in groups:
        pieces = [
            Piece(n, MACHINE_TONES[state], f"{n:,} {state}") for state, n in sizes[name].items()
        ]
        limit, size = group.machines_max if group else 0, sum(sizes[name].values())
        remark = f"{size:,} of at most {limit:,}" if group else "removed"
        rows.append(Strip(name, pieces, full, limit, remark, size > limit))
    waiting = sum(job.work.size for job in world.waiting)
    title = f"Machines, with {count(waiting, 'request')} waiting" if waiting else "Machines"
    return strips(title, rows, {s: MACHINE_TONES[s] for each in sizes.values() for s in each})


def _instances(moves: Mapping[int, Mapping[int, Transition]], rounds: Sequence[int]) -> Markup:
    """For each instance, `moves` has its last transition in each round that moved it."""
    rows = {}
    for instance, own in sorted(list(moves.items())[-INSTANCES_MAX:]):
        stays = {bisect_left(rounds, number): one for number, one in own.items()}
        rows[f"{own[max(own)].group} #{instance}"] = [
            Span(start, end, STATUS_TONES.get(one.new, "bad"), one.new.value.lower())
            for (start, one), end in zip(stays.items(), [*stays, len(rounds)][1:], strict=True)
        ]
    marks: dict[float, str] = {at: f"round {number:,}" for at, number in enumerate(rounds)}
    part = f", {len(rows)} of {len(moves):,}" * (len(moves) > len(rows))
    title = f"Instances{part}, after each round that moved one"
    return timeline(title, rows, x_format=lambda at: marks.get(at, "")) if rows else Markup()


def _draw(moments: Sequence[Moment]) -> Iterator[Markup]:
    # The instance that moved last comes last.
    moves: dict[int, dict[int, Transition]] = {}
    rounds, number = deque[int](maxlen=ROUNDS_MAX), 0
    for moment in moments:
        if isinstance(moment.command, Restart):
            moves, rounds = {}, deque(maxlen=ROUNDS_MAX)
        for played in moment.reply.rounds if moment.reply else ():
            number += 1
            rounds += [number] * bool(played.actions.transitions)
            for one in played.actions.transitions:
                moves[one.instance] = moves.pop(one.instance, {}) | {number: one}
        moves = {
            instance: own
            for instance, own in moves.items()
            if max(own) in rounds or own[max(own)].new not in FINAL
        }
        yield _instances(moves, rounds) + _machines(moment.ledger.world)


PICTURE = Picture(_facts, _draw)
