"""Checks every component that a target offers, and reports what was done however it ends."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from itertools import chain, islice

from schedref.conformance import registry
from schedref.conformance.checking import reach
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.batches import Worker, spread
from schedref.conformance.checking.one_component import Check, OnProgress
from schedref.conformance.checking.plan import Plan, matches, walks
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, InputError, NotOffered
from schedref.conformance.formats.report import Report, Result, Section, Status
from schedref.conformance.running.open import TargetSpec, components_for, open_target, refusals
from schedref.conformance.running.workers import Pool, Processes
from schedref.conformance.target import Target
from schedref.invariants.text import listing

Progress = Callable[[str], AbstractContextManager[OnProgress]]
OpenPool = Callable[[Worker], Pool]


def _silently(label: str) -> AbstractContextManager[OnProgress]:
    return nullcontext(lambda status: None)


class Campaign:
    """With no names, it takes every component that the target turns out to have."""

    def __init__(
        self,
        spec: TargetSpec,
        names: Sequence[str],
        plan: Plan,
        baseline: TargetSpec | None = None,
        *,
        strict: bool = False,
    ) -> None:
        self._baseline = baseline
        self._strict = strict
        self._spec = spec
        self._plan = plan
        self._is_named = bool(names)
        self._waiting = _with_chosen_laws(components_for(spec, names), plan)
        self._not_offered: dict[str, str] = {}
        self._sections: list[Section] = []
        # What cut the campaign short.
        self.ending: KeyboardInterrupt | CannotJudge | None = None

    @property
    def has_judged(self) -> bool:
        return bool(self._sections)

    def run(
        self, workers: int | None = None, cluster: str | None = None, progress: Progress = _silently
    ) -> Report:
        if self._plan.coverage is not None:
            reach.refuse_unless_measurable(self._spec, cluster is not None or (workers or 1) > 1)
        try:
            if not self._is_named:
                self._drop_those_not_offered()
            with _pools(workers, cluster) as open_pool:
                for component in list(self._waiting):
                    with progress(component.name) as on_progress:
                        self._check_if_offered(component, open_pool, on_progress)
            if not self._sections:
                raise CannotJudge("\n".join(self._not_offered.values()))
        except (KeyboardInterrupt, CannotJudge) as ending:
            self.ending = ending
        return self._report()

    def _drop_those_not_offered(self) -> None:
        self._not_offered = refusals(self._spec, self._waiting)
        if any(self._spec.name in registry.adapters(one) for one in self._waiting):
            for other in registry.components():
                if self._spec.name not in registry.adapters(other) and self._plan.laws_of(other):
                    self._not_offered[other.name] = f"{self._spec.name} has no counterpart of it"
        self._waiting = [one for one in self._waiting if one.name not in self._not_offered]

    def _check_if_offered(
        self, component: Component, open_pool: OpenPool | None, on_progress: OnProgress
    ) -> None:
        with ExitStack() as stack:
            try:
                check, target = self._open(component, on_progress, stack)
            except NotOffered as refusal:
                if self._is_named:
                    raise
                self._not_offered[component.name] = str(refusal)
                self._waiting.remove(component)
                return
            stack.callback(check.close)
            stack.callback(self._record, component, check)
            read_coverage = None
            if self._plan.coverage is not None:
                judged = self._plan.coverage or reach.judged_code(self._spec, component.name)
                read_coverage = stack.enter_context(reach.measuring(target, judged))
            check.run_fixed_cases()
            outcomes = walks(component, target, self._plan, self._plan.indices)
            if open_pool:
                pool = open_pool(Worker(component.name, self._spec, self._plan))
                shared = stack.enter_context(closing(spread(pool, self._plan.indices)))
                with check.off_the_clock():
                    outcomes = chain(list(islice(shared, 1)), shared)
            check.search(outcomes)
            if read_coverage:
                with check.off_the_clock():
                    check.coverage = read_coverage()
            check.confirm()

    def _open(
        self, component: Component, on_progress: OnProgress, stack: ExitStack
    ) -> tuple[Check, Target]:
        target = stack.enter_context(closing(open_target(component, self._spec)))
        if self._baseline is None:
            return Check(component, target, self._plan, on_progress, self._spec), target
        try:
            old = stack.enter_context(closing(open_target(component, self._baseline)))
        except (CannotJudge, InputError) as error:
            # Even if it only lacks the component: to pass over that would look like a pass.
            raise CannotJudge(f"the baseline: {error}") from error
        baseline = Baseline(old, self._strict)
        return Comparison(component, target, self._plan, on_progress, self._spec, baseline), target

    def _record(self, component: Component, check: Check) -> None:
        self._sections.append(check.section())
        self._waiting.remove(component)

    def _report(self) -> Report:
        report = Report("check", list(self._sections), {"seed": self._plan.seed})
        if self._not_offered:
            report.facts["not_offered"] = dict(sorted(self._not_offered.items()))
        if isinstance(self.ending, KeyboardInterrupt):
            report.facts["interrupted"] = True
        elif self.ending:
            report.facts["error"] = str(self.ending)
        for component in self._waiting:
            laws = self._plan.laws_of(component)
            results = [Result(law, Status.INCONCLUSIVE, reason="not reached") for law in laws]
            report.sections.append(Section(component.name, "not reached", results))
        return report


def _with_chosen_laws(components: Sequence[Component], plan: Plan) -> list[Component]:
    laws = [law for component in components for law in component.laws]
    for pattern in plan.laws:
        if not any(matches(law, pattern) for law in laws):
            known = listing(law.name for law in laws)
            raise InputError(f"no law matches {pattern!r}; there are: {known}")
    return [component for component in components if plan.laws_of(component)]


def _pools(workers: int | None, cluster: str | None) -> AbstractContextManager[OpenPool | None]:
    if cluster is not None:
        from schedref.conformance.checking.cluster import connected

        return connected(cluster, workers)
    if workers and workers > 1:
        return nullcontext(lambda worker: Processes(worker.run, workers, worker.close))
    return nullcontext()
