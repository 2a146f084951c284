"""Bounded proofs of the reconciler, for the laws and the worlds that its induction leaves out.

The scheduler scores nodes in fractions and makes a record for each machine, so resources and the
numbers of tasks are chosen from a few. Times and limits are unknown.
"""

from collections.abc import Callable
from functools import partial

from schedref.invariants.proving.proof import Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.reconciler.ledger import SPACED_ROUNDS_MAX, SPACING_MS, ReconcilerLedger
from schedref.model.immutable import evolve
from schedref.model.reconciler import world as say
from schedref.model.reconciler.messages import (
    Bundles,
    Call,
    Config,
    Ending,
    Group,
    Strategy,
    Trouble,
    Work,
)
from schedref.model.reconciler.stage import State
from schedref.model.reconciler.world import Command, Rounds
from schedref.model.values import UNIT, Map

TWO_CPUS: Map[str, int] = Map(CPU=2 * UNIT)
ALWAYS = "throttle-kept legal-transitions rounds-complete limits-kept"
CALM = (Rounds(SPACED_ROUNDS_MAX + 2, SPACING_MS),)
GANG = Work(1, gang=Strategy.STRICT_SPREAD, others=(Bundles(1, TWO_CPUS),))
PACKED = Work(1, gang=Strategy.STRICT_PACK, others=(Bundles(1, Map(CPU=UNIT // 2)),))
TOO_LARGE = evolve(GANG, gang=Strategy.STRICT_PACK)
ZONE: Map[str, str] = Map(zone="a")
ELSEWHERE: Map[str, str] = Map(zone="b")
EVERY_KIND_OF_WORK = (
    Work(1),
    Work(2, TWO_CPUS),
    Work(3, selector=ZONE),
    Work(1, selector=ELSEWHERE),
    Work(3, selector=ELSEWHERE, fallback=ZONE),
    Work(1, Map(GPU=UNIT)),
    Work(1, Map(CPU=UNIT, GPU=UNIT)),
    # It would fit on one machine, but needs more of them than there may be.
    evolve(PACKED, gang=Strategy.STRICT_SPREAD, others=(Bundles(3, Map(CPU=UNIT // 4)),)),
    Work(2, TWO_CPUS, gang=Strategy.STRICT_PACK),
    *(Work(2, gang=strategy) for strategy in Strategy),
    *(evolve(GANG, gang=strategy) for strategy in Strategy),
)


def _config(path: Path, *groups: Group, max_workers: int | None = None) -> Config:
    speed, launches = path.integer("speed"), path.integer("launches", 1)
    return Config(groups, speed, launches, path.integer("idle timeout"), max_workers)


def _two_groups(path: Path) -> Config:
    small = Group("a", max_replicas=path.integer("maximum a"))
    large = Group("b", TWO_CPUS, max_replicas=path.integer("maximum b"))
    return _config(path, small, large, max_workers=path.optional("cluster maximum"))


def _replicas(path: Path) -> Config:
    hosts, maximum = path.choice("hosts", (1, 2)), path.integer("maximum", 0, 3)
    return _config(path, Group(resources=TWO_CPUS, max_replicas=maximum, hosts=hosts))


def _submitting(*works: Work) -> Callable[[Path, Config], list[Command]]:
    return lambda path, config: [say.Submit(path.choice("work", works))]


def _round(path: Path, state: State, ledger: ReconcilerLedger) -> Command:
    return Rounds(1, path.integer("apart"))


def _losing(path: Path, config: Config) -> list[Command]:
    stalls = [say.Stall(boot=True)] if path.flag("boots stall") else []
    submit = say.Submit(Work(path.choice("tasks", (1, 3))))
    loss: Command = say.Finish() if path.flag("the work ends") else say.Lose()
    return [
        *stalls,
        submit,
        Rounds(path.choice("rounds", (1, 2)), path.integer("first apart")),
        loss,
    ]


def _shrinking(path: Path, config: Config) -> list[Command]:
    minimum = path.choice("minimum", (1, 2))
    preemption = say.Stall(drain=True), say.Lose(2, say.Loss.IS_PREEMPTED)
    limit = say.Limit("a", minimum, path.integer("maximum", minimum))
    return [*(preemption if path.flag("is preempted") else ()), limit]


def _capping(path: Path, config: Config) -> list[Command]:
    limits = (say.Limit(name, path.choice(f"minimum {name}", (0, 1)), 2) for name in "ab")
    return [say.Submit(Work(4)), *limits, say.Cap(path.integer("cluster maximum"))]


def _troubled_round(path: Path, state: State, ledger: ReconcilerLedger) -> Command:
    plain = Rounds(1, path.integer("apart"))
    troubled = evolve(plain, drains_slow=True), evolve(plain, drains_refused=True)
    return path.choice("round", (plain, *troubled))


def _labelled(path: Path) -> Config:
    return Config((Group(resources=TWO_CPUS, labels=ZONE, min_replicas=1, max_replicas=4),))


def _mishap(path: Path, config: Config) -> list[Command]:
    troubles = (Trouble(call, ending) for call in Call for ending in Ending)
    mishaps: list[Command] = [
        *(say.Lose(1, how) for how in say.Loss),
        *(Rounds(trouble=trouble) for trouble in troubles),
        Rounds(cloud_fails=True),
        Rounds(stale_listing=True),
        say.Finish(),
        say.Finish(everything=False),
        say.Hold((Work(5),)),
        say.Add(Group("b", min_replicas=1)),
        say.Limit("a", 1, 1),
        say.Stall(deletion=True, drain=True),
        say.Stall(quota=2),
        say.Restart(),
        say.RestartHead(),
    ]
    work = path.choice("work", (Work(1, selector=ZONE), PACKED, TOO_LARGE))
    under_way = say.Submit(Work(3)), Rounds(path.choice("rounds", (1, 3))), say.Submit(work)
    return [*under_way, path.choice("mishap", mishaps)]


def _any_kind_of_group(path: Path) -> Config:
    hosts = path.choice("hosts", (1, 2))
    group = Group(resources=TWO_CPUS, max_replicas=3, hosts=hosts, labels=ZONE)
    cap = path.optional("cluster maximum") if hosts == 1 else None
    return Config((group,), path.choice("speed", (0, 1000)), max_workers=cap)


def _restarting(path: Path, config: Config) -> list[Command]:
    is_slow = path.flag("drains are slow")
    stop = say.Limit("b", 0, 0), Rounds(drains_slow=is_slow)
    work = [say.Submit()] if path.flag("work comes") else []
    return [*stop, say.Lose(0, path.choice("loss", say.Loss)), *work]


def _two_pieces_of_work(path: Path, config: Config) -> list[Command]:
    on_disk = Work(1, Map(disk=UNIT))
    first = path.choice("first", (Work(1), on_disk))
    rounds = [Rounds(2)] if path.flag("the first runs") else []
    gangs = (Work(bundles, gang=Strategy.STRICT_SPREAD) for bundles in (1, 3))
    second = path.choice("second", (on_disk, Work(5), *gangs))
    return [say.Submit(first), *rounds, say.Submit(second)]


def _with_disks(path: Path) -> Config:
    hosts, launches = path.choice("hosts", (1, 2)), path.choice("launches", (1, 10))
    group = Group(resources=TWO_CPUS.set("disk", UNIT), max_replicas=4, hosts=hosts)
    return Config((group,), concurrent_launches=launches)


def _taking_back(path: Path, config: Config) -> list[Command]:
    running = say.Submit(Work(3)), Rounds(2)
    closing_a, raising_a = (say.Limit("a", 0, maximum) for maximum in (0, 2))
    stories: list[list[Command]] = [
        [*running, closing_a, Rounds(), raising_a],
        [*running, say.Finish(), say.Remove("b"), Rounds(2), say.Add(Group("b")), say.Lose()],
    ]
    for failure in (Trouble(call, Ending.FAILS) for call in Call):
        stories.append([say.Submit(), Rounds(trouble=failure), say.Finish()])
        stories.append([*running, say.Finish(), Rounds(3, trouble=failure)])
    return path.choice("story", stories)


def _with_a_second_group(path: Path) -> Config:
    second = path.choice("second", (Group("b", max_replicas=0), Group("b"), Group("b", hosts=3)))
    return Config((Group("a"), second), idle_timeout_ms=0)


def _laws(names: str) -> tuple[str, ...]:
    return tuple(f"reconciler.{law}" for law in names.split())


# Runs that end in a round at any time, and then in enough spaced rounds for progress to be due.
_settling = partial(Bounded, commands=_round, length=1, closing=CALM)

RUNS = (
    Bounded(
        name="cold-start",
        laws=_laws(f"{ALWAYS} cold-start-not-throttled no-over-provisioning sound-packing"),
        shape="2 or 4 tasks, then rounds; groups of 1 and 2 CPUs; any maximums, cluster maximum, "
        "times, speed and concurrency limit",
        config=_two_groups,
        opening=_submitting(Work(2), Work(4)),
        commands=_round,
        length=2,
    ),
    _settling(
        name="ramp",
        laws=_laws(f"{ALWAYS} demand-is-met no-over-provisioning"),
        shape="3 tasks or a gang of two shapes, one round at any time, then "
        f"{SPACED_ROUNDS_MAX + 2} spaced rounds; up to 3 replicas of 1 or 2 hosts; any speed and "
        "concurrency limit",
        config=_replicas,
        opening=_submitting(Work(3), GANG),
    ),
    _settling(
        name="every-kind-of-work",
        laws=_laws(
            f"{ALWAYS} cold-start-not-throttled no-over-provisioning sound-packing demand-is-met"
        ),
        shape="tasks that fit or not, with or without selectors, or a gang of any strategy and one "
        f"or two shapes; a round at any time, then {SPACED_ROUNDS_MAX + 2} spaced rounds; up to 3 "
        "replicas of 1 or 2 hosts; any cluster maximum",
        assumptions=("a speed of 0 or 1,000%, and the default timeouts",),
        config=_any_kind_of_group,
        opening=_submitting(*EVERY_KIND_OF_WORK),
    ),
    _settling(
        name="work-beside-work",
        laws=_laws(f"{ALWAYS} no-over-provisioning sound-packing demand-is-met"),
        shape="a task that waits or runs, and then tasks or a gang, for either of two resources; a "
        f"round at any time, then {SPACED_ROUNDS_MAX + 2} spaced rounds; up to 4 replicas of 1 or "
        "2 hosts",
        assumptions=("the default speed and timeouts, and 1 or 10 launches at once",),
        config=_with_disks,
        opening=_two_pieces_of_work,
    ),
    _settling(
        name="taking-back",
        laws=_laws(f"{ALWAYS} no-over-provisioning demand-is-met"),
        shape="two groups; work ends around a failing call, a maximum falls and rises, or a group "
        f"goes and returns; a round at any time, then {SPACED_ROUNDS_MAX + 2} spaced rounds",
        assumptions=("the default speed, and an idle timeout of 0",),
        config=_with_a_second_group,
        opening=_taking_back,
    ),
    _settling(
        name="lost-while-stopping",
        laws=_laws(f"{ALWAYS} demand-is-met"),
        shape="a machine above a lowered maximum is lost or restarts while it drains, and a task "
        f"may come for another group; rounds at any time, then {SPACED_ROUNDS_MAX + 2} spaced "
        "rounds",
        assumptions=("the default speed and timeouts, and a cluster maximum of 1, 2 or none",),
        config=lambda path: Config(
            (Group("a"), Group("b", Map(GPU=UNIT), min_replicas=1)),
            max_workers=path.choice("cluster maximum", (None, 1, 2)),
        ),
        opening=_restarting,
    ),
    Bounded(
        name="losing",
        laws=_laws(f"{ALWAYS} no-over-provisioning"),
        shape="1 or 3 tasks and 1 or 2 rounds, in which machines join or not; one vanishes, or the "
        "work ends; then rounds at any time; up to 3 replicas of 1 or 2 hosts; any speed and "
        "concurrency limit",
        config=_replicas,
        opening=_losing,
        commands=_round,
        length=2,
    ),
    _settling(
        name="mishaps",
        laws=_laws(f"{ALWAYS} demand-is-met minimum-kept idle-timeout-kept no-over-provisioning"),
        shape="3 tasks on a labelled group, 1 or 3 rounds, and a choosy task or a packed gang that "
        "fits or not; one loss, troubled call, restart, stall or change; a round at any time, and "
        f"{SPACED_ROUNDS_MAX + 2} spaced rounds",
        assumptions=("the default speed and timeouts",),
        config=_labelled,
        opening=_mishap,
        closing=(say.Stall(), *CALM),
    ),
    _settling(
        name="holding",
        laws=_laws(f"{ALWAYS} demand-is-met minimum-kept idle-timeout-kept no-over-provisioning"),
        shape="capacity for 3 or 5 tasks is held, then a round at any time and "
        f"{SPACED_ROUNDS_MAX + 2} spaced rounds; then as many with none held",
        assumptions=("the default speed and timeouts",),
        config=_labelled,
        opening=lambda path, config: [say.Hold((Work(path.choice("tasks", (3, 5))),))],
        closing=(*CALM, say.Hold(), *CALM),
    ),
    _settling(
        name="gathering",
        laws=_laws(f"{ALWAYS} demand-is-met"),
        shape="a task, and a gang whose first machine idles until the next has come; groups of 1 "
        f"and 2 CPUs; a round at any time, and {SPACED_ROUNDS_MAX + 2} spaced rounds",
        assumptions=("the default speed and timeouts",),
        config=lambda path: Config((Group("a", TWO_CPUS), Group("b"))),
        opening=lambda path, config: [
            say.Submit(Work(1)),
            say.Submit(Work(2, TWO_CPUS, gang=Strategy.PACK)),
        ],
    ),
    _settling(
        name="gathering-slowly",
        laws=_laws(f"{ALWAYS} demand-is-met"),
        shape="a gang of any strategy for 3 machines, which come in replicas of 1 or 2 hosts; a "
        f"round at any time, and {SPACED_ROUNDS_MAX + 2} spaced rounds; any idle timeout",
        assumptions=("the default speed, and one launch at a time",),
        config=lambda path: Config(
            (Group(hosts=path.choice("hosts", (1, 2))),),
            concurrent_launches=1,
            idle_timeout_ms=path.integer("idle timeout"),
        ),
        opening=_submitting(*(Work(3, gang=strategy) for strategy in Strategy)),
    ),
    Bounded(
        name="shrinking",
        laws=_laws("legal-transitions rounds-complete minimum-kept idle-timeout-kept"),
        shape="3 idle machines, of which one may be preempted, and a lower minimum; then rounds "
        "whose drains may be slow or refused; any maximum, times and idle timeouts",
        config=lambda path: _config(
            path, Group(min_replicas=3, idle_timeout_ms=path.integer("own"))
        ),
        opening=_shrinking,
        commands=_troubled_round,
        length=2,
    ),
    _settling(
        name="capping",
        laws=_laws("legal-transitions rounds-complete limits-kept minimum-kept"),
        shape="two groups of 2 busy machines, lower minimums and any cluster maximum, one round at "
        f"any time, {SPACED_ROUNDS_MAX + 2} spaced rounds, and one after a group is removed",
        config=lambda path: _config(path, *(Group(name, min_replicas=2) for name in "ab")),
        opening=_capping,
        closing=(*CALM, say.Remove("b"), Rounds()),
    ),
)
