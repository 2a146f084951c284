"""Carries out inductions and bounded proofs, on a machine's own code and the laws' own judges."""

import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import attrs
from attrs import frozen

from schedref.invariants.law import HELD, Breach, Event, Law
from schedref.invariants.proving._branching import CheckEnded, Unfollowable
from schedref.invariants.proving._facts import Facts
from schedref.invariants.proving._formulas import Node, Undecided
from schedref.invariants.proving._invariant import Invariant
from schedref.invariants.proving.cross_check import CrossCheck
from schedref.invariants.proving.proof import (
    NUMBERS_IN_TEXT,
    UNKNOWN_KEYS,
    AbstractReachability,
    AnyProof,
    Bounded,
    Induction,
    Subject,
)
from schedref.invariants.proving.shape import Shape
from schedref.invariants.proving.symbolic import Impossible, Path, Replay, paths
from schedref.invariants.proving.unread import UNREAD
from schedref.model.immutable import evolve
from schedref.model.machine import Machine

NOT_AT_THE_START = "the invariant does not hold at the start"
NOT_KEPT = "a step does not keep the invariant"
BREACHED = "a step breaks the law"
CONTRADICTORY = "the assumptions contradict each other"
RAISES = "a step raises"
# One undecided path is enough to lose a proof. It goes on a little, as another may refute it.
UNDECIDED_PATHS_MAX = 5
_PATHS_PER_TURN = 16


@frozen
class Refutation:
    """Values for which a proof fails. In an induction, no run need lead to them."""

    reason: str
    values: Mapping[str, int]
    config: Any
    commands: tuple[Any, ...]


class _Lost(Exception):
    """The proof fails for all of its laws."""


class Prover:
    """One proof in progress. Iterating works through its paths, so that several can take turns."""

    def __init__(
        self, proof: AnyProof, subject: Subject, laws: Iterable[Law], budget_s: float
    ) -> None:
        self.proof = proof
        self.laws = [law for law in laws if law.name in proof.laws]
        # The laws that are still worth judging.
        self.open = {law.name for law in self.laws}
        self.paths = 0
        self.tested: Counter[str] = Counter()
        self.refutations: dict[str, Refutation] = {}
        self.undecided = "not finished"
        # The invariant failed, or a step raised.
        self.is_lost = False
        self._subject = subject
        self._budget_s = budget_s
        self.shape = Shape()
        self.cross_check = CrossCheck(subject.surroundings, subject.outliner)
        self._invariant = Invariant()
        self._undecided_paths: list[str] = []
        # The abstractions that were found, those yet to be tried, and the present one.
        self._abstractions: set[Hashable] = set()
        self._untried: deque[tuple[Hashable, list[Facts]]] = deque()
        self._abstraction: Hashable = None
        # What the current path runs, and what it has drawn.
        self._present: Callable[[Path], None] = self._base
        self._config: Any = None
        self._commands: list[Any] = []
        # Where the free commands of a bounded proof begin and end among those.
        self._free: tuple[int, int] | None = None
        # The laws that the last replay broke.
        self._confirmed: set[str] = set()

    def inconclusive_reason(self, law: str) -> str:
        """Why a law that was not refuted is not shown either."""
        return self.undecided or ("" if self.tested[law] else "no path puts the law to the test")

    def __iter__(self) -> Iterator[None]:
        began = time.process_time()
        try:
            for _ in self._all_paths():
                self.paths += 1
                if self.paths % _PATHS_PER_TURN == 1:
                    self._budget_s -= time.process_time() - began
                    if self._budget_s < 0:
                        self.undecided = "out of budget"
                        return
                    yield
                    began = time.process_time()
                if not self.open:
                    return
            self.cross_check.carry_out()
            self.undecided = next(iter(self._undecided_paths), "" if self.paths else CONTRADICTORY)
        except _Lost:
            self.is_lost = True
        except Exception as error:
            self.undecided = _reason(error)

    def _all_paths(self) -> Iterator[Path]:
        if isinstance(self.proof, Bounded):
            yield from self._paths(self._run)
            return
        if isinstance(self.proof, AbstractReachability):
            yield from self._paths(self._base)
            while self._untried:
                self._abstraction, starts = self._untried.popleft()
                yield from self._paths(self._inductive_step, starts)
            return
        starts = []
        for path in paths(self._admit):
            starts.append(path.facts)
            yield path
        yield from self._paths(self._base)
        if starts:
            yield from self._paths(self._inductive_step, starts)

    def _any_state(self, path: Path) -> tuple[Any, Any]:
        assert isinstance(self.proof, Induction)
        self._draw_config(path)
        is_abstract = isinstance(self.proof, AbstractReachability)
        restricted, path.largest = path.restricted, None
        state, ledger = self.proof.states(path, self._abstraction if is_abstract else self._config)
        # What the invariant assumes is proved, and so is no restriction.
        path.restricted, path.largest = restricted, self.proof.largest
        return self.proof.forget(state), _without_notes(ledger)

    def _draw_config(self, path: Path) -> None:
        path.features, path.largest = self._subject.features, self.proof.largest
        path.keys_are_unknown = UNKNOWN_KEYS in self.proof.assumptions
        path.allow_formatting = NUMBERS_IN_TEXT in self.proof.assumptions
        self._config, self._commands = self.proof.config(path), []

    def _outline(self, state: Any, ledger: Any) -> tuple[tuple[Any, ...], list[Node]]:
        assert isinstance(self.proof, Induction)
        names = _one_to_one(self.proof.rename(state, ledger))
        watched = None if isinstance(self.proof, AbstractReachability) else _without_notes(ledger)
        terms: list[Node] = []
        value = self.proof.mutable_part(), self.proof.forget(state), watched
        return self._subject.outliner.outline(value, terms, names), terms

    def _start(self, path: Path) -> tuple[Any, Any]:
        self._draw_config(path)
        with path.eager_branching():
            state = self._subject.machine.start(self._config)
            return state, self._subject.open_ledger(self._config)

    def _admit(self, path: Path) -> None:
        assert isinstance(self.proof, Induction)
        self._invariant.admit(path, *self._outline(*self._any_state(path)))

    def _base(self, path: Path) -> None:
        self._keeps(path, self._start(path), NOT_AT_THE_START)

    def _inductive_step(self, path: Path) -> None:
        state, ledger = self._any_state(path)
        with path.within("command."):
            command = self.proof.commands(path, state, ledger)
        state, event = self._step(path, state, ledger, command)
        # The laws come first, since a breach says more than a lost invariant.
        for law in path.independent_checks("check", [*self.laws, None]):
            if law:
                self._judge(path, law, event)
            else:
                self._keeps(path, (state, event.after), NOT_KEPT)

    def _run(self, path: Path) -> None:
        assert isinstance(self.proof, Bounded)
        state, ledger = self._start(path)
        opening = self.proof.opening(path, self._config)
        last = len(opening) + self.proof.length - 1
        self._free = len(opening), last + 1
        for place, command in enumerate(
            [*opening, *[None] * self.proof.length, *self.proof.closing]
        ):
            if command is None:
                with path.within(f"{place + 1}."):
                    command = self.proof.commands(path, state, ledger)
            state, event = self._step(path, state, ledger, command, is_closing=place > last)
            if place == last:
                outline = self._subject.outliner.outline(state, [], {})
                self.shape.add_state(outline, self.proof.counts(state))
            for law in path.independent_checks(f"check {place}", self.laws):
                self._judge(path, law, event)
            ledger = event.after

    def _step(
        self, path: Path, state: Any, ledger: Any, command: Any, *, is_closing: bool = False
    ) -> tuple[Any, Any]:
        self._commands.append(command)
        machine = self._subject.machine
        with path.eager_branching():
            with self.cross_check.watching() as results:
                results.append(own := machine.step(state, command))
                if not is_closing and type(machine).outcomes is not Machine.outcomes:
                    results += (other for other in machine.outcomes(state, command) if other != own)
            name = f"outcome {len(self._commands)}"
            state, reply = path.choice(name, results) if results[1:] else results[0]
            return state, Event(ledger, command, reply, ledger.record(command, reply))

    def _judge(self, path: Path, law: Law, event: Any) -> None:
        if law.name not in self.open:
            return
        with path.eager_branching():
            verdict = law.judge(event)
        if isinstance(path, Replay):
            if isinstance(verdict, Breach):
                self._confirmed.add(law.name)
        elif isinstance(verdict, Breach):
            values = path.refute(False) or {}
            self._replay(values)
            if law.name not in self._confirmed:
                raise Undecided(f"plain integers do not repeat the breach: {verdict.actual}")
            self._refute([law.name], BREACHED, values)
        elif verdict is HELD:
            self.tested[law.name] += 1

    def _keeps(self, path: Path, pair: Any, reason: str) -> None:
        assert isinstance(self.proof, Induction)
        if isinstance(path, Replay):
            return
        outline, terms = self._outline(*pair)
        if isinstance(self.proof, AbstractReachability):
            self._discover(self.proof.abstraction(*pair))
        self.shape.add_state(outline, self.proof.counts(pair[0]))
        values = path.refute(self._invariant.holds(path, outline, terms))
        if values is not None:
            self._refute(self.open, reason, values)
            raise _Lost

    def _discover(self, abstraction: Hashable) -> None:
        if abstraction not in self._abstractions:
            self._abstractions.add(abstraction)
            present = self._abstraction, self._config, self._commands
            self._abstraction = abstraction
            self._untried.append((abstraction, [path.facts for path in paths(self._admit)]))
            self._abstraction, self._config, self._commands = present

    def _paths(self, run: Callable[[Path], None], starts: Iterable[Facts] = ()) -> Iterator[Path]:
        self._present = run
        return paths(self._watched, starts)

    def _watched(self, path: Path) -> None:
        """An error counts against the machine only if plain integers raise it too."""
        try:
            self._follow(path)
        except (Impossible, CheckEnded, Unfollowable, _Lost):
            raise
        except Undecided as error:
            self._undecided_paths.append(_reason(error))
            if len(self._undecided_paths) > UNDECIDED_PATHS_MAX:
                raise
        except Exception as error:
            values = path.refute(False) or {}
            if not self._commands or not isinstance(self._replay(values), type(error)):
                raise
            self._refute(self.open, f"{RAISES} {error!r}", values)
            raise _Lost from error

    def _follow(self, path: Path) -> None:
        Unfollowable.raised.clear()
        try:
            self._present(path)
        finally:
            if Unfollowable.raised:
                raise Unfollowable(Unfollowable.raised[0])
            self._subject.surroundings.check_unchanged()
        opened, closed = self._free or (0, len(self._commands))
        parts = {
            "Config": [self._config],
            "Opening": self._commands[:opened],
            "Commands": self._commands[opened:closed],
            "Closing": self._commands[closed:],
        }
        self.shape.add_messages(path, parts)
        if self._commands:
            self.cross_check.consider(path, partial(self._again, self._present, self._abstraction))

    def _again(self, run: Callable[[Path], None], abstraction: Hashable, path: Path) -> None:
        self._abstraction = abstraction
        run(path)

    def _replay(self, values: Mapping[str, int]) -> Exception | None:
        """Leaves plain values in `_config` and `_commands`, as far as `values` go."""
        self._confirmed = set()
        try:
            self._present(Replay(values))
        except Exception as error:
            return error
        return None

    def _refute(self, laws: Iterable[str], reason: str, values: Mapping[str, int]) -> None:
        self._replay(values)
        found = Refutation(reason, values, self._config, tuple(self._commands))
        self.refutations |= dict.fromkeys(laws, found)
        self.open = self.open - self.refutations.keys()


@cache
def _notes(kind: type) -> dict[str, Any]:
    declared = attrs.fields(kind) if attrs.has(kind) else ()
    return {field.alias: UNREAD for field in declared if not field.eq}


def _without_notes(ledger: Any) -> Any:
    """What a ledger's `==` ignores is about its last step, so the next step may not read it."""
    return evolve(ledger, **notes) if (notes := _notes(ledger.__class__)) else ledger


def _one_to_one(names: Mapping[str, str]) -> Mapping[str, str]:
    """Two names that became one would make a state pass for another."""
    if len(set(names.values())) < len(names):
        raise ValueError(f"two names are renamed alike: {dict(names)}")
    return {**{new: f"the other {new}" for new in names.values()}, **names}


def _reason(error: Exception) -> str:
    if isinstance(error, Unfollowable):
        return f"the code cannot be followed: {error}"
    if isinstance(error, Undecided):
        return f"the answer is unknown ({error})"
    return f"the proof raised {error!r}"


def from_the_start(proof: Induction, length: int) -> Bounded:
    """The runs in which to look for a breach that the induction could not rule out."""
    return Bounded(
        name=proof.name,
        laws=proof.laws,
        assumptions=proof.assumptions,
        largest=proof.largest,
        config=proof.config,
        commands=proof.commands,
        length=length,
    )
