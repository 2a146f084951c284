"""A component's actions as the rules of a Hypothesis state machine."""

import sys
import unittest
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from typing import Any, ClassVar
from unittest import mock

from hypothesis import HealthCheck, Phase, event, settings
from hypothesis import strategies as st
from hypothesis.control import current_build_context
from hypothesis.internal.conjecture import engine
from hypothesis.internal.conjecture.providers import AVAILABLE_PROVIDERS, HypothesisProvider
from hypothesis.stateful import RuleBasedStateMachine, initialize, rule

from schedref.conformance import registry
from schedref.conformance.case import ActionGenerator, Choices
from schedref.conformance.errors import InputError
from schedref.conformance.formats.trace import read_trace, scenario_paths
from schedref.conformance.running.open import open_given
from schedref.conformance.running.run import GeneratedRun, run_case
from schedref.conformance.running.shrink import shrink
from schedref.conformance.target import Target
from schedref.conformance.views.story import tell
from schedref.invariants.law import Law, Level


class _Provider(HypothesisProvider):
    """Hypothesis's own source of choices, as another backend.

    As the default backend, it copies the example before, but for one choice, six times in seven.
    That leaves too few different configs and workloads.
    """

    def _maybe_draw_constant(self, *arguments: Any, **options: Any) -> None:
        """Constants come from whichever modules are loaded, so a seed would not fix a run."""


BACKEND = "schedref"
AVAILABLE_PROVIDERS[BACKEND] = _Provider


def _for_a_machine(profile: settings) -> settings:
    """The profile's examples, database and seed. A story needs no explanation of the draws."""
    return settings(
        profile,
        phases=[phase for phase in profile.phases if phase is not Phase.explain],
        backend=BACKEND if profile.backend == "hypothesis" else profile.backend,
        deadline=None,
        report_multiple_bugs=False,
        suppress_health_check=list(HealthCheck),
    )


# Hypothesis shrinks the draws so many times. Our shrinker, which works on the commands and is much
# quicker, takes over from there.
SHRINKS_MAX = 10


class ConformanceMachine(RuleBasedStateMachine):
    """A Hypothesis state machine that checks the laws. Subclass it with `component` and `target`.

    It gets a rule for each of the component's actions. The rule `any_command` takes the
    component's own mix, and is the only one if its generator has no actions.
    """

    component: ClassVar[str]
    target: ClassVar[Any]
    strict: ClassVar[bool] = False
    # While its `TestCase` runs, all examples use one target, which may be slow to start.
    _shared: ClassVar[Target | None] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.TestCase.settings = _for_a_machine(settings())
        try:
            generator = registry.component(getattr(cls, "component", "")).generator
        except InputError:
            # It is reported when the test runs, so that other tests are still collected.
            return
        # Hypothesis counts `begin` as a step.
        steps = generator.steps_max + 1
        cls.TestCase.settings = settings(cls.TestCase.settings, stateful_step_count=steps)
        test_case: Any = cls.TestCase
        test_case.setUp = lambda test: cls()._set_up(test)
        for name in generator.actions.kinds if issubclass(generator, ActionGenerator) else ():
            setattr(cls, name, _rule_for(name))

    def open_target(self) -> Target:
        return open_given(registry.component(self.component), type(self).target)

    @classmethod
    @contextmanager
    def _for_all_examples(cls) -> Iterator[Target]:
        with (
            closing(cls().open_target()) as target,
            mock.patch.object(cls, "_shared", target),
            mock.patch.object(engine, "MAX_SHRINKS", SHRINKS_MAX),
        ):
            yield target

    def __init__(self) -> None:
        super().__init__()
        self._run: GeneratedRun | None = None
        self._opened = ExitStack()

    def _laws(self) -> list[Law]:
        laws = registry.component(self.component).laws
        return [law for law in laws if self.strict or law.level is Level.MUST]

    def _set_up(self, test: unittest.TestCase) -> None:
        """The stored scenarios and the cases that time the target come first, like `@example`s."""
        target = test.enterContext(self._for_all_examples())
        owner, laws = registry.component(self.component), self._laws()
        stored = [read_trace(path).case for path in scenario_paths(owner)]
        for case in (*stored, *owner.measurements):
            if owner.needs(case) <= target.features:
                run = run_case(owner, target, case, laws)
                for finding in run.findings.values():
                    raise AssertionError(tell(run.trace(finding)))

    @initialize(data=st.data())
    def begin(self, data: st.DataObject) -> None:
        owner = registry.component(self.component)

        def integer(low: int, high: int) -> int:
            # Straight from the example, or the report would list every draw.
            return data.conjecture_data.draw(_integers(low, high))

        target = self._shared or self._opened.enter_context(closing(self.open_target()))
        self._run = GeneratedRun(owner, target, Choices(integer), self._laws())
        self._length = self._run.generator.length()

    @rule()
    def any_command(self) -> None:
        self._take(None)

    def _take(self, action: str | None) -> None:
        """First come the steps that the case's workloads have in store, and then this action."""
        run = self._run
        if run is None:
            return
        generator: Any = run.generator
        generator.chosen = action
        while run.alive and len(run.steps) < self._length:
            run.advance()
            event(f"{type(run.steps[-1].command).__name__} command")
            self._report(run)
            if generator.chosen is None:
                return

    def teardown(self) -> None:
        with self._opened:
            # After an error, further steps would only raise another that hides it.
            if self._run and sys.exception() is None:
                self._run.calm_down()
                self._report(self._run)

    def _report(self, run: GeneratedRun) -> None:
        for finding in run.findings.values():
            trace, is_final = run.trace(finding), current_build_context().is_final
            # What looks like a hang may be slowness, and then it does not come again.
            shrunk = shrink(run.component, run.target, trace) if is_final or run.has_hung else trace
            if shrunk or is_final:
                raise AssertionError(tell(shrunk or trace))
            run.alive = False


def _rule_for(action: str) -> Any:
    def take(self: ConformanceMachine) -> None:
        self._take(action)

    take.__name__ = action
    return rule()(take)


_integers = cache(st.integers)
