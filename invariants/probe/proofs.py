"""The router's proofs over its real step: inductions with one batch at a time, and short runs."""

from typing import Any, get_args

from schedref.invariants.probe._shapes import Shape
from schedref.invariants.probe.ledger import ProbeLedger
from schedref.invariants.proving.proof import Bounded, Induction
from schedref.invariants.proving.symbolic import Path
from schedref.model.immutable import evolve
from schedref.model.probe import messages as say
from schedref.model.probe.messages import Behaviour, Command, Config
from schedref.model.probe.state import State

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


def _any_behaviour(path: Path, config: Config) -> Behaviour:
    result, cleanup = path.choice("endings", ENDINGS)
    times = path.optional("answer"), path.optional("cleanup")
    return Behaviour(result, path.integer("length"), times[0], cleanup, times[1])


def _tidy(path: Path, config: Config) -> Behaviour:
    result, cleanup = path.choice("endings", (ENDINGS[0], ENDINGS[2]))
    cleanup_ms = path.optional("cleanup", 0, config.deadline_ms)
    return Behaviour(result, path.integer("length"), path.integer("answer"), cleanup, cleanup_ms)


def _prompt(path: Path, config: Config) -> Behaviour:
    answer_ms = path.integer("answer", 0, config.deadline_ms - 1)
    return Behaviour(path.choice("result", get_args(say.Result)), path.integer("length"), answer_ms)


def _silent(path: Path, config: Config) -> Behaviour:
    cleanup_ms = path.optional("cleanup", 0, config.deadline_ms)
    return Behaviour(answer_ms=None, cleanup="cleanup_error", cleanup_ms=cleanup_ms)


def _named(laws: str) -> tuple[str, ...]:
    return tuple(f"probe.{law}" for law in laws.split())


def _induction(name: str, words: str, shape: Shape) -> Induction:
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
        shape=f"{words}; times, lengths and limits of any size",
        invariant="Every countdown of a batch is what its age leaves, the router knows what the "
        "probes have said, and a replica with room is found by the second attempt.",
        assumptions=tuple(assumptions),
        config=shape.config,
        states=shape.states,
        commands=shape.commands,
    )


def _two_requests(path: Path, state: State, ledger: ProbeLedger) -> Command:
    waiting = [request.request for request in state.waiting]
    requests = [say.Request(name, parent="p") for name in ("r1", "r2") if name not in waiting]
    reports = [say.Report("a", "dead"), say.Report("a", "answer")]
    rejoin = say.Join("a", Behaviour(answer_ms=None))
    commands: list[Command] = [*requests[:1], *reports, rejoin, say.Wait(state.config.deadline_ms)]
    command = path.choice("command", commands)
    return (
        evolve(reports[1], queue_length=path.integer("length"))
        if command is reports[1]
        else command
    )


def _first_replica(path: Path, config: Config) -> list[Command]:
    return [say.Join("a", Behaviour(queue_length=path.integer("length")), path.integer("limit", 1))]


def _two_waiting(path: Path, config: Config) -> list[Command]:
    slow = Behaviour(queue_length=path.integer("length"), answer_ms=30)
    return [say.Join("a", slow, path.integer("limit", 1)), say.Request("r1"), say.Request("r2")]


def _news(path: Path, state: State, ledger: ProbeLedger) -> Command:
    reports = (say.Report("a", news) for news in ("unavailable", "sent", "finished"))
    others = say.Cancel("r1"), say.Cancel("r2"), say.Join("b"), say.Wait(100)
    repeats = say.Request("r1"), say.Join("a", Behaviour(queue_length=1), limit=2)
    commands: list[Command] = [*reports, *others, *repeats]
    return path.choice("command", commands)


def _line(path: Path, config: Config) -> list[Command]:
    """No replica takes a request at once, so the requests line up."""
    stuck = Behaviour(queue_length=path.integer("length", 1)), Behaviour(answer_ms=None)
    joins = [say.Join("a", path.choice("behaviour", (*stuck, Behaviour("error"))))]
    joins += [say.Join("b", Behaviour("dead", answer_ms=10))] * path.flag("one is dead")
    retry = path.choice("retry", (None, "r1", "r3"))
    return [*joins, *(say.Request(name, name == retry) for name in ("r1", "r2", "r3"))]


def _in_the_line(path: Path, state: State, ledger: ProbeLedger) -> Command:
    cancels = say.Cancel("r1"), say.Cancel("r2")
    commands: list[Command] = [*cancels, say.Leave("a"), say.Join("b"), say.Wait(150)]
    return path.choice("command", commands)


def _in_the_cache(path: Path, state: State, ledger: ProbeLedger) -> Command:
    reports = (say.Report("a", news) for news in ("unavailable", "sent", "finished", "dead"))
    failures = (say.Become("a", Behaviour(how)) for how in ("unavailable", "error", "interrupted"))
    changes = say.Leave("a"), say.Join("b")
    waits = say.Wait(10_000), say.Wait(10_001)
    commands: list[Command] = [*reports, *changes, *failures, *waits, say.Request("r1")]
    return path.choice("command", commands)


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
        "a replica with any result, answer time and clean-up, which joins and leaves; a cache",
        Shape(replicas={"a": _any_behaviour}, has_cache=True, has_leaves=True),
    ),
    _induction(
        "rounds-for-a-request",
        "a request that may be cancelled, and a replica that answers or is unavailable; no cache",
        Shape(replicas={"a": _tidy}, has_requests=True),
    ),
    _induction(
        "rounds-of-two-probes",
        "a request that may be cancelled, a prompt replica with any result and a silent one; no "
        "cache",
        Shape(replicas={"a": _prompt, "b": _silent}, has_requests=True),
    ),
    Bounded(
        name="requests-and-reports",
        laws=_named(
            "results-applied-first never-to-the-dead never-to-the-full "
            "room-was-seen requests-in-order requests-end-well loop-never-frozen"
        ),
        shape="after a replica joins: 2 requests with one parent, reports of its length or death, "
        "a new list, and waits; lengths and the limit of any size",
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_first_replica,
        commands=_two_requests,
        length=4,
    ),
    Bounded(
        name="two-requests-wait",
        laws=_named(
            "cancellation-prompt no-stranded-request never-to-the-full room-was-seen "
            "requests-end-well requests-in-order loop-never-frozen"
        ),
        shape="while 2 requests wait for a slow replica, of any length and limit: reports, "
        "cancels, a second replica, waits, and a request or a replica that comes twice; then the "
        "first has room, and 5 minutes pass",
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_two_waiting,
        commands=_news,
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
        shape="3 requests, of which one may be a retry, wait for a replica that is full, silent or "
        "failing, and perhaps a dead one; cancels, new lists and waits; then the first has room, "
        "and is listed again, with 5 minutes after each",
        assumptions=("the default config, with or without a cache",),
        config=lambda path: path.choice("config", (Config(), Config(cache_ms=None))),
        opening=_line,
        commands=_in_the_line,
        length=2,
        closing=(say.Become("a"), say.Wait(300_000), say.Join("a"), say.Wait(300_000)),
    ),
    Bounded(
        name="news-of-a-known-length",
        laws=_named("results-applied-first never-to-the-full never-to-the-dead room-was-seen"),
        shape="after a replica of any length and limit has answered: reports, new lists, probes "
        "that fail, a request and the cache's expiry; then a request",
        assumptions=("the default config",),
        config=lambda path: Config(),
        opening=_first_replica,
        commands=_in_the_cache,
        length=3,
        closing=(say.Request("r2"),),
    ),
    Bounded(
        name="rounds-side-by-side",
        laws=_named("no-orphaned-probes cancelled-probes-drained drain-bounded"),
        shape="one batch each for a prompt and a late replica, then waits of any length",
        assumptions=("the late replica would answer after the deadline",),
        config=_any_deadlines,
        opening=_prompt_and_late,
        commands=lambda path, state, ledger: say.Wait(path.integer("ms")),
        length=2,
    ),
)
