"""The router's proofs over its real step: inductions with one batch at a time, and short runs."""

from collections.abc import Iterable
from typing import Any, get_args

from schedref.invariants.bounds import Like, OneOf, Span
from schedref.invariants.probe.actions import ProbeActions, only
from schedref.invariants.probe.invariant import Shape
from schedref.invariants.proving.proof import Induction, ProofsOf, deep
from schedref.invariants.proving.symbolic import Path
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Behaviour, Command, Config

_OF = ProofsOf("probe", ProbeActions)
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
CHOICE = "never-to-the-dead never-to-the-full room-was-seen"
SERVICE = "requests-in-order requests-end-well loop-never-frozen"
FAILURES = OneOf("unavailable", "error", "interrupted")
CANCELS = Like(say.Cancel, request=OneOf("r1", "r2"))
DEAD, SILENT = Behaviour("dead", answer_ms=10), Behaviour(answer_ms=None)
DEADLINE = Span(1, say.DAY_MS)
TWO_REQUESTS = say.Request("r1"), say.Request("r2")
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
    return _OF.induction(
        name,
        f"{ROUNDS} {REQUESTS}" if shape.has_requests else ROUNDS,
        only(None),
        invariant="Every countdown of a batch is what its age leaves, the router knows what the "
        "probes have said, and a replica with room is found by the second attempt.",
        assumptions=tuple(assumptions),
        config=shape.config,
        states=shape.states,
        commands=shape.commands,
    )


def _joins(name: str, **timing: int) -> Like:
    behaviour = Like(Behaviour, queue_length=Span(), **timing)
    return Like(say.Join, replica=name, behaviour=behaviour, limit=Span(1))


def _line(path: Path, config: Config) -> list[Command]:
    """No replica takes a request at once, so the requests line up."""
    stuck = Behaviour(queue_length=path.integer("length", 1)), SILENT
    joins = [say.Join("a", path.choice("behaviour", (*stuck, Behaviour("error"))))]
    joins += [say.Join("b", DEAD)] * path.flag("one is dead")
    retry = path.choice("retry", (None, "r1", "r3"))
    return [*joins, *(say.Request(name, name == retry) for name in ("r1", "r2", "r3"))]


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
    _induction("rounds-for-a-request", Shape(replicas={"a": _tidy}, has_requests=True)),
    _induction(
        "rounds-of-two-probes", Shape(replicas={"a": _prompt, "b": _silent}, has_requests=True)
    ),
    _OF.bounded(
        "requests-and-reports",
        f"{CHOICE} results-applied-first {SERVICE}",
        only(
            Config(),
            Like(say.Request, parent="p"),
            Like(say.Report, news="dead"),
            Like(say.Report, queue_length=Span()),
            Like(say.Join, replica="a", behaviour=SILENT),
            Like(say.Wait, ms=Config().deadline_ms),
            at_once=2,
        ),
        _joins("a"),
        length=4,
    ),
    _OF.bounded(
        "two-requests-wait",
        f"cancellation-prompt no-stranded-request never-to-the-full room-was-seen {SERVICE}",
        only(
            Config(),
            Like(say.Report, replica="a", news=OneOf("unavailable", "sent", "finished")),
            CANCELS,
            SECOND_JOINS,
            Like(say.Join, replica="a", behaviour=Behaviour(queue_length=1), limit=2),
            Like(say.Request, request="r1"),
            Like(say.Wait, ms=100),
        ),
        (_joins("a", answer_ms=30), *TWO_REQUESTS),
        length=2,
        closing=(say.Become("a"), say.Wait(300_000)),
    ),
    _OF.bounded(
        "three-requests-wait",
        f"no-stranded-request {CHOICE} {SERVICE} results-applied-first no-leftover-tasks",
        only(
            OneOf(Config(), Config(cache_ms=None)),
            *(CANCELS, FIRST_LEAVES, SECOND_JOINS, Like(say.Wait, ms=150)),
        ),
        opening=_line,
        length=2,
        closing=(say.Become("a"), say.Wait(300_000), say.Join("a"), say.Wait(300_000)),
    ),
    _OF.bounded(
        "news-of-a-known-length",
        f"results-applied-first {CHOICE}",
        only(
            Config(),
            Like(say.Report, replica="a", news=OneOf("unavailable", "sent", "finished", "dead")),
            Like(say.Become, replica="a", behaviour=Like(Behaviour, result=FAILURES)),
            FIRST_LEAVES,
            SECOND_JOINS,
            Like(say.Wait, ms=OneOf(10_000, 10_001)),
            Like(say.Request, request="r1"),
        ),
        _joins("a"),
        length=3,
        closing=(say.Request("r2"),),
    ),
    _OF.bounded(
        "a-slow-probe",
        "no-stranded-request never-to-the-full room-was-seen",
        only(
            Config(slow_deadline_ms=5000), Like(say.Request, request="r1"), Like(say.Wait, ms=2000)
        ),
        _joins("a", answer_ms=3000),
        assumptions=("the replica misses every deadline but the slow one",),
        length=2,
        closing=(say.Wait(300_000),),
    ),
    _OF.bounded(
        "rounds-side-by-side",
        "no-orphaned-probes cancelled-probes-drained drain-bounded",
        only(
            Like(Config, cache_ms=None, deadline_ms=DEADLINE, deadline_max_ms=DEADLINE),
            Like(say.Wait, ms=Span()),
        ),
        assumptions=("the late replica would answer after the deadline",),
        opening=_prompt_and_late,
        length=2,
    ),
    deep(_induction("three-probes", Shape(replicas={"a": _prompt, "b": _prompt, "c": _silent}))),
    deep(
        _OF.bounded(
            "two-requests-on-three-replicas",
            f"cancellation-prompt no-stranded-request {CHOICE} {SERVICE} results-applied-first",
            only(Config(), CANCELS, FIRST_LEAVES, Like(say.Wait, ms=30)),
            (_joins("a", answer_ms=30), _joins("b", answer_ms=30)),
            OneOf(_joins("c", answer_ms=30), say.Join("c", DEAD), say.Join("c", SILENT)),
            TWO_REQUESTS,
        )
    ),
)
