import pytest

from schedref.conformance import registry
from schedref.conformance.exploring.exhaustive import explore


def test_the_scope_is_exhausted():
    facts = explore(registry.component("delay")).facts
    assert (facts["finished"], facts["states"]) == (True, 360)


@pytest.mark.ray
def test_ray_keeps_the_laws_once_it_reads_the_clock(search_upstream, ray_python):
    release, broken = search_upstream("delay", "ray", ray_python, cases=300)
    if release.startswith("Ray 2.54."):
        assert len(broken["delay.granted-on-time"][0].steps) == 2
    else:
        assert broken == {}
