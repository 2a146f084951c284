"""Turns a trace into a test for the target's own suite, and tries that test."""

import os
import pkgutil
import subprocess
import sys
from contextlib import closing
from pathlib import Path

from attrs import evolve, frozen

from schedref.conformance import registry
from schedref.conformance.errors import InputError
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
    # Whether the trace breaks its law on this target, so that the test must fail there.
    is_broken: bool


@frozen
class Tried:
    # None if pytest could not run the test.
    has_passed: bool | None
    output: str


def export(trace: Trace, spec: TargetSpec) -> Exported:
    """On a target that is already mended, the test is of the breach that the trace recorded."""
    component = registry.component(trace.component)
    if component.exporter_at is None:
        able = listing(one.name for one in registry.components() if one.exporter_at)
        raise InputError(f"a trace of {component.name} cannot be exported; these can: {able}")
    if not 1 <= len(trace.steps) <= STEPS_MAX:
        raise InputError(f"only a trace of 1 to {STEPS_MAX:,} steps can be exported")
    with closing(open_target(component, spec)) as target:
        fresh = replay(component, target, trace, strict=False)[0]
    is_mended = trace.verdict and (fresh.verdict is None or fresh.verdict.law != trace.verdict.law)
    chosen = _recorded(trace, fresh) if is_mended else fresh
    text = pkgutil.resolve_name(component.exporter_at)(chosen, spec)
    return Exported(text, fresh.target, chosen is fresh and fresh.verdict is not None)


def _recorded(trace: Trace, fresh: Trace) -> Trace:
    """Up to its breach, since the target no longer shows what the test must rule out."""
    assert trace.verdict
    steps, lawful = trace.steps[: trace.verdict.step], f"{fresh.target} keeps {trace.verdict.law}"
    answered = steps[:-1] if trace.verdict.law.endswith(".responds") else steps
    if not steps or any(step.reply is None for step in answered):
        raise InputError(f"{lawful} on this trace, which lacks the replies that broke it")
    if newer := (trace.features or frozenset()) - (fresh.features or frozenset()):
        raise InputError(f"{lawful} on this trace, recorded with {listing(sorted(newer))}")
    return evolve(trace, steps=steps, features=fresh.features)


def run_test(path: Path, spec: TargetSpec) -> Tried | None:
    """None if the target's environment has no pytest."""
    arguments = [spec.python or sys.executable, "-B", "-m", "pytest", "-qx", "-c", os.devnull]
    try:
        finished = subprocess.run(
            [*arguments, "--noconftest", "-p", "no:cacheprovider", str(path.absolute())],
            env={**os.environ, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"},
            capture_output=True,
            text=True,
            timeout=TEST_SECONDS_MAX,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return Tried(None, f"The test was stopped after {TEST_SECONDS_MAX} s.")
    if "No module named pytest" in finished.stderr:
        return None
    has_passed = {0: True, 1: False}.get(finished.returncode)
    return Tried(has_passed, finished.stdout + finished.stderr)
