"""The three things that Z3 can be asked to show, and the search through a claim's paths.

An `Induction` proves laws. A `Bounded` proof covers them for short runs. A `Proof` is a lemma about
one function, and settles no law.
"""

import random
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar

from attrs import frozen

from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving.symbolic import Impossible, Path, Undecided, _Ended
from schedref.invariants.text import count

# A config, and commands to try after it.
Witness = Callable[[Mapping[str, int]], tuple[Any, Sequence[Any]]]
# Draws any command that the shape allows, given the state and the ledger.
Commands = Callable[[Path, Any, Any], Any]

EXACT_FLOATS = "floats are not rounded"


@frozen
class Proof:
    """A lemma. `claim` draws unknowns, calls the machine, and returns what must be true.

    `witness` turns refuting values into a config and commands that break `law`.
    """

    kind: ClassVar[str] = "lemma"

    name: str
    law: str
    statement: str
    shape: str
    assumptions: tuple[str, ...]
    claim: Callable[[Any, Path], bool]
    witness: Witness | None = None

    @property
    def laws(self) -> tuple[str, ...]:
        return (self.law,)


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


AnyProof = Proof | Induction | Bounded


@frozen
class Attempt:
    """Proved if it has neither refuting values nor a reason for being undecided."""

    paths: int
    refuted_by: Mapping[str, int] | None = None
    undecided: str = ""


def _paths(run: Callable[[Path], None], starts: Iterable[Facts] = ()) -> Iterator[Path]:
    """Runs every path, and yields each that is possible.

    The order is shuffled, so that a refutation does not wait behind one corner of the shape.
    """
    pending, pick = list(starts) or [Facts()], random.Random(0).randrange
    while pending:
        path = Path(pending.pop(pick(len(pending))))
        try:
            run(path)
        except Impossible:
            continue
        except _Ended:
            pass
        finally:
            pending += path.forks
        yield path


def _doubt(error: Exception) -> str:
    if isinstance(error, Undecided):
        return f"the answer is unknown ({error})"
    return f"the claim raised {error!r}"


_CONTRADICTORY = "the assumptions contradict each other"


def attempt(proof: Proof, machine: Any, budget_seconds: float) -> Attempt:
    """The budget is in CPU time, so that a busy machine gives the same verdict."""
    deadline = time.process_time() + budget_seconds
    refutations: list[Mapping[str, int] | None] = []
    try:
        for _ in _paths(lambda path: refutations.append(path.refute(proof.claim(machine, path)))):
            if refutations[-1] is not None:
                return Attempt(len(refutations), refuted_by=refutations[-1])
            if time.process_time() > deadline:
                return Attempt(len(refutations), undecided="out of budget")
    except Exception as error:
        return Attempt(len(refutations), undecided=_doubt(error))
    return Attempt(len(refutations), undecided="" if refutations else _CONTRADICTORY)
