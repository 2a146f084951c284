"""What Z3 can be asked to show: laws in runs of any length, or in short runs."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar

from attrs import frozen

from schedref.invariants.proving.symbolic import Path
from schedref.invariants.text import count

# A config, and commands to try after it.
Witness = Callable[[Mapping[str, int]], tuple[Any, Sequence[Any]]]
# Draws any command that the shape allows, given the state and the ledger.
Commands = Callable[[Path, Any, Any], Any]

EXACT_FLOATS = "floats are not rounded"


@frozen(kw_only=True)
class Induction:
    """The laws hold in runs of any length that keep to the shape.

    `states` is the invariant: it draws any state and ledger that satisfy it, as a pair. The start
    must be among them, and so must whatever the machine's `step` and the ledger's `record` make
    of one of them and one of the `commands`. No law's judge may find a breach in such a step.
    """

    kind: ClassVar[str] = "induction"

    name: str
    laws: tuple[str, ...]
    shape: str
    # What `states` draws, in a sentence.
    invariant: str
    assumptions: tuple[str, ...] = ()
    config: Callable[[Path], Any]
    states: Callable[[Path, Any], tuple[Any, Any]]
    commands: Commands
    # Gives names that are interchangeable the ones that `states` would have drawn.
    rename: Callable[[Any, Any], Mapping[str, str]] = lambda state, ledger: {}
    # For a breach that takes a longer run to reach than a search would find.
    witness: Witness | None = None

    @property
    def statement(self) -> str:
        return self.invariant


@frozen(kw_only=True)
class Bounded:
    """The laws hold from the start, through the `opening` and then any `length` commands."""

    kind: ClassVar[str] = "bounded"

    name: str
    laws: tuple[str, ...]
    shape: str
    assumptions: tuple[str, ...] = ()
    config: Callable[[Path], Any]
    opening: Callable[[Path, Any], Sequence[Any]] = lambda path, config: ()
    commands: Commands
    length: int
    # Commands that end every run, such as one that shows the state.
    closing: tuple[Any, ...] = ()

    @property
    def statement(self) -> str:
        if not self.length:
            return "Every run of the shape."
        return f"Every run of the shape, with up to {count(self.length, 'command')} chosen freely."


AnyProof = Induction | Bounded
