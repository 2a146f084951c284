"""The proofs that `PolicyQueue` and `Dispatcher` give the model's replies."""

from schedref.invariants.proving.proof import EXACT_FLOATS, Bounded
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.queue.actions import QueueActions
from schedref.invariants.queue.ledger import QueueLedger
from schedref.invariants.queue.shape import LIMITS, SHARED, Shape
from schedref.model.immutable import evolve
from schedref.model.queue.bare import State
from schedref.model.queue.messages import Command, Config, Inspect, Pop, Submit

# The engine refuses more tokens than a float can count.
AMOUNT_MAX = 2**40


def _proof(name: str, shape: Shape, arrivals: str, length: int, pops: int = 0) -> Bounded:
    """`arrivals` names the class of each request that is there before the free commands."""

    def config(path: Path) -> Config:
        drawn = shape.config(path)
        for each in drawn.classes:
            path.assume(each.quantum <= AMOUNT_MAX)
        return drawn

    def opening(path: Path, config: Config) -> list[Command]:
        commands: list[Command] = []
        for at, own in enumerate(arrivals):
            with path.within(f"r{at}."):
                only = evolve(shape, classes=own).bounds
                submit = QueueActions(path, None, only).fill(Submit, request=f"r{at}")  # type: ignore[arg-type]
                quantum = next(c.quantum for c in config.classes if c.name == own)
                path.assume(not shape.serves or submit.tokens <= shape.laps * quantum)
                commands.append(_limited(path, submit))
        pop: list[Command] = [Pop(), Inspect()]
        return commands + pop * pops

    def command(path: Path, state: State, ledger: QueueLedger) -> Command:
        return _limited(path, shape.command(path, state, ledger))

    return Bounded(
        name=name,
        laws=("queue.matches-reference",),
        assumptions=(*shape.assumptions(), "tokens and quanta are at most 2^40", EXACT_FLOATS),
        config=config,
        opening=opening,
        commands=command,
        closing=(Inspect(),),
        length=length,
    )


def _limited(path: Path, command: Command) -> Command:
    if isinstance(command, Submit):
        path.assume(command.tokens <= AMOUNT_MAX)
    return command


PROOFS = (
    _proof("three-classes", Shape(classes="abc", requests=4, laps=3), "abca", 0, pops=2),
    _proof("two-classes", Shape(classes="ab", requests=3, laps=2), "aba", 1, pops=1),
    _proof("one-class", Shape(laps=3, cached=True), "aa", 0, pops=2),
    _proof(
        "ranks", Shape(policies=("fcfs", "lcfs"), priorities=True, requests=3), "aaa", 0, pops=1
    ),
    _proof("jumps", Shape(jumps=True, requests=3), "aaa", 0, pops=2),
    _proof("deadlines", Shape(policies=("fcfs", "lcfs"), deadlines=True), "a", 2),
    _proof("lanes", Shape(placements=(SHARED, (1, None))), "aa", 2),
    _proof("limits", Shape(limits=LIMITS, cached=True, workers=2, serves=False), "aa", 0),
    _proof("host", Shape(bare=False, workers=2, requests=4), "aaa", 2),
)
