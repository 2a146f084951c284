"""What Z3 can be asked to show: laws in runs of any length, or in short runs."""

from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self

from attrs import Factory, asdict, evolve, frozen

from schedref.invariants.actions import Actions
from schedref.invariants.bounds import Bounds, drawn
from schedref.invariants.law import Law
from schedref.invariants.proving._outline import Outliner
from schedref.invariants.proving.surroundings import Surroundings
from schedref.invariants.proving.symbolic import Path
from schedref.invariants.text import count
from schedref.model.machine import Machine

# A config, and commands to try after it.
Witness = Callable[[Mapping[str, int]], tuple[Any, Sequence[Any]]]
# Draws any command that the shape allows, given the state and the ledger.
Commands = Callable[[Path, Any, Any], Any]

EXACT_FLOATS = "floats are not rounded"
# A proof that lists one of these two lets its code do what it names, and no other proof does.
UNKNOWN_KEYS = "an amount that is used as a key meets no constant key"
NUMBERS_IN_TEXT = "a number that is put into text serves only as a name or a message"


@frozen
class Subject:
    """What a proof is about: a machine, and how to open the ledger that watches it.

    Prove it inside `surroundings.taking_unknowns()`.
    """

    machine: Machine[Any, Any, Any, Any]
    open_ledger: Callable[[Any], Any]
    features: frozenset[str] = frozenset()
    surroundings: Surroundings = Factory(lambda self: Surroundings([self.machine]), takes_self=True)
    outliner: Outliner = Factory(Outliner)


@frozen(kw_only=True)
class _Proof:
    """Its shape is the configs and commands that it draws."""

    name: str
    laws: tuple[str, ...]
    assumptions: tuple[str, ...] = ()
    config: Callable[[Path], Any]
    commands: Commands
    # No number in a config or a command is larger, where the code has such a limit.
    largest: int | None = None
    # How many things of each kind a state has, for those that no `Name` in a message tells of.
    counts: Callable[[Any], Mapping[str, int]] = lambda state: {}
    # Only `prove --deep` takes it.
    is_deep: bool = False


@frozen(kw_only=True)
class Induction(_Proof):
    """The laws hold in runs of any length that keep to the shape.

    `states` is the invariant: it draws any state and ledger that satisfy it, as a pair. The start
    must be among them, and so must whatever the machine's `step` and the ledger's `record` make
    of one of them and one of the `commands`. No law's judge may find a breach in such a step.
    """

    kind: ClassVar[str] = "induction"

    # What `states` draws, in a sentence.
    invariant: str
    states: Callable[[Path, Any], tuple[Any, Any]]
    # Gives names that are interchangeable the ones that `states` would have drawn.
    rename: Callable[[Any, Any], Mapping[str, str]] = lambda state, ledger: {}
    # Overwrites with `UNREAD` the parts of a state that may hold anything.
    forget: Callable[[Any], Any] = lambda state: state
    # Gives the part of the state that is changed in place, which `states` has set up.
    mutable_part: Callable[[], Any] = lambda: None
    # For a breach that takes a longer run to reach than a search would find.
    witness: Witness | None = None

    @property
    def statement(self) -> str:
        return self.invariant


@frozen(kw_only=True)
class Bounded(_Proof):
    """The laws hold from the start, through the `opening` and then any `length` commands."""

    kind: ClassVar[str] = "bounded"

    opening: Callable[[Path, Any], Sequence[Any]] = lambda path, config: ()
    length: int = 1
    # Commands that end every run, such as one that shows the state. Of their outcomes, only the
    # model's own is followed.
    closing: tuple[Any, ...] = ()

    @property
    def statement(self) -> str:
        if not self.length:
            return "Every run of the shape."
        return f"Every run of the shape, with up to {count(self.length, 'command')} chosen freely."


@frozen(kw_only=True)
class AbstractReachability(Induction):
    """An induction whose invariant is too long to write, and so is found step by step.

    `abstraction` gives a state without its amounts, and `states` draws any state that has the
    abstraction which it gets in place of a config. Those are tried from the start on, until no
    new one turns up. Each step must end in a state that `states` draws for its abstraction. The
    ledger is drawn afresh for each step, so the assumptions must say why that one will do.
    """

    abstraction: Callable[[Any, Any], Hashable]


class Correspondence(Protocol):
    """Which states of an engine stand for a state of its model."""

    def draw(self, path: Path, target: Any, state: Any) -> None:
        """Puts a target into any state that corresponds. The last path has left it in another."""

    def observe(self, target: Any) -> Any:
        """The engine, and what its caller holds of it. It may first overwrite parts with UNREAD."""


@frozen(kw_only=True)
class Refinement(Induction):
    """An induction on the engine and the model side by side, with the engine's replies.

    From any state of the invariant, and any engine that corresponds, each command gets a reply
    that the model allows and that breaks none of the laws, and the two correspond again.
    """

    correspondence: Correspondence

    @classmethod
    def of(cls, model: Induction, correspondence: Correspondence, *assumptions: str) -> Self:
        own: dict[str, Any] = {
            "laws": (*model.laws, f"{model.laws[0].partition('.')[0]}.matches-reference"),
            "invariant": f"{model.invariant} The engine holds the same.",
            "assumptions": (*model.assumptions, EXACT_FLOATS, *assumptions),
        }
        return cls(correspondence=correspondence, **asdict(model, recurse=False) | own)


@frozen(kw_only=True)
class Contract(Induction):
    """An induction on a class of the engine that has no model, with laws of its own."""

    subject: Callable[[], Subject]
    own_laws: tuple[Law, ...]


AnyProof = Induction | Bounded


def deep(proof: AnyProof) -> AnyProof:
    return evolve(proof, is_deep=True)


@frozen
class ProofsOf:
    """Makes a component's proofs from bounds on its actions.

    `laws` has their short names, with spaces between. Other keywords are fields of the proof.
    """

    component: str
    actions: type[Actions[Any]]

    def induction(self, name: str, laws: str, bounds: Bounds, **others: Any) -> Induction:
        return Induction(**self.fields(name, laws, bounds) | others)

    def bounded(self, name: str, laws: str, bounds: Bounds, *first: Any, **others: Any) -> Bounded:
        """`first` is patterns for the opening, in which a tuple stands for several or none."""
        others.setdefault("opening", lambda path, config: [*_flat(drawn(path, "opening", first))])
        return Bounded(**self.fields(name, laws, bounds) | others)

    def fields(self, name: str, laws: str, bounds: Bounds) -> dict[str, Any]:
        return {
            "name": name,
            "laws": tuple(f"{self.component}.{law}" for law in laws.split()),
            "config": bounds.draw_config,
            "commands": self.actions.within(bounds),
        }


def _flat(commands: tuple[Any, ...]) -> Iterator[Any]:
    for one in commands:
        yield from _flat(one) if isinstance(one, tuple) else (one,)
