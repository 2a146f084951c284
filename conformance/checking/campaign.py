"""Checks every component that a target offers, and reports what was done however it ends."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import (
    AbstractContextManager,
    ExitStack,
    closing,
    contextmanager,
    nullcontext,
    suppress,
)
from itertools import chain, islice

from schedref.conformance import registry
from schedref.conformance.checking import reach
from schedref.conformance.checking.baseline import Baseline, Comparison
from schedref.conformance.checking.batches import Worker, spread
from schedref.conformance.checking.one_component import Check
from schedref.conformance.checking.plan import Plan, matches
from schedref.conformance.component import Component
from schedref.conformance.errors import CannotJudge, InputError, NotOffered
from schedref.conformance.formats.report import (
    LOST,
    SHORTFALL,
    Report,
    Result,
    Section,
    Status,
    is_never_offered,
    unavailable,
)
from schedref.conformance.running.open import TargetSpec, components_for, open_target, refusals
from schedref.conformance.running.workers import Pool, Processes
from schedref.conformance.wire.server import FAILED_TO_LOAD
from schedref.invariants.text import listing

# Unless `--workers` says otherwise, enumerated cases are shared among the cores, up to this many.
DEFAULT_CORES_MAX = 4

OpenPool = Callable[[Worker], Pool]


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
        self._cores = 1
        self._spec = spec
        self._plan = plan
        self._is_named = bool(names)
        self._waiting = _with_chosen_laws(components_for(spec, names), plan)
        self._not_offered: dict[str, str] = {}
        self._sections: list[Section] = []
        # What cut the campaign short.
        self.ending: KeyboardInterrupt | CannotJudge | None = None
        self.on_progress: Callable[[str], None] = lambda status: None
        self.on_found: Callable[[Check], None] = lambda check: None

    @property
    def has_judged(self) -> bool:
        return bool(self._sections)

    def run(self, workers: int | None = None, cluster: str | None = None) -> Report:
        if self._plan.coverage is not None:
            reach.refuse_unless_measurable(self._spec, cluster is not None or (workers or 1) > 1)
        try:
            self._cores = workers or min(os.cpu_count() or 1, DEFAULT_CORES_MAX)
            if not self._is_named:
                self._drop_those_not_offered()
            with _pools(workers, cluster) as open_pool:
                for component in list(self._waiting):
                    self.on_progress(component.name)
                    self._check_if_offered(component, open_pool)
            if not self._sections:
                reasons = unavailable(self._not_offered) or [*self._not_offered.values()][:1]
                raise CannotJudge("\n".join(reasons))
        except (KeyboardInterrupt, CannotJudge) as ending:
            self.ending = ending
        return self._report()

    def _drop_those_not_offered(self) -> None:
        self._not_offered = refusals(self._spec, self._waiting)
        if self._not_offered and self._baseline:
            with _blaming_the_baseline():
                both = refusals(self._baseline, self._waiting)
            self._not_offered = {
                name: why for name, why in self._not_offered.items() if name in both
            }
        if any(self._spec.name in registry.adapters(one) for one in self._waiting):
            for other in registry.components():
                if self._spec.name not in registry.adapters(other) and self._plan.laws_of(other):
                    self._not_offered[other.name] = f"{self._spec.name} has no counterpart of it"
        self._waiting = [one for one in self._waiting if one.name not in self._not_offered]

    def _check_if_offered(self, component: Component, open_pool: OpenPool | None) -> None:
        with ExitStack() as stack:
            try:
                target = stack.enter_context(closing(open_target(component, self._spec)))
            except NotOffered as refusal:
                self._pass_over(component, refusal)
                return
            check = Check(component, target, self._plan, self._spec)
            if self._baseline:
                with _blaming_the_baseline():
                    old = stack.enter_context(closing(open_target(component, self._baseline)))
                baseline = Baseline(old, self._strict)
                check = Comparison(component, target, baseline, self._plan, self._spec)
            check.on_progress = lambda status: self.on_progress(f"{component.name}: {status}")
            check.on_found = self.on_found
            stack.callback(check.close)
            stack.callback(lambda: self._record(component, check.section()))
            read_coverage = outcomes = None
            if self._plan.coverage is not None:
                judged = self._plan.coverage or reach.judged_code(self._spec, component.name)
                read_coverage = stack.enter_context(reach.measuring(target, judged))
            elif self._cores > 1:
                helper = Worker(component.name, self._spec, self._plan)
                work = helper.run_enumerated
                check.sweeping.open_pool = lambda: Processes(work, self._cores, helper.close)
            check.run_fixed_cases()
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

    def _pass_over(self, component: Component, refusal: NotOffered) -> None:
        if self._baseline:
            with _blaming_the_baseline(), suppress(NotOffered):
                open_target(component, self._baseline).close()
                lost = f"the baseline offers it, but {refusal}"
                self._record(
                    component, self._unjudged(component, "no longer offered", {LOST: lost})
                )
                return
        if self._is_named:
            raise refusal
        self._not_offered[component.name] = str(refusal)
        self._waiting.remove(component)

    def _record(self, component: Component, section: Section) -> None:
        self._sections.append(section)
        self._waiting.remove(component)

    def _unjudged(self, component: Component, reason: str, facts: dict[str, str]) -> Section:
        laws = self._plan.laws_of(component)
        results = [Result(law, Status.INCONCLUSIVE, reason=reason) for law in laws]
        return Section(component.name, reason, results, facts)

    def _report(self) -> Report:
        unreached = (self._unjudged(one, "not reached", {}) for one in self._waiting)
        report = Report("check", [*self._sections, *unreached], {"seed": self._plan.seed})
        if self._not_offered:
            report.facts["not_offered"] = dict(sorted(self._not_offered.items()))
        if isinstance(self.ending, KeyboardInterrupt):
            report.facts["interrupted"] = True
        elif self.ending:
            report.facts["error"] = str(self.ending)
        elif shortfall := self._asked_in_vain(report):
            report.facts[SHORTFALL] = shortfall
        return report

    def _asked_in_vain(self, report: Report) -> str:
        """What the user evidently wants judged, and was not."""
        listed = {re.split("[./]", name)[0] for name in self._plan.defects}
        for name, reason in self._not_offered.items():
            if FAILED_TO_LOAD in reason or (name in listed and not is_never_offered(reason)):
                return reason
        judged = [one.law for one in report.results if one.status in (Status.PASSED, Status.FAILED)]
        for pattern in self._plan.laws:
            if not any(matches(law, pattern) for law in judged):
                return f"no law that fits --law {pattern} was put to the test"
        return ""


@contextmanager
def _blaming_the_baseline() -> Iterator[None]:
    """Even if it only lacks the component: to pass over that would look like a pass."""
    try:
        yield
    except (CannotJudge, InputError) as error:
        raise CannotJudge(f"the baseline: {error}") from error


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
