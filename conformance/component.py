"""Everything that schedref needs to know about one component."""

import pkgutil
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from attrs import Factory, frozen

from schedref.conformance.case import Case, Generator, ScheduleEnumerator
from schedref.conformance.target import Target
from schedref.invariants.law import Law, Ledger, Level
from schedref.invariants.scope import Scope
from schedref.model.machine import Machine

if TYPE_CHECKING:
    from schedref.invariants.proving.proof import AnyProof

AnyMachine = Machine[Any, Any, Any, Any]


@frozen
class Messages:
    """The declared types of a config, a command and a reply."""

    config: Any
    command: Any
    reply: Any


@frozen
class Fault:
    """A deliberately wrong machine, and the laws that search must catch it breaking."""

    name: str
    meaning: str
    machine: Callable[[], AnyMachine]
    breaks: tuple[str, ...]


@frozen
class Variant:
    """A machine that chooses otherwise than the model, yet must break no `must`."""

    name: str
    meaning: str
    machine: Callable[[], AnyMachine]


@frozen
class Narrator:
    """Puts a case into plain words, one line for each part."""

    config: Callable[[Any], str] = str
    command: Callable[[Any], str] = str
    reply: Callable[[Any], str] = str
    # For a story with a column for each caller: a command and its reply, if it has one, as pairs
    # of a caller and words. With "" for a caller, the words are about them all.
    cells: Callable[[Any, Any], Iterable[tuple[str, str]]] | None = None


@frozen
class Stage:
    """A fake world that runs in the referee, so that no target has to bring its own.

    Cases speak to the world. The engine and outside targets speak `messages` with it.
    """

    messages: Messages
    around: Callable[[Target], Target]
    # The part of a model, fault or variant that speaks `messages`.
    actor: Callable[[Any], AnyMachine]


@frozen(kw_only=True, slots=False, eq=False)
class Component:
    """A model, its laws and a generator of cases, with the optional parts that go with them."""

    name: str
    summary: str
    messages: Messages
    model: Callable[[], AnyMachine]
    ledger: type[Ledger]
    own_laws: tuple[Law, ...]
    generator: type[Generator[Any]]
    engine: Callable[[], Target] | None = None
    narrator: Narrator = Narrator()
    faults: tuple[Fault, ...] = ()
    variants: tuple[Variant, ...] = ()
    # What a target may be able to do, by name, with one sentence each. The model has them all.
    features: Mapping[str, str] = Factory(dict)
    # Those that a target has unless it declares `no-NAME`.
    assumed_features: frozenset[str] = frozenset()
    # The features without which a case cannot be put to a target.
    needs: Callable[[Case], frozenset[str]] = lambda case: frozenset()
    # The features without which replies cannot be compared with the model's.
    reference_needs: frozenset[str] = frozenset()
    # Target name to the `module:attribute` of an adapter that runs under `--python`.
    adapters: Mapping[str, str] = Factory(dict)
    scenarios: Path | None = None
    # Cases that time the target. They run once, and are never shrunk.
    measurements: tuple[Case, ...] = ()
    # More of them, for as long as no timed law is broken: on a slow target they would take long.
    further_measurements: tuple[Case, ...] = ()
    # Given a target's features, the cases that `check` tries exhaustively beside the walk.
    sweep: Callable[[frozenset[str]], ScheduleEnumerator] | None = None
    # Given a target's features, how many of those a default run tries however slow the machine.
    swept_min: Callable[[frozenset[str]], int] = lambda features: 0
    # How long `check` searches by default, if not as long as for the others.
    budget_seconds: float | None = None
    # The generated cases that a pass needs, however long they take.
    cases_min: int = 100
    # What had to go wrong in the steps of a shrunk trace. New defects are told apart by it.
    causes: Callable[[Sequence[Any]], frozenset[str]] = lambda steps: frozenset()
    # Shrinking moves beyond deleting commands and simplifying fields.
    simpler: Callable[[Case], Iterable[Case]] = lambda case: ()
    # For a slow adapter, by its name, a quick machine that may behave like it. It only proposes
    # smaller cases.
    stand_ins: Mapping[str, Callable[[], AnyMachine]] = Factory(dict)
    scope: Scope | None = None
    # The `module:attribute` of its proofs, so that only their users import Z3.
    proofs_at: str | None = None
    # The same for the proofs that its engine gives the model's replies.
    engine_proofs_at: str | None = None
    # The `module:attribute` of its `Picture`, so that only pages import what draws them.
    picture_at: str | None = None
    # The `module:attribute` of a function from a trace and a TargetSpec to a pytest file's text.
    exporter_at: str | None = None
    stage: Stage | None = None
    # Further generated parts of the written spec, by the name of their marker.
    spec_sections: Mapping[str, Callable[[], str]] = Factory(dict)

    def features_of(self, declared: Collection[str]) -> frozenset[str]:
        assumed = (name for name in self.assumed_features if f"no-{name}" not in declared)
        return frozenset(declared).intersection(self.features).union(assumed)

    @property
    def wire_messages(self) -> Messages:
        return self.stage.messages if self.stage else self.messages

    @cached_property
    def responds(self) -> Law:
        return Law(
            f"{self.name}.responds",
            Level.MUST,
            "Every command gets a reply: the implementation neither hangs nor crashes.",
            "Our own promise.",
            judge=lambda event: None,
        )

    @cached_property
    def matches_reference(self) -> Law:
        return Law(
            f"{self.name}.matches-reference",
            Level.SHOULD,
            "Every reply is one that the reference model allows.",
            "Our own promise.",
            judge=lambda event: None,
            needs=self.reference_needs,
        )

    @cached_property
    def timed_laws(self) -> frozenset[str]:
        """The names of the laws that only `measurements` put to the test."""
        needs = {feature for case in self.measurements for feature in self.needs(case)}
        return frozenset(law.name for law in self.own_laws if law.needs & needs)

    @cached_property
    def laws(self) -> tuple[Law, ...]:
        """The runner judges the last two itself, since they need more than the history."""
        return (*self.own_laws, self.responds, self.matches_reference)

    def proofs(self, *, is_deep: bool = False) -> tuple["AnyProof", ...]:
        return _proofs(self.proofs_at, is_deep)

    def engine_proofs(self, *, is_deep: bool = False) -> tuple["AnyProof", ...]:
        return _proofs(self.engine_proofs_at, is_deep)

    def law(self, name: str) -> Law | None:
        return next((law for law in self.laws if law.name == name), None)


def _proofs(place: str | None, is_deep: bool) -> tuple["AnyProof", ...]:
    proofs = pkgutil.resolve_name(place) if place else ()
    return tuple(proof for proof in proofs if is_deep or not proof.is_deep)
