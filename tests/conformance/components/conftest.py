from contextlib import closing

import pytest

from schedref.conformance import registry
from schedref.conformance.checking.one_component import check
from schedref.conformance.checking.plan import Plan
from schedref.conformance.formats.report import Status
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level


def broken(section):
    return {result.law: result.traces for result in section.results if result.traces}


@pytest.fixture
def search_upstream():
    """Searches a real system without the scenario files, and holds the result against them.

    Search must break every law that a scenario breaks, and each `must` that it breaks needs a
    scenario. Returns the system's name, and the traces of each broken law, shortest first.
    """

    def search(name, target_name, python, *, cases, seed=0, out_of_reach=()):
        component = registry.component(name)
        with closing(open_target(component, TargetSpec(target_name, python))) as target:
            shown = broken(check(component, target, Plan(cases=0)))
            section = check(component, target, Plan(cases=cases, seed=seed, scenarios=False))
        found = broken(section)
        assert [law.name for law in shown if law not in found] == [], "missed by search"
        unexplained = [law for law in found if law.level is Level.MUST and law not in shown]
        assert [tell(found[law][0]) for law in unexplained] == [], "shown by no scenario"
        undecided = [one for one in section.results if one.status is Status.INCONCLUSIVE]
        reasons = {one.law.name: one.reason for one in undecided}
        assert reasons == dict.fromkeys(out_of_reach, "never exercised")
        return target.name, {law.name: traces for law, traces in found.items()}

    return search
