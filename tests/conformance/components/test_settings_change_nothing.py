"""Settings that only turn on more of Ray's code must leave every reply as it was."""

from contextlib import closing
from typing import get_args

import pytest
from attrs import evolve

from schedref.conformance import registry
from schedref.conformance.formats.trace import read_trace, scenario_paths
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.model.reconciler.messages import Option

OPTIONS = frozenset(get_args(Option))


def replies(target, config, commands):
    target.reset(config)
    return [target.step(command) for command in commands]


@pytest.mark.ray
@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("coordinator", {"debug_logs": True}),
        ("reconciler", {"options": OPTIONS}),
        ("reconciler", {"options": frozenset({"suspend when unused"})}),
    ],
)
def test_on_the_scenarios(ray_python, name, settings):
    component = registry.component(name)
    cases = [read_trace(path).case for path in scenario_paths(component)]
    with closing(open_target(component, TargetSpec("ray", ray_python))) as target:
        # A timed round reports its CPU time, which is never the same twice.
        cases = [case for case in cases if component.needs(case) <= target.features - {"timing"}]
        assert len(cases) > 10
        for case in cases:
            expected = replies(target, case.config, case.commands)
            assert replies(target, evolve(case.config, **settings), case.commands) == expected
