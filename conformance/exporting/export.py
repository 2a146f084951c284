"""Turns traces into tests for the target's own suite, and tries those tests."""

import os
import pkgutil
import re
import subprocess
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import count
from pathlib import Path

from attrs import evolve, frozen

from schedref.conformance import registry
from schedref.conformance.errors import InputError
from schedref.conformance.exporting.failure import Failure, law_of
from schedref.conformance.exporting.subject import subject_of
from schedref.conformance.formats import files
from schedref.conformance.formats.trace import Trace
from schedref.conformance.running.open import TargetSpec, open_target
from schedref.conformance.running.replay import replay
from schedref.invariants.text import listing

STEPS_MAX = 1000
TEST_SECONDS_MAX = 300


@frozen
class Exported:
    text: str
    target: str
    # For each test, whether its trace breaks the law on this target, so that it must fail there.
    is_broken: Mapping[str, bool]


@frozen
class Tried:
    # None if pytest could not run the test, or it ended in something else than an assertion.
    has_passed: bool | None
    output: str


def export(traces: Sequence[Trace], spec: TargetSpec) -> Exported:
    """One file, with a test for each trace. On a fixed target it is of the recorded breach."""
    if len(names := sorted({trace.component for trace in traces})) > 1:
        raise InputError(f"one file takes traces of one component, not of {listing(names)}")
    component = registry.component(names[0])
    if component.exporter_at is None:
        able = listing(one.name for one in registry.components() if one.exporter_at)
        raise InputError(f"a trace of {component.name} cannot be exported; these can: {able}")
    if not all(1 <= len(trace.steps) <= STEPS_MAX for trace in traces):
        raise InputError(f"only a trace of 1 to {STEPS_MAX:,} steps can be exported")
    subject_of(component, spec)
    failures, is_broken = [], dict[str, bool]()
    with closing(open_target(component, spec)) as target:
        for trace in traces:
            fresh = replay(component, target, trace, strict=False)[0]
            is_fixed = trace.verdict and law_of(fresh) != law_of(trace)
            chosen = _recorded(trace, fresh) if is_fixed else fresh
            stem = re.sub(r"\W+", "_", f"test_{law_of(chosen) or 'like_the_model'}", flags=re.ASCII)
            spellings = (stem + f"_{number}" * (number > 1) for number in count(1))
            name = next(each for each in spellings if each not in is_broken)
            failures.append(Failure(component, chosen, name))
            is_broken[name] = not is_fixed and fresh.verdict is not None
    text = pkgutil.resolve_name(component.exporter_at)(failures, spec)
    return Exported(text, fresh.target, is_broken)


def _recorded(trace: Trace, fresh: Trace) -> Trace:
    """Up to its breach, since the target no longer shows what the test must rule out."""
    assert trace.verdict
    steps, lawful = trace.steps[: trace.verdict.step], f"{fresh.target} keeps {trace.verdict.law}"
    answered = steps[:-1] if law_of(trace) == "responds" else steps
    if not steps or any(step.reply is None for step in answered):
        raise InputError(f"{lawful} on this trace, which lacks the replies that broke it")
    if newer := (trace.features or frozenset()) - (fresh.features or frozenset()):
        raise InputError(f"{lawful} on this trace, recorded with {listing(sorted(newer))}")
    return evolve(trace, steps=steps, features=fresh.features)


def run_test(path: Path, name: str, spec: TargetSpec) -> Tried | None:
    """None if the target's environment has no pytest."""
    owner = re.search(r"^class (Test\w*):", files.read_text(path), re.MULTILINE)
    test = "::".join([str(path.absolute()), *(owner.groups() if owner else ()), name])
    arguments = [spec.python or sys.executable, "-B", "-m", "pytest", "-q", "-c", os.devnull]
    try:
        finished = subprocess.run(
            [*arguments, "--noconftest", "-p", "no:cacheprovider", test],
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": ""},
            capture_output=True,
            text=True,
            timeout=TEST_SECONDS_MAX,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Tried(None, f"The test was stopped after {TEST_SECONDS_MAX} s.")
    if "No module named pytest" in finished.stderr:
        return None
    has_failed = re.search(r":\d+: AssertionError$", finished.stdout, re.MULTILINE)
    has_passed = False if has_failed else finished.returncode == 0 or None
    return Tried(has_passed, finished.stdout + finished.stderr)
