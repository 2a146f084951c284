"""Replays the catalogue's traces in one environment, to see which defects it has."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import closing, suppress

from schedref.conformance import registry
from schedref.conformance.catalogue import Defect, Symptom
from schedref.conformance.checking.attribution import shows
from schedref.conformance.errors import NotOffered
from schedref.conformance.running.open import TargetSpec, open_target


def survey(defects: Iterable[Defect], python: str) -> dict[Symptom, bool]:
    """Whether each trace breaks its law. Left out are those that need what is not installed."""
    wanted: dict[tuple[str, str], list[Symptom]] = defaultdict(list)
    for defect in defects:
        for symptom in defect.symptoms:
            wanted[symptom.component, defect.target].append(symptom)
    found = {}
    for (name, target_name), symptoms in wanted.items():
        component, spec = registry.component(name), TargetSpec(target_name, python)
        with suppress(NotOffered), closing(open_target(component, spec)) as target:
            for symptom in symptoms:
                if (is_shown := shows(component, target, symptom)) is not None:
                    found[symptom] = is_shown
    return found
