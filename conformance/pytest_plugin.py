"""One pytest test for each law. Every pytest run loads this, so it imports the rest late."""

from collections.abc import Collection
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

import pytest

if TYPE_CHECKING:
    from schedref.conformance.formats.report import Result
    from schedref.conformance.running.open import TargetSpec


class LawTests:
    """A pytest class with one test per law. Subclass it under a name that starts with `Test`."""

    # It may be left out if the target has a `component` attribute.
    component: ClassVar[str]
    # An adapter, or its class or factory; a name as for `--target`; or a program's arguments.
    target: ClassVar[Any]
    seed: ClassVar[int] = 0
    cases: ClassVar[int] = 500
    strict: ClassVar[bool] = False
    # Laws and known defects that must still fail: names, or the path of a known-failing list.
    known_failing: ClassVar[Collection[str] | Path] = ()
    # The old version, so that only new breaches fail. As for `--baseline`, or else like `target`.
    baseline: ClassVar[Any] = None

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not hasattr(cls, "component") and hasattr(getattr(cls, "target", None), "component"):
            cls.component = cls.target.component

    def test_law(
        self, schedref_law: str, schedref_results: "dict[str, Result]", tmp_path: Path
    ) -> None:
        from schedref.conformance.formats.report import NEVER_EXERCISED, Status

        result = schedref_results[schedref_law]
        if result.is_stale:
            pytest.fail(f"{schedref_law}: {result.staleness}", pytrace=False)
        if result.fails_the_run(strict=self.strict):
            pytest.fail(_stories(type(self), result, tmp_path), pytrace=False)
        if result.status is Status.FAILED:
            pytest.xfail(result.excuse)
        if result.status is Status.INCONCLUSIVE and result.reason != NEVER_EXERCISED:
            pytest.fail(f"{schedref_law} was not judged: {result.reason}", pytrace=False)
        if result.status is not Status.PASSED:
            pytest.skip(f"{result.status}: {result.reason}")


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("schedref")
    group.addoption("--schedref-seed", type=int, metavar="N", help="the seed for all law tests")
    group.addoption("--schedref-baseline", metavar="OLD", help="as for schedref check --baseline")
    group.addoption("--schedref-cases", type=int, metavar="N", help="cases for each component")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if (
        metafunc.cls
        and issubclass(metafunc.cls, LawTests)
        and "schedref_law" in metafunc.fixturenames
    ):
        from schedref.conformance import registry

        if not (hasattr(metafunc.cls, "component") and hasattr(metafunc.cls, "target")):
            pytest.fail(
                f"{metafunc.cls.__name__} needs a `component` and a `target`", pytrace=False
            )
        laws = registry.component(metafunc.cls.component).laws
        metafunc.parametrize("schedref_law", [law.name for law in laws])


@pytest.fixture(scope="class")
def schedref_results(request: pytest.FixtureRequest) -> "dict[str, Result]":
    """The verdict on each law, for a subclass of LawTests."""
    from attrs import evolve

    from schedref.conformance import registry
    from schedref.conformance.checking.baseline import Baseline, Comparison
    from schedref.conformance.checking.one_component import check
    from schedref.conformance.checking.plan import Plan
    from schedref.conformance.errors import CannotJudge, InputError
    from schedref.conformance.formats import known_failing
    from schedref.conformance.formats.report import NOT_JUDGED, Report
    from schedref.conformance.running.open import as_spec, open_given

    tests: type[LawTests] = request.cls
    seed, cases = map(request.config.getoption, ("--schedref-seed", "--schedref-cases"))
    plan = Plan(
        seed=tests.seed if seed is None else seed, cases=tests.cases if cases is None else cases
    )
    component, known = registry.component(tests.component), tests.known_failing
    try:
        if isinstance(known, (Path, str)):
            names = known_failing.read(Path(known))
        else:
            names = frozenset(map(known_failing.entry_name, known))
        spec, old = as_spec(tests.target), _baseline(tests, request.config)
        if len(plan.indices) != plan.cases:
            raise InputError(f"cases must be 0 or more, not {plan.cases}")
        if old is not None and names:
            raise InputError("give either a baseline or known_failing, not both")
        with closing(open_given(component, tests.target)) as target:
            if old is None:
                section = check(component, target, evolve(plan, defects=names), spec=spec)
            else:
                with closing(open_given(component, old)) as baseline:
                    beside = Baseline(baseline, tests.strict)
                    section = Comparison(component, target, beside, plan, _spec(tests)).run()
        report = Report("check", [section])
    except (InputError, CannotJudge) as error:
        raise pytest.fail.Exception(str(error), pytrace=False) from None
    known_failing.mark(report, names)
    status, why = report.conclusion(strict=tests.strict)
    if status == NOT_JUDGED or report.losses:
        pytest.fail(why, pytrace=False)
    return {result.law.name: result for result in report.results}


def _baseline(tests: type[LawTests], config: pytest.Config) -> Any:
    from schedref.conformance.checking.baseline import baseline_spec

    old = config.getoption("--schedref-baseline")
    old = tests.baseline if old is None else old
    if not isinstance(old, (str, Path)):
        return old
    return baseline_spec(_spec(tests), str(old))


def _spec(tests: type[LawTests]) -> "TargetSpec":
    """Another interpreter imports a Python object from where it is defined."""
    from schedref.conformance.running.open import TargetSpec, as_spec

    maker = tests.target if hasattr(tests.target, "__qualname__") else type(tests.target)
    return as_spec(tests.target) or TargetSpec(f"{maker.__module__}:{maker.__qualname__}")


def _stories(tests: type[LawTests], result: "Result", out: Path) -> str:
    from schedref.conformance.running.open import TargetSpec, as_spec
    from schedref.conformance.views.junit import stories

    result.write_traces(out)
    spec = as_spec(tests.target) or TargetSpec(f"{tests.__module__}:{tests.__qualname__}.target")
    return stories(result, out, spec.replay_command)
