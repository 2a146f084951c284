"""A component's generator as a Hypothesis state machine."""

import sys
from collections.abc import Callable
from typing import Any, ClassVar

from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from schedref.conformance import registry
from schedref.conformance.case import Choices
from schedref.conformance.running.open import open_given
from schedref.conformance.running.run import GeneratedRun
from schedref.conformance.running.shrink import shrink
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Level


def _for_a_machine(profile: settings) -> settings:
    """The profile's examples, database and seed. Our own shrinker takes the place of its one."""
    return settings(
        profile,
        phases=[phase for phase in profile.phases if phase in (Phase.reuse, Phase.generate)],
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


# For a run that is the same every time, whatever the profile.
SETTINGS = _for_a_machine(settings(database=None, derandomize=True))


class ConformanceMachine(RuleBasedStateMachine):
    """Subclass it with a `component` and a `target`, as for the pytest plugin's `LawTests`."""

    component: ClassVar[str]
    target: ClassVar[Any]
    strict: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.TestCase.settings = _for_a_machine(settings())

    def open_target(self) -> Target:
        return open_given(registry.component(self.component), type(self).target)

    def __init__(self) -> None:
        super().__init__()
        self._run: GeneratedRun | None = None
        self._reported = False

    @initialize(data=st.data())
    def begin(self, data: st.DataObject) -> None:
        owner = registry.component(self.component)
        laws = [law for law in owner.laws if self.strict or law.level is Level.MUST]
        self._choose = Choices(_drawing_from(data))
        target = self.open_target()
        try:
            self._run = GeneratedRun(owner, target, self._choose, laws)
        except BaseException:
            target.close()
            raise

    @rule(data=st.data())
    def step(self, data: st.DataObject) -> None:
        if self._run and self._run.alive:
            self._choose.integer = _drawing_from(data)
            self._run.advance()
            self._report(self._run)

    def teardown(self) -> None:
        if self._run is None:
            return
        try:
            # After an error, further steps would only raise another that hides it.
            if not self._reported and sys.exception() is None:
                self._run.calm_down()
                self._report(self._run)
        finally:
            self._run.target.close()

    def _report(self, run: GeneratedRun) -> None:
        for finding in run.findings.values():
            self._reported = True
            if smallest := shrink(run.component, run.target, run.trace(finding)):
                raise AssertionError(tell(smallest))
            run.alive = False


def _drawing_from(data: st.DataObject) -> Callable[[int, int], int]:
    return lambda low, high: data.draw(st.integers(low, high))
