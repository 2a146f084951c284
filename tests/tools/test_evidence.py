"""The tables of what each law has passed are current. `make evidence` rewrites them.

The runs are not repeated here. The tests of `prove` show that each proof earns the word that it
claims, and those of `explore` that every scope is finished.
"""

from pathlib import Path

import pytest

from schedref.conformance import registry
from schedref.conformance.exploring.prove import BOUNDED, PROVED, strength

ROOT = Path(__file__).parents[2]


@pytest.fixture
def evidence(monkeypatch):
    monkeypatch.syspath_prepend(ROOT)
    from tools import evidence

    return evidence


@pytest.mark.parametrize("name", registry.component_names())
def test_a_spec_says_what_the_proofs_show_of_each_law(evidence, name):
    component, shown = registry.component(name), {PROVED, BOUNDED}
    proofs = {"model": component.proofs(), "engine": component.engine_proofs()}
    for subject, earned in evidence.recorded(name).items():
        laws = {law.name for law in component.laws}.union(*(one.laws for one in proofs[subject]))
        expected = {law: {strength(proofs[subject], law)} & shown for law in laws}
        found = {law: shown & {one.split()[0] for one in words} for law, words in earned.items()}
        assert found == expected, f"run `make evidence COMPONENTS={name}`"
        assert component.scope or not any(evidence.SEARCHED in each for each in earned.values())


def test_the_readme_sums_up_the_specs(evidence):
    assert evidence.summary() in (ROOT / "README.md").read_text()
