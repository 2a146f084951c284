"""Carries out inductions and bounded proofs, on a machine's own `step` and the laws' own judges."""

import time
from collections import Counter, deque
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from typing import Any

from attrs import frozen

from schedref.invariants.law import HELD, Breach, Event, Law
from schedref.invariants.proving._branching import CheckEnded
from schedref.invariants.proving._formulas import Undecided
from schedref.invariants.proving._invariant import Invariant
from schedref.invariants.proving.proof import Bounded, Induction
from schedref.invariants.proving.symbolic import Impossible, Path, _Replay, paths
from schedref.model.machine import Machine

NOT_AT_THE_START = "the invariant does not hold at the start"
NOT_KEPT = "a step does not keep the invariant"
BREACHED = "a step breaks the law"
CONTRADICTORY = "the assumptions contradict each other"
RAISES = "a step raises"
# One undecided path is enough to lose a proof. It goes on a little, as another may refute it.
UNDECIDED_PATHS_MAX = 5


@frozen
class Subject:
    """What a proof is about: a machine, and how to open the ledger that watches it."""

    machine: Machine[Any, Any, Any, Any]
    open_ledger: Callable[[Any], Any]
    features: frozenset[str] = frozenset()


@frozen
class Refutation:
    """Values for which a proof fails. Only if `is_reached` do the commands follow the start."""

    reason: str
    values: Mapping[str, int]
    config: Any
    commands: tuple[Any, ...]
    is_reached: bool


@frozen(kw_only=True)
class AbstractReachability(Induction):
    """An induction whose invariant is too long to write, and so is found step by step.

    `abstraction` gives a state without its amounts, and `states` gives any amounts to the one that
    stands in for its config. The invariant is that the abstraction is among those found, which are
    that of the start and all that a step makes of one of them.
    """

    abstraction: Callable[[Any, Any], Hashable]


class _Lost(Exception):
    """The proof fails for all of its laws."""


class Prover:
    """One proof in progress. Iterating works through its paths, so that several can take turns."""

    def __init__(
        self, proof: Induction | Bounded, subject: Subject, laws: Iterable[Law], budget_s: float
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
        self._invariant = Invariant()
        self._undecided_paths: list[str] = []
        # The abstractions that were found, those yet to be tried, and the present one.
        self._abstractions: set[Hashable] = set()
        self._untried: deque[Hashable] = deque()
        self._abstraction: Hashable = None
        # What the current path has drawn.
        self._config: Any = None
        self._commands: list[Any] = []
        # The laws that the last replay broke.
        self._confirmed: set[str] = set()

    def inconclusive_reason(self, law: str) -> str:
        """Why a law that was not refuted is not shown either."""
        return self.undecided or ("" if self.tested[law] else "no path puts the law to the test")

    def __iter__(self) -> Iterator[None]:
        began = time.process_time()
        try:
            for _ in self._induction() if isinstance(self.proof, Induction) else self._bounded():
                self.paths += 1
                self._budget_s -= time.process_time() - began
                if self._budget_s < 0:
                    self.undecided = "out of budget"
                    return
                yield
                began = time.process_time()
                if not self.open:
                    return
            self.undecided = next(iter(self._undecided_paths), "" if self.paths else CONTRADICTORY)
        except _Lost:
            self.is_lost = True
        except Exception as error:
            self.undecided = _reason(error)

    def _bounded(self) -> Iterator[Path]:
        return paths(self._watched(self._run))

    def _induction(self) -> Iterator[Path]:
        if isinstance(self.proof, AbstractReachability):
            yield from paths(self._watched(self._base))
            while self._untried:
                self._abstraction = self._untried.popleft()
                yield from paths(self._watched(self._inductive_step))
            return
        starts = []
        for path in paths(self._admit):
            starts.append(path.facts)
            yield path
        yield from paths(self._watched(self._base))
        if starts:
            yield from paths(self._watched(self._inductive_step), starts)

    def _any_state(self, path: Path) -> tuple[Any, Any]:
        assert isinstance(self.proof, Induction)
        self._config, self._commands = self.proof.config(path), []
        path.features = self._subject.features
        is_abstract = isinstance(self.proof, AbstractReachability)
        return self.proof.states(path, self._abstraction if is_abstract else self._config)

    def _start(self, path: Path) -> tuple[Any, Any]:
        self._config, self._commands = self.proof.config(path), []
        with path.eager_branching():
            state = self._subject.machine.start(self._config)
            return state, self._subject.open_ledger(self._config)

    def _admit(self, path: Path) -> None:
        assert isinstance(self.proof, Induction)
        pair = self._any_state(path)
        self._invariant.admit(path, pair, self.proof.rename(*pair))

    def _base(self, path: Path) -> None:
        self._keeps(path, self._start(path), self._base, NOT_AT_THE_START)

    def _inductive_step(self, path: Path) -> None:
        state, ledger = self._any_state(path)
        with path._within("command."):
            command = self.proof.commands(path, state, ledger)
        state, event = self._step(path, state, ledger, command)
        # The laws come first, since a breach says more than a lost invariant.
        for law in path.independent_checks("check", [*self.laws, None]):
            if law:
                self._judge(path, law, event, self._inductive_step)
            else:
                self._keeps(path, (state, event.after), self._inductive_step, NOT_KEPT)

    def _run(self, path: Path) -> None:
        assert isinstance(self.proof, Bounded)
        state, ledger = self._start(path)
        opening = self.proof.opening(path, self._config)
        for place, command in enumerate(
            [*opening, *[None] * self.proof.length, *self.proof.closing]
        ):
            if command is None:
                with path._within(f"{place + 1}."):
                    command = self.proof.commands(path, state, ledger)
            state, event = self._step(path, state, ledger, command)
            for law in path.independent_checks(f"check {place}", self.laws):
                self._judge(path, law, event, self._run)
            ledger = event.after

    def _step(self, path: Path, state: Any, ledger: Any, command: Any) -> tuple[Any, Any]:
        self._commands.append(command)
        with path.eager_branching():
            state, reply = self._subject.machine.step(state, command)
            return state, Event(ledger, command, reply, ledger.record(command, reply))

    def _judge(self, path: Path, law: Law, event: Any, run: Callable[[Path], None]) -> None:
        if law.name not in self.open:
            return
        with path.eager_branching():
            verdict = law.judge(event)
        if isinstance(path, _Replay):
            if isinstance(verdict, Breach):
                self._confirmed.add(law.name)
        elif isinstance(verdict, Breach):
            values = path.refute(False) or {}
            self._replay(values, run)
            if law.name not in self._confirmed:
                raise Undecided(f"plain integers do not repeat the breach: {verdict.actual}")
            self._refute([law.name], BREACHED, values, run)
        elif verdict is HELD:
            self.tested[law.name] += 1

    def _keeps(self, path: Path, pair: Any, run: Callable[[Path], None], reason: str) -> None:
        assert isinstance(self.proof, Induction)
        if isinstance(path, _Replay):
            return
        if isinstance(self.proof, AbstractReachability):
            if (abstraction := self.proof.abstraction(*pair)) not in self._abstractions:
                self._abstractions.add(abstraction)
                self._untried.append(abstraction)
            return
        values = path.refute(self._invariant.holds(path, pair, self.proof.rename(*pair)))
        if values is not None:
            self._refute(self.open, reason, values, run)
            raise _Lost

    def _watched(self, run: Callable[[Path], None]) -> Callable[[Path], None]:
        """An error counts against the machine only if plain integers raise it too."""

        def watched(path: Path) -> None:
            try:
                run(path)
            except (Impossible, CheckEnded, _Lost):
                raise
            except Undecided as error:
                self._undecided_paths.append(_reason(error))
                if len(self._undecided_paths) > UNDECIDED_PATHS_MAX:
                    raise
            except Exception as error:
                values = path.refute(False) or {}
                if not self._commands or not isinstance(self._replay(values, run), type(error)):
                    raise
                self._refute(self.open, f"{RAISES} {error!r}", values, run)
                raise _Lost from error

        return watched

    def _replay(self, values: Mapping[str, int], run: Callable[[Path], None]) -> Exception | None:
        """Leaves plain values in `_config` and `_commands`, as far as `values` go."""
        self._confirmed = set()
        try:
            run(_Replay(values))
        except Exception as error:
            return error
        return None

    def _refute(
        self, laws: Iterable[str], reason: str, values: Mapping[str, int], run: Callable[..., None]
    ) -> None:
        self._replay(values, run)
        is_reached = run != self._inductive_step
        found = Refutation(reason, values, self._config, tuple(self._commands), is_reached)
        self.refutations |= dict.fromkeys(laws, found)
        self.open = self.open - self.refutations.keys()


def _reason(error: Exception) -> str:
    if isinstance(error, Undecided):
        return f"the answer is unknown ({error})"
    return f"the proof raised {error!r}"


def from_the_start(proof: Induction, length: int) -> Bounded:
    """The runs in which to look for a breach that the induction could not rule out."""
    return Bounded(
        name=proof.name,
        laws=proof.laws,
        shape=proof.shape,
        config=proof.config,
        commands=proof.commands,
        length=length,
    )
