"""The router's proofs over its real step: inductions with one batch at a time, and short runs."""

from collections.abc import Iterable
from typing import Any, get_args

from schedref.invariants.bounds import Like, OneOf, Span
from schedref.invariants.probe.actions import ProbeActions, only
from schedref.invariants.probe.invariant import Shape
from schedref.invariants.proving.proof import Bounded, Commands, Induction
from schedref.invariants.proving.symbolic import Path
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Behaviour, Command, Config

# A result shows only if it is in time, and a clean-up only if it is not.
ENDINGS: tuple[tuple[Any, Any], ...] = (
    ("answer", "late_answer"),
    ("dead", "stopped"),
    ("unavailable", "cleanup_error"),
    ("error", "stopped"),
)
ROUNDS = (
    "no-orphaned-probes results-applied-first cancelled-probes-drained drain-bounded "
    "deadline-within-limit stragglers-logged errors-retrieved cleanup-errors-logged "
    "no-leftover-tasks bad-input-refused"
)
REQUESTS = "cancellation-prompt no-stranded-request never-to-the-full room-was-seen"
REQUESTS += " never-to-the-dead requests-end-well"
FAILURES = OneOf("unavailable", "error", "interrupted")
CANCELS = Like(say.Cancel, request=OneOf("r1", "r2"))
FIRST_LEAVES, SECOND_JOINS = Like(say.Leave, replica="a"), Like(say.Join, replica="b")


def _behaviours(endings: Iterable[tuple[str, str]], **times: Any) -> OneOf:
    fields = {"queue_length": Span(), **times}
    return OneOf(*(Like(Behaviour, result=one, cleanup=other, **fields) for one, other in endings))


def _any_behaviour(config: Config) -> OneOf:
    return _behaviours(ENDINGS, answer_ms=OneOf(None, Span()), cleanup_ms=OneOf(None, Span()))


def _tidy(config: Config) -> OneOf:
    cleanup_ms = OneOf(None, Span(0, config.deadline_ms))
    return _behaviours((ENDINGS[0], ENDINGS[2]), answer_ms=Span(), cleanup_ms=cleanup_ms)


def _prompt(config: Config) -> OneOf:
    endings = ((result, "stopped") for result in get_args(say.Result))
    return _behaviours(endings, answer_ms=Span(0, config.deadline_ms - 1))


def _silent(config: Config) -> Like:
    cleanup_ms = OneOf(None, Span(0, config.deadline_ms))
    return Like(Behaviour, answer_ms=None, cleanup="cleanup_error", cleanup_ms=cleanup_ms)


def _named(laws: str) -> tuple[str, ...]:
    return tuple(f"probe.{law}" for law in laws.split())


def _induction(name: str, shape: Shape) -> Induction:
    assumptions = [
        "replicas keep their behaviour, and commands do not race",
        "a list or a request comes only when no batch or request is left",
        "a wait ends by the next thing that is due",
        "the deadline grows to at most twice its first value, and the sleep does not grow",
    ]
    if shape.has_requests:
        assumptions.append(
            "a request finds no dead member; a clean-up takes a deadline or for ever"
        )
    return Induction(
        name=name,
        laws=_named(f"{ROUNDS} {REQUESTS}" if shape.has_requests else ROUNDS),
        invariant="Every countdown of a batch is what its age leaves, the router knows what the "
        "probes have said, and a replica with room is found by the second attempt.",
        assumptions=tuple(assumptions),
        config=shape.config,
        states=shape.states,
        commands=shape.commands,
    )


def _any_of(*values: Like, at_once: int | None = None) -> Commands:
    return ProbeActions.within(only(None, *values, at_once=at_once))


def _slow_replica(path: Path, config: Config) -> list[Command]:
    slow = Behaviour(queue_length=path.integer("length"), answer_ms=3000)
    return [say.Join("a", slow, path.integer("limit", 1))]


def _first_replica(path: Path, config: Config) -> list[Command]:
    return [say.Join("a", Behaviour(queue_length=path.integer("length")), path.integer("limit", 1))]


def _two_waiting(path: Path, config: Config) -> list[Command]:
    slow = Behaviour(queue_length=path.integer("length"), answer_ms=30)
    return [say.Join("a", slow, path.integer("limit", 1)), say.Request("r1"), say.Request("r2")]


def _line(path: Path, config: Config) -> list[Command]:
    """No replica takes a request at once, so the requests line up."""
    stuck = Behaviour(queue_length=path.integer("length", 1)), Behaviour(answer_ms=None)
    joins = [say.Join("a", path.choice("behaviour", (*stuck, Behaviour("error"))))]
    joins += [say.Join("b", Behaviour("dead", answer_ms=10))] * path.flag("one is dead")
    retry = path.choice("retry", (None, "r1", "r3"))
    return [*joins, *(say.Request(name, name == retry) for name in ("r1", "r2", "r3"))]


def _any_deadlines(path: Path) -> Config:
    first_ms, longest_ms = (path.integer(name, 1, say.DAY_MS) for name in ("deadline", "maximum"))
    return Config(cache_ms=None, deadline_ms=first_ms, deadline_max_ms=longest_ms)


def _prompt_and_late(path: Path, config: Config) -> list[Command]:
    prompt = Behaviour(answer_ms=path.integer("prompt", 0, config.deadline_ms - 1))
    late_ms = path.integer("late", config.deadline_ms + 1)
    late = Behaviour(answer_ms=late_ms, cleanup_ms=path.integer("cleanup"))
    return [say.Join("a", prompt), say.Join("b", late)]


PROOFS = (
    _induction(
        "rounds-in-the-background",
        Shape(replicas={"a": _any_behaviour}, has_cache=True, has_leaves=True),
    ),
    _induction(
        "rounds-for-a-request",
        Shape(replicas={"a": _tidy}, has_requests=True),
    ),
    _induction(
        "rounds-of-two-probes",
        Shape(replicas={"a": _prompt, "b": _silent}, has_requests=True),
    ),
    Bounded(
        name="requests-and-reports",
        laws=_named(
            "results-applied-first never-to-the-dead never-to-the-full "
            "room-was-seen requests-in-order requests-end-well loop-never-frozen"
        ),
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_first_replica,
        commands=_any_of(
            Like(say.Request, parent="p"),
            Like(say.Report, news="dead"),
            Like(say.Report, queue_length=Span()),
            Like(say.Join, replica="a", behaviour=Behaviour(answer_ms=None)),
            Like(say.Wait, ms=Config().deadline_ms),
            at_once=2,
        ),
        length=4,
    ),
    Bounded(
        name="two-requests-wait",
        laws=_named(
            "cancellation-prompt no-stranded-request never-to-the-full room-was-seen "
            "requests-end-well requests-in-order loop-never-frozen"
        ),
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_two_waiting,
        commands=_any_of(
            Like(say.Report, replica="a", news=OneOf("unavailable", "sent", "finished")),
            CANCELS,
            SECOND_JOINS,
            Like(say.Join, replica="a", behaviour=Behaviour(queue_length=1), limit=2),
            Like(say.Request, request="r1"),
            Like(say.Wait, ms=100),
        ),
        length=2,
        closing=(say.Become("a"), say.Wait(300_000)),
    ),
    Bounded(
        name="three-requests-wait",
        laws=_named(
            "no-stranded-request never-to-the-full never-to-the-dead room-was-seen "
            "requests-end-well requests-in-order loop-never-frozen results-applied-first "
            "no-leftover-tasks"
        ),
        assumptions=("the default config, with or without a cache",),
        config=lambda path: path.choice("config", (Config(), Config(cache_ms=None))),
        opening=_line,
        commands=_any_of(CANCELS, FIRST_LEAVES, SECOND_JOINS, Like(say.Wait, ms=150)),
        length=2,
        closing=(say.Become("a"), say.Wait(300_000), say.Join("a"), say.Wait(300_000)),
    ),
    Bounded(
        name="news-of-a-known-length",
        laws=_named("results-applied-first never-to-the-full never-to-the-dead room-was-seen"),
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_first_replica,
        commands=_any_of(
            Like(say.Report, replica="a", news=OneOf("unavailable", "sent", "finished", "dead")),
            Like(say.Become, replica="a", behaviour=Like(Behaviour, result=FAILURES)),
            FIRST_LEAVES,
            SECOND_JOINS,
            Like(say.Wait, ms=OneOf(10_000, 10_001)),
            Like(say.Request, request="r1"),
        ),
        length=3,
        closing=(say.Request("r2"),),
    ),
    Bounded(
        name="a-slow-probe",
        laws=_named("no-stranded-request never-to-the-full room-was-seen"),
        assumptions=("the replica misses every deadline but the slow one",),
        config=lambda path: Config(slow_deadline_ms=5000),
        opening=_slow_replica,
        commands=_any_of(Like(say.Request, request="r1"), Like(say.Wait, ms=2000)),
        length=2,
        closing=(say.Wait(300_000),),
    ),
    Bounded(
        name="rounds-side-by-side",
        laws=_named("no-orphaned-probes cancelled-probes-drained drain-bounded"),
        assumptions=("the late replica would answer after the deadline",),
        config=_any_deadlines,
        opening=_prompt_and_late,
        commands=_any_of(Like(say.Wait, ms=Span())),
        length=2,
    ),
)
