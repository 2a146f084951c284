"""Puts any autoscaler into the world, and reports what an observer sees."""

from collections import Counter
from collections.abc import Callable

from attrs import Factory

from schedref.model.immutable import evolve, frozen
from schedref.model.machine import Machine
from schedref.model.reconciler import messages as say
from schedref.model.reconciler.autoscaler import Autoscaler
from schedref.model.reconciler.commands import Command, Restart, Rounds, Spoil
from schedref.model.reconciler.invalid_inputs import TWIN, InvalidInput, Part
from schedref.model.reconciler.messages import Actions, Config, Count, Health, Round
from schedref.model.reconciler.records import Records
from schedref.model.reconciler.world import World
from schedref.model.values import EMPTY, Map


@frozen
class Effect:
    """What came of a round. `launched` and `cancelled` count orders for machines, by group."""

    launched: Map[str, Count] = EMPTY
    cancelled: Map[str, Count] = EMPTY
    drained: tuple[str, ...] = ()
    deleted: tuple[str, ...] = ()
    created: tuple[str, ...] = ()
    joined: tuple[str, ...] = ()


@frozen
class Played:
    actions: Actions = Factory(Actions)
    effect: Effect = Effect()


@frozen
class WorldReply:
    """The rounds that a command ran, and how many requests still wait afterwards."""

    rounds: tuple[Played, ...] = ()
    waiting: Count = 0


def effect(before: World, obeyed: World, after: World) -> Effect:
    if before is after:
        return Effect()
    change = {g.name: obeyed.on_order(g) - before.on_order(g) for g in before.config.groups}
    health = {host.name: host.health for host in before.hosts}
    newly_named = obeyed.named() - before.named()
    return Effect(
        Map({name: number for name, number in change.items() if number > 0}),
        Map({name: -number for name, number in change.items() if number < 0}),
        tuple(host.name for host in obeyed.hosts if host.health is not health[host.name]),
        tuple(host.name for host in before.hosts if host.name in newly_named),
        tuple(host.name for host in after.hosts if host.name not in health),
        tuple(h.name for h in after.hosts if h.health is Health.ALIVE and not health[h.name]),
    )


def play(
    world: World, command: Command, act: Callable[[Round], Actions]
) -> tuple[World, WorldReply]:
    """The caller restarts the autoscaler itself."""
    rounds = []
    if isinstance(command, Rounds):
        missing: set[str] = set()
        for number in range(command.times):
            before = world.wait(command.apart_ms)
            view = before.view(command)
            actions = act(_without_nodes(view, missing) if number % 2 else view)
            if command.nodes_missing and not (command.stale_listing or command.trouble):
                missing = _alive(view)
            obeyed = before.obey(command, actions)
            world = obeyed.move()
            rounds.append(Played(actions, effect(before, obeyed, world)))
    elif isinstance(command, Spoil):
        rounds.append(Played(act(_with_invalid_input(world.view(Rounds()), command.flaw))))
    elif not isinstance(command, Restart):
        world = world.change(command)
    reply = WorldReply(tuple(rounds), sum(job.work.size for job in world.waiting))
    return world.with_drains_shown() if ends_in_restart(command, reply) else world, reply


def _with_invalid_input(view: Round, flaw: InvalidInput) -> Round:
    """The round, with a valid part that the fields make invalid whatever the cluster looks like."""
    view, names = evolve(view, flaw=flaw), ("flawed", TWIN)
    if flaw.part is Part.WORK:
        return evolve(view, waiting=(say.Work(), *view.waiting))
    if flaw.part is Part.NODE:
        group = view.config.groups[0].name if view.config.groups else TWIN
        nodes = (say.Node(name, group, say.ONE_CPU, say.ONE_CPU) for name in names)
        return evolve(view, nodes=(*nodes, *view.nodes))
    groups = tuple(say.Group(name, min_replicas=1) for name in names)
    cap = 10 if flaw.feature == "cluster-maximum" else None
    config = evolve(view.config, groups=groups, max_workers=cap)
    return evolve(view, config=config, scales=tuple(map(say.Scale, names)))


def _alive(view: Round) -> set[str]:
    return {node.machine for node in view.nodes if node.health is Health.ALIVE}


def _without_nodes(view: Round, machines: set[str]) -> Round:
    """A node that has begun to stop is still shown."""
    if not machines:
        return view
    machines = machines & _alive(view)
    return evolve(view, nodes=tuple(node for node in view.nodes if node.machine not in machines))


def ends_in_restart(command: Command, outcome: WorldReply) -> bool:
    """An autoscaler that has acted on bad input starts afresh, or it would be blamed twice."""
    if isinstance(command, Spoil):
        return not all(played.actions.is_clean_refusal for played in outcome.rounds)
    return isinstance(command, Restart)


@frozen
class State:
    world: World
    records: Records


class Staged(Machine[Config, State, Command, WorldReply]):
    """The reference model: the world with a reference autoscaler in it."""

    def __init__(self, autoscaler: type[Autoscaler] = Autoscaler) -> None:
        self.autoscaler = autoscaler()

    def start(self, config: Config) -> State:
        return State(World.start(config), self.autoscaler.start(config))

    def step(self, state: State, command: Command) -> tuple[State, WorldReply]:
        records = state.records

        def act(view: Round) -> Actions:
            nonlocal records
            records, actions = self.autoscaler.step(records, view)
            return actions

        world, outcome = play(state.world, command, act)
        if ends_in_restart(command, outcome):
            records = self.autoscaler.start(world.config)
        return State(world, records), outcome

    def agrees(self, expected: WorldReply, observed: WorldReply) -> bool:
        if list(map(_gist, expected.rounds)) != list(map(_gist, observed.rounds)):
            return False
        # A target need not give reasons. Whether it owes any is for a law to say.
        pairs = zip(map(_reasons, expected.rounds), map(_reasons, observed.rounds), strict=True)
        return all(given == due for due, given in pairs if given)


def _reasons(played: Played) -> set[object]:
    return {(one.kind, one.resources, one.reason) for one in played.actions.shortages}


def _gist(played: Played) -> object:
    """How an autoscaler words its calls, and by what path a record moves, is its own affair."""
    actions = played.actions
    moves = (one for one in actions.transitions if one.group != say.HEAD_GROUP)
    reached = {one.instance: (one.group, one.new) for one in moves}
    reports = actions.unplaceable, actions.error is None, actions.refused
    return played.effect, Counter(reached.values()), reports
