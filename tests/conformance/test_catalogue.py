"""The catalogue's entries are whole, and agree with the traces that they name."""

import pytest

from schedref.conformance import catalogue
from schedref.conformance.errors import InputError
from schedref.conformance.formats.trace import read_trace

DEFECTS = catalogue.defects()


def test_ids_are_unique_and_no_trace_serves_two_entries():
    traces = [symptom.trace for defect in DEFECTS for symptom in defect.symptoms]
    assert len(set(traces)) == len(traces)
    assert len({defect.id for defect in DEFECTS}) == len(DEFECTS)


@pytest.mark.parametrize("defect", DEFECTS, ids=lambda defect: defect.id)
def test_an_entry_agrees_with_its_traces(defect):
    assert defect.symptoms[0].component == defect.component
    for symptom in defect.symptoms:
        assert read_trace(symptom.path).verdict.law == symptom.law
    assert not (defect.mended_in and defect.affects(defect.mended_in))


@pytest.mark.parametrize(
    ("release", "shows"),
    [("2.53.0", False), ("2.54", True), ("v2.59.3", True), ("2.60.1", False), ("2.6.1", False)],
)
def test_releases_are_compared_as_numbers(release, shows):
    assert catalogue.Symptom("", "", "2.54-2.59, 2.61").shows_on(release) is shows


def test_an_entry_spans_the_releases_of_all_its_symptoms():
    defect = catalogue.defect("probe/shared-id-freezes")
    assert defect.releases == "2.54-2.61"
    assert defect.affects("2.60.1")


def test_what_production_cannot_reach_comes_last():
    assert (DEFECTS[0].kind, DEFECTS[0].severity) == ("bug", "outage")
    assert not DEFECTS[-1].reachable


def test_an_unknown_id_gets_the_choices():
    with pytest.raises(InputError, match="there are: delay/slow-loop"):
        catalogue.defect("delay/slow")


def test_every_scenario_of_a_real_system_is_in_the_catalogue():
    kinds = {symptom.path: defect.kind for defect in DEFECTS for symptom in defect.symptoms}
    for path in catalogue.SPECS.glob("*/*/*.json"):
        if classification := read_trace(path).classification:
            assert kinds.get(path) == classification, path
