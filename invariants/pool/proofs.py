"""The pool's laws through short runs, for limits and timeouts of any size."""

from schedref.invariants.bounds import Bounds, Like, OneOf, Span
from schedref.invariants.pool.actions import PoolActions, closing
from schedref.invariants.pool.ledger import PoolLedger
from schedref.invariants.proving.proof import Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.model.pool.machine import State
from schedref.model.pool.messages import (
    Answer,
    Ask,
    Calm,
    Cancel,
    Command,
    Config,
    Expire,
    Pause,
    Release,
    Resize,
)

LAWS = (
    "pool.within-limit",
    "pool.no-idle-wait",
    "pool.cancellation-ends",
    "pool.timeout-ends",
    "pool.fails-for-a-reason",
    "pool.true-free-count",
    "pool.never-shared",
    "pool.first-come",
)
PAUSES = (Pause(), Pause(turns=1))


def _move(path: Path, name: str, then: Pause | None) -> Command:
    kind = path.choice(name, ("release", "cancel the first", "cancel the second", "other"))
    if kind == "release":
        return Release("A", then=then)
    if kind != "other":
        return Cancel("A" if kind == "cancel the first" else "B", then)
    if path.flag(f"{name}_expires"):
        return Expire("B", then)
    return Resize(path.integer(f"{name}_limit", low=1), then)


def _config(path: Path) -> Config:
    return Config(path.integer("limit", low=1), path.integer("timeout", low=100_000))


def _race(path: Path, config: Config) -> list[Command]:
    gap_ms = path.integer("gap", low=1)
    path.assume(gap_ms < (config.timeout_ms or 0))
    first = _move(path, "first", path.choice("pause", PAUSES))
    return [Ask("A"), Ask("B"), Ask("C", gap_ms), first, _move(path, "second", None)]


def _slow_config(path: Path) -> Config:
    return Config(path.integer("limit", low=1), is_slow=True)


def _churn(path: Path, config: Config) -> list[Command]:
    run: list[Command] = [Ask("A"), Ask("B"), Ask("C"), Answer()]
    holders, newcomers = iter("ABC"), iter("DEF")
    for number in range(3):
        kind = path.choice(f"move_{number}", ("release", "ask", "connect"))
        if kind == "release":
            run.append(Release(next(holders)))
        else:
            run.append(Ask(next(newcomers)) if kind == "ask" else Answer())
    return run


SMALL = Bounds(
    Like(
        Config, limit=OneOf(1, 2), timeout_ms=OneOf(None, Span(100_000)), is_slow=OneOf(False, True)
    ),
    (Like(Ask, caller="B", after_ms=0), Like(Resize, limit=OneOf(1, 2))),
    topics=("calm", "resizing"),
)
LENT = Bounds(
    Like(Config, limit=OneOf(1, 2), timeout_ms=OneOf(None, Span(100_000))),
    (Like(Calm, wait_ms=Span()),),
    topics=("calm", "drops", "shutdown"),
)


def _calm(path: Path, state: State, ledger: PoolLedger) -> Command:
    return Calm()


PROOFS = (
    Bounded(
        name="two-moves-race",
        laws=LAWS,
        assumptions=("connects succeed", "the third caller comes within the timeout"),
        config=_config,
        opening=_race,
        commands=_calm,
        length=1,
    ),
    Bounded(
        name="callers-turn-over",
        laws=("pool.within-limit", "pool.no-idle-wait", "pool.never-shared", "pool.first-come"),
        assumptions=("connects succeed",),
        config=_slow_config,
        opening=_churn,
        commands=_calm,
        length=1,
    ),
    Bounded(
        name="to-the-close",
        laws=LAWS,
        config=SMALL.draw_config,
        opening=lambda path, config: [Ask("A"), Ask("B"), Ask("C")],
        commands=PoolActions.within(SMALL),
        length=2,
        closing=closing(frozenset({"close"})),
    ),
    Bounded(
        name="what-is-lent",
        laws=(
            *("pool.within-limit", "pool.interrupted-stays-out", "pool.dropped-stays-out"),
            *("pool.never-lends-closed", "pool.open-while-held", "pool.connection-limit"),
            "pool.closing-ends-waits",
        ),
        config=LENT.draw_config,
        opening=lambda path, config: [Ask("A"), Ask("B")],
        commands=PoolActions.within(LENT),
        length=2,
        closing=closing(frozenset({"close", "time"})),
    ),
)
