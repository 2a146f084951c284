"""The reconciler's inductions, and bounded proofs for the laws and worlds that those leave out.

The scheduler scores nodes in fractions and makes a record for each machine, so resources and the
numbers of tasks are chosen from a few. Times and limits are unknown.
"""

from functools import partial
from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.proving.proof import Bounded, deep
from schedref.invariants.reconciler.actions import bounds_of
from schedref.invariants.reconciler.invariant import MACHINES_MAX, OF, counts, reachability
from schedref.invariants.reconciler.ledger import SPACED_ROUNDS_MAX, SPACING_MS
from schedref.model.immutable import evolve
from schedref.model.reconciler import commands as say
from schedref.model.reconciler.commands import Command, Limit, Rounds, Stall, Submit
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
from schedref.model.values import UNIT, Map

ANY = Span()
ANY_ROUND = Like(Rounds, apart_ms=ANY)
# Enough spaced rounds for progress to be due.
CALM = Rounds(SPACED_ROUNDS_MAX + 2, SPACING_MS)
# A config with any speed, concurrency limit and idle timeout.
_any_config = partial(
    Like, Config, speed_percent=ANY, concurrent_launches=Span(1), idle_timeout_ms=ANY
)

TWO_CPUS, GPU, DISK = Map(CPU=2 * UNIT), Map(GPU=UNIT), Map(disk=UNIT)
ZONE, ELSEWHERE = Map(zone="a"), Map(zone="b")
GANG = Work(1, gang=Strategy.STRICT_SPREAD, others=(Bundles(1, TWO_CPUS),))
PACKED = Work(1, gang=Strategy.STRICT_PACK, others=(Bundles(1, Map(CPU=UNIT // 2)),))
LABELLED = Group(resources=TWO_CPUS, labels=ZONE, max_replicas=3)
KEEPING_ONE = Config((evolve(LABELLED, min_replicas=1, max_replicas=4),))
REPLICAS = _any_config(
    groups=(Like(Group, resources=TWO_CPUS, max_replicas=Span(0, 3), hosts=OneOf(1, 2)),)
)
THREE_RUNNING = Submit(Work(3)), Rounds(2)
FAILING = Like(Trouble, call=OneOf(*Call))

SOUND = "legal-transitions rounds-complete"
LIMITED = f"throttle-kept {SOUND} limits-kept"
SERVED = f"{LIMITED} demand-is-met"
KEPT = f"{SERVED} minimum-kept idle-timeout-kept no-over-provisioning"
PACKING = "no-over-provisioning sound-packing"


def _run(
    name: str,
    laws: str,
    config: Any,
    *opening: Any,
    rounds: tuple[Like, ...] = (ANY_ROUND,),
    **others: Any,
) -> Bounded:
    others.setdefault("closing", (CALM,))
    return OF.bounded(name, laws, bounds_of(config, *rounds), *opening, counts=counts, **others)


def _submit(*works: Any) -> Like:
    return Like(Submit, work=OneOf(*works))


def _perhaps(*commands: Command) -> OneOf:
    return OneOf((), commands)


def _groups(names: str, machines: int, *others: Like) -> Bounds:
    """Tasks that come and go, a cloud that may fail, and the `others`."""
    return bounds_of(
        _any_config(groups=tuple(Group(name, max_replicas=machines) for name in names)),
        Like(Rounds, apart_ms=ANY, cloud_fails=OneOf(False, True)),
        _submit(Work(machines + 1)),
        Like(say.Finish, everything=True),
        *others,
        one_job=True,
    )


PROOFS = (
    reachability(
        "limits",
        f"{LIMITED} minimum-kept",
        _groups(
            "a",
            MACHINES_MAX,
            Like(Limit, min_replicas=OneOf(0, 1), max_replicas=MACHINES_MAX),
            Like(Limit, max_replicas=1),
        ),
    ),
    reachability(
        "lifecycle",
        LIMITED,
        _groups(
            "a",
            1,
            Like(Rounds, apart_ms=ANY, drains_refused=True),
            Like(say.Lose, how=say.Loss.CRASHES),
            Like(say.Restart),
            Like(Limit, max_replicas=OneOf(0, 1)),
            Like(Stall),
            Like(Stall, creation=True, boot=True, drain=True, deletion=True),
        ),
    ),
    deep(reachability("two-groups", LIMITED, _groups("ab", 1))),
    _run(
        "cold-start",
        f"{LIMITED} cold-start-not-throttled {PACKING}",
        _any_config(
            groups=(
                Like(Group, max_replicas=ANY),
                Like(Group, name="b", resources=TWO_CPUS, max_replicas=ANY),
            ),
            max_workers=OneOf(None, ANY),
        ),
        _submit(Work(2), Work(4)),
        length=2,
        closing=(),
    ),
    _run("ramp", f"{SERVED} no-over-provisioning", REPLICAS, _submit(Work(3), GANG)),
    _run(
        "every-kind-of-work",
        f"{SERVED} cold-start-not-throttled {PACKING}",
        OneOf(
            Like(
                Config,
                groups=(LABELLED,),
                speed_percent=OneOf(0, 1000),
                max_workers=OneOf(None, ANY),
            ),
            Like(Config, groups=(evolve(LABELLED, hosts=2),), speed_percent=OneOf(0, 1000)),
        ),
        _submit(
            Work(1),
            Work(2, TWO_CPUS),
            Work(3, selector=ZONE),
            Work(1, selector=ELSEWHERE),
            Work(3, selector=ELSEWHERE, fallback=ZONE),
            Work(1, GPU),
            Work(1, GPU.set("CPU", UNIT)),
            # It would fit on one machine, but needs more of them than there may be.
            evolve(GANG, others=(Bundles(3, Map(CPU=UNIT // 4)),)),
            Work(2, TWO_CPUS, gang=Strategy.STRICT_PACK),
            *(evolve(one, gang=strategy) for one in (Work(2), GANG) for strategy in Strategy),
        ),
    ),
    _run(
        "work-beside-work",
        f"{SERVED} {PACKING}",
        Like(
            Config,
            groups=(
                Like(Group, resources=Map(TWO_CPUS | DISK), max_replicas=4, hosts=OneOf(1, 2)),
            ),
            concurrent_launches=OneOf(1, 10),
        ),
        _submit(Work(1), Work(1, DISK)),
        _perhaps(Rounds(2)),
        _submit(Work(1, DISK), Work(5), Like(Work, count=OneOf(1, 3), gang=Strategy.STRICT_SPREAD)),
    ),
    _run(
        "taking-back",
        f"{SERVED} no-over-provisioning",
        Like(
            Config,
            groups=(Group(), OneOf(Group("b", max_replicas=0), Group("b"), Group("b", hosts=3))),
            idle_timeout_ms=0,
        ),
        OneOf(
            (THREE_RUNNING, Limit("a", 0, 0), Rounds(), Limit("a", 0, 2)),
            (
                THREE_RUNNING,
                say.Finish(),
                say.Remove("b"),
                Rounds(2),
                say.Add(Group("b")),
                say.Lose(),
            ),
            (Submit(), Like(Rounds, trouble=FAILING), say.Finish()),
            (THREE_RUNNING, say.Finish(), Like(Rounds, times=3, trouble=FAILING)),
        ),
    ),
    _run(
        "lost-while-stopping",
        SERVED,
        Like(Config, groups=(Group(), Group("b", GPU, 1)), max_workers=OneOf(None, 1, 2)),
        Limit("b", 0, 0),
        Like(Rounds, drains_slow=OneOf(False, True)),
        Like(say.Lose, how=OneOf(*say.Loss)),
        _perhaps(Submit()),
    ),
    _run(
        "losing",
        f"{LIMITED} no-over-provisioning",
        REPLICAS,
        _perhaps(Stall(boot=True)),
        _submit(Work(1), Work(3)),
        Like(Rounds, times=OneOf(1, 2), apart_ms=ANY),
        OneOf(say.Finish(), say.Lose()),
        length=2,
        closing=(),
    ),
    _run(
        "failures",
        KEPT,
        KEEPING_ONE,
        Submit(Work(3)),
        OneOf(Rounds(1), Rounds(3)),
        _submit(Work(1, selector=ZONE), PACKED, evolve(GANG, gang=Strategy.STRICT_PACK)),
        OneOf(
            Like(say.Lose, position=1, how=OneOf(*say.Loss)),
            Like(Rounds, trouble=Like(Trouble, call=OneOf(*Call), ending=OneOf(*Ending))),
            Rounds(cloud_fails=True),
            Rounds(stale_listing=True),
            Rounds(2, nodes_missing=True),
            Like(say.Finish, everything=OneOf(True, False)),
            say.Hold((Work(5),)),
            say.Add(Group("b", min_replicas=1)),
            Limit("a", 1, 1),
            Stall(deletion=True, drain=True),
            Stall(quota=2),
            say.Restart(),
            say.RestartHead(),
        ),
        closing=(Stall(), CALM),
    ),
    _run(
        "holding",
        KEPT,
        KEEPING_ONE,
        Like(say.Hold, work=(OneOf(Work(3), Work(5)),)),
        closing=(CALM, say.Hold(), CALM),
    ),
    # The first machine of the gang idles until the next has come.
    _run(
        "gathering",
        SERVED,
        Config((Group("a", TWO_CPUS), Group("b"))),
        Submit(),
        Submit(Work(2, TWO_CPUS, gang=Strategy.PACK)),
    ),
    _run(
        "gathering-slowly",
        SERVED,
        Like(
            Config,
            groups=(Like(Group, hosts=OneOf(1, 2)),),
            concurrent_launches=1,
            idle_timeout_ms=ANY,
        ),
        _submit(Like(Work, count=3, gang=OneOf(*Strategy))),
    ),
    _run(
        "shrinking",
        f"{SOUND} minimum-kept idle-timeout-kept",
        _any_config(groups=(Like(Group, min_replicas=3, idle_timeout_ms=ANY),)),
        _perhaps(Stall(drain=True), say.Lose(2, say.Loss.IS_PREEMPTED)),
        OneOf(*(Like(Limit, min_replicas=low, max_replicas=Span(low)) for low in (1, 2))),
        rounds=(
            Like(Rounds, apart_ms=ANY, drains_slow=OneOf(False, True)),
            Like(Rounds, apart_ms=ANY, drains_refused=True),
        ),
        length=2,
        closing=(),
    ),
    _run(
        "capping",
        f"{SOUND} limits-kept minimum-kept",
        _any_config(groups=tuple(Group(name, min_replicas=2) for name in "ab")),
        Submit(Work(4)),
        *(Like(Limit, group=name, min_replicas=OneOf(0, 1), max_replicas=2) for name in "ab"),
        Like(say.Cap, max_workers=ANY),
        closing=(CALM, say.Remove("b"), Rounds()),
    ),
)
