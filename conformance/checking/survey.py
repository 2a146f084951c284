"""Replays the catalogue's traces in one environment, to see which defects it has."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing

from schedref.conformance import registry
from schedref.conformance.catalogue import Defect, Symptom
from schedref.conformance.checking.attribution import can_run, shows
from schedref.conformance.errors import NotOffered
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.wire.server import FAILED_TO_LOAD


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
