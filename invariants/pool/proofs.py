"""The pool's laws through short runs, for limits and timeouts of any size."""

from typing import Any

from schedref.invariants.bounds import Bounds, Like, OneOf, Span, drawn
from schedref.invariants.pool.actions import PoolActions, closing
from schedref.invariants.proving.proof import ProofsOf
from schedref.invariants.proving.symbolic import Path
from schedref.model.pool import messages as say
from schedref.model.pool.messages import Ask, Calm, Command, Config, Pause

_OF = ProofsOf("pool", PoolActions)
LAWS = (
    "within-limit no-idle-wait cancellation-ends timeout-ends fails-for-a-reason true-free-count "
    "never-shared first-come"
)
LONG = Span(100_000)


def _move(then: Any) -> OneOf:
    return OneOf(
        Like(say.Release, caller="A", then=then),
        Like(say.Cancel, caller=OneOf("A", "B"), then=then),
        Like(say.Expire, caller="B", then=then),
        Like(say.Resize, limit=Span(1), then=then),
    )


def _race(path: Path, config: Config) -> list[Command]:
    gap_ms = path.integer("gap", low=1)
    path.assume(gap_ms < (config.timeout_ms or 0))
    moves = drawn(path, "moves", (_move(OneOf(Pause(), Pause(turns=1))), _move(None)))
    return [Ask("A"), Ask("B"), Ask("C", gap_ms), *moves]


def _churn(path: Path, config: Config) -> list[Command]:
    run: list[Command] = [Ask("A"), Ask("B"), Ask("C"), say.Answer()]
    holders, newcomers = iter("ABC"), iter("DEF")
    for number in range(3):
        kind = path.choice(f"move_{number}", ("release", "ask", "connect"))
        if kind == "release":
            run.append(say.Release(next(holders)))
        else:
            run.append(Ask(next(newcomers)) if kind == "ask" else say.Answer())
    return run


SMALL = Bounds(
    Like(Config, limit=OneOf(1, 2), timeout_ms=OneOf(None, LONG), is_slow=OneOf(False, True)),
    (Like(Ask, caller="B", after_ms=0), Like(say.Resize, limit=OneOf(1, 2))),
    topics=("calm", "resizing"),
)
LENT = Bounds(
    Like(Config, limit=OneOf(1, 2), timeout_ms=OneOf(None, LONG)),
    (Like(Calm, wait_ms=Span()),),
    topics=("calm", "drops", "shutdown"),
)


PROOFS = (
    _OF.bounded(
        "two-moves-race",
        LAWS,
        Bounds(Like(Config, limit=Span(1), timeout_ms=LONG)),
        assumptions=("connects succeed", "the third caller comes within the timeout"),
        opening=_race,
        commands=lambda path, state, ledger: Calm(),
    ),
    _OF.bounded(
        "callers-turn-over",
        "within-limit no-idle-wait never-shared first-come",
        Bounds(Like(Config, limit=Span(1), is_slow=True)),
        assumptions=("connects succeed",),
        opening=_churn,
        commands=lambda path, state, ledger: Calm(),
    ),
    _OF.bounded(
        "to-the-close",
        LAWS,
        SMALL,
        *map(Ask, "ABC"),
        length=2,
        closing=closing(frozenset({"close"})),
    ),
    _OF.bounded(
        "what-is-lent",
        "within-limit interrupted-stays-out dropped-stays-out never-lends-closed open-while-held "
        "connection-limit closing-ends-waits",
        LENT,
        *map(Ask, "AB"),
        length=2,
        closing=closing(frozenset({"close", "time"})),
    ),
)
