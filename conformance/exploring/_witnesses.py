"""Turns refuted proofs into traces. Each is a run from the start, confirmed on plain integers.

An induction may fail in a state that no run reaches, or many steps before any law is broken. So
beyond the refuting values themselves, it tries seeded cases, and short runs with unknown amounts.
"""

import math
from collections.abc import Iterable
from contextlib import closing
from typing import Any

from schedref.conformance import registry
from schedref.conformance.case import Case
from schedref.conformance.component import Component
from schedref.conformance.exploring.exhaustive import explore
from schedref.conformance.formats import codec
from schedref.conformance.formats.trace import Trace, read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import Run, run_case, walk
from schedref.conformance.running.shrink import shrink
from schedref.conformance.target import Target
from schedref.invariants.law import Law
from schedref.invariants.proving.induction import RAISES, Prover, from_the_start
from schedref.invariants.proving.proof import Induction, Subject

CASES = 100
# For a law that a fault is listed as breaking, which some case is known to show.
CASES_FOR_A_FAULT = 3000
# Of the runs that break a law, so many are compared for the one that needs the fewest features.
RUNS_COMPARED = 5
COMMANDS_MAX = 6
PATHS_MAX = 2000
SEARCH_BUDGET_SECONDS = 20.0
# More than any default scope has. A wrong machine may have no end of states.
STATES_MAX = 10_000


class Witnesses:
    def __init__(self, component: Component, target: str, subject: Subject) -> None:
        self.traces: dict[str, list[Trace]] = {}
        self.responds = component.responds
        self._component = component
        self._name = target
        self._fault = target.partition("fault:")[2] or None
        self._subject = subject
        self._wanted: set[str] = set()
        self._target: Target

    def follow(self, provers: list[Prover]) -> None:
        provers = [prover for prover in provers if prover.refutations]
        if not provers:
            return
        with closing(open_target(self._component, TargetSpec(self._name))) as self._target:
            for prover in provers:
                self._try_refutations(prover)
            self._walk(range(CASES), self._missing())
            for prover in provers:
                self._search(prover)
            if fault := registry.faults(self._component).get(self._fault or ""):
                listed = [law for law in self._missing() if law.name in fault.breaks]
                self._walk(range(CASES, CASES_FOR_A_FAULT), listed)

    def look_outside(self, laws: list[Law]) -> None:
        """Shapes are small, so a law that holds in all of them is searched and tested too."""
        laws = [*laws, self.responds]
        self._wanted.update(law.name for law in laws)
        with closing(open_target(self._component, TargetSpec(self._name))) as self._target:
            self._walk(range(CASES), laws)
            for path in scenario_paths(self._component):
                case = read_trace(path).case
                self._try(case.config, case.commands, [law.name for law in self._missing()])
        # Search has no guard against a step that never ends.
        if self._component.scope and self.responds.name not in self.traces:
            found = explore(self._component, self._fault, math.inf, states_max=STATES_MAX)
            for result in found.results:
                if result.traces and result.law in self._missing():
                    self.traces[result.law.name] = [result.traces[0]]

    def _missing(self) -> list[Law]:
        return [law for law in self._component.laws if law.name in self._wanted - {*self.traces}]

    def _try_refutations(self, prover: Prover) -> None:
        for law, refutation in prover.refutations.items():
            names = [law]
            if refutation.reason.startswith(RAISES):
                names.append(self.responds.name)
            self._wanted.update(names)
            if isinstance(prover.proof, Induction) and prover.proof.witness:
                self._try(*prover.proof.witness(refutation.values), names)
            missing = [name for name in names if name not in self.traces]
            self._try(refutation.config, refutation.commands, missing)

    def _search(self, refuted: Prover) -> None:
        if not isinstance(refuted.proof, Induction):
            return
        paths = 0
        for length in range(1, COMMANDS_MAX + 1):
            short = from_the_start(refuted.proof, length)
            prover = Prover(short, self._subject, self._missing(), SEARCH_BUDGET_SECONDS)
            with self._subject.surroundings.taking_unknowns():
                for _ in prover:
                    if paths + prover.paths >= PATHS_MAX:
                        break
            paths += prover.paths
            self._try_refutations(prover)

    def _try(self, config: Any, commands: Iterable[Any], names: list[str]) -> None:
        case = Case(config, tuple(commands))
        laws = [law for law in self._component.laws if law.name in names]
        if laws and self._can_be_stored(case):
            run = run_case(self._component, self._target, case, laws)
            for law in {finding.law for finding in run.findings.values()}.intersection(names):
                self._keep(run, law)

    def _can_be_stored(self, case: Case) -> bool:
        """A proof's integers have no end, but those of a message do."""
        messages = self._component.messages
        typed = [(case.config, messages.config), *((c, messages.command) for c in case.commands)]
        try:
            for value, declared in typed:
                codec.decode(codec.encode(value, declared), declared)
        except codec.DecodeError:
            return False
        return True

    def _walk(self, indices: range, laws: list[Law]) -> None:
        runs: dict[str, list[Run]] = {law.name: [] for law in laws}
        enough = 1 if indices.start else RUNS_COMPARED
        for index in indices:
            if not (laws := [law for law in laws if len(runs[law.name]) < enough]):
                break
            run = walk(self._component, self._target, 0, index, laws)
            for name in {finding.law for finding in run.findings.values()} & runs.keys():
                runs[name].append(run)
        for name, found in runs.items():
            if found:
                self._keep(min(found, key=lambda run: len(self._component.needs(run.case))), name)

    def _keep(self, run: Run, law: str) -> None:
        finding = next(each for each in run.findings.values() if each.law == law)
        trace = run.trace(finding)
        # It is meant for real systems too, which have fewer features than a model.
        features = self._component.needs(trace.case)
        small = shrink(self._component, self._target, trace, features=features)
        if small and small not in self.traces.setdefault(law, []):
            self.traces[law].append(small)
