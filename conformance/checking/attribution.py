"""Tells which known defect, if any, caused a breach. It goes by evidence, never by version.

An entry of the catalogue explains a breach only if one of its own traces breaks this target, and
the breach bears its signs. If its fix fits the target's code, the breach must also vanish once
the known fixes are applied.
"""

import math
import re
import sys
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, suppress
from functools import cache, cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from attrs import evolve

from schedref.conformance import catalogue, edits, registry
from schedref.conformance.case import Case
from schedref.conformance.catalogue import Defect, Symptom
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, NotOffered
from schedref.conformance.formats.trace import Trace, dumps, read_trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.run import Run, run_case
from schedref.conformance.running.shrink_values import traits_of
from schedref.conformance.target import Target
from schedref.conformance.wire.server import FAILED_TO_LOAD
from schedref.model.machine import NO_OPINION
from schedref.model.values import EMPTY


def entries_for(component: Component, spec: TargetSpec) -> list[Defect]:
    """A drop-in runs inside the real system, whose defects it may leave in place."""
    return [
        defect
        for defect in catalogue.defects()
        if defect.target == spec.name.removesuffix("-drop-in") and _symptoms(defect, component)
    ]


def can_run(component: Component, target: Target, symptom: Symptom) -> bool:
    law = component.law(symptom.law)
    return law is not None and component.needs(_trace(symptom).case) | law.needs <= target.features


def shows(
    component: Component, target: Target, symptom: Symptom, runs: Mapping[Case, Run] = EMPTY
) -> bool | None:
    """Whether the symptom's trace breaks the target. None if it cannot run the whole trace.

    One of the target's earlier `runs` answers, if it put the symptom's law to the test.
    """
    trace, law = _trace(symptom), component.law(symptom.law)
    if law is None or not can_run(component, target, symptom):
        return None
    run = runs.get(trace.case)
    if not (run and run.alive and run.exercised[law.name]):
        # Evidence that is cut short would read as no evidence.
        with target.timeouts.meanwhile(deadline=math.inf):
            run = run_case(component, target, trace.case, [law])
    is_shown = (law.name, trace.finding.kind) in run.findings
    return is_shown if is_shown or run.alive else None


def survey(defects: Iterable[Defect], python: str) -> dict[Symptom, bool | None]:
    """Whether each trace breaks its law, or None if the target failed before that was known.

    Left out are those that need what is not installed.
    """
    wanted: dict[tuple[str, str], list[Symptom]] = defaultdict(list)
    for defect in defects:
        for symptom in defect.symptoms:
            wanted[symptom.component, defect.target].append(symptom)
    found: dict[Symptom, bool | None] = {}
    for (name, target_name), symptoms in wanted.items():
        component, spec = registry.component(name), TargetSpec(target_name, python)
        try:
            with closing(open_target(component, spec)) as target:
                runnable = (one for one in symptoms if can_run(component, target, one))
                found |= {one: shows(component, target, one) for one in runnable}
        except NotOffered as refusal:
            if FAILED_TO_LOAD in str(refusal):
                found |= dict.fromkeys(symptoms)
    return found


class Attribution:
    """The evidence about one component of one target. The caller closes it."""

    def __init__(self, component: Component, spec: TargetSpec, target: Target) -> None:
        self._component = component
        self._spec = spec
        self._target = target
        self.entries = entries_for(component, spec)
        # The scenarios that the target has run.
        self.runs: dict[Case, Run] = {}
        self._presence: dict[str, bool] = {}
        self._stack = ExitStack()

    def close(self) -> None:
        self._stack.close()

    def has(self, defect: Defect) -> bool:
        """Whether one of the entry's own traces breaks the target."""
        if defect.id not in self._presence:
            self._presence[defect.id] = any(self._evidence(defect))
        return self._presence[defect.id]

    def _evidence(self, defect: Defect) -> Iterator[bool | None]:
        for symptom in _symptoms(defect, self._component):
            yield shows(self._component, self._target, symptom, self.runs)

    @property
    def fixed(self) -> Target | None:
        """The target with the fix of each defect that it has, if any fits."""
        return self._fixing[0]

    def is_fixed(self, defect: Defect) -> bool:
        """Whether `fixed` has this entry's fix."""
        return bool(defect.fix) and defect.id in self._fixing[1]

    def gone(self, names: Collection[str]) -> list[str]:
        """Those of these entries that the target lacks. A trace that it cannot run is no sign."""
        return [
            defect.id
            for defect in self.entries
            if defect.id in names
            and defect.component == self._component.name
            and not self.has(defect)
            and False in self._evidence(defect)
        ]

    def labelled(self, trace: Trace) -> Trace:
        cause = None
        # Without evidence, a breach is new.
        with suppress(CannotJudge):
            cause = self.cause(trace)
        return evolve(trace, defect=cause.id if cause else "")

    def cause(self, trace: Trace) -> Defect | None:
        """None means that the breach is new."""
        law = trace.finding.law
        suspects = self.entries
        if law in (self._component.responds.name, self._component.matches_reference.name):
            suspects = [one for one in suspects if one.may_break(law)]
        text = dumps(evolve(trace, title="", note="", defect="")) if suspects else ""
        suspects = [one for one in suspects if self._bears_signs(trace, text, one)]
        suspects.sort(key=lambda one: self._likeness(trace, one), reverse=True)
        is_cured = cache(lambda: self._is_cured(trace))
        for defect in suspects:
            if self.is_fixed(defect):
                if is_cured():
                    return defect
            elif defect.may_break(law) and self._is_shown(defect, trace):
                return defect
        return None

    def _own_traces(self, defect: Defect) -> list[Trace]:
        return [_trace(symptom) for symptom in _symptoms(defect, self._component)]

    def _is_shown(self, defect: Defect, trace: Trace) -> bool:
        # A timed trace takes seconds to run again, and is its own evidence.
        if (trace.case, _key(trace)) in ((one.case, _key(one)) for one in self._own_traces(defect)):
            self._presence[defect.id] = True
        return self.has(defect) and (not defect.is_imitated or self._is_imitated(trace))

    def _is_imitated(self, trace: Trace) -> bool:
        if self._target.surrogate is None:
            return False
        machine = self._target.surrogate()
        state = machine.start(trace.config)
        for step in trace.steps:
            state, expected = machine.follow(state, step.command, step.reply)
            if expected is NO_OPINION or not machine.agrees(expected, step.reply):
                return False
        return True

    def _bears_signs(self, trace: Trace, text: str, defect: Defect) -> bool:
        if defect.signs:
            return all(re.search(sign, text) for sign in defect.signs)
        own = self._own_traces(defect)
        return any(_key(one) == _key(trace) and traits_of(one) <= traits_of(trace) for one in own)

    def _likeness(self, trace: Trace, defect: Defect) -> tuple[bool, bool, float]:
        """Where several entries fit, the one whose own trace is the most alike is named."""
        present = traits_of(trace)
        return max(
            (
                _key(own) == _key(trace),
                defect.may_break(trace.finding.law),
                len(traits_of(own) & present) / len(traits_of(own) | present),
            )
            for own in self._own_traces(defect)
        )

    def _is_cured(self, trace: Trace) -> bool:
        assert self.fixed
        name, kind = _key(trace)
        laws = [law for law in self._component.laws if law.name == name]
        run = run_case(self._component, self.fixed, trace.case, laws)
        return run.alive and (name, kind) not in run.findings

    @cached_property
    def _fixing(self) -> tuple[Target | None, set[str]]:
        fixes = {one.id: one.edits for one in self.entries if one.fix and self.has(one)}
        if not fixes:
            return None, set()
        folder = Path(self._stack.enter_context(TemporaryDirectory(prefix="schedref-")))
        python = edits.edited_python(
            self._spec.python or sys.executable, (), folder, [*fixes.values()]
        )
        try:
            target = open_target(self._component, evolve(self._spec, python=str(python)))
        except CannotJudge:
            # Where the edited interpreter does not start, signs alone decide.
            return None, set()
        self._stack.enter_context(closing(target))
        fitted = {name for number, name in enumerate(fixes) if edits.has_fitted(folder, number)}
        return target if fitted else None, fitted


def _symptoms(defect: Defect, component: Component) -> list[Symptom]:
    return [symptom for symptom in defect.symptoms if symptom.component == component.name]


@cache
def _trace(symptom: Symptom) -> Trace:
    return read_trace(symptom.path)


def _key(trace: Trace) -> tuple[str, str]:
    return trace.finding.law, trace.finding.kind
